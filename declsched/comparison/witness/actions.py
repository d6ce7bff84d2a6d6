"""Interprets the OPAQUE operations that a compiler knows and that need no other invocation.

These are atomic and volatile accesses, fences, `malloc` and `free`, string functions, printing, and a shader's images
and outputs. The format says which `Action` a node is, and `PERFORMERS` has a function for each. One that can be seen
from outside records an `Observation`, in a form that legal rewrites keep. Whatever is not modelled raises `Unsure`.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence

from declsched.analysis.points_to import signed
from declsched.comparison.witness import accesses, attributes, images, known
from declsched.comparison.witness.heap import Allocation, Home
from declsched.comparison.witness.inputs import BYTE, NOT_KNOWN, UNINITIALIZED, ZEROED
from declsched.comparison.witness.state import PRINTED, Instance, Observation, Thread, View
from declsched.comparison.witness.values import FAR, LARGEST, UNKNOWN, Pointer, Undefined, Unsure, Value
from declsched.ir.runtime import Action, Does
from declsched.ir.semantics import ModRef, Op
from declsched.ir.types import Kind, Type

_CONVERSION = re.compile(rb"%(0?\d*)(?:l{0,2}|z)(.?)", re.DOTALL)
_LINE = re.compile(rb"[^\n]*\n|[^\n]+")
_LONGEST_ARRAY = 1 << 16


def _compute(instance: Instance, action: Action, args: Sequence[Value]) -> Value:
    kinds = [instance.inputs[position].operation.type for position in action.operands]
    return known.computed(action.name, instance.operation.type, kinds, args)


def _access(instance: Instance, action: Action, args: Sequence[Value]) -> Value:
    """A volatile or atomic access touches its own bytes, as a plain one does. No other thread has to interfere."""
    (pointer, *values), thread = args, instance.frame.thread
    kind = instance.inputs[action.operands[-1]].operation.type if values else instance.operation.type
    if kind.kind is Kind.VECTOR and kind.lane.bits % 8:
        raise Unsure  # its lanes are packed
    old = None if action.does is Does.STORE else accesses.load(instance, pointer, kind, action.is_atomic)
    result, new = _updated(instance, action, kind, old, values)
    has_failed = action.does is Does.COMPARE_EXCHANGE and new is None  # then a weaker ordering holds
    if action.is_atomic and thread.execution.setup.is_group:
        result = None if result is None else UNKNOWN  # it depends on which invocation comes first
        if action.does is not Does.LOAD and not _commutes(action, instance.origin):
            new = UNKNOWN
    if thread.demotion:  # a helper's stores may be lost, and its atomics give no defined result
        new = None if new is None else UNKNOWN
        result = UNKNOWN if action.is_atomic and result is not None else result
    if new is not None:
        accesses.store(instance, pointer, kind, new, action.is_atomic)
        if attributes.is_lent_as(pointer, "initializes"):
            raise Unsure  # only a plain write may be the first
    if action.is_volatile:
        _observe_volatile(instance, action, args, kind)
    if not has_failed and thread.execution.heap.is_open(pointer.target):
        _synchronize(instance, action)
    return result


def _commutes(action: Action, writer: object) -> bool:
    """Whether an atomic access and the last write of its bytes leave the same value there in either order."""
    if action.does is not Does.UPDATE or action.name == "exchange":
        return False
    if not isinstance(writer, Instance) or writer.node is None:
        return True
    last = writer.frame.routine.actions.get(writer.node)
    if last is None or not last.is_atomic:
        return True  # a plain write comes first, or else it races
    return last.name == action.name or {last.name, action.name} == {Op.ADD, Op.SUB}


def _synchronize(instance: Instance, action: Action) -> None:
    if action.acquires or action.releases:
        if "nosync" in instance.frame.claims:
            raise Unsure
        instance.frame.thread.synchronizations.append(instance)


def _updated(
    instance: Instance, action: Action, kind: Type, old: Value, values: Sequence[Value]
) -> tuple[Value | None, Value | None]:
    """What an access gives, and what it stores."""
    if action.does is Does.LOAD:
        return old, None
    if action.does is Does.STORE or action.name == "exchange":
        return old, values[0]
    if action.does is Does.UPDATE:
        return old, known.combined(Op(action.name), kind, old, values[0] if values else 1)
    expected, new = values
    is_equal = known.combined(Op.EQ, kind, old, expected)
    if type(is_equal) is not int:
        raise Unsure
    if is_equal and action.is_weak and instance.frame.thread.execution.earlier is None:
        raise Unsure  # the later version may do what follows from either outcome
    result = (old, is_equal) if instance.operation.type.kind is Kind.STRUCT else old
    return result, new if is_equal else None


def _observe_volatile(instance: Instance, action: Action, args: Sequence[Value], kind: Type) -> None:
    frame = instance.frame
    if "nosync" in frame.claims:
        raise Unsure
    if frame.thread.execution.heap.object(args[0].target).is_constant:
        return
    attributes.check_effects(frame, ModRef.NONE, ModRef.HIDDEN if args[0].target > 0 else ModRef.NONE)
    # A compiler may change the type of the access, and so of what it stores.
    seen = args if kind.kind is Kind.INTEGER else args[:1]
    frame.thread.observe(
        Observation(instance, ("volatile", action.does, kind.size), seen, touches=ModRef.HIDDEN)
    )


def _fence(instance: Instance, action: Action, args: Sequence[Value]) -> None:
    instance.frame.thread.fenced.update(action.spaces or ())
    _synchronize(instance, action)


def _allocate(instance: Instance, action: Action, args: Sequence[Value]) -> Value:
    """It succeeds unless the setup says otherwise. A compiler may drop the call, so it is no event."""
    size = 1
    for factor in args:
        if type(factor) is not int:
            raise Unsure
        size *= factor
    if size >= FAR:
        raise Unsure
    thread = instance.frame.thread
    execution = thread.execution
    thread.changes += 1
    fails = execution.earlier is None and execution.allocations in execution.setup.failing
    execution.allocations += 1
    if fails:
        return Pointer(0)
    return execution.heap.allocate(Allocation(Home.HEAP, ZEROED if action.name else UNINITIALIZED, size))


def _free(instance: Instance, action: Action, args: Sequence[Value]) -> None:
    (pointer,), execution = args, instance.frame.thread.execution
    if type(pointer) is not Pointer or pointer.offset:
        raise Unsure
    if not pointer.target:
        return
    heap = execution.heap
    is_allocated = heap.object(pointer.target).home is Home.HEAP or not heap.has_start(pointer.target)
    if not is_allocated or pointer.target in execution.dereferenceable or "nofree" in instance.frame.claims:
        raise Unsure
    if attributes.is_lent_as(pointer, "nofree"):
        raise Unsure
    if heap.object(pointer.target).is_dead:
        raise Undefined("it frees an object twice")
    if execution.earlier is None:
        attributes.check_access(instance, pointer, 1, is_write=True)
    instance.frame.thread.changes += 1
    heap.renew(pointer.target, UNINITIALIZED, instance, is_dead=True)


def _bytes_at(instance: Instance, pointer: Value, count: Value | None = None) -> bytes:
    """So many, or else up to the first zero."""
    if type(pointer) is not Pointer or (count is not None and (type(count) is not int or count > LARGEST)):
        raise Unsure
    found = bytearray()
    while len(found) != count:
        byte = accesses.load(instance, pointer.moved(len(found)), BYTE)
        if type(byte) is not int or len(found) > LARGEST:
            raise Unsure
        if count is None and not byte:
            break
        found.append(byte)
    return bytes(found)


def _string(instance: Instance, action: Action, args: Sequence[Value]) -> Value:
    if action.name == "strlen":
        return len(_bytes_at(instance, args[0]))
    left, right, *count = args
    # Of unequal ones only the sign is fixed, which no single number could say.
    return 0 if _bytes_at(instance, left, *count) == _bytes_at(instance, right, *count) else UNKNOWN


def _print(instance: Instance, action: Action, args: Sequence[Value]) -> Value:
    """Compilers turn each of these into the others, so an event is a line of text, however many calls print it."""
    attributes.check_effects(instance.frame, ModRef.HIDDEN, ModRef.HIDDEN)
    if action.name == "putchar":
        text = _formatted(instance, b"%c", list(instance.inputs))
    elif action.name == "puts":
        text = _bytes_at(instance, args[0]) + b"\n"
    else:
        rest = [instance.inputs[position] for position in action.operands[1:]]
        text = _formatted(instance, _bytes_at(instance, args[0]), rest)
    thread = instance.frame.thread
    for line in _LINE.findall(text):
        last = thread.events[-1] if thread.events else None
        if last is not None and last.kind == PRINTED and not last.args[0].endswith(b"\n"):
            last.args = [last.args[0] + line]
            thread.changes += 1
        else:
            thread.observe(Observation(instance, PRINTED, [line]))
    return UNKNOWN


def _formatted(instance: Instance, template: bytes, rest: list[Instance]) -> bytes:
    def converted(found: re.Match[bytes]) -> bytes:
        width, letter = found.groups()
        if letter == b"%":
            return letter
        if not rest:
            raise Unsure
        given = rest.pop(0)
        if letter == b"s" and not width:
            return _bytes_at(instance, given.value)
        kind = given.operation.type
        if letter not in (b"d", b"i", b"u", b"x", b"X", b"c") or len(width) > len(b"016"):
            raise Unsure
        if type(given.value) is not int or kind.kind is not Kind.INTEGER:
            raise Unsure
        if letter == b"c":
            return bytes([given.value & 0xFF])
        text: bytes = (b"%" + width + letter) % (
            signed(given.value, kind.bits) if letter in b"di" else given.value
        )
        return text

    return _CONVERSION.sub(converted, template)


def _array_length(instance: Instance, action: Action, args: Sequence[Value]) -> Value:
    (pointer,), (offset, stride) = args, action.numbers
    execution, kind = instance.frame.thread.execution, instance.operation.type
    given = execution.input
    if type(pointer) is not Pointer or pointer.target <= 0 or pointer.offset:
        return UNKNOWN
    instance.origin = key = "length", pointer.target
    if execution.earlier is not None and key not in given.choices:
        return UNKNOWN
    length = given.choose(key, kind)
    size = given.sizes.setdefault(pointer.target, offset + length * stride)
    if length > _LONGEST_ARRAY or size != offset + length * stride:
        raise Unsure
    if given.extents.get(pointer.target, (0, 0))[1] > size:
        raise Unsure
    return length


def discard_outputs(thread: Thread, instance: Instance) -> None:
    heap = thread.execution.heap
    for target, given in enumerate(thread.execution.input.world.objects):
        if given.is_output and given.owner == thread.index:
            heap.renew(target, NOT_KNOWN, instance)


def _emit(instance: Instance, action: Action, args: Sequence[Value]) -> None:
    """The `numbers` of a vertex are how many a run may emit, and how many make a primitive."""
    thread = instance.frame.thread
    emitted = sum(event.kind == "vertex" for event in thread.events)
    if action.name == "vertex" and emitted >= action.numbers[0]:
        raise Unsure
    objects = thread.execution.input.world.objects
    hidden = frozenset(target for target, given in enumerate(objects) if not given.is_output)
    view = View(thread.execution.heap.snapshot(), {}, sees_open=True, hidden=hidden)
    thread.observe(Observation(instance, action.name, args, view if action.name == "vertex" else None))
    if action.name == "vertex":
        discard_outputs(thread, instance)


def keep_what_is_drawn(thread: Thread) -> None:
    """A strip that is too short for a primitive is not drawn, and the end of a strip shows only if another follows."""
    unseen = {event for event in thread.events if event.kind in ("vertex", "primitive")}
    strip: list[Observation] = []
    last_end = None  # of a strip that is drawn
    for event in thread.events:
        if event.kind == "vertex":
            strip.append(event)
            assert event.instance.node is not None
            _most, corners = event.instance.frame.routine.actions[event.instance.node].numbers
            if len(strip) >= corners:
                unseen -= {last_end, *strip}
        elif event.kind == "primitive":
            if strip and strip[0] not in unseen:
                last_end = event
            strip = []
    thread.events = [event for event in thread.events if event not in unseen]


def hide_last_outputs(thread: Thread) -> None:
    """Nothing sees what a shader that emits vertices leaves in its outputs."""
    objects = thread.execution.input.world.objects
    outputs = frozenset(target for target, given in enumerate(objects) if given.is_output)
    for event in thread.events:
        if event.view is not None and event.view.is_exit:
            event.view = event.view._replace(hidden=event.view.hidden | outputs)


PERFORMERS: dict[Does, Callable[[Instance, Action, Sequence[Value]], Value]] = {
    Does.NOTHING: lambda instance, action, args: None,
    Does.COMPUTE: _compute,
    Does.LOAD: _access,
    Does.STORE: _access,
    Does.UPDATE: _access,
    Does.COMPARE_EXCHANGE: _access,
    Does.FENCE: _fence,
    Does.ALLOCATE: _allocate,
    Does.FREE: _free,
    Does.STRING: _string,
    Does.PRINT: _print,
    Does.INDEX: lambda instance, action, args: instance.frame.thread.index,
    Does.EMIT: _emit,
    Does.ARRAY_LENGTH: _array_length,
    Does.IMAGE_READ: images.read,
    Does.IMAGE_WRITE: images.write,
    Does.IMAGE_SAMPLE: images.sample,
    Does.IMAGE_SIZE: images.size,
}
