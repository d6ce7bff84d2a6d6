"""The invocations that run a convergent operation together.

They are the same in both versions if the operation stands on the same paths, in the same trip, and inside constructs
that part the invocations in the same way, and if the same calls have had the chance to end some of them.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from functools import cached_property
from typing import NamedTuple

from declsched.comparison.constructs import Constructs
from declsched.comparison.prover.bdd import FALSE, Condition
from declsched.comparison.prover.source_trace import Loop, is_within
from declsched.comparison.prover.term import ACTIVE_SET, WAY, Term
from declsched.comparison.prover.terms import Terms
from declsched.ir.model import Function


class ActiveSet(NamedTuple):
    path: Condition
    loop: Loop | None
    partings: tuple[Hashable, ...]  # of the constructs around it, outermost first
    departures: frozenset[tuple[int, Condition]]  # each event that may not have returned, and on which paths
    widens: bool  # the operation is undefined unless all its neighbours run it, as a derivative is


class ActiveSets:
    """Follows the run of one version."""

    def __init__(self, function: Function, terms: Terms) -> None:
        self._function, self._terms = function, terms
        self._partings: dict[int, Hashable] = {}  # by the names that `Constructs.around` gives
        self._departures: list[tuple[int, Condition]] = []

    def note_join(self, block: int, paths: Iterable[Condition]) -> None:
        self._partings[~block] = "joined", *paths

    def note_loop(self, header: int, loop: Loop) -> None:
        self._partings[header] = loop

    def note_branch(self, block: int, edges: Iterable[Condition], selector: Term | None) -> None:
        """At a switch, invocations whose selectors differ may part, even if they take the same edge."""
        self._partings[block] = frozenset(edges), selector

    def note_departure(self, time: int, path: Condition) -> None:
        self._departures.append((time, path))

    def at(self, block: int, path: Condition, loop: Loop | None) -> ActiveSet:
        """Without regard to the invocations that have ended."""
        return ActiveSet(path, loop, self._around(block, loop), frozenset(), widens=False)

    def of_event(self, block: int, path: Condition, loop: Loop | None) -> Term:
        """Events keep their order, so the same ones have come before it in both versions."""
        return self._term(self.at(block, path, loop))

    def of_value(self, block: int, path: Condition, loop: Loop | None, widens: bool) -> Term:
        departed: dict[int, Condition] = {}
        for time, part in self._departures:
            if (shared := part & path) is not FALSE:
                departed[time] = departed.get(time, FALSE) | shared
        return self._term(
            ActiveSet(path, loop, self._around(block, loop), frozenset(departed.items()), widens)
        )

    def _around(self, block: int, loop: Loop | None) -> tuple[Hashable, ...]:
        partings = map(self._partings.get, self._constructs.around(block))
        return tuple(parting for parting in partings if parting is not None and parting is not loop)

    def _term(self, active: ActiveSet) -> Term:
        term = self._terms.raw(ACTIVE_SET, WAY, (), active)
        term.birth = max(active.path.birth, active.loop.entry.time if active.loop else 0)
        return term

    @cached_property
    def _constructs(self) -> Constructs:
        return Constructs(self._function)


def stands_for(old: ActiveSet, new: ActiveSet, birth: int) -> bool:
    """Lemma: an operation that needs all its neighbours gives the same among more invocations, if it was defined.

    `birth` is that of its operands. Out of a loop, a neighbour's operand is the same only if it never changed in it.
    """
    if old == new:
        return True
    if not old.widens or not old.path.implies(new.path):
        return False
    if old.partings[: len(new.partings)] != new.partings or not is_within(old.loop, new.loop):
        return False
    left = old.loop
    while left is not None and left is not new.loop:
        if birth >= left.entry.time:
            return False
        left = left.outer
    departed = {time for time, _ in old.departures}
    return all(time in departed or not path.meets(old.path) for time, path in new.departures)
