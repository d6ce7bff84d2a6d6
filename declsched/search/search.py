"""One function's search: places the nodes, orders each block, and lays out the blocks."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise

from declsched.analysis.cost import cost_of, layout_cost, least_fallthrough, least_work
from declsched.analysis.effects import with_effect_order
from declsched.analysis.flow import Flow
from declsched.analysis.ranges import Ranges
from declsched.analysis.slots import Slots
from declsched.checking.checker import find_cycles
from declsched.checking.user_check import user_violations
from declsched.checking.user_rules import UserRules
from declsched.engines.backend import Backend
from declsched.ir.model import (
    Cost,
    Dialect,
    Edit,
    Function,
    Number,
    Objective,
    Outcome,
    Role,
    Schedule,
    Status,
    Violation,
)
from declsched.search import explain
from declsched.search.anywhere import Anywhere
from declsched.search.edits import faults_layout, move_edit, reorder_edit, suspect_blocks
from declsched.search.layout import lay_out
from declsched.search.order import in_dependency_order, order_blocks
from declsched.search.placement import place
from declsched.search.registers import Registers
from declsched.support.errors import InternalError, OutOfTime

TIE_BREAKS = (Objective.MOVES, Objective.WORK, Objective.FALLTHROUGH, Objective.LATE)
_REPAIR = "moving free nodes and blocks is not enough; try `declsched repair`"


def with_tie_breaks(objectives: Sequence[Objective]) -> list[Objective]:
    """What places nodes and blocks. `peak` only orders each block afterwards."""
    return [each for each in dict.fromkeys([*objectives, *TIE_BREAKS]) if each is not Objective.PEAK]


class Search:
    """For a function whose control flow is fixed."""

    def __init__(
        self,
        function: Function,
        flow: Flow,
        given: Outcome,
        objectives: Sequence[Objective],
        backend: Backend,
        rules: UserRules,
        lists_all: bool,
        registers: int | None,
    ) -> None:
        self._function, self._flow, self._given, self._backend = function, flow, given, backend
        self._listed = objectives
        self._objectives = with_tie_breaks(objectives)
        self._valid = function.schedule if given.status is Status.VALID else None
        self._ranges = Ranges(function, flow)
        self._is_placeable = not any(map(self._ranges.is_empty, self._ranges.free))
        self._proved = True
        self._registers = Registers(self._ranges, self._objectives, registers, Objective.PEAK in objectives)
        self._rules, self._lists_all = rules, lists_all
        self._placements: Iterator[tuple[list[int], bool]] | None = None
        self._next: tuple[list[int], bool] | None = None
        self._displaced: set[int] = set()

    def fallback(self) -> Outcome:
        """A valid input is better than nothing."""
        if self._valid is None:
            return Outcome(Status.UNKNOWN, warnings=self._warnings())
        return self._priced(self._valid, proved=False)

    def run(self) -> Outcome | tuple[Function, Flow]:
        """An outcome, or a schedule that the rules have yet to check."""
        function, ranges = self._function, self._ranges
        if suspects := ranges.nodes_that_close_cycles():
            return self._refused(Status.INFEASIBLE, find_cycles(function, self._flow, suspects))
        if any(violation.kind == "left_pin" for violation in self._given.violations):
            return self._refused(Status.INVALID, self._given.violations)
        if self._is_placeable and not self._lists_all and not self._rules.has_objectives:
            slots = Slots(ranges, self._objectives, self._valid is not None)
            self._next = place(ranges, slots, self._objectives, self._backend)
        # The best of all placements is the best under a user's rules too, if it happens to obey them.
        if self._placements is None and (self._lists_all or (self._rules and not self._is_obeyed())):
            space = Anywhere(function, self._flow)
            self._placements = space.placements(
                self._objectives, self._rules, self._backend, settles_unused=not self._lists_all
            )
            self._next, self._is_placeable = next(self._placements, None), True
            if self._next is None:
                return self._explained(self._given.violations, range(len(function.nodes)))
        if self._next is None:
            return self._evidence(ranges.early), self._flow
        homes, self._proved = self._next
        homes, is_least = self._registers.place(homes, self._valid is not None, self._backend)
        self._proved &= is_least
        order = self._valid.order if self._valid else []
        if self._valid is None or homes != ranges.given:
            anchored = {index for index, node in enumerate(function.nodes) if node.pin is not None}
            suspect = suspect_blocks(self._given.violations, ranges.given, homes)
            found = order_blocks(function, homes, self._backend, suspect, anchored)
            if found is None:
                return self._refused(Status.INVALID, self._given.violations)
            order, self._displaced = found
        schedule = Schedule(order, self._layout(order))
        if self._valid is not None and self._is_worse(schedule, self._valid):
            schedule = self._valid
        schedule, displaced = self._registers.reorder(schedule, self._backend)
        self._displaced |= displaced
        if self._valid is not None and schedule == self._valid:
            return self._priced(self._valid, self._proved)
        return replace(with_effect_order(function), schedule=schedule), self._flow

    def _is_obeyed(self) -> bool:
        return self._next is not None and not user_violations(
            self._rules, self._function, self._next[0], self._flow
        )

    def advance(self) -> bool:
        """Goes on to the next best placement, if there is one and there is time."""
        self._next = None
        with suppress(OutOfTime):
            self._next = next(self._placements or iter(()), None)
        return self._next is not None

    def _explained(self, violations: list[Violation], suspects: Sequence[int]) -> Outcome:
        """Where a given schedule shows the fault between pinned nodes, its own messages say it best."""
        nodes = self._function.nodes
        if (
            self._rules
            or self._function.schedule is None
            or any(nodes[node].pin is None for node in suspects)
        ):
            with suppress(OutOfTime):
                if found := explain.conflict(
                    self._function, self._flow, suspects, self._rules, self._backend
                ):
                    return Outcome(Status.INFEASIBLE, found, self._warnings(), advice=explain.ADVICE)
        return self._refused(Status.INFEASIBLE, violations)

    def conclude(self, proposal: Function, violations: list[Violation]) -> Outcome:
        assert proposal.schedule is not None
        broken = user_violations(
            self._rules, self._function, proposal.schedule.homes(len(proposal.nodes)), self._flow
        )
        if broken:
            raise InternalError(f"your rules reject the solver's schedule: {broken[0].message}")
        if not violations:
            return self._priced(proposal.schedule, self._proved and self._is_placeable)
        if self._valid is not None:
            raise InternalError(f"the rules reject the solver's schedule: {violations[0].message}")
        return self._explained(
            violations, [ref.number for ref in violations[0].witness if ref.kind == "node"]
        )

    def _layout(self, order: list[list[int]]) -> list[int]:
        function, objectives = self._function, self._objectives
        given = function.schedule.layout if function.schedule else list(range(len(function.blocks)))
        stands = function.schedule is not None and not any(map(faults_layout, self._given.violations))
        if Dialect.NESTED_SCOPES in function.dialect:
            return given
        if stands and objectives.index(Objective.MOVES) < objectives.index(Objective.FALLTHROUGH):
            return given
        # As a mere tie-break, neighbours would join the whole function into one problem.
        counts_moves = function.schedule is not None and (Objective.MOVES in self._listed or not stands)
        neighbours = list(pairwise(given)) if counts_moves else []
        placed = replace(function, schedule=Schedule(order, given))
        found = lay_out(placed, self._flow, objectives, neighbours, self._backend)
        if found is None:
            return given
        layout, proved = found
        self._proved &= proved
        costs = [
            [layout_cost(each, option, self._ranges) for each in objectives] for option in (given, layout)
        ]
        return given if stands and costs[0] <= costs[1] else layout

    def _evidence(self, homes: list[int]) -> Function:
        """No schedule exists. The rules say why when they are shown the most hopeful one."""
        function = self._function
        self._is_placeable = False
        ranks = {role: rank for rank, role in enumerate(Role)}
        by_role = sorted(range(len(homes)), key=lambda node: ranks[function.nodes[node].role])
        order: list[list[int]] = [[] for _ in function.blocks]
        for node in in_dependency_order(by_role, dict(enumerate(map(list, self._ranges.needs)))):
            order[homes[node]].append(node)
        dead = [block for block in range(len(order)) if block not in self._flow.dominators]
        return replace(function, schedule=Schedule(order, self._flow.rpo + dead))

    def _is_worse(self, schedule: Schedule, than: Schedule) -> bool:
        if self._proved or self._lists_all or self._registers.are_counted:
            return False
        costs = [
            [cost_of(each, option, self._ranges) for each in self._objectives] for option in (schedule, than)
        ]
        return costs[0] > costs[1]

    def _warnings(self) -> list[Violation]:
        return [*self._given.violations, *self._given.warnings]

    def _refused(self, status: Status, violations: list[Violation]) -> Outcome:
        warnings = [warning for warning in self._warnings() if warning not in violations]
        return Outcome(status, violations, warnings, advice=_REPAIR if self._function.schedule else None)

    def _priced(self, schedule: Schedule, proved: bool) -> Outcome:
        cost = {}
        for objective in (each for each in self._listed if each is not Objective.PEAK):
            after = cost_of(objective, schedule, self._ranges)
            before = None
            if self._valid is not None:
                before = after if schedule is self._valid else cost_of(objective, self._valid, self._ranges)
            cost[str(objective)] = Cost(before, after, after if proved else self._bound(objective))
        cost |= self._registers.costs(self._valid, schedule, proved)
        proved &= all(each.after == each.bound for each in cost.values())
        outcome = Outcome(Status.OPTIMAL if proved else Status.FEASIBLE, [], self._warnings(), cost)
        if schedule is not self._valid:
            outcome.result = replace(self._function, schedule=schedule)
            outcome.edits = self._edits(schedule)
        return outcome

    def _bound(self, objective: Objective) -> Number:
        if objective is Objective.WORK:
            return least_work(self._ranges)
        return least_fallthrough(self._flow) if objective is Objective.FALLTHROUGH else 0

    def _edits(self, schedule: Schedule) -> list[Edit]:
        function, edits = self._function, []
        if function.schedule is None:
            return []
        for block, nodes in enumerate(schedule.order):
            for node in nodes:
                given = self._ranges.given[node]
                if given != block:
                    edits.append(move_edit(function, node, given, block))
                elif node in self._displaced:
                    edits.append(reorder_edit(function, node, block))
        if schedule.layout != function.schedule.layout:
            parted = layout_cost(Objective.MOVES, schedule.layout, self._ranges)
            edits.append(Edit("reorder-blocks", f"laid out the blocks anew; {parted} have a new neighbour"))
        return edits
