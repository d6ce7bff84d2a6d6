"""Proves a function piece by piece, where both versions have one graph and no instruction has left its piece.

That is what a scheduler does, and block placement once the graphs are unfolded. The invariant needs no guess: at the start
of each piece, memory and the cells that are live in the later version hold the same in both. Each piece keeps it if, run from
equal cells, it makes the same events, takes the same edge, and leaves memory and the live cells alike. The prover is asked
only about pieces that differ, and sees no loop, so the time is linear in the number of blocks.
"""

from __future__ import annotations

from dataclasses import fields
from operator import attrgetter

from declsched.comparison.graph import Graph, Unrelated
from declsched.comparison.prover.proof import prove
from declsched.formats.mir.cells import Cell
from declsched.formats.mir.lifting import Leeway, PieceLifter, written_cells
from declsched.formats.mir.pieces import Piece
from declsched.formats.mir.steps import MachineStep, StepDecoder
from declsched.ir.model import Relation

# All of a step but where it stands in its file.
_MEANING = attrgetter(
    "instruction.opcode",
    "instruction.flags",
    *(field.name for field in fields(MachineStep) if field.name not in ("node", "instruction")),
)


def proved_by_pieces(
    decoders: tuple[StepDecoder, StepDecoder], olds: list[Piece], news: list[Piece], leeway: Leeway
) -> Relation | None:
    """None says nothing: a proof of the whole function may know more."""
    if list(map(_outline, olds)) != list(map(_outline, news)) or any(piece.phis for piece in (*olds, *news)):
        return None
    changed = []
    for old, new in zip(olds, news, strict=True):
        if list(map(_MEANING, old.steps)) != list(map(_MEANING, new.steps)):
            changed.append((old, new))
    relation, liveness = Relation.UNCHANGED, _CellLiveness(decoders[1], news if changed else [])
    for pair in changed:
        written = dict[Cell, None]()
        for decoder, piece in zip(decoders, pair, strict=True):
            for step in piece.steps:
                written.update(dict.fromkeys(written_cells(step, decoder)))
        results = [cell for cell in written if liveness.is_live_out(cell, pair[1])]
        source, target = (
            PieceLifter(decoder, piece, leeway, results).lifted(None)
            for decoder, piece in zip(decoders, pair, strict=True)
        )
        if source.is_same_as(target):
            continue
        try:
            prove(Graph(source.version), Graph(target.version))
        except Unrelated:
            return None
        relation = Relation.PROVED
    return relation


def _outline(piece: Piece) -> tuple[object, ...]:
    choice = piece.choice if len(piece.succs) > 1 else None
    return len(piece.steps), [succ.number for succ in piece.succs], choice


class _CellLiveness:
    """The usual backward analysis, on sets of bits."""

    def __init__(self, decoder: StepDecoder, pieces: list[Piece]) -> None:
        self._bits: dict[Cell, int] = {}
        exposed, writes = [], []
        for piece in pieces:
            read, written = _reads_and_writes(piece, decoder)
            exposed.append(sum(1 << self._bits.setdefault(cell, len(self._bits)) for cell in read))
            writes.append(written)
        kills = [sum(1 << self._bits[cell] for cell in written if cell in self._bits) for written in writes]
        self._live_out, live_in, is_settled = [0] * len(pieces), exposed.copy(), False
        while not is_settled:
            is_settled = True
            for piece in reversed(pieces):
                number, live = piece.number, 0
                for succ in piece.succs:
                    live |= live_in[succ.number]
                if live != self._live_out[number]:
                    self._live_out[number], is_settled = live, False
                    live_in[number] = exposed[number] | live & ~kills[number]

    def is_live_out(self, cell: Cell, piece: Piece) -> bool:
        return cell in self._bits and bool(self._live_out[piece.number] >> self._bits[cell] & 1)


def _reads_and_writes(piece: Piece, decoder: StepDecoder) -> tuple[set[Cell], set[Cell]]:
    """The cells that it reads before it writes them, and those that it writes."""
    read, written = set[Cell](), set[Cell]()
    for step in piece.steps:
        views = [use.view for use in (*step.uses, *step.kept) if not use.is_undef]
        for view in (*views, *step.hidden_uses):
            read.update(cell for cell in view.cells if cell not in written)
        written.update(written_cells(step, decoder))
    return read, written
