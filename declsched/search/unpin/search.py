"""Searches a function with fewer pins and with preheaders on offer, and reports on the one that was read."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from itertools import combinations

from declsched.engines.backend import Backend
from declsched.ir.model import Cost, Number, Objective, Outcome, Status
from declsched.search.goal import Goal
from declsched.search.objectives import Costs
from declsched.search.prices import RULES, importance, least_anywhere, price
from declsched.search.search import Search, Steps
from declsched.search.unpin import Unpinned, repin

# Even an empty block may count towards all other costs.
_OF_NODES = (Objective.WORK, Objective.MOVES, Objective.LATE, RULES)
_MOST_LOOPS_FOR_A_PROOF = 3


class UnpinnedSearch:
    """Where a preheader has a price of its own, each set of them takes a search. Only a few sets are tried."""

    def __init__(self, unpinned: Unpinned, given: Outcome, goal: Goal, backend: Backend) -> None:
        self._given, self._goal, self._backend = given, goal, backend
        self._searches = [_OneOffer(unpinned, given, goal, backend)]
        names = goal.ranked
        is_laid_out = names.index(Objective.FALLTHROUGH) < names.index(Objective.MOVES)
        self._priced = sorted(unpinned.headers) if is_laid_out or not goal.work.is_separable else []

    def steps(self) -> Steps:
        (first,), headers = self._searches, self._priced
        yield from first.steps()
        if not headers or self._goal.count > 1:
            return
        result = first.outcome().result
        preheaders = result.blocks[len(first.unpinned.given.blocks) :] if result else []
        choices = [tuple(sorted(block.succs[0] for block in preheaders))]
        for size in range(len(headers) if len(headers) <= _MOST_LOOPS_FOR_A_PROOF else 1):
            choices += combinations(headers, size)
        for chosen in dict.fromkeys(choices):
            if len(chosen) < len(headers):
                self._searches.append(
                    _OneOffer(first.unpinned.offering(set(chosen)), self._given, self._goal, self._backend)
                )
                yield from self._searches[-1].steps()

    def outcome(self) -> Outcome:
        outcomes = [search.outcome() for search in reversed(self._searches)]
        solved = [outcome for outcome in outcomes if outcome.cost] or outcomes
        best = min(
            solved,
            key=lambda found: importance({name: cost.after for name, cost in found.cost.items()}, self._goal),
        )
        is_proved = all(outcome.status in (Status.OPTIMAL, Status.INFEASIBLE) for outcome in outcomes)
        if not (best.cost and self._priced) or (is_proved and len(outcomes) == 2 ** len(self._priced)):
            return best
        # A set that was not tried does no less work than all preheaders together allow. Nothing more is known of it.
        work = self._searches[0].least_work
        cost = {
            name: own._replace(
                bound=work if name.startswith(Objective.WORK) else least_anywhere(name, self._goal)
            )
            for name, own in best.cost.items()
            if name not in self._goal.remarks
        }
        return replace(best, status=Status.FEASIBLE, cost=best.cost | cost)


class _OneOffer(Search):
    def __init__(self, unpinned: Unpinned, given: Outcome, goal: Goal, backend: Backend) -> None:
        super().__init__(unpinned.function, unpinned.flow, given, goal, backend)
        self.unpinned = unpinned

    @property
    def least_work(self) -> Number:
        return self._prices.least(Objective.WORK) or 0

    @cached_property
    def _as_read(self) -> Costs:
        function = self.unpinned.given
        assert function.schedule is not None
        return price(function, function.schedule, self._goal)

    def finished(self, outcome: Outcome) -> Outcome:
        outcome = repin(self.unpinned, outcome)
        if outcome.cycles is not None:  # without the preheaders that stayed empty
            kept = {block.name for block in (outcome.result or self.unpinned.given).blocks}
            outcome.cycles = {name: timing for name, timing in outcome.cycles.items() if name in kept}
        names = [name for name in outcome.cost if name.partition("@")[0] not in _OF_NODES]
        if not (names and (self.unpinned.headers or self.unpinned.phis)):
            return outcome
        return replace(outcome, cost=outcome.cost | dict(self._without_empty_blocks(outcome, names)))

    def _without_empty_blocks(self, outcome: Outcome, names: list[str]) -> Iterator[tuple[str, Cost]]:
        result, now = outcome.result, self._as_read
        if result is not None and result.schedule is not None:
            now = price(result, result.schedule, self._goal)
        work = outcome.cost.get(Objective.WORK, Cost(None, 0, 0)).bound
        for name in names:
            bound = work if name == self._goal.work.total else 0
            if outcome.status is Status.OPTIMAL or name in self._goal.remarks:
                bound = now[name]
            before = None if outcome.cost[name].before is None else self._as_read[name]
            yield name, Cost(before, now[name], bound)
