"""What a search asks of a solver."""

from __future__ import annotations

import math
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from declsched.engines.clauses import Clauses
from declsched.engines.facts import Facts
from declsched.engines.s_expressions import Form
from declsched.support.errors import OutOfTime

Atoms = dict[str, list[tuple[int, ...]]]


@dataclass(frozen=True, slots=True)
class Deadline:
    moment: float = math.inf

    @staticmethod
    def after(seconds: float | None) -> Deadline:
        return Deadline(math.inf if seconds is None else time.monotonic() + seconds)

    @property
    def seconds_left(self) -> float:
        return self.moment - time.monotonic()

    def enforce(self) -> None:
        if self.seconds_left <= 0:
            raise OutOfTime


class Answer(NamedTuple):
    atoms: Atoms  # what the encoding shows, by predicate
    proved: bool  # False if the deadline came before the proof that nothing is better
    costs: dict[int, int]  # by level, leaving out those that cost nothing
    slack: Mapping[
        int, int
    ] = {}  # without a proof: by how much the first level could still fall, where that is known


class Extra(NamedTuple):
    """What goes to a solver beside an encoding and its facts."""

    clauses: Clauses
    commands: Sequence[Form] = ()  # of a template, so for z3 alone


def lifted(level: int) -> int:
    """Levels 0 to 990 are the encodings'. An extra objective counts before them, unless its level is -10 or below."""
    return min(level + 1000, 2**31 - 1) if level > -10 else level


class Backend(Protocol):
    deadline: Deadline

    def optimise(
        self,
        encodings: tuple[str, ...],
        facts: Facts,
        extra: Extra | None = None,
        fixed: Atoms | None = None,
    ) -> Answer | None:
        """The best model of the named encodings, or None if there is none. `fixed` dictates the atoms shown.

        Raises OutOfTime if the deadline comes before any model.
        """


@contextmanager
def within(backend: Backend, seconds: float) -> Iterator[None]:
    """Brings the deadline forward for a while."""
    whole = backend.deadline
    backend.deadline = Deadline(min(whole.moment, time.monotonic() + seconds))
    try:
        yield
    finally:
        backend.deadline = whole
