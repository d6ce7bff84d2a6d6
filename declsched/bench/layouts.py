"""The block layouts that compilers write by hand, under the same precedences as the solver's."""

from __future__ import annotations

from declsched.analysis.flow import Flow
from declsched.ir.model import Number
from declsched.search.layout import Edge, Frame
from declsched.support.graphs import Partition, ranks, reachable


def reverse_post_order(flow: Flow, frame: Frame) -> list[int]:
    return frame.join({}, _rpo_and_rest(flow))


def greedy_chains(flow: Flow, frame: Frame) -> list[int]:
    """Heaviest edge first, joins the chain that ends at its source to the one that begins at its target.

    After Pettis and Hansen (PLDI 1990).
    """
    size = len(flow.succs)
    follows: dict[int, int] = {}  # the block that comes right after each
    followers: set[int] = set()
    rank = ranks(flow.rpo, size)
    chains = Partition(size)
    earlier = [set[int]() for _ in flow.succs]  # for each chain, the blocks that have to come before it
    for first, second in frame.precedes:
        earlier[second].add(first)

    def waits_for(starts: set[int], goal: int) -> bool:
        return goal in reachable(lambda chain: map(chains.find, earlier[chain]), starts)

    def urgency(edge: Edge) -> tuple[Number, int]:
        """Of equal edges the nearer wins, or an `if` without an `else` would skip its body."""
        block, succ = edge
        return -flow.frequency[block] * flow.chances[block][succ], rank[succ]

    edges = [(block, succ) for block in flow.rpo for succ in flow.chances[block]]
    for block, succ in sorted(edges, key=urgency):
        upper, lower = chains.find(block), chains.find(succ)
        if block in follows or succ in followers or upper == lower or not frame.may_follow((block, succ)):
            continue
        between = {chains.find(first) for first in earlier[lower]} - {upper, lower}
        if waits_for({upper}, lower) or waits_for(between, upper):
            continue
        follows[block] = succ
        followers.add(succ)
        chains.join(lower, upper)
        earlier[upper] = {chains.find(first) for first in earlier[upper] | earlier[lower]} - {upper}
    return frame.join(follows, _rpo_and_rest(flow))


def _rpo_and_rest(flow: Flow) -> list[int]:
    return [*flow.rpo, *(block for block in range(len(flow.succs)) if block not in flow.dominators)]
