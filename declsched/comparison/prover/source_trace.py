"""What the earlier version does and vouches for, and how far the later one has come through it."""

from __future__ import annotations

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from itertools import chain
from operator import attrgetter

from declsched.analysis.alias import Footprint, Location, Overlap
from declsched.analysis.points_to import NO_MEMORY
from declsched.comparison.prover.bdd import FALSE
from declsched.comparison.prover.term import Term
from declsched.comparison.prover.values import Terms
from declsched.ir.semantics import Access, Op, Operation, Trait
from declsched.ir.types import Type

STOPS = int(Trait.HANGS | Trait.EXITS)
_FREES = int(Trait.FREES)

Cell = tuple[Term, Type, Access]  # an address, and how it is accessed


@dataclass(slots=True, eq=False)
class Event:
    """Something that both versions have to do, in the same order."""

    time: int  # from 1
    node: int | None
    operation: Operation
    args: tuple[Term, ...]
    path: int
    left: int  # the paths on which the later version has yet to do it
    memory: Term
    after: Term  # the memory that it leaves
    reads: Footprint = NO_MEMORY
    writes: Footprint = NO_MEMORY
    result: Term | None = None
    ways: int = 1  # on from it
    way: Term | None = None  # of a terminator: the successor that it picks
    active_set: Term | None = None
    loop: Loop | None = None  # that it enters, or goes round again
    phis: dict[Term, Term] = field(default_factory=dict)  # the value that it gives each phi of that loop


@dataclass(slots=True, eq=False)
class Loop:
    header: int
    entry: Event
    trip: Term  # a symbol that stands for one trip
    outer: Loop | None
    nodes: dict[Term, int] = field(default_factory=dict)  # for each of its symbols, the phi
    cells: list[Cell] = field(default_factory=list)  # that it stores to, at addresses that never change
    tests: list[Term] = field(default_factory=list)  # that depend on nothing later than its header
    back_edges: list[Event] = field(default_factory=list)
    ub_attributes: set[Hashable] = field(default_factory=set)
    is_quiet: bool = True  # it holds no events but those of loops, and each of these loops has to end
    frees: bool = False

    def is_within(self, other: Loop | None) -> bool:
        loop: Loop | None = self
        while loop is not None and loop is not other:
            loop = loop.outer
        return loop is other


class FactKind(Enum):
    ACCESS = auto()  # of the address in `args`
    READABLE = auto()  # the value leads to memory that can be read from then on
    DEFINED = auto()  # the value is neither poison nor undefined
    TESTED = auto()  # a branch depends on it, so it is no poison
    RAN = auto()  # an operation that may trap ran on these operands
    REPEATED = auto()  # it has gone round a loop, so no run goes on from here
    DOOMED = auto()  # the earlier version is undefined from here on


@dataclass(slots=True, eq=False)
class Fact:
    args: tuple[Term, ...]
    operation: Operation
    path: int
    time: int  # the number of events before it
    serial: int
    node: int | None


class SourceTrace:
    def __init__(self, terms: Terms, overlap: Overlap) -> None:
        self._conditions, self._budget, self._overlap = terms.conditions, terms.budget, overlap
        self.events: list[Event] = []
        self.loops: list[Loop] = []
        self.facts: dict[Hashable, list[Fact]] = defaultdict(list)  # by sort, and by sort and first core
        self._doomed_on: dict[int, Fact] = {}  # by the path
        self._count = 0
        self.restart()

    def restart(self) -> None:
        for event in self.events:
            event.left = event.path
        self._next = list(range(len(self.events) + 1))  # leads to the first event from there on that is left
        self._latest = self._cursor = 0
        self.dead = FALSE  # paths that need no proof

    def state(
        self, sort: FactKind, args: tuple[Term, ...], operation: Operation, path: int, node: int | None
    ) -> None:
        self._count += 1
        fact = Fact(args, operation, path, len(self.events), self._count, node)
        self.facts[sort].append(fact)
        if sort is FactKind.DOOMED:
            self._doomed_on[path] = fact
        if args:
            self.facts[sort, args[0].core].append(fact)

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

    def take(self, event: Event, path: int) -> None:
        event.left = self._conditions.without(self._conditions.without(event.left, path), self.dead)
        self._latest = max(self._latest, event.time if path else 0)
        if event.left == FALSE:
            self._next[event.time - 1] = event.time

    def reached(self, path: int, time: int, place: Location | None = None) -> int:
        """The paths on which the earlier version is sure to get that far, once it has done what the later one has."""
        for event in self.pending(time):
            operation = event.operation
            is_back_edge = event.loop is not None and event.loop.entry is not event
            if (
                is_back_edge
                or STOPS & int(operation.traits)
                or (
                    place is not None
                    and operation.op is Op.BEGIN
                    and self._overlap.touches(event.writes, place)
                )
            ):
                path = self._conditions.without(path, event.left)
                if path == FALSE:
                    break
        return path

    def still_there(self, path: int, time: int, place: Location, is_store: bool) -> int:
        """The paths on which nothing since then can have taken the memory away."""
        conditions = self._conditions
        self._budget.spend(max(self._latest - time, 0))
        for event in self.events[time : self._latest]:
            if event.left == event.path:
                continue
            frees = (
                event.loop.frees
                if event.loop
                else _FREES & int(event.operation.traits) or event.operation.op is Op.END
            )
            if (frees or (is_store and not event.loop)) and self._overlap.touches(event.writes, place):
                path = conditions.without(path, conditions.without(event.path, event.left))
                if path == FALSE:
                    break
        return path

    def nearby(self, key: Hashable) -> Iterator[Fact]:
        """Outward from the fact that served last."""
        facts: Sequence[Fact] = self.facts.get(key, ())
        if len(facts) < 2:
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

    def spare(self, path: int) -> int:
        """What remains of the paths without those on which the earlier version is undefined."""
        conditions = self._conditions
        path = conditions.without(path, self.dead)
        same = self._doomed_on.get(path)
        for fact in chain([same] if same else [], self.facts.get(FactKind.DOOMED, ())) if path else ():
            self._budget.spend(1)
            if shared := conditions.both(path, fact.path):
                path = conditions.without(path, self.reached(shared, fact.time))
                if path == FALSE:
                    break
        asked = conditions.variables(path) if path and FactKind.REPEATED in self.facts else set()
        for fact in self.facts[FactKind.REPEATED] if asked else ():
            self._budget.spend(1)
            if conditions.top(fact.path) in asked and (shared := conditions.both(path, fact.path)):
                path = conditions.without(path, self.reached(shared, fact.time))
        return path

    def at_last_trips(self, path: int) -> int:
        """Without the back edges of the loops ahead that have to end. What lies beyond them is then sure to run."""
        for loop in self.loops:
            if loop.is_quiet and loop.entry.left == loop.entry.path:
                for edge in loop.back_edges:
                    path = self._conditions.without(path, edge.path)
        return path


_SERIAL = attrgetter("serial")
