"""Images. Each handle leads to an object of its own, which is equally large in each direction and has one level."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import zip_longest

from declsched.comparison.witness import accesses, floats, known
from declsched.comparison.witness.floats import Rounded
from declsched.comparison.witness.inputs import InputObject
from declsched.comparison.witness.state import Instance
from declsched.comparison.witness.values import UNKNOWN, Pointer, Unsure, Value, filled, parts
from declsched.ir.runtime import Action
from declsched.ir.semantics import Object, Op, Storage
from declsched.ir.types import Kind, Type

_EXTENT = 256  # texels
_COMPONENTS, _COMPONENT_BYTES = 4, 8
_TEXEL_BYTES = _COMPONENTS * _COMPONENT_BYTES
_LEAST_INTEGER_RANGE = 4  # that of a component of two bits
_NARROW_ERROR = 1 / 32
_RAMP_ERROR = 1 / 16  # it covers the filter, and an offset of some texels


def _lanes(value: Value) -> Sequence[Value]:
    return value if type(value) is tuple else [value]


def _texel(
    instance: Instance, action: Action, image: Value, coordinate: Value, zeros: Sequence[Value]
) -> Pointer:
    """A third of the action's `numbers` is a limit to the last coordinate: the faces of a cube."""
    execution, (dimensions, _, *faces) = instance.frame.thread.execution, action.numbers
    coordinates = _lanes(coordinate)[:dimensions]
    if type(image) is not int or any(lane != 0 for zero in zeros for lane in _lanes(zero)):
        raise Unsure
    index = 0
    for lane, limit in zip_longest(reversed(coordinates), faces):
        if type(lane) is not int or lane >= (limit or _EXTENT):
            raise Unsure
        index = index * _EXTENT + lane
    declared = Object("an image", Storage.GLOBAL, _EXTENT**dimensions * _TEXEL_BYTES)
    return Pointer(
        execution.input.world.target(InputObject(("image", image), declared)), index * _TEXEL_BYTES
    )


def _narrowed(value: Value, kind: Type, action: Action) -> Value:
    """What any format that has fewer bits keeps of a component."""
    if not action.name:
        return value
    if kind.kind is not Kind.FLOAT:
        return value if type(value) is int and value < _LEAST_INTEGER_RANGE else UNKNOWN
    found = floats.interval(value, kind)
    if found is None or not 0 <= found.number <= 1:
        return UNKNOWN
    return Rounded(found.number, found.error + _NARROW_ERROR, kind)


def read(instance: Instance, action: Action, args: Sequence[Value]) -> Value:
    (image, coordinate, *zeros), kind = args, instance.operation.type
    texel, (_, components, *_) = _texel(instance, action, image, coordinate, zeros), action.numbers
    lanes = [UNKNOWN] * max(kind.count, 1)
    for index in reversed(range(min(components, len(lanes)))):
        component = accesses.load(instance, texel.moved(index * _COMPONENT_BYTES), kind.lane)
        lanes[index] = _narrowed(component, kind.lane, action)
    return tuple(lanes) if kind.count else lanes[0]


def write(instance: Instance, action: Action, args: Sequence[Value]) -> None:
    (image, coordinate, *zeros, value), kind = args, instance.inputs[action.operands[-1]].operation.type
    texel, (_, components, *_) = _texel(instance, action, image, coordinate, zeros), action.numbers
    for index, lane in enumerate((parts(value, kind) or [value])[:components]):
        component = UNKNOWN if instance.frame.thread.demotion else _narrowed(lane, kind.lane, action)
        accesses.store(instance, texel.moved(index * _COMPONENT_BYTES), kind.lane, component)


def texel_pointer(instance: Instance, action: Action, args: Sequence[Value]) -> Value:
    image, coordinate, *zeros = args
    return _texel(instance, action, image, coordinate, zeros)


def size(instance: Instance, action: Action, args: Sequence[Value]) -> Value:
    _, *levels = args
    return (
        UNKNOWN if any(level != 0 for level in levels) else filled(instance.operation.type, lambda _: _EXTENT)
    )


def sample(instance: Instance, action: Action, args: Sequence[Value]) -> Value:
    """A sampled image has a colour of its own, which grows by one from each edge to the opposite one."""
    (image, coordinate), kind = args, instance.operation.type
    source, (dimensions, _) = instance.inputs[action.operands[-1]].operation.type, action.numbers
    if type(image) is not int or kind.lane.kind is not Kind.FLOAT:
        return UNKNOWN
    ramp = Rounded(0.0, _RAMP_ERROR, kind.lane)
    for lane in (parts(coordinate, source) or [coordinate])[:dimensions]:
        if (found := floats.interval(lane, source.lane)) is None:
            return UNKNOWN
        ramp = Rounded(ramp.number + min(max(found.number, 0.0), 1.0), ramp.error + found.error, kind.lane)
    colour = instance.frame.thread.execution.input.choose(("colour", image, kind), kind)
    return known.combined(Op.FADD, kind, colour, ramp)
