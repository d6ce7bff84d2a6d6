"""The one price of each objective, in exact arithmetic. The solver's weights and the report both come from here."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction
from functools import cached_property
from math import lcm

from declsched.analysis.flow import Flow
from declsched.analysis.liveness import Liveness, Placement
from declsched.analysis.ranges import Ranges
from declsched.checking.user_check import judgement
from declsched.engines.backend import lifted
from declsched.ir.model import Function, Number, Objective, Schedule
from declsched.search.goal import Goal
from declsched.search.objectives import Costs, Stage

RULES = "rules"  # a user's objective


class Prices:
    def __init__(self, ranges: Ranges, goal: Goal) -> None:
        """`ranges` has the unused nodes settled."""
        self.ranges, self.goal, self.ranked, self._criteria = ranges, goal, goal.ranked, goal.criteria
        self.placing = [name for name in self.ranked if self._criteria[name].stage is Stage.PLACEMENT]
        self.of_slot = {name: criterion.slot_price(self) for name, criterion in self._criteria.items()}

    @cached_property
    def _scale(self) -> int:
        return lcm(*(often.denominator for often in self.ranges.frequency))

    @cached_property
    def scaled_frequency(self) -> list[int]:
        """Whole numbers add up much faster."""
        return [often.numerator * (self._scale // often.denominator) for often in self.ranges.frequency]

    @cached_property
    def liveness(self) -> Liveness:
        return Liveness(self.ranges.function, self.ranges.flow)

    def unscaled(self, objective: str, price: Number) -> Number:
        return Fraction(price) / self._scale if objective == Objective.WORK else price

    def of_placement(self, objective: str, placement: Sequence[tuple[int, ...]]) -> Number:
        price = self.of_slot[objective]
        total = sum(price(node, block) for node, homes in enumerate(placement) for block in homes)
        return self.unscaled(objective, total)

    def of_layout(self, objective: str, layout: list[int]) -> Number:
        return self._criteria[objective].of_layout(self.ranges, layout)

    def of_schedule(self, result: Function, names: Sequence[str] = ()) -> Costs:
        """Of the objectives that are listed, and of `names`. A copy in `result` counts as the node that it copies."""
        assert result.schedule is not None
        function, goal, flow = self.ranges.function, self.goal, self.ranges.flow
        count, costs, order = len(function.nodes), Costs(), []
        for nodes in result.schedule.order:
            order.append([node if node < count else result.nodes[node].origin or 0 for node in nodes])
        placement, layout = placement_of(order, count), result.schedule.layout
        for name in dict.fromkeys([*goal.objectives, *names]):
            if name in self._criteria:
                costs[str(name)] = self.of_placement(name, placement) + self.of_layout(name, layout)
        costs |= goal.work.further_costs(self, placement)
        if goal.ordering is not None:
            costs |= goal.ordering.costs(result, flow)
        if goal.rules.has_objectives:
            for level, cost in sorted(
                judgement(goal.rules, function, flow, order).costs.items(), reverse=True
            ):
                costs[f"{RULES}@{level}" if level else RULES] = cost
        return costs

    @cached_property
    def _bounds(self) -> Costs:
        bounds = Costs()
        for criterion in self._criteria.values():
            bounds |= criterion.least(self)
        return bounds

    def least(self, name: str) -> Number | None:
        """A lower bound that takes no search."""
        return self._bounds.get(name, least_anywhere(name, self.goal))


def least_anywhere(name: str, goal: Goal) -> int | None:
    """Only a user's objective can be negative. It then has no bound without a proof."""
    return None if name.startswith(RULES) and goal.rules.may_reward else 0


def importance(costs: Costs, goal: Goal) -> list[Number]:
    """A key that sorts the costs of schedules, best first."""
    own = {}
    for name, cost in costs.items():
        if name.startswith(RULES):
            own[lifted(int(name.partition("@")[2] or 0))] = cost
    levels = sorted(own, reverse=True)
    key = [own[level] for level in levels if level > 0]
    key += [costs.get(goal.spelt(name), 0) for name in goal.ranked]
    if goal.ordering is not None:
        key.append(costs.get(goal.ordering.name, 0))
    return key + [own[level] for level in levels if level < 0]


def placement_of(order: list[list[int]], node_count: int) -> Placement:
    placement: Placement = [()] * node_count
    for block, nodes in enumerate(order):
        for node in nodes:
            placement[node] += (block,)
    return placement


def price(function: Function, schedule: Schedule, goal: Goal) -> Costs:
    """Of a valid schedule that some other scheduler made for the function."""
    return Prices(Ranges(function, Flow(function)), goal).of_schedule(replace(function, schedule=schedule))
