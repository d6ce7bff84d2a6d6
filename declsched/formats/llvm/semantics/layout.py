"""LLVM's types, laid out as the module's data layout says.

The layout string overrides LLVM's default alignments. A type is parsed by recursive descent into a `Layout`: the
model's type, with its alignment and its stride. A named type is read when it is first met, and a typed pointer is a
plain pointer.
"""

from __future__ import annotations

import re
from typing import NamedTuple

from declsched.formats.llvm import ignored
from declsched.formats.llvm.index import DATA_LAYOUT, ModuleIndex
from declsched.formats.llvm.tokens import FAILURES, Attribute, NotUnderstood, Tokens, key_of
from declsched.ir import types as types
from declsched.ir.types import Kind, Type

_FLOATS = {
    "half": 16,
    "bfloat": 16,
    "float": 32,
    "double": 64,
    "x86_fp80": 80,
    "fp128": 128,
    "ppc_fp128": 128,
}
_SPECIFICATION = re.compile(r"([pifva])[ue]*(\d{0,8})(?:\(\w+\))?((?::\d{1,8})+)")
# Endianness, the stack, other address spaces, mangling, native widths and function pointers change no type.
_OTHER_SPECIFICATION = re.compile(r"[eE]?|[SAGP]\d+|m:.|(?:n|ni|s|F[in])[\d:]+")
_TYPED = frozenset("byval sret byref inalloca preallocated elementtype".split())
_FOLLOWED_BY_A_WORD = frozenset("align cc section partition gc".split())
WIDEST = 1 << 16  # bits of an integer, or lanes of a vector
UNSIZED = -1


class Layout(NamedTuple):
    type: Type  # for the type of a function, that of its result
    align: int = 1
    stride: int = UNSIZED  # from one to the next in an array
    preferred_align: int = 1  # what a slot or a variable gets that states none
    has_packed_bits: bool = False  # it holds a vector whose lanes are no whole bytes
    fixed_parameters: int | None = None  # of a variadic function


class _Alignment(NamedTuple):
    abi: int
    preferred: int


class _PointerLayout(NamedTuple):
    bits: int
    alignment: _Alignment
    index_bits: int


def _alignment(abi: int, preferred: int = 0) -> _Alignment:
    """Of bits."""
    return _Alignment(max(abi // 8, 1), max(max(abi, preferred) // 8, 1))


def _natural(size: int) -> _Alignment:
    return _alignment(8 << max(size - 1, 0).bit_length())


def _sized(kind: Type, size: int, alignment: _Alignment) -> Layout:
    return Layout(kind, alignment.abi, _aligned(size, alignment.abi), alignment.preferred)


def _aligned(size: int, align: int) -> int:
    return -(-size // align) * align


class Types:
    def __init__(self, index: ModuleIndex) -> None:
        """Raises NotUnderstood for a data layout with an unknown part."""
        self._index = index
        self._known: dict[str, Layout] = {}
        integers = {bits: _alignment(bits) for bits in (1, 8, 16, 32)} | {64: _alignment(32, 64)}
        self._alignments = {"i": integers, "f": {}, "v": {}, "a": {0: _alignment(0, 64)}}
        self._pointers = {0: _PointerLayout(64, _alignment(64), 64)}
        stated = index.code(DATA_LAYOUT).split('"')[-2] if DATA_LAYOUT in index else ""
        self.is_big_endian, self.program_space = False, 0
        for specification in stated.split("-"):
            self._specify(specification)

    def _specify(self, specification: str) -> None:
        if found := _SPECIFICATION.fullmatch(specification):
            letter, key, numbers = (
                found[1],
                int(found[2] or 0),
                [int(word) for word in found[3].split(":")[1:]],
            )
            if letter == "p":
                bits, abi, preferred, index_bits, *_ = *numbers, 0, 0, 0
                self._pointers[key] = _PointerLayout(
                    bits, _alignment(abi or bits, preferred), index_bits or bits
                )
            else:
                self._alignments[letter][key] = _alignment(numbers[0], numbers[-1])
        elif not _OTHER_SPECIFICATION.fullmatch(specification):
            raise NotUnderstood
        elif specification in ("e", "E"):
            self.is_big_endian = specification == "E"
        elif specification.startswith("P"):
            self.program_space = int(specification[1:])

    def pointer(self, space: int = 0) -> Layout:
        bits, alignment, _ = self._pointers.get(space, self._pointers[0])
        return _sized(types.pointer(space, bits), bits // 8, alignment)

    def has_plain_offsets(self, kind: Type) -> bool:
        """Whether an address is the sum of all its bits and an index."""
        if kind.kind is not Kind.POINTER or not isinstance(kind.name, int):
            return False
        return self._pointers.get(kind.name, self._pointers[0]).index_bits == kind.bits

    def read(self, tokens: Tokens) -> Layout:
        word = tokens.take()
        layout = self._known.get(word) or self._first(word, tokens)
        while (word := tokens.peek()) in ("*", "(", "addrspace"):
            tokens.take()
            if word == "(":
                *fixed, last = tokens.items(closer=")")
                tokens.expect(")")
                layout = Layout(layout.type, fixed_parameters=len(fixed) if last == ["..."] else None)
            elif word == "addrspace":
                layout = self.pointer(int(tokens.group()[0]))
                tokens.skip("*")
            else:
                layout = self.pointer()
        return layout

    def attributes(self, tokens: Tokens) -> list[Attribute]:
        """Those that come next, but for hints."""
        found = []
        while tokens.is_at_attribute():
            name = tokens.take()
            if name in _TYPED and tokens.skip("("):
                found.append(Attribute(name, (self.read(tokens),)))
                tokens.expect(")")
            elif tokens.peek() == "(":
                found.append(Attribute(name, tuple(tokens.group())))
            elif tokens.skip("=") or name in _FOLLOWED_BY_A_WORD:
                found.append(Attribute(name, (tokens.take(),)))
            elif name not in ignored.ATTRIBUTES:
                found.append(Attribute(name))
        return found

    def _first(self, word: str, tokens: Tokens) -> Layout:
        if word == "{" or (word == "<" and tokens.skip("{")):
            return self._struct(tokens, is_packed=word == "<")
        if word in ("[", "<"):
            return self._sequence(tokens, word)
        if word == "target":
            words = tuple(tokens.group())
            parts = (self.read(Tokens(part)).type if part[0] == "%" else part for part in words)
            return Layout(types.opaque(tuple(parts)))
        if word[0] == "%":
            # With typed pointers a struct may name itself, but only behind a star.
            code, self._known[word] = self._index.code(key_of(word)), Layout(types.opaque(key_of(word)))
            try:
                if code != "opaque":
                    self._known[word] = self.read(Tokens(code))
            except FAILURES:
                del self._known[word]
                raise
        else:
            self._known[word] = self._scalar(word)
        return self._known[word]

    def _scalar(self, word: str) -> Layout:
        if word == "ptr":
            return self.pointer()
        if word in _FLOATS:
            kind = types.floating(_FLOATS[word], word if word[0] in "bxp" else "")
            alignment = self._alignments["f"].get(kind.bits, _natural(kind.size))
        elif word[0] == "i" and 0 < int(word[1:]) <= WIDEST:
            kind, listed = types.integer(int(word[1:])), self._alignments["i"]
            alignment = listed[min((bits for bits in listed if bits >= kind.bits), default=max(listed))]
        elif word in ("void", "token", "metadata", "label", "x86_mmx", "x86_amx"):
            return Layout(types.VOID if word == "void" else types.opaque(word))
        else:
            raise NotUnderstood
        return _sized(kind, kind.size, alignment)

    def _struct(self, tokens: Tokens, is_packed: bool) -> Layout:
        members: list[Layout] = []
        while not tokens.skip("}"):
            members.append(self.read(tokens))
            tokens.skip(",")
        if is_packed:
            tokens.expect(">")
        offsets, size = [], 0
        for member in members:
            offsets.append(size if is_packed else _aligned(size, member.align))
            size = offsets[-1] + max(member.stride, 0)
        align = 1 if is_packed else max((member.align for member in members), default=1)
        kind = types.struct([member.type for member in members], offsets, _aligned(size, align))
        least = self._alignments["a"][0]
        alignment = _Alignment(1 if is_packed else max(align, least.abi), max(align, least.preferred))
        layout = _sized(kind, kind.size, alignment)
        return layout._replace(
            stride=UNSIZED if any(member.stride == UNSIZED for member in members) else layout.stride,
            has_packed_bits=any(member.has_packed_bits for member in members),
        )

    def _sequence(self, tokens: Tokens, opener: str) -> Layout:
        count = tokens.number()  # a scalable vector fails here
        tokens.expect("x")
        element = self.read(tokens)
        tokens.expect("]" if opener == "[" else ">")
        if opener == "[":
            kind = types.array(element.type, count, max(element.stride, 0))
            return element._replace(type=kind, stride=UNSIZED if element.stride == UNSIZED else kind.size)
        if not 0 < count <= WIDEST:
            raise NotUnderstood
        bits = element.type.bits * count
        size = (bits + 7) // 8
        layout = _sized(
            types.vector(element.type, count), size, self._alignments["v"].get(bits, _natural(size))
        )
        return layout._replace(has_packed_bits=element.type.bits % 8 != 0)
