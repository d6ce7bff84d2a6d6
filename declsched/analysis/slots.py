"""Prunes each legal range to the slots that could matter, so that long functions stay linear.

Why no optimum is lost. Ties end at `late`, so in the optimum no node could do better on its own,
between its inputs and its users. It therefore stands in its given block, or in the deepest block
that its users allow, or above that where the frequency falls. "The deepest block that its users
allow" is its latest block or one of a user's slots, which is why slots are passed from users to inputs.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from declsched.analysis.ranges import Ranges
from declsched.ir.model import Objective
from declsched.support.graphs import Partition

# When `work` leads, the optimum takes the cheapest block, so a longer descent is cut to its two ends.
_MOST_FALLS = 8


class Slots:
    def __init__(self, ranges: Ranges, objectives: Sequence[Objective], given_is_valid: bool) -> None:
        """`objectives` includes the tie-breaks, so it has both `moves` and `late`."""
        self._ranges = ranges
        self._tree = ranges.tree
        self._falls = ranges.falls
        order = [objective for objective in objectives if objective is not Objective.FALLTHROUGH]
        self._holed = set(filter(ranges.has_holes, ranges.free))
        has_holes = bool(self._holed)
        self._work_leads = order[0] is Objective.WORK and not has_holes
        self._floor, self._late = ranges.floor.copy(), ranges.late.copy()
        self.blocks: dict[int, list[int]] = {}  # for each free node, top down
        if given_is_valid and not has_holes and order.index(Objective.MOVES) < order.index(Objective.LATE):
            self._settle(work_counts=Objective.WORK in order[: order.index(Objective.MOVES)])
        for node in reversed(ranges.free):
            if node not in self.blocks:
                self.blocks[node] = self._slots_of(node)
        self._drop_slots_above_inputs()

    def components(self) -> list[list[int]]:
        """The nodes that have a choice, in groups that do not constrain one another."""
        depth, needs = self._tree.depth, self._ranges.needs
        # A region with no choice still decides where the nodes that may leave it can go.
        regions = len(self._ranges.function.nodes)
        undecided = [node for node in self._ranges.free if len(self.blocks[node]) > 1 or node >= regions]
        partition = Partition(len(needs))
        for node in undecided:
            for need in needs[node]:
                slots = self.blocks.get(need, ())
                if len(slots) > 1 and depth[slots[-1]] > depth[self.blocks[node][0]]:
                    partition.join(node, need)
        return partition.groups(undecided)

    def _settle(self, work_counts: bool) -> None:
        """A node with no work to gain stays: whatever pushed it away could join it there at no cost."""
        ranges, tree, frequency = self._ranges, self._tree, self._ranges.frequency
        for node in ranges.free:
            given = ranges.given[node]
            assert given is not None
            if not work_counts or frequency[given] == frequency[ranges.cheapest(node)]:
                self.blocks[node] = [given]
                self._floor[node], self._late[node] = tree.depth[given], given
            else:
                self._floor[node] = max(
                    [self._floor[node], *(self._floor[need] for need in ranges.needs[node])]
                )

    def _drop_slots_above_inputs(self) -> None:
        depth = self._tree.depth
        for node in self._ranges.free:
            if len(self.blocks[node]) > 1:
                needs = (need for need in self._ranges.needs[node] if self._ranges.gate(node, need) is None)
                floor = max((depth[self.blocks[need][0]] for need in needs if need in self.blocks), default=0)
                self.blocks[node] = [block for block in self.blocks[node] if depth[block] >= floor]

    def _slots_of(self, node: int) -> list[int]:
        ranges, tree, floor = self._ranges, self._tree, self._floor[node]
        depth = tree.depth
        theirs = [
            self.blocks[user]
            for user in ranges.users[node]
            if user in self.blocks and ranges.gate(user, node) is None
        ]
        late = min([self._late[node], *(slots[-1] for slots in theirs)], key=depth.__getitem__)
        likely = (b for user in ranges.users[node] if user in self.blocks for b in self._likely_slots(user))
        starts = {late, *(block for block in likely if floor <= depth[block] < depth[late])}
        found = {block for start in starts for block in self._descent(node, start)}
        given = ranges.given[node]
        if given is not None and ranges.contains(node, given) and floor <= depth[given] <= depth[late]:
            found.add(given)
        return sorted(found, key=depth.__getitem__)

    def _likely_slots(self, node: int) -> list[int]:
        """Where the optimum could have it. When `work` leads, each node gets a cheapest slot of its own."""
        slots, frequency = self.blocks[node], self._ranges.frequency
        if len(slots) == 1 or not self._work_leads or not self._ranges.costs[node]:
            return slots
        least = min(frequency[block] for block in slots)
        return [block for block in slots if frequency[block] == least]

    def _descent(self, node: int, block: int) -> Iterator[int]:
        """`block`, and each dominator in the node's range that is cheaper than all below it."""
        depth, floor, ranges = self._tree.depth, self._floor[node], self._ranges
        if node in self._holed:
            frequency, least = ranges.frequency, None
            while block >= 0 and depth[block] >= floor:
                if ranges.allows(node, block) and (least is None or frequency[block] < least):
                    least = frequency[block]
                    yield block
                block = self._tree.parent[block]
            return
        steps = 0
        while block >= 0 and depth[block] >= floor:
            if self._work_leads and steps == _MOST_FALLS:
                block = self._falls.climb(block, lambda above: depth[above] >= floor)
            yield block
            block, steps = self._falls.parent[block], steps + 1
