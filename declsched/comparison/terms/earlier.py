"""Runs the earlier version, and writes down what it does and what it vouches for."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from itertools import chain

from declsched.analysis.memory import WRITERS, Memory, claimed
from declsched.analysis.memory_overlap import FROM_OUTSIDE, PLAIN, Footprint, Location, Outside, Roots
from declsched.comparison.graph import Graph
from declsched.comparison.terms.conditions import FALSE
from declsched.comparison.terms.ledger import Event, Ledger, Loop, Sort
from declsched.comparison.terms.run import ENTER, REPEAT, Run
from declsched.comparison.terms.steps import WAY, has_own_result
from declsched.comparison.terms.stores import Stores
from declsched.comparison.terms.term import Term, is_negation
from declsched.comparison.terms.values import GATE, PROMISE
from declsched.ir.meaning import NOTHING, Access, Op, Operand, Operation, Reach, Trait
from declsched.ir.meaning_types import BOOL, Kind

_FORESEEN = frozenset({Op.OFFSET, Op.COPY, Op.ADDRESS, Op.SEXT, Op.ZEXT, Op.ADD, Op.MUL, Op.SHL, Op.CONSTANT})
_FURTHEST_SIGHT = 8
_MOST_TESTS = 32
_MUST_END = "mustprogress"


class Earlier(Run):
    def __init__(self, graph: Graph, stores: Stores, ledger: Ledger, pointers: Memory) -> None:
        super().__init__(graph, stores)
        self.ledger, self._pointers = ledger, pointers
        self._unknown = pointers.own
        self.parameters: dict[Term, Operation] = {}
        self.frozen: dict[Term, Loop | None] = {}
        self.states: dict[Hashable, list[Term]] = defaultdict(list)  # of memory, by `state_key`

    def _let_out(self, nodes: Iterable[int]) -> None:
        """Until one of these nodes runs, nothing outside can know of the objects that it lets out."""
        gone = [self._pointers.let_out[node] for node in nodes if node in self._pointers.let_out]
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
        must_end = _MUST_END in self.graph.version.meaning.demands
        for loop in reversed(self.ledger.loops):
            loop.demands.update([_MUST_END] * must_end)
            loop.is_quiet &= _MUST_END in loop.demands
            if loop.outer is not None:
                loop.outer.is_quiet &= loop.is_quiet

    def need_access(self, node: int, operation: Operation, address: Term) -> None:
        self.ledger.state(Sort.ACCESS, (address,), operation, self.path, node)
        loop = self.loop if operation.op is Op.STORE else None
        while loop is not None and address.birth < loop.entry.time:
            loop.cells.append((address, operation.type, operation.access.across_trips()))
            loop = loop.outer

    def need_defined(self, node: int, value: Term) -> None:
        value = value.args[0] if is_negation(value) else value
        self.ledger.state(Sort.DEFINED, (value,), self.graph.operations[node], self.path, node)

    def need_safe(self, node: int, operation: Operation, args: tuple[Term, ...]) -> None:
        self.ledger.state(Sort.RAN, args or (self.terms.true,), operation, self.path, node)

    def never(self, node: int, path: int) -> None:
        if path:
            self.ledger.state(Sort.DOOMED, (), NOTHING, path, node)

    def decide(self, node: int, value: Term, labels: Sequence[int]) -> list[int]:
        self._note_tests(node, value)
        if len(labels) > 1:
            self._place_cases(value, labels)
        return self.cases(value, labels)

    def _note_tests(self, node: int, value: Term) -> None:
        """The parts of a condition. None is poison where it counts, and the arm that is picked is as defined as the whole."""
        conditions, tests = self.conditions, [(value, self.path, True)]
        for each, path, is_defined in tests:
            self.ledger.state(Sort.TESTED, (each,), NOTHING, path, node)
            if is_defined and not is_negation(each):
                self.ledger.state(Sort.DEFINED, (each,), NOTHING, path, node)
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
            if "noundef" in operation.demands:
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
        events = self.ledger.events
        events.append(
            Event(len(events) + 1, node, operation, args, self.path, self.path, self.memory, self.memory)
        )
        return events[-1]

    def event(
        self, node: int | None, operation: Operation, args: tuple[Term, ...]
    ) -> list[tuple[int, Event]]:
        for claim in operation.demands:
            if isinstance(claim, tuple) and claim[0] == "operand" and claim[2] == "noundef":
                self.ledger.state(Sort.DEFINED, (args[claim[1]],), NOTHING, self.path, node)
        event, stretch = self._record(node, operation, args), self.graph.blocks[self.block]
        self._let_out([] if node is None else [node])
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
            event.company = self.company()
        if self.loop is not None and stretch.succs:
            self.loop.is_quiet = False
        if "noreturn" in operation.demands and node is not None:
            throws = self.terms.is_case(event.way, 1) if event.way else FALSE
            self.never(node, self.conditions.without(self.path, throws))
        return [(self.path, event)]

    def _note_readable(self, node: int, operation: Operation, value: Term) -> None:
        if operation.demands and claimed(operation.demands, "dereferenceable"):
            self.ledger.state(Sort.READABLE, (value,), operation, self.path, node)

    def _execute(self, node: int) -> list[tuple[int, Event]]:
        if node in self._pointers.let_out:
            self._let_out([node])
        parts = super()._execute(node)
        operation = self.graph.operations[node]
        if operation.demands and operation.op is Op.LOAD:
            value = self.values[node]
            self._note_readable(node, operation, value.args[0] if value.op is PROMISE else value)
        return parts

    def enter(self, header: int, phis: dict[int, Term], needless: dict[int, Term]) -> None:
        graph, event = self.graph, self._record(None, ENTER, ())
        loop = event.loop = self.loops[header] = Loop(
            header, event, self.terms.symbol(WAY, event.time), self.loop
        )
        self.ledger.loops.append(loop)
        self._let_out(
            chain(graph.nodes_in(header), *(graph.blocks[block].phis for block in graph.loops[header]))
        )
        event.writes = self._foreseen_writes(loop)
        if event.writes:
            self.memory = event.after = self.stores.changed(self.memory, event)
        for phi, start in phis.items():
            is_own = phi < len(graph.version.meaning.operations)
            symbol = self.terms.symbol(start.type, event.time, self._roots(phi) if is_own else FROM_OUTSIDE)
            self.values[phi], loop.nodes[symbol], event.phis[symbol] = symbol, phi, start

    def repeat(self, node: int | None, header: int, phis: dict[int, Term]) -> None:
        event, loop = self._record(node, REPEAT, ()), self.loops[header]
        event.loop, event.phis = loop, {symbol: phis[phi] for symbol, phi in loop.nodes.items()}
        loop.back_edges.append(event)
        self.ledger.state(Sort.REPEATED, (), NOTHING, self.path, node)
        loop.demands.update(self.graph.operations[node].demands if node is not None else ())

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

        locations, reach, spaces = dict[Location, None](), Reach.NONE, list[frozenset[str] | None]()
        claims: set[Access] = set()
        for node in self.graph.nodes_in(loop.header):
            operation = self.graph.operations[node]
            if operation.op in WRITERS or operation.writes:
                self.terms.budget.spend(2)
                operation = operation._replace(access=operation.access.across_trips())
                writes = self.stores.footprints(operation, tuple(map(foresee, operation.operands)))[1]
                locations.update(dict.fromkeys(writes.locations))
                reach |= writes.reach
                claims.update([writes.access] * (writes.reach >= Reach.STATUS))
                spaces += [writes.spaces] * (writes.reach >= Reach.STATUS)
                loop.frees |= operation.op is Op.END or bool(operation.traits & Trait.FREES)
        named = None if None in spaces else frozenset(name for each in spaces for name in each or ())
        return Footprint(
            tuple(locations), reach, named, claims.pop() if len(claims) == 1 else PLAIN, self._unknown
        )


def state_key(stores: Stores, path: int, memory: Term) -> Hashable:
    """Likely to be the same for two memories that differ only in the order or the place of their stores."""
    return path, memory.birth, stores.depth.get(memory, 0)
