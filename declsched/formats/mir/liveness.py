"""Follows the registers through each block, and states what last happened to each one that an instruction reads.

It keeps the books as LLVM's machine verifier does: a def makes a register and its parts live, and `killed`, `dead`
and a call's mask end that. All of a bundle reads before any of it writes. rules/mir.lp judges the result.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator
from enum import StrEnum
from functools import cache
from typing import NamedTuple

from declsched.formats.mir.syntax import (
    PHIS,
    MachineBlock,
    MachineFunction,
    MachineInstruction,
    OperandKind,
    RegisterOperand,
)
from declsched.formats.mir.target import Target
from declsched.ir.model import Ref

Facts = dict[str, list[tuple[Ref | int | str, ...]]]
_Cell = str | int  # a register, or a unit

# The keys under which AMDGPU lists the registers that one function reserves.
_RESERVING_KEYS = (
    "scratchRSrcReg frameOffsetReg stackPtrOffsetReg wwmReservedRegs spillPhysVGPRs vgprForAGPRCopy"
    " sgprForEXECCopy longBranchReservedReg"
).split()


class How(StrEnum):
    DEFINED = "defined"  # or is live into the block
    KILLED = "killed"
    DEAD = "dead"
    CLOBBERED = "clobbered"
    ABSENT = "absent"


class Touch(NamedTuple):
    by: Ref  # an instruction, or the block itself
    how: How


class System(NamedTuple):
    """What the embedded module says about registers."""

    triple: str
    fixed: frozenset[str]  # reserved by a feature, as -ffixed-x20 does


def real_operands(instruction: MachineInstruction) -> Iterator[tuple[MachineInstruction, RegisterOperand]]:
    """The registers of an instruction and of what it bundles. Those of debug instructions do not count."""
    for member in (instruction, *instruction.bundled):
        if not member.is_debug:
            for operand in member.registers:
                if operand.is_virtual or operand.is_physical:
                    yield member, operand


class RegisterUsage:
    """What the whole function does with its registers. Instructions are numbered in the order of the layout."""

    def __init__(self, function: MachineFunction, target: Target, system: System) -> None:
        self._function, self._target, self._system = function, target, system
        self.definitions: dict[str, list[int]] = defaultdict(list)  # of each virtual register
        self.flagged: set[str] = set()  # virtual registers that are somewhere killed, dead or defined in part
        self.dead: set[str] = set()
        self.has_phis = False
        # Registers that the prologue sets, or that come from the stack pointer.
        self._pointers: set[str] = set()
        physical = {livein.register for block in function.blocks for livein in block.liveins}
        renamable: set[str] = set()
        instructions = (instruction for block in function.blocks for instruction in block.instructions)
        for node, instruction in enumerate(instructions):
            self.has_phis = self.has_phis or instruction.opcode in PHIS
            self._note_pointers(instruction)
            for _, operand in real_operands(instruction):
                if operand.is_virtual:
                    self._note_virtual(node, operand)
                else:
                    (renamable if "renamable" in operand.flags else physical).add(operand.name)
        slots = function.frame.values()
        self._saved = {str(slot.fields.get("callee-saved-register", "")) for slot in slots} - {""}
        self.pristine = self._pristine()
        self.cells = self._cells_of(physical | renamable | self.pristine)
        self.reserved = self._reserved(physical | renamable, renamable)

    def _note_virtual(self, node: int, operand: RegisterOperand) -> None:
        if operand.is_def and node not in self.definitions[operand.name][-1:]:
            self.definitions[operand.name].append(node)
        if "killed" in operand.flags or "dead" in operand.flags or (operand.is_def and operand.subregister):
            self.flagged.add(operand.name)
        if "dead" in operand.flags:
            self.dead.add(operand.name)

    def _note_pointers(self, instruction: MachineInstruction) -> None:
        if instruction.memory or "frame-destroy" in instruction.flags:
            return
        registers = instruction.registers
        is_from_stack = any(operand.name == self._target.stack_pointer for operand in registers)
        if is_from_stack or "frame-setup" in instruction.flags:
            self._pointers.update(operand.name for operand in registers if operand.is_def)

    def only_definition(self, register: str) -> int | None:
        nodes = self.definitions.get(register, ())
        return nodes[0] if len(nodes) == 1 else None

    def units(self, name: str) -> frozenset[int]:
        return frozenset(self._target.units(name))

    def _pristine(self) -> set[str]:
        """Callee-saved registers that the function never saves hold the caller's values throughout."""
        frame = self._function.properties.get("frameInfo") or {}
        if not self._saved and frame.get("isCalleeSavedInfoValid") != "true":
            return set()
        return set(self._target.callee_saved(self._system.triple)) - self._saved

    def _cells_of(self, names: set[str]) -> dict[str, tuple[_Cell, ...]]:
        """A register stands for itself, its parts and its units."""
        cells: dict[str, tuple[_Cell, ...]] = {}
        wide = []
        for name in names:
            register = self._target.register(name)
            assert register is not None
            cells[name] = (name, *register.parts.values(), *register.units)
            if len(register.units) > 1 and not register.parts:
                wide.append(name)
        # The table lists no parts for a wide tuple. Those that matter are among the other registers' cells.
        named = (
            {cell for listed in cells.values() for cell in listed if isinstance(cell, str)} if wide else ()
        )
        for name in wide:
            units = self.units(name)
            cells[name] += tuple(part for part in sorted(named) if self.units(part) < units)
        return cells

    def _reserved(self, names: set[str], renamable: set[str]) -> set[str]:
        """A file does not say whether, say, the frame pointer is reserved.

        It is not if it is renamable somewhere, nor if the prologue saves it and nothing points it at the stack.
        """
        info = self._function.properties.get("machineFunctionInfo") or {}
        listed = re.findall(r"\$\w+", str([info.get(key) for key in _RESERVING_KEYS]))
        held = {unit for name in (*listed, *self._system.fixed) for unit in self.units(name)}
        allocated = {unit for name in renamable | (self._saved - self._pointers) for unit in self.units(name)}
        reserved = set()
        for name in names:
            units = self.units(name)
            may_be_reserved = name in self._target.sometimes_reserved or not held.isdisjoint(units)
            if name in self._target.reserved or (may_be_reserved and not units <= allocated):
                reserved.add(name)
        return reserved


@cache
def _preserved_cells(target: Target, mask: str) -> frozenset[_Cell]:
    cells: set[_Cell] = set()
    for name in target.preserved_by(mask) or ():
        register = target.register(name)
        cells.update((name, *register.units) if register else ())
    return frozenset(cells)


class BlockLiveness:
    """Give `step` each instruction of the block in turn, and then call `finish`."""

    def __init__(
        self, block: MachineBlock, ref: Ref, usage: RegisterUsage, target: Target, facts: Facts
    ) -> None:
        self._ref, self._usage, self._target, self._facts = ref, usage, target, facts
        self._absent = Touch(ref, How.ABSENT)
        self._physical: dict[_Cell, Touch] = {}
        self._virtual: dict[str, Touch] = {}
        self._killers: dict[str, Ref] = {}  # the last instruction that killed each virtual register
        for name in (*usage.pristine, *(livein.register for livein in block.liveins)):
            self._touch(name, Touch(ref, How.DEFINED))

    def step(self, node: Ref, instruction: MachineInstruction) -> list[int]:
        """Gives the earlier instructions of the block whose results it reads."""
        operands = list(real_operands(instruction))
        touches: list[Touch] = []
        killed = []
        for member, operand in operands:
            if operand.reads and "internal" not in operand.flags:
                if operand.is_virtual:
                    touches += self._read_virtual(node, member, operand.name)
                else:
                    touches += self._read_physical(node, member, operand.name)
                if "killed" in operand.flags:
                    killed.append(operand.name)
        for name in killed:
            self._touch(name, Touch(node, How.KILLED))
        for member in (instruction, *instruction.bundled):
            for mask in member.values(OperandKind.MASK):
                self._clobber(node, mask)
        for how in (How.DEAD, How.DEFINED):
            for _, operand in operands:
                if operand.is_def and ("dead" in operand.flags) == (how is How.DEAD):
                    self._touch(operand.name, Touch(node, how))
        return [by.number for by, how in touches if how is How.DEFINED and by.kind == "node"]

    def _touch(self, name: str, touch: Touch) -> None:
        if name[0] == "$":
            self._physical.update(dict.fromkeys(self._usage.cells[name], touch))
            return
        self._virtual[name] = touch
        if touch.how is How.KILLED:
            self._killers[name] = touch.by

    def _clobber(self, node: Ref, mask: str) -> None:
        preserved, clobbered = _preserved_cells(self._target, mask), Touch(node, How.CLOBBERED)
        for cell, touch in self._physical.items():
            if touch.how is How.DEFINED and cell not in preserved:
                self._physical[cell] = clobbered

    def _read_physical(self, node: Ref, member: MachineInstruction, name: str) -> list[Touch]:
        """Where its parts differ, the rules hear of a live part if there is one, and else of the last touch."""
        touches = sorted({self._physical.get(cell, self._absent) for cell in self._usage.cells[name]})
        if name not in self._usage.reserved:
            live = [touch for touch in touches if touch.how is How.DEFINED]
            by, how = (live or touches)[-1]
            self._facts["physical_read"].append((node, name, by, str(how)))
            if not live and self._is_covered(member, name):
                self._facts["names_wider"].append((node, name))
        return touches

    def _is_covered(self, member: MachineInstruction, name: str) -> bool:
        units = self._usage.units(name)
        others = [other.name for other in member.registers if other.is_implicit and other.name != name]
        return any(units <= self._usage.units(other) for other in others)

    def _read_virtual(self, node: Ref, member: MachineInstruction, name: str) -> list[Touch]:
        touch = self._virtual.get(name, self._absent)
        if name not in self._usage.definitions:
            self._facts["never_defined"].append((node, name))
        elif touch.how is not How.DEFINED and name in self._killers:
            self._facts["virtual_read"].append((node, name, self._killers[name], str(How.KILLED)))
        elif member.opcode not in PHIS and self.is_followed(name):
            self._facts["virtual_read"].append((node, name, touch.by, str(touch.how)))
        return [touch]

    def is_followed(self, name: str) -> bool:
        """The common rules of dominance are enough for a register with one plain definition and no flags."""
        return name in self._usage.flagged or self._usage.only_definition(name) is None

    def finish(self) -> None:
        for name, touch in self._virtual.items():
            if touch.how is How.DEFINED and self.is_followed(name):
                self._facts["leaves_defined"].append((self._ref, name))
        self._facts["kills"] += [(killer, name, self._ref) for name, killer in self._killers.items()]
        for name in sorted(self._target.status.intersection(self._physical)):
            if self._physical[name].how is How.DEFINED:
                self._facts["leaves_defined"].append((self._ref, name))
