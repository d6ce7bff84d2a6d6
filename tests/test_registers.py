"""The `spill` objective."""

import json

import pytest
from hypothesis import assume, given

from benchmarks.scale import loops_in_a_row
from declsched.solvers import spill
from tests.support import floating
from tests.support.command import solve, solved
from tests.support.oracle import Oracle
from tests.support.problems import random_problem, rngs, with_schedule


def total(cost, when):
    return cost["work"][when] + cost["spill"][when]


@pytest.mark.parametrize("solver", ["clingo", "z3"])
@given(rng=rngs)
def test_the_cost_equals_brute_force(solver, rng):
    function, registers = random_problem(rng), rng.randint(0, 2)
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
    monkeypatch.setattr(spill, "_MOST_SLOTS_FOR_A_PROOF", 0)
    ran, result = solve(loops_in_a_row(4, scheduled=True), "--registers", 6, "--time-limit", 2)
    cost = ran.functions[0]["cost"]
    assert ran.functions[0]["status"] == "feasible" and Oracle(json.loads(result)["functions"][0]).is_valid()
    assert total(cost, "bound") <= total(cost, "after") < total(cost, "before")


@given(rng=rngs)
def test_floating_control_still_computes_the_same(rng):
    function = floating.random_nest(rng, rng.randint(2, 6))
    _, result = solved(function, "--registers", 1)
    assert Oracle(result).is_valid() and floating.run(result, 3) == floating.on_demand(function, 3)
