"""Checks given schedules."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from declsched.analysis.flow import Flow
from declsched.checking.checker import check
from declsched.checking.user_rules import UserRules
from declsched.ir.model import Function, Outcome, Schedule, Status
from declsched.support.errors import InputError


def as_given(function: Function) -> Function:
    """The function with the schedule that there is to check."""
    if function.schedule is not None or function.skipped:
        return function
    if function.nodes:
        raise InputError(f"function '{function.name}' has no schedule to check; `declsched solve` makes one")
    return replace(
        function, schedule=Schedule([[] for _ in function.blocks], list(range(len(function.blocks))))
    )


def verify(
    functions: Sequence[Function], flows: Sequence[Flow] = (), rules: UserRules | None = None
) -> list[Outcome]:
    """A function with no schedule has nothing wrong with it yet: its outcome is `unknown`."""
    pairs = list(zip(functions, flows or map(Flow, functions), strict=True))
    verdicts = iter(check([(function, flow) for function, flow in pairs if function.schedule is not None]))
    outcomes = []
    for function, flow in pairs:
        if function.skipped:
            outcomes.append(Outcome(Status.SKIPPED, warnings=[function.skipped]))
        elif function.schedule is None:
            outcomes.append(Outcome(Status.UNKNOWN))
        else:
            verdict = next(verdicts)
            if rules:
                from declsched.checking.user_check import user_violations

                verdict.violations += user_violations(rules, function, flow)
            status = Status.INVALID if verdict.violations else Status.VALID
            outcomes.append(Outcome(status, verdict.violations, verdict.warnings))
    for outcome in outcomes[:1]:
        outcome.warnings += rules.warnings if rules else []
    return outcomes


def once(functions: Sequence[Function], rules: UserRules) -> Iterator[list[Outcome]]:
    """As a task for the workers."""
    outcomes = verify(functions, rules=rules)
    for function, outcome in zip(functions, outcomes, strict=True):
        if rules.shown and not function.skipped:
            from declsched.checking.user_check import shown_atoms

            outcome.shown = shown_atoms(rules, function, Flow(function))
    yield outcomes
