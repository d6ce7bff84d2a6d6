"""Judges pass logs, one run of a pass at a time.

formats/logs/ streams each log as pairs of dumps. The pairs that the query asks for are gathered into batches, which
workers judge (steps.py) while the next are read. The results come back in the order of the logs, and only a few batches
for each worker are held at a time. What a log does not let us judge is noted as a gap.

A time limit for each function costs a new process for each step. So the workers judge without it, and are only stopped
if a whole step takes that long. The rest of their batch is then judged again, with the limit.
"""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, closing
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from declsched.api.pass_query import PassQuery, absent_names
from declsched.api.steps import StepJudge
from declsched.formats.logs import PassLog
from declsched.formats.logs.records import CUT_OFF, LOG_GAP, DumpedRun, Gap, PassRun, Unchanged
from declsched.report.results import FileReport, Remark
from declsched.support import processes
from declsched.support.errors import InputError

_MOST_NAMES = 40
# Within a batch, the result of one pass is read only once, though it is the input of the next.
_STEPS_IN_A_BATCH = 32
_CHARACTERS_IN_A_BATCH = 8 * 2**20


class LogSource(NamedTuple):
    name: str
    opened: Callable[[], AbstractContextManager[PassLog]]


class JudgedStep(NamedTuple):
    step: DumpedRun
    report: FileReport  # its lines are those of the log


class LogEnd(NamedTuple):
    """It follows the last step of a log, and holds only what the query asks for."""

    name: str
    unchanged_runs: int
    gaps: list[Remark]
    error: InputError | None  # why the rest of it could not be read


class _LoggedStep(NamedTuple):
    log_name: str
    step: DumpedRun


_Batch = list[_LoggedStep | LogEnd]


class LogJudge:
    def __init__(self, logs: Sequence[LogSource], query: PassQuery, jobs: int = 1) -> None:
        self._logs, self._query, self._jobs = logs, query, jobs
        self._passes: dict[str, None] = {}  # of all logs so far, in the order of their first runs
        self._machine_passes: dict[str, None] = {}
        self._has_function = query.function is None
        self._is_cut = self._has_error = False

    def results(self) -> Generator[JudgedStep | LogEnd, None, None]:
        query = self._query
        unlimited, limited = StepJudge(query._replace(time_limit=None)), StepJudge(query)
        work, batches = partial(_report_of, unlimited), _batches(self._items())
        with closing(processes.in_order(work, batches, self._jobs, query.time_limit)) as judged:
            for batch, reports in judged:
                reports += [_report_of(limited, item) for item in batch[len(reports) :]]
                for item, report in zip(batch, reports, strict=True):
                    if isinstance(item, LogEnd):
                        yield item
                    elif report is not None:
                        self._has_function = True
                        yield JudgedStep(item.step, replace(report, pass_name=item.step.name))

    @property
    def pass_names(self) -> list[str]:
        return [*self._passes, *self._machine_passes]

    def check_names(self) -> None:
        """After the last result: a misspelt name would ask for nothing. It has to be in one log, not in each."""
        if self._has_error:  # the name may stand in what could not be read
            return
        if len(self._logs) > 1:
            no_log, they_have = "no log has a", "they have"
        else:
            no_log = "the log, which is cut off, has no" if self._is_cut else "the log has no"
            they_have = "it has"
        for name in absent_names(self._query.passes, self.pass_names):
            known = list(self._passes)
            listed = known if len(known) <= _MOST_NAMES else [*known[:_MOST_NAMES], "..."]
            raise InputError(f"{no_log} pass '{name}'; {they_have} {', '.join(listed) or 'none'}")
        if not self._has_function:
            raise InputError(f"{no_log} pass on a module with a function '{self._query.function}'")

    def _items(self) -> Iterator[_LoggedStep | LogEnd]:
        for source in self._logs:
            gaps: dict[str, Remark] = {}  # by their messages
            unchanged_runs, failure = 0, None
            try:
                for event in self._events(source):
                    if isinstance(event, Unchanged):
                        self._has_function |= event.run.function == self._query.function
                        unchanged_runs += self._query.asks_for(event.run)
                    elif isinstance(event, DumpedRun):
                        if step := self._as_asked_for(event):
                            yield _LoggedStep(source.name, step)
                    elif event.run is None or self._query.asks_for(event.run):
                        self._is_cut |= event.rule == CUT_OFF
                        gaps.setdefault(event.message, Remark(event.rule, event.message, event.line))
            except InputError as error:
                self._has_error, failure = True, error
            yield LogEnd(source.name, unchanged_runs, list(gaps.values()), failure)

    def _events(self, source: LogSource) -> Iterator[DumpedRun | Unchanged | Gap]:
        with source.opened() as log:
            yield from log.events()
        self._passes |= log.passes
        self._machine_passes |= log.machine_passes
        for name in log.machine_passes if self._query.passes else ():
            yield Gap(LOG_GAP, f"{name} runs on machine code, which `compare --llc` judges", 1, PassRun(name))

    def _as_asked_for(self, step: DumpedRun) -> DumpedRun | None:
        """The work of a pass that printed no dump is judged with that of the next one that did."""
        if self._query.asks_for(PassRun(step.name)):
            return step
        asked = list(filter(self._query.asks_for, step.unseen))
        if not asked:
            return None
        if not self._query.skips(step.name):
            return step
        # A skipped pass is to get no row and no blame, so the step takes the name that it is judged for.
        others = tuple(run for run in step.unseen if run != asked[-1])
        return step._replace(name=asked[-1].name, unseen=others, followed_by=step.name)


def _batches(items: Iterable[_LoggedStep | LogEnd]) -> Iterator[_Batch]:
    batch: _Batch = []
    size = 0
    for item in items:
        batch.append(item)
        if isinstance(item, _LoggedStep):
            size += len(item.step.after.text)
        if len(batch) >= _STEPS_IN_A_BATCH or size >= _CHARACTERS_IN_A_BATCH:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def _report_of(judge: StepJudge, item: _LoggedStep | LogEnd) -> FileReport | None:
    return None if isinstance(item, LogEnd) else judge.judged(item.log_name, item.step)
