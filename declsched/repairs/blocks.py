"""Finds the fewest blocks to move in the layout (encodings/asp/sequence.lp)."""

from __future__ import annotations

from itertools import pairwise

from declsched.analysis.flow import Flow
from declsched.engines.backend import Backend
from declsched.ir.model import Dialect, Function, Objective
from declsched.search.layout import lay_out, precedences
from declsched.search.order import fewest_displaced, in_dependency_order, out_of_sequence


def mend_layout(function: Function, flow: Flow, backend: Backend) -> tuple[list[int], list[int]] | None:
    """The layout, and the blocks that moved."""
    assert function.schedule is not None
    layout = function.schedule.layout
    if Dialect.CONTIGUOUS_LOOPS in function.dialect:
        # No set of pairs says that a loop is unbroken, but the layout search knows how to keep it so.
        found = lay_out(function, flow, [Objective.MOVES], list(pairwise(layout)), backend)
        return found and (found[0], out_of_sequence(layout, found[0]))
    earlier: dict[int, list[int]] = {block: [] for block in layout}
    for first, second in precedences(function, flow, conventional=False):
        earlier[second].append(first)
    displaced = fewest_displaced([layout], earlier, backend)
    if displaced is None:
        return None
    # A displaced block goes just ahead of the first block that waits for it, or else as soon as it can.
    kept = in_dependency_order([block for block in layout if block not in displaced], earlier)
    place = dict(zip(kept, range(len(kept)), strict=True))
    for block in in_dependency_order(layout, earlier):
        if block not in place:
            place[block] = max((place[first] for first in earlier[block]), default=0)
    return sorted(place, key=place.__getitem__), sorted(displaced)
