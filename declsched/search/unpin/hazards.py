"""Which nodes a read, a write or a trap may not pass, and what lies on the way from block to block."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cache

from declsched.analysis.flow import Flow
from declsched.analysis.points_to import WRITERS, Memory
from declsched.ir.model import Effect, Function, Node, Role
from declsched.ir.semantics import Op, Semantics, Trait
from declsched.support.graphs import ranks

_FREEABLE = frozenset({Effect.READS, Effect.TRAPS})


def _memories(node: Node) -> frozenset[str]:
    """Those that a problem file names for it. With none, it may touch any."""
    return frozenset(node.details.memory if node.details else ())


class Hazards:
    """Of one function as it was read. Without a meaning, no pinned node is freed.

    `freeable` nodes are pinned, and only read or may trap. `tied` nodes have effects, and the input itself lets them
    move; it vouches for the paths that they run on, but they still keep their order.
    """

    def __init__(self, function: Function, semantics: Semantics | None) -> None:
        self._nodes = nodes = function.nodes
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
        self.cannot_trap = cache(self._cannot_trap)

    def _ask_memory(self) -> None:
        memory, nodes = self._memory, self._nodes
        operations = map(memory.operation, range(len(nodes)))
        active = [
            at for at, each in enumerate(operations) if each.traits or each.writes or each.op in WRITERS
        ]
        self.stops = set(filter(memory.may_stop, active))
        self.frees = set(filter(memory.may_free, active))
        self._writes = set(filter(memory.writes, active))
        self.barriers |= self.stops | self.frees | self._writes
        held = {*self.barriers, *(node.glued_to for node in nodes)}
        self.freeable = {
            index
            for index, node in enumerate(nodes)
            if node.pin is not None and node.effects and node.effects <= _FREEABLE and index not in held
            if node.role is Role.ORDINARY and not node.is_fence and node.glued_to is None
            if not node.local and not any(nodes[value].local for value in node.inputs)
            if not memory.operation(index).traits & Trait.CONVERGENT
        }

    def _one_of_each_kind(self, indices: Iterable[int]) -> list[int]:
        nodes = self._nodes
        return list(
            {(nodes[at].effects, _memories(nodes[at]), nodes[at].pin is None): at for at in indices}.values()
        )

    def _conflict(self, tied: int, other: int) -> bool:
        """By their effects alone. Two writes that the input lets move are ordered by its `after` or not at all."""
        own, theirs = self._nodes[tied].effects, self._nodes[other].effects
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
        return all(operations[each].op in WRITERS for each in barriers) and (
            "mustprogress" in self.semantics.ub_attributes
            or all("mustprogress" in operations[each].ub_attributes for each in branches)
        )

    def touches_memory(self, node: int) -> bool:
        return node in self.tied or bool(self._memory.reads(node))

    def clobbers(self, node: int, barrier: int) -> bool:
        if node in self.tied:
            return node != barrier and bool(self._nodes[barrier].effects) and self._conflict(node, barrier)
        return barrier in self._writes and self._memory.may_clobber(barrier, node)

    def bars_rising(self, node: int, barrier: int) -> bool:
        return (barrier in self.stops and not self.cannot_trap(node)) or self.clobbers(node, barrier)

    def bars_sinking(self, node: int, barrier: int) -> bool:
        may_dangle = barrier in self.frees and self.touches_memory(node) and not self.cannot_trap(node)
        return may_dangle or self.clobbers(node, barrier)

    def _cannot_trap(self, node: int) -> bool:
        """What a load or a call promises of the pointer that it gives is of no use if it can move too."""
        if node in self.tied:
            return True
        operation = self._memory.operation(node)
        if operation.op is Op.OPAQUE:
            is_safe = not (operation.traits & (Trait.TRAPS | Trait.NOMINAL_UB) or operation.ub_attributes)
            return is_safe and Effect.TRAPS not in self._nodes[node].effects
        if not self._memory.is_safe_to_load(node):
            return False
        base = operation.operands[0]
        while self._memory.operation(base).op is Op.OFFSET:
            base = self._memory.operation(base).operands[0]
        return not isinstance(base, int) or (self._nodes[base].pin is not None and base not in self.freeable)


class Ways:
    """What lies between each block and its immediate dominator. A longer way is a chain of these steps."""

    def __init__(self, function: Function, flow: Flow, hazards: Hazards) -> None:
        assert function.schedule is not None
        self.flow, self._hazards, self._order = flow, hazards, function.schedule.order
        self.barriers = [[n for n in nodes if n in hazards.barriers] for nodes in function.schedule.order]
        self._rank = ranks(flow.rpo, len(flow.succs))
        self.blocks_above, self.above = cache(self._blocks_above), cache(self._above)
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
        barriers = (each for block in flow.loops.members(header) for each in self.barriers[block])
        return self._hazards.must_end((self._order[latch][-1] for latch in latches), barriers)

    def _blocks_above(self, block: int) -> list[int]:
        """Those that can run after its immediate dominator, and before a run of the block."""
        return sorted(self.flow.between(self.flow.dominators.parent[block], block))

    def _above(self, block: int) -> list[int]:
        return [barrier for each in self.blocks_above(block) for barrier in self.barriers[each]]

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
