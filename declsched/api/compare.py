"""Whether a later version of a program does what an earlier one did."""

from __future__ import annotations

from collections.abc import Iterable

from declsched.api.arguments import Source, program_of
from declsched.api.comparison import Comparison
from declsched.api.result import Result, judged
from declsched.checking import rulebook
from declsched.report.gate import Gate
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
) -> Result:
    """A verdict for each function of `after`: unchanged, proved, wrong or undecided.

    With `cross_check`, a witness is searched for after each proof too. Finding one raises `InternalError`.
    """
    ignored = known_rules(ignore)
    comparison = Comparison(program_of(before), program_of(after), cross_check=cross_check)
    outcomes = comparison.outcomes(ignored)
    return judged(comparison.report(outcomes), Gate(allow_undecided, allow_unjudged), outcomes)


def known_rules(names: Iterable[str]) -> frozenset[str]:
    """A misspelt name would ignore nothing, and say nothing."""
    listed = [names] if isinstance(names, str) else list(names)
    for name in listed:
        if name not in rulebook.rules():
            hint = suggestion(str(name), rulebook.rules()) or "; `declsched rules` lists them"
            raise InputError(f"there is no rule '{name}' to ignore{hint}")
    return frozenset(listed)
