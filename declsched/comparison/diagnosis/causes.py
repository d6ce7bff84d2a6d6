"""Finds the cause behind a refusal of the prover. Each method gives None where it has nothing better to say."""

from __future__ import annotations

from declsched.comparison.diagnosis.claims import added_claims, beyond, of_claims, of_qualifiers
from declsched.comparison.diagnosis.counterparts import Counterparts
from declsched.comparison.diagnosis.mismatches import Mismatch, Mismatches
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
from declsched.comparison.prover.source_trace import FactKind
from declsched.comparison.prover.term import CONSTANT, LOAD, POISON, PROMISE, UNDEFINED, Term
from declsched.comparison.witness.linker import EARLIER, LATER
from declsched.ir.model import Ref
from declsched.ir.semantics import NO_CLAIMS, Op, Operation

_LITERALS = (CONSTANT, UNDEFINED, POISON)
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
        self._olds, self._news = terms.source.run.graph.operations, terms.target.run.graph.operations
        self._has_blamed_a_branch = False

    def cause(self) -> Cause | None:
        goal, old, new = self._failure.goal, self._failure.earlier, self._failure.node
        match goal:
            case SameValues(olds, news, path):
                if old is not None and new is not None and self._are_other_effects(old, new):
                    return self._of_events(old, new, path)
                return self._of_mismatch(self._terms.among(olds, news, path, old, new))
            case SameMemory():
                return self._of_mismatch(self._terms.in_memory(goal))
            case SameEvent(path):
                return self._of_events(old, new, path)
            case NoUndefinedBehaviour(path) if new is not None:
                return self._of_need(new, path)
        return None

    # ---- Calls and other effects ----

    def _are_other_effects(self, old: int, new: int) -> bool:
        return _is_effect(self._news[new]) and not self._counterparts.are_alike(old, new)

    def _of_events(self, old: int | None, new: int | None, path: Condition) -> Cause | None:
        if old is not None and new is not None and self._have_one_callee(old, new):
            return of_qualifiers(self._names, earlier(old), later(new))
        if old is not None and _is_effect(self._olds[old]) and self._counterparts.is_surplus(EARLIER, old):
            return Cause("{0} has effects, and no counterpart was found for it", (earlier(old),), False)
        if new is not None and _is_effect(self._news[new]) and self._counterparts.is_surplus(LATER, new):
            return Cause("{0} has effects, and no counterpart was found for it", (later(new),), False)
        if cause := self._of_branch(path):
            return cause
        if (
            old is not None
            and new is not None
            and _is_effect(self._olds[old])
            and _is_effect(self._news[new])
        ):
            return Cause(
                "{0} runs in the place of {1}, and the order of the two may matter",
                (later(new), earlier(old)),
            )
        return None

    def _have_one_callee(self, old: int, new: int) -> bool:
        one, other = self._olds[old], self._news[new]
        if one.op is not Op.OPAQUE or other.op is not Op.OPAQUE or not one.operands or not other.operands:
            return False
        callee = one.operands[-1]
        return not isinstance(callee, int) and callee.op is Op.ADDRESS and callee == other.operands[-1]

    # ---- What could be undefined ----

    def _of_need(self, new: int, path: Condition) -> Cause | None:
        old = self._counterparts.of(LATER, new)
        if cause := self._of_change(old, new, path) or self._of_branch(path):
            return cause
        if self._news[new].op in (Op.BRANCH, Op.SWITCH):
            return self._of_test(new) if old is None else None
        if old is None:
            return Cause(
                "{0} has no counterpart in the earlier file, and is not known to be safe", (later(new),)
            )
        cause = self._of_move(old, new, path)
        # A copy, as in the guard of a rotated loop, is no evidence of a mere move.
        return cause._replace(is_move=None) if cause and self._counterparts.is_surplus(LATER, new) else cause

    def _of_change(self, old: int | None, new: int, path: Condition) -> Cause | None:
        """What an instruction claims, or is given, that its counterpart is not."""
        if old is None:
            return None
        # A flag alone makes nothing undefined.
        if added := added_claims(self._olds[old], self._news[new]._replace(poison_flags=NO_CLAIMS)):
            return of_claims(self._names, earlier(old), later(new), added)
        olds, news = self._terms.source.operands(old), self._terms.target.operands(new)
        if olds is None or news is None:
            return None
        results = self._terms.source.run.values.get(old), self._terms.target.run.values.get(new)
        if results[0] and results[1]:
            olds, news = [*olds, results[0]], [*news, results[1]]
        return self._of_mismatch(self._terms.among(olds, news, path, old, new))

    def _of_branch(self, condition: Condition | None) -> Cause | None:
        """Where the paths of the two versions cannot be related, since one tests something else."""
        new = (
            None
            if condition is None or self._has_blamed_a_branch
            else self._terms.unrelated_branch(condition)
        )
        if new is None or condition is None:
            return None
        self._has_blamed_a_branch = True
        return self._of_change(self._counterparts.of(LATER, new), new, condition) or self._of_test(new)

    def _of_test(self, branch: int) -> Cause:
        test, *_ = self._news[branch].operands
        named = later(test if isinstance(test, int) else branch)
        return Cause(
            "{0} decides a branch, and could not be related to any test of the earlier file", (named,)
        )

    def _of_move(self, old: int, new: int, path: Condition) -> Cause | None:
        """An instruction that is as it was, but stands elsewhere."""
        trace, both = self._terms.judge.trace, (later(new), earlier(old))
        facts = [*trace.facts.get(FactKind.ACCESS, ()), *trace.facts.get(FactKind.RAN, ())]
        cores = [term.core for term in self._terms.source.operands(old) or ()]
        for fact in facts:
            if fact.operation is self._olds[old] and fact.args[0].core in cores:
                break
        else:
            return None
        if not path.implies(fact.path):
            return Cause("{0} may trap, and runs on paths on which {1} does not", both, True)
        for event in trace.events:
            twin = None if event.node is None or event.loop else self._counterparts.of(EARLIER, event.node)
            if twin is None or not path.meets(event.path):
                continue
            has_run = twin in self._terms.target.run.values
            if event.time <= fact.time and event.operation.may_stop and not has_run:
                text = "{0} may trap, and has moved above {1}, which may not return"
                return Cause(text, (later(new), later(twin), earlier(old)), True)
            if event.time > fact.time and may_take_away(event.operation) and has_run:
                text = "{0} has moved below {1}, after which its memory may be gone, or another thread's"
                return Cause(text, (later(new), later(twin), earlier(old)), True)
        return Cause("{0} may trap, and is not known to be as safe where it stands as {1} was", both)

    # ---- Values and memory ----

    def _of_mismatch(self, mismatch: Mismatch | None) -> Cause | None:
        if mismatch is None:
            return None
        return (
            self._of_overlap(mismatch)
            or self._of_flags(mismatch)
            or self._of_branch(mismatch.condition)
            or self._of_stores(mismatch)
            or self._of_values(mismatch)
        )

    def _of_overlap(self, mismatch: Mismatch) -> Cause | None:
        write = self._terms.passed_write(mismatch)
        access = self._access(mismatch) if write else None
        if write is None or access is None:
            return None
        write = self._in_the_later_file(write)
        text = "{0} has moved past {1}, and the two may overlap"
        if access.kind == "earlier":
            text = "{0} may overlap {1}, and this file takes it that they do not"
        return Cause(text, (access, write), True) if access != write else None

    def _access(self, mismatch: Mismatch) -> Ref | None:
        """The read whose value the mismatch is about, or the store that was to leave it in memory."""
        if mismatch.cell is not None:
            return next(iter(_both(mismatch.old_node, mismatch.new_node)), None)
        old, new = (
            self._terms.source.computing.get(mismatch.old),
            self._terms.target.computing.get(mismatch.new),
        )
        is_read = old is not None and self._olds[old].may_read
        if new is not None and self._news[new].may_read:
            return later(new)
        return self._in_the_later_file(earlier(old)) if old is not None and is_read else None

    def _in_the_later_file(self, ref: Ref) -> Ref:
        twin = self._counterparts.of(EARLIER, ref.number) if ref.kind == "earlier" else None
        return ref if twin is None else later(twin)

    def _of_flags(self, mismatch: Mismatch) -> Cause | None:
        old, new = mismatch.old, mismatch.new
        is_alike = new.op is PROMISE or (new.op is not LOAD and self._terms.differ_in_flags_only(mismatch))
        node = self._terms.target.computing.get(new, mismatch.new_node)
        if not is_alike or node is None:
            return None
        added = beyond(new.flags, old.flags if old.op == new.op else NO_CLAIMS)
        twin = self._terms.source.computing.get(old, mismatch.old_node)
        return (
            of_claims(self._names, None if twin is None else earlier(twin), later(node), added)
            if added
            else None
        )

    def _of_stores(self, mismatch: Mismatch) -> Cause | None:
        """Where one version leaves a cell as it was."""
        cell, old, new = mismatch.cell, mismatch.old_node, mismatch.new_node
        if cell is None:
            return None

        def is_untouched(value: Term) -> bool:
            return value.op is UNDEFINED or (value.op is LOAD and value.args[1].core is cell.address.core)

        if old is not None and (new is None or is_untouched(mismatch.new)):
            text = "{0} writes memory that this file is not known to write on the same paths"
            return Cause(text, (earlier(old),) if new is None else (earlier(old), later(new)))
        if new is not None and (old is None or is_untouched(mismatch.old)):
            text = "{0} writes memory that the earlier file is not known to write on the same paths"
            return Cause(text, _both(old, new))
        return None

    def _of_values(self, mismatch: Mismatch) -> Cause | None:
        old, new = (
            self._terms.source.computing.get(mismatch.old),
            self._terms.target.computing.get(mismatch.new),
        )
        old_user, new_user = mismatch.old_node, mismatch.new_node
        if (
            mismatch.new.op in _LITERALS
            and mismatch.old.op not in _LITERALS
            and old is not None
            and new_user is not None
        ):
            text = "{0} gets a constant in place of {1}, which could not be shown to have that value"
            return Cause(text, (later(new_user), earlier(old)))
        if (
            mismatch.old.op in _LITERALS
            and mismatch.new.op not in _LITERALS
            and new is not None
            and old_user is not None
        ):
            text = "{0} could not be shown to equal the constant that {1} gets"
            return Cause(text, (later(new), earlier(old_user)))
        if old_user is None or new_user is None:
            return None
        both = later(new_user), earlier(old_user)
        if self._names.quote(both[0]) == self._names.quote(both[1]):
            cause = of_qualifiers(self._names, earlier(old_user), later(new_user)) or self._of_branch(
                mismatch.path
            )
            return cause or Cause("{0} is not known to get the values that it did in the earlier file", both)
        return Cause("{0} could not be related to {1}", both)


def _is_effect(operation: Operation) -> bool:
    return is_event(operation) and operation.op not in _EXITS


def _both(old: int | None, new: int | None) -> tuple[Ref, ...]:
    """Those that there are, the later one first."""
    return tuple(side(node) for side, node in ((later, new), (earlier, old)) if node is not None)
