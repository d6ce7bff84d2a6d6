"""What JSON and .sched files have in common."""

from __future__ import annotations

from collections.abc import Sequence

from declsched.formats.document import Document, Expression
from declsched.formats.problem.expressions import read_expression, with_node
from declsched.formats.problem.records import FunctionReader
from declsched.support.text import Source


class ProblemDocument(Document):
    def __init__(self, source: Source, readers: list[FunctionReader]) -> None:
        self._source, self._readers = source, readers
        self.functions = [reader.function for reader in readers]

    def lines(self) -> list[str]:
        return self._source.lines()

    def expression(self, function: int, text: str, used_in: Sequence[int]) -> Expression:
        return read_expression(self._readers[function], text, used_in)

    def insert(self, function: int, expression: Expression, block: int) -> bytes:
        return self.write({function: with_node(self.functions[function], expression, block)})
