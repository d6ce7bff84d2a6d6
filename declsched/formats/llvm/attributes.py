"""What each attribute is for, and a quick reading of those that a call has.

An attribute that no table here lists has to stay as it is: `compare` requires it on both sides, and `solve` never
drops it.
"""

from __future__ import annotations

import re
from typing import NamedTuple

from declsched.formats.llvm.index import Kind, ModuleIndex
from declsched.formats.llvm.tokens import NAME, key_of

# ---- Of a parameter, an argument or a result ----

# The value is poison where one is broken.
POISON_ATTRIBUTES = frozenset("nonnull align range nofpclass".split())
# The program is undefined where one is broken. These say what the callee does with the value,
USAGE_ATTRIBUTES = frozenset(
    """noalias captures nocapture nofree readonly readnone writeonly returned initializes dead_on_unwind
    dead_on_return allocalign allocptr""".split()
)
# and these say what the memory that it points to is like at that moment.
MEMORY_ATTRIBUTES = frozenset("dereferenceable dereferenceable_or_null writable".split())
UB_ATTRIBUTES = USAGE_ATTRIBUTES | MEMORY_ATTRIBUTES | {"noundef"}

# ---- Of a function or a call ----

# The spellings of `memory(...)`, before and since LLVM 16.
MOD_REF_ATTRIBUTES = frozenset(
    "memory readnone readonly writeonly argmemonly inaccessiblememonly inaccessiblemem_or_argmemonly".split()
)
# True of every call that only computes.
TRUE_OF_ARITHMETIC = frozenset("nounwind willreturn nofree nosync norecurse nocallback mustprogress".split())
# The program is undefined where one is broken.
FUNCTION_CLAIMS = TRUE_OF_ARITHMETIC | frozenset(
    "noreturn speculatable allocsize allockind nodivergencesource nocreateundeforpoison".split()
)

_CALLEE = re.compile(rf'([%@]{NAME})(?=\()|"[^"]*+"')
_FUNCTION_NAME = re.compile(rf'(@{NAME})\s*(?=\()|"[^"]*+"')
_PARENTHESIS = re.compile(r'"[^"]*+"|[()]')
_TAIL = re.compile(r'(?:"[^"]*+"|\([^()]*+\)|[^"{\[,]|(?!))*+')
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


def _first_name(pattern: re.Pattern[str], code: str) -> re.Match[str] | None:
    return next((found for found in pattern.finditer(code) if found[1]), None)


class Signatures:
    """`verify` reads these for each call, so they are cut out with patterns and not parsed."""

    def __init__(self, index: ModuleIndex) -> None:
        self._index = index
        self._functions: dict[str, Signature] = {}
        self._groups: dict[str, list[str]] = {}

    def of_function(self, key: str) -> Signature:
        if key not in self._functions:
            is_function = self._index.kind(key) in (Kind.FUNCTION, Kind.DECLARATION)
            code = self._index.code(key) if is_function else ""
            name = _first_name(_FUNCTION_NAME, code)
            self._functions[key] = self._signature(code, name)[0] if name else _UNDECLARED
        return self._functions[key]

    def of_call(self, code: str) -> Call | None:
        """None for inline assembly, and for a callee that is a constant expression."""
        name = _first_name(_CALLEE, code)
        if name is None:
            return None
        key = key_of(name[1]) if name[1][0] == "@" else ""
        site, end = self._signature(code, name)
        return Call(key[1:], site, self.of_function(key), code.startswith("[", end))

    def _signature(self, code: str, name: re.Match[str]) -> tuple[Signature, int]:
        """Also where the attributes end."""
        depth, closing = 0, len(code)
        for found in _PARENTHESIS.finditer(code, name.end()):
            depth += (found[0] == "(") - (found[0] == ")")
            if depth == 0:
                closing = found.end()
                break
        tail = _TAIL.match(code, closing)
        assert tail is not None
        words = set[str]()
        for word in _WORD.findall(tail[0]):
            words.update(self._group(word) if word.startswith("#") else [word])
        words.discard("")
        return Signature(frozenset(words), code[: name.start()] + code[name.end() : closing]), tail.end()

    def _group(self, name: str) -> list[str]:
        if name not in self._groups:
            key = key_of(name)
            self._groups[name] = _WORD.findall(self._index.code(key)) if key in self._index else []
        return self._groups[name]
