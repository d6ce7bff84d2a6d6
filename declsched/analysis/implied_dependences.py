"""Dependences that may be added to a kernel without raising its optimum. They raise its bounds, and shorten proofs.

The first kind holds in every timing: an operation that has to follow another also has to wait for its write-back, or
for its unit. The second kind breaks symmetry. Of two operations of one cost, one is superior if it is ready no later
and is needed no later than the other. They can change places in any timing, so the superior one may be made to come
first (Heffernan and Wilken, 2005).
"""

from __future__ import annotations

from collections import defaultdict
from dataclasses import replace

from declsched.analysis.pipeline import Pipeline
from declsched.ir.machine import Dependence, Machine, OpCost

_NO_PATH = -1


def with_hazards(pipeline: Pipeline) -> Pipeline:
    """It has the same orders, and times them alike."""
    kernel, costs, added = pipeline.kernel, pipeline.costs, []
    for op in pipeline.ops:
        for source, latency in pipeline.inputs[op]:
            if (wait := _hazard(costs[source], costs[op], kernel.machine)) > latency:
                added.append(Dependence(source, op, wait))
    return _with(pipeline, added)


def _hazard(first: OpCost, second: OpCost, machine: Machine) -> int:
    """The least cycles from one issue to the other, whatever stands between them."""
    waits = [first.slots // machine.width, int(first.closes or second.opens)]
    if first.write_back and second.write_back:
        (_, last_write), (first_write, _) = first.write_back, second.write_back
        waits.append(last_write - first_write)
    for unit, busy in first.units:
        if machine.units[unit] == 1 and unit in dict(second.units):
            waits.append(busy)
    return max(waits)


def without_symmetry(pipeline: Pipeline) -> Pipeline:
    """It has fewer orders, and among them one of the best."""
    graph, added = _Graph(pipeline), []
    # To exchange operations that hold scarce registers could exceed them.
    holders = {op for live in pipeline.kernel.live_ranges for op in (live.definition, *live.uses)}
    peers: dict[OpCost, list[int]] = defaultdict(list)
    for op in pipeline.ops:
        graph.measure(op)
        if op in holders:
            continue
        for peer in peers[pipeline.costs[op]]:
            if peer not in graph.distances[op] and graph.is_superior(peer, op):
                graph.order(peer, op)
                added.append(Dependence(peer, op, None))
        peers[pipeline.costs[op]].append(op)
    return _with(pipeline, added)


def _with(pipeline: Pipeline, added: list[Dependence]) -> Pipeline:
    kernel = pipeline.kernel
    return Pipeline(replace(kernel, dependences=[*kernel.dependences, *added])) if added else pipeline


class _Graph:
    """The latencies into and out of each operation. A distance may be out of date, and is then too short."""

    def __init__(self, pipeline: Pipeline) -> None:
        self._inputs = {op: dict(pipeline.inputs[op]) for op in pipeline.ops}
        self._users: dict[int, dict[int, int]] = {op: {} for op in pipeline.ops}
        self.distances: dict[int, dict[int, int]] = {}  # to each operation, from each of its ancestors
        for op in pipeline.ops:
            self.measure(op)
            for source, latency in pipeline.inputs[op]:
                self._users[source][op] = latency
        # By the other operation and the trips. An operation that waits for itself does so wherever it stands.
        self._carried_in: dict[int, dict[tuple[int, int], int]] = defaultdict(dict)
        self._carried_out: dict[int, dict[tuple[int, int], int]] = defaultdict(dict)
        for source, user, wait, trips in pipeline.all_carried:
            if source != user:
                self._carried_in[user][source, trips] = self._carried_out[source][user, trips] = wait or 0

    def measure(self, op: int) -> None:
        longest = self.distances[op] = {}
        for source, latency in self._inputs[op].items():
            for ancestor, distance in (*self.distances[source].items(), (source, 0)):
                if distance + latency > longest.get(ancestor, _NO_PATH):
                    longest[ancestor] = distance + latency

    def order(self, first: int, second: int) -> None:
        self._inputs[second][first] = self._users[first][second] = 0
        self.measure(second)

    def is_superior(self, one: int, other: int) -> bool:
        """Whether `one` could take the slot of `other`, if that is earlier, and leave it its own."""
        for source, latency in self._inputs[one].items():
            if self.distances[other].get(source, _NO_PATH) < latency:
                return False
        for user, latency in self._users[other].items():
            if self.distances[user].get(one, _NO_PATH) < latency:
                return False
        is_ready = _asks_no_more(self._carried_in[one], self._carried_in[other])
        return is_ready and _asks_no_more(self._carried_out[other], self._carried_out[one])


def _asks_no_more(waits: dict[tuple[int, int], int], others: dict[tuple[int, int], int]) -> bool:
    return all(others.get(key, _NO_PATH) >= wait for key, wait in waits.items())
