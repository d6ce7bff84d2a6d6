"""The parts of a search that count live values: `spill` between blocks, and `peak` inside them."""

from __future__ import annotations

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from difflib import SequenceMatcher
from functools import cached_property

from declsched.analysis.cost import work_of
from declsched.analysis.liveness import Liveness
from declsched.analysis.peak import Interior, interiors
from declsched.analysis.ranges import Ranges
from declsched.engines.backend import Backend, Deadline, within
from declsched.ir.model import Cost, Number, Objective, Schedule
from declsched.search.peak import lower_peaks
from declsched.search.spill import Spilling

# These searches use all the time that they get, and the result has yet to be put in order, checked and priced.
_SECONDS_TO_FINISH = 0.25
_SECONDS_TO_FINISH_A_NODE = 1e-4
_SHARE_FOR_SPILLS = 0.7  # if peaks are wanted too


class Registers:
    def __init__(
        self, ranges: Ranges, objectives: Sequence[Objective], count: int | None, lowers_peaks: bool
    ) -> None:
        self._ranges, self._objectives, self._count, self._lowers_peaks = (
            ranges,
            objectives,
            count,
            lowers_peaks,
        )
        self.are_counted = count is not None
        self._least_total: Number = 0
        self._least_peak = 0

    @cached_property
    def _liveness(self) -> Liveness:
        return Liveness(self._ranges.function, self._ranges.flow)

    @contextmanager
    def _leaving_time(self, backend: Backend, share: float = 1) -> Iterator[None]:
        reserve = _SECONDS_TO_FINISH_A_NODE * len(self._ranges.function.nodes)
        with within(backend, (backend.deadline.seconds_left - reserve) * share):
            yield

    def place(self, optimum: list[int], given_is_valid: bool, backend: Backend) -> tuple[list[int], bool]:
        """From the best placement where registers do not count to the best where they do."""
        if self._count is None:
            return optimum, True
        spilling = Spilling(self._ranges, self._liveness, self._objectives, self._count)
        given = [home or 0 for home in self._ranges.given] if given_is_valid else None
        with self._leaving_time(backend, _SHARE_FOR_SPILLS if self._lowers_peaks else 1):
            found = spilling.improve(optimum, given, backend)
        self._least_total = spilling.bound
        backend.deadline = Deadline(max(backend.deadline.moment, time.monotonic() + _SECONDS_TO_FINISH))
        return found

    def reorder(self, schedule: Schedule, backend: Backend) -> tuple[Schedule, set[int]]:
        """Also returns the nodes that gave way."""
        function = self._ranges.function
        if not self._lowers_peaks:
            return schedule, set()
        blocks = {block: each for block, each in self._interiors(schedule).items() if each.is_in_order()}
        with self._leaving_time(backend):
            self._least_peak = lower_peaks(blocks.values(), backend)
        order = [blocks[block].order if block in blocks else old for block, old in enumerate(schedule.order)]
        displaced = set(range(len(function.nodes)))
        for old, new in zip(schedule.order, order, strict=True):
            runs = SequenceMatcher(None, old, new, autojunk=False).get_matching_blocks()
            displaced.difference_update(*(old[run.a : run.a + run.size] for run in runs))
        return Schedule(order, schedule.layout), displaced

    def _interiors(self, schedule: Schedule) -> dict[int, Interior]:
        return interiors(self._ranges.function, schedule, self._liveness, self._ranges.flow.rpo)

    def costs(self, given: Schedule | None, schedule: Schedule, is_placed_best: bool) -> dict[str, Cost]:
        before, after = self.measures(given) if given else {}, self.measures(schedule)
        bounds = after | {"peak": self._least_peak} if is_placed_best else after | {"peak": 0}
        if self._count is not None and not is_placed_best:
            bounds["spill"] = self._liveness.spill(self._liveness.pressure(self._ranges.fixed), self._count)
            bounds["work+spill"] = max(self._least_total, bounds["spill"])
        return {name: Cost(before.get(name), cost, bounds[name]) for name, cost in after.items()}

    def measures(self, schedule: Schedule) -> dict[str, Number]:
        """`pressure` is the most values that are live out of any block. It is reported, not minimised."""
        function, measures = self._ranges.function, dict[str, Number]()
        if self._count is not None:
            pressure = self._liveness.pressure(schedule.homes(len(function.nodes)))
            spill = self._liveness.spill(pressure, self._count)
            total = spill + work_of(function, schedule, self._ranges.flow)
            measures = {"spill": spill, "work+spill": total, "pressure": max(pressure)}
        if self._lowers_peaks:
            measures["peak"] = sum(max(each.counts()) for each in self._interiors(schedule).values())
        return measures
