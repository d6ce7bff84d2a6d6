"""Finds the paths on which a call or a return may claim more of an operand than the source's did.

A claim is any attribute of an operand, and an operation lists them in `ub_attributes` as ("operand", position, claim).
`nonnull`, `align` and `range` are flags: they make the operand poison where they are broken. So one is harmless where the
operand's term satisfies it or is poison, as the operand then still refines that term. That is shown from a constant,
from a flag that the value has already, arm by arm for a phi or a select, or from an access that the source makes
through the pointer. `noundef` turns poison into undefined behaviour, so it needs a value that is defined.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from typing import TYPE_CHECKING

from declsched.comparison.prover.bdd import FALSE, TRUE, Condition
from declsched.comparison.prover.operations import NOUNDEF, OPERAND_PROMISES, claim_name, operand_claims
from declsched.comparison.prover.questions import Effort, any_of, by_cases
from declsched.comparison.prover.source_trace import Fact, FactKind
from declsched.comparison.prover.sums import indices_of
from declsched.comparison.prover.term import CONSTANT, GATE, OFFSET, POISON, PROMISE, SELECT, Term
from declsched.comparison.scalars import are_implied_by, keeps
from declsched.ir.semantics import Claims, Op, Operation
from declsched.ir.types import BOOL, Kind

if TYPE_CHECKING:
    from declsched.comparison.prover.judge import Judge

NONNULL = "nonnull"
_UNDERSTOOD = frozenset({NOUNDEF, NONNULL, "align", "range"})


def gained_claims(new: Operation, known: Claims) -> Claims:
    """The claims about operands that do not follow from the known ones, and that a proof can be tried for."""
    gained = set()
    for position, claim in operand_claims(new.ub_attributes - known):
        if claim_name(claim) in _UNDERSTOOD and not are_implied_by(
            frozenset({("operand", position, claim)}), known
        ):
            gained.add(("operand", position, claim))
    return frozenset(gained)


class OperandClaims:
    def __init__(self, judge: Judge) -> None:
        self._judge = judge

    def known_of(self, old: Operation, args: Sequence[Term]) -> Claims:
        """Lemma: beside what it says, a memset or a memcpy of some bytes needs pointers that lead to that many."""
        if old.op not in (Op.FILL, Op.TRANSFER):
            return old.ub_attributes
        *operands, count = args
        implied: set[Hashable] = set()
        for position, operand in enumerate(operands):
            if count.op is CONSTANT and count.detail and operand.type.kind is Kind.POINTER:
                claims: list[Hashable] = [NOUNDEF, ("dereferenceable", count.detail)]
                claims += [NONNULL] if self._null_is_no_address(operand) else []
                implied.update(("operand", position, claim) for claim in claims)
        return old.ub_attributes | implied

    def hold(
        self, gained: Claims, new: Operation, args: Sequence[Term], care: Condition, effort: Effort
    ) -> Condition:
        """Lemma: an operand is `noundef` where it is defined and satisfies all its flags.

        That includes the flags which it had in the source, where breaking one only made poison.
        """
        holds, own = TRUE, list(operand_claims(new.ub_attributes))
        for position, claim in sorted(operand_claims(gained), key=repr):
            if claim != NOUNDEF:
                holds &= self._satisfies(claim, args[position], care & holds, effort)
                continue
            holds &= self._judge.poison.is_defined(args[position], care & holds, effort)
            for at, flag in own:
                if at == position and claim_name(flag) in OPERAND_PROMISES:  # shortcut
                    holds &= self._satisfies(flag, args[position], care & holds, effort)
        return holds

    def _satisfies(self, flag: Hashable, value: Term, care: Condition, effort: Effort) -> Condition:
        if care is FALSE or value.type.kind not in (Kind.INTEGER, Kind.POINTER):
            return FALSE
        return self._judge.answers.remembered(self._by_any_reason, (flag, value), care, effort)

    def _by_any_reason(self, flag: Hashable, value: Term, care: Condition, effort: Effort) -> Condition:
        return any_of(self._reasons(flag, value, care, effort), care)

    def _reasons(self, flag: Hashable, value: Term, care: Condition, effort: Effort) -> Iterator[Condition]:
        """Lemma: a choice satisfies a flag if the arm that it picks does. A test may be undef, so a select needs both."""

        def arm(index: int, rest: Condition) -> Condition:
            *_, then, otherwise = value.args
            return self._satisfies(flag, otherwise if index else then, rest, effort)

        if self._plainly_satisfies(flag, value):  # shortcut
            yield TRUE
        if value.op is GATE:
            yield by_cases(value.detail, care, arm)
        elif value.op is SELECT:
            yield arm(0, care) & arm(1, care)
        elif value.op is PROMISE:
            yield self._satisfies(flag, value.args[0], care, effort)
        if flag == NONNULL:
            yield from self._is_not_null(value, care, effort)

    def _plainly_satisfies(self, flag: Hashable, value: Term) -> bool:
        """Lemma: a value satisfies a flag that it has already, or that follows from what it is."""
        if value.op is CONSTANT:
            return keeps(flag, value.detail)
        if value.op is POISON:
            return True
        return are_implied_by(frozenset({flag}), self._flags_of(value))

    def _flags_of(self, value: Term) -> Claims:
        if value.op is PROMISE:
            flags: Claims = value.flags
            return flags
        if value.op is Op.ZEXT:
            return frozenset({("range", ((0, 1 << value.args[0].type.bits),))})
        if value.op is Op.ADDRESS:
            return frozenset({("align", value.detail.align)})
        declared = self._judge.source.parameters.get(value)
        return declared.poison_flags if declared else frozenset()

    def _is_not_null(self, value: Term, care: Condition, effort: Effort) -> Iterator[Condition]:
        """Lemma: a pointer is not null where a defined test says so. Nor is one in an object, if none lies at null."""
        judge, terms = self._judge, self._judge.terms
        is_null = terms.make(Op.EQ, BOOL, (value, terms.constant(value.type, 0)))
        yield ~terms.atoms.truth(is_null) & judge.poison.is_defined(is_null, care, effort)
        if not self._null_is_no_address(value):
            return
        if value.op is OFFSET and "inbounds" in value.flags:
            yield TRUE if _has_a_step(value) else self._satisfies(NONNULL, value.args[0], care, effort)

        def proves(fact: Fact, rest: Condition) -> Condition:
            return judge.vouches(fact, (value,), rest, effort)

        yield judge.by_some_fact(FactKind.ACCESS, value, _touches_a_byte, proves, care, effort)

    def _null_is_no_address(self, pointer: Term) -> bool:
        """Lemma: nothing lies at null in the default address space, unless the function says that something may."""
        is_in_default_space = not pointer.type.name
        return is_in_default_space and not self._judge.source.graph.version.semantics.may_access_null


def _has_a_step(offset: Term) -> bool:
    """Lemma: only an offset of zero is in bounds of null."""
    return any(index.op is CONSTANT and index.detail and step.stride for index, step in indices_of(offset))


def _touches_a_byte(fact: Fact) -> bool:
    return fact.operation.type.size > 0
