"""`verify --against`: a comparison in the terms of `verify`, where a function is valid or not."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from declsched.api.comparison import Comparison
from declsched.api.program import Program
from declsched.ir.model import UNRELATED, Outcome, Status
from declsched.report.results import FileReport
from declsched.support.errors import InputError


def against(
    earlier: Program, later: Program, checked: Sequence[Outcome]
) -> tuple[FileReport, InputError | None]:
    """Adds to what `verify` found. Code that cannot be related is an error, unless a fault is the better answer."""
    comparison = Comparison(earlier, later, is_rescheduling=True)
    # A fault in the schedule is reported as it is, and does not keep the two from being compared.
    found = comparison.outcomes(checked=[Outcome(outcome.status) for outcome in checked])
    outcomes = list(map(_joined, checked, found))
    report = comparison.report(outcomes, with_leftovers=False)
    causes: list[tuple[str, int | None]] = []  # each with its line
    for function, outcome in zip(report.functions, outcomes, strict=True):
        unrelated = {warning.message for warning in outcome.warnings if warning.kind == UNRELATED}
        for remark in function.warnings:
            if remark.message in unrelated:
                causes.append((f"in function '{function.name}', {remark.message}", remark.line))
    causes += [(message, None) for _, message in comparison.leftovers()]
    if not causes or any(outcome.violations for outcome in outcomes):
        return report, None
    cause, line = causes[0]
    if len(causes) > 1:
        cause += f" (and {len(causes) - 1:,} more, which `declsched compare` lists)"
    return report, InputError(
        f"this is not the same program as {earlier._name}: {cause}", line, path=later._name
    )


def _joined(own: Outcome, found: Outcome) -> Outcome:
    violations = own.violations + found.violations
    new = [] if own.violations else [warning for warning in found.warnings if warning not in own.warnings]
    status = own.status
    if violations:
        status = Status.INVALID
    elif any(warning.kind == UNRELATED or warning.rule == "skipped" for warning in new):
        status = Status.SKIPPED
    return replace(own, status=status, violations=violations, warnings=own.warnings + new)
