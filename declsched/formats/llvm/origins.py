"""Follows `!dbg` attachments to the line of the program that was compiled."""

from __future__ import annotations

import re

from declsched.formats.llvm.index import ModuleIndex
from declsched.formats.llvm.tokens import unescaped
from declsched.support.text import SourceLine

_FIELD = re.compile(r'(\w++):\s*+("[^"]*+"|[!\w]++)')
_ATTACHED = re.compile(r"!dbg\s++(!\d++|!DILocation\(.*)|#dbg_\w++\(.*,\s*+(!\d++)\s*+\)")
_MOST_STEPS = 100  # from a location to its file; metadata may form a ring


class Origins:
    def __init__(self, index: ModuleIndex) -> None:
        self._index = index

    def _fields(self, node: str) -> dict[str, str]:
        """Of a node's number, or of a node that is spelled out."""
        return dict(_FIELD.findall(self._index.value(node) if self._index.is_debug_node(node) else node))

    def of(self, code: str) -> SourceLine | None:
        """For an instruction or a function's header. Inlined code has the line where it was written."""
        found = _ATTACHED.search(code) if "dbg" in code else None
        if found is None:
            return None
        scope = location = self._fields(found[1] or found[2])
        for _ in range(_MOST_STEPS):
            if "filename" not in scope:
                scope = self._fields(scope.get("file") or scope.get("scope", ""))
        line, column = (_number(location.get(field, "")) for field in ("line", "column"))
        name = _string(scope.get("filename", ""))
        if not line or not name:  # line 0 marks code that comes from no one line
            return None
        embedded = _string(scope.get("source", "")).split("\n")
        return SourceLine(name, line, column or None, "".join(embedded[line - 1 : line]).strip())


def _number(text: str) -> int:
    return int(text) if text.isdecimal() and len(text) < 11 else 0


def _string(quoted: str) -> str:
    return unescaped(quoted[1:-1]).decode(errors="replace")
