"""Orders the blocks under a user's rules that read `cycle/2`.

A node's cycle is where the order puts it, not where a solver would like it, so such rules do not go into the encoding.
They judge each order of a hill climb instead. The bounds of the search without them still hold.
"""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial
from itertools import islice
from random import Random

from declsched.analysis.flow import Flow
from declsched.analysis.hill_climbing import climb
from declsched.checking.user_check import judgement
from declsched.checking.user_rules import UserRules
from declsched.engines.backend import Deadline, lifted
from declsched.ir.model import Function, Number
from declsched.search.reordering import BlockSearch

_STEPS_FOR_A_NODE = 40  # in one round
_Orders = dict[int, list[int]]
_Rank = tuple[Number, ...]


class TimedRules:
    def __init__(
        self, rules: UserRules, function: Function, flow: Flow, searches: Mapping[int, BlockSearch]
    ) -> None:
        self._rules, self._function, self._flow, self._searches = rules, function, flow, searches

    def _rank(self, orders: _Orders) -> _Rank:
        """Violations, then the user's objectives around ours. While a rule is broken, all else may drift."""
        assert self._function.schedule is not None
        nodes = self._function.schedule.order.copy()
        for block, order in orders.items():
            nodes[block] = self._searches[block].nodes(order)
        violations, costs = judgement(self._rules, self._function, self._flow, nodes)
        if violations:
            return (len(violations),)
        ranked: dict[int, Number] = {lifted(level): cost for level, cost in costs.items()}
        ranked[0] = sum(
            search.weight * search.price(orders[block])[0] for block, search in self._searches.items()
        )
        return (0, *(ranked[level] for level in sorted(ranked, reverse=True)))

    def _rank_with(self, orders: _Orders, block: int, order: list[int]) -> _Rank | None:
        search = self._searches[block]
        return self._rank(orders | {block: order}) if search.allows(order) and search.accepts(order) else None

    def orders(self, deadline: Deadline) -> _Orders:
        """It ends when the rules hold and a round has gained nothing."""
        given = {block: search.given for block, search in self._searches.items()}
        best = {block: search.order for block, search in self._searches.items()}
        orders, rng, previous = min(given, best, key=self._rank), Random(0), None
        rank = self._rank(orders)
        ideal = (0, sum(search.weight * search.cost for search in self._searches.values()))
        while deadline.seconds_left > 0 and (rank[0] or rank != previous):
            previous = rank
            for block, search in self._searches.items():
                steps = climb(orders[block], search.earlier, partial(self._rank_with, orders, block), rng)
                for order, reached in islice(steps, _STEPS_FOR_A_NODE * len(search.given)):
                    if deadline.seconds_left <= 0 or rank == ideal:
                        return orders
                    if reached is not None and (reached < rank or rank[0]):
                        orders, rank = orders | {block: order}, reached
        return orders
