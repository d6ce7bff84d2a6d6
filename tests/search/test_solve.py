"""What `solve` promises about the problem format, case by case."""

import json
import sys

import pytest

from declsched.engines import asp
from declsched.generators import families
from tests.kit.command import declsched, sched, solve, solved, verify
from tests.kit.oracle import Oracle
from tests.kit.outside import ROOT
from tests.kit.shapes import loops_in_a_row


def loop(*nodes, body=None, entry=()):
    """entry -> head <-> body, head -> exit. With `body`, there is a given schedule."""
    blocks = [
        {"id": "entry", "succs": ["head"]},
        {"id": "head", "succs": ["body", "exit"]},
        {"id": "body", "succs": ["head"]},
        {"id": "exit"},
    ]
    if body is not None:
        blocks[0]["nodes"], blocks[2]["nodes"] = list(entry), body
    return {"blocks": blocks, "nodes": list(nodes)}


INVARIANT = {"id": "k", "cost": 3}, {"id": "use", "inputs": ["k"], "pin": "body"}


def test_an_invariant_leaves_its_loop():
    report, result = solved(loop(*INVARIANT, body=["k", "use"]))
    assert report["cost"]["work"] == {"before": 36, "after": 12, "bound": 12}
    assert [edit["message"] for edit in report["edits"]] == ["moved 'k' from 'body' to 'entry'"]
    assert Oracle(result).homes == {"k": "entry", "use": "body"}


def test_objectives_count_in_the_order_listed():
    function = loop(*INVARIANT, body=["k", "use"])
    assert solved(function, "--objective", "moves,work")[0]["edits"] == []
    assert Oracle(solved(loop(*INVARIANT), "--objective", "late")[1]).homes["k"] == "body"


def test_branch_weights_decide_the_frequencies():
    function = loop(*INVARIANT)
    function["blocks"][1]["weights"] = [1, 99]
    assert Oracle(solved(function)[1]).homes["k"] == "body"


def test_a_tiny_gain_beside_a_huge_cost_is_still_found():
    function = loop({"id": "big", "cost": 10**30}, {"id": "k", "inputs": ["big"]}, INVARIANT[1])
    for block, freq in zip(function["blocks"], [1, 5, 1.0000000001, 1], strict=True):
        block["freq"] = freq
    assert Oracle(solved(function)[1]).homes == {"big": "entry", "k": "entry", "use": "body"}


def test_an_unused_node_stays_or_goes_to_its_earliest_block():
    assert Oracle(solved(loop({"id": "idle"}, body=["idle"]))[1]).homes == {"idle": "body"}
    assert Oracle(solved(loop({"id": "idle"}))[1]).homes == {"idle": "entry"}


@pytest.mark.parametrize(
    ("effect", "home"), [("traps", "body"), ("writes", "entry"), ("convergent", "entry")]
)
def test_a_tied_effect_sinks_only_if_it_may(effect, home):
    function = loop({"id": "k", "below": "entry", "effects": [effect]}, INVARIANT[1])
    assert Oracle(solved(function, "--objective", "late")[1]).homes["k"] == home


def test_an_invalid_schedule_is_solved_with_a_warning():
    function = loop(*INVARIANT, body=["use", "k"])
    report, result = solved(function)
    assert (report["status"], [each["rule"] for each in report["warnings"]]) == (
        "optimal",
        ["use-before-def"],
    )
    assert report["cost"]["work"]["before"] is None and Oracle(result).is_valid()
    assert solve(function, "--strict")[0].status == 1


@pytest.mark.parametrize(
    "text",
    [
        "block a -> b\nx = f() pin=b\nblock b",
        "block a\ny = g(x) pinned\nx = f() pinned",
        "block a -> a merge=a\nx = f()",
    ],
)
def test_what_moves_cannot_mend_points_to_repair(text):
    ran = declsched("solve", "-", stdin=sched(text))
    assert (ran.status, ran.output) == (1, b"") and "declsched repair" in ran.errors


def test_a_use_that_no_placement_serves_is_infeasible():
    ran, written = solve(
        loop({"id": "x", "pin": "body"}, {"id": "k", "inputs": ["x"]}, {**INVARIANT[1], "pin": "exit"})
    )
    assert (ran.status, ran.functions[0]["status"], written) == (1, "infeasible", None)
    assert [each["message"] for each in ran.functions[0]["violations"]] == [
        "'x' is pinned to 'body'",
        "'k' uses 'x'",
        "'use' is pinned to 'exit'",
        "'use' uses 'k'",
    ]


def test_a_structured_layout_keeps_constructs_together():
    text = "block a -> b, m merge=m weights=1,99\nblock m\nblock b -> m"
    assert [line.split()[1] for line in solve(sched(text))[1].decode().splitlines()[2:]] == ["a", "b", "m"]


def test_nothing_recurses_on_a_long_chain():
    count = 3 * sys.getrecursionlimit()
    chain = [{"id": f"n{index}", "inputs": [f"n{index - 1}"] * (index > 0)} for index in range(count)]
    blocks = [{"id": f"b{index}", "succs": [f"b{index + 1}"] * (index + 1 < count)} for index in range(count)]
    use = {"id": "use", "inputs": [chain[-1]["id"]], "pin": blocks[-1]["id"]}
    report, result = solved({"blocks": blocks, "nodes": [use, *reversed(chain)]})
    assert report["status"] == "optimal" and len(result["blocks"][-1]["nodes"]) == count + 1


def test_the_time_limit_keeps_a_valid_input_and_never_claims_a_proof():
    problem = loops_in_a_row(3, scheduled=True)
    ran, written = solve(problem, "--time-limit", "0.000001")
    work = ran.functions[0]["cost"]["work"]
    assert (ran.status, ran.functions[0]["status"], json.loads(written)) == (0, "feasible", problem)
    assert (
        work["bound"]
        == solve(problem)[0].functions[0]["cost"]["work"]["after"]
        < work["after"]
        == work["before"]
    )


def test_the_time_limit_before_any_schedule_is_status_3():
    ran, written = solve(loops_in_a_row(3, scheduled=False), "--time-limit", "0.000001")
    assert (ran.status, ran.functions[0]["status"], written) == (3, "unknown", None)


def test_jobs_do_not_change_the_result():
    problem = loops_in_a_row(130, scheduled=True)
    problem["functions"] *= 3
    assert solve(problem, "--jobs", "1")[1] == solve(problem, "--jobs", "2")[1]


def test_function_picks_one_and_leaves_the_rest():
    functions = [{**loop(*INVARIANT, body=["k", "use"]), "name": name} for name in "fg"]
    ran, written = solve({"declsched": 1, "functions": functions}, "--function", "g")
    assert [each["name"] for each in ran.functions] == ["g"]
    assert [Oracle(each).homes["k"] for each in json.loads(written)["functions"]] == ["body", "entry"]


def test_the_gap_is_the_cost_beside_the_optimum():
    ran = verify(loop(*INVARIANT, body=["k", "use"]), "--gap")
    (report,) = ran.functions
    assert (ran.status, report["status"], len(report["edits"])) == (0, "valid", 1)
    assert report["cost"]["work"] == {"before": 36, "after": 12, "bound": 12}


def test_a_layout_that_the_quick_try_cannot_prove_gets_the_same_optimum(monkeypatch):
    problem = families.generate("irreducible", 300, 0)
    (quick,) = solve(problem, "--objective", "fallthrough")[0].functions
    monkeypatch.setattr(asp, "_CONFLICTS_IN_A_QUICK_TRY", 0)
    (thorough,) = solve(problem, "--objective", "fallthrough")[0].functions
    assert (thorough["status"], thorough["cost"]["fallthrough"]) == ("optimal", quick["cost"]["fallthrough"])


def test_an_effect_never_goes_from_live_code_into_dead_code():
    text = sched("block a\nw = store() below=a effects=writes after=d\nblock dead\nd = load() pinned")
    for command in ("solve", "repair"):
        ran = declsched(command, "-", "--json", stdin=text)
        assert (ran.status, ran.functions[0]["status"]) == (1, "infeasible")


def test_where_knows_of_unpinned_reads_and_of_copies():
    def legal(node, *options):
        ran = declsched("where", ROOT / "examples/fill.ll", "--node", node, "--json", *options)
        return json.loads(ran.output)

    assert legal("step")["legal"] == ["%loop"]
    unpinned = legal("step", "--unpin")
    assert unpinned["best"] == "%loop_preheader" and "%gain, which would see" in unpinned["reasons"]["%entry"]
    assert set(legal("last", "--clone")["legal"]) - set(legal("last")["legal"]) >= {"%empty", "%single"}


def test_an_unused_node_with_one_block_left_still_holds_its_input_above_it():
    text = sched(
        "block a -> l\nu = use(w)\nblock l -> l\nw = store(x) below=a effects=writes\nx = f() cost=0"
    )
    ran = declsched("repair", "-", "--json", stdin=text)
    assert {each["message"] for each in ran.functions[0]["edits"]} == {
        f"moved '{name}' from 'l' to 'a'" for name in "wx"
    }
    assert len(solve(text, "--all", 9)[0].functions) == 2
