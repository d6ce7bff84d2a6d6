"""Whether a later version of a program does what an earlier one did."""

from __future__ import annotations

import math
import os
from collections.abc import Iterable

from declsched.api.arguments import Source, program_of
from declsched.api.comparison import Comparison
from declsched.api.result import Result, judged
from declsched.checking import rulebook
from declsched.report.gate import Gate
from declsched.report.known import KnownFindings
from declsched.support.errors import InputError
from declsched.support.text import suggestion


def compare(
    before: Source,
    after: Source,
    *,
    ignore: Iterable[str] = (),
    cross_check: bool = False,
    allow_undecided: bool = False,
    allow_unjudged: bool = False,
    known: str | os.PathLike[str] | None = None,
    time_limit: float | None = None,
    jobs: int = 1,
) -> Result:
    """A verdict for each function of `after`: unchanged, proved, wrong or undecided.

    With `cross_check`, a witness is searched for after each proof too. Finding one raises `InternalError`.
    `known` is an earlier JSON report, whose findings do not count. `time_limit` is in seconds, for each function.
    """
    ignored = known_rules(ignore)
    if time_limit is not None and not 0 < time_limit < math.inf:
        raise InputError("the time limit has to be a number of seconds above 0")
    gate = Gate(allow_undecided, allow_unjudged, known=None if known is None else KnownFindings(known))
    comparison = Comparison(
        program_of(before), program_of(after), cross_check=cross_check, time_limit=time_limit, jobs=jobs
    )
    outcomes = comparison.outcomes(ignored)
    return judged(comparison.report(outcomes), gate, outcomes)


def known_rules(names: Iterable[str]) -> frozenset[str]:
    """A misspelt name would ignore nothing, and say nothing."""
    listed = [names] if isinstance(names, str) else list(names)
    for name in listed:
        if name not in rulebook.rules():
            hint = suggestion(str(name), rulebook.rules()) or "; `declsched rules` lists them"
            raise InputError(f"there is no rule '{name}' to ignore{hint}")
    return frozenset(listed)
