"""Fits exact costs into the 32-bit weights that clingo has."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from fractions import Fraction
from math import gcd, lcm

from declsched.engines.facts import Facts, Row
from declsched.ir.model import Number

# The solver adds up the weights of atoms that it finds to be equivalent, so their sum has to fit.
WEIGHT_BUDGET = 2**29
_MOST_TIERS = 12
FACTS_IN_A_BATCH = 6_000  # alone, each part pays for the solver's start; too many together slow it down


def level_of(objective: str, ranked: Sequence[str]) -> int:
    """The highest of the levels that an objective has for its tiers."""
    return (len(ranked) - ranked.index(objective)) * _MOST_TIERS


def weighed(rows: Sequence[Row], costs: Sequence[Number], level: int) -> Iterator[Row]:
    """Each row with a level and a weight, once for each tier in which it weighs something."""
    for tier, weights in enumerate(_tiers(costs)):
        yield from ((*row, level - tier, weight) for row, weight in zip(rows, weights, strict=True) if weight)


def whole_numbers(costs: Sequence[Number]) -> list[int]:
    """In the same proportion."""
    denominator = lcm(*(cost.denominator for cost in costs))
    return [cost.numerator * (denominator // cost.denominator) for cost in costs]


def _tiers(costs: Sequence[Number]) -> Iterator[list[int]]:
    """Weights that put any two sums of the costs in their true order, if the tiers are compared in turn.

    Where no such weights are found, the last tier is rounded away from zero, so only what is free weighs nothing.
    """
    whole = whole_numbers(costs)
    for tier in range(1, _MOST_TIERS + 1):
        unit, total = gcd(*whole) or 1, sum(map(abs, whole))
        if total > WEIGHT_BUDGET * unit:
            if tier < _MOST_TIERS and (split := _coarse_and_rest(whole, total)):
                coarse, whole = split
                yield coarse
                continue
            unit = total // WEIGHT_BUDGET + 1
        yield [weight // unit if weight < 0 else -(-weight // unit) for weight in whole]
        return


def _coarse_and_rest(whole: list[int], total: int) -> tuple[list[int], list[int]] | None:
    """Seeks a unit that so nearly divides each weight that all the remainders together are less than one unit."""
    top, parts = max(map(abs, whole)), 1
    while parts * total <= WEIGHT_BUDGET * top:
        coarse = [(2 * weight * parts + top) // (2 * top) for weight in whole]
        rest = [weight * parts - times * top for weight, times in zip(whole, coarse, strict=True)]
        if sum(map(abs, rest)) < top:
            return coarse, rest
        parts *= max(Fraction(max(rest, key=abs), top).limit_denominator(4 * len(whole)).denominator, 2)
    return None


def unit_for(costs: Sequence[tuple[Number, int]]) -> Fraction:
    """For costs that each occur so many times: their greatest common divisor, or a power of two if that is too fine."""
    denominator = lcm(*(cost.denominator for cost, _ in costs))
    whole = [cost.numerator * (denominator // cost.denominator) for cost, _ in costs]
    total = sum(cost * times for cost, (_, times) in zip(whole, costs, strict=True))
    if total <= WEIGHT_BUDGET * gcd(*whole):
        return Fraction(gcd(*whole) or 1, denominator)
    return Fraction(2) ** (total.bit_length() - denominator.bit_length() + 1) / WEIGHT_BUDGET


def batches(parts: Iterable[Facts]) -> Iterator[Facts]:
    """Joins independent problems."""
    batch = Facts()
    for part in parts:
        batch.update(part)
        if len(batch) >= FACTS_IN_A_BATCH:
            yield batch
            batch = Facts()
    if len(batch):
        yield batch
