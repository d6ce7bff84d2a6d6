"""Users' rules, explanations, enumeration and export."""

import itertools
import json
import pickle
import random
import re
import subprocess
import sys

import pytest
import z3
from hypothesis import assume, given

import declsched
from tests.kit import command
from tests.kit.command import as_bytes, rewrite, sched, solve, solved, verify
from tests.kit.oracle import Oracle
from tests.kit.outside import ROOT
from tests.kit.problems import random_problem, rngs, with_schedule

EXAMPLES = ROOT / "examples"
SOLVERS = {"clingo": "lp", "z3": "smt2"}
BANNED = {
    "lp": 'violation(banned, N) :- name(N, "{0}"), at(N, B), name(B, "{1}").',
    "smt2": '(assert (! (forall ((n Node) (b Block)) (=> (and (name n "{0}") (name b "{1}")) (not (at n b)))) :named banned))',
}


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder, numbers = tmp_path_factory.mktemp("rules"), itertools.count()

    def save(text, extension="lp"):
        path = folder / f"rule{next(numbers)}.{extension}"
        path.write_text(text)
        return path

    return save


@pytest.mark.parametrize("solver", SOLVERS)
@given(rng=rngs)
def test_under_a_rule_the_cost_equals_brute_force(solver, saved, rng):
    """The rule bans the best block of a node, so the answer often lies in a slot that pruning would drop."""
    function = random_problem(rng, most_free=3)
    oracle = Oracle(function)
    placements = list(oracle.placements())
    assume(placements)
    block = min(placements, key=oracle.work)["x0"]
    rules = saved(BANNED[SOLVERS[solver]].format("x0", block), SOLVERS[solver])
    allowed = [oracle.work(homes) for homes in placements if homes["x0"] != block]
    report, result = solved(function, "--rules", rules, "--solver", solver)
    if allowed:
        assert (
            report["cost"]["work"]["after"] == pytest.approx(min(allowed))
            and verify(result, "--rules", rules).status == 0
        )
    else:
        assert report["status"] == "infeasible" and "banned" in {
            each["rule"] for each in report["violations"]
        }


LINE = sched("x = f()\nu = use(x) pin=c\nblock a -> b\nblock b -> c\nblock c")


@pytest.mark.parametrize("solver", SOLVERS)
def test_a_slot_that_pruning_drops_is_found(solver, saved):
    rules = [
        part
        for block in "ac"
        for part in ("--rules", saved(BANNED[SOLVERS[solver]].format("x", block), SOLVERS[solver]))
    ]
    assert b"block b -> c\nx = f()" in solve(LINE, "--solver", solver, *rules)[1]


@pytest.mark.parametrize(
    ("solver", "objective"),
    [
        ("clingo", "#minimize { 1, N : at(N, B), not entry(B) }."),
        ("z3", "(assert-soft (forall ((n Node) (b Block)) (=> (entry b) (at n b))))"),
    ],
)
def test_a_users_objective_comes_first(solver, objective, saved):
    assert (
        b"block a -> b\nx = f()"
        in solve(LINE, "--solver", solver, "--rules", saved(objective, SOLVERS[solver]))[1]
    )


def test_where_and_repair_obey_rules(saved):
    rules = saved(BANNED["lp"].format("x", "c"))
    places = declsched.where(LINE.encode(), node="x", rules=[rules])
    assert places.legal == ["a", "b"] and "banned" in pickle.loads(pickle.dumps(places)).why_not("c")
    ran, result = rewrite("repair", solve(LINE)[1], "--rules", rules)
    assert len(ran.functions[0]["edits"]) == 1 and verify(result, "--rules", rules).status == 0


def test_the_examples_do_what_they_say():
    blur = (EXAMPLES / "blur.spvasm").read_bytes()

    def hoisted(name, *options):
        ran, result = solve(blur, "--rules", EXAMPLES / "rules" / name, *options)
        assert (
            ran.functions[0]["status"] == "optimal"
            and verify(result, "--rules", EXAMPLES / "rules" / name).status == 0
        )
        return sum("from %47" in edit["message"] for edit in ran.functions[0]["edits"])

    assert hoisted("hoist-cap.lp") == 1
    fused = sched(
        "p = param() pin=a\nm = mul(p, p)\ni = phi(a: p, l: s) pin=l\ns = add(m, i)\nblock a -> l\nblock l -> l, z\nblock z"
    )
    assert verify(solve(fused)[1], "--rules", EXAMPLES / "rules/keep-together.lp").rules == {"keep_together"}
    assert b"m = mul(p, p)\ns = add" in solve(fused, "--rules", EXAMPLES / "rules/keep-together.lp")[1]
    budget = ("--rules", EXAMPLES / "rules/latency.smt2")
    chain = sched("x = f()\ny = f(x)\nz = f(y)\nu = use(z) pin=l\nblock a -> l\nblock l -> l, e\nblock e")
    assert verify(solve(chain)[1], *budget).rules == {"latency_budget"}
    assert b"y = f(x)\nblock l -> l, e\nz = f(y)" in solve(chain, "--solver", "z3", *budget)[1]


@pytest.mark.parametrize(
    ("text", "extension", "line", "cause"),
    [
        ("% fine\nviolation(a, N) :- at(N, B) name(B).", "lp", 2, "syntax error"),
        ("\nviolation(a, N) :- not at(N, 1).", "lp", 2, "'N' is unsafe"),
        ("#script (python)\nopen('ran', 'w')\n#end.", "lp", 1, "not allowed"),
        ('\n#include "other.lp".', "lp", 2, "not allowed"),
        ("at(1, 1).", "lp", 1, "cannot derive"),
        ("\n(assert (forall ((n Node)) (at n 0))", "smt2", 2, "never closed"),
        ('\n(assert (forall ((n Node)) (=> (op n "x") (att n 0))))', "smt2", 2, "did you mean 'at'"),
        ('(include "x")', "smt2", 1, "malformed"),
    ],
)
def test_a_bad_rule_file_is_named_with_its_line(text, extension, line, cause, saved):
    ran = verify(solve(LINE)[1], "--rules", path := saved(text, extension))
    assert ran.status == 2 and f"{path}:{line}:" in ran.errors and cause in ran.errors


def test_a_misspelt_predicate_draws_a_warning(saved):
    ran = verify(
        solve(LINE)[1],
        "--rules",
        saved("violation(a, N) :- opp(N, _).\nvoilation(b, N) :- node(N).\nslot(1, 1)."),
    )
    assert [
        re.search("did you mean '(.*)'", each["message"])[1] for each in ran.functions[0]["warnings"]
    ] == ["op/2", "violation/2"]


@pytest.mark.parametrize("arguments", [["solve"], ["solve", "--solver", "z3", "--cross-check"], ["repair"]])
def test_what_one_solver_lacks_is_status_2(arguments, saved):
    ran = command.declsched(*arguments, "-", "--rules", saved("(assert (not (at 0 0)))", "smt2"), stdin=LINE)
    assert ran.status == 2 and re.search("clingo|both solvers", ran.errors)


def test_the_manuals_rules_are_read(tmp_path):
    shown = re.findall(r"```(?:lp|smt2) (\S+)\n(.*?)```", (ROOT / "docs/rules.md").read_text(), re.DOTALL)
    assert len(shown) >= 3
    for name, text in shown:
        (tmp_path / name).write_text(text)
        solver = "z3" if name.endswith("smt2") else "clingo"
        result = declsched.solve(EXAMPLES / "dot-product.json", rules=[tmp_path / name], solver=solver)
        assert re.search("moved '(scale|next)'", str(result)) and "warning: " + str(tmp_path) not in str(
            result
        )


# ---- Explanations ----


def only(function, conflict):
    """The problem with nothing but the pins and uses of a conflict."""
    nodes = {
        node["id"]: {"id": node["id"]} | ({"pin": node["pin"]} if "phi" in node else {})
        for node in function["nodes"]
    }
    for number, each in enumerate(conflict):
        name, *others = re.findall("'(.*?)'", each["message"])
        if each["rule"] in ("pinned", "below-control"):
            nodes[name] |= {"pin" if each["rule"] == "pinned" else "below": others[0]}
        elif each["rule"] == "phi-input-dominates":
            nodes[f"end{number}"] = {"id": f"end{number}", "pin": others[0], "inputs": [others[1]]}
        else:
            nodes[name].setdefault("inputs", []).append(others[0])
    named = {name for each in conflict for name in re.findall("'(.*?)'", each["message"])}
    return {
        **function,
        "nodes": [node for name, node in nodes.items() if name in named or name.startswith("end")],
    }


@pytest.mark.parametrize("solver", SOLVERS)
def test_an_explanation_is_a_minimal_conflict(solver):
    explained = 0
    for seed in range(400):
        function = random_problem(random.Random(seed), most_free=3, most_blocks=5)
        if next(Oracle(function).placements(), None) or any(
            "writes" in node.get("effects", ()) for node in function["nodes"]
        ):
            continue
        conflict = solved(function, "--solver", solver)[0]["violations"]
        assert not next(Oracle(only(function, conflict)).placements(), None)
        for index in range(len(conflict)):
            assert (
                next(Oracle(only(function, conflict[:index] + conflict[index + 1 :])).placements(), None)
                is not None
            )
        explained += 1
    assert explained > 5


# ---- All placements, and export ----


@pytest.mark.parametrize("solver", SOLVERS)
@given(rng=rngs)
def test_all_placements_are_listed_once_best_first(solver, rng):
    function = random_problem(rng, most_free=2, most_blocks=4)
    function["nodes"] += [{"id": "idle", "inputs": ["x0"]}] * (rng.random() < 0.3)
    placements = list(Oracle(function).placements())
    assume(placements)
    results = declsched.solve_all(as_bytes(function), 1000, solver=solver)
    found = [Oracle(json.loads(result.to_bytes())["functions"][0]) for result in results]
    assert all(each.is_valid() for each in found)
    assert sorted(sorted(each.homes.items()) for each in found) == sorted(
        sorted(homes.items()) for homes in placements
    )
    assert [each.work(each.homes) for each in found] == sorted(map(Oracle(function).work, placements))


def test_all_writes_one_file_for_each_placement(tmp_path):
    ran = command.declsched("solve", "-", "--all", 2, "-o", tmp_path / "out.sched", "--json", stdin=LINE)
    assert [each["status"] for each in ran.functions] == ["optimal", "feasible"]
    assert (
        len({(tmp_path / name).read_text() for name in ("out.sched", "out.2.sched")})
        == len(list(tmp_path.iterdir()))
        == 2
    )


@pytest.mark.parametrize("seed", range(6))
def test_exported_files_have_the_same_optimum_in_stock_solvers(seed):
    function = with_schedule(random_problem(rng := random.Random(seed)), rng)
    report = solved(function, "--objective", "work")[0]
    program, script = (
        command.declsched("export", "-", "--to", form, stdin=function).text for form in ("asp", "smt2")
    )
    factor = int((re.search(r"work, times (\d+)", program) or [0, 1])[1])
    printed = subprocess.run(
        [sys.executable, "-m", "clingo"], input=program, capture_output=True, text=True
    ).stdout
    answer = z3.Z3_eval_smtlib2_string((context := z3.Context()).ref(), script)
    assert "OPTIMUM FOUND" in printed and answer.startswith("sat") and context
    optima = re.search(r"Optimization : (\d+)", printed)[1], re.search(r"level-2 (\d+)", answer)[1]
    assert [int(each) / factor for each in optima] == pytest.approx([report["cost"]["work"]["after"]] * 2)


# ---- Frequencies, phi inputs, order and objectives ----

ORDER = {
    "lp": 'violation(loads_first, (Load, Add)) :- op(Load, "load"), op(Add, "add"), before(Add, Load).',
    "smt2": '(assert (! (forall ((l Node) (a Node)) (=> (and (op l "load") (op a "add")) (not (before a l)))) :named loads_first))',
}
BOTH = [("lp", []), ("lp", ["--solver", "z3"]), ("lp", ["--cross-check"]), ("smt2", ["--solver", "z3"])]


@pytest.mark.parametrize(("form", "options"), BOTH)
def test_a_rule_orders_a_block_and_moves_no_more_than_it_must(form, options, saved):
    rules = saved(ORDER[form], form)
    text = sched(
        "block a\np = param() pinned\nx = add(p)\ny = add(x)\nl = load(p) pinned effects=reads\nr = ret(y, l) terminator"
    )
    assert [each["message"][-8:] for each in verify(text, "--rules", rules).functions[0]["violations"]] == [
        "'l', 'x'",
        "'l', 'y'",
    ]
    ran, result = solve(text, "--rules", rules, *options)
    assert [each["message"] for each in ran.functions[0]["edits"]] == ["moved 'l' within 'a'"]
    assert verify(result, "--rules", rules).status == 0


@pytest.mark.parametrize(("form", "options"), BOTH)
def test_where_no_order_will_do_a_node_changes_its_block(form, options, saved):
    body = "block b\nx = add(p)\ns = store(x) pinned effects=writes\nl = load(p) pinned effects=reads"
    rules = saved(ORDER[form], form)
    ran, _ = solve(sched(f"block a -> b\np = param() pinned\n{body}"), "--rules", rules, *options)
    assert [each["message"] for each in ran.functions[0]["edits"]] == ["moved 'x' from 'b' to 'a'"]
    ran, _ = solve(sched(body.replace("block b", "block b\np = param() pinned")), "--rules", rules, *options)
    assert ran.functions[0]["status"] == "infeasible" and "loads_first" in ran.rules


@pytest.mark.parametrize(
    ("form", "text"),
    [
        ("lp", ":- phi_input(_, Pred, Value), frequency(Pred, F), F < 1000, not at(Value, Pred)."),
        (
            "smt2",
            "(assert (forall ((b Block) (v Node) (f Int)) (=> (and (phi_input _ b v) (frequency b f) (< f 1000)) (at v b))))",
        ),
    ],
)
def test_a_rule_reads_phi_inputs_and_frequencies(form, text, saved):
    problem = sched(
        "block a -> b, c\nx = f() cost=0\ny = f() cost=0\nblock b -> d\nblock c -> d\nblock d\np = phi(b: x, c: y)"
    )
    ran, _ = solve(problem, "--rules", saved(text, form), "--solver", "z3")
    assert [each["message"] for each in ran.functions[0]["edits"]] == [
        "moved 'x' from 'a' to 'b'",
        "moved 'y' from 'a' to 'c'",
    ]


@pytest.mark.parametrize(
    ("form", "text"),
    [
        (
            "lp",
            "before(N, N) :- node(N).\nfrequency(1, 2).\n:- before(N, N), frequency(1, 2), at(N, B), not pinned(N, _), not entry(B).",
        ),
        (
            "smt2",
            "(define-fun before ((b Block)) Bool (entry b))\n(declare-const chosen Bool)\n(assert (not chosen))\n(assert (forall ((n Node) (b Block)) (=> (and (at n b) (not (pinned n _))) (before b))))",
        ),
    ],
)
def test_a_name_that_a_rule_file_defines_is_its_own(form, text, saved):
    assert b"block a -> b\nx = f()" in solve(LINE, "--rules", saved(text, form), "--solver", "z3")[1]


@pytest.mark.parametrize(("form", "options"), BOTH)
def test_an_objective_is_reported_with_its_bound(form, options, saved):
    text = {
        "lp": "#minimize { 3, N : at(N, B), not entry(B) }.\n#maximize { 2@-10, N : at(N, B), entry(B) }.",
        "smt2": "(assert-soft (forall ((n Node) (b Block)) (=> (entry b) (at n b))) :weight 3)\n(assert-soft (forall ((n Node) (b Block)) (=> (entry b) (not (at n b)))) :weight -2 :id -10)",
    }[form]
    cost = solve(solve(LINE)[1], "--rules", saved(text, form), *options)[0].functions[0]["cost"]
    assert (cost["rules"], cost["rules@-10"]) == (
        {"before": 6, "after": 3, "bound": 3},
        {"before": 0, "after": -2, "bound": -2},
    )


@pytest.mark.parametrize(("sense", "bound"), [("minimize", 0), ("maximize", None)])
def test_without_a_proof_the_bound_of_an_objective_is_one_that_holds(sense, bound, saved):
    rules = saved(f"#{sense} {{ 1, N : at(N, B), not entry(B) }}.")
    (report,) = solve(solve(LINE)[1], "--rules", rules, "--time-limit", "0.000001")[0].functions
    assert (report["status"], report["cost"]["rules"]["bound"]) == ("feasible", bound)


PROGRAMS = [
    # The atoms support each other in a circle, which must not count.
    'a :- b. b :- a. a :- at(N, B), name(N, "x"), name(B, "b"). :- not a.',
    'a :- 2 { b; c; d }. b :- a. c :- a. c :- at(N, B), name(N, "x"), name(B, "b"). d. :- not b.',
    'a ; b. :- a. :- b, at(N, B), name(N, "x"), not name(B, "b").',
    '{ w(1..3) }. :- #sum { W : w(W); -4 : at(N, B), name(N, "x"), name(B, "b") } != -4.',
]


@pytest.mark.parametrize("text", PROGRAMS)
def test_z3_gives_a_logic_program_its_own_meaning(text, saved):
    assert (
        b"block b -> c\nx = f()" in solve(LINE, "--rules", saved(text), "--solver", "z3", "--cross-check")[1]
    )


def test_rules_of_both_kinds_go_together_in_z3(saved):
    rules = [
        "--rules",
        saved(BANNED["lp"].format("x", "a")),
        "--rules",
        saved(BANNED["smt2"].format("x", "c"), "smt2"),
    ]
    assert b"block b -> c\nx = f()" in solve(LINE, "--solver", "z3", *rules)[1]


def test_a_slip_that_only_a_real_function_reaches_is_blamed_on_the_rule_file(saved):
    path = saved('\n(assert (forall ((n Node)) (=> (op n "f") (< (+ n "x") 1))))', "smt2")
    ran = verify(solve(LINE)[1], "--rules", path)
    assert ran.status == 2 and f"{path}:2:" in ran.errors
