"""What LLVM knows about a target, and a .mir file does not say: the effects of opcodes, and how registers overlap.

The facts come from a table that scripts/derive_mir_tables.py wrote. A table is trusted. Its entries are decoded
when they are first asked for, as a file uses few of them.
"""

from __future__ import annotations

import json
import re
from collections.abc import Callable
from functools import cache, cached_property
from typing import Any, NamedTuple, TypeVar

from declsched.formats.mir.syntax import MachineInstruction, RegisterOperand
from declsched.support.errors import InputError

EFFECTS = frozenset({"may_load", "may_store", "may_raise", "side_effects", "convergent"})
ALL_LANES = 2**64 - 1
_Fact = TypeVar("_Fact")


class OperandFacts(NamedTuple):
    register_class: str  # empty if it is not a register, or may be any
    tied_def: int | None  # the operand whose register this use has to share
    is_early_clobber: bool
    is_predicate: bool
    is_optional_def: bool  # Arm's flags, which are $noreg where they are not set


class MachineOpcode(NamedTuple):
    # Those in EFFECTS, and: call, return, terminator, barrier, branch, indirect_branch, trap, delay_slot, meta,
    # pseudo, generic, variadic, compare, move_immediate, move_register, predicable, commutable, not_duplicable,
    # rematerializable, and constrained_uses and constrained_defs, whose registers may not be renamed one by one.
    flags: frozenset[str]
    def_count: int = 0
    operands: tuple[OperandFacts, ...] = ()  # the explicit ones, defs first
    implicit_uses: tuple[str, ...] = ()
    implicit_defs: tuple[str, ...] = ()
    size: int = 0  # in bytes, or 0 if that varies
    is_known: bool = True


UNKNOWN_OPCODE = MachineOpcode(EFFECTS | {"variadic", "not_duplicable"}, is_known=False)


class PhysicalRegister(NamedTuple):
    """Two registers overlap if they share a unit. $eax and $rax have the same units, and differ in size."""

    name: str
    bits: int  # in its widest class; the least, if it is scalable; 0 if it is in no class
    units: tuple[int, ...]
    unit_lanes: tuple[int, ...]  # for each unit, the lanes of this register that it holds
    parts: dict[str, str]  # its sub-registers, by index. Wide tuples list none.


class RegisterClass(NamedTuple):
    bits: int
    lanes: int
    is_allocatable: bool
    is_covered: bool  # its sub-registers leave no bit out
    members: tuple[str, ...]


class SubregisterIndex(NamedTuple):
    lanes: int
    offset: int  # in bits. This and the size are 65535 or more where they are not fixed.
    bits: int


class Target:
    """Registers are named with their `$`. A look-up gives None for a name that the table lacks.

    `older` are tables of the same target, for a file whose version is not known. They lend their effects
    and the opcodes and classes that `table` lacks, but no registers: units differ between versions.
    """

    def __init__(self, table: dict[str, Any], path: str, older: tuple[Target, ...] = ()) -> None:
        self._table, self.path, self._older = table, path, older
        self.name: str = table["mir_target"]  # x86_64, aarch64, riscv32, riscv64, arm or amdgcn
        self.versions: tuple[int, ...] = (table["llvm"], *(other.versions[0] for other in older))
        self.opcode = self._look_up(self._opcode)
        self.register = self._look_up(self._register)
        self.register_class = self._look_up(self._register_class)
        self.subregister = self._look_up(self._subregister)
        self.preserved_by = self._look_up(self._preserved_by)
        self.callee_saved = self._look_up(self._callee_saved)
        self._names_in = self._look_up(self._decode_ranges)

    def _look_up(self, decode: Callable[[str], _Fact]) -> Callable[[str], _Fact]:
        @cache
        def look_up(name: str) -> _Fact:
            try:
                return decode(name)
            except (AttributeError, LookupError, TypeError, ValueError):
                raise InputError(f"this table is damaged, at '{name[:40]}'", path=self.path) from None

        return look_up

    def _opcode(self, name: str) -> MachineOpcode:
        """An unknown opcode has every effect."""
        others = [found for other in self._older if (found := other.opcode(name)).is_known]
        if name not in self._table["opcodes"]:
            return others[0] if others else UNKNOWN_OPCODE
        description = self._table["descriptions"][self._table["opcodes"][name]]
        flags, def_count, listed, uses, defs, size = json.loads(description)
        operands = []
        for register_class, tied, *rest in listed:
            operands.append(OperandFacts(register_class, tied if tied >= 0 else None, *rest))
        flags = frozenset(flags).union(*(other.flags & EFFECTS for other in others))
        return MachineOpcode(flags, def_count, tuple(operands), self._named(uses), self._named(defs), size)

    def _register(self, name: str) -> PhysicalRegister | None:
        if name not in self._places:
            return None
        bits, units, parts = json.loads(self._table["registers"][self._places[name]])
        return PhysicalRegister(
            name,
            bits,
            tuple(int(unit) for unit, _ in units),
            tuple(lanes & ALL_LANES for _, lanes in units),
            {index: self.register_names[number - 1] for index, number in parts},
        )

    def _register_class(self, name: str) -> RegisterClass | None:
        if name in self._table["classes"]:
            bits, lanes, is_allocatable, is_covered, members = self._table["classes"][name]
            return RegisterClass(bits, lanes & ALL_LANES, is_allocatable, is_covered, self._names_in(members))
        for other in self._older:
            if found := other.register_class(name):
                return found._replace(lanes=ALL_LANES, is_covered=False)
        return None

    def units(self, name: str) -> tuple[int, ...]:
        """The register units of a physical register. Any other name has none."""
        register = self.register(name)
        return register.units if register else ()

    def _subregister(self, name: str) -> SubregisterIndex | None:
        if name not in self._table["subregisters"]:
            return None
        lanes, offset, bits = self._table["subregisters"][name]
        return SubregisterIndex(lanes & ALL_LANES, offset, bits)

    def _preserved_by(self, mask: str) -> frozenset[str] | None:
        """The registers that a call with this mask keeps whole. It may keep $d8, and not $q8."""
        if mask.startswith("CustomRegMask("):
            return frozenset(re.findall(r"\$\w+", mask))
        if mask in self._table["masks"]:
            return frozenset(self._names_in(self._table["masks"][mask]))
        return self._older[0].preserved_by(mask) if self._older else None

    def _callee_saved(self, triple: str) -> tuple[str, ...]:
        """Under the C calling convention of that system. A function may have another convention."""
        by_system = self._table["callee_saved"]
        system = max((system for system in by_system if system in triple), key=len, default=min(by_system))
        return self._names_in(by_system[system])

    def _decode_ranges(self, ranges: str) -> tuple[str, ...]:
        names: list[str] = []
        for word in ranges.split():
            first, _, last = word.partition("-")
            names += self.register_names[int(first) - 1 : int(last or first)]
        return tuple(names)

    def _named(self, numbers: list[int]) -> tuple[str, ...]:
        return tuple(self.register_names[number - 1] for number in numbers)

    @cached_property
    def register_names(self) -> list[str]:
        return [f"${name}" for name in self._table["register_names"]]

    @cached_property
    def _places(self) -> dict[str, int]:
        return {name: place for place, name in enumerate(self.register_names)}

    @cached_property
    def constant(self) -> frozenset[str]:
        """Registers that always read the same, whatever is written to them, such as $xzr."""
        return frozenset(self._names_in(self._table["constant"]))

    @cached_property
    def reserved(self) -> frozenset[str]:
        """Registers that are never allocated. Their liveness is not tracked."""
        return frozenset(self._names_in(self._table["reserved"]))

    @cached_property
    def sometimes_reserved(self) -> frozenset[str]:
        """Those that a system, a CPU or a function's frame may reserve as well, such as the frame pointer."""
        return frozenset(self._names_in(self._table["sometimes_reserved"]))

    @cached_property
    def allocatable(self) -> frozenset[str]:
        """The members of the allocatable classes. Some of them are reserved all the same."""
        return frozenset(self._names_in(self._table["allocatable"]))

    @cached_property
    def status(self) -> frozenset[str]:
        """Registers that overlap no other and cannot be allocated, such as $eflags."""
        return frozenset(self._names_in(self._table["status"]))

    @cached_property
    def call_frame(self) -> tuple[str, ...]:
        """The opcodes that open and close the frame of a call, if the target has them."""
        return tuple(self._table["call_frame"])

    @cached_property
    def stack_pointer(self) -> str | None:
        return next(iter(self._names_in(str(self._table["stack_pointer"]))), None)

    def opposite_branch(self, opcode: str) -> str | None:
        """The branch that is taken exactly when this one, with the same operands, is not."""
        for first, second in self._table["opposite_branches"]:
            if opcode in (first, second):
                return str(second if opcode == first else first)
        return None

    def condition_operand(self, opcode: str) -> int | None:
        """Which operand of a branch is its condition code.

        Flipping bit 0 of the code gives the opposite branch, but for "always": 14 and 15 on Arm and AArch64.
        """
        place: int | None = self._table["condition_codes"].get(opcode)
        return place

    def ties(self, instruction: MachineInstruction) -> dict[int, int]:
        """For each use that has to share its register with a def, the place of that def."""
        described = self.opcode(instruction.opcode).operands
        tied = {}
        for place, operand in enumerate(instruction.operands):
            if not isinstance(operand, RegisterOperand) or operand.is_def:
                continue
            partner = operand.tied_def
            if partner is None and place < len(described):
                partner = described[place].tied_def
            if partner is not None:
                tied[place] = partner
        return tied
