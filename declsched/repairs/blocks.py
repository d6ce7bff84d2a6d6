"""Finds the fewest blocks to move in the layout (encodings/asp/sequence.lp)."""

from __future__ import annotations

from collections import defaultdict
from difflib import SequenceMatcher
from itertools import pairwise

from declsched.analysis.flow import Flow
from declsched.engines.backend import Backend
from declsched.engines.facts import Facts
from declsched.ir.model import ENTRY, Dialect, Function, Objective
from declsched.search.layout import lay_out, precedences
from declsched.search.order import in_dependency_order
from declsched.support.graphs import ranks


def mend_layout(function: Function, flow: Flow, backend: Backend) -> tuple[list[int], list[int]] | None:
    """The layout, and the blocks that moved."""
    assert function.schedule is not None
    layout = function.schedule.layout.copy()
    place = ranks(layout, len(layout))
    if Dialect.CONTIGUOUS_LOOPS in function.dialect:
        # No set of pairs says that a loop is unbroken, but the layout search knows how to keep it so.
        found = lay_out(function, flow, [Objective.MOVES], list(pairwise(layout)), backend)
        return found and (found[0], _out_of_sequence(layout, found[0]))
    precedes = precedences(function, flow, conventional=False)
    # Whatever lies outside the stretches that pairs in the wrong order span can stay as it is.
    spans: list[list[int]] = []
    for start, end in sorted(
        (place[later], place[earlier]) for earlier, later in precedes if place[earlier] > place[later]
    ):
        if spans and start <= spans[-1][1]:
            spans[-1][1] = max(spans[-1][1], end)
        else:
            spans.append([start, end])
    moved: list[int] = []
    for start, end in spans:
        blocks, facts, earlier = layout[start : end + 1], Facts(), defaultdict(list)
        for first, second in precedes:
            if start <= place[first] <= end and start <= place[second] <= end:
                facts.add("before", first, second)
                earlier[second].append(first)
        facts.extend("stood", [(block, ENTRY, index) for index, block in enumerate(blocks)])
        answer = backend.optimise(("sequence",), facts)
        if answer is None:
            return None
        displaced = {block for (block,) in answer.atoms["displaced"]}
        layout[start : end + 1] = in_dependency_order(
            [*(b for b in blocks if b not in displaced), *blocks], earlier
        )
        moved += sorted(displaced)
    return layout, moved


def _out_of_sequence(before: list[int], after: list[int]) -> list[int]:
    runs = SequenceMatcher(None, before, after, autojunk=False).get_matching_blocks()
    return sorted(set(before).difference(*(before[start : start + size] for start, _, size in runs)))
