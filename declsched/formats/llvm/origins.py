"""Follows `!dbg` attachments to the line of the program that was compiled."""

from __future__ import annotations

import re
from functools import cached_property

from declsched.support.text import SourceLine

_NODE = re.compile(r"^[ \t]*(!\d++)[ \t]*=[ \t]*(?:distinct[ \t]++)?!DI\w++\(([^\r\n]*+)", re.MULTILINE)
_FIELD = re.compile(r'(\w++):\s*+("[^"]*+"|[!\w]++)')
_ATTACHED = re.compile(r"!dbg\s++(!\d++|!DILocation\(.*)|#dbg_\w++\(.*,\s*+(!\d++)\s*+\)")
_ESCAPE = re.compile(rb"\\([0-9A-Fa-f]{2}|\\)")
_MOST_STEPS = 100  # from a location to its file; metadata may form a ring


class Origins:
    def __init__(self, text: str) -> None:
        self._text = text

    @cached_property
    def _nodes(self) -> dict[str, str]:
        return dict(_NODE.findall(self._text.replace("\r", "\n")))

    def _fields(self, node: str) -> dict[str, str]:
        return dict(_FIELD.findall(self._nodes.get(node, node)))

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
    data = quoted[1:-1].encode(errors="replace")
    data = _ESCAPE.sub(lambda found: b"\\" if found[1] == b"\\" else bytes([int(found[1], 16)]), data)
    return data.decode(errors="replace")
