"""One input for both versions. Each part of it is chosen when it is first asked for, and then stays.

A choice has a key that is the same in both versions, such as a parameter's position or a place in memory. It is taken
from the input that this one varies, or else drawn at random: mostly a small number, sometimes a boundary value or a
constant that the code compares with. A new pointer is null, an alias of an earlier one, or leads to a new object. This
is lazy initialization, with concrete values.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import count
from random import Random
from typing import Any, NamedTuple

from declsched.comparison.witness import floats
from declsched.comparison.witness.values import (
    COMPOSITES,
    LARGEST,
    NULL,
    UNDEFINED,
    UNKNOWN,
    Pointer,
    Value,
    filled,
    is_plain,
    or_unknown,
    parts,
    promised,
    zero,
)
from declsched.ir import types
from declsched.ir.semantics import NO_CLAIMS, Claims, Object, Op, Operation
from declsched.ir.types import Kind, Type

BYTE = types.integer(8)
_FLOATS = (0.0, 1.0, 2.0, 3.0, -1.0, 0.5, 4.0, -2.0, 0.25, 5.0, 1.5, 8.0, 0.75, 0.125)
_HANDLE_BITS = 48
_ATTEMPTS = 8  # to choose a value that keeps its flags
_SHARE_OF_NULLS, _SHARE_OF_SMALL = 0.07, 0.68
_LARGEST_INITIALIZER = 16 * LARGEST


class StoredByte(NamedTuple):
    """A byte of memory."""

    value: Value  # the scalar that it is part of
    kind: Type
    place: int  # within that scalar
    origin: Any  # the instance that wrote it, or the key of the choice


def cells_of(value: Value, kind: Type, offset: int, origin: Any) -> Iterator[tuple[int, StoredByte]]:
    if kind.kind not in COMPOSITES:
        for place in range(kind.size):
            yield offset + place, StoredByte(value, kind, place, origin)
        return
    if kind.kind is not Kind.VECTOR:  # it may have padding
        for place in range(min(kind.size, LARGEST)):
            yield offset + place, StoredByte(UNKNOWN, BYTE, 0, origin)
    for index, part in enumerate(parts(value, kind)):
        yield from cells_of(part, kind.part(index), offset + kind.offset(index), origin)


@dataclass(slots=True, eq=False)
class Contents:
    """What an object holds until the run writes it."""

    key: Hashable = None  # under which the input chooses its scalars, each with the type of its first read
    default: Value = None  # if it does not: what each byte is that `cells` lacks
    cells: dict[int, StoredByte] = field(default_factory=dict)


UNINITIALIZED, NOT_KNOWN, ZEROED = Contents(default=UNDEFINED), Contents(default=UNKNOWN), Contents(default=0)


@dataclass(slots=True)
class InputObject:
    """An object that is the same for both versions."""

    key: Hashable
    declared: Object | None = None  # None for one that a pointer of the input leads to
    is_open: bool = True  # other pointers of the input may lead to it, and an external function can reach it
    is_seen: bool = True  # by the caller, after the return
    initial: Contents | None = None  # unless the input chooses it
    owner: int | None = None  # the invocation or the quad, if each has its own
    is_output: bool = False


class World:
    """What all inputs of one search have in common."""

    def __init__(self, random: Random, constants: Sequence[int]) -> None:
        """`constants` are those that the code compares with."""
        self.random, self._constants = random, constants
        self.has_large_numbers = False  # the first inputs have none, so that a witness is easy to read
        self.is_noise = False  # whether all bits of each number are random, as code that hashes needs
        self.objects = [InputObject(None, is_open=False)]
        self._numbers: dict[Hashable, int] = {}
        self._initializers: dict[int, tuple[Operation, Contents]] = {}

    def target(self, wanted: InputObject) -> int:
        if wanted.key not in self._numbers:
            self._numbers[wanted.key] = len(self.objects)
            self.objects.append(wanted)
        return self._numbers[wanted.key]

    def initialized(self, initializer: Operation | None) -> Contents:
        if initializer is None or initializer.op in (Op.UNDEFINED, Op.POISON):
            return UNINITIALIZED
        if initializer.op is Op.CONSTANT and not initializer.detail:
            return ZEROED
        if id(initializer) not in self._initializers:
            self._initializers[id(initializer)] = initializer, _laid_out(initializer)
        return self._initializers[id(initializer)][1]

    def some_number(self, bits: int) -> int:
        """Mostly a small one, so that loops are short and indices meet."""
        if self.is_noise:
            return self.random.getrandbits(bits)
        random, roll = self.random, self.random.random() * (1 if self.has_large_numbers else _SHARE_OF_SMALL)
        if roll < 0.5 or bits == 1:
            number = random.randrange(2 if bits == 1 else 5)
        elif roll < _SHARE_OF_SMALL:
            number = random.randrange(17)
        elif roll < 0.86 and self._constants:
            number = random.choice(self._constants) + random.choice((-1, 0, 0, 1))
        elif roll < 0.94:
            number = random.choice((-1, -2, 1 << (bits - 1), (1 << (bits - 1)) - 1))
        else:
            number = random.getrandbits(min(bits, random.choice((8, 12, 64))))
        return number % (1 << bits)


def _laid_out(initializer: Operation) -> Contents:
    contents, pending = Contents(default=UNKNOWN), [(initializer, 0)]
    while pending and len(contents.cells) < _LARGEST_INITIALIZER:
        constant, offset = pending.pop()
        kind = constant.type
        if constant.op is Op.CONSTANT and not (kind.count and kind.lane.bits % 8):
            contents.cells.update(cells_of(constant.detail or zero(kind), kind, offset, None))
        elif constant.op is Op.BUILD and len(constant.operands) == kind.count and not kind.lane.bits % 8:
            for index, part in enumerate(constant.operands):
                if not isinstance(part, int):
                    pending.append((part, offset + kind.offset(index)))
    return contents


class Input:
    def __init__(self, world: World, inherited: dict[Hashable, Value], aliasing: float) -> None:
        """It repeats the `inherited` choices. `aliasing` is the share of new pointers that lead to old objects."""
        self.world, self._inherited, self._aliasing = world, inherited, aliasing
        self.choices: dict[Hashable, Value] = {}
        self.kinds: dict[Hashable, Type] = {}
        self.open_targets: list[int] = []  # the objects that a new pointer may lead to
        # An object whose size the code does not fix is no larger than the part that the earlier version touches.
        self.extents: dict[int, tuple[int, int]] = {}
        self.sizes: dict[int, int] = {}  # of those whose size was asked for
        self._contents: dict[Hashable, Contents] = {}

    def continued(self) -> Input:
        """For a second call: the same memory, with its other choices still to be made."""
        second = Input(self.world, {}, self._aliasing)
        second.extents, second.sizes = self.extents.copy(), self.sizes.copy()
        second._contents = self._contents.copy()
        return second

    def choose(
        self, key: Hashable, kind: Type, poison_flags: Claims = NO_CLAIMS, may_be_null: bool = True
    ) -> Value:
        if key not in self.choices:
            value = self._inherited.get(key)
            for _ in range(_ATTEMPTS):
                if value is not None and is_plain(promised(value, poison_flags, kind)):
                    break
                value = self._made_up(key, kind, may_be_null)
            self.choices[key], self.kinds[key] = value, kind
        return self.choices[key]

    def decide(self, key: Hashable, ways: int, first_share: float) -> int:
        """One of some ways, of which the first is taken that often."""
        if key not in self.choices:
            random = self.world.random
            fresh = 0 if random.random() < first_share else random.randrange(1, ways)
            self.choices[key] = self._inherited.get(key, fresh)
        choice: int = self.choices[key]
        return choice % ways

    def contents(self, key: Hashable) -> Contents:
        if key not in self._contents:
            self._contents[key] = Contents(key)
        return self._contents[key]

    def cell(self, contents: Contents, offset: int, kind: Type, place: int) -> StoredByte:
        """A byte of what an object held at first. Its reader takes it for that place in a scalar of that type."""
        if offset in contents.cells:
            return contents.cells[offset]
        if contents.default is not None:
            return StoredByte(contents.default, BYTE, 0, None)
        start = offset - place
        key = "memory", contents.key, start, kind
        for at, cell in cells_of(self.choose(key, kind), kind, start, key):
            contents.cells.setdefault(at, cell)
        return contents.cells[offset]

    def cells(self, contents: Contents, offsets: range, kind: Type) -> list[StoredByte]:
        """Those of one scalar."""
        known = contents.cells
        return [known.get(at) or self.cell(contents, at, kind, at - offsets.start) for at in offsets]

    def _made_up(self, key: Hashable, kind: Type, may_be_null: bool) -> Value:
        if not kind.count:
            return self._scalar(key, kind, may_be_null)
        numbers = count()
        return filled(kind, lambda scalar: self._scalar((key, next(numbers)), scalar, may_be_null))

    def _scalar(self, key: Hashable, kind: Type, may_be_null: bool) -> Value:
        random = self.world.random
        if kind.kind is Kind.FLOAT:
            return or_unknown(floats.to_bits(random.choice(_FLOATS), kind))
        if kind.kind is Kind.INTEGER:
            return self.world.some_number(kind.bits)
        if kind.kind is not Kind.POINTER:
            return random.getrandbits(_HANDLE_BITS)
        roll = random.random()
        if roll < self._aliasing and self.open_targets and not kind.space:
            return Pointer(random.choice(self.open_targets))
        if roll > 1 - _SHARE_OF_NULLS and may_be_null and not kind.space:
            return NULL
        self.open_targets.append(self.world.target(InputObject(key)))
        return Pointer(self.open_targets[-1])
