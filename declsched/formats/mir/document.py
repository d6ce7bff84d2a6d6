"""A .mir file as a document."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from functools import cached_property

from declsched.formats.document import Document, Expression
from declsched.formats.llvm.index import ModuleIndex
from declsched.formats.llvm.origins import Origins
from declsched.formats.mir.control_flow import first_unknown
from declsched.formats.mir.functions import WHY_FIXED, modelled
from declsched.formats.mir.liveness import System
from declsched.formats.mir.reader import MirFile
from declsched.formats.mir.syntax import MachineInstruction
from declsched.formats.mir.table_files import target_of
from declsched.ir.model import Function, Ref, Violation
from declsched.support.errors import InputError
from declsched.support.text import Place, Source, SourceLine

_RESERVED_BY_FEATURE = re.compile(r"\+reserve-(\w+)")

_NOT_DRAWN = re.compile(r",? debug-location !\d+|\brenamable ")


class MirDocument(Document):
    format = "mir"

    def __init__(self, source: Source, target: str | None = None) -> None:
        self.file = MirFile(source)
        if not self.file.texts and not self.file.module:
            raise InputError("this holds no Machine IR: expected '---' and then a function's 'name:'", 1)
        self.target = target_of(self.file, target)
        fixed = frozenset(f"${name}" for name in _RESERVED_BY_FEATURE.findall(self.file.module))
        self.system = System(self.file.triple, fixed)
        self._instructions: dict[int, list[MachineInstruction]] = {}
        self.functions = [self._modelled(index) for index in range(len(self.file.texts))]

    def _modelled(self, index: int) -> Function:
        machine = self.file.function(index)
        line, cause = machine.line, ""
        if unknown := first_unknown(machine, self.target):
            line, cause = unknown
        elif machine.has("failedISel") or not machine.blocks:
            cause = "no instructions have been selected for it"
        if cause:
            message = f"this function is left alone, unchecked: {cause}"
            return Function(machine.name, [], [], skipped=Violation("skipped", message, Ref("line", line)))
        return modelled(machine, self.target, self.system)

    def instructions(self, function: int) -> list[MachineInstruction]:
        """That of each node."""
        if function not in self._instructions:
            blocks = self.file.function(function).blocks
            self._instructions[function] = [member for block in blocks for member in block.instructions]
        return self._instructions[function]

    def locate(self, function: int, ref: Ref) -> Place | None:
        machine = self.file.function(function)
        line, instructions = ref.number, list[MachineInstruction]()
        if ref.kind == "function":
            text = self.file.texts[function].text
            line = machine.line + text.count("\n", 0, text.find("\nname:"))
        elif ref.kind == "block":  # it has the source line of the first instruction in it that has one
            line, instructions = machine.blocks[ref.number].line, machine.blocks[ref.number].instructions
        elif ref.kind == "node":
            instruction = self.instructions(function)[ref.number]
            line, instructions = instruction.line, [instruction, *instruction.bundled]
        origin = next(filter(None, map(self.source_line, instructions)), None)
        source = self.file.source
        return source.place(source.line_starts[line - 1])._replace(source=origin)

    def node_texts(self, function: int) -> Sequence[str | None]:
        texts = []
        for instruction in self.instructions(function):
            head, *bundled = (self._text_of(member) for member in (instruction, *instruction.bundled))
            texts.append(f"{head} {'; '.join(bundled)} }}" if bundled else head)
        return texts

    def _text_of(self, instruction: MachineInstruction) -> str:
        source = self.file.source
        start, *rest = source.line_starts[instruction.line - 1 : instruction.line + 1]
        return _NOT_DRAWN.sub("", source.text[start : rest[0] if rest else None].strip())

    def source_line(self, instruction: MachineInstruction) -> SourceLine | None:
        location = dict(instruction.attributes).get("debug-location")
        return self._origins.of(f"!dbg {location}") if location and self._origins else None

    @cached_property
    def _origins(self) -> Origins | None:
        """A module that cannot be read only costs the source lines: no rule of placement looks into it."""
        try:
            return Origins(ModuleIndex(self.file.module))
        except InputError:
            return None

    def lines(self) -> list[str]:
        return self.file.source.lines()

    def expression(self, function: int, text: str, used_in: Sequence[int]) -> Expression:
        raise InputError(WHY_FIXED)

    def insert(self, function: int, expression: Expression, block: int) -> bytes:
        raise InputError(WHY_FIXED)

    def write(self, results: Mapping[int, Function]) -> bytes:
        """Only the order of the nodes, and their blocks, can differ from what was read."""
        from declsched.formats.mir.writer import rewritten

        changes = {}
        for index, result in results.items():
            assert result.schedule is not None
            instructions, blocks = self.instructions(index), self.file.function(index).blocks
            changes[index] = {
                block.number: [instructions[node] for node in nodes]
                for block, nodes in zip(blocks, result.schedule.order, strict=True)
            }
        return rewritten(self.file, changes)
