"""Models a schedule as V8 printed it, with the facts that rules/turbofan.lp compares it by."""

from __future__ import annotations

from collections import defaultdict

from declsched.formats.v8.graph import EXITS, HEADS, IN_START_BLOCK, SeaOfNodes, Vertex
from declsched.formats.v8.listing import Entry, ListedBlock, spell_entry
from declsched.ir.model import ENTRY, Block, Dialect, Function, Node, Ref, Role, Schedule
from declsched.support.errors import InputError

_CONTROL = HEADS | {*EXITS, "Branch", "Switch"}


class Scheduled:
    def __init__(self, name: str, graph: SeaOfNodes, listed: list[ListedBlock]) -> None:
        self.graph, self.listed = graph, listed
        self._facts: dict[str, list[tuple[Ref | int | str, ...]]] = defaultdict(list)
        self._block_at = {block.number: index for index, block in enumerate(listed)}
        if len(self._block_at) < len(listed):
            raise InputError("two blocks of this schedule have the same number")
        entries = {entry.id: entry for block in listed for entry in block.entries}
        has_exit = any(graph.live[id].op != "Terminate" for id in graph.live[graph.end].inputs)
        wanted = [
            *(id for id in graph.live if id != graph.end or has_exit),
            *(id for entry in entries.values() for id in entry.inputs),
        ]
        entries |= {id: self._unplaced(id) for id in wanted if id not in entries}
        self.entries = list(entries.values())
        self._index = {id: index for index, id in enumerate(entries)}
        schedule = Schedule(
            [[self._index[entry.id] for entry in block.entries] for block in listed], list(range(len(listed)))
        )
        self._homes = schedule.homes(len(entries))
        self._glued = graph.glued()
        blocks = [self._block(index, block) for index, block in enumerate(listed)]
        nodes = [self._node(index, entry) for index, entry in enumerate(self.entries)]
        dialect = frozenset({Dialect.TURBOFAN, Dialect.CONTIGUOUS_LOOPS})
        self.function = Function(name, blocks, nodes, schedule, dialect=dialect, facts=dict(self._facts))

    def _unplaced(self, id: int) -> Entry:
        vertex = self.graph.live.get(id)
        return spell_entry(vertex, None, False) if vertex else Entry(id, "Clone", "")

    def _blocks(self, numbers: list[int]) -> list[int]:
        for number in numbers:
            if number not in self._block_at:
                raise InputError(f"this schedule names B{number}, but has no such block")
        return [self._block_at[number] for number in numbers]

    def _block(self, index: int, listed: ListedBlock) -> Block:
        ref = Ref("block", index)
        self._facts["printed_predecessor"] += [
            (ref, Ref("block", pred)) for pred in self._blocks(listed.preds)
        ]
        self._facts["printed_position"].append((ref, index, listed.number))
        head = f"#{listed.entries[0].id}:{listed.entries[0].mnemonic}" if listed.entries else None
        return Block(f"B{listed.number}", tuple(self._blocks(listed.succs)), alias=head)

    def _node(self, index: int, entry: Entry) -> Node:
        graph, home = self.graph, self._homes[index]
        vertex = graph.live.get(entry.origin) if entry.origin is not None else None
        self._compare(index, entry, vertex)
        vertex = vertex or Vertex(entry.id, entry.mnemonic, "", "NoWrite", None)
        node, inputs = vertex.node(entry.id), [self._index[id] for id in entry.inputs]
        kinds = (vertex.kinds + ["value"] * len(inputs))[: len(inputs)]
        self._describe(index, vertex, list(zip(inputs, kinds, strict=True)))
        if home is None:
            return node
        preds = self._blocks(self.listed[home].preds)
        if vertex.op == "End":
            exits = (source for source in inputs if self.entries[source].mnemonic != "Terminate")
            node.pin, node.incoming = home, tuple((self._homes[source] or ENTRY, source) for source in exits)
        elif node.role is Role.PHI:
            node.pin = home
            if vertex.op in HEADS:  # an IfException also takes the call's effect
                inputs = [source for source, kind in zip(inputs, kinds, strict=True) if kind != "effect"]
            elif inputs:
                merge = inputs.pop()
                node.pin = home if self._homes[merge] is None else self._homes[merge]
                node.after, preds = (merge,), self._blocks(self.listed[node.pin or ENTRY].preds)
            # An input too many gets a block that is no predecessor, for the rules to find.
            node.incoming = tuple(zip([*preds, *[home] * len(inputs)], inputs, strict=False))
        else:
            self._place_ordinary(node, entry, vertex, list(zip(inputs, kinds, strict=True)), home)
        return node

    def _place_ordinary(
        self, node: Node, entry: Entry, vertex: Vertex, edges: list[tuple[int, str]], home: int
    ) -> None:
        if vertex.op == "Terminate" and edges:
            # V8 prints it among the phis, even ahead of the one that it uses.
            node.role, node.pin = Role.MARKER, self._homes[edges[-1][0]]
            edges = [(source, kind) for source, kind in edges if self._homes[source] != home]
        node.inputs = tuple(source for source, kind in edges if kind not in ("effect", "control"))
        node.after = tuple(source for source, kind in edges if kind in ("effect", "control"))
        node.glued_to = self._index.get(self._glued.get(entry.id, -1))
        if entry.is_terminator:
            node.role, node.pin = Role.TERMINATOR, home
        elif vertex.op in IN_START_BLOCK:
            node.pin = ENTRY

    def _compare(self, index: int, entry: Entry, vertex: Vertex | None) -> None:
        """A line that says just what the graph says needs no facts."""
        ref, facts = Ref("node", index), self._facts
        if vertex is None:
            facts["foreign"].append((ref,))
        elif (entry.id, entry.mnemonic, entry.inputs) != (vertex.id, vertex.mnemonic, vertex.inputs):
            if entry.id != vertex.id:
                facts["clone"].append((ref,))
            if vertex.is_pure:
                facts["pure"].append((ref,))
            origins = [self.entries[self._index[id]].origin for id in entry.inputs]
            parts: list[int | str] = [
                entry.mnemonic,
                *(-1 if origin is None else origin for origin in origins),
            ]
            facts["line_has"] += [(ref, at, part) for at, part in enumerate(parts)]
            parts = [vertex.mnemonic, *vertex.inputs]
            facts["graph_has"] += [(ref, at, part) for at, part in enumerate(parts)]

    def _describe(self, index: int, vertex: Vertex, edges: list[tuple[int, str]]) -> None:
        graph, ref, facts = self.graph, Ref("node", index), self._facts
        facts["control_input"] += [(ref, Ref("node", source)) for source, kind in edges if kind == "control"]
        facts["writes_after"] += [
            (ref, Ref("node", source)) for source, kind in edges if kind == "effect" and vertex.writes
        ]
        if vertex.op in _CONTROL or vertex.op in (*IN_START_BLOCK, "Terminate"):
            facts["opcode"].append((ref, vertex.op))
        if vertex.id in graph.connected and vertex.op != "Terminate":
            facts["connected"].append((ref,))
