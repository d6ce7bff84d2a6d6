"""All that any trip of a loop may write, worked out before the loop is run."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from itertools import islice
from typing import TYPE_CHECKING

from declsched.analysis.alias import FROM_OUTSIDE, PLAIN, Footprint, Location
from declsched.comparison.prover.budget import DEEPEST_FORESIGHT, MOST_COPIED_CELLS, STEPS_FOR_A_STORE
from declsched.comparison.prover.operations import may_synchronise, may_take_away
from declsched.comparison.prover.source_trace import Loop
from declsched.comparison.prover.term import Term
from declsched.ir.semantics import Access, ModRef, Op, Operand, Operation
from declsched.ir.types import Kind, Type

if TYPE_CHECKING:
    from declsched.comparison.prover.source import SourceRun

_FORESEEN = frozenset({Op.OFFSET, Op.COPY, Op.ADDRESS, Op.SEXT, Op.ZEXT, Op.ADD, Op.MUL, Op.SHL, Op.CONSTANT})


class LoopWrites:
    def __init__(self, source: SourceRun, loop: Loop) -> None:
        self._source, self._loop = source, loop
        self._foreseen: dict[Operand, Term] = {}

    def note(self) -> None:
        """Fills in what the loop and its entry say of its writes."""
        source, loop = self._source, self._loop
        writes: dict[int, Footprint] = {}
        copies: dict[tuple[Term, Type], set[int]] = defaultdict(set)
        for node in source.graph.nodes_in(loop.header):
            operation = source.graph.operations[node]
            if not operation.may_write:
                continue
            source.terms.budget.spend(STEPS_FOR_A_STORE)
            operation = operation._replace(access=operation.access.across_trips())
            _, writes[node] = source.stores.footprints(
                operation, tuple(map(self._foresee, operation.operands))
            )
            loop.takes_away |= may_take_away(operation)
            loop.synchronises |= may_synchronise(operation)
            if operation.op is Op.STORE and (address := self._copied_from(operation)):
                copies[address.core, operation.type].add(node)
        loop.entry.writes = self._union(writes.values())
        for cell, nodes in islice(copies.items(), MOST_COPIED_CELLS):
            loop.writes_beside_copies[cell] = self._union(
                writes[node] for node in writes if node not in nodes
            )

    def _copied_from(self, store: Operation) -> Term | None:
        """Lemma: such a store puts what the loop loads from a fixed cell either exactly on that cell, or beside it."""
        _, value = store.operands
        if not isinstance(value, int) or value in self._source.values:
            return None
        load = self._source.graph.operations[value]
        if load.op is not Op.LOAD or load.poison_flags:
            return None
        if load.access.align < load.type.size or store.access.align < store.type.size:
            return None
        return self._source.known_value(load.operands[0])

    def _foresee(self, operand: Operand, depth: int = 0) -> Term:
        """What is only computed in the loop, and is no simple address, is a symbol that equals nothing."""
        source = self._source
        if known := source.known_value(operand):
            return known
        if operand not in self._foreseen:
            operation = source.graph.operations[operand] if isinstance(operand, int) else operand
            if operation.op in _FORESEEN and depth < DEEPEST_FORESIGHT:
                term = source.plain(
                    operation, tuple(self._foresee(arg, depth + 1) for arg in operation.operands)
                )
            else:
                roots = source.roots(operand) if operation.type.kind is Kind.POINTER else FROM_OUTSIDE
                term = source.terms.symbol(operation.type, self._loop.entry.time + 1, roots)
            self._foreseen[operand] = term
        return self._foreseen[operand]

    def _union(self, footprints: Iterable[Footprint]) -> Footprint:
        locations, reach, claims = dict[Location, None](), ModRef.NONE, set[Access]()
        spaces: frozenset[str] | None = frozenset()
        for writes in footprints:
            locations.update(dict.fromkeys(writes.locations))
            reach |= writes.reach
            if writes.reach >= ModRef.STATUS:
                claims.add(writes.access)
                spaces = None if spaces is None or writes.spaces is None else spaces | writes.spaces
        access = claims.pop() if len(claims) == 1 else PLAIN
        return Footprint(tuple(locations), reach, spaces, access, self._source.unescaped)
