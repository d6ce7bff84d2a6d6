"""Data races, between the invocations of a run or with a thread that it synchronizes with, and uniformity."""

from __future__ import annotations

from declsched.comparison.witness.attributes import is_lent_as
from declsched.comparison.witness.state import Ending, Execution, Instance
from declsched.comparison.witness.values import Pointer, Undefined, Unsure, Value, is_plain
from declsched.ir.runtime import RESULT, Action


def check_invocations(
    instance: Instance, pointer: Pointer, size: int, is_write: bool, is_atomic: bool
) -> None:
    """In the earlier version. Without a race, the order in which its invocations run does not matter."""
    thread = instance.frame.thread
    spaces = (given.operation.type.space for given in instance.inputs if given.value is pointer)
    space = next(spaces, "")
    thread.fenced.discard(space)  # a fence orders only the accesses that come before it
    accessors = thread.execution.accessors.setdefault(space, {})
    who = None if is_atomic else thread.index
    for offset in range(pointer.offset, pointer.offset + size):
        known = accessors.setdefault((pointer.target, offset), set())
        if (is_write, who) not in known:
            if any((is_write or wrote) and other != who for wrote, other in known):
                raise Undefined("it races with another invocation")
            known.add((is_write, who))


def check_uniformity(execution: Execution) -> None:
    """Of the earlier version's whole run. It does not tell trips apart, so each value has to be the same in all."""
    seen: dict[tuple[object, int | None, int], Value] = {}
    for thread in execution.threads:
        for instance in thread.instances:
            routine = instance.frame.routine
            for position in routine.uniform_values.get(instance.node, ()):
                value = instance.value if position == RESULT else instance.inputs[position].value
                if type(value) is Pointer:
                    value = value._replace(loans=())
                if not is_plain(value) or seen.setdefault((routine, instance.node, position), value) != value:
                    raise Unsure


def order_invocations(execution: Execution, spaces: set[str] | None) -> None:
    """All have met at a barrier for these spaces."""
    for space in list(execution.accessors):
        if spaces is None or space in spaces:
            del execution.accessors[space]


def races_with_another_thread(instance: Instance, pointer: Pointer, size: int, is_write: bool) -> bool:
    """Whether the later version touches memory at a time when the earlier one leaves it to other threads.

    An access may sink below an acquire and rise above a release. Moved the other way, it leaves the stretch in
    which this thread owns the memory.
    """
    thread = instance.frame.thread
    execution, phase = thread.execution, len(thread.synchronizations)
    places = [(pointer.target, offset) for offset in range(pointer.offset, pointer.offset + size)]
    earlier = execution.earlier
    if earlier is None:
        access = instance.operation.access
        # What is `writable` counts as written on entry, so the accesses do not show all of the time that it is owned.
        is_owned = is_lent_as(pointer, "noalias", "writable")
        if not (access.scopes or access.apart_from or instance.frame.accesses or is_owned):
            for place in places:
                execution.phases.setdefault(place, set()).add((is_write, phase))
        return False
    if not execution.setup.has_other_threads or earlier.ending is not Ending.LEFT:
        return False
    orderings = orderings_of(earlier)
    if orderings_of(execution) != orderings[:phase]:
        return False
    for place in places:
        target, offset = place
        if offset in earlier.invariants.get(target, ()):
            continue
        known = [then for wrote, then in earlier.phases.get(place, ()) if wrote or not is_write]
        if known and not any(_may_move(orderings, then, phase) for then in known):
            return True
    return False


def orderings_of(execution: Execution) -> list[Action]:
    """Of a run of one invocation."""
    return [_action(done) for done in execution.threads[0].synchronizations]


def _action(synchronization: Instance) -> Action:
    assert synchronization.node is not None
    return synchronization.frame.routine.actions[synchronization.node]


def _may_move(orderings: list[Action], start: int, end: int) -> bool:
    if start <= end:
        return not any(ordering.releases for ordering in orderings[start:end])
    return not any(ordering.acquires for ordering in orderings[end:start])
