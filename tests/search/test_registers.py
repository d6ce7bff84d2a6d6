"""The objectives `spill` and `peak`."""

import itertools

import pytest
from hypothesis import assume, given, settings

from declsched import formats
from declsched.analysis.flow import Flow
from declsched.analysis.ranges import Ranges
from declsched.checking.verify import verify
from declsched.engines.backend import Deadline
from declsched.engines.cross_check import CrossChecked
from declsched.ir.model import DEFAULT_OBJECTIVES
from declsched.search.block_objectives.peak import PeakSearch
from declsched.search.goal import Goal
from declsched.search.model import PlacementModel, model_of
from declsched.search.prices import Prices
from declsched.search.solve import solve as search
from declsched.search.space import window
from declsched.search.spill import Spill
from tests.kit import floating
from tests.kit.command import as_bytes, sched, solve, solved
from tests.kit.oracle import Oracle
from tests.kit.problems import random_problem, rngs, with_schedule
from tests.kit.shapes import loops_in_a_row


def total(cost, when):
    return cost["work"][when] + cost["spill"][when]


@pytest.mark.parametrize("solver", ["clingo", "z3"])
@given(rng=rngs)
def test_the_cost_equals_brute_force(solver, rng):
    function, registers = random_problem(rng, most_free=5), rng.randint(0, 3)
    oracle = Oracle(function)
    placements = list(oracle.placements())
    assume(placements)
    given_function = with_schedule(function, rng) if rng.random() < 0.5 else function
    report, result = solved(given_function, "--registers", registers, "--solver", solver)
    assert report["status"] == "optimal" and Oracle(result).is_valid()
    assert report["cost"]["spill"]["after"] == pytest.approx(oracle.spill(Oracle(result).homes, registers))
    assert total(report["cost"], "after") == pytest.approx(
        min(oracle.work(each) + oracle.spill(each, registers) for each in placements)
    )


def test_neighbourhoods_improve_on_the_input_and_claim_no_proof(monkeypatch):
    monkeypatch.setattr("declsched.search.registers._SLOTS_IN_A_SECOND", 0)
    # The search ends after three windows, and not when the time is up.
    windows = iter(range(3))
    monkeypatch.setattr(
        "declsched.search.registers.Pressured._goes_on", lambda _: next(windows, None) is not None
    )
    monkeypatch.setattr("declsched.search.registers._SECONDS_FOR_A_WINDOW", 600)
    monkeypatch.setattr("declsched.search.registers._NODES_IN_A_WINDOW", 8)
    functions = formats.read(as_bytes(loops_in_a_row(4, scheduled=True))).functions
    # In this process, as a worker would not see the patches.
    *_, (outcome,) = search(functions, Goal(DEFAULT_OBJECTIVES, 600, registers=6))
    total = outcome.cost["work+spill"]
    assert outcome.status == "feasible" and total.bound <= total.after < total.before
    assert verify([outcome.result])[0].status == "valid"


@settings(max_examples=10)
@given(rng=rngs)
def test_floating_control_still_computes_the_same(rng):
    function = floating.random_nest(rng, rng.randint(2, 4))
    _, result = solved(function, "--registers", 1, "--objective", "work,peak")
    assert Oracle(result).is_valid() and floating.run(result, 3) == floating.on_demand(function, 3)


@given(rng=rngs)
def test_each_round_bounds_the_optimum_and_each_window_is_valid(rng):
    function, count = with_schedule(random_problem(rng, most_free=5), rng), rng.randint(0, 3)
    oracle, (read,) = Oracle(function), formats.read(as_bytes(function)).functions
    assume(oracle.is_valid())
    costs = {
        tuple((read.block_named(block),) for block in homes.values()): oracle.work(homes)
        + oracle.spill(homes, count)
        for homes in oracle.placements()
    }
    prices = Prices(ranges := Ranges(read, Flow(read)), Goal(DEFAULT_OBJECTIVES, registers=count))
    start, moving = [(home,) for home in ranges.given], [node for node in ranges.free if rng.random() < 0.8]
    staying = [node for node in range(len(read.nodes)) if node not in moving]
    least = min(cost for homes, cost in costs.items() if all(homes[node] == start[node] for node in staying))
    space = window(model_of(prices, None, Deadline()).space, start, moving[::-1], 99)
    term = Spill(PlacementModel(space, prices, None, Deadline()), start, prices.liveness.pressure(start))
    *rounds, (end, _, _) = term.proposals(CrossChecked(Deadline(), z3_leads=False))
    assert all(bound <= least <= costs[tuple(choice.placement)] for choice, _, bound in rounds)
    assert end is None and costs[tuple(rounds[-1][0].placement)] == least


def random_block(rng, size):
    nodes = [{"id": f"p{index}", "pin": "top"} for index in range(2)]
    for index in range(size):
        inputs = rng.sample([node["id"] for node in nodes], rng.choice([0, 1, 2, 2]))
        effects = rng.choice([[], [], [], ["reads"], ["writes"]])
        nodes.append({"id": f"x{index}", "inputs": inputs, "pin": "body", "effects": effects})
    kept = rng.sample([node["id"] for node in nodes], 2)
    blocks = [
        {"id": "top", "succs": ["body"], "nodes": ["p0", "p1"]},
        {"id": "body", "succs": ["end"], "nodes": [node["id"] for node in nodes[2:]]},
        {"id": "end", "nodes": ["use"]},
    ]
    return {"blocks": blocks, "nodes": [*nodes, {"id": "use", "inputs": kept, "pin": "end"}]}


def peak_of(oracle, order):
    def live(done):
        needed = {value for node in [*order[done:], "use"] for value in oracle.nodes[node]["inputs"]}
        return len(needed - set(order[done:]))

    return max(map(live, range(len(order) + 1)))


def keeps_effects(oracle, order):
    pairs = itertools.combinations(oracle.order["body"], 2)
    effects = {name: oracle.nodes[name]["effects"] for name in order}
    return all(
        order.index(one) < order.index(other)
        for one, other in pairs
        if effects[one] and effects[other] and "writes" in effects[one] + effects[other]
    )


@pytest.mark.parametrize("options", [[], ["--solver", "z3", "--cross-check"]])
@given(rng=rngs)
def test_the_peak_equals_brute_force(options, rng):
    oracle = Oracle(function := random_block(rng, 6))
    orders = (list(each) for each in itertools.permutations(oracle.order["body"]))
    least = min(
        peak_of(oracle, each)
        for each in orders
        if oracle.order_is_valid(each) and keeps_effects(oracle, each)
    )
    report, result = solved(function, "--objective", "peak", *options)
    order, cost = Oracle(result).order["body"], report["cost"]["peak"]
    assert report["status"] == "optimal" and Oracle(result).is_valid() and keeps_effects(oracle, order)
    assert peak_of(oracle, order) == least
    assert cost["before"] - cost["after"] == peak_of(oracle, oracle.order["body"]) - least
    assert (order != oracle.order["body"]) == (cost["after"] < cost["before"]) == bool(report["edits"])


@pytest.mark.parametrize("solver", ["clingo", "z3"])
def test_a_value_may_take_several_registers(solver, monkeypatch):
    """Whichever chain runs second has the result of the first beside it."""
    monkeypatch.setattr(PeakSearch, "starts", lambda search: ())
    text = sched("block b\nx = f()\nv = g() registers=4\ny = h(v)\nend = ret(x, y) terminator")
    ran, written = solve(text, "--objective", "peak", "--solver", solver)
    cost = ran.functions[0]["cost"]
    assert cost["peak"] == cost["max_peak"] == {"before": 5, "after": 4, "bound": 4}
    assert written.index(b"y = h") < written.index(b"x = f") and b"registers=4" in written


def test_peak_starts_depth_first():
    loads = [f"x{number} = load()" for number in range(200)]
    sums = [f"s{number + 1} = add(s{number}, x{number})" for number in range(200)]
    text = sched("\n".join(["block b", "s0 = const()", *loads, *sums, "end = ret(s200) terminator"]))
    cost = solve(text, "--objective", "peak")[0].functions[0]["cost"]["max_peak"]
    assert cost == {"before": 201, "after": 2, "bound": 2}


def test_a_long_block_is_improved_window_by_window(monkeypatch):
    monkeypatch.setattr(PeakSearch, "longest_proof", 33)
    monkeypatch.setattr(PeakSearch, "starts", lambda search: ())
    groups = [
        [f"c{4 * group + k} = const()" for k in range(4)]
        + [f"s{4 * group + k + 1} = add(s{4 * group + k}, c{4 * group + k})" for k in range(4)]
        for group in range(10)
    ]
    text = sched(
        "\n".join(["block b", "s0 = const()", *itertools.chain(*groups), "end = ret(s40) terminator"])
    )
    cost = solve(text, "--objective", "peak")[0].functions[0]["cost"]["peak"]
    assert cost == {"before": 5, "after": 2, "bound": 2}


@pytest.mark.parametrize(("objective", "cause"), [("peak,work", "peak last"), ("spill", "--registers")])
def test_objectives_that_cannot_be_met_are_refused(objective, cause):
    ran, _ = solve(sched("block b"), "--objective", objective)
    assert ran.status == 2 and cause in ran.errors
