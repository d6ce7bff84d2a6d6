"""Values, and the operations on them that touch no memory.

By the LangRef, each use of a value that comes from `undef` may see another number. So a value is the set of numbers
that a use may see, as a bit mask, and an operation is applied to all combinations. A value that may be poison is
`POISON`, which has every bit set. One value then refines another exactly if it is a subset.
"""

import operator
from functools import cache
from itertools import product

from tests.kit.exact.program import BYTE, COMPARISONS, DIVISIONS, SHIFTS

POISON = -1
RANGE_END = 2  # each `range` attribute or metadata allows the numbers below this
# A byte is only copied, truncated to two bits or made from two. So one more bit can stand for its upper six.
_BYTE_BITS = 3


class UndefinedBehaviour(Exception):
    pass


def bits_of(type):
    return _BYTE_BITS if type == BYTE else int(type.removeprefix("i"))


def exactly(number):
    return 1 << number


def undef(type):
    return (1 << (1 << bits_of(type))) - 1


@cache
def constant(text):
    type, spelling = text.split()
    if spelling == "poison":
        return POISON
    return undef(type) if spelling == "undef" else exactly(int(spelling))


@cache
def numbers(value):
    return tuple(number for number in range(value.bit_length()) if value >> number & 1)


def the_number(value):
    """Where the LangRef asks for a well-defined value."""
    if value == POISON or value & (value - 1):
        raise UndefinedBehaviour
    return value.bit_length() - 1


def within_range(value):
    return value if 0 < value < exactly(RANGE_END) else POISON


def is_subset(value, other):
    return value & ~other == 0


def _signed(number, bits):
    return number - (number >> (bits - 1) << bits)


def _quotient(left, right):
    """Rounded toward zero."""
    return int(left / right)


_ON_UNSIGNED = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
    "udiv": operator.floordiv,
    "urem": operator.mod,
    "shl": operator.lshift,
    "lshr": operator.rshift,
    "umin": min,
    "eq": operator.eq,
    "ne": operator.ne,
    "ult": operator.lt,
    "ule": operator.le,
    "zext": int,
    "trunc": int,
}
_ON_SIGNED = {
    "sdiv": _quotient,
    "srem": lambda left, right: left - right * _quotient(left, right),
    "ashr": operator.rshift,
    "smax": max,
    "slt": operator.lt,
    "sle": operator.le,
    "sext": int,
}
OPERATIONS = (*_ON_UNSIGNED, *_ON_SIGNED)


def _read_as_signed(op, bits, operands):
    if op in SHIFTS:
        return _signed(operands[0], bits), operands[1]
    return tuple(_signed(operand, bits) for operand in operands)


def unwrapped(op, bits, operands):
    """The result in unbounded integers."""
    if op in _ON_SIGNED:
        return _ON_SIGNED[op](*_read_as_signed(op, bits, operands))
    return _ON_UNSIGNED[op](*operands)


def _keeps(flag, op, bits, result_bits, operands):
    left, right, signed = operands[0], operands[-1], _read_as_signed(op, bits, operands)
    match flag:
        case "nuw":
            return 0 <= _ON_UNSIGNED[op](*operands) < 1 << result_bits
        case "nsw":
            return -(1 << result_bits - 1) <= _ON_UNSIGNED[op](*signed) < 1 << result_bits - 1
        case "exact" if op in SHIFTS:
            return left % (1 << right) == 0
        case "exact":
            return (signed[0] % signed[1] if op == "sdiv" else left % right) == 0
        case "disjoint":
            return left & right == 0
        case "nneg":
            return signed[0] >= 0
        case "samesign" if op in COMPARISONS:
            return (signed[0] < 0) == (signed[1] < 0)
    raise ValueError(f"{op} has no flag {flag}")


def _may_trap(op, bits, dividend, divisor):
    """Poison may be any number here, as its mask says."""
    overflows = dividend & exactly(1 << bits - 1) and divisor & exactly((1 << bits) - 1)
    return divisor & exactly(0) or (op in _ON_SIGNED and overflows)


@cache
def computed(op, flags, operand_type, type, *values):
    bits, result_bits, result = bits_of(operand_type), bits_of(type), 0
    if op in DIVISIONS and _may_trap(op, bits, *values):
        raise UndefinedBehaviour
    if POISON in values:
        return POISON
    for operands in product(*map(numbers, values)):
        if op in SHIFTS and operands[1] >= bits:
            return POISON
        if not all(_keeps(flag, op, bits, result_bits, operands) for flag in flags):
            return POISON
        result |= exactly(unwrapped(op, bits, operands) % (1 << result_bits))
    return result
