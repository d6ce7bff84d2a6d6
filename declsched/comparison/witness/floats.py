"""Floats. Where a compiler may round a result otherwise, it is an interval that holds all that it could be.

No witness rests on a NaN, an infinity or a number too small to be normal, since machines differ on those.
"""

from __future__ import annotations

import math
import struct
from collections.abc import Callable, Sequence
from itertools import product
from typing import NamedTuple

from declsched.ir.types import Type, floating

_PACKINGS = {16: "<e", 32: "<f", 64: "<d"}
_FINE, _COARSE = 2.0**-20, 2.0**-9  # relative errors, each several times what a driver or a library may have
_WIDEST_COARSE = 0.25
_HALF, _LARGEST_HALF = floating(16), 2.0**14  # the range that relaxed precision has to cover
# Multiples of this, up to the bound, give the same sums and products however these are grouped.
_GRAIN, _LARGEST_SIMPLE = 2.0**-8, 2.0**12


class Rounded(NamedTuple):
    """A float within `error` of `number`. If that is zero, its sign is not known."""

    number: float
    error: float
    kind: Type


def _is_ordinary(number: float, kind: Type) -> bool:
    least, most = (1e-4, 6e4) if kind.bits == 16 else (1e-37, 1e38)
    return not kind.name and kind.bits in _PACKINGS and (number == 0 or least < abs(number) < most)


def to_bits(number: float, kind: Type) -> int | None:
    if not _is_ordinary(number, kind):
        return None
    return int.from_bytes(struct.pack(_PACKINGS[kind.bits], number), "little")


def interval(value: object, kind: Type) -> Rounded | None:
    """Of the bits of an ordinary float, or of what is an interval already."""
    if type(value) is Rounded:
        return value
    if type(value) is not int or kind.bits not in _PACKINGS:
        return None
    (number,) = struct.unpack(_PACKINGS[kind.bits], value.to_bytes(kind.size, "little"))
    return Rounded(number, 0.0, kind) if _is_ordinary(number, kind) else None


def halved(value: object, kind: Type) -> int | Rounded | None:
    """What is left of a float at half precision."""
    found = interval(value, kind)
    if found is None or abs(found.number) + found.error >= _LARGEST_HALF:
        return None
    if not found.error and interval(to_bits(found.number, _HALF), _HALF) == (found.number, 0.0, _HALF):
        return value if type(value) is int else found
    return Rounded(found.number, found.error + max(abs(found.number) * _COARSE, 1 / _LARGEST_HALF), kind)


def order(left: Rounded, right: Rounded) -> str | None:
    """One of "<", "=" and ">", or None if the intervals do not tell."""
    if left.number + left.error < right.number - right.error:
        return "<"
    if left.number - left.error > right.number + right.error:
        return ">"
    return None if left.error or right.error else "="


def may_cross_an_integer(value: Rounded) -> bool:
    return math.floor(value.number - value.error) != math.floor(value.number + value.error)


def is_negative_zero(value: Rounded) -> bool:
    return value.number == 0 and math.copysign(1, value.number) < 0


def as_reciprocal(divisor: Rounded) -> Rounded:
    """A divisor whose reciprocal may be rounded first. Then even a quotient that is a whole number is not exact."""
    if abs(math.frexp(divisor.number)[0]) == 0.5:
        return divisor
    return divisor._replace(error=divisor.error + abs(divisor.number) * _FINE)


def estimate(
    function: Callable[..., float],
    operands: Sequence[Rounded],
    kind: Type,
    is_coarse: bool = False,
    may_be_exact: bool = True,
) -> int | Rounded | None:
    """The result of a function that is monotonic over small intervals. A coarse one is approximated, as sin is."""
    if is_coarse and any(operand.error > _WIDEST_COARSE for operand in operands):
        return None
    numbers = [operand.number for operand in operands]
    ends = [{operand.number - operand.error, operand.number + operand.error} for operand in operands]
    try:
        result = float(function(*numbers))
        spread = max(abs(function(*corner) - result) for corner in product(*ends))
    except (ArithmeticError, ValueError):
        return None
    if not _is_ordinary(result, kind) or not math.isfinite(spread):
        return None
    if may_be_exact and not is_coarse and not spread and _is_simple([*numbers, result], operands):
        bits = to_bits(result, kind)
        if interval(bits, kind) == (result, 0.0, kind):
            return bits if result else Rounded(0.0, 0.0, kind)
    # The operands count too, since regrouping a sum may cancel them.
    scale = max(abs(number) for number in (result, *numbers))
    if is_coarse:
        return Rounded(result, spread + _COARSE * max(scale, 1.0), kind)
    return Rounded(result, spread + scale * (_COARSE if kind.bits == 16 else _FINE), kind)


def _is_simple(numbers: Sequence[float], operands: Sequence[Rounded]) -> bool:
    if any(operand.error for operand in operands):
        return False
    return all(abs(number) < _LARGEST_SIMPLE and number % _GRAIN == 0 for number in numbers)
