"""Finds the paths on which a value is no poison, and those on which it is defined, which is to be no undef either.

There are two kinds of reason. The source may vouch for the value: it branches on it, accesses memory through it or
claims `noundef`, so it would be undefined otherwise. Or the operation makes no poison of its own, and its operands are
shown to be sound in the same way. The answer is the union of the paths that the reasons cover.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING

from declsched.comparison.prover.bdd import FALSE, TRUE, Condition
from declsched.comparison.prover.budget import DEEPEST_POISON, MOST_POISON_OPERANDS
from declsched.comparison.prover.operations import NOUNDEF
from declsched.comparison.prover.questions import Effort, any_of, by_cases
from declsched.comparison.prover.source_trace import Fact, FactKind
from declsched.comparison.prover.term import (
    CONSTANT,
    FREEZE,
    GATE,
    OFFSET,
    POISON,
    PROMISE,
    SELECT,
    UNDEFINED,
    Term,
    is_like,
    is_negation,
    is_short_shift,
)
from declsched.comparison.scalars import ARITHMETIC, SHIFTS
from declsched.ir.semantics import DIVISIONS, Op
from declsched.ir.types import BOOL, Kind

if TYPE_CHECKING:
    from declsched.comparison.prover.judge import Judge

_ALWAYS_DEFINED = frozenset({CONSTANT, Op.ADDRESS, FREEZE})
# Poison in an operand of these is poison in the result.
_STRICT = ARITHMETIC | {OFFSET, PROMISE, Op.FCMP, Op.FADD, Op.FSUB, Op.FMUL, Op.FDIV, Op.FNEG, Op.TO_INTEGER}


class Definedness:
    def __init__(self, judge: Judge) -> None:
        self._judge, self._trace = judge, judge.trace
        self._asking: set[tuple[Term, bool]] = set()

    def is_defined(self, value: Term, care: Condition, effort: Effort) -> Condition:
        return self._is_sound(value, False, care, effort)

    def is_no_poison(self, value: Term, care: Condition, effort: Effort) -> Condition:
        return self._is_sound(value, True, care, effort)

    def _is_sound(self, value: Term, allows_undef: bool, care: Condition, effort: Effort) -> Condition:
        """Lemma: constants, freezes and `noundef` parameters are defined. Without poison, all is that holds no undef."""
        if is_negation(value):
            value = value.args[0]
        if not self._judge.terms.has_poison and (allows_undef or not value.has_undef):
            return TRUE
        if value.op in _ALWAYS_DEFINED or (value.op is UNDEFINED and allows_undef):
            return TRUE
        if value.op is Op.PARAMETER and self._is_noundef(value):
            return TRUE
        subject = value, allows_undef
        if (
            value.op is POISON or value.op is UNDEFINED or care is FALSE or subject in self._asking
        ):  # shortcut
            return FALSE
        self._asking.add(subject)
        try:
            return self._judge.answers.remembered(self._by_any_reason, subject, care, effort)
        finally:
            self._asking.remove(subject)

    def _is_noundef(self, parameter: Term) -> bool:
        declared = self._judge.source.parameters.get(parameter)
        return declared is not None and NOUNDEF in declared.ub_attributes

    def _by_any_reason(self, value: Term, allows_undef: bool, care: Condition, effort: Effort) -> Condition:
        return any_of(self._reasons(value, allows_undef, care, effort), care)

    def _reasons(
        self, value: Term, allows_undef: bool, care: Condition, effort: Effort
    ) -> Iterator[Condition]:
        """Lemma: the source vouches for values only if undefined ones would make it undefined."""
        if self._judge.terms.has_poison:
            yield from self._by_facts_of_its_core(value, allows_undef, care, effort)
        yield from self._by_operands(value, allows_undef, care, effort)
        is_new = value.number >= self._judge.source.term_count
        if self._judge.terms.has_poison and is_new and not effort.gate_splits:  # shortcut
            yield self._by_other_facts(FactKind.DEFINED, value, care, effort)
            if allows_undef:
                yield self._by_other_facts(FactKind.TESTED, value, care, effort)

    def _by_facts_of_its_core(
        self, value: Term, allows_undef: bool, care: Condition, effort: Effort
    ) -> Iterator[Condition]:
        """Lemma: what refines a defined value is defined, and what refines no poison is none."""
        judge = self._judge
        for kind in (FactKind.DEFINED, FactKind.ACCESS):
            for fact in self._trace.nearby((kind, value.core)):
                if (shared := care & fact.path) is not FALSE:
                    yield judge.vouches(fact, (value,), shared, effort)
        if not allows_undef:
            return
        for term, fact in self._unpoisoned.get(value.core, ()):
            if (shared := care & fact.path) is not FALSE:
                yield judge.values.refines(term, value, shared, effort) & self._trace.reached(
                    fact.path, fact.time
                )

    def _by_other_facts(self, kind: FactKind, value: Term, care: Condition, effort: Effort) -> Condition:
        def proves(fact: Fact, rest: Condition) -> Condition:
            return self._judge.vouches(fact, (value,), rest, effort)

        return self._judge.by_some_fact(
            kind, value, lambda fact: is_like(fact.args[0], value), proves, care, effort
        )

    def _by_operands(
        self, value: Term, allows_undef: bool, care: Condition, effort: Effort
    ) -> Iterator[Condition]:
        """Lemma: a choice is as sound as the arm that it picks, and what makes no poison is as sound as its operands."""

        def arm(index: int, rest: Condition) -> Condition:
            *_, then, otherwise = value.args
            return self._is_sound(otherwise if index else then, allows_undef, rest, effort)

        if value.op is GATE:
            yield by_cases(value.detail, care, arm)
        elif value.op is SELECT and value.args[0].type is BOOL:  # shortcut
            defined = self.is_defined(value.args[0], care, effort)
            yield defined & by_cases(
                self._judge.branches.truth(value.args[0], care, effort), care & defined, arm
            )
        elif self._makes_no_poison(value):
            holds = TRUE
            for arg in value.args:
                holds &= self._is_sound(arg, allows_undef, care & holds, effort)
            yield holds
            if value.type is BOOL and value.op in (Op.AND, Op.OR) and not allows_undef:  # shortcut
                yield self._decided_by_one_side(value, care, effort)

    def _makes_no_poison(self, value: Term) -> bool:
        """Lemma: such an operation gives a defined result from defined operands."""
        if (
            value.op not in _STRICT
            and value.op is not Op.BUILD
            and value not in self._judge.terms.keep_defined
        ):
            return False
        if value.op in SHIFTS and not is_short_shift(value.args[1]):
            return False
        return not value.flags

    def _decided_by_one_side(self, value: Term, care: Condition, effort: Effort) -> Condition:
        """Lemma: where one defined operand decides an AND or an OR, the other may be undef, though no poison."""
        holds = FALSE
        for one, other in (value.args, reversed(value.args)):
            is_true = self._judge.branches.truth(one, care, effort)
            decides = self.is_defined(one, care, effort) & (is_true if value.op is Op.OR else ~is_true)
            holds |= decides & self.is_no_poison(other, care & decides, effort)
        return holds

    @cached_property
    def _unpoisoned(self) -> dict[Term, list[tuple[Term, Fact]]]:
        """The terms whose poison would make the source undefined, by their cores."""
        found: dict[Term, list[tuple[Term, Fact]]] = defaultdict(list)
        for kind in (FactKind.DEFINED, FactKind.TESTED, FactKind.ACCESS, FactKind.RAN):
            for fact in self._trace.facts.get(kind, ()):
                if kind is not FactKind.RAN or fact.operation.op in DIVISIONS:
                    for term in _poison_sources(fact.args[-1]):
                        found[term.core].append((term, fact))
        return found


def _poison_sources(value: Term) -> list[Term]:
    """The value, and the operands whose poison would reach it."""
    terms = [(value, 0)]
    for term, depth in terms:
        if depth < DEEPEST_POISON and len(terms) < MOST_POISON_OPERANDS:
            terms += [(arg, depth + 1) for arg in _strict_operands(term) if arg.op is not CONSTANT]
    return [term for term, _ in terms]


def _strict_operands(term: Term) -> tuple[Term, ...]:
    """Lemma: poison in one of these is poison in the term."""
    if term.type.kind is Kind.VECTOR:  # shortcut
        return ()
    if term.op is SELECT:
        return (term.args[0],)
    return term.args if term.op in _STRICT else ()
