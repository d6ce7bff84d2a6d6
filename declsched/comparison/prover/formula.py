"""Terms and conditions as a formula over bit vectors, in SMT-LIB. What lies deep in a term is a free variable.

Only the top few levels of a term are spelt out, and only operations that bit vectors express exactly. A free variable
allows more values than the term can have, so a formula that is unsatisfiable is so for the whole term too. A term has
one constant for its value and one for whether it is poison, as in Alive2. A path condition becomes nested `ite`s over
its atoms, of which only some are tied to the terms that they stand for.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable

from declsched.comparison.prover.bdd import FALSE, TRUE, Condition
from declsched.comparison.prover.budget import (
    DEEPEST_ATOM,
    DEEPEST_CONDITION,
    DEEPEST_FORMULA,
    LARGEST_CONDITION,
    MOST_ATOMS,
    SMALL_INPUT,
    WIDEST_FORMULA,
    WIDEST_SCALAR,
)
from declsched.comparison.prover.term import CONSTANT, GATE, LOAD, PROMISE, SELECT, UNDEFINED, Term
from declsched.comparison.prover.terms import Terms
from declsched.comparison.scalars import ARITHMETIC, CASTS, COMPARISONS, SHIFTS
from declsched.ir.semantics import DIVISIONS, Op
from declsched.ir.types import Kind

_SPELLINGS = {Op.EQ: "=", Op.NE: "distinct"}
_EXTREMES = {Op.UMIN: "bvule", Op.UMAX: "bvuge", Op.SMIN: "bvsle", Op.SMAX: "bvsge"}
_UNDERSTOOD = frozenset("nsw nuw exact disjoint nneg samesign".split())


def is_scalar(term: Term) -> bool:
    return term.type.kind in (Kind.INTEGER, Kind.POINTER) and term.type.bits <= WIDEST_SCALAR


def is_open(term: Term) -> bool:
    """Lemma: the formula can say exactly what such a term is, given its operands."""
    if term.op is GATE:
        return True
    if term.core.op is not LOAD and term.core.flags:
        return False
    if term.op is PROMISE:
        return True
    if term.op not in ARITHMETIC and term.op is not SELECT:
        return False
    if not all(map(is_scalar, term.args)):  # shortcut
        return False
    return bool(term.flags <= _UNDERSTOOD)


def upper_part(term: Term, depth: int = DEEPEST_FORMULA) -> dict[Term, bool]:
    """The terms near the top of a term, each with whether the formula is to look into it."""
    found, level = {term: False}, [term]
    for _ in range(depth):
        below = []
        for opened in filter(is_open, level[:WIDEST_FORMULA]):
            found[opened] = True
            for arg in opened.args:
                if arg not in found:
                    found[arg] = False
                    below.append(arg)
        level = below
    return found


class Formula:
    """A core has its value under the fixed choice for each undef, as in path conditions.

    A term may have another, if it is made of `choices`: inputs that may be undef, each with a variable of its own.
    """

    def __init__(self, terms: Terms) -> None:
        self._terms = terms
        self._lines: list[str] = []
        self._names: dict[tuple[str, Hashable], str] = {}
        self._condition_count = 0
        self.atoms: list[int] = []  # the variables of the conditions in it
        self.opened: set[Term] = set()  # the terms that it looks into
        self.choices: dict[Term, Term] = {}  # with the input whose variable each has
        self._has_choice: dict[Term, bool] = {}
        self._inputs: dict[str, int] = {}  # the free bit vectors, with their widths
        self.multiplies = False  # or divides

    @property
    def text(self) -> str:
        return "\n".join(self._lines)

    def with_small_inputs(self) -> str:
        """The text, with more required. So each of its models is one of the formula."""
        lines = [self.text]
        for name, bits in self._inputs.items():
            if bits > SMALL_INPUT:
                lines.append(f"(declare-const low_{name} (_ BitVec {SMALL_INPUT}))")
                lines.append(f"(assert (= {name} {_extended(False, bits - SMALL_INPUT, f'low_{name}')}))")
        return "\n".join(lines)

    def require(self, text: str) -> None:
        self._lines.append(f"(assert {text})")

    def value(self, term: Term, depth: int = DEEPEST_ATOM) -> str:
        if term in self.choices:
            return self._named("choice", self.choices[term], _sort(term))
        if not self._is_made_of_choices(term):
            return self.core(term, depth)
        if term.op is PROMISE:
            return self.value(term.args[0])
        return self._named(
            "value", term, _sort(term), lambda: self._computed(term, list(map(self.value, term.args)))
        )

    def core(self, term: Term, depth: int) -> str:
        core = term.core
        if core.op is CONSTANT:
            return f"(_ bv{core.detail} {core.type.bits})"
        if depth <= 0 or not is_open(core):
            return self._named("core", core, _sort(core))
        return self._named(
            "core",
            core,
            _sort(core),
            lambda: self._computed(core, [self.core(arg, depth - 1) for arg in core.args]),
        )

    def poison(self, term: Term) -> str:
        if term.op is CONSTANT or term.op is UNDEFINED or not self._terms.has_poison:
            return "false"
        if term not in self.opened or term.op is PROMISE:
            return self._named("poison", term, "Bool")
        return self._named("poison", term, "Bool", lambda: self._poisoned(term))

    def condition(self, condition: Condition, depth: int = 0) -> str:
        if condition is TRUE or condition is FALSE:
            return "true" if condition is TRUE else "false"
        if condition.is_negated:
            return f"(not {self.condition(~condition, depth)})"

        def spelt_out() -> str:
            self._condition_count += 1
            low, high = self.condition(condition.low, depth + 1), self.condition(condition.high, depth + 1)
            return f"(ite {self.atom(condition.variable)} {high} {low})"

        if self._condition_count >= LARGEST_CONDITION or depth >= DEEPEST_CONDITION:
            return self._named("condition", condition, "Bool")
        self.atom(condition.variable)  # so that the newest atoms come first
        return self._named("condition", condition, "Bool", spelt_out)

    def atom(self, variable: int) -> str:
        if ("atom", variable) not in self._names:
            self.atoms.append(variable)
        return self._named("atom", variable, "Bool")

    def explain_atoms(self, at_least: int) -> list[int]:
        """Says what the first few stand for, and those that share a value with what is there. It gives them."""
        explained: list[int] = []
        for place, variable in enumerate(self.atoms):
            atom = self._terms.atoms.of_variable[variable]
            if len(explained) < MOST_ATOMS and (place < at_least or self._shares_a_value(atom)):
                explained.append(variable)
                self.require(f"(= {self.atom(variable)} (= {self.core(atom, DEEPEST_ATOM)} #b1))")
        return explained

    def _shares_a_value(self, atom: Term) -> bool:
        chosen = {choice.core for choice in self.choices}
        return any(
            ("core", part) in self._names or part in chosen for part in upper_part(atom, DEEPEST_ATOM - 1)
        )

    def _is_made_of_choices(self, term: Term) -> bool:
        if not self.choices or term not in self.opened:
            return term in self.choices
        if term not in self._has_choice:
            self._has_choice[term] = term in self.choices or any(map(self._is_made_of_choices, term.args))
        return self._has_choice[term]

    def _named(self, role: str, subject: Hashable, sort: str, define: Callable[[], str] | None = None) -> str:
        """A constant, which is free unless `define` is given when it is first asked for."""
        name = self._names.get((role, subject))
        if name is None:
            name = self._names[role, subject] = f"{role}{len(self._names)}"
            self._lines.append(f"(declare-const {name} {sort})")
            if define:
                self.require(f"(= {name} {define()})")
            elif isinstance(subject, Term) and sort != "Bool":
                self._inputs[name] = subject.type.bits
        return name

    def _computed(self, term: Term, args: list[str]) -> str:
        op, bits = term.op, term.type.bits
        if op is GATE:
            return f"(ite {self.condition(term.detail)} {args[0]} {args[1]})"
        if op is SELECT:
            return f"(ite (= {args[0]} #b1) {args[1]} {args[2]})"
        if op is Op.TRUNC:
            return _truncated(bits, args[0])
        if op in CASTS:
            return _extended(op is Op.SEXT, bits - term.args[0].type.bits, args[0])
        if op in _EXTREMES:
            return f"(ite ({_EXTREMES[Op(op)]} {args[0]} {args[1]}) {args[0]} {args[1]})"
        text = f"({_spelling(op)} {args[0]} {args[1]})"
        self.multiplies |= op is Op.MUL or op in DIVISIONS
        if op in SHIFTS and not self._terms.has_poison:
            # Without poison, too long a shift gives a value of which nothing is known.
            return f"(ite {_is_too_long(args[1], bits)} {self._named('overshift', term, _sort(term))} {text})"
        return f"(ite {text} #b1 #b0)" if op in COMPARISONS else text

    def _poisoned(self, term: Term) -> str:
        op, causes = term.op, list(map(self.poison, term.args))
        if op is GATE:
            return f"(ite {self.condition(term.detail)} {causes[0]} {causes[1]})"
        args, bits = list(map(self.value, term.args)), term.args[0].type.bits
        if op is SELECT:
            return f"(or {causes[0]} (ite (= {args[0]} #b1) {causes[1]} {causes[2]}))"
        if op in SHIFTS:
            causes.append(_is_too_long(args[1], bits))
        causes += [_broken(flag, op, bits, term.type.bits, args) for flag in sorted(term.flags)]
        return f"(or false {' '.join(causes)})"


def _sort(term: Term) -> str:
    return f"(_ BitVec {term.type.bits})"


def _spelling(op: str) -> str:
    return _SPELLINGS.get(Op(op), f"bv{op}")


def _is_too_long(amount: str, bits: int) -> str:
    return f"(bvuge {amount} (_ bv{bits} {bits}))"


def _truncated(bits: int, text: str) -> str:
    return f"((_ extract {bits - 1} 0) {text})"


def _extended(is_signed: bool, bits: int, text: str) -> str:
    return f"((_ {'sign' if is_signed else 'zero'}_extend {bits}) {text})"


def _broken(flag: str, op: str, bits: int, result_bits: int, args: list[str]) -> str:
    """That the operands break a poison flag."""
    left, right, zero, is_signed = args[0], args[-1], f"(_ bv0 {bits})", flag == "nsw"
    if flag == "nneg":
        return f"(bvslt {left} {zero})"
    if flag == "samesign":
        return f"(bvslt (bvxor {left} {right}) {zero})"
    if flag == "disjoint":
        return f"(distinct (bvand {left} {right}) {zero})"
    if op is Op.TRUNC:
        return f"(distinct {left} {_extended(is_signed, bits - result_bits, _truncated(result_bits, left))})"
    result = f"({_spelling(op)} {left} {right})"
    if flag == "exact":
        return f"(distinct {left} ({'bvmul' if op in DIVISIONS else 'bvshl'} {result} {right}))"
    if op is Op.SHL:
        return f"(distinct {left} ({'bvashr' if is_signed else 'bvlshr'} {result} {right}))"
    more = bits if op is Op.MUL else 1
    left, right, result = (_extended(is_signed, more, text) for text in (left, right, result))
    return f"(distinct ({_spelling(op)} {left} {right}) {result})"
