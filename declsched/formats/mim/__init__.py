"""Thorin 2 and Mim programs. There is no type checking: only names and control flow are read."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from declsched.formats.document import Document, Expression
from declsched.formats.mim.copies import with_copies
from declsched.formats.mim.expressions import insert, read_expression
from declsched.formats.mim.functions import MimModel, groups
from declsched.formats.mim.parser import ParsedProgram
from declsched.formats.mim.syntax import Binding, Body, NameUse
from declsched.formats.mim.writer import rewrite
from declsched.ir.model import ENTRY, Function, Ref
from declsched.support.text import Place, Source


class MimDocument(Document):
    format = "mim"

    def __init__(self, source: Source) -> None:
        self._source, self._program = source, ParsedProgram(source)
        self._models = [MimModel(self._program, bodies) for bodies in groups(self._program)]
        outside = MimModel(self._program, [self._program.top])
        if outside.function.nodes:
            self._models.append(outside)
        self.functions = [model.function for model in self._models]

    def locate(self, function: int, ref: Ref) -> Place | None:
        model = self._models[function]
        if ref.kind != "node":
            token = model.bodies[ref.number if ref.kind == "block" else ENTRY].start
        elif ref.number >= len(model.sources):
            return None
        elif isinstance(source := model.sources[ref.number], Binding | NameUse):
            token = source.token
        else:
            token = source.final.start if isinstance(source, Body) else source.start
        return self._source.place(self._program.tokens[token].start)

    def node_texts(self, function: int) -> Sequence[str | None]:
        texts: list[str | None] = []
        for source in self._models[function].sources:
            if isinstance(source, Binding | NameUse):
                texts.append(None)
            else:
                texts.append(
                    self._spelled(
                        source.final if isinstance(source, Body) else range(source.start, source.end)
                    )
                )
        return texts

    def _spelled(self, span: range) -> str:
        """Without comments, and with one space wherever the file has a gap."""
        words, end = [], None
        for token in self._program.tokens[span.start : span.stop]:
            words.append(token.text if end in (None, token.start) else f" {token.text}")
            end = token.start + len(token.text)
        return "".join(words)

    def lines(self) -> list[str]:
        return self._source.lines()

    def expression(self, function: int, text: str, used_in: Sequence[int]) -> Expression:
        return read_expression(self._program, self._models[function], text, used_in)

    def insert(self, function: int, expression: Expression, block: int) -> bytes:
        return self._source.encode(insert(self._program, self._models[function], expression, block))

    def as_written(self, results: Mapping[int, Function]) -> list[Function]:
        written = MimDocument(Source(self.write(results))).functions if results else []
        return [
            function for function in written if function.name in {result.name for result in results.values()}
        ]

    def write(self, results: Mapping[int, Function]) -> bytes:
        outside = [self._program.top]  # nothing moves there
        changes = [
            (self._models[at], result) for at, result in results.items() if self._models[at].bodies != outside
        ]
        return self._source.encode(
            rewrite(*with_copies(self._program, changes)) if changes else self._source.text
        )
