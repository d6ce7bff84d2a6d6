"""The spelling of a format that has each instruction on one line, with its flags before its opcode or in the model."""

from __future__ import annotations

from collections.abc import Callable

from declsched.ir.model import Function, Ref
from declsched.ir.spelling import Qualifier
from declsched.support.text import Place, clipped

LONGEST_QUOTE = 90


class LineSpelling:
    def __init__(self, function: Function, locate: Callable[[Ref], Place | None]) -> None:
        self._function, self._locate = function, locate

    def excerpt(self, ref: Ref) -> str:
        place = self._locate(ref)
        return place.excerpt if place else ""

    def quote(self, ref: Ref) -> str | None:
        """A JSON object is no instruction to read."""
        text = self.excerpt(ref)
        return None if text.startswith("{") else clipped(text, LONGEST_QUOTE)

    def qualifiers(self, ref: Ref) -> list[Qualifier]:
        if ref.kind != "node":
            return []
        node = self._function.nodes[ref.number]
        leading, opcode, _ = (self.quote(ref) or "").partition(f" {node.op}")
        words = leading.partition("=")[2].split() if opcode and node.op else []
        words += [node.op, *(node.details.flags if node.details else ())]
        return [Qualifier(word, frozenset({word})) for word in words if word]
