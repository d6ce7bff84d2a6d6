"""The loop nesting forest, after Havlak (1997).

An irreducible loop has several entries. Its header is the one that a depth-first walk meets first,
so the forest depends on the order of successors but not on the layout.
"""

from __future__ import annotations

from declsched.analysis.dominators import Tree
from declsched.support.errors import InputError
from declsched.support.graphs import Graph, Partition, Walk
from declsched.support.limits import MAX_NESTING


class Loops:
    """A loop is known by its header."""

    def __init__(self, preds: Graph, walk: Walk) -> None:
        spanning = Tree(walk.parent, walk.preorder[:1])
        collapsed = Partition(len(preds))
        entries = [{pred for pred in sources if pred in spanning} for sources in preds]
        around = [-1] * len(preds)
        self.headers: list[int] = []  # inner loops first
        height = [0] * len(preds)
        for header in reversed(walk.preorder):
            latches = {pred for pred in entries[header] if spanning.is_ancestor(header, pred)}
            if not latches:
                continue
            self.headers.append(header)
            entries[header] -= latches
            pending = list(latches)
            while pending:
                member = collapsed.find(pending.pop())
                if member == header:
                    continue
                around[member] = header
                height[header] = max(height[header], height[member])
                collapsed.join(member, header)
                for pred in entries[member]:
                    if spanning.is_ancestor(header, pred):
                        pending.append(pred)
                    else:
                        entries[header].add(pred)
            height[header] += 1
            if height[header] > MAX_NESTING:
                raise InputError(f"loops are nested more than {MAX_NESTING} deep, which is the limit")
        # Each block hangs below the header of the innermost loop around it, other than its own.
        self.forest = Tree(around, [block for block in walk.preorder if around[block] < 0])
        self.innermost = around.copy()
        for header in self.headers:
            self.innermost[header] = header

    def contains(self, header: int, block: int) -> bool:
        return self.forest.is_ancestor(header, block)

    def members(self, header: int) -> list[int]:
        return self.forest.preorder[self.forest.first[header] : self.forest.last[header] + 1]

    def repeats_without(self, block: int, other: int) -> bool:
        """Whether `block` lies in a loop that `other` is outside of."""
        return self.innermost[block] >= 0 and not self.contains(self.innermost[block], other)
