"""The objectives, as objects. Each knows the stage of the search that decides it, its exact price, and a bound.

Those on placement and layout are here. Those on the order within a block are the files of block_objectives/.
"""

from __future__ import annotations

from collections.abc import Callable
from enum import Enum, auto
from itertools import pairwise
from typing import TYPE_CHECKING

from declsched.analysis import greedy
from declsched.analysis.liveness import Placement
from declsched.analysis.ranges import Ranges
from declsched.ir.model import Number, Objective

if TYPE_CHECKING:
    from declsched.search.prices import Prices

COPIES = "copies"
UNUSED = "unused"
Costs = dict[str, Number]
SlotPrice = Callable[[int, int], Number]  # what a node pays for standing in a block


class Stage(Enum):
    PLACEMENT = auto()
    LAYOUT = auto()
    ORDER = auto()


class Criterion:
    """One objective. By default it costs nothing."""

    name: str
    stage = Stage.PLACEMENT
    is_open_ended = False  # its search may never end, so it gets a time limit
    remarks: tuple[str, ...] = ()  # figures that are reported with it, and not minimised

    def slot_price(self, prices: Prices) -> SlotPrice:
        return lambda node, block: 0

    def of_layout(self, ranges: Ranges, layout: list[int]) -> Number:
        return 0

    def least(self, prices: Prices) -> Costs:
        """Lower bounds above 0 that take no search."""
        return {}


class Work(Criterion):
    """Each node's cost, times the frequency of its block."""

    name = Objective.WORK
    total: str = Objective.WORK  # the name of all that the search minimises at this rank
    is_separable = True  # what a node pays does not depend on where the others stand
    encodings: tuple[str, ...] = ("placement",)

    def slot_price(self, prices: Prices) -> SlotPrice:
        costs = prices.ranges.costs
        return lambda node, block: costs[node] * prices.scaled_frequency[block]

    def further_costs(self, prices: Prices, placement: Placement) -> Costs:
        return {}

    def least(self, prices: Prices) -> Costs:
        ranges, goal, homes = prices.ranges, prices.goal, Placement()
        may_leave = bool(goal.rules or goal.count)
        for node, pin in enumerate(ranges.fixed[: len(ranges.function.nodes)]):
            if (goal.clone and pin is None) or (may_leave and node in ranges.settled):
                homes.append(())
            else:
                homes.append((ranges.cheapest(node) if pin is None else pin,))
        return {self.name: prices.of_placement(self.name, homes)}


class WorkAndSpill(Work):
    """Under --registers, a block also pays for each live value that has no register. registers.py searches for it."""

    total = "work+spill"
    is_separable, is_open_ended = False, True
    encodings = ("spill", "placement")
    remarks = ("pressure",)
    starts = (greedy.click_by_loop_depth, greedy.click_by_frequency)

    def __init__(self, registers: int) -> None:
        self.registers = registers

    def further_costs(self, prices: Prices, placement: Placement) -> Costs:
        pressure = prices.liveness.pressure(placement)
        spill = prices.liveness.spill(pressure, self.registers)
        total = spill + prices.of_placement(self.name, placement)
        return {"spill": spill, self.total: total, "pressure": max(pressure)}

    def least(self, prices: Prices) -> Costs:
        """The pinned values and their pinned uses spill anyway."""
        pins: Placement = [() if node.pin is None else (node.pin,) for node in prices.ranges.function.nodes]
        spill = prices.liveness.spill(prices.liveness.pressure(pins), self.registers)
        work = super().least(prices)[self.name]
        return {self.name: work, "spill": spill, self.total: work + spill}


class Moves(Criterion):
    """Nodes that leave their given block, and blocks that lose the one that followed them."""

    name = Objective.MOVES

    def slot_price(self, prices: Prices) -> SlotPrice:
        given = prices.ranges.given
        return lambda node, block: int(given[node] not in (None, block))

    def of_layout(self, ranges: Ranges, layout: list[int]) -> Number:
        given = ranges.function.schedule
        return 0 if given is None else len(set(pairwise(given.layout)) - set(pairwise(layout)))


class Late(Criterion):
    """Steps of the dominator tree from each node down to its latest block."""

    name = Objective.LATE

    def slot_price(self, prices: Prices) -> SlotPrice:
        late, depth = prices.ranges.late, prices.ranges.tree.depth
        return lambda node, block: max(depth[late[node]] - depth[block], 0)


class Copies(Criterion):
    name = COPIES

    def slot_price(self, prices: Prices) -> SlotPrice:
        return lambda node, block: 1


class Unused(Criterion):
    """Nodes that nothing uses, outside the block where they would stand if no rule spoke of them."""

    name = UNUSED

    def slot_price(self, prices: Prices) -> SlotPrice:
        settled, late = prices.ranges.settled, prices.ranges.late
        return lambda node, block: int(node in settled and block != late[node])


class Fallthrough(Criterion):
    """How often a branch is taken."""

    name, stage = Objective.FALLTHROUGH, Stage.LAYOUT

    def of_layout(self, ranges: Ranges, layout: list[int]) -> Number:
        following, taken = dict(pairwise(layout)), list[Number]()
        for block, chances in enumerate(ranges.flow.chances):
            if chances and (falling := chances.get(following.get(block, -1), 0)) != 1:
                taken.append(ranges.flow.frequency[block] * (1 - falling))
        return sum(taken)

    def least(self, prices: Prices) -> Costs:
        ways = zip(prices.ranges.flow.frequency, prices.ranges.flow.chances, strict=True)
        return {self.name: sum(often * (1 - max(chances.values())) for often, chances in ways if chances)}
