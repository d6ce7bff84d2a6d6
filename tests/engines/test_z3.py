"""The second solver, and the cross-check of the two."""

import random
import re
from pathlib import Path

import pytest
from hypothesis import given

from declsched.engines import asp
from declsched.engines.backend import Deadline
from declsched.engines.facts import Facts
from declsched.engines.smt.driver import Z3, best_model, costs_in
from declsched.engines.smt.template import Ground
from declsched.support.errors import OutOfTime
from tests.kit import floating
from tests.kit.command import solve
from tests.kit.outside import shared, spirv_val, verdicts
from tests.kit.problems import random_problem, rngs, with_schedule
from tests.kit.shapes import loops_in_a_row
from tests.kit.spirv_mutants import random_control_flow
from tests.kit.v8_trials import outside_complaint


def costs(ran):
    return [(function["status"], function["cost"]) for function in ran.functions]


@given(rng=rngs)
def test_the_solvers_confirm_each_other(rng):
    nest = floating.random_nest(rng, rng.randint(2, 8))
    sloppy = with_schedule(random_problem(rng), rng, 0.4)
    for function in (nest, sloppy):
        solver, objective = (
            rng.choice(["clingo", "z3"]),
            rng.choice(["work,late", "moves,fallthrough", "late,work"]),
        )
        assert solve(function, "--cross-check", "--solver", solver, "--objective", objective)[0].status in (
            0,
            1,
        )


def test_structured_layouts_cost_the_same():
    solved = 0
    for seed in random.Random(0).sample(range(1000), 20):
        text, objective = random_control_flow(seed, faults=0), ("--objective", "work,fallthrough")
        checked, by_z3 = (
            solve(text, *objective, *more)[0] for more in (["--cross-check"], ["--solver", "z3"])
        )
        assert checked.status == by_z3.status in (0, 1) and costs(checked) == costs(by_z3)
        solved += checked.status == 0 and checked.functions[0]["cost"]["fallthrough"]["after"] > 0
    assert solved >= 10


def test_a_disagreement_is_our_fault_and_leaves_a_file_that_reproduces_it(monkeypatch, tmp_path):
    whole = asp.encoding_text
    monkeypatch.setattr(
        asp, "encoding_text", lambda names: re.sub(r"#minimize \{ Weight@Level, price.*", "", whole(names))
    )
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    monkeypatch.delenv("DECLSCHED_TRACEBACK")
    ran, written = solve(loops_in_a_row(1, scheduled=True), "--cross-check")
    assert (ran.status, written) == (70, None)
    assert "slot(" in Path(re.search(r"to reproduce it, use (\S+)", ran.errors)[1]).read_text()


@pytest.mark.parametrize("solver", ["clingo", "z3"])
def test_a_time_limit_is_never_taken_for_an_answer(solver):
    ran, _ = solve(loops_in_a_row(10, scheduled=False), "--solver", solver, "--time-limit", "0.000001")
    assert (ran.status, ran.functions[0]["status"]) == (3, "unknown")


@pytest.mark.parametrize("backend", [asp.Clingo, Z3])
def test_a_search_that_is_cut_short_is_not_taken_for_a_proof(backend):
    """Thirty items in twenty-nine steps: there is no model, but no solver will live to show it."""
    facts = Facts()
    facts.extend("may_run", [(node, step) for node in range(30) for step in range(29)])
    with pytest.raises(OutOfTime):
        backend(Deadline.after(0.3)).optimise(("peak",), facts)


def test_z3_solves_the_shared_cases_to_clingos_cost(tmp_path):
    modules = [row for row in verdicts("spirv/corpus") if row["verdict"] == "valid"]
    others = [*shared("v8/cases").glob("*.json"), *shared("mim/cases").rglob("*.*i[mn]")]
    for path, row in [*((row["path"], row) for row in modules[::4]), *((path, None) for path in others[::2])]:
        (ours, _), (theirs, result) = solve(path.read_bytes()), solve(path.read_bytes(), "--solver", "z3")
        assert ours.status == theirs.status in (0, 1) and costs(ours) == costs(theirs), path.name
        if row and result != path.read_bytes():
            assert (
                spirv_val(result, row["assembled_as"] if row["assembled_as"].startswith("spv") else None)
                == ""
            )
        assert path.suffix != ".json" or outside_complaint(result, tmp_path) == ""


def test_z3_finds_the_optimum_where_one_cost_is_the_opposite_of_another():
    """x is needed in block 1 or 4, and y in 0, 1 or 3."""
    names = "x1 x2 x4 y0 y1 y3 past_x2 past_x4 past_y1 past_y3".split()
    hard = [
        *(
            "(= past_x2 (or x2 x1))",
            "(= past_x4 (or x4 past_x2))",
            "(= past_y1 (or y1 y0))",
            "(= past_y3 (or y3 past_y1))",
        ),
        *(
            "past_x4",
            "past_y3",
            "(or (not x2) (not x1))",
            "(or (not x4) (not past_x2))",
            "(or (not y1) (not y0))",
        ),
        *("(or (not y3) (not past_y1))", "(not x2)", "(not (and x1 y3))"),
    ]
    prices = [
        (89, "x1"),
        (2, "past_x2"),
        (2, "y0"),
        (49, "past_y1"),
        (47, "x1"),
        (38, "x4"),
        (47, "y1"),
        (6, "y3"),
    ]
    soft = [(42, "x1"), (91, "x1"), *((weight, f"(not {name})") for weight, name in prices)]
    ground = Ground(dict.fromkeys(names, "Bool"), [(None, {}, each) for each in hard], {0: soft})
    assert costs_in(ground, best_model(ground, Deadline())) == {0: 42 + 91 + 38 + 6}
