"""Calls of external functions that no compiler knows. The input says what each does, within its attributes.

The earlier version's run decides the outcome of a call, and the later one's repeats it. A call with effects is an
event, and goes by its place among the events. Any other is a function of its arguments and of what it reads: it has
the outcome of every call from which it is not sure to differ.
"""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from math import prod
from typing import NamedTuple

from declsched.analysis.points_to import claimed
from declsched.comparison.witness import accesses, attributes
from declsched.comparison.witness.difference import Contrast
from declsched.comparison.witness.heap import Allocation, Home
from declsched.comparison.witness.inputs import NOT_KNOWN
from declsched.comparison.witness.linker import External, external_key, operand_claims
from declsched.comparison.witness.state import Instance, Observation, Thread, View
from declsched.comparison.witness.values import (
    FAR,
    UNKNOWN,
    Pointer,
    Undefined,
    Unsure,
    Value,
    claim_name,
    holds,
)
from declsched.ir.runtime import Action
from declsched.ir.semantics import ModRef, Trait
from declsched.ir.types import VOID, Kind

_MOST_EVENTS, _MOST_QUERIES = 200, 40
_MOST_WRITTEN, _WRITTEN_IF_UNSIZED = 256, 16  # bytes, through one pointer
_OWN = -1  # in place of an event's number: the call itself
_CLOBBERING = frozenset({"initializes", "dead_on_return"})  # the caller may not rely on what the memory held
_UNADDRESSED = frozenset({"noalias", "dead_on_unwind", "dead_on_return"})


class Thrown(Exception):
    """An exception of the program that is being run."""


class CallOutcome(NamedTuple):
    key: Hashable  # under which the input chooses the result, and what is written
    written: tuple[tuple[tuple[int, int], int], ...]  # through which pointers it writes, and how many bytes
    spared: frozenset[int] | None  # if it also writes all that is open: the objects that it leaves
    throws: bool


def call(instance: Instance, action: Action, args: Sequence[Value], callee: Hashable) -> Value:
    thread, operation = instance.frame.thread, instance.operation
    external = thread.execution.linker.externals[external_key(action, operation)]
    for position, arg in zip(action.operands, args, strict=True):
        if instance.inputs[position].operation.type.lane.kind is Kind.POINTER and holds(arg, UNKNOWN):
            raise Unsure  # it may lead to anything
        is_reached = type(arg) is not Pointer or not attributes.is_out_of_reach(instance, arg)
        if not is_reached and position not in external.borrowed & external.unwritten:
            raise Unsure
    if external.traits & Trait.ALLOCATES and not external.writes:
        raise Unsure  # a compiler may merge two such calls, or drop one
    if "speculatable" in instance.frame.claims and external.traits & Trait.TRAPS:
        raise Unsure  # its caller vouches that this call is harmless anywhere
    if thread.execution.earlier is None:
        attributes.check_effects(instance.frame, external.reads, external.writes)
    seen = _observation(instance, external, args, callee)
    outcome: CallOutcome | None
    if external.writes & (ModRef.HIDDEN | ModRef.OTHER) or external.traits & (Trait.EXITS | Trait.ALLOCATES):
        outcome = _of_event(seen, external)
    else:
        outcome = _of_query(seen, external)
    if outcome is not None:
        _write(seen, outcome)
        if outcome.throws:
            raise Thrown
    if "noreturn" in operation.ub_attributes:
        raise Undefined("it returns, and claims not to")
    if outcome is None:
        return UNKNOWN
    return _result(instance, external, args, outcome)


def _observation(
    instance: Instance, external: External, args: Sequence[Value], callee: Hashable
) -> Observation:
    frame, thread = instance.frame, instance.frame.thread
    traits = external.traits | (instance.operation.traits & Trait.INVOKES)
    seen = Observation(instance, callee, args, may_stop=attributes.may_stop(frame, traits))
    seen.may_trap = bool(traits & Trait.TRAPS)
    if not traits & (Trait.EXITS | Trait.HANGS):
        seen.touches = external.reads | external.writes
    seen.hidden_writes = thread.hidden_writes if external.reads & ModRef.HIDDEN else 0
    readable, unaddressed = {}, set()
    for position, arg in enumerate(args):
        claims = operand_claims(instance.operation, position)
        is_copy = position in external.borrowed and position in external.unwritten
        if position in external.borrowed or _UNADDRESSED & set(map(claim_name, claims)):
            unaddressed.add(position)
        if _is_read(arg, position, external):
            readable[position] = (claimed(claims, "dereferenceable") or None) if is_copy else None
    seen.unaddressed = frozenset(unaddressed)
    is_scoped = frame.accesses or attributes.has_aliasing_claims(instance.operation.access)
    sees_open = bool(external.reads & ModRef.OTHER) or attributes.may_unwind(frame, traits)
    if is_scoped or thread.execution.setup.is_group:
        readable, sees_open = {}, False
    escaped = tuple(_within_reach(instance)) if sees_open and external.reads & ModRef.OTHER else ()
    hidden = attributes.exclusive_targets(thread)
    if not external.reads & ModRef.OTHER:
        hidden |= attributes.dead_on_unwind(thread)
    seen.view = View(thread.execution.heap.snapshot(), readable, sees_open, hidden, escaped)
    return seen


def _is_read(arg: Value, position: int, external: External) -> bool:
    if type(arg) is not Pointer or attributes.is_lent_as(arg, "writeonly", "readnone"):
        return False
    return bool(external.reads & ModRef.ARGUMENTS) and position not in external.unread


def _within_reach(call: Instance) -> list[tuple[int, int]]:
    """Of the pointers that earlier calls have kept."""
    thread, handles = call.frame.thread, []
    for handle in thread.escaped:
        pointer = thread.escaped_pointer(handle)
        if pointer is not None and not attributes.is_out_of_reach(call, pointer):
            handles.append(handle)
    return handles


def _counterpart(thread: Thread) -> Thread | None:
    earlier = thread.execution.earlier
    return None if earlier is None else earlier.threads[thread.index]


def _of_event(seen: Observation, external: External) -> CallOutcome:
    thread = seen.instance.frame.thread
    if (repeated := _repeated(seen, external)) is not None:
        outcome: CallOutcome = repeated.outcome
        return outcome._replace(throws=False)
    if len(thread.events) > _MOST_EVENTS:
        raise Unsure
    position, earlier = len(thread.events), _counterpart(thread)
    twin = earlier.events[position] if earlier is not None and position < len(earlier.events) else None
    if twin is not None and twin.kind == seen.kind:
        outcome = twin.outcome
    else:
        outcome = _decided(seen, external, ("result", thread.index, position, seen.kind))
    seen.outcome = outcome
    thread.observe(seen)
    thread.hidden_writes += bool(external.writes & ModRef.HIDDEN)
    for at, arg in enumerate(seen.args) if external.writes & ModRef.OTHER else ():
        is_kept = (
            type(arg) is Pointer and arg.target and at not in external.borrowed and at not in seen.unaddressed
        )
        if (
            is_kept
            and not _is_limited(seen.instance, at, arg)
            and not thread.execution.heap.is_open(arg.target)
        ):
            thread.escaped.append((position, at))
    return outcome


def _is_limited(call: Instance, position: int, pointer: Pointer) -> bool:
    """Whether the call, or a function that passes the pointer on, claims that not all of it is kept."""
    claims = map(claim_name, operand_claims(call.operation, position))
    return "captures" in claims or attributes.is_lent_as(pointer, "captures", "nocapture")


def _repeated(seen: Observation, external: External) -> Observation | None:
    """A call that reads nothing or writes nothing does no more the second time, and a compiler may drop that."""
    events = seen.instance.frame.thread.events
    if (external.reads and external.writes) or external.traits & Trait.ALLOCATES:
        return None
    for event in events[-1:] if external.writes else events:
        contrast = Contrast(event, seen)
        if event.kind == seen.kind and contrast.of_call() is None:
            if contrast.is_in_doubt:
                raise Unsure
            return event
    return None


def _of_query(seen: Observation, external: External) -> CallOutcome | None:
    thread = seen.instance.frame.thread
    own, earlier = thread.queries.get(seen.kind, []), _counterpart(thread)
    if len(own) > _MOST_QUERIES:
        raise Unsure
    outcomes, is_new = set(), True
    for other in (*(earlier.queries.get(seen.kind, ()) if earlier else ()), *own):
        contrast = Contrast(other, seen)
        if contrast.of_call() is None:
            outcomes.add(other.outcome)
            is_new = is_new and (contrast.is_in_doubt or other not in own)
    if not outcomes:
        key = "result", thread.index, seen.kind, thread.execution.side, len(own)
        outcomes.add(_decided(seen, external, key))
    if len(outcomes) > 1 and external.writes:
        raise Unsure
    outcome: CallOutcome | None = outcomes.pop() if len(outcomes) == 1 else None
    seen.outcome = outcome
    if is_new:
        thread.note_query(seen)
    return outcome


def _decided(seen: Observation, external: External, key: Hashable) -> CallOutcome:
    instance, frame = seen.instance, seen.instance.frame
    thread, execution = frame.thread, frame.thread.execution
    is_caught = frame.is_caught or instance.operation.traits & Trait.INVOKES
    may_throw = is_caught and external.traits & Trait.EXITS
    throws = bool(may_throw and execution.input.decide(("throws", key), 2, 0.85))
    is_scoped = frame.accesses or attributes.has_aliasing_claims(instance.operation.access)
    if not external.writes or is_scoped or execution.setup.is_group:
        return CallOutcome(key, (), None, throws)
    is_wide = execution.input.decide(("writes", key), 2, 0.6) == 1
    written = []
    for handle in _writable_handles(seen, external, is_wide):
        pointer = _pointer(seen, handle)
        # What it is handed of the function's own is mostly there to be filled.
        if pointer is not None and (is_wide or pointer.target < 0) and (size := _room(thread, pointer)):
            written.append((handle, size))
    spared = attributes.exclusive_targets(thread) if is_wide and external.writes & ModRef.OTHER else None
    return CallOutcome(key, tuple(written), spared, throws)


def _writable_handles(seen: Observation, external: External, is_wide: bool) -> list[tuple[int, int]]:
    thread, handles = seen.instance.frame.thread, []
    if external.writes & ModRef.ARGUMENTS:
        handles += [(_OWN, at) for at in range(len(seen.args)) if at not in external.unwritten]
    if is_wide and external.writes & ModRef.OTHER:
        handles += [handle for handle in _within_reach(seen.instance) if _stays_writable(thread, handle)]
    return handles


def _stays_writable(thread: Thread, handle: tuple[int, int]) -> bool:
    """Whether the function that was given a pointer may write through its copy, later on."""
    event, position = handle
    given, pointer = thread.events[event].instance.operation, thread.escaped_pointer(handle)
    if pointer is None or any("readonly" in loan.claims for loan in pointer.loans):
        return False
    return position not in given.unwritten


def _pointer(seen: Observation, handle: tuple[int, int]) -> Pointer | None:
    event, position = handle
    if event != _OWN:
        return seen.instance.frame.thread.escaped_pointer(handle)
    arg = seen.args[position] if position < len(seen.args) else None
    return arg if type(arg) is Pointer and arg.target else None


def _room(thread: Thread, pointer: Pointer) -> int:
    """How many bytes a function writes through a pointer, if it writes at all."""
    heap = thread.execution.heap
    allocation, size = heap.object(pointer.target), heap.size_of(pointer.target)
    if allocation.is_constant or allocation.is_dead or attributes.is_lent_as(pointer, "readonly", "readnone"):
        return 0
    if size is None:
        return _WRITTEN_IF_UNSIZED
    return max(min(size - pointer.offset, _MOST_WRITTEN), 0) if pointer.offset >= 0 else 0


def _write(seen: Observation, outcome: CallOutcome) -> None:
    instance, execution = seen.instance, seen.instance.frame.thread.execution
    heap = execution.heap
    if outcome.spared is not None:
        heap.rewrite_open(outcome.key, outcome.spared, instance)
    for handle, size in outcome.written:
        pointer = _pointer(seen, handle)
        if pointer is None or not _room(instance.frame.thread, pointer):
            raise Unsure
        if execution.earlier is None:
            accesses.check(instance, pointer, size, is_write=True)
        elif pointer.offset + size > (heap.size_of(pointer.target) or pointer.offset + size):
            raise Unsure
        source = Allocation(Home.INPUT, execution.input.contents((outcome.key, handle)))
        heap.transfer(pointer, source, 0, size, instance)
    clobbering = _CLOBBERING | {"dead_on_unwind"} if outcome.throws else _CLOBBERING
    for position in range(len(seen.args)):
        claims = map(claim_name, operand_claims(instance.operation, position))
        if not clobbering.isdisjoint(claims) and (pointer := _pointer(seen, (_OWN, position))) is not None:
            heap.renew(pointer.target, NOT_KNOWN, instance)


def _allocated_size(words: Sequence[object], args: Sequence[Value]) -> int:
    """The words of `allocsize` are the positions of the factors."""
    positions = [int(str(word)) for word in words if str(word).isdigit()]
    if any(position >= len(args) or type(args[position]) is not int for position in positions):
        raise Unsure
    size: int = prod(args[position] for position in positions)
    if size >= FAR:
        raise Unsure
    return size


def _result(instance: Instance, external: External, args: Sequence[Value], outcome: CallOutcome) -> Value:
    operation, execution = instance.operation, instance.frame.thread.execution
    for position, arg in enumerate(args):
        if "returned" in operand_claims(operation, position):
            return arg
    if operation.type is VOID:
        return None
    for claim in operation.ub_attributes:
        if isinstance(claim, tuple) and claim[0] == "allocsize":
            return execution.heap.allocate(Allocation(Home.HEAP, NOT_KNOWN, _allocated_size(claim[1], args)))
    if external.traits & Trait.ALLOCATES:
        return execution.heap.allocate(Allocation(Home.HEAP, NOT_KNOWN))
    if operation.traits & Trait.ALLOCATES:
        raise Unsure
    instance.origin = key = "result", outcome.key, operation.type
    may_be_null = not claimed(operation.ub_attributes, "dereferenceable")
    return execution.input.choose(key, operation.type, operation.poison_flags, may_be_null)
