"""Searches a function with fewer pins and with preheaders on offer, and reports on the one that was read."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

from declsched.engines.backend import Backend
from declsched.ir.model import Cost, Objective, Outcome, Status
from declsched.search.goal import Goal
from declsched.search.objectives import Costs, importance, price, ranked
from declsched.search.search import Search, Steps
from declsched.search.unpin import Unpinned, repin

# Even an empty block counts towards these.
_OF_BLOCKS = (Objective.FALLTHROUGH, Objective.PEAK, "spill", "work+spill", "pressure")


class UnpinnedSearch:
    """Where a preheader has a price of its own, it searches again with those that were used, and then with none."""

    def __init__(self, unpinned: Unpinned, given: Outcome, goal: Goal, backend: Backend) -> None:
        self._given, self._goal, self._backend = given, goal, backend
        self._searches = [_OneOffer(unpinned, given, goal, backend)]
        names = ranked(goal)
        is_laid_out = names.index(Objective.FALLTHROUGH) < names.index(Objective.MOVES)
        self._is_settled = (
            not (unpinned.headers and (is_laid_out or goal.registers is not None)) or goal.count > 1
        )

    def steps(self) -> Steps:
        yield from self._searches[0].steps()
        while not self._is_settled:
            offer, result = self._searches[-1].unpinned, self._searches[-1].outcome().result
            used = {block.succs[0] for block in result.blocks[len(offer.given.blocks) :]} if result else set()
            offer = offer.offering(used if used != offer.headers else set())
            self._searches.append(_OneOffer(offer, self._given, self._goal, self._backend))
            yield from self._searches[-1].steps()
            self._is_settled = not offer.headers

    def outcome(self) -> Outcome:
        outcomes = [search.outcome() for search in reversed(self._searches)]
        solved = [each for each in outcomes if each.cost] or outcomes
        best = min(
            solved, key=lambda each: importance({k: cost.after for k, cost in each.cost.items()}, self._goal)
        )
        if not best.cost or (
            self._is_settled and all(each.status is not Status.FEASIBLE for each in outcomes)
        ):
            return best
        cost = {}
        for name, own in best.cost.items():
            bounds = [each.cost[name].bound for each in solved]
            known = [bound for bound in bounds if bound is not None]
            cost[name] = (
                own if name == "pressure" else own._replace(bound=min(known) if known == bounds else None)
            )
        return replace(best, status=Status.FEASIBLE, cost=cost)


class _OneOffer(Search):
    def __init__(self, unpinned: Unpinned, given: Outcome, goal: Goal, backend: Backend) -> None:
        super().__init__(unpinned.function, unpinned.flow, given, goal, backend)
        self.unpinned = unpinned

    @cached_property
    def _as_read(self) -> Costs:
        function = self.unpinned.given
        assert function.schedule is not None
        return price(function, function.schedule, self._goal)

    def finished(self, outcome: Outcome) -> Outcome:
        outcome = repin(self.unpinned, outcome)
        if not (self.unpinned.headers or self.unpinned.phis) or outcome.cost.keys().isdisjoint(_OF_BLOCKS):
            return outcome
        return replace(outcome, cost=outcome.cost | dict(self._without_empty_blocks(outcome)))

    def _without_empty_blocks(self, outcome: Outcome) -> Iterator[tuple[str, Cost]]:
        result, now = outcome.result, self._as_read
        if result is not None and result.schedule is not None:
            now = price(result, result.schedule, self._goal)
        work = outcome.cost.get(Objective.WORK, Cost(None, 0, 0)).bound
        for name in (name for name in outcome.cost if name in _OF_BLOCKS):
            is_exact = outcome.status is Status.OPTIMAL or name == "pressure"
            bound = now[name] if is_exact else work if name == "work+spill" else 0
            yield (
                name,
                Cost(None if outcome.cost[name].before is None else self._as_read[name], now[name], bound),
            )
