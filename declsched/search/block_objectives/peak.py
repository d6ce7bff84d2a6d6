"""The objective `peak`: the most values that are live at once in a block (encodings/*/peak).

The search starts from depth-first orders. The solver then reorders one window of consecutive nodes at a time, around
the first point at the peak, and within a scheduling region: a run of nodes between two that nothing may pass. The lower
bound counts, for each node, the values that are live just before it in every order. A proof for a whole region raises it.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from functools import reduce
from operator import or_

from declsched.analysis.flow import Flow
from declsched.analysis.hill_climbing import Price
from declsched.analysis.peak import BlockPressure, block_pressures
from declsched.engines.backend import Backend
from declsched.engines.facts import Facts
from declsched.ir.model import Function
from declsched.search.objectives import Costs
from declsched.search.order import in_dependency_order
from declsched.search.reordering import BlockCriterion, BlockSearch
from declsched.support.errors import InternalError

_SIXTHS_ABOVE_THE_PEAK = (3, 1, 5)  # of a window


class Peak(BlockCriterion):
    name, remarks = "peak", ("max_peak",)

    def searches(self, function: Function, flow: Flow) -> Mapping[int, BlockSearch]:
        blocks = block_pressures(function, flow).items()
        return {block: PeakSearch(pressure) for block, pressure in blocks if pressure.is_in_order()}

    def costs(self, function: Function, flow: Flow) -> Costs:
        peaks = [search.cost for search in self.searches(function, flow).values()]
        return {self.name: sum(peaks), "max_peak": max(peaks, default=0)}


CRITERION = Peak


class PeakSearch(BlockSearch):
    def __init__(self, block: BlockPressure) -> None:
        self._block, self._regions = block, list(block.scheduling_regions())
        super().__init__(block.order, block.precedences())

    def price(self, order: list[int]) -> Price:
        counts = self._block.counts(order)
        return max(counts), counts.count(max(counts))

    def least(self) -> int:
        counts = self._block.counts(self.order)
        inner = {point for region in self._regions for point in region[1:]}
        bound = max(count for point, count in enumerate(counts) if point not in inner)
        for region in self._regions:
            if max(counts[region.start : region.stop]) > bound:
                bound = max(bound, _Window(self._block, self.order, region).least_peak())
        return bound

    def starts(self) -> Iterator[list[int]]:
        """Depth first: each operand just ahead of its first use (Sethi and Ullman, 1970).

        The roots are the nodes that nothing waits for, and then also those that join several values.
        """
        awaited = {source for sources in self.earlier.values() for source in sources}
        yield in_dependency_order([node for node in self.given if node not in awaited], self.earlier)
        roots = []
        for region in self._regions:
            members = self.given[region.start : region.stop]
            inside = set(members)
            roots += [node for node in members if len(self._block.reads[node] & inside) > 1]
        yield in_dependency_order([*roots, *self.given], self.earlier)

    @property
    def size(self) -> int:
        return max(map(len, self._regions), default=0)

    def windows(self, width: int) -> Iterator[range]:
        order, point = self.order, self._block.counts(self.order).index(self.cost)
        for region in (region for region in self._regions if point in region[1:]):
            starts = (point - region.start - width * share // 6 for share in _SIXTHS_ABOVE_THE_PEAK)
            for offset in dict.fromkeys(max(min(start, len(region) - width), 0) for start in starts):
                if self.order is order:
                    yield region[offset : offset + width]

    def solve(self, window: range, backend: Backend) -> list[int] | None:
        part = _Window(self._block, self.order, window)
        least = max(part.least_peak(), self.bound)
        if least >= self.cost:
            return None
        if (answer := backend.optimise(("peak",), part.facts(range(least + 1, self.cost + 1)))) is None:
            raise InternalError("the solver found no order, though it started from one")
        order = self.order.copy()
        for node, step in answer.atoms["runs"]:
            order[window[step]] = node
        lowered = max(self._block.counts(order)[window.start + 1 : window.stop])
        if answer.proved and window in self._regions:
            self.bound = max(self.bound, min(lowered, self.cost))
        return order if lowered < self.cost else None


class _Window:
    """Consecutive nodes of a scheduling region. What is live above and below them does not depend on their order."""

    def __init__(self, block: BlockPressure, order: list[int], positions: range) -> None:
        self._members = members = order[positions.start : positions.stop]
        self._earlier, self._reads = block.earlier(members), block.reads
        self._size = block.size
        self._through, self._outside, self._lasting = 0, set[int](), set[int]()
        for value, (first, last) in block.live_ranges(order).items():
            if first <= positions.start and last >= positions.stop:
                self._through += block.size(value)
            elif first <= positions.start <= last:
                self._outside.add(value)
            elif first <= positions.stop <= last:
                self._lasting.add(value)
        # Sets of nodes as bit masks: each node with all that have to precede it, and with all that have to follow.
        self._bit = {node: 1 << at for at, node in enumerate(members)}
        self._above, self._below = self._bit.copy(), self._bit.copy()
        for node in members:
            self._above[node] = _union(
                [self._bit[node], *(self._above[earlier] for earlier in self._earlier[node])]
            )
        for node in reversed(members):
            for earlier in self._earlier[node]:
                self._below[earlier] |= self._below[node]
        self._readers: dict[int, list[int]] = {value: [] for value in sorted(self._lasting)}
        for node in members:
            for value in sorted(self._reads[node]):
                if value in self._outside or value in self._bit:
                    self._readers.setdefault(value, []).append(node)

    def least_peak(self) -> int:
        """Just before a node runs, a value is live if it has to exist by then and has a reader still to come."""
        everything, counts = (1 << len(self._members)) - 1, [0] * len(self._members)
        for value, readers in self._readers.items():
            exists = self._below[value] ^ self._bit[value] if value in self._bit else everything
            held = (
                exists
                if value in self._lasting
                else exists & _union([self._above[reader] for reader in readers])
            )
            while held:
                counts[held.bit_length() - 1] += self._size(value)
                held ^= 1 << held.bit_length() - 1
        return self._through + max(counts)

    def facts(self, peaks: range) -> Facts:
        facts, size = Facts(), len(self._members)
        for node in self._members:
            steps = range(self._above[node].bit_count() - 1, size - self._below[node].bit_count() + 1)
            facts.extend("may_run", [(node, step) for step in steps])
            facts.extend("before", [(earlier, node) for earlier in self._earlier[node]])
        facts.extend("reads", [(user, value) for value, users in self._readers.items() for user in users])
        facts.extend("value", [(value, self._size(value)) for value in sorted(self._readers)])
        for name, items in (("outside", self._outside), ("lasting", self._lasting)):
            facts.extend(name, [(value,) for value in sorted(items)])
        facts.extend("gap", [(step,) for step in range(size - 1)])
        facts.extend("limit", [(peak - self._through,) for peak in peaks])
        return facts


def _union(masks: Sequence[int]) -> int:
    return reduce(or_, masks, 0)
