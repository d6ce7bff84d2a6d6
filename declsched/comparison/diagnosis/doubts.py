"""The warning on an undecided function."""

from __future__ import annotations

from declsched.comparison.diagnosis.causes import cause_of
from declsched.comparison.diagnosis.counterparts import Counterparts
from declsched.comparison.diagnosis.names import THIS_FUNCTION, Names, later
from declsched.comparison.graph import Unrelated
from declsched.comparison.witness.matching import Matching
from declsched.ir.model import UNJUDGED_MOVE, UNJUDGED_REWRITE, UNRELATED, Note, Violation


def doubt(failure: Unrelated, names: Names, matching: Matching | None = None) -> Violation:
    """`matching` is None where the two versions could not even be read."""
    counterparts = Counterparts(matching) if matching else None
    cause = cause_of(failure, names, counterparts)
    is_move = cause.is_move
    if is_move is None:
        is_move = counterparts.only_moves if counterparts else names.have_same_opcodes()
    stop = None if failure.node is None else names.placed(later(failure.node))
    own = [names.placed(ref) for ref in cause.named if ref.kind in ("node", "function")]
    subject = next(filter(None, [*own, stop]), THIS_FUNCTION)
    notes = [note for note in names.notes(cause.named) if note.subject != subject]
    notes += cause.notes
    if stop is not None and failure.node is not None and stop not in (subject, *own):
        notes.append(Note(f"the proof stopped at {names.name(later(failure.node))}", stop))
    placed = filter(None, map(names.placed, cause.named))
    return Violation(
        UNJUDGED_MOVE if is_move else UNJUDGED_REWRITE,
        names.message(cause),
        subject,
        notes=tuple(notes),
        witness=tuple(ref for ref in placed if ref.kind in ("node", "earlier")),
        kind="unjudged" if matching and matching.has_same_code else UNRELATED,
        cause=names.general(cause),
    )
