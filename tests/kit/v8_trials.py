"""Traces put to the outside checker. The tests run a few, and benchmarks/ a real package's."""

import sys
from collections import Counter

from tests.kit.command import rewrite, solve, verify
from tests.kit.outside import call, shared


def outside_complaint(trace, folder):
    (folder / "checked.json").write_bytes(trace)
    done = call(sys.executable, shared("tools/check_v8_schedule.py"), folder / "checked.json", check=False)
    return (done.stdout + done.stderr).decode() if done.returncode else ""


def trace_trial(path, folder):
    """Verifies, solves, and repairs a planted fault."""
    tally, trace = Counter(), path.read_bytes()
    tally["false alarms"] += verify(trace).status != 0
    ran, result = solve(trace, "--time-limit", "5")
    tally.update(function["status"] for function in ran.functions)
    tally["graphs"] += len(ran.functions)
    tally["rejected outside"] += result is None or outside_complaint(result, folder) != ""
    call(sys.executable, shared("tools/check_v8_schedule.py"), "--mutate", 1, path, folder / "mutant.json")
    mutant = (folder / "mutant.json").read_bytes()
    tally["faults missed"] += verify(mutant).status != 1
    ran, result = rewrite("repair", mutant)
    tally["faults not repaired"] += result is None or outside_complaint(result, folder) != ""
    tally["repairs of more than one edit"] += sum(len(function["edits"]) for function in ran.functions) > 1
    return tally
