"""The order stage: once the blocks are filled, it orders each of them for one objective of block_objectives/.

A block starts from the best of its given order and the objective's greedy ones. The solver tries the whole block, for a
proof. Where that is not quick, it improves the block window by window with the rest fixed (large neighbourhood search),
and hill climbing leads to new orders for the windows. That goes on until there is a proof, or time is up.
"""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import accumulate, islice
from random import Random
from typing import TYPE_CHECKING

from declsched.analysis.flow import Flow
from declsched.analysis.hill_climbing import Price, climb
from declsched.engines.backend import Backend, Deadline, within
from declsched.ir.model import Function, Number, Outcome
from declsched.search.objectives import Costs, Criterion, Stage
from declsched.search.order import Order, out_of_sequence
from declsched.support.errors import OutOfTime

if TYPE_CHECKING:
    from declsched.search.goal import Goal

_SECONDS_FOR_A_WINDOW = 0.3
# Of the time that a block has left. Most proofs are quick, so a first try comes before the windows.
_SHARE_FOR_A_FIRST_TRY, _SHARE_FOR_WINDOWS, _SHARE_FOR_A_PROOF = 0.12, 0.35, 0.8
_LEAST_SECONDS = 0.2  # a smaller share would end before the solver has started
_STEPS_FOR_A_NODE = 20  # in one climb


class BlockSearch(ABC):
    """The best order of one block so far, and a lower bound on its cost."""

    widths: tuple[int, ...] = (10, 20, 32)  # of the windows
    longest_proof = 120  # in nodes; an encoding grows with the square of that

    def __init__(self, order: list[int], earlier: Mapping[int, Sequence[int]], weight: Number = 1) -> None:
        """`earlier` lists for each node those that have to come first."""
        self.given = self.order = order
        self.earlier, self.weight, self.bound = earlier, weight, 0
        self.given_price = self.best_price = self.price(order)
        self.end = Deadline()  # of the whole stage
        self._rng = Random(0)
        self._longest_try: dict[int, float] = defaultdict(float)  # in seconds, by the width of the window

    @abstractmethod
    def price(self, order: list[int]) -> Price: ...

    @abstractmethod
    def solve(self, window: range, backend: Backend) -> list[int] | None:
        """Asks the solver for a better order of these positions. A proof may raise `bound`. Raises OutOfTime."""

    def least(self) -> int:
        """A lower bound that takes no search."""
        return 0

    def starts(self) -> Iterable[list[int] | None]:
        """Greedy orders."""
        return ()

    def windows(self, width: int) -> Iterator[range]:
        size = len(self.order)
        for start in range(0, max(size - width // 2, 1), width // 2):
            yield range(max(min(start, size - width), 0), min(start + width, size))

    def allows(self, order: list[int]) -> bool:
        """Whether an order keeps to what the encoding asks beyond the dependences."""
        return True

    def accepts(self, order: list[int]) -> bool:
        """A last word on an order, which may be slow. No proof rests on it."""
        return True

    def may_gain_at_its_cost(self) -> bool:
        """Whether an order of the same cost may still be worth having."""
        return False

    def is_gain(self) -> bool:
        return self.cost < self.given_price[0]

    def nodes(self, order: list[int]) -> list[int]:
        """The block's nodes, where its orders list something else."""
        return order

    def result(self) -> list[int]:
        return self.order if self.is_gain() else self.given

    @property
    def size(self) -> int:
        """How many nodes a window needs for a proof."""
        return len(self.order)

    @property
    def cost(self) -> int:
        return self.best_price[0]

    @property
    def is_proved(self) -> bool:
        return self.cost <= self.bound

    def offer(self, order: list[int] | None) -> None:
        if order is not None and order != self.order:
            price = self.price(order)
            if price <= self.best_price and self.allows(order) and self.accepts(order):
                self.order, self.best_price = order, price

    def start(self, backend: Backend) -> None:
        self.bound = self.least()
        for order in () if self.is_proved else self.starts():
            self.offer(order)
            if self.is_proved or backend.deadline.seconds_left <= 0:
                return

    def improve(self, width: int, seconds: float, backend: Backend) -> None:
        """Goes over the windows for as long as that gains something."""
        reached = None
        while reached != self.best_price:
            reached = self.best_price
            for window in self.windows(width):
                # Grounding cannot be stopped, so no try begins that might outlast the stage.
                left = self.end.seconds_left
                if self.is_proved or backend.deadline.seconds_left <= 0 or left < self._longest_try[width]:
                    return
                with within(backend, seconds), suppress(OutOfTime):
                    self.offer(self.solve(window, backend))
                if left < math.inf:
                    self._longest_try[width] = max(self._longest_try[width], left - self.end.seconds_left)

    def prove(self, share: float, backend: Backend) -> None:
        if self.size <= self.longest_proof:
            with within(backend, max(backend.deadline.seconds_left * share, _LEAST_SECONDS)):
                self.improve(self.longest_proof, math.inf, backend)

    def explore(self, share: float, backend: Backend) -> None:
        with within(backend, backend.deadline.seconds_left * share):
            narrowest, *wider = self.widths
            with within(backend, backend.deadline.seconds_left / 3):
                self.improve(narrowest, _SECONDS_FOR_A_WINDOW, backend)
            if not self.is_proved:
                with within(backend, backend.deadline.seconds_left * 3 / 4):
                    self.climb(backend)
            for width in wider:
                self.improve(width, _SECONDS_FOR_A_WINDOW, backend)

    def climb(self, backend: Backend) -> None:
        """Each step is offered. A climb that left the accepted orders would seldom find its way back."""

        def price(order: list[int]) -> Price | None:
            self.offer(order)
            return self.best_price if order == self.order else None

        steps = climb(self.order, self.earlier, price, self._rng)
        for _ in islice(steps, _STEPS_FOR_A_NODE * len(self.order)):
            if backend.deadline.seconds_left <= 0:
                break


def search_blocks(searches: Sequence[BlockSearch], backend: Backend) -> None:
    """Goes on until each block is proved, or the deadline has come."""
    for search in searches:
        search.end = backend.deadline
    for search in _in_turn(searches, backend):
        search.start(backend)
    for search in _in_turn(searches, backend):
        search.prove(_SHARE_FOR_A_FIRST_TRY, backend)
    for search in _in_turn(searches, backend):
        search.explore(_SHARE_FOR_WINDOWS if search.size <= search.longest_proof else 1, backend)
    for search in _in_turn(searches, backend):
        search.prove(_SHARE_FOR_A_PROOF, backend)
    while 0 < backend.deadline.seconds_left < math.inf and not all(search.is_proved for search in searches):
        for search in _in_turn(searches, backend):
            cost = search.cost
            search.explore(1, backend)
            if search.cost < cost:
                search.prove(_SHARE_FOR_A_PROOF, backend)
    for search in searches:
        if search.may_gain_at_its_cost():
            search.climb(backend)


def _in_turn(searches: Sequence[BlockSearch], backend: Backend) -> Iterator[BlockSearch]:
    """Gives each unproved block its share of the time. Short ones go first, and leave the others what they spare."""
    waiting = sorted((search for search in searches if not search.is_proved), key=lambda search: search.size)
    # A block that runs more often deserves more, but the gain from more time falls off quickly.
    claims = [math.sqrt(1 + search.weight) for search in waiting]
    unmet = list(accumulate(reversed(claims)))
    for search, claim in zip(waiting, claims, strict=True):
        share = backend.deadline.seconds_left * claim / unmet.pop()
        if share > 0:
            with within(backend, max(share, _LEAST_SECONDS)):
                yield search


class BlockCriterion(Criterion, ABC):
    """An objective that is a weighted sum over the blocks, and depends on the order of each."""

    stage, is_open_ended = Stage.ORDER, True
    needs_machine = False

    def __init__(self, goal: Goal) -> None:
        self.goal = goal

    @abstractmethod
    def searches(self, function: Function, flow: Flow) -> Mapping[int, BlockSearch]:
        """By block. Each starts from the order that the function has."""

    def costs(self, function: Function, flow: Flow) -> Costs:
        searches = self.searches(function, flow).values()
        return {self.name: sum(search.weight * search.cost for search in searches)}

    def describe(
        self,
        outcome: Outcome,
        given: Function | None,
        result: Function,
        flow: Flow,
        bounds: Mapping[int, int],
    ) -> None:
        """Adds to the report what it says of each block."""

    def orders(
        self, function: Function, flow: Flow, searches: Mapping[int, BlockSearch], backend: Backend
    ) -> dict[int, list[int]]:
        if self.goal.is_greedy:
            for search in _in_turn(list(searches.values()), backend):
                search.start(backend)
        else:
            search_blocks(list(searches.values()), backend)
        return {block: search.result() for block, search in searches.items()}

    def reorder(
        self, function: Function, flow: Flow, backend: Backend
    ) -> tuple[Order, Number, dict[int, int]]:
        """Also returns lower bounds: on the cost, and on that of each block."""
        assert function.schedule is not None
        searches = self.searches(function, flow)
        order, displaced = function.schedule.order.copy(), set[int]()
        for block, found in self.orders(function, flow, searches, backend).items():
            nodes = searches[block].nodes(found)
            displaced.update(out_of_sequence(order[block], nodes))
            order[block] = nodes
        bound = sum(search.weight * search.bound for search in searches.values())
        return Order(order, displaced), bound, {block: search.bound for block, search in searches.items()}
