"""Makes terms. Equal ones are one object.

A term means exactly what its operation did, poison included, so it is folded only where nothing is lost. Its core may
be folded to anything that refines it.
"""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Any

from declsched.analysis.alias import FROM_OUTSIDE, NOWHERE, Roots
from declsched.analysis.points_to import signed
from declsched.comparison import scalars
from declsched.comparison.prover.atoms import Atoms
from declsched.comparison.prover.bdd import FALSE, Bdd, Condition
from declsched.comparison.prover.budget import LONGEST_INSERT_CHAIN, Budget
from declsched.comparison.prover.operations import claim_name
from declsched.comparison.prover.term import (
    CONSTANT,
    FREEZE,
    GATE,
    LOAD,
    OFFSET,
    POISON,
    PROMISE,
    SELECT,
    STORE,
    SYMBOL,
    UNDEFINED,
    WAY,
    Term,
    is_negation,
    is_short_shift,
    rank,
    reassembled,
)
from declsched.comparison.scalars import ARITHMETIC, CASTS, COMPARISONS, SHIFTS
from declsched.ir import types as types
from declsched.ir.semantics import DIVISIONS, NO_CLAIMS, Claims, Op, Step
from declsched.ir.types import BOOL, Kind, Type

COMMUTING = frozenset(map(Op, "add mul and or xor eq ne fadd fmul umin umax smin smax".split()))
BYTES = Step(1)
_ZERO_CHANGES_NOTHING = frozenset({Op.ADD, Op.SUB, Op.OR, Op.XOR}) | SHIFTS
_NEGATED: dict[str, Op] = {Op.NE: Op.EQ, Op.ULE: Op.ULT, Op.SLE: Op.SLT}
_ONLY_POISON = frozenset(
    "nsw nuw exact disjoint nneg samesign inbounds nusw nonnull align range nnan ninf nofpclass".split()
)
_INDEX = types.integer(64)
_NEAR = 1 << 30  # bytes, to which another distance can be added without wrapping


class Terms:
    def __init__(self, budget: Budget, has_poison: bool, threads_gates: bool) -> None:
        self.has_poison, self.budget, self.bdd = has_poison, budget, Bdd(budget)
        self.all: list[Term] = []
        self._known: dict[Hashable, Term] = {}
        # Unknown functions that make no poison and no undef of their own.
        self.keep_defined: set[Term] = set()
        self.atoms = Atoms(self, threads_gates)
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
            birth, has_undef = 0, False
            for arg in args:
                if arg.birth > birth:
                    birth = arg.birth
                has_undef = has_undef or arg.has_undef
            term.birth, term.has_undef = birth, has_undef
            term.core, term.number, term.roots = term, len(self.all), FROM_OUTSIDE
            self.all.append(term)
        return term

    def find(self, op: str, kind: Type, args: tuple[Term, ...]) -> Term | None:
        return self._known.get((op, kind, args, None, NO_CLAIMS))

    def has_undefined_results(self) -> bool:
        """Whether some term is known to be undefined or poison, for some operands that are neither."""
        for term in self.all:
            if term.op is UNDEFINED or term.op is POISON:
                return True
            if term.op in SHIFTS and not is_short_shift(term.args[1]):
                return True
            if (
                term.flags
                and term.op is not LOAD
                and term.op is not STORE
                and self.lasting(term.flags) != term.flags
            ):
                return True
        return False

    def constant(self, kind: Type, bits: int) -> Term:
        return self.raw(CONSTANT, kind, (), bits)

    def undefined(self, op: str, kind: Type, is_new: bool = False) -> Term:
        """Undef, or poison."""
        term = self.raw(op, kind, (), len(self.all) if is_new else None)
        term.roots, term.has_undef = NOWHERE, op is UNDEFINED
        return term

    def is_unwritten(self, term: Term) -> bool:
        """Whether it is what a load of unwritten memory gives, in an IR in which each use of undef is a term of its own."""
        return term.op is UNDEFINED and term.detail is None and not self.has_poison

    def symbol(self, kind: Type, birth: int, roots: Roots = FROM_OUTSIDE) -> Term:
        term = self.raw(SYMBOL, kind, (), len(self.all))
        term.birth, term.roots = birth, roots
        return term

    def freeze(self, value: Term, birth: int) -> Term:
        """One that equals no other. `birth` is that of the loop in each trip of which it picks anew."""
        term = self.raw(FREEZE, value.type, (value, self.symbol(WAY, birth)))
        term.roots, term.has_undef = value.roots | FROM_OUTSIDE, False
        return term

    def gate(self, condition: Condition, then: Term, otherwise: Term) -> Term:
        if condition.is_negated:
            condition, then, otherwise = ~condition, otherwise, then
        if then.op is GATE and then.detail is condition:
            then = then.args[0]
        if otherwise.op is GATE and otherwise.detail is condition:
            otherwise = otherwise.args[1]
        if condition is FALSE or then is otherwise:
            return otherwise
        count = len(self.all)
        term = self.raw(GATE, then.type, (then, otherwise), condition)
        if term.number >= count:
            term.birth = max(term.birth, condition.birth)
            term.roots = then.roots if then.roots is otherwise.roots else then.roots | otherwise.roots
            if then.core is not then or otherwise.core is not otherwise:
                term.core = self.gate(condition, then.core, otherwise.core)
        return term

    def promise(self, value: Term, flags: Claims) -> Term:
        if not flags:
            return value
        term, lasting = self.raw(PROMISE, value.type, (value,), None, flags), self.lasting(flags)
        term.core, term.roots = value.core, value.roots
        if lasting:
            term.core = self.raw(PROMISE, value.type, (value.core,), None, lasting)
            term.core.roots = value.roots
        return term

    def lasting(self, flags: Claims) -> Claims:
        """Those that may change a value without making it poison, as leave to reassociate does. A core keeps them."""
        if not flags or not self.has_poison:
            return flags
        return frozenset(flag for flag in flags if claim_name(flag) not in _ONLY_POISON)

    def make(
        self, op: str, kind: Type, args: tuple[Term, ...], detail: Hashable = None, flags: Claims = NO_CLAIMS
    ) -> Term:
        """An operation that neither reads nor writes."""
        if op in COMMUTING and rank(args[0]) > rank(args[1]):
            args = args[1], args[0]
        term = self._known.get((op, kind, args, detail, flags)) or self._folded(op, kind, args, detail, flags)
        if term is None:
            term = self.raw(op, kind, args, detail, flags)
            term.core = self._core(term)
            if op is OFFSET:
                term.roots = args[0].roots
            elif op is SELECT:
                term.roots = args[1].roots | args[2].roots
        return term

    def negated(self, term: Term) -> Term:
        return self.make(Op.XOR, BOOL, (term, self.true))

    def _core(self, term: Term) -> Term:
        op, args = term.op, term.args
        lasting = self.lasting(term.flags)
        if op is SELECT and args[0].type is BOOL and not lasting:
            return self.gate(self.atoms.truth(args[0]), args[1].core, args[2].core)
        cores = tuple([arg.core for arg in args])
        if term.flags != lasting or cores != args:
            return self.make(op, term.type, cores, term.detail, lasting).core
        if op in ARITHMETIC and not lasting and len(args) == 2 and args[0].type.kind is not Kind.VECTOR:
            return self._refined(op, term.type, *args) or term
        return term

    def _refined(self, op: str, kind: Type, left: Term, right: Term) -> Term | None:
        """Lemma: the result is one of the values that the operation may give, and the only one if that is defined."""
        if left is right:
            if op in COMPARISONS:
                return self.constant(kind, int(op in (Op.EQ, Op.ULE, Op.SLE)))
            if op in (Op.SUB, Op.XOR):
                return self.constant(kind, 0)
            return left if op in (Op.AND, Op.OR) else None
        absorbing = (1 << kind.bits) - 1 if op is Op.OR else 0
        if op in (Op.AND, Op.MUL, Op.OR) and right.op is CONSTANT and right.detail == absorbing:
            return right
        # Without poison, too long a shift gives any value, even of zero.
        if (
            (op in DIVISIONS or (op in SHIFTS and self.has_poison))
            and left.op is CONSTANT
            and not left.detail
        ):
            return left
        return None

    def _folded(self, op: str, kind: Type, args: tuple[Term, ...], detail: Any, flags: Claims) -> Term | None:
        if kind is BOOL and (plainer := self._folded_logic(op, args, detail, flags)):
            return plainer
        if op in ARITHMETIC:
            return self._folded_arithmetic(op, kind, args, flags)
        if op is OFFSET:
            return self._folded_offset(kind, args, detail, flags)
        if op is SELECT:
            return self._folded_select(kind, args, flags)
        if op is Op.INSERT and (whole := reassembled(kind, args, detail)):
            return self.promise(whole, flags)
        if op is Op.EXTRACT and (part := self._extracted(args[0], detail)):
            return self.promise(part, flags)
        if op is Op.BUILD and all(arg.op is CONSTANT and not arg.detail for arg in args):
            return self.constant(kind, 0)
        return None

    def _folded_arithmetic(self, op: str, kind: Type, args: tuple[Term, ...], flags: Claims) -> Term | None:
        first, last = args[0], args[-1]
        if last.op is not CONSTANT or last.type.kind is Kind.VECTOR or self.lasting(flags):
            return None
        if first.op is not CONSTANT:
            return first if _is_neutral(op, kind, last.detail) else None
        if op in CASTS:
            bits = scalars.cast(op, last.type.bits, kind.bits, last.detail, flags)
        else:
            bits = scalars.binary(op, last.type.bits, first.detail, last.detail, flags)
        return None if bits is None else self.constant(kind, bits)

    def _folded_select(self, kind: Type, args: tuple[Term, ...], flags: Claims) -> Term | None:
        test, then, otherwise = args
        if is_negation(test):
            return self.make(SELECT, kind, (test.args[0], otherwise, then), None, flags)
        if test.op is CONSTANT:
            return self.promise(then if test.detail else otherwise, flags)
        return None

    def _folded_logic(self, op: str, args: tuple[Term, ...], detail: Any, flags: Claims) -> Term | None:
        """One form for a test and its opposite."""
        if op in _NEGATED:
            return self.negated(self.make(_NEGATED[op], BOOL, (args[1], args[0]), None, flags))
        if op is Op.FCMP and "?" in detail:
            opposite = "".join(outcome for outcome in "<=>" if outcome not in detail)
            return self.negated(self.make(op, BOOL, args, opposite, flags))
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

    def _folded_offset(
        self, kind: Type, args: tuple[Term, ...], steps: Sequence[Step], flags: Claims
    ) -> Term | None:
        """Counts constant steps in bytes, and joins those that go forward one after the other."""
        base, *indices = args
        given, kept = list(zip(indices, steps, strict=True)), list[tuple[Term, Step]]()
        for index, step in given:
            distance = _distance(index, step, kind)
            # Read as unsigned, a negative index overflows when it is scaled, and a distance in bytes does not.
            if distance is None or (distance < 0 and "nuw" in flags):
                kept.append((index, step))
            elif distance:
                if distance > 0 and kept and _is_short_hop(*kept[-1]):
                    distance += kept.pop()[0].detail
                kept.append((self.constant(_INDEX, distance % (1 << _INDEX.bits)), BYTES))
            elif index.detail:  # a step over nothing still needs a base that is in bounds
                base = self.promise(base, flags & {"inbounds"})
        if not kept:
            return self.promise(base, self.lasting(flags)) if self.has_poison else base
        if kept == given:
            return None
        new_indices, new_steps = zip(*kept, strict=True)
        return self.make(OFFSET, kind, (base, *new_indices), new_steps, flags)

    def _extracted(self, start: Term, path: tuple[int, ...]) -> Term | None:
        whole = start
        for _ in range(LONGEST_INSERT_CHAIN):
            nearer = self._nearer_part(whole, path)
            if nearer is None:
                break
            whole, path = nearer
        if not path:
            return whole
        if whole is start:
            return None
        kind = whole.type
        for index in path:
            kind = kind.part(index)
        term = self.raw(Op.EXTRACT, kind, (whole,), path)
        term.core = term if whole.core is whole else self.raw(Op.EXTRACT, kind, (whole.core,), path)
        return term

    def _nearer_part(self, whole: Term, path: tuple[int, ...]) -> tuple[Term, tuple[int, ...]] | None:
        """A simpler term, and the path in it that leads to the same part."""
        if not path or whole.flags:
            return None
        if whole.op is Op.BUILD and len(whole.args) == whole.type.count > path[0]:
            return whole.args[path[0]], path[1:]
        if whole.op is CONSTANT and path[0] < whole.type.count:
            return self.constant(whole.type.part(path[0]), 0), path[1:]
        if whole.op is Op.INSERT:
            (rest, part), inserted_at = whole.args, whole.detail
            if path[: len(inserted_at)] == inserted_at:
                return part, path[len(inserted_at) :]
            if inserted_at[: len(path)] != path:
                return rest, path
        return None


def _is_neutral(op: str, kind: Type, right: int) -> bool:
    if right == 0:
        return op in _ZERO_CHANGES_NOTHING
    if op is Op.AND:
        return right == (1 << kind.bits) - 1
    return right == 1 and kind.bits > 1 and op in (Op.MUL, Op.UDIV, Op.SDIV)


def _distance(index: Term, step: Step, pointer: Type) -> int | None:
    """In bytes, if the index is a constant within its limit and far from wrapping."""
    if index.op is not CONSTANT:
        return None
    count = signed(index.detail, index.type.bits)
    if step.limit is not None and not 0 <= count < step.limit:
        return None
    distance = count * step.stride
    return distance if abs(distance) < 1 << (pointer.bits - 2) else None


def _is_short_hop(index: Term, step: Step) -> bool:
    return index.op is CONSTANT and step == BYTES and 0 <= signed(index.detail, index.type.bits) < _NEAR
