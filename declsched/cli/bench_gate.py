"""Counts the runs of `bench --fail-on` as failed, judged or unjudged, and lists the first few that did not pass.

Only the user's own schedulers and the given schedules count. The solvers and the baselines do not.
"""

from __future__ import annotations

import sys
from collections.abc import Sequence

from declsched.bench.rows import FAILURES, Row, RowStatus, key_of
from declsched.bench.store import Store
from declsched.cli import streams
from declsched.report.gate import Gate
from declsched.report.terminal import harmless

_MOST_LISTED = 10


def count_runs(rows: list[Row], results: Store, fatal: Sequence[str], gate: Gate) -> None:
    """`fatal` are the statuses that --fail-on names. Rows that only an earlier command asked for do not count."""
    failed, unjudged = [], []
    for row in rows:
        if not _is_gated(row, results):
            continue
        if row["status"] in fatal:
            failed.append(row)
        elif _has_answer(row, fatal):
            gate.judged += 1
        else:
            unjudged.append(row)
    gate.judged += len(failed)
    gate.faults += len(failed)
    gate.unjudged += len(unjudged)
    for row in failed[:_MOST_LISTED]:
        streams.complain(_described(row, results))
    if len(failed) > _MOST_LISTED:
        streams.complain(f"{len(failed):,} runs failed in all; the report lists them")
    listed = [] if failed else unjudged[:_MOST_LISTED]
    streams.say(sys.stderr, (harmless(f"warning: not judged: {_described(row, results)}") for row in listed))
    if len(unjudged) > len(listed):
        streams.say(
            sys.stderr, [f"warning: runs that were not judged: {len(unjudged):,}; the report lists them"]
        )


def _is_gated(row: Row, results: Store) -> bool:
    if key_of(row) not in results.asked:
        return False
    if row["method"] == "given":  # a problem need not come with a schedule
        return bool(row["status"] != RowStatus.NOT_APPLICABLE)
    return row["method"] in results.setup["schedulers"]


def _has_answer(row: Row, fatal: Sequence[str]) -> bool:
    """A run that crashed or met a limit leaves open whether its schedule would have been valid."""
    if row["status"] in (RowStatus.VALID, RowStatus.INVALID):
        return True
    return row["status"] in FAILURES and RowStatus.INVALID not in fatal


def _described(row: Row, results: Store) -> str:
    kept = f"; see {results.folder / row['kept']}" if row.get("kept") else ""
    return f"{row['path']}: {row['method']} on {row['function']}: {row['status']}: {row['message']}{kept}"
