"""The search for a function whose control flow is fixed.

It places the nodes, decodes a schedule, and has all rules check it. If a rule objects that the encodings do not
know, the search is bound by that rule too, and goes again.
"""

from __future__ import annotations

from collections.abc import Generator, Sequence
from dataclasses import replace

from declsched.analysis.flow import Flow
from declsched.analysis.liveness import Placement
from declsched.analysis.ranges import Ranges
from declsched.checking import fast_forms, rulebook
from declsched.checking.checker import find_cycles
from declsched.checking.statement import SCHEDULE
from declsched.checking.user_check import judgement, user_violations
from declsched.checking.user_rules import UserRules
from declsched.checking.vocabulary import Numbering
from declsched.engines.backend import Backend
from declsched.ir.model import Cost, Function, Number, Outcome, Status, Violation
from declsched.search import explain
from declsched.search.binding import RuleBinding, with_clauses
from declsched.search.decoding import Decoded, Decoder
from declsched.search.edits import edits_between, nodes_named
from declsched.search.goal import Goal
from declsched.search.model import Choice, PlacementModel, model_of
from declsched.search.objectives import Costs
from declsched.search.order import Order
from declsched.search.prices import Prices, placement_of
from declsched.search.registers import Pressured
from declsched.support.errors import InternalError

# A search yields each schedule that the rules have to check, and is sent what they found.
Steps = Generator[tuple[Function, Flow], list[Violation], None]

_REPAIR = "moving free nodes and blocks is not enough; try `declsched repair`"
_GAVE_UP = "no schedule that was tried obeys these rules, and the search cannot tell whether one would"
_MOST_REJECTED = 30
_SHARE_FOR_PLACEMENT = 0.7  # if the order stage needs time too


class Search:
    def __init__(
        self,
        function: Function,
        flow: Flow,
        given: Outcome,
        goal: Goal,
        backend: Backend,
        start: Order | None = None,
    ) -> None:
        """`start` lists each block's nodes in a placement that is known to be best, if no rule or register counts."""
        self._function, self._flow, self._given, self._goal = function, flow, given, goal
        self._backend, self._start, self._is_valid = backend, start, given.status is Status.VALID
        self._ranges = Ranges(function, flow)
        self._prices = Prices(self._ranges, goal)
        self._decoder = Decoder(self._prices, given, backend)
        self._before = self._prices.of_schedule(function) if self._is_valid else {}
        # The best of all placements is the best under a user's rules too, if it happens to obey them.
        self._is_bound = bool(
            goal.rules.has_objectives or goal.count or goal.clone or not goal.work.is_separable
        )
        # The kinds of violation whose clauses in rules/ bind the search. A check of the result cannot tell where
        # a node came from, so those that ask for that bind it from the start.
        unencoded = fast_forms.unencoded(function.dialect)
        self._kinds = set(rulebook.reading(function.dialect, unencoded, "given/2", "movable/1"))
        self._model: PlacementModel | None = None
        self._excluded: list[Placement] = []
        self._objections: list[Violation] = []  # the latest
        self._rejected = 0
        self._bounds: Costs = {}
        self._block_bounds: dict[int, int] = {}
        self._refusal: Outcome | None = None
        self._as_given: tuple[Costs, Outcome] | None = None  # under these bounds
        self.found: list[Outcome] = []  # best first

    @property
    def is_held_by_rules(self) -> bool:
        return bool(self._kinds or self._rejected or (self._is_bound and self._goal.rules))

    @property
    def keeps_start(self) -> bool:
        return self._start is not None and not (self._is_bound or self._kinds or self._objections)

    def outcome(self) -> Outcome:
        """The best that is known so far. A valid input is better than nothing."""
        if self.found:
            return replace(self.found[0], others=self.found[1:])
        if self._is_valid:
            # To time each block and check that is slow, and this is asked before each round.
            if self._as_given is None or self._as_given[0] != self._bounds:
                self._as_given = dict(self._bounds), self._priced(self._function, proved=False)
            return self.finished(replace(self._as_given[1]))
        return self._refusal or Outcome(Status.UNKNOWN, warnings=self._warnings())

    def steps(self) -> Steps:
        """Raises OutOfTime."""
        pins = zip(self._function.nodes, self._ranges.given, strict=True)
        if suspects := self._ranges.nodes_that_close_cycles():
            self._refuse(Status.INFEASIBLE, find_cycles(self._function, self._flow, suspects))
        elif any(node.pin not in (None, home) and home is not None for node, home in pins):
            self._refuse(Status.INVALID, self._given.violations)
        while self._refusal is None and len(self.found) < max(self._goal.count, 1):
            if (choice := self._choose()) is not None:
                yield from self._try(choice)
            elif self.found:
                return
            else:
                yield from self._explain()

    def _choose(self) -> Choice | None:
        function, goal, count = self._function, self._goal, len(self._function.nodes)
        if self._start is not None and self.keeps_start:
            return Choice(placement_of(self._start.blocks, count))
        if (model := self._model or self._new_model()) is None:
            return None
        if (choice := model.solve(self._backend)) is None or goal.work.is_separable:
            return choice
        given = placement_of(function.schedule.order, count) if self._is_valid and function.schedule else None
        share = _SHARE_FOR_PLACEMENT if goal.ordering else 1
        with self._decoder.leaving_time(share if len(self.found) + 1 >= goal.count else share / 2):
            choice = (pressured := Pressured(model, self._backend)).improve(choice, given)
        self._bounds.setdefault(goal.work.total, pressured.bound)
        return choice

    def _new_model(self) -> PlacementModel | None:
        function = self._function
        rules = with_clauses(self._goal.rules if self._is_bound else UserRules(), function, self._kinds)
        binding = RuleBinding(rules, Numbering(function, self._flow)) if rules else None
        # The next best placement may be one that pruning would drop.
        spared = range(len(function.nodes)) if self._goal.count or self._rejected else ()
        faulty = None if None in self._ranges.given else nodes_named(self._given.violations)
        self._model = model_of(self._prices, binding, self._backend.deadline, spared, faulty)
        for placement in self._excluded:
            assert self._model is not None, "it has had answers"
            self._model.exclude(placement)
        return self._model

    def _try(self, choice: Choice) -> Steps:
        decoded = self._decoder.decode(choice, self._kinds, self._start if self.keeps_start else None)
        if decoded is None:
            if self._is_valid:
                raise InternalError("the solver's placement has no order, though the given schedule has one")
            return self._refuse(Status.INVALID, self._given.violations)
        violations = [] if decoded.result is self._function else (yield decoded.tied, self._flow)
        if violations and self._is_hopeless(violations):
            return self._refuse(Status.INFEASIBLE, violations, sorted(nodes_named(violations[:1])))
        if objections := violations or self._by_users_rules(decoded.result):
            self._objections = objections
            if self._learn():
                return None
            self._reject()
        else:
            self._accept(decoded)
        self._excluded.append(choice.placement)
        return None if self._model is None else self._model.exclude(choice.placement)

    # ---- What the rules found ----

    def _by_users_rules(self, result: Function) -> list[Violation]:
        """In the search they took each copy for its original. They have to hold for the result as it is written, too."""
        assert result.schedule is not None
        rules = self._goal.rules.without_objectives()
        if len(result.nodes) > len(self._function.nodes):
            return user_violations(rules, result, self._flow)
        return judgement(rules, self._function, self._flow, result.schedule.order).violations

    def _is_hopeless(self, violations: list[Violation]) -> bool:
        """Whether a rule objects to something that no choice of this search can change."""
        function, kinds = self._function, {violation.kind for violation in violations}
        if kinds - rulebook.reading(function.dialect, kinds, *SCHEDULE):
            return True
        if self._is_valid or self._kinds or self._excluded or "before/2" in self._goal.rules.reads():
            return False
        free = {index for index, node in enumerate(function.nodes) if node.pin is None}
        encoded = (found for found in violations if found.kind not in fast_forms.unencoded(function.dialect))
        return any(free.isdisjoint(nodes_named([violation])) for violation in encoded)

    def _learn(self) -> bool:
        """Binds the search by the rules that objected. False if it is bound by them already."""
        kinds = {objection.kind for objection in self._objections} - self._kinds
        if self._is_bound:
            kinds.discard("user")
        self._is_bound |= "user" in kinds
        self._kinds |= kinds - {"user"}
        self._model = None if kinds else self._model
        return bool(kinds)

    def _reject(self) -> None:
        """The rule is one that the solver cannot be told in full. All that is left is to try the next placement."""
        first = self._objections[0]
        if self._is_valid and first.kind not in ("user", *fast_forms.unencoded(self._function.dialect)):
            raise InternalError(f"the rules reject the solver's schedule: {first.message}")
        self._model = self._model if self._rejected else None
        self._rejected += 1
        if self._rejected > _MOST_REJECTED:
            self._give_up()

    def _give_up(self) -> None:
        self._refusal = Outcome(Status.UNKNOWN, self._objections, self._given.warnings, advice=_GAVE_UP)

    def _explain(self) -> Steps:
        """There is no placement. If a range is empty, the rules say why when they are shown the most hopeful one."""
        ranges = self._ranges
        if self._rejected:
            self._give_up()
        elif any(map(ranges.is_empty, ranges.free)):
            violations = yield explain.most_hopeful(ranges), self._flow
            self._refuse(Status.INFEASIBLE, violations, sorted(nodes_named(violations[:1])))
        else:
            self._refuse(
                Status.INFEASIBLE, self._given.violations or self._objections, range(len(ranges.fixed))
            )

    def _refuse(self, status: Status, violations: list[Violation], suspects: Sequence[int] = ()) -> None:
        function, warnings = self._function, self._warnings()
        others = [warning for warning in warnings if warning not in violations]
        self._refusal = Outcome(status, violations, others, advice=_REPAIR if function.schedule else None)
        rules = with_clauses(self._goal.rules, function, self._kinds)
        # Where a given schedule shows the fault between pinned nodes, its own messages say it best.
        is_plain = self._start or (
            function.schedule and all(function.nodes[n].pin is not None for n in suspects)
        )
        if not suspects or (is_plain and not rules):
            return
        if found := explain.conflict(function, self._flow, suspects, rules, self._goal, self._backend):
            self._refusal = Outcome(Status.INFEASIBLE, found, warnings, advice=explain.ADVICE)

    # ---- Outcomes ----

    def _warnings(self) -> list[Violation]:
        return [*self._given.violations, *self._given.warnings]

    def _accept(self, decoded: Decoded) -> None:
        if ordering := self._goal.ordering:
            self._bounds[ordering.name] = decoded.order_bound
        self._block_bounds = decoded.block_bounds
        outcome = self._priced(decoded.result, decoded.proved and not self._rejected)
        if decoded.result is not self._function:
            outcome.result = decoded.result
            outcome.edits = edits_between(self._function, decoded.result, decoded.displaced)
        self.found.append(self.finished(outcome))

    def finished(self, outcome: Outcome) -> Outcome:
        """For a subclass that searches another function than the one that was read."""
        return outcome

    def _priced(self, result: Function, proved: bool) -> Outcome:
        costs = self._before if result is self._function else self._prices.of_schedule(result)
        ordering, cost = self._goal.ordering, {}
        for name, after in costs.items():
            bound: Number | None = after
            if (ordering and name == ordering.name) or not (proved or name in self._goal.remarks):
                bound = self._prices.least(name)
                bound = bound if bound is None else max(bound, self._bounds.get(name, bound))
            cost[name] = Cost(self._before.get(name), after, bound)
        proved &= all(figures.after == figures.bound for figures in cost.values())
        outcome = Outcome(Status.OPTIMAL if proved else Status.FEASIBLE, [], self._warnings(), cost)
        if ordering:
            given = self._function if self._is_valid else None
            ordering.describe(outcome, given, result, self._flow, self._block_bounds)
        return outcome
