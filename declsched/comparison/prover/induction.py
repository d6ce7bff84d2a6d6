"""The target's loops: what is assumed at the header has to hold at the entry, and again at each back edge.

The invariant has two parts. Each phi refines its partner, a term of the source. And memory refines the source's, but
for some stale cells, which keep what they held at the entry.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass, field
from functools import partial

from declsched.analysis.alias import FROM_ANYWHERE, PLAIN, has_claims
from declsched.comparison.graph import Graph, Unrelated
from declsched.comparison.prover.bdd import Condition
from declsched.comparison.prover.budget import MOST_STALE_CELLS
from declsched.comparison.prover.events import EventMatcher
from declsched.comparison.prover.goals import OpenGoal, SameEvent, SameMemory, SameValues, new_claims
from declsched.comparison.prover.judge import Judge
from declsched.comparison.prover.loop_edges import at_edge, loads_in
from declsched.comparison.prover.loop_invariants import LoopInvariants, PartnerSearch
from declsched.comparison.prover.memories import MemoryView, bare
from declsched.comparison.prover.memory_ssa import Cell
from declsched.comparison.prover.questions import BY_CASES, BY_SHAPE
from declsched.comparison.prover.source_trace import ENTER, Event, Loop
from declsched.comparison.prover.term import Term
from declsched.ir.semantics import NO_CLAIMS, Trait


class WrongGuess(OpenGoal):
    def __init__(self, goal: SameValues, phi: int, partner: Term, loop: Loop) -> None:
        reason = "{node} is not known to get the same value as before for the next trip"
        super().__init__(goal, reason, phi, loop.nodes.get(partner))
        self.guess: Hashable = phi, partner


@dataclass(slots=True)
class Invariant:
    stale: dict[Cell, Term]  # with the value that the target keeps there
    partners: dict[int, Term] = field(default_factory=dict)
    shared: set[int] = field(default_factory=set)  # the phis whose partner is not a symbol of their own


class Induction:
    def __init__(self, graph: Graph, judge: Judge, events: EventMatcher, guesses: LoopInvariants) -> None:
        self._graph, self._judge, self._events, self._guesses = graph, judge, events, guesses
        self._stores = judge.stores
        self._invariants: dict[Loop, Invariant] = {}
        self._taken: set[int] = set()  # the latches whose claims were held against an edge of the source

    def partner_loop(self, header: int, path: Condition) -> tuple[Loop | None, Condition]:
        """The source's loop, and the part of the path that needs one."""
        node, guesses = self._graph.blocks[header].end, self._guesses

        def relate(event: Event, part: Condition) -> None:
            is_banned = ("loop", event.time) in guesses.banned
            if event.operation is not ENTER or is_banned:
                raise OpenGoal(
                    SameEvent(part),
                    "the loop of {node} begins where the earlier file has {earlier}",
                    node,
                    self._events.node_of(event),
                )

        partners, path = self._events.take(node, path, relate)
        if len(partners) > 1:
            raise Unrelated("the loop of {node} stands for several of the earlier file", node)
        if not partners:
            return None, path
        _, entry = partners[0]
        if self._events.may_go(entry):
            guesses.doubt(("loop", entry.time))
        return entry.loop, path

    def assume_memory(
        self, header: int, loop: Loop, memory: Term, values: dict[int, Term], path: Condition
    ) -> Term:
        """Finds the cells outside which memory is refined at the entry, and gives the memory at the header."""
        judge = self._judge
        cells = dict.fromkeys(self._invariants[loop.outer].stale if loop.outer in self._invariants else ())
        for cell in self._guesses.stale_cells(loop, header, values):
            if not judge.memories.is_unread(cell.address.roots):
                cells[self._vouched(cell, path)] = None
        while True:
            view = MemoryView(settled=frozenset(bare(self._stores.place(cell)) for cell in cells))
            if self._events.same_memory(loop.entry.memory, memory, view, path, BY_CASES):
                break
            rest = judge.trace.in_need_of_proof(path)
            culprit = judge.answers.ask(
                judge.memories.culprit, loop.entry.memory, memory, view, rest, BY_CASES
            )
            culprit = culprit and self._vouched(culprit, path)
            is_stuck = culprit in cells or len(cells) > MOST_STALE_CELLS
            if culprit is None or is_stuck:
                raise OpenGoal(
                    SameMemory(loop.entry.memory, memory, view, path),
                    "where the loop of {node} begins, memory is not known to hold what it did",
                    self._graph.blocks[header].end,
                )
            cells[culprit] = None
        invariant = self._invariants[loop] = Invariant(
            {cell: self._stores.load(memory, cell) for cell in cells}
        )
        return self._with_stale_cells(loop.entry.after, invariant)

    def _vouched(self, cell: Cell, path: Condition) -> Cell:
        """Lemma: the store that named a cell may never run, so its claims count only if the source vouches for them."""
        cell = cell._replace(access=cell.access.across_trips()._replace(align=1))
        if not has_claims(cell.access) and cell.address.core is cell.address:  # shortcut
            return cell
        if self._judge.holds(path, partial(self._judge.safety.has_true_claims, cell), BY_SHAPE):
            return cell
        return Cell(cell.address.core, cell.type, PLAIN)

    def _with_stale_cells(self, memory: Term, invariant: Invariant) -> Term:
        for cell, value in invariant.stale.items():
            memory = self._stores.store(memory, cell.address, value, cell.access)
            self._stores.assumed.add(memory)
        return memory

    def assume_phis(
        self, header: int, loop: Loop, phis: dict[int, Term], needless: dict[int, Term], path: Condition
    ) -> dict[int, Term]:
        """The value of each phi at the header. One without a partner may be anything."""
        invariant = self._invariants[loop]
        partners = invariant.partners = PartnerSearch(self._guesses, self._judge, loop, header, path).run(
            phis, needless
        )
        counts = Counter(partners.values())
        for phi, partner in partners.items():
            self._judge.values.unchecked_loads |= loads_in(partner, loop)
            if partner not in loop.nodes or counts[partner] > 1:
                invariant.shared.add(phi)
                if not self._can_be_shared(at_edge(self._stores, partner, loop.entry)):
                    raise WrongGuess(SameValues((), (), path), phi, partner, loop)
        values = partners.copy()
        for phi, start in phis.items():
            if phi not in values:
                values[phi] = self._judge.terms.symbol(start.type, loop.entry.time, FROM_ANYWHERE)
        return values

    def _can_be_shared(self, value: Term | None) -> bool:
        """Lemma: without poison a symbol has one value, so it can stand for two phis only if it never takes undef."""
        return self._judge.terms.has_poison or (value is not None and not value.has_undef)

    def keep(
        self, latch: int, header: int, loop: Loop, phis: dict[int, Term], memory: Term, path: Condition
    ) -> None:
        """Lemma: an invariant that holds at the entry, and that each back edge keeps, holds in each trip."""
        node, invariant = self._graph.blocks[latch].end, self._invariants[loop]

        def relate(edge: Event, part: Condition) -> None:
            if edge.loop is not loop:
                raise OpenGoal(
                    SameEvent(part),
                    "{node} goes round its loop where the earlier file has {earlier}",
                    node,
                    self._events.node_of(edge),
                )
            if not self._graph.loop_claims(latch) <= edge.loop_claims:
                raise OpenGoal(
                    new_claims(edge.loop_claims, self._graph.loop_claims(latch)),
                    "{node} claims more of its loop than the earlier file did",
                    node,
                    edge.node,
                )
            if (latch, header) in self._graph.edges_that_end and not edge.has_to_end:
                raise Unrelated(
                    "all back edges of the loop of {node} claim that it ends, and in the earlier file only some do",
                    node,
                    edge.node,
                )
            self._taken.add(latch)
            for phi, partner in invariant.partners.items():
                value = at_edge(self._stores, partner, edge)
                if not self._keeps_phi(value, phis[phi], phi in invariant.shared, part):
                    raise WrongGuess(SameValues((value,), (phis[phi],), part), phi, partner, loop)
            expected = self._with_stale_cells(edge.memory, invariant)
            if not self._events.same_memory(expected, memory, MemoryView(), part):
                raise OpenGoal(
                    SameMemory(expected, memory, MemoryView(), part),
                    "where {node} goes round its loop, memory is not known to hold what it did",
                    node,
                )

        self._events.take(node, path, relate)

    def require_claims_checked(self, header: int) -> None:
        """Lemma: a latch that is never taken still claims that its loop ends, which is true if nothing in it can hang."""
        graph = self._graph
        latches = set(graph.preds[header]).intersection(graph.loops[header])
        checked = NO_CLAIMS.union(*map(graph.loop_claims, latches & self._taken))
        for latch in sorted(latches - self._taken):
            if not graph.loop_claims(latch) <= checked and self._may_hang(header, latches):
                raise Unrelated(
                    "{node} claims that its loop ends, though it may not", graph.blocks[latch].end
                )

    def _may_hang(self, header: int, latches: set[int]) -> bool:
        graph = self._graph
        inner = [block for block in graph.loops[header] if block != header and block in graph.loops]
        calls = [node for node in graph.nodes_in(header) if graph.operations[node].traits & Trait.HANGS]
        return bool(latches & self._taken or inner or calls)

    def _keeps_phi(self, expected: Term | None, value: Term, is_shared: bool, path: Condition) -> bool:
        """Lemma: a phi refines its partner in the next trip, if what it takes refines what the partner will be."""
        if expected is None or (is_shared and not self._can_be_shared(expected)):
            return False
        return expected is value or self._judge.holds(
            path, partial(self._judge.values.refines, expected, value)
        )
