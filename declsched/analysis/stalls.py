"""Says why each issue slot of a timing is empty.

Operations issue in order, so a run of empty slots is owed to the operation behind it. Of all that this one waits for,
the cause is what lasts longest. A loop is read in its steady state: the trips before and after take the same slots, a
period apart.
"""

from __future__ import annotations

from collections.abc import Iterator
from enum import Enum, auto
from heapq import heapreplace
from typing import NamedTuple

from declsched.analysis.pipeline import Pipeline, Timing


class StallCause(Enum):
    VALUE = auto()
    UNIT = auto()
    WRITE_BACK = auto()
    GROUPING = auto()  # an operation opens or closes its cycle, or its micro-ops do not fit
    ROUNDING = auto()  # the loop's exact period is a fraction
    DRAIN = auto()  # all has issued, and a result is not ready


class Stall(NamedTuple):
    slots: range
    cause: StallCause
    source: int | None = None  # the operation that is waited for
    distance: int = 0  # how many trips ago it issued
    unit: str | None = None


class _Wait(NamedTuple):
    until: int  # a slot
    stall: Stall


def stalls(pipeline: Pipeline, timing: Timing) -> Iterator[Stall]:
    """From the first operation to the end of the block, or to the first operation of the next trip."""
    if not timing.slots:
        return
    order, is_loop = list(timing.slots), pipeline.kernel.is_loop
    replay = _Replay(pipeline, timing)
    for trip in range(-replay.trips_that_linger() if is_loop else 0, 0):
        for op in order:
            replay.issue(op, trip)
    for op in order:
        if op != order[0]:
            yield from replay.stalls_before(op, 0)
        replay.issue(op, 0)
    if is_loop:
        yield from replay.stalls_before(order[0], 1)
    elif rest := range(replay.slot, timing.cycles * pipeline.width):
        last = max(order, key=lambda op: replay.cycle(op, 0) + pipeline.costs[op].latency)
        yield Stall(rest, StallCause.DRAIN, last)


class _Replay:
    def __init__(self, pipeline: Pipeline, timing: Timing) -> None:
        self._pipeline, self._timing, self._width = pipeline, timing, pipeline.width
        self.slot = 0  # the first that is not taken
        self._is_closed = False
        # Its operation and trip, and the cycle of its last write.
        self._writer: tuple[int, int, int] | None = None
        long_ago = -self.trips_that_linger() * timing.cycles
        self._free = {unit: [long_ago] * count for unit, count in pipeline.kernel.machine.units.items()}

    def trips_that_linger(self) -> int:
        """How many earlier trips may still hold a unit."""
        longest = max((busy for cost in self._pipeline.costs for _, busy in cost.units), default=0)
        return 1 + longest // max(self._timing.cycles, 1)

    def cycle(self, op: int, trip: int) -> int:
        return self._timing.slots[op] // self._width + trip * self._timing.cycles

    def _slot_of(self, op: int, trip: int) -> int:
        return self._timing.slots[op] + trip * self._timing.cycles * self._width

    def issue(self, op: int, trip: int) -> None:
        cost, cycle = self._pipeline.costs[op], self.cycle(op, trip)
        self.slot, self._is_closed = self._slot_of(op, trip) + cost.slots, cost.closes
        for unit, busy in cost.units:
            heapreplace(self._free[unit], cycle + busy)
        if cost.write_back is not None:
            self._writer = op, trip, cycle + cost.write_back[1]

    def stalls_before(self, op: int, trip: int) -> Iterator[Stall]:
        start, end = self.slot, self._slot_of(op, trip)
        waits = list(self._waits(op, trip))
        if waits and (longest := max(waits, key=lambda wait: wait.until)).until > start:
            yield longest.stall._replace(slots=range(start, longest.until))
            start = longest.until
        if start < end:
            yield Stall(range(start, end), StallCause.ROUNDING)

    def _waits(self, op: int, trip: int) -> Iterator[_Wait]:
        def wait(cycle: int, cause: StallCause, source: int | None = None, distance: int = 0) -> _Wait:
            return _Wait(cycle * self._width, Stall(range(0), cause, source, distance))

        pipeline, width, cost = self._pipeline, self._width, self._pipeline.costs[op]
        for source, latency in pipeline.inputs[op]:
            yield wait(self.cycle(source, trip) + latency, StallCause.VALUE, source)
        for source, _, carried, distance in pipeline.carried[op]:
            ready = self.cycle(source, trip - distance) + (carried or 0)
            yield wait(ready, StallCause.VALUE, source, distance - trip)
        for unit, _ in cost.units:
            yield _Wait(self._free[unit][0] * width, Stall(range(0), StallCause.UNIT, unit=unit))
        if cost.write_back is not None and self._writer is not None:
            writer, its_trip, last_write = self._writer
            yield wait(last_write - cost.write_back[0], StallCause.WRITE_BACK, writer, -its_trip)
        now, offset = divmod(self.slot, width)
        if offset and (self._is_closed or cost.opens or width - offset < cost.slots <= width):
            yield wait(now + 1, StallCause.GROUPING)
