"""The memory of one run: its objects, their bounds and their bytes.

An object is its initial contents and a sparse map of the bytes written since. A byte keeps the whole scalar that it is
part of, and its writer, so a pointer survives a store and a load. An initial byte is chosen by the input when it is
first read. An object of unknown size grows to hold what the earlier version touches, and the later version is held to
that. Snapshots are copy-on-write. An object is open if an external function can reach it.
"""

from __future__ import annotations

from collections.abc import Collection, Hashable, Iterator, Sequence
from copy import copy
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any, Literal, NamedTuple

from declsched.comparison.witness.inputs import BYTE, NOT_KNOWN, Contents, Input, StoredByte, cells_of
from declsched.comparison.witness.values import (
    COMPOSITES,
    LARGEST,
    NULL,
    POISON,
    UNDEFINED,
    UNKNOWN,
    Odd,
    Pointer,
    Undefined,
    Unsure,
    Value,
)
from declsched.ir.semantics import Storage
from declsched.ir.types import Kind, Type

_FURTHEST = 1 << 24  # from where a pointer of the input leads


class Unread(NamedTuple):
    """The value of a byte that was copied before anything asked what it is."""

    contents: Contents
    offset: int


class Home(Enum):
    INPUT = auto()
    STACK = auto()
    HEAP = auto()
    MODULE = auto()  # an internal variable, or a constant


@dataclass(slots=True)
class Allocation:
    home: Home
    contents: Contents
    size: int | None = None
    name: str = ""
    is_constant: bool = False
    is_of_all_invocations: bool = False
    is_dead: bool = False
    cells: dict[int, StoredByte] = field(default_factory=dict)  # what was written over the contents
    writer: Any = None  # the instance that last replaced all of it
    snapshots: int = (
        0  # how many had been taken when it was made. A later one shares it, so a write copies it
    )
    align: int | None = None  # of a private object that may lie at any multiple of this

    def cell(self, offset: int) -> StoredByte:
        return self.cells.get(offset) or StoredByte(Unread(self.contents, offset), BYTE, 0, self.writer)


class Heap:
    def __init__(self, given: Input, is_earlier: bool, is_big_endian: bool) -> None:
        self.input, self._is_earlier = given, is_earlier
        self._order: Literal["big", "little"] = "big" if is_big_endian else "little"
        self.objects: dict[int, Allocation] = {}  # lacks those of the input that have not been touched
        self.variables: dict[tuple[str, int], int] = {}  # the private ones, by their name and their copy
        self.origin: Any = None  # of what was read last
        self.generation: Hashable = 0  # changes when an external function writes all that is open
        self._writer: Any = None  # that function's call
        self._is_forgotten = False
        self._snapshots = self._private = 0

    def snapshot(self) -> Heap:
        """The memory as it is now, to be read later."""
        self._snapshots += 1
        taken = copy(self)
        taken.objects = self.objects.copy()
        return taken

    def continued(self, given: Input) -> Heap:
        """A copy for a second call to run on."""
        copied = self.snapshot()
        copied.input, copied.variables = given, self.variables.copy()
        return copied

    def allocate(self, allocation: Allocation) -> Pointer:
        self._private -= 1
        allocation.snapshots = self._snapshots
        self.objects[self._private] = allocation
        return Pointer(self._private)

    def object(self, target: int) -> Allocation:
        if target not in self.objects:
            self.objects[target] = self._untouched(target)
        return self.objects[target]

    def _untouched(self, target: int) -> Allocation:
        given = self.input.world.objects[target]
        declared = given.declared
        contents = given.initial or self.input.contents((target, self.generation if given.is_open else 0))
        found = Allocation(Home.INPUT, contents, is_of_all_invocations=given.owner is None)
        if declared is not None:
            found.size, found.is_constant = declared.size, declared.is_constant
        if given.is_open:
            found.writer = self._writer
        if self._is_forgotten and found.is_of_all_invocations and not found.is_constant:
            found.contents = NOT_KNOWN
        found.snapshots = self._snapshots
        return found

    def _writable(self, target: int) -> Allocation:
        found = self.object(target)
        if found.snapshots != self._snapshots:
            found = self._replace(target, found.contents, found.cells.copy(), found.writer, found.is_dead)
        return found

    def _replace(
        self, target: int, contents: Contents, cells: dict[int, StoredByte], writer: Any, is_dead: bool
    ) -> Allocation:
        """Snapshots keep the old allocation."""
        old = self.object(target)
        fixed = old.size, old.name, old.is_constant, old.is_of_all_invocations
        new = Allocation(old.home, contents, *fixed, is_dead, cells, writer, self._snapshots, old.align)
        self.objects[target] = new
        return new

    def is_open(self, target: int) -> bool:
        return target > 0 and self.input.world.objects[target].is_open

    def stored_pointers(self) -> Iterator[Pointer]:
        for allocation in self.objects.values():
            yield from (cell.value for cell in allocation.cells.values() if type(cell.value) is Pointer)

    def grant(self, target: int, start: int, stop: int) -> None:
        """The earlier version needs these bytes of an object of the input, so they are there."""
        if self._is_earlier and target > 0:
            low, high = self.input.extents.setdefault(target, (start, stop))
            if start < low or stop > high:
                self.input.extents[target] = min(low, start), max(high, stop)

    def has_start(self, target: int) -> bool:
        """Whether offset 0 is where an object begins. A pointer of the input may lead into the middle of one."""
        declared = self.input.world.objects[target].declared if target > 0 else None
        return target < 0 or (declared is not None and declared.storage is not Storage.ALIASED)

    def size_of(self, target: int) -> int | None:
        return self.input.sizes.get(target, self.object(target).size)

    def check_bounds(self, pointer: Value, size: int) -> None:
        if pointer is POISON or pointer is UNDEFINED:
            raise Undefined("its address is not a valid one")
        if type(pointer) is not Pointer or (not pointer.target and pointer.offset):
            raise Unsure
        if not pointer.target:
            raise Undefined("its address is null")
        if not self._is_inside(pointer, size):
            raise Undefined("its address lies outside any object")

    def _is_inside(self, pointer: Pointer, size: int) -> bool:
        target, offset = pointer.target, pointer.offset
        if (known := self.size_of(target)) is not None:
            return 0 <= offset <= known - size
        if offset < 0 and self.has_start(target):
            return False
        if self._is_earlier or target < 0:
            if abs(offset) > _FURTHEST:
                raise Unsure
            self.grant(target, offset, offset + size)
            return True
        low, high = self.input.extents.get(target, (0, 0))
        if (declared := self.input.world.objects[target].declared) is not None:
            low, high = 0, max(high, declared.least_size)
        return low <= offset <= high - size

    def read(self, pointer: Pointer, kind: Type) -> Value:
        if kind.kind in COMPOSITES:
            return self._read_parts(pointer, kind)
        allocation, cells = self.object(pointer.target), []
        written, offsets = allocation.cells, range(pointer.offset, pointer.offset + kind.size)
        if offsets and written.keys().isdisjoint(offsets):
            value = self._assembled(self.input.cells(allocation.contents, offsets, kind), kind)
            self.origin = allocation.writer or self.origin
            return value
        for place, offset in enumerate(offsets):
            cell = written.get(offset) or allocation.cell(offset)
            cells.append(self.resolved(cell, kind, place) if type(cell.value) is Unread else cell)
        return self._assembled(cells, kind) if cells else UNKNOWN

    def _read_parts(self, pointer: Pointer, kind: Type) -> Value:
        if max(kind.size, kind.count) > LARGEST:
            return UNKNOWN
        found, origin = [], None
        for index in range(kind.count):
            found.append(self.read(pointer.moved(kind.offset(index)), kind.part(index)))
            if origin is None or type(origin) is tuple:  # a write says more than a choice
                origin = self.origin
        self.origin = origin
        return tuple(found)

    def resolved(self, cell: StoredByte, kind: Type, place: int) -> StoredByte:
        """With a value, which the input chooses as that place in a scalar of that type if it has not yet."""
        if type(cell.value) is not Unread:
            return cell
        found = self.input.cell(cell.value.contents, cell.value.offset, kind, place)
        return found if cell.origin is None else StoredByte(found.value, found.kind, found.place, cell.origin)

    def _assembled(self, cells: Sequence[StoredByte], kind: Type) -> Value:
        value, self.origin = cells[0].value, cells[0].origin
        for place, cell in enumerate(cells):
            if cell.place != place or cell.kind is not kind or cell.value != value:
                break
        else:
            return value
        for cell in cells:
            if cell.origin is not None and type(cell.origin) is not tuple:
                self.origin = cell.origin
        listed = [self.byte(cell) for cell in cells]
        if any(type(byte) is not int for byte in listed):
            if POISON in listed and kind.kind is Kind.INTEGER:
                return POISON
            return UNDEFINED if set(listed) == {UNDEFINED} else UNKNOWN
        number = int.from_bytes(bytes(listed), self._order)
        if kind.kind is Kind.POINTER:
            return UNKNOWN if number else NULL
        # Where the bits of a narrow number lie in its bytes is known only to a store of its own type.
        return number if kind.bits and not (number and kind.bits % 8) else UNKNOWN

    def byte(self, cell: StoredByte) -> Value:
        value, kind = cell.value, cell.kind
        if type(value) is int and kind.bits % 8 == 0:
            place = kind.size - 1 - cell.place if self._order == "big" else cell.place
            return value >> 8 * place & 0xFF
        if type(value) is Pointer and value.is_at(NULL):
            return 0
        return value if type(value) is Odd else UNKNOWN

    def write(self, pointer: Pointer, kind: Type, value: Value, writer: Any) -> None:
        if kind.size > LARGEST:
            raise Unsure
        self._writable(pointer.target).cells.update(cells_of(value, kind, pointer.offset, writer))

    def transfer(self, to: Pointer, source: Allocation, start: int, count: int, writer: Any) -> None:
        copied = [source.cell(start + at)._replace(origin=writer) for at in range(count)]
        self._writable(to.target).cells.update(enumerate(copied, to.offset))

    def renew(self, target: int, contents: Contents, writer: Any, is_dead: bool = False) -> None:
        self._replace(target, contents, {}, writer, is_dead)

    def rewrite_open(self, generation: Hashable, spared: Collection[int], writer: Any) -> None:
        for target in spared:
            self.object(target)
        for target, allocation in list(self.objects.items()):
            if self.is_open(target) and target not in spared and not allocation.is_dead:
                self.renew(target, self.input.contents((target, generation)), writer)
        self.generation, self._writer = generation, writer

    def forget_shared(self, writer: Any) -> None:
        """Invocations that are not being run may have written it."""
        for target, allocation in list(self.objects.items()):
            if allocation.is_of_all_invocations and not allocation.is_constant:
                self.renew(target, NOT_KNOWN, writer)
        self._is_forgotten = True

    def starting_with(self, contents: Contents, is_of_all_invocations: bool) -> Contents:
        """What a variable holds when the run first names it."""
        return NOT_KNOWN if self._is_forgotten and is_of_all_invocations else contents
