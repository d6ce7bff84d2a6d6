"""Runs one version once, block by block, with its back edges cut."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Hashable
from typing import NamedTuple

from declsched.comparison.graph import BasicBlock, Graph
from declsched.comparison.prover.bdd import FALSE, TRUE
from declsched.comparison.prover.memory_ssa import MemorySsa
from declsched.comparison.prover.source_trace import Event
from declsched.comparison.prover.symbolic import WAY, Symbolic, is_event
from declsched.comparison.prover.term import Term
from declsched.ir.model import ENTRY
from declsched.ir.semantics import Op, Operand, Operation, Trait

ENTER, REPEAT = Operation(Op.JUMP, detail="into a loop"), Operation(Op.JUMP, detail="round a loop")
_PICK, _LEAVE = Operation(Op.OPAQUE, detail="a branch without an instruction"), Operation(Op.RETURN)
_LARGEST_WEB = 200  # of phis


class Arrival(NamedTuple):
    path: int
    pred: int
    memory: Term


class Run(Symbolic, ABC):
    def __init__(self, graph: Graph, stores: MemorySsa) -> None:
        super().__init__(graph, stores)
        self._arrivals: dict[int, list[Arrival]] = defaultdict(list)
        self._again: dict[int, int] = {}  # the paths that go round each loop

    @abstractmethod
    def enter(self, header: int, phis: dict[int, Term], needless: dict[int, Term]) -> None:
        """Sets the values of a loop's phis, `memory`, and `loops[header]`. Needless phis may be left without."""

    @abstractmethod
    def repeat(self, node: int | None, header: int, phis: dict[int, Term]) -> None: ...

    def run(self) -> None:
        graph, open_loops = self.graph, list[tuple[int, set[int]]]()
        self._arrivals[ENTRY].append(Arrival(TRUE, -1, self.memory))
        for block in graph.order:
            while open_loops and block not in open_loops[-1][1]:
                self._close(*open_loops.pop())
            if block not in self._arrivals:
                continue
            self.block, self.loop = block, self.loops[open_loops[-1][0]] if open_loops else None
            stretch = graph.blocks[block]
            arrivals = sorted(self._arrivals.pop(block), key=lambda each: each.path)
            phis = self._arrive(stretch, arrivals)
            if block in graph.loops:
                self._enter(block, phis)
                if self.path == FALSE:
                    continue
                self.loop = self.loops[block]
                open_loops.append((block, set(graph.loops[block])))
            else:
                self.values.update(phis)
            self._decisions[~block] = "joined", *(each.path for each in arrivals)
            for phi in phis:
                self.values[phi] = self.terms.promise(self.values[phi], graph.operations[phi].poison_flags)
            for node in stretch.body:
                self._execute(node)
                if self.path == FALSE:
                    break
            else:
                self._leave(block, stretch)

    def _enter(self, header: int, phis: dict[int, Term]) -> None:
        """A phi that never changes is its first value, and phis that always take the same values are one."""
        graph, firsts, twins = self.graph, dict[Hashable, int](), dict[int, int]()
        members = set(graph.loops[header])
        inner = {phi: incoming for block in members for phi, incoming in graph.blocks[block].phis.items()}
        for phi, start in phis.items():
            again = [value for pred, value in graph.blocks[header].phis[phi].items() if pred in members]
            if not self._never_changes(phi, start, again, inner):
                twins[phi] = firsts.setdefault(
                    (start, *(None if each == phi else each for each in again)), phi
                )
        needed = {phi: phis[phi] for phi in firsts.values()}
        self.enter(header, needed, {phi: start for phi, start in phis.items() if phi not in needed})
        for phi, start in phis.items() if self.path else ():
            self.values.setdefault(phi, self.values[twins[phi]] if phi in twins else start)

    def _never_changes(
        self, phi: int, start: Term, again: list[Operand], inner: dict[int, dict[int, Operand]]
    ) -> bool:
        seen, pending = {phi}, again.copy()
        while pending and len(seen) < _LARGEST_WEB:
            operand = pending.pop()
            if isinstance(operand, int) and operand in inner:
                if operand not in seen:
                    seen.add(operand)
                    pending += inner[operand].values()
            elif (isinstance(operand, int) and operand not in self.values) or self.value(
                operand
            ) is not start:
                return False
        return not pending

    def _close(self, header: int, members: set[int]) -> None:
        """A loop's only way out takes over the paths that went round again, so that its test drops out of what follows.

        No real run gets there on those paths. The ledger knows that, and lets no fact count across a back edge.
        """
        blocks = self.graph.blocks
        exits = {
            (block, succ)
            for block in self.graph.loops[header]
            for succ in blocks[block].succs
            if succ not in members
        }
        for block, succ in exits if len(exits) == 1 else ():
            arrivals = self._arrivals.get(succ, [])
            for at, arrival in enumerate(arrivals):
                if arrival.pred == block:
                    arrivals[at] = arrival._replace(
                        path=self.conditions.either(arrival.path, self._again.get(header, FALSE))
                    )

    def _arrive(self, stretch: BasicBlock, arrivals: list[Arrival]) -> dict[int, Term]:
        self.path = FALSE
        for arrival in arrivals:
            self.path = self.conditions.either(self.path, arrival.path)
        self.memory = self.merged([(each.path, each.memory) for each in arrivals])
        self.settle()
        return {
            phi: self.merged([(each.path, self.value(incoming[each.pred])) for each in arrivals])
            for phi, incoming in stretch.phis.items()
        }

    def _leave(self, block: int, stretch: BasicBlock) -> None:
        ways = self._ways(stretch)
        path, memory, edges = self.path, self.memory, dict[int, int]()
        for succ, way in zip(stretch.succs, ways, strict=True):
            if taken := self.conditions.both(path, way):
                edges[succ] = self.conditions.either(edges.get(succ, FALSE), taken)
        if self.graph.version.function.merges:
            trip = self.loops[block].trip if block in self.loops else None
            if trip or len(edges) > 1:
                self._decisions[block] = trip or frozenset(edges.values())
        for succ, taken in edges.items():
            if succ in self.loops:
                self.path, self.memory = taken, memory
                phis = {
                    phi: self.value(incoming[block]) for phi, incoming in self.graph.blocks[succ].phis.items()
                }
                self.repeat(stretch.end, succ, phis)
                self._again[succ] = self.conditions.either(self._again.get(succ, FALSE), taken)
            else:
                self._arrivals[succ].append(Arrival(taken, block, memory))

    def _ways(self, stretch: BasicBlock) -> list[int]:
        node, count = stretch.end, len(stretch.succs)
        if node is None:
            return (
                [TRUE]
                if count == 1
                else self._picked(self.event(None, _PICK if count else _LEAVE, ()), count)
            )
        operation = self.graph.operations[node]
        op, args = operation.op, tuple(map(self.value, operation.operands))
        if op is Op.JUMP:
            return [TRUE]
        if op is Op.BRANCH:
            (holds,) = self.decide(node, args[0], [1])
            return [holds, holds ^ 1]
        if op is Op.SWITCH:
            return self._with_default(self.decide(node, args[0], operation.detail))
        if op is Op.UNREACHABLE:
            self.never(node, self.path)
            return []
        if (
            is_event(operation)
            or not count
            or (count > 1 and not args and not operation.traits & Trait.INVOKES)
        ):
            value, parts = self._happen(node, operation, args)
            self.values[node] = value
            if operation.traits & Trait.INVOKES and not operation.traits & Trait.EXITS:
                return [TRUE, FALSE]
            return self._picked(parts, count)
        self._execute(node)
        if operation.traits & Trait.INVOKES:
            return [TRUE, FALSE]
        way = self.terms.make(Op.OPAQUE, WAY, (self.values[node],), ("way", count))
        return self._with_default(self.decide(node, way, range(1, count))) if count > 1 else [TRUE]

    def _picked(self, parts: list[tuple[int, Event]], count: int) -> list[int]:
        cases = [FALSE] * (count - 1)
        for path, event in parts if count > 1 else ():
            for index in range(1, count) if event.way is not None else ():
                assert event.way is not None
                taken = self.terms.is_case(event.way, index)
                cases[index - 1] = self.conditions.either(
                    cases[index - 1], taken if len(parts) == 1 else self.conditions.both(path, taken)
                )
        return self._with_default(cases) if count else []

    def _with_default(self, cases: list[int]) -> list[int]:
        default = TRUE
        for case in cases:
            default = self.conditions.without(default, case)
        return [default, *cases]
