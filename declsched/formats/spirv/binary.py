"""A SPIR-V binary. Only the grammar tells which of its words are ids.

One pass cuts the words into instructions, and matches each against its opcode's pattern: `t` is the result's type, `r`
the result, `i` another id, `l` a literal word and `s` a string. An instruction with words left over is marked as not
understood. Writing copies the words of each unchanged instruction, in the byte order of the input.
"""

from __future__ import annotations

import re
import sys
from array import array
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

from declsched.formats.sizes import is_too_large, refuse_large
from declsched.formats.spirv import grammar
from declsched.formats.spirv.instruction import EXTENDED, OLD_DEBUG_SETS, Instruction, Operand
from declsched.support.errors import InputError
from declsched.support.text import Place, clipped

HEADER_WORDS = 5
_VERSION_WORD, _BOUND_WORD = 1, 3
_LOW_BYTE_OF_MAGIC = 0x03
# Of an instruction. Its first word has the length in its high half, and the opcode in its low.
MOST_WORDS = 0xFFFF
_NEWEST_VERSION = (1, 6)


class _OpcodeShape(NamedTuple):
    op: str
    result_at: int | None
    pattern: list[str]  # without the result
    fewest_words: int
    leading_ids: int  # so many of its operands, after the result, are ids for certain
    is_known: bool


class _Spellings(dict[int, str]):
    def __missing__(self, number: int) -> str:
        self[number] = name = f"%{number}"
        return name


class Binary:
    """The "line" of an instruction is its position, counted from 1, as in spirv-val's messages."""

    no_flags: Operand = 0
    states_version = True

    def __init__(self, data: bytes) -> None:
        if len(data) < 4 * HEADER_WORDS or len(data) % 4:
            raise InputError(
                f"the binary is cut short: {len(data)} bytes are not a header and whole 32-bit words", 1
            )
        self._words = words = array("I", data)
        is_little_endian = data[0] == _LOW_BYTE_OF_MAGIC
        self._swapped = is_little_endian != (sys.byteorder == "little")
        if self._swapped:
            words.byteswap()
        _, major, minor, _ = words[_VERSION_WORD].to_bytes(4, "big")
        self.version = major, minor
        if self.version > _NEWEST_VERSION:
            newest = "{}.{}".format(*_NEWEST_VERSION)
            raise InputError(f"this is SPIR-V {major}.{minor}, and declsched reads up to {newest}", 1)
        self.bound = words[_BOUND_WORD]
        self.instructions: list[Instruction] = []
        self._starts = [HEADER_WORDS]
        self._defined: dict[str, Instruction] = {}
        self._ids = _Spellings({number: f"%{number}" for number in range(min(self.bound, len(words) // 4))})
        self._refuse_large_functions()
        self._read()

    def _refuse_large_functions(self) -> None:
        words, start = self._words, HEADER_WORDS
        line = opened = blocks = nodes = 0
        if not is_too_large(len(words) // 3, len(words)):  # a block takes three words at the least
            return
        function, label = grammar.OPCODES["OpFunction"], grammar.OPCODES["OpLabel"]
        while start < len(words) and (length := words[start] >> 16):
            opcode = words[start] & 0xFFFF
            start += length
            line += 1
            if opcode == function:
                refuse_large(blocks, nodes - 1, opened)  # OpFunctionEnd is no node
                opened, blocks, nodes = line, 0, 0
            elif opcode == label:
                blocks += 1
            elif blocks:
                nodes += 1
        refuse_large(blocks, nodes - 1, opened)

    def _read(self) -> None:
        """Most of the time that reading takes is spent in this loop, hence the local names."""
        words, starts, instructions = self._words.tolist(), self._starts, self.instructions
        spell, defined, bound = self._ids.__getitem__, self._defined, self.bound
        start, size = HEADER_WORDS, len(words)
        while start < size:
            length, shape = words[start] >> 16, _shape(words[start] & 0xFFFF)
            op, result_at, _, fewest_words, leading_ids, is_known = shape
            end, index, result = start + length, len(instructions), None
            if length < fewest_words or end > size:
                raise InputError(_bad_length(shape, length, size - start, start), index + 1)
            rest = words[start + 1 : end]
            if result_at is not None:
                number = rest.pop(result_at)
                if not 0 < number < bound:
                    raise InputError(
                        f"the id {number} is not between 1 and the header's bound, {bound}", index + 1
                    )
                result = spell(number)
            if len(rest) <= leading_ids:
                ids = [*map(spell, rest)]
                instruction = Instruction(op, result, ids, ids, index, True, is_known)
            else:
                instruction = Instruction(op, result, [], [], index, True, is_known)
                self._classify(instruction, rest, self._pattern(shape, rest))
            if result is not None:
                defined[result] = instruction
            instructions.append(instruction)
            starts.append(start := end)

    def _pattern(self, shape: _OpcodeShape, words: list[int]) -> list[str]:
        """Three instructions mean what their first operands say."""
        if shape.op == "OpSwitch":
            selector = self._defined.get(self._ids[words[0]])
            integer = self._defined.get(selector.ids[0]) if selector and selector.ids else None
            is_wide = integer is not None and integer.op == "OpTypeInt" and int(integer.operands[0]) > 32
            return ["i", "i", "lli*" if is_wide else "li*"]
        if shape.op == "OpSpecConstantOp":
            return ["t", "l", *_shape(words[1]).pattern[1:]]
        if shape.op in EXTENDED:
            imported = self._defined.get(self._ids[words[1]])
            name = self.string(imported.operands) if imported and imported.op == "OpExtInstImport" else ""
            known, pattern = grammar.extended(name, words[2])
            if name in OLD_DEBUG_SETS and known not in ("DebugScope", "DebugDeclare", "DebugValue"):
                pattern = "l*"  # these describe types and files, and use no value of a function
            elif name.startswith("NonSemantic."):
                pattern = "i*"
            return ["t", "i", "l", *(pattern or "").split()]
        return shape.pattern

    def _classify(self, instruction: Instruction, words: list[int], pattern: list[str]) -> None:
        operands: list[Operand] = list(words)
        instruction.operands = operands
        pending, position = pattern[::-1], 0
        while pending and position < len(words):
            repeats = pending[-1].endswith("*")
            kind = (pending[-1] if repeats else pending.pop()).rstrip("?*")
            if kind == "s":
                position = _end_of_string(words, position)
            elif kind[0].isupper():
                brought = _operands_brought(kind, words[position])
                position += 1
                if brought is None:
                    break
                pending += reversed(brought)
            else:
                for letter in kind[: len(words) - position]:
                    if letter != "l":
                        operands[position] = name = self._ids[words[position]]
                        instruction.ids.append(name)
                    position += 1
        if position < len(words):
            instruction.is_understood = False

    def lines(self) -> list[str]:
        return [self.place(instruction).excerpt for instruction in self.instructions]

    def place(self, instruction: Instruction) -> Place:
        result = f"{instruction.result} = " if instruction.result else ""
        text = result + clipped(" ".join([instruction.op, *map(str, instruction.operands)]))
        start, end = self._starts[instruction.index], self._starts[instruction.index + 1]
        return Place(instruction.index + 1, text, bytes=range(4 * start, 4 * end))

    def words(self, instruction: Instruction) -> list[int]:
        """Those of an original instruction, the first one included."""
        return self._words[self._starts[instruction.index] : self._starts[instruction.index + 1]].tolist()

    def error(self, cause: str, instruction: Instruction) -> InputError:
        return InputError(cause, instruction.index + 1)

    def string(self, operands: Sequence[Operand]) -> str:
        data = b"".join(word.to_bytes(4, "little") for word in operands if isinstance(word, int))
        return data.partition(b"\0")[0].decode("utf-8", "replace")

    def integer(self, operands: Sequence[Operand]) -> int | None:
        return sum(int(word) << 32 * index for index, word in enumerate(operands[:2])) if operands else None

    def assemble(self, instructions: Sequence[Instruction]) -> bytes:
        words = self._words[:HEADER_WORDS]
        for instruction in instructions:
            if instruction.is_original:
                words.extend(self.words(instruction))
                continue
            opcode = grammar.OPCODES[instruction.op]
            rest = [
                int(operand[1:]) if isinstance(operand, str) else operand for operand in instruction.operands
            ]
            if instruction.result is not None:
                rest.insert(_shape(opcode).result_at or 0, int(instruction.result[1:]))
                words[_BOUND_WORD] = max(words[_BOUND_WORD], int(instruction.result[1:]) + 1)
            words.extend([(len(rest) + 1) << 16 | opcode, *rest])
        if self._swapped:
            words.byteswap()
        return words.tobytes()


def _end_of_string(words: list[int], start: int) -> int:
    """The last word of a string ends in a zero byte."""
    position = start
    while position < len(words) and words[position] >> 24:
        position += 1
    return position + 1


def bits_of(mask: int) -> list[int]:
    return [1 << bit for bit in range(32) if mask >> bit & 1]


def _operands_brought(kind: str, word: int) -> list[str] | None:
    """By an enumerant, or by each bit of a mask in turn. None if the grammar does not know one."""
    kinds: list[str] = []
    for value in bits_of(word) if kind in grammar.MASKS else [word]:
        if (pattern := grammar.operands_of(kind, value)) is None:
            return None
        kinds += pattern.split()
    return kinds


@cache
def _shape(opcode: int) -> _OpcodeShape:
    op, text = grammar.INSTRUCTIONS.get(opcode, (f"opcode {opcode}", "l*"))
    pattern = text.split()
    fewest = 1 + sum(kind[-1] not in "?*" for kind in pattern)
    operands = [kind for kind in pattern if kind != "r"]
    others = (at for at, kind in enumerate(operands) if not re.fullmatch(r"[ti][?*]?", kind))
    result_at = pattern.index("r") if "r" in pattern else None
    return _OpcodeShape(
        op, result_at, operands, fewest, next(others, MOST_WORDS), opcode in grammar.INSTRUCTIONS
    )


def _bad_length(shape: _OpcodeShape, length: int, left: int, start: int) -> str:
    where = f"{shape.op} at byte {4 * start}"
    if length > left:
        return f"the binary is cut short: {where} has {length} words, and only {left} are left"
    return f"{where} has a length of {length} words, and needs at least {shape.fewest_words}"
