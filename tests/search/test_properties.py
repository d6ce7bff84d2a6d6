"""Random small problems, against an independent checker and brute force."""

import random

import clingo
import pytest
from hypothesis import given, strategies

from declsched import formats
from declsched.analysis.flow import Flow
from declsched.checking.checker import check, facts_of
from declsched.checking.vocabulary import Numbering
from declsched.engines.facts import Facts
from declsched.support import resources
from declsched.support.errors import InternalError
from tests.kit.command import as_bytes, solve, solved, verify
from tests.kit.oracle import Oracle
from tests.kit.problems import random_graph, random_problem, rngs, with_schedule

OBJECTIVES = ["work", "moves", "fallthrough", "late"]
objective_lists = strategies.lists(strategies.sampled_from(OBJECTIVES), min_size=1, max_size=4, unique=True)


def costs(report, objectives):
    return [report["cost"][name]["after"] for name in objectives]


def test_verdicts_equal_the_oracles():
    functions = [with_schedule(random_problem(rng, 3), rng, 0.2) for rng in map(random.Random, range(400))]
    expected = ["valid" if Oracle(function).is_valid() else "invalid" for function in functions]
    assert min(expected.count("valid"), expected.count("invalid")) > 100
    assert [each["status"] for each in verify({"declsched": 1, "functions": functions}).functions] == expected


@pytest.mark.parametrize("sloppiness", [None, 0, 0.3], ids=["no schedule", "valid schedule", "any schedule"])
@pytest.mark.parametrize("solver", ["clingo", "z3"])
@given(rng=rngs, objectives=strategies.just(OBJECTIVES) | objective_lists)
def test_costs_equal_brute_force(sloppiness, solver, rng, objectives):
    function = random_problem(rng)
    if sloppiness is not None:
        function = with_schedule(function, rng, sloppiness)
    oracle = Oracle(function)
    best = oracle.best(objectives)
    report, result = solved(function, "--objective", ",".join(objectives), "--solver", solver)
    if best is None:
        assert report["status"] in ("infeasible", "invalid") and report["violations"] and result is None
        return
    assert report["status"] == "optimal"
    assert costs(report, objectives) == pytest.approx(best)
    after = Oracle(result)
    assert after.is_valid()
    measured = {"work": oracle.work(after.homes), "fallthrough": oracle.fallthrough(after.layout)}
    assert all(measured.get(name, cost) == cost for name, cost in zip(objectives, best, strict=True))


@given(rng=rngs)
def test_solving_again_changes_nothing(rng):
    _, once = solve(random_problem(rng))
    assert once is None or solve(once)[1] == once


@given(rng=rngs)
def test_shuffling_the_nodes_changes_neither_verdict_nor_cost(rng):
    function = with_schedule(random_problem(rng), rng, 0.15)
    shuffled = {**function, "nodes": rng.sample(function["nodes"], len(function["nodes"]))}
    assert verify(function).rules == verify(shuffled).rules
    one, other = solved(function)[0], solved(shuffled)[0]
    assert (one["status"], one["cost"]) == (other["status"], other["cost"])


def dominance(function, rules):
    facts = Facts()
    facts = facts_of(Numbering(function, Flow(function)))
    control = clingo.Control(["--warn=none"])
    control.add(resources.read(f"rules/{rules}.lp") + facts.text() + "asked(A, B) :- block(A), block(B).")
    control.ground()
    wanted = ("dominates", "immediately_dominates", "reachable", "fault")
    return {str(atom.symbol) for atom in control.symbolic_atoms if atom.symbol.name in wanted}


@given(rng=rngs)
def test_the_dominator_tree_equals_the_definition_by_paths(rng):
    blocks = random_graph(rng, most_blocks=14)
    for block in rng.choices(blocks, k=6):
        block["succs"].append(rng.choice(blocks)["id"])
        block["weights"].append(1)
    (function,) = formats.read(as_bytes({"blocks": blocks})).functions
    assert dominance(function, "dominator_tree") == dominance(function, "reference/dominator_paths")


def test_the_rules_do_not_trust_a_wrong_dominator_tree():
    def read(succs_of_c):
        succs = {"a": ["b", "c"], "b": ["d"], "c": succs_of_c, "d": []}
        blocks = [{"id": name, "succs": targets, "nodes": []} for name, targets in succs.items()]
        return formats.read(as_bytes({"blocks": blocks})).functions[0]

    diamond, stale = read(["d"]), Flow(read([]))
    with pytest.raises(InternalError, match="dominator_tree"):
        check([(diamond, stale)])
