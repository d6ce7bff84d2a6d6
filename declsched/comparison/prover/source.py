"""Runs the source, and writes down what it does and what it vouches for.

The run is symbolic.py's, and these are its hooks. Each effect, loop entry, back edge and exit adds an event to the
trace, with a new symbol for its result. Wherever the source could be undefined, it adds a fact that it is not: this
address is accessible, this value is no poison, this division does not trap. At a loop's entry each phi becomes a
symbol, and all that the loop may write becomes unknown. The run also tracks which local objects have not escaped yet.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import NamedTuple

from declsched.analysis.alias import FROM_OUTSIDE, Outside, Roots
from declsched.analysis.points_to import Memory, claimed
from declsched.comparison.graph import MUST_END, Graph, uniform_operands
from declsched.comparison.prover.bdd import FALSE, Condition
from declsched.comparison.prover.budget import MOST_TESTS
from declsched.comparison.prover.loop_writes import LoopWrites
from declsched.comparison.prover.memory_ssa import Cell, MemorySsa
from declsched.comparison.prover.operations import NOUNDEF, has_own_result, operand_claims
from declsched.comparison.prover.source_trace import ENTER, REPEAT, Event, Fact, FactKind, Loop, SourceTrace
from declsched.comparison.prover.symbolic import Partners, SymbolicRun
from declsched.comparison.prover.term import CONSTANT, GATE, SELECT, WAY, Term, is_negation
from declsched.comparison.prover.uniformity import Agreement
from declsched.ir.semantics import NOTHING, Op, Operand, Operation, Trait
from declsched.ir.types import BOOL


class ConditionPart(NamedTuple):
    term: Term
    tested: Condition  # where poison in it would reach the branch
    decisive: Condition  # where undef would too


class SourceRun(SymbolicRun):
    def __init__(self, graph: Graph, stores: MemorySsa, pointers: Memory) -> None:
        super().__init__(graph, stores)
        self.trace, self._pointers = SourceTrace(stores.terms, stores.overlap), pointers
        self.unescaped = pointers.own  # the objects that nothing outside can know of yet
        self.parameters: dict[Term, Operation] = {}
        self.freezes: dict[Term, Loop | None] = {}  # with the loop in which each picks
        self.undef_uses: dict[Term, int] = {}  # without poison; each with the number of events before it
        self.picks: dict[Hashable, list[Term]] = defaultdict(list)  # of branches on undef, by path and loop
        self.selectors: dict[Condition, list[Term]] = defaultdict(list)  # of switches, by path
        # Of memory, by `state_key`, each with the number of events before it.
        self.states: dict[Hashable, dict[Term, int]] = defaultdict(dict)
        self.agreements: list[Agreement] = []
        self.term_count = 0  # once it has run, later terms are the target's

    def run(self) -> None:
        self.stores.outside = frozenset({Outside(self.unescaped)})
        super().run()
        self.stores.outside = FROM_OUTSIDE
        self.term_count, self.terms.bdd.place = len(self.terms.all), len(self.graph.order)
        for loop in reversed(self.trace.loops):
            loop.is_quiet = _is_quiet(loop)
            if loop.outer is not None and not loop.is_quiet:
                loop.outer.is_quiet = False

    def has_asked(self, condition: Condition) -> bool:
        """Whether it is made of the source's own variables."""
        return condition.last_place < len(self.graph.order)

    def roots(self, operand: Operand) -> Roots:
        roots = self._pointers.roots(operand)
        return roots - FROM_OUTSIDE | self.stores.outside if roots >= FROM_OUTSIDE else roots

    def execute(self, node: int) -> None:
        if node in self._pointers.escapes:
            self._note_escapes([node])
        operation = self.graph.operations[node]
        for operand in uniform_operands(operation):
            fact = Fact((self.value(operand),), operation, self.path, self.loop, time=len(self.trace.events))
            self.agreements.append(Agreement(fact, self.active_sets.at(self.block, self.path, self.loop)))
        super().execute(node)

    def need_access(self, node: int, operation: Operation, address: Term, value: Term) -> None:
        self.trace.state(FactKind.ACCESS, Fact((address,), operation, self.path, self.loop, value))
        if operation.op is Op.LOAD:
            self._note_readable(operation, value)
            return
        loop = self.loop
        while loop is not None and address.birth < loop.entry.time:
            loop.cells.append(Cell(address, operation.type, operation.access.across_trips()))
            loop = loop.outer

    def need_defined(self, node: int, value: Term) -> None:
        self._state(FactKind.DEFINED, value.args[0] if is_negation(value) else value, self.path)

    def need_safe(self, node: int, operation: Operation, args: tuple[Term, ...]) -> None:
        self.trace.state(FactKind.RAN, Fact(args or (self.terms.true,), operation, self.path, self.loop))

    def need_same_values(self, node: int, args: tuple[Term, ...]) -> None:
        """The source may pick for each undef what it did the first time."""

    def never(self, node: int, path: Condition) -> None:
        if path is not FALSE:
            self.trace.state(FactKind.DOOMED, Fact((), NOTHING, path, self.loop))

    def decide(self, node: int, value: Term, labels: Sequence[int]) -> list[Condition]:
        if value.has_undef and not self.terms.has_poison:
            # Without poison such a branch is defined, and goes either way.
            value = self.terms.freeze(value, self.loop.entry.time if self.loop else 0)
            self.picks[self.path, self.loop].append(value)
        if len(labels) > 1:
            self._place_cases(value, labels)
        cases = self.atoms.cases(value, labels)
        self._note_tests(value)
        return cases

    def selector(self, value: Term) -> Term:
        self.selectors[self.path].append(value)
        return value

    def variable(self, operation: Operation) -> Term:
        if operation.op is Op.ADDRESS:
            return self.address_of(operation, operation.detail)
        term = self.terms.raw(Op.PARAMETER, operation.type, (), operation.detail)
        if term not in self.parameters:
            self.parameters[term], term.roots = operation, self._pointers.roots(operation)
        return term

    def freeze(self, value: Term) -> Term:
        term = self.terms.freeze(value, self.loop.entry.time if self.loop else 0)
        self.freezes[term] = self.loop
        return term

    def use_of_undef(self, undef: Operation) -> Term:
        term = super().use_of_undef(undef)
        self.undef_uses[term] = len(self.trace.events)
        return term

    def settle(self) -> None:
        self.terms.bdd.place = self.graph.place[self.block]
        states = self.states[state_key(self.stores, self.path, self.memory)]
        states.setdefault(self.memory, len(self.trace.events))

    def event(self, node: int | None, operation: Operation, args: tuple[Term, ...]) -> Partners:
        for position, claim in operand_claims(operation.ub_attributes):
            if claim == NOUNDEF:
                self._state(FactKind.DEFINED, args[position], self.path)
        event, block = self._record(node, operation, args), self.graph.blocks[self.block]
        self._note_escapes([] if node is None else [node])
        reads, writes = self.stores.footprints(operation, args)
        event.reads, event.writes = (
            reads._replace(spared=self.unescaped),
            writes._replace(spared=self.unescaped),
        )
        if event.writes:
            self.memory = event.after = self.stores.changed(self.memory, event)
        if node is not None and (has_own_result(operation) or node == block.end):
            event.result = self.terms.symbol(operation.type, event.time, self.roots(node))
            self._note_readable(operation, event.result)
        event.ways = len(block.succs) if node == block.end else 1
        if event.ways > 1:
            event.way = self.terms.symbol(WAY, event.time)
        if operation.traits & Trait.CONVERGENT:
            event.active_set = self.active_sets.of_event(self.block, self.path, self.loop)
        if self.loop is not None:
            self.loop.is_quiet = False
        if "noreturn" in operation.ub_attributes and node is not None:
            throws = self.atoms.is_case(event.way, 1) if event.way else FALSE
            self.never(node, self.path - throws)
        return [(self.path, event)]

    def enter(self, header: int, phis: dict[int, Term], needless: dict[int, Term]) -> None:
        graph, entry = self.graph, self._record(None, ENTER, ())
        loop = entry.loop = self.loops[header] = Loop(header, entry, self.loop)
        self.trace.loops.append(loop)
        self._note_escapes(graph.nodes_in(header))
        for block in graph.loops[header]:
            self._note_escapes(graph.blocks[block].phis)
        LoopWrites(self, loop).note()
        if entry.writes:
            self.memory = entry.after = self.stores.changed(self.memory, entry)
        for phi, start in phis.items():
            symbol = self.values[phi] = self.terms.symbol(start.type, entry.time, self.roots(phi))
            loop.nodes[symbol], entry.phis[symbol] = phi, start
            if start in self.undef_uses and self._starts_as_undef(header, phi):
                # Only this symbol holds what it picks, so the search for a partner need not bind it.
                del self.undef_uses[start]

    def _starts_as_undef(self, header: int, phi: int) -> bool:
        incoming, members = self.graph.blocks[header].phis[phi], self.graph.loops[header]
        return all(self.is_undef(value) for pred, value in incoming.items() if pred not in members)

    def repeat(self, latch: int, header: int, phis: dict[int, Term]) -> None:
        edge, loop = self._record(self.graph.blocks[latch].end, REPEAT, ()), self.loops[header]
        edge.loop, edge.phis = loop, {symbol: phis[phi] for symbol, phi in loop.nodes.items()}
        of_function = self.graph.version.semantics.ub_attributes & {MUST_END}
        edge.loop_claims = self.graph.loop_claims(latch) | of_function
        edge.has_to_end = bool(of_function) or (latch, header) in self.graph.edges_that_end
        loop.back_edges.append(edge)
        self.trace.state(FactKind.REPEATED, Fact((), NOTHING, self.path, self.loop))

    def _record(self, node: int | None, operation: Operation, args: tuple[Term, ...]) -> Event:
        events = self.trace.events
        events.append(
            Event(len(events) + 1, node, operation, args, self.path, self.path, self.memory, self.memory)
        )
        return events[-1]

    def _state(self, kind: FactKind, value: Term, path: Condition) -> None:
        self.trace.state(kind, Fact((value,), NOTHING, path, self.loop))

    def _note_readable(self, operation: Operation, value: Term) -> None:
        if operation.ub_attributes and claimed(operation.ub_attributes, "dereferenceable"):
            self.trace.state(FactKind.READABLE, Fact((value,), operation, self.path, self.loop))

    def _note_escapes(self, nodes: Iterable[int]) -> None:
        """Until one of these nodes runs, nothing outside can know of the objects that escape through it."""
        escapes = self._pointers.escapes
        gone = [escapes[node] for node in nodes if node in escapes]
        if any(not self.unescaped.isdisjoint(objects) for objects in gone):
            self.unescaped = self.unescaped.difference(*gone)
            self.stores.outside = frozenset({Outside(self.unescaped)})

    def _note_tests(self, value: Term) -> None:
        parts = [ConditionPart(value, self.path, self.path)]
        for part in parts:
            term = part.term
            self._state(FactKind.TESTED, term, part.tested)
            if part.decisive is not FALSE and not is_negation(term):
                self._state(FactKind.DEFINED, term, part.decisive)
            if term.type is not BOOL:
                continue
            if self.loop is not None and term.birth == self.loop.entry.time:
                self.loop.tests.append(term)
            if len(parts) <= MOST_TESTS:
                for inner in self._parts_of(part):
                    if inner.term.op is not CONSTANT and inner.tested is not FALSE:
                        parts.append(inner)

    def _parts_of(self, part: ConditionPart) -> Iterator[ConditionPart]:
        """Lemma: an operand is no poison where it counts, and no undef where its other value would change the whole."""
        (term, tested, decisive), truth = part, self.atoms.truth
        if term.op in (Op.AND, Op.OR, Op.XOR) and not term.flags:  # shortcut
            for one, other in (term.args, reversed(term.args)):
                if term.op is Op.AND:
                    yield ConditionPart(one, tested, decisive & truth(other))
                elif term.op is Op.OR:
                    yield ConditionPart(one, tested, decisive & ~truth(other))
                else:
                    yield ConditionPart(one, tested, decisive)
        elif term.op is SELECT or term.op is GATE:
            *_, then, otherwise = term.args
            holds = term.detail if term.op is GATE else truth(term.args[0])
            yield ConditionPart(then, tested & holds, decisive & holds)
            yield ConditionPart(otherwise, tested & ~holds, decisive & ~holds)
            if term.op is SELECT:
                yield ConditionPart(term.args[0], tested, decisive & (truth(then) ^ truth(otherwise)))

    def _place_cases(self, value: Term, labels: Sequence[int]) -> None:
        """Each beside the variables of its own arm. Apart from them, a join of n arms would have 2^n nodes."""
        bdd, here = self.terms.bdd, self.terms.bdd.place
        _, *arms = self.graph.blocks[self.block].succs
        for place, label in sorted(zip(map(self.graph.place.__getitem__, arms), labels, strict=True)):
            bdd.place = max(place, here)
            self.atoms.is_case(value, label)
        bdd.place = here


def _is_quiet(loop: Loop) -> bool:
    """Lemma: a loop without effects has to end, if each of its back edges says so, even one that is never taken."""
    edges = loop.back_edges
    is_claimed = all(MUST_END in edge.loop_claims for edge in edges)
    return loop.is_quiet and is_claimed and all(edge.has_to_end for edge in edges)


def state_key(stores: MemorySsa, path: Condition, memory: Term) -> Hashable:
    """Likely to be the same for two memories that differ only in the order or the place of their stores."""
    return path, memory.birth, stores.depth.get(memory, 0)
