"""Where is a value of the later version no poison? Wherever the earlier one vouches for it, or nothing makes any."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import cached_property
from itertools import islice

from declsched.comparison.prover.bdd import FALSE, TRUE
from declsched.comparison.prover.memories import Memories
from declsched.comparison.prover.refinement import Effort
from declsched.comparison.prover.source import Source
from declsched.comparison.prover.source_trace import Fact, FactKind
from declsched.comparison.prover.term import Term, is_negation
from declsched.comparison.prover.values import CONSTANT, GATE, OFFSET, POISON, PROMISE, SELECT, UNDEFINED
from declsched.comparison.scalars import ARITHMETIC, DIVISIONS, SHIFTS
from declsched.ir.semantics import Op
from declsched.ir.types import BOOL, Kind

_SURE = frozenset({CONSTANT, Op.ADDRESS, Op.FREEZE})
# Poison in an operand of these is poison in the result, and without promises nothing else is.
_STRICT = (ARITHMETIC - DIVISIONS) | {
    OFFSET,
    Op.FCMP,
    Op.FADD,
    Op.FSUB,
    Op.FMUL,
    Op.FDIV,
    Op.FNEG,
    Op.TO_INTEGER,
}
_CANDIDATES = {Effort.SHAPE: 60, Effort.CASES: 12, Effort.ARITHMETIC: 2}
_FURTHEST = 3000  # facts
_POISON_DEPTH = 6


class Evidence(Memories):
    def __init__(self, earlier: Source) -> None:
        super().__init__(earlier.stores, earlier.frozen)
        self.trace, self._earlier = earlier.trace, earlier
        self._has_poison = earlier.graph.version.semantics.has_poison
        self._asking: set[Hashable] = set()

    def by_arithmetic(self, old: Term, new: Term, care: int) -> bool:
        from declsched.comparison.prover.arithmetic import refines  # z3 is slow to import

        return refines(self, old, new, care, self._has_poison)

    def is_impossible(self, path: int) -> bool:
        from declsched.comparison.prover.arithmetic import is_impossible

        return is_impossible(self, path)

    def _candidates(self, sort: FactKind, term: Term, fits: Callable[[Fact], bool]) -> Iterator[Fact]:
        """Those about the same core, and then others that lie near."""
        yield from filter(fits, self.trace.nearby((sort, term.core)))
        others = (
            fact for fact in islice(self.trace.nearby(sort), _FURTHEST) if fact.args[0].core is not term.core
        )
        yield from islice(
            (fact for fact in others if fact.args[0].type is term.type and fits(fact)),
            _CANDIDATES[self.effort],
        )

    def _gathered(
        self,
        sort: FactKind,
        term: Term,
        care: int,
        fits: Callable[[Fact], bool],
        proves: Callable[[Fact, int], int],
    ) -> int:
        """Where some fact proves it."""
        conditions, holds = self.conditions, FALSE

        def is_of_use(fact: Fact) -> bool:
            return fits(fact) and conditions.both(care, fact.path) != FALSE

        for fact in self._candidates(sort, term, is_of_use):
            found = proves(fact, conditions.both(care, fact.path))
            if found := conditions.both(found, fact.path):
                self.trace.served(fact)
                holds, care = conditions.either(holds, found), conditions.without(care, found)
                if care == FALSE:
                    break
        return holds

    def _vouches(self, fact: Fact, args: Sequence[Term], care: int) -> int:
        holds = self.all_agree(fact.args, args, care)
        return holds and self.conditions.both(holds, self.trace.reached(fact.path, fact.time))

    def defined(self, value: Term, care: int, allows_undefined: bool = False) -> int:
        value = value.args[0] if is_negation(value) else value
        op = value.op
        if not self._has_poison or op in _SURE or value in self.terms.always_defined:
            return TRUE
        if op is POISON or op is UNDEFINED:
            return TRUE if allows_undefined and op is UNDEFINED else FALSE
        key = value, allows_undefined
        if key in self._asking or care == FALSE:
            return FALSE
        self._asking.add(key)
        try:
            return self.remembered(key, care, self._defined, value, allows_undefined)
        finally:
            self._asking.remove(key)

    def _defined(self, value: Term, allows_undefined: bool, care: int) -> int:
        conditions, holds = self.conditions, FALSE
        for found in self._signs_of_health(value, allows_undefined, care):
            holds = conditions.either(holds, found)
            if conditions.implies(care, holds):
                break
        return holds

    def _signs_of_health(self, value: Term, allows_undefined: bool, care: int) -> Iterator[int]:
        conditions, trace, op = self.conditions, self.trace, value.op
        for sort in (FactKind.DEFINED, FactKind.ACCESS):
            for fact in trace.nearby((sort, value.core)):
                if shared := conditions.both(care, fact.path):
                    yield self._vouches(fact, (value,), shared)
        for term, fact in self._unpoisoned.get(value.core, ()) if allows_undefined else ():
            if shared := conditions.both(care, fact.path):
                yield conditions.both(self.agree(term, value, shared), trace.reached(fact.path, fact.time))
        if op is GATE:
            yield self.split(
                value.detail,
                care,
                lambda index, rest: self.defined(value.args[index], rest, allows_undefined),
            )
        elif op is SELECT and value.args[0].type is BOOL:
            yield self._defined_choice(value, allows_undefined, care)
        elif (
            not value.flags
            and (op in _STRICT or op is Op.BUILD)
            and (op not in SHIFTS or _is_short(value.args[1]))
        ):
            holds = TRUE
            for arg in value.args:
                holds = conditions.both(
                    holds, self.defined(arg, conditions.both(care, holds), allows_undefined)
                )
            yield holds
            if value.type is BOOL and op in (Op.AND, Op.OR) and not allows_undefined:
                yield self._defined_by_one_side(value, care)
        if value.number >= self._earlier.term_count and not self._lifts:
            for sort in (FactKind.DEFINED, FactKind.TESTED)[: 1 + allows_undefined]:
                fits = lambda fact: is_like(fact.args[0], value)  # noqa: E731
                yield self._gathered(
                    sort, value, care, fits, lambda fact, rest: self._vouches(fact, (value,), rest)
                )

    def _defined_choice(self, select: Term, allows_undefined: bool, care: int) -> int:
        conditions, (test, *arms) = self.conditions, select.args
        sound = self.defined(test, care)
        rest = conditions.both(care, sound)
        holds = self.split(
            self.truth(test, care),
            rest,
            lambda index, each: self.defined(arms[index], each, allows_undefined),
        )
        return conditions.both(sound, holds)

    def _defined_by_one_side(self, value: Term, care: int) -> int:
        """Where one operand decides it, the other may be undefined, though no poison."""
        conditions, holds = self.conditions, FALSE
        for one, other in (value.args, value.args[::-1]):
            decides = conditions.both(self.defined(one, care), self.truth(one, care) ^ (value.op is Op.AND))
            sound = self.defined(other, conditions.both(care, decides), allows_undefined=True)
            holds = conditions.either(holds, conditions.both(decides, sound))
        return holds

    @cached_property
    def _unpoisoned(self) -> dict[Term, list[tuple[Term, Fact]]]:
        """The terms whose poison would make the earlier version undefined, by their cores."""
        found: dict[Term, list[tuple[Term, Fact]]] = defaultdict(list)
        for sort in (FactKind.DEFINED, FactKind.TESTED, FactKind.ACCESS, FactKind.RAN):
            for fact in self.trace.facts.get(sort, ()):
                if sort is FactKind.RAN and fact.operation.op not in DIVISIONS:
                    continue
                terms = [(fact.args[-1], 0)]
                for term, depth in terms:
                    found[term.core].append((term, fact))
                    if depth < _POISON_DEPTH and len(terms) < 24 and term.type.kind is not Kind.VECTOR:
                        is_strict = term.op in _STRICT or term.op is PROMISE or term.op in DIVISIONS
                        args = term.args if is_strict else term.args[:1] if term.op is SELECT else ()
                        terms += [(arg, depth + 1) for arg in args if arg.op is not CONSTANT]
        return found

    def truth(self, value: Term, care: int) -> int:
        return self.cases(value, [1], care)[0]

    def cases(self, value: Term, labels: Sequence[int], care: int, depth: int = 0) -> list[int]:
        """That a value of the later version equals each label, in the earlier version's own conditions if possible."""
        conditions, earlier = self.conditions, self._earlier
        own = earlier.cases(value, labels)
        if care == FALSE or all(map(earlier.has_asked, own)):
            return own
        if value.type is BOOL and depth < 12 and (logic := self._logic(value, care, depth + 1)) is not None:
            return [logic ^ (label == 0) for label in labels]
        found: list[tuple[int, Term]] = []

        def proves(fact: Fact, rest: int) -> int:
            holds = self._vouches(fact, (value,), rest)
            found.append((conditions.both(holds, fact.path), fact.args[0]))
            return holds

        self._gathered(
            FactKind.TESTED,
            value,
            care,
            lambda fact: is_like(fact.args[0], value) or self.effort > Effort.SHAPE,
            proves,
        )
        for holds, test in found:
            holds = conditions.given(holds, care)
            own = [
                conditions.choose(holds, *pair) for pair in zip(earlier.cases(test, labels), own, strict=True)
            ]
        # What was simplified holds only where it was asked for.
        plain = earlier.cases(value, labels)
        return [conditions.choose(care, *pair) for pair in zip(own, plain, strict=True)] if found else own

    def _logic(self, value: Term, care: int, depth: int) -> int | None:
        conditions = self.conditions

        def of(term: Term, rest: int) -> int:
            return self.cases(term, [1], rest, depth)[0]

        if value.op is GATE or value.op is SELECT:
            test = value.detail if value.op is GATE else of(value.args[0], care)
            return conditions.choose(
                test,
                of(value.args[-2], conditions.both(care, test)),
                of(value.args[-1], conditions.without(care, test)),
            )
        if value.op not in (Op.AND, Op.OR, Op.XOR):
            return None
        left, right = (of(arg, care) for arg in value.args)
        if value.op is Op.XOR:
            return conditions.choose(left, right ^ 1, right)
        return conditions.both(left, right) if value.op is Op.AND else conditions.either(left, right)


def _is_short(shift: Term) -> bool:
    return shift.op is CONSTANT and shift.detail < shift.type.bits


def is_like(one: Term, other: Term) -> bool:
    """A cheap guess at whether two terms could agree."""
    return one.op == other.op or not {one.op, other.op}.isdisjoint((GATE, SELECT, PROMISE, Op.FREEZE))
