"""How each paired node has moved, on the later version's graph."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from itertools import combinations
from typing import Literal

from declsched.comparison.matching import Matching
from declsched.comparison.stations import Mismatch, Version
from declsched.ir.model import Effect, Meaning

Position = tuple[int, int]  # the first block of a station, and an index within the station


class Motion:
    """Nodes go by their index in the later version."""

    def __init__(self, before: Version, after: Version, matching: Matching) -> None:
        self._before, self._after, self.flow = before, after, after.flow
        self._originals = matching.pairs | matching.copies
        self._first: dict[int, int] = {}
        for block in after.flow.rpo:
            self._first.setdefault(after.station[block], block)
        assert before.function.schedule is not None and after.function.schedule is not None
        self.old_home = before.function.schedule.homes(len(before.function.nodes))
        self.new_home = after.function.schedule.homes(len(after.function.nodes))
        earlier, self.now = self._positions(before), self._positions(after)
        lost = next((old for old in self._originals.values() if old not in earlier), None)
        if lost is not None:
            raise Mismatch(f"the block of {before.function.spell_node(lost)} in the earlier file is gone")
        self.was = {new: earlier[old] for new, old in self._originals.items()}
        self.moved = [node for node, (block, _) in self.was.items() if block != self.now[node][0]]
        self._effects: dict[int, list[int]] = defaultdict(list)  # by station, those that stayed in it
        for node in sorted(matching.pairs, key=self.now.__getitem__):
            if self._has_effects(node) and self.was[node][0] == self.now[node][0]:
                self._effects[self.now[node][0]].append(node)

    def _positions(self, version: Version) -> dict[int, Position]:
        assert version.function.schedule is not None
        listed = (
            (version.station[b], node)
            for b in version.flow.rpo
            for node in version.function.schedule.order[b]
        )
        return {
            node: (self._first[at], index) for index, (at, node) in enumerate(listed) if at in self._first
        }

    def _has_effects(self, node: int) -> bool:
        return bool(self._before.function.nodes[self._originals[node]].effects)

    def _writes(self, node: int) -> bool:
        return Effect.WRITES in self._before.function.nodes[self._originals[node]].effects

    def stays_below(self, node: int) -> bool:
        """Whether the earlier version tied the node below a block, and it still is."""
        below = self._before.function.nodes[self._originals[node]].below
        guard = None if below is None else self._first.get(self._before.station.get(below, 0))
        return guard is not None and self.flow.dominators.is_ancestor(guard, self.now[node][0])

    def has_new_path(self, node: int) -> bool:
        old, new = self.was[node][0], self.now[node][0]
        return not self.flow.dominators.is_ancestor(old, new) and not self.flow.leads_to(new, old)

    def only_skipped_by_loop_exits(self, node: int) -> bool:
        """Whether each trip round the loops that the node has left ran it, and nothing else guarded it."""
        flow, block, new = self.flow, self.was[node][0], self.now[node][0]
        while flow.loops.repeats_without(block, new):
            header = flow.loops.innermost[block]
            latches = [pred for pred in flow.preds[header] if flow.loops.contains(header, pred)]
            if not all(flow.dominators.is_ancestor(block, latch) for latch in latches):
                return False
            block = flow.dominators.parent[header]
        return block == new or (block >= 0 and block != self.was[node][0] and flow.leads_to(new, block))

    def crossings(self) -> Iterator[tuple[int, int]]:
        """The pairs of effects that changed order, where one of the two writes."""
        for nodes in self._effects.values():
            if nodes != sorted(nodes, key=self.was.__getitem__):
                swapped = (
                    (one, other) for one, other in combinations(nodes, 2) if self.was[one] > self.was[other]
                )
                yield from (pair for pair in swapped if any(map(self._writes, pair)))
        moved = list(filter(self._has_effects, self.moved))
        for node in moved:
            top = self.flow.dominators.common_ancestor(self.was[node][0], self.now[node][0])
            passed = self._ahead_of(node, top, self.was) ^ self._ahead_of(node, top, self.now)
            yield from (
                (node, other) for other in sorted(passed) if self._writes(node) or self._writes(other)
            )
        for write in filter(self._writes, moved):
            for other in moved:
                if other != write and (other > write or not self._writes(other)):
                    orders = [
                        (self._precedes(write, other, at), self._precedes(other, write, at))
                        for at in (self.was, self.now)
                    ]
                    yield from [(write, other)] * (orders[0] != orders[1])

    def _ahead_of(self, node: int, top: int, positions: dict[int, Position]) -> set[int]:
        """The effects that stayed, and can run between the start of `top` and the node."""
        block, index = positions[node]
        whole = self.flow.between(top, block) | ({top} - {block})
        ahead = {other for each in whole if each in self._effects for other in self._effects[each]}
        return ahead | {other for other in self._effects.get(block, ()) if positions[other][1] < index}

    def _precedes(self, one: int, other: int, positions: dict[int, Position]) -> bool:
        first, second = positions[one], positions[other]
        return (
            first < second if first[0] == second[0] else self.flow.dominators.is_ancestor(first[0], second[0])
        )


def overlap(one: Meaning, other: Meaning) -> Literal["yes", "maybe", "no"]:
    """Whether two effects touch the same memory. What names no memory may touch any."""
    if one.memory is None or other.memory is None:
        return "yes"
    if one.memory[0] != other.memory[0]:
        return "maybe" if any(str(each.memory[0])[0] == "?" for each in (one, other) if each.memory) else "no"
    indices = zip(one.memory[1:], other.memory[1:], strict=False)
    return "no" if any(None not in pair and pair[0] != pair[1] for pair in indices) else "yes"
