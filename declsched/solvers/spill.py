"""Placement under register pressure (encodings/*/spill), where no node can be placed by itself.

The search starts from the best known placement, tries for a proof, and then re-solves neighbourhoods.
"""

from __future__ import annotations

import random
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice

from declsched.analysis.cost import lateness_of
from declsched.analysis.graph import nearest
from declsched.analysis.liveness import Liveness
from declsched.analysis.ranges import Ranges
from declsched.errors import OutOfTime
from declsched.model import Number, Objective
from declsched.solvers.anywhere import Anywhere
from declsched.solvers.backend import Backend, Deadline
from declsched.solvers.facts import Facts
from declsched.solvers.user_rules import UserRules

_SHARE_FOR_A_PROOF = 0.7
_MOST_SLOTS_FOR_A_PROOF = 20_000  # grounding cannot be stopped, so it has to be short
_NEIGHBOURHOOD = 25
_SECONDS_FOR_A_NEIGHBOURHOOD = 0.25


class Spilling:
    def __init__(self, ranges: Ranges, objectives: Sequence[Objective], registers: int) -> None:
        self._ranges, self._objectives, self._registers = ranges, objectives, registers
        self.liveness = Liveness(ranges.function, ranges.flow)

    def spill(self, homes: Sequence[int | None]) -> Number:
        return self.liveness.spill(self.liveness.pressure(homes), self._registers)

    def least_spill(self) -> Number:
        """Of the pinned values and their pinned uses, which no placement changes."""
        return self.spill(self._ranges.fixed)

    def costs(self, homes: list[int]) -> list[Number]:
        ranges = self._ranges
        work = sum(
            cost * ranges.frequency[home] for cost, home in zip(ranges.costs, homes, strict=True) if cost
        )
        moves = sum(given not in (None, home) for given, home in zip(ranges.given, homes, strict=True))
        known = {
            Objective.WORK: work + self.spill(homes),
            Objective.MOVES: moves,
            Objective.LATE: lateness_of(homes, ranges),
        }
        return [known.get(objective, 0) for objective in self._objectives]

    def improve(self, starts: list[list[int]], backend: Backend) -> tuple[list[int], bool]:
        """The first of `starts` is the optimum where registers do not count."""
        ranges, deadline = self._ranges, backend.deadline
        if self.spill(starts[0]) == self.least_spill():
            return starts[0], True
        best = min(starts, key=self.costs)
        movable = [node for node in ranges.free if ranges.tree.depth[ranges.late[node]] > ranges.floor[node]]
        slots = sum(ranges.tree.depth[ranges.late[node]] - ranges.floor[node] + 1 for node in movable)
        if slots <= _MOST_SLOTS_FOR_A_PROOF or deadline == Deadline():
            best, proved = self._solve(best, movable, backend, deadline.seconds_left * _SHARE_FOR_A_PROOF)
            if proved:
                return best, True
        rng, is_movable = random.Random(0), set(movable)

        def linked(node: int) -> list[int]:
            siblings = (user for need in ranges.needs[node] for user in ranges.users[need][:8])
            return [
                other
                for other in (*ranges.needs[node], *ranges.users[node], *siblings)
                if other in is_movable
            ]

        while deadline.seconds_left > 0:
            around = (node for _ in movable for node, _ in nearest(linked, [rng.choice(movable)]))
            chosen = sorted(set(islice(around, _NEIGHBOURHOOD)))
            best, _ = self._solve(
                best, chosen, backend, min(deadline.seconds_left, _SECONDS_FOR_A_NEIGHBOURHOOD)
            )
        return best, False

    def _solve(
        self, best: list[int], movable: list[int], backend: Backend, seconds: float
    ) -> tuple[list[int], bool]:
        function, moving = self._ranges.function, set(movable)
        nodes = [
            node if index in moving or node.pin is not None else replace(node, pin=best[index])
            for index, node in enumerate(function.nodes)
        ]
        space = Anywhere(replace(function, nodes=nodes), self._ranges.flow)
        affected = moving.union(*(function.nodes[node].inputs for node in movable))
        space.keep_only(
            affected.union(
                *(self.liveness.users[value] for value in affected),
                *(self._ranges.needs[node] + tuple(self._ranges.users[node]) for node in movable),
            )
        )
        whole, backend.deadline = backend.deadline, Deadline(time.monotonic() + seconds)
        try:
            with suppress(OutOfTime):
                homes, proved = next(
                    space.placements(
                        self._objectives, UserRules(), backend, pressure=self._facts(space, best, affected)
                    )
                )
                return min(homes, best, key=self.costs), proved
            return best, False
        finally:
            backend.deadline = whole

    def _facts(self, space: Anywhere, best: list[int], affected: set[int]) -> tuple[Facts, dict[int, int]]:
        """Also returns the registers that are left in each block that could run out of them."""
        facts, liveness, base = Facts(), self.liveness, len(self.liveness.preds)
        taken = liveness.pressure(best, (value for value in range(len(best)) if value not in affected))
        spans = {
            value: liveness.live_out(
                value,
                space.blocks[value][0],
                (block for user in liveness.users[value] for block in space.blocks[user]),
            )
            for value in sorted(affected)
        }
        most = taken.copy()
        for block in (block for span in spans.values() for block in span):
            most[block] += 1
        rooms = {
            block: max(self._registers - taken[block], 0)
            for block in range(base)
            if most[block] > max(self._registers, taken[block])
        }
        for value, span in spans.items():
            if not span.isdisjoint(rooms):
                facts.add("earliest", base + value, space.blocks[value][0])
                facts.extend("reads", [(base + user, base + value) for user in liveness.users[value]])
                facts.extend("hands_on", [(pred, base + value) for pred in liveness.handed_on[value]])
                facts.extend("may_live", [(base + value, block) for block in span])
        facts.extend("edge", [(pred, block) for block, preds in enumerate(liveness.preds) for pred in preds])
        facts.extend(
            "beyond",
            [
                (block, count + 1)
                for block, room in rooms.items()
                if room
                for count in range(room, most[block] - taken[block])
            ],
        )
        return facts, rooms
