"""`compare --log`.

The log is read as a stream. Each step's verdicts are counted at once, and only what will be printed is kept.
"""

from __future__ import annotations

import contextlib
import os
import sys
from collections.abc import Iterator
from typing import BinaryIO

from declsched.api.passes import LogJudge, LogQuery
from declsched.cli import keep as kept_files
from declsched.cli import streams
from declsched.cli.inputs import display_name, failure
from declsched.cli.pass_table import PassTable, wrong_functions
from declsched.cli.reports import Style
from declsched.formats import extension_of
from declsched.formats.logs import DumpedRun, PassLog
from declsched.report.gate import Gate
from declsched.report.results import Exit
from declsched.support.errors import InputError
from declsched.support.text import as_bytes

_KIB = 1024


def compare_log(path: str, query: LogQuery, keep: str | None, style: Style, gate: Gate) -> Exit:
    table = PassTable(style, gate)
    try:
        if keep is not None:
            kept_files.clear(keep)
        _judge(path, query, keep, table)
    except InputError as error:
        table.add(failure(path, error))
    return table.finish(display_name(path))


def _judge(path: str, query: LogQuery, keep: str | None, table: PassTable) -> None:
    name = display_name(path)
    with _opened(path) as (stream, size), streams.progress("judging passes (KiB)", size // _KIB) as advance:
        log = PassLog(stream, lambda read: advance(read / _KIB, 0 if size else read / _KIB))
        judge = LogJudge(log, name, query)
        try:
            for step, report in judge.steps():
                table.add_run(step.name, report)
                if not table.accusation and (wrong := wrong_functions(report)):
                    table.accusation.append(_accusation(step, wrong))
                    if keep is not None:
                        table.accusation.append(_keep(step, keep))
            judge.check_names()
        finally:
            table.count_runs(judge.runs)
            table.add_gaps(name, list(judge.gaps.values()))


@contextlib.contextmanager
def _opened(path: str) -> Iterator[tuple[BinaryIO, int]]:
    """With its size, or 0 for a pipe."""
    if path == streams.STANDARD:
        if sys.stdin is None:
            raise InputError("cannot read it: it is closed")
        yield sys.stdin.buffer, 0
        return
    try:
        file = open(path, "rb")  # noqa: SIM115
    except (OSError, ValueError) as error:
        raise InputError(f"cannot read it: {getattr(error, 'strerror', error)}") from None
    with file:
        yield file, os.fstat(file.fileno()).st_size


def _accusation(step: DumpedRun, functions: str) -> str:
    text = f"the first wrong pass is {step.name}, on {functions}, whose result begins at line {step.after.line:,}"
    if unseen := dict.fromkeys(run.name for run in step.unseen):
        text += f"; the log leaves out what {', '.join(unseen)} did just before it"
    return text


def _keep(step: DumpedRun, folder: str) -> str:
    before, after = as_bytes(step.before.text), as_bytes(step.after.text)
    first, second = kept_files.save(folder, step.name, extension_of(step.after.format, b""), before, after)
    return f"its input and its output are {first} and {second}"
