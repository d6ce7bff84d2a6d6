"""The memory of one run."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass, field

from declsched.analysis.alias import PLAIN, claims_meet
from declsched.comparison.witness.inputs import Input
from declsched.comparison.witness.values import (
    LARGEST,
    NULL,
    POISON,
    UNDEFINED,
    UNKNOWN,
    Odd,
    Pointer,
    Value,
    parts,
    zero,
)
from declsched.ir import types as types
from declsched.ir.semantics import Access, Object, Op, Operation, Storage
from declsched.ir.types import Kind, Type

BYTE = types.integer(8)
_FURTHEST = 1 << 24  # from where a pointer of the input leads
# A byte: the scalar that it is part of, that scalar's type, its place in it, and the node or the choice that put it there.
Cell = tuple[Value, Type, int, Hashable]
Snapshot = dict[
    int, tuple[Hashable, dict[int, Cell]]
]  # for each object: its generation, and what was written since


class Undefined(Exception):
    """The run has undefined behaviour. The argument says which."""


class Unsure(Exception):
    """The model cannot tell how the run goes on."""


@dataclass(slots=True)
class State:
    generation: Hashable  # changes when an unknown operation writes all of it
    cells: dict[int, Cell] = field(default_factory=dict)
    is_dead: bool = False


class Heap:
    """`extents` is filled by the earlier version's run. An object that the input made up is then no larger than that."""

    def __init__(
        self, given: Input, extents: dict[int, tuple[int, int]], is_earlier: bool, is_big_endian: bool
    ) -> None:
        self._input, self._targets, self._extents = given, given.world.targets, extents
        self._is_earlier, self._order = is_earlier, "big" if is_big_endian else "little"
        self._states: dict[int, State] = {}
        self._claims: dict[tuple[int, int], set[tuple[bool, Access]]] = {}
        self._generation: Hashable = 0  # of the shared objects that have not been touched
        self._escapes: set[int] = set()
        self.origin: Hashable = None  # of what was read last
        self.rewriter: dict[Hashable, int] = {}  # the node that began each generation

    def state(self, target: int) -> State:
        if target not in self._states:
            self._states[target] = State(self._generation if self.is_open(target) else 0)
        return self._states[target]

    def is_open(self, target: int) -> bool:
        each = self._targets[target]
        return each.is_shared and not (
            each.declared and (each.declared.is_constant or each.declared.is_internal)
        )

    def is_callers(self, target: int) -> bool:
        declared = self._targets[target].declared
        return declared is not None and declared.storage in (Storage.RESTRICTED, Storage.GLOBAL)

    def grant(self, pointer: Pointer, size: int) -> None:
        if self._is_earlier:
            low, high = self._extents.get(pointer.target, (pointer.offset, pointer.offset))
            self._extents[pointer.target] = min(low, pointer.offset), max(high, pointer.offset + size)

    def check(self, pointer: Value, size: int, access: Access, is_write: bool) -> None:
        if type(pointer) is not Pointer:
            raise (
                Unsure
                if pointer is UNKNOWN or type(pointer) is not Odd
                else Undefined("its address is not a valid one")
            )
        if not pointer.target:
            raise Undefined("its address is null")
        declared, offset = self._targets[pointer.target].declared, pointer.offset
        if declared is not None and declared.size is not None:
            is_inside = 0 <= offset <= declared.size - size
        elif self._is_earlier:
            is_inside = abs(offset) < _FURTHEST and (
                offset >= 0 or declared is None or declared.storage is Storage.RESTRICTED
            )
            self.grant(pointer, size)
        else:
            low, high = self._extents.get(pointer.target, (0, 0))
            if declared is not None and declared.storage is not Storage.RESTRICTED:
                low, high = 0, max(high, declared.least_size)
            is_inside = low <= offset <= high - size
            if not is_inside and declared is not None and declared.storage is Storage.FRESH:
                raise Unsure
        if not is_inside:
            raise Undefined("its address lies outside any object")
        if offset % access.align:
            raise Undefined("its address is not aligned as it claims")
        if is_write and ((declared and declared.is_constant) or self.state(pointer.target).is_dead):
            raise Undefined("it writes an object that is constant, or not alive")
        if self._is_earlier and access[1:] != PLAIN[1:]:
            self._claim(pointer, size, access, is_write)

    def _claim(self, pointer: Pointer, size: int, access: Access, is_write: bool) -> None:
        for offset in range(pointer.offset, pointer.offset + size):
            known = self._claims.setdefault((pointer.target, offset), set())
            if (is_write, access) not in known:
                if any((is_write or wrote) and not claims_meet(access, other) for wrote, other in known):
                    raise Undefined("accesses that claim to be apart overlap")
                known.add((is_write, access))

    def read(self, pointer: Pointer, kind: Type) -> Value:
        if kind.kind in (Kind.VECTOR, Kind.ARRAY, Kind.STRUCT):
            if kind.size > LARGEST or kind.count > LARGEST:
                return UNKNOWN
            places = (
                Pointer(pointer.target, pointer.offset + kind.offset(index)) for index in range(kind.count)
            )
            return tuple(self.read(place, kind.part(index)) for index, place in enumerate(places))
        state, span = self.state(pointer.target), range(pointer.offset, pointer.offset + kind.size)
        cells = [state.cells.get(offset) for offset in span]
        if None in cells:
            first = self.at_first(pointer, state.generation, kind)
            cells = [cell or first[offset] for cell, offset in zip(cells, span, strict=True)]
        return self._assembled([cell for cell in cells if cell], kind)

    def at_first(self, pointer: Pointer, generation: Hashable, kind: Type) -> dict[int, Cell]:
        """The bytes of an object at the start of a generation, with those of this scalar among them."""
        target, given = self._targets[pointer.target], self._input
        cells = given.bytes.get((pointer.target, generation))
        if cells is None:
            cells = given.bytes[pointer.target, generation] = {}
            if target.declared and target.declared.content and generation == 0:
                self._lay_out(target.declared.content, 0, cells)
        span = range(pointer.offset, pointer.offset + kind.size)
        if any(offset not in cells for offset in span):
            key = "memory", pointer.target, generation, pointer.offset, kind
            value = _unwritten(target.declared, generation) or given.choose(key, kind)
            for place, offset in enumerate(span):
                cells.setdefault(offset, (value, kind, place, key))
        return cells

    def _lay_out(self, content: Operation, start: int, cells: dict[int, Cell]) -> None:
        pending = [(content, start)]
        while pending and len(cells) < 16 * LARGEST:
            each, offset = pending.pop()
            if each.op is Op.BUILD and len(each.operands) == each.type.count:
                pending += [
                    (part, offset + each.type.offset(at))
                    for at, part in enumerate(each.operands)
                    if not isinstance(part, int)
                ]
            elif each.op is Op.CONSTANT:
                cells.update(_cells(each.detail or zero(each.type), each.type, offset, None))

    def _assembled(self, cells: list[Cell], kind: Type) -> Value:
        if not cells:
            return UNKNOWN
        value, source, _, self.origin = cells[0]
        if source is kind and all(
            cell[2] == place and cell[1] is kind and cell[0] == value for place, cell in enumerate(cells)
        ):
            return value
        self.origin = next((cell[3] for cell in cells if type(cell[3]) is int), self.origin)
        listed = list(map(self.byte, cells))
        if any(type(each) is not int for each in listed):
            return (
                POISON
                if POISON in listed and kind.kind is Kind.INTEGER
                else UNDEFINED
                if set(listed) == {UNDEFINED}
                else UNKNOWN
            )
        number = int.from_bytes(bytes(listed), "big" if self._order == "big" else "little")
        if kind.kind is Kind.POINTER:
            return UNKNOWN if number else NULL
        return number if kind.bits and not number >> kind.bits else UNKNOWN

    def byte(self, cell: Cell) -> Value:
        value, kind, place, _ = cell
        if type(value) is int and kind.bits % 8 == 0:
            return value >> 8 * (kind.size - 1 - place if self._order == "big" else place) & 0xFF
        return value if type(value) is Odd else 0 if value == NULL else (value, place)

    def write(self, pointer: Pointer, kind: Type, value: Value, node: int) -> None:
        if kind.size > LARGEST:
            raise Unsure
        self.state(pointer.target).cells.update(_cells(value, kind, pointer.offset, node))

    def transfer(self, to: Pointer, source: Pointer, count: int, node: int) -> None:
        state, copied = self.state(source.target), list[Cell]()
        for offset in range(source.offset, source.offset + count):
            cell = state.cells.get(offset) or self._input.bytes.get(
                (source.target, state.generation), {}
            ).get(offset)
            # What has not been asked for yet is chosen as words, which is what most memory holds.
            kind = types.integer(32) if offset % 4 == 0 and offset + 4 <= source.offset + count else BYTE
            cell = cell or self.at_first(Pointer(source.target, offset), state.generation, kind)[offset]
            copied.append((*cell[:3], node))
        self.state(to.target).cells.update(enumerate(copied, to.offset))

    def renew(self, target: int, generation: Hashable, is_dead: bool = False) -> None:
        self._states[target] = State(generation, is_dead=is_dead)

    def reachable(self, borrowed: Iterable[int], kept: Iterable[int]) -> list[int]:
        """The objects that an unknown operation can find, but for the shared ones that were never touched."""
        self._escapes.update(kept)
        found = [target for target in self._states if self.is_open(target)]
        found += sorted({*self._escapes, *borrowed} - {0, *found})
        seen = set(found)
        for target in found:
            for cell in self.state(target).cells.values():
                if type(cell[0]) is Pointer and cell[0].target and cell[0].target not in seen:
                    seen.add(cell[0].target)
                    self._escapes.add(cell[0].target)
                    found.append(cell[0].target)
        return found

    def last_writer(self, targets: Iterable[int], otherwise: int | None) -> Hashable:
        """Of the bytes that were first written latest, which is near enough to name a culprit."""
        found = [
            next(reversed(cells.values()))[3] for target in targets if (cells := self.state(target).cells)
        ]
        return found[-1] if found else otherwise

    def touched(self) -> list[int]:
        return list(self._states)

    def snapshot(self, targets: Iterable[int]) -> Snapshot:
        return {
            target: (state.generation, state.cells.copy())
            for target in targets
            if (state := self.state(target))
        }

    def rewrite(self, targets: Iterable[int], generation: Hashable, node: int, is_everything: bool) -> None:
        self.rewriter[generation] = node
        for target in targets:
            declared = self._targets[target].declared
            if not (declared and declared.is_constant) and not self.state(target).is_dead:
                self.renew(target, generation)
        if is_everything:
            self._generation = generation

    def digest(self, targets: Iterable[int], is_everything: bool) -> Hashable | None:
        """Equal for equal contents. None if it holds something that is not known."""
        items: set[Hashable] = {self._generation} if is_everything else set()
        for target in targets:
            state = self.state(target)
            if state.generation != (self._generation if is_everything and self.is_open(target) else 0):
                items.add((target, state.generation))
            for offset, cell in state.cells.items():
                byte = self.byte(cell)
                if type(byte) is Odd:
                    return None
                first = self.at_first(Pointer(target, offset - cell[2]), state.generation, cell[1])[offset]
                items.update([(target, offset, byte)] * (byte != self.byte(first)))
        return frozenset(items)


def _unwritten(declared: Object | None, generation: Hashable) -> Odd | None:
    if declared is None or generation not in (0, "begun"):
        return None
    if declared.content is not None or declared.storage is Storage.FRESH:
        return UNKNOWN
    return UNDEFINED if declared.storage is Storage.LOCAL else None


def _cells(value: Value, kind: Type, offset: int, origin: Hashable) -> Iterator[tuple[int, Cell]]:
    if kind.kind not in (Kind.VECTOR, Kind.ARRAY, Kind.STRUCT):
        yield from ((offset + place, (value, kind, place, origin)) for place in range(kind.size))
        return
    if kind.kind is Kind.STRUCT and kind.size <= LARGEST:  # its padding
        yield from ((offset + place, (UNKNOWN, BYTE, 0, origin)) for place in range(kind.size))
    for index, part in enumerate(parts(value, kind)):
        yield from _cells(part, kind.part(index), offset + kind.offset(index), origin)
