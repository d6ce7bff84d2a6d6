"""Runs a block on an in-order machine: each operation takes the first issue slot in which nothing stalls it.

A loop runs until the machine is in a state that it has been in before. The trips between the two give its period,
which may be a fraction. Rounded up, it is the least number of cycles after which one timing can repeat.
"""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterator, Sequence
from fractions import Fraction
from heapq import heapify, heappop, heappush, heapreplace
from itertools import accumulate
from typing import NamedTuple

from declsched.ir.machine import Dependence, Kernel
from declsched.ir.model import Number

_LONG_AGO = -(10**9)  # when the trips before the first one ran


class Timing(NamedTuple):
    cycles: int  # until the last result is ready, or a loop's period rounded up
    exact: Number  # the same, not rounded
    slots: dict[int, int]  # of each operation that issues. The next trip takes them `cycles` cycles later


class Pipeline:
    """A kernel without the operations that never issue. An order here lists the others, which keep their numbers."""

    def __init__(self, kernel: Kernel) -> None:
        self.kernel, self.costs, self.width = kernel, kernel.costs, kernel.machine.width
        self.ops = [op for op, cost in enumerate(self.costs) if cost.slots]
        self._into: list[list[Dependence]] = [[] for _ in self.costs]
        for dependence in kernel.dependences:
            self._into[dependence.target].append(dependence)
        # For each operation: (source, latency) in its own trip, and what it waits for from earlier trips.
        self.inputs: list[list[tuple[int, int]]] = [[] for _ in self.costs]
        self.carried: list[list[Dependence]] = [[] for _ in self.costs]
        self.earlier: dict[int, list[int]] = {op: [] for op in self.ops}
        self.later: dict[int, list[int]] = {op: [] for op in self.ops}
        ancestors = [0] * len(self.costs)  # as bit masks
        for op in self.ops:
            for (source, distance), latency in sorted(self._sources(op).items(), reverse=True):
                if distance and latency:
                    self.carried[op].append(Dependence(source, op, latency, distance))
                elif not distance and (latency or not ancestors[op] >> source & 1):
                    ancestors[op] |= ancestors[source] | 1 << source
                    self.inputs[op].append((source, latency))
                    self.earlier[op].append(source)
                    self.later[source].append(op)
        self.all_carried = [dependence for op in self.ops for dependence in self.carried[op]]

    def _sources(self, op: int) -> dict[tuple[int, int], int]:
        """The latency from each source and distance, looking through the operations that never issue."""
        found: dict[tuple[int, int], int] = {}
        nearest: dict[tuple[int, bool], int] = {}
        pending = [(op, True, 0)]
        while pending:
            target, is_value, behind = pending.pop()
            for source, _, latency, distance in self._into[target]:
                flows, distance = is_value and latency is not None, distance + behind
                if self.costs[source].slots:
                    wait = (latency or 0) if flows else 0
                    found[source, distance] = max(found.get((source, distance), 0), wait)
                elif distance < nearest.get((source, flows), math.inf):
                    nearest[source, flows] = distance
                    pending.append((source, flows, distance))
        return found

    def issuing(self, order: Sequence[int]) -> list[int]:
        return [op for op in order if self.costs[op].slots]

    def completed(self, order: list[int]) -> list[int]:
        """Puts back the operations that never issue, each behind the one that it followed if it can stand there."""
        if order == self.ops:
            return list(range(len(self.costs)))
        position, ranks, anchor = {op: at for at, op in enumerate(order)}, [], -1
        waiting, users = [0] * len(self.costs), [list[int]() for _ in self.costs]
        for op in range(len(self.costs)):
            anchor = position.get(op, anchor)
            ranks.append((anchor, op))
            for dependence in (dependence for dependence in self._into[op] if not dependence.distance):
                waiting[op] += 1
                users[dependence.source].append(op)
        for op in reversed(range(len(self.costs))):
            if op not in position:  # it has to be there in time for its users
                ranks[op] = min([ranks[op], *((ranks[user][0] - 1, op) for user in users[op])])
        ready, listed = [ranks[op] for op, count in enumerate(waiting) if not count], []
        heapify(ready)
        while ready:
            _, op = heappop(ready)
            listed.append(op)
            for user in users[op]:
                waiting[user] -= 1
                if not waiting[user]:
                    heappush(ready, ranks[user])
        return listed

    def timing(self, order: Sequence[int]) -> Timing:
        state = PipelineState(self)
        trips = [state.run(order)]
        if not (self.kernel.is_loop and order):
            cycles = max((state.cycles[op] + self.costs[op].latency for op in order), default=0)
            return Timing(cycles, cycles, dict(zip(order, trips[0], strict=True)))
        seen: dict[Hashable, tuple[int, int]] = {}
        while (signature := state.signature()) not in seen:
            seen[signature] = len(trips), state.slot
            trips.append(state.run(order))
        first, start = seen[signature]
        period = Fraction(state.slot - start, (len(trips) - first) * self.width)
        # Laid over one another, the steady trips give a timing that repeats: each operation takes its earliest slot.
        stride, slots = math.ceil(period) * self.width, trips[first]
        for count, trip in enumerate(trips[first + 1 :], 1):
            slots = [min(slot, other - count * stride) for slot, other in zip(slots, trip, strict=True)]
        origin = slots[0] - slots[0] % self.width
        return Timing(
            math.ceil(period), period, {op: at - origin for op, at in zip(order, slots, strict=True)}
        )

    def pressure(self, order: Sequence[int]) -> Iterator[tuple[str, int]]:
        """For each register class, the most registers in use at the top of the block or after an operation."""
        point = {op: at for at, op in enumerate(order, 1)}
        changes = {name: [0] * (len(order) + 2) for name in self.kernel.registers}
        for live in self.kernel.live_ranges:
            first = 0 if live.definition is None else point[live.definition]
            end = len(order) + 1 if live.is_live_out else max([first + 1, *map(point.__getitem__, live.uses)])
            changes[live.register_class][first] += live.size
            changes[live.register_class][end] -= live.size
        for name, steps in changes.items():
            yield name, max(accumulate(steps))

    def fits(self, order: Sequence[int]) -> bool:
        registers = self.kernel.registers
        return not registers or all(most <= registers[name] for name, most in self.pressure(order))

    def accepts(self, order: list[int]) -> bool:
        return self.kernel.accepts is None or self.kernel.accepts(self.completed(order))


class PipelineState:
    """The machine after some operations have issued."""

    def __init__(self, pipeline: Pipeline) -> None:
        self._pipeline = pipeline
        self.slot = 0  # the first that is not taken
        self.cycles: list[int] = []  # in which each operation issued, in this trip
        self._trips: list[list[int]] = []  # the same for all trips, this one last
        self._last_write = 0
        self._free = {unit: [0] * count for unit, count in pipeline.kernel.machine.units.items()}  # heaps

    def begin_trip(self) -> None:
        self.cycles = [_LONG_AGO] * len(self._pipeline.costs)
        self._trips.append(self.cycles)

    def run(self, order: Sequence[int]) -> list[int]:
        """One trip. Returns the slots."""
        self.begin_trip()
        slots = []
        for op in order:
            slots.append(slot := self.earliest(op))
            self.issue(op, slot)
        return slots

    def earliest(self, op: int) -> int:
        # This is the inner loop of every search, so it compares instead of calling `max`.
        pipeline, cycles, width = self._pipeline, self.cycles, self._pipeline.width
        _, units, slots, opens, _, write_back = pipeline.costs[op]
        now, offset = divmod(self.slot, width)
        ready = now + 1 if offset and (opens or width - offset < slots <= width) else now
        for source, latency in pipeline.inputs[op]:
            if cycles[source] + latency > ready:
                ready = cycles[source] + latency
        for source, _, wait, distance in pipeline.carried[op]:
            if distance < len(self._trips):
                ready = max(ready, self._trips[-1 - distance][source] + (wait or 0))
        for unit, _ in units:
            if self._free[unit][0] > ready:
                ready = self._free[unit][0]
        if write_back is not None and self._last_write - write_back[0] > ready:
            ready = self._last_write - write_back[0]
        return self.slot if ready == now else ready * width

    def issue(self, op: int, slot: int) -> None:
        width = self._pipeline.width
        _, units, slots, _, closes, write_back = self._pipeline.costs[op]
        cycle = self.cycles[op] = slot // width
        self.slot = slot + slots
        if closes:
            self.slot += -self.slot % width
        for unit, busy in units:
            heapreplace(self._free[unit], cycle + busy)
        if write_back is not None:
            self._last_write = cycle + write_back[1]

    def signature(self) -> Hashable:
        """All that the next trips depend on, counted from the current cycle."""
        now, offset = divmod(self.slot, self._pipeline.width)
        moments = [self._last_write]
        for free in self._free.values():
            moments += sorted(free)
        for source, _, latency, distance in self._pipeline.all_carried:
            for back in range(1, distance + 1):
                issued = self._trips[-back][source] if back <= len(self._trips) else _LONG_AGO
                moments.append(issued + (latency or 0))
        return offset, tuple([max(moment - now, 0) for moment in moments])


def timing(kernel: Kernel, order: Sequence[int] | None = None) -> Timing:
    """Of an order of all the kernel's operations, or else of the given one."""
    pipeline = Pipeline(kernel)
    return pipeline.timing(pipeline.ops if order is None else pipeline.issuing(order))
