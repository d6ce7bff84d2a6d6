"""Mends the merges: proposes all of them, has the rules judge, and searches only where that leaves a doubt."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

from declsched.analysis.flow import Flow
from declsched.engines.asp import Clingo
from declsched.ir.editor import Editor
from declsched.ir.model import Dialect, Function, Note, Outcome, Ref, Status, Violation
from declsched.repairs import structure
from declsched.repairs.ambiguity import breakables_around, convergent_nodes, doubts
from declsched.repairs.building import build
from declsched.repairs.declaring import drop
from declsched.repairs.faults import NO_EDIT, Refusal, blocks_named, is_structural
from declsched.repairs.proposal.proposer import Proposer
from declsched.repairs.proposal.sketch import Cause, Sketch
from declsched.repairs.wiring import Code, Wiring

_MOST_BLAMED_FOR_A_SEARCH = 24  # blocks; a window holds them all, and grounding it is cubic
_LEVELS_AGAINST_AN_OBSTACLE = 2
_POINTER = "`repair --restructure` can do that"
_NO_MERGES = (
    "no merges and no splits make these branches structured; it would take other branches, or copied code"
)
_OBSTACLES = {
    Cause.ENTRIES: "the loop at {header} has more than one entry, {block} among them",
    Cause.EXITS: "the construct at {header} is left for {block} and for another block, but can end at only one",
    Cause.SKIP: "{block} ends the construct at {header}, but a path leaves an inner selection for it, past that selection's end",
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
        self._stages, self._violations, self._restructure, self._solver = (
            stages,
            violations,
            restructure,
            solver,
        )
        start = stages.editor()
        self._function, self._homes, self._earlier_edits = start.function, start.homes, len(start.edits)
        self._blamed = set[int]().union(*faults)
        self._planner = structure.Planner(self._function, Flow(self._function), faults, solver)
        self._best: Outcome | None = None
        self._blocked: Sketch | None = None  # a proposal that would take --restructure
        self._rejected: Outcome | None = None  # the first that the rules found fault with

    def run(self, proposes: bool = True) -> Iterator[Outcome]:
        """Yields ever better outcomes. `optimal` is about the edits of this stage."""
        is_structured = Dialect.STRUCTURED in self._function.dialect
        if is_structured and proposes and self._propose():
            assert self._best is not None
            yield self._best
            if self._best.status is Status.FEASIBLE and self._planner.best is None:
                return
        yield from self._search()
        if self._best is None and self._restructure and not is_structured:
            yield self._without_blamed_merges()
        elif self._best is None:
            raise self._refusal()
        else:
            yield from self._prove()

    # ---- Proposing ----

    def _propose(self) -> bool:
        code = Code(self._function, self._homes)
        headers = {merge.header for merge in self._function.merges}
        later: list[Wiring] = []
        for distrusted in dict.fromkeys([frozenset[int](), frozenset(headers & self._blamed)]):
            wiring = self._sketch(code, distrusted)
            if wiring is not None and wiring.sketch.obstacles:
                later.append(wiring)
            elif wiring is not None and self._accepts(wiring):
                return True
        if not self._restructure:
            return False
        if any(map(self._accepts, sorted(later, key=lambda each: each.added_instructions))):
            return True
        # The given merges themselves are in the way: first those that the rules now blame, then all.
        blamed = self._blamed.union(*map(blocks_named, self._rejected.violations if self._rejected else ()))
        wirings = (
            self._sketch(code, each)
            for each in dict.fromkeys([frozenset(headers & blamed), frozenset(headers)])
        )
        return bool(headers) and any(each is not None and self._accepts(each) for each in wirings)

    def _sketch(self, code: Code, distrusted: frozenset[int]) -> Wiring | None:
        proposer = Proposer(self._function, self._homes, distrusted, self._restructure, self._solver.deadline)
        # A block that lists no nodes may still stand for code, of any size and kind.
        may_copy = self._stages.may_copy and bool(self._function.nodes)
        for sketch in proposer.propose(lambda each: Wiring(code, each).added_instructions, may_copy):
            if self._restructure or not sketch.obstacles:
                return Wiring(code, sketch)
            self._blocked = sketch
        return None

    def _accepts(self, wiring: Wiring) -> bool:
        editor = self._stages.editor()
        chosen = build(wiring, editor, may_drop=self._restructure)
        if chosen is None:
            return False
        is_plain = not (wiring.sketch.obstacles or wiring.sketch.cuts or wiring.copies)
        is_plain &= all(edit.kind != "drop-merge" for edit in editor.edits)
        return self._judge(editor, chosen, is_plain)

    def _judge(self, editor: Editor, chosen: list[int], is_plain: bool = True) -> bool:
        """Keeps the result if the rules accept it. Only one of merges and splits alone has a bound to meet."""
        edits = len(editor.edits) - self._earlier_edits
        outcome = self._stages.finish(editor)
        assert outcome.result is not None
        if outcome.violations:
            if (
                not any(map(is_structural, outcome.violations))
                and not self._restructure
                and self._best is None
            ):
                raise Refusal(outcome.violations, NO_EDIT)
            self._rejected = self._rejected or outcome
            return False
        result, planner = outcome.result, self._planner
        if self._best is not None and self._best.result and _delays_reconvergence(result, self._best.result):
            return False
        lost = planner.lost_joins(result)
        outcome.warnings += doubts(result, Flow(result), chosen, lost)
        if lost:
            outcome.advice = f"paths join at {result.spell_block(lost[0])}, and no merge says so; --restructure declares every join"
        if is_plain:
            score = structure.Score(len(lost), edits)
            # A plan that the decoder could not carry out as cheaply as it counted must not come up again.
            planner.best = (
                min(score, planner.best._replace(edits=planner.best.edits - 1)) if planner.best else score
            )
        self._best = outcome
        return True

    # ---- Searching ----

    def _search(self) -> Iterator[Outcome]:
        """Near the faults, a given merge may serve better than the proposal had it, or get round an obstacle."""
        is_near = len(self._blamed) <= _MOST_BLAMED_FOR_A_SEARCH
        levels = None
        if self._best is not None:
            levels = int(is_near and bool(self._function.merges or self._best.advice))
        elif self._blocked is not None:
            has_one_entry = all(each.cause is not Cause.ENTRIES for each in self._blocked.obstacles)
            levels = _LEVELS_AGAINST_AN_OBSTACLE if is_near and has_one_entry else 0
        elif self._rejected is not None and not is_near:
            raise Unfinished(self._rejected)
        for plan in self._planner.plans(levels):
            if self._follows(plan):
                assert self._best is not None
                yield self._best

    def _follows(self, plan: structure.Plan) -> bool:
        editor = self._stages.editor()
        return self._judge(editor, structure.carry_out(plan, editor))

    def _prove(self) -> Iterator[Outcome]:
        planner = self._planner
        while not planner.meets_bound:
            if not planner.can_search_everything:
                return
            if (cheaper := planner.cheaper_plan()) is None:
                break
            if not self._follows(cheaper):
                return
            assert self._best is not None
            yield self._best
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
            return Refusal(self._violations, f"{_NO_MERGES}, or a merge less; {_POINTER}")
        sketch, spell = self._blocked, self._function.spell_block
        obstacles = [
            (each.cause, sketch.code_of(each.header), sketch.code_of(each.block)) for each in sketch.obstacles
        ]
        cause, header, block = min(obstacles, key=lambda each: (each[0].value, sketch.place[each[2]]))
        reason = _OBSTACLES[cause].format(header=spell(header), block=spell(block))
        first, *others = self._violations
        first = replace(
            first,
            notes=(*first.notes, Note(f"{spell(block)} is in the way of a repair", Ref("block", block))),
        )
        return Refusal(
            [first, *others], f"{reason}. To structure that takes other branches, or copied code; {_POINTER}"
        )


class Unfinished(Exception):
    """The rules object to a part of a proposal. A search can go on from there, in windows around that part."""

    def __init__(self, outcome: Outcome) -> None:
        self.outcome = outcome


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
