"""Arithmetic on known integers. Folding a term and running a function both use it."""

from __future__ import annotations

import operator
from collections.abc import Callable, Hashable

from declsched.analysis.points_to import signed
from declsched.ir.semantics import DIVISIONS, Claims, Op

SHIFTS = frozenset({Op.SHL, Op.LSHR, Op.ASHR})
COMPARISONS = frozenset({Op.EQ, Op.NE, Op.ULT, Op.ULE, Op.SLT, Op.SLE})
CASTS = frozenset({Op.ZEXT, Op.SEXT, Op.TRUNC})
_ON_SIGNED = frozenset({Op.SDIV, Op.SREM, Op.ASHR, Op.SMIN, Op.SMAX, Op.SLT, Op.SLE})


def _quotient(left: int, right: int) -> int:
    return abs(left) // abs(right) * (1 if (left < 0) == (right < 0) else -1)


def _remainder(left: int, right: int) -> int:
    return left - right * _quotient(left, right)


_BINARY: dict[str, Callable[[int, int], int]] = {
    Op.ADD: operator.add,
    Op.SUB: operator.sub,
    Op.MUL: operator.mul,
    Op.UDIV: _quotient,
    Op.SDIV: _quotient,
    Op.UREM: _remainder,
    Op.SREM: _remainder,
    Op.SHL: operator.lshift,
    Op.LSHR: operator.rshift,
    Op.ASHR: operator.rshift,
    Op.AND: operator.and_,
    Op.OR: operator.or_,
    Op.XOR: operator.xor,
    Op.UMIN: min,
    Op.SMIN: min,
    Op.UMAX: max,
    Op.SMAX: max,
    Op.EQ: operator.eq,
    Op.NE: operator.ne,
    Op.ULT: operator.lt,
    Op.SLT: operator.lt,
    Op.ULE: operator.le,
    Op.SLE: operator.le,
}
ARITHMETIC = frozenset(_BINARY) | CASTS


def traps(op: str, bits: int, left: int, right: int) -> bool:
    """Of a division."""
    return right == 0 or (op in _ON_SIGNED and right == (1 << bits) - 1 and left == 1 << (bits - 1))


def binary(op: str, bits: int, left: int, right: int, poison_flags: Claims) -> int | None:
    """None where the result is poison, or a division traps. All numbers are unsigned, of that many bits."""
    if (op in SHIFTS and right >= bits) or (op in DIVISIONS and traps(op, bits, left, right)):
        return None
    compute = _BINARY[op]
    as_signed = signed(left, bits), right if op in SHIFTS else signed(right, bits)
    exact = compute(*as_signed) if op in _ON_SIGNED else compute(left, right)
    result = int(exact) & ((1 << bits) - 1)
    for flag in poison_flags:
        if flag == "nsw":
            is_kept = compute(*as_signed) == signed(result, bits)
        elif flag == "exact":
            is_kept = (result << right if op in SHIFTS else result * right) & ((1 << bits) - 1) == left
        elif flag == "disjoint":
            is_kept = not left & right
        elif flag == "samesign":
            is_kept = not (left ^ right) >> (bits - 1)
        else:
            is_kept = exact == result if flag == "nuw" else keeps(flag, result)
        if not is_kept:
            return None
    return result


def cast(op: str, source: int, target: int, value: int, poison_flags: Claims) -> int | None:
    result = (signed(value, source) if op == Op.SEXT else value) & ((1 << target) - 1)
    if poison_flags and (
        ("nneg" in poison_flags and value >> (source - 1))
        or ("nuw" in poison_flags and result != value)
        or ("nsw" in poison_flags and signed(result, target) != signed(value, source))
    ):
        return None
    return result


def keeps(flag: Hashable, value: int) -> bool:
    """Of what is claimed about a value, whatever made it."""
    if not isinstance(flag, tuple):
        return flag != "nonnull" or value != 0
    if flag[0] == "range":
        return any(low <= value < high for low, high in _spans(flag[1]))
    return bool(flag[0] != "align" or value % flag[1] == 0)


def are_implied_by(claims: Claims, known: Claims) -> bool:
    if claims <= known:
        return True
    return all(any(_implies(given, claim) for given in known) for claim in claims - known)


def _implies(known: Hashable, claim: Hashable) -> bool:
    """Lemma: a claim follows from a narrower range, a greater alignment, or more bytes, of the same operand."""
    if known == claim:
        return True
    if not isinstance(known, tuple) or not isinstance(claim, tuple) or known[0] != claim[0]:
        return False
    if known[0] == "operand":
        return known[1] == claim[1] and _implies(known[2], claim[2])
    if known[0] == "range":
        return all(_is_covered(start, end, claim[1]) for start, end in _spans(known[1]))
    return known[0] in ("align", "dereferenceable") and bool(known[1] >= claim[1])


def _is_covered(start: float, end: float, ranges: tuple[tuple[int, int], ...]) -> bool:
    return any(low <= start and end <= high for low, high in _spans(ranges))


def _spans(ranges: tuple[tuple[int, int], ...]) -> list[tuple[float, float]]:
    """Without wrapping. A range whose ends are equal is empty."""
    spans: list[tuple[float, float]] = []
    for low, high in ranges:
        if low < high:
            spans.append((low, high))
        elif low > high:
            spans.append((low, float("inf")))
            if high:
                spans.append((0, high))
    return spans
