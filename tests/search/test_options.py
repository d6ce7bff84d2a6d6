"""Every option with every other, against brute force."""

import dataclasses
import itertools
import json
import os
import random
import re
import subprocess
import sys
from fractions import Fraction

import pytest
import z3
from hypothesis import given, settings

import declsched
from declsched import formats
from declsched.checking.user_files import load_rules
from declsched.ir.model import DEFAULT_OBJECTIVES
from declsched.search.goal import Goal
from declsched.search.prices import price as price_of
from declsched.search.solve import solve as search
from declsched.search.weights import weighed
from tests.kit import command, copies, floating
from tests.kit.command import as_bytes, sched, solve, solved, verify
from tests.kit.oracle import Oracle
from tests.kit.problems import random_problem, rngs, with_schedule

ROUNDS = int(os.environ.get("ROUNDS", "1"))
SOLVERS = {"clingo": {}, "z3": {"solver": "z3"}, "both": {"cross_check": True}}
# Each rule, whether a placement obeys it, and what the placement pays for it.
RULES = {
    "none": ("", lambda blocks, oracle: True, None),
    "ban": (
        ':- name(N, "x0"), at(N, B), frequency(B, F), F <= 1000, not entry(B).',
        lambda blocks, oracle: all(b == "b0" or oracle.blocks[b]["freq"] > 1 for b in blocks["x0"]),
        None,
    ),
    "cap": (
        ":- block(B), #count { N : at(N, B), not pinned(N, _) } > 1.",
        lambda blocks, oracle: (
            len(taken := [b for n in blocks if "pin" not in oracle.nodes[n] for b in blocks[n]])
            == len(set(taken))
        ),
        None,
    ),
    "objective": (
        "#minimize { 1, N, B : at(N, B), frequency(B, F), F < 2000 }.",
        lambda blocks, oracle: True,
        lambda blocks, oracle: sum(oracle.blocks[b]["freq"] < 2 for homes in blocks.values() for b in homes),
    ),
}


@pytest.fixture
def saved(tmp_path):
    def save(text, name="rules.lp"):
        (tmp_path / name).write_text(text)
        return [tmp_path / name] if text else []

    return save


def written(result):
    return json.loads(result.to_bytes())["functions"][0]


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize(
    ("rule", "registers", "clone"), list(itertools.product(RULES, [None, 1], [False, True]))
)
def test_each_combination_reaches_the_optimum(solver, rule, registers, clone, saved):
    text, obeys, price = RULES[rule]
    for turn in range(2 * ROUNDS):
        rng = random.Random(f"{solver} {rule} {registers} {clone} {turn}")
        function = copies.shared_values(rng, 5, 3) if turn % 2 else random_problem(rng, 3, 5)
        oracle, count = Oracle(function), rng.choice([0, 0, 3])
        best = sorted(
            (
                price(blocks, oracle) if price else 0,
                copied.work(homes) + (registers is not None and copied.spill(homes, registers)),
            )
            for blocks, copied, homes in copies.placements(function, clone)
            if obeys(blocks, oracle)
        )
        posed = as_bytes(with_schedule(function, rng) if rng.random() < 0.5 else function)
        options = {
            "rules": saved(text),
            "registers": registers,
            "clone": clone,
            "time_limit": 600 if registers else None,
        }
        options |= SOLVERS[solver]
        results = (
            declsched.solve_all(posed, count, **options) if count else [declsched.solve(posed, **options)]
        )
        if not best:
            assert results[0].functions[0].status in ("infeasible", "invalid"), turn
            continue
        assert results[0].functions[0].status == "optimal", turn
        costs = [result.functions[0].cost for result in results]
        total = "work" if registers is None else "work+spill"
        assert [(cost["rules"].after if price else 0, cost[total].after) for cost in costs] == best[
            : count or 1
        ], turn
        for result, cost in zip(results, costs, strict=True):
            after = Oracle(written(result))
            assert after.is_valid() and after.work(after.homes) == cost["work"].after
            assert registers is None or after.spill(after.homes, registers) == cost["spill"].after
            assert declsched.verify(result.to_bytes(), rules=options["rules"]).ok


@pytest.mark.parametrize("solver", ["clingo", "z3"])
def test_with_copies_the_least_work_is_a_minimum_cut(solver):
    gains = 0
    for seed in range(8 * ROUNDS):
        function = copies.shared_values(random.Random(seed), 14, 8)
        single, (report, result) = solved(function)[0], solved(function, "--clone", "--solver", solver)
        assert (report["status"], report["cost"]["work"]["after"]) == ("optimal", copies.least_work(function))
        is_gain = report["cost"]["work"]["after"] < single["cost"]["work"]["after"]
        assert Oracle(result).is_valid() and (len(result["nodes"]) > len(function["nodes"])) == is_gain
        gains += is_gain
    assert gains >= 2


def test_of_two_placements_with_equal_work_the_one_with_fewer_copies_wins():
    for seed in range(20 * ROUNDS):
        function = copies.shared_values(random.Random(seed), 5, 3)
        best = min((copied.work(homes), len(homes)) for _, copied, homes in copies.placements(function, True))
        report, result = solved(function, "--clone")
        assert (report["cost"]["work"]["after"], len(result["nodes"])) == best


def test_a_copy_frees_a_register():
    text = sched(
        "block a -> l\nk = const()\nu = use(k) pinned\nblock l -> l, z\nblock z\nv = use(k) pinned",
    )
    ran, result = solve(text, "--registers", 0, "--clone")
    assert ran.functions[0]["cost"]["spill"] == {"before": 11, "after": 0, "bound": 0}
    assert [each["message"] for each in ran.functions[0]["edits"]] == ["put a copy of 'k' in 'z'"]
    assert result.count(b"const()") == 2 and verify(result).status == 0


PRUNED = [
    "#minimize { 1, N : at(N, B), entry(B) }.",
    "#maximize { D, N : at(N, B), loop_depth(B, D) }.",
    "#minimize { C, N : at(N, B), frequency(B, 1000), cost(N, C) }.",
    '#minimize { 1, N : name(N, ("x1"; "x4")), at(N, B), frequency(B, F), F < 2000; 1@-10, N : at(N, B), entry(B) }.',
    ':- name(N, "x2"), at(N, B), frequency(B, 250).\n#minimize { 1, B : at(N, B), not pinned(N, _) }.',
    "crowded(B) :- block(B), #count { N : at(N, B) } > 2.\n#minimize { 1, B : crowded(B) }.",
    "#minimize { 1, N : at(N, B), given(N, B) }.",
    "shuns(N, B) :- node(N), block(B), (N + B) \\ 3 != 0.\n#minimize { 1, N : at(N, B), shuns(N, B) }.",
    "#minimize { 1, N : uses(U, N), at(U, B), not at(N, B) }.",
]


@pytest.mark.parametrize("text", ["", *PRUNED])
def test_pruning_changes_no_cost(text, saved):
    """A list of placements is searched with nothing pruned."""
    for seed in range(4 * ROUNDS):
        rng = random.Random(f"{text} {seed}")
        function = copies.shared_values(rng, 12, 6)
        posed = solve(function, "--objective", "late")[1] if seed % 2 else as_bytes(function)
        options = {"rules": saved(text), "clone": not text and seed % 4 > 1}
        options["objectives"] = rng.choice(
            [["work", "moves", "late"], ["late", "work"], ["moves", "work", "late"]]
        )
        (pruned,), (whole,) = (
            declsched.solve(posed, **options).functions,
            declsched.solve_all(posed, 1, **options)[0].functions,
        )
        assert (pruned.status, pruned.cost) == (whole.status, whole.cost), seed


# ---- Regions ----

DIAMOND = """p = param() pin=a
q = param() pin=a
r = param() pin=a
c = less(p, q, r) pin=f
br = branch(c) pin=f terminator
one = const() pin=l
v = phi(l: one, o: c) pin=j
u = use(v) pin=z
region f -> j
block a -> h
block h -> h, z
block z
block f -> l, o
block l -> j
block o -> j
block j
"""


def host(ran):
    return re.fullmatch("put the region at 'f' in '(.*)'", ran.functions[0]["edits"][0]["message"])[1]


@pytest.mark.parametrize("options", [[], ["--solver", "z3"], ["--cross-check"], ["--clone"]])
def test_registers_and_rules_move_a_region(options, saved):
    """Below the loop, the region keeps three values live in it; above, one."""
    assert host(solve(sched(DIAMOND), *options)[0]) == "z"
    ran, _ = solve(sched(DIAMOND), "--registers", 1, "--time-limit", 600, *options)
    assert (host(ran), ran.functions[0]["status"]) == ("a", "optimal")
    (rules,) = saved(':- name(B, "j"), loop_depth(B, 0).')
    ran, result = solve(sched(DIAMOND), "--rules", rules, *options)
    assert (host(ran), ran.functions[0]["status"]) == ("h", "optimal") and verify(
        result, "--rules", rules
    ).status == 0


def test_the_placements_of_regions_are_listed():
    results = declsched.solve_all(sched(DIAMOND).encode(), 99)
    works = [result.functions[0].cost["work"].after for result in results]
    assert len({result.to_bytes() for result in results}) == len(results) and works == sorted(works)
    assert {result.functions[0].edits[0].message[-2] for result in results} == set("ahz")


def test_a_rule_that_no_host_obeys_is_named(saved):
    ran, _ = solve(
        sched(DIAMOND), "--rules", *saved("violation(no_joins, N) :- phi_input(N, _, _), at(N, _).")
    )
    assert (ran.status, ran.functions[0]["status"], ran.rules) == (1, "infeasible", {"no_joins"})


@settings(max_examples=12 * ROUNDS)
@given(rng=rngs)
def test_regions_under_a_rule_or_with_registers_cost_what_brute_force_finds(tmp_path_factory, rng):
    function = floating.random_nest(rng, 1)
    free = [node["id"] for node in function["nodes"] if "pin" not in node]
    registers, banned = (
        rng.choice([None, 0, 1]),
        rng.choice([None, *(block["id"] for block in function["blocks"])]),
    )
    if len(function["regions"]) > 1 or len(free) > 2:
        return
    rules = tmp_path_factory.mktemp("rules") / "rules.lp"
    rules.write_text(
        f':- name(B, "{banned}"), at(N, B), op(N, "return").\n:- name(B, "{banned}"), at(N, B), not pinned(N, _).'
    )
    best = min(
        (
            oracle.work(homes) + (registers is not None and oracle.spill(homes, registers))
            for oracle in map(Oracle, floating.splicings(function))
            for homes in oracle.placements()
            if all(
                homes[name] != banned
                for name, node in oracle.nodes.items()
                if name in free or node["op"] == "return"
            )
        ),
        default=None,
    )
    options = {"rules": [rules], "registers": registers, "time_limit": 600} | rng.choice(
        list(SOLVERS.values())
    )
    result = declsched.solve(as_bytes(function), **options)
    (report,) = result.functions
    assert report.status == ("infeasible" if best is None else "optimal")
    if best is not None:
        assert report.cost["work" if registers is None else "work+spill"].after == best
        assert floating.run(written(result), 3) == floating.on_demand(function, 3)


# ---- Export ----


def stock_optima(function, *options):
    """The cost at the level of `work`, in each of the two files."""
    program, script = (
        command.declsched("export", "-", "--to", form, *options, stdin=function).text
        for form in ("asp", "smt2")
    )
    level, factor = re.search(r"level (-\d): work(?:\+spill)?(?:, times (\d+))?", program).groups()
    printed = subprocess.run(
        [sys.executable, "-m", "clingo"], input=program, capture_output=True, text=True
    ).stdout
    answer = z3.Z3_eval_smtlib2_string((context := z3.Context()).ref(), script)
    if "UNSATISFIABLE" in printed and answer.startswith("unsat") and context:
        return None
    optima = re.search(r"Optimization : (\d+)", printed)[1], re.search(rf"level{level} (\d+)", answer)[1]
    return [Fraction(int(each), int(factor or 1)) for each in optima]


@pytest.mark.parametrize(
    ("rule", "registers", "clone"),
    list(itertools.product(["ban", "cap"], [[], ["--registers", 1]], [[], ["--clone"]])),
)
def test_an_exported_file_has_the_optimum_of_solve(rule, registers, clone, saved):
    for turn in range(ROUNDS):
        function = copies.shared_values(random.Random(f"{rule} {registers} {clone} {turn}"), 6, 3)
        options = ["--rules", *saved(RULES[rule][0]), *registers, *clone]
        cost = solved(function, *options, "--time-limit", 600)[0]["cost"]
        expected = [cost["work+spill" if registers else "work"]["after"]] * 2 if cost else None
        assert stock_optima(function, *options) == expected


def test_regions_and_several_functions_are_exported(saved):
    (rules,) = saved(RULES["cap"][0])
    functions = [copies.shared_values(random.Random(seed), 7, 2) | {"name": f"f{seed}"} for seed in range(2)]
    functions.append(floating.random_nest(random.Random(1), 2) | {"name": "nest"})
    problem = {"declsched": 1, "functions": functions}
    work = sum(each["cost"]["work"]["after"] for each in solve(problem, "--rules", rules)[0].functions)
    assert stock_optima(problem, "--rules", rules) == [work] * 2


# ---- Weights ----


@given(rng=rngs)
def test_weights_order_all_sums_as_the_costs_do(rng):
    sizes = [1, 40, 5 * 10**8, 10**18, 10**18 + 1, Fraction(1, 3), Fraction("9.00000000001"), 10**300]
    costs = [rng.choice(sizes) * rng.randint(1, 3) + rng.choice([0, *sizes]) for _ in range(5)]
    rows = list(weighed([(at,) for at in range(5)], costs, 0))
    subsets = [set(each) for size in range(6) for each in itertools.combinations(range(5), size)]

    def by_levels(subset):
        return [sum(w for at, level, w in rows if at in subset and level == -tier) for tier in range(12)]

    ranked = sorted(subsets, key=by_levels)
    assert [sum(costs[at] for at in each) for each in ranked] == sorted(
        sum(costs[at] for at in each) for each in subsets
    )
    assert max(abs(weight) for *_, weight in rows) < 2**30


@pytest.mark.parametrize("solver", ["clingo", "z3"])
def test_huge_frequencies_get_the_exact_optimum_and_the_same_bytes_each_time(solver):
    for seed in range(15 * ROUNDS):
        function = random_problem(rng := random.Random(seed), 2)
        for block in function["blocks"]:
            block["freq"] = rng.choice([1, 40, 10**9, 10**18, 10**18 + 1])
        objectives = rng.sample(["work", "fallthrough", "late"], 3)
        if (best := Oracle(function).best(objectives)) is not None:
            once, again = (
                declsched.solve(as_bytes(function), objectives=objectives, solver=solver) for _ in range(2)
            )
            assert [once.functions[0].cost[name].bound for name in objectives] == best
            assert once.to_bytes() == again.to_bytes()


@pytest.mark.parametrize("rule", ["none", "ban", "objective"])
def test_windows_keep_the_rules_and_never_make_it_worse(rule, saved, monkeypatch):
    """No proof is tried here, and each function gets six small windows, in which both solvers have to agree."""
    monkeypatch.setattr("declsched.search.registers._SLOTS_IN_A_SECOND", 0)
    monkeypatch.setattr("declsched.search.registers._NODES_IN_A_WINDOW", 2)
    monkeypatch.setattr("declsched.search.registers._SECONDS_FOR_A_WINDOW", 600)
    turns = itertools.cycle([True] * 6 + [False])
    monkeypatch.setattr("declsched.search.registers.Pressured._goes_on", lambda _: next(turns))
    rules, gains = load_rules(saved(RULES[rule][0])), 0
    for seed in range(3 * ROUNDS):
        (function,) = formats.read(as_bytes(copies.shared_values(random.Random(seed), 9, 5))).functions
        goal = Goal(DEFAULT_OBJECTIVES, 600, rules=rules, clone=True)
        *_, (start,) = search([function], goal)
        goal = dataclasses.replace(goal, registers=1, cross_check=True)
        if start.result is not None:
            *_, (found,) = search([function], goal)
            before, after = (
                price_of(start.result, start.result.schedule, goal)["work+spill"],
                found.cost["work+spill"],
            )
            assert (
                after.bound <= after.after <= before
                and found.cost.get("rules", (0, 0))[1] == start.cost.get("rules", (0, 0))[1]
            )
            gains += after.after < before
    assert gains or rule == "objective"
