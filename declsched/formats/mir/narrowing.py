"""Copies between classes that have the same registers and differ in size, as x86's floats and vectors do.

The bits beside the narrow value may hold anything. So the earlier version may as well keep them, and an instruction that
reads only the narrow value may as well read its source. CSE makes use of both.
"""

from __future__ import annotations

from collections.abc import Container
from dataclasses import replace

from declsched.formats.mir.steps import MachineStep, RegisterUse
from declsched.formats.mir.syntax import MachineFunction, RegisterOperand
from declsched.formats.mir.target import RegisterClass, Target


def with_wider_classes(
    before: MachineFunction, after: MachineFunction, defined: Container[str], target: Target
) -> MachineFunction:
    """The earlier version, with the classes that a pass has given its registers as it dropped copies.

    `defined` are the registers of the later version.
    """
    classes = dict(before.classes)

    def widen(register: str, name: str | None) -> None:
        if name is None or name == classes.get(register):
            return
        own, other = target.register_class(classes.get(register, "")), target.register_class(name)
        if own and other and other.bits > own.bits and set(other.members) <= set(own.members):
            classes[register] = name

    for register in before.classes:
        widen(register, after.classes.get(register))
    dropped = []
    for block in before.blocks:
        for instruction in block.instructions:
            if instruction.opcode == "COPY" and len(registers := instruction.registers) == 2:
                goal, source = registers
                if goal.name not in defined and goal.is_virtual and source.is_virtual:
                    dropped.append((goal.name, source.name))
    for goal_name, source_name in reversed(dropped):
        if source_name not in defined:
            widen(source_name, classes.get(goal_name))
    for goal_name, source_name in dropped:
        widen(goal_name, classes.get(source_name))
    return replace(before, classes=classes)


def bits_copied(step: MachineStep, function: MachineFunction, target: Target) -> int:
    """If it copies a whole virtual register to a narrower one, the bits that it keeps. Otherwise 0."""
    if step.instruction.opcode != "COPY" or len(step.uses) != 1 or step.hidden_uses or step.context:
        return 0
    registers = step.instruction.registers
    return bits_kept(registers[0], registers[1], function, target) if len(registers) == 2 else 0


def bits_kept(
    written: RegisterOperand, read: RegisterOperand, function: MachineFunction, target: Target
) -> int:
    """By a copy or a phi, if it narrows a value and yet leaves it in the same registers. Otherwise 0."""
    classes = []
    for operand in (written, read):
        name = "" if operand.subregister else function.classes.get(operand.name, "")
        classes.append(target.register_class(name))
    match classes:
        case [RegisterClass() as goal, RegisterClass() as source] if goal.bits < source.bits:
            return 0 if set(goal.members).isdisjoint(source.members) else goal.bits
    return 0


def reads_at_most(bits: int, step: MachineStep, use: RegisterUse, target: Target) -> bool:
    """By the class that the opcode asks of that operand."""
    described = target.opcode(step.instruction.opcode).operands
    if use.operand.is_implicit or not 0 <= use.place < len(described):
        return False
    allowed = target.register_class(described[use.place].register_class)
    return allowed is not None and allowed.bits <= bits
