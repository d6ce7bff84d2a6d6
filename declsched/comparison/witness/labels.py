"""Labels: operations of which nothing is known but their effects, as in the problem format.

The input chooses a label's result for each set of operands. But the compiler knows what its labels mean. So only an
expression that both versions use gets a result, and nothing is said of effects once the later version has a new label.
Each named memory is one object, whose value stands for all the writes to it so far.
"""

from __future__ import annotations

from collections.abc import Hashable, Sequence

from declsched.comparison.witness.inputs import InputObject
from declsched.comparison.witness.state import Instance, Observation, View
from declsched.comparison.witness.values import UNKNOWN, Pointer, Unsure, Value, is_plain
from declsched.ir.semantics import ModRef, Object, Storage, Trait
from declsched.ir.types import ANY

_STOPS = Trait.HANGS | Trait.EXITS


def run(instance: Instance, args: Sequence[Value]) -> Value:
    operation, thread, node = instance.operation, instance.frame.thread, instance.node
    execution, traits = thread.execution, operation.traits
    if node is None or not instance.frame.is_compared:
        raise Unsure
    matching = execution.matching
    kind = matching.sides[execution.side].kinds[node]
    has_effects = bool(operation.writes or traits & _STOPS)
    if has_effects and matching.has_new_kinds:
        raise Unsure
    is_free = has_effects or matching.is_used_by_both(execution.side, node)
    memories = _memories(instance)
    read = memories if operation.reads else ()
    key = _key(instance, kind, args, read) if is_free else None
    if traits & _STOPS or operation.writes & ModRef.HIDDEN:
        key = _observe(instance, kind, args, key)
    elif traits & Trait.TRAPS:
        may_trap = is_free and not traits & Trait.NOMINAL_UB
        thread.note_query(Observation(instance, kind, args, may_trap=may_trap))
    if operation.writes:
        thread.changes += 1
        for memory in memories:
            held = execution.heap.read(memory, ANY)
            written = UNKNOWN if key is None or held is UNKNOWN else execution.input.choose((key, held), ANY)
            execution.heap.write(memory, ANY, written, instance)
    if key is None:
        return UNKNOWN
    if instance.origin is None:
        instance.origin = key
    return execution.input.choose(key, ANY)


def _memories(instance: Instance) -> list[Pointer]:
    thread, operation, found = instance.frame.thread, instance.operation, []
    for space in sorted(operation.spaces or [""]) if operation.reads or operation.writes else ():
        memory = InputObject(
            (space, thread.index), Object(space, Storage.GLOBAL, ANY.size), owner=thread.index
        )
        found.append(Pointer(thread.execution.input.world.target(memory)))
    return found


def _key(
    instance: Instance, kind: int, args: Sequence[Value], memories: Sequence[Pointer]
) -> Hashable | None:
    """All that the result depends on, unless some of that is not known."""
    thread, seen = instance.frame.thread, list(args)
    heap = thread.execution.heap
    for memory in memories:
        seen.append(heap.read(memory, ANY))
        if isinstance(heap.origin, Instance):
            instance.origin = heap.origin
    for peer in instance.peers:
        seen += [peer.frame.thread.index, *(given.value for given in peer.inputs)]
    # What has no operands may be a parameter, and so may differ between invocations.
    owner = thread.index if instance.peers or not args else None
    return ("result", kind, owner, *seen) if is_plain(tuple(seen)) else None


def _observe(instance: Instance, kind: int, args: Sequence[Value], key: Hashable | None) -> Hashable | None:
    operation, thread = instance.operation, instance.frame.thread
    if not operation.writes:
        if key is None:
            raise Unsure
        if any(event.outcome == key for event in thread.events):
            return key  # a check that has passed passes again
    sees_memory = operation.traits & Trait.EXITS or operation.reads
    view = View(thread.execution.heap.snapshot(), {}, sees_open=True) if sees_memory else None
    if view is not None and not operation.traits & Trait.EXITS:
        own = {memory.target for memory in _memories(instance)}
        view = view._replace(hidden=frozenset(view.heap.objects.keys() - own))
    thread.observe(
        Observation(instance, kind, args, view, may_stop=bool(operation.traits & _STOPS), outcome=key)
    )
    return ("result", kind, thread.index, "event", len(thread.events)) if operation.writes else key
