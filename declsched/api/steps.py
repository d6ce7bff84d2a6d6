"""Judges one run of a pass, from the two dumps of a log that stand on either side of it.

The pair is trimmed to what the pass changed, loaded and compared, and the report's lines are shifted to those of the log.
If a witness needs a caller that was trimmed away, the whole dumps are compared instead.
"""

from __future__ import annotations

from dataclasses import replace

from declsched.api.comparison import Comparison
from declsched.api.pass_query import PassQuery
from declsched.api.program import Program, load
from declsched.comparison.findings import UNCONFIRMED
from declsched.formats.logs.records import Dump, DumpedRun
from declsched.formats.logs.trimmer import Trimmer
from declsched.report.results import FileReport, Remark
from declsched.support.collector import collect_if_grown
from declsched.support.errors import InputError
from declsched.support.text import as_bytes


class StepJudge:
    """It keeps what it has read for the next step. That may only save time: under --jobs, any step can come next."""

    def __init__(self, query: PassQuery) -> None:
        self._query = query
        self._trimmer = Trimmer()
        self._last: Program | None = None

    def __reduce__(self) -> tuple[object, ...]:
        return StepJudge, (self._query,)

    def judged(self, log_name: str, step: DumpedRun) -> FileReport | None:
        """None if the module does not have the function that was asked for."""
        if self._last is not None and self._last._name != log_name:
            self._last = None  # a program's name goes into messages
        trimmed, whole = self._trimmer.texts(step), (step.before.text, step.after.text)
        report = self._compared(log_name, step, *trimmed)
        if report is not None and _lacks_callers(report) and trimmed != whole:
            report = self._compared(log_name, step, *whole)
        collect_if_grown()
        return report

    def _compared(self, log_name: str, step: DumpedRun, *texts: str) -> FileReport | None:
        query, last = self._query, self._last
        try:
            old, new = map(as_bytes, texts)
            before = last if last and last.to_bytes() == old else self._load(log_name, step.before, old)
            self._last = before if new == old else self._load(log_name, step.after, new)
            after = self._last if query.function is None else selected(self._last, query.function)
            if after is None:
                return None
            comparison = Comparison(before, after, cross_check=query.cross_check, time_limit=query.time_limit)
            return _in_log(comparison.report(comparison.outcomes(query.ignored)), step)
        except InputError as error:
            return FileReport(log_name, step.after.format, error.describe(log_name))

    def _load(self, log_name: str, dump: Dump, data: bytes) -> Program:
        try:
            return load(data, format=dump.format, name=log_name)
        except InputError as error:
            line = dump.line + (error.line or 1) - 1
            raise InputError(error.cause, line, error.column, log_name) from None


def _lacks_callers(report: FileReport) -> bool:
    """Whether a witness may be waiting for the bodies of callers that were trimmed."""
    warnings = (warning for function in report.functions for warning in function.warnings)
    return any(note.message == UNCONFIRMED for warning in warnings for note in warning.notes)


def selected(program: Program, name: str) -> Program | None:
    """A function comes and goes in the course of a log."""
    if not any(name == function.name or name in function.aliases for function in program._document.functions):
        return None
    *_, target = program._selection
    return load(program.to_bytes(), format=program.format, function=name, target=target, name=program._name)


def _in_log(report: FileReport, step: DumpedRun) -> FileReport:
    """With the lines of the log in place of those of the dumps."""

    def shifted(remark: Remark) -> Remark:
        dump = step.after if remark.path is None else step.before
        line = None
        if remark.line is not None:
            line = dump.line + remark.line - 1
        elif remark.name:  # only a note may have no place
            line = step.after.line
        return replace(remark, line=line, notes=tuple(map(shifted, remark.notes)))

    for function in report.functions:
        function.violations[:] = map(shifted, function.violations)
        function.warnings[:] = map(shifted, function.warnings)
    return report
