"""The later version's loops: what is guessed at the entry has to hold again at each back edge."""

from __future__ import annotations

from collections.abc import Hashable
from functools import cached_property
from typing import NamedTuple

from declsched.analysis.alias import FROM_ANYWHERE
from declsched.comparison.graph import Unrelated
from declsched.comparison.prover.memories import View, bare
from declsched.comparison.prover.refinement import Effort
from declsched.comparison.prover.run import ENTER, REPEAT
from declsched.comparison.prover.source_trace import Cell, Event, Loop
from declsched.comparison.prover.target import Target
from declsched.comparison.prover.term import Term
from declsched.comparison.prover.trips import at_edge

_MOST_STALE_CELLS = 64


class WrongGuess(Unrelated):
    guess: Hashable


class Invariant(NamedTuple):
    partners: dict[int, Term]
    stale: list[tuple[Cell, Term]]  # with the value that the later version keeps there


class Induction(Target):
    @cached_property
    def _invariants(self) -> dict[Loop, Invariant]:
        return {}

    def enter(self, header: int, phis: dict[int, Term], needless: dict[int, Term]) -> None:
        node = self.graph.blocks[header].end

        def relate(event: Event, path: int) -> None:
            if event.operation is not ENTER or ("loop", event.time) in self._partners.banned:
                raise Unrelated(
                    "the loop of {node} begins where the earlier file has {earlier}",
                    node,
                    self._node_of(event),
                )

        parts = self._take(node, relate)
        if len(parts) > 1:
            raise Unrelated("the loop of {node} stands for several of the earlier file", node)
        if not parts:
            return
        entry = parts[0][1]
        loop = self.loops[header] = entry.loop or self.loops[header]
        if loop.is_quiet and self._spare_loops > 0:
            self._partners.doubts.append((0, ("loop", entry.time)))
        stale = self._stale(header, loop, node)
        partners = self._partners.of_phis(self.evidence, loop, header, phis, self.path)
        others = self._partners.of_needless(
            self.evidence, loop, header, needless, self.path, set(partners.values())
        )
        self.values.update(others)
        partners |= others
        self._invariants[loop] = Invariant(partners, stale)
        for phi, start in phis.items():
            self.values[phi] = partners.get(phi) or self.terms.symbol(start.type, entry.time, FROM_ANYWHERE)
        self.memory = self._with(entry.after, stale)

    def _stale(self, header: int, loop: Loop, node: int | None) -> list[tuple[Cell, Term]]:
        outer = self._invariants[self.loop].stale if self.loop else []
        cells = [cell for cell, _ in outer] + self._partners.stale_cells(loop, header, self.values)
        cells = [
            cell
            for cell in dict.fromkeys(cells)
            if not (cell[0].roots and cell[0].roots <= self.evidence.unread)
        ]
        while True:
            self.evidence.culprit = None
            view = View(settled=frozenset(bare(self.stores.place(*cell)) for cell in cells))
            if self._same_memory(loop.entry.memory, self.path, view, Effort.CASES):
                return [(cell, self.stores.load(self.memory, *cell)) for cell in cells]
            culprit: Cell | None = self.evidence.culprit
            if culprit is None or culprit in cells or len(cells) > _MOST_STALE_CELLS:
                raise Unrelated(
                    "where the loop of {node} begins, memory is not known to hold what it did", node
                )
            cells.append(culprit)

    def _with(self, memory: Term, stale: list[tuple[Cell, Term]]) -> Term:
        for (address, _, access), value in stale:
            memory = self.stores.store(memory, address, value, access)
        return memory

    def repeat(self, node: int | None, header: int, phis: dict[int, Term]) -> None:
        loop = self.loops[header]
        partners, stale = self._invariants[loop]
        if node is not None and not self.graph.operations[node].ub_attributes <= loop.ub_attributes:
            raise Unrelated("{node} claims more of its loop than the earlier file did", node)

        def relate(event: Event, path: int) -> None:
            if event.operation is not REPEAT or event.loop is not loop:
                raise Unrelated(
                    "{node} goes round its loop where the earlier file has {earlier}",
                    node,
                    self._node_of(event),
                )
            for phi, partner in partners.items():
                expected = at_edge(self.stores, partner, event)
                if expected is not phis[phi] and not (
                    expected and self._holds(path, self.evidence.agree, expected, phis[phi])
                ):
                    wrong = WrongGuess(
                        "{node} is not known to get the same value as before for the next trip",
                        phi,
                        loop.nodes.get(partner),
                    )
                    wrong.guess = phi, partner
                    raise wrong
            if not self._same_memory(self._with(event.memory, stale), path, View()):
                raise Unrelated(
                    "where {node} goes round its loop, memory is not known to hold what it did", node
                )

        self._take(node, relate)
