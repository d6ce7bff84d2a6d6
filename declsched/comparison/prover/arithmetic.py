"""The scalar questions that are left, put to z3 as bit vectors. What lies deep in a term is a free variable."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

import z3

from declsched.comparison.prover.bdd import FALSE, TRUE
from declsched.comparison.prover.refinement import Effort, Refinement
from declsched.comparison.prover.term import Term
from declsched.comparison.prover.values import CONSTANT, GATE, PROMISE, SELECT, UNDEFINED
from declsched.comparison.scalars import ARITHMETIC, CASTS, COMPARISONS, DIVISIONS, SHIFTS
from declsched.ir.semantics import Op
from declsched.ir.types import BOOL, Kind

_RESOURCES = 400_000  # z3's own count of steps, so that the answer does not depend on the machine
_DEEPEST = 7
_LARGEST_CONDITION = 300
_MOST_ATOMS = 24
_SPELLINGS = {Op.ADD: "bvadd", Op.SUB: "bvsub", Op.MUL: "bvmul", Op.EQ: "=", Op.NE: "distinct"}
_EXTREMES = {Op.UMIN: "bvule", Op.UMAX: "bvuge", Op.SMIN: "bvsle", Op.SMAX: "bvsge"}
_UNDERSTOOD = frozenset("nsw nuw exact disjoint nneg samesign".split())


def _is_scalar(term: Term) -> bool:
    return term.type.kind in (Kind.INTEGER, Kind.POINTER) and term.type.bits <= 128


def _is_open(term: Term) -> bool:
    """Whether the formula looks into it."""
    if term.op is GATE:
        return True
    if term.core.op is not Op.LOAD and term.core.flags:  # a promise that may change the value
        return False
    if term.op is PROMISE:
        return True
    is_known = term.op in ARITHMETIC or term.op is SELECT
    return is_known and all(map(_is_scalar, term.args)) and term.flags <= _UNDERSTOOD


def _within(term: Term, depth: int = _DEEPEST) -> Iterator[Term]:
    level = [term]
    for _ in range(depth):
        yield from level
        level = list(dict.fromkeys(arg for each in level if _is_open(each) for arg in each.args))[:64]
    yield from level


class _Formula:
    def __init__(self, refinement: Refinement) -> None:
        self._terms, self._conditions = refinement.terms, refinement.conditions
        self.lines: list[str] = []
        self.leaves: set[Term] = set()  # cores
        self._names: dict[tuple[str, object], str] = {}
        self._atoms: list[int] = []
        self._nodes = 0

    def _named(self, key: tuple[str, object], sort: str, text: str | None) -> str:
        name = self._names[key] = f"{key[0]}{len(self._names)}"
        self.lines.append(f"(declare-const {name} {sort})" + (f"(assert (= {name} {text}))" if text else ""))
        return name

    def value(self, term: Term, depth: int = _DEEPEST) -> str:
        term, bits = term.core, term.type.bits
        if term.op is CONSTANT:
            return f"(_ bv{term.detail} {bits})"
        if ("v", term) not in self._names:
            text = self._computed(term, depth - 1) if depth > 0 and _is_open(term) else None
            self.leaves.update([] if text else [term])
            self._named(("v", term), f"(_ BitVec {bits})", text)
        return self._names["v", term]

    def _computed(self, term: Term, depth: int) -> str:
        op, args = term.op, [self.value(arg, depth) for arg in term.args]
        if op is GATE:
            return f"(ite {self.condition(term.detail)} {args[0]} {args[1]})"
        if op is Op.TRUNC:
            return f"((_ extract {term.type.bits - 1} 0) {args[0]})"
        if op in CASTS:
            return _extended(op is Op.SEXT, term.type.bits - term.args[0].type.bits, args[0])
        if op in _EXTREMES:
            return f"(ite ({_EXTREMES[Op(op)]} {args[0]} {args[1]}) {args[0]} {args[1]})"
        text = f"({_spelling(op)} {args[0]} {args[1]})"
        return f"(ite {text} #b1 #b0)" if op in COMPARISONS else text

    def poison(self, term: Term, depth: int = _DEEPEST) -> str:
        if term.op in (CONSTANT, UNDEFINED):
            return "false"
        if ("p", term) not in self._names:
            is_open = depth > 0 and _is_open(term) and term.op is not PROMISE
            self._named(("p", term), "Bool", self._poisoned(term, depth - 1) if is_open else None)
        return self._names["p", term]

    def _poisoned(self, term: Term, depth: int) -> str:
        op, causes = term.op, [self.poison(arg, depth) for arg in term.args]
        if op is GATE:
            return f"(ite {self.condition(term.detail)} {causes[0]} {causes[1]})"
        args, bits = [self.value(arg, depth) for arg in term.args], term.args[0].type.bits
        if op is SELECT:
            return f"(or {causes[0]} (ite (= {args[0]} #b1) {causes[1]} {causes[2]}))"
        if op in SHIFTS:
            causes.append(f"(bvuge {args[1]} (_ bv{bits} {bits}))")
        causes += [_broken(str(flag), op, bits, term.type.bits, args) for flag in sorted(term.flags)]
        return f"(or false {' '.join(causes)})"

    def condition(self, condition: int, depth: int = 0) -> str:
        if condition <= TRUE:
            return "true" if condition else "false"
        key = "c", condition >> 1
        if key not in self._names:
            self._nodes += 1
            text = None
            if self._nodes < _LARGEST_CONDITION and depth < 100:
                variable = self._conditions.top(condition)
                if ("a", variable) not in self._names:
                    self._named(("a", variable), "Bool", None)
                    self._atoms.append(variable)
                low, high = (
                    self.condition(each, depth + 1) for each in self._conditions.branches(condition & ~1)
                )
                text = f"(ite {self._names['a', variable]} {high} {low})"
            self._named(key, "Bool", text)
        return f"(not {self._names[key]})" if condition & 1 else self._names[key]

    def explain_atoms(self, at_least: int) -> None:
        """The first few, and those that share a value with what is there."""
        explained = 0
        for place, variable in enumerate(self._atoms):
            atom = self._terms.atoms[variable]
            is_near = any(("v", each) in self._names for each in _within(atom, 3) if each.op is not CONSTANT)
            if (place < at_least or is_near) and explained < _MOST_ATOMS and atom.type is BOOL:
                explained += 1
                self.lines.append(f"(assert (= {self._names['a', variable]} (= {self.value(atom, 4)} #b1)))")

    def is_unsatisfiable(self) -> bool:
        budget = self._terms.budget
        budget.questions -= 1
        budget.solver = budget.solver or z3.SolverFor("QF_BV", ctx=z3.Context())
        solver = budget.solver
        solver.reset()
        solver.set("rlimit", _RESOURCES)
        solver.from_string("\n".join(self.lines))
        return bool(solver.check() == z3.unsat)


def _spelling(op: str) -> str:
    return _SPELLINGS.get(Op(op), f"bv{op}")


def _extended(is_signed: bool, bits: int, text: str) -> str:
    return f"((_ {'sign' if is_signed else 'zero'}_extend {bits}) {text})"


def _broken(flag: str, op: str, bits: int, result_bits: int, args: list[str]) -> str:
    left, right, zero = args[0], args[-1], f"(_ bv0 {bits})"
    if flag == "nneg":
        return f"(bvslt {left} {zero})"
    if flag == "samesign":
        return f"(bvslt (bvxor {left} {right}) {zero})"
    if flag == "disjoint":
        return f"(distinct (bvand {left} {right}) {zero})"
    if op is Op.TRUNC:
        return f"(distinct {left} {_extended(flag == 'nsw', bits - result_bits, f'((_ extract {result_bits - 1} 0) {left})')})"
    result = f"({_spelling(op)} {left} {right})"
    if flag == "exact":
        return f"(distinct {left} ({'bvmul' if op in DIVISIONS else 'bvshl'} {result} {right}))"
    if op is Op.SHL:
        return f"(distinct {left} ({'bvashr' if flag == 'nsw' else 'bvlshr'} {result} {right}))"
    wide = [_extended(flag == "nsw", bits if op is Op.MUL else 1, each) for each in (left, right, result)]
    return f"(distinct ({_spelling(op)} {wide[0]} {wide[1]}) {wide[2]})"


def is_impossible(refinement: Refinement, path: int) -> bool:
    if refinement.terms.budget.questions <= 0:
        return False
    formula = _Formula(refinement)
    formula.lines.append(f"(assert {formula.condition(path)})")
    formula.explain_atoms(at_least=6)
    return formula.is_unsatisfiable()


def refines(refinement: Refinement, old: Term, new: Term, care: int, has_poison: bool) -> bool:
    conditions, budget = refinement.conditions, refinement.terms.budget
    if budget.questions <= 0 or not _is_scalar(old) or (old, new, care) in budget.refused:
        return False
    olds, news = set(_within(old)), list(_within(new))

    def is_sound(term: Term, allows_undefined: bool) -> bool:
        return conditions.implies(care, refinement.defined(term, care, allows_undefined))

    effort, refinement.effort = refinement.effort, Effort.CASES
    try:
        formula = _Formula(refinement)
        differs = f"(distinct {formula.value(old)} {formula.value(new)})"
        for leaf in (
            each for each in news if not _is_open(each) and each not in olds and each.op is not CONSTANT
        ):
            for other in sorted(
                (each for each in olds if each.op == leaf.op and each.type is leaf.type),
                key=lambda each: each.number,
            ):
                if conditions.implies(care, refinement.agree(other, leaf, care)):
                    same = (
                        f"(and (not {formula.poison(leaf)}) (= {formula.value(other)} {formula.value(leaf)}))"
                    )
                    formula.lines.append(
                        f"(assert (or {formula.poison(other) if has_poison else 'false'} {same}))"
                    )
                    olds.add(leaf)
                    break
        # A value that may be undefined can differ at each use, which one variable cannot say.
        if has_poison and not all(is_sound(term, False) for term in _used_twice(new, olds)):
            return False
        if has_poison:
            for term in dict.fromkeys(news):
                if (term in olds or not _is_open(term)) and is_sound(term, True):
                    formula.lines.append(f"(assert (not {formula.poison(term)}))")
    finally:
        refinement.effort = effort
    for line in (
        formula.condition(care),
        f"(not {formula.poison(old)})"
        if has_poison
        else "true",  # without poison, too long a shift harms only itself
        f"(or {formula.poison(new)} {differs})",
    ):
        formula.lines.append(f"(assert {line})")
    if not has_poison:
        formula.lines += [
            f"(assert (not {formula.poison(each)}))"
            for each in dict.fromkeys(news)
            if each in olds or not _is_open(each)
        ]
    formula.explain_atoms(at_least=0)
    if care != FALSE and not formula.is_unsatisfiable():
        budget.refused.add((old, new, care))
        return False
    return True


def _used_twice(term: Term, shared: set[Term]) -> list[Term]:
    """The leaves, and the terms that both sides have, which it uses more than once on one path."""

    def uses(each: Term, depth: int) -> Counter[Term]:
        if each.op is CONSTANT:
            return Counter()
        if each in shared or not _is_open(each):
            return Counter([each])
        if not depth:
            return Counter([each, each])
        parts = [uses(arg, depth - 1) for arg in each.args]
        if each.op is GATE or each.op is SELECT:
            parts[-2:] = [parts[-2] | parts[-1]]
        return sum(parts, Counter())

    return [each for each, count in uses(term, _DEEPEST).items() if count > 1]
