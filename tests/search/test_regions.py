"""Floating control in the problem format."""

import json

import pytest
from hypothesis import assume, given

from tests.kit import floating
from tests.kit.command import declsched, sched, solve, solved, verify
from tests.kit.oracle import Oracle
from tests.kit.problems import rngs
from tests.kit.shapes import floating_diamonds


@given(rng=rngs)
def test_a_spliced_nest_is_valid_and_computes_what_its_graph_does(rng):
    function = floating.random_nest(rng, rng.randint(2, 12))
    report, result = solved(function)
    assert report["status"] == "optimal" and "regions" not in result
    assert Oracle(result).is_valid()
    assert [floating.run(result, value) for value in range(4)] == [
        floating.on_demand(function, value) for value in range(4)
    ]
    assert report["cost"]["work"]["after"] == pytest.approx(Oracle(result).work(Oracle(result).homes))


@pytest.mark.parametrize("solver", ["clingo", "z3"])
@given(rng=rngs)
def test_a_small_nest_costs_what_brute_force_finds(solver, rng):
    function = floating.random_nest(rng, rng.randint(1, 3))
    items = len(function["regions"]) + sum("pin" not in node for node in function["nodes"])
    assume(len(function["blocks"]) ** items < 4000)
    assert solved(function, "--solver", solver)[0]["cost"]["work"]["after"] == pytest.approx(
        floating.least_work(function)
    )


DIAMOND = """p = param() pin=a
br = branch(p) pin=f terminator
one = const()
v = phi(l: one, r: p) pin=j
"""
BLOCKS = "block f -> l, r\nblock l -> j\nblock r -> j\nblock j\n"


def hosts(text):
    ran, result = solve(sched(text))
    assert ran.status == 0 and verify(result).status == 0
    return [edit["message"].split("'")[-2] for edit in ran.functions[0]["edits"]]


def test_a_region_leaves_a_loop_or_sinks_into_an_arm():
    uses = DIAMOND + "u = use(v) pin=b\nregion f -> j\n"
    assert hosts(uses + "block a -> b\nblock b -> b, z\nblock z\n" + BLOCKS) == ["a"]
    assert hosts(uses + "block a -> b, z\nblock b -> z\nblock z\n" + BLOCKS) == ["b"]


def test_an_unused_region_goes_to_its_earliest_place_with_what_waits_in_its_arm():
    text = DIAMOND + "idle = f() below=l\nregion f -> j\nblock a -> b, z\nblock b -> z\nblock z\n" + BLOCKS
    assert hosts(text) == ["a"]
    assert (
        Oracle(
            json.loads(declsched("export", "-", "--to", "json", stdin=solve(sched(text))[1]).output)[
                "functions"
            ][0]
        ).homes["idle"]
        == "l"
    )


def test_a_write_keeps_its_region_out_of_a_loop():
    text = (
        DIAMOND
        + "w = store(q) below=a effects=writes\nq = div() below=l\nx = phi(l: w, r: p) pin=j\nu = use(x) pin=b\nregion f -> j\n"
    )
    ran, result = solve(
        sched(text + "block a -> b\nblock b -> b, z\nblock z\n" + BLOCKS), "--objective", "late"
    )
    assert ran.functions[0]["edits"][0]["message"].endswith("in 'a'") and verify(result).status == 0


def test_the_upper_half_keeps_the_phis_and_the_loop_merge_and_the_branch_its_own():
    text = (
        DIAMOND.replace("branch(p)", "branch(i)")
        + "i = phi(a: p, c: v) pin=h\nt = branch(v) pin=h terminator\nregion f -> j\n"
    )
    text += "block a -> h\nblock h -> c, z merge=z continue=c\nblock c -> h\nblock z\n" + BLOCKS.replace(
        "l, r", "l, r merge=j"
    )
    _, result = solved(
        json.loads(declsched("export", "-", "--to", "json", stdin=sched(text)).output)["functions"][0]
    )
    blocks = {block["id"]: block for block in result["blocks"]}
    assert (blocks["h"]["nodes"], blocks["h"]["merge"], blocks["h"]["succs"]) == (["i"], "z", ["f"])
    assert (blocks["h.2"]["nodes"], blocks["h.2"]["succs"], blocks["l"]["freq"]) == (["t"], ["c", "z"], 5)


def test_of_two_loops_that_could_each_hold_the_other_the_cheaper_nesting_wins():
    def loop(name, other, trips):
        nodes = f"{name} = phi({name}0: p, {name}2: {name}n) pin={name}1\n{name}n = add({name}, {other})\n"
        blocks = f"block {name}0 -> {name}1\nblock {name}1 -> {name}2, {name}3 freq={trips + 1}\nblock {name}2 -> {name}1 freq={trips}\nblock {name}3\n"
        return nodes + f"region {name}0 -> {name}3\n", blocks

    for trips, outer in (((2, 50), "x"), ((50, 2), "y")):
        (x_nodes, x_blocks), (y_nodes, y_blocks) = loop("x", "y", trips[0]), loop("y", "x", trips[1])
        found = hosts(
            f"p = param() pin=a\nr = return(x, y) pin=a terminator\n{x_nodes}{y_nodes}block a\n{x_blocks}{y_blocks}"
        )
        assert found[outer == "y"] == "a"


@pytest.mark.parametrize("nested", [False, True])
def test_long_chains_and_deep_nests(nested):
    ran, result = solve(floating_diamonds(40, nested))
    assert ran.functions[0]["status"] == "optimal" and verify(result).status == 0


def test_a_value_that_escapes_an_arm_is_infeasible():
    ran, result = solve(
        sched(DIAMOND + "q = div() pin=l\nu = use(q) pin=a\nregion f -> j\nblock a\n" + BLOCKS)
    )
    assert (ran.status, ran.functions[0]["status"], ran.rules, result) == (
        1,
        "infeasible",
        {"use-before-def"},
        None,
    )


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("region f -> j\nblock a -> l\n" + BLOCKS, "second entry"),
        ("region f -> j\nblock a -> f\n" + BLOCKS, "no predecessors"),
        ("region f -> z\nblock a\nblock z\n" + BLOCKS, "no exit"),
        ("region f -> l\nblock a\n" + BLOCKS, "has successors"),
        ("region f -> j\nblock a\n" + BLOCKS.replace("r -> j", "r"), "second exit"),
        ("region f -> j\nregion f -> j\nblock a\n" + BLOCKS, "in two regions"),
        ("region a -> a\nblock a\n", "function's entry"),
        ("region f -> j\nt = ret() pin=j terminator\nblock a\n" + BLOCKS, "terminator"),
        ("region f -> j\nblock a\n" + BLOCKS.replace("block j", "block j freq=2"), "has to be 1"),
        ("region f -> j\nblock a\nx = f()\n" + BLOCKS, "no given schedule"),
    ],
)
def test_a_malformed_region_is_refused(text, cause):
    ran = declsched("solve", "-", stdin=sched(text))
    assert (
        ran.status == 2
        and cause in ran.errors
        and ran.errors.startswith(("error: <stdin>:3:", "error: <stdin>:4:"))
    )


def test_what_waits_for_dead_code_goes_there_as_it_does_without_regions():
    dead = "k = mul(p, p) below=dead\nm = neg(k)\nd = use(m) pin=dead\nu = use(v) pin=a\n"
    ran, result = solve(sched(DIAMOND + dead + "region f -> j\nblock a\nblock dead\n" + BLOCKS))
    assert ran.functions[0]["status"] == "optimal" and verify(result).status == 0
    assert b"k = mul" in result.partition(b"block dead")[2].partition(b"block")[0]
