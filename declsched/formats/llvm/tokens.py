"""The words of LLVM IR: names, comments, and a cursor over one instruction or definition.

One regular expression cuts the text into words, and the parsers of semantics/ descend over them with `Tokens`. They do
not check each step: a form that they do not expect raises one of `FAILURES`, which their callers catch.
"""

from __future__ import annotations

import re
from collections.abc import Hashable
from typing import NamedTuple

NAME = r'(?:[-\w$.]++|"[^"]*+")'
_COMMENT = re.compile(r'("[^"\n]*+")|;.*')
_NEEDLESS_QUOTES = re.compile(r'(?<=^.)"([-a-zA-Z$._][-\w$.]*)"$')
_NUMBER_SPELLED_ODDLY = re.compile(r"(?<=^.)[ \t0]+(?=\d+$)")
_ESCAPE = re.compile(rb"\\([0-9a-fA-F]{2}|\\)")
_LONGEST_NUMBER = 10  # digits
_TOKEN = re.compile(rf'[%@$]{NAME}|[c!]?"[^"]*+"|[!#]?[-+\w.$]++|\S')
_OPENERS, _CLOSERS = frozenset("([{<"), frozenset(")]}>")
_TYPE_WORD = re.compile(
    r"i\d+|ptr|void|half|bfloat|float|double|fp128|x86_(?:fp80|mmx|amx)|ppc_fp128|token|metadata|label|target"
)
_VALUE_WORDS = frozenset(
    """true false null none undef poison zeroinitializer splat asm blockaddress dso_local_equivalent no_cfi ptrauth
    getelementptr bitcast inttoptr ptrtoint ptrtoaddr addrspacecast trunc zext sext add sub mul shl lshr ashr and or
    xor icmp fcmp select udiv sdiv urem srem fneg fadd fsub fmul fdiv fptoui fptosi uitofp sitofp fpext fptrunc
    extractelement insertelement shufflevector to""".split()
)
END = ""


def key_of(name: str) -> str:
    """The usual spelling of a name with its sigil: `@"f"` is `@f`, and `!07` is `!7`."""
    if '"' in name:
        return _NEEDLESS_QUOTES.sub(r"\1", name)
    return _NUMBER_SPELLED_ODDLY.sub("", name) if name[1:2] in " \t0" else name


def is_number(name: str | None) -> bool:
    """Whether a value, a block or a definition is unnamed, as `%7` is."""
    return name is not None and name[1:].isdecimal() and len(name[1:]) <= _LONGEST_NUMBER


def without_comments(text: str) -> str:
    return _COMMENT.sub(lambda found: found[1] or "", text) if ";" in text else text


def unescaped(string: str) -> bytes:
    """Of what stands between the quotes."""

    def byte(found: re.Match[bytes]) -> bytes:
        return b"\\" if found[1] == b"\\" else bytes([int(found[1], 16)])

    return _ESCAPE.sub(byte, string.encode(errors="surrogateescape"))


class NotUnderstood(Exception):
    """The text has a form that this reader gives no meaning."""


# How reading fails on a form that it does not expect.
FAILURES = (
    NotUnderstood,
    LookupError,
    ValueError,
    OverflowError,
    RecursionError,
    AttributeError,
    StopIteration,
)


class Attribute(NamedTuple):
    name: str
    words: tuple[Hashable, ...] = ()  # between its parentheses

    @property
    def number(self) -> int:
        (word,) = self.words
        return int(str(word))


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
        if self.words[self.at] != word:
            raise NotUnderstood
        self.at += word != END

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

    def label(self) -> str:
        """Gives the block's name."""
        self.expect("label")
        return self.take()

    def rest(self) -> list[str]:
        """Takes all that is left."""
        start, self.at = self.at, len(self.words) - 1
        return self.words[start:-1]

    def items(self, closer: str = END) -> list[list[str]]:
        """Takes all up to `closer`, cut at each comma that is in no bracket."""
        found, depth = list[list[str]]([[]]), 0
        while (word := self.words[self.at]) != END and (depth or word != closer):
            self.at += 1
            depth += (word in _OPENERS) - (word in _CLOSERS)
            if word == "," and depth == 0:
                found.append([])
            else:
                found[-1].append(word)
        return found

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
