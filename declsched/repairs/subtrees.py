"""How control leaves the subtrees of a dominator tree."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from declsched.analysis.dominators import Tree
from declsched.analysis.flow import Flow
from declsched.support.graphs import Graph


def frontiers(tree: Tree, preds: Graph) -> list[set[int]]:
    """For each block, the blocks outside its subtree that the subtree has an edge to."""
    found: list[set[int]] = [set() for _ in preds]
    for block in tree.preorder:
        for above in preds[block]:
            while above in tree and above not in (block, tree.parent[block]) and block not in found[above]:
                found[above].add(block)
                above = tree.parent[above]
    return found


def sequel(tree: Tree, succs: Graph, leaving: Sequence[set[int]], block: int) -> int | None:
    """The child that comes next in sequence: all that leaves the block's subtree leaves from that child's."""
    children = tree.children[block]
    near = {block, *children}
    if not near.issuperset(succs[block]):
        return None
    leaking = [child for child in children if leaving[child] - near]
    ends = [child for child in leaking or children if leaving[child].isdisjoint(near) and len(leaking) < 2]
    return max(ends, key=lambda child: (tree.last[child] - tree.first[child], child), default=None)


def with_what_they_reach(
    tree: Tree, leaving: Sequence[set[int]], header: int, roots: Iterable[int]
) -> list[int]:
    """The roots of the subtrees below `header` that control can come to from `roots` on, in preorder."""
    found, pending = set[int](), list(roots)
    while pending:
        root = pending.pop()
        if root not in found and root != header and tree.is_ancestor(header, root):
            found.add(root)
            pending += leaving[root]
    topmost: list[int] = []
    for root in sorted(found, key=tree.first.__getitem__):
        if not topmost or not tree.is_ancestor(topmost[-1], root):
            topmost.append(root)
    return topmost


def natural_headers(flow: Flow) -> set[int]:
    """The blocks that dominate a predecessor. A cycle with several entries has none, however it nests."""
    tree = flow.dominators
    return {succ for block in flow.rpo for succ in flow.succs[block] if tree.is_ancestor(succ, block)}
