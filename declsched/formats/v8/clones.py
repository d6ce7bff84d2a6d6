"""Copies of pure nodes: those that V8 made, as nodes of the graph's model, and ours, as lines of a schedule."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import count

from declsched.formats.v8.graph import Vertex
from declsched.formats.v8.listing import Entry, respelled
from declsched.formats.v8.scheduled import Scheduled
from declsched.formats.v8.unscheduled import Unscheduled
from declsched.ir.model import Function, Node, Role


def with_clones(unscheduled: Unscheduled, scheduled: Scheduled) -> tuple[Function, dict[int, int]]:
    """The graph's function with the schedule's sound clones added, and the node that each id's line stands for."""
    live, nodes = unscheduled.graph.live, unscheduled.function.nodes.copy()
    node_of = {run[-1]: node for node, run in enumerate(unscheduled.runs)}
    lines = {entry.id: entry for entry in scheduled.entries if entry.text}
    pending = [(id, id, unscheduled.node_of[id]) for id in lines if id in unscheduled.node_of]
    while pending and "clone" in scheduled.function.facts:
        id, origin, user = pending.pop()
        for at, (taken, wanted) in enumerate(zip(lines[id].inputs, live[origin].inputs, strict=False)):
            if taken == wanted or taken not in lines or lines[taken].origin != wanted:
                continue
            source = node_of.get(wanted)
            if source is None or nodes[source].is_single or nodes[source].pin is not None:
                continue
            if taken not in node_of:
                node_of[taken], original = len(nodes), unscheduled.function.nodes[source]
                nodes.append(replace(original, name=f"#{taken}:{original.op}", origin=source))
                pending.append((taken, wanted, node_of[taken]))
            nodes[user] = _taking(nodes[user], at, source, node_of[taken])
    return replace(unscheduled.function, nodes=nodes), node_of


def _taking(user: Node, position: int, source: int, copy: int) -> Node:
    """A phi may take another copy on each way in."""
    incoming = (
        (pred, copy if (at, value) == (position, source) else value)
        for at, (pred, value) in enumerate(user.incoming)
    )
    inputs = (copy if value == source else value for value in user.inputs)
    return replace(user, inputs=tuple(inputs), incoming=tuple(incoming))


class _Ids:
    """For each node of a result, its id in the schedule's text. A clone that V8 made keeps V8's."""

    def __init__(self, result: Function, read: Function, ids: Sequence[int], taken: Iterable[int]) -> None:
        self._result, self._read = result, read
        self.ids, self.roots, used = list(ids), list(range(len(ids))), set(taken)
        copies = result.nodes[len(ids) :]
        named = [int(node.name[1:].partition(":")[0]) for node in copies]
        fresh = count(max([*used, *named]) + 1)
        for node, id in zip(copies, named, strict=True):
            assert node.origin is not None
            self.roots.append(self.roots[node.origin])
            self.ids.append(next(fresh) if id in used else id)
            used.add(self.ids[-1])

    def inputs(self, node: int, inputs: list[int]) -> list[int]:
        """The inputs of one of the node's lines, with each copy in place of its original."""
        new, old = self._result.nodes[node], self._read.nodes[self.roots[node]]
        if new.role is Role.PHI and new.op == "Phi":
            values = [self.ids[value] for _, value in new.incoming if isinstance(value, int)]
            return [*values, *inputs[len(values) :]]
        renamed = {self.ids[one]: self.ids[other] for one, other in zip(old.inputs, new.inputs, strict=True)}
        return [renamed.get(id, id) for id in inputs]


def vertices(result: Function, unscheduled: Unscheduled) -> list[list[tuple[int, Vertex]]]:
    """For each node of a schedule of the graph, what it stands for, each with the id that the graph has for it."""
    graph, runs = unscheduled.graph, unscheduled.runs
    ids = _Ids(result, unscheduled.function, [run[-1] for run in runs], graph.everything)
    listed = []
    for node, root in enumerate(ids.roots):
        own = [graph.live[id] for id in runs[root]]
        names = [*runs[root][:-1], ids.ids[node]]
        listed.append(
            [
                (vertex.id, replace(vertex, id=id, inputs=ids.inputs(node, vertex.inputs)))
                for vertex, id in zip(own, names, strict=True)
            ]
        )
    return listed


def entries(result: Function, given: Scheduled) -> list[Entry]:
    """For each node of a schedule that was made from the given one, its line."""
    read = [entry.id for entry in given.entries]
    ids = _Ids(result, given.function, read, [*read, *given.graph.everything])
    return [
        respelled(given.entries[root], ids.ids[node], ids.inputs(node, given.entries[root].inputs))
        for node, root in enumerate(ids.roots)
    ]
