"""The search for cycles on bare kernels, whose figures are freer than those of any real machine."""

import random
from itertools import accumulate, count
from types import SimpleNamespace

import pytest

from declsched.analysis.implied_dependences import with_hazards, without_symmetry
from declsched.analysis.list_scheduling import hill_climb
from declsched.analysis.pipeline import Pipeline
from declsched.analysis.slot_ranges import SlotRanges, least_cycles
from declsched.engines import backend as backends
from declsched.engines.asp import Clingo
from declsched.engines.backend import Deadline
from declsched.engines.smt import driver
from declsched.ir.machine import Dependence, Kernel, Machine, OpCost
from declsched.search.block_objectives.cycles import CyclesSearch
from declsched.search.reordering import search_blocks
from declsched.search.slots import solve_slots
from declsched.support.errors import OutOfTime


def random_cost(rng):
    latency = rng.choice([0, 1, 1, 2, 3, 4, 7])
    units = tuple((unit, rng.choice([1, 1, 1, 2, 5])) for unit in rng.sample("abc", rng.choice([0, 1, 1, 2])))
    last = rng.choice([latency, latency, rng.randint(0, 8)])
    write_back = (rng.choice([last, rng.randint(0, last)]), last) if rng.random() < 0.75 else None
    return OpCost(
        latency, units, rng.choice([1, 1, 1, 2, 3, 5]), rng.random() < 0.15, rng.random() < 0.15, write_back
    )


def random_kernel(seed, sizes=(2, 6), density=0.3):
    """Few kinds of operation, so that some are alike. Each dependence has a latency of its own, as with forwarding."""
    rng = random.Random(seed)
    machine = Machine("random", rng.randint(1, 3), {unit: rng.randint(1, 2) for unit in "abc"}, {})
    kinds = [random_cost(rng) for _ in range(rng.randint(1, 3))]
    size, is_loop, dependences = rng.randint(*sizes), rng.random() < 0.7, []
    for user in range(size):
        for source in range(size):
            if source < user and rng.random() < density:
                dependences.append(Dependence(source, user, rng.choice([None, 0, 1, 2, 3, 6])))
            if is_loop and rng.random() < density / 3:
                dependences.append(
                    Dependence(source, user, rng.choice([0, 1, 2, 3, 9]), rng.choice([1, 1, 2]))
                )
    return Kernel(machine, rng.choices(kinds, k=size), dependences, is_loop)


def orders(pipeline, placed=()):
    if len(placed) == len(pipeline.ops):
        yield placed
    for op in pipeline.ops:
        if op not in placed and set(pipeline.earlier[op]) <= set(placed):
            yield from orders(pipeline, (*placed, op))


def optimum(pipeline):
    return min(pipeline.timing(order).cycles for order in orders(pipeline))


def test_implied_dependences_and_bounds_keep_the_optimum():
    narrowed = 0
    for seed in range(400):
        pipeline = Pipeline(random_kernel(seed, sizes=(2, 5)))
        delayed = with_hazards(pipeline)
        assert delayed.timing(delayed.ops) == pipeline.timing(pipeline.ops), seed
        tight, least = with_hazards(without_symmetry(delayed)), optimum(pipeline)
        assert least_cycles(tight, least + 3) <= least == optimum(tight), seed
        narrowed += len(list(orders(tight))) < len(list(orders(pipeline)))
    assert narrowed > 50


def test_the_encoding_and_the_simulator_agree():
    """One way round, a mismatch is an internal error. The other way it is a false `optimal`."""
    for seed in range(50):
        pipeline = Pipeline(random_kernel(seed))
        least = optimum(pipeline)
        for cycles in range(max(least - 1, 1), least + 1):
            ranges = SlotRanges(pipeline, cycles)
            is_open = ranges.shrink() if seed % 2 else min(ranges.last.values()) >= 0
            order = solve_slots(ranges, Clingo(Deadline())) if is_open else None
            assert (order and pipeline.timing(order).cycles) == (least if cycles == least else None), seed


def test_a_climb_keeps_to_the_orders_that_are_accepted():
    """Loads gain most by all going first, but only six of them may pass their turn."""
    costs = [OpCost(latency=9), OpCost()] * 12
    dependences = [Dependence(load, load + 1, 9) for load in range(0, 24, 2)]

    def accepts(order):
        return max(accumulate(-1 if op % 2 else 1 for op in order)) <= 6

    kernel = Kernel(Machine("one", 1, {}, {}), costs, dependences, accepts=accepts)
    search = CyclesSearch(kernel, list(range(24)))
    search.climb(Clingo(Deadline()))
    for order in (search.order, hill_climb(kernel)):
        assert accepts(order) and Pipeline(kernel).timing(order).cycles <= 32


def test_no_try_begins_that_would_outlast_the_time_limit(monkeypatch):
    clock = SimpleNamespace(now=0.0)

    def tick():
        clock.now += 0.01
        return clock.now

    def ground_for_two_seconds(window, backend):
        clock.now += 2
        raise OutOfTime

    monkeypatch.setattr(backends, "time", SimpleNamespace(monotonic=tick))
    search = CyclesSearch(random_kernel(0, sizes=(30, 30), density=0.05), list(range(30)))
    search.solve, search.least, search.widths = ground_for_two_seconds, lambda: 0, (24,)
    search_blocks([search], Clingo(Deadline.after(9)))
    assert 9 <= clock.now < 9.5


def test_z3_is_stopped_while_its_template_is_filled_in(monkeypatch):
    ticks, ranges = count(), SlotRanges(Pipeline(random_kernel(0, sizes=(6, 6))), 60)
    monkeypatch.setattr(backends, "time", SimpleNamespace(monotonic=lambda: next(ticks)))
    monkeypatch.setattr(driver, "best_model", lambda *_: pytest.fail("the whole template was filled in"))
    with pytest.raises(OutOfTime):
        solve_slots(ranges, driver.Z3(Deadline.after(20)))
