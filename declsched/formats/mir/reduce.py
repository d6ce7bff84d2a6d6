"""Cuts instructions and whole functions out of a .mir file. Blocks, branches and the embedded module stay."""

from __future__ import annotations

from collections.abc import Collection, Hashable, Mapping
from itertools import pairwise

from declsched.formats.mir.control_flow import flags_of
from declsched.formats.mir.document import MirDocument
from declsched.formats.mir.writer import rewritten
from declsched.formats.reduce import ReductionWriter
from declsched.ir.cut import Cut


class MirReductionWriter(ReductionWriter):
    def __init__(self, document: MirDocument) -> None:
        self._document, self._file = document, document.file

    def is_removable(self, function: int, node: int) -> bool:
        return "terminator" not in flags_of(
            self._document.instructions(function)[node], self._document.target
        )

    def type_of(self, function: int, node: int) -> None:
        return None

    def has_constants(self, function: int, node: int) -> bool:
        return False

    def write(self, cuts: Mapping[int, Cut]) -> bytes | None:
        changes = {}
        for index, cut in cuts.items():
            if not self._keeps_the_graph(index, cut):
                return None
            instructions, blocks = self._document.instructions(index), self._file.function(index).blocks
            changes[index] = {
                block.number: [instructions[node] for node in nodes]
                for block, nodes in zip(blocks, cut.order, strict=True)
            }
        return rewritten(self._file, changes)

    def _keeps_the_graph(self, function: int, cut: Cut) -> bool:
        blocks = self._document.functions[function].blocks
        if len(cut.layout) < len(blocks) or not all(self.is_removable(function, node) for node in cut.gone):
            return False
        return all(
            block.succs == tuple(successor.target for successor in successors)
            for block, successors in zip(blocks, cut.successors, strict=True)
        )

    def spares(self) -> list[Hashable]:
        """llc makes an empty machine function for each one of the module that the file lacks."""
        return [text.name for text in self._file.texts]

    def without(self, spares: Collection[Hashable]) -> bytes:
        source, texts = self._file.source, self._file.texts
        starts = [*(source.line_starts[text.line - 1] for text in texts), len(source.text)]
        parts = [source.text[: starts[0]]]
        for text, (start, end) in zip(texts, pairwise(starts), strict=True):
            if text.name not in spares:
                parts.append(source.text[start:end])
        return source.encode("".join(parts))
