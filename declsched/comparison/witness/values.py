"""The values of a run, and the operations that only compute."""

from __future__ import annotations

import math
import operator
import struct
from collections.abc import Callable, Hashable, Sequence
from enum import Enum
from fractions import Fraction
from typing import Any, NamedTuple

from declsched.analysis.points_to import signed
from declsched.comparison import scalars
from declsched.comparison.scalars import ARITHMETIC, CASTS
from declsched.ir.semantics import Op, Operation
from declsched.ir.types import Kind, Type


class Odd(Enum):
    POISON = "poison"
    UNDEFINED = "an undefined value"
    UNKNOWN = "a value that is not known"


POISON, UNDEFINED, UNKNOWN = Odd.POISON, Odd.UNDEFINED, Odd.UNKNOWN


class Pointer(NamedTuple):
    target: int  # an object of the run, or 0 for none
    offset: int = 0


NULL = Pointer(0)
Value = Any  # an int for the bits of a number, a Pointer, a plain tuple for a composite, or an Odd
LARGEST = 4096  # parts of one value
_PACKINGS = {16: "<e", 32: "<f", 64: "<d"}
_FLOAT_OPS: dict[str, Callable[..., Any]] = {
    Op.FADD: operator.add,
    Op.FSUB: operator.sub,
    Op.FMUL: operator.mul,
    Op.FDIV: operator.truediv,
    Op.FNEG: operator.neg,
}
_ONTO = (Op.ADD, Op.SUB, Op.XOR, Op.TRUNC)  # if one operand can be anything, so can the result
LANEWISE = ARITHMETIC | {*_FLOAT_OPS, Op.FCMP, Op.CONVERT}


def address_of(pointer: Pointer, bits: int) -> int:
    """Objects lie far apart."""
    return ((pointer.target << (bits // 2 + 4)) + pointer.offset) % (1 << bits)


def filled(kind: Type, scalar: Callable[[Type], Value]) -> Value:
    if kind.kind in (Kind.VECTOR, Kind.ARRAY, Kind.STRUCT):
        return (
            tuple(filled(kind.part(index), scalar) for index in range(kind.count))
            if kind.size <= LARGEST >= kind.count
            else UNKNOWN
        )
    return scalar(kind)


def zero(kind: Type) -> Value:
    return filled(kind, lambda each: NULL if each.kind is Kind.POINTER else 0)


def parts(value: Value, kind: Type) -> Sequence[Value]:
    return (value,) * min(kind.count, LARGEST) if type(value) is Odd else value


def holds(value: Value, *odd: Odd) -> bool:
    return any(holds(each, *odd) for each in value) if type(value) is tuple else value in odd


def is_plain(value: Value) -> bool:
    return not holds(value, POISON, UNDEFINED, UNKNOWN)


def differs(old: Value, new: Value) -> bool:
    """Whether the later value is sure not to refine the earlier."""
    if type(old) is tuple or type(new) is tuple:
        count = len(old if type(old) is tuple else new)
        return any(map(differs, *(each if type(each) is tuple else (each,) * count for each in (old, new))))
    if type(old) is Odd or new is UNKNOWN:
        return False
    return type(new) is Odd or (type(old) is type(new) and old != new)


def to_float(bits: int, kind: Type) -> float | None:
    if kind.name or kind.bits not in _PACKINGS:
        return None
    number: float = struct.unpack(_PACKINGS[kind.bits], bits.to_bytes(kind.size, "little"))[0]
    return number


def from_float(number: float, kind: Type) -> Value:
    """No witness rests on a NaN, an infinity or a number too small to be normal, where machines differ."""
    if kind.name or kind.bits not in _PACKINGS or not math.isfinite(number):
        return UNKNOWN
    if number and not (1e-4 < abs(number) < 6e4 if kind.bits == 16 else 1e-37 < abs(number) < 1e38):
        return UNKNOWN
    return int.from_bytes(struct.pack(_PACKINGS[kind.bits], number), "little")


def lanewise(operation: Operation, source: Type, args: Sequence[Value], is_trusted: bool) -> Value:
    """`source` is the type of the first operand. What is not trusted may be rounded otherwise, so it has to be exact."""
    if source.kind is not Kind.VECTOR:
        return _scalar(operation, source, operation.type, args, is_trusted)
    lanes = zip(*(parts(each, source) for each in args), strict=False)
    return tuple(_scalar(operation, source.lane, operation.type.lane, lane, is_trusted) for lane in lanes)


def _scalar(operation: Operation, source: Type, kind: Type, args: Sequence[Value], is_trusted: bool) -> Value:
    left, right, op = args[0], args[-1], operation.op
    if type(left) is not int or type(right) is not int:
        if type(left) is not Pointer or type(right) is not Pointer:
            if left is POISON or right is POISON:
                return POISON
            is_onto = op in _ONTO or (op is Op.MUL and any(type(each) is int and each & 1 for each in args))
            return (
                UNDEFINED
                if is_onto and UNDEFINED in args and UNKNOWN not in args and not operation.poison_flags
                else UNKNOWN
            )
        if left.target != right.target and left.target and right.target and op not in (Op.EQ, Op.NE):
            return UNKNOWN
        left, right = address_of(left, source.bits), address_of(right, source.bits)
    result: Value
    if op in CASTS:
        result = scalars.cast(op, source.bits, kind.bits, left, operation.poison_flags)
    elif op in ARITHMETIC:
        result = (
            scalars.binary(op, source.bits, left, right, operation.poison_flags) if source.bits else UNKNOWN
        )
    else:
        return _floating(operation, source, kind, args, is_trusted)
    return POISON if result is None else result


def _floating(operation: Operation, source: Type, kind: Type, args: Sequence[int], is_trusted: bool) -> Value:
    op = operation.op
    if source.kind is Kind.INTEGER:
        numbers: list[Any] = [signed(args[0], source.bits) if operation.detail else args[0]]
        if abs(numbers[0]) > 1 << 53 or (operation.poison_flags and numbers[0] >> (source.bits - 1)):
            return UNKNOWN
    else:
        numbers = [to_float(each, source) for each in args]
        if any(each is None or from_float(each, source) is UNKNOWN for each in numbers):
            return UNKNOWN
    if op is Op.FCMP:
        return int(
            ("<" if numbers[0] < numbers[1] else "=" if numbers[0] == numbers[1] else ">") in operation.detail
        )
    if kind.kind is Kind.INTEGER:
        whole, low = int(numbers[0]), -(1 << (kind.bits - 1)) if operation.detail else 0
        return whole % (1 << kind.bits) if low <= whole < low + (1 << kind.bits) else UNKNOWN
    if op is Op.FDIV and not numbers[1]:
        return UNKNOWN
    compute = _FLOAT_OPS.get(op, operator.pos)
    result = from_float(float(compute(*numbers)), kind)
    if is_trusted or result is UNKNOWN:
        return result
    is_exact = Fraction(to_float(result, kind) or 0) == compute(*map(Fraction, numbers))
    return result if is_exact and result != 1 << (kind.bits - 1) else UNKNOWN


def recast(value: Value, source: Type, kind: Type, is_big_endian: bool) -> Value:
    lanes = list(parts(value, source)) if source.kind is Kind.VECTOR else [value]
    if any(type(each) is not int for each in lanes) or not kind.lane.bits:
        return POISON if value is POISON else UNKNOWN
    order = slice(None, None, -1 if is_big_endian else 1)
    bits, width = (
        sum(each << (index * source.lane.bits) for index, each in enumerate(lanes[order])),
        kind.lane.bits,
    )
    return (
        tuple(bits >> (index * width) & ((1 << width) - 1) for index in range(kind.count))[order]
        if kind.count
        else bits
    )


def extracted(value: Value, path: Sequence[int]) -> Value:
    for index in path:
        if type(value) is not tuple or index >= len(value):
            return value if type(value) is Odd else UNKNOWN
        value = value[index]
    return value


def inserted(whole: Value, kind: Type, part: Value, path: Sequence[int]) -> Value:
    if not path:
        return part
    listed = list(parts(whole, kind))
    if len(listed) != kind.count or path[0] >= kind.count:
        return UNKNOWN
    listed[path[0]] = inserted(listed[path[0]], kind.part(path[0]), part, path[1:])
    return tuple(listed)


def promised(value: Value, poison_flags: frozenset[Hashable], bits: int) -> Value:
    if type(value) is tuple:
        return tuple(promised(each, poison_flags, bits) for each in value)
    if type(value) is Odd:
        return value
    number = address_of(value, bits) if type(value) is Pointer else value
    return value if all(scalars.keeps(each, number) for each in poison_flags) else POISON
