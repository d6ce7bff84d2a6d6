"""The one price of each objective, in exact arithmetic. The solver's weights and the report both come from here."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from fractions import Fraction
from functools import cached_property
from itertools import pairwise
from math import lcm

from declsched.analysis.flow import Flow
from declsched.analysis.liveness import Liveness, Placement
from declsched.analysis.peak import interiors
from declsched.analysis.ranges import Ranges
from declsched.checking.user_check import judgement
from declsched.engines.backend import lifted
from declsched.ir.model import Function, Number, Objective, Schedule
from declsched.search.goal import Goal

COPIES = "copies"  # how many there are
UNUSED = (
    "unused"  # nodes that nothing uses, outside the block where they would stand if no rule spoke of them
)
RULES = "rules"  # a user's objective
_TIE_BREAKS = (Objective.MOVES, Objective.WORK, Objective.FALLTHROUGH, Objective.LATE)

Costs = dict[str, Number]


def ranked(goal: Goal) -> list[str]:
    """What places nodes and blocks, most important first. `peak` only orders each block afterwards."""
    names: list[str] = [
        each for each in dict.fromkeys([*goal.objectives, *_TIE_BREAKS]) if each != Objective.PEAK
    ]
    if goal.clone:
        names.insert(names.index(Objective.WORK) + 1, COPIES)
    return names if goal.count else [UNUSED, *names]


class Prices:
    def __init__(self, ranges: Ranges, goal: Goal) -> None:
        """`ranges` has the unused nodes settled."""
        self.ranges, self.goal, self.ranked = ranges, goal, ranked(goal)
        costs, given, late, depth = ranges.costs, ranges.given, ranges.late, ranges.tree.depth
        # What a node pays for standing in a block. Work is scaled to whole numbers, which add up much faster.
        self.of_slot: dict[str, Callable[[int, int], Number]] = {
            Objective.WORK: lambda node, block: costs[node] * self._often[block],
            Objective.MOVES: lambda node, block: int(given[node] not in (None, block)),
            Objective.LATE: lambda node, block: max(depth[late[node]] - depth[block], 0),
            COPIES: lambda node, block: 1,
            UNUSED: lambda node, block: int(node in ranges.settled and block != late[node]),
        }

    @cached_property
    def _scale(self) -> int:
        return lcm(*(often.denominator for often in self.ranges.frequency))

    @cached_property
    def _often(self) -> list[int]:
        return [each.numerator * (self._scale // each.denominator) for each in self.ranges.frequency]

    @cached_property
    def liveness(self) -> Liveness:
        return Liveness(self.ranges.function, self.ranges.flow)

    def unscaled(self, objective: str, price: Number) -> Number:
        return Fraction(price) / self._scale if objective == Objective.WORK else price

    def of_placement(self, objective: str, placement: Sequence[tuple[int, ...]]) -> Number:
        if objective == Objective.FALLTHROUGH:
            return 0
        price = self.of_slot[objective]
        return self.unscaled(
            objective, sum(price(node, b) for node, homes in enumerate(placement) for b in homes)
        )

    def of_layout(self, objective: str, layout: list[int]) -> Number:
        given, flow, following = self.ranges.function.schedule, self.ranges.flow, dict(pairwise(layout))
        if objective == Objective.MOVES and given is not None:
            return len(set(pairwise(given.layout)) - following.items())
        return sum(
            flow.frequency[block] * (1 - chances.get(following.get(block, -1), 0))
            for block, chances in enumerate(flow.chances if objective == Objective.FALLTHROUGH else ())
            if chances and (len(chances) > 1 or following.get(block) not in chances)
        )

    def of_schedule(self, result: Function, names: Sequence[str] = ()) -> Costs:
        """Of the objectives that are listed, and of `names`. A copy in `result` counts as the node that it copies."""
        assert result.schedule is not None
        function, goal, flow = self.ranges.function, self.goal, self.ranges.flow
        count, costs = len(function.nodes), Costs()
        order = [
            [node if node < count else result.nodes[node].origin or 0 for node in nodes]
            for nodes in result.schedule.order
        ]
        placement = placement_of(order, count)
        for name in dict.fromkeys([*goal.objectives, *names]):
            if name != Objective.PEAK:
                costs[str(name)] = self.of_placement(name, placement) + self.of_layout(
                    name, result.schedule.layout
                )
        if goal.registers is not None:
            pressure = self.liveness.pressure(placement)
            costs["spill"] = self.liveness.spill(pressure, goal.registers)
            costs["work+spill"] = costs["spill"] + self.of_placement(Objective.WORK, placement)
            costs["pressure"] = max(pressure)  # it is reported, not minimised
        if Objective.PEAK in goal.objectives:
            costs["peak"] = sum(max(each.counts()) for each in interiors(result, flow).values())
        if goal.rules.has_objectives:
            own = judgement(goal.rules, function, flow, order).costs
            costs |= {
                f"{RULES}@{level}" if level else RULES: own[level] for level in sorted(own, reverse=True)
            }
        return costs

    def least(self, name: str) -> Number | None:
        """A lower bound that takes no search."""
        ranges, goal = self.ranges, self.goal
        if name in (Objective.WORK, "work+spill"):
            may_leave = bool(goal.rules or goal.count)
            homes = [
                ()
                if (goal.clone and pin is None) or (may_leave and node in ranges.settled)
                else (ranges.cheapest(node) if pin is None else pin,)
                for node, pin in enumerate(ranges.fixed[: len(ranges.function.nodes)])
            ]
            return self.of_placement(Objective.WORK, homes) + (name != Objective.WORK and self.least_spill)
        if name == Objective.FALLTHROUGH:
            ways = enumerate(ranges.flow.chances)
            return sum(
                ranges.flow.frequency[block] * (1 - max(each.values())) for block, each in ways if each
            )
        return self.least_spill if name == "spill" else least_anywhere(name, goal)

    @cached_property
    def least_spill(self) -> Number:
        """That of the pinned values and their pinned uses."""
        pins: Placement = [() if node.pin is None else (node.pin,) for node in self.ranges.function.nodes]
        return self.liveness.spill(self.liveness.pressure(pins), self.goal.registers or 0)


def least_anywhere(name: str, goal: Goal) -> int | None:
    """Only a user's objective can be negative. It then has no bound without a proof."""
    return None if name.startswith(RULES) and goal.rules.may_reward else 0


def importance(costs: Costs, goal: Goal) -> list[Number]:
    """A key that sorts the costs of schedules, best first."""
    own = {
        lifted(int(name.partition("@")[2] or 0)): cost
        for name, cost in costs.items()
        if name.startswith(RULES)
    }
    total = "work+spill" if goal.registers is not None else Objective.WORK
    ours = [costs.get(total if name == Objective.WORK else name, 0) for name in ranked(goal)]
    levels = sorted(own, reverse=True)
    return [
        *(own[level] for level in levels if level > 0),
        *ours,
        *(own[level] for level in levels if level < 0),
    ]


def placement_of(order: list[list[int]], node_count: int) -> Placement:
    placement: Placement = [()] * node_count
    for block, nodes in enumerate(order):
        for node in nodes:
            placement[node] += (block,)
    return placement


def price(function: Function, schedule: Schedule, goal: Goal) -> Costs:
    """Of a valid schedule that some other scheduler made for the function."""
    return Prices(Ranges(function, Flow(function)), goal).of_schedule(replace(function, schedule=schedule))
