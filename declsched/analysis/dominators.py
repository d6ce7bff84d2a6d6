"""Dominator trees, by the Semi-NCA algorithm (Georgiadis, Tarjan and Werneck, 2006).

Semidominators are found in reverse preorder, with path compression. Then, in preorder, a vertex's immediate dominator
is the nearest ancestor of its parent, in the tree so far, whose preorder number is at most that of its semidominator.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property

from declsched.ir.model import Number
from declsched.support.graphs import Graph, depth_first, ranks, reverse


class Tree:
    """A forest with ancestor queries. `parent` is -1 for a root, and for a vertex outside it."""

    def __init__(self, parent: list[int], roots: list[int]) -> None:
        self.parent = parent
        self.children: list[list[int]] = [[] for _ in parent]
        for vertex, above in enumerate(parent):
            if above >= 0:
                self.children[above].append(vertex)
        self.preorder = depth_first(self.children, roots).preorder
        # A subtree is the run of preorder numbers from `first` to `last`; both are -1 outside.
        self.first = ranks(self.preorder, len(parent))
        self.last = self.first.copy()
        self.depth = [0] * len(parent)
        for vertex in self.preorder:
            if parent[vertex] >= 0:
                self.depth[vertex] = self.depth[parent[vertex]] + 1
        for vertex in reversed(self.preorder):
            if parent[vertex] >= 0:
                self.last[parent[vertex]] = max(self.last[parent[vertex]], self.last[vertex])

    def __contains__(self, vertex: int) -> bool:
        return self.first[vertex] >= 0

    def is_ancestor(self, above: int, vertex: int) -> bool:
        """A vertex of the tree is its own ancestor."""
        return 0 <= self.first[above] <= self.first[vertex] <= self.last[above]

    def climb(self, vertex: int, accept: Callable[[int], bool]) -> int:
        """The highest ancestor that is accepted, given that those below an accepted one are too."""
        parent, jump = self.parent, self._jump
        while parent[vertex] >= 0:
            if accept(jump[vertex]):
                vertex = jump[vertex]
            elif accept(parent[vertex]):
                vertex = parent[vertex]
            else:
                break
        return vertex

    def common_ancestor(self, one: int, other: int) -> int:
        if self.is_ancestor(one, other):
            return one
        if self.is_ancestor(other, one):
            return other
        return self.parent[self.climb(one, lambda above: not self.is_ancestor(above, other))]

    def path(self, depth: int, vertex: int) -> list[int]:
        """Its ancestors from that depth on, top down."""
        path = [vertex]
        while self.depth[path[-1]] > depth:
            path.append(self.parent[path[-1]])
        return path[::-1]

    def cheaper_ancestors(self, price: Sequence[Number]) -> Tree:
        """Hangs each vertex below its nearest ancestor of a lower price."""
        cheaper = [-1] * len(price)
        for vertex in self.preorder:
            above = self.parent[vertex]
            while above >= 0 and price[above] >= price[vertex]:
                above = cheaper[above]
            cheaper[vertex] = above
        return Tree(cheaper, [vertex for vertex in self.preorder if cheaper[vertex] < 0])

    @cached_property
    def _jump(self) -> list[int]:
        """Skew-binary jump pointers, which reach any ancestor in a logarithmic number of steps."""
        jump, depth = list(range(len(self.parent))), self.depth
        for vertex in self.preorder:
            above = self.parent[vertex]
            if above >= 0:
                jump[vertex] = skew_jump(above, jump, depth)
        return jump


def skew_jump(parent: int, jump: list[int], depth: list[int]) -> int:
    """The jump pointer of a new child of `parent`."""
    once, twice = jump[parent], jump[jump[parent]]
    return twice if depth[parent] - depth[once] == depth[once] - depth[twice] else parent


def dominator_tree(succs: Graph, root: int) -> Tree:
    """Holds exactly the vertices that `root` reaches."""
    walk = depth_first(succs, [root])
    vertices, number, preds = walk.preorder, ranks(walk.preorder, len(succs)), reverse(succs)
    # From here on a vertex is its preorder number.
    idom = [0] + [number[walk.parent[vertex]] for vertex in vertices[1:]]
    ancestor = idom.copy()
    semi = list(range(len(vertices)))
    lowest = semi.copy()
    for vertex in range(len(vertices) - 1, 0, -1):
        for block in preds[vertices[vertex]]:
            pred = number[block]
            if pred > vertex:
                path = [pred]
                while ancestor[path[-1]] > vertex:
                    path.append(ancestor[path[-1]])
                for step in reversed(path[:-1]):
                    lowest[step] = min(lowest[step], lowest[ancestor[step]])
                    ancestor[step] = ancestor[ancestor[step]]
                pred = lowest[pred]
            if 0 <= pred < semi[vertex]:
                semi[vertex] = pred
        lowest[vertex] = semi[vertex]
    parent = [-1] * len(succs)
    for vertex in range(1, len(vertices)):
        while idom[vertex] > semi[vertex]:
            idom[vertex] = idom[idom[vertex]]
        parent[vertices[vertex]] = vertices[idom[vertex]]
    return Tree(parent, [root])
