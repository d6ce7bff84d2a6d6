"""Runs the passes, and runs them again with other choices where that removes an obstacle or saves code.

The first run keeps the given merges and decides nothing else. Each further run tries one `_Variant`:

1. A join that would take a wrapper may instead end a switch or a loop above it. That extends the
   construct as far as the join, and needs no --restructure.
2. A small block may be copied in place of a flag.
3. One wrapper may serve in place of many landings, the flow blocks that only end a selection.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice
from typing import NamedTuple

from declsched.analysis.flow import Flow
from declsched.engines.backend import Deadline
from declsched.ir.model import ENTRY, Dialect, Function, Role
from declsched.repairs.structurizer import kept_merges
from declsched.repairs.structurizer.branches import BranchOptions, BranchPass
from declsched.repairs.structurizer.cfg import Cfg, CfgView, ObstacleKind, Unfit
from declsched.repairs.structurizer.dead_code import settle_dead_code
from declsched.repairs.structurizer.entries import is_reducible, unify_entries
from declsched.repairs.structurizer.kept_merges import KeptMerges, MergeOperand
from declsched.repairs.structurizer.loops import LoopPass
from declsched.repairs.structurizer.reconvergence import Reconvergence
from declsched.repairs.structurizer.ssa_updater import SsaUpdater
from declsched.repairs.structurizer.values import Code
from declsched.repairs.subtrees import natural_headers

_ROUNDS_OF_EXTENDING = 5
_FARTHEST_EXTENSION = 64  # steps up the dominator tree
_LARGEST_COPY = 12  # instructions added, for all the copies of one block
_WORK_FOR_TRIALS = 20_000  # blocks and nodes, summed over the trials of one kind
_MOST_NESTED_LANDINGS = 200  # the nesting of constructs has a limit


@dataclass(frozen=True, slots=True)
class _Variant:
    extended: KeptMerges = field(default_factory=KeptMerges)
    copied: tuple[int, ...] = ()
    by_break: frozenset[int] = frozenset()
    is_lenient: bool = False


class _Attempt(NamedTuple):
    variant: _Variant
    cfg: Cfg
    view: CfgView  # as the branch pass saw it
    branches: BranchPass

    @property
    def obstacle_count(self) -> int:
        return len(self.cfg.obstacles)

    @property
    def blamed(self) -> set[int]:
        return {block for obstacle in self.cfg.obstacles for block in (obstacle.header, obstacle.block)}


class _Extension(NamedTuple):
    """The operand of a merge that could name a join."""

    operand: MergeOperand
    header: int


def may_reorder(function: Function, restructure: bool) -> bool:
    """Once a switch's targets may change, only its place in the list says which label a case has, unless
    there is an instruction to say so."""
    return not restructure or Dialect.EXPLICIT_CONTROL in function.dialect


class Structurizer:
    def __init__(
        self,
        code: Code,
        reconvergence: Reconvergence,
        distrusted: Collection[int],
        hosts: Collection[int],
        restructure: bool,
        deadline: Deadline,
    ) -> None:
        """It keeps the given merges where it can, but for those of the `distrusted` headers. The `hosts` get
        a selection merge even if they need none."""
        function = code.function
        self._code, self._function, self._restructure, self._deadline = code, function, restructure, deadline
        self._reconvergence = reconvergence
        self._given = kept_merges.as_given(function, distrusted)
        self._goes_round = natural_headers(Flow(function))
        selections = {merge.header for merge in function.merges if merge.continue_target is None}
        self._options = BranchOptions(
            reconvergence.dominates_an_operation,
            insisted=selections.union(hosts),
            may_reorder=may_reorder(function, restructure),
        )

    def propose(self, may_copy: bool) -> Iterator[Cfg]:
        """One CFG, or none if the given merges rule out the rest. If that has obstacles that may not be
        removed, a lenient one follows."""
        with suppress(Unfit):
            best = self._with_breaks()
            if self._restructure and best.cfg.obstacles:
                best = self._cheapest(best, may_copy)
            if self._restructure and (crowded := _landed_often(best, _MOST_NESTED_LANDINGS)):
                best = self._try(replace(best.variant, by_break=best.variant.by_break.union(crowded)))
            yield best.cfg
            if best.cfg.obstacles and not self._restructure:
                lenient = self._try(_Variant(best.variant.extended.apart_from(best.blamed), is_lenient=True))
                if not lenient.cfg.obstacles:
                    yield lenient.cfg

    def propose_plainly(self) -> Iterator[Cfg]:
        """With no attempt to save an instruction."""
        with suppress(Unfit):
            yield self._run(_Variant(), frozenset()).cfg

    def _try(self, variant: _Variant) -> _Attempt:
        """Which targets end a switch is known only afterwards, and knowing it spares their landings."""
        first = self._run(variant, variant.by_break)
        if first.branches.by_break.isdisjoint(first.branches.landed):
            return first
        second = self._run(variant, variant.by_break | first.branches.by_break)
        return second if second.obstacle_count <= first.obstacle_count else first

    def _run(self, variant: _Variant, by_break: frozenset[int]) -> _Attempt:
        self._deadline.enforce()
        cfg = Cfg(self._function, variant.copied)
        view = unify_entries(cfg)
        kept = kept_merges.feasible(variant.extended | self._given, cfg, view)
        if kept:
            kept, view = kept_merges.compatible(kept, cfg)
        if not is_reducible(view):
            raise Unfit
        LoopPass(cfg, view, kept, self._reconvergence).run()
        left = {header: block for header, block in kept.selections.items() if block not in cfg.named}
        kept, view = kept_merges.compatible(KeptMerges(left), cfg)
        options = self._options._replace(by_break=by_break, is_lenient=variant.is_lenient)
        branches = BranchPass(cfg, view, kept.selections, options)
        branches.run()
        settle_dead_code(cfg, may_cut=self._restructure)
        return _Attempt(variant, cfg, view, branches)

    # ---- Breaks that are there already ----

    def _with_breaks(self) -> _Attempt:
        best = self._extend_constructs(self._try(_Variant()))
        # Under maximal reconvergence even a dead edge makes a join, which a loop's header may be.
        is_strict = Dialect.MAXIMAL_RECONVERGENCE in self._function.dialect
        if (best.cfg.obstacles or is_strict) and (hollow := kept_merges.hollow_loops(self._function)):
            with suppress(Unfit):
                other = self._extend_constructs(self._try(_Variant(hollow)))
                is_as_good = other.obstacle_count == best.obstacle_count
                if other.obstacle_count < best.obstacle_count or (is_strict and is_as_good):
                    return other
        return best

    def _extend_constructs(self, best: _Attempt) -> _Attempt:
        """A join that wants a wrapper may instead end a switch or a loop above it, or be a continue target."""
        start, last = best.variant.extended, best
        tried: set[tuple[_Extension, int]] = set()
        chosen: dict[int, _Extension] = {}  # by join
        for _ in range(_ROUNDS_OF_EXTENDING):
            blamed = last.blamed
            chosen = {
                join: to for join, to in chosen.items() if join not in blamed and to.header not in blamed
            }
            if not self._choose_extensions(last, chosen, tried):
                break
            merges = start.copy()
            for join, extension in chosen.items():
                merges.table(extension.operand)[extension.header] = join
            try:
                last = self._try(_Variant(merges))
            except Unfit:
                break
            if last.obstacle_count < best.obstacle_count:
                best = last
        return best

    def _choose_extensions(
        self, last: _Attempt, chosen: dict[int, _Extension], tried: set[tuple[_Extension, int]]
    ) -> bool:
        """Gives each join that is in the way its next untried extension. Returns whether any had one."""
        taken, count = set(chosen.values()), len(tried)
        joins = {
            obstacle.block
            for obstacle in last.cfg.obstacles
            if obstacle.cause in (ObstacleKind.SKIP, ObstacleKind.BREAKS)
            and not last.cfg.is_flow_block(obstacle.block)
        }
        for join in sorted(joins, key=last.view.rank.__getitem__):
            for extension in self._extensions_to(join, last):
                if extension not in taken and (extension, join) not in tried:
                    tried.add((extension, join))
                    taken.add(chosen.setdefault(join, extension))
                    break
        return len(tried) > count

    def _extensions_to(self, join: int, last: _Attempt) -> Iterator[_Extension]:
        """The more natural come first: switches, then loops."""
        cfg, parent, child = last.cfg, last.view.tree.parent, join
        of_loops: list[_Extension] = []
        for _ in range(_FARTHEST_EXTENSION):
            header = parent[child]
            if header < 0:
                break
            loop = cfg.loop_at(header)
            is_inside = loop is None or child != loop.merge  # a switch that heads a loop ends within it
            if is_inside and header in last.branches.loose_switches and header not in self._given.selections:
                yield _Extension(MergeOperand.SELECTION_MERGE, header)
            if loop is not None:
                if not cfg.is_flow_block(header) and header not in self._given.loop_merges:
                    if is_inside:
                        of_loops.append(_Extension(MergeOperand.CONTINUE_TARGET, header))
                    if header not in self._goes_round or not self._restructure:
                        of_loops.append(_Extension(MergeOperand.LOOP_MERGE, header))
                if is_inside:
                    break
            child = header
        yield from of_loops

    # ---- The choice among wrappers, flags and copies ----

    def _price(self, attempt: _Attempt) -> int:
        return SsaUpdater(self._code, attempt.cfg).added_instructions

    def _cheapest(self, best: _Attempt, may_copy: bool) -> _Attempt:
        """Each trial changes one choice, and is kept if the function gets smaller. So copies never cost
        more than the flags that they replace, which are linear in number."""
        least, tried = self._price(best), set[int]()
        size = len(self._function.blocks) + len(self._function.nodes)

        def copies() -> Iterator[_Variant]:
            while may_copy and (block := self._next_to_copy(best, tried)) is not None:
                tried.add(block)
                yield replace(best.variant, copied=(*best.variant.copied, block))

        def wrappers() -> Iterator[_Variant]:
            for stop in _landed_often(best, 1):
                yield replace(best.variant, by_break=best.variant.by_break | {stop})

        for variants in (copies, wrappers):  # in this order, as copies change the numbers of the flow blocks
            for variant in islice(variants(), _WORK_FOR_TRIALS // size):
                with suppress(Unfit):
                    found = self._try(variant)
                    if (cost := self._price(found)) < least:
                        best, least = found, cost
        return best

    def _next_to_copy(self, best: _Attempt, tried: set[int]) -> int | None:
        """The smallest of the joins that have to do with an obstacle."""
        cfg, sizes = best.cfg, self._copiable
        states = {state for machine in cfg.machines for state in machine}
        near = {obstacle.block for obstacle in cfg.obstacles} | cfg.in_the_way | states
        if self._reconvergence.operations:
            near -= states  # a copy of an entry makes other loops of the cycle, with other trips
        costs = {}
        for block in (near & sizes.keys()) - tried:
            preds = cfg.direct_preds[block]
            cost = sizes[block] * (len(preds) - 1)
            if block not in preds and cfg.loop_at(block) is None and 0 < cost <= _LARGEST_COPY:
                costs[block] = cost
        return min(costs, key=lambda block: (costs[block], block), default=None)

    @cached_property
    def _copiable(self) -> dict[int, int]:
        """The blocks that may be copied, with the instructions that a copy takes."""
        function, homes = self._function, self._code.homes
        barred = {ENTRY, *self._reconvergence.operations}
        barred.update(block for merge in function.merges for block in (merge.header, *merge.operands))
        # Without a terminator to copy, nothing would say what the copy branches on.
        bare_branches = {index for index, block in enumerate(function.blocks) if len(block.succs) > 1}
        for index, node in enumerate(function.nodes):
            barred.update(homes[earlier] for earlier in node.after)
            if node.is_single or node.glued_to is not None or self._code.must_dominate_its_uses(index):
                barred.add(homes[index])
            if node.below is not None:
                barred.add(node.below)
            if node.role is Role.TERMINATOR:
                bare_branches.discard(homes[index])
        barred |= bare_branches
        return {block: 1 + len(body) for block, body in enumerate(self._code.bodies) if block not in barred}


def _landed_often(attempt: _Attempt, most: int) -> list[int]:
    """The joins that so many nested selections end in front of. One wrapper could serve them all."""
    return [stop for stop, count in Counter(attempt.branches.landed).most_common() if count > most]
