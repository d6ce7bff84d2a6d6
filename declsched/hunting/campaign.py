"""A whole hunt: it hands out programs and cases to shrink, and files what comes back in the order of the programs.

Programs go to the workers in batches, which grow until each takes about two seconds. The first program to fail with a
new signature becomes a finding, and goes back to a worker to be run again and shrunk. If it does not fail again, the
next program with that signature takes its place; with none, the finding counts as no fault. One that does repeat
goes to a worker once more, for the text of its issue. Since batches are filed in order, the result does not depend on
the number of workers, and the folder is whole whenever the hunt is killed.
"""

from __future__ import annotations

import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from typing import Any, NamedTuple

from declsched.api.program import load
from declsched.generators.programs import Series
from declsched.hunting import page
from declsched.hunting.artifacts import artifacts_of, errors_of
from declsched.hunting.batches import (
    PROBES,
    SECONDS_IN_A_BATCH,
    Batch,
    BatchResult,
    Example,
    probed,
    searched,
)
from declsched.hunting.folder import PAGE, Finding, Folder
from declsched.hunting.issue import IssueText, issue_text
from declsched.hunting.reducer import Case, Shrunk, shrink, size_of
from declsched.hunting.signatures import FailureSignature
from declsched.hunting.trials import Command, Fate, ToolVerdict
from declsched.support.errors import InputError
from declsched.support.files import write_file
from declsched.support.pools import Pool, ending_of

_LARGEST_BATCH, _BATCH_GROWTH = 64, 4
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
        self._running: dict[Future[Any], list[Finding] | Batch | Finding] = {}
        self._put_off: list[range] = []  # programs that a batch had no time for
        self._early: dict[int, BatchResult] = {}  # batches that are back before an earlier one
        self._waiting = [finding for finding in folder.findings if finding.is_waiting]
        self._waiting_since = 0.0
        # Findings that have no text for an issue yet, each with the verdict on its last run if that is at hand.
        self._unwritten: list[tuple[Finding, ToolVerdict | None]] = []
        for finding in folder.faults:
            is_kept = (folder.path / finding.input).is_file()  # the user may have cleared it away
            if finding.shrunk and is_kept and not folder.issue_of(finding).exists():
                self._unwritten.append((finding, None))
        # For a finding that is waiting: the later programs that failed in the same way.
        self._reserves: dict[tuple[str, FailureSignature], list[Example]] = defaultdict(list)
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
                self._fill(pool, budget.programs if is_open else 0)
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

    def _fill(self, pool: Pool, most_programs: float) -> None:
        while len(self._running) < pool.slots and self._unwritten:
            finding, verdict = self._unwritten.pop(0)
            self._running[pool.call(issue_text, (self._case(finding), verdict))] = finding
        while len(self._running) < pool.slots and (job := self._next_job(most_programs)):
            if isinstance(job, Batch):
                self._running[pool.call(searched, job)] = job
            else:
                self._running[pool.call(shrink, [self._case(finding) for finding in job])] = job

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
        is_searching = min([self._next, *(numbers.start for numbers in self._put_off)]) < most_programs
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
        if isinstance(job, Finding):
            self._file_issue(job, ending_of(future))
            return
        if isinstance(job, list):
            for finding, shrunk in zip(job, ending_of(future), strict=True):
                self._file_shrunk(finding, shrunk)
            self._publish()
            return
        found: BatchResult = ending_of(future)
        self._early[found.numbers.start] = found
        if untried := job.numbers[len(found.numbers) :]:
            self._put_off.append(untried)
        fitting = int(SECONDS_IN_A_BATCH * len(found.numbers) / max(found.seconds, 1e-3))
        self._batch_size = max(1, min(fitting, _BATCH_GROWTH * len(found.numbers), _LARGEST_BATCH))
        while self._folder.programs in self._early:
            self._file(self._early.pop(self._folder.programs))

    def _file(self, found: BatchResult) -> None:
        """The files come first, so that the state never names one that is not there, or counts a program twice."""
        folder = self._folder
        findings = [self._finding_for(example) for example in found.failures]
        for finding in findings:
            finding.count += 1
        for tally in folder.commands:
            for fate in Fate:
                tally.add(fate, found.fates[tally.command, fate])
            if tally.command in found.refusals and tally.first_refusal is None:
                tally.first_refusal = found.refusals[tally.command].ran.ending
            tally.first_mishap = tally.first_mishap or found.mishaps.get(tally.command)
        self._refusals = found.refusals | self._refusals
        folder.programs = found.numbers.stop
        folder.save()

    def _finding_for(self, example: Example) -> Finding:
        folder, case = self._folder, example.case
        key = case.command.text, case.signature
        finding = next((known for known in folder.findings if (known.command, known.signature) == key), None)
        if finding is None:
            paths = folder.keep(folder.new_home(case.signature), artifacts_of(case, example.verdict))
            size = size_of(load(case.data))
            finding = Finding(
                *case.signature, case.command.text, *paths, size.blocks, size.nodes, 0, example.program
            )
            folder.findings.append(finding)
            folder.save()
            self._queue(finding)
        elif not finding.repeats:  # a stall of the machine must not hide a real hang that comes later
            finding.count = 0
            self._take_up(finding, example)
        elif finding.is_waiting and example.program != finding.program:
            self._reserves[key].append(example)
        return finding

    def _queue(self, finding: Finding) -> None:
        if not self._waiting:
            self._waiting_since = time.monotonic()
        self._waiting.append(finding)

    def _take_up(self, finding: Finding, example: Example) -> None:
        """In place of a program that did not fail again."""
        self._set_case(finding, example.case, example.verdict)
        finding.program, finding.repeats = example.program, True
        self._queue(finding)

    def _set_case(self, finding: Finding, case: Case, verdict: ToolVerdict) -> None:
        finding.input, finding.output = self._folder.keep(finding.home, artifacts_of(case, verdict))
        size = size_of(load(case.data))
        finding.blocks, finding.nodes = size.blocks, size.nodes

    def _file_shrunk(self, finding: Finding, shrunk: Shrunk) -> None:
        reserves = self._reserves[finding.command, finding.signature]
        if shrunk.repeats:
            self._set_case(finding, self._case(finding)._replace(data=shrunk.data), shrunk.verdict)
        # A tool that fails in another way each time is at fault too, though its case cannot be made smaller.
        if shrunk.verdict.fate is Fate.FAILED:
            finding.shrunk = True
            reserves.clear()
            self._unwritten.append((finding, shrunk.verdict))
        else:
            self._withdraw(finding, shrunk.verdict.fate, reserves)
        self._folder.save()
        self._on_change(finding if finding.shrunk else None)

    def _file_issue(self, finding: Finding, issue: IssueText | None) -> None:
        """The text comes last, since it marks the step as done."""
        if issue is not None:
            finding.guilty_pass = issue.guilty_pass
            self._folder.save()
            write_file(self._folder.issue_of(finding), issue.markdown)

    def _withdraw(self, finding: Finding, fate: Fate, reserves: list[Example]) -> None:
        """The finding's program did not fail again, and counts for what its last run gave."""
        tally = self._folder.tally_of(finding.command)
        if finding.count:  # else the hunt was killed before it counted the program
            tally.failed -= 1
            tally.add(fate, 1)
        if reserves:
            finding.count -= 1
            self._take_up(finding, reserves.pop(0))
            return
        finding.repeats = False
        unrepeated = max(finding.count - 1, 0)  # the reserves of a hunt that was interrupted
        tally.failed -= unrepeated
        tally.undecided += unrepeated
