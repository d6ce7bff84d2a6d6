"""Cuts nodes, blocks and functions out of a problem. What is left keeps its text, and the keys of other compilers."""

from __future__ import annotations

from collections.abc import Collection, Hashable, Mapping
from dataclasses import replace

from declsched.formats.problem import json_form, sched_form
from declsched.formats.problem.document import ProblemDocument
from declsched.formats.reduce import ReductionWriter
from declsched.ir.cut import Cut, Value
from declsched.ir.editor import compact
from declsched.ir.model import ENTRY, Block, Function, Node, Role, Schedule


class ProblemReductionWriter(ReductionWriter):
    def __init__(self, document: ProblemDocument) -> None:
        self._document = document

    def type_of(self, function: int, node: int) -> Hashable:
        return "any"

    def has_constants(self, function: int, node: int) -> bool:
        return True

    def write(self, cuts: Mapping[int, Cut]) -> bytes:
        functions = self._document.functions
        results = {index: _Rest(functions[index], cut).function() for index, cut in cuts.items()}
        if self._document.format == "sched" and any(result.regions for result in results.values()):
            # Its writer patches the lines of a result, and a result has no regions.
            return sched_form.dump(
                [results.get(index, given) for index, given in enumerate(functions)]
            ).encode()
        return self._document.write(results)

    def spares(self) -> list[Hashable]:
        count = len(self._document.functions)
        return list(range(count if count > 1 else 0))

    def without(self, spares: Collection[Hashable]) -> bytes:
        dump = json_form.dump if self._document.format == "json" else sched_form.dump
        kept = [function for index, function in enumerate(self._document.functions) if index not in spares]
        return dump(kept).encode()


class _Rest:
    def __init__(self, given: Function, cut: Cut) -> None:
        self._given, self._cut = given, cut
        self._blocks = set(cut.layout)
        self._homes = {node: block for block in cut.layout for node in cut.order[block]}
        # The format has no constants. A node that opens the entry and needs nothing is as good.
        self._leaf: int | None = None
        if cut.order[ENTRY]:
            first = given.nodes[cut.order[ENTRY][0]]
            if first.role is Role.ORDINARY and not (first.inputs or first.after or first.effects):
                self._leaf = cut.order[ENTRY][0]

    def function(self) -> Function:
        given, cut = self._given, self._cut
        rest = replace(given, blocks=given.blocks.copy(), nodes=given.nodes.copy())
        rest.merges, rest.regions = cut.merges, cut.regions
        rest.schedule = given.schedule and Schedule(cut.order, cut.layout)
        remaining = [node for node in range(len(given.nodes)) if node not in cut.gone]
        for block in cut.layout:
            rest.blocks[block] = self._block(block)
        for node in remaining:
            rest.nodes[node] = self._node(node)
        return compact(rest, cut.layout, remaining).function

    def _block(self, index: int) -> Block:
        ending, successors = self._given.blocks[self._cut.endings[index]], self._cut.successors[index]
        weights = ending.weights if len(successors) > 1 else None
        selections = (merge.header for merge in self._cut.merges if not merge.continue_target)
        return replace(
            self._given.blocks[index],
            succs=tuple(successor.target for successor in successors),
            weights=weights and tuple(weights[successor.position] for successor in successors),
            switch=ending.switch and (len(successors) > 1 or index in selections),
        )

    def _value(self, value: Value) -> int | None:
        return value if isinstance(value, int) else self._leaf

    def _node(self, index: int) -> Node:
        node, cut = replace(self._given.nodes[index]), self._cut
        inputs = (self._value(cut.gone.get(value, value)) for value in node.inputs)
        node.inputs = tuple(value for value in inputs if value is not None)
        incoming = ((pred, self._value(value)) for pred, value in cut.incoming.get(index, {}).items())
        node.incoming = tuple((pred, "any" if value is None else value) for pred, value in incoming)
        if node.pin is not None:
            node.pin = self._homes[index]
        if node.below is not None:
            heir = cut.heirs.get(node.below, node.below)
            node.below = heir if heir in self._blocks else cut.layout[ENTRY]
        return node
