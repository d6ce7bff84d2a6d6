"""The verdict on two versions of one function."""

from __future__ import annotations

from declsched.ir.meaning import Version
from declsched.ir.model import Outcome, Ref, Relation, Status, Violation


def compare(before: Version, after: Version) -> Outcome:
    """Whether `after` does what `before` did. Whether each is a valid schedule is the checker's question.

    `wrong` comes with violations, and `undecided` with one warning. They point into `after`, but for a
    `Ref("earlier", node)`, which is a node of `before`.
    """
    if before == after:
        return Outcome(Status.VALID, verdict=Relation.UNCHANGED)
    reason = Violation("unjudged-move", "the two versions differ", Ref("function", 0))
    return Outcome(Status.UNKNOWN, warnings=[reason], verdict=Relation.UNDECIDED)
