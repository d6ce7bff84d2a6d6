"""The attributes of functions and of calls, with their groups spelled out."""

from __future__ import annotations

import re
from functools import cached_property
from typing import NamedTuple

from declsched.formats.llvm.text import NAME

_GROUP = re.compile(
    r"(?:^|(?<=\r))[ \t]*attributes\s+(#\d+)\s*=\s*\{((?:\"[^\"]*+\"|[^\"}]|(?!))*+)\}", re.MULTILINE
)
_FUNCTION = re.compile(rf"(?:^|(?<=\r))[ \t]*(?:declare|define)\s([^@;]*+)@({NAME})\s*(?=\()", re.MULTILINE)
_CALLEE = re.compile(rf'([%@]{NAME})(?=\()|"[^"]*+"')
_PARENTHESIS = re.compile(r'"[^"]*+"|;[^\r\n]*+|[()]')
_TAIL = re.compile(r'(?:"[^"]*+"|\([^()]*+\)|[^"\r\n;{\[,]|(?!))*+')
_WORD = re.compile(rf'"[^"]*+"|[%@!]{NAME}|(#\d+|[a-z_]+(?:\([^()]*\))?)')


class Signature(NamedTuple):
    """What a declaration, a definition's first line or a call says."""

    attributes: frozenset[str]  # of the function, such as "nounwind" or "memory(argmem: read)"
    values: str  # the text of its result and its parameters, with their attributes


_UNDECLARED = Signature(frozenset(), "")


class Call(NamedTuple):
    callee: str  # without the @; empty unless the call is direct
    site: Signature
    declared: Signature
    has_bundles: bool

    @property
    def attributes(self) -> frozenset[str]:
        return self.site.attributes | self.declared.attributes


class Attributes:
    def __init__(self, text: str) -> None:
        self._text = text
        self._signatures: dict[str, Signature] = {}

    @cached_property
    def _groups(self) -> dict[str, list[str]]:
        return {name: _WORD.findall(listed) for name, listed in _GROUP.findall(self._text)}

    @cached_property
    def _headers(self) -> dict[str, re.Match[str]]:
        return {found[2].strip('"'): found for found in _FUNCTION.finditer(self._text)}

    def of_function(self, name: str) -> Signature:
        if name not in self._signatures and (header := self._headers.get(name)):
            self._signatures[name] = self._signature(self._text, header[1], header.end())[0]
        return self._signatures.get(name, _UNDECLARED)

    def of_call(self, code: str) -> Call | None:
        """None for inline assembly, and for a callee that is a constant expression."""
        found = next((each for each in _CALLEE.finditer(code) if each[1]), None)
        if found is None:
            return None
        callee = found[1][1:].strip('"') if found[1][0] == "@" else ""
        site, end = self._signature(code, code[: found.start()], found.end())
        return Call(callee, site, self.of_function(callee), code.startswith("[", end))

    def _signature(self, text: str, result: str, opening: int) -> tuple[Signature, int]:
        """Also where the attributes end."""
        depth, closing = 0, len(text)
        for found in _PARENTHESIS.finditer(text, opening):
            depth += (found[0] == "(") - (found[0] == ")")
            if depth == 0:
                closing = found.end()
                break
        tail = _TAIL.match(text, closing)
        assert tail is not None
        words = (word for each in _WORD.findall(tail[0]) for word in self._groups.get(each, [each]))
        return Signature(frozenset(filter(None, words)), result + text[opening:closing]), tail.end()
