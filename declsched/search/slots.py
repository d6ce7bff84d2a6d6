"""Asks the solver for issue slots within given ranges (encodings/*/cycles)."""

from __future__ import annotations

from bisect import bisect_right
from collections import Counter

from declsched.analysis.slot_ranges import SlotRanges
from declsched.engines.backend import Backend
from declsched.engines.facts import Facts
from declsched.support.errors import OutOfTime

# Grounding cannot be stopped, so a problem is not tried where that would take all the time, or too much memory.
_CHOICES_IN_A_SECOND = 20_000
_CHOICES_TRIED_ANYWAY = 5_000
_MOST_CHOICES = 120_000


def solve_slots(ranges: SlotRanges, backend: Backend) -> list[int] | None:
    """The operations in the order of their slots, or None if there is no timing. Raises OutOfTime."""
    problem = _SlotProblem(ranges)
    affordable = max(_CHOICES_IN_A_SECOND * backend.deadline.seconds_left, _CHOICES_TRIED_ANYWAY)
    if problem.size() > min(affordable, _MOST_CHOICES):
        raise OutOfTime
    if (answer := backend.optimise(("cycles",), problem.facts())) is None:
        return None
    slots = ranges.first.copy()
    for op, slot in answer.atoms["issues"]:
        slots[op] = slot
    return sorted(slots, key=slots.__getitem__)


class _SlotProblem:
    """The open operations, and those of the fixed ones that are near enough in time to meet them."""

    def __init__(self, ranges: SlotRanges) -> None:
        self._ranges, self._pipeline = ranges, ranges.pipeline
        pipeline, width = ranges.pipeline, ranges.pipeline.width
        self._is_whole_loop = pipeline.kernel.is_loop and len(ranges.open) == len(pipeline.ops)
        self._reach = 1  # for how many cycles an operation can hinder the next ones
        for cost in {pipeline.costs[op] for op in pipeline.ops}:
            holding = [busy for _, busy in cost.units]
            self._reach = max(self._reach, cost.slots // width + 2, *holding, *(cost.write_back or ()))
        self._period = ranges.cycles + (0 if pipeline.kernel.is_loop else 2 * self._reach + 1)
        self._points = range(
            min(ranges.first[op] for op in ranges.open), max(ranges.last[op] for op in ranges.open) + 1
        )
        self._near = range(
            (self._points.start // width - self._reach) * width, self._points.stop + self._reach * width
        )

    def size(self) -> int:
        choices = sum(self._ranges.last[op] - self._ranges.first[op] + 1 for op in self._ranges.open)
        return max(choices, len(self._near)) * (1 + self._reach // 8)

    def facts(self) -> Facts:
        ranges, pipeline, facts = self._ranges, self._pipeline, Facts()
        modulus = self._period * pipeline.width
        slots = {slot % modulus for slot in self._near}
        ops = [op for op in pipeline.ops if ranges.first[op] % modulus in slots]
        facts.add("width", pipeline.width)
        facts.add("period", self._period)
        facts.extend("slot", [(slot,) for slot in sorted(slots)])
        for op in ops:
            self._state_op(facts, op)
        self._state_units(facts, ops)
        self._state_dependences(facts)
        self._state_live_ranges(facts)
        longest = max(pipeline.costs[op].slots for op in ops) + pipeline.width
        facts.extend("offset", [(offset,) for offset in range(max(self._reach, longest))])
        if len(ranges.open) == len(pipeline.ops):
            self._state_gaps(facts)
        if self._is_whole_loop:
            facts.add("spare", len(slots) - sum(pipeline.costs[op].slots for op in ops))
        return facts

    def _state_op(self, facts: Facts, op: int) -> None:
        first, last, cost = self._ranges.first[op], self._ranges.last[op], self._pipeline.costs[op]
        facts.add("span", op, first, last)
        facts.extend("may_issue", [(op, slot) for slot in range(first, last + 1)])
        facts.add("shape", op, cost.slots, int(cost.opens), int(cost.closes))
        if cost.write_back is not None:
            facts.add("writes_back", op, *cost.write_back)

    def _state_units(self, facts: Facts, ops: list[int]) -> None:
        pipeline = self._pipeline
        for number, (unit, count) in enumerate(pipeline.kernel.machine.units.items()):
            rows: list[tuple[int, int, int]] = []
            for op in ops:
                rows += [(op, number, busy) for name, busy in pipeline.costs[op].units if name == unit]
            longest = max((busy for _, _, busy in rows), default=0)
            if longest * pipeline.width > count:  # or else the width runs out first
                facts.add("units", number, count)
                facts.extend("holds", rows)
                load = sum(busy for _, _, busy in rows)
                if self._is_whole_loop and 2 * load > count * self._period:
                    facts.add("idle", number, count * self._period - load)

    def _state_gaps(self, facts: Facts) -> None:
        """How many slots can stay empty, and where. It only pays for a proof, as a window is quick without it."""
        ranges, pipeline = self._ranges, self._pipeline
        earliest, latest = list[int](), list[int]()  # of each micro-op
        for op in pipeline.ops:
            earliest += range(ranges.first[op], ranges.first[op] + pipeline.costs[op].slots)
            latest += range(ranges.last[op], ranges.last[op] + pipeline.costs[op].slots)
        earliest.sort()
        latest.sort()
        slots = range(earliest[0], latest[-1] + 1)
        least, most = 0, [len(slots) - len(latest)]  # gaps never grow fewer, so `most` is found backwards
        for slot in reversed(slots):
            most.append(min(most[-1], slot + 1 - slots.start - bisect_right(latest, slot)))
        facts.add("gap_range", slots.start - 1, 0, 0)
        for passed, slot in enumerate(slots, 1):
            least = max(least, passed - bisect_right(earliest, slot))
            facts.add("gap_range", slot, least, most.pop())
            if (slot + 1) % pipeline.width == 0:
                facts.add("balance", slot, passed - least - bisect_right(latest, slot))

    def _state_dependences(self, facts: Facts) -> None:
        """Those on a fixed operation have gone into the ranges."""
        pipeline, members = self._pipeline, set(self._ranges.open)
        for op in self._ranges.open:
            for source, latency in pipeline.inputs[op]:
                if source in members and latency:
                    facts.add("waits", op, source, latency)
                elif source in members:
                    facts.add("precedes", source, op)
            for source, _, carried, distance in pipeline.carried[op]:
                if source in members:
                    facts.add("waits", op, source, (carried or 0) - distance * self._ranges.cycles)

    def _state_live_ranges(self, facts: Facts) -> None:
        kernel, first, members = self._pipeline.kernel, self._ranges.first, set(self._ranges.open)
        numbers, through = {name: number for number, name in enumerate(kernel.registers)}, Counter[str]()

        def is_below(op: int | None) -> bool:
            return op is not None and op not in members and first[op] >= self._points.stop

        for value, live in enumerate(kernel.live_ranges):
            is_lasting = live.is_live_out or any(map(is_below, live.uses))
            readers = members.intersection(live.uses)
            if live.definition in members or (readers and not is_lasting):
                facts.add("value", value, numbers[live.register_class], live.size)
                facts.extend("reads", [(op, value) for op in sorted(readers)])
                if live.definition is not None and live.definition in members:
                    facts.add("defines", live.definition, value)
                if is_lasting:
                    facts.add("lasting", value)
            elif is_lasting and not is_below(live.definition):
                through[live.register_class] += live.size
        for name, count in kernel.registers.items():
            facts.add("registers", numbers[name], count - through[name])
            facts.tables["point"] = [(slot,) for slot in self._points]
