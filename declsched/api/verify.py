"""The rules that a schedule breaks."""

from __future__ import annotations

import os

from declsched.api import against as comparing
from declsched.api.arguments import Paths, Source, machine_in, program_of, rules_to_verify
from declsched.api.result import Result, judged
from declsched.checking import verify as verifying
from declsched.report.gate import Gate
from declsched.support.errors import InvalidSchedule


def verify(
    source: Source,
    *,
    against: Source | None = None,
    rules: Paths = (),
    machine: str | os.PathLike[str] | None = None,
    allow_undecided: bool = False,
    allow_unjudged: bool = False,
) -> Result:
    """Every rule that each function's schedule breaks. With `against`, also each illegal move since then."""
    program, gate = program_of(source), Gate(allow_undecided, allow_unjudged)
    functions = list(map(verifying.as_given, program._to_check(bool(rules))))
    (outcomes,) = verifying.once(functions, rules_to_verify(rules, machine_in(machine)))
    if against is None:
        return judged(program._report(outcomes), gate)
    report, error = comparing.against(program_of(against), program, outcomes)
    if error is not None:
        raise error
    return judged(report, gate)


def assert_valid(
    source: Source,
    *,
    against: Source | None = None,
    rules: Paths = (),
    allow_undecided: bool = False,
    allow_unjudged: bool = False,
) -> None:
    """For a compiler's own tests. It fails wherever `verify` is not `ok`, so also on what was not judged."""
    __tracebackhide__ = True
    result = verify(
        source, against=against, rules=rules, allow_undecided=allow_undecided, allow_unjudged=allow_unjudged
    )
    if not result.ok:
        raise InvalidSchedule(f"the schedule is not valid, or is not known to be\n{result}")
