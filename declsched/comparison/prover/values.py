"""Terms. Equal ones are one object.

A term means exactly what its operation did, poison included, so it is folded only where nothing is lost. A core may
be folded to anything that refines it.
"""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Any

from declsched.analysis.alias import FROM_OUTSIDE, NOWHERE, Roots
from declsched.analysis.points_to import signed
from declsched.comparison import scalars
from declsched.comparison.prover.bdd import FALSE, TRUE, Bdd
from declsched.comparison.prover.budget import Budget
from declsched.comparison.prover.term import Term, is_negation, reassembled
from declsched.comparison.scalars import ARITHMETIC, CASTS, COMPARISONS, DIVISIONS, SHIFTS
from declsched.ir import types as types
from declsched.ir.semantics import NO_CLAIMS, Claims, Op, Step
from declsched.ir.types import BOOL, Kind, Type

# Kinds of term that are no operation.
GATE = "gate"  # two values; the condition under which it is the first
SYMBOL = "symbol"  # an input, the result of an event, or a phi of a loop
PROMISE = "promise"  # a value, or poison where it breaks a promise
COMPANY = "company"  # the invocations that run an operation together
CHANGED = "changed"  # memory; the event that wrote to it
MEMORY = types.opaque("memory", 0)

CONSTANT, POISON, UNDEFINED, SELECT, OFFSET = Op.CONSTANT, Op.POISON, Op.UNDEFINED, Op.SELECT, Op.OFFSET
COMMUTING = frozenset(
    {
        Op.ADD,
        Op.MUL,
        Op.AND,
        Op.OR,
        Op.XOR,
        Op.EQ,
        Op.NE,
        Op.FADD,
        Op.FMUL,
        Op.UMIN,
        Op.UMAX,
        Op.SMIN,
        Op.SMAX,
    }
)
_ZERO_CHANGES_NOTHING = frozenset({Op.ADD, Op.SUB, Op.OR, Op.XOR}) | SHIFTS
_NEGATED: dict[str, Op] = {Op.NE: Op.EQ, Op.ULE: Op.ULT, Op.SLE: Op.SLT}
_ONLY_POISON = frozenset(
    "nsw nuw exact disjoint nneg samesign inbounds nusw nonnull align range nnan ninf nofpclass operand".split()
)
_MOST_ARMS = 12  # of a gate whose constants are compared one by one
_DEEPEST_LOGIC = 24
_INDEX = types.integer(64)


class Terms:
    def __init__(self, budget: Budget, has_poison: bool, threads_gates: bool) -> None:
        """`threads_gates` knows which arm of a gate a comparison with a constant has found. That can be costly."""
        self.has_poison, self._threads_gates = has_poison, threads_gates
        self.budget, self.conditions = budget, Bdd(budget)
        self.all: list[Term] = []
        self.atoms: dict[
            int, Term
        ] = {}  # for each variable of the conditions, the term that it is the truth of
        self.always_defined: set[Term] = set()
        self._known: dict[Hashable, Term] = {}
        self._truths: dict[Term, int] = {}
        self._no_case: dict[
            Term, int
        ] = {}  # that a value is none of the constants that it has been compared with
        self.true, self.false = self.constant(BOOL, 1), self.constant(BOOL, 0)

    def raw(
        self,
        op: str,
        kind: Type,
        args: tuple[Term, ...],
        detail: Hashable = None,
        flags: Hashable = NO_CLAIMS,
    ) -> Term:
        """Folds nothing. It is its own core until the caller says otherwise."""
        key = op, kind, args, detail, flags
        term = self._known.get(key)
        if term is None:
            term = self._known[key] = Term()
            term.op, term.type, term.args, term.detail, term.flags = key
            term.core, term.number, term.roots, birth = term, len(self.all), FROM_OUTSIDE, 0
            for arg in args:
                if arg.birth > birth:
                    birth = arg.birth
            term.birth = birth
            self.all.append(term)
        return term

    def constant(self, kind: Type, bits: int) -> Term:
        return self.raw(CONSTANT, kind, (), bits)

    def undefined(self, op: str, kind: Type, is_new: bool = False) -> Term:
        term = self.raw(op, kind, (), len(self.all) if is_new else None)
        term.roots = NOWHERE
        return term

    def symbol(self, kind: Type, birth: int, roots: Roots = FROM_OUTSIDE) -> Term:
        term = self.raw(SYMBOL, kind, (), len(self.all))
        term.birth, term.roots = birth, roots
        return term

    def gate(self, condition: int, then: Term, otherwise: Term) -> Term:
        if condition & 1:
            condition, then, otherwise = condition ^ 1, otherwise, then
        if then.op is GATE and then.detail == condition:
            then = then.args[0]
        if otherwise.op is GATE and otherwise.detail == condition:
            otherwise = otherwise.args[1]
        if condition == FALSE or then is otherwise:
            return otherwise
        count = len(self.all)
        term = self.raw(GATE, then.type, (then, otherwise), condition)
        if term.number >= count:
            term.birth = max(term.birth, self.conditions.birth(condition))
            term.roots = then.roots if then.roots is otherwise.roots else then.roots | otherwise.roots
            if then.core is not then or otherwise.core is not otherwise:
                term.core = self.gate(condition, then.core, otherwise.core)
        return term

    def promise(self, value: Term, poison_flags: Claims) -> Term:
        if not poison_flags:
            return value
        term = self.raw(PROMISE, value.type, (value,), None, poison_flags)
        lasting = self.lasting(poison_flags)
        term.core = self.raw(PROMISE, value.type, (value.core,), None, lasting) if lasting else value.core
        term.roots = value.roots
        return term

    def lasting(self, poison_flags: Claims) -> Claims:
        """Those that may change a value without making it poison, as leave to reassociate does. A core keeps them."""
        if not poison_flags or not self.has_poison:
            return poison_flags
        return frozenset(
            each
            for each in poison_flags
            if (each[0] if isinstance(each, tuple) else each) not in _ONLY_POISON
        )

    def make(
        self, op: str, kind: Type, args: tuple[Term, ...], detail: Hashable = None, flags: Claims = NO_CLAIMS
    ) -> Term:
        """An operation that neither reads nor writes."""
        if op in COMMUTING and _rank(args[0]) > _rank(args[1]):
            args = args[::-1]
        term = self._known.get((op, kind, args, detail, flags)) or self._folded(op, kind, args, detail, flags)
        if term is None:
            term = self.raw(op, kind, args, detail, flags)
            term.core = self._core(term)
            if op is OFFSET:
                term.roots = args[0].roots
            elif op is SELECT:
                term.roots = args[1].roots | args[2].roots
        return term

    def _core(self, term: Term) -> Term:
        op, args = term.op, term.args
        lasting = self.lasting(term.flags)
        if op is SELECT and args[0].type is BOOL and not lasting:
            return self.gate(self.truth(args[0]), args[1].core, args[2].core)
        cores = tuple([arg.core for arg in args])
        if term.flags != lasting or cores != args:
            return self.make(op, term.type, cores, term.detail, lasting).core
        if op in ARITHMETIC and not lasting and len(args) == 2 and args[0].type.kind is not Kind.VECTOR:
            return self._refined(op, term.type, *args) or term
        return term

    def _refined(self, op: str, kind: Type, left: Term, right: Term) -> Term | None:
        if left is right:
            if op in COMPARISONS:
                return self.constant(kind, int(op in (Op.EQ, Op.ULE, Op.SLE)))
            return (
                self.constant(kind, 0) if op in (Op.SUB, Op.XOR) else left if op in (Op.AND, Op.OR) else None
            )
        if right.op is CONSTANT and right.detail == ((1 << kind.bits) - 1 if op is Op.OR else 0):
            return right if op in (Op.AND, Op.MUL, Op.OR) else None
        if left.op is CONSTANT and not left.detail and (op in SHIFTS or op in DIVISIONS):
            return left
        return None

    def _folded(self, op: str, kind: Type, args: tuple[Term, ...], detail: Any, flags: Claims) -> Term | None:
        if kind is BOOL and (plainer := self._logic(op, args, detail, flags)):
            return plainer
        if op in ARITHMETIC:
            last = args[-1]
            if last.op is not CONSTANT or last.type.kind is Kind.VECTOR:
                return None
            if args[0].op is CONSTANT:
                if op in CASTS:
                    bits = scalars.cast(op, last.type.bits, kind.bits, last.detail, flags)
                else:
                    bits = scalars.binary(op, last.type.bits, args[0].detail, last.detail, flags)
                return None if bits is None or self.lasting(flags) else self.constant(kind, bits)
            is_neutral = (
                op in _ZERO_CHANGES_NOTHING
                if last.detail == 0
                else (last.detail == 1 and kind.bits > 1 and op in (Op.MUL, Op.UDIV, Op.SDIV))
                or (op is Op.AND and last.detail == (1 << kind.bits) - 1)
            )
            return args[0] if is_neutral and not self.lasting(flags) else None
        if op is OFFSET:
            return self._offset(kind, args, detail, flags)
        if op is SELECT and is_negation(args[0]):
            return self.make(op, kind, (args[0].args[0], args[2], args[1]), detail, flags)
        if op is SELECT and args[0].op is CONSTANT and not flags:
            return args[1 if args[0].detail else 2]
        if op is Op.INSERT and not flags:
            return reassembled(kind, args, detail)
        if op is Op.EXTRACT:
            return self._extracted(args[0], detail)
        if op is Op.BUILD and all(arg.op is CONSTANT and not arg.detail for arg in args):
            return self.constant(kind, 0)
        return None

    def _logic(self, op: str, args: tuple[Term, ...], detail: Any, flags: Claims) -> Term | None:
        """One form for a test and its opposite."""
        if op in _NEGATED:
            return self.negated(self.make(_NEGATED[op], BOOL, args[::-1], None, flags))
        if op is Op.FCMP and "?" in detail:
            return self.negated(
                self.make(op, BOOL, args, "".join(each for each in "<=>" if each not in detail), flags)
            )
        if flags:
            return None
        if op is Op.XOR and args[1] is self.true and is_negation(args[0]):
            return args[0].args[0]
        if op is SELECT:
            test, then, otherwise = args
            if then in (test, self.true) and otherwise in (test, self.false):
                return test
            return self.negated(test) if (then, otherwise) == (self.false, self.true) else None
        return args[0] if op in (Op.AND, Op.OR) and args[0] is args[1] else None

    def negated(self, term: Term) -> Term:
        return self.make(Op.XOR, BOOL, (term, self.true))

    def _offset(
        self, kind: Type, args: tuple[Term, ...], steps: Sequence[Step], flags: Claims
    ) -> Term | None:
        """Counts constant steps in bytes, and joins those that go forward one after the other."""
        indices: list[Term] = []
        kept: list[Step] = []
        for index, step in zip(args[1:], steps, strict=True):
            if index.op is CONSTANT:
                count = signed(index.detail, index.type.bits)
                distance = count * step.stride
                if (step.limit is None or 0 <= count < step.limit) and abs(distance) < 1 << (kind.bits - 2):
                    if (
                        distance > 0
                        and indices
                        and indices[-1].op is CONSTANT
                        and kept[-1] == (1, None)
                        and indices[-1].detail < 1 << 30
                    ):
                        distance += indices.pop().detail
                        kept.pop()
                    if not distance:
                        continue
                    index, step = self.constant(_INDEX, distance % (1 << 64)), Step(1)
            indices.append(index)
            kept.append(step)
        if not indices:
            return args[0]
        return (
            None
            if tuple(indices) == args[1:] and tuple(kept) == steps
            else self.make(OFFSET, kind, (args[0], *indices), tuple(kept), flags)
        )

    def _extracted(self, whole: Term, path: tuple[int, ...]) -> Term | None:
        start = whole
        for _ in range(_DEEPEST_LOGIC):
            if not path:
                return whole
            if whole.flags:
                break
            if whole.op is Op.BUILD and len(whole.args) == whole.type.count > path[0]:
                whole, path = whole.args[path[0]], path[1:]
            elif whole.op is CONSTANT and path[0] < whole.type.count:
                whole, path = self.constant(whole.type.part(path[0]), 0), path[1:]
            elif whole.op is Op.INSERT and path[: len(whole.detail)] == whole.detail:
                whole, path = whole.args[1], path[len(whole.detail) :]
            elif whole.op is Op.INSERT and whole.detail[: len(path)] != path:
                whole = whole.args[0]
            else:
                break
        if whole is start or not path:
            return None if path else whole
        kind = whole.type
        for index in path:
            kind = kind.part(index)
        term = self.raw(Op.EXTRACT, kind, (whole,), path)
        term.core = term if whole.core is whole else self.raw(Op.EXTRACT, kind, (whole.core,), path)
        return term

    def truth(self, term: Term, depth: int = 0) -> int:
        """The condition that a Boolean is true, where it is defined."""
        term = term.core
        known = self._truths.get(term)
        if known is None:
            known = self._truths[term] = (
                self._truth(term, depth + 1) if depth < _DEEPEST_LOGIC else self._atom(term)
            )
        return known

    def is_case(self, value: Term, label: int) -> int:
        return self.truth(self.make(Op.EQ, BOOL, (value.core, self.constant(value.type, label))))

    def known_equality(self, one: Term, other: Term) -> int:
        """The condition that two values are equal, if a branch has asked that."""
        args = tuple(sorted((one.core, other.core), key=_rank))
        return self._truths.get(self._known.get((Op.EQ, BOOL, args, None, NO_CLAIMS), self.false), FALSE)

    def _truth(self, term: Term, depth: int) -> int:
        op, args, conditions = term.op, term.args, self.conditions
        if op is CONSTANT:
            return TRUE if term.detail else FALSE
        if term.flags:
            return self._atom(term)
        if op is GATE:
            return conditions.choose(term.detail, self.truth(args[0], depth), self.truth(args[1], depth))
        if op in (Op.AND, Op.OR, Op.XOR, Op.EQ) and args[0].type is BOOL:
            left, right = self.truth(args[0], depth), self.truth(args[1], depth)
            if op is Op.AND or op is Op.OR:
                return conditions.both(left, right) if op is Op.AND else conditions.either(left, right)
            return conditions.choose(left, right ^ 1, right) ^ (op is Op.EQ)
        if op in COMPARISONS and CONSTANT in (args[0].op, args[1].op):
            return self._against_constant(term, depth)
        return self._atom(term)

    def _against_constant(self, term: Term, depth: int) -> int:
        conditions, at = self.conditions, int(term.args[0].op is CONSTANT)
        value, label = term.args[at], term.args[1 - at]
        if value.op is GATE and self._threads_gates and _has_constant_arm(value):
            arms = (self.make(term.op, BOOL, (label, arm) if at else (arm, label)) for arm in value.args)
            return conditions.choose(value.detail, *(self.truth(arm, depth) for arm in arms))
        if term.op is not Op.EQ:
            return self._atom(term)
        if value.op is Op.ZEXT and not value.flags:
            narrow = value.args[0]
            return FALSE if label.detail >> narrow.type.bits else self.is_case(narrow, label.detail)
        if (
            value.op is Op.ADDRESS
            and not label.detail
            and not value.detail.may_be_null
            and value.type.name == 0
        ):
            return FALSE
        # A value equals one constant at most, which this encoding knows without being told.
        others = self._no_case.get(value, TRUE)
        is_this = self._atom(term)
        self._no_case[value] = conditions.without(others, is_this)
        return conditions.both(others, is_this)

    def _atom(self, term: Term) -> int:
        condition = self.conditions.variable(term.birth)
        self.atoms[self.conditions.top(condition)] = term
        return condition


def _rank(term: Term) -> tuple[bool, int]:
    return term.op is CONSTANT, term.core.number


def _has_constant_arm(gate: Term) -> bool:
    arms = [gate]
    for arm in arms:
        if arm.op is GATE and len(arms) < 2 * _MOST_ARMS:
            arms += arm.args
    return len(arms) < 2 * _MOST_ARMS and any(arm.op is CONSTANT for arm in arms)
