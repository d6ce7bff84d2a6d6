"""What a failed proof had left to show.

A refusal only hands over what it has at hand. comparison/diagnosis/ makes a message of that, once the proof has been
given up, and no proof reads it.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from declsched.comparison.graph import Unrelated
from declsched.comparison.prover.bdd import Condition
from declsched.comparison.prover.judge import Judge
from declsched.comparison.prover.memories import MemoryView
from declsched.comparison.prover.symbolic import SymbolicRun
from declsched.comparison.prover.term import Term
from declsched.ir.semantics import Claims, Op, Operation


class SameValues(NamedTuple):
    olds: Sequence[Term | None]
    news: Sequence[Term]
    path: Condition


class SameMemory(NamedTuple):
    old: Term
    new: Term
    view: MemoryView
    path: Condition


class NoUndefinedBehaviour(NamedTuple):
    """Of the node that the refusal names."""

    path: Condition


class SameEvent(NamedTuple):
    """The two nodes that the refusal names are one operation."""

    path: Condition


class NoNewClaims(NamedTuple):
    """Of a node or a parameter. The claims of a function or a loop stand in an operation that is NOTHING."""

    old: Operation
    new: Operation


class SameSignature(NamedTuple):
    pass


Goal = SameValues | SameMemory | NoUndefinedBehaviour | SameEvent | NoNewClaims | SameSignature


def new_claims(old: Claims, new: Claims) -> NoNewClaims:
    return NoNewClaims(Operation(Op.NOTHING, ub_attributes=old), Operation(Op.NOTHING, ub_attributes=new))


class Attempt(NamedTuple):
    """One run of the target, as it stood when it stopped."""

    judge: Judge
    target: SymbolicRun


class OpenGoal(Unrelated):
    def __init__(self, goal: Goal, reason: str, node: int | None = None, earlier: int | None = None) -> None:
        super().__init__(reason, node, earlier)
        self.goal = goal
        self.attempt: Attempt | None = None
