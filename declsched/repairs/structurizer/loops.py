"""Gives each loop one exit, one latch and a continue target.

A loop's *core* is the blocks that can go round again. A *tail* is a subtree of the dominator tree that
hangs off the core, and is known by its root. Each tail either stays in the construct, where it has to end in
a return or a break, or comes after the merge block. Inner loops choose first.

The choice keeps the number of exits low, since more than one takes a flag. But what stays in the construct
runs as each invocation leaves, so a convergent operation that follows the loop comes after it at any price.
"""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property

from declsched.analysis.loops import Loops
from declsched.repairs.structurizer.cfg import (
    Cfg,
    CfgView,
    Construct,
    ConstructKind,
    Edge,
    Obstacle,
    ObstacleKind,
)
from declsched.repairs.structurizer.kept_merges import KeptMerges
from declsched.repairs.structurizer.reconvergence import Reconvergence
from declsched.repairs.subtrees import frontiers, sequel, with_what_they_reach


@dataclass(slots=True)
class _LoopConstruct:
    header: int
    level: set[int] = field(default_factory=set)  # its construct's blocks; a nested loop shows as its header
    edges: list[Edge] = field(default_factory=list)  # out of those blocks and those loops
    returning: list[int] = field(default_factory=list)  # those of them in which the function may end
    after: list[int] = field(default_factory=list)  # the roots of the subtrees that come after it
    breaks: list[Edge] = field(default_factory=list)
    flow_block: int | None = None  # where the breaks meet
    exits: list[Edge] = field(default_factory=list)  # the edges on from there


class LoopPass:
    def __init__(self, cfg: Cfg, view: CfgView, kept: KeptMerges, reconvergence: Reconvergence) -> None:
        self._cfg, self._view, self._kept, self._reconvergence = cfg, view, kept, reconvergence
        self._tree, self._loops = view.tree, Loops(view.preds, view.walk)
        self._convergent = sorted(
            view.tree.first[block] for block in reconvergence.operations if block in view.tree
        )
        self._spoken_for = {block for _, block in kept.edges()}
        self._done: dict[int, _LoopConstruct] = {}
        self._continues: dict[int, int] = {}
        self._left: dict[Edge, int] = {}  # for an edge out of a loop that is done, its header

    @cached_property
    def _frontiers(self) -> list[set[int]]:
        return frontiers(self._tree, self._view.preds)

    @cached_property
    def _spares(self) -> list[int]:
        """Dead blocks that lead nowhere were most likely put there as merge blocks."""
        cfg = self._cfg
        named = {block for merge in cfg.function.merges for block in merge.operands}
        ends = (block for block in range(cfg.first_flow_block) if not cfg.edges[block])
        spares = (block for block in ends if block not in self._tree and block not in named)
        return sorted(spares, key=cfg.place.__getitem__)

    def run(self) -> None:
        for header in sorted(self._loops.headers, key=self._view.rank.__getitem__, reverse=True):
            loop = _LoopConstruct(header)
            tails = sorted(self._take_in(loop, [header], whole=False), key=self._view.rank.__getitem__)
            cause = self._choose_end(loop, tails)
            self._take_in(loop, tails, whole=True)
            self._close(loop, cause)
            self._done[header] = loop
        targets = set(self._continues.values())
        for header, loop in self._done.items():
            merge = self._merge_block(loop, targets)
            self._cfg.declare(header, Construct(ConstructKind.LOOP, merge, self._continues[header]))

    def _take_in(self, loop: _LoopConstruct, roots: list[int], whole: bool) -> list[int]:
        """Adds subtrees to the construct: `whole`, or up to the tails, which it returns."""
        tails, pending, after = [], roots.copy(), set(loop.after)
        while pending:
            block = pending.pop()
            if block in after:
                continue
            if not whole and not self._loops.contains(loop.header, block):
                tails.append(block)
                continue
            loop.level.add(block)
            nested = self._done.get(block)
            may_return = bool(nested.returning) if nested else not self._view.succs[block]
            if may_return:
                loop.returning.append(block)
            loop.edges += nested.exits if nested else self._cfg.edges[block]
            pending += self._children(block)
        return tails

    def _children(self, block: int) -> list[int]:
        """In the dominator tree, with each loop that is done as one block."""
        return self._done[block].after if block in self._done else self._tree.children[block]

    # ---- Where the loop ends ----

    def _choose_end(self, loop: _LoopConstruct, tails: list[int]) -> ObstacleKind:
        """Sets `loop.after`. Returns what is to blame, should the loop have several exits."""
        kept = self._kept.loop_merges.get(loop.header)
        loop.after = self._reached_from(loop, [kept]) if kept in tails else self._cheapest_end(loop, tails)
        if not self._convergent or (kept in tails and self._is_declared(loop.header, kept)):
            return ObstacleKind.EXITS
        following = self._convergent_code_after(loop, tails)
        after = set(loop.after)
        if all(root in after or self._is_below(root, after) for root in following):
            return ObstacleKind.EXITS
        if kept in tails:
            following.append(kept)
        loop.after = self._reached_from(loop, following)
        if len(loop.after) > 1 or self._leaks_of(loop.after[0], tails) != self._all_leaks(loop, tails):
            loop.after = self._reached_from(loop, [*following, *self._costly_to_take_in(loop, tails)])
        return ObstacleKind.CONVERGENCE

    def _is_below(self, block: int, roots: Iterable[int]) -> bool:
        return any(self._tree.is_ancestor(root, block) for root in roots)

    def _is_declared(self, header: int, merge: int) -> bool:
        return self._reconvergence.declared_ends.get(header) == merge

    def _convergent_code_after(self, loop: _LoopConstruct, tails: list[int]) -> list[int]:
        """The highest blocks that follow the loop in the input, and dominate a convergent operation."""
        if not self._cfg.is_flow_block(loop.header) and not self._is_input_loop(loop.header):
            return []
        following, pending = [], tails.copy()
        while pending:
            block = pending.pop()
            if not self._holds_convergent(block):
                continue
            if self._stays_inside(loop, block):
                pending += self._children(block)
            else:
                following.append(block)
        return following

    def _is_input_loop(self, header: int) -> bool:
        return self._reconvergence.is_loop(self._cfg.model[header])

    def _stays_inside(self, loop: _LoopConstruct, block: int) -> bool:
        if self._cfg.is_flow_block(loop.header) or self._cfg.is_flow_block(block):
            return False
        return self._reconvergence.stays_inside(self._cfg.model[loop.header], self._cfg.model[block])

    def _leaks_of(self, root: int, tails: Iterable[int]) -> set[int]:
        """Where control goes from a subtree, other than to the tails."""
        return self._frontiers[root].difference(tails)

    def _own_leaks(self, loop: _LoopConstruct, tails: Iterable[int]) -> set[int]:
        """Where control goes from the core, other than to the tails."""
        return {edge.target for edge in loop.edges}.difference(loop.level, tails)

    def _all_leaks(self, loop: _LoopConstruct, tails: list[int]) -> set[int]:
        leaving = set[int]().union(*(self._frontiers[tail] for tail in tails))
        return self._own_leaks(loop, tails) | leaving.difference(tails)

    def _cheapest_end(self, loop: _LoopConstruct, tails: list[int]) -> list[int]:
        """What should come after the loop for it to have few exits."""
        known = set(tails)
        leaking = [tail for tail in tails if not self._frontiers[tail] <= known]
        leaves_directly = bool(self._own_leaks(loop, tails))
        if not leaves_directly and not leaking:
            ends = [tail for tail in tails if tail not in self._spoken_for and not self._frontiers[tail]]
            if not ends:
                return []
            return self._as_laid_out(loop, max(ends, key=lambda tail: self._merit(loop, tail)))
        if not leaves_directly and len(leaking) == 1 and leaking[0] not in self._spoken_for:
            after = self._reached_from(loop, leaking)
            if len(after) == 1:
                return self._as_laid_out(loop, after[0])
            if not self._frontiers[leaking[0]].isdisjoint(self._outer_loops(loop.header)):
                return after
        if len(self._all_leaks(loop, tails)) > 1:
            return self._reached_from(loop, self._costly_to_take_in(loop, tails))
        return []

    def _costly_to_take_in(self, loop: _LoopConstruct, tails: list[int]) -> list[int]:
        """Where a flag is due in any case: the tails that would add to it, or that go on with an outer loop."""
        known, outer, costly = set(tails), self._loops.forest.parent[loop.header], []
        for tail in tails:
            leaks = self._frontiers[tail] - known
            if not leaks or tail in self._spoken_for:
                continue
            if (
                self._view.is_join(tail)
                or len(leaks) > 1
                or (outer >= 0 and self._loops.contains(outer, tail))
            ):
                costly.append(tail)
        return costly

    def _reached_from(self, loop: _LoopConstruct, roots: Iterable[int]) -> list[int]:
        reached = with_what_they_reach(self._tree, self._frontiers, loop.header, roots)
        return sorted(reached, key=self._view.rank.__getitem__)

    def _outer_loops(self, header: int) -> Iterable[int]:
        while (header := self._loops.forest.parent[header]) >= 0:
            yield header
            yield self._kept.continues.get(header, header)

    def _merit(self, loop: _LoopConstruct, tail: int) -> tuple[int, ...]:
        """Where every tail returns, the one that looks most like the rest of the function comes after the loop."""
        size = self._tree.last[tail] - self._tree.first[tail]
        is_outside = not self._is_ahead_of_latch(loop, tail)
        return is_outside, self._holds_convergent(tail), self._view.is_join(tail), size, self._cfg.place[tail]

    def _as_laid_out(self, loop: _LoopConstruct, tail: int) -> list[int]:
        """A loop with one exit could end at any block from there on. Where an operation could tell, the
        layout decides: front ends put what stands before a `break` ahead of the latch."""
        if not self._holds_convergent(tail) or self._view.is_join(tail):
            return [tail]
        end: int | None = tail
        while end is not None and self._is_ahead_of_latch(loop, end):
            if end in self._done:
                end = next(iter(self._done[end].after), None)
            else:
                end = sequel(self._tree, self._view.succs, self._frontiers, end)
        if end is None or end in self._spoken_for:
            return [] if not self._frontiers[tail] and self._spares else [tail]
        return [end]

    def _is_ahead_of_latch(self, loop: _LoopConstruct, block: int) -> bool:
        place = self._cfg.place
        return place[block] < max(place[pred] for pred in self._view.preds[loop.header])

    def _holds_convergent(self, root: int) -> bool:
        at = bisect_left(self._convergent, self._tree.first[root])
        return at < len(self._convergent) and self._convergent[at] <= self._tree.last[root]

    def _close(self, loop: _LoopConstruct, cause: ObstacleKind) -> None:
        cfg = self._cfg
        loop.breaks = [edge for edge in loop.edges if edge.target not in loop.level]
        self._continues[loop.header] = self._continue_target(loop)
        if loop.breaks:
            loop.flow_block = cfg.gather(loop.breaks)
            why = Obstacle(cause, loop.header, loop.header)
            loop.exits = cfg.add_tests(loop.flow_block, lambda stops: self._farthest(loop, stops), why)
            self._left.update(dict.fromkeys(loop.exits, loop.header))

    def _farthest(self, loop: _LoopConstruct, stops: list[int]) -> list[int]:
        """Those outside the next loop go together, as they will share a break there."""
        outer, rank = self._loops.forest.parent[loop.header], self._view.rank
        beyond = [stop for stop in stops if outer >= 0 and not self._loops.contains(outer, stop)]
        if 0 < len(beyond) < len(stops):
            return beyond
        return [max(stops, key=lambda stop: (rank[stop] < rank[loop.header], rank[stop]))]

    def _merge_block(self, loop: _LoopConstruct, continue_targets: set[int]) -> int:
        cfg = self._cfg
        first_after = loop.after[0] if loop.after and loop.after[0] not in continue_targets else None
        if loop.flow_block is not None:
            if first_after is None or [edge.target for edge in cfg.edges[loop.flow_block]] != [first_after]:
                return loop.flow_block
            cfg.dissolve(loop.flow_block, loop.breaks)
        if first_after is not None:
            return first_after
        later = (spare for spare in self._spares if cfg.place[spare] > cfg.place[loop.header])
        if (spare := next(later, None)) is None:
            return cfg.add_flow_block()
        self._spares.remove(spare)
        return spare

    # ---- Where it goes round ----

    def _continue_target(self, loop: _LoopConstruct) -> int:
        cfg, header = self._cfg, loop.header
        back = [edge for edge in loop.edges if edge.target == header]
        latch = back[0].source
        has_latch = all(edge.source == latch for edge in back) and self._may_be_latch(loop, latch)
        kept = self._kept.continues.get(header)
        if kept is not None and kept in loop.level and self._only_goes_round(loop, kept, back, has_latch):
            if not has_latch:
                cfg.latches.add(cfg.gather(back))
            return kept
        if has_latch and (latch == header or latch not in self._spoken_for):
            return latch
        cfg.latches.add(new_latch := cfg.gather(back))
        return new_latch

    def _may_be_latch(self, loop: _LoopConstruct, block: int) -> bool:
        """A back-edge block heads no construct, and otherwise only breaks."""
        if block not in loop.level or block in self._done or block in self._kept.selections:
            return False
        targets = (edge.target for edge in self._cfg.edges[block])
        only_breaks = all(target == loop.header or target not in loop.level for target in targets)
        return only_breaks and not self._cfg.is_switch(block)

    def _only_goes_round(self, loop: _LoopConstruct, target: int, back: list[Edge], may_break: bool) -> bool:
        """Whether all that `target` dominates ends in a back edge, as a continue construct has to."""
        tree, latch = self._tree, back[0].source

        def is_under(edge: Edge) -> bool:
            return tree.is_ancestor(target, self._left.get(edge, edge.source))

        def stays(edge: Edge) -> bool:
            if edge.target not in loop.level:
                return may_break and edge.source == latch
            return edge.target == loop.header or tree.is_ancestor(target, edge.target)

        return (
            all(map(is_under, back))
            and all(map(stays, filter(is_under, loop.edges)))
            and not any(tree.is_ancestor(target, block) for block in loop.returning)
        )
