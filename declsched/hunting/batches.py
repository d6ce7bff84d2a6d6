"""What a worker does for a hunt: it makes a run of programs, and tries every command on each."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from declsched.generators.programs import Series, programs, simplest
from declsched.hunting.reducer import Case
from declsched.hunting.signatures import HANG, FailureSignature
from declsched.hunting.trials import Command, Fate, ToolTrial, ToolVerdict, run, trial, try_all, verdicts_on
from declsched.support.commands import Ran
from declsched.support.processes import Stop

PROBES = 8  # programs that a command may fail on before it has to work on one
SECONDS_IN_A_BATCH = 2


class Batch(NamedTuple):
    series: Series
    numbers: range
    commands: Sequence[Command]


class Example(NamedTuple):
    program: int
    case: Case
    verdict: ToolVerdict


class Yield(NamedTuple):
    numbers: range
    fates: Counter[tuple[str, Fate]]
    counts: Counter[tuple[str, FailureSignature]]
    examples: dict[tuple[str, FailureSignature], Example]
    refusals: dict[str, ToolVerdict]
    mishaps: dict[str, str]
    seconds: float


def searched(batch: Batch) -> Yield:
    """It tries the first program, and the others unless slow runs use up its time."""
    start, format = time.monotonic(), batch.series.format
    texts = dict(zip(batch.numbers, programs(batch.series, batch.numbers), strict=True))
    tried, runs, hung = list[tuple[int, ToolTrial]](), list[Ran](), set[str]()
    for number, text in texts.items():
        first = trial(batch.commands[0], format, text)
        for command in batch.commands:
            tried.append((number, first._replace(command=command)))
            runs.append(run(tried[-1][1]))
            if runs[-1].stopped is Stop.TIMEOUT and command.text not in hung:
                hung.add(command.text)
                runs[-1] = run(tried[-1][1])  # the machine may have stalled
        if sum(each.seconds for each in runs) > 2 * SECONDS_IN_A_BATCH:
            break
    verdicts, numbers = (
        verdicts_on([each for _, each in tried], runs),
        range(batch.numbers.start, tried[-1][0] + 1),
    )
    found = Yield(numbers, Counter(), Counter(), {}, {}, {}, time.monotonic() - start)
    for (number, (command, _, _)), verdict in zip(tried, verdicts, strict=True):
        found.fates[command.text, verdict.fate] += 1
        if verdict.fate is Fate.REFUSED:
            found.refusals.setdefault(command.text, verdict)
        elif verdict.mishap:
            found.mishaps.setdefault(command.text, f"program {number}: {verdict.mishap}")
        elif verdict.signature is not None:
            found.counts[command.text, verdict.signature] += 1
            case = Case(command, format, texts[number], verdict.signature)
            found.examples.setdefault((command.text, verdict.signature), Example(number, case, verdict))
    return found


def probed(job: tuple[Series, Command]) -> ToolVerdict:
    """What the command makes of the simplest program, or if it gives no output for that, of one of a few more."""
    series, command = job
    (first,) = try_all([trial(command, series.format, simplest(series))])
    count = 0 if first.has_output else 1 if first.signature == HANG else PROBES
    others = (try_all([trial(command, series.format, text)])[0] for text in programs(series, range(count)))
    return next((each for each in others if each.has_output), first)
