"""Places floating control, such as a diamond of V8's sea of nodes that has no place in the CFG yet.

Such a piece, with one entry and one exit, is a region. Its host is the block that is cut in two to take it in. A shape
is a host for each region and a position in that host: once they are spliced in, the control flow is fixed.

An item is a region or a free (unpinned) node. A nesting says which items lie inside which regions, and gives a
dominator tree on which each region hangs below its latest legal host. On that tree a region is placed like one more
node, by the ordinary placement model. `best` does so for each nesting, and takes the cheapest answer.

The model prices the blocks of a region at the least frequency that any host could give them. That is a lower bound, so
its answer is optimal if the chosen hosts do give those frequencies. `is_complete` is cleared wherever that, or anything
else, leaves a better shape possible.

The user's rules and register pressure can only be judged after splicing. For them, `others` lists the remaining shapes.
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
    prices: Prices  # on the dominator tree of its nesting
    homes: list[int]  # a block for each node, and a host for each region
    order: Order


class Hosts:
    def __init__(self, items: Items, hint: Schedule | None, goal: Goal, backend: Backend) -> None:
        """`hint` is the schedule that a repair stays near."""
        self._items, self._hint, self._backend = items, hint, backend
        tried = list(islice(nestings(items), _MOST_NESTINGS + 1))
        self.cycles = tried[0].cycles  # of dependences, which no placement can satisfy
        self._choices = [] if self.cycles else [FloatingRanges(items, nesting, hint) for nesting in tried]
        # Copies are made once the regions are spliced. They do not change which host is best for `work`.
        single = replace(goal, clone=False, count=0)  # one answer, with one copy of each node
        self._prices = [Prices(ranges, single) for ranges in self._choices if ranges.is_placeable]
        self.is_complete = len(tried) <= _MOST_NESTINGS  # no better shape has been passed over

    def least_work(self) -> Number:
        return min((prices.least(Objective.WORK) or 0 for prices in self._prices), default=0)

    def latest(self) -> tuple[list[int], Order]:
        """Each item in its latest block. Where nothing is legal, this is the schedule on which the rules say why."""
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
        had_every_block = not prices.ranges.nesting.is_lossy
        self.is_complete &= choice.proved and had_every_block and self._prices_hold(prices, homes)
        return homes

    def _costs(self, prices: Prices, homes: list[int]) -> list[Number]:
        """With the frequencies that the hosts really give."""
        frequency, nodes = absolute_frequencies(self._items, homes), self._items.function.nodes
        work = sum(node.cost * frequency[home] for node, home in zip(nodes, homes, strict=False))
        placement = [(home,) for home in homes]
        return [
            work if name == Objective.WORK else prices.of_placement(name, placement) for name in prices.ranked
        ]

    def _prices_hold(self, prices: Prices, homes: list[int]) -> bool:
        """Whether the solver's proof stands, given that it took each region to run as seldom as it can."""
        items, rank, frequency = self._items, prices.ranked.index, absolute_frequencies(self._items, homes)
        # If `late` decides first, frequencies play no part. The layout depends on the hosts, so it must not come ahead.
        if rank(Objective.LATE) < rank(Objective.WORK):
            return rank(Objective.LATE) < rank(Objective.FALLTHROUGH) or not items.regions
        # A block on every path through its region could take nodes from outside. The model does not offer that,
        # which loses nothing unless the block runs less often than the region's entry.
        for block, region in enumerate(items.owner):
            if region != FIXED and items.is_on_spine(block) and items.flow.frequency[block] < 1:
                return False
        if self._hint is not None:  # a repair counts its edits, and not the work
            return True
        entries = (region.entry for region in items.regions.values())
        return all(frequency[entry] == prices.ranges.frequency[entry] for entry in entries)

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
            [item for item in members if item in regions or pins[item] is not None]
            for members in order.blocks
        ]

    def _shapes(self, prices: Prices, leaves_hope: Callable[[Number], bool]) -> Iterator[RegionShape]:
        items, least = self._items, prices.least(Objective.WORK) or 0
        if not leaves_hope(least):
            return
        # The nodes that are pinned inside a region, with their blocks.
        held = {
            node: pin for node, pin in enumerate(items.pins) if pin is not None and items.owner[pin] != FIXED
        }
        # The model's answers come in the order of their work, unless some region holds no costly node: the model
        # charges 1 for that region, and its work is 0. Then only the bound `least` is known of the answers to come.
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
            blocks = self._without_free_nodes(self._order(homes))
            choices = [islice(self._arrangements(members), _MOST_SHAPES + 1) for members in blocks]
            for order in product(*choices):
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
