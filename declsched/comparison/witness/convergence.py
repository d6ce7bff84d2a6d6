"""Runs the invocations of a workgroup or a subgroup together.

Each runs by itself up to its next convergent operation. Then those that are furthest behind perform theirs. Invocations
perform an operation together if they have reached it through the same calls and in the same trip of each loop. That is
maximal convergence, as LLVM's "Convergence And Uniformity" and SPV_KHR_maximal_reconvergence define it. The latter
lets a switch part invocations whose selectors differ, so the earlier version's result is not known where such ones meet.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache, partial, reduce

from declsched.comparison.constructs import Constructs
from declsched.comparison.witness import floats, races
from declsched.comparison.witness.actions import hide_last_outputs, keep_what_is_drawn
from declsched.comparison.witness.floats import Rounded
from declsched.comparison.witness.instructions import operand
from declsched.comparison.witness.interpreter import Hung, Running, routine_named, run_thread
from declsched.comparison.witness.known import combined
from declsched.comparison.witness.linker import Routine
from declsched.comparison.witness.state import Ending, Execution, Instance, Thread
from declsched.comparison.witness.values import (
    UNDEFINED,
    UNKNOWN,
    Undefined,
    Unsure,
    Value,
    differs,
    parts,
    zero,
)
from declsched.ir.runtime import QUAD, Action, Does
from declsched.ir.semantics import Op, Trait
from declsched.ir.types import Kind, Type

Lanes = dict[int, Instance]  # the active invocations of a subgroup


def execute(execution: Execution, count: int) -> None:
    execution.threads = [Thread(execution, index) for index in range(count)]
    try:
        _run_together(execution)
        if count > 1 and execution.earlier is None:
            races.check_uniformity(execution)
        execution.ending = Ending.LEFT
    except Undefined as undefined:
        execution.ending, execution.cause = Ending.UNDEFINED, str(undefined)
    except Hung as hung:
        (execution.ending,) = hung.args
    except Unsure:
        execution.ending = Ending.UNSURE
    if execution.setup.launch.emits_vertices:
        for thread in execution.threads:
            keep_what_is_drawn(thread)
            hide_last_outputs(thread)
    if execution.setup.is_group:
        _see_memory_once(execution)


def _see_memory_once(execution: Execution) -> None:
    """What an invocation leaves in memory counts only when all have ended."""
    for thread in execution.threads:
        for event in thread.events:
            view, event.view = event.view, None
            if view is not None and view.is_exit and execution.ending is Ending.LEFT and not thread.index:
                event.view = view._replace(heap=execution.heap)


def _run_together(execution: Execution) -> None:
    threads = execution.threads
    entry = routine_named(threads[0], execution.setup.entry)
    if len(threads) > 1 and execution.input.decide(("backwards",), 2, 0.5):
        threads = threads[::-1]
    running: dict[Thread, Running] = {thread: run_thread(thread, entry) for thread in threads}
    waiting: dict[tuple[int, ...], list[Instance]] = {}
    results: dict[Thread, Value] = dict.fromkeys(threads)
    while results:
        for thread in threads:
            if thread in results:
                try:
                    instance = running[thread].send(results[thread])
                except StopIteration:
                    continue
                waiting.setdefault(_progress(instance), []).append(instance)
        results = _performed(execution, waiting.pop(min(waiting))) if waiting else {}


def _progress(instance: Instance) -> tuple[int, ...]:
    """Orders the instances of all invocations by when they run."""
    found: list[int] = []
    current: Instance | None = instance
    while current is not None and current.frame.thread.execution.setup.is_group:
        frame, routine, own = current.frame, current.frame.routine, []
        assert current.node is not None
        for header in routine.loops_around[routine.home[current.node]]:
            own += [routine.block_place[header], 0, frame.trips[header]]
        found[:0] = [*own, routine.block_place[routine.home[current.node]], 1, routine.place[current.node]]
        current = frame.call
    return tuple(found)


def _performed(execution: Execution, instances: list[Instance]) -> dict[Thread, Value]:
    first = execution.last = instances[0]
    assert first.node is not None
    action = first.frame.routine.actions.get(first.node)
    size, subgroups = execution.first.subgroup_size, dict[int, Lanes]()
    for instance in sorted(instances, key=lambda instance: instance.frame.thread.index):
        index = instance.frame.thread.index
        subgroups.setdefault(index // size, {})[index % size] = instance
    if action is not None and action.does is Does.BARRIER:
        if _may_be_parted(instances):
            raise Unsure
        _barrier(execution, action, instances)
    results = {}
    for lanes in subgroups.values():
        peers = list(lanes.values())
        is_unknown = _may_be_parted(peers)
        for lane, instance in lanes.items():
            instance.peers = peers
            result = None if action is None else _result(action, lanes, lane)
            results[instance.frame.thread] = UNKNOWN if is_unknown else result
    return results


def _may_be_parted(instances: Sequence[Instance]) -> bool:
    """Whether the earlier version leaves it to the device if they run together."""
    if len(instances) < 2 or instances[0].frame.thread.execution.earlier is not None:
        return False
    return len({tuple(_selectors_around(instance)) for instance in instances}) > 1


def _selectors_around(instance: Instance | None) -> Iterator[Value]:
    """Of the switch constructs that it stands in, or that its callers do."""
    while instance is not None:
        frame, routine = instance.frame, instance.frame.routine
        assert instance.node is not None
        for header in (
            _constructs(routine).around(routine.home[instance.node]) if routine.function.merges else ()
        ):
            end = routine.blocks[header].end if header >= 0 else None
            if end is not None and routine.operations[end].op is Op.SWITCH:
                yield operand(frame, routine.operations[end].operands[0]).value
        instance = frame.call


@lru_cache(maxsize=16)
def _constructs(routine: Routine) -> Constructs:
    return Constructs(routine.function)


def _has_all(execution: Execution, scope: str) -> bool:
    """Whether the run has all the invocations of a workgroup, or of a subgroup."""
    size, count = execution.setup.launch.size, len(execution.threads)
    return size is None or count == size or (scope == "subgroup" and execution.setup.is_group)


def _barrier(execution: Execution, action: Action, instances: Sequence[Instance]) -> None:
    threads = [instance.frame.thread for instance in instances]
    for instance in instances:
        instance.frame.thread.synchronizations.append(instance)
        instance.frame.thread.changes += 1
    if not _has_all(execution, action.name):
        if execution.setup.is_group:
            raise Unsure
        execution.heap.forget_shared(instances[0])
        return
    is_full = len(threads) == len(execution.threads)
    if action.name == "workgroup" and not is_full:
        raise Undefined("not all invocations of the workgroup reach it together")
    if is_full and (action.name == "workgroup" or len(threads) <= execution.first.subgroup_size):
        fenced = set.intersection(*(thread.fenced for thread in threads))
        races.order_invocations(execution, None if action.spaces is None else fenced | action.spaces)
    for thread in threads:
        thread.fenced.clear()


def _result(action: Action, lanes: Lanes, lane: int) -> Value | None:
    """None if the invocation has to work it out by itself."""
    instance = lanes[lane]
    execution, kind = instance.frame.thread.execution, instance.operation.type
    if instance.operation.traits & Trait.WIDENS:
        quad = range(lane - lane % QUAD, lane - lane % QUAD + QUAD)
        has_quads = execution.setup.is_group and execution.setup.launch.size is None
        if has_quads and any(neighbour not in lanes for neighbour in quad):
            return UNDEFINED
        if action.does is Does.DERIVATIVE:
            values = [_operand(action, lanes[neighbour]) for neighbour in quad if has_quads]
            return _derivative(action.name, kind, values) if values else UNKNOWN
    if action.does is not Does.SUBGROUP:
        return None
    if not _has_all(execution, "subgroup"):
        return UNKNOWN
    return _subgroup(action, lanes, lane, kind)


def _operand(action: Action, instance: Instance, position: int = 0) -> Value:
    return instance.inputs[action.operands[position]].value


def _derivative(axis: str, kind: Type, quad: Sequence[Value]) -> Value:
    """A device may take either row, or either column."""
    if kind.kind is Kind.VECTOR:
        lanes = zip(*(parts(value, kind) for value in quad), strict=False)
        return tuple(_derivative(axis, kind.lane, lane) for lane in lanes)
    top_left, top_right, bottom_left, bottom_right = quad
    if axis == "y":
        top_right, bottom_left = bottom_left, top_right
    one = floats.interval(combined(Op.FSUB, kind, top_right, top_left), kind)
    other = floats.interval(combined(Op.FSUB, kind, bottom_right, bottom_left), kind)
    if one is None or other is None:
        return UNKNOWN
    middle = (one.number + other.number) / 2
    return Rounded(middle, abs(one.number - middle) + one.error + other.error, kind)


# From which lane each takes its result, given its own lane and its second operand.
_SOURCES: dict[str, Callable[[int, int], int]] = {
    "shuffle": lambda lane, index: index,
    "shuffle xor": lambda lane, mask: lane ^ mask,
    "shuffle up": lambda lane, distance: lane - distance,
    "shuffle down": lambda lane, distance: lane + distance,
    "quad broadcast": lambda lane, index: lane - lane % QUAD + index if index < QUAD else -1,
    "quad swap": lambda lane, direction: lane ^ (direction + 1) if direction < QUAD - 1 else -1,
}


def _subgroup(action: Action, lanes: Lanes, lane: int, kind: Type) -> Value:
    """The name is one of these or of _SOURCES, or else "reduce", "inclusive" or "exclusive" with an `Op`."""
    name = action.name
    if name == "elect":
        return int(lane == min(lanes))
    values = {index: _operand(action, instance) for index, instance in lanes.items()}
    if name == "first":
        return values[min(lanes)]
    if name in _SOURCES:
        argument = _operand(action, lanes[lane], 1)
        return values.get(_SOURCES[name](lane, argument), UNDEFINED) if type(argument) is int else UNKNOWN
    if name in ("ballot", "all equal"):
        if any(type(value) is not int for value in values.values()):
            return UNKNOWN
        if name == "all equal":
            is_float = lanes[lane].inputs[action.operands[0]].operation.type.kind is Kind.FLOAT
            return (
                UNKNOWN
                if is_float
                else int(not any(differs(values[lane], value) for value in values.values()))
            )
        mask = sum(value << index for index, value in values.items())
        return (mask, *parts(zero(kind), kind)[1:]) if kind.count else mask
    mode, op = name.split()
    end = {"reduce": max(lanes) + 1, "inclusive": lane + 1, "exclusive": lane}[mode]
    taken = [value for index, value in values.items() if index < end]
    if not taken:
        return zero(kind) if op in (Op.ADD, Op.OR, Op.XOR, Op.UMAX) else UNKNOWN
    return reduce(partial(combined, Op(op), kind), taken)
