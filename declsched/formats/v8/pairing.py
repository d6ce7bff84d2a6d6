"""A V8 schedule computes what its graph says, and rules/turbofan.lp holds it to that graph."""

from __future__ import annotations

from collections.abc import Hashable

from declsched.formats.document import Document
from declsched.formats.pairing import Pairing, unrelated
from declsched.formats.v8 import V8Document
from declsched.formats.v8.graph import SeaOfNodes, Vertex
from declsched.ir.model import Relation, Violation
from declsched.ir.semantics import Semantics, unknown
from declsched.ir.types import ANY


class V8Pairing(Pairing):
    def semantics_of_pair(self, old: int, new: int) -> tuple[Semantics, Semantics]:
        return _opaque(self.before, old), _opaque(self.after, new)

    def is_same(self, old: int, new: int) -> bool:
        return self.by_rules(old, new) is Relation.UNCHANGED

    def by_rules(self, old: int, new: int) -> Relation | Violation:
        assert isinstance(self.before, V8Document) and isinstance(self.after, V8Document)
        one, other = self.before._compilations[old], self.after._compilations[new]
        if cause := _difference(one.graph, other.graph):
            return unrelated(f"the two are schedules of different graphs: {cause}")
        listings = [side.pair.schedule and side.pair.schedule.data for side in (one, other)]
        return Relation.UNCHANGED if listings[0] == listings[1] else Relation.PROVED


def _opaque(document: Document, function: int) -> Semantics:
    nodes = document.functions[function].nodes
    return Semantics(
        [unknown(ANY, (), node.name) for node in nodes], obstacle="its graph says what it computes"
    )


def _described(vertex: Vertex) -> Hashable:
    return (vertex.op, vertex.title, vertex.properties, *vertex.inputs, *vertex.kinds)


def _difference(before: SeaOfNodes, after: SeaOfNodes) -> str | None:
    for id in sorted(before.live.keys() | after.live.keys()):
        one, other = before.live.get(id), after.live.get(id)
        if one is None or other is None:
            return f"#{id} is new" if one is None else f"#{id} is gone"
        if _described(one) != _described(other):
            return f"#{id} differs"
    return None
