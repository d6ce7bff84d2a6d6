"""The values that are live inside one block, and what its order has to respect."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import accumulate

from declsched.analysis.flow import Flow
from declsched.analysis.liveness import Liveness, Placement
from declsched.ir.model import Effect, Function, Role


class BlockPressure:
    """One block of a schedule."""

    def __init__(self, function: Function, order: list[int], live_out: set[int]) -> None:
        self._function, self.order, self.live_out = function, order, live_out
        self.reads = {node: set(function.nodes[node].inputs) for node in order}

    def is_in_order(self) -> bool:
        """If not, there is nothing to count, and the rules will say what is wrong."""
        return all(first <= last for first, last in self.live_ranges(self.order).values())

    def live_ranges(self, order: list[int]) -> dict[int, tuple[int, int]]:
        """For each value, the first and the last point where it is live. Point P is just before node P."""
        defined = {node: at + 1 for at, node in enumerate(order)}
        needed = {value: at for at, node in enumerate(order) for value in self.reads[node]}
        needed |= dict.fromkeys(self.live_out, len(order))
        return {value: (defined.get(value, 0), last) for value, last in needed.items()}

    def size(self, value: int) -> int:
        details = self._function.nodes[value].details
        return (details and details.registers) or 1

    def counts(self, order: list[int]) -> list[int]:
        """How many registers the live values take at each point, from the top of the block to its end."""
        changes = [0] * (len(order) + 2)
        for value, (first, last) in self.live_ranges(order).items():
            changes[first] += self.size(value)
            changes[last + 1] -= self.size(value)
        return list(accumulate(changes[:-1]))

    def scheduling_regions(self) -> Iterator[range]:
        """The runs of positions between the nodes that nothing may pass."""
        nodes, start = self._function.nodes, 0
        followed = {nodes[node].glued_to for node in self.order}
        for at, index in enumerate([*self.order, None]):
            node = None if index is None else nodes[index]
            is_glued = node is not None and (node.glued_to is not None or index in followed)
            if node is None or node.role not in (Role.ORDINARY, Role.MARKER) or node.is_fence or is_glued:
                if at - start > 1:
                    yield range(start, at)
                start = at + 1

    def earlier(self, members: Sequence[int]) -> dict[int, list[int]]:
        """For each node of a scheduling region, those of it that have to come first."""
        function, earlier = self._function, dict[int, list[int]]()
        last_write, since, last_marker, pressing = list[int](), list[int](), list[int](), list[int]()
        for index in members:
            node = function.nodes[index]
            earlier[index] = [need for need in node.inputs + node.after + node.behind if need in earlier]
            earlier[index] += [other for other in pressing if index in function.nodes[other].ahead_of]
            if node.ahead_of:
                pressing.append(index)
            # A reader that pins a node without naming an effect is being cautious, so this is too.
            is_opaque = node.pin is not None and not node.effects and not function.has_stated_pins
            if node.role is Role.MARKER:  # debug information keeps its own order, and holds nothing else back
                earlier[index] += last_marker
                last_marker = [index]
            elif is_opaque or Effect.WRITES in node.effects:
                earlier[index] += since or last_write
                last_write, since = [index], []
            elif node.effects:
                earlier[index] += last_write
                since.append(index)
        return earlier

    def precedences(self) -> dict[int, list[int]]:
        """The same for the whole block, in which each scheduling region stays between the nodes around it."""
        regions = {region.start: region for region in self.scheduling_regions()}
        precedences, above, at = dict[int, list[int]](), list[int](), 0
        while at < len(self.order):
            members = [self.order[position] for position in regions.get(at, [at])]
            for node, sources in self.earlier(members).items():
                precedences[node] = sources or above
            above, at = members, at + len(members)
        return precedences


def block_pressures(function: Function, flow: Flow) -> dict[int, BlockPressure]:
    """Of the blocks that can run."""
    assert function.schedule is not None
    liveness, live_out = Liveness(function, flow), {block: set[int]() for block in flow.rpo}
    placement: Placement = [
        () if home is None else (home,) for home in function.schedule.homes(len(function.nodes))
    ]
    for value in range(len(placement)):
        for block in set[int]().union(*liveness.live_out(value, placement)):
            live_out[block].add(value)
    return {
        block: BlockPressure(function, function.schedule.order[block], live_out[block]) for block in flow.rpo
    }
