"""The search for a function whose control flow is part of the answer.

Regions are placed together with the nodes, and spliced in. What is left has fixed control flow, and a search of
its own. That is all, unless something counts that the first step cannot see: registers, rules, or further
placements. Then the other shapes are tried too.
"""

from __future__ import annotations

from contextlib import nullcontext
from dataclasses import replace
from itertools import islice

from declsched.analysis.flow import Flow
from declsched.analysis.ranges import Ranges
from declsched.analysis.regions.nesting import Items
from declsched.analysis.regions.splice import spliced
from declsched.checking.checker import find_cycles
from declsched.engines.backend import Backend, within
from declsched.ir.model import Cost, Edit, Function, Number, Objective, Outcome, Ref, Status
from declsched.search.edits import copy_edit
from declsched.search.goal import Goal
from declsched.search.hosts import Hosts, RegionShape
from declsched.search.objectives import Costs
from declsched.search.order import Order
from declsched.search.prices import Prices, importance, least_anywhere
from declsched.search.search import Search, Steps

_SHARE_FOR_A_SHAPE = 0.7  # of the time that is left, where registers count
_TOO_MANY_SHAPES = (
    "no place for the regions that was tried obeys these rules, and there are too many to try them all"
)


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
        self._function, self._flow, self._given, self._goal = function, flow, given, goal
        self._backend, self._items = (
            backend,
            Items(function.floating.function if function.floating else function),
        )
        self._hint = function.floating.hint if function.floating and stays_near else None
        self._hosts = Hosts(self._items, self._hint, goal, backend)
        self._before: Costs = {}
        if given.status is Status.VALID:
            self._before = Prices(Ranges(function, flow), goal).of_schedule(function)
            self._before.pop(Objective.LATE, None)  # it has other blocks to count steps by
        self._is_exact, self._is_finished, self._is_held = True, False, False
        self._found: list[Outcome] = []
        self._refusal: Outcome | None = None

    def outcome(self) -> Outcome:
        """The best that is known so far."""
        proved = self._is_finished and self._is_exact and self._hosts.is_complete
        found = [self._bounded(outcome, proved) for outcome in self._found]
        if found and (
            proved or not self._before or self._key(found[0]) <= importance(self._before, self._goal)
        ):
            return replace(found[0], others=found[1:])
        if self._before:
            cost = {name: Cost(None, price, price) for name, price in self._before.items()}
            return self._bounded(Outcome(Status.FEASIBLE, cost=cost), proved=False)
        if self._refusal is None or not self._is_finished:
            return Outcome(Status.UNKNOWN, warnings=self._given.violations)
        is_sure = proved or not self._is_held
        return (
            self._refusal
            if is_sure
            else replace(self._refusal, status=Status.UNKNOWN, advice=_TOO_MANY_SHAPES)
        )

    def _key(self, outcome: Outcome) -> list[Number]:
        return importance({name: cost.after for name, cost in outcome.cost.items()}, self._goal)

    def _bounded(self, outcome: Outcome, proved: bool) -> Outcome:
        work, cost = 0 if proved or self._goal.clone else self._hosts.least_work(), {}
        for name, (_, after, bound) in outcome.cost.items():
            if not (proved or name in self._goal.remarks):
                bound = (
                    min(work, after) if name.startswith(Objective.WORK) else least_anywhere(name, self._goal)
                )
            cost[name] = Cost(self._before.get(name), after, bound)
        return replace(outcome, status=outcome.status if proved else Status.FEASIBLE, cost=cost)

    def steps(self) -> Steps:
        items, hosts, goal = self._items, self._hosts, self._goal
        if hosts.cycles:
            self._refuse(Outcome(Status.INFEASIBLE, find_cycles(items.function, items.flow, hosts.cycles)))
        elif (first := hosts.best()) is None:
            homes, order = hosts.latest()
            latest = spliced(items, homes, order.blocks)
            self._refuse(Outcome(Status.INFEASIBLE, (yield latest, Flow(latest))))
        else:
            yield from self._search(first, is_first=True)
            if items.regions and (self._is_held or goal.count or not goal.work.is_separable):
                for shape in hosts.others(first, self._leaves_hope):
                    yield from self._search(shape, is_first=False)
        self._is_finished = True

    def _leaves_hope(self, work: Number) -> bool:
        """Whether a shape that takes at least this work, without copies, could be among the best."""
        goal = self._goal
        work_leads = goal.objectives[0] == Objective.WORK and not goal.rules.has_objectives
        if len(self._found) < max(goal.count, 1) or goal.clone or not work_leads:
            return True
        return work < self._found[-1].cost[goal.work.total].after

    def _search(self, shape: RegionShape, is_first: bool) -> Steps:
        function, backend = spliced(self._items, shape.homes, shape.order.blocks), self._backend
        assert function.schedule is not None
        start, flow = Order(function.schedule.order, set()) if is_first else None, Flow(function)
        function = replace(function, schedule=None)
        if is_first or Ranges(function, flow, settles_unused=False).is_feasible():
            is_shared = not self._goal.work.is_separable and self._items.regions
            with (
                within(backend, backend.deadline.seconds_left * _SHARE_FOR_A_SHAPE)
                if is_shared
                else nullcontext()
            ):
                search = Search(function, flow, Outcome(Status.UNKNOWN), self._goal, backend, start)
                try:
                    yield from search.steps()
                finally:
                    self._take(search, shape, flow)

    def _take(self, search: Search, shape: RegionShape, flow: Flow) -> None:
        floating, first = self._function.floating, search.outcome()
        self._is_exact &= first.status in (Status.OPTIMAL, Status.INFEASIBLE)
        self._is_held |= search.is_held_by_rules
        if first.violations and self._refusal is None:
            self._refuse(first)
        for outcome in search.found:
            assert outcome.result is not None
            if late := outcome.cost.get(Objective.LATE):
                # The steps of regions are counted on the reference tree, and so are those of nodes that were placed on it.
                items = range(len(shape.homes)) if search.keeps_start else self._items.regions
                steps = sum(shape.prices.of_slot[Objective.LATE](item, shape.homes[item]) for item in items)
                steps += 0 if search.keeps_start else late.after
                outcome.cost[Objective.LATE] = Cost(None, steps, steps)
            outcome.warnings = self._given.violations
            outcome.edits = self._moves(shape) if self._hint else self._gains(shape, outcome.result, flow)
            outcome.advice = floating.advice if floating and self._before and not self._goal.clone else None
        self._found = sorted([*self._found, *search.found], key=self._key)[: max(self._goal.count, 1)]

    def _refuse(self, refusal: Outcome) -> None:
        """A message points into the function that was read, which may number its nodes otherwise."""
        unplaced = (
            replace(
                violation, subject=None, notes=tuple(note._replace(subject=None) for note in violation.notes)
            )
            for violation in refusal.violations
        )
        self._refusal = replace(refusal, violations=list(unplaced)) if self._function.floating else refusal

    # ---- Edits ----

    def _spell(self, item: int) -> str:
        function, regions = self._items.function, self._items.regions
        if item in regions:
            return f"the region at {function.spell_block(regions[item].entry)}"
        return function.spell_node(item)

    def _moves(self, shape: RegionShape) -> list[Edit]:
        spell, given = self._items.function.spell_block, shape.prices.ranges.given
        return [
            Edit("reorder", f"moved {self._spell(item)} within {spell(home)}")
            if given[item] == home
            else Edit("move", f"moved {self._spell(item)} to {spell(home)}")
            for item, home in enumerate(shape.homes)
            if given[item] != home or item in shape.order.displaced
        ]

    def _gains(self, shape: RegionShape, result: Function, flow: Flow) -> list[Edit]:
        """Each region's host and each copy, or beside a given schedule the nodes that now run less often."""
        function, items = self._function, self._items
        assert result.schedule is not None
        homes = result.schedule.homes(len(result.nodes))
        if not self._before or function.schedule is None:
            hosts = ((region, items.function.spell_block(shape.homes[region])) for region in items.regions)
            copies = islice(zip(result.nodes, homes, strict=True), len(items.function.nodes), None)
            return [
                *(Edit("place-region", f"put {self._spell(region)} in {host}") for region, host in hosts),
                *(copy_edit(result, node.origin or 0, home or 0, None) for node, home in copies),
            ]
        now, edits = dict(zip((node.name for node in result.nodes), homes, strict=True)), []
        for block, nodes in enumerate(function.schedule.order):
            for node in (node for node in nodes if function.nodes[node].cost):
                home = now.get(function.nodes[node].name)
                if home is not None and flow.frequency[home] < self._flow.frequency[block]:
                    way = f"from {function.spell_block(block)} to {result.spell_block(home)}"
                    edits.append(Edit("move", f"moved {function.spell_node(node)} {way}", Ref("node", node)))
        return edits
