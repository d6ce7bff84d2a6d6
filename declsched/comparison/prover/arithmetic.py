"""The questions about scalars that the rules of refinement.py leave open, put to z3.

The top few levels of both terms are `opened`: spelt out as bit vectors (formula.py). What lies below them is an input.
An input of the target may be a stand-in for one of the source that it refines. With what is known of poison and of the
path, z3 is asked for inputs on which the source is no poison, and the target is poison or differs. None means yes.

A variable has one value, but undef has another at each use. So each input of the target's term has to be defined, or
be used once. Then each value of the term comes from one value for each input, and the source can pick the same.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable
from typing import TYPE_CHECKING, Any

from declsched.comparison.prover.bdd import Condition
from declsched.comparison.prover.budget import (
    ATOMS_OF_A_PATH,
    DEEPEST_ATOM,
    DEEPEST_FORMULA,
    NODES_FOR_A_Z3_QUESTION,
    Z3_BACK_OFF,
    Z3_QUESTIONS_AT_LEAST,
    Z3_STEPS,
    Z3_STEPS_AT_LEAST,
)
from declsched.comparison.prover.formula import Formula, is_open, is_scalar, upper_part
from declsched.comparison.prover.questions import BY_CASES, picked_arm
from declsched.comparison.prover.source_trace import FactKind
from declsched.comparison.prover.term import CONSTANT, GATE, SELECT, Term
from declsched.support.graphs import reachable

if TYPE_CHECKING:
    from declsched.comparison.prover.judge import Judge


class Z3Session:
    """The solver of one proof. It has a context of its own, so that no earlier proof can change an answer."""

    def __init__(self, nodes: int) -> None:
        self.questions_left = Z3_QUESTIONS_AT_LEAST + nodes // NODES_FOR_A_Z3_QUESTION
        self.refused: set[Hashable] = set()
        self._answers: dict[str, bool] = {}  # each new run of the target asks much the same
        self._solvers: list[Any] = []
        self._steps = Z3_STEPS

    def is_unsatisfiable(self, formula: Formula) -> bool:
        self.questions_left -= 1
        text = formula.text
        if text not in self._answers:
            self._answers[text] = self._has_no_model(formula)
        return self._answers[text]

    def _has_no_model(self, formula: Formula) -> bool:
        """Most formulas have one. Where z3 would have to run a multiplier backwards, small inputs show it sooner."""
        self._solvers = self._solvers or _new_solvers()
        if formula.multiplies and self._answer(self._solvers[0], formula.with_small_inputs()) == "sat":
            return False
        for solver in self._solvers:
            answer = self._answer(solver, formula.text)
            if answer != "unknown":
                return answer == "unsat"
        self._steps = max(self._steps // Z3_BACK_OFF, Z3_STEPS_AT_LEAST)
        return False

    def _answer(self, solver: Any, text: str) -> str:
        solver.reset()
        solver.set("rlimit", self._steps)
        solver.set("ctrl_c", False)  # or z3 would take the signal, and only answer "unknown"
        solver.from_string(text)
        return str(solver.check())

    def close(self) -> None:
        """A context takes 17 MB, and the rest of a proof is only freed by the collector of cycles."""
        self._solvers = []


def _new_solvers() -> list[Any]:
    """z3's SMT core, which finds a model several times sooner, and its bit-blaster, which proves more identities."""
    import z3  # slow to import, and most proofs never get here

    context = z3.Context()
    core = z3.With(z3.Tactic("smt", context), relevancy=0)
    steps = ("simplify", "propagate-values", "solve-eqs", "elim-uncnstr", "simplify", core)
    return [z3.Then(*steps, ctx=context).solver(), z3.SolverFor("QF_BV", ctx=context)]


class BitVectors:
    def __init__(self, judge: Judge, z3: Z3Session) -> None:
        self._judge, self._z3 = judge, z3

    def is_impossible(self, path: Condition) -> bool:
        if self._z3.questions_left <= 0:
            return False
        formula = Formula(self._judge.terms)
        formula.require(formula.condition(path))
        formula.explain_atoms(at_least=ATOMS_OF_A_PATH)
        return self._z3.is_unsatisfiable(formula)

    def refines(self, old: Term, new: Term, care: Condition) -> bool:
        """Lemma: a term refines another if no values of their inputs make it poison or different, unless that is."""
        if (
            self._z3.questions_left <= 0 or not is_scalar(old) or (old, new, care) in self._z3.refused
        ):  # shortcut
            return False
        formula, olds, news = Formula(self._judge.terms), upper_part(old), upper_part(new)
        stand_ins = self._stand_ins(olds, news, _computed_in(old, olds, care), care)
        opened = {term for term, is_opened in (*olds.items(), *news.items()) if is_opened}
        choices = self._choices(new, opened, stand_ins, care)
        if choices is None:
            # A term that both have may stand as one input, whatever it does with its own.
            opened -= olds.keys() & news.keys()
            choices = self._choices(new, opened, stand_ins, care)
        if choices is None:
            return False
        formula.opened = opened
        formula.choices = {term: term for term in choices}
        formula.choices |= {leaf: other for leaf, other in stand_ins.items() if other in choices}
        differs = f"(distinct {formula.value(old, DEEPEST_FORMULA)} {formula.value(new, DEEPEST_FORMULA)})"
        formula.require(f"(and {formula.condition(care)} (not {formula.poison(old)}))")
        formula.require(f"(or {formula.poison(new)} {differs})")
        self._add_what_is_known(formula, olds, news, stand_ins, care)
        if not self._z3.is_unsatisfiable(formula):
            self._z3.refused.add((old, new, care))
            return False
        return True

    def _stand_ins(
        self, olds: dict[Term, bool], news: dict[Term, bool], computed: set[Term], care: Condition
    ) -> dict[Term, Term]:
        """Lemma: an input of the source may be taken to have the value of an input of the target that refines it.

        Its claims are only true where it is computed, so elsewhere the two need the same core.
        """
        found = {}
        for leaf in news:
            if is_open(leaf) or leaf in olds or leaf.op is CONSTANT:  # shortcut
                continue
            for other in olds:
                if other.op != leaf.op or is_open(other):  # shortcut
                    continue
                if other not in computed and other.core is not leaf.core:
                    continue
                if not care.implies(self._judge.values.refines(other, leaf, care, BY_CASES)):
                    continue
                found[leaf] = other
                break
        return found

    def _choices(
        self, new: Term, opened: set[Term], stand_ins: dict[Term, Term], care: Condition
    ) -> list[Term] | None:
        """Lemma: one variable can stand for an input that may be undef, if the target uses it once on each path."""
        choices = []
        for term, count in _uses(new, opened, stand_ins, {}).items():
            if not self._has_one_value(term, care):
                if count > 1:
                    return None
                choices.append(term)
        return choices

    def _has_one_value(self, term: Term, care: Condition) -> bool:
        """Lemma: an input that is defined has the value of its core at each use."""
        return care.implies(self._judge.poison.is_defined(term, care, BY_CASES))

    def _add_what_is_known(
        self,
        formula: Formula,
        olds: dict[Term, bool],
        news: dict[Term, bool],
        stand_ins: dict[Term, Term],
        care: Condition,
    ) -> None:
        """Lemma: each of these is true on all of `care`, whatever the target picks for its undefs."""
        for leaf, other in stand_ins.items():
            same = f"(and (not {formula.poison(leaf)}) (= {formula.value(other)} {formula.value(leaf)}))"
            formula.require(f"(or {formula.poison(other)} {same})")
        for term in news:
            if term in formula.opened and term not in olds:  # shortcut
                continue
            if not care.implies(self._judge.poison.is_no_poison(term, care, BY_CASES)):
                continue
            formula.require(f"(not {formula.poison(term)})")
        for variable in formula.explain_atoms(at_least=0):
            if formula.choices and (test := self._defined_test(variable, care)):  # shortcut
                formula.opened.update(term for term, opens in upper_part(test, DEEPEST_ATOM).items() if opens)
                formula.require(f"(= {formula.atom(variable)} (= {formula.value(test)} #b1))")

    def _defined_test(self, variable: int, care: Condition) -> Term | None:
        """Lemma: a test that is defined equals its atom for each value that its inputs may have."""
        trace = self._judge.trace
        for fact in trace.nearby((FactKind.DEFINED, self._judge.terms.atoms.of_variable[variable])):
            if not care.implies(trace.reached(fact.path, fact.time)):
                continue
            return fact.args[0]
        return None


def _computed_in(whole: Term, parts: dict[Term, bool], care: Condition) -> set[Term]:
    """The parts of a term that are computed on all of `care`, and not only for one arm of a gate."""

    def operands(term: Term) -> tuple[Term, ...]:
        if not parts[term]:
            return ()
        if term.op is not GATE:
            return term.args
        index = picked_arm(term, care)
        return () if index is None else (term.args[index],)

    return set(reachable(operands, [whole]))


def _uses(
    term: Term, opened: set[Term], stand_ins: dict[Term, Term], known: dict[Term, Counter[Term]]
) -> Counter[Term]:
    """How often a term uses each of its inputs, on the path that uses it most."""
    if term.op is CONSTANT:
        return Counter()
    if term not in opened:
        return Counter([stand_ins.get(term, term)])
    if term not in known:
        parts = [_uses(arg, opened, stand_ins, known) for arg in term.args]
        if term.op is GATE or term.op is SELECT:
            parts.append(parts.pop() | parts.pop())
        known[term] = sum(parts, Counter())
    return known[term]
