"""Turns Boolean terms into path conditions, which are binary decision diagrams (BDDs).

It goes by a term's core, which is the term without its poison flags. AND, OR, XOR, EQ and gates (phis over a path
condition) become operations on BDDs. Any other core is an atom, and gets a variable. Each condition equals the core
that it came from, once each variable is given the value of its atom.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from declsched.comparison.prover.bdd import FALSE, TRUE, Condition
from declsched.comparison.prover.budget import DEEPEST_LOGIC, LARGEST_THREADED_GATE
from declsched.comparison.prover.term import CONSTANT, GATE, Term, rank
from declsched.comparison.scalars import COMPARISONS
from declsched.ir.semantics import Op
from declsched.ir.types import BOOL

if TYPE_CHECKING:
    from declsched.comparison.prover.terms import Terms

_DEFAULT_SPACE = 0  # in which no object lies at null


class Atoms:
    def __init__(self, terms: Terms, threads_gates: bool) -> None:
        """With `threads_gates`, a gate is compared with a constant arm by arm, as in jump threading. That can be costly."""
        self._terms, self._threads_gates = terms, threads_gates
        self.of_variable: dict[int, Term] = {}
        self._truths: dict[Term, Condition] = {}
        self._no_case: dict[Term, Condition] = {}  # that a value is none of the constants that it has met

    def truth(self, term: Term, depth: int = 0) -> Condition:
        """Where the core of a Boolean is true."""
        core = term.core
        known = self._truths.get(core)
        if known is None:
            known = self._truth(core, depth + 1) if depth < DEEPEST_LOGIC else self._atom(core)
            self._truths[core] = known
        return known

    def is_case(self, value: Term, label: int) -> Condition:
        if value.type is BOOL:
            return self.truth(value) if label else ~self.truth(value)
        terms = self._terms
        return self.truth(terms.make(Op.EQ, BOOL, (value.core, terms.constant(value.type, label))))

    def cases(self, value: Term, labels: Sequence[int]) -> list[Condition]:
        return [self.is_case(value, label) for label in labels]

    def known_equality(self, one: Term, other: Term) -> Condition:
        """Where two cores are equal, if a branch has asked that."""
        test = self._terms.find(Op.EQ, BOOL, tuple(sorted((one.core, other.core), key=rank)))
        return FALSE if test is None else self._truths.get(test, FALSE)

    def _truth(self, term: Term, depth: int) -> Condition:
        op, args = term.op, term.args
        if op is CONSTANT:
            return TRUE if term.detail else FALSE
        if term.flags:
            return self._atom(term)
        if op is GATE:
            condition: Condition = term.detail
            return condition.choose(self.truth(args[0], depth), self.truth(args[1], depth))
        if op in (Op.AND, Op.OR, Op.XOR, Op.EQ) and args[0].type is BOOL:
            return combined(op, self.truth(args[0], depth), self.truth(args[1], depth))
        if op in COMPARISONS and CONSTANT in (args[0].op, args[1].op):
            return self._against_constant(term, depth)
        return self._atom(term)

    def _against_constant(self, test: Term, depth: int) -> Condition:
        left, right = test.args
        value, label = (right, left) if left.op is CONSTANT else (left, right)
        if value.op is GATE and self._threads_gates and _has_constant_arm(value):
            condition: Condition = value.detail
            truths = []
            for arm in value.args:
                args = (arm, label) if value is left else (label, arm)
                truths.append(self.truth(self._terms.make(test.op, BOOL, args), depth))
            return condition.choose(*truths)
        if test.op is not Op.EQ:
            return self._atom(test)
        if value.op is Op.ZEXT and not value.flags:
            (narrow,) = value.args
            return FALSE if label.detail >> narrow.type.bits else self.is_case(narrow, label.detail)
        if _is_never_null(value) and not label.detail:
            return FALSE
        # A value equals one constant at most. So if `x == 1` is the variable a, a later `x == 2` is `~a & b`.
        is_no_other, is_this = self._no_case.get(value, TRUE), self._atom(test)
        self._no_case[value] = is_no_other - is_this
        return is_no_other & is_this

    def _atom(self, term: Term) -> Condition:
        condition = self._terms.bdd.variable(term.birth)
        self.of_variable[condition.variable] = term
        return condition


def combined(op: str, left: Condition, right: Condition) -> Condition:
    """Of AND, OR, XOR or EQ."""
    if op is Op.AND:
        return left & right
    if op is Op.OR:
        return left | right
    return left ^ right if op is Op.XOR else ~(left ^ right)


def _is_never_null(value: Term) -> bool:
    """Lemma: no object of the default address space lies at null, unless it may be missing."""
    return value.op is Op.ADDRESS and not value.detail.may_be_null and value.type.name == _DEFAULT_SPACE


def _has_constant_arm(gate: Term) -> bool:
    arms = [gate]
    for arm in arms:
        if len(arms) >= LARGEST_THREADED_GATE:
            return False
        if arm.op is GATE:
            arms += arm.args
    return any(arm.op is CONSTANT for arm in arms)
