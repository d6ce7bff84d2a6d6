"""How questions about terms are put and remembered.

A question takes `care`, the paths on which the asker needs a yes, and an effort. Its answer is a condition under which
the answer is surely yes. That stays true until the later version has been run to its end, on any path.

A gate is what a phi becomes: a term that picks one of two arms by a condition, which is its `detail`. Conditions are
BDDs, whose variables are numbered as the run meets them, so the newer of two has the higher top variable.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable
from typing import Any, NamedTuple, TypeVar

from declsched.comparison.prover import budget
from declsched.comparison.prover.bdd import FALSE, TRUE, Condition
from declsched.comparison.prover.budget import (
    DEEPEST_STACK,
    MOST_TRIES,
    STEPS_FOR_A_QUESTION,
    Budget,
    TooDeep,
)
from declsched.comparison.prover.term import GATE, Term

_Result = TypeVar("_Result")


class Effort(NamedTuple):
    rank: int
    candidates: int  # how many facts about similar terms are tried, where there is none about the term itself
    minds_cases: bool = False  # it splits on gates among operands, and looks at overwritten stores
    asks_z3: bool = False
    gate_splits: int = 0  # how many such splits the question is nested in


BY_SHAPE = Effort(0, budget.CANDIDATES_BY_SHAPE)
BY_CASES = Effort(1, budget.CANDIDATES_BY_CASES, minds_cases=True)
BY_ARITHMETIC = Effort(2, budget.CANDIDATES_BY_ARITHMETIC, minds_cases=True, asks_z3=True)
EFFORTS = BY_SHAPE, BY_CASES, BY_ARITHMETIC


class _Attempts(NamedTuple):
    holds: Condition
    tried: Condition  # at that rank
    failures: int
    rank: int


class Answers:
    def __init__(self, steps: Budget) -> None:
        self._budget = steps
        self._known: dict[Hashable, _Attempts] = {}
        self._depth = 0

    def ask(self, question: Callable[..., _Result], *args: Any) -> _Result:
        """The way in from outside. A question that lies too deep is asked first, from here, and is then remembered."""
        pending = [(question, args)]
        while True:
            self._depth = 0
            question, args = pending[-1]
            try:
                answer = question(*args)
            except TooDeep as deeper:
                pending.append(deeper.args)
                continue
            pending.pop()
            if not pending:
                return answer

    def remembered(
        self, work: Callable[..., Condition], subject: tuple[Any, ...], care: Condition, effort: Effort
    ) -> Condition:
        """Calls `work(*subject, care, effort)` for the paths that have no answer yet."""
        key = work, subject
        known = self._known.get(key)
        holds, tried, failures = FALSE, FALSE, 0
        if known is not None:
            holds = known.holds
            if holds is TRUE or (care := care - holds) is FALSE:
                return holds
            if known.rank >= effort.rank:
                tried, failures = known.tried, known.failures
                if failures >= MOST_TRIES or care.implies(tried):
                    return holds
        if self._depth > DEEPEST_STACK:
            raise TooDeep(self.remembered, (work, subject, care, effort))
        self._budget.spend(STEPS_FOR_A_QUESTION)
        self._depth += 1
        holds |= work(*subject, care, effort)
        self._depth -= 1
        if not care.implies(holds):
            failures += 1
        self._known[key] = _Attempts(holds, tried | care, failures, effort.rank)
        return holds


def any_of(reasons: Iterable[Condition], care: Condition) -> Condition:
    """Takes reasons until they cover `care`."""
    holds = FALSE
    for reason in reasons:
        holds |= reason
        if reason is not FALSE and care.implies(holds):
            break
    return holds


def by_cases(condition: Condition, care: Condition, arm: Callable[[int, Condition], Condition]) -> Condition:
    """Lemma: what holds of each arm where it is picked holds of the choice.

    `arm` takes 0 for where the condition holds or 1 for where it does not, and what is left of `care`.
    """
    if_true, if_false = care & condition, care - condition
    then = FALSE if if_true is FALSE else arm(0, if_true)
    otherwise = FALSE if if_false is FALSE else arm(1, if_false)
    return condition.choose(then, otherwise)


def newer_gate(old: Term, new: Term) -> Condition:
    """The condition of the newer gate among the two."""
    conditions: list[Condition] = [term.detail for term in (old, new) if term.op is GATE]
    return max(conditions, key=lambda condition: condition.variable)


def arm_of(term: Term, condition: Condition, index: int) -> Term:
    return term.args[index] if term.op is GATE and term.detail is condition else term


def picked_arm(gate: Term, known: Condition) -> int | None:
    """The index of the arm that a gate picks on all of those paths."""
    if known.implies(gate.detail):
        return 0
    return 1 if known.implies(~gate.detail) else None
