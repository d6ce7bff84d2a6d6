"""Judges a pass log, one run of a pass at a time.

formats/logs/ streams the log as pairs of dumps. Each pair is trimmed to what the pass changed, loaded and compared, and
the report's lines are shifted to those of the log. If a witness needs a caller that was trimmed away, the whole dumps
are compared instead. What the log does not let us judge is noted as a gap.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

from declsched.api.comparison import Comparison
from declsched.api.program import Program, load
from declsched.comparison.findings import UNCONFIRMED
from declsched.formats.logs import PassLog
from declsched.formats.logs.records import CUT_OFF, LOG_GAP, Dump, DumpedRun, Gap, PassRun, Unchanged
from declsched.formats.logs.trimmer import Trimmer
from declsched.report.results import FileReport, Remark
from declsched.support.collector import collect_if_grown
from declsched.support.errors import InputError
from declsched.support.text import as_bytes

_MOST_NAMES = 40


class LogQuery(NamedTuple):
    """What to judge in a log, and how."""

    passes: Collection[str] = ()  # all, if none is named
    function: str | None = None
    ignored: Collection[str] = ()
    cross_check: bool = False

    def asks_for(self, run: PassRun) -> bool:
        if self.function is not None and run.function not in (None, self.function.removeprefix("@")):
            return False
        return not self.passes or any(is_called(run.name, name) for name in self.passes)


class JudgedStep(NamedTuple):
    step: DumpedRun
    report: FileReport  # its lines are those of the log


class LogJudge:
    """`gaps` and `runs` grow as the steps are taken. Both hold only what the query asks for."""

    def __init__(self, log: PassLog, name: str, query: LogQuery) -> None:
        self._log, self._name, self._query = log, name, query
        self._trimmer = Trimmer()
        self._last: Program | None = None
        self._has_function = query.function is None
        self.gaps: dict[str, Remark] = {}  # by their messages
        self.runs = 0  # of a pass, that were judged; one that changed nothing counts

    def steps(self) -> Iterator[JudgedStep]:
        query = self._query
        for event in self._log.events():
            if isinstance(event, Gap):
                self._note(event)
            elif isinstance(event, Unchanged):
                self._has_function |= event.run.function == query.function
                self.runs += query.asks_for(event.run)
            # The work of a pass that printed no dump is judged with that of the next one that did.
            elif any(map(query.asks_for, (PassRun(event.name), *event.unseen))):
                report = self._judged(event)
                if report is not None:
                    self._has_function = True
                    self.runs += 1
                    yield JudgedStep(event, replace(report, pass_name=event.name))
        for name in self._log.machine_passes if query.passes else ():
            if query.asks_for(PassRun(name)):
                self._note(Gap(LOG_GAP, f"{name} runs on machine code, which `compare --llc` judges", 1))

    def check_names(self) -> None:
        """After the last step: a misspelt name would ask for nothing."""
        is_cut = any(gap.name == CUT_OFF for gap in self.gaps.values())
        log = "the log, which is cut off," if is_cut else "the log"
        known = list(self._log.passes)
        for name in self._query.passes:
            if not any(is_called(ran, name) for ran in (*known, *self._log.machine_passes)):
                listed = known if len(known) <= _MOST_NAMES else [*known[:_MOST_NAMES], "..."]
                raise InputError(f"{log} has no pass '{name}'; it has {', '.join(listed) or 'none'}")
        if not self._has_function:
            raise InputError(f"{log} shows no pass on a module with a function '{self._query.function}'")

    def _note(self, gap: Gap) -> None:
        if gap.run is None or self._query.asks_for(gap.run):
            self.gaps.setdefault(gap.message, Remark(gap.rule, gap.message, gap.line))

    def _judged(self, step: DumpedRun) -> FileReport | None:
        """None if the module does not have the function that was asked for."""
        report = self._compared(step, *self._trimmer.texts(step))
        if report is not None and _lacks_callers(report):
            return self._compared(step, step.before.text, step.after.text)
        return report

    def _compared(self, step: DumpedRun, *texts: str) -> FileReport | None:
        query, last = self._query, self._last
        try:
            old, new = map(as_bytes, texts)
            before = last if last and last.to_bytes() == old else self._load(step.before, old)
            self._last = before if new == old else self._load(step.after, new)
            after = self._last if query.function is None else selected(self._last, query.function)
            if after is None:
                return None
            comparison = Comparison(before, after, cross_check=query.cross_check)
            outcomes = comparison.outcomes(query.ignored, on_done=lambda count: collect_if_grown())
            return _in_log(comparison.report(outcomes), step)
        except InputError as error:
            return FileReport(self._name, step.after.format, error.describe(self._name))

    def _load(self, dump: Dump, data: bytes) -> Program:
        try:
            return load(data, format=dump.format, name=self._name)
        except InputError as error:
            line = dump.line + (error.line or 1) - 1
            raise InputError(error.cause, line, error.column, self._name) from None


def _lacks_callers(report: FileReport) -> bool:
    """Whether a witness may be waiting for the bodies of callers that were trimmed."""
    warnings = (warning for function in report.functions for warning in function.warnings)
    return any(note.message == UNCONFIRMED for warning in warnings for note in warning.notes)


@lru_cache(maxsize=4096)
def is_called(logged: str, given: str) -> bool:
    """spirv-opt appends a pass's argument to its name, and LLVM's legacy pass manager its flag."""
    spellings = logged, logged.partition("=")[0], logged.rpartition("(")[2].removesuffix(")")
    return _loosely(given) in map(_loosely, spellings)


def _loosely(name: str) -> str:
    """So that gvn-hoist finds GVNHoistPass."""
    return re.sub(r"[-_ ]|pass$", "", name.lower())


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
