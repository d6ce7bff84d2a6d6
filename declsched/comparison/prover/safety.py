"""Where is an access or an operation of the target defined?

Mostly where the source does the like. But a fact holds only where and when it was established: memory has to be there
at both places, and a claim about a value or a loop needs the same value and the same loop.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property, partial
from itertools import combinations
from typing import TYPE_CHECKING, NamedTuple

from declsched.analysis.alias import FROM_OUTSIDE, Footprint, Location, follows_from, has_claims, tags_meet
from declsched.analysis.points_to import readable, signed
from declsched.comparison.prover.bdd import FALSE, TRUE, Condition
from declsched.comparison.prover.budget import DEEPEST_ADDRESS_CHOICE
from declsched.comparison.prover.instructions import unsafe_divisors
from declsched.comparison.prover.loop_edges import at_edge
from declsched.comparison.prover.memory_ssa import Cell
from declsched.comparison.prover.operations import (
    claim_name,
    claims_beside_noundef,
    is_harmless,
    operand_claims,
)
from declsched.comparison.prover.questions import Effort, any_of, by_cases
from declsched.comparison.prover.source_trace import Event, Fact, FactKind, Loop, is_within
from declsched.comparison.prover.sums import indices_of
from declsched.comparison.prover.term import ACTIVE_SET, CONSTANT, GATE, LOAD, OFFSET, SELECT, STORE, Term
from declsched.comparison.prover.terms import BYTES
from declsched.comparison.scalars import are_implied_by
from declsched.ir.semantics import DIVISIONS, Op, Operation, Storage, Trait
from declsched.ir.types import VOID, Kind

if TYPE_CHECKING:
    from declsched.comparison.prover.judge import Judge

_KEPT_IN_BOUNDS = frozenset({"inbounds", "nusw", "nuw"})
_TRAP_ALIKE = ({Op.UDIV, Op.UREM}, {Op.SDIV, Op.SREM})


class TargetAccess(NamedTuple):
    operation: Operation  # a load or a store
    address: Term
    value: Term  # that it loads or stores
    loop: Loop | None

    @property
    def cell(self) -> Cell:
        return Cell(self.address, self.operation.type, self.operation.access)


class Safety:
    def __init__(self, judge: Judge) -> None:
        self._judge, self._stores, self._trace = judge, judge.stores, judge.trace
        self._punned: dict[Term, bool] = {}

    # ---- Operations ----

    def cannot_trap(
        self, operation: Operation, args: tuple[Term, ...], care: Condition, effort: Effort
    ) -> Condition:
        """Lemma: an operation is defined where the source runs the like, or where its divisor is known to be safe."""
        judge, reads = self._judge, None
        if operation.reads or operation.op is Op.MASKED_LOAD:
            reads, _ = self._stores.footprints(operation, args)
        fits = partial(_traps_no_more, operation)
        if is_harmless(operation) and self._has_true_claims(operation, args, effort):
            return TRUE

        def proves(fact: Fact, rest: Condition) -> Condition:
            return self._ran_alike(fact, operation, args, reads, rest, effort)

        holds = judge.by_some_fact(FactKind.RAN, args[0], fits, proves, care, effort)
        if (
            operation.op in DIVISIONS and not claims_beside_noundef(operation) and not care.implies(holds)
        ):  # shortcut
            holds |= self._has_safe_divisor(operation.op, args[1], care - holds, effort)
        return holds

    def _has_true_claims(self, operation: Operation, args: tuple[Term, ...], effort: Effort) -> bool:
        """Lemma: the claims of a harmless operation are true if the source makes them anywhere, of the same callee.

        The source need not get there, so other operands have to have the same cores. To refine them is not enough.
        """

        def fits(fact: Fact) -> bool:
            return _traps_no_more(operation, fact)

        for fact in self._judge.candidates(FactKind.RAN, args[0], fits, effort):
            if args[-1].op is Op.ADDRESS and fact.args[-1] is args[-1]:
                return True
            if [arg.core for arg in fact.args] == [arg.core for arg in args]:
                return True
        return False

    def _ran_alike(
        self,
        fact: Fact,
        operation: Operation,
        args: tuple[Term, ...],
        reads: Footprint | None,
        care: Condition,
        effort: Effort,
    ) -> Condition:
        """Lemma: an operation on refined operands is as defined as the source's, while the memory it needs is there."""
        values = self._judge.values
        if args[-1].op is ACTIVE_SET and fact.args[-1].op is ACTIVE_SET:
            holds = values.in_all_invocations(fact.args, args, effort, reads)
        else:
            holds = values.all_refine(fact.args, args, care, effort, reads)
        if holds is FALSE:
            return FALSE
        path = self._has_its_result_now(fact, operation)
        for place in self._places_it_needs(operation, args, reads):
            path &= self._is_there_now(fact, place, is_store=False)
        return holds & path

    def _places_it_needs(
        self, operation: Operation, args: tuple[Term, ...], reads: Footprint | None
    ) -> Iterator[Location]:
        """What it reads, and what it says is there. One without a result can only be a claim about its operands."""
        if reads:
            yield from reads.locations
        claimed = {
            position
            for position, claim in operand_claims(operation.ub_attributes)
            if claim_name(claim).startswith("dereferenceable")
        }
        for position, arg in enumerate(args):
            is_global = arg.op is Op.ADDRESS and arg.detail.storage is not Storage.LOCAL
            is_needed = position in claimed or (operation.type is VOID and not is_global)
            if is_needed and (place := self._stores.location(arg, None)):
                yield place

    def _has_safe_divisor(self, op: Op, divisor: Term, care: Condition, effort: Effort) -> Condition:
        """Lemma: a division is defined where its divisor is, and the path has shown it to be no unsafe one."""
        if divisor.type.kind is not Kind.INTEGER:  # shortcut
            return FALSE
        is_unsafe = FALSE
        for label in unsafe_divisors(op, divisor):
            is_unsafe |= self._judge.terms.atoms.is_case(divisor, label)
        return self._judge.poison.is_defined(divisor, care, effort) & ~is_unsafe

    # ---- Loads and stores ----

    def is_accessible(self, access: TargetAccess, care: Condition, effort: Effort) -> Condition:
        """Where a load or a store is defined, its claims are true, and it is no new data race."""
        return any_of(self._reasons(access, care, effort), care)

    def has_true_claims(self, cell: Cell, care: Condition, effort: Effort) -> Condition:
        """Lemma: an address and its claims are sound at all times, if the source is sure to access it with them."""
        if cell.access.tag and self._is_punned(cell.address):
            return FALSE

        def fits(fact: Fact) -> bool:
            return _claims_as_much(fact.operation, cell)

        def proves(fact: Fact, rest: Condition) -> Condition:
            return self._judge.vouches(fact, (cell.address,), rest, effort)

        return self._judge.by_some_fact(FactKind.ACCESS, cell.address, fits, proves, care, effort)

    def _reasons(self, access: TargetAccess, care: Condition, effort: Effort) -> Iterator[Condition]:
        """Lemma: an access is defined where the source makes the like, or within an object that is surely there."""
        operation = access.operation
        is_plain = not claims_beside_noundef(operation) and not has_claims(operation.access)
        if operation.op is LOAD and is_plain:  # shortcut
            lasting = self._is_within_object(operation, access.address, 0, care, effort)
            yield lasting
            care -= lasting
        fits = partial(_may_vouch_for, access)
        proves = partial(self._accessed_alike, access, effort=effort)
        alike = self._judge.by_some_fact(FactKind.ACCESS, access.address, fits, proves, care, effort)
        yield alike
        care -= alike
        if self._is_tied_to_its_place(access):
            return
        lasting = self._is_within_object(operation, access.address, 0, care, effort)
        if not has_claims(operation.access):
            yield lasting
        elif care.meets(lasting):  # shortcut
            yield lasting & self.has_true_claims(access.cell, care & lasting, effort)
        if operation.op is not LOAD:
            return
        for event in self._trace.pending():
            if event.loop is not None and (shared := care & event.left) is not FALSE:
                yield self._in_next_trip(event, event.loop, access, shared, effort)

    def _accessed_alike(self, access: TargetAccess, fact: Fact, care: Condition, effort: Effort) -> Condition:
        """Lemma: an access is as defined as the source's of the same address, if the memory is there at both times."""
        values, is_store = self._judge.values, access.operation.op is STORE
        holds = values.refines(fact.args[0], access.address, care, effort)
        if holds is FALSE:
            return FALSE
        if self._is_tied_to_its_place(access):
            if fact.value is None or not is_within(fact.loop, access.loop):
                return FALSE
            holds &= values.refines(fact.value, access.value, care, effort)
            holds &= self._has_its_result_now(fact, access.operation)
        return holds & self._is_there_now(fact, self._stores.place(access.cell), is_store)

    def _is_there_now(self, fact: Fact, place: Location, is_store: bool) -> Condition:
        ahead = self._trace.reached(fact.path, fact.time, place)
        return self._trace.still_there(ahead, fact.time, place, is_store)

    def _has_its_result_now(self, fact: Fact, operation: Operation) -> Condition:
        """Lemma: a result that is dereferenceable at a fact is so before it, if nothing between may allocate that."""
        if any(claim_name(claim).startswith("dereferenceable") for claim in operation.ub_attributes):
            return self._trace.reached(fact.path, fact.time, Location(FROM_OUTSIDE))
        return self._trace.reached(fact.path, fact.time)

    def _is_tied_to_its_place(self, access: TargetAccess) -> bool:
        """Whether it claims something of its value, its time or its loop, and not only of its address."""
        if claims_beside_noundef(access.operation):
            return True
        return access.operation.access.tag is not None and self._is_punned(access.address)

    def _is_punned(self, address: Term) -> bool:
        """Whether the source accesses it as unrelated types, so that each tag is true for some time only."""
        core = address.core
        if core not in self._punned:
            facts = self._trace.facts.get((FactKind.ACCESS, core), ())
            tags = {fact.operation.access.tag for fact in facts if fact.operation.access.tag}
            self._punned[core] = not all(tags_meet(one, other) for one, other in combinations(tags, 2))
        return self._punned[core]

    def _in_next_trip(
        self, edge: Event, loop: Loop, access: TargetAccess, care: Condition, effort: Effort
    ) -> Condition:
        """Lemma: a load is defined where the source is sure to take an edge whose trip begins with the like."""
        sure = self._trace.reached(edge.left, edge.time - 1, self._stores.place(access.cell))
        if not care.meets(sure):  # shortcut
            return FALSE
        holds = FALSE
        for fact in self._accesses_by_time.get(loop.entry.time, ()):
            if not _may_vouch_for(access, fact) or not loop.entry.path.implies(fact.path):
                continue
            if (there := at_edge(self._stores, fact.args[0], edge)) is not None:
                holds |= self._judge.values.refines(there, access.address, care & sure, effort)
        return holds & sure

    @cached_property
    def _accesses_by_time(self) -> dict[int, list[Fact]]:
        found: dict[int, list[Fact]] = defaultdict(list)
        for fact in self._trace.facts.get(FactKind.ACCESS, ()):
            found[fact.time].append(fact)
        return found

    def _is_within_object(
        self,
        operation: Operation,
        address: Term,
        offset: int,
        care: Condition,
        effort: Effort,
        depth: int = 0,
    ) -> Condition:
        """Lemma: an access is defined at a fixed offset within an object that is there, whichever a choice picks."""
        if operation.traits & Trait.TRAPS:
            return FALSE
        while address.op is OFFSET:
            distance = _forward_distance(address)
            if distance is None:
                return FALSE
            address, offset = address.args[0], offset + distance
        if address.op not in (GATE, SELECT) or depth >= DEEPEST_ADDRESS_CHOICE:  # shortcut
            if operation.op is STORE:
                return self._can_be_written(operation, address, offset, care)
            return self._can_be_read(operation, address, offset, care, effort)
        *_, then, otherwise = address.args

        def arm(index: int, rest: Condition) -> Condition:
            return self._is_within_object(
                operation, otherwise if index else then, offset, rest, effort, depth + 1
            )

        if address.op is GATE:
            return by_cases(address.detail, care, arm)
        defined = self._judge.poison.is_defined(address.args[0], care, effort)
        return defined & by_cases(self._judge.branches.truth(address.args[0], care, effort), care, arm)

    def _can_be_written(self, store: Operation, base: Term, offset: int, care: Condition) -> Condition:
        """Lemma: a local object without lifetime markers can be written, until another thread may see it."""
        if base.op is not Op.ADDRESS:
            return FALSE
        if base.detail.storage is not Storage.LOCAL or base.detail in self._stores.mortal:
            return FALSE
        if not _has_room(Operation(Op.ADDRESS, detail=base.detail), store, offset):
            return FALSE
        if base.detail in self._stores.overlap.private:
            return TRUE
        return self._trace.still_there(care, 0, Location(base.roots, base.type.space), is_store=True)

    def _can_be_read(
        self, load: Operation, base: Term, offset: int, care: Condition, effort: Effort
    ) -> Condition:
        """Lemma: a variable can be read for the whole call, and so can what the source says is dereferenceable."""
        if base.op is Op.ADDRESS:
            return TRUE if _has_room(Operation(Op.ADDRESS, detail=base.detail), load, offset) else FALSE
        if (parameter := self._judge.source.parameters.get(base)) is not None:
            return TRUE if _has_room(parameter, load, offset) else FALSE
        holds = FALSE
        for fact in self._trace.nearby((FactKind.READABLE, base.core)):
            if not _has_room(fact.operation, load, offset):
                continue
            vouched = self._judge.terms.promise(fact.args[0], fact.operation.poison_flags)
            same = self._judge.values.refines(vouched, base, care, effort)
            holds |= same & self._has_its_result_now(fact, fact.operation)
        return holds


def _traps_no_more(operation: Operation, fact: Fact) -> bool:
    """Lemma: on the same operands, an operation is defined if one of its kind is that claims as much."""
    other = fact.operation
    is_same = other.op is operation.op and other.detail == operation.detail and other.type is operation.type
    if not is_same and {operation.op, other.op} not in _TRAP_ALIKE:
        return False
    return are_implied_by(claims_beside_noundef(operation), other.ub_attributes) and follows_from(
        operation.access, other.access
    )


def _may_vouch_for(access: TargetAccess, fact: Fact) -> bool:
    """Lemma: only a store vouches for a store, and only an access that claims as much for any."""
    operation, other = access.operation, fact.operation
    if operation.op is STORE and other.op is not STORE:
        return False
    if operation.ub_attributes and not are_implied_by(claims_beside_noundef(operation), other.ub_attributes):
        return False
    return _claims_as_much(other, access.cell)


def _claims_as_much(known: Operation, cell: Cell) -> bool:
    """Lemma: an access vouches for no more bytes, no more alignment and no more apartness than it has."""
    if known.type.size < cell.type.size or known.access.align < cell.access.align:
        return False
    return known.access == cell.access or follows_from(cell.access, known.access)


def _forward_distance(offset: Term) -> int | None:
    """Lemma: constant steps forward that stay within an object keep the flags that speak of its bounds."""
    if not offset.flags <= _KEPT_IN_BOUNDS:
        return None
    total = 0
    for index, step in indices_of(offset):
        if index.op is not CONSTANT or step != BYTES:
            return None
        distance = signed(index.detail, index.type.bits)
        if distance < 0:
            return None
        total += distance
    return total


def _has_room(pointer: Operation, access: Operation, offset: int) -> bool:
    """Lemma: the access lies within the bytes that the pointer leads to, and is aligned as it claims."""
    size, align = readable(pointer)
    if not size:  # even an access of no bytes needs a pointer that is defined
        return False
    return offset + access.type.size <= size and (align | offset) % access.access.align == 0
