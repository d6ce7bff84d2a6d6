"""What tells one failure from another. Two signatures may have one cause, and one signature two."""

from __future__ import annotations

import re
import signal
from collections.abc import Sequence
from enum import StrEnum
from typing import NamedTuple

from declsched.api.program import Program, load
from declsched.checking import rulebook
from declsched.ir.model import UNJUDGED_MOVE, Function, Outcome, Relation, Violation
from declsched.support.commands import Ran
from declsched.support.processes import Stop

_LONGEST_DETAIL = 120
_OWN_FAULT = 70  # EX_SOFTWARE
_SHELL_SIGNAL_BASE = 128  # a shell adds this to the number of the signal that ended its command
_PYTHON = re.compile(
    r'Traceback \(most recent call last\):.*File "(?:[^"\n]*[/\\])?([^"\n]*)", line (\d+)[^\n]*\n(?: [^\n]*\n)*([\w.]+)',
    re.DOTALL,
)
_RUST = re.compile(r"panicked at (?:'.*', )?(\S+:\d+)")
# What a program says when it has caught itself out, whatever status it then exits with.
_CONFESSION = re.compile(
    r"Assertion .* failed|Assertion failed.*|LLVM ERROR: .*|UNREACHABLE executed.*|ERROR: \w+Sanitizer: [\w-]+"
    r"|internal compiler error.*|what\(\): .*|terminate called .*|^panic: .*|Exception in thread .*|Check failed.*",
    re.MULTILINE,
)
_RUNNING_PASS = re.compile(r"""Running pass (["']).*?\1""")  # in LLVM's stack dumps
_PARTICULARS = re.compile(r"[%@][-\w$.]+|0x[0-9a-fA-F]+|\b[a-z]?\d+\b")
_FIELD, _LETTERS = re.compile(r"\{\w+\}"), "XYZWVUTS"
# Each of these clauses only says more about where the fault of another one begins. That may change as a case shrinks.
_SAME_FAULT = {
    "rewritten": "went_astray",
    "misleads": "went_astray",
    "made_undefined": "went_undefined",
    "other_invocations": "regated_convergent",
}


class FailureKind(StrEnum):
    INVALID = "invalid"
    WRONG = "wrong"
    CRASH = "crash"
    HANG = "hang"
    UNDECIDED = "undecided"  # no failure to a hunt, but `reduce` can keep it


class FailureSignature(NamedTuple):
    kind: FailureKind
    rule: str
    detail: str = ""  # the name of the rule's clause, or the tool's last words. Folders store it

    def __str__(self) -> str:
        head = f"{self.kind} [{self.rule}]"
        return f"{head} {self.explanation}" if self.detail else head

    @property
    def explanation(self) -> str:
        """The clause's message, with a letter for each node and block that it names."""
        has_clause = self.kind in (FailureKind.INVALID, FailureKind.WRONG)
        message = rulebook.message_of(self.detail.replace(" ", "_")) if has_clause else None
        if message is None:
            return self.detail
        letters = dict(zip(dict.fromkeys(_FIELD.findall(message)), _LETTERS, strict=False))
        return _FIELD.sub(lambda field: letters[field[0]], message)


HANG = FailureSignature(FailureKind.HANG, "time-limit")


def of_violation(kind: FailureKind, violation: Violation) -> FailureSignature:
    clause = _SAME_FAULT.get(violation.kind, violation.kind)
    return FailureSignature(kind, violation.rule, clause.replace("_", " "))


class FunctionFailure(NamedTuple):
    function: str
    signature: FailureSignature


def failures_of(functions: Sequence[Function], outcomes: Sequence[Outcome]) -> list[FunctionFailure]:
    """One for each function that `compare` has found wrong or undecided."""
    failures = []
    for function, outcome in zip(functions, outcomes, strict=True):
        if outcome.verdict is Relation.WRONG:
            signature = min(of_violation(FailureKind.WRONG, violation) for violation in outcome.violations)
            failures.append(FunctionFailure(function.name, signature))
        elif outcome.verdict is Relation.UNDECIDED:
            doubt, *_ = outcome.warnings
            signature = FailureSignature(
                FailureKind.UNDECIDED, doubt.rule, doubt.cause or generalised(doubt.message)
            )
            failures.append(FunctionFailure(function.name, signature))
    return failures


def gravest(
    failures: Sequence[FunctionFailure], program: Program, name: str | None
) -> FunctionFailure | None:
    """What is wrong comes first, and then a move that may be. `name` leaves only that function of the program."""
    if name is not None:
        chosen = load(program.to_bytes(), format=program.format, function=name, name=program._name)._functions
        failures = [
            failure for failure in failures if any(failure.function == function.name for function in chosen)
        ]

    def rank(failure: FunctionFailure) -> tuple[bool, bool]:
        return failure.signature.kind is not FailureKind.WRONG, failure.signature.rule != UNJUDGED_MOVE

    return min(failures, key=rank, default=None)


def generalised(message: str) -> str:
    """Without the names and numbers that change from one program to the next."""
    return " ".join(_PARTICULARS.sub("_", message).split())[:_LONGEST_DETAIL]


def of_ending(ran: Ran) -> FailureSignature | None:
    """For a command that did not succeed. None if it refused its input in good order."""
    if ran.stopped is not None:
        return HANG if ran.stopped is Stop.TIMEOUT else FailureSignature(FailureKind.CRASH, "memory-limit")
    number = -ran.status if ran.status < 0 else ran.status - _SHELL_SIGNAL_BASE
    words = _last_words(ran.errors)
    if number in list(signal.Signals):
        passes = [found[0] for found in _RUNNING_PASS.finditer(ran.errors)]
        return FailureSignature(
            FailureKind.CRASH, signal.Signals(number).name, words or "".join(passes[-1:])[:_LONGEST_DETAIL]
        )
    if words or ran.status < 0 or ran.status == _OWN_FAULT:
        return FailureSignature(FailureKind.CRASH, f"exit-{ran.status}", words)
    return None


def _last_words(errors: str) -> str:
    if found := _PYTHON.search(errors):
        return f"{found[3]} at {found[1]}:{found[2]}"[:_LONGEST_DETAIL]
    if found := _RUST.search(errors):
        return f"panic at {found[1]}"[:_LONGEST_DETAIL]
    return generalised(found[0]) if (found := _CONFESSION.search(errors)) else ""
