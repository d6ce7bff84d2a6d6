"""The schedulers that compilers write by hand. They are baselines, and starts for a search; never an answer."""

from __future__ import annotations

from collections.abc import Sequence

from declsched.analysis.ranges import Ranges
from declsched.ir.model import Number


def early(ranges: Ranges) -> list[int]:
    return _cheapest(ranges, ranges.tree.depth)


def late(ranges: Ranges) -> list[int]:
    return ranges.late.copy()


def click_by_loop_depth(ranges: Ranges) -> list[int]:
    """Global code motion as published (Click, PLDI 1995): the latest block of least loop depth."""
    loops = ranges.flow.loops
    return _cheapest(ranges, [0 if loop < 0 else loops.forest.depth[loop] + 1 for loop in loops.innermost])


def click_by_frequency(ranges: Ranges) -> list[int]:
    return _cheapest(ranges, ranges.frequency)


def _cheapest(ranges: Ranges, price: Sequence[Number]) -> list[int]:
    """Users first, each in the latest of the cheapest blocks that they leave it. No range may be empty."""
    tree, homes, cheaper_ancestors = ranges.tree, ranges.late.copy(), ranges.tree.cheaper_ancestors(price)
    for node in reversed(ranges.free):
        latest, min_depth = homes[node], ranges.min_depth[node]
        for user in ranges.users[node]:
            if homes[user] in tree:
                latest = tree.common_ancestor(latest, homes[user])
        homes[node] = cheaper_ancestors.climb(latest, lambda block: tree.depth[block] >= min_depth)  # noqa: B023
        if not ranges.allows(node, homes[node]):
            allowed = [block for block in tree.path(min_depth, latest) if ranges.allows(node, block)]
            homes[node] = min(reversed(allowed), key=price.__getitem__, default=latest)
    return homes
