"""Where does a term of the later version refine one of the earlier?

Each answer is a condition under which it surely does. `care` only says where the asker needs that, and prunes gates.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterator, Sequence
from enum import IntEnum
from typing import Any, TypeVar

from declsched.analysis.alias import Footprint
from declsched.comparison.prover.bdd import FALSE, TRUE
from declsched.comparison.prover.budget import DEEPEST, TooDeep
from declsched.comparison.prover.memory_ssa import LOAD, MemorySsa
from declsched.comparison.prover.source_trace import Loop
from declsched.comparison.prover.sums import REGROUPED, is_not_negative, offsets_of, operands_of, summands
from declsched.comparison.prover.term import Term
from declsched.comparison.prover.values import (
    COMMUTING,
    COMPANY,
    CONSTANT,
    GATE,
    MEMORY,
    OFFSET,
    POISON,
    PROMISE,
    SELECT,
    SYMBOL,
    UNDEFINED,
)
from declsched.comparison.scalars import ARITHMETIC, follow_from
from declsched.ir.semantics import NO_CLAIMS, Claims, Op
from declsched.ir.types import BOOL, Kind

Answer = TypeVar("Answer")
_MOST_TRIES = 6  # of one pair, each for other paths
_MOST_LIFTS = 3  # inside each other
_LIFT_DEPTH = 4
_FIXED = frozenset({SYMBOL, COMPANY, Op.FREEZE})


class Effort(IntEnum):
    SHAPE = 0
    CASES = 1  # takes gates out of operands, and minds each overwritten store
    ARITHMETIC = 2  # asks z3


class Refinement(ABC):
    def __init__(self, stores: MemorySsa, frozen: dict[Term, Loop | None]) -> None:
        self.stores, self.terms, self.conditions = stores, stores.terms, stores.terms.conditions
        self.effort = Effort.SHAPE
        self._frozen = frozen
        self.chosen: dict[
            Term, Term
        ] = {}  # the value that each freeze of the earlier version is taken to pick
        self.frozen_in: dict[Term, Loop | None] = {}  # the same as `frozen`, of the later version
        self._answers: dict[Hashable, tuple[int, int, int, Effort]] = {}
        self._depth = self._lifts = 0

    @abstractmethod
    def defined(self, value: Term, care: int, allows_undefined: bool = False) -> int:
        """Where a term of the later version is no poison, and has one value."""

    @abstractmethod
    def same_view(self, old: Term, new: Term, care: int, reads: Footprint) -> int:
        """Where one memory refines another, as far as those reads go."""

    @abstractmethod
    def by_arithmetic(self, old: Term, new: Term, care: int) -> bool: ...

    def ask(self, question: Callable[..., Answer], *args: Any) -> Answer:
        """The way in from outside. It keeps the stack shallow."""
        pending = [(question, args)]
        while True:
            self._depth = self._lifts = 0
            try:
                answer = pending[-1][0](*pending[-1][1])
            except TooDeep as deeper:
                pending.append(deeper.args)
                continue
            pending.pop()
            if not pending:
                return answer

    def remembered(self, key: Hashable, care: int, work: Callable[..., int], *args: Any) -> int:
        conditions, known = self.conditions, self._answers.get(key)
        holds, tried, tries = FALSE, FALSE, 0
        if known is not None:
            holds = known[0]
            if holds == TRUE or (care := conditions.without(care, holds)) == FALSE:
                return holds
            if known[3] >= self.effort:
                _, tried, tries, _ = known
                if tries >= _MOST_TRIES or conditions.implies(care, tried):
                    return holds
        if self._depth > DEEPEST:
            raise TooDeep(self.remembered, (key, care, work, *args))
        self.terms.budget.spend(4)
        self._depth += 1
        found = work(*args, care)
        self._depth -= 1
        holds = conditions.either(holds, found)
        self._answers[key] = (
            holds,
            conditions.either(tried, care),
            tries + (not conditions.implies(care, holds)),
            self.effort,
        )
        return holds

    def agree(self, old: Term, new: Term, care: int) -> int:
        if old is new or old.core is new:
            return TRUE
        if old.type is not new.type or care == FALSE:
            return FALSE
        return self.remembered((old, new), care, self._agree, old, new)

    def split(self, condition: int, care: int, arm: Callable[[int, int], int]) -> int:
        """`arm` takes 0 for where the condition holds or 1 for where it does not, and what is left of `care`."""
        conditions = self.conditions
        cares = conditions.both(care, condition), conditions.without(care, condition)
        then, otherwise = (arm(index, each) if each else FALSE for index, each in enumerate(cares))
        return conditions.choose(condition, then, otherwise)

    def split_gate(self, old: Term, new: Term, care: int, relate: Callable[[Term, Term, int], int]) -> int:
        """At the newer of the two gates."""
        top = self.conditions.top
        condition = max((each.detail for each in (old, new) if each.op is GATE), key=top)

        def arm(term: Term, index: int) -> Term:
            return term.args[index] if term.op is GATE and term.detail == condition else term

        return self.split(condition, care, lambda index, rest: relate(arm(old, index), arm(new, index), rest))

    def all_agree(
        self, olds: Sequence[Term], news: Sequence[Term], care: int, reads: Footprint | None = None
    ) -> int:
        holds = TRUE if len(olds) == len(news) else FALSE
        for old, new in zip(olds, news, strict=False):
            if old is not new and holds:
                is_memory = old.type is MEMORY is new.type
                each = (
                    self.same_view(old, new, care, reads)
                    if is_memory and reads
                    else FALSE
                    if is_memory
                    else self.agree(old, new, care)
                )
                holds, care = self.conditions.both(holds, each), self.conditions.both(care, each)
                if care == FALSE:
                    return FALSE
        return holds

    def _agree(self, old: Term, new: Term, care: int) -> int:
        holds = FALSE
        for found in self._reasons(old, new, care):
            holds = self.conditions.either(holds, found)
            if found and self.conditions.implies(care, holds):
                break
        return holds

    def _reasons(self, old: Term, new: Term, care: int) -> Iterator[int]:
        conditions = self.conditions
        if old.op is POISON:
            yield TRUE
        elif old.op is GATE or new.op is GATE:
            yield self.split_gate(old, new, care, self.agree)
        elif old.op is UNDEFINED:
            yield self.defined(new, care, allows_undefined=True)
        elif new.op is PROMISE:
            known = old.flags if old.op is PROMISE else NO_CLAIMS
            yield self._unless_poison(self.agree(old, new.args[0], care), new, care, known)
        elif old.op is PROMISE:
            yield self.agree(old.args[0], new, care)
        elif Op.FREEZE in (old.op, new.op):
            yield self._of_freezes(old, new, care)
        else:
            if old.op == new.op:
                yield from self._of_like_shape(old, new, care)
            if old.op is SELECT and old.args[0].type is BOOL:
                holds = self.terms.truth(old.args[0])
                yield self.split(holds, care, lambda index, rest: self.agree(old.args[1 + index], new, rest))
            if new.op is SELECT and new.args[0].type is BOOL and (sound := self.defined(new.args[0], care)):
                holds = self.truth(new.args[0], care)
                arms = self.split(
                    holds,
                    conditions.both(care, sound),
                    lambda index, rest: self.agree(old, new.args[1 + index], rest),
                )
                yield conditions.both(sound, arms)
        if equal := self._equal_by_branches(old, new, care):
            yield conditions.both(equal, self.defined(new, conditions.both(care, equal)))
        if self.effort >= Effort.CASES and self._lifts < _MOST_LIFTS and GATE not in (old.op, new.op):
            yield self._lifted(old, new, care)
        if (
            self.effort >= Effort.ARITHMETIC
            and _is_arithmetic(old, new)
            and self.by_arithmetic(old, new, care)
        ):
            yield care

    def truth(self, value: Term, care: int) -> int:
        """Of a Boolean of the later version, where it is defined."""
        return self.terms.truth(value)

    def _unless_poison(self, holds: int, new: Term, care: int, known: Claims) -> int:
        """A promise that is not among the known ones is harmless where it is sure to be kept."""
        care = self.conditions.both(care, holds)
        if not care or follow_from(new.flags, known):
            return holds if care else FALSE
        if not follow_from(self.terms.lasting(new.flags), known):
            return FALSE
        return self.conditions.both(holds, self.defined(new, care, allows_undefined=True))

    def _of_like_shape(self, old: Term, new: Term, care: int) -> Iterator[int]:
        op, stores = old.op, self.stores
        if op is LOAD:
            yield self._of_loads(old, new, care)
        elif op is COMPANY:
            (path, context, widens), (wider, around, _) = old.detail, new.detail
            yield (
                TRUE
                if widens and context[: len(around)] == around and self.conditions.implies(path, wider)
                else FALSE
            )
        elif old.detail == new.detail and op is not SYMBOL:
            # Where z3 may be asked, it gets the whole expression first: the operands may differ though it does not.
            if (
                self.effort >= Effort.ARITHMETIC
                and _is_arithmetic(old, new)
                and self.by_arithmetic(old, new, care)
            ):
                yield care
            yield self._unless_poison(
                self.all_agree(old.args, new.args, care, stores.read_by.get(old)), new, care, old.flags
            )
            if op in COMMUTING:
                yield self._unless_poison(
                    self.all_agree(old.args, new.args[::-1], care), new, care, old.flags
                )
        if op in REGROUPED and any(arg.op == op for arg in new.args):
            yield self._regrouped(old, new, care)
        elif op is OFFSET:
            yield self._of_sums(old, new, care)
        elif op is Op.FCMP and new.detail == "".join(
            each for each in "<=>?" if {"<": ">", ">": "<"}.get(each, each) in old.detail
        ):
            yield self._unless_poison(self.all_agree(old.args, new.args[::-1], care), new, care, old.flags)

    def _regrouped(self, old: Term, new: Term, care: int) -> int:
        """The same operands in another grouping, which promises nothing."""
        news = operands_of(new, lambda each: not each.flags)
        whole = {each.core for each in news}
        olds, holds = operands_of(old, lambda each: each.core not in whole), TRUE
        if new.flags or len(olds) != len(news):
            return FALSE
        for operand in news:
            for other in sorted(olds, key=lambda each: each.core is not operand.core):
                if self.conditions.implies(care, found := self.agree(other, operand, care)):
                    holds = self.conditions.both(holds, found)
                    olds.remove(other)
                    break
            else:
                return FALSE
        return holds

    def _of_loads(self, old: Term, new: Term, care: int) -> int:
        """The earlier one may know more of its address, so the later memory is read again through it."""
        (memory, address), conditions = old.args, self.conditions
        holds = self.agree(address, new.args[1], care)
        care = conditions.both(care, holds)
        if memory is new.args[0] or not care:
            return holds if care else FALSE
        again = self.stores.load(new.args[0], address, old.type, old.flags)
        if again.op is not LOAD or again.args[1] is not address:
            return conditions.both(holds, self.agree(old, again, care))
        place = self.stores.place(address, old.type, old.flags)
        return conditions.both(holds, self.same_view(memory, again.args[0], care, Footprint((place,))))

    def _of_sums(self, old: Term, new: Term, care: int) -> int:
        """The same offsets in another order. They keep a promise only if each leads forward."""
        olds, news = offsets_of(old), offsets_of(new)
        ends = [
            (i, j)
            for i in range(len(olds))
            for j in range(len(news))
            if olds[i].args[0].core is news[j].args[0].core
        ]
        last, other = ends[0] if ends else (len(olds) - 1, len(news) - 1)
        olds, news = olds[: last + 1], news[: other + 1]
        (distance, parts), (other_distance, others) = summands(olds), summands(news)
        promised = frozenset().union(*(each.flags for each in news))
        is_forward = all(
            is_not_negative(index) and step.stride >= 0
            for each in (*olds, *news)
            for index, step in zip(each.args[1:], each.detail, strict=True)
        )
        is_kept = not promised or (is_forward and all(promised <= each.flags for each in olds))
        if distance != other_distance or [step for step, _ in parts] != [step for step, _ in others]:
            return FALSE
        mine, theirs = (
            [chain[-1].args[0], *(index for _, index in each)]
            for chain, each in ((olds, parts), (news, others))
        )
        holds = FALSE if self.terms.lasting(promised) else self.all_agree(mine, theirs, care)
        return (
            holds
            if is_kept or not holds
            else self.conditions.both(holds, self.defined(new, care, allows_undefined=True))
        )

    def _of_freezes(self, old: Term, new: Term, care: int) -> int:
        if old.op is not Op.FREEZE:
            return self.agree(old, new.args[0], care)
        if old in self.chosen:
            return self.agree(self.chosen[old], new, care) if self.chosen[old] is not old else FALSE
        loop = self._frozen.get(old)
        is_as_seldom = new in self.frozen_in and (
            loop.is_within(self.frozen_in[new]) if loop else self.frozen_in[new] is None
        )
        if old in self._frozen and is_as_seldom and self.agree(old.args[0], new.args[0], TRUE) == TRUE:
            self.chosen[old] = new
            return TRUE
        holds = self.agree(old.args[0], new, care)
        return holds and self.conditions.both(holds, self.defined(old.args[0], care))

    def _equal_by_branches(self, old: Term, new: Term, care: int) -> int:
        """Equal pointers may lead to different objects, so of those only null counts."""
        if old.type is BOOL:
            one, other = self.terms.truth(old), self.terms.truth(new)
            equal = self.conditions.choose(one, other, other ^ 1)
            return equal if CONSTANT in (old.op, new.op) or self.conditions.implies(care, equal) else FALSE
        if old.type.kind is not Kind.INTEGER and (
            old.type.kind is not Kind.POINTER or new.op is not CONSTANT
        ):
            return FALSE
        return self.conditions.both(care, self.terms.known_equality(old, new))

    def _lifted(self, old: Term, new: Term, care: int) -> int:
        """Decides a gate among the operands, so that constants fold and loads find their stores."""
        gates = [each for term in (old, new) for each in _shallow_gates(term, _LIFT_DEPTH)]
        if not gates:
            return FALSE
        condition = max((gate.detail for gate in gates), key=self.conditions.top)

        def arm(index: int, rest: int) -> int:
            known = self.conditions.both(rest, condition ^ index)
            decided: list[int] = []
            pair = [self._decided(term, known, _LIFT_DEPTH, decided) for term in (old, new)]
            holds = self.agree(pair[0], pair[1], rest) if decided else FALSE
            for each in decided:
                holds = self.conditions.both(holds, each)
            return holds

        self._lifts += 1
        holds = self.split(condition, care, arm)
        self._lifts -= 1
        return holds

    def _decided(self, term: Term, known: int, depth: int, decided: list[int]) -> Term:
        while term.op is GATE:
            index = next(
                (each for each in (0, 1) if self.conditions.implies(known, term.detail ^ each)), None
            )
            if index is None:
                return term
            decided.append(term.detail ^ index)
            term = term.args[index]
        if not depth or term.op in _FIXED or term.type is MEMORY or term in self.stores.read_by:
            return term
        self.terms.budget.spend(1)
        return self.stores.rebuilt(
            term, tuple(self._decided(arg, known, depth - 1, decided) for arg in term.args)
        )


def _shallow_gates(term: Term, depth: int) -> Iterator[Term]:
    if term.op is GATE:
        yield term
    elif depth and term.op not in _FIXED and term.type is not MEMORY:
        for arg in term.args[:4]:
            yield from _shallow_gates(arg, depth - 1)


def _is_arithmetic(old: Term, new: Term) -> bool:
    return old.type.kind is Kind.INTEGER and any(
        each.op in ARITHMETIC or each.op in (SELECT, CONSTANT) for each in (old, new)
    )
