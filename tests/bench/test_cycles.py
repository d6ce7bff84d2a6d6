"""`bench` for the objective cycles, and its tables where no optimum is proved."""

import csv
import io
import json

import pytest

from declsched import formats
from declsched.bench import methods, plots, tables
from declsched.bench.rows import new_row
from declsched.formats.machine_file import load_machine
from declsched.generators import families
from declsched.search.goal import Goal
from tests.bench.test_bench import EXAMPLES, bench, python, rows_in
from tests.bench.test_failures import READ, WRITE
from tests.kit.command import declsched, sched

MACHINE = EXAMPLES / "two-issue.machine.json"
CYCLES = ("--objective", "cycles", "--machine", MACHINE)


def tried(data, method, command=(), time_limit=10):
    goal = Goal(("cycles",), time_limit, machine=load_machine(MACHINE))
    *_, row = methods.run(methods.Measurement(formats.read(data).functions[0], method, goal, command))
    return row


def test_every_method_is_priced_on_the_machine_and_other_machines_stand_apart(tmp_path):
    arguments = tmp_path / "out", EXAMPLES / "blend.sched", "--scheduler", "same=cat"
    rows = bench(*arguments, *CYCLES)
    costs = {name: row["cost"]["cycles"] for name, row in rows.items()}
    assert costs == {"clingo": 800, "given": 1100, "list": 800, "hill-climb": 800, "same": 1100}
    assert rows["same"]["gap"] == {"cycles": 0.375}
    # It has the same name, and loads that take two cycles more.
    (slow := tmp_path / "slow.json").write_text(MACHINE.read_text().replace('"latency": 3', '"latency": 5'))
    bench(*arguments, "--objective", "cycles", "--objective", "work", "--machine", slow, "--baseline", "none")
    ours = [row for row in rows_in(tmp_path / "out") if row["method"] == "same"]
    assert sorted(row["gap"]["cycles"] for row in ours if "machine" in row) == [0.375, 0.5]
    assert [row["objective"] for row in ours if "machine" not in row] == ["work"]


@pytest.mark.parametrize("family", ["straight-blocks", "self-loops"])
def test_the_heuristics_lie_between_the_optimum_and_the_given_order(family):
    for seed in range(4):
        data = families.generate(family, 24, seed)
        rows = [tried(data, method) for method in ("clingo", "hill-climb", "list", "given")]
        assert [row["status"] for row in rows] == ["optimal", "valid", "valid", "valid"]
        best, climbed, listed, given = (row["cost"]["cycles"] for row in rows)
        assert best <= climbed <= listed < given


@pytest.mark.parametrize("name", ["blur.spvasm", "checksum.ll", "power.mim"])
def test_a_command_that_changes_nothing_costs_what_the_input_does(name):
    data = (EXAMPLES / name).read_bytes()
    same = tried(data, "same", ("cat",))
    assert same["cost"] == tried(data, "given")["cost"] and "moved" not in same


def test_without_a_schedule_the_heuristics_order_the_blocks_that_the_solver_orders():
    problem = json.loads(families.generate("loop-nests", 30, 0))
    for block in problem["functions"][0]["blocks"]:
        del block["nodes"]
    best, listed = (tried(json.dumps(problem).encode(), method) for method in ("clingo", "list"))
    assert (best["status"], listed["status"]) == ("optimal", "valid")
    assert best["cost"]["cycles"] <= listed["cost"]["cycles"]


def test_the_hill_climber_stops_at_the_time_limit(monkeypatch):
    ticks = iter(range(100))  # it would take thousands of steps
    monkeypatch.setattr(
        "declsched.analysis.list_scheduling.time", type("Clock", (), {"monotonic": ticks.__next__})
    )
    assert tried(families.generate("self-loops", 60, 0), "hill-climb")["status"] == "valid"


def test_a_schedule_that_moves_a_node_is_marked(tmp_path):
    text = "block top -> loop\np = param() pinned\nblock loop -> loop, end\nx = mul(p)\nu = use(x) pinned\nblock end"
    (path := tmp_path / "in.sched").write_text(sched(text))
    hoists = python("hoists", f"{READ}f['blocks'][0]['nodes'].append(f['blocks'][1]['nodes'].pop(0)){WRITE}")
    rows = bench(tmp_path / "out", path, *CYCLES, "--baseline", "none", *hoists)
    assert rows["hoists"]["moved"] and rows["hoists"]["gap"]["cycles"] < 0


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--objective", "cycles"], "needs a machine"),
        (["--machine", MACHINE], "add --objective cycles"),
        (["--baseline", "list"], "the baseline list needs --objective cycles"),
        ([*CYCLES, "--scheduler", "list=cat"], "is taken"),
        (["--objective", "cycles", "--machine", EXAMPLES / "blend.sched"], "blend.sched:1"),
    ],
)
def test_options_that_do_not_fit_are_refused(options, cause, tmp_path):
    ran = declsched("bench", EXAMPLES / "blend.sched", "-o", tmp_path, *options)
    assert ran.status == 2 and cause in ran.errors


def test_without_a_machine_a_scheduler_may_be_called_list(tmp_path):
    ran = declsched(
        "bench", EXAMPLES / "power.mim", "-o", tmp_path, "--baseline", "none", "--scheduler", "list=cat"
    )
    assert ran.status == 0 and "  list " in ran.text.partition("Gap to the optimum: work")[2]


def row(index, method, status, cost=None, bound=None, **more):
    amounts = {
        name: {"work": value} for name, value in (("cost", cost), ("bound", bound)) if value is not None
    }
    return new_row(path="p", index=index, objective="work", method=method, status=status, **amounts, **more)


def test_a_function_without_a_proof_counts_against_the_best_known_and_the_bound():
    rows = [row(0, "clingo", "optimal", 10, 10), row(0, "z3", "optimal", 10, 10), row(0, "mine", "valid", 10)]
    rows += [row(1, "clingo", "feasible", 36, 4), row(1, "z3", "timeout"), row(1, "mine", "valid", 9)]
    rows += [row(1, "other", "valid", 3, moved=True)]
    (table,) = tables.gap_tables(rows)
    assert table.title == "Gap to the best known: work (no optimum is proved for 1 of 2)"
    assert table.lines[:3] == [
        ["clingo", "2", "", "50.0 %", "+100.00 %", "+300.00 %", "+200.00 %", "+800.00 %"],
        ["z3", "2", "1", "50.0 %", "-", "failed", "-", "-"],
        ["mine", "2", "", "100.0 %", "+0.00 %", "+0.00 %", "+50.00 %", "+125.00 %"],
    ]
    lines = list(csv.DictReader(io.StringIO(tables.as_csv(rows).decode())))
    assert (lines[4]["best_known_work"], lines[4]["best_bound_work"]) == ("9", "4")
    to_best, to_bound = plots.plots(rows, plots.colours_of(["mine", "other"]))
    assert (to_best.up, to_bound.up) == ("work / best known", "work / bound")
    assert "clingo" in to_best.curves


def test_without_a_solver_there_is_no_bound():
    (table,) = tables.gap_tables([row(0, "early", "valid", 12), row(0, "late", "valid", 8)])
    assert table.lines[0] == ["early", "1", "0.0 %", "+50.00 %", "+50.00 %", "-", "-"]
