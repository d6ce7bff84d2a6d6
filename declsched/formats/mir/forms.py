"""How a machine file names the operations of Machine IR, and their results.

An op is named by its opcode. What an instruction costs may also depend on its immediates and constant registers, as a
shift by 0 may be cheaper. So its form, such as `ADDWrs 0`, counts first where the machine lists it. `LDRWpost/1` stands
for the result in operand 1, where that has a latency of its own.
"""

from __future__ import annotations

from typing import NamedTuple

from declsched.formats.mir.operations import AllocatedBlock, MachineOp
from declsched.formats.mir.syntax import OperandKind, RegisterOperand
from declsched.formats.mir.target import Target
from declsched.ir.machine import Machine


class DataLink(NamedTuple):
    """An operand that reads a result, in the same trip of a loop or in the next."""

    source: MachineOp
    result: int  # the place of the operand
    target: MachineOp
    operand: int
    distance: int


def form_of(op: MachineOp, target: Target) -> str:
    words = [op.instruction.opcode]
    for operand in op.instruction.operands:
        if isinstance(operand, RegisterOperand):
            if operand.name in target.constant:
                words.append(operand.name)
        elif operand.kind is OperandKind.IMMEDIATE:
            words.append(str(operand.value))
    return " + ".join([" ".join(words), *(step.instruction.opcode for step in op.steps[1:])])


def name_in(machine: Machine, op: MachineOp, target: Target) -> str:
    form = form_of(op, target)
    return form if form in machine.ops else op.instruction.opcode


def result_name(name: str, place: int) -> str:
    return f"{name}/{place}" if place else name


def latency_of(machine: Machine, link: DataLink, target: Target) -> int:
    source = name_in(machine, link.source, target)
    result = result_name(source, link.result)
    consumer = name_in(machine, link.target, target)
    return machine.latency(result if result in machine.ops else source, consumer, link.operand)


def data_links(block: AllocatedBlock) -> list[DataLink]:
    """As the processor sees them: through the operands that the instructions really have."""
    writers: dict[int, tuple[MachineOp, int, int]] = {}  # by unit: the operation, its operand and its trip
    links: list[DataLink] = []
    last_trip = int(block.is_loop)
    for trip in range(last_trip + 1):
        for op in block.ops:
            for access in op.accesses:
                if trip == last_trip and access.is_real and not access.is_def:
                    sources = dict.fromkeys(writers[unit] for unit in sorted(access.units) if unit in writers)
                    links += [
                        DataLink(by, place, op, access.place, trip - then) for by, place, then in sources
                    ]
            _note_writes(op, trip, writers)
    return links


def _note_writes(op: MachineOp, trip: int, writers: dict[int, tuple[MachineOp, int, int]]) -> None:
    results = [access for access in op.accesses if access.is_def and access.is_real]
    passed_on = op.units(is_def=False)
    for access in op.accesses:
        if access.is_def and not access.is_real:
            widened = next((result for result in results if result.units & access.units), None)
            for unit in access.units - passed_on:
                writers.pop(unit, None)
                if widened:
                    writers[unit] = op, widened.place, trip
    for result in results:
        writers.update(dict.fromkeys(result.units, (op, result.place, trip)))
