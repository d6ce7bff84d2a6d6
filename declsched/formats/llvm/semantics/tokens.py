"""A cursor over the words of one instruction or definition, and the attributes among them."""

from __future__ import annotations

import re
from collections.abc import Hashable
from typing import NamedTuple

from declsched.formats.llvm.text import NAME

_TOKEN = re.compile(rf'[%@]{NAME}|[c!]?"[^"]*+"|[!#]?[-+\w.$]++|\S')
_OPENERS, _CLOSERS = frozenset("([{<"), frozenset(")]}>")
_TYPE_WORD = re.compile(
    r"i\d+|ptr|void|half|bfloat|float|double|fp128|x86_\w+(?<!cc)|ppc_fp128|token|metadata|label|target"
)
_VALUE_WORDS = frozenset(
    """true false null none undef poison zeroinitializer splat asm blockaddress dso_local_equivalent no_cfi ptrauth
    getelementptr bitcast inttoptr ptrtoint ptrtoaddr addrspacecast trunc zext sext add sub mul shl lshr ashr and or
    xor icmp fcmp select udiv sdiv urem srem fneg fadd fsub fmul fdiv fptoui fptosi uitofp sitofp fpext fptrunc
    extractelement insertelement shufflevector to""".split()
)
END = ""


class NotUnderstood(Exception):
    """The text has a form that this reader gives no meaning."""


class Attribute(NamedTuple):
    name: str
    words: tuple[Hashable, ...] = ()  # between its parentheses


class Tokens:
    __slots__ = ("at", "words")

    def __init__(self, text: str) -> None:
        self.words, self.at = [*_TOKEN.findall(text), END], 0

    def peek(self) -> str:
        return self.words[self.at]

    def take(self) -> str:
        word = self.words[self.at]
        if word == END:
            raise NotUnderstood
        self.at += 1
        return word

    def skip(self, word: str) -> bool:
        if self.words[self.at] != word:
            return False
        self.at += 1
        return True

    def expect(self, word: str) -> None:
        if not self.skip(word):
            raise NotUnderstood

    def number(self) -> int:
        return int(self.take())

    def group(self) -> list[str]:
        """What stands between the bracket that comes next and its partner."""
        start, depth = self.at, 0
        while True:
            word = self.take()
            depth += (word in _OPENERS) - (word in _CLOSERS)
            if depth <= 0:
                return self.words[start + 1 : self.at - 1]

    def among(self, words: frozenset[str]) -> list[str]:
        start = self.at
        while self.words[self.at] in words:
            self.at += 1
        return self.words[start : self.at]

    def is_at_type(self) -> bool:
        word = self.words[self.at]
        return word != END and (word[0] in "%[{<" or _TYPE_WORD.fullmatch(word) is not None)

    def is_at_attribute(self) -> bool:
        word = self.words[self.at]
        if word == END or word in _VALUE_WORDS or word.startswith(('c"', "u0x", "s0x")):
            return False
        return word[0] in '#"' or (word[0].isalpha() and not _TYPE_WORD.fullmatch(word))
