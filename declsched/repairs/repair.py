"""Finds the nearest valid schedule: moves nodes, mends the control flow, then order and layout."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from declsched.analysis.effects import with_effect_order
from declsched.analysis.flow import Flow
from declsched.analysis.ranges import Ranges
from declsched.checking import rulebook
from declsched.checking.checker import check, find_cycles
from declsched.checking.user_check import user_violations
from declsched.checking.user_rules import UserRules
from declsched.engines.asp import Clingo
from declsched.engines.backend import Deadline
from declsched.ir.editor import Editor
from declsched.ir.model import (
    ENTRY,
    Dialect,
    Edit,
    Function,
    Objective,
    Outcome,
    Ref,
    Schedule,
    Status,
    Violation,
)
from declsched.repairs import structure
from declsched.repairs.ambiguity import doubts
from declsched.repairs.blocks import mend_layout
from declsched.repairs.calls import reorder_calls
from declsched.repairs.handles import localise_handles
from declsched.repairs.moves import fewest_moves
from declsched.search.edits import faults_layout, move_edit, reorder_edit, suspect_blocks
from declsched.search.floating_search import FloatingSearch
from declsched.search.goal import Goal
from declsched.search.order import order_blocks
from declsched.search.solve import solve
from declsched.support.errors import OutOfTime

_HANDLE_KINDS = ("parted_handle", "parted_load")
_NO_MOVES = "no placement mends this without running an effect on other paths, or changing a branch or a phi"
_NO_ORDER = "no order mends this: the values and the effects of the block would have to wait for one another"
_NO_MERGES = (
    "no merges and no splits make these branches structured; it would take other branches, or copied code"
)
_IRREDUCIBLE = "a loop here has more than one entry, and only copied code could make it structured"
_NO_NESTING = "repair nests only code that can run, and only within its function; that does not bring these names into scope"
_NO_EDIT = "no edit that keeps the branches and the order of effects mends this"


class _Refusal(Exception):
    def __init__(self, violations: list[Violation], reason: str) -> None:
        self.outcome = Outcome(Status.INFEASIBLE, violations, advice=reason)


def needs_repair(verdict: Outcome, strict: bool) -> bool:
    return verdict.status is Status.INVALID or (
        strict and any(w.kind in _HANDLE_KINDS for w in verdict.warnings)
    )


def renests(outcome: Outcome) -> bool:
    return any(edit.kind == "renest" for edit in outcome.edits)


def out_of_reach(verdict: Outcome) -> Outcome:
    return _Refusal(verdict.violations, _NO_NESTING).outcome


def repair(
    cases: Sequence[tuple[Function, Outcome]],
    strict: bool,
    time_limit: float | None,
    rules: UserRules | None = None,
) -> Iterator[list[Outcome]]:
    """Takes one function with its verdict. A user's rules are met afterwards, by moving as few nodes as it takes."""
    if not rules:
        yield from _by_common_rules(cases, strict, time_limit)
        return
    ((function, verdict),) = cases
    common = replace(verdict, violations=[fault for fault in verdict.violations if fault.kind != "user"])
    common.status, mended = (
        Status.INVALID if common.violations else Status.VALID,
        Outcome(Status.OPTIMAL, result=function),
    )
    yield [Outcome(Status.UNKNOWN, verdict.violations, verdict.warnings)]
    if needs_repair(common, strict):
        *_, (mended,) = _by_common_rules([(function, common)], strict, time_limit and time_limit / 2)
    if mended.result is None or not user_violations(rules, mended.result, None, Flow(mended.result)):
        yield [mended]
        return
    goal = Goal((Objective.MOVES,), time_limit and time_limit / 2, rules=rules)
    *_, (moved,) = solve([replace(mended.result, floating=None)], goal)
    warnings = [warning for warning in moved.warnings if warning.kind != "user"]
    status = _status(moved, mended.edits)
    yield [replace(moved, status=status, warnings=warnings, cost={}, edits=mended.edits + moved.edits)]


def _by_common_rules(
    cases: Sequence[tuple[Function, Outcome]], strict: bool, time_limit: float | None
) -> Iterator[list[Outcome]]:
    """Takes one function with its verdict. Yields ever better outcomes."""
    ((function, verdict),) = cases
    best = Outcome(Status.UNKNOWN, verdict.violations, verdict.warnings)
    yield [best]
    solver = Clingo(Deadline.after(time_limit))
    with suppress(OutOfTime):
        try:
            function, verdict, first_edits = _with_scopes_mended(function, verdict, solver)
            for best in _Repair(function, verdict, strict, solver).run():
                yield [replace(best, edits=first_edits + best.edits, status=_status(best, first_edits))]
        except _Refusal as refusal:
            yield [_with_regions_moved(function, verdict, solver) if function.floating else refusal.outcome]


def _with_scopes_mended(
    function: Function, verdict: Outcome, solver: Clingo
) -> tuple[Function, Outcome, list[Edit]]:
    """Where blocks nest, the writer puts each in sight of its names, and a chain of calls may be out of order."""
    if Dialect.NESTED_SCOPES not in function.dialect:
        return function, verdict, []
    unseen = [fault for fault in verdict.violations if fault.kind == "out_of_sight"]
    function, edits = reorder_calls(replace(function, facts={**function.facts, "hidden": []}), solver)
    binders = {function.spell(fault.witness[1]): fault.subject for fault in unseen}
    edits += [Edit("renest", f"brought {name} into scope", subject) for name, subject in binders.items()]
    (found,) = check([(function, Flow(function))])
    return function, Outcome(Status.INVALID, found.violations, found.warnings), edits


def _status(outcome: Outcome, first_edits: list[Edit]) -> Status:
    """Edits of two searches are each the fewest, but need not be together."""
    return Status.FEASIBLE if first_edits and outcome.edits else outcome.status


def _with_regions_moved(function: Function, verdict: Outcome, solver: Clingo) -> Outcome:
    """Where the schedule decided the control flow, that may be what is wrong with it."""
    search = FloatingSearch(function, Flow(function), verdict, (Objective.MOVES,), solver, stays_near=True)
    found = search.run()
    outcome = found if isinstance(found, Outcome) else search.conclude(found[0], check([found])[0].violations)
    if outcome.result is None:
        return replace(outcome, advice="the graph itself has no schedule")
    assert function.floating is not None
    edits = outcome.edits or [Edit("rebuild", "wrote the blocks anew from the graph")]
    # Clones are lost on the way, and they are not counted as edits.
    is_least = len(edits) == 1 and function.floating.advice is None
    return Outcome(Status.OPTIMAL if is_least else Status.FEASIBLE, edits=edits, result=outcome.result)


class _Repair:
    def __init__(self, function: Function, verdict: Outcome, strict: bool, solver: Clingo) -> None:
        assert function.schedule is not None
        self._function, self._flow, self._solver, self._faults = (
            function,
            Flow(function),
            solver,
            verdict.violations,
        )
        self._given = function.schedule.homes(len(function.nodes))
        self._parted = [
            f for f in self._faults + (verdict.warnings if strict else []) if f.kind in _HANDLE_KINDS
        ]
        self._crowded = [
            header for header, count in Counter(m.header for m in function.merges).items() if count > 1
        ]
        self._proved = True
        self._homes: dict[int, int] = {}
        self._least_edits = 0

    def _faults_of(self, *stems: str) -> list[Violation]:
        return [fault for fault in self._faults if rulebook.file_of(fault.kind) in stems]

    def run(self) -> Iterator[Outcome]:
        self._choose_moves()
        structural = self._faults_of("merges", *rulebook.STRUCTURE_FILES)
        editor = self._editor()
        faults = [{ref.number for ref in fault.witness} for fault in structural] + [
            {header} for header in self._crowded
        ]
        faults += [{block, *editor.function.blocks[block].succs} for block in self._doubled_ways()]
        if not faults:
            outcome = self._finish(editor, [])
            if outcome.violations:
                raise _Refusal(outcome.violations, _NO_EDIT)
            yield replace(outcome, status=Status.OPTIMAL if self._proved else Status.FEASIBLE)
            return
        yield from self._search_structure(editor.function, faults, structural or self._faults)

    def _search_structure(
        self, function: Function, faults: list[set[int]], violations: list[Violation]
    ) -> Iterator[Outcome]:
        flow = Flow(function) if self._doubled_ways() else self._flow
        if any(f.rule == "entry-not-targeted" for f in self._faults):
            raise _Refusal(self._faults, _NO_EDIT)
        if self._faults_of(*rulebook.STRUCTURE_FILES) and not flow.is_reducible:
            raise _Refusal(violations, _IRREDUCIBLE)
        planner = structure.Planner(function, flow, faults, self._solver)
        best: Outcome | None = None
        reason = _NO_MERGES
        for plan in planner.plans():
            outcome = self._try(plan, planner)
            if not outcome.violations:
                yield (best := outcome)
            elif not any(
                rulebook.file_of(fault.kind) in rulebook.STRUCTURE_FILES for fault in outcome.violations
            ):
                violations, reason = outcome.violations, _NO_EDIT
                break
        if best is None:
            raise _Refusal(violations, reason)
        while not planner.meets_bound:
            if not planner.can_search_everything:
                return
            if (cheaper := planner.cheaper_plan()) is None:
                break
            if (outcome := self._try(cheaper, planner)).violations:
                return
            yield (best := outcome)
        yield replace(best, status=Status.OPTIMAL if self._proved else Status.FEASIBLE)

    def _try(self, plan: structure.Plan, planner: structure.Planner) -> Outcome:
        editor = self._editor()
        before = len(editor.edits)
        chosen = structure.carry_out(plan, editor)
        count = len(editor.edits) - before
        outcome = self._finish(editor, chosen)
        if not outcome.violations:
            # A plan that the decoder could not carry out as cheaply as it counted must not come up again.
            planner.fewest = count if planner.fewest is None else min(count, planner.fewest - 1)
        return outcome

    def _choose_moves(self) -> None:
        faults = [
            f
            for f in self._faults_of("placement", "dominance", "phis")
            if f.kind not in (*_HANDLE_KINDS, "repeated")
        ]
        faults += [fault for fault in self._faults if fault.kind in ("inner_variable", "entry_phi")]
        # A handle that follows its user is no longer where the fault says.
        following = {fault.witness[:2] for fault in self._parted}
        faults = [fault for fault in faults if fault.witness[:2] not in following]
        has_order_faults = any(
            fault.kind in ("own_use", "early_use", "early_effect") for fault in self._faults
        )
        if (faults or has_order_faults) and (
            suspects := Ranges(self._function, self._flow).nodes_that_close_cycles()
        ):
            raise _Refusal(find_cycles(self._function, self._flow, suspects), _NO_ORDER)
        if faults:
            found = fewest_moves(self._function, self._flow, faults, self._solver)
            if found is None:
                raise _Refusal(faults, _NO_MOVES)
            self._homes, self._proved, self._least_edits = found

    def _doubled_ways(self) -> list[int]:
        return [fault.witness[0].number for fault in self._faults if fault.rule == "distinct-targets"]

    def _editor(self) -> Editor:
        """With the edits that come before any change of merges."""
        function = self._function
        editor = Editor(function, [ENTRY if home is None else home for home in self._given])
        for node, block in sorted(self._homes.items()):
            editor.move(node, block)
            editor.edits.append(move_edit(function, node, self._given[node], block))
        for node in {
            fault.witness[0].number for fault in self._faults if fault.kind == "repeated"
        } - self._homes.keys():
            editor.note("unlist", f"listed {function.spell_node(node)} once only", Ref("node", node))
        localise_handles(
            editor, [(fault.witness[0].number, fault.witness[1].number) for fault in self._parted]
        )
        for block in self._doubled_ways():
            landing = editor.land(function.blocks[block].succs[0], [block], way=1)
            message = f"put a new block {editor.function.spell_block(landing)} on one way out of {function.spell_block(block)}"
            editor.note("split-edge", message, Ref("block", block))
        return editor

    def _finish(self, editor: Editor, chosen: list[int]) -> Outcome:
        """Orders the blocks' nodes, lays out the blocks, and has the rules check it all."""
        function = with_effect_order(editor.function)
        flow = (
            self._flow
            if (function.blocks, function.merges) == (self._function.blocks, self._function.merges)
            else Flow(function)
        )
        node_faults = [fault for fault in self._faults if fault.witness[0].kind == "node"]
        suspect = (
            suspect_blocks(node_faults, self._given, editor.homes[: len(self._given)])
            if node_faults
            else set()
        )
        order = order_blocks(function, editor.homes, self._solver, suspect)
        if order is None:
            raise _Refusal(node_faults, _NO_ORDER)
        editor.edits += [reorder_edit(function, node, editor.homes[node]) for node in sorted(order.displaced)]
        self._proved &= not self._homes or len(self._homes) + len(order.displaced) <= self._least_edits
        function = replace(function, schedule=Schedule(order.blocks, editor.layout))
        has_dead_code = len(flow.rpo) < len(flow.succs)
        if (
            any(map(faults_layout, self._faults))
            or len(function.blocks) > len(self._function.blocks)
            or has_dead_code
        ):
            layout, moved = mend_layout(function, flow, self._solver) or (editor.layout, [])
            function = replace(function, schedule=Schedule(order.blocks, layout))
            for block in (block for block in moved if block < len(self._function.blocks)):
                previous = function.spell_block(layout[layout.index(block) - 1])
                message = f"moved {function.spell_block(block)} to stand after {previous}"
                editor.note("reorder-blocks", message, Ref("block", block))
        (verdict,) = check([(function, flow)])
        if verdict.violations:
            return Outcome(Status.INFEASIBLE, verdict.violations)
        guesses = [doubt for index in chosen for doubt in doubts(function, flow, index, Clingo(Deadline()))]
        result = replace(function, nodes=editor.function.nodes)
        return Outcome(Status.FEASIBLE, [], verdict.warnings + guesses, edits=editor.edits, result=result)
