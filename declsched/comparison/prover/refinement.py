"""Where does a term of the target, `new`, refine a term of the source, `old`?

It does where `old` is poison, or each value of `new` is one of `old` and none is poison. That is not equality: two
terms that refine the same undef may differ. The answer is a path condition. `care` says on which paths it is needed.

The rules are tried from the cheapest on: the same shape, an equality that a branch has tested, a split on the gates
(phis) among the operands, and z3. A term's `core` is the term without its poison flags, such as `nsw`. A PROMISE wraps a
value in attributes that can make it poison, such as `nonnull`. A line marked `# shortcut` is not needed for soundness.

A claim is what an instruction asserts on pain of undefined behaviour, such as the type tag of a load. The claims in
`old` are taken at their word, so an answer says nothing of paths on which the source does not compute it.
Whoever asks has to rule those paths out, in one of these ways:

- `old` is an operand of the call or other effect that the target has come to, or lies in the memory which that sees.
- `old` is an operand of a fact, such as "the source loads from here", and the answer is cut down to where the source is
  sure to reach that place (`Judge.vouches`).
- The two have the same core, so no claim tells them apart.
- `old` is what a loop's phi is guessed to equal. Its loads count as poison where their claims are false
  (`unchecked_loads`).
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from declsched.analysis.alias import Footprint, follows_from
from declsched.comparison.prover.active_sets import stands_for
from declsched.comparison.prover.bdd import FALSE, TRUE, Condition
from declsched.comparison.prover.budget import DEEPEST_GATE_SPLIT, MOST_GATE_SPLITS, WIDEST_GATE_SPLIT
from declsched.comparison.prover.memories import MemoryView
from declsched.comparison.prover.memory_ssa import Cell
from declsched.comparison.prover.questions import Effort, any_of, arm_of, by_cases, newer_gate, picked_arm
from declsched.comparison.prover.sums import REGROUPED, offset_sums, operands_of
from declsched.comparison.prover.term import (
    CONSTANT,
    FREEZE,
    GATE,
    LOAD,
    MEMORY,
    OFFSET,
    POISON,
    PROMISE,
    SELECT,
    SYMBOL,
    UNDEFINED,
    Term,
    is_convergent,
)
from declsched.comparison.prover.terms import COMMUTING
from declsched.comparison.scalars import ARITHMETIC, are_implied_by
from declsched.ir.semantics import NO_CLAIMS, Claims, Op
from declsched.ir.types import BOOL, Kind

if TYPE_CHECKING:
    from declsched.comparison.prover.judge import Judge

_MIRRORED = {"<": ">", "=": "=", ">": "<", "?": "?"}


class Refinement:
    def __init__(self, judge: Judge) -> None:
        self._judge, self._stores, self._terms = judge, judge.stores, judge.terms
        # Loads that stand in the partner of a phi. None of them need ever run, so each is poison if its claims are false.
        self.unchecked_loads: set[Term] = set()

    def refines(self, old: Term, new: Term, care: Condition, effort: Effort) -> Condition:
        """Lemma: a term refines itself, and its core refines it."""
        if old is new or old.core is new:
            return TRUE
        if old.type is not new.type or care is FALSE:
            return FALSE
        return self._judge.answers.remembered(self._by_any_reason, (old, new), care, effort)

    def all_refine(
        self,
        olds: Sequence[Term],
        news: Sequence[Term],
        care: Condition,
        effort: Effort,
        reads: Footprint | None = None,
    ) -> Condition:
        """Lemma: operands refine others if each does. A memory among them only has to as far as `reads` goes."""
        if len(olds) != len(news):
            return FALSE
        holds = TRUE
        for old, new in zip(olds, news, strict=True):
            if old is new:  # shortcut
                continue
            if old.type is MEMORY and new.type is MEMORY:  # shortcut
                found = self._judge.memories.refines(old, new, MemoryView(reads), care, effort)
            else:
                found = self.refines(old, new, care, effort)
            holds, care = holds & found, care & found
            if care is FALSE:
                return FALSE
        return holds

    def _by_any_reason(self, old: Term, new: Term, care: Condition, effort: Effort) -> Condition:
        return any_of(self._reasons(old, new, care, effort), care)

    def _reasons(self, old: Term, new: Term, care: Condition, effort: Effort) -> Iterator[Condition]:
        """The cheapest first."""
        yield from self._by_shape(old, new, care, effort)
        yield self._equal_by_branches(old, new, care, effort)
        if effort.minds_cases and effort.gate_splits < MOST_GATE_SPLITS and GATE not in (old.op, new.op):
            yield self._by_gates_in_operands(old, new, care, effort)
        yield self._by_arithmetic(old, new, care, effort)

    def _by_shape(self, old: Term, new: Term, care: Condition, effort: Effort) -> Iterator[Condition]:
        """Lemma: anything refines poison, all but poison refines undef, and a promise may be dropped."""
        if old.op is POISON:
            yield TRUE
        elif old in self._judge.source.undef_uses:
            # It may take the value of `new`, and then has to keep that.
            yield TRUE if self._judge.freezes.picks(old, new) else FALSE
        elif old.op is GATE or new.op is GATE:
            yield self._of_gates(old, new, care, effort)
        elif old.op is UNDEFINED:
            yield self._judge.poison.is_no_poison(new, care, effort)
        elif new.op is PROMISE:
            known = old.flags if old.op is PROMISE else NO_CLAIMS
            yield self._with_flags(self.refines(old, new.args[0], care, effort), new, known, care, effort)
        elif old.op is PROMISE:
            yield self.refines(old.args[0], new, care, effort)
        elif FREEZE in (old.op, new.op):
            yield self._judge.freezes.refines(old, new, care, effort)
        else:
            if old.op == new.op:
                yield from self._of_one_operation(old, new, care, effort)
            if old.op is SELECT and old.args[0].type is BOOL:
                yield self._of_old_select(old, new, care, effort)
            if new.op is SELECT and new.args[0].type is BOOL:
                yield self._of_new_select(old, new, care, effort)

    def _of_gates(self, old: Term, new: Term, care: Condition, effort: Effort) -> Condition:
        condition = newer_gate(old, new)

        def arm(index: int, rest: Condition) -> Condition:
            return self.refines(arm_of(old, condition, index), arm_of(new, condition, index), rest, effort)

        return by_cases(condition, care, arm)

    def _of_old_select(self, old: Term, new: Term, care: Condition, effort: Effort) -> Condition:
        """Lemma: the source may always pick the arm that the core of its test picks."""
        test, *arms = old.args
        holds = self._terms.atoms.truth(test)
        return by_cases(holds, care, lambda index, rest: self.refines(arms[index], new, rest, effort))

    def _of_new_select(self, old: Term, new: Term, care: Condition, effort: Effort) -> Condition:
        """Lemma: where its test is defined, the target picks the arm that the core of the test picks."""
        test, *arms = new.args
        defined = self._judge.poison.is_defined(test, care, effort)
        if defined is FALSE:
            return FALSE
        holds = self._judge.branches.truth(test, care, effort)  # in the source's conditions, if it can be
        picked = by_cases(
            holds, care & defined, lambda index, rest: self.refines(old, arms[index], rest, effort)
        )
        return defined & picked

    def _with_flags(
        self, holds: Condition, new: Term, known: Claims, care: Condition, effort: Effort
    ) -> Condition:
        """Lemma: a flag beyond the known ones is harmless if it can only make poison, and the value is none.

        `holds` is where the term would refine the source's but for its flags. A `lasting` flag can do more than make
        poison, as `reassoc` can.
        """
        care &= holds
        if care is FALSE:
            return FALSE
        if are_implied_by(new.flags, known):
            return holds
        if not are_implied_by(self._terms.lasting(new.flags), known):
            return FALSE
        return holds & self._judge.poison.is_no_poison(new, care, effort)

    def _of_one_operation(self, old: Term, new: Term, care: Condition, effort: Effort) -> Iterator[Condition]:
        """Lemma: an operation on refined operands gives a refined result, and some may exchange their operands."""
        op = old.op
        if op is LOAD:
            yield self._of_loads(old, new, care, effort)
        elif op is not SYMBOL and old.detail == new.detail:
            # z3 gets the whole expression first: the operands may differ though it does not.
            yield self._by_arithmetic(old, new, care, effort)
            yield self._with_flags(self._of_operands(old, new, care, effort), new, old.flags, care, effort)
        if op in COMMUTING or (op is Op.FCMP and set(new.detail) == {_MIRRORED[sign] for sign in old.detail}):
            left, right = new.args
            exchanged = self.all_refine(old.args, (right, left), care, effort)
            yield self._with_flags(exchanged, new, old.flags, care, effort)
        if op in REGROUPED and any(arg.op == op for arg in new.args):  # shortcut
            yield self._regrouped(old, new, care, effort)
        elif op is OFFSET:
            yield self._of_offsets(old, new, care, effort)

    def _of_operands(self, old: Term, new: Term, care: Condition, effort: Effort) -> Condition:
        reads = self._stores.read_by.get(old)
        if is_convergent(old) and is_convergent(new):
            return self.in_all_invocations(old.args, new.args, effort, reads)
        return self.all_refine(old.args, new.args, care, effort, reads)

    def in_all_invocations(
        self, old_args: Sequence[Term], new_args: Sequence[Term], effort: Effort, reads: Footprint | None
    ) -> Condition:
        """Lemma: a convergent operation is refined if the same invocations run it, and its operands are in each."""
        (*olds, old_set), (*news, new_set) = old_args, new_args
        if not stands_for(old_set.detail, new_set.detail, max((arg.birth for arg in olds), default=0)):
            return FALSE
        together: Condition = old_set.detail.path
        if not together.implies(self.all_refine(olds, news, together, effort, reads)):
            return FALSE
        return TRUE

    def _of_loads(self, old: Term, new: Term, care: Condition, effort: Effort) -> Condition:
        """Lemma: a load refines another if its address does, and its memory does at that place.

        The source's load may claim more, so the target's memory is read again through it.
        """
        (old_memory, address), (new_memory, new_address) = old.args, new.args
        if new in self.unchecked_loads and not _claims_no_more(new, old):
            return FALSE
        same_address = self.refines(address, new_address, care, effort)
        care &= same_address
        if care is FALSE:
            return FALSE
        if old_memory is new_memory:
            return same_address
        cell = Cell(address, old.type, old.flags)
        again = self._stores.load(new_memory, cell)
        if again.op is not LOAD or again.args[1] is not address:
            return same_address & self.refines(old, again, care, effort)
        view = MemoryView(Footprint((self._stores.place(cell),)))
        return same_address & self._judge.memories.refines(old_memory, again.args[0], view, care, effort)

    def _regrouped(self, old: Term, new: Term, care: Condition, effort: Effort) -> Condition:
        """Lemma: an associative operation without flags may take the same operands in any grouping and order."""
        news = operands_of(new, lambda inner: not inner.flags)
        whole = {operand.core for operand in news}
        olds, holds = operands_of(old, lambda inner: inner.core not in whole), TRUE
        if new.flags or len(olds) != len(news):
            return FALSE
        for operand in news:
            for other in sorted(olds, key=lambda other: other.core is not operand.core):
                if care.implies(found := self.refines(other, operand, care, effort)):  # shortcut
                    holds &= found
                    olds.remove(other)
                    break
            else:
                return FALSE
        return holds

    def _of_offsets(self, old: Term, new: Term, care: Condition, effort: Effort) -> Condition:
        """Lemma: offsets may be added in any order. They keep the flags that all had, if each new one leads forward.

        That is, if none is negative. `distance` is the constant part of a sum, and `steps` scale its variable parts.
        Only within one object is a sum of distances sure to fit in a signed number, as `nusw` claims.
        """
        olds, news = offset_sums(old, new)
        flags = NO_CLAIMS.union(*(offset.flags for offset in news.chain))
        if olds.distance != news.distance or olds.steps != news.steps or self._terms.lasting(flags):
            return FALSE
        holds = self.all_refine(olds.operands, news.operands, care, effort)
        if not flags or holds is FALSE:
            return holds
        may_overflow = "nusw" in flags and "inbounds" not in flags
        if news.leads_forward and not may_overflow and all(flags <= offset.flags for offset in olds.chain):
            return holds
        return holds & self._judge.poison.is_no_poison(new, care, effort)

    def _equal_by_branches(self, old: Term, new: Term, care: Condition, effort: Effort) -> Condition:
        """Lemma: a defined value refines a term whose core the path has shown it to equal.

        Equal pointers may lead to different objects, so of those only null counts.
        """
        atoms = self._terms.atoms
        if old.type is BOOL:
            equal = ~(atoms.truth(old) ^ atoms.truth(new))
            if CONSTANT not in (old.op, new.op) and not care.implies(equal):  # shortcut
                return FALSE
        else:
            if old.type.kind is not Kind.INTEGER and new.op is not CONSTANT:
                return FALSE
            equal = care & atoms.known_equality(old, new)
        if equal is FALSE:
            return FALSE
        return equal & self._judge.poison.is_defined(new, care & equal, effort)

    def _by_arithmetic(self, old: Term, new: Term, care: Condition, effort: Effort) -> Condition:
        if not effort.asks_z3 or old.type.kind is not Kind.INTEGER:
            return FALSE
        if not any(term.op in ARITHMETIC or term.op in (SELECT, CONSTANT) for term in (old, new)):
            return FALSE
        return care if self._judge.arithmetic.refines(old, new, care) else FALSE

    def _by_gates_in_operands(self, old: Term, new: Term, care: Condition, effort: Effort) -> Condition:
        """Lemma: where a gate among the operands is decided, its arm may stand for it.

        That lets constants fold, and loads find their stores.
        """
        gates = [*self._gates_in(old, DEEPEST_GATE_SPLIT), *self._gates_in(new, DEEPEST_GATE_SPLIT)]
        if not gates:  # shortcut
            return FALSE
        condition: Condition = max(gates, key=lambda gate: gate.detail.variable).detail
        inside = effort._replace(gate_splits=effort.gate_splits + 1)

        def arm(_: int, known: Condition) -> Condition:
            decided: list[Condition] = []
            old_arm = self._decided(old, known, DEEPEST_GATE_SPLIT, decided)
            new_arm = self._decided(new, known, DEEPEST_GATE_SPLIT, decided)
            holds = self.refines(old_arm, new_arm, known, inside) if decided else FALSE
            for assumed in decided:
                holds &= assumed
            return holds

        return by_cases(condition, care, arm)

    def _gates_in(self, term: Term, depth: int) -> Iterator[Term]:
        if term.op is GATE:
            yield term
        elif depth and self._is_function_of_operands(term):
            for arg in term.args[:WIDEST_GATE_SPLIT]:
                yield from self._gates_in(arg, depth - 1)

    def _decided(self, term: Term, known: Condition, depth: int, decided: list[Condition]) -> Term:
        """Without the gates that `known` decides. It adds their conditions to `decided`."""
        while term.op is GATE:
            index = picked_arm(term, known)
            if index is None:
                return term
            decided.append(~term.detail if index else term.detail)
            term = term.args[index]
        if not depth or not self._is_function_of_operands(term):
            return term
        self._terms.budget.spend(1)
        args = tuple(self._decided(arg, known, depth - 1, decided) for arg in term.args)
        rebuilt = self._stores.rebuilt(term, args)
        has_found_undef = term.op is LOAD and rebuilt.has_undef and not self._terms.has_poison
        return term if has_found_undef else rebuilt  # only the run can give an undef its uses

    def _is_function_of_operands(self, term: Term) -> bool:
        """Lemma: such a value depends on nothing but the values that its operands have in this invocation."""
        if term.op is FREEZE or term.type is MEMORY or term in self._stores.read_by:  # shortcut
            return False
        return not is_convergent(term) and term not in self.unchecked_loads


def _claims_no_more(new: Term, old: Term) -> bool:
    """Lemma: the claims of a load are true where the source runs one of the same address that claims as much."""
    return follows_from(new.flags, old.flags) and new.flags.align <= old.flags.align
