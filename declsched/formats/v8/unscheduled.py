"""Models a graph as a problem with regions and no schedule."""

from __future__ import annotations

from declsched.analysis.regions.shape import FIXED, MalformedRegion, flow_of_all, owners
from declsched.formats.v8.control import Control
from declsched.formats.v8.graph import IN_START_BLOCK, PHIS, SeaOfNodes
from declsched.ir.model import ENTRY, Dialect, Effect, Function, Node, Role
from declsched.support.errors import InputError
from declsched.support.graphs import depth_first


class Unscheduled:
    """An allocation, from BeginRegion to FinishRegion, is one node, because nothing may interrupt it."""

    def __init__(self, name: str, graph: SeaOfNodes, deferred: set[int]) -> None:
        self.graph, self.control = graph, Control(graph, deferred)
        control, glued = self.control, graph.glued()
        inner = set(glued.values())
        ids = [
            id for id in graph.live if id not in inner and (id != graph.end or id in control.block_of_head)
        ]
        self.runs = [[id] for id in ids]  # for each node, what it stands for
        for run in self.runs:
            while run[0] in glued and len(run) <= len(glued):
                run.insert(0, glued[run[0]])
        self.node_of = {id: index for index, run in enumerate(self.runs) for id in run}
        if len(self.node_of) != sum(map(len, self.runs)) or not inner <= self.node_of.keys():
            raise InputError("the effect chain forks or loops between a BeginRegion and its FinishRegion")
        nodes = [self._node(index) for index in range(len(ids))]
        self.function = Function(
            name,
            control.blocks,
            nodes,
            dialect=frozenset({Dialect.CONTIGUOUS_LOOPS}),
            regions=control.regions,
        )
        try:
            self.owner = owners(self.function)
        except MalformedRegion as error:
            raise InputError(f"this graph's floating control is malformed: {error.cause}") from None
        self.flow = flow_of_all(self.function)
        self._tie_writes()

    def _node(self, index: int) -> Node:
        control, run = self.control, [self.graph.live[id] for id in self.runs[index]]
        vertex = run[-1]
        node = vertex.node()
        if vertex.id in control.block_of_head:
            node.pin = control.block_of_head[vertex.id]
            inputs = [id for id in self.graph.controls[vertex.id] if self.graph.live[id].op != "Terminate"]
            node.incoming = tuple(
                zip(control.preds[vertex.id], map(self.node_of.__getitem__, inputs), strict=True)
            )
            return node
        if vertex.op in PHIS:
            merge, values = vertex.inputs[-1] if vertex.inputs else -1, vertex.inputs[:-1]
            if len(control.preds.get(merge, ())) != len(values) or not values:
                raise InputError(f"{node.name} does not have one input for each of a Merge's or a Loop's")
            node.pin, node.after = control.block_of_head[merge], (self.node_of[merge],)
            node.incoming = tuple(
                zip(control.preds[merge], map(self.node_of.__getitem__, values), strict=True)
            )
            return node
        for at, member in enumerate(run):
            for id, kind in zip(member.inputs, member.kinds, strict=True):
                if id not in self.node_of or id in self.runs[index][:at]:
                    continue
                if kind in ("effect", "control"):
                    node.after += (self.node_of[id],)
                else:
                    node.inputs += (self.node_of[id],)
        node.cost = sum(member.node().cost for member in run)
        if vertex.id in control.terminators:
            node.role, node.pin = Role.TERMINATOR, control.terminators[vertex.id]
        elif vertex.op in IN_START_BLOCK:
            node.pin = ENTRY
        elif vertex.op == "Terminate":
            node.pin = control.block_of(vertex.id)
        return node

    def _tie_writes(self) -> None:
        """A write may be in the loops that its effect and control inputs are in, and in no other."""
        nodes = self.function.nodes
        exits = {region.exit: region.entry for region in self.function.regions}
        firsts = {node.pin: index for index, node in enumerate(nodes) if node.pin in exits.values()}
        # Past a region's exit, the chain goes on from what the region itself hangs on.
        ahead = [node.after if node.pin is None else () for node in nodes]
        for index, node in enumerate(nodes):
            if node.pin in exits:
                ahead[index] = self._before_region(node, firsts)
        anchor = [ENTRY] * len(nodes)
        for index in depth_first(ahead, range(len(nodes))).postorder:
            node = nodes[index]
            if node.pin is None or node.pin in exits:
                anchor[index] = self._deepest([anchor[earlier] for earlier in ahead[index]], node.pin)
            else:
                anchor[index] = self._deepest([node.pin], node.pin)
            vertices = (self.graph.live[id] for id in self.runs[index])
            if node.pin is None and any(vertex.writes and "effect" in vertex.kinds for vertex in vertices):
                node.effects, node.below = frozenset({Effect.WRITES}), anchor[index]

    def _deepest(self, blocks: list[int], pin: int | None) -> int:
        """A block of a region goes before the fixed blocks, unless `pin` is in that region itself."""
        own = FIXED if pin is None else self.owner[pin]
        inside = [block for block in blocks if self.owner[block] not in (FIXED, own)]
        fixed = [block for block in blocks if self.owner[block] == FIXED]
        return max(inside or fixed, key=self.flow.dominators.depth.__getitem__, default=ENTRY)

    def _before_region(self, node: Node, firsts: dict[int | None, int]) -> tuple[int, ...]:
        entry = self.function.regions[self.owner[node.pin or ENTRY]].entry
        hung_on = self.function.nodes[firsts[entry]].after if entry in firsts else ()
        chained = (value for _, value in node.incoming if isinstance(value, int) and node.op == "EffectPhi")
        return (*hung_on, *chained)
