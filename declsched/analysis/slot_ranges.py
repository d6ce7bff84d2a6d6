"""What follows without search if a block is to take at most so many cycles: a range of issue slots for each operation.

Ranges shrink along the dependences, and by the slots that an operation's ancestors or descendants need (after Langevin
and Cerny, 1996). An empty range refutes the number of cycles. So does an interval that has to hold more work than its
slots or units can do (Rim and Jain, 1994).
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from declsched.analysis.pipeline import Pipeline, Timing
from declsched.ir.machine import Limit

Unit = int
_MOST_OPS_TO_COUNT = 256  # counting ancestors is quadratic
_MOST_INTERVAL_STARTS = 64
_MOST_ROUNDS = 8  # round a loop; stopping early only leaves the ranges wider


class SlotRanges:
    def __init__(self, pipeline: Pipeline, cycles: int) -> None:
        """In a loop the first operation issues in cycle 0, at any offset."""
        self.pipeline, self.cycles = pipeline, cycles
        self.first, self.last = dict.fromkeys(pipeline.ops, 0), dict[int, int]()
        self.open = pipeline.ops  # those that the solver has to place
        width, units = pipeline.width, pipeline.kernel.machine.units
        # The first and the last place in a cycle count as units too.
        self._counts = [1, 1, *units.values()]
        numbers = {name: number for number, name in enumerate(units, 2)}
        self._holds: dict[int, list[tuple[Unit, int]]] = {}
        for op in pipeline.ops:
            cost = pipeline.costs[op]
            self._holds[op] = [(numbers[name], busy) for name, busy in cost.units]
            self._holds[op] += [
                (place, 1) for place, is_taken in enumerate((cost.opens, cost.closes)) if is_taken
            ]
            tail = cost.slots if pipeline.kernel.is_loop else cost.latency * width
            self.last[op] = (cycles + 1) * width - 1 - tail

    def fix_around(self, window: range, order: list[int], timing: Timing) -> None:
        """What stands above the window keeps its slot, and what stands below it moves up by the cycles to be saved."""
        pipeline, saved = self.pipeline, (timing.cycles - self.cycles) * self.pipeline.width
        self.open = sorted(order[window.start : window.stop])
        for at, op in enumerate(order):
            if at in window:
                if window.start:
                    above = order[window.start - 1]
                    self.first[op] = timing.slots[above] + pipeline.costs[above].slots
                if window.stop < len(order):
                    end = timing.slots[order[window.stop]] - saved
                    self.last[op] = min(self.last[op], end - pipeline.costs[op].slots)
            else:
                slot = timing.slots[op] - (saved if at >= window.stop else 0)
                self.first[op], self.last[op] = max(slot, 0), min(slot, self.last[op])

    def shrink(self) -> bool:
        """False if that refutes the number of cycles."""
        pipeline = self.pipeline
        for _ in range(_MOST_ROUNDS):
            self._along_the_trip()
            if any(self.first[op] > self.last[op] for op in pipeline.ops):
                return False
            if not self._round_the_loop():
                break
        return all(self.first[op] <= self.last[op] for op in pipeline.ops) and not self._is_overloaded()

    def _along_the_trip(self) -> None:
        pipeline, first, last = self.pipeline, self.first, self.last
        costs, width = pipeline.costs, pipeline.width
        counted = self.open if len(self.open) <= _MOST_OPS_TO_COUNT else []
        above = _closure(counted, pipeline.earlier)
        for op in pipeline.ops:
            for source, latency in pipeline.inputs[op]:
                ready = (first[source] // width + latency) * width
                first[op] = max(first[op], ready, first[source] + costs[source].slots)
            if op in above:
                self._make_room_above(op, above[op])
        below = _closure(counted[::-1], pipeline.later)
        for op in reversed(pipeline.ops):
            if op in below:
                self._make_room_below(op, below[op])
            for source, latency in pipeline.inputs[op]:
                due = (last[op] // width - latency + 1) * width - 1
                last[source] = min(last[source], due, last[op] - costs[source].slots)

    def _make_room_above(self, op: int, ancestors: set[int]) -> None:
        """Those that cannot issue before some slot need their slots and units between that one and the operation."""
        first, costs, width = self.first, self.pipeline.costs, self.pipeline.width
        own = {unit for unit, _ in self._holds[op]}
        slots, loads, longest = 0, defaultdict[Unit, int](int), defaultdict[Unit, int](int)
        for source in sorted(ancestors, key=first.__getitem__, reverse=True):
            slots += costs[source].slots
            first[op] = max(first[op], first[source] + slots)
            for unit, busy in self._holds[source]:
                loads[unit] += busy
                longest[unit] = max(longest[unit], busy)
                # When the operation issues, all of these units may still be at work, but for one that it needs.
                count = self._counts[unit]
                finished = loads[unit] - longest[unit] * (count - 1 if unit in own else count)
                first[op] = max(first[op], (first[source] // width + _rounded_up(finished, count)) * width)
        if costs[op].opens:
            first[op] += -first[op] % width

    def _make_room_below(self, op: int, descendants: set[int]) -> None:
        """Those that have to end by some slot need their slots and units between the operation and that one."""
        last, costs, width = self.last, self.pipeline.costs, self.pipeline.width
        slots = costs[op].slots
        for end, user in sorted((last[user] + costs[user].slots, user) for user in descendants):
            slots += costs[user].slots
            last[op] = min(last[op], end - slots)
        holding = []
        for user in (op, *descendants):
            holding += [(last[user] // width + busy, unit, busy) for unit, busy in self._holds[user]]
        loads = defaultdict[Unit, int](int)
        for end, unit, busy in sorted(holding):
            loads[unit] += busy
            last[op] = min(last[op], (end - _rounded_up(loads[unit], self._counts[unit]) + 1) * width - 1)
        if costs[op].opens:
            last[op] -= last[op] % width

    def _round_the_loop(self) -> bool:
        """Whether a range has shrunk."""
        width, has_shrunk = self.pipeline.width, False
        for source, target, latency, distance in self.pipeline.all_carried:
            wait = (latency or 0) - distance * self.cycles
            ready = (self.first[source] // width + wait) * width
            due = (self.last[target] // width - wait + 1) * width - 1
            has_shrunk |= ready > self.first[target] or due < self.last[source]
            self.first[target], self.last[source] = (
                max(self.first[target], ready),
                min(self.last[source], due),
            )
        return has_shrunk

    def _is_overloaded(self) -> bool:
        pipeline, width = self.pipeline, self.pipeline.width
        issuing, holding = [], defaultdict[Unit, list[tuple[int, int, int]]](list)
        for op in self.open:
            first, last, cost = self.first[op], self.last[op], pipeline.costs[op]
            issuing.append((last + cost.slots, first, cost.slots))
            for unit, busy in self._holds[op]:
                holding[unit].append((last // width + busy, first // width, busy))
        return _exceeds(issuing, 1) or any(
            _exceeds(tasks, self._counts[unit]) for unit, tasks in holding.items()
        )


def _closure(ops: Sequence[int], sources: Mapping[int, list[int]]) -> dict[int, set[int]]:
    """For each of the operations, which come in order, those of them that it can be reached from."""
    reached: dict[int, set[int]] = {}
    for op in ops:
        direct = [source for source in sources[op] if source in reached]
        reached[op] = set(direct).union(*(reached[source] for source in direct))
    return reached


def _exceeds(tasks: list[tuple[int, int, int]], capacity: int) -> bool:
    """Each task is its latest end, its earliest start and its length."""
    tasks.sort()
    for opening in sorted({start for _, start, _ in tasks})[:_MOST_INTERVAL_STARTS]:
        load = 0
        for end, start, length in tasks:
            if start >= opening:
                load += length
                if load > (end - opening) * capacity:
                    return True
    return False


def least_cycles(pipeline: Pipeline, reached: int) -> int:
    """A lower bound, given that some order takes `reached` cycles."""
    low, high = strongest_limit(pipeline).cycles, reached
    while low < high:
        middle = (low + high) // 2
        if SlotRanges(pipeline, middle).shrink():
            high = middle
        else:
            low = middle + 1
    return low


def strongest_limit(pipeline: Pipeline) -> Limit:
    """The highest of the bounds that one cause sets by itself."""
    return max(_limits(pipeline), key=lambda limit: limit.cycles)


def _limits(pipeline: Pipeline) -> Iterator[Limit]:
    is_loop = pipeline.kernel.is_loop
    if not pipeline.ops:
        yield Limit("width", 0)
        return
    lengths, through = _longest_chains(pipeline, pipeline.ops)
    ends = {op: length + (0 if is_loop else pipeline.costs[op].latency) for op, length in lengths.items()}
    end = max(ends, key=ends.__getitem__)
    yield Limit("latency", ends[end], chain=_chain(through, end))
    for target in (op for op in pipeline.ops if pipeline.carried[op]):
        lengths, through = _longest_chains(pipeline, [target])
        for source, _, latency, distance in pipeline.carried[target]:
            if source in lengths:
                recurrence = _rounded_up(lengths[source] + (latency or 0), distance)
                yield Limit("latency", recurrence, chain=_chain(through, source))
    yield from _resource_limits(pipeline)


def _resource_limits(pipeline: Pipeline) -> Iterator[Limit]:
    """Straight code ends with its last result, which may be ready before its unit or its slots are free again."""
    costs, is_loop = [pipeline.costs[op] for op in pipeline.ops], pipeline.kernel.is_loop
    total = sum(cost.slots for cost in costs)
    if is_loop:
        yield Limit("width", _rounded_up(total, pipeline.width))
    else:
        yield Limit("width", min((total - cost.slots) // pipeline.width + cost.latency for cost in costs))
    for unit, count in pipeline.kernel.machine.units.items():
        holders = [(busy, cost.latency) for cost in costs for name, busy in cost.units if name == unit]
        if holders:
            overhang = 0 if is_loop else max(busy - latency for busy, latency in holders)
            yield Limit("unit", _rounded_up(sum(busy for busy, _ in holders), count) - overhang, unit)


def _longest_chains(pipeline: Pipeline, starts: Sequence[int]) -> tuple[dict[int, int], dict[int, int]]:
    """The cycles from a start to each operation that it reaches, and the operation before it on that chain."""
    lengths, through = dict.fromkeys(starts, 0), {}
    for op in pipeline.ops:
        for source, latency in pipeline.inputs[op]:
            if source in lengths and lengths[source] + latency > lengths.get(op, -1):
                lengths[op], through[op] = lengths[source] + latency, source
    return lengths, through


def _chain(through: dict[int, int], end: int) -> tuple[int, ...]:
    chain = [end]
    while chain[-1] in through:
        chain.append(through[chain[-1]])
    return tuple(reversed(chain))


def _rounded_up(numerator: int, denominator: int) -> int:
    return -(-numerator // denominator)
