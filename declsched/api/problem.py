"""One function of the problem format, built and questioned step by step.

It keeps the records of the JSON form. The first question reads them and works out the ranges. A later node that uses
only what exists is added to those ranges, and any other change has them worked out anew.
"""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from decimal import Decimal
from typing import TYPE_CHECKING

from declsched.analysis.flow import Flow
from declsched.formats.problem.records import VERSION, FunctionReader, Record, RecordError
from declsched.support.errors import InputError

if TYPE_CHECKING:
    from declsched.analysis.ranges import Ranges
    from declsched.search.where import Places


class Problem:
    """The arguments are the keys of the JSON format. Names may be used before they are added."""

    def __init__(self, name: str = "main", *, structured: bool = False) -> None:
        self._name, self._structured = name, structured
        self._blocks: dict[str, Record] = {}
        self._nodes: dict[str, Record] = {}
        self._regions: list[Record] = []
        # The analyses outlive each new node that only uses what is there already.
        self._open: tuple[FunctionReader, Ranges] | None = None

    def add_block(
        self,
        id: str,
        succs: Sequence[str] = (),
        *,
        weights: Sequence[float] | None = None,
        freq: float | None = None,
        merge: str | None = None,
        continue_target: str | None = None,
    ) -> None:
        """The first block is the entry."""
        if id in self._blocks:
            raise InputError(f"there is already a block '{id}'")
        self._blocks[id] = _record({"id": id, "freq": freq, "merge": merge, "continue": continue_target})
        self.set_successors(id, succs, weights=weights)

    def set_successors(
        self, block: str, succs: Sequence[str], *, weights: Sequence[float] | None = None
    ) -> None:
        self._block(block).pop("weights", None)
        self._block(block).update(_record({"succs": succs, "weights": weights}))
        self._open = None

    def add_region(self, entry: str, exit: str) -> None:
        self._regions.append({"entry": entry, "exit": exit})
        self._open = None

    def add_node(
        self,
        id: str,
        op: str = "",
        inputs: Sequence[str] = (),
        *,
        block: str | None = None,
        pin: str | None = None,
        below: str | None = None,
        after: Sequence[str] = (),
        effects: Sequence[str] = (),
        phi: Mapping[str, str] | None = None,
        cost: float = 1,
        terminator: bool = False,
        meaning: Mapping[str, Sequence[str] | bool] | None = None,
    ) -> None:
        """`block` puts it in the given schedule: at the end of that block, but ahead of a terminator."""
        if id in self._nodes:
            raise InputError(f"there is already a node '{id}'")
        keys = {
            "pin": pin,
            "below": below,
            "after": after,
            "effects": effects,
            "cost": cost,
            "terminator": terminator,
            "meaning": _record(dict(meaning)) if meaning else None,
        }
        record = _record(
            {"id": id, "op": op, "inputs": inputs, "phi": None if phi is None else dict(phi), **keys}
        )
        if block is not None:
            listed = self._block(block).setdefault("nodes", [])
            listed.insert(len(listed) - bool(listed and self._nodes[listed[-1]]["terminator"]), id)
        self._nodes[id] = record
        if self._open is not None:
            reader, ranges = self._open
            try:
                reader.add_node(_exact(record), block)
                ranges.add_last_node(None if block is None else reader.function.block_named(block))
            except RecordError:
                self._open = None  # it names something that is yet to come; the next question will tell

    def to_json(self) -> str:
        return json.dumps({"declsched": VERSION, "functions": [self._record()]})

    def _block(self, name: str) -> Record:
        if name not in self._blocks:
            raise InputError(f"there is no block '{name}'")
        return self._blocks[name]

    def _record(self) -> Record:
        parts = {
            "blocks": [*self._blocks.values()],
            "nodes": [*self._nodes.values()],
            "regions": self._regions,
        }
        return {"name": self._name, "structured": self._structured, **parts}

    def _where(self, node: str | None, expr: str | None, used_in: Sequence[str]) -> Places:
        # Every command imports this module, and `verify` needs no search.
        from declsched.analysis.ranges import Ranges
        from declsched.formats.problem.expressions import read_expression
        from declsched.search.where import Question, refuse_cycles

        if self._open is None or (node is not None and self._open[1].is_stale):
            try:
                reader = (
                    FunctionReader(
                        json.loads(json.dumps(self._record()), parse_float=Decimal, parse_constant=Decimal), 0
                    )
                    if self._open is None
                    else self._open[0]
                )
            except RecordError as error:
                raise InputError(error.cause) from None
            flow = Flow(reader.function) if self._open is None else self._open[1].flow
            ranges = Ranges(
                reader.function, flow, settles_unused=False, given=self._open and self._open[1].given
            )
            refuse_cycles(ranges)
            self._open = reader, ranges
        reader, ranges = self._open
        blocks = list(map(reader.function.block_named, used_in))
        if node is not None:
            return Question(ranges, reader.function.node_named(node), blocks).places()
        expression = read_expression(reader, expr or "", blocks)
        return Question(ranges, expression.node, blocks, is_free=expression.is_free).places()


def _record(keys: Record) -> Record:
    return {
        key: list(value) if isinstance(value, tuple | list) else value
        for key, value in keys.items()
        if value is not None
    }


def _exact(record: Record) -> Record:
    return {**record, "cost": Decimal(repr(record["cost"]))} if isinstance(record["cost"], float) else record
