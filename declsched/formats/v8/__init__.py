"""The JSON that V8's TurboFan writes under --trace-turbo. Each graph with its schedule is one function.

A compilation has up to two models. `unscheduled.py` makes the graph a problem with floating control, for `solve`.
`scheduled.py` takes the schedule as V8 printed it, for `verify`. `bridge.py` leads from either to the other.
"""

from __future__ import annotations

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from declsched.formats.document import LEFT_OUT, Document, Expression, ForeignName
from declsched.formats.v8 import bridge, listing
from declsched.formats.v8.graph import SeaOfNodes
from declsched.formats.v8.scheduled import Scheduled
from declsched.formats.v8.trace import GraphAndSchedule, Trace
from declsched.formats.v8.unscheduled import Unscheduled
from declsched.ir.model import Dialect, Floating, Function, Node, Ref, Schedule, Violation
from declsched.support.errors import InputError
from declsched.support.text import Place, Source, clipped


@dataclass(frozen=True, slots=True)
class _Compilation:
    pair: GraphAndSchedule
    graph: SeaOfNodes
    function: Function
    scheduled: Scheduled | None
    unscheduled: Unscheduled | None


class V8Document(Document):
    format = "v8"

    def __init__(self, source: Source, phase: str | None) -> None:
        self._source, self._trace = source, Trace(source, phase)
        if not self._trace.pairs:
            raise source.error(self._why_empty(phase), self._trace.damage or 0)
        self._compilations = [self._read(pair) for pair in self._trace.pairs]
        self.functions = [compilation.function for compilation in self._compilations]

    def _why_empty(self, phase: str | None) -> str:
        if self._trace.names:
            return f"there is no phase '{phase}' with a graph or a schedule; there are {', '.join(self._trace.names)}"
        if self._trace.damage is not None:
            return "this trace is cut short or damaged before its first complete graph"
        return "this trace has no sea-of-nodes graph; code that only Turboshaft compiles, as WebAssembly in Node 24, has none"

    def _read(self, pair: GraphAndSchedule) -> _Compilation:
        name, phase = self._trace.function, pair.graph  # the phase being read, which an error names
        if len(self._trace.pairs) > 1:
            name = f"{name} [{(pair.schedule or pair.graph).name}]"
        try:
            graph = SeaOfNodes(phase.data)
            phase = pair.schedule or phase
            scheduled = Scheduled(name, graph, listing.parse(phase.data, graph)) if pair.schedule else None
            deferred = (
                {block.entries[0].id for block in scheduled.listed if block.is_deferred and block.entries}
                if scheduled
                else set()
            )
            unscheduled = _unscheduled(name, graph, deferred, is_needed=scheduled is None)
        except InputError as error:
            raise self._source.error(f"phase '{clipped(phase.name)}': {error.cause}", phase.start) from None
        if scheduled and unscheduled:
            bridge.relate(scheduled, unscheduled)
        function = scheduled.function if scheduled else _without_schedule(unscheduled)
        function.aliases = (self._trace.function,)
        return _Compilation(pair, graph, function, scheduled, unscheduled)

    def warnings(self, function: int) -> list[Violation]:
        if function > 0 or self._trace.damage is None:  # the first function reports it for all
            return []
        what = "cut short" if self._trace.cut_at is not None else "not valid JSON, as V8 leaves some"
        return [
            Violation(
                "damaged-trace",
                f"this trace is {what}; its complete phases were used",
                Ref("line", self._trace.damage),
                kind=LEFT_OUT if self._trace.has_lost_phases else "",
            )
        ]

    def locate(self, function: int, ref: Ref) -> Place | None:
        """A whole schedule stands on one line of the file, so the excerpt is the line within it."""
        compilation = self._compilations[function]
        if ref.kind == "line":
            return Place(self._source.line_of(ref.number), "")
        line, excerpt = self._source.line_of((compilation.pair.schedule or compilation.pair.graph).start), ""
        if compilation.scheduled and ref.kind != "function":
            texts = compilation.scheduled.entries if ref.kind == "node" else compilation.scheduled.listed
            excerpt = texts[ref.number].text if ref.number < len(texts) else ""
        return Place(line, clipped(excerpt.strip()))

    def lines(self) -> list[str]:
        schedules = [str(pair.schedule.data) for pair in self._trace.pairs if pair.schedule]
        return [line for schedule in schedules for line in schedule.splitlines()]

    def _listing(self, function: int, result: Function) -> str:
        compilation = self._compilations[function]
        if compilation.scheduled and Dialect.TURBOFAN in result.dialect:
            blocks = bridge.from_schedule(result, compilation.scheduled)
        else:
            assert compilation.unscheduled is not None
            blocks = bridge.from_graph(result, compilation.unscheduled, compilation.scheduled)
        return "".join(
            listing.spell(
                blocks, with_ids=not compilation.scheduled or compilation.scheduled.listed[0].has_id
            )
        )

    def expression(self, function: int, text: str, used_in: Sequence[int]) -> Expression:
        """As a schedule spells a node: `Int32Add(12, 13)`."""
        listed, inputs = re.search(r"\(([^()]*)\)\s*$", text), []
        if listed is None:
            raise InputError("expected an operator and its inputs, such as 'Int32Add(12, 13)'", 1, 1)
        for found in re.finditer(r"[^\s,]+", listed[1]):
            if not (nodes := self.functions[function].nodes_named(found[0])):
                raise ForeignName(f"there is no node {found[0]}", 1, listed.start(1) + found.start() + 1)
            inputs.append(nodes[0])
        return Expression(text, Node("the expression", inputs=tuple(inputs)), True, (), tuple(used_in))

    def insert(self, function: int, expression: Expression, block: int) -> bytes:
        raise InputError(
            "a trace cannot take a new node: nothing would use it, and V8 schedules only live nodes"
        )

    def as_written(self, results: Mapping[int, Function]) -> list[Function]:
        graphs = {index: self._compilations[index].graph for index in results}
        listings = {
            index: listing.parse(self._listing(index, results[index]), graphs[index]) for index in results
        }
        return [Scheduled(results[index].name, graphs[index], listings[index]).function for index in results]

    def write(self, results: Mapping[int, Function]) -> bytes:
        text, parts, done = self._source.text, [], 0
        for index in sorted(results):
            graph, old = self._compilations[index].pair.graph, self._compilations[index].pair.schedule
            phase = {
                "name": old.name if old else "schedule",
                "type": "schedule",
                "data": self._listing(index, results[index]),
            }
            parts += [
                text[done : old.start] if old else text[done : graph.end] + ",",
                json.dumps(phase, separators=(",", ":")),
            ]
            done = (old or graph).end
        # The stump of a last phase would keep every viewer from opening the result.
        ending = (
            text[done : self._trace.cut_at] + "]}\n"
            if results and self._trace.cut_at is not None
            else text[done:]
        )
        return self._source.encode("".join(parts) + ending)


def _unscheduled(name: str, graph: SeaOfNodes, deferred: set[int], is_needed: bool) -> Unscheduled | None:
    """A schedule can be checked even where the graph's control flow cannot be modelled."""
    try:
        return Unscheduled(name, graph, deferred)
    except InputError:
        if is_needed:
            raise
        return None


def _without_schedule(unscheduled: Unscheduled | None) -> Function:
    assert unscheduled is not None
    function = unscheduled.function
    function.floating = Floating(replace(function), Schedule([], []), None)
    return function
