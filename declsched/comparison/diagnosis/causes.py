"""Finds the cause behind a refusal of the prover. Each method gives None where it has nothing better to say."""

from __future__ import annotations

from declsched.comparison.diagnosis.changes import Changes
from declsched.comparison.diagnosis.claims import added_claims, of_claims, of_qualifiers
from declsched.comparison.diagnosis.counterparts import Counterparts, callee_of
from declsched.comparison.diagnosis.mismatches import Mismatches
from declsched.comparison.diagnosis.names import EARLIER_FUNCTION, THIS_FUNCTION, Cause, Names, earlier, later
from declsched.comparison.graph import Unrelated
from declsched.comparison.prover.bdd import Condition
from declsched.comparison.prover.budget import Budget, OverBudget, TooDeep
from declsched.comparison.prover.goals import (
    NoNewClaims,
    NoUndefinedBehaviour,
    OpenGoal,
    SameEvent,
    SameMemory,
    SameSignature,
    SameValues,
)
from declsched.comparison.prover.operations import is_event, may_take_away
from declsched.comparison.prover.source_trace import Fact
from declsched.comparison.witness.linker import EARLIER, LATER
from declsched.ir.semantics import Op, Operation, Trait

_EXITS = (Op.RETURN, Op.RESUME)


def cause_of(failure: Unrelated, names: Names, counterparts: Counterparts | None) -> Cause:
    cause = _of_goal(failure, names, counterparts) if isinstance(failure, OpenGoal) else None
    cause = cause or names.as_refused(failure)
    if not cause.named and counterparts and (node := counterparts.first_difference()) is not None:
        return Cause(f"{cause.text}; the two versions first differ at {{0}}", (later(node),))
    return cause


def _of_goal(failure: OpenGoal, names: Names, counterparts: Counterparts | None) -> Cause | None:
    goal = failure.goal
    if isinstance(goal, SameSignature):
        cause = of_qualifiers(names, EARLIER_FUNCTION, THIS_FUNCTION)
        return (
            cause or Cause("the signature of {0} has changed", (THIS_FUNCTION, EARLIER_FUNCTION))
        )._replace(is_move=False)
    if isinstance(goal, NoNewClaims):
        added = added_claims(goal.old, goal.new)
        if failure.node is None:
            cause = of_claims(names, EARLIER_FUNCTION, THIS_FUNCTION, added)
            return cause and cause._replace(is_move=False)
        old = None if failure.earlier is None else earlier(failure.earlier)
        return of_claims(names, old, later(failure.node), added)
    if failure.attempt is None or counterparts is None:
        return None
    mismatches = Mismatches(failure.attempt)
    # The proof may have used up its own steps.
    mismatches.judge.terms.budget.left = Budget(len(failure.attempt.target.graph.operations)).left
    try:
        return _CauseFinder(failure, names, counterparts, mismatches).cause()
    except (
        OverBudget,
        TooDeep,
        RecursionError,
        Unrelated,
    ):  # the last for a parameter that the run never met
        return None


class _CauseFinder:
    def __init__(
        self, failure: OpenGoal, names: Names, counterparts: Counterparts, terms: Mismatches
    ) -> None:
        self._failure, self._names, self._counterparts, self._terms = failure, names, counterparts, terms
        self._olds, self._news = terms.source.operations, terms.target.operations
        self._changes = Changes(names, counterparts, terms)

    def cause(self) -> Cause | None:
        goal, old, new = self._failure.goal, self._failure.earlier, self._failure.node
        if isinstance(goal, SameMemory):
            return self._changes.of_mismatch(self._terms.in_memory(goal))
        if new is None:
            return None
        if isinstance(goal, SameValues):
            return self._of_operands(old, new, goal)
        if isinstance(goal, SameEvent):
            return self._of_events(old, new, goal.path)
        return self._of_need(new, goal.path) if isinstance(goal, NoUndefinedBehaviour) else None

    def _of_operands(self, old: int | None, new: int, goal: SameValues) -> Cause | None:
        if old is None and self._news[new].op is Op.PHI:
            return Cause(
                "{0} could not be related to any value in that loop of the earlier file", (later(new),)
            )
        # To the prover, the callee is one more operand.
        if old is not None and _is_effect(self._news[new]) and not self._counterparts.are_alike(old, new):
            return self._of_events(old, new, goal.path)
        return self._changes.of_mismatch(self._terms.among(goal.olds, goal.news, goal.path, old, new))

    # ---- Calls and other effects ----

    def _of_events(self, old: int | None, new: int, path: Condition) -> Cause | None:
        if old is None:
            return self._of_surplus(LATER, new) or self._changes.of_paths(path)
        one, other = self._olds[old], self._news[new]
        if callee_of(one) is not None and callee_of(one) == callee_of(other):
            if len(one.operands) != len(other.operands):
                return Cause("{0} has another number of arguments than {1}", (later(new), earlier(old)))
            return of_qualifiers(self._names, earlier(old), later(new))
        if (
            cause := self._of_surplus(EARLIER, old)
            or self._of_surplus(LATER, new)
            or self._changes.of_paths(path)
        ):
            return cause
        if not (_is_effect(one) and _is_effect(other)):
            return None
        return Cause(
            "{0} runs in the place of {1}, and the order of the two may matter", (later(new), earlier(old))
        )

    def _of_surplus(self, side: int, node: int) -> Cause | None:
        operations, ref = (self._olds, earlier(node)) if side == EARLIER else (self._news, later(node))
        if not _is_effect(operations[node]) or not self._counterparts.is_surplus(side, node):
            return None
        return Cause("{0} has effects, and no counterpart was found for it", (ref,), is_move=False)

    # ---- What could be undefined ----

    def _of_need(self, new: int, path: Condition) -> Cause | None:
        old = self._counterparts.of(LATER, new)
        if cause := self._changes.of_instruction(old, new, path) or self._changes.of_paths(path):
            return cause
        if self._news[new].op in (Op.BRANCH, Op.SWITCH):
            if old is None:
                return self._changes.of_test(new)
            test = later(self._terms.target.test_of(new))
            return Cause("{0} decides a branch, and could not be shown to be free of poison", (test,))
        if old is None and (call := self._counterparts.lost_call_near(new)) is not None:
            text = "{0} is new and {1} is gone, as when a call is inlined"
            return Cause(text, (later(new), earlier(call)), is_move=False)
        if old is None:
            return Cause(
                "{0} has no counterpart in the earlier file, and is not known to be safe", (later(new),)
            )
        fact = self._terms.fact_of(old)
        if fact is None:
            return None
        cause = (
            self._of_lost_guard(old, new, fact, path)
            or self._of_passed_event(old, new, fact, path)
            or self._changes.of_mismatch(self._terms.in_memory_read_by(fact, path))
            or Cause(
                "{0} may trap, and is not known to be as safe where it stands as {1} was",
                (later(new), earlier(old)),
            )
        )
        # A copy, as in a loop that was rotated, is no evidence of a mere move.
        return cause._replace(is_move=None) if self._counterparts.is_surplus(LATER, new) else cause

    def _of_lost_guard(self, old: int, new: int, fact: Fact, path: Condition) -> Cause | None:
        if path.implies(fact.path):
            return None
        guard = self._terms.guard_of(fact, path)
        risk = (
            "depends on the active invocations" if self._news[new].traits & Trait.CONVERGENT else "may trap"
        )
        if guard is None:
            return Cause(
                "{0} " + risk + ", and runs on more paths than in the earlier file",
                (later(new), earlier(old)),
            )
        # If the test itself is gone, it may be that nothing has moved.
        is_move = self._counterparts.has_an_equal_of_its_own(EARLIER, guard) or None
        return Cause(
            "{0} " + risk + ", and is no longer guarded by {1}",
            (later(new), earlier(guard), earlier(old)),
            is_move,
        )

    def _of_passed_event(self, old: int, new: int, fact: Fact, path: Condition) -> Cause | None:
        for event in self._terms.judge.trace.events:
            is_ahead = event.time <= fact.time
            matters = event.operation.may_stop if is_ahead else may_take_away(event.operation)
            if event.node is None or not matters or not path.meets(event.path):
                continue
            twin = self._counterparts.of(EARLIER, event.node)
            if twin is None or (twin in self._terms.target.run.values) == is_ahead:
                continue
            text = "{0} may trap, and has moved above {1}, which may not return"
            if not is_ahead:
                text = (
                    "{0} has moved below {1}, after which its memory may be gone, or belong to another thread"
                )
            return Cause(text, (later(new), later(twin), earlier(old)), is_move=True)
        return None


def _is_effect(operation: Operation) -> bool:
    return is_event(operation) and operation.op not in _EXITS
