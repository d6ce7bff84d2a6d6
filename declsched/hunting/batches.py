"""What a worker does for a hunt: it makes a run of programs, and tries every command on each."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from declsched.generators.programs import Series, programs, simplest
from declsched.hunting.reducer import Case
from declsched.hunting.signatures import HANG
from declsched.hunting.trials import Command, Fate, ToolTrial, ToolVerdict, run, trial, try_one, verdicts_on
from declsched.support.commands import Ran
from declsched.support.processes import Stop

PROBES = 8  # programs that a command may fail on before it has to work on one
SECONDS_IN_A_BATCH = 2


class Batch(NamedTuple):
    series: Series
    numbers: range
    commands: Sequence[Command]


class Example(NamedTuple):
    """A program on which a command failed."""

    program: int
    case: Case
    verdict: ToolVerdict


class BatchResult(NamedTuple):
    """Commands go by their text."""

    numbers: range  # of the programs that were tried
    fates: Counter[tuple[str, Fate]]
    failures: list[Example]
    refusals: dict[str, ToolVerdict]  # the first of each command
    mishaps: dict[str, str]  # likewise
    seconds: float


def searched(batch: Batch) -> BatchResult:
    """It tries the first program, and the others unless slow runs use up its time."""
    start, format = time.monotonic(), batch.series.format
    texts = dict(zip(batch.numbers, programs(batch.series, batch.numbers), strict=True))
    numbers, trials, runs = list[int](), list[ToolTrial](), list[Ran]()
    has_hung: set[str] = set()
    for number, text in texts.items():
        first = trial(batch.commands[0], format, text)
        for command in batch.commands:
            attempt = first._replace(command=command)
            ran = run(attempt)
            if ran.stopped is Stop.TIMEOUT and command.text not in has_hung:
                has_hung.add(command.text)
                ran = run(attempt)  # the machine may have stalled
            numbers.append(number)
            trials.append(attempt)
            runs.append(ran)
        if sum(ran.seconds for ran in runs) > 2 * SECONDS_IN_A_BATCH:
            break
    verdicts = verdicts_on(trials, runs)
    tried = range(batch.numbers.start, numbers[-1] + 1)
    found = BatchResult(tried, Counter(), [], {}, {}, time.monotonic() - start)
    for number, attempt, verdict in zip(numbers, trials, verdicts, strict=True):
        command = attempt.command
        found.fates[command.text, verdict.fate] += 1
        if verdict.fate is Fate.REFUSED:
            found.refusals.setdefault(command.text, verdict)
        elif verdict.mishap:
            found.mishaps.setdefault(command.text, f"program {number}: {verdict.mishap}")
        elif verdict.signature is not None:
            case = Case(command, format, texts[number], verdict.signature)
            found.failures.append(Example(number, case, verdict))
    return found


def probed(job: tuple[Series, Command]) -> ToolVerdict:
    """What the command makes of the simplest program, or if it gives no output for that, of one of a few more."""
    series, command = job
    first = try_one(trial(command, series.format, simplest(series)))
    if first.has_output:
        return first
    count = 1 if first.signature == HANG else PROBES
    for text in programs(series, range(count)):
        verdict = try_one(trial(command, series.format, text))
        if verdict.has_output:
            return verdict
    return first
