"""Runs one version once on symbols, block by block, with its back edges cut.

Blocks come in topological order, each with the condition of the paths that reach it. The two versions differ only in
what they make of an event or a need: the source writes it down, and the target has to find it written.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Hashable, Sequence
from typing import NamedTuple

from declsched.comparison.graph import BasicBlock, Graph, nodes_of
from declsched.comparison.prover.active_sets import ActiveSets
from declsched.comparison.prover.bdd import FALSE, TRUE, Condition
from declsched.comparison.prover.instructions import Merger, applied, is_safe_divisor, promised, pure_term
from declsched.comparison.prover.loop_phis import LoopPhis
from declsched.comparison.prover.memory_ssa import Cell, MemorySsa
from declsched.comparison.prover.operations import (
    NOUNDEF,
    has_own_result,
    is_event,
    may_trap,
    metadata_of,
)
from declsched.comparison.prover.source_trace import Event, Loop
from declsched.comparison.prover.term import CONSTANT, GATE, LOAD, STORE, WAY, Term
from declsched.ir.model import ENTRY
from declsched.ir.semantics import DIVISIONS, Object, Op, Operand, Operation, Trait

_PICK, _LEAVE = Operation(Op.OPAQUE, detail="a branch without an instruction"), Operation(Op.RETURN)
_READERS = frozenset({Op.OPAQUE, Op.MASKED_LOAD, Op.CAUGHT})
_JUMPS = frozenset({Op.JUMP, Op.BRANCH, Op.SWITCH, Op.UNREACHABLE})
_NO_BLOCK = -1

Partners = list[tuple[Condition, Event]]  # the source's event for each part of a path


class Arrival(NamedTuple):
    path: Condition
    pred: int
    memory: Term


class SymbolicRun(ABC):
    def __init__(self, graph: Graph, stores: MemorySsa) -> None:
        self.graph, self.stores, self.terms, self.atoms = graph, stores, stores.terms, stores.terms.atoms
        self.values: dict[int, Term] = {}
        self.path, self.memory, self.block = TRUE, stores.initial, ENTRY
        self.loop: Loop | None = None
        self.loops: dict[int, Loop] = {}  # the source's loop for each header
        self.active_sets, self.merger = ActiveSets(graph.version.function, self.terms), Merger(stores)
        self._constants: dict[int, Term] = {}  # by the id of the operand
        self._returned: dict[Hashable, Condition] = {}  # where each call that only reads has come back
        self._arrivals: dict[int, list[Arrival]] = defaultdict(list)
        self._again: dict[int, Condition] = {}  # the paths that go round each loop

    @abstractmethod
    def need_access(self, node: int, operation: Operation, address: Term, value: Term) -> None: ...

    @abstractmethod
    def need_defined(self, node: int, value: Term) -> None: ...

    @abstractmethod
    def need_safe(self, node: int, operation: Operation, args: tuple[Term, ...]) -> None: ...

    @abstractmethod
    def need_same_values(self, node: int, args: tuple[Term, ...]) -> None:
        """A call that has come back from these terms is made again."""

    @abstractmethod
    def never(self, node: int, path: Condition) -> None:
        """The program is undefined on these paths."""

    @abstractmethod
    def event(self, node: int | None, operation: Operation, args: tuple[Term, ...]) -> Partners:
        """It changes `memory`."""

    @abstractmethod
    def decide(self, node: int, value: Term, labels: Sequence[int]) -> list[Condition]:
        """Where a value that is branched on equals each label."""

    @abstractmethod
    def selector(self, value: Term) -> Term:
        """The name, the same in both versions, of the value by which a switch parts the invocations."""

    @abstractmethod
    def variable(self, operation: Operation) -> Term:
        """Of a PARAMETER or an ADDRESS."""

    @abstractmethod
    def freeze(self, value: Term) -> Term: ...

    @abstractmethod
    def settle(self) -> None:
        """Called where memory has just changed, or paths have."""

    @abstractmethod
    def enter(self, header: int, phis: dict[int, Term], needless: dict[int, Term]) -> None:
        """Sets the values of a loop's phis, `memory`, and `loops[header]`. Needless phis may be left without."""

    @abstractmethod
    def repeat(self, latch: int, header: int, phis: dict[int, Term]) -> None: ...

    def run(self) -> None:
        graph, open_loops = self.graph, list[tuple[int, set[int]]]()
        self._arrivals[ENTRY].append(Arrival(TRUE, _NO_BLOCK, self.memory))
        for block in graph.order:
            while open_loops and block not in open_loops[-1][1]:
                self._close(*open_loops.pop())
            if block not in self._arrivals:
                continue
            self.block, self.loop = block, self.loops[open_loops[-1][0]] if open_loops else None
            phis = self._arrive(block)
            if block in graph.loops:
                self._enter(block, phis)
                if self.path is FALSE:
                    continue
                self.loop = self.loops[block]
                open_loops.append((block, set(graph.loops[block])))
            else:
                self.values.update(phis)
            self._run_block(graph.blocks[block])

    def _arrive(self, block: int) -> dict[int, Term]:
        """Joins the paths and the memories of the edges that lead forward to a block, and gives its phis."""
        arrivals = sorted(self._arrivals.pop(block), key=lambda arrival: arrival.path.number)
        self.path = FALSE
        for arrival in arrivals:
            self.path |= arrival.path
        self.memory = self.merger.merged([(arrival.path, arrival.memory) for arrival in arrivals])
        self.settle()
        self.active_sets.note_join(block, [arrival.path for arrival in arrivals])
        phis = {}
        for phi, incoming in self.graph.blocks[block].phis.items():
            phis[phi] = self.merger.merged([(path, self.value(incoming[pred])) for path, pred, _ in arrivals])
        return phis

    def _enter(self, header: int, starts: dict[int, Term]) -> None:
        twins = LoopPhis(self.graph, header, self.known_value).representatives(starts)
        needed = {phi: start for phi, start in starts.items() if twins.get(phi) == phi}
        self.enter(header, needed, {phi: start for phi, start in starts.items() if phi not in needed})
        if self.path is not FALSE:
            for phi, start in starts.items():
                self.values.setdefault(phi, self.values[twins[phi]] if phi in twins else start)

    def _close(self, header: int, members: set[int]) -> None:
        """A loop's only way out takes over the paths that went round again, so that its test drops out of what follows.

        No real run gets there on those paths. The trace knows that, and lets no fact count across a back edge.
        """
        exits = set[tuple[int, int]]()
        for block in members:
            exits.update((block, succ) for succ in self.graph.blocks[block].succs if succ not in members)
        if len(exits) != 1:
            return
        ((block, succ),) = exits
        arrivals = self._arrivals.get(succ, [])
        for index, arrival in enumerate(arrivals):
            if arrival.pred == block:
                arrivals[index] = arrival._replace(path=arrival.path | self._again.get(header, FALSE))

    def _run_block(self, block: BasicBlock) -> None:
        for phi in block.phis:
            operation = self.graph.operations[phi]
            self.values[phi] = self.terms.promise(self.values[phi], operation.poison_flags)
            self._need_claims(phi, operation._replace(detail=None), (self.values[phi],))
        for node in block.body:
            self.execute(node)
            if self.path is FALSE:
                return
        self._leave(block)

    def _leave(self, block: BasicBlock) -> None:
        ways = self._ways(block)
        memory, edges = self.memory, dict[int, Condition]()
        for succ, way in zip(block.succs, ways, strict=True):
            if (taken := self.path & way) is not FALSE:
                edges[succ] = edges.get(succ, FALSE) | taken
        if self.graph.version.function.merges:
            self._note_parting(block, edges)
        for succ, taken in edges.items():
            if succ not in self.loops:
                self._arrivals[succ].append(Arrival(taken, self.block, memory))
                continue
            self.path, self.memory = taken, memory
            phis = self.graph.blocks[succ].phis
            self.repeat(self.block, succ, {phi: self.value(phis[phi][self.block]) for phi in phis})
            self._again[succ] = self._again.get(succ, FALSE) | taken

    def _note_parting(self, block: BasicBlock, edges: dict[int, Condition]) -> None:
        if self.block in self.loops:
            self.active_sets.note_loop(self.block, self.loops[self.block])
            return
        selector = None
        if block.end is not None and self.graph.operations[block.end].op is Op.SWITCH:
            value = self.value(self.graph.operations[block.end].operands[0])
            selector = None if value.op is CONSTANT else self.selector(value)
        if len(edges) > 1 or selector:
            self.active_sets.note_branch(self.block, edges.values(), selector)

    def _ways(self, block: BasicBlock) -> list[Condition]:
        """Runs the terminator, and gives the condition of each successor."""
        node, count = block.end, len(block.succs)
        if node is None:
            if count == 1:
                return [TRUE]
            return self._picked(self.event(None, _PICK if count else _LEAVE, ()), count)
        operation = self.graph.operations[node]
        args = tuple(map(self.value, operation.operands))
        if operation.op in _JUMPS:
            self._need_claims(node, operation, args)
            return self._jump(node, operation, args)
        invokes = bool(operation.traits & Trait.INVOKES)
        if is_event(operation) or not (invokes or _is_test(operation, count)):
            partners = self._happen(node, operation, args)
            self._finish(node, operation, self._result(operation, partners))
            cannot_throw = invokes and not operation.traits & Trait.EXITS
            return [TRUE, FALSE] if cannot_throw else self._picked(partners, count)
        self.execute(node)
        if invokes:
            return [TRUE, FALSE]
        if count == 1:
            return [TRUE]
        way = self.terms.make(Op.OPAQUE, WAY, (self.values[node],), ("way", count))
        return _with_default(self.decide(node, way, range(1, count)))

    def _jump(self, node: int, operation: Operation, args: tuple[Term, ...]) -> list[Condition]:
        if operation.op is Op.BRANCH:
            (holds,) = self.decide(node, args[0], [1])
            return [holds, ~holds]
        if operation.op is Op.SWITCH:
            return _with_default(self.decide(node, args[0], operation.detail))
        if operation.op is Op.UNREACHABLE:
            self.never(node, self.path)
            return []
        return [TRUE]

    def _picked(self, partners: Partners, count: int) -> list[Condition]:
        """The successors of an event, which go as those of its partners did."""
        cases = []
        for index in range(1, count):
            case = FALSE
            for path, event in partners:
                if event.way is not None:
                    taken = self.atoms.is_case(event.way, index)
                    case |= taken if len(partners) == 1 else path & taken
            cases.append(case)
        return _with_default(cases) if count else []

    def known_value(self, operand: Operand) -> Term | None:
        """None if it has yet to be computed."""
        return self.value(operand) if all(node in self.values for node in nodes_of(operand)) else None

    def value(self, operand: Operand) -> Term:
        if not self.terms.has_poison and self.is_undef(operand):
            return self.use_of_undef(self._operation_of(operand))
        if isinstance(operand, int):
            held = self.values[operand]
            return self._picked_anew(held) if self.terms.is_unwritten(held) else held
        term = self._constants.get(id(operand))
        if term is None:
            term = self.plain(operand, tuple(map(self.value, operand.operands)))
            if not nodes_of(operand) and (self.terms.has_poison or not term.has_undef):
                self._constants[id(operand)] = term
        return term

    def _operation_of(self, operand: Operand) -> Operation:
        return self.graph.operations[operand] if isinstance(operand, int) else operand

    def is_undef(self, operand: Operand) -> bool:
        return self._operation_of(operand).op is Op.UNDEFINED

    def count_undef_uses(self) -> int:
        operands = [operand for operation in self.graph.operations for operand in operation.operands]
        return sum(map(self.is_undef, operands))

    def use_of_undef(self, undef: Operation) -> Term:
        """Without poison each use picks a value of its own, and another in each trip."""
        term = self.terms.undefined(Op.UNDEFINED, undef.type, is_new=True)
        term.birth = self.loop.entry.time if self.loop else 0
        return term

    def _picked_anew(self, loaded: Term) -> Term:
        """With a use of undef in the place of what unwritten memory holds, which is one term for all such memory.

        Else what is computed from two unwritten variables would be one term too, and count as one value.
        """
        picked = dict[Term, Term]()
        pending = [loaded]
        while pending:
            term = pending.pop()
            if term in picked:
                continue
            if self.terms.is_unwritten(term):
                picked[term] = self.use_of_undef(Operation(Op.UNDEFINED, term.type))
            elif term.op is not GATE or not term.has_undef:
                picked[term] = term
            elif waiting := [arm for arm in term.args if arm not in picked]:
                pending += [term, *waiting]
            else:
                picked[term] = self.terms.gate(term.detail, *(picked[arm] for arm in term.args))
        return picked[loaded]

    def plain(self, operation: Operation, args: tuple[Term, ...]) -> Term:
        """Of an operation that depends on nothing but its operands."""
        if operation.op is Op.PARAMETER or operation.op is Op.ADDRESS:
            return self.variable(operation)
        return pure_term(self.terms, operation, args)

    def address_of(self, operation: Operation, variable: Object) -> Term:
        term = self.terms.raw(Op.ADDRESS, operation.type, (), variable)
        term.roots = frozenset({variable})
        return term

    def execute(self, node: int) -> None:
        operation = self.graph.operations[node]
        op, args = operation.op, tuple(map(self.value, operation.operands))
        if op is LOAD:
            value = self.stores.load(self.memory, Cell(args[0], operation.type, operation.access))
            self.need_access(node, operation, args[0], value)
            # Where it can only be unwritten, each use picks anew. Otherwise the load does, as a phi would.
            if not self.terms.has_poison and (value.op is GATE or operation.poison_flags):
                value = self._picked_anew(value)
            self._finish(node, operation, self.terms.promise(value, operation.poison_flags))
        elif op is STORE:
            address, value = args
            self.need_access(node, operation, address, value)
            # Its metadata may take rights from the stored copy, as `!captures` does.
            value = self.terms.promise(value, operation.poison_flags)
            if operation.detail:  # it may have no effect, so a load need not give the value back
                value = self.terms.make(Op.OPAQUE, value.type, args, operation.detail)
            self.memory = self.stores.store(self.memory, address, value, operation.access)
            self.settle()
        elif op is Op.ASSUME:
            self._need_claims(node, operation, args)
            (holds,) = self.decide(node, args[0], [1])
            self.never(node, self.path - holds)
        elif not is_event(operation):
            self._finish(node, operation, self._compute(node, operation, args))
        elif has_own_result(operation):
            self._finish(node, operation, self._result(operation, self._happen(node, operation, args)))
        else:
            self._finish(node, operation, self._call_that_only_reads(node, operation, args))

    def _finish(self, node: int, operation: Operation, value: Term) -> None:
        self.values[node] = value
        if NOUNDEF in operation.ub_attributes and operation.op is not Op.PARAMETER and self.path is not FALSE:
            self.need_defined(node, value)

    def _need_claims(self, node: int, operation: Operation, args: tuple[Term, ...]) -> None:
        """Of a node that cannot trap by itself: its metadata is true only where the source has the same."""
        if operation.ub_attributes and (metadata := metadata_of(operation)):
            self.need_safe(node, operation._replace(ub_attributes=metadata), args)
        if NOUNDEF in operation.ub_attributes and operation.op is Op.PHI:
            self.need_defined(node, self.values[node])

    def _compute(self, node: int, operation: Operation, args: tuple[Term, ...]) -> Term:
        op = operation.op
        if operation.ub_attributes:
            args = promised(self.terms, operation, args)
        if op is Op.FREEZE:
            value = self.terms.promise(self.freeze(args[0]), operation.poison_flags)
        elif op in _READERS:
            value = self.function(operation, args)
            args = value.args
        else:
            value = self.plain(operation, args)
        if may_trap(operation) or (op in DIVISIONS and not is_safe_divisor(op, args[1])):
            self.need_safe(node, operation, args)
        return value

    def function(self, operation: Operation, args: tuple[Term, ...]) -> Term:
        """Of its operands, of the memory that it reads, and of the invocations that run it."""
        active_set = None
        if operation.traits & Trait.CONVERGENT:
            widens = bool(operation.traits & Trait.WIDENS)
            active_set = self.active_sets.of_value(self.block, self.path, self.loop, widens)
        return applied(self.stores, operation, args, self.memory, active_set)

    def _happen(self, node: int, operation: Operation, args: tuple[Term, ...]) -> Partners:
        partners = self.event(node, operation, args)
        for path, event in partners:
            if event.operation.may_stop:
                self.active_sets.note_departure(event.time, path)
        return partners

    def _result(self, operation: Operation, partners: Partners) -> Term:
        # A partner that only reads has no result of its own, so nothing is known of this one.
        results = [
            (path, event.result or self.terms.symbol(operation.type, event.time)) for path, event in partners
        ]
        value = self.merger.merged(results) if results else self.terms.false
        return self.terms.promise(value, operation.poison_flags)

    def _call_that_only_reads(self, node: int, operation: Operation, args: tuple[Term, ...]) -> Term:
        """Lemma: what has come back once comes back again from the same operands and memory, and is no new event."""
        value = self.function(operation, promised(self.terms, operation, args))
        self.need_safe(node, operation, value.args)
        returned = self._returned.get((value.detail, value.args), FALSE)
        self._returned[value.detail, value.args] = returned | self.path
        again, first = self.path & returned, self.path - returned
        if again is not FALSE:
            self.path = again
            self.need_same_values(node, args)
        self.path = first
        if self.path is not FALSE:
            self._happen(node, operation, args)
        self.path |= again
        return value


def _is_test(terminator: Operation, ways: int) -> bool:
    """Lemma: operands count only by the way that they pick, if there are ways to pick. A jump may hand them on."""
    return ways > 1 if terminator.operands else ways == 1


def _with_default(cases: list[Condition]) -> list[Condition]:
    default = TRUE
    for case in cases:
        default -= case
    return [default, *cases]
