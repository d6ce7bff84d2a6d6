"""Instructions whose meaning depends on where they stand: on their address, or on what comes just before them."""

from __future__ import annotations

import re
from collections.abc import Hashable
from typing import TYPE_CHECKING

from declsched.formats.mir import ignored
from declsched.formats.mir.hidden import is_landing
from declsched.formats.mir.syntax import (
    MachineBlock,
    MachineFunction,
    MachineInstruction,
    OperandKind,
    ValueOperand,
)

if TYPE_CHECKING:
    from declsched.formats.mir.steps import MachineStep

_PROGRAM_COUNTERS = ("$pc", "$rip", "$eip")
_RELATIVE = re.compile(r"AUIPC|ADRP?|t2?ADR|t2?LDR\w*pci|LDR(?:[WXSDQ]|SW)l|S_GETPC_B64\w*")
_OPENS_BLOCK = re.compile(r"t2IT|MVE_VPST|MVE_VPTv\w+")
_PREFIX = re.compile(r"MOVPRFX_\w+|\w+_PREFIX")
_LONGEST_BLOCK = 4


def depends_on_its_address(step: MachineStep, bundle: list[MachineInstruction]) -> bool:
    """With a symbol, the assembler makes up for the address. Without one, any change of the layout may matter."""
    instruction = step.instruction
    writes_counter = any(written.operand.name in _PROGRAM_COUNTERS for written in step.defs)
    if writes_counter and step.flags.isdisjoint(("terminator", "call")):
        return True
    reads_counter = any(
        use.operand.name in _PROGRAM_COUNTERS and not use.operand.is_implicit for use in step.uses
    )
    is_direct_branch = "branch" in step.flags and step.flags.isdisjoint(
        ("indirect_branch", "pseudo", "return")
    )
    if not (reads_counter or is_direct_branch or _RELATIVE.fullmatch(instruction.opcode)):
        return False
    is_labelled = any(name == "post-instr-symbol" for name, _ in instruction.attributes)
    if instruction.opcode.startswith("S_GETPC"):
        return not is_labelled and not any(map(_symbols, bundle))
    return not is_landing(instruction) and not _symbols(instruction)


def _symbols(instruction: MachineInstruction) -> list[ValueOperand]:
    values = [operand for operand in instruction.operands if isinstance(operand, ValueOperand)]
    return [operand for operand in values if operand.kind is not OperandKind.IMMEDIATE]


def note_bundle(steps: list[MachineStep]) -> None:
    """Its members may rely on standing together."""
    opcodes = [step.instruction.opcode for step in steps]
    for position, step in enumerate(steps):
        step.context.append((position, *opcodes))
        if step.instruction.opcode.startswith("S_GETPC"):  # it serves the offsets of this bundle alone
            step.context += [symbol.text for other in steps for symbol in _symbols(other.instruction)]


def note_predecessors(steps: list[MachineStep], block: MachineBlock, function: MachineFunction) -> bool:
    """A prefix governs the next instruction, and Thumb's IT and MVE's VPT govern up to four.

    Returns whether one of them reaches past the end of the block.
    """
    previous, governor, remaining = None, None, 0
    for step in steps:
        opcode = step.instruction.opcode
        if "meta" in step.flags:  # it makes no code
            continue
        if is_landing(step.instruction):
            step.context.append(("behind", previous, _indirect_entries(block, function)))
        if remaining:
            step.context.append(("governed by", governor, remaining))
            step.is_governed, remaining = True, remaining - 1
        if _OPENS_BLOCK.fullmatch(opcode):
            governor, remaining = (opcode, *step.shapes), _length_of_block(step.instruction)
        elif _PREFIX.fullmatch(opcode):
            governor, remaining = (opcode,), 1
        previous = opcode
    return remaining > 0


def note_unwind_codes(steps: list[MachineStep]) -> None:
    """On Windows for Arm, each directive of a prologue or an epilogue stands for the one instruction before it."""
    described: list[str] = []
    for step in steps:
        opcode = step.instruction.opcode
        if opcode.startswith("SEH_"):
            if opcode != "SEH_EpilogStart":
                step.context.append(("describes", *described))
            described = []
        elif "meta" not in step.flags:
            described.append(opcode)


def _indirect_entries(block: MachineBlock, function: MachineFunction) -> frozenset[Hashable]:
    """The ways into it that need a landing."""
    ways: set[Hashable] = {name for name in block.attributes if not name.startswith(ignored.BLOCK_ATTRIBUTES)}
    if block is function.blocks[0]:
        ways.add("called")
    for table, targets in function.jump_tables.items():
        ways.update((table, entry) for entry, target in enumerate(targets) if target == block.number)
    return frozenset(ways)


def _length_of_block(opening: MachineInstruction) -> int:
    """The lowest bit that is set in its mask ends the block. IT has its condition before the mask."""
    numbers = opening.values(OperandKind.IMMEDIATE) or [1]
    mask = numbers[-1] if opening.opcode == "t2IT" else numbers[0]
    return max(_LONGEST_BLOCK + 1 - int(mask & -mask).bit_length(), 1)
