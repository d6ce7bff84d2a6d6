"""The heuristic schedulers for cycles. They start the solver's search, and serve as baselines.

The list scheduler is top-down (Gibbons and Muchnick, 1986): of the operations whose inputs have issued, it takes the one
that can issue first, and among those the one with the longest chain of latencies below it.
"""

from __future__ import annotations

import math
import time
from bisect import insort
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import islice
from random import Random

from declsched.analysis.hill_climbing import climb
from declsched.analysis.pipeline import Pipeline, PipelineState
from declsched.ir.machine import Kernel, LiveRange
from declsched.ir.model import Number

_MOST_CANDIDATES = 32  # keeps a wide block linear
_NOISE = (1, 3, 8)  # in cycles of priority
LIST_TRIES = 30
_STEPS_FOR_AN_OP = 50


def list_schedule(kernel: Kernel, tries: int = LIST_TRIES, seconds: float = math.inf) -> list[int]:
    """The best of some list schedules, all but the first with noisy priorities. It lists every operation.

    It may be worse than the given order, which it returns only if no list schedule fits the registers.
    """
    end, pipeline, orders = time.monotonic() + seconds, Pipeline(kernel), []
    for order in islice(list_schedules(pipeline), tries):
        if order is not None and pipeline.accepts(order):
            orders.append(order)
        if time.monotonic() > end:
            break
    return pipeline.completed(
        min(orders, key=lambda order: pipeline.timing(order).exact, default=pipeline.ops)
    )


def hill_climb(
    kernel: Kernel, steps: int | None = None, seed: int = 0, seconds: float = math.inf
) -> list[int]:
    """Climbs from the better of the given order and the list schedule. It lists every operation."""
    end, pipeline = time.monotonic() + seconds, Pipeline(kernel)
    starts = pipeline.ops, pipeline.issuing(list_schedule(kernel, seconds=seconds / 2))
    order = min(starts, key=lambda start: pipeline.timing(start).exact)
    lowest = pipeline.timing(order).exact

    def price(moved: list[int]) -> tuple[Number] | None:
        nonlocal lowest
        cycles = pipeline.timing(moved).exact
        if cycles > lowest or not pipeline.fits(moved) or not pipeline.accepts(moved):
            return None
        lowest = cycles
        return (cycles,)

    climbing = climb(order, pipeline.earlier, price, Random(seed))
    for reached, _ in islice(climbing, _STEPS_FOR_AN_OP * len(order) if steps is None else steps):
        order = reached
        if time.monotonic() > end:
            break
    return pipeline.completed(order)


def list_schedules(pipeline: Pipeline) -> Iterator[list[int] | None]:
    """Without end. None stands for one that ran out of registers."""
    heights = {op: 0 if pipeline.kernel.is_loop else pipeline.costs[op].latency for op in pipeline.ops}
    for source, _, latency, _ in pipeline.all_carried:
        heights[source] = max(heights[source], latency or 0)
    for op in reversed(pipeline.ops):
        for source, latency in pipeline.inputs[op]:
            heights[source] = max(heights[source], heights[op] + latency)
    rng, noise = Random(0), 0
    while True:
        yield _schedule(pipeline, {op: -height - noise * rng.random() for op, height in heights.items()})
        noise = rng.choice(_NOISE)


def _schedule(pipeline: Pipeline, rank: dict[int, float]) -> list[int] | None:
    state, registers, order = PipelineState(pipeline), _FreeRegisters(pipeline.kernel), []
    if pipeline.kernel.is_loop:
        state.run(pipeline.ops)  # so that the values of an earlier trip are in flight
    state.begin_trip()
    waiting = {op: len(sources) for op, sources in pipeline.earlier.items()}
    ready = sorted((op for op in pipeline.ops if not waiting[op]), key=rank.__getitem__)
    while ready:
        candidates = islice(filter(registers.suffice, ready), _MOST_CANDIDATES)
        if (op := min(candidates, key=state.earliest, default=None)) is None:
            return None
        state.issue(op, state.earliest(op))
        registers.issue(op)
        ready.remove(op)
        order.append(op)
        for user in pipeline.later[op]:
            waiting[user] -= 1
            if not waiting[user]:
                insort(ready, user, key=rank.__getitem__)
    return order if pipeline.fits(order) else None


class _FreeRegisters:
    def __init__(self, kernel: Kernel) -> None:
        self._free, self._issued = Counter(kernel.registers), set[int]()
        self._touched = defaultdict[int, list[LiveRange]](list)
        for live in kernel.live_ranges:
            if live.definition is None:
                self._free[live.register_class] -= live.size
            for op in {live.definition, *live.uses}:
                if op is not None:
                    self._touched[op].append(live)

    def _needed(self, op: int) -> Counter[str]:
        needed = Counter[str]()
        for live in self._touched[op]:
            if live.definition == op:
                needed[live.register_class] += live.size
            if not live.is_live_out and all(use == op or use in self._issued for use in live.uses):
                needed[live.register_class] -= live.size
        return needed

    def suffice(self, op: int) -> bool:
        if op not in self._touched:
            return True
        return all(count <= self._free[name] for name, count in self._needed(op).items())

    def issue(self, op: int) -> None:
        if op in self._touched:
            self._free.subtract(self._needed(op))
        self._issued.add(op)
