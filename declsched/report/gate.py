"""The exit status of the commands that can gate a build: `verify`, `compare`, `hunt` and `bench --fail-on`.

Each command counts what came of its work in a `Gate`, and `Gate.status` is the one rule: 0 only if all was judged.
docs/commands.md states it.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from declsched.ir.model import UNJUDGED_MOVE, UNJUDGED_REWRITE, Status
from declsched.report.results import Exit, FileReport, FunctionReport

if TYPE_CHECKING:
    from declsched.report.known import KnownFindings

NOTHING_JUDGED = "nothing in it can be judged"
_IDLE_RULE = "unknown-predicate"  # a rule of the user's reads what is never true, so it judges nothing
_UNDECIDED_RULES = {UNJUDGED_MOVE, UNJUDGED_REWRITE}  # `verify --against` gives one in place of the verdict


@dataclass(slots=True)
class Gate:
    allow_undecided: bool = False
    allow_unjudged: bool = False
    strict: bool = False  # a warning is a fault
    known: KnownFindings | None = None

    unusable: int = 0  # inputs that cannot be read, and commands that cannot be run
    judged: int = 0  # functions or runs that were judged, with any verdict
    faults: int = 0
    undecided: int = 0  # tried, and neither proved nor shown to be wrong
    unjudged: int = 0  # asked for, and never tried

    @property
    def status(self) -> Exit:
        if self.unusable or self.has_judged_nothing:
            return Exit.BAD_INPUT
        if self.faults:
            return Exit.FAULTS_FOUND
        if self.has_open_gaps or (self.undecided and not self.allow_undecided):
            return Exit.NO_ANSWER
        return Exit.DONE

    @property
    def has_judged_nothing(self) -> bool:
        return not (self.judged or self.unusable)

    @property
    def has_open_gaps(self) -> bool:
        return self.unjudged > 0 and not self.allow_unjudged

    def expect(self, paths: Iterable[str]) -> None:
        """Takes all files of the run, before any is counted."""
        if self.known is not None:
            self.known.pair_with(paths)

    def count(self, reports: Iterable[FileReport]) -> list[FileReport]:
        """Gives them back, with the known findings marked."""
        marked = list(reports if self.known is None else map(self.known.marked, reports))
        for report in marked:
            self.unusable += report.error is not None
            for function in report.functions:
                self._count_function(function)
        return marked

    def _count_function(self, function: FunctionReport) -> None:
        if function.is_known:
            self.judged += not function.is_skipped
            return
        rules = {warning.name for warning in function.warnings}
        if function.is_skipped:
            self.unjudged += 1
            self.faults += self.strict and not self.allow_unjudged
            return
        self.judged += 1
        if _IDLE_RULE in rules or any(warning.is_gap for warning in function.warnings):
            self.unjudged += 1
        if function.status is Status.INVALID or (self.strict and rules):
            self.faults += 1
        elif function.status is Status.UNKNOWN or (function.verdict is None and rules & _UNDECIDED_RULES):
            self.undecided += 1
