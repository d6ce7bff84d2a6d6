"""Each node's legal range: the path in the dominator tree between its inputs and its uses.

These are the "schedule early" and "schedule late" passes of Click's global code motion (PLDI 1995). Inputs first, a node's
earliest block is the deepest of its inputs' earliest. Users first, its latest is the common dominator of its uses. An
unused node has no latest block, so it is either `settled` in one block, as if pinned, or left `unbounded`.
The ranges only bound the search. Where one is empty, the rules are asked what is wrong.
"""

from __future__ import annotations

from collections.abc import Container, Iterator
from functools import cached_property, reduce

from declsched.analysis.dominators import Tree
from declsched.analysis.flow import Flow
from declsched.ir.model import ENTRY, Dialect, Effect, Function, Node, Number, Role, Schedule
from declsched.support.graphs import depth_first, ranks, reverse

_OPENS_BLOCK = (Role.PHI, Role.VARIABLE)


class Ranges:
    """Node N may stand in `late[N]`, and in its dominators of depth `min_depth[N]` or more."""

    _has_closed_blocks = False

    def __init__(
        self,
        function: Function,
        flow: Flow,
        settles_unused: bool = True,
        given: list[int | None] | None = None,
        unsettled: Container[int] = (),
    ) -> None:
        """`given` has each node's block in the input. The unused nodes in `unsettled` are left unbounded in any case."""
        self.function, self.flow = function, flow
        self._may_be_unbounded = unsettled if settles_unused else range(len(function.nodes))
        self.unbounded: set[int] = set()
        self.settled: set[int] = set()
        self._has_closed_blocks = any(block.is_closed for block in function.blocks)
        nodes = function.nodes
        self.tree = flow.dominators
        self.costs = [node.cost for node in nodes]
        self.is_stale = False  # a node was added, so `late`, `unbounded` and `users` are out of date
        self.given = given or (function.schedule or Schedule([], [])).homes(len(nodes))
        self.fixed = self._pins()
        reachable = flow.dominators
        # What a node waits for. A phi's inputs are needed in its predecessors instead.
        self.needs = [
            node.inputs + node.after if pin is None or pin in reachable else ()
            for node, pin in zip(nodes, self.fixed, strict=True)
        ]
        self.users = reverse(self.needs)
        self.order = depth_first(self.needs, range(len(nodes))).postorder  # inputs first
        self.early = [ENTRY] * len(nodes)
        self.min_depth = [0] * len(nodes)
        self.late = [ENTRY] * len(nodes)
        self._schedule_early(self.order)
        self._schedule_late()

    @property
    def frequency(self) -> list[Number]:
        return self.flow.frequency

    def depth_inside(self, user: int, need: int) -> int | None:
        """A depth at which `need` is inside `user`, and no longer has to dominate it. Only a region has one."""
        return None

    @cached_property
    def free(self) -> list[int]:
        """The nodes that the solver places, inputs first."""
        return [node for node in self.order if self.fixed[node] is None]

    @cached_property
    def cheaper_ancestors(self) -> Tree:
        return self.tree.cheaper_ancestors(self.frequency)

    def cheapest(self, node: int) -> int:
        """The deepest block of least frequency in a free node's whole range."""
        depth, min_depth = self.tree.depth, self.min_depth[node]
        return self.cheaper_ancestors.climb(self.late[node], lambda block: depth[block] >= min_depth)

    def add_last_node(self, given: int | None) -> None:
        """For a node that was just added to the function. What is earliest for the others does not change."""
        node, index = self.function.nodes[-1], len(self.early)
        for column, value in ((self.given, given), (self.fixed, node.pin)):
            column.append(value)
        if node.pin is None and Effect.CONVERGENT in node.effects:
            self.fixed[index] = node.below
        self.needs.append(node.inputs + node.after)
        self.early.append(ENTRY)
        self.min_depth.append(0)
        self._schedule_early([index])
        self.is_stale = True

    def fits(self, node: Node, block: int) -> bool:
        """A range may have holes: closed blocks, those outside `only_in`, and the loops that would repeat a write."""
        if node.only_in is not None and block not in node.only_in:
            return False
        if self._has_closed_blocks and node.pin is None and self.function.blocks[block].is_closed:
            return False
        is_tied = node.below is not None and node.pin is None and Effect.WRITES in node.effects
        return not is_tied or not self.flow.loops.repeats_without(block, node.below or ENTRY)

    def is_empty(self, node: int) -> bool:
        return not self.contains(node, self.late[node])

    def contains(self, node: int, block: int) -> bool:
        tree = self.tree
        is_late_enough = (
            tree.is_ancestor(self.early[node], block) and tree.depth[block] >= self.min_depth[node]
        )
        is_early_enough = node in self.unbounded or tree.is_ancestor(block, self.late[node])
        return is_late_enough and is_early_enough and self.allows(node, block)

    def is_tied_write(self, node: int) -> bool:
        """Whether it writes and yet may move, below the block that it is tied to."""
        return self.fixed[node] is None and Effect.WRITES in self.function.nodes[node].effects

    def _may_have_holes(self, node: int) -> bool:
        return (
            self._has_closed_blocks
            or self.is_tied_write(node)
            or self.function.nodes[node].only_in is not None
        )

    def has_holes(self, node: int) -> bool:
        block = self.late[node] if self._may_have_holes(node) else -1
        while block >= 0 and self.tree.depth[block] >= self.min_depth[node]:
            if not self.allows(node, block):
                return True
            block = self.tree.parent[block]
        return False

    def allows(self, node: int, block: int) -> bool:
        return self.fits(self.function.nodes[node], block)

    def is_feasible(self, among: Container[int] | None = None) -> bool:
        """Whether each range has a block, and each need could be met with its node as early as it can be.

        With `among`, only the needs count that one of those nodes has, or meets.
        """
        tree, early, nodes = self.tree, self.early, self.function.nodes
        if any(self.is_empty(node) for node in self.free if node not in self.unbounded):
            return False
        needs = [
            (user, need, early[need], early[user])
            for user, listed in enumerate(self.needs)
            for need in listed
        ]
        for index, node in enumerate(nodes):
            needs += [
                (index, value, early[value], pred) for pred, value in node.incoming if isinstance(value, int)
            ]
            needs += [] if node.below is None else [(index, index, node.below, early[index])]
        return all(
            block not in tree or tree.is_ancestor(home, block)
            for user, need, home, block in needs
            if among is None or user in among or need in among
        )

    @cached_property
    def pinned_uses(self) -> dict[int, list[int]]:
        """For each free node, the blocks by whose end it has to exist for the nodes that cannot move."""
        uses: dict[int, list[int]] = {node: [] for node in self.free}
        for node, pin in zip(self.function.nodes, self.fixed, strict=True):
            for need, block in () if pin is None else self._demands(node, pin):
                if need in uses and block in self.tree:
                    uses[need].append(block)
        return uses

    def nodes_that_close_cycles(self) -> list[int]:
        rank = ranks(self.order, len(self.needs))
        return [node for node in self.order if any(rank[need] >= rank[node] for need in self.needs[node])]

    def _pins(self) -> list[int | None]:
        pins = [node.pin for node in self.function.nodes]
        for index, node in enumerate(self.function.nodes):
            if node.pin is None and Effect.CONVERGENT in node.effects:
                # Any other block could run with other invocations active.
                given, tree = self.given[index], self.flow.dominators
                keeps = given is not None and node.below is not None and tree.is_ancestor(node.below, given)
                pins[index] = given if keeps else node.below
        if Dialect.DEFINITIONS_FIRST in self.function.dialect and len(self.flow.rpo) < len(self.flow.succs):
            # Dead code has no place in the dominator tree, yet has to follow its inputs in the file.
            for node, home in zip(self.function.nodes, self.given, strict=True):
                if home is not None and home not in self.flow.dominators:
                    for used in node.inputs:
                        pins[used] = self.given[used] if pins[used] is None else pins[used]
        return pins

    def _schedule_early(self, order: list[int]) -> None:
        tree, nodes, early, min_depth = self.flow.dominators, self.function.nodes, self.early, self.min_depth
        depth, reached = tree.depth, tree.first
        for index in order:
            if (pin := self.fixed[index]) is not None:
                early[index], min_depth[index] = pin, depth[pin]
                continue
            below = nodes[index].below
            block = ENTRY if below is None else below
            least = depth[block]
            for need in self.needs[index]:
                other = early[need]
                if reached[other] < 0 or (reached[block] >= 0 and depth[other] > depth[block]):
                    block = other
                least = max(least, min_depth[need] + (nodes[need].role is Role.TERMINATOR))
            allowed = [
                b for b in nodes[index].only_in or () if depth[b] >= least and tree.is_ancestor(block, b)
            ]
            if allowed:
                block, least = reduce(tree.common_ancestor, allowed), min(depth[b] for b in allowed)
            early[index], min_depth[index] = block, least

    def _schedule_late(self) -> None:
        tree, nodes = self.flow.dominators, self.function.nodes
        needed_in: list[int | None] = [None] * len(nodes)

        def demand(node: int, block: int) -> None:
            so_far = needed_in[node]
            if so_far != block and block in tree:
                needed_in[node] = block if so_far is None else tree.common_ancestor(so_far, block)

        for index, pin in enumerate(self.fixed):
            if pin is not None:
                self.late[index] = pin
                for need, block in self._demands(nodes[index], pin):
                    if self.fixed[need] is None:
                        demand(need, block)
        for index in reversed(self.order):
            if self.fixed[index] is not None:
                continue
            late = needed_in[index]
            if late is None and index in self._may_be_unbounded:
                self.unbounded.add(index)
                continue
            if late is None:
                late = self.fixed[index] = self._home_of_unused(index)
                self.settled.add(index)
            elif self._may_have_holes(index):
                while not self.allows(index, late) and tree.depth[late] > self.min_depth[index]:
                    late = tree.parent[late]
            self.late[index] = late
            for need in self.needs[index]:
                if self.fixed[need] is None:
                    demand(need, late)

    def _demands(self, node: Node, block: int) -> Iterator[tuple[int, int]]:
        """Each value that a pinned node waits for, with the block by whose end it has to exist."""
        tree = self.flow.dominators
        if block not in tree:
            return
        for pred, value in node.incoming:
            if isinstance(value, int):
                yield value, pred
        if node.role in _OPENS_BLOCK and block != ENTRY:
            block = tree.parent[block]
        for need in node.inputs + node.after:
            yield need, block

    def _home_of_unused(self, node: int) -> int:
        """Its given block if it can stay there, or else its earliest."""
        tree, given, early = self.flow.dominators, self.given[node], self.early[node]
        if given is not None and (
            given not in tree or (early not in tree and self.function.nodes[node].effects)
        ):
            return given  # an effect that went into dead code would never happen
        in_range = (
            given is not None and tree.is_ancestor(early, given) and tree.depth[given] >= self.min_depth[node]
        )
        if given is not None and in_range and self.allows(node, given):
            return given
        if tree.depth[early] >= self.min_depth[node] and self.allows(node, early):
            return early
        # The earliest block is closed to it, by a terminator or a loop: take the nearest that is not.
        subtree = tree.preorder[tree.first[early] : tree.last[early] + 1] if early in tree else []
        open_blocks = (b for b in subtree if tree.depth[b] >= self.min_depth[node] and self.allows(node, b))
        return min(open_blocks, key=tree.depth.__getitem__, default=early)
