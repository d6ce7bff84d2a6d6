"""Has the solver order each block so that fewer values are live at once (encodings/*/peak).

A short stretch is solved whole. A long one is first improved window by window, wherever it has its peak.
"""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from functools import reduce
from operator import or_

from declsched.analysis.flow import Flow
from declsched.analysis.peak import Interior, interiors
from declsched.engines.backend import Backend, within
from declsched.engines.facts import Facts
from declsched.ir.model import Function
from declsched.search.order import Order, out_of_sequence
from declsched.support.errors import InternalError, OutOfTime

_WINDOWS = (10, 20, 32)
_LONGEST_PROOF = 120  # the encoding grows with the square of a stretch
_SECONDS_FOR_A_WINDOW = 0.2


def lower_peaks(function: Function, flow: Flow, backend: Backend) -> tuple[Order, int]:
    """Also returns a lower bound on the sum of the peaks."""
    assert function.schedule is not None
    blocks = {block: each for block, each in interiors(function, flow).items() if each.is_in_order()}
    searches = [_Search(block, backend) for block in blocks.values()]
    for width in (*_WINDOWS, _LONGEST_PROOF):
        unproved = [search for search in searches if not search.is_proved]
        for done, search in enumerate(unproved):
            if width in _WINDOWS:
                search.improve(width, _SECONDS_FOR_A_WINDOW)
            else:
                search.improve(width, backend.deadline.seconds_left / (len(unproved) - done), whole_only=True)
    for search in searches:
        search.undo_without_gain()
    order, displaced = function.schedule.order.copy(), set[int]()
    for block, each in blocks.items():
        displaced.update(out_of_sequence(order[block], each.order))
        order[block] = each.order
    return Order(order, displaced), sum(search.bound for search in searches)


class _Search:
    def __init__(self, block: Interior, backend: Backend) -> None:
        self._block, self._backend = block, backend
        self._stretches, counts = list(block.stretches()), block.counts()
        self._given = block.order.copy(), max(counts)
        inner = {point for stretch in self._stretches for point in stretch[1:]}
        self.bound = max(count for point, count in enumerate(counts) if point not in inner)
        for stretch in self._stretches:
            if max(counts[stretch.start : stretch.stop]) > self.bound and backend.deadline.seconds_left > 0:
                self.bound = max(self.bound, _Window(block, stretch).least_peak())

    @property
    def is_proved(self) -> bool:
        return max(self._block.counts()) == self.bound

    def undo_without_gain(self) -> None:
        if max(self._block.counts()) == self._given[1]:
            self._block.order = self._given[0]

    def improve(self, width: int, seconds: float, whole_only: bool = False) -> None:
        """Goes on for as long as each point at the peak can be lowered."""
        while not self.is_proved and self._backend.deadline.seconds_left > 0:
            counts = self._block.counts()
            point = counts.index(max(counts))
            stretch = next(each for each in self._stretches if point in each[1:])
            if whole_only and len(stretch) > width:
                return
            starts = (point - stretch.start - width * share // 6 for share in (3, 1, 5))
            offsets = dict.fromkeys(max(min(start, len(stretch) - width), 0) for start in starts)
            if not any(
                self._lower(stretch, stretch[at : at + width], counts[point], seconds) for at in offsets
            ):
                return

    def _lower(self, stretch: range, positions: range, peak: int, seconds: float) -> bool:
        window, answer = _Window(self._block, positions), None
        least = max(window.least_peak(), self.bound)
        if least >= peak:
            return False
        with within(self._backend, seconds), suppress(OutOfTime):
            answer = self._backend.optimise(("peak",), window.facts(range(least + 1, peak + 1)))
            if answer is None:
                raise InternalError("the solver found no order, though it started from one")
        if answer is None:
            return False
        order, before = self._block.order, self._block.order.copy()
        for node, step in answer.atoms["runs"]:
            order[positions[step]] = node
        lowered = max(self._block.counts()[positions.start + 1 : positions.stop])
        if answer.proved and positions == stretch:
            self.bound = max(self.bound, min(lowered, peak))
        if lowered >= peak:
            order[:] = before
        return lowered < peak


class _Window:
    """Consecutive nodes of a stretch. What is live above and below them does not depend on their order."""

    def __init__(self, block: Interior, positions: range) -> None:
        self._members = members = block.order[positions.start : positions.stop]
        self._earlier, self._reads = block.earlier(members), block.reads
        self._through, self._outside, self._lasting = 0, set[int](), set[int]()
        for value, (first, last) in block.lives().items():
            if first <= positions.start and last >= positions.stop:
                self._through += 1
            elif first <= positions.start <= last:
                self._outside.add(value)
            elif first <= positions.stop <= last:
                self._lasting.add(value)
        # Sets of nodes as bit masks: each node with all that have to precede it, and with all that have to follow.
        self._bit = {node: 1 << at for at, node in enumerate(members)}
        self._above, self._below = self._bit.copy(), self._bit.copy()
        for node in members:
            self._above[node] = _union(
                [self._bit[node], *(self._above[each] for each in self._earlier[node])]
            )
        for node in reversed(members):
            for each in self._earlier[node]:
                self._below[each] |= self._below[node]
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
                exists if value in self._lasting else exists & _union([self._above[each] for each in readers])
            )
            while held:
                counts[held.bit_length() - 1] += 1
                held ^= 1 << held.bit_length() - 1
        return self._through + max(counts)

    def facts(self, peaks: range) -> Facts:
        facts, size = Facts(), len(self._members)
        for node in self._members:
            steps = range(self._above[node].bit_count() - 1, size - self._below[node].bit_count() + 1)
            facts.extend("may_run", [(node, step) for step in steps])
            facts.extend("before", [(each, node) for each in self._earlier[node]])
        facts.extend("reads", [(user, value) for value, users in self._readers.items() for user in users])
        for name, items in (("value", self._readers), ("outside", self._outside), ("lasting", self._lasting)):
            facts.extend(name, [(value,) for value in sorted(items)])
        facts.extend("gap", [(step,) for step in range(size - 1)])
        facts.extend("limit", [(peak - self._through,) for peak in peaks])
        return facts


def _union(masks: Sequence[int]) -> int:
    return reduce(or_, masks, 0)
