"""clingo beside z3. Solving time is the time inside the back end: filling in or grounding, and the search."""

import time
from unittest import mock

import declsched
from benchmarks.measure import figure
from benchmarks.suites import valid_corpus
from declsched.engines.asp import Clingo
from declsched.engines.smt.driver import Z3
from tests.kit.outside import shared


def _seconds_in(backend, solver, paths):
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


def solvers(job):
    paths = [
        *sorted(shared("v8/cases").glob("*.json")),
        *sorted(shared("mim/cases").rglob("*.*i[mn]")),
        *valid_corpus(),
    ][: job.size]
    ratio = _seconds_in(Z3, "z3", paths) / _seconds_in(Clingo, "clingo", paths)
    figure("CPU time inside z3, over that inside clingo", ratio, "times", at_most=10)
