"""What a valid schedule costs under each objective, in exact arithmetic."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise

from declsched.analysis.flow import Flow
from declsched.analysis.ranges import Ranges
from declsched.ir.model import ENTRY, Function, Number, Objective, Schedule


def work_of(function: Function, schedule: Schedule, flow: Flow) -> Number:
    costs = (sum(function.nodes[node].cost for node in nodes) for nodes in schedule.order)
    return sum(cost * frequency for cost, frequency in zip(costs, flow.frequency, strict=True) if cost)


def work_at(homes: Sequence[int], ranges: Ranges) -> Number:
    costs: list[Number] = [0] * len(ranges.frequency)
    for cost, home in zip(ranges.costs, homes, strict=True):
        costs[home] += cost
    return sum(cost * often for cost, often in zip(costs, ranges.frequency, strict=True) if cost)


def fallthrough_of(layout: list[int], flow: Flow) -> Number:
    following = dict(pairwise(layout))
    return sum(
        flow.frequency[block] * (1 - chances.get(following.get(block, -1), 0))
        for block, chances in enumerate(flow.chances)
        if chances and (len(chances) > 1 or following.get(block) not in chances)
    )


def lateness_of(homes: Sequence[int | None], ranges: Ranges) -> int:
    depth = ranges.tree.depth
    return sum(depth[ranges.late[node]] - depth[homes[node] or ENTRY] for node in ranges.free)


def cost_of(objective: Objective, schedule: Schedule, ranges: Ranges) -> Number:
    if objective is Objective.WORK:
        return work_of(ranges.function, schedule, ranges.flow)
    homes = schedule.homes(len(ranges.function.nodes))
    if objective is Objective.LATE:
        return lateness_of(homes, ranges)
    moved = sum(given not in (None, home) for given, home in zip(ranges.given, homes, strict=True))
    return moved * (objective is Objective.MOVES) + layout_cost(objective, schedule.layout, ranges)


def layout_cost(objective: Objective, layout: list[int], ranges: Ranges) -> Number:
    """The part of an objective that the layout decides."""
    given = ranges.function.schedule
    if objective is Objective.MOVES and given is not None:
        return len(set(pairwise(given.layout)) - set(pairwise(layout)))
    return fallthrough_of(layout, ranges.flow) if objective is Objective.FALLTHROUGH else 0


def least_work(ranges: Ranges) -> Number:
    """What `work` would be if no node stood in another's way."""
    pins = ranges.fixed[: len(ranges.function.nodes)]
    homes = (ranges.cheapest(node) if pin is None else pin for node, pin in enumerate(pins))
    return sum(cost * ranges.frequency[home] for cost, home in zip(ranges.costs, homes, strict=False) if cost)


def least_fallthrough(flow: Flow) -> Number:
    return sum(
        flow.frequency[block] * (1 - max(ways.values())) for block, ways in enumerate(flow.chances) if ways
    )
