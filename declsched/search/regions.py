"""The search for a function whose control flow is part of the answer.

Regions are placed together with the nodes, and spliced in. What is left has fixed control flow, and a search of
its own. That is all, unless something counts that the first step cannot see: registers, rules, or further
placements. Then the other hosts are tried too, cheapest first, for as long as their work leaves hope.
"""

from __future__ import annotations

from collections.abc import Generator, Iterator
from contextlib import nullcontext
from dataclasses import replace
from itertools import combinations, islice, permutations, product
from typing import NamedTuple

from declsched.analysis.flow import Flow
from declsched.analysis.ranges import Ranges
from declsched.analysis.regions.nesting import Items, nestings
from declsched.analysis.regions.ranges import FloatingRanges
from declsched.analysis.regions.shape import FIXED
from declsched.analysis.regions.splice import absolute_frequencies, flattened, spliced
from declsched.checking.checker import find_cycles
from declsched.engines.backend import Backend, within
from declsched.ir.model import Cost, Edit, Function, Number, Objective, Outcome, Ref, Role, Status, Violation
from declsched.search.edits import copy_edit
from declsched.search.goal import Goal
from declsched.search.model import model_of
from declsched.search.objectives import Costs, Prices, importance
from declsched.search.order import Order, order_blocks
from declsched.search.search import Search, Steps

_MOST_NESTINGS = 32
_MOST_SHAPES = 200  # of the control flow, each with a search of its own
_SHARE_FOR_A_SHAPE = 0.7


class _Hosted(NamedTuple):
    """A block for each node, and a host for each region."""

    prices: Prices
    homes: list[int]


class RegionSearch:
    """A given schedule is only a yardstick here, unless `stays_near` asks to keep to it."""

    def __init__(
        self,
        function: Function,
        flow: Flow,
        given: Outcome,
        goal: Goal,
        backend: Backend,
        stays_near: bool = False,
    ) -> None:
        self._function, self._flow, self._given, self._goal, self._backend = (
            function,
            flow,
            given,
            goal,
            backend,
        )
        self._items = Items(function.floating.function if function.floating else function)
        self._hint = function.floating.hint if function.floating and stays_near else None
        self._before: Costs = {}
        if given.status is Status.VALID:
            self._before = Prices(Ranges(function, flow), goal).of_schedule(function)
            self._before.pop(Objective.LATE, None)  # it has other blocks to count steps by
        self._proved, self._is_finished = True, False
        self._least_work: Number = 0
        self._found: list[Outcome] = []
        self._refusal: Outcome | None = None

    def outcome(self) -> Outcome:
        """The best that is known so far."""
        proved = self._proved and self._is_finished
        found = [self._bounded(each, proved) for each in self._found]
        if self._before and not (
            found and (proved or self._key(found[0]) <= importance(self._before, self._goal))
        ):
            return self._bounded(
                Outcome(
                    Status.FEASIBLE, cost={name: Cost(None, cost, 0) for name, cost in self._before.items()}
                ),
                False,
            )
        if found:
            return replace(found[0], others=found[1:])
        return (
            self._refusal
            if self._refusal and self._is_finished
            else Outcome(Status.UNKNOWN, warnings=self._given.violations)
        )

    def _key(self, outcome: Outcome) -> list[Number]:
        return importance({name: cost.after for name, cost in outcome.cost.items()}, self._goal)

    def _bounded(self, outcome: Outcome, proved: bool) -> Outcome:
        least, cost = dict.fromkeys(("work", "work+spill"), self._least_work), {}
        for name, (_, after, bound) in outcome.cost.items():
            if not (proved or name == "pressure" or bound is None):
                bound = min(least.get(name, 0), after)
            cost[name] = Cost(self._before.get(name), after, bound)
        return replace(outcome, status=outcome.status if proved else Status.FEASIBLE, cost=cost)

    def steps(self) -> Steps:
        items = self._items
        tried = list(islice(nestings(items), _MOST_NESTINGS + 1))
        choices = [] if tried[0].cycles else [FloatingRanges(items, nesting, self._hint) for nesting in tried]
        self._proved = len(tried) <= _MOST_NESTINGS
        # Only the search of the spliced function makes copies. They do not change which host is best for `work`.
        unshared = replace(self._goal, clone=False, count=0)
        firsts = sorted(
            (self._best(Prices(ranges, unshared)) for ranges in choices if ranges.is_placeable),
            key=self._costs,
        )
        if not choices:
            self._refuse(Outcome(Status.INFEASIBLE, find_cycles(items.function, items.flow, tried[0].cycles)))
        elif not firsts:  # the rules say why when they are shown the most hopeful schedule
            hopeful = spliced(items, choices[0].late, self._order(choices[0].late).blocks)
            self._refuse(Outcome(Status.INFEASIBLE, (yield hopeful, Flow(hopeful))))
        else:
            self._least_work = (
                0 if self._goal.clone else min(each.prices.least(Objective.WORK) or 0 for each in firsts)
            )
            search = yield from self._complete(firsts[0], self._order(firsts[0].homes))
            goal = self._goal
            if items.regions and (
                goal.registers is not None
                or goal.count
                or (search.is_bound and goal.rules)
                or search.has_learnt
            ):
                yield from self._try_other_shapes(firsts)
        self._is_finished = True

    # ---- The first shape ----

    def _best(self, prices: Prices) -> _Hosted:
        model = model_of(prices, None, self._backend.deadline)
        choice = None if model is None else model.solve(self._backend)
        assert choice is not None and isinstance(prices.ranges, FloatingRanges), "each item has a legal block"
        homes = [home for (home,) in choice.placement]
        self._proved &= (
            choice.proved and not prices.ranges.nesting.is_lossy and self._weights_held(prices, homes)
        )
        return _Hosted(prices, homes)

    def _costs(self, hosted: _Hosted) -> list[Number]:
        """With the frequencies that the hosts really give."""
        frequency, placement = (
            absolute_frequencies(self._items, hosted.homes),
            [(home,) for home in hosted.homes],
        )
        work = sum(
            node.cost * frequency[home]
            for node, home in zip(self._items.function.nodes, hosted.homes, strict=False)
        )
        return [
            work if name == Objective.WORK else hosted.prices.of_placement(name, placement)
            for name in hosted.prices.ranked
        ]

    def _weights_held(self, prices: Prices, homes: list[int]) -> bool:
        """The solver took each region to run as seldom as it can. Its proof stands if they do."""
        items, rank, frequency = self._items, prices.ranked.index, absolute_frequencies(self._items, homes)
        if rank(Objective.LATE) < rank(Objective.WORK):
            return rank(Objective.LATE) < rank(Objective.FALLTHROUGH) or not items.regions
        spine = (
            block for block, owner in enumerate(items.owner) if owner != FIXED and items.is_on_spine(block)
        )
        is_cheapest = all(
            frequency[each.entry] == prices.ranges.frequency[each.entry] for each in items.regions.values()
        )
        return (is_cheapest or self._hint is not None) and all(
            items.flow.frequency[block] >= 1 for block in spine
        )

    def _order(self, homes: list[int]) -> Order:
        flat = flattened(self._items, homes, self._hint)
        order = order_blocks(flat, homes, self._backend, range(len(flat.blocks)) if self._hint else ())
        order = order or order_blocks(replace(flat, schedule=None), homes, self._backend)
        assert order is not None, "with no given order there is nothing to refuse"
        return order

    def _complete(
        self, hosted: _Hosted, order: Order
    ) -> Generator[tuple[Function, Flow], list[Violation], Search]:
        """Splices the regions in, and searches the function that results."""
        function = spliced(self._items, hosted.homes, order.blocks)
        search = Search(
            function,
            flow := Flow(function),
            Outcome(Status.UNKNOWN),
            self._goal,
            self._backend,
            is_draft=True,
        )
        share = _SHARE_FOR_A_SHAPE if self._goal.registers is not None and self._items.regions else 1
        try:
            with (
                within(self._backend, self._backend.deadline.seconds_left * share)
                if share < 1
                else nullcontext()
            ):
                yield from search.steps()
        finally:
            self._take(search, hosted, order, flow)
        return search

    def _take(self, search: Search, hosted: _Hosted, order: Order, flow: Flow) -> None:
        floating, first = self._function.floating, search.outcome()
        self._proved &= first.status in (Status.OPTIMAL, Status.INFEASIBLE)
        if not search.found and self._refusal is None and first.violations:
            self._refuse(first)
        for outcome in search.found:
            assert outcome.result is not None
            if (late := outcome.cost.get(Objective.LATE)) is not None:
                is_own = search.is_bound or search.has_learnt
                counted = [
                    (home,) if item in self._items.regions or not is_own else ()
                    for item, home in enumerate(hosted.homes)
                ]
                steps = hosted.prices.of_placement(Objective.LATE, counted) + late.after * is_own
                outcome.cost[Objective.LATE] = Cost(None, steps, steps)
            outcome.warnings = self._given.violations
            outcome.edits = (
                self._moves(hosted, order) if self._hint else self._gains(hosted, outcome.result, flow)
            )
            outcome.advice = floating.advice if floating and self._before and not self._goal.clone else None
        self._found = sorted([*self._found, *search.found], key=self._key)[: max(self._goal.count, 1)]

    def _refuse(self, refusal: Outcome) -> None:
        """A message points into the function that was read, which may number its nodes otherwise."""
        unplaced = (
            replace(each, subject=None, notes=tuple(note._replace(subject=None) for note in each.notes))
            for each in refusal.violations
        )
        self._refusal = replace(refusal, violations=list(unplaced)) if self._function.floating else refusal

    # ---- Other shapes ----

    def _leaves_hope(self, work: Number) -> bool:
        """Whether a shape that takes at least this work could be among the best."""
        goal = self._goal
        if (
            len(self._found) < max(goal.count, 1)
            or goal.clone
            or goal.rules.has_objectives
            or goal.objectives[0] != Objective.WORK
        ):
            return True
        return work < self._found[-1].cost["work" if goal.registers is None else "work+spill"].after

    def _try_other_shapes(self, firsts: list[_Hosted]) -> Steps:
        items, left = self._items, _MOST_SHAPES
        seen = {self._shape(self._order(firsts[0].homes).blocks)}
        for hosted, order in (each for first in firsts for each in self._shapes(first.prices)):
            if (left := left - 1) < 0:
                self._proved = False
                return
            if (shape := self._shape(order)) not in seen:
                seen.add(shape)
                function = spliced(items, hosted.homes, order)
                if Ranges(function, Flow(function), settles_unused=False).has_places():
                    yield from self._complete(hosted, Order([list(each) for each in shape], set()))

    def _shape(self, order: list[list[int]]) -> tuple[tuple[int, ...], ...]:
        """What is left of an order without its free nodes."""
        items = self._items
        return tuple(
            tuple(item for item in each if item in items.regions or items.pins[item] is not None)
            for each in order
        )

    def _shapes(self, prices: Prices) -> Iterator[tuple[_Hosted, list[list[int]]]]:
        """Each choice of hosts that leaves hope, with each order of the regions and pinned nodes in a host."""
        items, nodes = self._items, self._items.function.nodes
        held = {
            node: items.owner[pin]
            for node, pin in enumerate(items.pins)
            if pin is not None and items.owner[pin] != FIXED
        }
        if not self._leaves_hope(least := prices.least(Objective.WORK) or 0):
            return
        model = model_of(prices, None, self._backend.deadline, spared=items.regions)
        # A region that costs nothing is weighed as if it did, so with one the answers do not come by their work.
        is_by_work = items.regions.keys() <= {
            region
            for node, region in held.items()
            if nodes[node].cost and items.flow.frequency[items.pins[node] or 0]
        }
        while model and (choice := model.solve(self._backend)):
            hosted = _Hosted(prices, homes := [home for (home,) in choice.placement])
            # A region's price includes that of the nodes that are pinned in it.
            priced = [() if item in held else blocks for item, blocks in enumerate(choice.placement)]
            weighed = prices.of_placement(Objective.WORK, priced)
            blocks = [
                islice(self._arrangements(each), _MOST_SHAPES + 1)
                for each in self._shape(self._order(homes).blocks)
            ]
            for order in product(*blocks):
                if not self._leaves_hope(weighed if is_by_work else least):
                    return
                yield hosted, list(order)
            model.exclude(choice.placement, items.regions)

    def _arrangements(self, members: tuple[int, ...]) -> Iterator[list[int]]:
        nodes, regions = self._items.function.nodes, [item for item in members if item in self._items.regions]
        pinned = [item for item in members if item not in regions]
        first = sum(nodes[node].role in (Role.PHI, Role.VARIABLE) for node in pinned)
        last = len(members) - sum(nodes[node].role in (Role.MERGE, Role.TERMINATOR) for node in pinned)
        for places, sequence in (
            (p, s) for p in combinations(range(first, last), len(regions)) for s in permutations(regions)
        ):
            order = pinned.copy()
            for place, region in zip(places, sequence, strict=True):
                order.insert(place, region)
            yield order

    # ---- Edits ----

    def _spell(self, item: int) -> str:
        function, regions = self._items.function, self._items.regions
        return (
            f"the region at {function.spell_block(regions[item].entry)}"
            if item in regions
            else function.spell_node(item)
        )

    def _moves(self, hosted: _Hosted, order: Order) -> list[Edit]:
        spell, given = self._items.function.spell_block, hosted.prices.ranges.given
        return [
            Edit("reorder", f"moved {self._spell(item)} within {spell(home)}")
            if given[item] == home
            else Edit("move", f"moved {self._spell(item)} to {spell(home)}")
            for item, home in enumerate(hosted.homes)
            if given[item] != home or item in order.displaced
        ]

    def _gains(self, hosted: _Hosted, result: Function, flow: Flow) -> list[Edit]:
        """Each region's host and each copy, or beside a given schedule the nodes that now run less often."""
        function, items = self._function, self._items
        assert result.schedule is not None
        homes = result.schedule.homes(len(result.nodes))
        if not self._before or function.schedule is None:
            hosts = ((region, items.function.spell_block(hosted.homes[region])) for region in items.regions)
            copies = islice(zip(result.nodes, homes, strict=True), len(items.function.nodes), None)
            return [
                *(Edit("place-region", f"put {self._spell(region)} in {host}") for region, host in hosts),
                *(copy_edit(result, node.origin or 0, home or 0, None) for node, home in copies),
            ]
        now = dict(zip((node.name for node in result.nodes), homes, strict=True))
        return [
            Edit(
                "move",
                f"moved {function.spell_node(node)} from {function.spell_block(block)} to {result.spell_block(home)}",
                Ref("node", node),
            )
            for block, nodes in enumerate(function.schedule.order)
            for node in nodes
            if function.nodes[node].cost and (home := now.get(function.nodes[node].name)) is not None
            if flow.frequency[home] < self._flow.frequency[block]
        ]
