"""What `bench` does with a schedule that is invalid, by the common rules or by a user's."""

import csv
import re

import pytest

from declsched import load
from declsched.bench import drawing, external, plots, tables
from declsched.bench.rows import BASELINES, SOLVERS, fill_in_gaps, new_row
from tests.bench.test_bench import EXAMPLES, bench, python, rows_in
from tests.kit.command import declsched, sched

READ, WRITE = "import json, sys; p = json.load(sys.stdin); f = p['functions'][0]\n", "\nprint(json.dumps(p))"
BACKWARDS = f"{READ}f['blocks'][2]['nodes'].reverse(){WRITE}"


def test_a_failed_run_is_kept_and_can_fail_the_job(tmp_path):
    arguments = [EXAMPLES / "checksum.ll", "--baseline", "none", "--scheduler", "same=cp {in} {out}"]
    faulty = [*python("backwards", BACKWARDS), *python("dies", "raise SystemExit('no luck')")]
    ran = declsched("bench", "-o", tmp_path, *arguments, *faulty, "--fail-on", "invalid")
    rows = {row["method"]: row for row in rows_in(tmp_path)}
    kept = tmp_path / rows["backwards"]["kept"]
    assert ran.status == 1 and f"see {kept}" in ran.errors and "dies" not in ran.errors
    assert (kept / "input.json").read_text() == external.as_sent(load(EXAMPLES / "checksum.ll")._functions)
    assert [declsched("verify", kept / name).status for name in ("input.json", "output.json")] == [0, 1]
    assert (tmp_path / rows["dies"]["kept"] / "stderr.txt").read_text() == "no luck\n"
    assert rows["same"]["status"] == "valid" and "kept" not in rows["same"]
    # Only what a command asks for can fail it, and with no inputs it asks for nothing.
    bench(tmp_path, *arguments, "--fail-on", "all")
    bench(tmp_path, "--fail-on", "crash", status=2)


def test_failing_on_the_hard_function_earns_no_better_gap():
    def row(index, method, status, work=None):
        cost = {"work": work} if work else {}
        return new_row(path="p", index=index, objective="work", method=method, status=status, cost=cost)

    rows = [row(index, "clingo", "optimal", 10) for index in (0, 1)]
    rows += [row(0, name, "valid", 10) for name in ("right", "faulty", "slow")]
    rows += [row(1, "right", "valid", 40), row(1, "faulty", "invalid"), row(1, "slow", "timeout")]
    rows += [row(2, "clingo", "infeasible"), row(2, "right", "invalid")]  # no method could do this one
    fill_in_gaps(rows)
    (table,) = tables.gap_tables(rows)
    assert [table.header, *table.lines[1:]] == [
        ["method", "functions", "invalid", "failed", "at the optimum", "mean gap", "worst gap"],
        ["faulty", "2", "1", "", "50.0 %", "-", "invalid"],
        ["right", "2", "", "", "50.0 %", "+100.00 %", "+300.00 %"],
        ["slow", "2", "", "1", "50.0 %", "-", "failed"],
    ]


def test_each_method_has_a_colour_of_its_own_in_every_plot():
    names = [*SOLVERS, *BASELINES, *(f"mine{number}" for number in range(12))]
    colours = plots.colours_of(names)
    assert len(set(colours.values())) == len(names)
    fields = {"objective": "work", "status": "valid", "seconds": 1, "nodes": 5}
    drawn = [
        drawing.drawn(plot).svg
        for plot in plots.plots([new_row(method=name, **fields) for name in names[-2:]], colours)
    ]
    assert len(drawn) == 2
    for svg in drawn:
        assert set(re.findall("#[0-9a-f]{6}", svg)) >= {colours["mine10"], colours["mine11"]}


TWO_INVARIANTS = sched(
    "block top -> loop\np = param() pinned\nblock loop -> loop, end\nx = mul(p)\ny = mul(p)\nu = use(x, y) pinned\nblock end"
)


def test_rules_bind_every_method_and_their_rows_stand_apart(tmp_path):
    (path := tmp_path / "in.sched").write_text(TWO_INVARIANTS)
    arguments = tmp_path / "out", path, "--objective", "work", "--baseline", "given,early"
    bench(*arguments)
    bench(*arguments, "--rules", EXAMPLES / "rules/hoist-cap.lp", "--fail-on", "all")
    rows = {(row["method"], row.get("rules", "").partition("@")[0]): row for row in rows_in(tmp_path / "out")}
    assert {key: row["cost"].get("work") for key, row in rows.items()} == {
        ("clingo", ""): 13,
        ("given", ""): 31,
        ("early", ""): 13,
        ("clingo", "hoist-cap.lp"): 22,
        ("given", "hoist-cap.lp"): 31,
        ("early", "hoist-cap.lp"): None,
    }
    assert "[hoist_cap]" in rows["early", "hoist-cap.lp"]["message"]
    assert rows["given", "hoist-cap.lp"]["gap"]["work"] == pytest.approx(31 / 22 - 1)
    table = csv.DictReader((tmp_path / "out/results.csv").read_text().splitlines())
    assert sum(line["rules"].startswith("hoist-cap.lp@") for line in table) == 3


def test_a_users_objective_gets_the_gap_in_place_of_work(tmp_path):
    (path := tmp_path / "in.sched").write_text(TWO_INVARIANTS)
    (rules := tmp_path / "few.lp").write_text("#minimize { 1, Node : at(Node, Block), entry(Block) }.")
    rows = bench(tmp_path / "out", path, "--baseline", "early", "--rules", rules, "--solver", "all")
    assert {name: row["gap"] for name, row in rows.items()} == {
        name: {"rules": gap, "fallthrough": 0} for name, gap in (("clingo", 0), ("z3", 0), ("early", 2))
    }


def test_a_rule_that_fails_on_a_function_is_bad_input_and_no_crash(tmp_path):
    (rules := tmp_path / "r.smt2").write_text(
        '(assert (forall ((n Node)) (=> (op n "mul") (< (+ n "x") 1))))'
    )
    rows = bench(tmp_path / "out", EXAMPLES / "checksum.ll", "--baseline", "none", "--rules", rules, status=2)
    assert rows["z3"]["status"] == "bad-input"
