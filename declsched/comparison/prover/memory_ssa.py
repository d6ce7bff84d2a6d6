"""Memory as a term: a chain of stores, events and gates. A read skips what cannot overlap it."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from typing import Any

from declsched.analysis.alias import (
    FROM_OUTSIDE,
    PLAIN,
    Footprint,
    Location,
    Overlap,
    Roots,
    is_constant,
)
from declsched.analysis.points_to import footprints, holds_pointers, signed
from declsched.comparison.prover.term import Term
from declsched.comparison.prover.values import (
    CHANGED,
    CONSTANT,
    GATE,
    MEMORY,
    OFFSET,
    PROMISE,
    UNDEFINED,
    Terms,
)
from declsched.ir import types as types
from declsched.ir.semantics import Access, Object, Op, Operation, Step, Storage
from declsched.ir.types import Kind, Type

LOAD, STORE = Op.LOAD, Op.STORE
_LONGEST_ADDRESS = 32  # offsets
_LONGEST_WALK = 400
_SHORT_WALK = 6  # once the walks have had their share, which keeps the time linear
_STEPS_FOR_A_NODE = 25

Address = tuple[Term, int, frozenset[tuple[Hashable, Step]]]


class MemorySsa:
    def __init__(self, terms: Terms, overlap: Overlap, nodes: int, is_big_endian: bool) -> None:
        self.terms, self.overlap, self._is_big_endian = terms, overlap, is_big_endian
        self.initial = terms.symbol(MEMORY, 0)
        self.written: dict[Term, Location] = {}  # by each store
        self.depth: dict[Term, int] = {}  # how many stores lie on top of the last event, where any do
        self.read_by: dict[Term, Footprint] = {}  # each function of memory
        self.outside: Roots = FROM_OUTSIDE  # where a pointer that is loaded now may lead
        self._addresses: dict[Term, Address] = {}
        self._walks: dict[Hashable, dict[Term, Term]] = {}
        self._is_looking_back = False
        self._steps_left = 20_000 + _STEPS_FOR_A_NODE * nodes

    def location(self, address: Term, size: int | None, access: Access = PLAIN) -> Location | None:
        """None for what is no pointer."""
        kind = address.type
        if kind.kind is not Kind.POINTER:
            return Location(FROM_OUTSIDE) if holds_pointers(kind) else None
        if size is None:
            return Location(address.roots, kind.space, access=access)
        parts = self._addresses.get(address)
        if parts is None:
            parts = self._addresses[address] = _taken_apart(address)
        return Location(address.roots, kind.space, *parts, size, access if access[1:] != PLAIN[1:] else PLAIN)

    def place(self, address: Term, kind: Type, access: Access) -> Location:
        return self.location(address, kind.size, access) or Location(FROM_OUTSIDE)

    def footprints(self, operation: Operation, args: Sequence[Term]) -> tuple[Footprint, Footprint]:
        count = args[2].detail if len(args) > 2 and args[2].op is CONSTANT else None
        return footprints(operation, lambda at, size, access: self.location(args[at], size, access), count)

    def store(self, memory: Term, address: Term, value: Term, access: Access) -> Term:
        term = self.terms.raw(STORE, MEMORY, (memory, address, value), None, access)
        if term not in self.written:
            self.written[term], self.depth[term] = (
                self.place(address, value.type, access),
                self.depth.get(memory, 0) + 1,
            )
        return term

    def changed(self, memory: Term, event: Any) -> Term:
        term = self.terms.raw(CHANGED, MEMORY, (memory,), event)
        term.birth = max(term.birth, event.time)
        return term

    def gate(self, condition: int, then: Term, otherwise: Term) -> Term:
        term = self.terms.gate(condition, then, otherwise)
        if term.op is GATE and (depth := max(self.depth.get(then, 0), self.depth.get(otherwise, 0))):
            self.depth[term] = depth
        return term

    def load(self, memory: Term, address: Term, kind: Type, access: Access) -> Term:
        place, overlap = self.place(address, kind, access), self.overlap

        def step(at: Term) -> Term | None:
            if at.op is STORE:
                if not overlap.between(self.written[at], place):
                    return None
                if self._is_copy_of(at, address, kind, access):
                    return at.args[2]
                if self.written[at].covers(place):
                    part = self._part(at.args[2], place.offset - self.written[at].offset, kind)
                    if part is not None:
                        return part
            elif at.op is CHANGED:
                if not overlap.touches(at.detail.writes, place):
                    return None
                if (value := self._written_by(at.detail, place, kind)) is not None:
                    return value
            elif (value := self._at_first(place, kind)) is not None:
                return value
            return self._stuck(at, address, kind, access)

        start = self.initial if is_constant(place) else memory
        return self._walk(
            start, (address, kind, access), step, lambda at: self._stuck(at, address, kind, access)
        )

    def _is_copy_of(self, store: Term, address: Term, kind: Type, access: Access) -> bool:
        """Whether it stores what was at the address, so aligned that it overlaps all of that or none."""
        value = store.args[2]
        if (
            value.op is not LOAD
            or value.args[1].core is not address.core
            or value.type is not kind
            or self._is_looking_back
        ):
            return False
        if min(store.flags.align, access.align) < kind.size:
            return False
        self._is_looking_back = True
        there = self.load(store.args[0], address, kind, access)
        self._is_looking_back = False
        return there.op is LOAD and there.args == value.args

    def seen_by(self, memory: Term, reads: Footprint) -> Term:
        """Without the latest changes that it cannot see."""
        reads = reads._replace(locations=tuple(each for each in reads.locations if not is_constant(each)))

        def step(at: Term) -> Term | None:
            if at.op is STORE:
                return at if self.overlap.touches(reads, self.written[at]) else None
            return None if at.op is CHANGED and not self.overlap.meet(at.detail.writes, reads) else at

        return self._walk(memory, reads, step, lambda at: at)

    def _walk(
        self, memory: Term, key: Hashable, step: Callable[[Term], Term | None], stop: Callable[[Term], Term]
    ) -> Term:
        """`step` gives the answer at a store, an event or the start, or None to look beneath."""
        found = self._walks.setdefault(key, {})
        allowed = left = _LONGEST_WALK if self._steps_left > 0 else _SHORT_WALK
        pending = [(memory, memory)]
        while pending:
            start, at = pending.pop()
            while (answer := found.get(at)) is None and at.op is not GATE:
                left -= 1
                if (answer := step(at)) is not None:
                    break
                at = at.args[0]
                if left < 0 and at not in found and at is not self.initial:
                    answer = stop(at)
                    break
            if answer is None:
                if at.args[0] in found and at.args[1] in found:
                    answer = self.terms.gate(at.detail, found[at.args[0]], found[at.args[1]])
                elif left < 0:
                    answer = stop(at)
                else:
                    left -= 1
                    pending += [(start, at), *((arm, arm) for arm in at.args if arm not in found)]
                    continue
            found[start] = found[at] = answer
        self._steps_left -= allowed - left
        return found[memory]

    def _stuck(self, memory: Term, address: Term, kind: Type, access: Access) -> Term:
        count = len(self.terms.all)
        core = self.terms.raw(LOAD, kind, (memory, address.core), None, PLAIN)
        if core.number >= count:
            core.roots = self.outside
        term = self.terms.raw(LOAD, kind, (memory, address), None, access)
        term.core, term.roots = core, core.roots
        return term

    def _written_by(self, event: Any, place: Location, kind: Type) -> Term | None:
        op = event.operation.op
        if op is Op.BEGIN and place.base is event.args[0].core:
            return self.terms.undefined(UNDEFINED, kind)
        if (
            op is Op.FILL
            and event.args[1].op is CONSTANT
            and all(each.covers(place) for each in event.writes.locations)
        ):
            byte = event.args[1].detail
            if event.writes.locations and (not byte or (kind.kind is Kind.INTEGER and kind.bits % 8 == 0)):
                return self.terms.constant(kind, int.from_bytes(bytes([byte]) * kind.size) if byte else 0)
        return None

    def _at_first(self, place: Location, kind: Type) -> Term | None:
        base = place.base
        if not isinstance(base, Term) or base.op is not Op.ADDRESS:
            return None
        target: Object = base.detail
        if target.content is None:
            return self.terms.undefined(UNDEFINED, kind) if target.storage is Storage.LOCAL else None
        part, offset = target.content, place.offset
        while not place.indices and (target.is_constant or target.storage is Storage.LOCAL):
            if (
                part.op is CONSTANT
                and (part.type is kind or not part.detail)
                and 0 <= offset <= part.type.size - kind.size
            ):
                return self.terms.constant(kind, part.detail)
            index = part_at(part.type, offset)
            inner = (
                part.operands[index]
                if part.op is Op.BUILD and index is not None and index < len(part.operands)
                else 0
            )
            if index is None or isinstance(inner, int):
                break
            part, offset = inner, offset - part.type.offset(index)
        return None

    def _part(self, value: Term, offset: int, kind: Type) -> Term | None:
        """What a load gives from within a stored value."""
        whole, path, make = value.type, list[int](), self.terms.make
        while whole is not kind and (index := part_at(whole, offset)) is not None:
            path.append(index)
            whole, offset = whole.part(index), offset - whole.offset(index)
        if whole is kind and not offset:
            return make(Op.EXTRACT, kind, (value,), tuple(path)) if path else value
        numbers = (Kind.INTEGER, Kind.FLOAT)
        if path or whole.kind not in numbers or kind.kind not in numbers or (whole.bits | kind.bits) % 8:
            return None
        wide, narrow = types.integer(whole.bits), types.integer(kind.bits)
        shift = whole.bits - kind.bits - 8 * offset if self._is_big_endian else 8 * offset
        if whole.bits == kind.bits:
            return make(Op.BITCAST, kind, (value,))
        value = value if whole is wide else make(Op.BITCAST, wide, (value,))
        value = make(Op.TRUNC, narrow, (make(Op.LSHR, wide, (value, self.terms.constant(wide, shift))),))
        return value if kind is narrow else make(Op.BITCAST, kind, (value,))

    def rebuilt(self, term: Term, args: tuple[Term, ...]) -> Term:
        """The same operation on other operands."""
        if args == term.args:
            return term
        if term.op is LOAD:
            return self.load(args[0], args[1], term.type, term.flags)
        if term.op is STORE:
            return self.store(args[0], args[1], args[2], term.flags)
        if term.op is GATE:
            return self.gate(term.detail, *args)
        if term.op is PROMISE:
            return self.terms.promise(args[0], term.flags)
        return self.terms.make(term.op, term.type, args, term.detail, term.flags)


def part_at(kind: Type, offset: int) -> int | None:
    """The index of the part of a composite that begins at that offset or last before it."""
    if not kind.count or not 0 <= offset < kind.size:
        return None
    if kind.kind is Kind.STRUCT:
        return max((index for index, start in enumerate(kind.offsets) if start <= offset), default=None)
    return offset // kind.offsets[0]


def _taken_apart(address: Term) -> Address:
    """It is no poison, since it is accessed, so the promises in it are kept."""
    offset, indices, bits = 0, dict[Hashable, Step](), address.type.bits
    for _ in range(_LONGEST_ADDRESS):
        if address.op is PROMISE:
            address = address.args[0]
            continue
        if address.op is not OFFSET:
            break
        for index, step in zip(address.args[1:], address.detail, strict=True):
            if index.op is CONSTANT:
                offset += signed(index.detail, index.type.bits) * step.stride
                continue
            key, factor, addend = _linear(index, bits) if step.limit is None else (index.core, 1, 0)
            offset += addend * step.stride
            stride = step.stride * factor
            indices[key] = Step(indices[key].stride + stride) if key in indices else Step(stride, step.limit)
        address = address.args[0]
    return address.core, signed(offset % (1 << bits), bits), frozenset(indices.items())


def _linear(index: Term, bits: int) -> tuple[Hashable, int, int]:
    """As `value * factor + addend`. A narrow index is sign-extended, so only what cannot wrap is looked through."""
    factor, addend, is_unsigned = 1, 0, False
    for _ in range(8):
        op, is_whole = index.op, index.type.bits >= bits
        if op is Op.ZEXT and (is_unsigned or "nneg" not in index.flags):
            index, is_unsigned = index.args[0], True
        elif op in (Op.SEXT, Op.ZEXT) and not is_unsigned:
            index = index.args[0]
        elif op in (Op.ADD, Op.SUB, Op.OR, Op.MUL, Op.SHL) and index.args[1].op is CONSTANT:
            amount = index.args[1].detail
            is_exact = (
                "disjoint" in index.flags
                if op is Op.OR
                else is_whole or ("nuw" if is_unsigned else "nsw") in index.flags
            )
            if not is_exact or (op is Op.SHL and amount >= index.type.bits - 1):
                break
            amount = amount if is_unsigned else signed(amount, index.type.bits)
            if op is Op.MUL or op is Op.SHL:
                factor *= amount if op is Op.MUL else 1 << amount
            else:
                addend += factor * (-amount if op is Op.SUB else amount)
            index = index.args[0]
        else:
            break
    return (index.core, "unsigned") if is_unsigned else index.core, factor, addend
