"""Runs the earlier version, and writes down what it does and what it vouches for."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from itertools import chain

from declsched.analysis.alias import FROM_OUTSIDE, PLAIN, Footprint, Location, Outside, Roots
from declsched.analysis.points_to import WRITERS, Memory, claimed
from declsched.comparison.graph import Graph
from declsched.comparison.prover.bdd import FALSE
from declsched.comparison.prover.memory_ssa import MemorySsa
from declsched.comparison.prover.run import ENTER, REPEAT, Run
from declsched.comparison.prover.source_trace import Event, FactKind, Loop, SourceTrace
from declsched.comparison.prover.symbolic import WAY, has_own_result
from declsched.comparison.prover.term import Term, is_negation
from declsched.comparison.prover.values import GATE, PROMISE
from declsched.ir.semantics import NOTHING, Access, ModRef, Op, Operand, Operation, Trait
from declsched.ir.types import BOOL, Kind

_FORESEEN = frozenset({Op.OFFSET, Op.COPY, Op.ADDRESS, Op.SEXT, Op.ZEXT, Op.ADD, Op.MUL, Op.SHL, Op.CONSTANT})
_FURTHEST_SIGHT = 8
_MOST_TESTS = 32
_MUST_END = "mustprogress"


class Source(Run):
    def __init__(self, graph: Graph, stores: MemorySsa, trace: SourceTrace, pointers: Memory) -> None:
        super().__init__(graph, stores)
        self.trace, self._pointers = trace, pointers
        self._unknown = pointers.own
        self.parameters: dict[Term, Operation] = {}
        self.frozen: dict[Term, Loop | None] = {}
        self.states: dict[Hashable, list[Term]] = defaultdict(list)  # of memory, by `state_key`

    def _escapes(self, nodes: Iterable[int]) -> None:
        """Until one of these nodes runs, nothing outside can know of the objects that it lets out."""
        gone = [self._pointers.escapes[node] for node in nodes if node in self._pointers.escapes]
        if any(not self._unknown.isdisjoint(each) for each in gone):
            self._unknown = self._unknown.difference(*gone)
            self.stores.outside = frozenset({Outside(self._unknown)})

    def _roots(self, node: int) -> Roots:
        roots = self._pointers.roots(node)
        return roots - FROM_OUTSIDE | self.stores.outside if roots >= FROM_OUTSIDE else roots

    def run(self) -> None:
        self.stores.outside = frozenset({Outside(self._unknown)})
        super().run()
        self.stores.outside = FROM_OUTSIDE
        self.term_count, self.conditions.place = len(self.terms.all), len(self.graph.order)
        must_end = _MUST_END in self.graph.version.semantics.ub_attributes
        for loop in reversed(self.trace.loops):
            loop.ub_attributes.update([_MUST_END] * must_end)
            loop.is_quiet &= _MUST_END in loop.ub_attributes
            if loop.outer is not None:
                loop.outer.is_quiet &= loop.is_quiet

    def need_access(self, node: int, operation: Operation, address: Term) -> None:
        self.trace.state(FactKind.ACCESS, (address,), operation, self.path, node)
        loop = self.loop if operation.op is Op.STORE else None
        while loop is not None and address.birth < loop.entry.time:
            loop.cells.append((address, operation.type, operation.access.across_trips()))
            loop = loop.outer

    def need_defined(self, node: int, value: Term) -> None:
        value = value.args[0] if is_negation(value) else value
        self.trace.state(FactKind.DEFINED, (value,), self.graph.operations[node], self.path, node)

    def need_safe(self, node: int, operation: Operation, args: tuple[Term, ...]) -> None:
        self.trace.state(FactKind.RAN, args or (self.terms.true,), operation, self.path, node)

    def never(self, node: int, path: int) -> None:
        if path:
            self.trace.state(FactKind.DOOMED, (), NOTHING, path, node)

    def decide(self, node: int, value: Term, labels: Sequence[int]) -> list[int]:
        self._note_tests(node, value)
        if len(labels) > 1:
            self._place_cases(value, labels)
        return self.cases(value, labels)

    def _note_tests(self, node: int, value: Term) -> None:
        """The parts of a condition. None is poison where it counts, and the arm that is picked is as defined as the whole."""
        conditions, tests = self.conditions, [(value, self.path, True)]
        for each, path, is_defined in tests:
            self.trace.state(FactKind.TESTED, (each,), NOTHING, path, node)
            if is_defined and not is_negation(each):
                self.trace.state(FactKind.DEFINED, (each,), NOTHING, path, node)
            if self.loop is not None and each.type is BOOL and each.birth == self.loop.entry.time:
                self.loop.tests.append(each)
            if each.type is not BOOL or len(tests) > _MOST_TESTS:
                continue
            parts = []
            if each.op in (Op.AND, Op.OR, Op.XOR):
                parts = [(arg, path, is_defined and is_negation(each)) for arg in each.args]
            elif each.op is Op.SELECT or each.op is GATE:
                holds = each.detail if each.op is GATE else self.terms.truth(each.args[0])
                parts = [
                    (arm, conditions.both(path, holds ^ at), is_defined)
                    for at, arm in enumerate(each.args[-2:])
                ]
                parts += [(each.args[0], path, False)] * (each.op is Op.SELECT)
            tests += [part for part in parts if part[0].op is not Op.CONSTANT and part[1]]

    def _place_cases(self, value: Term, labels: Sequence[int]) -> None:
        """Each beside the variables of its own arm. Apart from them, a join of n arms would have 2^n nodes."""
        graph, here = self.graph, self.conditions.place
        places = (graph.place[succ] for succ in graph.blocks[self.block].succs[1:])
        for place, label in sorted(zip(places, labels, strict=True)):
            self.conditions.place = max(place, here)
            self.cases(value, [label])
        self.conditions.place = here

    def has_asked(self, condition: int) -> bool:
        """Whether it is made of this version's own variables."""
        return self.conditions.last_place(condition) < len(self.graph.order)

    def parameter(self, operation: Operation) -> Term:
        term = self.terms.raw(Op.PARAMETER, operation.type, (), operation.detail)
        if term not in self.parameters:
            self.parameters[term] = operation
            term.roots = self._pointers.roots(operation)
            if "noundef" in operation.ub_attributes:
                self.terms.always_defined.add(term)
        return term

    def freeze(self, value: Term) -> Term:
        term = self.terms.raw(
            Op.FREEZE, value.type, (value, self.terms.symbol(WAY, self.loop.entry.time if self.loop else 0))
        )
        term.roots, self.frozen[term] = value.roots | FROM_OUTSIDE, self.loop
        return term

    def settle(self) -> None:
        self.conditions.place = self.graph.place[self.block]
        states = self.states[state_key(self.stores, self.path, self.memory)]
        if not states or states[-1] is not self.memory:
            states.append(self.memory)

    def _record(self, node: int | None, operation: Operation, args: tuple[Term, ...]) -> Event:
        events = self.trace.events
        events.append(
            Event(len(events) + 1, node, operation, args, self.path, self.path, self.memory, self.memory)
        )
        return events[-1]

    def event(
        self, node: int | None, operation: Operation, args: tuple[Term, ...]
    ) -> list[tuple[int, Event]]:
        for claim in operation.ub_attributes:
            if isinstance(claim, tuple) and claim[0] == "operand" and claim[2] == "noundef":
                self.trace.state(FactKind.DEFINED, (args[claim[1]],), NOTHING, self.path, node)
        event, stretch = self._record(node, operation, args), self.graph.blocks[self.block]
        self._escapes([] if node is None else [node])
        event.reads, event.writes = (
            each._replace(spared=self._unknown) for each in self.stores.footprints(operation, args)
        )
        if event.writes:
            self.memory = event.after = self.stores.changed(self.memory, event)
        if node is not None and (has_own_result(operation) or node == stretch.end):
            event.result = self.terms.symbol(operation.type, event.time, self._roots(node))
            self._note_readable(node, operation, event.result)
        event.ways = len(stretch.succs) if node == stretch.end else 1
        if event.ways > 1:
            event.way = self.terms.symbol(WAY, event.time)
        if operation.traits & Trait.CONVERGENT:
            event.active_set = self.active_set()
        if self.loop is not None and stretch.succs:
            self.loop.is_quiet = False
        if "noreturn" in operation.ub_attributes and node is not None:
            throws = self.terms.is_case(event.way, 1) if event.way else FALSE
            self.never(node, self.conditions.without(self.path, throws))
        return [(self.path, event)]

    def _note_readable(self, node: int, operation: Operation, value: Term) -> None:
        if operation.ub_attributes and claimed(operation.ub_attributes, "dereferenceable"):
            self.trace.state(FactKind.READABLE, (value,), operation, self.path, node)

    def _execute(self, node: int) -> list[tuple[int, Event]]:
        if node in self._pointers.escapes:
            self._escapes([node])
        parts = super()._execute(node)
        operation = self.graph.operations[node]
        if operation.ub_attributes and operation.op is Op.LOAD:
            value = self.values[node]
            self._note_readable(node, operation, value.args[0] if value.op is PROMISE else value)
        return parts

    def enter(self, header: int, phis: dict[int, Term], needless: dict[int, Term]) -> None:
        graph, event = self.graph, self._record(None, ENTER, ())
        loop = event.loop = self.loops[header] = Loop(
            header, event, self.terms.symbol(WAY, event.time), self.loop
        )
        self.trace.loops.append(loop)
        self._escapes(
            chain(graph.nodes_in(header), *(graph.blocks[block].phis for block in graph.loops[header]))
        )
        event.writes = self._foreseen_writes(loop)
        if event.writes:
            self.memory = event.after = self.stores.changed(self.memory, event)
        for phi, start in phis.items():
            is_own = phi < len(graph.version.semantics.operations)
            symbol = self.terms.symbol(start.type, event.time, self._roots(phi) if is_own else FROM_OUTSIDE)
            self.values[phi], loop.nodes[symbol], event.phis[symbol] = symbol, phi, start

    def repeat(self, node: int | None, header: int, phis: dict[int, Term]) -> None:
        event, loop = self._record(node, REPEAT, ()), self.loops[header]
        event.loop, event.phis = loop, {symbol: phis[phi] for symbol, phi in loop.nodes.items()}
        loop.back_edges.append(event)
        self.trace.state(FactKind.REPEATED, (), NOTHING, self.path, node)
        loop.ub_attributes.update(self.graph.operations[node].ub_attributes if node is not None else ())

    def _foreseen_writes(self, loop: Loop) -> Footprint:
        """All that any trip may write. What is only computed in the loop is a symbol that equals nothing."""
        foreseen: dict[int, Term] = {}

        def foresee(operand: Operand, depth: int = 0) -> Term:
            if not isinstance(operand, int) or operand in self.values:
                return self.value(operand)
            if operand not in foreseen:
                each = self.graph.operations[operand]
                if each.op in _FORESEEN and depth < _FURTHEST_SIGHT:
                    foreseen[operand] = self._plain(
                        each, tuple(foresee(arg, depth + 1) for arg in each.operands)
                    )
                else:
                    roots = self._roots(operand) if each.type.kind is Kind.POINTER else FROM_OUTSIDE
                    foreseen[operand] = self.terms.symbol(each.type, loop.entry.time + 1, roots)
            return foreseen[operand]

        locations, reach, spaces = dict[Location, None](), ModRef.NONE, list[frozenset[str] | None]()
        claims: set[Access] = set()
        for node in self.graph.nodes_in(loop.header):
            operation = self.graph.operations[node]
            if operation.op in WRITERS or operation.writes:
                self.terms.budget.spend(2)
                operation = operation._replace(access=operation.access.across_trips())
                writes = self.stores.footprints(operation, tuple(map(foresee, operation.operands)))[1]
                locations.update(dict.fromkeys(writes.locations))
                reach |= writes.reach
                claims.update([writes.access] * (writes.reach >= ModRef.STATUS))
                spaces += [writes.spaces] * (writes.reach >= ModRef.STATUS)
                loop.frees |= operation.op is Op.END or bool(operation.traits & Trait.FREES)
        named = None if None in spaces else frozenset(name for each in spaces for name in each or ())
        return Footprint(
            tuple(locations), reach, named, claims.pop() if len(claims) == 1 else PLAIN, self._unknown
        )


def state_key(stores: MemorySsa, path: int, memory: Term) -> Hashable:
    """Likely to be the same for two memories that differ only in the order or the place of their stores."""
    return path, memory.birth, stores.depth.get(memory, 0)
