"""What the source does and vouches for, and how far the target has come through it.

The trace is a list of events, and of facts that are dated by the number of events before them. Each event has the paths
on which the target has yet to match it. A fact that lies ahead of the target holds where the source is sure to get past
the events in between (`reached`). A fact about memory that lies behind it holds where no event since then can have
freed that memory (`still_there`).
"""

from __future__ import annotations

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from operator import attrgetter

from declsched.analysis.alias import Footprint, Location, Overlap
from declsched.analysis.points_to import NO_MEMORY
from declsched.comparison.prover.bdd import FALSE, Condition
from declsched.comparison.prover.memory_ssa import Cell
from declsched.comparison.prover.operations import may_synchronise, may_take_away
from declsched.comparison.prover.term import Term
from declsched.comparison.prover.terms import Terms
from declsched.ir.semantics import NO_CLAIMS, Claims, Op, Operation
from declsched.ir.types import Type

ENTER = Operation(Op.JUMP, detail="into a loop")
REPEAT = Operation(Op.JUMP, detail="round a loop")
_SERIAL = attrgetter("serial")


@dataclass(slots=True, eq=False)
class Event:
    """Something that both versions have to do, in the same order."""

    time: int  # from 1
    node: int | None
    operation: Operation
    args: tuple[Term, ...]
    path: Condition
    left: Condition  # the paths on which the target has yet to do it
    memory: Term
    after: Term  # the memory that it leaves
    reads: Footprint = NO_MEMORY
    writes: Footprint = NO_MEMORY  # at a loop's entry, all that any trip may write
    result: Term | None = None
    ways: int = 1  # on from it
    way: Term | None = None  # of a terminator: the successor that it picks
    active_set: Term | None = None
    loop: Loop | None = None  # that it enters, or goes round again
    phis: dict[Term, Term] = field(default_factory=dict)  # the value that it gives each phi of that loop
    loop_claims: Claims = NO_CLAIMS  # of a back edge
    has_to_end: bool = False  # the source is undefined if it takes this back edge for ever, and does nothing


@dataclass(slots=True, eq=False)
class Loop:
    header: int
    entry: Event
    outer: Loop | None
    nodes: dict[Term, int] = field(default_factory=dict)  # for each of its symbols, the phi
    cells: list[Cell] = field(default_factory=list)  # that it stores to, at addresses that never change
    tests: list[Term] = field(default_factory=list)  # that depend on nothing later than its header
    back_edges: list[Event] = field(default_factory=list)
    # For each cell that it loads and stores elsewhere, by the core of the address and the type: its other writes.
    writes_beside_copies: dict[tuple[Term, Type], Footprint] = field(default_factory=dict)
    is_quiet: bool = True  # it holds no events but those of loops, and each of these loops has to end
    takes_away: bool = False
    synchronises: bool = False


def is_within(inner: Loop | None, outer: Loop | None) -> bool:
    """A loop is within itself, and None stands for the whole function."""
    while inner is not None and inner is not outer:
        inner = inner.outer
    return inner is outer


class FactKind(Enum):
    ACCESS = auto()  # of the address in `args`
    READABLE = auto()  # the value leads to memory that can be read from then on
    DEFINED = auto()  # the value is neither poison nor undef
    TESTED = auto()  # a branch depends on it, so it is no poison. It may be undef
    RAN = auto()  # an operation that may trap ran on these operands
    REPEATED = auto()  # it has gone round a loop, so no run goes on from here
    DOOMED = auto()  # the source is undefined from here on


@dataclass(slots=True, eq=False)
class Fact:
    args: tuple[Term, ...]
    operation: Operation
    path: Condition
    loop: Loop | None
    value: Term | None = None  # that an access loads or stores
    time: int = 0  # the number of events before it
    serial: int = 0


class SourceTrace:
    def __init__(self, terms: Terms, overlap: Overlap) -> None:
        self._bdd, self._budget, self._overlap = terms.bdd, terms.budget, overlap
        self.events: list[Event] = []
        self.loops: list[Loop] = []
        self.facts: dict[Hashable, list[Fact]] = defaultdict(list)  # by kind, and by kind and first core
        self._doomed_on: dict[Condition, Fact] = {}
        self._count = 0
        self.restart()

    def restart(self) -> None:
        for event in self.events:
            event.left = event.path
        self._next = list(range(len(self.events) + 1))  # leads to the first event from there on that is left
        self._latest = self._cursor = 0
        self.dead = FALSE  # paths that need no proof

    def state(self, kind: FactKind, fact: Fact) -> None:
        self._count += 1
        fact.time, fact.serial = len(self.events), self._count
        self.facts[kind].append(fact)
        if kind is FactKind.DOOMED:
            self._doomed_on[fact.path] = fact
        if fact.args:
            self.facts[kind, fact.args[0].core].append(fact)

    def pending(self, until: int | None = None) -> Iterator[Event]:
        """Those that are left on some path, in order."""
        at, following, end = 0, self._next, len(self.events) if until is None else until
        while True:
            while following[at] != at:
                following[at] = following[following[at]]
                at = following[at]
            if at >= end:
                return
            self._budget.spend(1)
            yield self.events[at]
            at += 1

    def take(self, event: Event, path: Condition) -> None:
        event.left = event.left - path - self.dead
        if path is not FALSE:
            self._latest = max(self._latest, event.time)
        if event.left is FALSE:
            self._next[event.time - 1] = event.time

    def reached(self, path: Condition, time: int, place: Location | None = None) -> Condition:
        """The paths on which the source is sure to get that far, once it has done what the target has.

        With a place, only those on which nothing on the way can be what makes that place accessible.
        """
        for event in self.pending(time):
            if not self._is_sure_to_pass(event, place):
                path -= event.left
                if path is FALSE:
                    break
        return path

    def _is_sure_to_pass(self, event: Event, place: Location | None) -> bool:
        """Lemma: control gets past such an event, and it neither allocates the place nor acquires it."""
        if event.operation is REPEAT or event.operation.may_stop:
            return False
        if place is None or event.operation.op not in (Op.BEGIN, Op.OPAQUE):
            return True
        return not self._overlap.touches(event.writes, place)

    def still_there(self, path: Condition, time: int, place: Location, is_store: bool) -> Condition:
        """The paths on which nothing that the target has done since then can have taken the memory away."""
        self._budget.spend(max(self._latest - time, 0))
        for event in self.events[time : self._latest]:
            if event.left is not event.path and not self._leaves_alone(event, place, is_store):
                path -= event.path - event.left
                if path is FALSE:
                    break
        return path

    def _leaves_alone(self, event: Event, place: Location, is_store: bool) -> bool:
        """Lemma: what could be accessed before such an event can be after it, without a new data race."""
        loop, operation = event.loop, event.operation
        if not (loop.takes_away if loop else may_take_away(operation)):
            return True
        if self._overlap.touches(event.writes, place):
            return False
        # A release also orders earlier stores to an object that another thread only gets hold of later.
        releases = loop.synchronises if loop else may_synchronise(operation)
        return not is_store or not releases or self._stays_private(event, place)

    def _stays_private(self, event: Event, place: Location) -> bool:
        return not self._overlap.touches(event.writes._replace(spared=None), place)

    def nearby(self, key: Hashable) -> Iterator[Fact]:
        """Outward from the fact that served last."""
        facts: Sequence[Fact] = self.facts.get(key, ())
        if len(facts) <= 1:
            yield from facts
            return
        after = bisect_left(facts, self._cursor, key=_SERIAL)
        for distance in range(max(after, len(facts) - after)):
            self._budget.spend(1)
            if after + distance < len(facts):
                yield facts[after + distance]
            if distance < after:
                yield facts[after - distance - 1]

    def served(self, fact: Fact) -> None:
        self._cursor = fact.serial + 1

    def in_need_of_proof(self, path: Condition, is_thorough: bool = False) -> Condition:
        """Lemma: no proof is needed where the source is sure to be undefined, or has gone round a loop already."""
        path -= self.dead
        if path in self._doomed_on:  # shortcut
            path -= self.reached(path, self._doomed_on[path].time)
        for fact in self.facts.get(FactKind.DOOMED, ()):
            if path is FALSE:
                break
            path = self._without(path, fact)
        if path is not FALSE and FactKind.REPEATED in self.facts:  # shortcut
            asked = self._bdd.variables(path)
            for fact in self.facts[FactKind.REPEATED]:
                self._budget.spend(1)
                if is_thorough or fact.path.variable in asked:  # shortcut
                    path = self._without(path, fact)
        return path

    def _without(self, path: Condition, fact: Fact) -> Condition:
        self._budget.spend(1)
        shared = path & fact.path
        return path if shared is FALSE else path - self.reached(shared, fact.time)

    def at_last_trips(self, path: Condition) -> Condition:
        """Lemma: a loop ahead that has to end has a last trip, so what that trip reaches is sure to run.

        The last trip takes no back edge, but that only rules out paths on which the source is sure to get to one.
        """
        for loop in self.loops:
            if loop.is_quiet and loop.entry.left is loop.entry.path:
                for edge in loop.back_edges:
                    path -= self.reached(path & edge.path, edge.time - 1)
        return path
