"""Local search on the order of a block: move one item, and keep the move unless the order has become worse."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from random import Random
from typing import TypeVar

from declsched.ir.model import Number

Price = tuple[int, Number]  # an order's cost, and what tells apart orders of one cost
_Rank = TypeVar("_Rank", bound=tuple[Number, ...])
_LONGEST_MOVE = 24  # in positions


def climb(
    order: list[int],
    earlier: Mapping[int, Sequence[int]],
    price: Callable[[list[int]], _Rank | None],
    rng: Random,
) -> Iterator[tuple[list[int], _Rank | None]]:
    """Yields the current order after each try, without end. An order with no price is not allowed."""
    later = defaultdict[int, set[int]](set)
    for item in order:
        for source in earlier[item]:
            later[source].add(item)
    current = price(order)
    while len(order) > 1:
        low = high = at = rng.randrange(len(order))
        item = order[at]
        while low > max(at - _LONGEST_MOVE, 0) and item not in later[order[low - 1]]:
            low -= 1
        while high < min(at + _LONGEST_MOVE, len(order) - 1) and order[high + 1] not in later[item]:
            high += 1
        if (to := rng.randint(low, high)) != at:
            moved = order.copy()
            moved.insert(to, moved.pop(at))
            found = price(moved)
            if found is not None and (current is None or found <= current):
                order, current = moved, found
        yield order, current
