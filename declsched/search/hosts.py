"""Chooses a host for each region, and a place in it. That is a shape: once it is spliced, the control flow is fixed.

For each way to nest the regions, the placement model takes a region for one more node, and the cheapest answer wins.
Rules and registers see only the spliced function, so for them `others` lists the remaining shapes, least work first.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import combinations, islice, permutations, product
from typing import NamedTuple

from declsched.analysis.regions.nesting import Items, nestings
from declsched.analysis.regions.ranges import FloatingRanges
from declsched.analysis.regions.shape import FIXED
from declsched.analysis.regions.splice import absolute_frequencies, flattened
from declsched.engines.backend import Backend
from declsched.ir.model import Number, Objective, Role, Schedule
from declsched.search.goal import Goal
from declsched.search.model import model_of
from declsched.search.order import Order, order_blocks
from declsched.search.prices import Prices

_MOST_NESTINGS = 32
_MOST_SHAPES = 200


class RegionShape(NamedTuple):
    prices: Prices  # on the reference tree of its nesting
    homes: list[int]  # a block for each node, and a host for each region
    order: Order


class Hosts:
    def __init__(self, items: Items, hint: Schedule | None, goal: Goal, backend: Backend) -> None:
        self._items, self._hint, self._backend = items, hint, backend
        tried = list(islice(nestings(items), _MOST_NESTINGS + 1))
        self.cycles = tried[0].cycles
        self._choices = [] if self.cycles else [FloatingRanges(items, nesting, hint) for nesting in tried]
        # Copies are made once the regions are spliced. They do not change which host is best for `work`.
        single = replace(goal, clone=False, count=0)
        self._prices = [Prices(ranges, single) for ranges in self._choices if ranges.is_placeable]
        self.is_complete = len(tried) <= _MOST_NESTINGS  # no better shape has been passed over

    def least_work(self) -> Number:
        return min((prices.least(Objective.WORK) or 0 for prices in self._prices), default=0)

    def most_hopeful(self) -> tuple[list[int], Order]:
        return self._choices[0].late, self._order(self._choices[0].late)

    def best(self) -> RegionShape | None:
        """The best by the objectives alone, with a place for each free node too."""
        found = [(prices, self._homes(prices)) for prices in self._prices]
        if not found:
            return None
        prices, homes = min(found, key=lambda priced: self._costs(*priced)) if found[1:] else found[0]
        return RegionShape(prices, homes, self._order(homes))

    def _homes(self, prices: Prices) -> list[int]:
        model = model_of(prices, None, self._backend.deadline)
        choice = None if model is None else model.solve(self._backend)
        assert choice is not None and isinstance(prices.ranges, FloatingRanges), "each item has a legal block"
        homes = [home for (home,) in choice.placement]
        self.is_complete &= (
            choice.proved and not prices.ranges.nesting.is_lossy and self._weights_held(prices, homes)
        )
        return homes

    def _costs(self, prices: Prices, homes: list[int]) -> list[Number]:
        """With the frequencies that the hosts really give."""
        frequency, nodes = absolute_frequencies(self._items, homes), self._items.function.nodes
        work = sum(node.cost * frequency[home] for node, home in zip(nodes, homes, strict=False))
        placement = [(home,) for home in homes]
        return [
            work if name == Objective.WORK else prices.of_placement(name, placement) for name in prices.ranked
        ]

    def _weights_held(self, prices: Prices, homes: list[int]) -> bool:
        """The solver took each region to run as seldom as it can. Its proof stands if they do."""
        items, rank, frequency = self._items, prices.ranked.index, absolute_frequencies(self._items, homes)
        if rank(Objective.LATE) < rank(Objective.WORK):
            return rank(Objective.LATE) < rank(Objective.FALLTHROUGH) or not items.regions
        spine = (
            block for block, owner in enumerate(items.owner) if owner != FIXED and items.is_on_spine(block)
        )
        entries = (region.entry for region in items.regions.values())
        is_cheapest = all(frequency[entry] == prices.ranges.frequency[entry] for entry in entries)
        return (is_cheapest or self._hint is not None) and all(
            items.flow.frequency[block] >= 1 for block in spine
        )

    def _order(self, homes: list[int]) -> Order:
        flat = flattened(self._items, homes, self._hint)
        order = order_blocks(flat, homes, self._backend, range(len(flat.blocks)) if self._hint else ())
        order = order or order_blocks(replace(flat, schedule=None), homes, self._backend)
        assert order is not None, "with no given order there is nothing to refuse"
        return order

    def others(self, first: RegionShape, leaves_hope: Callable[[Number], bool]) -> Iterator[RegionShape]:
        """The other shapes, least work first, for as long as that leaves hope. Their orders list no free node."""
        seen = [self._without_free_nodes(first.order)]
        for count, shape in enumerate(
            found for prices in self._prices for found in self._shapes(prices, leaves_hope)
        ):
            if count == _MOST_SHAPES:
                self.is_complete = False
                return
            if shape.order.blocks not in seen:
                seen.append(shape.order.blocks)
                yield shape

    def _without_free_nodes(self, order: Order) -> list[list[int]]:
        regions, pins = self._items.regions, self._items.pins
        return [
            [item for item in items if item in regions or pins[item] is not None] for items in order.blocks
        ]

    def _shapes(self, prices: Prices, leaves_hope: Callable[[Number], bool]) -> Iterator[RegionShape]:
        items, least = self._items, prices.least(Objective.WORK) or 0
        if not leaves_hope(least):
            return
        held = {
            node: pin for node, pin in enumerate(items.pins) if pin is not None and items.owner[pin] != FIXED
        }
        # A region that costs nothing is weighed as if it did, so with one the answers do not come by their work.
        costly = (
            pin for node, pin in held.items() if items.function.nodes[node].cost and items.flow.frequency[pin]
        )
        is_by_work = items.regions.keys() <= {items.owner[pin] for pin in costly}
        model = model_of(prices, None, self._backend.deadline, spared=items.regions)
        while model and (choice := model.solve(self._backend)):
            homes = [home for (home,) in choice.placement]
            # A region's price includes that of the nodes that are pinned in it.
            priced = [() if item in held else blocks for item, blocks in enumerate(choice.placement)]
            work = prices.of_placement(Objective.WORK, priced) if is_by_work else least
            members = self._without_free_nodes(self._order(homes))
            for order in product(*(islice(self._arrangements(items), _MOST_SHAPES + 1) for items in members)):
                if not leaves_hope(work):
                    return
                yield RegionShape(prices, homes, Order(list(order), set()))
            model.exclude(choice.placement, items.regions)

    def _arrangements(self, members: list[int]) -> Iterator[list[int]]:
        """Each way to put a block's regions among its pinned nodes."""
        regions = [item for item in members if item in self._items.regions]
        pinned = [item for item in members if item not in self._items.regions]
        roles = [self._items.function.nodes[node].role for node in pinned]
        first = roles.count(Role.PHI) + roles.count(Role.VARIABLE)
        last = len(members) - roles.count(Role.MERGE) - roles.count(Role.TERMINATOR)
        for places in combinations(range(first, last), len(regions)):
            for sequence in permutations(regions):
                order = pinned.copy()
                for place, region in zip(places, sequence, strict=True):
                    order.insert(place, region)
                yield order
