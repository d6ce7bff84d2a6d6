"""Divides the registers into cells, so that each instruction writes a cell either whole or not at all.

A cell of the physical registers is a set of units that every register and mask of both versions treats alike. A cell of a
virtual register is a set of lanes that all its definitions treat alike.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from functools import cache
from typing import NamedTuple

from declsched.formats.mir.liveness import System
from declsched.formats.mir.syntax import (
    NO_REGISTER,
    MachineFunction,
    MachineInstruction,
    OperandKind,
    RegisterOperand,
)
from declsched.formats.mir.target import ALL_LANES, Target

EXEC = "$exec"
_UNNAMED_LANE = ALL_LANES + 1  # the bits that no sub-register stands for, as the upper half of $rax


class Lanes(NamedTuple):
    register: str
    mask: int


class UpperPart(NamedTuple):
    """A mask may keep a unit and yet not each register that holds it, as it keeps $d8 and not $q8."""

    unit: int
    mask: str


Cell = int | Lanes


class RegisterView(NamedTuple):
    """The cells of a register, the lowest first, and where in it each lies."""

    cells: tuple[Cell, ...]
    positions: tuple[Hashable, ...]
    is_physical: bool


NO_CELLS = RegisterView((), (), is_physical=True)


def _is_debug(instruction: MachineInstruction) -> bool:
    return instruction.is_debug or instruction.opcode == "JUMP_TABLE_DEBUG_INFO"


def members(instruction: MachineInstruction) -> Iterator[MachineInstruction]:
    """What runs of it. The header of a bundle only sums up its members, which may all be gone."""
    is_header = instruction.opcode == "BUNDLE" and (
        bool(instruction.bundled) or not any(operand.is_def for operand in instruction.registers)
    )
    if not is_header and not _is_debug(instruction):
        yield instruction
    for member in instruction.bundled:
        if not _is_debug(member):
            yield member


class Census:
    """Which registers one version names, and how."""

    def __init__(self, function: MachineFunction, target: Target) -> None:
        self.physical: set[str] = set()
        self.written: set[str] = set()
        self.renamable: set[str] = set()
        self.masks: set[str] = set()
        self.definitions: dict[str, list[str]] = defaultdict(list)  # the index of each, by virtual register
        self.undefs: Counter[tuple[str, int]] = Counter()  # by opcode and operand
        self.opcodes: Counter[str] = Counter()
        self.flags: Counter[tuple[str, str]] = Counter()  # by opcode
        for block in function.blocks:
            for instruction in block.instructions:
                for member in members(instruction):
                    self._count(member)
                    self.written.update(target.opcode(member.opcode).implicit_defs)
        self.physical |= self.written

    def _count(self, instruction: MachineInstruction) -> None:
        self.opcodes[instruction.opcode] += 1
        for flag in instruction.flags:
            self.flags[instruction.opcode, flag] += 1
        for place, operand in enumerate(instruction.operands):
            if not isinstance(operand, RegisterOperand):
                if operand.kind is OperandKind.MASK:
                    self.masks.add(str(operand.value))
                continue
            if not operand.is_def and "undef" in operand.flags:
                self.undefs[instruction.opcode, place] += 1
            if operand.is_virtual:
                if operand.is_def:
                    self.definitions[operand.name].append(operand.subregister)
            elif operand.name != NO_REGISTER:
                (self.written if operand.is_def else self.physical).add(operand.name)
                if "renamable" in operand.flags:
                    self.renamable.add(operand.name)


@cache
def _kept_units(target: Target, mask: str) -> frozenset[int]:
    units: set[int] = set()
    for name in target.preserved_by(mask) or ():
        units.update(target.units(name))
    return frozenset(units)


class PhysicalCells:
    """For both versions at once. `watched` are registers that matter though no operand may name them."""

    def __init__(
        self, target: Target, system: System, censuses: Sequence[Census], watched: Sequence[str]
    ) -> None:
        self._target = target
        self._masks = sorted(set[str]().union(*(census.masks for census in censuses)))
        named = set[str]().union(*(census.physical for census in censuses))
        written = set[str]().union(*(census.written for census in censuses)) - target.constant
        written_units = {unit for name in written for unit in target.units(name)}
        self.watched = [name for name in watched if not written_units.isdisjoint(target.units(name))]
        names = sorted({*named, *self.watched, *([EXEC] if target.register(EXEC) else [])} - target.constant)
        self._cell_of = self._divided(names)
        self._views = {name: self._view(name) for name in names}
        every = tuple(sorted(set(self._cell_of.values())))
        self.everything = RegisterView(every, every, is_physical=True)
        # What a callee or the caller may read, though no operand says so.
        self.global_state = self._global_state(written, censuses[0].renamable, system.fixed)
        # LLVM takes a reserved register that the function never writes to be the same after a call.
        steady = {unit for name in named & target.reserved for unit in target.units(name)} - written_units
        self._clobbered = {mask: self._lost_to(mask, steady) for mask in self._masks}

    def _global_state(self, written: set[str], renamable: Iterable[str], fixed: Iterable[str]) -> list[str]:
        """A file does not say whether, say, the frame pointer is reserved. But no reserved register is renamable."""
        allocated = {unit for name in renamable for unit in self._target.units(name)}
        fixed_units = {unit for name in fixed for unit in self._target.units(name)}
        found = []
        for name in sorted(written):
            units = self._target.units(name)
            may_be_reserved = name in self._target.sometimes_reserved and allocated.isdisjoint(units)
            if name in self._target.reserved or may_be_reserved or not fixed_units.isdisjoint(units):
                found.append(name)
        return found

    def view(self, name: str) -> RegisterView:
        """A constant register has no cells."""
        return self._views.get(name, NO_CELLS)

    def clobbered_by(self, mask: str) -> tuple[int, ...]:
        return self._clobbered[mask]

    def _units(self, name: str) -> dict[int | UpperPart, Hashable]:
        """Each with its position in the register."""
        register = self._target.register(name)
        assert register is not None
        ordered = sorted(zip(register.unit_lanes, register.units, strict=True))
        units: dict[int | UpperPart, Hashable] = {unit: lanes for lanes, unit in ordered}
        for mask in self._masks:
            kept = _kept_units(self._target, mask)
            if name not in (self._target.preserved_by(mask) or ()) and kept.issuperset(register.units):
                units.update({UpperPart(unit, mask): (lanes, mask) for lanes, unit in ordered})
        return units

    def _divided(self, names: list[str]) -> dict[int | UpperPart, int]:
        holders: dict[int | UpperPart, list[str]] = defaultdict(list)
        for name in names:
            for unit in self._units(name):
                holders[unit].append(name)
        numbers: dict[Hashable, int] = {}
        cell_of = {}
        for unit, held_by in holders.items():
            fate = tuple(self._is_lost(unit, mask) for mask in self._masks)
            cell_of[unit] = numbers.setdefault((tuple(held_by), fate), len(numbers))
        return cell_of

    def _is_lost(self, unit: int | UpperPart, mask: str) -> bool:
        if isinstance(unit, UpperPart):
            return unit.mask == mask
        return unit not in _kept_units(self._target, mask)

    def _lost_to(self, mask: str, steady: set[int]) -> tuple[int, ...]:
        lost = [unit for unit in self._cell_of if unit not in steady and self._is_lost(unit, mask)]
        return tuple(sorted({self._cell_of[unit] for unit in lost}))

    def _view(self, name: str) -> RegisterView:
        positions: dict[int, list[Hashable]] = defaultdict(list)
        for unit, position in self._units(name).items():
            positions[self._cell_of[unit]].append(position)
        return RegisterView(tuple(positions), tuple(map(tuple, positions.values())), is_physical=True)


class VirtualCells:
    """For one version, as the numbers of virtual registers mean nothing outside their file."""

    def __init__(self, function: MachineFunction, target: Target, census: Census) -> None:
        self._function, self._target, self._definitions = function, target, census.definitions
        self._views: dict[tuple[str, str], RegisterView] = {}

    def view(self, name: str, index: str = "") -> RegisterView:
        view = self._views.get((name, index))
        if view is None:
            wanted = self._lanes(name, index)
            masks = tuple(mask for mask in self._divided(name) if mask & wanted) or (wanted,)
            view = RegisterView(tuple(Lanes(name, mask) for mask in masks), masks, is_physical=False)
            self._views[name, index] = view
        return view

    def is_unnamed(self, cell: Cell) -> bool:
        """Whether no sub-register stands for it."""
        return isinstance(cell, Lanes) and cell.mask == _UNNAMED_LANE

    def is_redefined(self, name: str, index: str) -> bool:
        lanes = self._lanes(name, index)
        return sum(bool(self._lanes(name, other) & lanes) for other in self._definitions[name]) > 1

    def _lanes(self, name: str, index: str) -> int:
        if index:
            described = self._target.subregister(index)
            assert described is not None
            return described.lanes
        register_class = self._target.register_class(self._function.classes.get(name, ""))
        if register_class is None:
            return ALL_LANES
        return register_class.lanes if register_class.is_covered else register_class.lanes | _UNNAMED_LANE

    def _divided(self, name: str) -> list[int]:
        masks = [self._lanes(name, "")]
        for index in set(self._definitions.get(name, ())) - {""}:
            lanes = self._lanes(name, index)
            masks = [part for mask in masks for part in (mask & lanes, mask & ~lanes) if part]
        return sorted(masks)
