"""Memory as a term: a chain of stores, events and gates. A read skips what cannot overlap it.

The skipping takes the read's claims and the flags in its address at their word. So the result is right only where such
a read runs, or something else has shown those claims to be true.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from declsched.analysis.alias import (
    FROM_OUTSIDE,
    PLAIN,
    Footprint,
    Location,
    Overlap,
    Roots,
    has_claims,
    is_constant,
)
from declsched.analysis.points_to import footprints, holds_pointers
from declsched.comparison.prover.bdd import Condition
from declsched.comparison.prover.budget import (
    LONGEST_WALK,
    SHORT_WALK,
    WALK_STEPS_AT_LEAST,
    WALK_STEPS_FOR_A_NODE,
)
from declsched.comparison.prover.sums import LinearAddress, linear_address
from declsched.comparison.prover.term import (
    CHANGED,
    CONSTANT,
    GATE,
    LOAD,
    MEMORY,
    PROMISE,
    STORE,
    UNDEFINED,
    Term,
)
from declsched.comparison.prover.terms import Terms
from declsched.ir import types as types
from declsched.ir.semantics import Access, Object, Op, Operation, Storage
from declsched.ir.types import Kind, Type

if TYPE_CHECKING:
    from declsched.comparison.prover.source_trace import Event

_NUMBERS = (Kind.INTEGER, Kind.FLOAT)
_COUNT = 2  # the position of the length among the operands of a fill or a transfer


class Cell(NamedTuple):
    """An address, and how it is accessed."""

    address: Term
    type: Type
    access: Access


class _StoreRun(NamedTuple):
    """Stores in a row, at fixed offsets from one address. They lie between `start` and `end`."""

    origin: Hashable
    start: int
    end: int
    beneath: Term  # the memory before the first of them


def _origin(place: Location) -> Hashable:
    """All of the address but its fixed offset. An index with a stride of 0 moves nothing."""
    if place.base is None:
        return None
    return place.base, frozenset((index, step) for index, step in place.indices if step.stride)


def cell_of(store: Term) -> Cell:
    _, address, value = store.args
    return Cell(address, value.type, store.flags)


class MemorySsa:
    def __init__(
        self, terms: Terms, overlap: Overlap, mortal: Roots, nodes: int, is_big_endian: bool
    ) -> None:
        """`mortal` holds the objects whose lives have markers, and so are dead at first."""
        self.terms, self.overlap, self.mortal, self._is_big_endian = terms, overlap, mortal, is_big_endian
        self.initial = terms.symbol(MEMORY, 0)
        self.unwritten = UNDEFINED  # what a local object holds at first
        self.written: dict[Term, Location] = {}  # by each store
        self.assumed: set[Term] = set()  # the stores that a loop's invariant speaks of, and that nothing runs
        self.depth: dict[Term, int] = {}  # how many stores lie on top of the last event, where any do
        self.read_by: dict[Term, Footprint | None] = {}  # each function of memory. None stands for all of it
        self.outside: Roots = FROM_OUTSIDE  # where a pointer that is loaded now may lead
        self._addresses: dict[Term, LinearAddress] = {}
        self._runs: dict[Term, _StoreRun] = {}  # that each store ends
        self._walks: dict[Hashable, dict[Term, Term]] = {}
        self._is_looking_back = False
        self._steps_left = WALK_STEPS_AT_LEAST + WALK_STEPS_FOR_A_NODE * nodes

    def location(self, address: Term, size: int | None, access: Access = PLAIN) -> Location | None:
        """None for what is no pointer. Without a size, any part of the object."""
        kind = address.type
        if kind.kind is not Kind.POINTER:
            return Location(FROM_OUTSIDE) if holds_pointers(kind) else None
        if size is None:
            return Location(address.roots, kind.space, access=access)
        parts = self._addresses.get(address)
        if parts is None:
            parts = self._addresses[address] = linear_address(address)
        base, offset, indices, least, may_leave = parts
        claims = access if has_claims(access) else PLAIN
        return Location(address.roots, kind.space, base, offset, indices, size, claims, least, may_leave)

    def place(self, cell: Cell) -> Location:
        return self.location(cell.address, cell.type.size, cell.access) or Location(FROM_OUTSIDE)

    def footprints(self, operation: Operation, args: Sequence[Term]) -> tuple[Footprint, Footprint]:
        """What it reads, and what it writes."""
        count = args[_COUNT].detail if len(args) > _COUNT and args[_COUNT].op is CONSTANT else None
        return footprints(operation, lambda at, size, access: self.location(args[at], size, access), count)

    def store(self, memory: Term, address: Term, value: Term, access: Access) -> Term:
        term = self.terms.raw(STORE, MEMORY, (memory, address, value), None, access)
        if term not in self.written:
            self.written[term] = self.place(Cell(address, value.type, access))
            self.depth[term] = self.depth.get(memory, 0) + 1
            self._extend_run(term)
        return term

    def _extend_run(self, store: Term) -> None:
        place, memory = self.written[store], store.args[0]
        origin, earlier = _origin(place), self._runs.get(memory)
        if origin is None:
            return
        start, end = place.offset, place.offset + place.size
        if earlier is not None and earlier.origin == origin:
            start, end, memory = min(start, earlier.start), max(end, earlier.end), earlier.beneath
        self._runs[store] = _StoreRun(origin, start, end, memory)

    def _next_for(self, place: Location) -> Callable[[Term], Term]:
        """Lemma: a read that lies outside a run of stores sees what is beneath them all, as in an unrolled loop."""
        origin = _origin(place)

        def beneath(change: Term) -> Term:
            run = self._runs.get(change)
            is_outside = run and (run.end <= place.offset or place.offset + place.size <= run.start)
            return run.beneath if run and is_outside and run.origin == origin else change.args[0]

        return beneath

    def changed(self, memory: Term, event: Event) -> Term:
        term = self.terms.raw(CHANGED, MEMORY, (memory,), event)
        term.birth = max(term.birth, event.time)
        return term

    def gate(self, condition: Condition, then: Term, otherwise: Term) -> Term:
        term = self.terms.gate(condition, then, otherwise)
        if term.op is GATE and (depth := max(self.depth.get(then, 0), self.depth.get(otherwise, 0))):
            self.depth[term] = depth
        return term

    def load(self, memory: Term, cell: Cell) -> Term:
        place = self.place(cell)

        def step(change: Term) -> Term | None:
            if not self._may_write(change, place):
                return None
            if change.op is STORE and self._is_copy_of(change, cell):
                return change.args[2]
            if change.op is CHANGED and self._only_copies(change.detail, cell, place):
                return None
            return self._written_by(change, place, cell.type) or self._stuck(change, cell)

        start = self.initial if is_constant(place) else memory
        return self._walk(start, cell, step, lambda change: self._stuck(change, cell), self._next_for(place))

    def is_written_whole(self, memory: Term, cell: Cell) -> Condition:
        """Where one write gave the cell all its bytes, so that a load of it loses nothing."""
        place, terms = self.place(cell), self.terms

        def step(change: Term) -> Term | None:
            if not self._may_write(change, place):
                return None
            return terms.true if self._gives_all_bytes(change, place, cell.type) else terms.false

        return terms.atoms.truth(self._walk(memory, ("whole", cell), step, lambda _: terms.false))

    def seen_by(self, memory: Term, reads: Footprint) -> Term:
        """Without the latest changes that it cannot see."""
        reads = reads._replace(locations=tuple(place for place in reads.locations if not is_constant(place)))

        def step(change: Term) -> Term | None:
            if change.op is STORE and not self.overlap.touches(reads, self.written[change]):
                return None
            if change.op is CHANGED and not self.overlap.meet(change.detail.writes, reads):
                return None
            return change

        return self._walk(memory, reads, step, lambda change: change)

    def rebuilt(self, term: Term, args: tuple[Term, ...]) -> Term:
        """The same value on other operands."""
        if args == term.args:
            return term
        if term.op is LOAD:
            memory, address = args
            return self.load(memory, Cell(address, term.type, term.flags))
        if term.op is GATE:
            return self.gate(term.detail, *args)
        if term.op is PROMISE:
            return self.terms.promise(args[0], term.flags)
        return self.terms.make(term.op, term.type, args, term.detail, term.flags)

    def _may_write(self, change: Term, place: Location) -> bool:
        if change.op is STORE:
            return self.overlap.between(self.written[change], place)
        return change.op is not CHANGED or self.overlap.touches(change.detail.writes, place)

    def _gives_all_bytes(self, change: Term, place: Location, kind: Type) -> bool:
        """Lemma: to store back what is loaded from within one stored value, or from undef, changes no byte."""
        value = self._written_by(change, place, kind)
        if value is None:
            return False
        if change.op is STORE or value.op is UNDEFINED:
            return True
        # Padding, and the bits beside a narrow number, are defined after a fill and not after a store.
        return kind.kind in _NUMBERS and kind.bits % 8 == 0

    def _is_copy_of(self, store: Term, cell: Cell) -> bool:
        """Lemma: a store of what a cell holds, so aligned that it overlaps all of it or none, leaves it as it is."""
        before, _, value = store.args
        if (
            value.op is not LOAD or value.args[1].core is not cell.address.core or self._is_looking_back
        ):  # shortcut
            return False
        if value.type is not cell.type or min(store.flags.align, cell.access.align) < cell.type.size:
            return False
        self._is_looking_back = True
        there = self.load(before, cell)
        self._is_looking_back = False
        return there.op is LOAD and there.args == value.args

    def _only_copies(self, event: Event, cell: Cell, place: Location) -> bool:
        """Lemma: a loop leaves a cell as it is, if all that it may write there are such copies of the cell."""
        others = event.loop.writes_beside_copies.get((cell.address.core, cell.type)) if event.loop else None
        return others is not None and not self.overlap.touches(others, place)

    def _walk(
        self,
        memory: Term,
        key: Hashable,
        step: Callable[[Term], Term | None],
        stop: Callable[[Term], Term],
        beneath: Callable[[Term], Term] = lambda change: change.args[0],
    ) -> Term:
        """`step` gives the answer at a store, an event or the start, or None to look beneath.

        `stop` gives the answer where the walk has run out of steps, and `beneath` the next change that may matter.
        """
        found = self._walks.setdefault(key, {})
        allowed = left = LONGEST_WALK if self._steps_left > 0 else SHORT_WALK
        pending = [(memory, memory)]
        while pending:
            start, at = pending.pop()
            while (answer := found.get(at)) is None and at.op is not GATE:
                left -= 1
                if (answer := step(at)) is not None:
                    break
                at = beneath(at)
                if left < 0 and at not in found and at is not self.initial:
                    answer = stop(at)
                    break
            if answer is None:
                unwalked = [(arm, arm) for arm in at.args if arm not in found]
                if unwalked and left >= 0:
                    left -= 1
                    pending += [(start, at), *unwalked]
                    continue
                answer = (
                    stop(at) if unwalked else self.terms.gate(at.detail, *map(found.__getitem__, at.args))
                )
            found[start] = found[at] = answer
        self._steps_left -= allowed - left
        return found[memory]

    def _stuck(self, memory: Term, cell: Cell) -> Term:
        """A load that can go no further down."""
        count = len(self.terms.all)
        core = self.terms.raw(LOAD, cell.type, (memory, cell.address.core), None, PLAIN)
        if core.number >= count:
            core.roots = self.outside
        term = self.terms.raw(LOAD, cell.type, (memory, cell.address), None, cell.access)
        term.core, term.roots = core, core.roots
        return term

    def _written_by(self, change: Term, place: Location, kind: Type) -> Term | None:
        """Lemma: this is what a load gives right after a store that covers it, an event, or the start."""
        if change.op is CHANGED:
            return self._written_by_event(change.detail, place, kind)
        if change.op is not STORE:
            return self._at_first(place, kind)
        written = self.written[change]
        if not written.covers(place):
            return None
        return self._part(change.args[2], place.offset - written.offset, kind)

    def _written_by_event(self, event: Event, place: Location, kind: Type) -> Term | None:
        """Lemma: an object is undef when its life begins, and a fill gives each byte that it covers."""
        op = event.operation.op
        if op is Op.BEGIN and place.base is event.args[0].core:
            return self.terms.undefined(UNDEFINED, kind)
        if op is not Op.FILL or event.args[1].op is not CONSTANT:
            return None
        if not any(filled.covers(place) for filled in event.writes.locations):
            return None
        byte = event.args[1].detail
        if not byte:
            return self.terms.constant(kind, 0)
        if kind.kind is not Kind.INTEGER or kind.bits % 8:
            return None
        return self.terms.constant(kind, int.from_bytes(bytes([byte]) * kind.size))

    def _at_first(self, place: Location, kind: Type) -> Term | None:
        """Lemma: a local object that is alive starts as its initialiser or undef, and a constant as its content."""
        base = place.base
        if not isinstance(base, Term) or base.op is not Op.ADDRESS:  # shortcut
            return None
        variable: Object = base.detail
        is_local = variable.storage is Storage.LOCAL
        if variable in self.mortal or not (is_local or variable.is_constant):
            return None
        if variable.content is None:
            return self.terms.undefined(self.unwritten, kind) if is_local else None
        if place.indices:
            return None
        return self._constant_in(variable.content, place.offset, kind)

    def _constant_in(self, content: Operation, offset: int, kind: Type) -> Term | None:
        while content.op is Op.BUILD:
            index = part_at(content.type, offset)
            if index is None or index >= len(content.operands):
                return None
            part = content.operands[index]
            if isinstance(part, int):
                return None
            content, offset = part, offset - content.type.offset(index)
        if content.op is not CONSTANT or not 0 <= offset <= content.type.size - kind.size:
            return None
        return (
            self.terms.constant(kind, content.detail) if content.type is kind or not content.detail else None
        )

    def _part(self, value: Term, offset: int, kind: Type) -> Term | None:
        """Lemma: this is what a load gives from within a stored value: one of its parts, or whole bytes of a number."""
        whole, path = value.type, list[int]()
        while whole is not kind and (index := part_at(whole, offset)) is not None:
            path.append(index)
            whole, offset = whole.part(index), offset - whole.offset(index)
        if whole is kind and not offset:
            return self.terms.make(Op.EXTRACT, kind, (value,), tuple(path)) if path else value
        if path or whole.kind not in _NUMBERS or kind.kind not in _NUMBERS or whole.bits % 8 or kind.bits % 8:
            return None
        return self._bytes_of(value, offset, kind)

    def _bytes_of(self, value: Term, offset: int, kind: Type) -> Term:
        whole, make = value.type, self.terms.make
        if whole.bits == kind.bits:
            return make(Op.BITCAST, kind, (value,))
        wide, narrow = types.integer(whole.bits), types.integer(kind.bits)
        shift = whole.bits - kind.bits - 8 * offset if self._is_big_endian else 8 * offset
        value = value if whole is wide else make(Op.BITCAST, wide, (value,))
        value = make(Op.TRUNC, narrow, (make(Op.LSHR, wide, (value, self.terms.constant(wide, shift))),))
        return value if kind is narrow else make(Op.BITCAST, kind, (value,))


def part_at(kind: Type, offset: int) -> int | None:
    """The index of the part of a composite that begins at that offset or last before it."""
    if not kind.count or not 0 <= offset < kind.size:
        return None
    if kind.kind is Kind.STRUCT:
        return max((index for index, start in enumerate(kind.offsets) if start <= offset), default=None)
    return offset // kind.offsets[0]
