"""The blocks that each node may take. Pruning and windows only filter them, so that long functions stay linear.

Why pruning loses no optimum. Ties end at `late`, so in the optimum no node could do better on its own, between its
inputs and its users. It therefore stands in its given block, or in the deepest block that its users allow, or above
that where the frequency falls. "The deepest block that its users allow" is its latest block or one of a user's slots,
which is why slots are passed from users to inputs. For a copy, it is where the ways to some of those part. If rules
tell kinds of blocks apart, the same holds within each kind. Nodes that use one another are pruned alike.
"""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Collection, Container, Iterable, Iterator, Mapping, Sequence
from functools import cached_property, reduce
from itertools import pairwise
from typing import NamedTuple

from declsched.analysis.dominators import Tree
from declsched.analysis.liveness import Placement
from declsched.analysis.ranges import Ranges
from declsched.ir.model import Effect, Function, Number, Objective, Role
from declsched.search.objectives import Prices
from declsched.support.graphs import Partition

_MOST_FALLS = (
    8  # when `work` leads, the optimum takes the cheapest block, so a longer descent is cut to its two ends
)
_MOST_KINDS = 64


class Seen(NamedTuple):
    """What pruning has to spare."""

    whole: Collection[int] = ()  # these nodes keep every slot
    by_kind: Collection[int] = ()  # these keep the slots that could matter within each kind of block
    kinds: Sequence[int] = ()  # for each block
    singled_out: Mapping[int, list[int]] = {}  # for a node, the blocks that are each of a kind of their own
    single: Collection[int] = ()  # these are not copied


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
        if node not in self.copied:
            return [] if node in self.ranges.loose else self.slots[node][-1:]
        placed = (b for user in self._free_users(node) for b in self.homes[user] if b in self.tree)
        return sorted({self.serving(node, block) for block in (*self.ranges.pinned_uses[node], *placed)})

    def _free_users(self, node: int) -> list[int]:
        ranges = self.ranges
        return [
            user
            for user in ranges.users[node]
            if ranges.fixed[user] is None and ranges.gate(user, node) is None
        ]

    def deepest_uses(self, node: int) -> list[int]:
        """Once its users have their blocks."""
        ranges = self.ranges
        uses = list(ranges.pinned_uses[node]) if self.may_copy else [ranges.late[node]]
        for user in self._free_users(node):
            if user not in ranges.loose or self.homes[user]:
                uses += self.homes[user] or self.copied.get(user) or self.slots[user][-1:]
        return [block for block in uses if block in self.tree]

    def every_slot(self, node: int, starts: Iterable[int], floor: int) -> list[int]:
        """The blocks from each start up to the depth `floor`."""
        found, depth = set[int](), self.tree.depth
        for block in starts:
            while block >= 0 and depth[block] >= floor and block not in found:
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
                gate = ranges.gate(node, need)
                if ranges.fixed[need] is None and (gate is None or tree.depth[self.blocks(need)[-1]] < gate):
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


def copyable(function: Function) -> set[int]:
    awaited = {
        other
        for node in function.nodes
        for other in (*node.after, *node.ahead_of, *node.behind, node.glued_to)
    }
    return {
        index
        for index, node in enumerate(function.nodes)
        if node.pin is None and node.role is Role.ORDINARY and node.effects <= {Effect.READS, Effect.TRAPS}
        if not (node.is_single or node.local or node.glued_to is not None or index in awaited)
    }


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
        floor = max(whole.ranges.floor[node], min(depth[home] for home in homes) - reach)
        space.offer(node, space.every_slot(node, uses, floor))
    space.close()
    return space


class Pruning:
    def __init__(
        self, prices: Prices, seen: Seen, spared: Collection[int], faulty: Container[int] | None
    ) -> None:
        """The `spared` nodes keep every slot too.

        `faulty` has the nodes that break a rule in the given schedule, and is None without one.
        """
        self._prices, self._seen, self._faulty, ranges = prices, seen, faulty, prices.ranges
        if len(set(seen.kinds)) > _MOST_KINDS or prices.goal.clone:
            seen = Seen({*seen.whole, *seen.by_kind}, single=seen.single)
        self._whole, self._by_kind = {*seen.whole, *spared}, set(seen.by_kind)
        if (watched := {*seen.whole, *seen.by_kind, *ranges.settled.intersection(spared)}) and ranges.settled:
            # A rule may want a node that nothing uses in another block.
            groups = linked(ranges, [*ranges.free, *ranges.settled])
            loose = {node for group in groups if not watched.isdisjoint(group) for node in group}
            ranges = (
                Ranges(ranges.function, ranges.flow, unsettled=loose) if loose & ranges.settled else ranges
            )
        self.ranges, self._tree, self._floor = ranges, ranges.tree, ranges.floor.copy()
        has_regions = len(ranges.fixed) > len(ranges.function.nodes)
        self.may_copy = (
            copyable(ranges.function) - set(seen.single) if prices.goal.clone and not has_regions else set()
        )
        self._order = [
            name for name in prices.ranked if name in (Objective.WORK, Objective.MOVES, Objective.LATE)
        ]

    def space(self) -> Space | None:
        """None if some node has no block."""
        ranges, goal = self.ranges, self._prices.goal
        if any(ranges.is_empty(node) for node in ranges.free if node not in ranges.loose):
            return None
        homes: Placement = [() if pin is None else (pin,) for pin in ranges.fixed]
        space = self._space = Space(
            ranges, homes, self.may_copy, repeats=bool(self._whole) or goal.registers is not None
        )
        for group in linked(ranges, ranges.free):
            self._is_whole = not (self._whole.isdisjoint(group) and ranges.loose.isdisjoint(group))
            self._has_kinds = not self._by_kind.isdisjoint(group)
            self._holed = set() if self._is_whole else set(filter(ranges.has_holes, group))
            is_plain = not (self._is_whole or self._has_kinds or self._holed)
            self._work_leads = is_plain and self._order[0] == Objective.WORK
            copies = self._worth_copying(group)
            self._work_leads &= not copies
            if (
                is_plain
                and not copies
                and self._faulty is not None
                and not any(node in self._faulty for node in group)
            ):
                self._settle(group)
            for node in reversed(group):
                if not homes[node]:
                    space.offer(
                        node,
                        self._loose_slots(node)
                        if node in ranges.loose
                        else self._slots(node, node in copies),
                    )
        return space if space.close() else None

    def _worth_copying(self, group: list[int]) -> set[int]:
        """Where `work` leads, copies of a node only help if together they run less often than it could alone."""
        ranges, uses = self.ranges, dict[int, set[int]]()
        for node in reversed(group) if self.may_copy else ():
            if node in self.may_copy and node not in ranges.loose:
                users = (
                    user
                    for user in ranges.users[node]
                    if ranges.fixed[user] is None and user not in ranges.loose
                )
                blocks = set(ranges.pinned_uses[node]).union(
                    *(uses.get(user, [ranges.late[user]]) for user in users)
                )
                if (len(blocks) > 1 and (not self._work_leads or self._copies_run_less(node, blocks))) or (
                    self._is_whole and not ranges.loose.isdisjoint(ranges.users[node])
                ):
                    uses[node] = blocks
        return set(uses)

    def _copies_run_less(self, node: int, uses: set[int]) -> bool:
        ranges, depth, above = (
            self.ranges,
            self._tree.depth,
            nearest_above(self._tree, self._with_forks(uses)),
        )
        below: dict[int, Number] = dict.fromkeys([*above, -1], 0)  # what serving the uses under a block takes
        for block in reversed(above):
            here = ranges.frequency[ranges.falls.climb(block, lambda each: depth[each] >= ranges.floor[node])]
            below[above[block]] += here if block in uses else min(here, below[block])
        return below[-1] < ranges.frequency[ranges.cheapest(node)]

    def _with_forks(self, blocks: Iterable[int]) -> list[int]:
        """The blocks, and those where the ways to them part, in preorder."""
        rank = self._tree.first.__getitem__
        listed = sorted(set(blocks), key=rank)
        return sorted({*listed, *(self._tree.common_ancestor(*pair) for pair in pairwise(listed))}, key=rank)

    def _settle(self, group: list[int]) -> None:
        """A node with no work to gain stays: whatever pushed it away could join it there at no cost."""
        ranges, frequency, rank = self.ranges, self.ranges.frequency, self._order.index
        for node in group if rank(Objective.MOVES) < rank(Objective.LATE) else ():
            given = ranges.given[node]
            assert given is not None
            if rank(Objective.MOVES) == 0 or frequency[given] == frequency[ranges.cheapest(node)]:
                self._space.homes[node], self._floor[node] = (given,), self._tree.depth[given]
            else:
                self._floor[node] = max(
                    [self._floor[node], *(self._floor[need] for need in ranges.needs[node])]
                )

    def _loose_slots(self, node: int) -> list[int]:
        ranges, tree, early, settled = (
            self.ranges,
            self._tree,
            self.ranges.early[node],
            self._prices.ranges.late[node],
        )
        if early not in tree or settled not in tree:
            return [settled]
        return [
            b for b in tree.preorder[tree.first[early] : tree.last[early] + 1] if ranges.contains(node, b)
        ]

    def _slots(self, node: int, is_copied: bool) -> Iterable[int]:
        space, ranges, tree, floor = self._space, self.ranges, self._tree, self._floor[node]
        uses = space.deepest_uses(node)
        loose_uses = [
            b for user in ranges.users[node] if user in ranges.loose for b in space.slots[user] if b in tree
        ]
        if is_copied:
            uses = space.copied[node] = sorted({*uses, *loose_uses})
        else:
            uses = [reduce(tree.common_ancestor, uses)]
        if self._is_whole:
            return space.every_slot(node, uses, floor)
        likely = [b for user in ranges.users[node] if user in space.slots for b in self._likely_slots(user)]
        if is_copied:
            starts = self._with_forks([*uses, *likely])
        else:
            starts = [*uses, *{block for block in likely if tree.depth[block] < tree.depth[uses[0]]}]
        singled_out = self._seen.singled_out.get(node, [])
        own = [
            block
            for block in (ranges.given[node], *singled_out)
            if block is not None
            and tree.depth[block] >= floor
            and any(tree.is_ancestor(block, use) for use in uses)
        ]
        starts += [tree.parent[block] for block in own if block in singled_out and tree.depth[block] > floor]
        found = {block for start in starts for block in self._descent(node, start)}
        return found.union(block for block in own if ranges.allows(node, block))

    def _likely_slots(self, node: int) -> list[int]:
        """Where the optimum could have it. When `work` leads, each node gets a cheapest slot of its own."""
        slots, frequency = self._space.slots[node], self.ranges.frequency
        if len(slots) <= 1 or not self._work_leads or not self.ranges.costs[node]:
            return slots
        least = min(frequency[block] for block in slots)
        return [block for block in slots if frequency[block] == least]

    def _descent(self, node: int, block: int) -> Iterator[int]:
        """The block, and each dominator in the node's range that is cheaper than all of its kind below it."""
        depth, floor, ranges = self._tree.depth, self._floor[node], self.ranges
        if node in self._holed:
            least: dict[int, Number] = {}
            for above in sorted(
                self._space.every_slot(node, [block], floor), key=depth.__getitem__, reverse=True
            ):
                kind, often = self._seen.kinds[above] if self._has_kinds else 0, ranges.frequency[above]
                if kind not in least or often < least[kind]:
                    least[kind] = often
                    yield above
        elif self._has_kinds:
            yield from (above for above in self._records[block] if depth[above] >= floor)
        else:
            steps = 0
            while block >= 0 and depth[block] >= floor:
                if self._work_leads and steps == _MOST_FALLS:
                    block = ranges.falls.climb(block, lambda above: depth[above] >= floor)
                yield block
                block, steps = ranges.falls.parent[block], steps + 1

    @cached_property
    def _records(self) -> dict[int, list[int]]:
        kinds, often, records = self._seen.kinds, self.ranges.frequency, dict[int, list[int]]({-1: []})
        for block in self._tree.preorder:
            higher = records[self._tree.parent[block]]
            records[block] = [
                block,
                *(b for b in higher if kinds[b] != kinds[block] or often[b] < often[block]),
            ]
        return records
