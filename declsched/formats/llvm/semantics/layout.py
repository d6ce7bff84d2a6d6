"""LLVM's types, laid out as the module's data layout says."""

from __future__ import annotations

import re
from typing import NamedTuple

from declsched.formats.llvm.semantics.tokens import Attribute, NotUnderstood, Tokens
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
_SPECIFICATION = re.compile(r"([pifv])(\d{0,8}):(\d{1,8})(?::(\d{1,8}))?(?::(\d{1,8}))?(?::(\d{1,8}))?")
_WIDEST = 1 << 16  # bits of an integer
_TYPED = frozenset("byval sret byref inalloca preallocated elementtype".split())
UNSIZED = -1


class Layout(NamedTuple):
    type: Type
    align: int = 1
    stride: int = UNSIZED  # from one to the next in an array
    is_function: bool = False  # then `type` is that of its result
    is_variadic: bool = False


def _aligned(size: int, align: int) -> int:
    return -(-size // align) * align


def _power_of_two(size: int) -> int:
    return 1 << max(size - 1, 0).bit_length()


class Types:
    def __init__(self, data_layout: str, definitions: dict[str, str]) -> None:
        self._definitions = definitions
        self._known: dict[str, Layout] = {}
        self._aligns = {"i": {8: 1, 16: 2, 32: 4, 64: 4}, "f": {}, "v": {}}
        self._pointers = {0: (64, 8, 64)}  # bits, alignment, bits of an index
        self.is_big_endian = "E" in data_layout.split("-")
        for found in filter(None, map(_SPECIFICATION.fullmatch, data_layout.split("-"))):
            letter, key, first, second, _, index = found.groups()
            if letter == "p":
                self._pointers[int(key or 0)] = (
                    int(first),
                    max(int(second or first) // 8, 1),
                    int(index or first),
                )
            else:
                self._aligns[letter][int(key or 0)] = max(int(first) // 8, 1)

    def pointer(self, space: int = 0) -> Layout:
        bits, align, _ = self._pointers.get(space, self._pointers[0])
        return Layout(types.pointer(space, bits), align, _aligned(bits // 8, align))

    def has_plain_offsets(self, kind: Type) -> bool:
        """Whether an address is the sum of all its bits and an index."""
        if kind.kind is not Kind.POINTER or not isinstance(kind.name, int):
            return False
        return self._pointers.get(kind.name, self._pointers[0])[2] == kind.bits

    def read(self, tokens: Tokens) -> Layout:
        word = tokens.take()
        layout = self._known.get(word) or self._first(word, tokens)
        while (word := tokens.peek()) in ("*", "(", "addrspace"):
            if word == "(":
                layout = Layout(layout.type, is_function=True, is_variadic="..." in tokens.group()[-1:])
            else:
                layout = self.pointer(int(tokens.group()[0]) if tokens.take() == "addrspace" else 0)
                tokens.skip("*" if word == "addrspace" else " ")
        return layout

    def attributes(self, tokens: Tokens) -> list[Attribute]:
        found = []
        while tokens.is_at_attribute():
            name = tokens.take()
            if name in ("align", "cc") and tokens.peek() != "(":
                found.append(Attribute(name, (tokens.take(),)))
            elif name in _TYPED and tokens.skip("("):
                found.append(Attribute(name, (self.read(tokens),)))
                tokens.expect(")")
            elif name[0] == '"':
                found.append(Attribute(name, (tokens.take(),) if tokens.skip("=") else ()))
            else:
                found.append(Attribute(name, tuple(tokens.group()) if tokens.peek() == "(" else ()))
        return found

    def _first(self, word: str, tokens: Tokens) -> Layout:
        if word == "{" or (word == "<" and tokens.skip("{")):
            return self._struct(tokens, is_packed=word == "<")
        if word in ("[", "<"):
            return self._sequence(tokens, word)
        if word == "target":
            return Layout(types.opaque(tuple(tokens.group())))
        if word[0] == "%":
            # With typed pointers a struct may name itself, but only behind a star.
            self._known[word] = Layout(types.opaque(word))
            if self._definitions[word] != "opaque":
                self._known[word] = self.read(Tokens(self._definitions[word]))
        else:
            self._known[word] = self._scalar(word)
        return self._known[word]

    def _scalar(self, word: str) -> Layout:
        if word == "ptr":
            return self.pointer()
        if word in _FLOATS:
            kind = types.floating(_FLOATS[word], word if word[0] in "bxp" else "")
            align = self._aligns["f"].get(kind.bits, _power_of_two(kind.size))
        elif word[0] == "i" and 0 < int(word[1:]) <= _WIDEST:
            kind, listed = types.integer(int(word[1:])), self._aligns["i"]
            align = listed[min((bits for bits in listed if bits >= kind.bits), default=max(listed))]
        elif word in ("void", "token", "metadata", "label") or word.startswith("x86_"):
            return Layout(types.VOID if word == "void" else types.opaque(word))
        else:
            raise NotUnderstood
        return Layout(kind, align, _aligned(kind.size, align))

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
        return Layout(kind, align, UNSIZED if any(each.stride == UNSIZED for each in members) else kind.size)

    def _sequence(self, tokens: Tokens, opener: str) -> Layout:
        is_scalable = tokens.skip("vscale") and tokens.skip("x")
        count = tokens.number()
        tokens.expect("x")
        element = self.read(tokens)
        tokens.expect("]" if opener == "[" else ">")
        if is_scalable:
            raise NotUnderstood
        if opener == "[":
            kind = types.array(element.type, count, max(element.stride, 0))
            return Layout(kind, element.align, UNSIZED if element.stride == UNSIZED else kind.size)
        if not 0 < count <= _WIDEST:
            raise NotUnderstood
        size = (element.type.bits * count + 7) // 8
        align = self._aligns["v"].get(element.type.bits * count, _power_of_two(size))
        return Layout(types.vector(element.type, count), align, _aligned(size, align))
