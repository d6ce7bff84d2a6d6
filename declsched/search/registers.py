"""Placement under register pressure. It starts from the best that is known, tries for a proof, then re-solves windows.

The starts are the optimum without registers, the given placement and Click's. A window is a few nodes around a random
one in the graph of uses, each of which may move some steps of the dominator tree (large neighbourhood search).
"""

from __future__ import annotations

import random
from contextlib import suppress
from itertools import islice

from declsched.analysis.liveness import Placement
from declsched.engines.backend import Backend, within
from declsched.ir.model import Number, Objective
from declsched.search.model import Choice, PlacementModel, model_of
from declsched.search.objectives import WorkAndSpill
from declsched.search.space import window
from declsched.search.spill import Spill
from declsched.support.errors import OutOfTime
from declsched.support.graphs import nearest

_SHARE_FOR_A_PROOF = 0.75
# Grounding cannot be stopped, so a proof is not tried where it would take all the time.
_SLOTS_IN_A_SECOND = 10_000
_NODES_IN_A_WINDOW = 40
_SECONDS_FOR_A_WINDOW = 0.2
_LONGEST_MOVE = 16  # in one window, in steps of the dominator tree


class Pressured:
    def __init__(self, model: PlacementModel, backend: Backend) -> None:
        self._model, self._backend, self._prices = model, backend, model.prices
        work = model.prices.goal.work
        assert isinstance(work, WorkAndSpill)
        self._work = work
        self.bound: Number = 0  # on work plus spill

    def _costs(self, choice: Choice, pressure: list[int]) -> list[Number]:
        prices = self._prices
        spill = prices.liveness.spill(pressure, self._work.registers)
        return [
            prices.of_placement(name, choice.placement) + (spill if name == Objective.WORK else 0)
            for name in prices.ranked
        ]

    def improve(self, optimum: Choice, given: Placement | None) -> Choice:
        """`optimum` is the model's answer, which counts no registers."""
        model, prices, deadline = self._model, self._prices, self._backend.deadline
        ranges, depth, pressure = (
            model.space.ranges,
            model.space.tree.depth,
            prices.liveness.pressure(optimum.placement),
        )
        if prices.liveness.spill(pressure, self._work.registers) == prices.least("spill"):
            return optimum
        starts = [given] if given and not (model.excluded or prices.goal.rules.has_objectives) else []
        if not (model.binding or model.excluded):
            for start in self._work.starts:
                starts.append([(home,) for home in start(prices.ranges)])
        options = [
            (optimum, pressure),
            *((Choice(start), prices.liveness.pressure(start)) for start in starts),
        ]
        self._best = min(options, key=lambda option: self._costs(*option))
        lengths = {
            node: depth[ranges.late[node]] - ranges.min_depth[node]
            for node in ranges.free
            if node not in ranges.unbounded
        }
        seconds = deadline.seconds_left * _SHARE_FOR_A_PROOF
        if sum(lengths.values()) <= _SLOTS_IN_A_SECOND * seconds:
            with within(self._backend, seconds), suppress(OutOfTime):
                spared = range(len(ranges.fixed)) if prices.goal.count else ranges.free
                if self._search(model_of(prices, model.binding, deadline, spared), is_whole=True):
                    return self._best[0]._replace(proved=optimum.proved)
        movable = [node for node, length in lengths.items() if length or node in model.space.may_copy]
        with suppress(OutOfTime):
            self._search_windows(movable)
        return self._best[0]._replace(proved=False)

    def _goes_on(self) -> bool:
        return self._backend.deadline.seconds_left > 0

    def _search_windows(self, movable: list[int]) -> None:
        """`movable` lists inputs first."""
        model, ranges, rng, members = self._model, self._model.space.ranges, random.Random(0), set(movable)

        def neighbours(node: int) -> list[int]:
            siblings = (user for need in ranges.needs[node] for user in ranges.users[need][:8])
            return [
                other for other in (*ranges.needs[node], *ranges.users[node], *siblings) if other in members
            ]

        while movable and self._goes_on():
            placement = self._best[0].placement
            around = (node for _ in movable for node, _ in nearest(neighbours, [rng.choice(movable)]))
            # The copies of an input follow its users, or one of them could be left with no use.
            seeds = islice(around, _NODES_IN_A_WINDOW)
            chosen = dict(nearest(lambda node: [n for n in ranges.needs[node] if placement[n][1:]], seeds))  # noqa: B023
            space = window(
                model.space, placement, [node for node in reversed(movable) if node in chosen], _LONGEST_MOVE
            )
            opened = PlacementModel(space, self._prices, model.binding, self._backend.deadline)
            with within(self._backend, _SECONDS_FOR_A_WINDOW), suppress(OutOfTime):
                self._search(opened, is_whole=False)

    def _search(self, model: PlacementModel | None, is_whole: bool) -> bool:
        """Returns whether the model has nothing better."""
        assert model is not None, "it has the placement that the search started from"
        for placement in self._model.excluded:
            model.exclude(placement)
        is_bounded = (
            is_whole
            and self._prices.goal.objectives[0] == Objective.WORK
            and not self._prices.goal.rules.has_objectives
        )
        for choice, pressure, bound in Spill(model, self._best[0].placement, self._best[1]).proposals(
            self._backend
        ):
            if choice is None:
                return True
            # Only an answer that is proved is sure to be as good by a user's objective.
            if choice.proved or not self._prices.goal.rules.has_objectives:
                self._best = min((choice, pressure), self._best, key=lambda option: self._costs(*option))
            if is_bounded and len(model.excluded) == len(self._model.excluded):
                self.bound = max(self.bound, bound)
        return False
