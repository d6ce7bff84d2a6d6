"""Where each read, and each node that may trap, can stand. It is the fast form of rules/motion.lp.

Nodes are taken in reverse postorder. From its own place each rises up the dominator tree, and sinks towards its uses,
as far as no barrier stops it. The blocks that it reached become its `only_in`, and the barriers in them its
`ahead_of` and `behind`.
"""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable, Iterable
from dataclasses import replace

from declsched.analysis.dominators import Tree
from declsched.analysis.flow import Flow
from declsched.ir.model import Effect, Function, Node, Role
from declsched.search.unpin.hazards import DominatorEdges, Hazards


def with_freed_nodes(function: Function, edges: DominatorEdges, hazards: Hazards) -> Function:
    """A freeable node that can stand in another block loses its pin, and a tied one gets its limits."""
    assert function.schedule is not None
    nodes, tree = function.nodes.copy(), edges.flow.dominators
    listed = [(node, block) for block in edges.flow.rpo for node in function.schedule.order[block]]
    unpinned_barriers = [barrier for barrier in hazards.barriers if nodes[barrier].pin is None]
    uses = _spans_of_uses(function, listed, hazards.freeable, edges.flow)
    least_depth, legal_blocks = [0] * len(nodes), dict[int, _LegalBlocks]()
    ranks = {node: rank for rank, (node, _) in enumerate(listed)}
    for index, home in listed:
        node = nodes[index]
        least_depth[index] = max((least_depth[need] for need in node.inputs + node.after), default=0)
        is_movable = index in hazards.tied
        if index in hazards.freeable and not any(
            hazards.bars_rising(index, other) for other in unpinned_barriers
        ):
            may_rise = tree.depth[home] > least_depth[index]
            is_movable = may_rise or any(
                _holds_a_use(tree, child, uses[index]) for child in tree.children[home]
            )
        if is_movable:
            legal_blocks[index] = legal = _LegalBlocks(function, edges, hazards, index, home)
            passed = bisect_left(edges.within(home, index), ranks[index], key=ranks.__getitem__)
            least_depth[index] = tree.depth[legal.rise(passed, least_depth[index])]
            legal.sink(passed, uses[index])
        elif node.pin is not None:
            least_depth[index] = tree.depth[home]
    _keep_tied_nodes_apart({node: legal_blocks[node] for node in hazards.tied if node in legal_blocks}, nodes)
    for index, legal in legal_blocks.items():
        nodes[index] = legal.limited(nodes[index])
    return replace(function, nodes=nodes)


def _holds_a_use(tree: Tree, block: int, uses: tuple[int, int]) -> bool:
    """Whether the span of a node's uses meets the blocks that this one dominates."""
    first, last = uses
    return tree.first[block] <= last and first <= tree.last[block]


def _spans_of_uses(
    function: Function, listed: list[tuple[int, int]], freeable: set[int], flow: Flow
) -> list[tuple[int, int]]:
    """For each node, the least and greatest preorder number of the blocks where it is needed in the end."""
    tree, nodes = flow.dominators, function.nodes
    spans = [(len(flow.succs), -1)] * len(nodes)

    def widen(node: int, first: int, last: int) -> None:
        spans[node] = min(spans[node][0], first), max(spans[node][1], last)

    for pred, value in (pair for node in nodes for pair in node.incoming):
        if isinstance(value, int) and pred in tree:
            widen(value, tree.first[pred], tree.first[pred])
    for index, home in reversed(listed):
        node = nodes[index]
        if node.pin is not None and index not in freeable:
            spans[index] = tree.first[home], tree.first[home]
        elif spans[index][1] < 0:
            spans[index] = tree.first[home], tree.last[home]
        for need in node.inputs + node.after:
            widen(need, *spans[index])
    return spans


def _keep_tied_nodes_apart(legal_blocks: dict[int, _LegalBlocks], nodes: list[Node]) -> None:
    """Each node's blocks were found as if the others stayed where they are. So a write stays if a read could meet it."""
    writes = {node for node in legal_blocks if Effect.WRITES in nodes[node].effects}
    reads = [node for node in legal_blocks if Effect.READS in nodes[node].effects and node not in writes]
    read_in = {block for node in reads for block in legal_blocks[node].travelled()} if writes else set()
    for node, legal in legal_blocks.items():
        if Effect.CHECKS in nodes[node].effects or (
            node in writes and not read_in.isdisjoint(legal.travelled())
        ):
            del legal.blocks[1:]


class _LegalBlocks:
    """The blocks of one node, its own first, and the barriers in them that it stays behind or ahead of."""

    def __init__(
        self, function: Function, edges: DominatorEdges, hazards: Hazards, node: int, home: int
    ) -> None:
        self._function, self._edges, self._hazards, self._node = function, edges, hazards, node
        self._tree = edges.flow.dominators
        self.blocks = [home]
        self._behind: list[int] = []
        self._ahead_of: list[int] = []

    def _nearest(self, barriers: Iterable[int], bars: Callable[[int, int], bool]) -> list[int]:
        """Those that bar it, up to the first that keeps its order against all beyond."""
        found = []
        for barrier in barriers:
            if bars(self._node, barrier):
                found.append(barrier)
                if self._hazards.is_in_order(barrier):
                    break
        return found

    def rise(self, passed: int, least_depth: int) -> int:
        """Returns the highest block. `passed` counts the barriers ahead of it, among `DominatorEdges.within`."""
        edges, hazards, block = self._edges, self._hazards, self.blocks[0]
        own = edges.within(block, self._node)
        self._behind = self._nearest((own[at] for at in reversed(range(passed))), hazards.bars_rising)
        while not self._behind and self._tree.depth[block] > least_depth:
            if not (edges.is_sure(block) or hazards.cannot_trap(self._node)):
                break
            if any(hazards.clobbers(self._node, barrier) for barrier in edges.above(block, self._node)):
                break
            above = self._tree.parent[block]
            bars = self._nearest(reversed(edges.within(above, self._node)), hazards.bars_rising)
            if any(self._function.nodes[barrier].role is Role.TERMINATOR for barrier in bars):
                break
            block, self._behind = above, bars
            # In a loop that it was outside of, it would run for trips that never led to it.
            if hazards.cannot_trap(self._node) or not edges.flow.loops.repeats_without(block, self.blocks[0]):
                self.blocks.append(block)
        return block

    def sink(self, passed: int, uses: tuple[int, int]) -> None:
        edges, hazards, tree, nodes = self._edges, self._hazards, self._tree, self._function.nodes
        own = edges.within(self.blocks[0], self._node)
        self._ahead_of = self._nearest((own[at] for at in range(passed, len(own))), hazards.bars_sinking)
        pending = [] if self._ahead_of else tree.children[self.blocks[0]].copy()
        while pending:
            block = pending.pop()
            if not _holds_a_use(tree, block, uses):
                continue
            if any(hazards.bars_sinking(self._node, barrier) for barrier in edges.above(block, self._node)):
                continue
            bars = self._nearest(edges.within(block, self._node), hazards.bars_sinking)
            # Nothing can be put ahead of a landing pad.
            if not any(nodes[barrier].is_fence or nodes[barrier].role is Role.PHI for barrier in bars):
                self.blocks.append(block)
                self._ahead_of += bars
                pending += [] if bars else tree.children[block]

    def travelled(self) -> set[int]:
        """With the blocks on the paths between them."""
        own = set(self.blocks)
        lower_ends = (block for block in own if self._tree.parent[block] in own)
        return own.union(*map(self._edges.blocks_above, lower_ends))

    def limited(self, node: Node) -> Node:
        blocks = frozenset(block for block in self.blocks if not self._function.blocks[block].is_closed)
        if node.pin is not None and len(blocks) < 2:
            return node
        behind, ahead_of = (*node.behind, *self._behind), (*node.ahead_of, *self._ahead_of)
        return replace(node, pin=None, only_in=blocks, behind=behind, ahead_of=ahead_of)
