"""Which nodes a read, a write or a trap may not pass, and what lies on the way from block to block.

The barriers are the nodes that write, free memory or may not return, and alias analysis says which of them concern a
given read. A node moves along the dominator tree, so `DominatorEdges` sums up each edge of that tree once.
"""

from __future__ import annotations

from collections.abc import Iterable
from functools import cache, cached_property

from declsched.analysis.alias import FROM_ANYWHERE, PLAIN, Footprint, Location
from declsched.analysis.flow import Flow
from declsched.analysis.points_to import Memory
from declsched.ir.model import Effect, Function, Node, Role
from declsched.ir.semantics import PLAIN_WRITES, Op, Operand, Semantics, Trait
from declsched.support.graphs import depth_first, ranks

_FREEABLE = frozenset({Effect.READS, Effect.TRAPS})


def _memories(node: Node) -> frozenset[str]:
    """Those that a problem file names for it. With none, it may touch any."""
    return frozenset(node.details.memory if node.details else ())


def _whole_objects(footprint: Footprint) -> Footprint:
    """It meets all that the footprint meets, and many accesses have the same."""
    locations = (Location(place.roots or FROM_ANYWHERE, place.space) for place in footprint.locations)
    return footprint._replace(locations=tuple(locations), access=PLAIN)


def _ordering_effects(node: Node) -> frozenset[Effect]:
    """No write can change what an invariant read finds."""
    return node.effects - {Effect.READS} if node.details and node.details.invariant else node.effects


class Hazards:
    """Of one function as it was read. Without semantics, no pinned node is freed.

    `freeable` nodes are pinned, and only read or may trap. `tied` nodes have effects, and the input itself lets them
    move; it vouches for the paths that they run on, but they still keep their order.
    """

    def __init__(self, function: Function, semantics: Semantics | None) -> None:
        self._function, self._nodes = function, function.nodes
        nodes = function.nodes
        self.stops, self.frees, self._writes, self.freeable = set[int](), set[int](), set[int](), set[int]()
        effectful = [index for index, node in enumerate(nodes) if node.effects]
        loose = [index for index in effectful if nodes[index].pin is None]
        kinds = self._one_of_each_kind(effectful if loose else [])
        self.tied = {node for node in loose if any(self._conflict(node, other) for other in kinds)}
        tied_kinds = self._one_of_each_kind(self.tied)
        self.barriers = {other for other in effectful if any(self._conflict(n, other) for n in tied_kinds)}
        self.semantics = semantics
        if semantics is not None and semantics.obstacle is None:
            self._memory = Memory(semantics)
            self._ask_memory()
        self.cannot_trap, self.cannot_dangle = cache(self._cannot_trap), cache(self._cannot_dangle)
        self.objects_read = cache(self._objects_read)

    def _ask_memory(self) -> None:
        memory, nodes = self._memory, self._nodes
        for index in range(len(nodes)):
            operation = memory.operation(index)
            if not operation.has_side_effects:
                continue
            if operation.may_stop:
                self.stops.add(index)
            if memory.may_free(index):
                self.frees.add(index)
            if memory.writes(index):
                self._writes.add(index)
        self.barriers |= self.stops | self.frees | self._writes
        held = {*self.barriers, *(node.glued_to for node in nodes)}
        self.freeable = {
            index for index in range(len(nodes)) if index not in held and self._is_freeable(index)
        }

    def _is_freeable(self, index: int) -> bool:
        node = self._nodes[index]
        if node.pin is None or not node.effects or not node.effects <= _FREEABLE:
            return False
        if node.role is not Role.ORDINARY or node.is_fence or node.glued_to is not None:
            return False
        if node.local or any(self._nodes[value].local for value in node.inputs):
            return False
        return not self._memory.operation(index).traits & Trait.CONVERGENT

    def _one_of_each_kind(self, indices: Iterable[int]) -> list[int]:
        kinds = {}
        for index in indices:
            node = self._nodes[index]
            kinds[_ordering_effects(node), _memories(node), node.pin is None] = index
        return list(kinds.values())

    def _conflict(self, tied: int, other: int) -> bool:
        """By their effects alone. Two writes that the input lets move are ordered by its `after` or not at all."""
        own, theirs = _ordering_effects(self._nodes[tied]), _ordering_effects(self._nodes[other])
        if Effect.CHECKS in own | theirs:
            return True
        named = _memories(self._nodes[tied]), _memories(self._nodes[other])
        if all(named) and named[0].isdisjoint(named[1]):
            return False
        if Effect.WRITES in own:
            return self._nodes[other].pin is not None if Effect.WRITES in theirs else Effect.READS in theirs
        return Effect.READS in own and Effect.WRITES in theirs

    def is_in_order(self, node: int) -> bool:
        """Whether it is pinned, and keeps its order against every other pinned effect of its block."""
        return self._nodes[node].pin is not None and Effect.WRITES in self._nodes[node].effects

    def must_end(self, branches: Iterable[int], barriers: Iterable[int]) -> bool:
        """Of a loop, by its branches back: whether it has to make progress, and can make none but by ending."""
        if self.semantics is None or not self.freeable:
            return False
        operations = self.semantics.operations
        return all(operations[barrier].op in PLAIN_WRITES for barrier in barriers) and (
            "mustprogress" in self.semantics.ub_attributes
            or all("mustprogress" in operations[branch].ub_attributes for branch in branches)
        )

    def touches_memory(self, node: int) -> bool:
        return node in self.tied or bool(self._memory.reads(node))

    def _objects_read(self, node: int) -> Footprint | None:
        """None for a tied node, of which only its effects are known."""
        return None if node in self.tied else _whole_objects(self._memory.reads(node))

    def concerns(self, objects_read: Footprint | None, barrier: int) -> bool:
        """False if the barrier bars no node that reads only those objects."""
        if objects_read is None or barrier in self.stops or barrier in self.frees:
            return True
        memory = self._memory
        return barrier in self._writes and memory.overlap.meet(
            _whole_objects(memory.writes(barrier)), objects_read
        )

    def clobbers(self, node: int, barrier: int) -> bool:
        if node in self.tied:
            return node != barrier and bool(self._nodes[barrier].effects) and self._conflict(node, barrier)
        return barrier in self._writes and self._memory.may_clobber(barrier, node)

    def bars_rising(self, node: int, barrier: int) -> bool:
        return (barrier in self.stops and not self.cannot_trap(node)) or self.clobbers(node, barrier)

    def bars_sinking(self, node: int, barrier: int) -> bool:
        may_dangle = barrier in self.frees and self.touches_memory(node) and not self.cannot_dangle(node)
        return may_dangle or self.clobbers(node, barrier)

    def _cannot_dangle(self, node: int) -> bool:
        """Whether it is safe wherever its operands are known, whatever has been freed."""
        if node in self.tied:
            return True
        operation = self._memory.operation(node)
        if operation.op is Op.OPAQUE:
            is_safe = not (operation.traits & (Trait.TRAPS | Trait.NOMINAL_UB) or operation.ub_attributes)
            return is_safe and Effect.TRAPS not in self._nodes[node].effects
        return self._is_within_bounds(node) and self._memory.operation(self._base(node)).op is Op.ADDRESS

    def _cannot_trap(self, node: int) -> bool:
        """Whether it is safe in any block above its own.

        `dereferenceable` is taken to hold only until something may have freed the memory.
        """
        return self.cannot_dangle(node) or (self._is_within_bounds(node) and node not in self._after_a_free)

    def _is_within_bounds(self, node: int) -> bool:
        """What a load or a call claims of the pointer that it gives is of no use if it can move too."""
        if not self._memory.is_safe_to_load(node):
            return False
        base = self._base(node)
        return not isinstance(base, int) or (self._nodes[base].pin is not None and base not in self.freeable)

    def _base(self, load: int) -> Operand:
        base = self._memory.operation(load).operands[0]
        while self._memory.operation(base).op is Op.OFFSET:
            base = self._memory.operation(base).operands[0]
        return base

    @cached_property
    def _after_a_free(self) -> set[int]:
        """The nodes that can run after one that may free memory. The end of a slot's life leaves it readable."""
        assert self._function.schedule is not None
        order, succs = self._function.schedule.order, [block.succs for block in self._function.blocks]
        frees = {node for node in self.frees if self._memory.operation(node).traits & Trait.FREES}
        found, roots = set[int](), list[int]()
        for block, members in enumerate(order):
            first = next((at for at, node in enumerate(members) if node in frees), None)
            if first is not None:
                found.update(members[first:])
                roots += succs[block]
        return found.union(*(order[block] for block in depth_first(succs, roots).preorder))


class DominatorEdges:
    """What lies between each block and its immediate dominator. A longer move crosses a chain of such edges."""

    def __init__(self, function: Function, flow: Flow, hazards: Hazards) -> None:
        assert function.schedule is not None
        self.flow, self._hazards, self._order = flow, hazards, function.schedule.order
        self.barriers = [[n for n in nodes if n in hazards.barriers] for nodes in function.schedule.order]
        self._rank = ranks(flow.rpo, len(flow.succs))
        self.blocks_above, self._concerning = cache(self._blocks_above), cache(self._find_concerning)
        self._concerning_above = cache(self._find_concerning_above)
        self.is_sure, self.ends = cache(self._is_sure), cache(self._ends)

    def retreats(self, block: int, succ: int) -> bool:
        return self._rank[succ] <= self._rank[block]

    def _ends(self, header: int) -> bool:
        """Whether the block heads a loop with one entry that is sure to end, if the loops inside it do."""
        flow = self.flow
        latches = [
            pred for pred in flow.preds[header] if pred in flow.dominators and self.retreats(pred, header)
        ]
        if not all(flow.dominators.is_ancestor(header, latch) and self._order[latch] for latch in latches):
            return False
        barriers = (barrier for block in flow.loops.members(header) for barrier in self.barriers[block])
        return self._hazards.must_end((self._order[latch][-1] for latch in latches), barriers)

    def _blocks_above(self, block: int) -> list[int]:
        """Those that can run after its immediate dominator, and before a run of the block."""
        return sorted(self.flow.between(self.flow.dominators.parent[block], block))

    def within(self, block: int, node: int) -> list[int]:
        """The barriers of a block, in order, but for some that cannot bar the node."""
        return self._concerning(block, self._hazards.objects_read(node))

    def above(self, block: int, node: int) -> list[int]:
        """The same, of the blocks above it."""
        return self._concerning_above(block, self._hazards.objects_read(node))

    def _find_concerning(self, block: int, objects_read: Footprint | None) -> list[int]:
        return [barrier for barrier in self.barriers[block] if self._hazards.concerns(objects_read, barrier)]

    def _find_concerning_above(self, block: int, objects_read: Footprint | None) -> list[int]:
        return [
            barrier for other in self.blocks_above(block) for barrier in self._concerning(other, objects_read)
        ]

    def _is_sure(self, block: int) -> bool:
        """Whether control that leaves its immediate dominator always arrives, perhaps after loops that end."""
        upper = self.flow.dominators.parent[block]
        seen, pending = {block}, [upper]
        while pending:
            here = pending.pop()
            succs = self.flow.succs[here]
            headers = (succ for succ in succs if self.retreats(here, succ))
            if not succs or any(self.flow.loops.contains(h, block) or not self.ends(h) for h in headers):
                return False
            if here != upper and not self._hazards.stops.isdisjoint(self.barriers[here]):
                return False
            pending += set(succs) - seen
            seen.update(succs)
        return True
