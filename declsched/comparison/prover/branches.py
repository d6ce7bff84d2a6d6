"""Says the target's branch conditions in the source's own variables, so that their paths can be compared."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from declsched.comparison.prover.atoms import combined
from declsched.comparison.prover.bdd import FALSE, Condition
from declsched.comparison.prover.budget import DEEPEST_TEST
from declsched.comparison.prover.questions import Effort
from declsched.comparison.prover.source_trace import Fact, FactKind
from declsched.comparison.prover.term import GATE, SELECT, Term, is_like, is_negation
from declsched.ir.semantics import Op
from declsched.ir.types import BOOL

if TYPE_CHECKING:
    from declsched.comparison.prover.judge import Judge

_LOGIC = frozenset({GATE, SELECT, Op.AND, Op.OR, Op.XOR})


class BranchTests:
    def __init__(self, judge: Judge) -> None:
        self._judge, self._atoms = judge, judge.terms.atoms

    def truth(self, value: Term, care: Condition, effort: Effort, depth: int = 0) -> Condition:
        return self.cases(value, [1], care, effort, depth)[0]

    def cases(
        self, value: Term, labels: Sequence[int], care: Condition, effort: Effort, depth: int = 0
    ) -> list[Condition]:
        """Where the core of a value equals each label. Within `care`, in the source's variables if possible."""
        has_asked = self._judge.source.has_asked
        cases = self._atoms.cases(value, labels)
        if care is FALSE or all(map(has_asked, cases)):
            return cases
        is_logic = value.type is BOOL and value.op in _LOGIC and not value.flags and depth < DEEPEST_TEST
        if is_logic:
            holds = self._of_parts(value, care, effort, depth + 1)
            cases = [holds if label else ~holds for label in labels]
            # The source may branch on a whole whose parts are not defined.
            if value.op is GATE or is_negation(value) or has_asked(holds & care):
                return cases
        for equal, test in self._equal_tests(value, is_logic, care, effort):
            equal = equal.given(care) & care
            theirs = self._atoms.cases(test, labels)
            cases = [equal.choose(their, own) for their, own in zip(theirs, cases, strict=True)]
        return cases

    def _equal_tests(
        self, value: Term, is_logic: bool, care: Condition, effort: Effort
    ) -> list[tuple[Condition, Term]]:
        """Tests of the source, each with where it equals the value."""
        found: list[tuple[Condition, Term]] = []

        def fits(fact: Fact) -> bool:
            test = fact.args[0]
            return test.op == value.op if is_logic else effort.minds_cases or is_like(test, value)

        def proves(fact: Fact, rest: Condition) -> Condition:
            equal = self._equals(fact, value, rest, effort) & fact.path
            found.append((equal, fact.args[0]))
            return equal

        self._judge.by_some_fact(FactKind.TESTED, value, fits, proves, care, effort)
        return found

    def _equals(self, fact: Fact, value: Term, care: Condition, effort: Effort) -> Condition:
        """Lemma: what refines a defined value equals it. What refines undef need not equal anything."""
        (test,) = fact.args
        refines = self._judge.values.refines(test, value, care, effort)
        if refines is FALSE:
            return FALSE
        if test.core is not test:
            # The claims of its loads were taken at their word, and are only true if the source gets there.
            refines &= self._judge.trace.reached(fact.path, fact.time)
        return refines & self._judge.poison.is_defined(test, care, effort)

    def _of_parts(self, value: Term, care: Condition, effort: Effort, depth: int) -> Condition:
        *_, left, right = value.args
        if value.op is GATE or value.op is SELECT:
            test: Condition = (
                value.detail if value.op is GATE else self.truth(value.args[0], care, effort, depth)
            )
            then = self.truth(left, care & test, effort, depth)
            return test.choose(then, self.truth(right, care - test, effort, depth))
        return combined(
            value.op, self.truth(left, care, effort, depth), self.truth(right, care, effort, depth)
        )
