"""Runs the passes, and runs them again with other choices where that removes an obstacle or saves code."""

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
from declsched.ir.model import ENTRY, Dialect, Effect, Function, Role
from declsched.repairs.structurizer.branches import BranchOptions, BranchPass
from declsched.repairs.structurizer.cfg import Cause, Cfg, CfgView, ConstructKind, Unfit
from declsched.repairs.structurizer.dead_code import settle_dead_code
from declsched.repairs.structurizer.entries import is_reducible, unify_entries
from declsched.repairs.structurizer.kept_merges import (
    KeptMerges,
    as_given,
    compatible,
    feasible,
    hollow_loops,
)
from declsched.repairs.structurizer.loops import LoopPass
from declsched.repairs.structurizer.ssa_updater import Code, SsaUpdater

_ROUNDS_OF_STRETCHING = 5
_FARTHEST_STRETCH = 64  # steps up the dominator tree
_LARGEST_COPY = 12  # instructions added, for all the copies of one block
_WORK_FOR_TRIALS = 20_000  # blocks and nodes, summed over the trials of one kind
_MOST_NESTED_LANDINGS = 200  # the nesting of constructs has a limit


@dataclass(frozen=True, slots=True)
class _Variant:
    stretched: KeptMerges = field(default_factory=KeptMerges)
    copied: tuple[int, ...] = ()
    by_break: frozenset[int] = frozenset()
    is_lenient: bool = False


class _Try(NamedTuple):
    choices: _Variant
    cfg: Cfg
    view: CfgView  # as the branch pass saw it
    branches: BranchPass


def may_reorder(function: Function, restructure: bool) -> bool:
    """Once a switch's targets may change, only its place in the list says which label a case has, unless
    there is an instruction to say so."""
    return not restructure or Dialect.EXPLICIT_CONTROL in function.dialect


class Structurizer:
    def __init__(
        self,
        code: Code,
        distrusted: Collection[int],
        hosts: Collection[int],
        restructure: bool,
        deadline: Deadline,
    ) -> None:
        """It keeps the given merges where it can, but for those of the `distrusted` headers. The `hosts` get
        a selection merge even if they need none."""
        function, homes = code.function, code.homes
        self._code, self._function, self._restructure, self._deadline = code, function, restructure, deadline
        self._given = as_given(function, distrusted)
        self._convergent = {
            homes[index] for index, node in enumerate(function.nodes) if Effect.CONVERGENT in node.effects
        }
        self._goes_round = set(Flow(function).loops.headers)
        self._options = BranchOptions(
            insisted={merge.header for merge in function.merges if merge.continue_target is None}.union(
                hosts
            ),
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
                best = self._try(replace(best.choices, by_break=best.choices.by_break.union(crowded)))
            yield best.cfg
            if best.cfg.obstacles and not self._restructure:
                blamed = {block for each in best.cfg.obstacles for block in each[1:]}
                lenient = self._try(_Variant(best.choices.stretched.apart_from(blamed), is_lenient=True)).cfg
                yield from () if lenient.obstacles else (lenient,)

    def propose_plainly(self) -> Iterator[Cfg]:
        """With no attempt to save an instruction."""
        with suppress(Unfit):
            yield self._run(_Variant(), frozenset()).cfg

    def _try(self, choices: _Variant) -> _Try:
        """Which targets end a switch is known only afterwards, and knowing it spares their landings."""
        first = self._run(choices, choices.by_break)
        if first.branches.by_break.isdisjoint(first.branches.landed):
            return first
        second = self._run(choices, choices.by_break | first.branches.by_break)
        return second if len(second.cfg.obstacles) <= len(first.cfg.obstacles) else first

    def _run(self, choices: _Variant, by_break: frozenset[int]) -> _Try:
        self._deadline.enforce()
        cfg = Cfg(self._function, choices.copied)
        plain = unify_entries(cfg)
        merges = feasible(choices.stretched | self._given, cfg, plain)
        merges, view = compatible(merges, cfg) if any(merges.tables) else (merges, plain)
        if not is_reducible(view):
            raise Unfit
        LoopPass(cfg, view, merges, self._convergent, self._restructure).run()
        left = {header: block for header, block in merges.selections.items() if block not in cfg.named}
        merges, view = compatible(KeptMerges(left), cfg)
        options = self._options._replace(by_break=by_break, is_lenient=choices.is_lenient)
        branches = BranchPass(cfg, view, merges.selections, options)
        branches.run()
        settle_dead_code(cfg, may_cut=self._restructure)
        return _Try(choices, cfg, view, branches)

    # ---- Breaks that are there already ----

    def _with_breaks(self) -> _Try:
        best = self._stretch(self._try(_Variant()))
        # Under maximal reconvergence even a dead edge makes a join, which a loop's header may be.
        is_strict = Dialect.MAXIMAL_RECONVERGENCE in self._function.dialect
        if (best.cfg.obstacles or is_strict) and (hollow := hollow_loops(self._function)).continues:
            with suppress(Unfit):
                other = self._stretch(self._try(_Variant(hollow)))
                return other if len(other.cfg.obstacles) < len(best.cfg.obstacles) + is_strict else best
        return best

    def _stretch(self, best: _Try) -> _Try:
        """A join that wants a wrapper may instead end a switch or a loop above it, or be a continue target."""
        start, last, tried = best.choices.stretched, best, set[tuple[int, int, int]]()
        chosen: dict[int, tuple[int, int]] = {}  # for a join, the table of kept merges and the header
        for _ in range(_ROUNDS_OF_STRETCHING):
            obstacles, count = last.cfg.obstacles, len(tried)
            blamed = {block for obstacle in obstacles for block in obstacle[1:]}
            chosen = {join: merge for join, merge in chosen.items() if blamed.isdisjoint((join, merge[1]))}
            taken = set(chosen.values())
            joins = {
                each.block
                for each in obstacles
                if each.cause in (Cause.SKIP, Cause.BREAKS) and not last.cfg.is_flow_block(each.block)
            }
            for join in sorted(joins, key=last.view.rank.__getitem__):
                for merge in self._breaks_to(join, last):
                    if merge not in taken and (*merge, join) not in tried:
                        tried.add((*merge, join))
                        taken.add(chosen.setdefault(join, merge))
                        break
            if len(tried) == count:
                break
            merges = start | KeptMerges()
            for join, (table, header) in chosen.items():
                merges.tables[table][header] = join
            try:
                last = self._try(_Variant(merges))
            except Unfit:
                break
            best = min(best, last, key=lambda each: len(each.cfg.obstacles))
        return best

    def _breaks_to(self, join: int, last: _Try) -> Iterator[tuple[int, int]]:
        """Each is a table of `KeptMerges.tables` with a header. The more natural come first."""
        cfg, parent, child = last.cfg, last.view.tree.parent, join
        loops: list[tuple[int, int]] = []
        for _ in range(_FARTHEST_STRETCH):
            header = parent[child]
            if header < 0:
                break
            if header in last.branches.loose_switches and header not in self._given.selections:
                yield 2, header
            loop = next(
                (
                    construct
                    for construct in cfg.constructs.get(header, ())
                    if construct.kind is ConstructKind.LOOP
                ),
                None,
            )
            if loop is not None:
                is_inside = child != loop.merge
                is_hollow = header not in self._goes_round
                # Code that a loop takes in runs before the invocations have come together again.
                is_harmless = (
                    is_inside or not self._convergent or cfg.place[child] < cfg.place[loop.operands[1]]
                )
                if not cfg.is_flow_block(header) and header not in self._given.loop_merges:
                    loops += [(1, header)] * is_inside
                    loops += [(0, header)] * (is_hollow or (is_harmless and not self._restructure))
                if is_inside:
                    break
            child = header
        yield from loops

    # ---- The choice among wrappers, flags and copies ----

    def _price(self, each: _Try) -> int:
        return SsaUpdater(self._code, each.cfg).added_instructions

    def _cheapest(self, best: _Try, may_copy: bool) -> _Try:
        """Each trial changes one choice, and is kept if the function gets smaller. So copies never cost
        more than the flags that they replace, which are linear in number."""
        least, tried = self._price(best), set[int]()
        size = len(self._function.blocks) + len(self._function.nodes)

        def copies() -> Iterator[_Variant]:
            while may_copy and (block := self._next_to_copy(best, tried)) is not None:
                tried.add(block)
                yield replace(best.choices, copied=(*best.choices.copied, block))

        def wrappers() -> Iterator[_Variant]:
            for stop in _landed_often(best, 1):
                yield replace(best.choices, by_break=best.choices.by_break | {stop})

        for kind in (copies, wrappers):  # in this order, because copies change the numbers of the flow blocks
            for choices in islice(kind(), _WORK_FOR_TRIALS // size):
                with suppress(Unfit):
                    found = self._try(choices)
                    if (cost := self._price(found)) < least:
                        best, least = found, cost
        return best

    def _next_to_copy(self, best: _Try, tried: set[int]) -> int | None:
        """The smallest of the joins that have to do with an obstacle."""
        cfg, sizes = best.cfg, self._copiable
        entries = {each.header for each in cfg.obstacles if each.cause is Cause.ENTRIES}
        near = ({each.block for each in cfg.obstacles} | cfg.in_the_way | entries) - tried
        costs = {
            block: sizes[block] * (len(cfg.direct_preds[block]) - 1)
            for block in near & sizes.keys()
            if block not in cfg.direct_preds[block]
            and all(construct.kind is not ConstructKind.LOOP for construct in cfg.constructs.get(block, ()))
        }
        fit = (block for block, cost in costs.items() if 0 < cost <= _LARGEST_COPY)
        return min(fit, key=lambda block: (costs[block], block), default=None)

    @cached_property
    def _copiable(self) -> dict[int, int]:
        """The blocks that may be copied, with the instructions that a copy takes."""
        function, homes = self._function, self._code.homes
        assert function.schedule is not None
        barred = {ENTRY, *self._convergent}
        barred.update(block for merge in function.merges for block in (merge.header, *merge.operands))
        branching = {block for block, each in enumerate(function.blocks) if len(each.succs) > 1}
        for index, node in enumerate(function.nodes):
            barred.update(homes[earlier] for earlier in node.after)
            barred.update([homes[index]] if node.is_single or node.glued_to is not None else ())
            barred.update(() if node.below is None else (node.below,))
            branching.difference_update([homes[index]] if node.role is Role.TERMINATOR else ())
        # Without a terminator to copy, nothing would say what the copy branches on.
        return {
            block: 1 + sum(function.nodes[node].role is not Role.PHI for node in nodes)
            for block, nodes in enumerate(function.schedule.order)
            if block not in barred and block not in branching
        }


def _landed_often(each: _Try, most: int) -> list[int]:
    """The joins that so many nested selections end in front of. One wrapper could serve them all."""
    return [stop for stop, count in Counter(each.branches.landed).most_common() if count > most]
