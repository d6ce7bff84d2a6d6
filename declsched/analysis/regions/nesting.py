"""Hangs each region and each free node below its latest block. Together they are the reference tree.

An item is a free node or a region; region R is numbered len(nodes) + R. Items that wait for one another, as a
loop and its increment do, form a strongly connected component. They can only all lie inside one region of that component.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from declsched.analysis.dominators import skew_jump
from declsched.analysis.regions.shape import FIXED, flow_of_all, owners
from declsched.ir.model import ENTRY, Effect, Function, Role
from declsched.support.graphs import depth_first, strong_components


class Need(NamedTuple):
    user: int  # an item, or FIXED
    at: int  # the block where a pinned user needs it, or -1
    source: int  # an item, or FIXED
    home: int  # the block of a pinned source or of a guard, or -1
    user_node: int  # -1 for a phi, which needs it only by the end of `at`
    source_node: int  # -1 for a guard


class Items:
    """What waits for what. It does not depend on any choice."""

    def __init__(self, function: Function) -> None:
        self.function, self.flow, first = function, flow_of_all(function), len(function.nodes)
        self.regions = dict(enumerate(function.regions, first))
        self.owner = [FIXED if region == FIXED else first + region for region in owners(function)]
        self.pins = [
            node.below if node.pin is None and Effect.CONVERGENT in node.effects else node.pin
            for node in function.nodes
        ]
        self._pin_dead_code()
        self.count = first + len(self.regions)
        self.all = [node for node, pin in enumerate(self.pins) if pin is None] + list(self.regions)
        self.needs: list[list[Need]] = [[] for _ in range(self.count + 1)]  # by user; FIXED is the last
        self.uses: list[list[Need]] = [[] for _ in range(self.count + 1)]  # by source
        for need in self._needs():
            self._add(need)
        self.earliest = [ENTRY] * self.count  # among the fixed blocks
        self._anchor_unused()

    def _pin_dead_code(self) -> None:
        """A free node that waits for something in an unreachable block can only stand there."""
        nodes, live = self.function.nodes, self.flow.dominators
        if len(live.preorder) < len(live.parent):
            needs = [node.inputs + node.after for node in nodes]
            for index in depth_first(needs, range(len(nodes))).postorder:
                blocks = (nodes[index].below, *(self.pins[need] for need in needs[index]))
                if self.pins[index] is None:
                    self.pins[index] = next(
                        (block for block in blocks if block is not None and block not in live), None
                    )

    def _add(self, need: Need) -> None:
        self.needs[need.user].append(need)
        self.uses[need.source].append(need)

    def _needs(self) -> Iterator[Need]:
        ends = [(node, -1) if pin is None else (self.owner[pin], pin) for node, pin in enumerate(self.pins)]
        live = self.flow.dominators
        for index, node in enumerate(self.function.nodes):
            user, at = ends[index]
            if at >= 0 and at not in live:
                continue
            yield from (Need(user, at, *ends[need], index, need) for need in node.inputs + node.after)
            if node.below is not None:
                yield Need(user, at, self.owner[node.below], node.below, index, -1)
            for pred, value in node.incoming:
                if isinstance(value, int) and pred in live:
                    yield Need(self.owner[pred], pred, *ends[value], -1, value)

    def components(self, items: Sequence[int]) -> list[list[int]]:
        """Users first."""
        return strong_components(items, lambda item: [need.source for need in self.needs[item]])

    def is_on_spine(self, block: int) -> bool:
        """Whether every way through its region passes it."""
        return self.flow.dominators.is_ancestor(block, self.regions[self.owner[block]].exit)

    def _earliest(self, needs: list[Need]) -> int:
        tree = self.flow.dominators
        blocks = (need.home if need.source == FIXED else self.earliest[need.source] for need in needs)
        return max((block for block in blocks if block in tree), key=tree.depth.__getitem__, default=ENTRY)

    def _anchor_unused(self) -> None:
        """What nothing uses goes to its earliest place, as if something there used it."""
        depth = self.flow.dominators.depth
        arm: dict[int, int] = {}  # for an item that waits for something in a region's arm: that arm
        for component in reversed(self.components(self.all)):
            members = set(component)
            needs = [need for item in component for need in self.needs[item] if need.source not in members]
            earliest = self._earliest(needs)
            arms = [
                need.home for need in needs if need.source in self.regions and not self.is_on_spine(need.home)
            ]
            arms = arms or [arm[need.source] for need in needs if need.source in arm]
            for item in component:
                self.earliest[item] = earliest
                if arms:
                    arm[item] = max(arms, key=depth.__getitem__)
            if all(use.user in members for item in component for use in self.uses[item]):
                anchor = arm.get(component[0], earliest)
                source = max(component)
                home = self.regions[source].exit if source in self.regions else -1
                self._add(Need(self.owner[anchor], anchor, source, home, user_node=-1, source_node=-1))

    def could_hold(self, region: int, members: set[int]) -> bool:
        """Whether all that the others take from the region exists by the time that it needs them."""
        homes = {use.home for use in self.uses[region] if use.user in members and use.user != region}
        for home in sorted(homes, key=self.flow.dominators.depth.__getitem__, reverse=True):
            pending = deque(use.user for use in self.uses[region] if use.home == home and use.user != region)
            seen = set(pending)
            while pending:
                item = pending.popleft()
                for use in self.uses[item] if item in members else ():
                    if use.user == region and not self._comes_after(use, home):
                        return False
                    if use.user != region and use.user not in seen:
                        seen.add(use.user)
                        pending.append(use.user)
        return True

    def _comes_after(self, use: Need, home: int) -> bool:
        is_phi = use.user_node >= 0 and self.function.nodes[use.user_node].role is Role.PHI
        return self.flow.dominators.is_ancestor(home, use.at) and not (is_phi and home == use.at)


class Nesting:
    """Where several regions of a component could hold the rest, `choices` picks one for each in turn."""

    def __init__(self, items: Items, choices: Sequence[int] = ()) -> None:
        self._items, self._choices = items, choices
        self.options: list[int] = []  # how many there were to choose from
        self.cycles: list[int] = []  # nodes on rings that hold no region
        self.order: list[int] = []  # users first
        self.late = [ENTRY] * items.count
        self.holder = [FIXED] * items.count  # the region that an item has to lie in
        self.guards: dict[int, set[int]] = {}  # no loop may hold the item without these blocks
        self.is_lossy = False  # a write was kept out of a region that might have been fit for it
        blocks = len(items.owner)
        self.parent, self.depth, self._jump = [-1] * blocks, [0] * blocks, list(range(blocks))
        self._attach(ENTRY, -1)
        scopes = [(FIXED, set(items.all), iter(items.components(items.all)))]
        while scopes:
            holder, inside, components = scopes[-1]
            if (component := next(components, None)) is None:
                scopes.pop()
                continue
            members = set(component)
            outer = self._outermost(component, members)
            self._place(outer, members, holder, inside)
            if len(component) > 1:
                rest = items.components([item for item in component if item != outer])
                scopes.append(
                    (outer, members, iter(rest)) if outer in items.regions else (holder, inside, iter(rest))
                )

    def _outermost(self, component: list[int], members: set[int]) -> int:
        items = self._items
        regions = sorted(item for item in component if item in items.regions)
        if not regions:
            if any(need.source in members for need in items.needs[component[0]]):
                self.cycles.append(component[0])
            return component[0]
        able = [
            region for region in regions if len(regions) == 1 or items.could_hold(region, members)
        ] or regions[:1]
        if len(able) == 1:
            return able[0]
        self.options.append(len(able))
        return able[self._choices[len(self.options) - 1] if len(self.options) <= len(self._choices) else 0]

    def _place(self, item: int, members: set[int], holder: int, inside: set[int]) -> None:
        items, late = self._items, -1
        for use in (use for member in members for use in items.uses[member] if use.user not in members):
            if holder != FIXED and use.user not in inside:
                block = items.regions[holder].exit
            else:
                block = use.at if use.at >= 0 else self.late[use.user]
            late = block if late < 0 else self._common_ancestor(late, block)
        # A region's entry runs with its host. Left there, a chain of regions would be one deep nest.
        while (
            late >= 0
            and (region := items.owner[late]) not in (FIXED, holder)
            and late == items.regions[region].entry
        ):
            late = self.late[region]
        self.holder[item], self.late[item] = holder, max(late, ENTRY)
        if guards := {
            guard for member in members if (guard := self._guard(member, members, holder)) is not None
        }:
            self.guards[item] = guards
            top = ENTRY if holder == FIXED else items.regions[holder].entry
            while self.late[item] != top and not self.allows(item, self.late[item]):
                self.is_lossy |= items.owner[self.late[item]] != holder
                self.late[item] = self.parent[self.late[item]]
        self.order.append(item)
        if item in items.regions:
            self._attach(items.regions[item].entry, self.late[item])

    def _guard(self, item: int, members: set[int], holder: int) -> int | None:
        """For a tied write, the block whose loops it may be in, unless that moves along with it."""
        items = self._items
        node = None if item in items.regions else items.function.nodes[item]
        if (
            node is None
            or node.below is None
            or Effect.WRITES not in node.effects
            or items.owner[node.below] in members
        ):
            return None
        owner = items.owner[node.below]
        while holder not in (FIXED, owner):
            holder = self.holder[holder]
        if owner == holder:
            return node.below
        self.is_lossy = True
        return items.earliest[owner]

    def allows(self, item: int, block: int) -> bool:
        """Inside a region that can move, every block that the region might go to has to do as well."""
        items = self._items
        for guard in self.guards.get(item, ()):
            above, is_carried = block, items.owner[block] != self.holder[item]
            while True:
                if items.flow.loops.repeats_without(above, guard):
                    return False
                above = self.parent[above]
                if not is_carried or above < 0 or self.depth[above] < self.depth[guard]:
                    break
        return True

    def _attach(self, entry: int, host: int) -> None:
        tree, depth, jump = self._items.flow.dominators, self.depth, self._jump
        for block in tree.preorder[tree.first[entry] : tree.last[entry] + 1]:
            above = self.parent[block] = host if block == entry else tree.parent[block]
            if above >= 0:
                depth[block] = depth[above] + 1
                jump[block] = skew_jump(above, jump, depth)

    def _common_ancestor(self, one: int, other: int) -> int:
        parent, depth, jump = self.parent, self.depth, self._jump
        while one != other:
            if depth[one] < depth[other]:
                one, other = other, one
            if depth[one] > depth[other]:
                one = jump[one] if depth[jump[one]] >= depth[other] else parent[one]
            else:
                one, other = (
                    (jump[one], jump[other]) if jump[one] != jump[other] else (parent[one], parent[other])
                )
        return one


def nestings(items: Items) -> Iterator[Nesting]:
    """Every way to choose. Mostly there is one."""
    choices: list[int] = []
    while True:
        nesting = Nesting(items, choices)
        yield nesting
        choices += [0] * (len(nesting.options) - len(choices))
        while choices and choices[-1] + 1 == nesting.options[len(choices) - 1]:
            choices.pop()
        if not choices:
            return
        choices[-1] += 1
