"""Gives the instructions of a block in a new order, with their registers, `killed` flags and debug values to match."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

from declsched.formats.mir.operations import AllocatedBlock
from declsched.formats.mir.renaming import Renaming
from declsched.formats.mir.syntax import NO_REGISTER, MachineInstruction, RegisterOperand

_Units = Callable[[str], frozenset[int]]
_Names = dict[tuple[int | None, int], dict[str, str]]  # by the operation that writes a value, and its unit


class Reordered(NamedTuple):
    order: list[int]  # the old place of each instruction
    instructions: list[MachineInstruction]


def reordered(block: AllocatedBlock, order: Sequence[int], renaming: Renaming | None) -> Reordered:
    """`order` is one of the kernel's. With a renaming, it has to be one that can be coloured."""
    instructions, names = list(block.block.instructions), _Names()
    if renaming is not None:
        choices = renaming.colouring.choices(order)
        assert choices is not None
        for web, choice in zip(renaming.webs, choices, strict=True):
            names.update({(value.definition, value.unit): choice.names for value in web.values})
            for op, access in web.operands:
                instructions[op.number] = _renamed(
                    instructions[op.number], access.place, choice.names[access.name]
                )
    members = {op.number: op.members for op in block.ops}
    places = list(range(min(members, default=len(instructions))))  # debug instructions that open the block
    for number in order:
        places += members.get(number, ())
    if any(instruction.is_debug for instruction in instructions):
        _mend_debug_values(block, places, instructions, names)
    listed = [instructions[place] for place in places]
    return Reordered(places, _without_stale_kills(listed, block.owner.usage.units))


def _renamed(instruction: MachineInstruction, place: int, name: str) -> MachineInstruction:
    operands = list(instruction.operands)
    operand = operands[place]
    assert isinstance(operand, RegisterOperand)
    operands[place] = RegisterOperand(name) if name == NO_REGISTER else operand._replace(name=name)
    return instruction._replace(operands=tuple(operands))


def _last_writers(
    places: Sequence[int], instructions: Sequence[MachineInstruction], units: _Units
) -> dict[int, dict[int, int]]:
    """At each debug instruction: for each unit that the block has written, the instruction that did."""
    writers, seen = dict[int, int](), {}
    for place in places:
        if instructions[place].is_debug:
            seen[place] = writers.copy()
            continue
        for operand in instructions[place].registers:
            if operand.is_def:
                writers.update(dict.fromkeys(units(operand.name), place))
    return seen


def _mend_debug_values(
    block: AllocatedBlock, places: list[int], instructions: list[MachineInstruction], names: _Names
) -> None:
    """A debug value follows its value to a new register. Where that holds something else, it becomes unknown."""
    units, given = block.owner.usage.units, block.block.instructions
    before, after = _last_writers(range(len(given)), given, units), _last_writers(places, instructions, units)
    for place, writers in before.items():
        for index, operand in enumerate(given[place].operands):
            if not (isinstance(operand, RegisterOperand) and units(operand.name)):
                continue
            unit = min(units(operand.name))
            renamed = names.get((writers.get(unit), unit), {operand.name: operand.name})
            name = renamed.get(operand.name, NO_REGISTER)
            if name != NO_REGISTER and after[place].get(min(units(name))) != writers.get(unit):
                name = NO_REGISTER
            if name != operand.name:
                instructions[place] = _renamed(instructions[place], index, name)


def _without_stale_kills(instructions: list[MachineInstruction], units: _Units) -> list[MachineInstruction]:
    """A `killed` flag stays only where nothing reads the register's value later."""
    read_later, mended = set[int](), []
    for instruction in reversed(instructions):
        if not instruction.is_debug:
            for operand in instruction.registers:
                if operand.is_def:
                    read_later -= units(operand.name)
            reads = {unit for use in instruction.registers if use.reads for unit in units(use.name)}
            # A member of a bundle may kill what another one writes.
            instruction = _unkilled(
                instruction, read_later | reads if instruction.bundled else read_later, units
            )
            read_later |= reads
        mended.append(instruction)
    return mended[::-1]


def _unkilled(instruction: MachineInstruction, needed: set[int], units: _Units) -> MachineInstruction:
    operands = []
    for operand in instruction.operands:
        if isinstance(operand, RegisterOperand) and not needed.isdisjoint(units(operand.name)):
            operand = operand._replace(flags=tuple(flag for flag in operand.flags if flag != "killed"))
        operands.append(operand)
    bundled = tuple(_unkilled(member, needed, units) for member in instruction.bundled)
    return instruction._replace(operands=tuple(operands), bundled=bundled)
