"""clingo beside z3, and the cost of an explanation: python -m benchmarks.solvers

Needs ../shared. Solving time is the time inside the back end: filling in or grounding, and the search.
"""

import json
import time
from unittest import mock

import declsched
from benchmarks.measure import DECLSCHED, fastest, figure, in_temporary_folder
from declsched.engines.asp import Clingo
from declsched.engines.smt.driver import Z3
from tests.kit.outside import shared, verdicts
from tests.kit.shapes import loops_in_a_row


def seconds_in(backend, solver, paths):
    seconds, optimise = [], backend.optimise

    def timed(*arguments):
        start = time.process_time()
        answer = optimise(*arguments)
        seconds.append(time.process_time() - start)
        return answer

    with mock.patch.object(backend, "optimise", timed):
        for path in paths:
            declsched.solve(path, solver=solver)
    return sum(seconds)


def solvers():
    plain = [row["path"] for row in verdicts("spirv/corpus") if row["verdict"] == "valid"]
    plain += shared("mim/cases").rglob("*.*i[mn]")
    floating = list(shared("v8/cases").glob("*.json"))
    clingo, z3 = (seconds_in(*each, plain + floating) for each in ((Clingo, "clingo"), (Z3, "z3")))
    figure("z3 over clingo", z3 / clingo, at_most=10)


def explanation(folder):
    problem = loops_in_a_row(500, scheduled=False)
    (folder / "fine.json").write_text(json.dumps(problem))
    problem["functions"][0]["nodes"] += [
        {"id": "one", "pin": "body7"},
        {"id": "two", "inputs": ["one", "k3.1"]},
        {"id": "three", "inputs": ["two"], "pin": "body400"},
    ]
    (folder / "not.json").write_text(json.dumps(problem))
    fine, conflict = fastest(
        [(*DECLSCHED, "solve", folder / name, "--json") for name in ("fine.json", "not.json")],
        statuses=(0, 1),
    )
    (function,) = json.loads(conflict.output)["files"][0]["functions"]
    assert {each["message"].split("'")[1] for each in function["violations"]} == {"one", "two", "three"}
    figure(
        "10,000 nodes: explaining a conflict of three over solving",
        conflict.seconds / fine.seconds,
        at_most=3,
    )


if __name__ == "__main__":
    solvers()
    in_temporary_folder(explanation)
