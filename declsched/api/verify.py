"""The rules that a schedule breaks."""

from __future__ import annotations

from declsched.api import against as comparing
from declsched.api.arguments import Paths, Source, program_of, rules_in
from declsched.api.result import Result
from declsched.checking import verify as verifying
from declsched.ir.model import Status
from declsched.support.errors import InvalidSchedule


def verify(source: Source, *, against: Source | None = None, rules: Paths = ()) -> Result:
    """Every rule that each function's schedule breaks. With `against`, also each illegal move since then."""
    program = program_of(source)
    outcomes = verifying.verify(list(map(verifying.as_given, program._functions)), rules=rules_in(rules))
    if against is None:
        return Result(program._report(outcomes))
    report, error = comparing.against(program_of(against), program, outcomes)
    if error is not None:
        raise error
    return Result(report)


def assert_valid(source: Source, *, against: Source | None = None, rules: Paths = ()) -> None:
    """For a compiler's own tests. A function that was skipped fails too, as nothing is known of it."""
    __tracebackhide__ = True
    result = verify(source, against=against, rules=rules)
    if any(function.status is not Status.VALID for function in result.functions):
        raise InvalidSchedule(f"the schedule is not valid\n{result}")
