"""Gives each loop one exit, one latch and a continue target.

A loop's *core* is the blocks that can go round again. A *tail* is a subtree of the dominator tree that
hangs off the core, and is known by its root. Each tail either stays in the construct, where it has to end in
a return or a break, or comes after the merge block. Inner loops choose first.
"""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from functools import cached_property

from declsched.analysis.loops import Loops
from declsched.repairs.structurizer.cfg import Cause, Cfg, CfgView, Construct, ConstructKind, Edge, Obstacle
from declsched.repairs.structurizer.kept_merges import KeptMerges
from declsched.repairs.subtrees import frontiers, sequel


@dataclass(slots=True)
class _LoopConstruct:
    header: int
    level: set[int] = field(default_factory=set)  # its construct's blocks; a nested loop shows as its header
    edges: list[Edge] = field(default_factory=list)  # out of those blocks and those loops
    returning: list[int] = field(default_factory=list)  # those of them in which the function may end
    after: list[int] = field(default_factory=list)  # the tails that come after it
    exits: list[Edge] = field(
        default_factory=list
    )  # out of the construct, once they have passed its merge block
    breaks: list[Edge] = field(default_factory=list)
    flow_block: int | None = None  # where the breaks meet


class LoopPass:
    def __init__(
        self, cfg: Cfg, view: CfgView, merges: KeptMerges, convergent: Collection[int], may_flag: bool
    ) -> None:
        """`convergent` holds the blocks with an operation that can tell which invocations run it together."""
        self._cfg, self._view, self._kept, self._may_flag = cfg, view, merges, may_flag
        self._tree, self._loops = view.tree, Loops(view.preds, view.walk)
        self._convergent = sorted(view.tree.first[block] for block in convergent if block in view.tree)
        self._spoken_for = {block for _, block in merges.edges()}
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
        dead = (
            block for block in range(cfg.first_flow_block) if block not in self._tree and block not in named
        )
        return sorted((block for block in dead if not cfg.edges[block]), key=cfg.place.__getitem__)

    def run(self) -> None:
        for header in sorted(self._loops.headers, key=self._view.rank.__getitem__, reverse=True):
            loop = _LoopConstruct(header)
            tails = sorted(self._take_in(loop, [header], whole=False), key=self._view.rank.__getitem__)
            loop.after = self._tails_after(loop, tails)
            self._take_in(loop, [tail for tail in tails if tail not in loop.after], whole=True)
            self._close(loop)
            self._done[header] = loop
        targets = set(self._continues.values())
        for header, loop in self._done.items():
            self._cfg.declare(
                header,
                Construct(ConstructKind.LOOP, self._merge_block(loop, targets), self._continues[header]),
            )

    def _take_in(self, loop: _LoopConstruct, roots: list[int], whole: bool) -> list[int]:
        """Adds subtrees to the construct: `whole`, or up to the tails, which it returns."""
        tails, pending, after = [], roots, set(loop.after)
        while pending:
            block = pending.pop()
            if block in after:
                continue
            if not whole and not self._loops.contains(loop.header, block):
                tails.append(block)
                continue
            loop.level.add(block)
            nested = self._done.get(block)
            if nested.returning if nested else not self._view.succs[block]:
                loop.returning.append(block)
            loop.edges += self._cfg.edges[block] if nested is None else nested.exits
            pending += self._tree.children[block] if nested is None else nested.after
        return tails

    # ---- Where the loop ends ----

    def _tails_after(self, loop: _LoopConstruct, tails: list[int]) -> list[int]:
        if (kept := self._kept.loop_merges.get(loop.header)) in tails:
            return self._with_what_they_reach({kept}, tails)
        known = set(tails)
        leaks = {tail: self._frontiers[tail] - known for tail in tails}
        leaking = [tail for tail in tails if leaks[tail]]
        own_leaks = {edge.target for edge in loop.edges} - loop.level - known
        own_leaks -= {loop.header}
        free = [tail for tail in tails if tail not in self._spoken_for]
        if not own_leaks and not leaking:
            ends = [tail for tail in free if not self._frontiers[tail]]
            return (
                self._as_laid_out(loop, max(ends, key=lambda tail: self._merit(loop, tail))) if ends else []
            )
        if not own_leaks and len(leaking) == 1 and leaking[0] in free:
            after = self._with_what_they_reach(set(leaking), tails)
            if len(after) == 1:
                return self._as_laid_out(loop, after[0])
            if leaks[leaking[0]] & set(self._outer_loops(loop.header)):
                return after
        # Invocations should have come together again by the time that they run such a tail.
        wanted = {
            tail
            for tail in (free if self._may_flag else ())
            if self._holds_convergent(tail) and not self._stands_within(loop, tail)
        }
        if len(own_leaks.union(*leaks.values())) > 1:
            outer = self._loops.forest.parent[loop.header]
            wanted.update(
                tail
                for tail in leaking
                if tail in free
                and (
                    self._is_join(tail)
                    or len(leaks[tail]) > 1
                    or (outer >= 0 and self._loops.contains(outer, tail))
                )
            )
        return self._with_what_they_reach(wanted, tails)

    def _with_what_they_reach(self, wanted: set[int], tails: list[int]) -> list[int]:
        """`tails` is in reverse post-order."""
        for tail in tails:
            if tail in wanted:
                wanted |= self._frontiers[tail]
        return [tail for tail in tails if tail in wanted]

    def _outer_loops(self, header: int) -> Iterable[int]:
        while (header := self._loops.forest.parent[header]) >= 0:
            yield header
            yield self._kept.continues.get(header, header)

    def _merit(self, loop: _LoopConstruct, tail: int) -> tuple[int, ...]:
        """Where every tail returns, the one that looks most like the rest of the function comes after the loop."""
        size = self._tree.last[tail] - self._tree.first[tail]
        is_outside = not self._stands_within(loop, tail)
        return is_outside, self._holds_convergent(tail), self._is_join(tail), size, self._cfg.place[tail]

    def _as_laid_out(self, loop: _LoopConstruct, tail: int) -> list[int]:
        """A loop with one exit could end at any block from there on. Where an operation could tell, the
        layout decides: front ends put what stands before a `break` ahead of the latch."""
        if not self._holds_convergent(tail) or self._is_join(tail):
            return [tail]
        end: int | None = tail
        while end is not None and self._stands_within(loop, end):
            if end in self._done:
                end = next(iter(self._done[end].after), None)
            else:
                end = sequel(self._tree, self._view.succs, self._frontiers, end)
        if end is None or end in self._spoken_for:
            return [] if not self._frontiers[tail] and self._spares else [tail]
        return [end]

    def _stands_within(self, loop: _LoopConstruct, block: int) -> bool:
        place = self._cfg.place
        return place[block] < max(place[pred] for pred in self._view.preds[loop.header])

    def _is_join(self, block: int) -> bool:
        rank = self._view.rank
        return sum(rank[pred] < rank[block] for pred in self._view.preds[block]) > 1

    def _holds_convergent(self, root: int) -> bool:
        at = bisect_left(self._convergent, self._tree.first[root])
        return at < len(self._convergent) and self._convergent[at] <= self._tree.last[root]

    def _close(self, loop: _LoopConstruct) -> None:
        cfg = self._cfg
        loop.breaks = [edge for edge in loop.edges if edge.target not in loop.level]
        self._continues[loop.header] = self._continue_target(loop)
        if loop.breaks:
            loop.flow_block = cfg.gather(loop.breaks)
            why = Obstacle(Cause.EXITS, loop.header, loop.header)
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
        if loop.flow_block is None:
            if loop.after and loop.after[0] not in continue_targets:
                return loop.after[0]
            later = (spare for spare in self._spares if cfg.place[spare] > cfg.place[loop.header])
            if (spare := next(later, None)) is None:
                return cfg.add_flow_block()
            self._spares.remove(spare)
            return spare
        onward = [edge.target for edge in cfg.edges[loop.flow_block]]
        if len(onward) == 1 and onward == loop.after[:1] and onward[0] not in continue_targets:
            cfg.dissolve(loop.flow_block, loop.breaks)
            return onward[0]
        return loop.flow_block

    # ---- Where it goes round ----

    def _continue_target(self, loop: _LoopConstruct) -> int:
        cfg, header = self._cfg, loop.header
        back = [edge for edge in loop.edges if edge.target == header]
        latch = back[0].source
        is_fit = (
            all(edge.source == latch for edge in back)
            and latch in loop.level
            and latch not in self._done
            and not cfg.is_switch(latch)
            and latch not in self._kept.selections
            and all(edge.target == header or edge.target not in loop.level for edge in cfg.edges[latch])
        )
        kept = self._kept.continues.get(header)
        if kept is not None and kept in loop.level and self._only_goes_round(loop, kept, back, is_fit):
            if not is_fit:
                cfg.latches.add(cfg.gather(back))
            return kept
        if is_fit and (latch == header or latch not in self._spoken_for):
            return latch
        cfg.latches.add(flow_block := cfg.gather(back))
        return flow_block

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
