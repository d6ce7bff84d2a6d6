"""Floating control, and the traces of a real package: python -m benchmarks.floating

Needs node and npm. The traces (0.6 GB) are made in a temporary folder.
"""

import json
from collections import Counter

from benchmarks.measure import DECLSCHED, fastest, figure, in_temporary_folder, run
from benchmarks.suites import built
from tests.kit.shapes import floating_diamonds
from tests.kit.v8_trials import trace_trial


def diamonds(folder):
    for count, nested in ((200, False), (30, True)):
        (folder / "in.json").write_text(json.dumps(floating_diamonds(count, nested)))
        (best,) = fastest([(*DECLSCHED, "solve", folder / "in.json", "--json")])
        assert b'"optimal"' in best.output
        figure(f"{count} diamonds, {'nested' if nested else 'in a chain'}: seconds", best.seconds, at_most=2)


def acorn(folder):
    paths = sorted(built("v8", folder).glob("turbo-*.json"), key=lambda path: path.stat().st_size)
    memory(paths[-1], folder)
    tally = Counter()
    for path in paths:
        tally.update(trace_trial(path, folder))
    figure("acorn: graphs", tally["graphs"])
    figure("acorn: per cent proved optimal within 5 s", 100 * tally["optimal"] / tally["graphs"], at_least=99)
    for name in ("false alarms", "rejected outside", "faults missed", "faults not repaired"):
        figure(f"acorn: {name}", tally[name], at_most=0)
    figure("acorn: repairs of more than one edit", tally["repairs of more than one edit"])


def memory(path, folder):
    """The largest trace, with its phases repeated up to 35 MB."""
    trace = json.loads(path.read_bytes(), strict=False)
    trace["phases"] *= 35_000_000 // path.stat().st_size + 1
    (folder / "large.json").write_text(json.dumps(trace, separators=(",", ":")))
    peak = run(*DECLSCHED, "verify", folder / "large.json", "--jobs", 1).mebibytes * 2**20
    figure(
        "a 35 MB trace: peak memory over its size", peak / (folder / "large.json").stat().st_size, at_most=15
    )


if __name__ == "__main__":
    in_temporary_folder(diamonds, acorn)
