"""Evaluates pure intrinsics and built-in functions on concrete values, under names that belong to no IR.

A name is looked up in one of four tables. A function on whole values, such as `dot`, is put together from simpler
operations. The others run lane by lane: exactly on integers, and on floats with a bound on the error (floats.py). A
result that cannot be worked out is UNKNOWN, and `Unsure` ends the run where it might have been undefined behaviour.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Sequence
from functools import partial, reduce

from declsched.analysis.points_to import signed
from declsched.comparison.witness import floats
from declsched.comparison.witness.values import (
    POISON,
    UNKNOWN,
    Pointer,
    Undefined,
    Unsure,
    Value,
    extracted,
    inserted,
    lanewise,
    or_unknown,
    parts,
)
from declsched.ir.semantics import Op, Operation, Trait
from declsched.ir.types import Kind, Type


def _absolute(bits: int, value: int, is_least_poison: int = 0) -> Value:
    return POISON if is_least_poison and value == 1 << (bits - 1) else abs(signed(value, bits))


def _leading_zeros(bits: int, value: int, is_zero_poison: int) -> Value:
    return POISON if is_zero_poison and not value else bits - value.bit_length()


def _trailing_zeros(bits: int, value: int, is_zero_poison: int) -> Value:
    if value:
        return (value & -value).bit_length() - 1
    return POISON if is_zero_poison else bits


def _compared(left: float, right: float) -> int:
    return (left > right) - (left < right)


def _clamped(value: float, least: float, most: float) -> float:
    if least > most:
        raise ValueError("the result is not defined")
    return min(max(value, least), most)


def _modulo(bits: int, left: int, right: int) -> Value:
    """Vulkan leaves it undefined for a negative operand."""
    if not right:
        raise Undefined("it divides by zero")
    if signed(right, bits) == -1:
        raise Unsure
    return UNKNOWN if min(signed(left, bits), signed(right, bits)) < 0 else left % right


def _field(bits: int, value: int, offset: int, count: int, is_signed: bool) -> Value:
    if not 0 < count <= bits - offset:
        return UNKNOWN
    field = value >> offset & ((1 << count) - 1)
    return signed(field, count) if is_signed else field


def _checked(
    function: Callable[[int, int], int], is_signed: bool, bits: int, left: int, right: int, saturates: bool
) -> Value:
    """The result held within its type, or else the result and whether it overflows."""
    exact = function(signed(left, bits), signed(right, bits)) if is_signed else function(left, right)
    least = -(1 << (bits - 1)) if is_signed else 0
    held = min(max(exact, least), least + (1 << bits) - 1)
    return held if saturates else (exact % (1 << bits), int(held != exact))


def _power(base: float, exponent: float) -> float:
    return math.exp(exponent * math.log(base))  # a shader's is defined for a positive base only


def _smoothstep(low: float, high: float, value: float) -> float:
    share = _clamped(value, low, high) - low
    share /= high - low
    return share * share * (3 - 2 * share)


# Each takes the width of its first operand, and then the operands without a sign.
_ON_INTEGERS: dict[str, Callable[..., Value]] = {
    "abs": _absolute,
    "c abs": lambda bits, value: _absolute(bits, value, is_least_poison=True),
    "sign": lambda bits, value: _compared(signed(value, bits), 0),
    "ctpop": lambda bits, value: value.bit_count(),
    "ctlz": _leading_zeros,
    "cttz": _trailing_zeros,
    "lowest bit": lambda bits, value: (value & -value).bit_length() - 1,
    "highest bit": lambda bits, value: value.bit_length() - 1,
    "bswap": lambda bits, value: int.from_bytes(value.to_bytes(bits // 8, "little"), "big"),
    "bitreverse": lambda bits, value: int(f"{value:0{bits}b}"[::-1], 2),
    "fshl": lambda bits, high, low, count: (high << bits | low) << count % bits >> bits,
    "fshr": lambda bits, high, low, count: (high << bits | low) >> count % bits,
    "ucmp": lambda bits, left, right: _compared(left, right),
    "scmp": lambda bits, left, right: _compared(signed(left, bits), signed(right, bits)),
    "uclamp": lambda bits, *operands: _clamped(*operands),
    "sclamp": lambda bits, *operands: _clamped(*(signed(operand, bits) for operand in operands)),
    "smod": _modulo,
    "ufield": partial(_field, is_signed=False),
    "sfield": partial(_field, is_signed=True),
}
for _name in ("add", "sub", "mul"):
    for _sign in "us":
        _exact = partial(_checked, getattr(operator, _name), _sign == "s")
        _ON_INTEGERS[f"{_sign}{_name}.sat"] = partial(_exact, saturates=True)
        _ON_INTEGERS[f"{_sign}{_name}.with.overflow"] = partial(_exact, saturates=False)

_ON_FLOATS: dict[str, Callable[..., float]] = {
    "fmul": operator.mul,
    "fabs": abs,
    "fmin": min,
    "fmax": max,
    "fclamp": _clamped,
    "fsign": lambda value: _compared(value, 0),
    "floor": math.floor,
    "ceil": math.ceil,
    "trunc": math.trunc,
    "fract": lambda value: value - math.floor(value),
    "fma": lambda left, right, addend: left * right + addend,
    "mix": lambda left, right, share: left + (right - left) * share,
    "step": lambda edge, value: float(value >= edge),
}
_APPROXIMATED: dict[str, Callable[..., float]] = {
    **{name: getattr(math, name) for name in "sqrt sin cos atan tanh exp exp2 log log2 log10".split()},
    "rsqrt": lambda value: 1 / math.sqrt(value),
    "pow": _power,
    "smoothstep": _smoothstep,
}


def combined(op: Op, kind: Type, *args: Value) -> Value:
    """An operation of the model as a part of a larger one, so floats may be regrouped."""
    return lanewise(Operation(op, kind, traits=Trait.KNOWN), kind, args)


def computed(name: str, kind: Type, kinds: Sequence[Type], args: Sequence[Value]) -> Value:
    """`kind` is the type of the result, and `kinds` are those of the operands."""
    if name in _ON_WHOLE_VALUES:
        return _ON_WHOLE_VALUES[name](kind, kinds[0], *args)
    if name.startswith("reduce "):
        return reduce(partial(combined, Op(name.removeprefix("reduce ")), kind), parts(args[0], kinds[0]))
    return _by_lane(name, kind, kinds[0], args)


def _by_lane(name: str, kind: Type, source: Type, args: Sequence[Value]) -> Value:
    """A scalar operand goes to each lane."""
    if source.kind in (Kind.VECTOR, Kind.ARRAY):
        if kind.kind is not source.kind:
            return UNKNOWN
        lanes = zip(*(parts(arg, source) for arg in args), strict=False)
        return tuple(_by_lane(name, kind.part(0), source.part(0), lane) for lane in lanes)
    if name in _ON_INTEGERS:
        return _on_integers(name, kind, source, args)
    operands = [found for arg in args if (found := floats.interval(arg, source)) is not None]
    if len(operands) < len(args):
        return UNKNOWN
    if name == "fract" and floats.may_cross_an_integer(operands[0]):  # there it jumps
        return UNKNOWN
    function = _ON_FLOATS.get(name) or _APPROXIMATED[name]
    return or_unknown(floats.estimate(function, operands, kind, is_coarse=name in _APPROXIMATED))


def _on_integers(name: str, kind: Type, source: Type, args: Sequence[Value]) -> Value:
    if any(type(arg) is not int for arg in args):
        if name == "smod":
            raise Unsure
        return UNKNOWN
    try:
        result = _ON_INTEGERS[name](source.bits, *args)
    except ValueError:
        return UNKNOWN
    return result % (1 << kind.bits) if type(result) is int else result


def _dot(kind: Type, vector: Type, left: Value, right: Value) -> Value:
    return reduce(partial(combined, Op.FADD, kind), combined(Op.FMUL, vector, left, right))


def _length(kind: Type, vector: Type, value: Value) -> Value:
    if vector.kind is not Kind.VECTOR:
        return _by_lane("fabs", kind, kind, [value])
    return _by_lane("sqrt", kind, kind, [_dot(kind, vector, value, value)])


def _matrix_times_vector(kind: Type, matrix: Type, columns: Value, vector: Value) -> Value:
    pairs = zip(parts(columns, matrix), parts(vector, matrix), strict=False)
    return reduce(partial(combined, Op.FADD, kind), (combined(Op.FMUL, kind, *pair) for pair in pairs))


def _matrix_times_matrix(kind: Type, matrix: Type, left: Value, right: Value) -> Value:
    return tuple(_matrix_times_vector(kind.part(0), matrix, left, column) for column in parts(right, kind))


def _vector_times_matrix(kind: Type, vector: Type, row: Value, columns: Value) -> Value:
    return tuple(_dot(kind.lane, vector, row, column) for column in parts(columns, kind))


def _extract(kind: Type, vector: Type, value: Value, index: Value) -> Value:
    return extracted(value, [index]) if type(index) is int and index < vector.count else UNKNOWN


def _insert(kind: Type, vector: Type, value: Value, lane: Value, index: Value) -> Value:
    return inserted(value, kind, lane, [index]) if type(index) is int else UNKNOWN


def _to_pointer(kind: Type, source: Type, value: Value) -> Value:
    if type(value) is Pointer:
        return value
    return Pointer(0) if value == 0 else UNKNOWN


# Each takes the type of its result and that of its first operand, and then the operands.
_ON_WHOLE_VALUES: dict[str, Callable[..., Value]] = {
    "copy": lambda kind, source, value: value,
    "unknown": lambda kind, source, *values: UNKNOWN,
    "extract": _extract,
    "insert": _insert,
    "to pointer": _to_pointer,
    "dot": _dot,
    "length": _length,
    "distance": lambda kind, source, *ends: _length(kind, source, combined(Op.FSUB, source, *ends)),
    "normalize": lambda kind, source, value: combined(Op.FDIV, kind, value, _length(kind.lane, kind, value)),
    "matrix times vector": _matrix_times_vector,
    "matrix times matrix": _matrix_times_matrix,
    "vector times matrix": _vector_times_matrix,
}
