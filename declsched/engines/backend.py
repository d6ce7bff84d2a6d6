"""What a search asks of a solver."""

from __future__ import annotations

import math
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple, Protocol, TypeVar

from declsched.engines.clauses import Clauses
from declsched.engines.facts import Facts
from declsched.engines.s_expressions import Form
from declsched.support.errors import OutOfTime

Atoms = dict[str, list[tuple[int, ...]]]
_Result = TypeVar("_Result")
_POLL_SECONDS = 0.02
_SECONDS_TO_STOP = 0.2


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
        self, encodings: tuple[str, ...], facts: Facts, extra: Extra | None = None, fixed: Atoms | None = None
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


def interruptibly(work: Callable[[], _Result], interrupt: Callable[[], None], deadline: Deadline) -> _Result:
    """Runs a solver in another thread, because the thread that it runs in cannot see Ctrl-C."""
    results: list[_Result] = []
    errors: list[BaseException] = []
    has_ended = threading.Event()

    def run() -> None:
        try:
            results.append(work())
        except BaseException as error:
            errors.append(error)
        has_ended.set()

    thread = threading.Thread(target=run, daemon=True)
    thread.start()
    try:
        while not has_ended.wait(_POLL_SECONDS):
            if deadline.seconds_left <= 0:
                interrupt()
    except KeyboardInterrupt:
        interrupt()
        has_ended.wait(_SECONDS_TO_STOP)  # a search stops at once, but grounding never does
        raise
    thread.join()
    if errors:
        raise errors[0]
    return results[0]
