"""The values of a run, and the operations of the model that only compute.

Integers are exact, a float may carry a bound on its error (floats.py), and a pointer is an object and an offset. POISON
and UNDEFINED are the IR's own values. UNKNOWN is one that the interpreter cannot work out: it spreads through
arithmetic, and never counts as a difference. Vectors are computed lane by lane.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Hashable, Sequence
from enum import Enum
from typing import Any, NamedTuple

from declsched.analysis.points_to import signed
from declsched.comparison import scalars
from declsched.comparison.scalars import ARITHMETIC, CASTS, COMPARISONS
from declsched.comparison.witness import floats
from declsched.comparison.witness.floats import Rounded
from declsched.ir.semantics import DIVISIONS, Claims, Op, Operation
from declsched.ir.types import Kind, Type


class Undefined(Exception):
    """The run has undefined behaviour. The argument says which."""


class Unsure(Exception):
    """The model cannot tell how the run goes on."""


class Odd(Enum):
    POISON = "poison"
    UNDEFINED = "an undefined value"
    UNKNOWN = "a value that is not known"


POISON, UNDEFINED, UNKNOWN = Odd.POISON, Odd.UNDEFINED, Odd.UNKNOWN


class Pointer(NamedTuple):
    """`target` is 0 for null, positive for an object of the input, and negative for a private one.

    A compiler may move, merge or remove a private object, so its address says nothing to the other version. An
    integer that is made of such an address stays a Pointer.
    """

    target: int
    offset: int = 0
    loans: tuple[Any, ...] = ()  # the parameters that it is based on; see attributes.py

    def moved(self, distance: int) -> Pointer:
        return Pointer(self.target, self.offset + distance, self.loans)

    def is_at(self, other: Pointer) -> bool:
        return self.target == other.target and self.offset == other.offset


NULL = Pointer(0)
Value = Any  # an int for the bits of a number, a Rounded, a Pointer, a plain tuple for a composite, or an Odd
LARGEST = 4096  # parts or bytes of one value
FAR = 1 << 31  # no offset is followed beyond this
COMPOSITES = (Kind.VECTOR, Kind.ARRAY, Kind.STRUCT)
_FLOAT_OPS: dict[str, Callable[..., float]] = {
    Op.FADD: operator.add,
    Op.FSUB: operator.sub,
    Op.FMUL: operator.mul,
    Op.FDIV: operator.truediv,
    Op.FNEG: operator.neg,
}
_ONTO = (Op.ADD, Op.SUB, Op.XOR, Op.TRUNC)  # if one operand can be anything, so can the result
_NEVER_MET = frozenset("nan snan qnan inf ninf pinf sub nsub psub".split())  # classes of floats
_EXACT_INTEGERS = 1 << 53
LANEWISE = ARITHMETIC | {*_FLOAT_OPS, Op.FCMP, Op.CONVERT}


def claim_name(claim: Hashable) -> Hashable:
    return claim[0] if isinstance(claim, tuple) else claim


def spacing(bits: int) -> int:
    """How far apart objects lie, if addresses have so many bits."""
    return 1 << (bits // 2 + 4)


def address_of(pointer: Pointer, bits: int) -> int:
    return (pointer.target * spacing(bits) + pointer.offset) % (1 << bits)


def filled(kind: Type, scalar: Callable[[Type], Value]) -> Value:
    if kind.kind not in COMPOSITES:
        return scalar(kind)
    if max(kind.size, kind.count) > LARGEST:
        return UNKNOWN
    return tuple(filled(kind.part(index), scalar) for index in range(kind.count))


def zero(kind: Type) -> Value:
    return filled(kind, lambda scalar: NULL if scalar.kind is Kind.POINTER else 0)


def or_unknown(value: Value) -> Value:
    return UNKNOWN if value is None else value


def parts(value: Value, kind: Type) -> Sequence[Value]:
    """Of a composite. Any other value stands for each of its parts."""
    return value if type(value) is tuple else (value,) * min(kind.count, LARGEST)


def holds(value: Value, *odd: Odd) -> bool:
    if type(value) is tuple:
        return any(holds(part, *odd) for part in value)
    return type(value) is Odd and value in odd


def is_plain(value: Value) -> bool:
    return all(map(is_plain, value)) if type(value) is tuple else type(value) is not Odd


def differs(old: Value, new: Value) -> bool:
    """Whether the later value is sure not to refine the earlier, whatever memory holds."""
    if type(old) is Odd or new is UNKNOWN:
        return False
    if type(old) is tuple:
        return any(map(differs, old, new if type(new) is tuple else (new,) * len(old)))
    if type(new) is Odd:
        return True
    if type(old) is Rounded or type(new) is Rounded:
        kind = old.kind if type(old) is Rounded else new.kind
        left, right = floats.interval(old, kind), floats.interval(new, kind)
        return left is not None and right is not None and floats.order(left, right) in ("<", ">")
    if type(old) is Pointer and type(new) is Pointer:
        if min(old.target, new.target) < 0:
            return not old.target or not new.target
        return not old.is_at(new)
    return type(old) is type(new) and bool(old != new)


def lanewise(operation: Operation, source: Type, args: Sequence[Value]) -> Value:
    """`source` is the type of the first operand."""
    if source.kind is not Kind.VECTOR:
        return _scalar(operation, source, operation.type, args)
    lanes = zip(*(parts(arg, source) for arg in args), strict=False)
    return tuple(_scalar(operation, source.lane, operation.type.lane, lane) for lane in lanes)


def _scalar(operation: Operation, source: Type, kind: Type, args: Sequence[Value]) -> Value:
    left, right, op = args[0], args[-1], operation.op
    if op in DIVISIONS:
        _check_division(op, source.bits, left, right)
    if type(left) is Odd or type(right) is Odd:
        return _of_odd(operation, args)
    if op not in ARITHMETIC:
        return or_unknown(_floating(operation, source, kind, args))
    if type(left) is not int or type(right) is not int:
        return _of_addresses(operation, source.bits, left, right)
    if op in CASTS:
        result = scalars.cast(op, source.bits, kind.bits, left, operation.poison_flags)
    elif source.bits:
        result = scalars.binary(op, source.bits, left, right, operation.poison_flags)
    else:
        return UNKNOWN
    return POISON if result is None else result


def _check_division(op: Op, bits: int, left: Value, right: Value) -> None:
    if right is POISON:
        raise Undefined("it divides by poison")
    if type(right) is not int:
        raise Unsure
    if right == 0:
        raise Undefined("it divides by zero")
    if op in (Op.SDIV, Op.SREM) and signed(right, bits) == -1:
        if type(left) is not int:
            raise Unsure
        if scalars.traps(op, bits, left, right):
            raise Undefined("its division overflows")


def _of_odd(operation: Operation, args: Sequence[Value]) -> Odd:
    if POISON in args:
        return POISON
    if UNKNOWN in args or operation.poison_flags:
        return UNKNOWN
    has_odd_factor = operation.op is Op.MUL and any(type(arg) is int and arg & 1 for arg in args)
    return UNDEFINED if operation.op in _ONTO or has_odd_factor else UNKNOWN


def _of_addresses(operation: Operation, bits: int, left: Value, right: Value) -> Value:
    op = operation.op
    if type(left) is not Pointer or type(right) is not Pointer or operation.poison_flags:
        return UNKNOWN
    if op in (Op.EQ, Op.NE):
        return int(left.is_at(right) == (op is Op.EQ))
    if left.target == right.target and (op in COMPARISONS or op is Op.SUB):
        return scalars.binary(op, bits, address_of(left, bits), address_of(right, bits), frozenset())
    return UNKNOWN


def _floating(operation: Operation, source: Type, kind: Type, args: Sequence[Value]) -> Value | None:
    op = operation.op
    if source.kind is Kind.INTEGER:
        return _from_integer(operation, source, kind, args[0])
    operands = [found for arg in args if (found := floats.interval(arg, source)) is not None]
    if len(operands) < len(args):
        return None
    if op is Op.FCMP:
        if any(map(floats.is_negative_zero, operands)):
            return None  # a shader's compiler may take what equals zero to be +0
        outcome = floats.order(*operands)
        return None if outcome is None else int(outcome in operation.detail)
    if kind.kind is Kind.INTEGER:
        return _to_integer(operands[0], kind, is_signed=bool(operation.detail))
    if op is Op.FDIV and abs(operands[1].number) <= 2 * operands[1].error:
        return None
    if op is Op.FDIV and not operation.poison_flags.isdisjoint(("arcp", "reassoc")):
        operands[1] = floats.as_reciprocal(operands[1])
    function = _FLOAT_OPS.get(op, operator.pos)
    has_leeway = operation.traits or operation.poison_flags or operation.ub_attributes
    if has_leeway or Rounded in map(type, args):
        is_coarse = "fpmath" in map(claim_name, operation.poison_flags)
        # A quotient may be a product with a rounded reciprocal, so even 41 / 41 need not be 1.
        return floats.estimate(function, operands, kind, is_coarse, may_be_exact=op is not Op.FDIV)
    return floats.to_bits(function(*(operand.number for operand in operands)), kind)


def _from_integer(operation: Operation, source: Type, kind: Type, bits: Value) -> Value | None:
    if type(bits) is not int or (operation.poison_flags and signed(bits, source.bits) < 0):
        return None
    number = signed(bits, source.bits) if operation.detail else bits
    if abs(number) > _EXACT_INTEGERS:
        return None
    if operation.traits and number:
        return floats.estimate(operator.pos, [Rounded(float(number), 0.0, kind)], kind)
    return floats.to_bits(float(number), kind)


def _to_integer(operand: Rounded, kind: Type, is_signed: bool) -> int | None:
    whole, least = int(operand.number - operand.error), -(1 << (kind.bits - 1)) if is_signed else 0
    if whole != int(operand.number + operand.error) or not least <= whole < least + (1 << kind.bits):
        return None
    return whole % (1 << kind.bits)


def selected(args: Sequence[Value], kind: Type, test: Type) -> Value:
    if test.kind is Kind.VECTOR:
        lanes = zip(*(parts(arg, kind) for arg in args), strict=False)
        return tuple(selected(lane, kind.lane, test.lane) for lane in lanes)
    condition, if_true, if_false = args
    if type(condition) is not int:
        return POISON if condition is POISON else UNKNOWN
    return if_true if condition else if_false


def recast(value: Value, source: Type, kind: Type, is_big_endian: bool) -> Value:
    lanes = list(parts(value, source)) if source.kind is Kind.VECTOR else [value]
    if any(type(lane) is not int for lane in lanes) or not kind.lane.bits:
        return POISON if value is POISON else UNKNOWN
    order, width = slice(None, None, -1 if is_big_endian else 1), kind.lane.bits
    bits = sum(lane << (index * source.lane.bits) for index, lane in enumerate(lanes[order]))
    if not kind.count:
        return bits
    return tuple(bits >> (index * width) & ((1 << width) - 1) for index in range(kind.count))[order]


def extracted(value: Value, path: Sequence[int]) -> Value:
    for index in path:
        if type(value) is not tuple or index >= len(value):
            return value if type(value) is Odd else UNKNOWN
        value = value[index]
    return value


def inserted(whole: Value, kind: Type, part: Value, path: Sequence[int]) -> Value:
    if not path:
        return part
    listed, (index, *rest) = list(parts(whole, kind)), path
    if len(listed) != kind.count or index >= kind.count:
        return UNKNOWN
    listed[index] = inserted(listed[index], kind.part(index), part, rest)
    return tuple(listed)


def promised(value: Value, poison_flags: Claims, kind: Type) -> Value:
    """The value, or poison if it breaks one of the flags."""
    if type(value) is tuple:
        return tuple(promised(part, poison_flags, kind.part(index)) for index, part in enumerate(value))
    if type(value) is Odd or not poison_flags:
        return value
    if kind.kind is Kind.FLOAT:
        return _promised_float(value, poison_flags, kind)
    if kind.kind is Kind.OPAQUE:
        return value
    if type(value) is Pointer and kind.kind is not Kind.POINTER:
        return UNKNOWN
    number = address_of(value, kind.bits) if type(value) is Pointer else value
    return value if all(scalars.keeps(flag, number) for flag in poison_flags) else POISON


def loosened(value: Value, kind: Type) -> Value:
    """A float, or a vector of them, with all that fast math could make of it."""
    if type(value) is tuple:
        return tuple(loosened(lane, kind.lane) for lane in value)
    found = floats.interval(value, kind)
    return UNKNOWN if found is None else or_unknown(floats.estimate(operator.pos, [found], kind))


def relaxed(value: Value, kind: Type) -> Value:
    """With all that it could be if each of its 32-bit numbers kept only 16 bits."""
    if type(value) is tuple:
        return tuple(relaxed(part, kind.part(index)) for index, part in enumerate(value))
    if type(value) is Odd or kind.bits != 32:
        return value
    if kind.kind is Kind.FLOAT:
        return or_unknown(floats.halved(value, kind))
    return UNKNOWN if type(value) is int and value >> 15 else value


def _promised_float(value: Value, poison_flags: Claims, kind: Type) -> Value:
    found = floats.interval(value, kind)
    classes = {flag[1] for flag in poison_flags if isinstance(flag, tuple) and flag[0] == "nofpclass"}
    if found is None or not classes <= _NEVER_MET:
        return UNKNOWN
    if "fpmath" in map(claim_name, poison_flags):
        return or_unknown(floats.estimate(operator.pos, [found], kind, is_coarse=True))
    return found if found.number == 0 and "nsz" in poison_flags else value
