"""The order stage: once the blocks are filled, it orders each of them for one objective of block_objectives/.

A block starts from the best of its given order and the objective's greedy ones. A short block then goes to the solver
whole. A long one is improved window by window with the rest fixed, in windows that grow (large neighbourhood search).
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import TYPE_CHECKING

from declsched.analysis.flow import Flow
from declsched.engines.backend import Backend, within
from declsched.ir.model import Function, Number
from declsched.search.objectives import Costs, Criterion, Stage
from declsched.search.order import Order, out_of_sequence
from declsched.support.errors import OutOfTime

if TYPE_CHECKING:
    from declsched.search.goal import Goal

_SECONDS_FOR_A_WINDOW = 0.2
Price = tuple[int, Number]  # an order's cost, and what tells apart orders of one cost


class BlockSearch(ABC):
    """The best order of one block so far, and a lower bound on its cost."""

    def __init__(self, order: list[int], weight: Number = 1) -> None:
        self.given = self.order = order
        self.weight, self.bound = weight, 0
        self.given_price = self.best_price = self.price(order)

    @abstractmethod
    def price(self, order: list[int]) -> Price: ...

    @abstractmethod
    def solve(self, window: range, backend: Backend) -> list[int] | None:
        """Asks the solver for a better order of these positions. A proof may raise `bound`. Raises OutOfTime."""

    def least(self) -> int:
        """A lower bound that takes no search."""
        return 0

    def starts(self) -> Iterable[list[int]]:
        """Greedy orders."""
        return ()

    def windows(self, width: int) -> Iterator[range]:
        """Where to try next. They end when none is left that could help."""
        size = len(self.order)
        for start in range(0, max(size - width // 2, 1), width // 2):
            yield range(start, min(start + width, size))

    @property
    def cost(self) -> int:
        return self.best_price[0]

    @property
    def is_proved(self) -> bool:
        return self.cost <= self.bound

    def result(self) -> list[int]:
        """The block's nodes. Without a gain they stay as they were."""
        return self.order if self.cost < self.given_price[0] else self.given

    def offer(self, order: list[int] | None) -> None:
        if order is not None and (price := self.price(order)) < self.best_price:
            self.order, self.best_price = order, price

    def improve(self, width: int, seconds: float, backend: Backend) -> None:
        """Goes over the windows for as long as that gains something."""
        reached = None
        while reached != self.best_price:
            reached = self.best_price
            for window in self.windows(width):
                if self.is_proved or backend.deadline.seconds_left <= 0:
                    return
                with within(backend, seconds), suppress(OutOfTime):
                    self.offer(self.solve(window, backend))


class BlockCriterion(Criterion, ABC):
    """An objective that is a weighted sum over the blocks, and depends on the order of each."""

    stage, is_open_ended = Stage.ORDER, True
    widths: tuple[int, ...] = (10, 20, 32)  # of windows
    longest_proof = 120  # in nodes; encodings grow with the square of that

    def __init__(self, goal: Goal) -> None:
        self.goal = goal

    @abstractmethod
    def searches(self, function: Function, flow: Flow) -> dict[int, BlockSearch]:
        """By block. Each starts from the order that the function has."""

    def costs(self, function: Function, flow: Flow) -> Costs:
        return {
            self.name: sum(search.weight * search.cost for search in self.searches(function, flow).values())
        }

    def reorder(self, function: Function, flow: Flow, backend: Backend) -> tuple[Order, Number]:
        """Also returns a lower bound on the cost."""
        assert function.schedule is not None
        searches = self.searches(function, flow)
        self.search(list(searches.values()), backend)
        order, displaced = function.schedule.order.copy(), set[int]()
        for block, search in searches.items():
            displaced.update(out_of_sequence(order[block], nodes := search.result()))
            order[block] = nodes
        return Order(order, displaced), sum(search.weight * search.bound for search in searches.values())

    def search(self, searches: list[BlockSearch], backend: Backend) -> None:
        for search in _in_turn(searches, backend):
            search.bound = search.least()
            for order in search.starts():
                search.offer(order)
        for width in self.widths:
            for search in _in_turn(searches, backend):
                search.improve(width, _SECONDS_FOR_A_WINDOW, backend)
        for search in _in_turn(searches, backend):
            if len(search.order) <= self.longest_proof:
                search.improve(self.longest_proof + 1, backend.deadline.seconds_left, backend)


def _in_turn(searches: list[BlockSearch], backend: Backend) -> Iterator[BlockSearch]:
    """Gives each unproved block its share of the time. The short ones go first, and leave the others what they spare."""
    waiting = sorted(
        (search for search in searches if not search.is_proved), key=lambda search: len(search.order)
    )
    for done, search in enumerate(waiting):
        if backend.deadline.seconds_left > 0:
            with within(backend, backend.deadline.seconds_left / (len(waiting) - done)):
                yield search
