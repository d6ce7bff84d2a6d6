"""`verify --against`: a comparison in the terms of `verify`, where a function is valid or not."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from declsched.api.comparison import Comparison
from declsched.api.program import Program
from declsched.formats.pairing import UNRELATED
from declsched.ir.model import Outcome, Status
from declsched.report.results import FileReport
from declsched.support.errors import InputError


def against(
    earlier: Program, later: Program, checked: Sequence[Outcome]
) -> tuple[FileReport, InputError | None]:
    """Adds to what `verify` found. Code that cannot be related is an error, unless a fault is the better answer."""
    comparison = Comparison(earlier, later, is_rescheduling=True)
    # A fault in the schedule is reported as it is, and does not keep the two from being compared.
    found = comparison.outcomes(checked=[Outcome(each.status) for each in checked])
    outcomes = list(map(_joined, checked, found))
    report = comparison.report(outcomes, with_leftovers=False)
    causes: list[tuple[str, int | None]] = [
        (f"in function '{function.name}', {remark.message}", remark.line)
        for function, outcome in zip(report.functions, outcomes, strict=True)
        for remark in function.warnings
        if any(each.kind == UNRELATED and each.message == remark.message for each in outcome.warnings)
    ]
    causes += [(message, None) for _, message in comparison.leftovers()]
    if not causes or any(each.violations for each in outcomes):
        return report, None
    (cause, line), more = causes[0], f" (and {len(causes) - 1:,} more, which `declsched compare` lists)"
    message = f"this is not the same program as {earlier._name}: {cause}{more * (len(causes) > 1)}"
    return report, InputError(message, line, path=later._name)


def _joined(own: Outcome, found: Outcome) -> Outcome:
    violations = own.violations + found.violations
    new = [each for each in found.warnings if each not in own.warnings and not own.violations]
    is_skipped = any(each.kind == UNRELATED or each.rule == "skipped" for each in new)
    status = Status.INVALID if violations else Status.SKIPPED if is_skipped else own.status
    return replace(own, status=status, violations=violations, warnings=own.warnings + new)
