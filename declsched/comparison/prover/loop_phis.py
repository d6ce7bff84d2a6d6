"""The phis of a loop's header that need no symbol of their own."""

from __future__ import annotations

from collections.abc import Callable, Hashable

from declsched.comparison.graph import Graph
from declsched.comparison.prover.budget import LARGEST_PHI_WEB
from declsched.comparison.prover.term import Term
from declsched.ir.semantics import Op, Operand


class LoopPhis:
    """`value` gives the term of an operand, or None if the loop has yet to compute it."""

    def __init__(self, graph: Graph, header: int, value: Callable[[Operand], Term | None]) -> None:
        self._graph, self._value = graph, value
        self._members = set(graph.loops[header])
        self._inner: dict[int, dict[int, Operand]] = {}
        for block in graph.loops[header]:
            self._inner.update(graph.blocks[block].phis)

    def representatives(self, starts: dict[int, Term]) -> dict[int, int]:
        """For each phi that may change, the first one that always has the same value, which may be itself."""
        firsts: dict[Hashable, int] = {}
        found = {}
        for phi, start in starts.items():
            if not self._never_changes(phi, start):
                found[phi] = firsts.setdefault(self._recurrence(phi, start), phi)
        return found

    def _from_latches(self, phi: int) -> dict[int, Operand]:
        return {pred: value for pred, value in self._inner[phi].items() if pred in self._members}

    def _recurrence(self, phi: int, start: Term) -> Hashable:
        """Lemma: phis with the same start and flags are equal, if each latch gives them the same or themselves."""
        steps = set[Hashable]()
        for latch, operand in self._from_latches(phi).items():
            if self._picks_anew(operand):
                return phi
            steps.add((latch, None if operand == phi else operand))
        return start, self._graph.operations[phi].poison_flags, frozenset(steps)

    def _picks_anew(self, operand: Operand) -> bool:
        """Without poison, a phi that takes undef holds one value from then on, and another phi another."""
        if self._graph.version.semantics.has_poison:  # shortcut
            return False
        if isinstance(operand, int):
            return self._graph.operations[operand].op is Op.UNDEFINED
        return operand.op is Op.UNDEFINED or any(map(self._picks_anew, operand.operands))

    def _never_changes(self, phi: int, start: Term) -> bool:
        """Lemma: a web of phis without flags, into which only one value flows, has that value."""
        seen, pending = {phi}, list(self._from_latches(phi).values())
        while pending:
            operand = pending.pop()
            if not isinstance(operand, int) or operand not in self._inner:
                if self._value(operand) is not start:
                    return False
            elif operand not in seen:
                if self._graph.operations[operand].poison_flags:
                    return False
                if len(seen) >= LARGEST_PHI_WEB:  # shortcut
                    return False
                seen.add(operand)
                pending += self._inner[operand].values()
        return True
