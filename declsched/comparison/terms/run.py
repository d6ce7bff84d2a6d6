"""Runs one version once, on symbols. What an event or a need amounts to is up to the side."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Hashable, Sequence
from functools import cached_property
from typing import NamedTuple

from declsched.analysis.memory import is_in_range
from declsched.analysis.memory_overlap import FROM_CALLER
from declsched.comparison.constructs import Constructs
from declsched.comparison.graph import Graph, Stretch, Unrelated
from declsched.comparison.scalars import DIVISIONS
from declsched.comparison.terms.conditions import FALSE, TRUE
from declsched.comparison.terms.ledger import Event, Loop
from declsched.comparison.terms.stores import Stores
from declsched.comparison.terms.values import COMPANY, CONSTANT, Term
from declsched.ir import meaning_types as types
from declsched.ir.meaning import Object, Op, Operand, Operation, Trait
from declsched.ir.meaning_types import BOOL, Kind
from declsched.ir.model import ENTRY

WAY = types.integer(32)
ENTER, REPEAT = Operation(Op.JUMP, detail="into a loop"), Operation(Op.JUMP, detail="round a loop")
_PICK, _LEAVE = Operation(Op.OPAQUE, detail="a branch without an instruction"), Operation(Op.RETURN)
_EVENTS = frozenset({Op.FILL, Op.TRANSFER, Op.BEGIN, Op.END, Op.ALLOCATE, Op.RETURN, Op.RESUME})
_READERS = frozenset({Op.OPAQUE, Op.MASKED_LOAD, Op.CAUGHT})
_KEEPS_ITS_PLACE = int(Trait.HANGS | Trait.EXITS | Trait.ALLOCATES | Trait.FREES)
_TRAPS = int(Trait.TRAPS | Trait.DOUBTFUL)
_LARGEST_WEB = 200  # of phis
_LOAD, _STORE = Op.LOAD, Op.STORE


class Arrival(NamedTuple):
    path: int
    pred: int
    memory: Term


def is_event(operation: Operation) -> bool:
    return operation.op in _EVENTS or bool(operation.writes) or bool(_KEEPS_ITS_PLACE & int(operation.traits))


def has_own_result(operation: Operation) -> bool:
    """Of an event. If not, its result is a function of its operands and of what it reads."""
    return operation.op is not Op.OPAQUE or bool(
        operation.writes or operation.traits & (Trait.ALLOCATES | Trait.FREES)
    )


class Run(ABC):
    def __init__(self, graph: Graph, stores: Stores) -> None:
        self.graph, self.stores, self.terms, self.conditions = (
            graph,
            stores,
            stores.terms,
            stores.terms.conditions,
        )
        self.values: dict[int, Term] = {}
        self.path, self.memory, self.block = TRUE, stores.initial, ENTRY
        self.loop: Loop | None = None
        self.loops: dict[int, Loop] = {}  # by the header
        self._constants: dict[int, Term] = {}
        self._arrivals: dict[int, list[Arrival]] = defaultdict(list)
        self._selectors: dict[tuple[int, ...], list[int]] = {}
        self._decisions: dict[int, Hashable] = {}
        self._returned: dict[Term, int] = {}
        self._again: dict[int, int] = {}  # the paths that go round each loop

    @abstractmethod
    def need_access(self, node: int, operation: Operation, address: Term) -> None: ...

    @abstractmethod
    def need_defined(self, node: int, value: Term) -> None: ...

    @abstractmethod
    def need_safe(self, node: int, operation: Operation, args: tuple[Term, ...]) -> None: ...

    @abstractmethod
    def never(self, node: int, path: int) -> None:
        """The program is undefined on these paths."""

    @abstractmethod
    def event(
        self, node: int | None, operation: Operation, args: tuple[Term, ...]
    ) -> list[tuple[int, Event]]:
        """Gives the earlier version's event for each part of the path, and changes `memory`."""

    @abstractmethod
    def enter(self, header: int, phis: dict[int, Term]) -> None:
        """Sets the values of a loop's phis, `memory`, and `loops[header]`."""

    @abstractmethod
    def repeat(self, node: int | None, header: int, phis: dict[int, Term]) -> None: ...

    @abstractmethod
    def decide(self, node: int, value: Term, labels: Sequence[int]) -> list[int]:
        """The condition that a value which is branched on equals each label."""

    @abstractmethod
    def parameter(self, operation: Operation) -> Term: ...

    @abstractmethod
    def freeze(self, value: Term) -> Term: ...

    @abstractmethod
    def settle(self) -> None:
        """Called where memory has just changed, or paths have."""

    def local(self, target: Object) -> Object:
        return target

    def computed(self, node: int, operation: Operation, args: tuple[Term, ...]) -> None:  # noqa: B027
        """Called for each node that is no event."""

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
                self.values[phi] = self.terms.promise(self.values[phi], graph.operations[phi].promises)
            for node in stretch.body:
                self._execute(node)
                if self.path == FALSE:
                    break
            else:
                self._leave(block, stretch)

    def _enter(self, header: int, phis: dict[int, Term]) -> None:
        """A phi that never changes is its first value, and phis that always take the same values are one."""
        graph, firsts, twins = self.graph, dict[Hashable, int](), dict[int, int]()
        members, fixed = set(graph.loops[header]), dict[int, Term]()
        inner = {phi: incoming for block in members for phi, incoming in graph.blocks[block].phis.items()}
        for phi, start in phis.items():
            again = [value for pred, value in graph.blocks[header].phis[phi].items() if pred in members]
            if self._never_changes(phi, start, again, inner):
                fixed[phi] = start
            else:
                twins[phi] = firsts.setdefault(
                    (start, *(None if each == phi else each for each in again)), phi
                )
        self.enter(header, {phi: phis[phi] for phi in firsts.values()})
        self.values.update(fixed)
        self.values.update((phi, self.values[first]) for phi, first in twins.items() if self.path)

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

    def _arrive(self, stretch: Stretch, arrivals: list[Arrival]) -> dict[int, Term]:
        self.path = FALSE
        for arrival in arrivals:
            self.path = self.conditions.either(self.path, arrival.path)
        self.memory = self.merged([(each.path, each.memory) for each in arrivals])
        self.settle()
        return {
            phi: self.merged([(each.path, self.value(incoming[each.pred])) for each in arrivals])
            for phi, incoming in stretch.phis.items()
        }

    def merged(self, arms: Sequence[tuple[int, Term]]) -> Term:
        """One value from one for each of some paths that exclude each other."""
        result = arms[0][1]
        if all(value is result for _, value in arms):
            return result
        conditions, groups = self.conditions, dict[Term, int]()
        for path, value in arms:
            groups[value] = conditions.either(groups.get(value, FALSE), path)
        ordered = sorted(groups, key=groups.__getitem__)
        paths = tuple(map(groups.__getitem__, ordered))
        if paths not in self._selectors:
            selectors, so_far = [], paths[0]
            for path in paths[1:]:
                so_far = conditions.either(so_far, path)
                selectors.append(conditions.given(path, so_far))
            self._selectors[paths] = selectors
        result = ordered[0]
        for selector, value in zip(self._selectors[paths], ordered[1:], strict=True):
            result = self.stores.gate(selector, value, result)
        return result

    def value(self, operand: Operand) -> Term:
        if isinstance(operand, int):
            return self.values[operand]
        term = self._constants.get(id(operand))
        if term is None:
            if operand.traits & (Trait.TRAPS | Trait.CONVERGENT) or operand.reads or is_event(operand):
                raise Unrelated("a constant in it has effects")
            term = self._constants[id(operand)] = self._plain(
                operand, tuple(map(self.value, operand.operands))
            )
        return term

    def _plain(self, operation: Operation, args: tuple[Term, ...]) -> Term:
        op, terms = operation.op, self.terms
        if op is Op.COPY:
            return terms.promise(args[0], operation.promises)
        if op is Op.SELECT and operation.promises:
            return terms.promise(terms.make(op, operation.type, args), operation.promises)
        if args or op is Op.OPAQUE or op is Op.BUILD:
            return terms.make(op, operation.type, args, operation.detail, operation.promises)
        if op is Op.PARAMETER:
            return self.parameter(operation)
        if op is Op.ADDRESS:
            target = self.local(operation.detail)
            term = terms.raw(op, operation.type, (), target)
            term.roots = frozenset({target})
            return term
        if op is not CONSTANT:
            return terms.undefined(op, operation.type)
        term = terms.constant(operation.type, operation.detail)
        if operation.type.kind is Kind.POINTER:
            term.roots = FROM_CALLER
        return term

    def _execute(self, node: int) -> list[tuple[int, Event]]:
        operation = self.graph.operations[node]
        op, args, parts = operation.op, tuple(map(self.value, operation.operands)), list[tuple[int, Event]]()
        if op is _LOAD:
            self.need_access(node, operation, args[0])
            value = self.stores.load(self.memory, args[0], operation.type, operation.access)
            value = self.terms.promise(value, operation.promises)
        elif op is _STORE:
            self.computed(node, operation, args)
            self.need_access(node, operation, args[0])
            self.memory = self.stores.store(self.memory, args[0], args[1], operation.access)
            self.settle()
            return parts
        elif op is Op.ASSUME:
            (holds,) = self.decide(node, args[0], [1])
            self.never(node, self.conditions.without(self.path, holds))
            return parts
        elif (operation.traits or operation.writes or op in _EVENTS) and is_event(operation):
            value, parts = self._happen(node, operation, args)
            if self.path == FALSE:
                return parts
        else:
            self.computed(node, operation, args)
            value = self._pure(node, operation, args)
        self.values[node] = value
        if "noundef" in operation.demands and op is not Op.PARAMETER:
            self.need_defined(node, value)
        return parts

    def _pure(self, node: int, operation: Operation, args: tuple[Term, ...]) -> Term:
        op = operation.op
        if op is Op.FREEZE:
            return self.freeze(args[0])
        value = self._function(operation, args) if op in _READERS else self._plain(operation, args)
        if op in DIVISIONS:
            if not _is_safe_divisor(op, args[1]):
                self.need_safe(node, operation, args)
        elif _may_trap(operation):
            self.need_safe(node, operation, value.args if op in _READERS else args)
        return value

    def _function(self, operation: Operation, args: tuple[Term, ...]) -> Term:
        """Of its operands, of the memory that it reads, and of its company."""
        reads = (
            self.stores.footprints(operation, args)[0]
            if operation.reads or operation.op is not Op.OPAQUE
            else None
        )
        if reads:
            memory = self.stores.seen_by(self.memory, reads)
            args = (*args, memory)
        if operation.traits & Trait.CONVERGENT:
            args = (*args, self.company(bool(operation.traits & Trait.WIDENS)))
        promises = operation.promises
        if operation.demands:  # a broken promise about an operand makes that poison
            promises |= {each for each in operation.demands if _is_promise_of_operand(each)}
        term = self.terms.make(operation.op, operation.type, args, operation.detail, promises)
        if reads:
            self.stores.read_by.setdefault(term, reads)
        return term

    def _happen(
        self, node: int, operation: Operation, args: tuple[Term, ...]
    ) -> tuple[Term, list[tuple[int, Event]]]:
        if has_own_result(operation) or self.graph.blocks[self.block].end == node:
            parts = self.event(node, operation, args)
            results = [(path, event.result) for path, event in parts if event.result is not None]
            value = self.merged(results) if results else self.terms.false
            return self.terms.promise(value, operation.promises), parts
        # What has come back once comes back again.
        value, path = self._function(operation, args), self.path
        self.need_safe(node, operation, value.args)
        again = self.conditions.both(path, self._returned.get(value.core, FALSE))
        self._returned[value.core] = self.conditions.either(path, self._returned.get(value.core, FALSE))
        self.path = self.conditions.without(path, again)
        if self.path:
            self.event(node, operation, args)
        self.path = self.conditions.either(self.path, again)
        return value, []

    def company(self, widens: bool = False) -> Term:
        """Equal where the same invocations are together: on the same paths, in the same trip and constructs."""
        around = tuple(self._decisions.get(block) for block in self._constructs.around(self.block))
        context = tuple(
            each for each in around if each is not None and (not self.loop or each is not self.loop.trip)
        )
        term = self.terms.raw(
            COMPANY, WAY, (self.loop.trip,) if self.loop else (), (self.path, context, widens)
        )
        term.birth = max(term.birth, self.conditions.birth(self.path))
        return term

    @cached_property
    def _constructs(self) -> Constructs:
        return Constructs(self.graph.version.function)

    def _leave(self, block: int, stretch: Stretch) -> None:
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

    def _ways(self, stretch: Stretch) -> list[int]:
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

    def cases(self, value: Term, labels: Sequence[int]) -> list[int]:
        if value.type is BOOL:
            return [self.terms.truth(value) ^ (label == 0) for label in labels]
        return [self.terms.is_case(value, label) for label in labels]


def _is_safe_divisor(op: Op, divisor: Term) -> bool:
    lanes = divisor.args if divisor.op is Op.BUILD else (divisor,)
    minus_one = (1 << divisor.type.lane.bits) - 1 if op in (Op.SDIV, Op.SREM) else 0
    return all(lane.op is CONSTANT and lane.detail not in (0, minus_one) for lane in lanes)


def _is_promise_of_operand(claim: Hashable) -> bool:
    if not isinstance(claim, tuple) or claim[0] != "operand":
        return False
    return (claim[2][0] if isinstance(claim[2], tuple) else claim[2]) in (
        "nonnull",
        "align",
        "range",
        "nofpclass",
    )


def _may_trap(operation: Operation) -> bool:
    if operation.op is Op.OFFSET and operation.traits:
        indices = zip(operation.operands[1:], operation.detail, strict=True)
        return not all(
            not isinstance(each, int) and each.op is CONSTANT and is_in_range(each, step)
            for each, step in indices
        )
    if operation.demands and operation.op is not Op.PARAMETER and operation.demands != {"noundef"}:
        return True
    return operation.op is Op.MASKED_LOAD or bool(_TRAPS & int(operation.traits))
