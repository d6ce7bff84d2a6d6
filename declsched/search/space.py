"""The blocks that each node may take. Pruning and windows only filter them.

A node that has a choice has slots, and any other has homes. A use is served by the deepest slot that dominates it.
`close` goes from inputs to users, drops each slot that an input cannot serve, and settles the nodes that have one left.
"""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Collection, Iterable, Sequence
from functools import reduce

from declsched.analysis.dominators import Tree
from declsched.analysis.liveness import Placement
from declsched.analysis.ranges import Ranges
from declsched.support.graphs import Partition


class Space:
    """Each node has either `homes` or `slots`. Both are in the dominator tree's preorder."""

    def __init__(self, ranges: Ranges, homes: Placement, may_copy: Collection[int], repeats: bool) -> None:
        self.ranges, self.tree, self.homes = ranges, ranges.tree, homes
        self.may_copy, self.repeats = may_copy, repeats
        self.slots: dict[int, list[int]] = {}
        self.copied: dict[int, list[int]] = {}  # each with the deepest blocks where it could be used
        self._above: dict[int, dict[int, int]] = {}

    def blocks(self, node: int) -> Sequence[int]:
        return self.homes[node] or self.slots[node]

    def above(self, node: int) -> dict[int, int]:
        """For each of a node's blocks, the nearest other that dominates it, or -1."""
        if node not in self._above:
            self._above[node] = nearest_above(self.tree, self.blocks(node))
        return self._above[node]

    def serving(self, node: int, block: int) -> int:
        """The deepest of a node's blocks that dominates `block`, or -1."""
        blocks, first = self.blocks(node), self.tree.first
        slot = blocks[at - 1] if (at := bisect_right(blocks, first[block], key=first.__getitem__)) else -1
        while slot >= 0 and not self.tree.is_ancestor(slot, block):
            slot = self.above(node)[slot]
        return slot

    def needed(self, node: int) -> list[int]:
        """The slots in which a node has to be available, whatever is chosen."""
        uses = [block for user in self._free_users(node) for block in self.homes[user] if block in self.tree]
        if node in self.copied:
            uses += self.ranges.pinned_uses[node]
        elif node not in self.ranges.unbounded:
            uses += self.slots[node][-1:]
        return sorted({self.serving(node, block) for block in uses})

    def _free_users(self, node: int) -> list[int]:
        ranges = self.ranges
        return [
            user
            for user in ranges.users[node]
            if ranges.fixed[user] is None and ranges.depth_inside(user, node) is None
        ]

    def deepest_uses(self, node: int) -> list[int]:
        """Once its users have their blocks."""
        ranges = self.ranges
        uses = list(ranges.pinned_uses[node]) if self.may_copy else [ranges.late[node]]
        for user in self._free_users(node):
            if user not in ranges.unbounded or self.homes[user]:
                uses += self.homes[user] or self.copied.get(user) or self.slots[user][-1:]
        return [block for block in uses if block in self.tree]

    def every_slot(self, node: int, starts: Iterable[int], min_depth: int) -> list[int]:
        """The blocks from each start up to the depth `min_depth`."""
        found, depth = set[int](), self.tree.depth
        for block in starts:
            while block >= 0 and depth[block] >= min_depth and block not in found:
                found.add(block)
                block = self.tree.parent[block]
        return [block for block in found if self.ranges.allows(node, block)]

    def offer(self, node: int, blocks: Iterable[int]) -> None:
        self.homes[node], self.slots[node] = (), sorted(blocks, key=self.tree.first.__getitem__)

    def close(self) -> bool:
        """Drops the slots that an input cannot reach, and places what has no choice left. False if a node has none."""
        ranges, tree = self.ranges, self.tree
        for node in reversed(list(self.slots)):
            slots = self.slots[node]
            for need in ranges.needs[node] if slots and slots[0] in tree else ():
                depth_inside = ranges.depth_inside(node, need)
                if ranges.fixed[need] is None and (
                    depth_inside is None or tree.depth[self.blocks(need)[-1]] < depth_inside
                ):
                    slots = [block for block in slots if self.serving(need, block) >= 0]
            if not slots:
                return False
            self.slots[node] = slots
            # A region with no choice still decides where the nodes that may leave it can go.
            if len(slots) == 1 and node < len(ranges.function.nodes):
                self.homes[node] = tuple(self.slots.pop(node))
                self.copied.pop(node, None)
        return True


def nearest_above(tree: Tree, blocks: Iterable[int]) -> dict[int, int]:
    """For each of some blocks in preorder, the nearest of them that dominates it, or -1."""
    above, path = dict[int, int](), list[int]()
    for block in blocks:
        while path and not tree.is_ancestor(path[-1], block):
            path.pop()
        above[block] = path[-1] if path else -1
        path.append(block)
    return above


def linked(ranges: Ranges, nodes: Sequence[int]) -> list[list[int]]:
    """The nodes in groups that use one another."""
    partition, members = Partition(len(ranges.needs)), set(nodes)
    for node in nodes:
        for need in ranges.needs[node]:
            if need in members:
                partition.join(node, need)
    return partition.groups(nodes)


def window(whole: Space, around: Placement, nodes: list[int], reach: int) -> Space:
    """Only `nodes`, which lists users first, leave their homes, and by at most `reach` steps."""
    space, tree, depth = (
        Space(whole.ranges, around.copy(), whole.may_copy, whole.repeats),
        whole.tree,
        whole.tree.depth,
    )
    for node in nodes:
        uses, homes = space.deepest_uses(node), around[node]
        if node in whole.may_copy and len(set(uses)) > 1:
            space.copied[node] = uses
        else:
            deepest = depth[homes[0]] + reach
            uses = [tree.climb(reduce(tree.common_ancestor, uses), lambda block: depth[block] >= deepest)]  # noqa: B023
        min_depth = max(whole.ranges.min_depth[node], min(depth[home] for home in homes) - reach)
        space.offer(node, space.every_slot(node, uses, min_depth))
    space.close()
    return space
