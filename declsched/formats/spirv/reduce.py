"""Cuts instructions, blocks and declarations out of a SPIR-V module.

It writes what a `Cut` leaves of each function. A value that is gone is replaced as the cut says, by another or by a
constant, which is declared if need be. Names and decorations go with their ids. A spare is a declaration or a function
that nothing uses, a line of debug information, or one of several entry points.
"""

from __future__ import annotations

from collections.abc import Collection, Hashable, Iterator, Mapping
from functools import cached_property

from declsched.formats.reduce import ReductionWriter
from declsched.formats.spirv import SpirvDocument
from declsched.formats.spirv.functions import FunctionBody
from declsched.formats.spirv.instruction import Instruction, Operand
from declsched.formats.spirv.module import DECORATING, MODES
from declsched.ir.cut import Cut, Successor, Value
from declsched.ir.model import Role

# These say something about their first id, which is no use of it.
_ANNOTATIONS = (*DECORATING, "OpName", "OpMemberName", "OpMemberDecorate", "OpMemberDecorateString")
_LISTS = ("OpEntryPoint", "OpGroupDecorate")  # the ids after their first are no uses either
_REMARKS = ("OpSource", "OpSourceContinued", "OpSourceExtension", "OpModuleProcessed", "OpLine", "OpNoLine")
_COMPOSITES = ("OpTypeVector", "OpTypeMatrix", "OpTypeArray", "OpTypeStruct")


class SpirvReductionWriter(ReductionWriter):
    def __init__(self, document: SpirvDocument) -> None:
        self._module, self._bodies = document._module, document._bodies
        self._instructions, self._carrier = self._module.instructions, self._module.carrier
        self._code_start = next(
            (instruction.index for instruction in self._instructions if instruction.op == "OpFunction"), 0
        )
        self._constants: dict[str, Instruction] = {}  # by type, for the cuts that are being written

    def type_of(self, function: int, node: int) -> str | None:
        instruction = self._bodies[function].instructions[node]
        return instruction.ids[0] if instruction.result else None

    def has_constants(self, function: int, node: int) -> bool:
        return self.type_of(function, node) in self._plain_types

    @cached_property
    def _plain_types(self) -> set[str | None]:
        """A narrow number may be allowed in memory only, where no constant of it is."""
        plain: set[str | None] = set()
        for instruction in self._instructions[: self._code_start]:
            parts = instruction.ids if instruction.op == "OpTypeStruct" else instruction.ids[:1]
            is_wide = instruction.op in ("OpTypeInt", "OpTypeFloat") and self._width(instruction) >= 32
            if (
                is_wide
                or instruction.op == "OpTypeBool"
                or (instruction.op in _COMPOSITES and plain.issuperset(parts))
            ):
                plain.add(instruction.result)
        return plain

    def _width(self, declared: Instruction) -> int:
        return self._carrier.integer(declared.operands[:1]) or 0

    # ---- Functions ----

    def write(self, cuts: Mapping[int, Cut]) -> bytes:
        self._constants, written, done = {}, [], 0
        for index in sorted(cuts):
            body = self._bodies[index]
            written += [*self._instructions[done : body.labels[0].index], *self._body(body, cuts[index])]
            done = body.span.stop - 1  # markers after the last terminator go too
        written += self._instructions[done:]
        written[self._code_start : self._code_start] = [
            instruction for instruction in self._constants.values() if not instruction.is_original
        ]
        return self._assembled(written)

    def _constant(self, type: str) -> str:
        """1 can be divided by, and is the smallest number that is no special case."""
        if type not in self._constants:
            declared = self._module.definitions[type]
            op = "OpConstantTrue" if declared.op == "OpTypeBool" else "OpConstantNull"
            operands: list[Operand] = [type]
            if declared.op == "OpTypeInt" and self._width(declared) == 32:
                op, operands = "OpConstant", [type, 1]
            alike = (
                instruction
                for instruction in self._module.globals[op]
                if [*map(str, instruction.operands)] == [*map(str, operands)]
            )
            fresh = f"%{self._carrier.bound + len(self._constants)}"
            self._constants[type] = next(alike, declared.changed(operands, fresh, op))
        return str(self._constants[type].result)

    def _spelled(self, body: FunctionBody, value: Value, type: str) -> str:
        if isinstance(value, int):
            return str(body.instructions[value].result)
        return self._constant(type) if value is None else value

    def _body(self, body: FunctionBody, cut: Cut) -> Iterator[Instruction]:
        labels, nodes = [str(label.result) for label in body.labels], body.function.nodes
        merges = {merge.node: merge for merge in cut.merges}
        for block in cut.layout:
            yield body.labels[block]
            for index in cut.order[block]:
                given, role = body.instructions[index], nodes[index].role
                operands = self._operands(body, cut, index)
                if role is Role.PHI:
                    del operands[1:]  # all but its type
                    for pred, value in cut.incoming[index].items():
                        operands += [self._spelled(body, value, given.ids[0]), labels[pred]]
                elif role is Role.MERGE:
                    named = merges[index].operands
                    operands[: len(named)] = [labels[target] for target in named]
                elif role is Role.TERMINATOR:
                    operands = _retargeted(given, operands, cut.successors[block], labels)
                yield given if operands == list(given.operands) else given.changed(operands, given.result)
            if not cut.order[block] or nodes[cut.order[block][-1]].role is not Role.TERMINATOR:
                yield self._plain_ending(
                    body, [labels[successor.target] for successor in cut.successors[block]]
                )

    def _operands(self, body: FunctionBody, cut: Cut, node: int) -> list[Operand]:
        """With a substitute for every value that is gone."""
        inputs = body.function.nodes[node].inputs
        lost = {body.instructions[value].result: value for value in inputs if value in cut.gone}
        operands = list(body.instructions[node].operands)
        for position, operand in enumerate(operands):
            if isinstance(operand, str) and operand in lost:
                value = lost[operand]
                operands[position] = self._spelled(body, cut.gone[value], body.instructions[value].ids[0])
        return operands

    def _plain_ending(self, body: FunctionBody, targets: list[str]) -> Instruction:
        style, returned = body.labels[0], self._instructions[body.span.start].ids[0]
        if targets:
            return style.changed(targets, op="OpBranch")
        if returned in self._plain_types:
            return style.changed([self._constant(returned)], op="OpReturnValue")
        is_void = self._module.definitions[returned].op == "OpTypeVoid"
        return style.changed([], op="OpReturn" if is_void else "OpUnreachable")

    def _assembled(self, instructions: list[Instruction]) -> bytes:
        """Without what was said about the ids that are gone."""
        gone = self._module.definitions.keys() - {instruction.result for instruction in instructions}
        entries = {instruction.ids[0] for instruction in instructions if instruction.op == "OpEntryPoint"}
        kept = []
        for instruction in instructions:
            if instruction.op in _LISTS and not gone.isdisjoint(instruction.ids):
                kept.append(
                    instruction.changed([operand for operand in instruction.operands if operand not in gone])
                )
            elif instruction.op in MODES:
                if instruction.ids[0] in entries:
                    kept.append(instruction)
            elif instruction.op not in _ANNOTATIONS or instruction.ids[0] not in gone:
                kept.append(instruction)
        return self._carrier.assemble(kept)

    # ---- Declarations ----

    def spares(self) -> list[Hashable]:
        """Each is a range of instructions."""
        used = {name for instruction in self._instructions for name in _uses(instruction)}
        used |= {
            name for name, decorations in self._module.decorations.items() if "WorkgroupSize" in decorations
        }
        entries = self._module.globals["OpEntryPoint"]
        spares: list[Hashable] = [
            range(entry.index, entry.index + 1) for entry in entries if len(entries) > 1
        ]
        start = None
        for instruction in self._instructions[1:]:  # the first holds the header of a text
            start = instruction.index if instruction.op == "OpFunction" else start
            if start is None and (
                instruction.op in _REMARKS or (instruction.result and instruction.result not in used)
            ):
                spares.append(range(instruction.index, instruction.index + 1))
            elif start is not None and instruction.op == "OpFunctionEnd":
                if self._instructions[start].result not in used:
                    spares.append(range(start, instruction.index + 1))
                start = None
        return spares

    def without(self, spares: Collection[Hashable]) -> bytes:
        dropped = {index for spare in spares if isinstance(spare, range) for index in spare}
        entries = [entry.index for entry in self._module.globals["OpEntryPoint"]]
        if dropped.issuperset(entries):
            dropped.difference_update(entries[:1])
        return self._assembled(
            [instruction for instruction in self._instructions if instruction.index not in dropped]
        )


def _uses(instruction: Instruction) -> list[str]:
    if instruction.op in _LISTS:
        return instruction.ids[:1]
    return instruction.ids[1:] if instruction.op in _ANNOTATIONS else instruction.ids


def _retargeted(
    given: Instruction, operands: list[Operand], successors: list[Successor], labels: list[str]
) -> list[Operand]:
    targets = [labels[successor.target] for successor in successors]
    if given.op != "OpSwitch":
        first = int(given.op == "OpBranchConditional")
        return [*operands[:first], *targets, *operands[first + len(targets) :]]
    width, written = (len(operands) - 2) // max(len(given.ids) - 2, 1), [operands[0], targets[0]]
    for successor, target in zip(successors[1:], targets[1:], strict=True):
        written += [*operands[2 + (successor.position - 1) * width : 1 + successor.position * width], target]
    return written
