"""Outcomes with their places in the file looked up. Every printed form is made from these."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from enum import IntEnum
from typing import TYPE_CHECKING

from declsched.formats.document import LEFT_OUT, Document
from declsched.ir.model import (
    UNJUDGED_MOVE,
    UNJUDGED_REWRITE,
    Cost,
    Outcome,
    Ref,
    Relation,
    Status,
    Violation,
)
from declsched.support.text import SourceLine

if TYPE_CHECKING:
    from declsched.ir.machine import Timings

WHOLE_FILE = "(the module)"  # stands in a report for what lies outside every function


class Exit(IntEnum):
    DONE = 0
    FAULTS_FOUND = 1
    BAD_INPUT = 2
    NO_ANSWER = 3  # time ran out, or something is undecided or was not judged
    OUR_FAULT = 70


_EXITS = {
    Status.INVALID: Exit.FAULTS_FOUND,
    Status.INFEASIBLE: Exit.FAULTS_FOUND,
    Status.UNKNOWN: Exit.NO_ANSWER,
}


@dataclass(frozen=True, slots=True)
class Remark:
    """A violation, a warning, an edit, or a note on one of them."""

    name: str  # the rule, or the kind of edit; empty for a note
    message: str
    line: int | None = None
    excerpt: str = ""
    notes: tuple[Remark, ...] = ()
    source: SourceLine | None = None  # where the IR's debug information names one
    bytes: range | None = None  # in a binary
    path: str | None = None  # for a note that points into the earlier of two files
    is_gap: bool = False  # a warning that a part of the file was not read
    is_known: bool = False  # the report of --known lists it


@dataclass(frozen=True, slots=True)
class FunctionReport:
    name: str
    status: Status
    violations: list[Remark]
    warnings: list[Remark]
    cost: dict[str, Cost]
    edits: list[Remark]
    advice: str | None
    verdict: Relation | None = None  # where two versions were compared
    cycles: Timings | None = None  # under that objective
    shown: Sequence[str] = ()  # by a user's rules

    @property
    def doubt(self) -> str | None:
        """The rule under which it is undecided."""
        names = (warning.name for warning in self.warnings if self.verdict is Relation.UNDECIDED)
        return next((name for name in names if name in (UNJUDGED_MOVE, UNJUDGED_REWRITE)), None)

    @property
    def is_skipped(self) -> bool:
        """One that is the same in two versions needs no reader."""
        if self.status is Status.SKIPPED:
            return True
        return self.verdict is Relation.UNDECIDED and any(
            remark.name == "skipped" for remark in self.warnings
        )

    @property
    def is_known(self) -> bool:
        """Whether it has findings, and --known lists all of them that bear on the exit status."""
        findings = self.warnings
        if self.violations:
            findings = self.violations + [warning for warning in self.warnings if warning.is_gap]
        return bool(findings) and all(remark.is_known for remark in findings)


@dataclass(slots=True)
class FileReport:
    path: str
    format: str | None = None
    error: str | None = None
    functions: list[FunctionReport] = field(default_factory=list)
    pass_name: str | None = None  # in a log: the pass that made this version

    def exit(self, strict: bool) -> Exit:
        """For a command that writes or draws a result. gate.py has the status of one that judges."""
        if self.error is not None:
            return Exit.BAD_INPUT
        exits = [_EXITS.get(function.status, Exit.DONE) for function in self.functions]
        warned = strict and any(function.warnings for function in self.functions)
        return max([*exits, Exit.FAULTS_FOUND if warned else Exit.DONE])


def gaps_report(path: str, gaps: list[Remark], verdict: Relation | None = None) -> FileReport:
    """What could not be judged, and belongs to no function."""
    return FileReport(
        path, functions=[FunctionReport(WHOLE_FILE, Status.SKIPPED, [], gaps, {}, [], None, verdict)]
    )


def function_report(
    document: Document, index: int, outcome: Outcome, earlier: tuple[Document, int, str] | None = None
) -> FunctionReport:
    """`earlier` is the version that it was compared with: the document, the function's index there, the path."""

    def remark(name: str, message: str, subject: Ref | None, notes: Iterable[Remark] = ()) -> Remark:
        place, path = None, None
        if subject is not None and not subject.kind.startswith("earlier"):
            place = document.locate(index, subject)
        elif subject is not None and earlier is not None:
            other, old, path = earlier
            place = other.locate(
                old, subject._replace(kind="node" if subject.kind == "earlier" else "function")
            )
        if place is None:
            return Remark(name, message, notes=tuple(notes))
        listed = tuple(notes)
        # A pass may drop the location of what it moves. The first note then points at its earlier self.
        source = place.source or next((note.source for note in listed[:1] if note.path is not None), None)
        return Remark(name, message, place.line, place.excerpt, listed, source, place.bytes, path)

    def remarks(violations: list[Violation]) -> list[Remark]:
        whole = Ref("function", index)
        found = []
        for violation in violations:
            notes = [remark("", *note) for note in violation.notes]
            placed = remark(violation.rule, violation.message, violation.subject or whole, notes)
            found.append(replace(placed, is_gap=True) if violation.kind == LEFT_OUT else placed)
        return sorted(found, key=lambda placed: placed.line or 0)

    return FunctionReport(
        document.outlines[index].name,
        outcome.status,
        remarks(outcome.violations),
        remarks([*document.warnings(index), *outcome.warnings]),
        outcome.cost,
        [remark(*edit) for edit in outcome.edits],
        outcome.advice,
        outcome.verdict,
        outcome.cycles,
        outcome.shown,
    )
