"""Leaves each node only the blocks that could be best, so that long functions stay linear.

Why pruning loses no optimum. Ties end at `late`, so in the optimum no node could do better on its own, between its
inputs and its users. It therefore stands in its given block, or in the deepest block that its users allow, or above
that where the frequency falls. "The deepest block that its users allow" is its latest block or one of a user's slots,
which is why slots are passed from users to inputs. For a copy, it is where the ways to some of those part. If rules
tell kinds of blocks apart, the same holds within each kind. Nodes that use one another are pruned alike.
"""

from __future__ import annotations

from collections.abc import Collection, Container, Iterable, Iterator, Mapping, Sequence
from functools import cached_property, reduce
from itertools import pairwise
from typing import NamedTuple

from declsched.analysis.liveness import Placement
from declsched.analysis.ranges import Ranges
from declsched.ir.model import Effect, Function, Number, Objective, Role
from declsched.search.prices import Prices
from declsched.search.space import Space, linked, nearest_above

_MOST_FALLS = (
    8  # when `work` leads, the optimum takes the cheapest block, so a longer descent is cut to its two ends
)
_MOST_KINDS = 64
_PLACING = (Objective.WORK, Objective.MOVES, Objective.LATE)


class Seen(NamedTuple):
    """What pruning has to spare."""

    whole: Collection[int] = ()  # these nodes keep every slot
    by_kind: Collection[int] = ()  # these keep the slots that could matter within each kind of block
    kinds: Sequence[int] = ()  # for each block
    singled_out: Mapping[int, list[int]] = {}  # for a node, the blocks that are each of a kind of their own
    single: Collection[int] = ()  # these are not copied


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


def _unsettled(ranges: Ranges, watched: set[int]) -> Ranges:
    """A rule may want a node that nothing uses in another block, if it sees that node or one that is linked to it."""
    groups = linked(ranges, [*ranges.free, *ranges.settled]) if watched and ranges.settled else []
    unbounded = {node for group in groups if not watched.isdisjoint(group) for node in group}
    return Ranges(ranges.function, ranges.flow, unsettled=unbounded) if unbounded & ranges.settled else ranges


class Pruning:
    def __init__(
        self, prices: Prices, seen: Seen, spared: Collection[int], faulty: Container[int] | None
    ) -> None:
        """The `spared` nodes keep every slot too.

        `faulty` has the nodes that break a rule in the given schedule, and is None without one.
        """
        self._prices, self._seen, self._faulty = prices, seen, faulty
        ranges, watched = prices.ranges, {*seen.whole, *seen.by_kind}
        has_kinds = len(set(seen.kinds)) <= _MOST_KINDS and not prices.goal.clone
        self._by_kind = set(seen.by_kind if has_kinds else ())
        self._whole = {*seen.whole, *spared} if has_kinds else {*watched, *spared}
        self.ranges = _unsettled(ranges, watched | ranges.settled.intersection(spared))
        self._tree, self._min_depth = ranges.tree, self.ranges.min_depth.copy()
        self._may_copy = copyable(ranges.function) - set(seen.single) if prices.goal.clone else set()
        self._order = [name for name in prices.ranked if name in _PLACING]

    def space(self) -> Space | None:
        """None if some node has no block."""
        ranges, goal = self.ranges, self._prices.goal
        if any(ranges.is_empty(node) for node in ranges.free if node not in ranges.unbounded):
            return None
        homes: Placement = [() if pin is None else (pin,) for pin in ranges.fixed]
        space = self._space = Space(
            ranges, homes, self._may_copy, repeats=bool(self._whole) or not goal.work.is_separable
        )
        for group in linked(ranges, ranges.free):
            self._prune(group)
        return space if space.close() else None

    def _prune(self, group: list[int]) -> None:
        """`group` lists nodes that use one another, inputs first."""
        ranges = self.ranges
        self._is_whole = not (self._whole.isdisjoint(group) and ranges.unbounded.isdisjoint(group))
        self._has_kinds = not self._by_kind.isdisjoint(group)
        self._holed = set() if self._is_whole else set(filter(ranges.has_holes, group))
        is_plain = not (self._is_whole or self._has_kinds or self._holed)
        self._work_leads = is_plain and self._order[0] == Objective.WORK
        if copies := self._worth_copying(group):
            self._work_leads = False
        elif is_plain and self._faulty is not None and not any(node in self._faulty for node in group):
            self._settle(group)
        for node in (node for node in reversed(group) if not self._space.homes[node]):
            slots = (
                self._unbounded_slots(node) if node in ranges.unbounded else self._slots(node, node in copies)
            )
            self._space.offer(node, slots)

    def _worth_copying(self, group: list[int]) -> set[int]:
        """Where `work` leads, copies of a node only help if together they run less often than it could alone."""
        ranges, uses = self.ranges, dict[int, set[int]]()
        for node in (
            node for node in reversed(group) if node in self._may_copy and node not in ranges.unbounded
        ):
            free = {user for user in ranges.users[node] if ranges.fixed[user] is None}
            theirs = (uses.get(user, [ranges.late[user]]) for user in free - ranges.unbounded)
            blocks = set(ranges.pinned_uses[node]).union(*theirs)
            may_gain = len(blocks) > 1 and (not self._work_leads or self._copies_run_less(node, blocks))
            if may_gain or free & ranges.unbounded:
                uses[node] = blocks
        return set(uses)

    def _copies_run_less(self, node: int, uses: set[int]) -> bool:
        ranges, depth = self.ranges, self._tree.depth
        above = nearest_above(self._tree, self._with_forks(uses))
        below: dict[int, Number] = dict.fromkeys([*above, -1], 0)  # what serving the uses under a block takes
        for block in reversed(above):
            here = ranges.frequency[
                ranges.cheaper_ancestors.climb(block, lambda above: depth[above] >= ranges.min_depth[node])
            ]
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
                self._space.homes[node], self._min_depth[node] = (given,), self._tree.depth[given]
            else:
                self._min_depth[node] = max(
                    [self._min_depth[node], *(self._min_depth[need] for need in ranges.needs[node])]
                )

    def _unbounded_slots(self, node: int) -> list[int]:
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
        space, ranges, tree, min_depth = self._space, self.ranges, self._tree, self._min_depth[node]
        uses = space.deepest_uses(node)
        if is_copied:
            uses = space.copied[node] = sorted({*uses, *self._unbounded_uses(node)})
        else:
            uses = [reduce(tree.common_ancestor, uses)]
        if self._is_whole:
            return space.every_slot(node, uses, min_depth)
        likely = [b for user in ranges.users[node] if user in space.slots for b in self._likely_slots(user)]
        if is_copied:
            starts = self._with_forks([*uses, *likely])
        else:
            starts = [*uses, *{block for block in likely if tree.depth[block] < tree.depth[uses[0]]}]
        singled_out = self._seen.singled_out.get(node, [])
        own = self._in_range([ranges.given[node], *singled_out], min_depth, uses)
        starts += [
            tree.parent[block] for block in own if block in singled_out and tree.depth[block] > min_depth
        ]
        found = {block for start in starts for block in self._descent(node, start)}
        return found.union(block for block in own if ranges.allows(node, block))

    def _unbounded_uses(self, node: int) -> list[int]:
        """Wherever its users that nothing needs may stand."""
        unbounded = (user for user in self.ranges.users[node] if user in self.ranges.unbounded)
        return [block for user in unbounded for block in self._space.slots[user] if block in self._tree]

    def _in_range(self, blocks: list[int | None], min_depth: int, uses: list[int]) -> list[int]:
        """Those that are at least `min_depth` deep, and dominate a use."""
        deep = [block for block in blocks if block is not None and self._tree.depth[block] >= min_depth]
        return [block for block in deep if any(self._tree.is_ancestor(block, use) for use in uses)]

    def _likely_slots(self, node: int) -> list[int]:
        """Where the optimum could have it. When `work` leads, each node gets a cheapest slot of its own."""
        slots, frequency = self._space.slots[node], self.ranges.frequency
        if len(slots) <= 1 or not self._work_leads or not self.ranges.costs[node]:
            return slots
        least = min(frequency[block] for block in slots)
        return [block for block in slots if frequency[block] == least]

    def _descent(self, node: int, block: int) -> Iterator[int]:
        """The block, and each dominator in the node's range that is cheaper than all of its kind below it."""
        depth, min_depth, ranges = self._tree.depth, self._min_depth[node], self.ranges
        if node in self._holed:
            least: dict[int, Number] = {}
            for above in sorted(
                self._space.every_slot(node, [block], min_depth), key=depth.__getitem__, reverse=True
            ):
                kind, often = self._seen.kinds[above] if self._has_kinds else 0, ranges.frequency[above]
                if kind not in least or often < least[kind]:
                    least[kind] = often
                    yield above
        elif self._has_kinds:
            yield from (above for above in self._records[block] if depth[above] >= min_depth)
        else:
            steps = 0
            while block >= 0 and depth[block] >= min_depth:
                if self._work_leads and steps == _MOST_FALLS:
                    block = ranges.cheaper_ancestors.climb(block, lambda above: depth[above] >= min_depth)
                yield block
                block, steps = ranges.cheaper_ancestors.parent[block], steps + 1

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
