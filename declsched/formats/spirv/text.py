"""SPIR-V assembly text. A line break is only white space, so instructions are found by their opcodes."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import cast

from declsched.formats.spirv import grammar
from declsched.formats.spirv.instruction import Instruction, Operand
from declsched.support.errors import InputError
from declsched.support.text import Place, Source, clipped

_GAP = r"(?:\s++|;[^\r\n]*+|(?!))"
_TOKEN = r'(?:"(?:[^"\\]++|\\.|(?!))*+"|[^\s;"]++)'
# An instruction owns the comments above it and the rest of its last line, so that they move with it.
_INSTRUCTION = re.compile(
    rf"""{_GAP}*+
    (?P<code>(?:(?P<result>%[^\s;"]++){_GAP}++={_GAP}++)?(?P<op>Op[A-Z]\w*+|![^\s;"]++)
      (?P<operands>(?:{_GAP}++(?!Op[A-Z]|%[^\s;"]++{_GAP}++=(?!\S)){_TOKEN}|(?!))*+))
    (?=[\s;]|\Z)(?:[^\S\r\n]*+(?:;[^\r\n]*+)?(?:\r\n|\r|\n|\Z)|[^\S\r\n]*+)""",
    re.VERBOSE | re.DOTALL,
)
_OPERAND = re.compile(rf"{_GAP}*+({_TOKEN})", re.DOTALL)
_TRIVIA = re.compile(rf"{_GAP}*+")
_VERSION = re.compile(r"^[^\S\r\n]*;\s*Version:\s*(\d{1,3})\.(\d{1,3})", re.MULTILINE)
_BOUND = re.compile(r"(;\s*Bound:\s*)\d+")
ALIGNED_COLUMN = 15  # where spirv-dis puts each opcode
_LONGEST_NUMBER = 9  # digits of an id that counts as a number
_NEWEST_VERSION = (1, 6)


def _shape(opcode: int) -> tuple[str, bool]:
    """Its main name, and whether it has a result."""
    name, pattern = grammar.INSTRUCTIONS[opcode]
    return name, "r" in pattern.split()


_SHAPES = {name: _shape(opcode) for name, opcode in grammar.OPCODES.items()}


class Text:
    no_flags: Operand = "None"

    def __init__(self, source: Source) -> None:
        self._source = source
        self.instructions: list[Instruction] = []
        self._starts = [0]
        self._read()
        header = _TRIVIA.match(source.text)
        found = _VERSION.search(header[0].replace("\r", "\n")) if header else None
        self.states_version = found is not None
        self.version = (int(found[1]), int(found[2])) if found else _NEWEST_VERSION

    @property
    def bound(self) -> int:
        return max(_numbers(self.instructions), default=0) + 1

    def _read(self) -> None:
        text, instructions, starts = self._source.text, self.instructions, self._starts
        while found := _INSTRUCTION.match(text, starts[-1]):
            _, result, name, rest = found.groups()
            operands = _OPERAND.findall(rest) if '"' in rest or ";" in rest else rest.split()
            ids = [operand for operand in operands if operand[0] == "%"]
            op, has_result = _SHAPES.get(name, (name, None))
            instruction = Instruction(op, result, cast("list[Operand]", operands), ids, len(instructions))
            instructions.append(instruction)
            starts.append(found.end())
            if has_result is None or ("!" in rest and any(operand[0] == "!" for operand in operands)):
                instruction.is_understood = False
            elif has_result and result is None:
                raise self.error(f"{name} needs a result, as in '%name = {name} ...'", instruction)
            elif result is not None and not has_result:
                raise self.error(f"{name} has no result", instruction)
        trivia = _TRIVIA.match(text, starts[-1])
        if trivia and trivia.end() < len(text):
            rest = text[trivia.end() : trivia.end() + 100]
            if rest[0] == '"':
                raise self._source.error("this string is never closed", trivia.end())
            cause = f"expected an instruction such as 'OpReturn', not '{clipped(rest.splitlines()[0])}'"
            raise self._source.error(cause, trivia.end())

    def _match(self, instruction: Instruction) -> re.Match[str]:
        found = _INSTRUCTION.match(self._source.text, self._starts[instruction.index])
        assert found is not None
        return found

    def lines(self) -> list[str]:
        return self._source.lines()

    def place(self, instruction: Instruction) -> Place:
        return self._source.place(self._match(instruction).start("code"))

    def error(self, cause: str, instruction: Instruction) -> InputError:
        return self._source.error(cause, self._match(instruction).start("code"))

    def string(self, operands: Sequence[Operand]) -> str:
        return re.sub(r"\\(.)", r"\1", str(operands[0])[1:-1], flags=re.DOTALL) if operands else ""

    def integer(self, operands: Sequence[Operand]) -> int | None:
        try:
            return int(str(operands[0]), 0)
        except (ValueError, IndexError):
            return None

    def assemble(self, instructions: Sequence[Instruction]) -> bytes:
        text, starts = self._source.text, self._starts
        chunks, kept = [], {instruction.index for instruction in instructions if instruction.is_original}
        for instruction in instructions:
            index, original = instruction.index, self.instructions[instruction.index]
            if instruction.is_original:
                chunks.append(text[starts[index] : starts[index + 1]])
            elif index not in kept and (instruction.op, instruction.result) == (original.op, original.result):
                chunks.append(self._respelled(instruction))
                kept.add(index)
            else:
                chunks.append(self._spelled(instruction))
        for position, (chunk, following) in enumerate(pairwise(chunks)):
            if not chunk[-1].isspace() and not following[0].isspace():
                chunks[position] += self._source.newline
        fresh = _numbers(instruction for instruction in instructions if not instruction.is_original)
        if fresh and max(fresh) >= self.bound:
            chunks[0] = _BOUND.sub(rf"\g<1>{max(fresh) + 1}", chunks[0], count=1)
        return self._source.encode("".join(chunks) + text[starts[-1] :])

    def _respelled(self, instruction: Instruction) -> str:
        """The instruction's own text and comments, with other operands."""
        found, text = self._match(instruction), self._source.text
        operands = "".join(f" {operand}" for operand in instruction.operands)
        return text[found.start() : found.end("op")] + operands + text[found.end("code") : found.end()]

    def _spelled(self, instruction: Instruction) -> str:
        """A new line, indented like its model. Disassemblers align the opcodes, and people the lines."""
        found, text = self._match(instruction), self._source.text
        lead = text[found.start() : found.start("code")]
        indent = lead[len(lead.rstrip(" \t")) :]
        prefix = f"{instruction.result} = " if instruction.result else ""
        opcode_column = len(indent) + found.start("op") - found.start("code")
        if opcode_column == ALIGNED_COLUMN and indent:
            indent = " " * (opcode_column - len(prefix))
        code = " ".join([prefix + instruction.op, *map(str, instruction.operands)])
        return indent + code + self._source.newline


def _numbers(instructions: Iterable[Instruction]) -> list[int]:
    """The results that are spelled as numbers."""
    names = (instruction.result[1:] for instruction in instructions if instruction.result)
    return [int(name) for name in names if name.isdecimal() and len(name) <= _LONGEST_NUMBER]
