"""Mends the merges: proposes all of them, has the rules judge, and searches only where that leaves a doubt.

1. The structurizer makes proposals, those that keep the most of the input first.
2. The window search looks near the faults, for a repair where there is none, or for a cheaper one.
3. A small function is searched whole, to prove that no repair is cheaper.

A candidate from any of them counts only if the rules accept it, and if it keeps who runs each convergent
operation together (structurizer/reconvergence.py).
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from typing import NamedTuple

from declsched.analysis.flow import Flow
from declsched.engines.asp import Clingo
from declsched.ir.editor import Editor
from declsched.ir.model import Dialect, Function, Note, Outcome, Ref, Status, Violation
from declsched.repairs import window_search
from declsched.repairs.ambiguity import doubts
from declsched.repairs.building import build
from declsched.repairs.declaring import drop
from declsched.repairs.faults import NO_EDIT, Refusal, blocks_named, is_structural
from declsched.repairs.structurizer.cfg import Cfg, ObstacleKind
from declsched.repairs.structurizer.driver import Structurizer, may_reorder
from declsched.repairs.structurizer.reconvergence import Reconvergence, loops_around
from declsched.repairs.structurizer.ssa_updater import SsaUpdater
from declsched.repairs.structurizer.values import Code
from declsched.repairs.subtrees import natural_headers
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
_STRANDED = (
    "{} would have to reach its use through a phi, which its type does not allow, and it cannot be made "
    "again there. Define it in the block that uses it, or ahead of the branches that need structuring"
)
_OBSTACLES = {
    ObstacleKind.ENTRIES: "the loop at {header} has more than one entry, {block} among them",
    ObstacleKind.EXITS: "the loop at {header} is left for {block} and for another block, but can end at only one",
    ObstacleKind.CONVERGENCE: (
        "the loop at {header} is left for {block} and for another block, but can end at only one, "
        "and may not take in the convergent operation that follows it"
    ),
    ObstacleKind.BREAKS: "the switch in {header} is left for {block} and for another block, but can end at only one",
    ObstacleKind.SKIP: "paths from {header} join at {block}, and one of them skips the end of an inner selection",
}


class Stages(NamedTuple):
    """What the stages before and after this one do."""

    editor: Callable[[], Editor]  # with the edits that come before any change of merges
    finish: Callable[[Editor], Outcome]  # has the violations, if the rules reject the result
    may_copy: bool  # the blocks' nodes are in their final order


class Unfinished(Exception):
    """The rules object to a part of a proposal. A search can go on from there, in windows around that part."""

    def __init__(self, outcome: Outcome, otherwise: Refusal, reconvergence: Reconvergence) -> None:
        self.outcome, self.otherwise, self.reconvergence = outcome, otherwise, reconvergence


class ControlFlow:
    def __init__(
        self,
        stages: Stages,
        faults: list[set[int]],
        violations: list[Violation],
        restructure: bool,
        solver: Clingo,
        resumed: Reconvergence | None,
    ) -> None:
        """`faults` holds the blocks that each fault names. `resumed` is about the input, if the function
        is an `Unfinished` proposal."""
        self._stages, self._violations = stages, violations
        self._restructure, self._solver, self._is_resumed = restructure, solver, resumed is not None
        start = stages.editor()
        self._function, self._homes, self._earlier_edits = start.function, start.homes, len(start.edits)
        self._blamed = set[int]().union(*faults)
        self._reconvergence = resumed or Reconvergence(self._function, self._homes, self._blamed)
        self._planner = window_search.Planner(
            self._function, Flow(self._function), faults, solver, may_reorder(self._function, restructure)
        )
        self._best: Outcome | None = None
        self._lost_joins: list[int] = []  # of the best
        self._blocked: Cfg | None = None  # a proposal that would take --restructure
        self._too_few: Cfg | None = None  # one that has no place for some given merge
        self._rejected: Outcome | None = None  # the first that the rules found fault with
        self._diverging: str | None = None  # how the first valid one changed who runs an operation together
        self._stranded: int | None = None  # a value that some proposal could not bring to its use

    def run(self) -> Iterator[Outcome]:
        """Yields ever better outcomes. `optimal` is about the edits of this stage."""
        is_structured = Dialect.STRUCTURED in self._function.dialect
        for proposal in self._proposals() if is_structured and not self._is_resumed else ():
            yield from self._built(proposal)
            if self._best is not None and not self._lost_joins:
                break
        if self._best is not None and self._planner.best is None:
            return
        for plan in self._planner.plans(self._levels_to_search()):
            yield from self._followed(plan)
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
            for proposal in self._structurized(code, distrusted):
                if proposal.cfg.obstacles or proposal.copies:
                    later.append(proposal)
                else:
                    yield proposal
        yield from sorted(later, key=lambda proposal: proposal.added_instructions)
        if self._too_few is not None and self._best is None:
            yield from self._structurized(code, headers & self._blamed, self._spare_headers(self._too_few))
        if self._restructure:
            yield from self._proposals_past_intact_merges(code, headers)

    def _proposals_past_intact_merges(self, code: Code, headers: frozenset[int]) -> Iterator[SsaUpdater]:
        """Merges that broke no rule are in the way: first those that the rules now blame, then all."""
        if self._best is not None and self._best.result is not None:
            above = Flow(self._best.result).structural_dominators.parent
            blamed = self._blamed.union(above[join] for join in self._lost_joins)
            yield from self._structurized(code, headers & blamed)
            return
        blamed = self._blamed | _blocks_in(self._rejected.violations if self._rejected else [])
        for distrusted in dict.fromkeys([headers & blamed, headers] if headers else []):
            yield from self._structurized(code, distrusted)
        for cfg in self._structurizer(code, headers, ()).propose_plainly():
            yield from self._in_ssa(code, cfg)

    def _spare_headers(self, cfg: Cfg) -> list[int]:
        """Branches near the faults that need no merge, but can take those that are left over."""
        flow, fault = Flow(self._function), cfg.place[min(self._blamed)]
        surplus = len(self._function.merges) - sum(map(len, cfg.constructs.values()))
        taken = natural_headers(flow).union(cfg.constructs)
        spare = [block for block in flow.rpo if len(flow.succs[block]) > 1 and block not in taken]
        spare.sort(key=lambda block: abs(cfg.place[block] - fault))
        return spare[: max(surplus, 0)]

    def _structurizer(self, code: Code, distrusted: frozenset[int], hosts: Collection[int]) -> Structurizer:
        return Structurizer(
            code, self._reconvergence, distrusted, hosts, self._restructure, self._solver.deadline
        )

    def _structurized(
        self, code: Code, distrusted: frozenset[int], hosts: Collection[int] = ()
    ) -> Iterator[SsaUpdater]:
        # A block that lists no nodes may still stand for code, of any size and kind.
        may_copy = self._stages.may_copy and bool(self._function.nodes)
        for cfg in self._structurizer(code, distrusted, hosts).propose(may_copy):
            if self._restructure or not cfg.obstacles:
                yield from self._in_ssa(code, cfg)
            else:
                self._blocked = cfg

    def _in_ssa(self, code: Code | None, cfg: Cfg) -> Iterator[SsaUpdater]:
        """Yields nothing if some value can be brought to its use in no way."""
        while code is not None:
            proposal = SsaUpdater(code, cfg)
            if not proposal.stranded:
                yield proposal
                return
            self._stranded = min(proposal.stranded)
            code = code.with_users_hoisted(proposal.stranded)

    def _built(self, proposal: SsaUpdater) -> Iterator[Outcome]:
        editor = self._stages.editor()
        if build(proposal, editor, may_drop=self._restructure):
            yield from self._judged(editor, is_searched=False)
        else:
            self._too_few = proposal.cfg

    # ---- Judging ----

    def _judged(self, editor: Editor, is_searched: bool) -> Iterator[Outcome]:
        """Yields the result if it may be written, and is the best so far."""
        edits = editor.edits[self._earlier_edits :]
        outcome = self._accepted(editor)
        if outcome is None:
            return
        result, planner = outcome.result, self._planner
        assert result is not None
        flow = Flow(result)
        # Under --restructure, a proposal goes past an intact merge only where nothing else will do.
        keeps_intact_loops = is_searched or not self._restructure
        if fault := self._reconvergence.fault_in(result, flow, keeps_intact_loops):
            self._diverging = self._diverging or fault
            return
        lost = planner.joins.lost_in(result, flow)
        if not self._is_better(result, len(lost), is_searched):
            return
        outcome.warnings += doubts(result, flow, self._reconvergence)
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

    def _accepted(self, editor: Editor) -> Outcome | None:
        """The outcome, if the rules accept it."""
        try:
            outcome = self._stages.finish(editor)
        except InputError as beyond:  # the input was within the limits, so it is the repair that is not
            pointer = "" if self._restructure else "; `repair --restructure` may find a flatter form"
            raise Refusal(self._violations, f"with merges, {beyond.cause}{pointer}") from None
        if not outcome.violations:
            return outcome
        if not (any(map(is_structural, outcome.violations)) or self._restructure or self._best):
            raise Refusal(outcome.violations, NO_EDIT)
        self._rejected = self._rejected or outcome
        return None

    def _is_better(self, result: Function, lost_joins: int, has_fewer_edits: bool) -> bool:
        """To save an edit is no reason to put a convergent operation in other loops."""
        if self._best is None or lost_joins < len(self._lost_joins):
            return True
        if lost_joins > len(self._lost_joins) or not has_fewer_edits:
            return False
        assert self._best.result is not None
        return self._loop_depths(result) == self._loop_depths(self._best.result)

    def _loop_depths(self, result: Function) -> list[int]:
        """Of the convergent operations."""
        if not self._reconvergence.operations:
            return []
        assert result.schedule is not None
        around, homes = loops_around(result, Flow(result)), result.schedule.homes(len(result.nodes))
        blocks = (homes[node] for node in self._reconvergence.operations.values())
        return [len(around[block]) for block in blocks if block is not None]

    # ---- Searching ----

    def _levels_to_search(self) -> int | None:
        """Near the faults, a given merge may serve better than the proposal had it, or get round an obstacle.

        None is for as many levels as it takes.
        """
        is_near = _are_few(self._blamed)
        if self._best is not None:
            return int(is_near and bool(self._function.merges or self._lost_joins))
        if self._stranded is not None or (self._blocked and self._blocked.machines):
            return 0
        if not is_near and self._rejected and _are_few(_blocks_in(self._rejected.violations)):
            raise Unfinished(self._rejected, self._refusal(), self._reconvergence)
        if self._blocked or self._too_few or self._diverging:
            return _QUICK_LEVELS if is_near else 0
        return 1 if self._is_resumed else None

    def _followed(self, plan: window_search.Plan) -> Iterator[Outcome]:
        editor = self._stages.editor()
        window_search.carry_out(plan, editor)
        return self._judged(editor, is_searched=True)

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
        editor, merges = self._stages.editor(), self._function.merges
        drop(editor, [index for index, merge in enumerate(merges) if merge.header in self._blamed])
        outcome = self._stages.finish(editor)
        if outcome.violations:
            raise Refusal(outcome.violations, NO_EDIT)
        return outcome

    def _refusal(self) -> Refusal:
        if self._stranded is not None:
            return Refusal(self._violations, _STRANDED.format(self._function.spell_node(self._stranded)))
        if self._restructure and self._diverging:
            return Refusal(self._violations, f"in each structured form that was found, {self._diverging}")
        if self._restructure:
            return Refusal(self._rejected.violations if self._rejected else self._violations, NO_EDIT)
        if self._diverging:
            reason = f"with merges and splits alone, {self._diverging}. To avoid that takes other branches"
            return Refusal(self._violations, f"{reason}. {_POINTER}")
        if self._blocked is None:
            return Refusal(self._violations, f"{_SURPLUS if self._too_few else _NO_MERGES}. {_POINTER}")
        return self._refusal_for_an_obstacle(self._blocked)

    def _refusal_for_an_obstacle(self, cfg: Cfg) -> Refusal:
        spell = self._function.spell_block
        obstacle = min(
            cfg.obstacles, key=lambda found: (found.cause.value, cfg.place[cfg.code_of(found.block)])
        )
        header, block = cfg.code_of(obstacle.header), cfg.code_of(obstacle.block)
        reason = _OBSTACLES[obstacle.cause].format(header=spell(header), block=spell(block))
        first, *others = self._violations
        note = Note(f"{spell(block)} is in the way of a repair", Ref("block", block))
        return Refusal(
            [replace(first, notes=(*first.notes, note)), *others],
            f"{reason}. To structure that takes other branches, or copied code. {_POINTER}",
        )


def _blocks_in(violations: list[Violation]) -> set[int]:
    return set[int]().union(*map(blocks_named, violations))


def _are_few(blamed: set[int]) -> bool:
    return len(blamed) <= _MOST_BLAMED_FOR_A_SEARCH
