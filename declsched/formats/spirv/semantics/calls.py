"""What a call may do, going by the callee's body. Callees are summarised before their callers."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple

from declsched.analysis.alias import Footprint, Location, PointerOrigin
from declsched.analysis.flow import Flow
from declsched.analysis.points_to import Memory
from declsched.formats.spirv.semantics.instructions import UNIFORM_INDEX, Call
from declsched.formats.spirv.semantics.interface import UNIFORM_PARAMETER
from declsched.ir.model import Function
from declsched.ir.semantics import ModRef, Object, Op, Operand, Operation, Semantics, Storage, Trait, Version
from declsched.ir.types import Kind
from declsched.support.graphs import depth_first

_INHERITED = Trait.HANGS | Trait.EXITS | Trait.FREES | Trait.CONVERGENT


class CallSummary(NamedTuple):
    traits: Trait = Trait.TRAPS | Trait.KNOWN
    reads: ModRef = ModRef.NONE
    writes: ModRef = ModRef.NONE
    spaces: frozenset[str] | None = frozenset()

    def joined(self, other: CallSummary) -> CallSummary:
        spaces = None if self.spaces is None or other.spaces is None else self.spaces | other.spaces
        return CallSummary(
            self.traits | other.traits, self.reads | other.reads, self.writes | other.writes, spaces
        )

    def applied(self, call: Operation, may_keep_pointers: bool) -> Operation:
        is_kept = may_keep_pointers or call.type.kind is Kind.POINTER
        borrowed = frozenset(() if is_kept else range(len(call.operands)))
        return call._replace(
            traits=self.traits, reads=self.reads, writes=self.writes, spaces=self.spaces, borrowed=borrowed
        )


class CallSummaries:
    """A call may do what either version of its callee does. One that is part of a recursion may do anything."""

    def __init__(self, versions: Callable[[str], Sequence[Version]], may_keep_pointers: bool) -> None:
        """`versions` gives the bodies of the function with a label, and none if a linker supplies it."""
        self._versions, self._may_keep_pointers = versions, may_keep_pointers
        self._summaries: dict[str, CallSummary | None] = {}

    def fill_in(self, function: Function, semantics: Semantics) -> None:
        """Gives each of its calls what is known of the callee."""
        labels = [label for label in _callees(semantics) if label not in self._summaries]
        roots, numbers, graph = range(len(labels)), {label: at for at, label in enumerate(labels)}, []
        for label in labels:  # it grows
            callees = [callee for version in self._versions(label) for callee in _callees(version.semantics)]
            callees = [callee for callee in callees if callee not in self._summaries]
            for callee in callees:
                if callee not in numbers:
                    numbers[callee] = len(labels)
                    labels.append(callee)
            graph.append([numbers[callee] for callee in callees])
        for number in depth_first(graph, roots).postorder:
            self._summaries[labels[number]] = self._joined(self._versions(labels[number]))
        self._apply(function, semantics)

    def _joined(self, versions: Sequence[Version]) -> CallSummary | None:
        if not versions or any(version.semantics.obstacle for version in versions):
            return None
        summary = CallSummary()
        for function, semantics, _ in versions:
            self._apply(function, semantics)
            summary = summary.joined(_summary_of(function, semantics))
        return summary

    def _apply(self, function: Function, semantics: Semantics) -> None:
        readers = set()  # the calls that only read, and may do so through their arguments
        for node, operation in enumerate(semantics.operations):
            if isinstance(operation.detail, Call) and (
                summary := self._summaries.get(operation.detail.callee)
            ):
                semantics.operations[node] = summary.applied(operation, self._may_keep_pointers)
                if summary.reads & ModRef.ARGUMENTS and not summary.writes:
                    readers.add(node)
        if readers:
            for node in readers.intersection(_reads_of_unwritten(function, semantics, Memory(semantics))):
                # A second such call may give another result.
                semantics.operations[node] = semantics.operations[node]._replace(writes=ModRef.HIDDEN)


def _callees(semantics: Semantics) -> list[str]:
    details = (operation.detail for operation in semantics.operations)
    return list(dict.fromkeys(detail.callee for detail in details if isinstance(detail, Call)))


def _summary_of(function: Function, semantics: Semantics) -> CallSummary:
    memory, traits = Memory(semantics), CallSummary().traits
    reads = writes = ModRef.NONE
    spaces: set[str] = set()
    for node, operation in enumerate(semantics.operations):
        traits |= operation.traits & _INHERITED
        if any(isinstance(claim, tuple) and UNIFORM_INDEX in claim for claim in operation.ub_attributes):
            traits |= Trait.CONVERGENT  # the claim is about the invocations that make the call together
        if operation.reads or operation.writes or operation.op in (Op.LOAD, Op.STORE, Op.TRANSFER):
            reads |= _seen_from_outside(memory.reads(node), spaces)
            writes |= _seen_from_outside(memory.writes(node), spaces)
    may_spin = "mustprogress" not in semantics.ub_attributes or writes & ModRef.HIDDEN
    if may_spin and _has_loop(function):
        traits |= Trait.HANGS
    if UNIFORM_PARAMETER in semantics.ub_attributes:
        traits |= Trait.CONVERGENT
    if any(map(_holds_undef, semantics.operations)) or _reads_of_unwritten(function, semantics, memory):
        writes |= ModRef.HIDDEN  # two calls on the same operands may give different results
    return CallSummary(traits, reads, writes, None if "" in spaces else frozenset(spaces))


def _holds_undef(operand: Operand) -> bool:
    if isinstance(operand, int):
        return False
    return operand.op is Op.UNDEFINED or any(map(_holds_undef, operand.operands))


def _reads_of_unwritten(function: Function, semantics: Semantics, memory: Memory) -> set[int]:
    """The nodes that may read a local variable without an initializer, at a place that no dominating store covers."""
    assert function.schedule is not None
    flow, stores, found = Flow(function), dict[Hashable, list[tuple[int, Location]]](), set()
    for block in flow.rpo:
        for node in function.schedule.order[block]:
            operation = semantics.operations[node]
            for location in memory.reads(node).locations if operation.may_read else ():
                if any(map(_starts_unwritten, location.roots)):
                    earlier = stores.get(location.roots, ())  # what a call reads has no base
                    if not any(
                        _covers(stored, location) and flow.dominators.is_ancestor(home, block)
                        for home, stored in earlier
                    ):
                        found.add(node)
            for location in memory.writes(node).locations if operation.op is Op.STORE else ():
                stores.setdefault(location.roots, []).append((block, location))
    return found


def _starts_unwritten(root: object) -> bool:
    if not isinstance(root, Object):
        return root is not PointerOrigin.CALLER
    return root.storage is Storage.LOCAL and (root.content is None or _holds_undef(root.content))


def _covers(stored: Location, read: Location) -> bool:
    for root in stored.roots:
        if isinstance(root, Object) and stored.roots == read.roots == {root} and stored.size == root.size:
            return True
    return not stored.indices and stored.covers(read)


def _has_loop(function: Function) -> bool:
    succs = [block.succs for block in function.blocks]
    finished = {block: time for time, block in enumerate(depth_first(succs, [0]).postorder)}
    return any(finished[succ] >= time for block, time in finished.items() for succ in succs[block])


def _seen_from_outside(footprint: Footprint, spaces: set[str]) -> ModRef:
    """Adds to `spaces`, in which the empty name stands for all."""
    reach = footprint.reach
    if reach & ModRef.OTHER:
        spaces.update([""] if footprint.spaces is None else footprint.spaces)
    for location in footprint.locations:
        for root in location.roots:
            if root is PointerOrigin.CALLER:
                reach |= ModRef.ARGUMENTS
            elif not isinstance(root, Object):
                reach |= ModRef.OTHER | ModRef.ARGUMENTS
                spaces.add(str(location.space))
            elif root.storage is not Storage.LOCAL and not root.is_constant:
                reach |= ModRef.OTHER
                spaces.add(str(location.space))
    return reach
