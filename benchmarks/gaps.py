"""How far other schedulers are from the optimum, and what each solver proves. `declsched bench` measures both."""

import json
import math
from itertools import pairwise
from statistics import geometric_mean

from benchmarks.measure import DECLSCHED, figure, percent, run
from benchmarks.suites import SUITES, suite
from declsched.bench import tables
from declsched.generators import families

_TWELVE_REGISTERS = (
    "--objective work --registers 12 --time-limit 2 --baseline given,click-depth,click-frequency"
)
_SCHEDULES = {
    "given": "the compiler's",
    "click-depth": "Click's, by loop depth",
    "click-frequency": "Click's, by frequency",
    "chains": "greedy chains",
}
_SOLVERS = ("clingo", "z3")
_NODES = (0, 100, 300, 1000, 3000, math.inf)


def _bench(results, *arguments):
    run(*DECLSCHED, "bench", *arguments, "--solver", "all", "-o", results)
    return list(map(json.loads, (results / "results.jsonl").read_text().splitlines()))


def _report_gaps(suite_name, rows, cost):
    """On the functions whose optimum is proved. `_report_proofs` says how many those are."""
    ranking = tables.rankings([row for row in rows if cost in row["gap"] or not row["cost"]]).get(cost)
    for method, standing in ranking.standings.items() if ranking else ():
        if method not in _SCHEDULES:
            continue
        name = f"{suite_name}, `{cost}`: {_SCHEDULES[method]}"
        optimal = sum(ratio <= 1 for ratio in standing.ratios)
        figure(name, standing.functions, column="Functions")
        figure(name, percent(optimal, standing.functions), "%", column="At the optimum")
        finite = [ratio for ratio in standing.ratios if 0 < ratio < math.inf] or [1]
        figure(name, 100 * (geometric_mean(finite) - 1), "%", column="Mean gap")
        figure(name, 100 * (max(finite) - 1), "%", column="Worst gap")
        if left_out := standing.invalid + standing.failed + standing.ratios.count(math.inf):
            figure(name, left_out, column="Invalid, failed, or above an optimum of 0")


def _report_proofs(title, rows):
    rows = [row for row in rows if row["status"] not in ("infeasible", "invalid", "skipped")]
    by_solver = tables.by_method(rows)
    for low, high in pairwise(_NODES):
        sizes = f"{low:,} to {high - 1:,}" if high < math.inf else f"{low:,} or more"
        for solver in _SOLVERS:
            statuses = [row["status"] for row in by_solver[solver] if low <= (row["nodes"] or 0) < high]
            if not statuses:
                continue
            name = f"{title}: {sizes} nodes"
            if solver == _SOLVERS[0]:
                figure(name, len(statuses), column="Problems")
            figure(name, percent(statuses.count("optimal"), len(statuses)), "%", column=solver)
    for solver in _SOLVERS:
        figure(
            f"{title}: time for all",
            sum(row["seconds"] or 0 for row in by_solver[solver]),
            "s",
            column=solver,
        )


def gaps(job):
    every_row = []
    for name in job.cases(SUITES, smallest=2):
        rows = _bench(job.results(name.lower()), *suite(name, job))
        for cost in ("work", "fallthrough"):
            _report_gaps(name, rows, cost)
        every_row += rows
    _report_proofs("The suites, 10 s", every_row)


def family_proofs(job):
    options = ("--family", ",".join(families.CONTROL_FLOW), "--baseline", "none")
    if job.size:
        options += ("--sizes", job.size)
    _report_proofs("The families, 10 s", _bench(job.results("families"), *options))


def register_gaps(job):
    rows = _bench(job.results("registers"), *suite("LLVM", job), *_TWELVE_REGISTERS.split())
    _report_gaps("LLVM", rows, "work+spill")
    _report_proofs("LLVM, 12 registers, 2 s", rows)
    ours = {tables.problem_of(row): row for row in rows if row["method"] == "clingo"}
    beaten = 0
    for row in rows:
        if row["method"] in _SCHEDULES:
            our_cost = ours[tables.problem_of(row)]["cost"]["work+spill"]
            beaten += row["cost"]["work+spill"] < our_cost and not math.isclose(
                row["cost"]["work+spill"], our_cost
            )
    proved = [row["nodes"] for row in ours.values() if row["status"] == "optimal"]
    figure("Functions that clingo proves", percent(len(proved), len(ours)), "%", at_least=97)
    figure("The largest of them", max(proved), "nodes", at_least=1000)
    figure("Times that LLVM's or Click's schedule costs less than clingo's", beaten, at_most=0)
    figure("The slowest function, in clingo", max(row["seconds"] for row in ours.values()), "s", at_most=3)
