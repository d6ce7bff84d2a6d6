"""What a public call returns."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial

from declsched.api.program import Program
from declsched.checking import verify as verifying
from declsched.ir.model import Function, Outcome
from declsched.report.gate import NOTHING_JUDGED, Gate
from declsched.report.results import Exit, FileReport, FunctionReport
from declsched.report.terminal import Terminal
from declsched.support.errors import InternalError, InvalidSchedule
from declsched.support.files import write_file


@dataclass(frozen=True, slots=True)
class Result:
    """What a call found, function by function. `str()` gives the diagnostics that the command line prints."""

    _report: FileReport
    _write: Callable[[], bytes] | None = field(default=None, repr=False)
    _outcomes: Sequence[Outcome] = field(default=(), repr=False)
    _gate: Gate | None = field(default=None, repr=False)  # of a call that judges

    @property
    def functions(self) -> list[FunctionReport]:
        return self._report.functions

    @property
    def ok(self) -> bool:
        """Whether the command line would exit with 0."""
        status = self._report.exit(strict=False) if self._gate is None else self._gate.status
        return status is Exit.DONE

    def to_bytes(self) -> bytes:
        """The result of `solve` or `repair`, in the input's own form."""
        if self._write is None or not self.ok:
            raise InvalidSchedule(f"there is no schedule to write\n{self}")
        return self._write()

    def write(self, path: str | os.PathLike[str]) -> None:
        """Replaces the file whole, or not at all."""
        write_file(path, self.to_bytes())

    def __str__(self) -> str:
        terminal = Terminal()
        if self._gate is not None and not self.functions:
            return terminal.error(f"{self._report.path}: {NOTHING_JUDGED}")
        if any(function.verdict for function in self.functions):
            return "\n".join([*terminal.verdicts(self._report), terminal.tally([self._report])])
        return "\n".join([*terminal.diagnostics(self._report), *terminal.changes(self._report)])


def judged(report: FileReport, gate: Gate, outcomes: Sequence[Outcome] = ()) -> Result:
    gate.expect([report.path])
    (marked,) = gate.count([report])
    return Result(marked, None, outcomes, gate)


def rewritten(program: Program, outcomes: list[Outcome]) -> Result:
    pairs = zip(program._chosen, outcomes, strict=True)
    results = {index: outcome.result for index, outcome in pairs if outcome.result}
    return Result(program._report(outcomes), partial(_written, program, results), outcomes)


def _written(program: Program, results: dict[int, Function]) -> bytes:
    for verdict in verifying.verify(program._document.as_written(results)):
        if verdict.violations:
            raise InternalError(f"the rules reject the schedule as written: {verdict.violations[0].message}")
    return program._document.write(results)
