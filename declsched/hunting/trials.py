"""Runs commands on programs, and judges what comes out. The rules take many at once for little more than one.

An output is read, checked against the rules, and then compared with its input. The first of these steps that fails
gives the failure its signature. An output that equals its input passes at once, and equal pairs are judged once.
"""

from __future__ import annotations

from collections.abc import Sequence
from enum import StrEnum
from functools import cache
from itertools import islice
from typing import NamedTuple

from declsched.api.comparison import Comparison
from declsched.api.program import Program, load
from declsched.checking.verify import as_given, verify
from declsched.formats.workbench import workbench_for
from declsched.hunting.signatures import (
    FailureKind,
    FailureSignature,
    FunctionFailure,
    failures_of,
    generalised,
    of_ending,
    of_violation,
)
from declsched.ir.model import Outcome
from declsched.support import commands
from declsched.support.commands import Ran
from declsched.support.errors import InputError

UNREADABLE = "unreadable"


class Command(NamedTuple):
    text: str
    words: tuple[str, ...]
    seconds: float
    mebibytes: int
    needs_supervisor: bool = False  # a hunt's workers are supervisors already


class ToolTrial(NamedTuple):
    command: Command
    format: str
    sent: bytes


class Fate(StrEnum):
    PASSED = "passed"
    UNDECIDED = "undecided"  # the output is valid, and nothing shows that it computes something else
    REFUSED = "refused"
    FAILED = "failed"


class Assessment(NamedTuple):
    fate: Fate
    signature: FailureSignature | None = None
    cause: str = ""
    mishap: str = ""
    doubts: tuple[FunctionFailure, ...] = ()


class ToolVerdict(NamedTuple):
    ran: Ran
    fate: Fate
    signature: FailureSignature | None = None
    cause: str = ""  # why the output cannot be read
    mishap: str = ""  # a fault of ours that left it undecided
    doubts: tuple[FunctionFailure, ...] = ()  # the functions that are undecided

    @property
    def has_output(self) -> bool:
        """One that can be judged."""
        return self.ran.ok and not self.cause

    @property
    def complaint(self) -> str:
        """For a verdict without an output: the rest of a sentence that begins with "the command"."""
        return f"wrote no schedule that can be read: {self.cause}" if self.cause else self.ran.ending


def trial(command: Command, format: str, data: bytes) -> ToolTrial:
    return ToolTrial(command, format, workbench_for(format).as_sent(data))


def try_one(trial: ToolTrial) -> ToolVerdict:
    return try_all([trial])[0]


def try_all(trials: Sequence[ToolTrial]) -> list[ToolVerdict]:
    """Each program has to be valid."""
    return verdicts_on(trials, list(map(run, trials)))


def verdicts_on(trials: Sequence[ToolTrial], runs: Sequence[Ran]) -> list[ToolVerdict]:
    # Passes often agree, most of all on changing nothing.
    sent = [trial.sent for trial in trials]
    pairs = dict.fromkeys((data, ran.output) for data, ran in zip(sent, runs, strict=True) if ran.ok)
    judged = dict(zip(pairs, judge_all(list(pairs)), strict=True))
    verdicts = []
    for data, ran in zip(sent, runs, strict=True):
        if ran.ok:
            verdicts.append(ToolVerdict(ran, *judged[data, ran.output]))
        else:
            signature = of_ending(ran)
            verdicts.append(ToolVerdict(ran, Fate.FAILED if signature else Fate.REFUSED, signature))
    return verdicts


def run(trial: ToolTrial) -> Ran:
    command, suffix = trial.command, workbench_for(trial.format).sent_suffix
    launch = commands.run_supervised if command.needs_supervisor else commands.run
    return launch(command.words, trial.sent, command.seconds, command.mebibytes, (suffix, suffix))


def verified(programs: Sequence[Program]) -> list[list[Outcome]]:
    outcomes = iter(verify([function for program in programs for function in program._functions]))
    return [list(islice(outcomes, len(program._functions))) for program in programs]


def judge_all(pairs: list[tuple[bytes, bytes]]) -> list[Assessment]:
    """Each pair is a valid program as it was sent, and what came back."""
    judged: dict[int, Assessment] = {}
    outputs: dict[int, Program] = {}
    for index, (sent, output) in enumerate(pairs):
        try:
            program = load(output)
            for function in program._functions:
                as_given(function)
        except InputError as error:
            signature = FailureSignature(FailureKind.INVALID, UNREADABLE, generalised(error.cause))
            judged[index] = Assessment(Fate.FAILED, signature, error.cause)
            continue
        if output == sent:
            judged[index] = Assessment(Fate.PASSED)
        else:
            outputs[index] = program
    given = cache(load)
    for (index, program), outcomes in zip(outputs.items(), verified(list(outputs.values())), strict=True):
        sent, _ = pairs[index]
        if broken := _signature(FailureKind.INVALID, outcomes):
            judged[index] = Assessment(Fate.FAILED, broken)
        else:
            judged[index] = _compared(given(sent), program, outcomes)
    return [judged[index] for index in range(len(pairs))]


def _compared(given: Program, output: Program, checked: list[Outcome]) -> Assessment:
    try:
        comparison = Comparison(given, output)
        outcomes = comparison.outcomes(checked=checked)
        has_leftovers = any(comparison.leftovers())
    except InputError:  # another format, or a problem that came with no schedule
        return Assessment(Fate.UNDECIDED)
    except Exception as error:  # a hunt that stopped here could never get past this program
        return Assessment(Fate.UNDECIDED, mishap=f"{type(error).__name__}: {error}")
    if broken := _signature(FailureKind.WRONG, outcomes):
        return Assessment(Fate.FAILED, broken)
    doubts = tuple(failures_of(output._functions, outcomes))
    return Assessment(Fate.UNDECIDED if doubts or has_leftovers else Fate.PASSED, doubts=doubts)


def _signature(kind: FailureKind, outcomes: list[Outcome]) -> FailureSignature | None:
    """One fault often breaks several rules. The first by name does not change as a case shrinks."""
    signatures = []
    for outcome in outcomes:
        for violation in outcome.violations:
            signatures.append(of_violation(kind, violation))
    return min(signatures, default=None)
