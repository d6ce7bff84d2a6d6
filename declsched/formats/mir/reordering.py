"""Gives the instructions of a block in a new order, with their registers, `killed` flags and debug values to match."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from declsched.formats.mir.operations import AllocatedBlock, AllocatedFunction
from declsched.formats.mir.renaming import Renaming
from declsched.formats.mir.syntax import NO_REGISTER, MachineInstruction, RegisterOperand
from declsched.formats.mir.writer import BlockContents

_Units = Callable[[str], frozenset[int]]
_Names = dict[tuple[int | None, int], dict[str, str]]  # by the operation that writes a value, and its unit
_END = -1


class Reordered(NamedTuple):
    order: list[int]  # the old place of each instruction
    instructions: list[MachineInstruction]
    stale: set[int]  # the units in which it leaves another dead value than it did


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
    stale = _mend_debug_values(block, places, instructions, names)
    listed = [instructions[place] for place in places]
    return Reordered(places, _without_stale_kills(listed, block.owner.usage.units), stale)


def _renamed(instruction: MachineInstruction, place: int, name: str) -> MachineInstruction:
    operands = list(instruction.operands)
    operand = operands[place]
    assert isinstance(operand, RegisterOperand)
    operands[place] = RegisterOperand(name) if name == NO_REGISTER else operand._replace(name=name)
    return instruction._replace(operands=tuple(operands))


def _last_writers(
    places: Sequence[int], instructions: Sequence[MachineInstruction], units: _Units
) -> dict[int, dict[int, int]]:
    """At each debug instruction and at _END: for each unit that the block has written, the instruction that did."""
    writers, seen = dict[int, int](), {}
    for place in places:
        if instructions[place].is_debug:
            seen[place] = writers.copy()
        else:
            writers.update(dict.fromkeys(_written_units(instructions[place], units), place))
    return seen | {_END: writers}


def _written_units(instruction: MachineInstruction, units: _Units) -> set[int]:
    return {unit for operand in instruction.registers if operand.is_def for unit in units(operand.name)}


def _mend_debug_values(
    block: AllocatedBlock, places: list[int], instructions: list[MachineInstruction], names: _Names
) -> set[int]:
    """A debug value follows its value to a new register. Where that holds something else, it becomes unknown.

    Returns the units that hold something else at the end of the block.
    """
    units, given = block.owner.usage.units, block.block.instructions
    before, after = _last_writers(range(len(given)), given, units), _last_writers(places, instructions, units)
    stale = {unit for unit, _ in before.pop(_END).items() ^ after[_END].items()}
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
    return stale


def function_contents(owner: AllocatedFunction, changes: Mapping[int, Reordered]) -> BlockContents:
    """The new instructions of the blocks at these places, and of those whose debug values they spoil.

    A debug value may name a dead register in a later block, or in a later trip. It becomes unknown wherever some path
    leaves a stale value there.
    """
    blocks, units = owner.function.blocks, owner.usage.units
    given = {block.number: block.instructions for block in blocks}
    contents = {blocks[place].number: change.instructions for place, change in changes.items()}
    if not any(instruction.is_debug for listed in given.values() for instruction in listed):
        return contents
    pending = []
    for place, change in changes.items():
        pending += [(successor, change.stale) for successor in owner.successors[blocks[place].number]]
    followed: dict[int, set[int]] = {number: set() for number in given}
    while pending:
        number, arriving = pending.pop()
        if stale := arriving - followed[number]:
            followed[number] |= stale
            contents[number] = instructions = list(contents.get(number, given[number]))
            for place, instruction in enumerate(instructions):
                if instruction.is_debug:
                    instructions[place] = _without_units(instruction, stale, units)
                else:
                    stale -= _written_units(instruction, units)
            pending += [(successor, stale) for successor in owner.successors[number]]
    return contents


def _without_units(instruction: MachineInstruction, stale: set[int], units: _Units) -> MachineInstruction:
    for place, operand in enumerate(instruction.operands):
        if isinstance(operand, RegisterOperand) and not stale.isdisjoint(units(operand.name)):
            instruction = _renamed(instruction, place, NO_REGISTER)
    return instruction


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
