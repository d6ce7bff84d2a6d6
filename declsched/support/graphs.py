"""Walks over graphs. None of them recurses. The vertices of a `Graph` are numbered from 0.

Strong components take two depth-first walks, the second over the reversed graph (Kosaraju and Sharir). Biconnected
components take one, with low points (Hopcroft and Tarjan, 1973).
"""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

Graph = Sequence[Sequence[int]]
_Vertex = TypeVar("_Vertex")


@dataclass(frozen=True, slots=True)
class Walk:
    """A depth-first walk. `parent` is -1 for a root, and for a vertex that was not reached."""

    preorder: list[int]
    postorder: list[int]
    parent: list[int]


def depth_first(succs: Graph, roots: Iterable[int]) -> Walk:
    walk = Walk([], [], [-1] * len(succs))
    seen = [False] * len(succs)
    for root in roots:
        if seen[root]:
            continue
        seen[root] = True
        walk.preorder.append(root)
        stack = [(root, iter(succs[root]))]
        while stack:
            vertex, rest = stack[-1]
            for succ in rest:
                if not seen[succ]:
                    seen[succ] = True
                    walk.parent[succ] = vertex
                    walk.preorder.append(succ)
                    stack.append((succ, iter(succs[succ])))
                    break
            else:
                walk.postorder.append(vertex)
                stack.pop()
    return walk


def reverse(succs: Graph) -> list[list[int]]:
    """Each vertex's distinct predecessors."""
    preds: list[list[int]] = [[] for _ in succs]
    for vertex, targets in enumerate(succs):
        for target in targets:
            if not preds[target] or preds[target][-1] != vertex:
                preds[target].append(vertex)
    return preds


def ranks(order: Iterable[int], size: int) -> list[int]:
    """Each vertex's position in `order`, or -1."""
    rank = [-1] * size
    for position, vertex in enumerate(order):
        rank[vertex] = position
    return rank


def strong_components(vertices: Sequence[int], succs: Callable[[int], Iterable[int]]) -> list[list[int]]:
    """Of the graph on `vertices` alone. A component comes before those that it has edges to."""
    number = {vertex: index for index, vertex in enumerate(vertices)}
    graph = [[number[succ] for succ in succs(vertex) if succ in number] for vertex in vertices]
    walk = depth_first(reverse(graph), reversed(depth_first(graph, range(len(graph))).postorder))
    components: list[list[int]] = []
    for index in walk.preorder:
        if walk.parent[index] < 0:
            components.append([])
        components[-1].append(vertices[index])
    return components


def shortest_path(succs: Graph, start: int, goal: int, avoiding: int | None = None) -> list[int] | None:
    came_from = {start: start}
    queue = deque([start] if start != avoiding else [])
    while queue:
        vertex = queue.popleft()
        if vertex == goal:
            path = [goal]
            while path[-1] != start:
                path.append(came_from[path[-1]])
            return path[::-1]
        for succ in succs[vertex]:
            if succ != avoiding and succ not in came_from:
                came_from[succ] = vertex
                queue.append(succ)
    return None


def nearest(
    neighbours: Callable[[_Vertex], Iterable[_Vertex]], seeds: Iterable[_Vertex]
) -> Iterator[tuple[_Vertex, int]]:
    """Each vertex that the seeds reach, with its distance, nearest first."""
    distance = dict.fromkeys(seeds, 0)
    queue = deque(distance)
    while queue:
        vertex = queue.popleft()
        yield vertex, distance[vertex]
        for other in neighbours(vertex):
            if other not in distance:
                distance[other] = distance[vertex] + 1
                queue.append(other)


def reachable(
    neighbours: Callable[[_Vertex], Iterable[_Vertex]], seeds: Iterable[_Vertex]
) -> Iterator[_Vertex]:
    """The same, without the distances."""
    return (vertex for vertex, _ in nearest(neighbours, seeds))


class Partition:
    """Union-find."""

    def __init__(self, size: int) -> None:
        self._parent = list(range(size))

    def find(self, item: int) -> int:
        parent = self._parent
        while parent[item] != item:
            parent[item] = parent[parent[item]]
            item = parent[item]
        return item

    def join(self, item: int, into: int) -> None:
        """Afterwards both have the representative that `into` had."""
        self._parent[self.find(item)] = self.find(into)

    def groups(self, items: Iterable[int]) -> list[list[int]]:
        groups: dict[int, list[int]] = {}
        for item in items:
            groups.setdefault(self.find(item), []).append(item)
        return list(groups.values())


def edges_on_common_cycles(size: int, edges: Sequence[tuple[int, int]]) -> Partition:
    """Groups the edges into biconnected components, whatever their direction."""
    neighbours: list[list[int]] = [[] for _ in range(size)]
    for source, target in edges:
        neighbours[source].append(target)
        neighbours[target].append(source)
    walk = depth_first(neighbours, range(size))
    number = ranks(walk.preorder, size)
    low = number.copy()
    for vertex in walk.postorder:
        for other in neighbours[vertex]:
            low[vertex] = min(low[vertex], low[other] if walk.parent[other] == vertex else number[other])
    # A vertex stands for the tree edge above it, which shares a cycle with the next one up if
    # the vertex's subtree has an edge that passes over its parent.
    component = list(range(size))
    for vertex in walk.preorder:
        parent = walk.parent[vertex]
        if parent >= 0 and low[vertex] < number[parent]:
            component[vertex] = component[parent]
    partition = Partition(len(edges))
    first_edge: dict[int, int] = {}
    for index, edge in enumerate(edges):
        lower_end = max(edge, key=number.__getitem__)
        partition.join(index, first_edge.setdefault(component[lower_end], index))
    return partition
