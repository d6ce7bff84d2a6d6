"""`compare --log`: a row for each pass, and the first one that is at fault."""

from __future__ import annotations

import contextlib
import os
import sys
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import BinaryIO

from declsched.api.passes import JudgedStep, LogJudge, LogQuery
from declsched.cli import keep as kept_files
from declsched.cli import streams
from declsched.cli.inputs import display_name, failure
from declsched.cli.reports import Style, conclude, print_for_programs, warn_of
from declsched.formats import extension_of
from declsched.formats.logs import DumpedRun, PassLog
from declsched.ir.model import Relation
from declsched.report.gate import Gate
from declsched.report.results import Exit, FileReport, FunctionReport, gaps_report
from declsched.report.terminal import counted, harmless
from declsched.support.errors import InputError
from declsched.support.text import as_bytes

_KIB = 1024
_COLUMNS = (Relation.PROVED, Relation.UNDECIDED, Relation.WRONG)


def compare_log(path: str, query: LogQuery, keep: str | None, style: Style, gate: Gate) -> Exit:
    summary = _Summary(style, keep, gate)
    try:
        if keep is not None:
            kept_files.clear(keep)
        _judge(path, query, summary)
    except InputError as error:
        summary.add(failure(path, error))
    print_for_programs([*summary.reports, *summary.gaps], style, gate)
    if style == "terminal" and (summary.rows or gate.status is not Exit.BAD_INPUT):
        streams.say(sys.stdout, summary.lines())
    warn_of(summary.gaps)
    return conclude(gate, display_name(path))


def _judge(path: str, query: LogQuery, summary: _Summary) -> None:
    name = display_name(path)
    with _opened(path) as (stream, size), streams.progress("judging passes (KiB)", size // _KIB) as advance:
        log = PassLog(stream, lambda read: advance(read / _KIB, 0 if size else read / _KIB))
        judge = LogJudge(log, name, query)
        try:
            for judged in judge.steps():
                summary.add_step(judged)
            judge.check_names()
        finally:
            summary.close(name, judge)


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


class _Summary:
    """What is kept of the steps: their counts, and as much of each report as will be printed."""

    def __init__(self, style: Style, keep: str | None, gate: Gate) -> None:
        self._style, self._keep, self._gate = style, keep, gate
        self.reports: list[FileReport] = []
        self.gaps: list[FileReport] = []
        self.rows: dict[str, Counter[str]] = defaultdict(
            Counter
        )  # for each pass, its runs and their verdicts
        self._unchanged: dict[str, FunctionReport] = {}  # a long log lists each many times
        self._accusation: list[str] = []

    def add_step(self, judged: JudgedStep) -> None:
        step, report = judged
        row = self.rows[harmless(step.name)]
        row["runs"] += 1
        row.update(function.verdict for function in report.functions if function.verdict)
        self.add(report)
        wrong = [function.name for function in report.functions if function.verdict is Relation.WRONG]
        if wrong and not self._accusation:
            self._accusation.append(_accusation(step, wrong))
            if self._keep is not None:
                self._accusation.append(_keep(step, self._keep))

    def add(self, report: FileReport) -> None:
        self._gate.count([report])
        functions = []
        for function in report.functions:
            is_quiet = function.verdict is Relation.UNCHANGED and not function.warnings
            if self._style == "json" and is_quiet:
                functions.append(self._unchanged.setdefault(function.name, function))
            elif not is_quiet and (self._style != "terminal" or _is_to_show(function)):
                functions.append(function)
        if functions or report.error or self._style == "json":
            self.reports.append(replace(report, functions=functions))

    def close(self, name: str, judge: LogJudge) -> None:
        self._gate.judged += judge.runs
        if judge.gaps:
            self.gaps.append(gaps_report(name, list(judge.gaps.values())))
            self._gate.unjudged += len(judge.gaps)

    def lines(self) -> Iterator[str]:
        terminal = streams.terminal_for(sys.stdout)
        for report in self.reports:
            yield from terminal.verdicts(report)
        if self.rows:
            width = max(map(len, ["pass", *self.rows]))
            yield f"{'pass':<{width}}{'runs':>7}" + "".join(f"{column:>11}" for column in _COLUMNS)
            for name, row in self.rows.items():
                yield f"{name:<{width}}{row['runs']:>7,}" + "".join(
                    f"{row[column]:>11,}" for column in _COLUMNS
                )
        total = sum(self.rows.values(), Counter())
        counts = ", ".join(f"{total[column]:,} {column}" for column in _COLUMNS)
        if self.rows or not self._gate.judged:
            yield f"{counted(total['runs'], 'run')} of a pass; of the functions that they changed, {counts}"
        else:
            yield f"{counted(self._gate.judged, 'run')} of a pass, and none changed anything"
        if total[Relation.UNDECIDED]:
            yield "--json says why each is undecided"
        yield from map(harmless, self._accusation)


def _is_to_show(function: FunctionReport) -> bool:
    """The table counts the others."""
    return function.verdict is Relation.WRONG or function.is_skipped


def _accusation(step: DumpedRun, wrong: list[str]) -> str:
    functions = wrong[0] if len(wrong) == 1 else f"{wrong[0]} and {len(wrong) - 1:,} more"
    text = f"the first wrong pass is {step.name}, on {functions}, whose result begins at line {step.after.line:,}"
    if unseen := dict.fromkeys(run.name for run in step.unseen):
        text += f"; the log leaves out what {', '.join(unseen)} did just before it"
    return text


def _keep(step: DumpedRun, folder: str) -> str:
    before, after = as_bytes(step.before.text), as_bytes(step.after.text)
    first, second = kept_files.save(folder, step.name, extension_of(step.after.format, b""), before, after)
    return f"its input and its output are {first} and {second}"
