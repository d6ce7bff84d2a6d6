"""Runs single instructions on symbols. What an event or a need amounts to is up to the side."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Hashable, Sequence
from functools import cached_property

from declsched.analysis.alias import FROM_CALLER
from declsched.analysis.points_to import is_in_range
from declsched.comparison.constructs import Constructs
from declsched.comparison.graph import Graph, Unrelated
from declsched.comparison.prover.bdd import FALSE, TRUE
from declsched.comparison.prover.memory_ssa import MemorySsa
from declsched.comparison.prover.source_trace import Event, Loop
from declsched.comparison.prover.term import Term
from declsched.comparison.prover.values import COMPANY, CONSTANT
from declsched.comparison.scalars import DIVISIONS
from declsched.ir import types as types
from declsched.ir.model import ENTRY
from declsched.ir.semantics import Object, Op, Operand, Operation, Trait
from declsched.ir.types import BOOL, Kind

WAY = types.integer(32)
_EVENTS = frozenset({Op.FILL, Op.TRANSFER, Op.BEGIN, Op.END, Op.ALLOCATE, Op.RETURN, Op.RESUME})
_READERS = frozenset({Op.OPAQUE, Op.MASKED_LOAD, Op.CAUGHT})
_KEEPS_ITS_PLACE = int(Trait.HANGS | Trait.EXITS | Trait.ALLOCATES | Trait.FREES)
_TRAPS = int(Trait.TRAPS | Trait.NOMINAL_UB)
_LOAD, _STORE = Op.LOAD, Op.STORE


def is_event(operation: Operation) -> bool:
    return operation.op in _EVENTS or bool(operation.writes) or bool(_KEEPS_ITS_PLACE & int(operation.traits))


def has_own_result(operation: Operation) -> bool:
    """Of an event. If not, its result is a function of its operands and of what it reads."""
    return operation.op is not Op.OPAQUE or bool(
        operation.writes or operation.traits & (Trait.ALLOCATES | Trait.FREES)
    )


class Symbolic(ABC):
    def __init__(self, graph: Graph, stores: MemorySsa) -> None:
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
        self._selectors: dict[tuple[int, ...], list[int]] = {}
        self._decisions: dict[int, Hashable] = {}
        self._returned: dict[Term, int] = {}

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
            return terms.promise(args[0], operation.poison_flags)
        if op is Op.SELECT and operation.poison_flags:
            return terms.promise(terms.make(op, operation.type, args), operation.poison_flags)
        if args or op is Op.OPAQUE or op is Op.BUILD:
            return terms.make(op, operation.type, args, operation.detail, operation.poison_flags)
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
            value = self.terms.promise(value, operation.poison_flags)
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
        if "noundef" in operation.ub_attributes and op is not Op.PARAMETER:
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
            args = (*args, self.active_set(bool(operation.traits & Trait.WIDENS)))
        poison_flags = operation.poison_flags
        if operation.ub_attributes:  # a broken promise about an operand makes that poison
            poison_flags |= {each for each in operation.ub_attributes if _is_promise_of_operand(each)}
        term = self.terms.make(operation.op, operation.type, args, operation.detail, poison_flags)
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
            return self.terms.promise(value, operation.poison_flags), parts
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

    def active_set(self, widens: bool = False) -> Term:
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
    if (
        operation.ub_attributes
        and operation.op is not Op.PARAMETER
        and operation.ub_attributes != {"noundef"}
    ):
        return True
    return operation.op is Op.MASKED_LOAD or bool(_TRAPS & int(operation.traits))
