"""A sea-of-nodes graph, as a trace lists it."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from typing import Any

from declsched.ir.model import Node, Role
from declsched.support.errors import InputError
from declsched.support.graphs import nearest

PHIS = ("Phi", "EffectPhi")
MERGES = ("Merge", "Loop")
# In the order of a block's successors.
PROJECTIONS = ("IfTrue", "IfFalse", "IfValue", "IfDefault", "IfSuccess", "IfException")
HEADS = frozenset({"Start", "End", *MERGES, *PROJECTIONS})
EXITS = ("Return", "Throw", "Deoptimize", "TailCall")
IN_START_BLOCK = ("Parameter", "OsrValue")
_PURE = ("Idempotent", "NoRead", "NoWrite", "NoThrow", "NoDeopt")
# These give no machine instruction.
_COSTLESS = HEADS | {
    *IN_START_BLOCK,
    *("EffectPhi", "Terminate", "BeginRegion", "FinishRegion", "Checkpoint"),
    *("FrameState", "StateValues", "TypedStateValues", "ObjectState", "TypedObjectState", "ObjectId"),
}


@dataclass(slots=True)
class Vertex:
    id: int
    op: str
    title: str
    properties: str
    type: str | None
    inputs: list[int] = field(default_factory=list)
    kinds: list[str] = field(default_factory=list)

    @property
    def mnemonic(self) -> str:
        """What a schedule prints, which is not always the opcode."""
        return re.split(r"\W", self.title, maxsplit=1)[0]

    @property
    def is_pure(self) -> bool:
        return all(word in self.properties for word in _PURE)

    @property
    def may_be_cloned(self) -> bool:
        """V8 finds a result of an operation by its one Projection, so that has no clones."""
        return self.is_pure and self.op != "Projection" and "effect" not in self.kinds

    @property
    def writes(self) -> bool:
        return "NoWrite" not in self.properties and self.op not in PHIS

    def of_kind(self, kind: str) -> list[int]:
        return [source for source, own in zip(self.inputs, self.kinds, strict=True) if own == kind]

    def node(self, id: int | None = None) -> Node:
        """Block heads count as phis: each takes its inputs at the ends of its block's predecessors."""
        role = Role.PHI if self.op in HEADS or self.op in PHIS else Role.ORDINARY
        name, cost = f"#{self.id if id is None else id}:{self.op}", int(self.op not in _COSTLESS)
        _, bracket, rest = self.title.partition("[")
        return Node(
            name, self.op, role, cost=cost, is_single=not self.may_be_cloned, parameters=bracket + rest
        )


class SeaOfNodes:
    """Only what End reaches is kept: the rest is dead, and is never scheduled."""

    def __init__(self, data: Any) -> None:
        try:
            everything = {
                record["id"]: Vertex(
                    int(record["id"]),
                    str(record["opcode"]),
                    str(record.get("title", record.get("label", record["opcode"]))),
                    str(record.get("properties", "NoWrite")),
                    record.get("type"),
                )
                for record in data["nodes"]
            }
            for edge in sorted(data["edges"], key=lambda edge: edge["index"]):
                if edge["source"] not in everything or edge["target"] not in everything:
                    raise InputError(
                        f"an edge joins #{edge['source']} and #{edge['target']}, but the graph lacks one of them"
                    )
                everything[edge["target"]].inputs.append(edge["source"])
                everything[edge["target"]].kinds.append(edge["type"])
            ends = [
                record["id"]
                for record in data["nodes"]
                if record["opcode"] == "End" and record.get("live", True)
            ]
        except (KeyError, TypeError, ValueError, AttributeError, OverflowError) as error:
            raise InputError(
                f"this graph is not as V8 writes one ({type(error).__name__}: {error})"
            ) from None
        if len(everything) < len(data["nodes"]) or any(type(id) is not int for id in everything):
            raise InputError("the ids of this graph's nodes are not distinct whole numbers")
        if len(ends) != 1:
            raise InputError(f"this graph has {len(ends)} live End nodes, and needs one")
        self.end: int = ends[0]
        self.everything: dict[int, Vertex] = everything
        self.live = {
            id: everything[id]
            for id in sorted(id for id, _ in nearest(lambda id: everything[id].inputs, ends))
        }
        self.controls = {id: vertex.of_kind("control") for id, vertex in self.live.items()}
        self.connected = {id for id, _ in nearest(self.controls.__getitem__, ends)}

    def glued(self) -> dict[int, int]:
        """Each node of an allocation, from after BeginRegion to FinishRegion, with the one before it."""
        before: dict[int, int] = {}
        for vertex in (vertex for vertex in self.live.values() if vertex.op == "FinishRegion"):
            while (
                vertex.op != "BeginRegion"
                and vertex.id not in before
                and len(effects := vertex.of_kind("effect")) == 1
            ):
                before[vertex.id], vertex = effects[0], self.live[effects[0]]
        return before
