"""The search for a function whose control flow is fixed.

It places the nodes, orders each block, lays out the blocks, and has all rules check the result. If one objects
that the encodings do not know, the search is bound by that rule too, and goes again.
"""

from __future__ import annotations

import time
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import pairwise

from declsched.analysis.effects import with_effect_order
from declsched.analysis.flow import Flow
from declsched.analysis.liveness import Placement
from declsched.analysis.ranges import Ranges
from declsched.checking import excerpts
from declsched.checking.checker import find_cycles
from declsched.checking.user_check import judgement, user_violations
from declsched.checking.user_rules import UserRules
from declsched.checking.vocabulary import Numbering
from declsched.engines.backend import Backend, Deadline, within
from declsched.ir.model import (
    Cost,
    Dialect,
    Edit,
    Function,
    Number,
    Objective,
    Outcome,
    Ref,
    Schedule,
    Status,
    Violation,
)
from declsched.search import explain
from declsched.search.binding import Binding, pinned_order, with_clauses
from declsched.search.copies import with_copies
from declsched.search.edits import (
    copy_edit,
    faults_layout,
    move_edit,
    nodes_named,
    reorder_edit,
    suspect_blocks,
)
from declsched.search.goal import Goal
from declsched.search.layout import lay_out
from declsched.search.model import Choice, Model, model_of
from declsched.search.objectives import Costs, Prices, importance, placement_of
from declsched.search.order import Order, order_blocks
from declsched.search.peak import lower_peaks
from declsched.search.registers import Pressured
from declsched.support.errors import InternalError

# A search yields each schedule that the rules have to check, and is sent what they found.
Steps = Generator[tuple[Function, Flow], list[Violation], None]

_REPAIR = "moving free nodes and blocks is not enough; try `declsched repair`"
_MOST_REJECTED = 30
# The searches for fewer live values use all the time that they get, and the result has yet to be ordered and checked.
_SECONDS_TO_FINISH = 0.25
_SECONDS_TO_FINISH_A_NODE = 1e-4
_SHARE_FOR_SPILLS = 0.7  # if peaks are wanted too


class Search:
    def __init__(
        self,
        function: Function,
        flow: Flow,
        given: Outcome,
        goal: Goal,
        backend: Backend,
        is_draft: bool = False,
    ) -> None:
        """A draft's schedule is a search's own: nothing counts as a move, and its layout means nothing."""
        self._function, self._flow, self._given, self._goal, self._backend = (
            function,
            flow,
            given,
            goal,
            backend,
        )
        self._is_draft, self._is_valid = is_draft, given.status is Status.VALID
        self._ranges = Ranges(function, flow)
        self._prices = Prices(self._ranges, goal, counts_moves=not is_draft)
        self._before = self._prices.of_schedule(function) if self._is_valid else {}
        # The best of all placements is the best under a user's rules too, if it happens to obey them.
        self.is_bound = bool(
            goal.rules.has_objectives or goal.count or goal.clone or goal.registers is not None
        )
        self._kinds: set[str] = set()  # of witness, whose clauses in rules/ bind the search
        self._model: Model | None = None
        self._excluded: list[Placement] = []
        self._rejected = 0
        self._last_faults: list[Violation] = []
        self._bounds: Costs = {}
        self._refusal: Outcome | None = None
        self.found: list[Outcome] = []  # best first

    @property
    def has_learnt(self) -> bool:
        return bool(self._kinds or self._rejected)

    def outcome(self) -> Outcome:
        """The best that is known so far. A valid input is better than nothing."""
        if self.found:
            return replace(self.found[0], others=self.found[1:])
        if self._is_valid:
            return self.finished(self._priced(self._function, proved=False))
        return self._refusal or Outcome(Status.UNKNOWN, warnings=self._warnings())

    def steps(self) -> Steps:
        """Raises OutOfTime."""
        function, ranges = self._function, self._ranges
        if suspects := ranges.nodes_that_close_cycles():
            return self._refuse(Status.INFEASIBLE, find_cycles(function, self._flow, suspects))
        if any(
            None is not node.pin != home is not None
            for node, home in zip(function.nodes, ranges.given, strict=True)
        ):
            return self._refuse(Status.INVALID, self._given.violations)
        while len(self.found) < max(self._goal.count, 1):
            if (choice := self._choose()) is None:
                return None if self.found else (yield from self._explain())
            if (realised := self._realise(choice)) is None:
                if self._is_valid:
                    raise InternalError(
                        "the solver's placement has no order, though the given schedule has one"
                    )
                return self._refuse(Status.INVALID, self._given.violations)
            result, checked, displaced, proved = realised
            violations = [] if result is function else (yield checked, self._flow)
            if broken := violations or self._objections(result):
                if self._is_hopeless(violations):
                    return self._refuse(Status.INFEASIBLE, violations, sorted(nodes_named(violations[:1])))
                if self._learn(broken):
                    continue
                if (
                    self._is_valid
                    and violations
                    and violations[0].kind not in excerpts.unencoded(function.dialect)
                ):
                    raise InternalError(f"the rules reject the solver's schedule: {violations[0].message}")
                if (rejected := self._rejected + 1) > _MOST_REJECTED:
                    return None
                self._rejected, self._model = rejected, self._model if self._rejected else None
            else:
                self._accept(result, displaced, proved and not self._rejected)
            self._excluded.append(choice.placement)
            if self._model is not None:
                self._model.exclude(choice.placement)
        return None

    # ---- Placing ----

    def _rules(self) -> UserRules:
        return with_clauses(self._goal.rules if self.is_bound else UserRules(), self._function, self._kinds)

    def _choose(self) -> Choice | None:
        function, goal, ranges = self._function, self._goal, self._ranges
        if self._is_draft and not (self.is_bound or self.has_learnt) and None not in ranges.given:
            return Choice([(home or 0,) for home in ranges.given])
        if self._model is None:
            binding = Binding(rules, Numbering(function, self._flow)) if (rules := self._rules()) else None
            spared = range(len(function.nodes)) if goal.count or self._rejected else ()
            is_scheduled = not self._is_draft and None not in ranges.given
            faulty = nodes_named(self._given.violations) if is_scheduled else None
            self._model = model_of(self._prices, binding, self._backend.deadline, spared, faulty)
            for placement in self._excluded:
                assert self._model is not None
                self._model.exclude(placement)
        if self._model is None:
            return None
        if (choice := self._model.solve(self._backend)) is None or goal.registers is None:
            return choice
        given = (
            placement_of(function.schedule.order, len(function.nodes))
            if self._is_valid and function.schedule
            else None
        )
        share = _SHARE_FOR_SPILLS if Objective.PEAK in goal.objectives else 1
        with self._leaving_time(share / max(goal.count - len(self.found), 1) ** 0.5):
            choice = (pressured := Pressured(self._model, self._backend)).improve(choice, given)
        self._bounds.setdefault("work+spill", pressured.bound)
        return choice

    @contextmanager
    def _leaving_time(self, share: float = 1) -> Iterator[None]:
        backend, reserve = self._backend, _SECONDS_TO_FINISH_A_NODE * len(self._function.nodes)
        with within(backend, (backend.deadline.seconds_left - reserve) * share):
            yield
        if not self.found:
            backend.deadline = Deadline(max(backend.deadline.moment, time.monotonic() + _SECONDS_TO_FINISH))

    # ---- Ordering and laying out ----

    def _realise(self, choice: Choice) -> tuple[Function, Function, set[int], bool] | None:
        """The result; the same with every order that it has to keep; what gave way; and whether it is proved best."""
        function, goal = self._function, self._goal
        result, homes = with_copies(self._ranges, choice.placement)
        tied = with_effect_order(result)
        if choice.pairs:
            tied = replace(tied, nodes=tied.nodes.copy())
            for first, second in (*choice.pairs, *pinned_order(function)):
                tied.nodes[second] = replace(tied.nodes[second], behind=(*tied.nodes[second].behind, first))
        if (order := self._order(tied, homes, choice)) is None:
            return None
        layout, proved = self._layout(replace(tied, schedule=Schedule(order.blocks, self._given_layout())))
        schedule, proved = Schedule(order.blocks, layout), proved and choice.proved
        if self._is_valid and not (proved or goal.count) and function.schedule is not None:
            names = self._prices.ranked
            before, after = (
                self._prices.of_schedule(each, names)
                for each in (function, replace(result, schedule=schedule))
            )
            if importance(before, goal) < importance(after, goal):
                result, tied, schedule, order = (
                    function,
                    with_effect_order(function),
                    function.schedule,
                    Order([], set()),
                )
        if Objective.PEAK in goal.objectives:
            with self._leaving_time():
                lowered, least = lower_peaks(replace(tied, schedule=schedule), self._flow, self._backend)
            schedule, order = (
                Schedule(lowered.blocks, schedule.layout),
                Order([], order.displaced | lowered.displaced),
            )
            self._bounds["peak"] = 0 if choice.pairs or not proved else least
        if self._is_valid and schedule == function.schedule:
            return function, function, set(), proved
        return replace(result, schedule=schedule), replace(tied, schedule=schedule), order.displaced, proved

    def _order(self, tied: Function, homes: list[int], choice: Choice) -> Order | None:
        given, ordered = self._ranges.given, {node for pair in choice.pairs for node in pair}
        if tied.schedule is not None and homes == given and not (ordered or self._given.violations):
            return Order(tied.schedule.order, set())
        suspect = suspect_blocks(self._given.violations, given, homes) | {homes[node] for node in ordered}
        anchored = {index for index, node in enumerate(tied.nodes) if node.pin is not None and not ordered}
        return order_blocks(tied, homes, self._backend, suspect, anchored)

    def _given_layout(self) -> list[int]:
        return (
            self._function.schedule.layout
            if self._function.schedule
            else list(range(len(self._function.blocks)))
        )

    def _layout(self, placed: Function) -> tuple[list[int], bool]:
        function, ranked, given = self._function, self._prices.ranked, self._given_layout()
        kinds = excerpts.reading(function.dialect, self._kinds, "laid_out")
        is_given = function.schedule is not None and not self._is_draft
        stands = is_given and not kinds and not faults_layout(function, self._given.violations)
        if Dialect.NESTED_SCOPES in function.dialect or (
            stands and ranked.index(Objective.MOVES) < ranked.index(Objective.FALLTHROUGH)
        ):
            return given, True
        # As a mere tie-break, neighbours would join the whole function into one problem.
        counts_moves = is_given and (Objective.MOVES in self._goal.objectives or not stands)
        placed = replace(placed, schedule=None) if self._is_draft and not kinds else placed
        found = lay_out(
            placed, self._flow, ranked, list(pairwise(given)) * counts_moves, self._backend, kinds
        )
        if found is None:
            return given, True
        costs = [[self._prices.of_layout(name, option) for name in ranked] for option in (given, found[0])]
        # Under a rule that ties the layout to the nodes, another placement might have allowed a better one.
        is_tied = bool(excerpts.reading(function.dialect, kinds, "at", "position"))
        return given if stands and costs[0] <= costs[1] else found[0], found[1] and not is_tied

    # ---- What the rules found ----

    def _objections(self, result: Function) -> list[Violation]:
        """The user's rules see each copy as its original. They have to hold for the result as it is written, too."""
        assert result.schedule is not None
        rules, count = self._goal.rules.without_objectives(), len(self._function.nodes)
        if len(result.nodes) > count:
            return user_violations(rules, result, self._flow)
        return judgement(rules, self._function, self._flow, result.schedule.order).violations

    def _is_hopeless(self, violations: list[Violation]) -> bool:
        """Whether a rule objects to something that no choice of this search can change."""
        function, kinds = self._function, {each.kind for each in violations}
        if kinds - excerpts.reading(function.dialect, kinds, *excerpts.SCHEDULE):
            return True
        if self._is_valid or self._kinds or self._excluded or self._goal.rules.mentions("before"):
            return False
        free = {index for index, node in enumerate(function.nodes) if node.pin is None}
        encoded = (each for each in violations if each.kind not in excerpts.unencoded(function.dialect))
        return any(free.isdisjoint(nodes_named([each])) for each in encoded)

    def _learn(self, violations: list[Violation]) -> bool:
        """Returns whether there was anything new to learn."""
        kinds = {each.kind for each in violations} - self._kinds
        if self.is_bound:
            kinds.discard("user")
        self.is_bound |= "user" in kinds
        self._kinds |= kinds - {"user"}
        self._model = None if kinds else self._model
        self._last_faults = violations
        return bool(kinds)

    def _explain(self) -> Steps:
        """There is no placement. The rules say why when they are shown the most hopeful one."""
        ranges, everything = self._ranges, range(len(self._function.nodes))
        if self._rejected:
            return self._refuse(
                Status.INVALID if self._function.schedule else Status.INFEASIBLE, self._last_faults
            )
        if not any(map(ranges.is_empty, ranges.free)):
            return self._refuse(Status.INFEASIBLE, self._given.violations or self._last_faults, everything)
        violations = yield explain.most_hopeful(ranges), self._flow
        return self._refuse(Status.INFEASIBLE, violations, sorted(nodes_named(violations[:1])))

    def _refuse(
        self, status: Status, violations: list[Violation], suspects: range | list[int] = range(0)
    ) -> None:
        """Where a given schedule shows the fault between pinned nodes, its own messages say it best."""
        function, warnings = self._function, self._warnings()
        advice = _REPAIR if function.schedule and not self._is_draft else None
        self._refusal = Outcome(
            status, violations, [each for each in warnings if each not in violations], advice=advice
        )
        rules = with_clauses(self._goal.rules, function, self._kinds)
        is_movable = (
            rules or function.schedule is None or any(function.nodes[node].pin is None for node in suspects)
        )
        if not (suspects and is_movable and (rules or not self._is_draft)):
            return
        if found := explain.conflict(function, self._flow, suspects, rules, self._goal, self._backend):
            self._refusal = Outcome(Status.INFEASIBLE, found, warnings, advice=explain.ADVICE)

    # ---- Outcomes ----

    def _warnings(self) -> list[Violation]:
        return [*self._given.violations, *self._given.warnings]

    def _accept(self, result: Function, displaced: set[int], proved: bool) -> None:
        outcome = self._priced(result, proved)
        if result is not self._function:
            outcome.result, outcome.edits = result, self._edits(result, displaced)
        self.found.append(self.finished(outcome))

    def finished(self, outcome: Outcome) -> Outcome:
        """For a subclass that searches another function than the one that was read."""
        return outcome

    def _priced(self, result: Function, proved: bool) -> Outcome:
        cost = {}
        for name, after in (
            self._before if result is self._function else self._prices.of_schedule(result)
        ).items():
            bound: Number | None = after
            if name == "peak" or not (proved or name == "pressure"):
                bound = self._prices.least(name)
                bound = bound if bound is None else max(bound, self._bounds.get(name, bound))
            cost[name] = Cost(self._before.get(name), after, bound)
        proved &= all(each.after == each.bound for each in cost.values())
        return Outcome(Status.OPTIMAL if proved else Status.FEASIBLE, [], self._warnings(), cost)

    def _edits(self, result: Function, displaced: set[int]) -> list[Edit]:
        function, given, edits = self._function, self._ranges.given, list[Edit]()
        if function.schedule is None or result.schedule is None:
            return []
        for block, nodes in enumerate(result.schedule.order):
            for node in nodes:
                if node >= len(given):
                    origin = result.nodes[node].origin or 0
                    edits.append(copy_edit(function, origin, block, Ref("node", origin)))
                elif given[node] != block:
                    edits.append(move_edit(function, node, given[node], block))
                elif node in displaced:
                    edits.append(reorder_edit(function, node, block))
        if result.schedule.layout != function.schedule.layout:
            parted = self._prices.of_layout(Objective.MOVES, result.schedule.layout)
            edits.append(Edit("reorder-blocks", f"laid out the blocks anew; {parted} have a new neighbour"))
        return edits
