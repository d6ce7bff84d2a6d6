"""Finds the blocks of a graph, and the smallest regions of its floating control.

A block begins at each Start, Merge, Loop, End and projection of a branch, as in V8's own scheduler. Control floats if
no chain of control inputs leads to it from End. A region is found from its last node: walk up that node's dominators
until the nodes in between have one entry and one exit.
"""

from __future__ import annotations

import re
from collections import defaultdict

from declsched.analysis.dominators import dominator_tree
from declsched.formats.v8.graph import EXITS, HEADS, IN_START_BLOCK, MERGES, PHIS, PROJECTIONS, SeaOfNodes
from declsched.ir.model import Block, Region
from declsched.support.errors import InputError
from declsched.support.graphs import depth_first, nearest

_HOT = 1000  # how many times as often as a deferred successor, which is all that a hint tells


class Control:
    """Each block begins at a head node. The exception is a region's entry, which goes by the node that ends it."""

    def __init__(self, graph: SeaOfNodes, deferred: set[int]) -> None:
        self._graph, live, self._controls = graph, graph.live, graph.controls
        heads = [
            id for id, vertex in live.items() if vertex.op in HEADS and (id != graph.end or self._exits())
        ]
        start = self._start(heads)
        self._projections: dict[int, list[int]] = defaultdict(list)  # the projections of each branch
        for id in sorted(
            (id for id in heads if live[id].op in PROJECTIONS), key=lambda id: PROJECTIONS.index(live[id].op)
        ):
            self._projections[self._control_input(id)].append(id)
        self._refuse_odd_shapes()
        bounds = self._find_regions(start, heads)
        self.block_of_head = {id: index for index, id in enumerate(dict.fromkeys([start, *heads]))}
        self.entry_of = {first: index for index, (first, _) in enumerate(bounds, len(heads))}
        self.blocks = [Block(f"#{id}:{live[id].op}") for id in self.block_of_head]
        self.blocks += [Block(f"#{first}:{live[first].op}") for first in self.entry_of]
        self.regions = [Region(self.entry_of[first], self.block_of_head[last]) for first, last in bounds]
        self._block_of: dict[int, int] = dict(self.block_of_head)
        self.preds = {id: self._predecessors(id) for id in self.block_of_head}
        self.terminators = {id: self.block_of(id) for id in [*self._projections, *self._exits()]}
        self.cold = {
            self.block_of_head[id]
            for id in heads
            if live[id].op in PROJECTIONS and (id in deferred or self._is_unlikely(id))
        }
        self._link()

    def _start(self, heads: list[int]) -> int:
        starts = [id for id in heads if self._graph.live[id].op == "Start"]
        if len(starts) != 1:
            raise InputError(f"this graph has {len(starts)} live Start nodes, and needs one")
        if starts[0] not in self._graph.connected:
            raise InputError("no chain of control inputs leads from this graph's End back to its Start")
        return starts[0]

    def _exits(self) -> list[int]:
        return [id for id in self._controls[self._graph.end] if self._graph.live[id].op != "Terminate"]

    def _refuse_odd_shapes(self) -> None:
        graph, live = self._graph, self._graph.live
        for id in graph.glued().values():
            if live[id].op in (*HEADS, *PHIS, *IN_START_BLOCK):
                raise InputError(
                    f"the effects before a FinishRegion lead to #{id}:{live[id].op}, not to a BeginRegion"
                )
        for id, vertex in live.items():
            if vertex.op in HEADS and vertex.inputs != self._controls[id]:
                raise InputError(f"#{id}:{vertex.op} has inputs that are not control inputs")
            if vertex.op not in (*MERGES, "End") and len(self._controls[id]) > (vertex.op != "Start"):
                raise InputError(f"#{id}:{vertex.op} has too many control inputs")
            found = [live[projection].op for projection in self._projections.get(id, ())]
            wanted = {
                "Branch": ["IfTrue", "IfFalse"],
                "Switch": ["IfValue"] * (len(found) - 1) + ["IfDefault"],
            }.get(
                vertex.op,
                ["IfSuccess", "IfException"] if found and vertex.op not in (*HEADS, *PHIS, *EXITS) else [],
            )
            if found != wanted:
                raise InputError(
                    f"#{id}:{vertex.op} leads to {', '.join(found) or 'nothing'}, not to {', '.join(wanted) or 'other nodes'}"
                )
            for source in vertex.inputs:
                is_final = live[source].op in (*EXITS, "Terminate", "End")
                if (
                    is_final != (id == graph.end)
                    or source == graph.end
                    or (
                        source in self._projections
                        and id not in self._projections[source]
                        and source in self._controls[id]
                    )
                ):
                    raise InputError(f"#{source}:{live[source].op} cannot be an input of #{id}:{vertex.op}")

    def _control_input(self, id: int) -> int:
        if not self._controls[id]:
            raise InputError(
                f"#{id}:{self._graph.live[id].op} lies on the control flow, but has no control input"
            )
        return self._controls[id][0]

    def block_of(self, id: int) -> int:
        """The block that a node of the control flow runs in."""
        passed: dict[int, None] = {}
        while id not in self._block_of and id not in self.entry_of:
            if id in passed:
                raise InputError(f"the control input of #{id} leads back to itself with no Loop between")
            passed[id] = None
            id = self._control_input(id)
        block = self._block_of.get(id, self.entry_of.get(id, 0))
        self._block_of.update(dict.fromkeys(passed, block))
        return block

    def _predecessors(self, head: int) -> list[int]:
        inputs = self._exits() if head == self._graph.end else self._controls[head]
        blocks = [self.block_of(id) for id in inputs]
        return [self.entry_of[head], *blocks[1:]] if head in self.entry_of else blocks

    def _link(self) -> None:
        ended_by = {block: id for id, block in self.terminators.items()}
        succs: dict[int, list[int]] = defaultdict(list)
        for head, preds in self.preds.items():
            for pred in preds:
                succs[pred].append(head)
        last = {self.block_of_head.get(self._graph.end), *(region.exit for region in self.regions)}
        for block in sorted(set(range(len(self.blocks))) - succs.keys() - last):
            raise InputError(f"control stops after {self.blocks[block].name} without reaching End")
        for block, heads in succs.items():
            end = ended_by.get(block)
            wanted = self._projections.get(end, [self._graph.end]) if end is not None else heads[:1]
            if sorted(heads) != sorted(wanted) or len(ended_by) < len(self.terminators):
                raise InputError(f"control forks after {self.blocks[block].name} without a branch")
            targets = self.blocks[block].succs = tuple(self.block_of_head[head] for head in wanted)
            if not self.cold.isdisjoint(targets):
                self.blocks[block].weights = tuple(1 if target in self.cold else _HOT for target in targets)

    def _is_unlikely(self, projection: int) -> bool:
        vertex = self._graph.live[projection]
        if vertex.op in ("IfTrue", "IfFalse"):
            branch = self._graph.live[self._control_input(projection)]
            return ("False" if vertex.op == "IfTrue" else "True") in re.findall(r"\w+", branch.title)
        return vertex.op == "IfException" or "False" in re.findall(r"\w+", vertex.title)

    def _find_regions(self, start: int, heads: list[int]) -> list[tuple[int, int]]:
        """The first and the last control node of each."""
        graph = self._graph
        floating = [id for id in heads if id not in graph.connected]
        postorder, above = self._dominators(start, floating)
        bounds, taken = [], set[int]()
        for last in postorder:
            if last in graph.connected or last in taken or graph.live[last].op not in ("Merge", *PROJECTIONS):
                continue
            first = above[last]
            while first not in graph.connected:
                members = self._between(first, last)
                if self._is_closed(members, first, last):
                    bounds.append((first, last))
                    taken |= members
                    break
                first = above[first]
        for id in sorted(set(floating) - taken):
            raise InputError(
                f"#{id}:{graph.live[id].op} floats, but lies in no region with one entry and one exit"
            )
        return bounds[::-1]

    def _dominators(self, start: int, floating: list[int]) -> tuple[list[int], dict[int, int]]:
        """The control nodes that lead to floating ones, in postorder, and the immediate dominator of each."""
        ids = [start, *(id for id, _ in nearest(self._controls.__getitem__, floating) if id != start)]
        number, succs = {id: index for index, id in enumerate(ids)}, [list[int]() for _ in ids]
        for id in ids:
            for source in self._controls[id]:
                succs[number[source]].append(number[id])
        parent = dominator_tree(succs, 0).parent
        above = {id: ids[parent[number[id]]] for id in ids if parent[number[id]] >= 0}
        return [ids[index] for index in depth_first(succs, [0]).postorder], above

    def _between(self, first: int, last: int) -> set[int]:
        # A loop's first input comes from outside, and the others are its back edges.
        return {id for id, _ in nearest(lambda id: self._controls[id][id == first :], [last])}

    def _is_closed(self, members: set[int], first: int, last: int) -> bool:
        begins = first in self._projections or self._graph.live[first].op == "Loop"
        goes_on = any(last in self._controls[id] for id in members)
        is_entered_once = members.isdisjoint(self._controls[first][:1]) and members.isdisjoint(
            self._graph.connected
        )
        return (
            begins
            and is_entered_once
            and not goes_on
            and all(members.issuperset(self._projections.get(id, ())) for id in members)
        )
