"""Placement under register pressure, where no node can be placed by itself.

The search starts from the best known placement, tries for a proof, and then re-solves neighbourhoods.
"""

from __future__ import annotations

import random
from collections.abc import Sequence
from contextlib import suppress
from itertools import islice

from declsched.analysis import greedy
from declsched.analysis.cost import lateness_of, least_work, work_at
from declsched.analysis.liveness import Liveness
from declsched.analysis.ranges import Ranges
from declsched.engines.backend import Backend, within
from declsched.ir.model import Number, Objective
from declsched.search.spill_round import Placement, Round
from declsched.support.errors import OutOfTime
from declsched.support.graphs import nearest

_SHARE_FOR_A_PROOF = 0.75
_SLOTS_IN_A_SECOND = (
    10_000  # grounding cannot be stopped, so a proof is not tried where it would take all the time
)
_NEIGHBOURHOOD = 40
_SECONDS_FOR_A_NEIGHBOURHOOD = 0.2
_LONGEST_MOVE = 16  # in one neighbourhood, in steps of the dominator tree


class Spilling:
    def __init__(
        self, ranges: Ranges, liveness: Liveness, objectives: Sequence[Objective], registers: int
    ) -> None:
        self._ranges, self._liveness, self._objectives, self._registers = (
            ranges,
            liveness,
            objectives,
            registers,
        )
        self.bound: Number = 0  # on work plus spill

    def _spill(self, homes: Sequence[int | None]) -> Number:
        return self._liveness.spill(self._liveness.pressure(homes), self._registers)

    def _costs(self, placement: Placement) -> list[Number]:
        ranges, (homes, pressure) = self._ranges, placement
        known = {
            Objective.WORK: work_at(homes, ranges) + self._liveness.spill(pressure, self._registers),
            Objective.MOVES: sum(
                old not in (None, new) for old, new in zip(ranges.given, homes, strict=True)
            ),
            Objective.LATE: lateness_of(homes, ranges),
        }
        return [known.get(objective, 0) for objective in self._objectives]

    def improve(
        self, optimum: list[int], given: list[int] | None, backend: Backend
    ) -> tuple[list[int], bool]:
        """`optimum` is the best where registers do not count. Also returns whether the result is proved best."""
        ranges, depth = self._ranges, self._ranges.tree.depth
        unavoidable = self._spill(ranges.fixed)  # of the pinned values and their pinned uses
        self.bound = unavoidable + least_work(ranges)
        if self._spill(optimum) == unavoidable:
            return optimum, True
        starts = [
            given or optimum,
            optimum,
            greedy.click_by_loop_depth(ranges),
            greedy.click_by_frequency(ranges),
        ]
        placements = (Placement(homes, self._liveness.pressure(homes)) for homes in starts)
        self._best = min(placements, key=self._costs)
        lengths = {node: depth[ranges.late[node]] - ranges.floor[node] for node in ranges.free}
        movable = [node for node in ranges.free if lengths[node]]
        seconds = backend.deadline.seconds_left * _SHARE_FOR_A_PROOF
        if not movable:
            return optimum, True
        if sum(lengths.values()) <= _SLOTS_IN_A_SECOND * seconds and self._solve(movable, backend, seconds):
            return self._best.homes, True
        rng = random.Random(0)

        def linked(node: int) -> list[int]:
            siblings = (user for need in ranges.needs[node] for user in ranges.users[need][:8])
            return [
                other for other in (*ranges.needs[node], *ranges.users[node], *siblings) if lengths.get(other)
            ]

        while backend.deadline.seconds_left > 0:
            around = (node for _ in movable for node, _ in nearest(linked, [rng.choice(movable)]))
            chosen = set(islice(around, _NEIGHBOURHOOD))
            part = [node for node in movable if node in chosen]
            self._solve(part, backend, _SECONDS_FOR_A_NEIGHBOURHOOD, is_whole=False)
        return self._best.homes, False

    def _solve(self, movable: list[int], backend: Backend, seconds: float, is_whole: bool = True) -> bool:
        with within(backend, seconds), suppress(OutOfTime):
            paths = self._paths(movable, len(self._best.pressure) if is_whole else _LONGEST_MOVE)
            question = Round(self._ranges, self._liveness, self._registers, self._best, paths)
            for placement, bound, is_best in question.proposals(self._objectives, backend):
                self._best = min(self._best, placement, key=self._costs)
                if is_whole and self._objectives[0] is Objective.WORK:
                    self.bound = max(self.bound, bound)
                if is_best:
                    return True
        return False

    def _paths(self, movable: list[int], reach: int) -> dict[int, list[int]]:
        """What is left of each range while all other nodes stay. `movable` lists inputs first."""
        ranges, tree, homes = self._ranges, self._ranges.tree, self._best.homes
        floors, paths = dict[int, int](), dict[int, list[int]]()
        for node in movable:
            theirs = (floors.get(need, tree.depth[homes[need]]) for need in ranges.needs[node])
            floors[node] = max(ranges.floor[node], tree.depth[homes[node]] - reach, *theirs)
        for node in reversed(movable):
            late, deepest = ranges.late[node], tree.depth[homes[node]] + reach
            for user in ranges.users[node]:
                late = tree.common_ancestor(late, paths[user][-1] if user in paths else homes[user])
            if tree.depth[late] > deepest:
                late = tree.climb(late, lambda block: tree.depth[block] >= deepest)  # noqa: B023
            path = tree.path(floors[node], late)
            allowed = [at for at, block in enumerate(path) if ranges.allows(node, block)]
            paths[node] = path[allowed[0] : allowed[-1] + 1]
        return paths
