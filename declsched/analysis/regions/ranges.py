"""Legal ranges on the reference tree, with each block at the frequency that its region has at best.

No schedule runs a block less often than that. So a placement that gives every item its cheapest slot is
optimal, with no product of frequencies for the solver to reason about.
"""

from __future__ import annotations

from functools import cached_property

from declsched.analysis.dominators import Tree
from declsched.analysis.ranges import Ranges
from declsched.analysis.regions.nesting import Items, Need, Nesting
from declsched.analysis.regions.shape import FIXED
from declsched.ir.model import ENTRY, Number, Role, Schedule
from declsched.support.graphs import reverse


class FloatingRanges(Ranges):
    def __init__(self, items: Items, nesting: Nesting, hint: Schedule | None = None) -> None:
        self.function, self.flow, self.items, self.nesting = items.function, items.flow, items, nesting
        self.tree = Tree(nesting.parent, [ENTRY])
        self.fixed = [*items.pins, *[None] * len(items.regions)]
        self.given = (hint or Schedule([], [])).homes(items.count)
        self.order = nesting.order[::-1]
        self.late = [nesting.late[item] if pin is None else pin for item, pin in enumerate(self.fixed)]
        self.min_depth = [0] * items.count
        self.is_placeable, self.unbounded, self.settled = True, set(), set()
        self._needs: list[dict[int, int | None]] = [{} for _ in range(items.count)]  # each with its gate
        for item in [*self.order, FIXED]:
            if item != FIXED and (holder := nesting.holder[item]) != FIXED:
                self.min_depth[item] = max(self.min_depth[item], self.tree.depth[items.regions[holder].entry])
            for need in items.needs[item]:
                self._bind(need)
        self.is_placeable &= not any(map(self.is_empty, self.order))
        self.needs = [tuple(needs) for needs in self._needs]
        self.users = reverse(self.needs)
        self.costs = [node.cost for node in self.function.nodes] + [0] * len(items.regions)
        for node, pin in enumerate(items.pins):
            if pin is not None and items.owner[pin] != FIXED:
                self.costs[items.owner[pin]] += self.costs[node] * self.flow.frequency[pin]
        for region in items.regions:
            self.costs[region] = self.costs[region] or 1  # what it holds, and its branches, still count

    def _bind(self, need: Need) -> None:
        items, depth = self.items, self.tree.depth
        block = need.at if need.at >= 0 else self.late[need.user]
        source = self._seen_from(need)
        if source == FIXED:
            is_branch = (
                need.source_node >= 0 and self.function.nodes[need.source_node].role is Role.TERMINATOR
            )
            top = depth[need.home]
            min_depth = top + (is_branch and need.user_node >= 0)
            self.is_placeable &= self.tree.is_ancestor(need.home, block) and min_depth <= depth[block]
        else:
            top = min_depth = self.min_depth[source]
        if need.at < 0:
            self.min_depth[need.user] = max(self.min_depth[need.user], min_depth)
            self._needs[need.user].update({} if source == FIXED else {source: None})
        # Each region around the use needs the source too, unless the source lies inside it.
        region = items.owner[block]
        while region not in (FIXED, source) and (depth_inside := depth[items.regions[region].entry]) > top:
            self.min_depth[region] = max(self.min_depth[region], min_depth)
            if source != FIXED:
                if source in self._needs[region]:
                    break
                self._needs[region][source] = (
                    depth_inside if depth[self.late[source]] >= depth_inside else None
                )
            region = items.owner[self.late[region]]

    def _seen_from(self, need: Need) -> int:
        """From outside, what lies in a region is the region. FIXED if the source has a block in plain view."""
        holder = self.nesting.holder
        around, item = {FIXED}, need.user if need.at >= 0 or need.user == FIXED else holder[need.user]
        while item != FIXED:
            around.add(item)
            item = holder[item]
        source = need.source
        if need.home >= 0:
            if source in around:
                return FIXED
            self.is_placeable &= self.items.is_on_spine(need.home)
        while holder[source] not in around:
            source = holder[source]
        return source

    @cached_property
    def frequency(self) -> list[Number]:
        items, tree, relative = self.items, self.tree, self.flow.frequency
        frequency, cheaper = relative[:-1], [-1] * len(items.owner)
        best: dict[int, Number] = {FIXED: 1}
        for block in tree.preorder:
            region = items.owner[block]
            if region not in best:
                host, least = self.late[region], frequency[self.late[region]]
                while host >= 0 and tree.depth[host] >= self.min_depth[region]:
                    least = min(least, frequency[host]) if self.allows(region, host) else least
                    host = tree.parent[host] if self.is_tied_write(region) else cheaper[host]
                best[region] = least
            frequency[block] = relative[block] * best[region]
            above = tree.parent[block]
            while above >= 0 and frequency[above] >= frequency[block]:
                above = cheaper[above]
            cheaper[block] = above
        return frequency

    def depth_inside(self, user: int, need: int) -> int | None:
        return self._needs[user][need]

    def contains(self, node: int, block: int) -> bool:
        in_range = (
            self.tree.is_ancestor(block, self.late[node]) and self.tree.depth[block] >= self.min_depth[node]
        )
        return in_range and self.allows(node, block)

    def is_tied_write(self, node: int) -> bool:
        return node in self.nesting.guards

    def _may_have_holes(self, node: int) -> bool:
        return self.is_tied_write(node)

    def allows(self, node: int, block: int) -> bool:
        return self.nesting.allows(node, block)
