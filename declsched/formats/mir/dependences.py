"""States a block after register allocation as a kernel: what each operation costs, and what it has to follow.

Registers: a read follows the write that it sees, and the values in one register keep their order. Writes that nothing
reads need no order among themselves. Memory: two accesses keep their order if one writes, unless their memory operands
or their offsets from one base tell them apart. An ordered access, or an instruction with side effects, keeps its place among all accesses.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping
from typing import NamedTuple

from declsched.formats.mir.addresses import addressing
from declsched.formats.mir.aliasing import MemoryPlaces, ranges_meet
from declsched.formats.mir.forms import data_links, latency_of, name_in
from declsched.formats.mir.operations import AllocatedBlock, MachineOp, UnitValue
from declsched.formats.mir.steps import MachineStep, StepKind
from declsched.ir.machine import FREE, Dependence, Kernel, Machine

_Edges = Iterator[tuple[int, int]]
_ORDERED = (StepKind.EVENT, StepKind.TRAPS)
_WRITING = (StepKind.STORES, StepKind.UPDATES)


class _PlainAccess(NamedTuple):
    op: int
    extent: MemoryPlaces
    base: Hashable = None  # what its address is made of but for the offset, if its form is known
    offset: int = 0
    size: int | None = None

    def may_meet(self, other: _PlainAccess) -> bool:
        if self.base == other.base and not ranges_meet(self.offset, self.size, other.offset, other.size):
            return False
        return self.extent.meets(other.extent)


def kernel_for(
    block: AllocatedBlock, machine: Machine, webs: Mapping[UnitValue, int] | None = None
) -> Kernel:
    """Operation k is the block's k-th instruction. The values in `webs` count as having registers of their own."""
    target, count = block.owner.target, len(block.block.instructions)
    costs = [FREE] * count
    for op in block.running():
        costs[op.number] = machine.cost(name_in(machine, op, target))
    edges = {*_register_edges(block, webs or {}), *_memory_edges(block), *_fence_edges(block.ops)}
    dependences = [Dependence(source, user, None) for source, user in sorted(edges) if source != user]
    for link in data_links(block):
        source, user = link.source.number, link.target.number
        if costs[source].slots and costs[user].slots:
            dependences.append(Dependence(source, user, latency_of(machine, link, target), link.distance))
    nodes = range(block.first_node, block.first_node + count)
    return Kernel(machine, costs, dependences, block.is_loop, nodes=nodes)


def _register_edges(block: AllocatedBlock, webs: Mapping[UnitValue, int]) -> _Edges:
    held: dict[Hashable, list[UnitValue]] = defaultdict(list)
    for value in block.values:
        held[value.unit, webs.get(value)].append(value)
    for values in held.values():
        last_users: list[int] = []  # of the last value that is not dead
        dead_writers: list[int] = []  # since then
        for value in values:
            if (writer := value.definition) is not None:
                yield from ((user, writer) for user in last_users)
                # A callee or the hardware may read a reserved register, though no operand says so.
                if value.is_dead and value.unit not in block.owner.reserved:
                    dead_writers.append(writer)
                    continue
                yield from ((dead, writer) for dead in dead_writers)
                yield from ((writer, reader) for reader in value.readers)
            last_users, dead_writers = value.readers or ([] if writer is None else [writer]), []


def _memory_edges(block: AllocatedBlock) -> _Edges:
    barrier: list[int] = []
    since: list[int] = []  # all that may not pass the next barrier
    reads, writes = list[_PlainAccess](), list[_PlainAccess]()
    for op in block.ops:
        if any(step.action in _ORDERED for step in op.steps):
            yield from ((earlier, op.number) for earlier in (*barrier, *since))
            barrier, since, reads, writes = [op.number], [], [], []
            continue
        for step in op.steps:
            is_writing = step.action in _WRITING
            if is_writing or step.action is StepKind.LOADS:
                access = _plain_access(block, op, step)
                for earlier in (*reads, *writes) if is_writing else writes:
                    if earlier.may_meet(access):
                        yield earlier.op, op.number
                (writes if is_writing else reads).append(access)
            elif step.action is not StepKind.READS_INVARIANT and not step.may_raise:
                continue  # it cannot trap
            since.append(op.number)
            yield from ((earlier, op.number) for earlier in barrier)


def _plain_access(block: AllocatedBlock, op: MachineOp, step: MachineStep) -> _PlainAccess:
    extent, form = block.owner.aliasing.extent(step.places), addressing(step, block.owner.target)
    if form is None or len(op.steps) > 1:
        return _PlainAccess(op.number, extent)
    values: list[UnitValue] = []
    for access in op.accesses:
        if access.place in form.places:
            values += block.touched.get((op.number, access), ())
    shapes = [step.shapes[place] for place in form.places]
    return _PlainAccess(op.number, extent, (*shapes, *values, form.scaled), form.offset, form.size)


def _fence_edges(ops: list[MachineOp]) -> _Edges:
    fence, since = list[int](), list[int]()
    for op in ops:
        yield from ((earlier, op.number) for earlier in fence)
        if op.is_fence:
            yield from ((earlier, op.number) for earlier in since)
            fence, since = [op.number], []
        else:
            since.append(op.number)
