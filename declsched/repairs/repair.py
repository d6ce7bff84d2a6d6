"""Finds the nearest valid schedule, in stages that each mend one kind of fault:

1. scopes and chains of calls (calls.py), and the phis and edges that have one remedy (edges.py);
2. nodes in the wrong block (moves.py and handles.py; spreading.py where no one block will do);
3. merges and branches (control_flow.py);
4. the order within each block, and the layout (blocks.py).

The rules check the result of them all. What a user's rules object to is then left to the search of `solve`.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from declsched.analysis.effects import with_effect_order
from declsched.analysis.flow import Flow
from declsched.analysis.ranges import Ranges
from declsched.checking import fast_forms
from declsched.checking.checker import Verdict, check, find_cycles
from declsched.checking.user_rules import UserRules
from declsched.checking.verify import verify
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
from declsched.repairs import ambiguity, edges
from declsched.repairs.blocks import mend_layout
from declsched.repairs.calls import reorder_calls
from declsched.repairs.control_flow import ControlFlow, Stages, Unfinished
from declsched.repairs.faults import NO_EDIT, Refusal, blocks_named, is_structural, nodes_named
from declsched.repairs.handles import localise_handles, parted_handles
from declsched.repairs.moves import fewest_moves
from declsched.repairs.spreading import spread
from declsched.repairs.structurizer.reconvergence import Reconvergence
from declsched.search import explain
from declsched.search.edits import blames_layout, move_edit, reorder_edit, suspect_blocks
from declsched.search.goal import Goal
from declsched.search.order import order_blocks
from declsched.search.solve import near_given, solve
from declsched.support.errors import OutOfTime

_NO_MOVES = "no placement mends this without running an effect on other paths, or changing a branch or a phi"
_NO_ORDER = "no order mends this: the values and the effects of the block would have to wait for one another"
_NO_NESTING = "repair nests only code that can run, and only within its function; that does not bring these names into scope"
_NO_ENTRY = "the branches to the entry block would have to go elsewhere; `repair --restructure` can do that"
_OUT_OF_TIME = "the search ran out of time, so a repair may well exist; give it longer with --time-limit"


class Request(NamedTuple):
    strict: bool = False  # warnings are mended too
    restructure: bool = False
    time_limit: float | None = None
    rules: UserRules | None = None


def needs_repair(function: Function, verdict: Outcome, strict: bool) -> bool:
    return verdict.status is Status.INVALID or (strict and bool(parted_handles(function, verdict.warnings)))


def renests(outcome: Outcome) -> bool:
    return any(edit.kind == "renest" for edit in outcome.edits)


def out_of_reach(verdict: Outcome) -> Outcome:
    return Refusal(verdict.violations, _NO_NESTING).outcome


def out_of_time(verdict: Outcome) -> Outcome:
    return Outcome(Status.UNKNOWN, verdict.violations, verdict.warnings, advice=_OUT_OF_TIME)


def repair(cases: Sequence[tuple[Function, Outcome]], request: Request) -> Iterator[list[Outcome]]:
    """Takes one function with its verdict, and yields ever better outcomes.

    The stages know the rules that come with declsched. What a user's rules, or further clauses in rules/, still
    object to afterwards is left to the search of `solve`, which moves as few nodes as it takes.
    """
    ((function, verdict),) = cases
    if not (request.rules or fast_forms.unencoded(function.dialect)):
        yield from ([outcome] for outcome in _by_common_rules(function, verdict, request))
        return
    request = request._replace(time_limit=request.time_limit and request.time_limit / 2)
    common = replace(verdict, violations=_known_to_the_stages(function, verdict.violations))
    common.status = Status.INVALID if common.violations else Status.VALID
    mended = Outcome(Status.OPTIMAL, result=function)
    if needs_repair(function, common, request.strict):
        *_, mended = Outcome(Status.UNKNOWN), *_by_common_rules(function, common, request)
    if mended.result is None or not verify([mended.result], rules=request.rules)[0].violations:
        yield [mended]
    else:
        yield [_by_further_rules(mended, request)]


def _by_further_rules(mended: Outcome, request: Request) -> Outcome:
    function = mended.result
    assert function is not None
    goal = Goal(
        (Objective.MOVES,), request.time_limit, rules=(request.rules or UserRules()).without_objectives()
    )
    *_, (moved,) = solve([replace(function, floating=None)], goal)
    warnings = _known_to_the_stages(function, moved.warnings)
    warnings += [warning for warning in mended.warnings if warning.rule == ambiguity.RULE]
    # That search does not count an edit within a block.
    is_uncounted = len(moved.edits) > 1 and any(edit.kind != "move" for edit in moved.edits)
    status = Status.FEASIBLE if is_uncounted and moved.status is Status.OPTIMAL else moved.status
    advice = NO_EDIT if moved.result is None and moved.advice != explain.ADVICE else moved.advice
    return _after(mended.edits, replace(moved, status=status, warnings=warnings, cost={}, advice=advice))


def _known_to_the_stages(function: Function, faults: list[Violation]) -> list[Violation]:
    unencoded = fast_forms.unencoded(function.dialect)
    return [fault for fault in faults if fault.kind != "user" and fault.kind not in unencoded]


def _check(function: Function, flow: Flow) -> Verdict:
    (found,) = check([(function, flow)])
    return Verdict(_known_to_the_stages(function, found.violations), found.warnings)


def _by_common_rules(function: Function, verdict: Outcome, request: Request) -> Iterator[Outcome]:
    solver = Clingo(Deadline.after(request.time_limit))
    with suppress(OutOfTime):
        try:
            function, verdict, first_edits = _with_scopes_mended(function, verdict, solver)
            function, verdict, forced = _with_edges_mended(function, verdict, request.restructure)
            for outcome in _Repair(function, verdict, request, solver).run():
                yield _after(first_edits, replace(outcome, edits=forced + outcome.edits))
        except Refusal as refusal:
            yield _with_regions_moved(function, verdict, solver) if function.floating else refusal.outcome


def _after(first_edits: list[Edit], outcome: Outcome) -> Outcome:
    """Edits of two searches are each the fewest, but need not be together."""
    is_sum = first_edits and outcome.edits and outcome.status is Status.OPTIMAL
    return replace(
        outcome, edits=first_edits + outcome.edits, status=Status.FEASIBLE if is_sum else outcome.status
    )


def _verdict(function: Function) -> Outcome:
    found = _check(function, Flow(function))
    return Outcome(Status.INVALID, found.violations, found.warnings)


def _with_edges_mended(
    function: Function, verdict: Outcome, restructure: bool
) -> tuple[Function, Outcome, list[Edit]]:
    editor, flow = Editor(function, function.homes()), Flow(function)
    edges.mend_phis(editor, flow, verdict.violations, may_tidy=restructure)
    if Dialect.CLOSED_ENTRY in function.dialect and flow.preds[ENTRY]:
        if Dialect.EXPLICIT_CONTROL not in function.dialect:
            raise Refusal(verdict.violations, NO_EDIT)
        if not restructure:
            raise Refusal(verdict.violations, _NO_ENTRY)
        edges.close_entry(editor)
    if not editor.edits:
        return function, verdict, []
    return editor.function, _verdict(editor.function), editor.edits


def _with_scopes_mended(
    function: Function, verdict: Outcome, solver: Clingo
) -> tuple[Function, Outcome, list[Edit]]:
    """Where blocks nest, the writer puts each in the scope of its names, and a chain of calls may be out of order."""
    if Dialect.NESTED_SCOPES not in function.dialect:
        return function, verdict, []
    unseen = [fault for fault in verdict.violations if fault.kind == "out_of_sight"]
    function, edits = reorder_calls(replace(function, facts={**function.facts, "hidden": []}), solver)
    binders = {function.spell(fault.witness[1]): fault.subject for fault in unseen}
    edits += [Edit("renest", f"brought {name} into scope", subject) for name, subject in binders.items()]
    return function, _verdict(function), edits


def _with_regions_moved(function: Function, verdict: Outcome, solver: Clingo) -> Outcome:
    """Where the schedule decided the control flow, that may be what is wrong with it."""
    assert function.floating is not None
    function = replace(function, floating=function.floating.with_copies or function.floating)
    outcome = near_given(function, verdict, solver)
    if outcome.result is None:
        return replace(outcome, advice="the graph itself has no schedule")
    assert function.floating is not None
    edits = outcome.edits or [Edit("rebuild", "wrote the blocks anew from the graph")]
    is_least = len(edits) == 1 and function.floating.advice is None
    return Outcome(Status.OPTIMAL if is_least else Status.FEASIBLE, edits=edits, result=outcome.result)


class _Repair:
    def __init__(self, function: Function, verdict: Outcome, request: Request, solver: Clingo) -> None:
        assert function.schedule is not None
        self._function, self._flow, self._request, self._solver = function, Flow(function), request, solver
        self._faults = verdict.violations
        self._given = function.schedule.homes(len(function.nodes))
        self._parted = parted_handles(function, self._faults + (verdict.warnings if request.strict else []))
        self._node_faults = [
            fault for fault in self._faults if nodes_named(fault) and not is_structural(fault)
        ]
        self._doubled = edges.doubled_edges(function)
        self._proved = True
        self._homes: dict[int, int] = {}
        self._least_edits = 0

    def run(self, may_spread: bool = True, resumed: Reconvergence | None = None) -> Iterator[Outcome]:
        try:
            self._choose_moves()
            for outcome in self._with_control_flow(resumed):
                yield outcome if self._proved else replace(outcome, status=Status.FEASIBLE)
        except Unfinished as unfinished:
            yield from self._go_on_from(unfinished.outcome, unfinished.otherwise, unfinished.reconvergence)
        except Refusal as refusal:
            self._homes = {}
            editor = self._editor()
            earlier = len(editor.edits)
            spread(editor, refusal.outcome.violations if may_spread else [])
            if len(editor.edits) == earlier:
                raise
            try:
                begun = self._finish(editor)
            except Refusal:
                raise refusal from None
            yield from self._go_on_from(begun, refusal, resumed)

    def _go_on_from(
        self, begun: Outcome, otherwise: Refusal, resumed: Reconvergence | None
    ) -> Iterator[Outcome]:
        assert begun.result is not None
        rest = _Repair(begun.result, begun, self._request, self._solver)
        try:
            for outcome in rest.run(may_spread=False, resumed=resumed):
                edits = begun.edits + outcome.edits
                yield replace(
                    outcome, edits=edits, status=Status.OPTIMAL if len(edits) == 1 else Status.FEASIBLE
                )
        except Refusal:
            raise otherwise from None  # which speaks of the input, not of a half-mended function

    def _with_control_flow(self, resumed: Reconvergence | None) -> Iterator[Outcome]:
        structural = list(filter(is_structural, self._faults))
        headers = Counter(merge.header for merge in self._function.merges)
        editor = self._editor()
        faults = [*map(blocks_named, structural), *({header} for header in headers if headers[header] > 1)]
        faults += [{block, *editor.function.blocks[block].succs} for block in self._doubled]
        if faults:
            stages = Stages(self._editor, self._finish, may_copy=not self._node_faults and not self._parted)
            stage = ControlFlow(
                stages, faults, structural or self._faults, self._request.restructure, self._solver, resumed
            )
            yield from stage.run()
        elif (outcome := self._finish(editor)).violations:
            is_of_nodes = all(map(nodes_named, outcome.violations))
            raise Refusal(outcome.violations, _NO_MOVES if is_of_nodes else NO_EDIT)
        else:
            yield replace(outcome, status=Status.OPTIMAL)

    def _choose_moves(self) -> None:
        """Every fault of a node comes here, whichever rule it breaks, unless its handle is going to follow it."""
        following = set(self._parted)
        faults = [fault for fault in self._node_faults if tuple(nodes_named(fault)[:2]) not in following]
        if not faults:
            return
        if suspects := Ranges(self._function, self._flow).nodes_that_close_cycles():
            raise Refusal(find_cycles(self._function, self._flow, suspects), _NO_ORDER)
        search = partial(fewest_moves, self._function, self._flow, faults, self._solver)
        # If the user's rules leave no way, the search that follows the stages will say which.
        found = (search(self._request.rules) if self._request.rules else None) or search()
        if found is None:
            raise Refusal(faults, _NO_MOVES)
        self._homes, self._proved, self._least_edits = found

    def _editor(self) -> Editor:
        """With the edits that come before any change of merges."""
        function = self._function
        editor = Editor(function, function.homes())
        for node, block in sorted(self._homes.items()):
            editor.move(node, block)
            editor.edits.append(move_edit(function, node, self._given[node], block))
        listings = Counter(node for nodes in editor.order for node in nodes) if self._node_faults else {}
        for node in sorted(node for node in listings if listings[node] > 1 and node not in self._homes):
            editor.note("unlist", f"listed {function.spell_node(node)} once only", Ref("node", node))
        localise_handles(editor, self._parted)
        edges.part_doubled_edges(editor, self._doubled)
        return editor

    def _finish(self, editor: Editor) -> Outcome:
        """Orders the blocks' nodes, lays out the blocks, and has the rules check it all."""
        function, known = with_effect_order(editor.function), len(self._given)
        is_same_graph = (function.blocks, function.merges) == (self._function.blocks, self._function.merges)
        flow = self._flow if is_same_graph else Flow(function)
        suspect = suspect_blocks(self._node_faults, self._given, editor.homes[:known])
        order = order_blocks(function, editor.homes, self._solver, suspect)
        if order is None:
            raise Refusal(self._node_faults, _NO_ORDER)
        displaced = sorted(node for node in order.displaced if node < known)
        editor.edits += [reorder_edit(function, node, editor.homes[node]) for node in displaced]
        self._proved &= not self._homes or len(self._homes) + len(displaced) <= self._least_edits
        function = replace(function, schedule=Schedule(order.blocks, editor.layout))
        is_misplaced = blames_layout(function, self._faults)
        verdict = None if is_misplaced else _check(function, flow)
        if verdict is None or blames_layout(function, verdict.violations):
            function = self._laid_out(function, flow, editor)
            verdict = _check(function, flow)
        status = Status.INFEASIBLE if verdict.violations else Status.FEASIBLE
        result = replace(function, nodes=editor.function.nodes)
        return Outcome(status, verdict.violations, verdict.warnings, edits=editor.edits, result=result)

    def _laid_out(self, function: Function, flow: Flow, editor: Editor) -> Function:
        assert function.schedule is not None
        layout, moved = mend_layout(function, flow, self._solver) or (editor.layout, [])
        for block in (block for block in moved if block < len(self._function.blocks)):
            previous = function.spell_block(layout[layout.index(block) - 1])
            message = f"moved {function.spell_block(block)} to stand after {previous}"
            editor.note("reorder-blocks", message, Ref("block", block))
        return replace(function, schedule=Schedule(function.schedule.order, layout))
