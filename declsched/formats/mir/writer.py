"""Writes a .mir file again, with new instructions in some of its blocks. Every other line keeps its bytes."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import pairwise

from declsched.formats.mir.instructions import instruction_text, without_comment
from declsched.formats.mir.reader import MirFile
from declsched.formats.mir.syntax import MachineBlock, MachineFunction, MachineInstruction
from declsched.support.errors import InputError

BlockContents = Mapping[int, Sequence[MachineInstruction]]  # by the number of the block
_INDENT = "    "


def rewritten(file: MirFile, changes: Mapping[int, BlockContents]) -> bytes:
    """`changes` goes by the index of the function.

    An instruction may come from any block of its function, and takes along the comments above it. It keeps
    its bytes if it equals the one that was read from its `line`. Otherwise it is printed as llc would.
    """
    source = file.source
    text = source.text if source.text.endswith(("\n", "\r")) else source.text + source.newline
    starts = sorted({*source.line_starts, len(text)})
    lines = ["", *(text[start:end] for start, end in pairwise(starts))]  # so that they count from 1
    output = list(lines)
    for index, contents in changes.items():
        function = file.function(index)
        _refuse_moved_calls(function, contents)
        printer = _BlockPrinter(function, lines, source.newline)
        for block in function.blocks:
            if block.number not in contents:
                continue
            replaced = "".join(map(printer.text_of, contents[block.number]))
            if not block.instructions:
                output[block.last_line] += replaced
                continue
            first = block.instructions[0].line
            output[first : block.last_line + 1] = [replaced] + [""] * (block.last_line - first)
    written = "".join(output)
    return source.encode(written if text == source.text else written.removesuffix(source.newline))


def _refuse_moved_calls(function: MachineFunction, contents: BlockContents) -> None:
    """Two lists in the YAML name calls by their place in a block."""

    def line_at(instructions: Sequence[MachineInstruction], place: str) -> int | None:
        lines = [member.line for header in instructions for member in (header, *header.bundled)]
        return {str(index): line for index, line in enumerate(lines)}.get(place)

    blocks = {str(block.number): block for block in function.blocks if block.number in contents}
    for key in ("callSites", "calledGlobals"):
        for site in function.properties.get(key) or ():
            block, place = blocks.get(site["bb"]), site["offset"]
            if block and line_at(block.instructions, place) != line_at(contents[block.number], place):
                raise InputError(
                    f"a call of bb.{block.number} cannot move, as '{key}' names its place", block.line
                )


class _BlockPrinter:
    def __init__(self, function: MachineFunction, lines: list[str], newline: str) -> None:
        self._lines, self._newline = lines, newline
        self._read: dict[int, MachineInstruction] = {}
        self._spans: dict[int, range] = {}  # the lines of each instruction, from the first comment above it
        for block in function.blocks:
            self._index(block)

    def _index(self, block: MachineBlock) -> None:
        start = 0
        for instruction in block.instructions:
            last = instruction.line
            if without_comment(self._lines[last]).rstrip().endswith("{"):
                while without_comment(self._lines[last]).strip() != "}":
                    last += 1
            self._read[instruction.line] = instruction
            self._spans[instruction.line] = range(start or instruction.line, last + 1)
            start = last + 1

    def text_of(self, instruction: MachineInstruction) -> str:
        if instruction.line not in self._read:
            return self._printed(instruction, _INDENT)
        span = self._spans[instruction.line]
        if instruction == self._read[instruction.line]:
            return "".join(self._lines[span.start : span.stop])
        line = self._lines[instruction.line]
        indent = line[: len(line) - len(line.lstrip())]
        return "".join(self._lines[span.start : instruction.line]) + self._printed(instruction, indent)

    def _printed(self, instruction: MachineInstruction, indent: str) -> str:
        lines = [instruction_text(instruction)]
        if instruction.bundled:
            lines[0] += " {"
            lines += [f"  {instruction_text(member)}" for member in instruction.bundled]
            lines.append("}")
        return "".join(indent + line + self._newline for line in lines)
