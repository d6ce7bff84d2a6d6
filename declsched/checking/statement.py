"""Rule files and their statements as plain data, so that a run with a stored index loads no parser."""

from __future__ import annotations

from pathlib import PurePath
from typing import NamedTuple

Predicate = str  # its name and its arity, as in "uses/2"

FINDINGS = ("violation/2", "warning/2", "reported_as/2")
SCHEDULE = frozenset({"at/2", "position/3", "before/2", "laid_out/2"})
SHOWN = "_shown"


class Statement(NamedTuple):
    """A clause or an objective, with what a search has to know of it."""

    text: str  # as clingo prints it
    derives: tuple[Predicate, ...]
    reads: tuple[Predicate, ...]
    needs: tuple[Predicate, ...]  # it derives nothing if one of these is empty
    is_definite: bool  # it derives one atom, and makes no choice
    rule: str | None = None  # the name of the finding that it derives, where that is written out
    witness: str | None = None  # the function symbol of that finding's witness, if it has one
    weight: str | None = None  # of an objective, as it is written
    level: str | None = None
    negates: bool = False  # its arithmetic can give a negative number
    path: str = ""
    line: int = 0
    last_line: int = 0

    @property
    def place(self) -> str:
        return f"{PurePath(self.path).name}:{self.line}"


class RuleFile(NamedTuple):
    source: str
    scope: str | None  # None if it applies to every function
    inputs: list[Predicate]  # those that it declares `#defined`
    directives: str  # its `#defined` and `#show`
    statements: list[Statement]
