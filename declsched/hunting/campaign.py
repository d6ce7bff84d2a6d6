"""A whole hunt: it hands out programs and cases to shrink, and files what comes back in the order of the programs."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from typing import Any, NamedTuple

from declsched.api.program import load
from declsched.generators.programs import Series
from declsched.hunting import page
from declsched.hunting.artifacts import artifacts_of, errors_of
from declsched.hunting.batches import PROBES, SECONDS_IN_A_BATCH, Batch, Example, Yield, probed, searched
from declsched.hunting.folder import PAGE, Finding, Folder
from declsched.hunting.reducer import Case, Shrunk, shrink, size_of
from declsched.hunting.trials import Command, Fate, ToolVerdict
from declsched.support.errors import InputError
from declsched.support.files import write_file
from declsched.support.pools import Pool, ending_of

_LARGEST_BATCH = 64
_SHRUNK_TOGETHER, _SECONDS_TO_GATHER = 8, 8
_LEAST_LIMIT, _SLOWNESS = 2, 100  # seconds, and times what the simplest program took
_POLL_SECONDS = 0.5


class HuntBudget(NamedTuple):
    programs: float  # in the folder, in all
    seconds: float  # in this run
    fits_limits: bool  # a quick command gets less than its time limit, so that a hang costs less


class Unusable(InputError):
    """The command gave no answer to any program, so the fault is in how it was called."""

    def __init__(self, command: str, verdict: ToolVerdict) -> None:
        super().__init__(f"'{command}' fails on every program: it {verdict.complaint}")
        self.errors = errors_of(verdict)


class Campaign:
    """`on_change` hears of each finding that has been shrunk, and with None of any other progress."""

    def __init__(
        self,
        folder: Folder,
        series: Series,
        commands: Sequence[Command],
        on_change: Callable[[Finding | None], None],
    ) -> None:
        self._folder, self._series, self._on_change = folder, series, on_change
        self._commands = {command.text: command for command in commands}
        self._running: dict[Future[Any], list[Finding] | Batch] = {}
        self._put_off: list[range] = []  # programs that a batch had no time for
        self._early: dict[int, Yield] = {}  # batches that are back before an earlier one
        self._waiting = [each for each in folder.findings if not each.shrunk and each.repeats]
        self._waiting_since = 0.0
        self._refusals: dict[str, ToolVerdict] = {}
        self._next, self._batch_size = folder.programs, 1

    def run(self, pool: Pool, budget: HuntBudget) -> None:
        deadline = time.monotonic() + budget.seconds
        if self._next < budget.programs or self._waiting:
            self._probe(pool, budget.fits_limits)
        self._folder.save()
        first = self._next
        try:
            while True:
                is_open = time.monotonic() < deadline or self._next == first
                while len(self._running) < pool.slots and (
                    job := self._next_job(budget.programs if is_open else 0)
                ):
                    self._running[
                        pool.call(shrink, [*map(self._case, job)])
                        if isinstance(job, list)
                        else pool.call(searched, job)
                    ] = job
                if not self._running:
                    break
                for future in wait(self._running, _POLL_SECONDS, FIRST_COMPLETED).done:
                    self._finish(future)
                self._on_change(None)
        finally:
            self._publish()
        for tally in self._folder.commands:
            if tally.refused == self._folder.programs > PROBES and tally.command in self._refusals:
                raise Unusable(tally.command, self._refusals[tally.command])

    def _probe(self, pool: Pool, fits_limits: bool) -> None:
        probes = {
            text: pool.call(probed, (self._series, command)) for text, command in self._commands.items()
        }
        for text, probe in probes.items():
            if not (verdict := ending_of(probe)).has_output:
                raise Unusable(text, verdict)
            if fits_limits:
                command, seconds = self._commands[text], max(_LEAST_LIMIT, _SLOWNESS * verdict.ran.seconds)
                self._commands[text] = command._replace(seconds=min(seconds, command.seconds))

    def _publish(self) -> None:
        write_file(self._folder.path / PAGE, page.report(self._folder))

    def _next_job(self, most_programs: float) -> list[Finding] | Batch | None:
        """Cases wait a little for each other, since they are cheaper to shrink together."""
        is_searching = min([self._next, *(each.start for each in self._put_off)]) < most_programs
        has_waited = time.monotonic() - self._waiting_since > _SECONDS_TO_GATHER
        if self._waiting and (has_waited or not is_searching or len(self._waiting) >= _SHRUNK_TOGETHER):
            taken, self._waiting = self._waiting[:_SHRUNK_TOGETHER], self._waiting[_SHRUNK_TOGETHER:]
            return taken
        if not is_searching:
            return None
        if not self._put_off:
            self._put_off.append(range(self._next, int(min(self._next + self._batch_size, most_programs))))
            self._next = self._put_off[0].stop
        return Batch(self._series, self._put_off.pop(0), list(self._commands.values()))

    def _case(self, finding: Finding) -> Case:
        data = self._folder.read(finding.input)
        return Case(self._commands[finding.command], self._series.format, data, finding.signature)

    def _finish(self, future: Future[Any]) -> None:
        job = self._running.pop(future)
        if isinstance(job, list):
            for finding, shrunk in zip(job, ending_of(future), strict=True):
                self._file_shrunk(finding, shrunk)
            self._publish()
            return
        found: Yield = ending_of(future)
        self._early[found.numbers.start] = found
        self._put_off += filter(None, [job.numbers[len(found.numbers) :]])
        fitting = int(SECONDS_IN_A_BATCH * len(found.numbers) / max(found.seconds, 1e-3))
        self._batch_size = max(1, min(fitting, 4 * len(found.numbers), _LARGEST_BATCH))
        while self._folder.programs in self._early:
            self._file(self._early.pop(self._folder.programs))

    def _file(self, found: Yield) -> None:
        """The files come first, so that the state never names one that is not there, or counts a program twice."""
        folder = self._folder
        known = {(each.command, each.signature): each for each in folder.findings}
        for key in (key for key in found.examples if key not in known):
            known[key] = self._new_finding(found.examples[key])
        for key, count in found.counts.items():
            known[key].count += count
        for tally in folder.commands:
            for fate in Fate:
                tally.add(fate, found.fates[tally.command, fate])
            if tally.command in found.refusals and tally.first_refusal is None:
                tally.first_refusal = found.refusals[tally.command].ran.ending
            tally.first_mishap = tally.first_mishap or found.mishaps.get(tally.command)
        self._refusals = found.refusals | self._refusals
        folder.programs = found.numbers.stop
        folder.save()

    def _new_finding(self, example: Example) -> Finding:
        case, size = example.case, size_of(load(example.case.data))
        paths = self._folder.keep(self._folder.new_home(case.signature), artifacts_of(case, example.verdict))
        finding = Finding(
            *case.signature, case.command.text, *paths, size.blocks, size.nodes, 0, example.program
        )
        self._folder.findings.append(finding)
        self._folder.save()
        self._waiting_since = self._waiting_since if self._waiting else time.monotonic()
        self._waiting.append(finding)
        return finding

    def _file_shrunk(self, finding: Finding, shrunk: Shrunk | None) -> None:
        if shrunk is not None:
            case = self._case(finding)._replace(data=shrunk.data)
            finding.input, finding.output = self._folder.keep(
                finding.home, artifacts_of(case, shrunk.verdict)
            )
            finding.blocks, finding.nodes, *_ = size_of(load(shrunk.data))
        finding.shrunk = finding.repeats = shrunk is not None
        self._folder.save()
        self._on_change(finding)
