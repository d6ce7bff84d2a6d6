"""Fits exact costs into the 32-bit weights that clingo has."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from math import gcd, lcm

from declsched.model import Number, Objective
from declsched.solvers.facts import Facts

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


def batches(parts: Iterable[Facts], objectives: Sequence[Objective]) -> Iterator[Facts]:
    """Joins independent problems: alone each pays for the solver's start, and together they slow it down."""
    batch = Facts()
    for part in parts:
        batch.update(part)
        if len(batch) >= _FACTS_IN_A_BATCH:
            yield _with_priorities(batch, objectives)
            batch = Facts()
    if len(batch):
        yield _with_priorities(batch, objectives)


def _with_priorities(facts: Facts, objectives: Sequence[Objective]) -> Facts:
    facts.extend("priority", [(objective, level) for level, objective in enumerate(reversed(objectives))])
    return facts
