"""The search for a function whose control flow is part of the answer."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from itertools import islice

from declsched.analysis.cost import fallthrough_of, lateness_of, least_fallthrough, least_work, work_of
from declsched.analysis.flow import Flow
from declsched.analysis.regions.nesting import Items, nestings
from declsched.analysis.regions.ranges import FloatingRanges
from declsched.analysis.regions.shape import FIXED
from declsched.analysis.regions.splice import absolute_frequencies, flattened, spliced
from declsched.analysis.slots import Slots
from declsched.checking.checker import find_cycles
from declsched.engines.backend import Backend
from declsched.ir.model import (
    Cost,
    Edit,
    Function,
    Number,
    Objective,
    Outcome,
    Ref,
    Schedule,
    Status,
    Violation,
)
from declsched.search.layout import lay_out
from declsched.search.order import order_blocks
from declsched.search.placement import place
from declsched.search.search import with_tie_breaks

_MOST_NESTINGS = 32


class FloatingSearch:
    """A given schedule is only a yardstick here, unless `stays_near` asks to keep to it."""

    def __init__(
        self,
        function: Function,
        flow: Flow,
        given: Outcome,
        objectives: Sequence[Objective],
        backend: Backend,
        stays_near: bool = False,
    ) -> None:
        self._function, self._flow, self._given, self._backend = function, flow, given, backend
        self._listed = [each for each in objectives if each is not Objective.PEAK]
        self._objectives = with_tie_breaks(objectives)
        self._valid = function.schedule if given.status is Status.VALID else None
        self._items = Items(function.floating.function if function.floating else function)
        self._hint = function.floating.hint if function.floating and stays_near else None
        self._proved = True
        self._least_work: Number = 0
        self._displaced: set[int] = set()

    def fallback(self) -> Outcome:
        if self._valid is None:
            return Outcome(Status.UNKNOWN, warnings=self._given.violations)
        before = self._costs(self._function, self._valid, self._flow)
        cost = {str(each): Cost(before[each], before[each], 0) for each in self._listed if each in before}
        return Outcome(Status.FEASIBLE, cost=cost)

    def run(self) -> Outcome | tuple[Function, Flow]:
        """An outcome, or a schedule that the rules have yet to check."""
        items = self._items
        tried = list(islice(nestings(items), _MOST_NESTINGS + 1))
        if tried[0].cycles:
            return self._infeasible(find_cycles(items.function, items.flow, tried[0].cycles))
        self._proved = len(tried) <= _MOST_NESTINGS
        choices = [FloatingRanges(items, nesting, self._hint) for nesting in tried]
        placements = [self._place(ranges) for ranges in choices if ranges.is_placeable]
        self._least_work = min((bound for *_, bound in placements), default=0)
        # Without a placement, the rules say why when they are shown the most hopeful one.
        _, self._homes, self._ranges, _ = min(
            placements, key=lambda each: each[0], default=([], choices[0].late, choices[0], 0)
        )
        self._proved &= bool(placements)
        flat = flattened(items, self._homes, self._hint)
        order = order_blocks(flat, self._homes, self._backend, range(len(flat.blocks)) if self._hint else ())
        order = order or order_blocks(replace(flat, schedule=None), self._homes, self._backend)
        assert order is not None, "with no given order there is nothing to refuse"
        self._displaced = order.displaced
        result = spliced(items, self._homes, order.blocks)
        self._result_flow = flow = Flow(result)
        if found := lay_out(replace(result, schedule=None), flow, self._objectives, [], self._backend):
            result.schedule, self._proved = (
                Schedule(result.schedule.order if result.schedule else [], found[0]),
                self._proved and found[1],
            )
        return result, flow

    def _place(self, ranges: FloatingRanges) -> tuple[list[Number], list[int], FloatingRanges, Number]:
        items = self._items
        slots = Slots(ranges, self._objectives, given_is_valid=False)
        homes, proved = place(ranges, slots, self._objectives, self._backend)
        frequency = absolute_frequencies(items, homes)
        costs = {
            Objective.WORK: sum(
                node.cost * frequency[home]
                for node, home in zip(items.function.nodes, homes, strict=False)
                if node.cost
            ),
            Objective.MOVES: sum(
                given not in (None, home) for given, home in zip(ranges.given, homes, strict=True)
            ),
            Objective.LATE: lateness_of(homes, ranges),
        }
        self._proved &= (
            proved and not ranges.nesting.is_lossy and self._weights_held(ranges, homes, frequency)
        )
        return (
            [costs.get(objective, 0) for objective in self._objectives],
            homes,
            ranges,
            least_work(ranges),
        )

    def _weights_held(self, ranges: FloatingRanges, homes: list[int], frequency: list[Number]) -> bool:
        """The solver took each region to run as seldom as it can. Its proof stands if they do."""
        items, rank = self._items, self._objectives.index
        if rank(Objective.LATE) < rank(Objective.WORK):
            return rank(Objective.LATE) < rank(Objective.FALLTHROUGH) or not items.regions
        spine = (
            block for block, owner in enumerate(items.owner) if owner != FIXED and items.is_on_spine(block)
        )
        is_cheapest = all(
            frequency[region.entry] == ranges.frequency[region.entry] for region in items.regions.values()
        )
        return (is_cheapest or self._hint is not None) and all(
            items.flow.frequency[block] >= 1 for block in spine
        )

    def conclude(self, proposal: Function, violations: list[Violation]) -> Outcome:
        assert proposal.schedule is not None
        if violations:
            return self._infeasible(violations)
        after = self._costs(proposal, proposal.schedule, self._result_flow) | {
            Objective.LATE: lateness_of(self._homes, self._ranges)
        }
        before = self._costs(self._function, self._valid, self._flow) if self._valid else {}
        if (
            not self._proved
            and before
            and [before.get(each, 0) for each in self._listed]
            < [after[each] * (each in before) for each in self._listed]
        ):
            return self.fallback()
        bounds = {
            Objective.WORK: self._least_work,
            Objective.FALLTHROUGH: least_fallthrough(self._result_flow),
        }
        cost = {
            str(each): Cost(
                before.get(each),
                after[each],
                after[each] if self._proved else min(bounds.get(each, 0), after[each]),
            )
            for each in self._listed
        }
        floating = self._function.floating
        status = Status.OPTIMAL if self._proved else Status.FEASIBLE
        edits = self._moves() if self._hint else self._gains(proposal)
        return Outcome(
            status,
            [],
            self._given.violations,
            cost,
            edits,
            proposal,
            floating.advice if floating and before else None,
        )

    def _costs(self, function: Function, schedule: Schedule, flow: Flow) -> dict[Objective, Number]:
        return {
            Objective.WORK: work_of(function, schedule, flow),
            Objective.FALLTHROUGH: fallthrough_of(schedule.layout, flow),
            Objective.MOVES: 0,
        }

    def _infeasible(self, violations: list[Violation]) -> Outcome:
        """A message points into the function that was read, which may number its nodes otherwise."""
        if self._function.floating:
            violations = [
                replace(each, subject=None, notes=tuple(note._replace(subject=None) for note in each.notes))
                for each in violations
            ]
        return Outcome(Status.INFEASIBLE, violations)

    def _spell(self, item: int) -> str:
        function, regions = self._items.function, self._items.regions
        return (
            f"the region at {function.spell_block(regions[item].entry)}"
            if item in regions
            else function.spell_node(item)
        )

    def _moves(self) -> list[Edit]:
        spell, given = self._items.function.spell_block, self._ranges.given
        return [
            Edit("reorder", f"moved {self._spell(item)} within {spell(home)}")
            if given[item] == home
            else Edit("move", f"moved {self._spell(item)} to {spell(home)}")
            for item, home in enumerate(self._homes)
            if given[item] != home or item in self._displaced
        ]

    def _gains(self, proposal: Function) -> list[Edit]:
        """Each region's host, or beside a given schedule the nodes that now run less often."""
        function, items = self._function, self._items
        if self._valid is None:
            hosts = ((region, items.function.spell_block(self._homes[region])) for region in items.regions)
            return [Edit("place-region", f"put {self._spell(region)} in {host}") for region, host in hosts]
        assert proposal.schedule is not None
        now = dict(
            zip(
                (node.name for node in proposal.nodes),
                proposal.schedule.homes(len(proposal.nodes)),
                strict=True,
            )
        )
        return [
            Edit(
                "move",
                f"moved {function.spell_node(node)} from {function.spell_block(block)} to {proposal.spell_block(home)}",
                Ref("node", node),
            )
            for block, nodes in enumerate(self._valid.order)
            for node in nodes
            if function.nodes[node].cost and (home := now.get(function.nodes[node].name)) is not None
            if self._result_flow.frequency[home] < self._flow.frequency[block]
        ]
