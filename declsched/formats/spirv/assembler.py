"""Turns SPIR-V text into a binary and back, as spirv-as and spirv-dis do. Tools read binaries, and people text.

Both directions walk an instruction with the grammar's pattern of its operands. An enumerant may bring more operands,
and earlier instructions decide how wide a literal is and which extended set an id stands for.

A pattern (spellings.json) lists kinds of operand: `t` the result's type, `r` the result, `i` any other id, `s` a
string, `l` a 32-bit integer, `f` a 32-bit float, `n` a number as wide as its type, `x` an extended instruction, `o` the
opcode of a specialization constant, or the name of an enumeration. `+` joins a pair, `?` is optional and `*` repeats.
"""

from __future__ import annotations

import json
import math
import re
import struct
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from itertools import chain, count
from pathlib import Path
from typing import Any, NamedTuple

from declsched.formats.spirv.binary import MOST_WORDS, Binary, bits_of
from declsched.formats.spirv.instruction import Instruction, Operand, ids_in
from declsched.formats.spirv.text import ALIGNED_COLUMN, Text
from declsched.support.errors import InputError
from declsched.support.text import Source, clipped

_MAGIC = 0x07230203
_WORD = 2**32
_WIDEST = 4096  # bits of a number
_LARGEST_ID = 4_194_302  # that the validator's default bound allows
_DOUBLE_FRACTION = 52  # bits, which text spells as 13 hexadecimal digits
_GIVE_CONTEXT = ("OpTypeInt", "OpTypeFloat", "OpExtInstImport")
_NUMBERED = re.compile(r"%[1-9][0-9]{0,6}")
_BEYOND_FINITE = re.compile(r"(-?)0x1(?:\.([0-9a-f]*))?p\+?(\d+)", re.IGNORECASE)


class _FloatFormat(NamedTuple):
    float_code: str  # in `struct`
    integer_code: str  # of an integer of its size
    fraction: int  # bits
    infinite_exponent: int  # that text gives an infinity or a NaN

    def bits(self, value: float) -> int:
        return int(struct.unpack(self.integer_code, struct.pack(self.float_code, value))[0])

    def value(self, bits: int) -> float:
        return float(struct.unpack(self.float_code, struct.pack(self.integer_code, bits))[0])


_FLOATS = {
    16: _FloatFormat("<e", "<H", 10, 16),
    32: _FloatFormat("<f", "<I", 23, 128),
    64: _FloatFormat("<d", "<Q", 52, 1024),
}


class _Spelling(NamedTuple):
    number: int
    pattern: list[str]  # the operands that it brings
    name: str


class _SpellingTable(NamedTuple):
    """Each entry stands under its number, and under each of its names."""

    sets: dict[str, dict[int | str, _Spelling]]  # the core instructions are the set ""
    enumerations: dict[str, dict[int | str, _Spelling]]
    masks: list[str]


@cache
def _table() -> _SpellingTable:
    stored = json.loads(Path(__file__).with_name("spellings.json").read_bytes())
    sets = {name: _by_number_and_name(rows) for name, rows in stored["instructions"].items()}
    enumerations = {kind: _by_number_and_name(rows) for kind, rows in stored["enumerations"].items()}
    return _SpellingTable(sets, enumerations, stored["masks"])


def _by_number_and_name(rows: list[list[Any]]) -> dict[int | str, _Spelling]:
    found: dict[int | str, _Spelling] = {}
    for number, pattern, *names in rows:
        found.update(dict.fromkeys([number, *names], _Spelling(number, pattern.split(), names[0])))
    return found


class _Number(NamedTuple):
    bits: int = 32
    is_float: bool = False
    is_signed: bool = False

    def words(self, token: str) -> list[int]:
        if self.bits > _WIDEST:
            raise ValueError(token)
        value = self._float_bits(token) if self.is_float else _integer(token)
        if not -(1 << self.bits) <= value < 1 << self.bits:
            raise ValueError(token)
        if self.is_signed and value >= 1 << (self.bits - 1):  # a narrow one is sign-extended to a word
            value -= 1 << self.bits
        return [(value >> shift) % _WORD for shift in range(0, self.bits, 32)]

    def _float_bits(self, token: str) -> int:
        form = _FLOATS[self.bits]
        if (found := _BEYOND_FINITE.fullmatch(token)) and int(found[3]) == form.infinite_exponent:
            payload = int((found[2] or "").ljust(_DOUBLE_FRACTION // 4, "0"), 16)
            infinity = form.bits(-math.inf if found[1] else math.inf)
            return infinity | payload >> (_DOUBLE_FRACTION - form.fraction)
        is_hexadecimal = "x" in token.lower()
        value = float.fromhex(token) if is_hexadecimal else float(token)
        nearest = form.bits(value)
        # spirv-as rounds halves and hexadecimal digits towards zero.
        if (self.bits == 16 or is_hexadecimal) and abs(form.value(nearest)) > abs(value):
            return nearest - 1
        return nearest

    def token(self, words: list[int]) -> str:
        value = sum(word << 32 * index for index, word in enumerate(words)) % (1 << self.bits)
        is_negative = bool(value >> (self.bits - 1))
        if not self.is_float:
            return str(value - (1 << self.bits) if self.is_signed and is_negative else value)
        form = _FLOATS[self.bits]
        number = form.value(value)
        if not math.isfinite(number):
            payload = (value % (1 << form.fraction)) << (_DOUBLE_FRACTION - form.fraction)
            return f"{'-' if is_negative else ''}0x1.{payload:013x}p+{form.infinite_exponent}"
        if self.bits == 16:
            return number.hex()
        return f"{number:.17g}" if self.bits == 64 else f"{number:.9g}"  # enough digits to read back alike


def _integer(token: str) -> int:
    return int(token, 8 if re.fullmatch(r"-?0\d+", token) else 0)


def _string(words: list[int]) -> bytes:
    return struct.pack(f"<{len(words)}I", *words).partition(b"\0")[0]


class _Context:
    """What earlier instructions decide about the operands of later ones."""

    def __init__(self) -> None:
        self._numbers: dict[int, _Number] = {}  # of a type, and of each value of that type
        self._sets: dict[int, str] = {}

    def note(self, entry: _Spelling, words: list[int]) -> None:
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

    def entries(self, kind: str, words: list[int], key: int | str) -> list[_Spelling]:
        """Those that a word or a token stands for. A mask has several."""
        table = _table()
        if kind == "o":  # it is spelled without "Op", and has no type or result of its own
            entry = table.sets[""][key if isinstance(key, int) else f"Op{key}"]
            return [_Spelling(entry.number, entry.pattern[2:], entry.name[2:])]
        if kind == "x":
            _result_type, _result, imported, *_ = words
            return [_extended(self._sets[imported], key)]
        keys: Sequence[int | str] = [key]
        if kind in table.masks and key:
            keys = key.split("|") if isinstance(key, str) else bits_of(key)
        return sorted(table.enumerations[kind][bit] for bit in keys)


def _extended(set_name: str, key: int | str) -> _Spelling:
    sets, without_version = _table().sets, set_name.rpartition(".")[0] or set_name
    known = sets.get(set_name) or sets.get(without_version, {})
    key = int(key) if str(key).isdecimal() else key
    entry = known[key] if key in known or isinstance(key, str) else _Spelling(key, [], str(key))
    return entry._replace(pattern=["i*"]) if set_name.startswith("NonSemantic.") else entry


class _Pattern:
    """The kinds of the operands that are still to come."""

    def __init__(self, kinds: list[str]) -> None:
        self._pending = kinds[::-1]

    def next(self) -> str:
        kind = self._pending[-1] if self._pending[-1][-1] == "*" else self._pending.pop()
        first, *rest = kind.rstrip("?*").split("+")
        self._pending += rest
        return first

    def bring(self, entries: list[_Spelling]) -> None:
        self._pending += [kind for entry in entries for kind in entry.pattern][::-1]


class Assembled(NamedTuple):
    binary: bytes
    names: dict[tuple[int, str], str]  # how the text spelled each id, by its number and its opcode


def is_binary(data: bytes) -> bool:
    return _MAGIC in (int.from_bytes(data[:4], "little"), int.from_bytes(data[:4], "big"))


def assemble(data: bytes) -> Assembled:
    """Ids that are numbers keep them, as under spirv-as --preserve-numeric-ids."""
    text = Text(Source(data))
    ids, context = _numbered(text.instructions), _Context()
    major, minor = text.version
    words = [_MAGIC, major << 16 | minor << 8, 0, max(ids.values(), default=0) + 1, 0]
    for instruction in text.instructions:
        try:
            entry = _table().sets[""][instruction.op]
            own = _encoded(entry, _in_word_order(instruction), ids, context)
            context.note(entry, own)
        except (LookupError, ValueError, OverflowError):
            cause = f"cannot make a binary of this {clipped(instruction.op)}; assemble the module with spirv-as first"
            raise text.error(cause, instruction) from None
        if len(own) >= MOST_WORDS:
            raise text.error(
                f"a binary cannot hold an instruction of more than {MOST_WORDS} words", instruction
            )
        words += [(len(own) + 1) << 16 | entry.number, *own]
    names = {
        (ids[instruction.result], instruction.op): instruction.result
        for instruction in text.instructions
        if instruction.result
    }
    return Assembled(struct.pack(f"<{len(words)}I", *(word % _WORD for word in words)), names)


def _numbered(instructions: Sequence[Instruction]) -> dict[str, int]:
    """Any other id gets the lowest free number, in the order in which they are first mentioned."""
    tokens = chain.from_iterable(map(_in_word_order, instructions))
    mentioned = dict.fromkeys(token for token in tokens if token.startswith("%"))
    ids = {
        name: int(name[1:])
        for name in mentioned
        if _NUMBERED.fullmatch(name) and int(name[1:]) <= _LARGEST_ID
    }
    taken = set(ids.values())
    unused = (number for number in count(1) if number not in taken)
    return ids | {name: next(unused) for name in mentioned if name not in ids}


class Encoder:
    """Gives the operands of a text's instructions as a binary has them, but leaves ids their names."""

    def __init__(self, instructions: Sequence[Instruction]) -> None:
        self._names = list(ids_in(instructions) | {instruction.result or "" for instruction in instructions})
        # No word is as large as these numbers, so `operands` can tell an id from a literal.
        self._ids, self._context = {name: _WORD + at for at, name in enumerate(self._names)}, _Context()
        for instruction in instructions:
            if instruction.op in _GIVE_CONTEXT and (words := self._words(instruction)):
                self._context.note(_table().sets[""][instruction.op], words)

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
        has_type = entry is not None and entry.pattern[0] == "t"
        tokens.insert(1 if has_type else 0, instruction.result)
    return tokens


def _encoded(entry: _Spelling, tokens: list[str], ids: Mapping[str, int], context: _Context) -> list[int]:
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
            words.append(sum({bit.number for bit in entries}))
    return words


def disassemble(data: bytes, names: Mapping[tuple[int, str], str] | None = None) -> bytes:
    """`names` are those of an earlier version. An id keeps its name if it still has the same opcode."""
    binary = Binary(data)
    spelled: dict[int, str] = {}
    for instruction in binary.instructions:
        number = int((instruction.result or "%0")[1:])
        if names and (number, instruction.op) in names:
            spelled[number] = names[number, instruction.op]
    lines, context = ["; SPIR-V", "; Version: {}.{}".format(*binary.version)], _Context()
    for instruction in binary.instructions:
        entry = _table().sets[""].get(instruction.op)
        if entry is None:
            raise InputError(f"cannot spell {instruction.op} as text", instruction.index + 1)
        _, *own = binary.words(instruction)
        tokens = list(_decoded(entry, own, spelled, context))
        context.note(entry, own)
        result = f"{tokens.pop(entry.pattern.index('r'))} = " if instruction.result else ""
        lines.append(result.rjust(ALIGNED_COLUMN) + " ".join([entry.name, *tokens]))
    return "".join(f"{line}\n" for line in lines).encode()


def _decoded(
    entry: _Spelling, words: list[int], names: Mapping[int, str], context: _Context
) -> Iterator[str]:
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
                yield "|".join(bit.name for bit in entries)
            at += size
    except (LookupError, ValueError):
        yield from (f"!{word}" for word in words[at:])
