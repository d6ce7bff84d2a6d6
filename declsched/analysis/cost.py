"""What a valid schedule costs under each objective, in exact arithmetic."""

from __future__ import annotations

from itertools import pairwise

from declsched.analysis.ranges import Ranges
from declsched.model import Number, Objective, Schedule


def cost_of(objective: Objective, schedule: Schedule, ranges: Ranges) -> Number:
    function, flow = ranges.function, ranges.flow
    match objective:
        case Objective.WORK:
            return sum(
                sum(function.nodes[node].cost for node in nodes) * flow.frequency[block]
                for block, nodes in enumerate(schedule.order)
                if nodes
            )
        case Objective.MOVES:
            homes = schedule.homes(len(function.nodes))
            moved = sum(given not in (None, home) for given, home in zip(ranges.given, homes, strict=True))
            return moved + layout_cost(objective, schedule.layout, ranges)
        case Objective.FALLTHROUGH:
            return layout_cost(objective, schedule.layout, ranges)
        case Objective.LATE:
            depth = flow.dominators.depth
            return sum(
                depth[ranges.late[node]] - depth[block]
                for block, nodes in enumerate(schedule.order)
                for node in nodes
                if ranges.fixed[node] is None
            )


def layout_cost(objective: Objective, layout: list[int], ranges: Ranges) -> Number:
    """The part of an objective that the layout decides."""
    given, flow = ranges.function.schedule, ranges.flow
    if objective is Objective.MOVES and given is not None:
        return len(set(pairwise(given.layout)) - set(pairwise(layout)))
    if objective is Objective.FALLTHROUGH:
        following = dict(pairwise(layout))
        return sum(
            flow.frequency[block] * (1 - chances.get(following.get(block, -1), 0))
            for block, chances in enumerate(flow.chances)
            if chances and (len(chances) > 1 or following.get(block) not in chances)
        )
    return 0
