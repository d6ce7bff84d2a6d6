"""Gives two versions one graph of pieces, where they differ only in layout, tail duplication and tail merging.

It walks both in step, and cuts a piece wherever either version does. Each side of the result is its version with some
pieces split or copied, and so does just what that version does. The prover then judges the two as it would any others.
"""

from __future__ import annotations

from typing import NamedTuple

from declsched.formats.mir.pieces import Piece

_MOST_GROWTH = 3  # times the steps of both versions


class StepCursor(NamedTuple):
    piece: Piece
    at: int  # among its steps


def _settled(cursor: StepCursor) -> StepCursor | None:
    """Past all jumps. None in a loop that does nothing."""
    seen = set()
    while cursor.at == len(cursor.piece.steps) and len(cursor.piece.succs) == 1:
        if cursor.piece in seen:
            return None
        seen.add(cursor.piece)
        cursor = StepCursor(cursor.piece.succs[0], 0)
    return cursor


def _following(cursor: StepCursor, count: int) -> list[StepCursor]:
    piece, at = cursor
    if at + count < len(piece.steps):
        return [StepCursor(piece, at + count)]
    return [StepCursor(succ, 0) for succ in piece.succs]


def unfolded(olds: list[Piece], news: list[Piece]) -> tuple[list[Piece], list[Piece]] | None:
    """None unless both run the same opcodes in the same order on every path."""
    if any(piece.phis for piece in (*olds, *news)):
        return None
    room = _MOST_GROWTH * sum(len(piece.steps) + 1 for piece in (*olds, *news))
    sides = [Piece(None, number=0)], [Piece(None, number=0)]
    numbers: dict[tuple[StepCursor, StepCursor], int] = {}
    pending = [(0, StepCursor(olds[0], 0), StepCursor(news[0], 0))]
    while pending:
        pred, old_start, new_start = pending.pop()
        old, new = _settled(old_start), _settled(new_start)
        if old is None or new is None or room < 0:
            return None
        if (old, new) not in numbers:
            number = numbers[old, new] = len(sides[0])
            count = min(len(piece.steps) - at for piece, at in (old, new))
            room -= count + 1
            for side, (piece, at) in zip(sides, (old, new), strict=True):
                side.append(Piece(piece.block, piece.steps[at : at + count], [], piece.choice, number=number))
            old_ways, new_ways = _following(old, count), _following(new, count)
            if _opcodes(sides[0][number]) != _opcodes(sides[1][number]) or len(old_ways) != len(new_ways):
                return None
            pending += reversed([(number, *ways) for ways in zip(old_ways, new_ways, strict=True)])
        for side in sides:
            side[pred].succs.append(side[numbers[old, new]])
    return sides


def _opcodes(piece: Piece) -> list[str]:
    return [step.instruction.opcode for step in piece.steps]
