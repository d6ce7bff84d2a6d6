"""What each run is measured against: the proved optimum, or else the best known schedule and the highest bound.

The optimum lies between those two, so a run's true gap lies between its gaps to them.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from declsched.bench.rows import Row, gauges, optima, problem_of


class Reference(NamedTuple):
    best: float
    bound: float | None  # None if no solver gave one

    @property
    def is_proved(self) -> bool:
        return self.bound is not None and self.bound >= self.best


def references(rows: Sequence[Row]) -> dict[str, dict[tuple[object, ...], Reference]]:
    """By cost, and then by problem. A problem for which no method found a schedule has none."""
    proved, rivals = optima(rows), defaultdict[tuple[object, ...], list[Row]](list)
    for row in rows:
        if row["cost"] and not row.get("moved"):
            rivals[problem_of(row)].append(row)
    found = defaultdict[str, dict[tuple[object, ...], Reference]](dict)
    for problem, own in rivals.items():
        optimum = proved.get(problem, {})
        for name in gauges(own[0], optimum or own[0]["cost"]):
            costs = [row["cost"][name] for row in own if name in row["cost"]]
            bounds = [row["bound"][name] for row in own if name in row["bound"]]
            if name in optimum:
                found[name][problem] = Reference(optimum[name], optimum[name])
            elif costs:
                found[name][problem] = Reference(min(costs), max(bounds, default=None))
    return dict(found)
