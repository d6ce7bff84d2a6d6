"""From a placement to a whole schedule: makes the copies, orders each block, and lays out the blocks."""

from __future__ import annotations

import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import NamedTuple

from declsched.analysis.effects import with_effect_order
from declsched.checking import rulebook
from declsched.engines.backend import Backend, Deadline, within
from declsched.ir.model import Dialect, Function, Number, Objective, Outcome, Schedule, Status
from declsched.search.binding import pinned_order
from declsched.search.copies import with_copies
from declsched.search.edits import blames_layout, suspect_blocks
from declsched.search.layout import lay_out
from declsched.search.model import Choice
from declsched.search.order import Order, order_blocks
from declsched.search.prices import Prices, importance

# The searches that have no end use all the time that they get, and the result has yet to be ordered and checked.
_SECONDS_TO_FINISH = 0.25
_SECONDS_TO_FINISH_A_NODE = 1e-4


class Decoded(NamedTuple):
    result: Function  # the function that was given, if nothing has changed
    tied: Function  # the same for the rules to check, with every order that it had to keep
    displaced: set[int]
    proved: bool
    order_bound: Number  # on the objective of the order stage
    block_bounds: dict[int, int]  # on its terms


class Decoder:
    def __init__(self, prices: Prices, given: Outcome, backend: Backend) -> None:
        self._prices, self._given, self._backend = prices, given, backend
        self._function, self._flow, self._goal = prices.ranges.function, prices.ranges.flow, prices.goal
        self._valid = self._function.schedule if given.status is Status.VALID else None
        self._last_moment = backend.deadline.moment + 2 * _SECONDS_TO_FINISH

    @contextmanager
    def leaving_time(self, share: float = 1) -> Iterator[None]:
        backend, reserve = self._backend, _SECONDS_TO_FINISH_A_NODE * len(self._function.nodes)
        with within(backend, (backend.deadline.seconds_left - reserve) * share):
            yield
        finish = min(time.monotonic() + _SECONDS_TO_FINISH, self._last_moment)
        backend.deadline = Deadline(max(backend.deadline.moment, finish))

    def decode(self, choice: Choice, kinds: Collection[str], order: Order | None = None) -> Decoded | None:
        """None if the given order cannot be kept. `kinds` are the witnesses that the search has been told of."""
        result, homes = with_copies(self._prices.ranges, choice.placement)
        tied = self._tied(result, choice)
        if (order := order or self._order(tied, homes, choice)) is None:
            return None
        layout, is_least = self._layout(tied, order.blocks, kinds)
        schedule, displaced = Schedule(order.blocks, layout), order.displaced
        # No encoding knows of an objective that reads a node's cycle.
        proved = choice.proved and is_least and all(part.weight is None for part in self._goal.rules.timed)
        may_be_worse = not (proved or self._goal.count)
        if self._valid and may_be_worse and self._is_worse(replace(result, schedule=schedule)):
            result, tied = self._function, with_effect_order(self._function)
            schedule, displaced = self._valid, set()
        order_bound: Number = 0
        block_bounds: dict[int, int] = {}
        if ordering := self._goal.ordering:
            with self.leaving_time():
                order, least, block_bounds = ordering.reorder(
                    replace(tied, schedule=schedule), self._flow, self._backend
                )
            schedule, displaced = Schedule(order.blocks, schedule.layout), displaced | order.displaced
            order_bound = least if proved and not choice.pairs else 0
            block_bounds = {} if choice.pairs else block_bounds
            # The orders that a user's rule has fixed need not be those of the input.
            may_be_worse = bool(choice.pairs) and not self._goal.count
            if self._valid and may_be_worse and self._is_worse(replace(result, schedule=schedule)):
                schedule, block_bounds = self._valid, {}
        if schedule == self._valid:
            return Decoded(self._function, self._function, set(), proved, order_bound, block_bounds)
        result, tied = replace(result, schedule=schedule), replace(tied, schedule=schedule)
        return Decoded(result, tied, displaced, proved, order_bound, block_bounds)

    def _tied(self, result: Function, choice: Choice) -> Function:
        """With the order of its effects, and each order of two nodes that the solver has chosen."""
        tied = with_effect_order(result)
        if choice.pairs:
            tied = replace(tied, nodes=tied.nodes.copy())
            for first, second in (*choice.pairs, *pinned_order(self._function)):
                tied.nodes[second] = replace(tied.nodes[second], behind=(*tied.nodes[second].behind, first))
        return tied

    def _is_worse(self, result: Function) -> bool:
        before = self._prices.of_schedule(self._function, self._prices.ranked)
        after = self._prices.of_schedule(result, self._prices.ranked)
        return importance(before, self._goal) < importance(after, self._goal)

    def _order(self, tied: Function, homes: list[int], choice: Choice) -> Order | None:
        given, ordered = self._prices.ranges.given, {node for pair in choice.pairs for node in pair}
        if self._valid and homes == given and not ordered:
            return Order(self._valid.order, set())
        suspect = suspect_blocks(self._given.violations, given, homes) | {homes[node] for node in ordered}
        # Pinned nodes keep their order, unless a rule asks for another; the ties then say what has to stay.
        anchored = {index for index, node in enumerate(tied.nodes) if node.pin is not None and not ordered}
        return order_blocks(tied, homes, self._backend, suspect, anchored)

    def _layout(
        self, tied: Function, order: list[list[int]], known: Collection[str]
    ) -> tuple[list[int], bool]:
        function, ranked = self._function, self._prices.ranked
        given = function.schedule.layout if function.schedule else list(range(len(function.blocks)))
        kinds = rulebook.reading(function.dialect, known, "laid_out/2")
        stands = function.schedule is not None and not (
            kinds or blames_layout(function, self._given.violations)
        )
        has_no_gain = stands and ranked.index(Objective.MOVES) < ranked.index(Objective.FALLTHROUGH)
        if has_no_gain or Dialect.NESTED_SCOPES in function.dialect:
            return given, True
        # As a mere tie-break, neighbours would join the whole function into one problem.
        counts_moves = function.schedule is not None and (
            Objective.MOVES in self._goal.objectives or not stands
        )
        placed = replace(tied, schedule=Schedule(order, given))
        neighbours = list(pairwise(given)) if counts_moves else []
        if (found := lay_out(placed, self._flow, ranked, neighbours, self._backend, kinds)) is None:
            return given, True
        layout, proved = found
        cost = partial(self._prices.of_layout, Objective.FALLTHROUGH)
        if stands and cost(given) <= cost(layout):
            layout = given
        # Under a rule that ties the layout to the nodes, another placement might have allowed a better one.
        return layout, proved and not rulebook.reading(
            function.dialect, kinds, "at/2", "position/3", "before/2"
        )
