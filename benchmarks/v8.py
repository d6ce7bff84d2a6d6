"""The traces of a real package, against the outside checker of V8's schedules."""

import json
import math
from collections import Counter

from benchmarks.measure import DECLSCHED, figure, percent, run
from benchmarks.suites import suite
from tests.kit.v8_trials import trace_trial

_LARGE_TRACE = 35_000_000  # bytes


def v8_traces(job):
    tally = Counter()
    for path in suite("V8", job):
        tally.update(trace_trial(path, job.folder))
    figure("V8's schedules", tally["graphs"])
    figure("Proved optimal within 5 s", percent(tally["optimal"], tally["graphs"]), "%", at_least=99)
    figure("False alarms on V8's own", tally["false alarms"], at_most=0)
    figure("Solved ones that the checker rejects", tally["rejected outside"], at_most=0)
    figure("Planted faults, one a trace, that were missed", tally["faults missed"], at_most=0)
    figure("Planted faults that were not repaired", tally["faults not repaired"], at_most=0)
    figure("Repairs of more than one edit", tally["repairs of more than one edit"])


def v8_memory(job):
    """The largest trace, with its phases repeated."""
    largest = max(suite("V8", job), key=lambda path: path.stat().st_size)
    trace = json.loads(largest.read_bytes(), strict=False)
    if not job.is_smallest:
        trace["phases"] *= math.ceil(_LARGE_TRACE / largest.stat().st_size)
    large = job.folder / "large.json"
    size = large.write_text(json.dumps(trace, separators=(",", ":")))
    peak = run(*DECLSCHED, "verify", large, "--jobs", 1).mebibytes * 2**20
    figure(
        f"Peak memory for a V8 trace of {size / 1e6:.0f} MB, over its size", peak / size, "times", at_most=15
    )
