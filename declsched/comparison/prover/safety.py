"""Where can an access or an operation of the later version not trap?"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from functools import cached_property

from declsched.analysis.alias import PLAIN, follows_from
from declsched.analysis.points_to import readable, signed
from declsched.comparison.prover.bdd import FALSE, TRUE
from declsched.comparison.prover.poison import Evidence
from declsched.comparison.prover.source_trace import Event, Fact, FactKind
from declsched.comparison.prover.term import Term
from declsched.comparison.prover.trips import at_edge
from declsched.comparison.prover.values import CONSTANT, GATE, OFFSET, SELECT
from declsched.comparison.scalars import DIVISIONS, follow_from
from declsched.ir.semantics import Op, Operation, Storage, Trait
from declsched.ir.types import Kind

_KEPT_IN_BOUNDS = frozenset({"inbounds", "nusw", "nuw"})
_TRAP_ALIKE = ({Op.UDIV, Op.UREM}, {Op.SDIV, Op.SREM})


class Safety(Evidence):
    def safe(self, operation: Operation, args: tuple[Term, ...], care: int) -> int:
        """Where an operation that may trap does not."""
        conditions, op = self.conditions, operation.op
        reads = (
            self.stores.footprints(operation, args)[0] if operation.reads or op is Op.MASKED_LOAD else None
        )

        def fits(fact: Fact) -> bool:
            other = fact.operation
            is_same = (
                other.op is op and other.detail == operation.detail and other.type is operation.type
            ) or {op, other.op} in _TRAP_ALIKE
            return (
                is_same
                and follow_from(operation.ub_attributes - {"noundef"}, other.ub_attributes)
                and follows_from(operation.access, other.access)
            )

        def proves(fact: Fact, rest: int) -> int:
            holds = self.all_agree(fact.args, args, rest, reads)
            path = holds and self.trace.reached(fact.path, fact.time)
            for place in reads.locations if reads and path else ():
                path = self.trace.still_there(path, fact.time, place, is_store=False)
            return conditions.both(holds, path)

        if is_harmless(operation):  # then only its claims need backing, and they hold wherever it stands
            for fact in self._candidates(
                FactKind.RAN, args[0], lambda fact: fits(fact) and is_harmless(fact.operation)
            ):
                if (
                    op is Op.OPAQUE and fact.args[-1] is args[-1] and args[-1].op is Op.ADDRESS
                ) or conditions.implies(care, self.all_agree(fact.args, args, care, reads)):
                    return TRUE
        holds = self._gathered(FactKind.RAN, args[0], care, fits, proves)
        if (
            op in DIVISIONS
            and args[1].type.kind is Kind.INTEGER
            and (care := conditions.without(care, holds))
        ):
            sound = self.defined(args[1], care)
            for label in (0, (1 << args[1].type.bits) - 1)[: 1 + (op in (Op.SDIV, Op.SREM))]:
                sound = conditions.without(sound, self.terms.is_case(args[1], label))
            holds = conditions.either(holds, sound)
        return holds

    def accessible(self, operation: Operation, address: Term, care: int) -> int:
        """Where a load or a store is defined, and its claims are true."""
        conditions, trace, access = self.conditions, self.trace, operation.access
        is_store, size = operation.op is Op.STORE, operation.type.size
        place, ub_attributes = (
            self.stores.place(address, operation.type, access),
            operation.ub_attributes - {"noundef"},
        )

        def fits(fact: Fact) -> bool:
            other = fact.operation
            if other[:2] == operation[:2] and other[3:] == operation[3:]:
                return True
            return (
                other.type.size >= size
                and other.access.align >= access.align
                and (other.op is Op.STORE or not is_store)
                and follows_from(access, other.access)
                and follow_from(ub_attributes, other.ub_attributes)
            )

        def proves(fact: Fact, rest: int) -> int:
            holds = self.agree(fact.args[0], address, rest)
            path = holds and trace.still_there(
                trace.reached(fact.path, fact.time, place), fact.time, place, is_store
            )
            return conditions.both(holds, path)

        def bears_out(fact: Fact, rest: int) -> int:
            return self._vouches(fact, (address,), rest)

        has_claims = bool(ub_attributes) or access[1:] != PLAIN[1:]
        holds = FALSE if has_claims else self._lasting(operation, address, care)
        if care := conditions.without(care, holds):
            holds = conditions.either(holds, self._gathered(FactKind.ACCESS, address, care, fits, proves))
        if has_claims and not ub_attributes and (rest := conditions.without(care, holds)):
            lasting = conditions.both(rest, self._lasting(operation, address, rest))
            if lasting:
                holds = conditions.either(
                    holds,
                    conditions.both(
                        lasting, self._gathered(FactKind.ACCESS, address, lasting, fits, bears_out)
                    ),
                )
        if not is_store and (care := conditions.without(care, holds)):
            for event in trace.pending():
                if event.loop is not None and (shared := conditions.both(care, event.left)):
                    holds = conditions.either(holds, self._next_trip(event, fits, address, shared))
        return holds

    def _next_trip(self, edge: Event, fits: Callable[[Fact], bool], address: Term, care: int) -> int:
        """Where the trip that this edge begins is sure to access the address."""
        conditions, loop, holds = self.conditions, edge.loop, FALSE
        assert loop is not None
        care = conditions.both(care, self.trace.reached(edge.left, edge.time - 1))
        for fact in self._at_time.get(loop.entry.time, ()) if care else ():
            if fits(fact) and conditions.implies(loop.entry.path, fact.path):
                there = at_edge(self.stores, fact.args[0], edge)
                holds = conditions.either(holds, self.agree(there, address, care) if there else FALSE)
        return conditions.both(holds, care)

    @cached_property
    def _at_time(self) -> dict[int, list[Fact]]:
        found: dict[int, list[Fact]] = defaultdict(list)
        for fact in self.trace.facts.get(FactKind.ACCESS, ()):
            found[fact.time].append(fact)
        return found

    def _lasting(
        self, operation: Operation, address: Term, care: int, offset: int = 0, depth: int = 0
    ) -> int:
        """Where it lies within an object that is there for the whole call."""
        conditions = self.conditions
        while (
            address.op is OFFSET
            and address.args[1:]
            and all(index.op is CONSTANT for index in address.args[1:])
        ):
            distances = [signed(index.detail, index.type.bits) for index in address.args[1:]]
            if (
                any(step != (1, None) for step in address.detail)
                or min(distances) < 0
                or address.flags - _KEPT_IN_BOUNDS
            ):
                return FALSE
            address, offset = address.args[0], offset + sum(distances)
        if address.op in (GATE, SELECT) and depth < 4:
            sound = TRUE if address.op is GATE else self.defined(address.args[0], care)
            test = address.detail if address.op is GATE else self.truth(address.args[0], care)
            arms = self.split(
                test,
                care,
                lambda index, rest: self._lasting(
                    operation, address.args[index - 2], rest, offset, depth + 1
                ),
            )
            return conditions.both(sound, arms)

        def has_room(source: Operation) -> bool:
            size, align = readable(source)
            return offset + operation.type.size <= size and (align | offset) % operation.access.align == 0

        if address.op is Op.ADDRESS:
            is_open = operation.op is Op.LOAD or (
                address.detail.storage is Storage.LOCAL and address not in self._mortal
            )
            return TRUE if is_open and has_room(Operation(Op.ADDRESS, detail=address.detail)) else FALSE
        if operation.op is not Op.LOAD:
            return FALSE
        if address.op is Op.PARAMETER:
            return (
                TRUE
                if has_room(
                    self._earlier.parameters.get(address, operation._replace(ub_attributes=frozenset()))
                )
                else FALSE
            )
        holds = FALSE
        for fact in self.trace.nearby((FactKind.READABLE, address.core)):
            if has_room(fact.operation):
                vouched = self.terms.promise(fact.args[0], fact.operation.poison_flags)
                holds = conditions.either(
                    holds,
                    conditions.both(
                        self.agree(vouched, address, care), self.trace.reached(fact.path, fact.time)
                    ),
                )
        return holds

    @cached_property
    def _mortal(self) -> set[Term]:
        return {event.args[0].core for event in self.trace.events if event.operation.op in (Op.BEGIN, Op.END)}


def is_harmless(operation: Operation) -> bool:
    """Whether no operand can make it undefined."""
    if operation.op is not Op.OPAQUE or operation.traits & ~Trait.KNOWN or operation.reads:
        return False
    claims = (
        each[2] if isinstance(each, tuple) and each[0] == "operand" else each
        for each in operation.ub_attributes - {"noundef"}
    )
    return not any(
        str(each[0] if isinstance(each, tuple) else each).startswith(("noundef", "dereferenceable", "!"))
        for each in claims
    )
