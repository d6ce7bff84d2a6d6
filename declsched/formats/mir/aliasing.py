"""May two accesses of a machine function overlap? The answer comes from their memory operands.

An operand names a frame object, a value of the embedded IR, or nothing. As in LLVM's MachineInstr::mayAlias, two
operands that name one value of the IR mean the same pointer, if both run in the same trip of each loop.
"""

from __future__ import annotations

import re
from collections.abc import Hashable
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cached_property
from typing import NamedTuple

from declsched.analysis.alias import PLAIN, Location, PointerOrigin, Root, claims_meet, is_constant
from declsched.formats.mir.cells import members
from declsched.formats.mir.embedded import EmbeddedModule
from declsched.formats.mir.pointers import IrAccess, IrPointers
from declsched.formats.mir.syntax import (
    FrameObject,
    MachineFunction,
    MachineInstruction,
    MemoryOperand,
    OperandKind,
)
from declsched.formats.mir.target import Target
from declsched.ir.semantics import Access, Object, Storage

_SOMEWHERE = "somewhere"  # among the words of a place that only holds the access
_MAY_LEAD_TO_A_GLOBAL = re.compile(r"= (?:load|getelementptr|phi|select|addrspacecast) [^@\n]*@.*")
_TABLES = ("constant-pool", "got", "jump-table", "call-entry")
# AMDGPU's address spaces, by the memory that they lead to. A flat pointer, of space 0, may lead to any.
_AMDGPU_MEMORIES = {1: "global", 4: "global", 6: "global", 2: "region", 3: "local", 5: "private"}
_AMDGPU_CONSTANT, _AMDGPU_LOCAL, _AMDGPU_BUFFERS = (4, 6), 3, (7, 8, 9)


class Area(Enum):
    UNKNOWN = auto()
    VALUE = auto()  # where a value of the IR leads
    SLOT = auto()  # a frame object
    ARGUMENTS = auto()  # those of the next call, on the stack
    TABLE = auto()  # constants that the code generator has made
    CALLEE = auto()  # all that a callee can reach
    FLOAT_STATUS = auto()  # the flags of floating-point exceptions


class MemoryPlace(NamedTuple):
    """One memory operand, in terms that do not depend on how its file numbers things."""

    area: Area
    base: str = ""
    offset: int = 0
    size: int | None = None
    space: int = 0
    claims: Access = PLAIN  # its type and its scopes
    words: frozenset[Hashable] = frozenset()  # all that it says beside its base and its offset


@dataclass(eq=False)
class MemoryPlaces:
    """An access lies within these. It is an `Extent`, and equal ones are one object."""

    aliasing: Aliasing
    places: tuple[MemoryPlace, ...]
    is_of_one_trip: bool
    _met: dict[MemoryPlaces, bool] = field(default_factory=dict)

    def meets(self, other: MemoryPlaces) -> bool:
        if other not in self._met:
            in_one_trip = self.is_of_one_trip and other.is_of_one_trip
            self._met[other] = other._met[self] = any(
                self.aliasing.may_meet(mine, theirs, in_one_trip)
                for mine in self.places
                for theirs in other.places
            )
        return self._met[other]

    def follows_from(self, known: MemoryPlaces) -> bool:
        """An access may list more places than it did, and say less of each."""
        if self is known:
            return True
        is_as_lasting = self.is_of_one_trip == known.is_of_one_trip
        return is_as_lasting and all(self._holds(place) for place in known.places)

    def _holds(self, known: MemoryPlace) -> bool:
        for place in self.places:
            is_alike = (place.base, place.offset, place.size) == (known.base, known.offset, known.size)
            if is_alike and place.area is known.area and place.words <= known.words:
                return place.space == known.space and place.claims in (known.claims, PLAIN)
        return False

    def across_trips(self) -> MemoryPlaces:
        return self.aliasing.extent(self.places, is_of_one_trip=False)


def frame_names(function: MachineFunction) -> dict[str, str]:
    """For each frame object, a name that it keeps when llc reads and prints the file."""
    names: dict[str, str] = {}
    movable = [key for key, slot in function.frame.items() if not slot.is_fixed]
    for rank, key in enumerate(sorted(movable, key=lambda key: int(key.partition(".")[2]))):
        names[key] = f"slot {rank}"
    for key, slot in function.frame.items():
        if slot.is_fixed:
            traits = slot.type, *map(slot.fields.get, ("stack-id", "isImmutable", "isAliased"))
            names[key] = f"{slot.size} bytes at {slot.offset} {traits}"
    return names


def places_of(
    instruction: MachineInstruction, names: dict[str, str], module: EmbeddedModule
) -> tuple[MemoryPlace, ...]:
    """Some operands of AMDGPU name only the object, whatever size they give.

    That of a buffer names its descriptor and leaves out the offset. A direct copy to or from local memory adds each
    thread's number to the address there.
    """
    is_copy = len({(operand.loads, operand.stores) for operand in instruction.memory}) > 1
    places = []
    for operand in instruction.memory:
        place = _place(operand, names, module)
        if place.space in _AMDGPU_BUFFERS or (is_copy and place.space == _AMDGPU_LOCAL):
            place = place._replace(size=None)
        places.append(place)
    return tuple(places)


def _place(operand: MemoryOperand, names: dict[str, str], module: EmbeddedModule) -> MemoryPlace:
    words: set[Hashable] = {*operand.flags, operand.type, operand.scope, operand.orderings}
    words.add((operand.loads, operand.stores))
    claims, space = PLAIN, 0
    for name, value in operand.attributes:
        words.add((name, module.node(value) if name[0] == "!" else value))
        if name == "!tbaa":
            claims = claims._replace(tag=module.tag(value))
        elif name == "!alias.scope":
            claims = claims._replace(scopes=module.scopes(value), is_of_one_trip=True)
        elif name == "!noalias":
            claims = claims._replace(apart_from=module.scopes(value), is_of_one_trip=True)
        elif name == "addrspace":
            space = int(value)
    base = names.get(operand.base, operand.base)
    area = Area.SLOT if operand.base in names else _area_of(base)
    return MemoryPlace(area, base, operand.offset, operand.size, space, claims, frozenset(words))


def somewhere_in(slot: str, size: int, place: MemoryPlace) -> MemoryPlace:
    """AArch64 says `stack` of the registers that it saves for va_arg, though they go to a frame object."""
    return place._replace(
        area=Area.SLOT, base=slot, offset=0, size=size, words=place.words | {_SOMEWHERE, place.offset}
    )


def _area_of(base: str) -> Area:
    if base.startswith(("%ir.", "@", "`")):
        return Area.VALUE
    if base.startswith(_TABLES):
        return Area.TABLE
    return Area.ARGUMENTS if base == "stack" else Area.UNKNOWN


def _is_local(root: Root) -> bool:
    return isinstance(root, Object) and root.storage is Storage.LOCAL


def ranges_meet(start: int, size: int | None, other_start: int, other_size: int | None) -> bool:
    if not size or not other_size:
        return True
    return -other_size < other_start - start < size


class Aliasing:
    """For one function. In a comparison that is the earlier version, whose facts alone are trusted."""

    def __init__(self, function: MachineFunction, target: Target, module: EmbeddedModule) -> None:
        self._function, self._module, self._is_amdgpu = function, module, target.name == "amdgcn"
        self._target, self._names = target, frame_names(function)
        self._slots = {name: function.frame[key] for key, name in self._names.items()}
        header = module.header(module.key(function.name))
        self._is_variadic = not header or "..." in header
        # A pointer of the IR may then lead to the arguments on the stack, though their objects do not say so.
        self._shares_arguments = self._is_variadic or any(word in header for word in ("byval", "inalloca"))
        self._extents: dict[Hashable, MemoryPlaces] = {}
        self._starts: dict[str, IrAccess] = {}

    def may_overlap(self, one: MachineInstruction, other: MachineInstruction) -> bool:
        """Of two instructions of the function that access memory, in one trip. It ignores whether either is ordered."""
        mine, theirs = (places_of(access, self._names, self._module) for access in (one, other))
        return not mine or not theirs or self.extent(mine).meets(self.extent(theirs))

    def extent(self, places: tuple[MemoryPlace, ...], is_of_one_trip: bool = True) -> MemoryPlaces:
        key = places, is_of_one_trip
        if key not in self._extents:
            self._extents[key] = MemoryPlaces(self, places, is_of_one_trip)
        return self._extents[key]

    @cached_property
    def pointers(self) -> IrPointers:
        return self._module.pointers(self._function.name)

    def _start(self, place: MemoryPlace) -> Location:
        if place.base not in self._starts:
            self._starts[place.base] = self.pointers.start(place.base)
        return self._starts[place.base].location

    def _access(self, place: MemoryPlace, in_one_trip: bool) -> IrAccess:
        location = self.location(place, in_one_trip)
        if not place.size:
            return IrAccess(location)
        _, depth, is_exact = self._starts[place.base]
        return IrAccess(location._replace(size=place.size), max(depth + place.offset, 0), is_exact)

    def location(self, place: MemoryPlace, in_one_trip: bool = True) -> Location:
        """Of a place that names a value of the IR."""
        start = self._start(place)
        claims = place.claims if in_one_trip else place.claims.across_trips()
        is_fixed = not start.indices and start.base in self.pointers.fixed
        if not place.size or not (in_one_trip or is_fixed):
            return Location(start.roots, access=claims)
        least = None if start.least_offset is None else start.least_offset + place.offset
        offset = start.offset + place.offset
        return start._replace(offset=offset, size=place.size, access=claims, least_offset=least)

    def may_meet(self, one: MemoryPlace, other: MemoryPlace, in_one_trip: bool = True) -> bool:
        if one.area.value > other.area.value:
            one, other = other, one
        if other.area is Area.FLOAT_STATUS:
            return one.area is Area.CALLEE
        if other.area is Area.CALLEE:
            return not self._is_spill_slot(one)
        if other.area is Area.TABLE or self._are_in_other_memories(one, other):
            return False
        if one.area is other.area is Area.VALUE:
            return self._values_meet(one, other, in_one_trip)
        if in_one_trip and not claims_meet(one.claims, other.claims):
            return False
        if one.area is Area.UNKNOWN:
            return True
        if other.area is Area.ARGUMENTS:
            return self._meets_arguments(one, other)
        return self._slots_meet(one, other) if one.area is Area.SLOT else self._may_lead_to(one, other)

    def _are_in_other_memories(self, one: MemoryPlace, other: MemoryPlace) -> bool:
        mine, theirs = _AMDGPU_MEMORIES.get(one.space), _AMDGPU_MEMORIES.get(other.space)
        return self._is_amdgpu and mine is not None and theirs is not None and mine != theirs

    def _values_meet(self, one: MemoryPlace, other: MemoryPlace, in_one_trip: bool) -> bool:
        if in_one_trip and one.base == other.base and one.base.startswith("%ir.") and "<" not in one.base:
            return ranges_meet(one.offset, one.size, other.offset, other.size)
        return self.pointers.may_overlap(self._access(one, in_one_trip), self._access(other, in_one_trip))

    def _meets_arguments(self, place: MemoryPlace, arguments: MemoryPlace) -> bool:
        if self._is_variadic:  # AArch64 names the registers that it saves for va_arg in the same way
            return True
        if place.area is Area.ARGUMENTS:
            return ranges_meet(place.offset, place.size, arguments.offset, arguments.size)
        return place.area is Area.SLOT and self._slot_around(place) is None

    def _slot_around(self, place: MemoryPlace) -> FrameObject | None:
        """None if it may run past the object that it names."""
        slot = self._slots.get(place.base)
        if slot is None or place.size is None or not 0 <= place.offset <= slot.size - place.size:
            return None
        return slot

    def _is_spill_slot(self, place: MemoryPlace) -> bool:
        slot = self._slot_around(place) if place.area is Area.SLOT else None
        return slot is not None and slot.type == "spill-slot" and not slot.is_fixed

    def _slots_meet(self, one: MemoryPlace, other: MemoryPlace) -> bool:
        if one.base == other.base:
            return ranges_meet(one.offset, one.size, other.offset, other.size)
        mine, theirs = self._slots.get(one.base), self._slots.get(other.base)
        if mine and theirs and mine.is_fixed and theirs.is_fixed:
            return ranges_meet(mine.offset + one.offset, one.size, theirs.offset + other.offset, other.size)
        return self._slot_around(one) is None or self._slot_around(other) is None

    def _may_lead_to(self, value: MemoryPlace, place: MemoryPlace) -> bool:
        """Whether a pointer of the IR may lead into a frame object."""
        slot = self._slot_around(place)
        if slot is None:
            is_argument = place.base in self._slots and self._slots[place.base].is_fixed
            return not is_argument or not all(map(_is_local, self._start(value).roots))
        if slot.type == "spill-slot":
            return False
        if slot.is_fixed and (self._shares_arguments or slot.fields.get("isAliased") == "true"):
            return True
        # An argument on the stack that may be written can serve as the alloca that it would be copied to.
        if slot.is_fixed and slot.fields.get("isImmutable") == "true":
            return False
        for root in self._start(value).roots:
            is_elsewhere = isinstance(root, Object) and root.storage in (Storage.GLOBAL, Storage.FRESH)
            if not is_elsewhere and root is not PointerOrigin.CALLER:
                return True
        return False

    def must_meet(self, one: MemoryPlace, other: MemoryPlace) -> bool:
        """Whether the two surely share a byte, in one trip."""
        if (
            one.area is not other.area
            or not one.size
            or not other.size
            or _SOMEWHERE in one.words | other.words
        ):
            return False
        if one.area is Area.SLOT:
            mine, theirs = self._slots.get(one.base), self._slots.get(other.base)
            is_comparable = one.base == other.base or (mine and theirs and mine.is_fixed and theirs.is_fixed)
            return bool(is_comparable) and self._slots_meet(one, other)
        if one.area is Area.ARGUMENTS:
            return not self._is_variadic and self._meets_arguments(one, other)
        if one.area is not Area.VALUE:
            return False
        first, second = self._access(one, in_one_trip=True), self._access(other, in_one_trip=True)
        if not (first.is_exact and second.is_exact):
            return False
        here, there = first.location, second.location
        is_comparable = here.base is not None and (here.base, here.indices) == (there.base, there.indices)
        return is_comparable and ranges_meet(here.offset, here.size, there.offset, there.size)

    def holds_arguments(self, place: MemoryPlace) -> bool:
        """Whether it is sure to be among those of the next call."""
        return place.area is Area.ARGUMENTS and not self._is_variadic

    def is_invariant(self, place: MemoryPlace) -> bool:
        """Whether nothing writes it while the function runs."""
        if place.area is Area.TABLE:
            return not any(written.area is Area.TABLE for written in self._written)
        if {"invariant", "dereferenceable"} <= place.words:
            return True
        if self._is_amdgpu and place.space in _AMDGPU_CONSTANT:
            return True
        if place.area is Area.VALUE:
            return self._has_constants and is_constant(self._start(place))
        slot = self._slot_around(place) if place.area is Area.SLOT else None
        if slot is None or slot.fields.get("isImmutable") != "true":
            return False
        for written in self._written:
            if written.area is Area.UNKNOWN or (
                written.area is Area.SLOT and self._slots_meet(place, written)
            ):
                return False
        return True

    @cached_property
    def _has_constants(self) -> bool:
        """If it only passes constant variables to calls, or stores their addresses, its IR need not be read."""
        index, key = self._module.index, self._module.key(self._function.name)
        lines = _MAY_LEAD_TO_A_GLOBAL.findall(index.body(key)) if key in index else []
        names = {
            name for name in index.shape("\n".join(lines)).references if name[0] == "@" and name in index
        }
        return any(" constant " in f" {index.value(name)}" for name in names)

    @cached_property
    def _written(self) -> set[MemoryPlace]:
        """What may be written of the memory that passes for constant.

        A tail call stores its arguments over the function's own, though those are marked immutable.
        """
        steps = list[MachineInstruction]()
        for block in self._function.blocks:
            for instruction in block.instructions:
                steps += members(instruction)
        # Until the frame is lowered, only an operand that names a slot, or the stack pointer, leads to it.
        names_slots = any(step.values(OperandKind.STACK) for step in steps)
        found = set[MemoryPlace]()
        for step in steps:
            for operand in step.memory:
                if operand.stores and operand.base.startswith(("%fixed-stack.", *_TABLES)):
                    found.add(_place(operand, self._names, self._module))
            if not step.memory or any(operand.stores for operand in step.memory):
                for key in step.values(OperandKind.STACK):
                    if self._function.frame[key].is_fixed:
                        found.add(
                            MemoryPlace(Area.SLOT, self._names[key], size=self._function.frame[key].size)
                        )
            may_reach_frame = not names_slots or any(
                used.name == self._target.stack_pointer for used in step.registers
            )
            if may_reach_frame and self._stores_anywhere(step):
                found.add(MemoryPlace(Area.UNKNOWN))
        return found

    def _stores_anywhere(self, instruction: MachineInstruction) -> bool:
        """Whether it stores through a register, and does not say where. A prologue keeps to its own frame."""
        if instruction.memory:
            return any(operand.stores and not operand.base for operand in instruction.memory)
        flags = self._target.opcode(instruction.opcode).flags
        may_store = "may_store" in flags or instruction.opcode.startswith("INLINEASM")
        has_address = any(used.reads and not used.is_implicit for used in instruction.registers)
        return may_store and has_address and "call" not in flags and "frame-setup" not in instruction.flags
