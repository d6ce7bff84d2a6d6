"""Fits exact costs into the 32-bit weights that clingo has."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from fractions import Fraction
from math import gcd, lcm

from declsched.engines.facts import Facts
from declsched.ir.model import Number, Objective

# The solver adds up the weights of atoms that it finds to be equivalent, so their sum has to fit.
WEIGHT_BUDGET = 2**29
_FACTS_IN_A_BATCH = 6_000


def integer_weights(costs: Sequence[Number]) -> list[int]:
    """In exact proportion if that fits. If not, rounded up, so that only what is free weighs nothing."""
    denominator = lcm(*(cost.denominator for cost in costs))
    whole = [cost.numerator * (denominator // cost.denominator) for cost in costs]
    unit = max(gcd(*whole), 1)
    if sum(whole) > WEIGHT_BUDGET * unit:
        unit = sum(whole) // WEIGHT_BUDGET + 1
    return [-(-weight // unit) for weight in whole]


def unit_for(costs: Sequence[tuple[Number, int]]) -> Fraction:
    """For costs that each occur so many times: their greatest common divisor, or a power of two if that is too fine."""
    denominator = lcm(*(cost.denominator for cost, _ in costs))
    whole = [cost.numerator * (denominator // cost.denominator) for cost, _ in costs]
    total = sum(cost * times for cost, (_, times) in zip(whole, costs, strict=True))
    if total <= WEIGHT_BUDGET * gcd(*whole):
        return Fraction(gcd(*whole) or 1, denominator)
    return Fraction(2) ** (total.bit_length() - denominator.bit_length() + 1) / WEIGHT_BUDGET


def level_of(objective: Objective, objectives: Sequence[Objective]) -> int:
    return len(objectives) - 1 - objectives.index(objective)


def batches(parts: Iterable[Facts], objectives: Sequence[Objective]) -> Iterator[Facts]:
    """Joins independent problems: alone each pays for the solver's start, and together they slow it down."""
    batch = Facts()
    for part in parts:
        batch.update(part)
        if len(batch) >= _FACTS_IN_A_BATCH:
            yield with_priorities(batch, objectives)
            batch = Facts()
    if len(batch):
        yield with_priorities(batch, objectives)


def with_priorities(facts: Facts, objectives: Sequence[Objective]) -> Facts:
    facts.extend("priority", [(objective, level_of(objective, objectives)) for objective in objectives])
    return facts
