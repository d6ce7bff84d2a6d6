"""What follows from a function and its target together: its edges, and whether the table covers it."""

from __future__ import annotations

from typing import NamedTuple

from declsched.formats.mir.syntax import (
    PHIS,
    MachineFunction,
    MachineInstruction,
    MachineOperand,
    OperandKind,
    RegisterOperand,
)
from declsched.formats.mir.table_files import HOW_TO_MAKE_A_TABLE
from declsched.formats.mir.target import Target


class Unknown(NamedTuple):
    """Why a function cannot be judged."""

    line: int
    message: str


def flags_of(instruction: MachineInstruction, target: Target) -> frozenset[str]:
    """Those of its opcode. A bundle has those of all its members."""
    flags = target.opcode(instruction.opcode).flags
    if not instruction.bundled:
        return flags
    return flags.union(*(target.opcode(member.opcode).flags for member in instruction.bundled))


def successors(function: MachineFunction, target: Target) -> dict[int, list[int]]:
    """By the numbers of blocks. Where a block lists none, they are inferred as llc infers them."""
    found = {}
    for place, block in enumerate(function.blocks):
        if block.successors is not None:
            found[block.number] = block.successors
            continue
        targets: list[int] = []
        real = [instruction for instruction in block.instructions if not instruction.is_debug]
        for instruction in real:
            if instruction.opcode not in PHIS:
                targets += instruction.values(OperandKind.BLOCK)
        falls_through = not real or "barrier" not in flags_of(real[-1], target)
        if falls_through and place + 1 < len(function.blocks):
            targets.append(function.blocks[place + 1].number)
        found[block.number] = list(dict.fromkeys(targets))
    return found


def first_unknown(function: MachineFunction, target: Target) -> Unknown | None:
    """A register, class, index, mask or terminator that the table lacks. Other opcodes just have every effect.

    An unknown opcode may be a terminator if it names a block, or if nothing but terminators follow it.
    """

    def unknown(line: int, what: str) -> Unknown:
        versions = " and ".join(map(str, sorted(target.versions)))
        return Unknown(
            line, f"{what} is not known for {target.name} in LLVM {versions}; {HOW_TO_MAKE_A_TABLE}"
        )

    for operand, line in function.operands.items():
        if what := _unknown_operand(operand, function, target):
            return unknown(line, what)
    for block in function.blocks:
        for livein in block.liveins:
            if not target.register(livein.register):
                return unknown(block.line, f"the register {livein.register}")
        is_at_end = True
        for instruction in reversed(block.instructions):
            for member in (instruction, *instruction.bundled):
                if not target.opcode(member.opcode).is_known and (
                    is_at_end or member.values(OperandKind.BLOCK)
                ):
                    return unknown(member.line, f"the opcode {member.opcode}, which may be a terminator,")
            is_at_end = is_at_end and (instruction.is_debug or "terminator" in flags_of(instruction, target))
    return None


def _unknown_operand(operand: MachineOperand, function: MachineFunction, target: Target) -> str | None:
    if not isinstance(operand, RegisterOperand):
        if operand.kind is OperandKind.MASK and target.preserved_by(str(operand.value)) is None:
            return f"the register mask {operand.value}"
        index = str(operand.value) if operand.kind is OperandKind.SUBREGISTER else ""
    elif operand.is_physical and not target.register(operand.name):
        return f"the register {operand.name}"
    elif (index := operand.subregister) and not target.register_class(function.classes.get(operand.name, "")):
        return f"the class of {operand.name}"
    return f"the sub-register index {index}" if index and not target.subregister(index) else None
