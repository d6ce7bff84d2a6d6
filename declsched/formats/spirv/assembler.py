"""Turns SPIR-V text into a binary and back, as spirv-as and spirv-dis do. Tools read binaries, and people text."""

from __future__ import annotations

import json
import math
import re
import struct
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from itertools import count
from pathlib import Path
from typing import NamedTuple

from declsched.formats.spirv.binary import Binary
from declsched.formats.spirv.instruction import Instruction, Operand
from declsched.formats.spirv.text import Text
from declsched.support.errors import InputError
from declsched.support.text import Source, clipped

_MAGIC = 0x07230203
_WORD = 2**32
_WIDEST = 4096  # bits of a number
_FLOATS = {16: ("e", "H", 10), 32: ("f", "I", 23), 64: ("d", "Q", 52)}  # two `struct` codes, and the fraction
_BEYOND_FINITE = re.compile(r"(-?)0x1(?:\.([0-9a-f]*))?p\+?(\d+)", re.IGNORECASE)


class _Entry(NamedTuple):
    number: int
    pattern: list[str]  # the operands that it brings
    name: str


class _Table(NamedTuple):
    """Each entry stands under its number, and under each of its names."""

    sets: dict[str, dict[int | str, _Entry]]  # the core instructions are the set ""
    enumerations: dict[str, dict[int | str, _Entry]]
    masks: list[str]


@cache
def _table() -> _Table:
    stored = json.loads(Path(__file__).with_name("spellings.json").read_bytes())
    sets, enumerations = (
        {
            kind: {
                key: _Entry(number, pattern.split(), names[0])
                for number, pattern, *names in rows
                for key in (number, *names)
            }
            for kind, rows in stored[part].items()
        }
        for part in ("instructions", "enumerations")
    )
    return _Table(sets, enumerations, stored["masks"])


class _Number(NamedTuple):
    bits: int = 32
    is_float: bool = False
    is_signed: bool = False

    def words(self, token: str) -> list[int]:
        if self.bits > _WIDEST:
            raise ValueError(token)
        value = self._float_bits(token) if self.is_float else _integer(token)
        if self.is_signed and self.bits < 32 and value >> self.bits == 0 and value >> self.bits - 1:
            value -= 1 << self.bits
        return [(value >> shift) % _WORD for shift in range(0, self.bits, 32)]

    def _float_bits(self, token: str) -> int:
        real, whole, fraction = _FLOATS[self.bits]
        limit = 1 << self.bits - fraction - 2
        if (found := _BEYOND_FINITE.fullmatch(token)) and int(found[3]) == limit:  # an infinity or a NaN
            payload = int((found[2] or "").ljust(13, "0"), 16) >> 52 - fraction
            return bool(found[1]) << self.bits - 1 | 2 * limit - 1 << fraction | payload
        value = float.fromhex(token) if "x" in token.lower() else float(token)
        packed = struct.pack(f"<{real}", value)
        # spirv-as rounds halves and hexadecimal digits towards zero.
        is_cut = (self.bits == 16 or "x" in token.lower()) and abs(
            struct.unpack(f"<{real}", packed)[0]
        ) > abs(value)
        return int(struct.unpack(f"<{whole}", packed)[0]) - is_cut

    def token(self, words: list[int]) -> str:
        value = sum(word << 32 * index for index, word in enumerate(words)) % (1 << self.bits)
        is_negative = value >> self.bits - 1
        if not self.is_float:
            return str(value - (is_negative << self.bits if self.is_signed else 0))
        real, whole, fraction = _FLOATS[self.bits]
        number = struct.unpack(f"<{real}", struct.pack(f"<{whole}", value))[0]
        if math.isfinite(number):
            return f"{number:.{17 if self.bits == 64 else 9}g}" if self.bits > 16 else str(number.hex())
        payload = value % (1 << fraction) << 52 - fraction
        return f"{'-' * is_negative}0x1.{payload:013x}p+{1 << self.bits - fraction - 2}"


def _integer(token: str) -> int:
    return int(token, 8 if re.fullmatch(r"-?0\d+", token) else 0)


def _string(words: list[int]) -> bytes:
    return struct.pack(f"<{len(words)}I", *words).partition(b"\0")[0]


class _Context:
    """What earlier instructions decide about the operands of later ones."""

    def __init__(self) -> None:
        self._numbers: dict[int, _Number] = {}  # of a type, and of each value of that type
        self._sets: dict[int, str] = {}

    def note(self, entry: _Entry, words: list[int]) -> None:
        if entry.name == "OpTypeInt":
            self._numbers[words[0]] = _Number(words[1], is_signed=bool(words[2]))
        elif entry.name == "OpTypeFloat":  # one with an encoding of its own is spelled by its raw words
            self._numbers[words[0]] = _Number(words[1] if len(words) == 2 else 0, is_float=True)
        elif entry.name == "OpExtInstImport":
            self._sets[words[0]] = _string(words[1:]).decode(errors="replace")
        elif entry.pattern[:2] == ["t", "r"] and words[0] in self._numbers:
            self._numbers[words[1]] = self._numbers[words[0]]

    def number(self, kind: str, words: list[int]) -> _Number:
        """A constant begins with its type, and a switch with its selector."""
        return self._numbers.get(words[0], _Number()) if kind == "n" else _Number(is_float=kind == "f")

    def entries(self, kind: str, words: list[int], key: int | str) -> list[_Entry]:
        """Those that a word or a token stands for. A mask has several."""
        table = _table()
        if kind == "o":
            entry = table.sets[""][key if isinstance(key, int) else f"Op{key}"]
            return [_Entry(entry.number, entry.pattern[2:], entry.name[2:])]
        if kind == "x":
            name = self._sets[words[2]]
            known = table.sets.get(name) or table.sets.get(
                name.rpartition(".")[0] or name, {}
            )  # less its version
            key = int(key) if str(key).isdecimal() else key
            entry = known[key] if key in known or isinstance(key, str) else _Entry(key, [], str(key))
            return [entry._replace(pattern=["i*"]) if name.startswith("NonSemantic.") else entry]
        keys: list[int] | list[str] | list[int | str] = [key]
        if kind in table.masks and key:
            keys = (
                key.split("|") if isinstance(key, str) else [1 << bit for bit in range(32) if key >> bit & 1]
            )
        return sorted(table.enumerations[kind][each] for each in keys)


class _Pattern:
    """The kinds of the operands that are still to come."""

    def __init__(self, kinds: list[str]) -> None:
        self._pending = kinds[::-1]

    def next(self) -> str:
        kind = self._pending[-1] if self._pending[-1][-1] == "*" else self._pending.pop()
        first, *rest = kind.rstrip("?*").split("+")
        self._pending += rest
        return first

    def bring(self, entries: list[_Entry]) -> None:
        self._pending += [kind for entry in entries for kind in entry.pattern][::-1]


class Assembled(NamedTuple):
    binary: bytes
    names: dict[tuple[int, str], str]  # how the text spelled each id, by its number and its opcode


def is_binary(data: bytes) -> bool:
    return _MAGIC in (int.from_bytes(data[:4], "little"), int.from_bytes(data[:4], "big"))


def assemble(data: bytes) -> Assembled:
    """Ids that are numbers keep them, as under spirv-as --preserve-numeric-ids."""
    text = Text(Source(data))
    mentioned = dict.fromkeys(
        name for each in text.instructions for name in _in_word_order(each) if name[0] == "%"
    )
    ids = {name: int(name[1:]) for name in mentioned if name[1:].isdecimal() and len(name) < 11}
    taken = set(ids.values())
    unused = (number for number in count(1) if number not in taken)
    ids |= {name: next(unused) for name in mentioned if name not in ids}
    major, minor = text.version
    words, context = [_MAGIC, major << 16 | minor << 8, 0, max(ids.values(), default=0) + 1, 0], _Context()
    for each in text.instructions:
        try:
            entry = _table().sets[""][each.op]
            own = _encoded(entry, _in_word_order(each), ids, context)
            context.note(entry, own)
        except (LookupError, ValueError, OverflowError):
            cause = (
                f"cannot make a binary of this {clipped(each.op)}; assemble the module with spirv-as first"
            )
            raise text.error(cause, each) from None
        words += [len(own) + 1 << 16 | entry.number, *own]
    names = {(ids[each.result], each.op): each.result for each in text.instructions if each.result}
    return Assembled(struct.pack(f"<{len(words)}I", *(word % _WORD for word in words)), names)


class Encoder:
    """Gives the operands of a text's instructions as a binary has them, but leaves ids their names."""

    def __init__(self, instructions: Sequence[Instruction]) -> None:
        self._names = list({name for each in instructions for name in (each.result, *each.ids) if name})
        self._ids, self._context = {name: _WORD + at for at, name in enumerate(self._names)}, _Context()
        for each in instructions:
            if each.op in ("OpTypeInt", "OpTypeFloat", "OpExtInstImport") and (words := self._words(each)):
                self._context.note(_table().sets[""][each.op], words)

    def operands(self, instruction: Instruction) -> tuple[Operand, ...] | None:
        """None if some token is not understood."""
        if (words := self._words(instruction)) is None:
            return None
        if instruction.result is not None:
            words.remove(self._ids[instruction.result])
        return tuple([word if word < _WORD else self._names[word - _WORD] for word in words])

    def _words(self, instruction: Instruction) -> list[int] | None:
        try:
            entry, tokens = _table().sets[""][instruction.op], _in_word_order(instruction)
            return _encoded(entry, tokens, self._ids, self._context) if instruction.is_understood else None
        except (LookupError, ValueError, OverflowError):
            return None


def _in_word_order(instruction: Instruction) -> list[str]:
    tokens, entry = list(map(str, instruction.operands)), _table().sets[""].get(instruction.op)
    if instruction.result is not None:
        tokens.insert(entry is not None and entry.pattern[0] == "t", instruction.result)
    return tokens


def _encoded(entry: _Entry, tokens: list[str], ids: Mapping[str, int], context: _Context) -> list[int]:
    words, pattern = list[int](), _Pattern(entry.pattern)
    for token in tokens:
        if token[0] == "!":
            words.append(_integer(token[1:]))
        elif (kind := pattern.next()) in ("t", "r", "i"):
            words.append(ids[token])
        elif kind == "s":
            data = re.sub(r"\\(.)", r"\1", token[1:-1], flags=re.DOTALL).encode() + b"\0" * 4
            words += struct.unpack_from(f"<{len(data) // 4}I", data)
        elif kind in ("l", "n", "f"):
            words += context.number(kind, words).words(token)
        else:
            pattern.bring(entries := context.entries(kind, words, token))
            words.append(sum({each.number for each in entries}))
    return words


def disassemble(data: bytes, names: Mapping[tuple[int, str], str] | None = None) -> bytes:
    """`names` are those of an earlier version. An id keeps its name if it still has the same opcode."""
    binary = Binary(data)
    words = list(struct.unpack(f"{'<' if data[0] == 3 else '>'}{len(data) // 4}I", data))[5:]
    results = ((int(each.result[1:]), each.op) for each in binary.instructions if each.result)
    spelled = {key[0]: names[key] for key in results if names and key in names}
    lines, context, start = ["; SPIR-V", "; Version: {}.{}".format(*binary.version)], _Context(), 0
    for each in binary.instructions:
        own, entry = words[start + 1 : (end := start + (words[start] >> 16))], _table().sets[""].get(each.op)
        if entry is None:
            raise InputError(f"cannot spell {each.op} as text", each.index + 1)
        tokens, start = list(_decoded(entry, own, spelled, context)), end
        context.note(entry, own)
        result = f"{tokens.pop(entry.pattern.index('r'))} = " if each.result else ""
        lines.append(f"{result:>15}" + " ".join([entry.name, *tokens]))
    return "".join(f"{line}\n" for line in lines).encode()


def _decoded(entry: _Entry, words: list[int], names: Mapping[int, str], context: _Context) -> Iterator[str]:
    pattern, at = _Pattern(entry.pattern), 0
    try:
        while at < len(words):
            kind, size = pattern.next(), 1
            if kind in ("t", "r", "i"):
                yield names.get(words[at], f"%{words[at]}")
            elif kind == "s":
                size = len(data := _string(words[at:])) // 4 + 1
                yield '"' + re.sub(r'(["\\])', r"\\\1", data.decode()) + '"'
            elif kind in ("l", "n", "f"):
                number = context.number(kind, words)
                size = math.ceil(number.bits / 32)
                yield number.token(words[at : at + size])
            else:
                pattern.bring(entries := context.entries(kind, words, words[at]))
                yield "|".join(each.name for each in entries)
            at += size
    except (LookupError, ValueError):
        yield from (f"!{word}" for word in words[at:])
