"""The term of one instruction, given the terms of its operands. Whatever can change its value stands in it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Sequence

from declsched.analysis.alias import FROM_CALLER
from declsched.comparison.prover.bdd import FALSE, Condition
from declsched.comparison.prover.memory_ssa import MemorySsa
from declsched.comparison.prover.operations import OPERAND_PROMISES, claim_name, operand_claims
from declsched.comparison.prover.term import CONSTANT, POISON, SELECT, UNDEFINED, Term
from declsched.comparison.prover.terms import Terms
from declsched.ir.semantics import Op, Operation
from declsched.ir.types import Kind


def pure_term(terms: Terms, operation: Operation, args: tuple[Term, ...]) -> Term:
    op, kind = operation.op, operation.type
    if op is CONSTANT:
        term = terms.constant(kind, operation.detail)
        if kind.kind is Kind.POINTER:
            term.roots = FROM_CALLER
        return term
    if op is UNDEFINED or op is POISON:
        return terms.undefined(op, kind)
    if op is Op.COPY:
        return terms.promise(args[0], operation.poison_flags)
    if op is SELECT:
        return terms.promise(terms.make(op, kind, args), operation.poison_flags)
    return terms.make(op, kind, args, operation.detail, operation.poison_flags)


def promised(terms: Terms, operation: Operation, args: tuple[Term, ...]) -> tuple[Term, ...]:
    """The operands as the operation sees them: poison where one breaks what is promised of it."""
    promises: dict[int, set[Hashable]] = defaultdict(set)
    for position, claim in operand_claims(operation.ub_attributes):
        if claim_name(claim) in OPERAND_PROMISES:
            promises[position].add(claim)
    return tuple(terms.promise(arg, frozenset(promises[position])) for position, arg in enumerate(args))


def applied(
    stores: MemorySsa, operation: Operation, args: tuple[Term, ...], memory: Term, active_set: Term | None
) -> Term:
    """An unknown function. After its operands come the memory, if it reads any, and the active set."""
    reads = None
    if operation.reads or operation.op is not Op.OPAQUE:
        reads, _ = stores.footprints(operation, args)
    if reads:
        args = (*args, stores.seen_by(memory, reads))
    if active_set:
        args = (*args, active_set)
    term = stores.terms.make(operation.op, operation.type, args, operation.detail, operation.poison_flags)
    if operation.keeps_defined:
        stores.terms.keep_defined.add(term)
    # Two calls may share a term though one claims to read less, and that claim says nothing of the other.
    if reads and stores.read_by.setdefault(term, reads) != reads:
        stores.read_by[term] = None
    return term


def is_safe_divisor(op: Op, divisor: Term) -> bool:
    """Lemma: a division by constants traps only if one is zero, or minus one where it is signed."""
    lanes = divisor.args if divisor.op is Op.BUILD else (divisor,)
    return all(lane.op is CONSTANT and lane.detail not in unsafe_divisors(op, divisor) for lane in lanes)


def unsafe_divisors(op: Op, divisor: Term) -> tuple[int, ...]:
    minus_one = (1 << divisor.type.lane.bits) - 1
    return (0, minus_one) if op in (Op.SDIV, Op.SREM) else (0,)


class Merger:
    """Makes the gates of phis, and of memory."""

    def __init__(self, stores: MemorySsa) -> None:
        self._stores = stores
        self._selectors: dict[tuple[Condition, ...], list[Condition]] = {}

    def merged(self, arms: Sequence[tuple[Condition, Term]]) -> Term:
        """One value from one for each of some paths that exclude each other."""
        _, result = arms[0]
        if all(value is result for _, value in arms):
            return result
        paths: dict[Term, Condition] = {}
        for path, value in arms:
            paths[value] = paths.get(value, FALSE) | path
        result, *others = ordered = sorted(paths, key=lambda value: paths[value].number)
        selectors = self._selectors_of(tuple(paths[value] for value in ordered))
        for selector, value in zip(selectors, others, strict=True):
            result = self._stores.gate(selector, value, result)
        return result

    def _selectors_of(self, paths: tuple[Condition, ...]) -> list[Condition]:
        """For each path but the first, a simple condition that tells it from those before it."""
        if paths not in self._selectors:
            so_far, *others = paths
            selectors = []
            for path in others:
                so_far |= path
                selectors.append(path.given(so_far))
            self._selectors[paths] = selectors
        return self._selectors[paths]
