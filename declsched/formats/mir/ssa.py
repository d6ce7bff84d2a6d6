"""Puts cells into SSA form, with only the phis that something reads.

A cell is a part of a register that is always written whole, and a piece is a vertex of the CFG. A read climbs the
dominator tree to the nearest write or phi, and makes that phi if it is the first to need it.

Phis stand on the iterated dominance frontier of a cell's definitions (Cytron, Ferrante, Rosen, Wegman and Zadeck, 1991).
The frontier of a cell is worked out when it is first read in a piece that has not written it.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterator
from typing import Generic, TypeVar

from declsched.analysis.dominators import dominator_tree
from declsched.formats.mir.cells import Cell
from declsched.support.graphs import reverse

Value = TypeVar("Value")


class Renamer(ABC, Generic[Value]):
    """Fill `writers`, then `written` for each piece in `tree.preorder`, and last go through `open_phis`."""

    def __init__(self, succs: list[list[int]]) -> None:
        self.tree = dominator_tree(succs, 0)
        self.preds = [list(dict.fromkeys(preds)) for preds in reverse(succs)]
        self.writers: dict[Cell, set[int]] = defaultdict(set)
        self.written: list[dict[Cell, Value]] = [{} for _ in succs]
        self._at_start: list[dict[Cell, Value]] = [{} for _ in succs]
        self._joins: dict[Cell, set[int]] = {}
        self._open: list[tuple[int, Cell, Value]] = []
        self._frontiers: list[set[int]] = [set() for _ in succs]
        for join, preds in enumerate(self.preds):
            for runner in preds if len(preds) > 1 else ():
                while runner != self.tree.parent[join] and join not in self._frontiers[runner]:
                    self._frontiers[runner].add(join)
                    runner = self.tree.parent[runner]

    @abstractmethod
    def new_phi(self, piece: int, cell: Cell) -> Value: ...

    @abstractmethod
    def at_entry(self, cell: Cell) -> Value: ...

    def value(self, piece: int, cell: Cell) -> Value:
        """After all that the piece has written so far."""
        if cell in self.written[piece]:
            return self.written[piece][cell]
        if cell not in self._at_start[piece]:
            self._look_up(piece, cell)
        return self._at_start[piece][cell]

    def open_phis(self) -> Iterator[tuple[int, Cell, Value]]:
        """Each once, including those that are made meanwhile."""
        while self._open:
            yield self._open.pop()

    def _look_up(self, piece: int, cell: Cell) -> None:
        writers = self.writers.get(cell, ())
        if len(writers) == 1:
            (only,) = writers
            if only != piece and self.tree.is_ancestor(only, piece):
                self._at_start[piece][cell] = self.written[only][cell]
                return
        joins, passed = self._joins_of(cell), []
        while cell not in self._at_start[piece]:
            above = self.tree.parent[piece]
            if piece in joins:
                phi = self._at_start[piece][cell] = self.new_phi(piece, cell)
                self._open.append((piece, cell, phi))
            elif above < 0 or not writers:
                self._at_start[piece][cell] = self.at_entry(cell)
            elif cell in self.written[above]:
                self._at_start[piece][cell] = self.written[above][cell]
            else:
                passed.append(piece)
                piece = above
        for below in passed:
            self._at_start[below][cell] = self._at_start[piece][cell]

    def _joins_of(self, cell: Cell) -> set[int]:
        if cell not in self._joins:
            joins, pending = set[int](), list(self.writers.get(cell, ()))
            while pending:
                found = self._frontiers[pending.pop()] - joins
                joins |= found
                pending += found
            self._joins[cell] = joins
        return self._joins[cell]
