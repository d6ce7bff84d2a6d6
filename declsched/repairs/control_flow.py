"""Mends the merges: proposes all of them, has the rules judge, and searches only where that leaves a doubt."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from typing import NamedTuple

from declsched.analysis.flow import Flow
from declsched.engines.asp import Clingo
from declsched.ir.editor import Editor
from declsched.ir.model import Dialect, Function, Note, Outcome, Ref, Status, Violation
from declsched.repairs import window_search
from declsched.repairs.ambiguity import breakables_around, convergent_nodes, doubts
from declsched.repairs.building import build
from declsched.repairs.declaring import drop
from declsched.repairs.faults import NO_EDIT, Refusal, blocks_named, is_structural
from declsched.repairs.structurizer.cfg import Cause, Cfg
from declsched.repairs.structurizer.driver import Structurizer, may_reorder
from declsched.repairs.structurizer.ssa_updater import Code, SsaUpdater
from declsched.support.errors import InputError

_MOST_BLAMED_FOR_A_SEARCH = 24  # blocks; a window holds them all, and grounding it is cubic
_QUICK_LEVELS = 2  # of the search, where the proposal has shown that it is most likely in vain
_RESTRUCTURING = frozenset({"wrap", "add-flag", "copy-block", "drop-merge", "cut-dead-edge"})
_POINTER = "`repair --restructure` can do that"
_NO_MERGES = (
    "no merges and no splits make these branches structured; it would take other branches, or copied code"
)
_SURPLUS = "there are more merges than constructs, so it would take other branches, or dropping a merge"
_LOST_JOIN = "paths join at {}, and no merge can say so; `repair --restructure` declares every join"
_OBSTACLES = {
    Cause.ENTRIES: "the loop at {header} has more than one entry, {block} among them",
    Cause.EXITS: "the loop at {header} is left for {block} and for another block, but can end at only one",
    Cause.BREAKS: "the switch in {header} is left for {block} and for another block, but can end at only one",
    Cause.SKIP: "paths from {header} join at {block}, and one of them skips the end of an inner selection",
}


class Stages(NamedTuple):
    """What the stages before and after this one do."""

    editor: Callable[[], Editor]  # with the edits that come before any change of merges
    finish: Callable[[Editor], Outcome]  # has the violations, if the rules reject the result
    may_copy: bool  # the blocks' nodes are in their final order


class ControlFlow:
    def __init__(
        self,
        stages: Stages,
        faults: list[set[int]],
        violations: list[Violation],
        restructure: bool,
        solver: Clingo,
    ) -> None:
        """`faults` holds the blocks that each fault names."""
        self._stages, self._violations = stages, violations
        self._restructure, self._solver = restructure, solver
        start = stages.editor()
        self._function, self._homes, self._earlier_edits = start.function, start.homes, len(start.edits)
        self._blamed = set[int]().union(*faults)
        self._planner = window_search.Planner(
            self._function, Flow(self._function), faults, solver, may_reorder(self._function, restructure)
        )
        self._best: Outcome | None = None
        self._lost_joins: list[int] = []  # of the best
        self._blocked: Cfg | None = None  # a proposal that would take --restructure
        self._too_few: Cfg | None = None  # one that has no place for some given merge
        self._rejected: Outcome | None = None  # the first that the rules found fault with

    def run(self, proposes: bool = True) -> Iterator[Outcome]:
        """Yields ever better outcomes. `optimal` is about the edits of this stage."""
        is_structured = Dialect.STRUCTURED in self._function.dialect
        for ssa in self._proposals() if is_structured and proposes else ():
            yield from self._built(ssa)
            if self._best is not None and not self._lost_joins:
                break
        if self._best is not None and self._planner.best is None:
            return
        yield from self._search(is_thorough=proposes)
        if self._best is not None:
            yield from self._prove()
        elif self._restructure and not is_structured:
            yield self._without_blamed_merges()
        else:
            raise self._refusal()

    # ---- Proposing ----

    def _proposals(self) -> Iterator[SsaUpdater]:
        """Those that keep more of the given merges come first, and those of merges and splits alone."""
        code = Code(self._function, self._homes)
        headers = frozenset(merge.header for merge in self._function.merges)
        later: list[SsaUpdater] = []
        for distrusted in dict.fromkeys([frozenset[int](), headers & self._blamed]):
            for ssa in self._structurized(code, distrusted):
                if ssa.cfg.obstacles or ssa.copies:
                    later.append(ssa)
                else:
                    yield ssa
        yield from sorted(later, key=lambda each: each.added_instructions)
        if self._too_few is not None and self._best is None:
            yield from self._structurized(code, headers & self._blamed, self._spare_headers(self._too_few))
        if not self._restructure:
            return
        # Merges that broke no rule are in the edge: first those that the rules now blame, then all.
        if self._best is not None and self._best.result is not None:
            above = Flow(self._best.result).structural_dominators.parent
            yield from self._structurized(
                code, headers & self._blamed.union(above[join] for join in self._lost_joins)
            )
            return
        blamed = self._blamed | _blocks_in(self._rejected.violations if self._rejected else [])
        for distrusted in dict.fromkeys([headers & blamed, headers] if headers else []):
            yield from self._structurized(code, distrusted)
        last_resort = Structurizer(code, headers, (), self._restructure, self._solver.deadline)
        yield from (SsaUpdater(code, cfg) for cfg in last_resort.propose_plainly())

    def _spare_headers(self, cfg: Cfg) -> list[int]:
        """Branches near the faults that need no merge, but can take those that are left over."""
        function, flow, place = self._function, Flow(self._function), cfg.place
        surplus = len(function.merges) - sum(map(len, cfg.constructs.values()))
        taken = {
            block
            for block in flow.rpo
            for succ in flow.succs[block]
            if flow.dominators.is_ancestor(succ, block)
        }
        taken.update(cfg.constructs)
        spare = [block for block in flow.rpo if len(flow.succs[block]) > 1 and block not in taken]
        return sorted(spare, key=lambda block: abs(place[block] - place[min(self._blamed)]))[
            : max(surplus, 0)
        ]

    def _structurized(
        self, code: Code, distrusted: frozenset[int], hosts: Collection[int] = ()
    ) -> Iterator[SsaUpdater]:
        structurizer = Structurizer(code, distrusted, hosts, self._restructure, self._solver.deadline)
        # A block that lists no nodes may still stand for code, of any size and kind.
        may_copy = self._stages.may_copy and bool(self._function.nodes)
        for cfg in structurizer.propose(may_copy):
            if self._restructure or not cfg.obstacles:
                yield SsaUpdater(code, cfg)
            else:
                self._blocked = cfg

    def _built(self, ssa: SsaUpdater) -> Iterator[Outcome]:
        editor = self._stages.editor()
        chosen = build(ssa, editor, may_drop=self._restructure)
        if chosen is None:
            self._too_few = ssa.cfg
        else:
            yield from self._judged(editor, chosen, is_cheaper=False)

    def _judged(self, editor: Editor, chosen: list[int], is_cheaper: bool) -> Iterator[Outcome]:
        """Yields the result if the rules accept it and it is the best so far."""
        edits = editor.edits[self._earlier_edits :]
        try:
            outcome = self._stages.finish(editor)
        except InputError as beyond:  # the input was within the limits, so it is the repair that is not
            pointer = "" if self._restructure else "; `repair --restructure` may find a flatter form"
            raise Refusal(self._violations, f"with merges, {beyond.cause}{pointer}") from None
        result, planner = outcome.result, self._planner
        assert result is not None
        if outcome.violations:
            if not (any(map(is_structural, outcome.violations)) or self._restructure or self._best):
                raise Refusal(outcome.violations, NO_EDIT)
            self._rejected = self._rejected or outcome
            return
        flow = Flow(result)
        lost = planner.joins.lost_in(result, flow)
        if self._best is not None and len(lost) >= len(self._lost_joins):
            assert self._best.result is not None
            if (
                not is_cheaper
                or len(lost) > len(self._lost_joins)
                or _delays_reconvergence(result, self._best.result)
            ):
                return
        outcome.warnings += doubts(result, flow, chosen, lost)
        if lost:
            outcome.advice = _LOST_JOIN.format(result.spell_block(lost[0]))
        score = window_search.Score(len(lost), len(edits))
        if not _RESTRUCTURING.isdisjoint(edit.kind for edit in edits):
            planner.best = None  # there is no bound for such a repair to meet
        elif planner.best is not None:
            # A plan that the decoder could not carry out as cheaply as it counted must not come up again.
            planner.best = min(score, planner.best._replace(edits=planner.best.edits - 1))
        else:
            planner.best = score
        self._best, self._lost_joins = outcome, lost
        yield outcome

    # ---- Searching ----

    def _search(self, is_thorough: bool) -> Iterator[Outcome]:
        """Near the faults, a given merge may serve better than the proposal had it, or get round an obstacle."""
        is_near = _are_few(self._blamed)
        levels = None if is_thorough else 1
        if self._best is not None:
            levels = int(is_near and bool(self._function.merges or self._lost_joins))
        elif self._blocked and any(each.cause is Cause.ENTRIES for each in self._blocked.obstacles):
            levels = 0
        elif not is_near and self._rejected and _are_few(_blocks_in(self._rejected.violations)):
            raise Unfinished(self._rejected, self._refusal())
        elif self._blocked or self._too_few:
            levels = _QUICK_LEVELS * is_near
        for plan in self._planner.plans(levels):
            yield from self._followed(plan)

    def _followed(self, plan: window_search.Plan) -> Iterator[Outcome]:
        editor = self._stages.editor()
        return self._judged(editor, window_search.carry_out(plan, editor), is_cheaper=True)

    def _prove(self) -> Iterator[Outcome]:
        planner = self._planner
        while not planner.meets_bound:
            if not planner.can_search_everything:
                return
            if (cheaper := planner.cheaper_plan()) is None:
                break
            if (better := next(self._followed(cheaper), None)) is None:
                return
            yield better
        assert self._best is not None
        yield replace(self._best, status=Status.OPTIMAL)

    # ---- Giving up ----

    def _without_blamed_merges(self) -> Outcome:
        """Where control flow need not be structured, a merge is only a hint."""
        editor = self._stages.editor()
        drop(
            editor,
            [index for index, merge in enumerate(self._function.merges) if merge.header in self._blamed],
        )
        outcome = self._stages.finish(editor)
        if outcome.violations:
            raise Refusal(outcome.violations, NO_EDIT)
        return outcome

    def _refusal(self) -> Refusal:
        if self._restructure:
            return Refusal(self._rejected.violations if self._rejected else self._violations, NO_EDIT)
        if self._blocked is None:
            return Refusal(self._violations, f"{_SURPLUS if self._too_few else _NO_MERGES}. {_POINTER}")
        cfg, spell = self._blocked, self._function.spell_block
        obstacles = [
            (each.cause, cfg.code_of(each.header), cfg.code_of(each.block)) for each in cfg.obstacles
        ]
        cause, header, block = min(obstacles, key=lambda each: (each[0].value, cfg.place[each[2]]))
        reason = _OBSTACLES[cause].format(header=spell(header), block=spell(block))
        first, *others = self._violations
        first = replace(
            first,
            notes=(*first.notes, Note(f"{spell(block)} is in the way of a repair", Ref("block", block))),
        )
        return Refusal(
            [first, *others], f"{reason}. To structure that takes other branches, or copied code. {_POINTER}"
        )


class Unfinished(Exception):
    """The rules object to a part of a proposal. A search can go on from there, in windows around that part."""

    def __init__(self, outcome: Outcome, otherwise: Refusal) -> None:
        self.outcome, self.otherwise = outcome, otherwise


def _blocks_in(violations: list[Violation]) -> set[int]:
    return set[int]().union(*map(blocks_named, violations))


def _are_few(blamed: set[int]) -> bool:
    return len(blamed) <= _MOST_BLAMED_FOR_A_SEARCH


def _delays_reconvergence(result: Function, other: Function) -> bool:
    """Whether `result` has a convergent operation in more loops and switches. A loop whose merge block also
    ends a later `if` saves an edit, but runs all that lies between them as each invocation leaves."""
    depths = []
    for function in (result, other):
        flow = Flow(function)
        sensitive = convergent_nodes(function, flow)
        around = breakables_around(function, flow) if sensitive else []
        depths.append({node: len(around[block]) for node, block in sensitive.items()})
    return any(depth > depths[1].get(node, depth) for node, depth in depths[0].items())
