"""The pipeline of a block as a chart: a row for each cycle, and a column for each issue slot.

This file lays the cells out and words them. chart_svg.py draws them, and picture.py lists them as text for DOT.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from declsched.analysis.flow import Flow
from declsched.analysis.kernels import kernel_of
from declsched.analysis.pipeline import Pipeline
from declsched.analysis.slot_ranges import strongest_limit
from declsched.analysis.stalls import Stall, StallCause, stalls
from declsched.ir.machine import Machine, Timings
from declsched.ir.model import Function
from declsched.report.panels import spelled
from declsched.report.terminal import counted, spell_limit
from declsched.support.text import unique_names

_MOST_EQUAL_ROWS = 12  # more cycles of one stall share a row
CAUSES = {
    StallCause.VALUE: "a value",
    StallCause.UNIT: "a unit",
    StallCause.WRITE_BACK: "write-back",
    StallCause.GROUPING: "issue rules",
    StallCause.ROUNDING: "rounding",
    StallCause.DRAIN: "the last result",
}


class ChartCell(NamedTuple):
    text: str
    slots: int
    stall: StallCause | None = None
    units: str | None = None  # None unless a node of this trip issues here
    is_limiting: bool = False  # it is on the chain, or holds the unit, that limits the block


class ChartRow(NamedTuple):
    cycles: str
    cells: list[ChartCell]


class Chart(NamedTuple):
    title: str
    notes: list[str]
    width: int
    rows: list[ChartRow]


def charts_of(function: Function, machine: Machine, solved: Timings | None = None) -> dict[str, Chart]:
    """By block, for those in which something issues. The schedule has to be valid."""
    assert function.schedule is not None
    blocks, reachable = unique_names(block.name for block in function.blocks), set(Flow(function).rpo)
    names = unique_names(node.name for node in function.nodes)
    if function.kernels:  # machine instructions have no names
        names = [node.op for node in function.nodes]
    charts = {}
    for block in function.schedule.layout:
        if block in reachable and (pipeline := Pipeline(kernel_of(function, block, machine))).ops:
            bound = solved[blocks[block]].bound if solved and blocks[block] in solved else None
            charts[blocks[block]] = _Charter(function, block, pipeline, names).chart(blocks[block], bound)
    return charts


def side_by_side(before: dict[str, Chart], after: dict[str, Chart]) -> list[list[Chart]]:
    pairs = []
    for block in dict.fromkeys([*after, *before]):
        versions = (("before", before.get(block)), ("after", after.get(block)))
        pairs.append([chart._replace(title=f"{when}: {chart.title}") for when, chart in versions if chart])
    return pairs


class _Charter:
    def __init__(self, function: Function, block: int, pipeline: Pipeline, names: list[str]) -> None:
        assert function.schedule is not None
        self._function, self._pipeline, self._kernel = function, pipeline, pipeline.kernel
        self._names = [names[node] for node in self._kernel.nodes]
        self._timing = pipeline.timing(pipeline.issuing(self._kernel.ops_of(function.schedule.order[block])))
        self._limit, self._stalls = strongest_limit(pipeline), list(stalls(pipeline, self._timing))
        self._chain = set(self._limit.chain)

    def chart(self, block: str, bound: int | None) -> Chart:
        timing = self._timing
        title = f"block {block}, {counted(timing.cycles, 'cycle')}"
        if self._kernel.is_loop:
            title += (
                " a trip" if timing.exact == timing.cycles else f" a trip ({float(timing.exact):.4g} exactly)"
            )
        if bound is not None:
            title += (
                ", proved best" if bound >= timing.cycles else f", and no order takes fewer than {bound:,}"
            )
        notes = [f"limit: {spell_limit(self._limit, [self._names[op] for op in self._limit.chain])}"]
        lost = Counter[StallCause]()
        for stall in self._stalls:
            lost[stall.cause] += len(stall.slots)
        causes = ", ".join(f"{count:,} for {CAUSES[cause]}" for cause, count in lost.most_common())
        notes.append(f"empty slots: {causes or 'none'}")
        return Chart(title, notes, self._pipeline.width, list(self._rows()))

    def _spans(self) -> list[tuple[int, ChartCell]]:
        """Each cell with its first slot. They fill whole cycles, and one may run on through several."""
        spans = []
        for op, slot in self._timing.slots.items():
            cost = self._kernel.costs[op]
            units = " ".join(
                unit if busy == 1 else f"{unit}\N{MULTIPLICATION SIGN}{busy}" for unit, busy in cost.units
            )
            is_limiting = op in self._chain or self._limit.unit in dict(cost.units)
            text = spelled(self._function, self._kernel.nodes[op])
            spans.append((slot, ChartCell(text, cost.slots, None, units, is_limiting)))
        for stall in self._stalls:
            spans.append((stall.slots.start, ChartCell(self._why(stall), len(stall.slots), stall.cause)))
        spans.sort(key=lambda span: span[0])
        (first, _), (last, cell) = spans[0], spans[-1]
        if first:
            spans.insert(0, (0, ChartCell("(the trip before)", first)))
        if rest := -(last + cell.slots) % self._pipeline.width:
            spans.append(
                (last + cell.slots, ChartCell("(the next trip)" if self._kernel.is_loop else "", rest))
            )
        return spans

    def _why(self, stall: Stall) -> str:
        source = ""
        if stall.source is not None:
            when = f"cycle {self._timing.slots[stall.source] // self._pipeline.width}"
            if stall.distance:
                when = "the last trip" if stall.distance == 1 else f"{stall.distance} trips ago"
            source = f"{self._names[stall.source]} of {when}"
        return {
            StallCause.VALUE: f"waits for {source}",
            StallCause.UNIT: f"waits for the unit {stall.unit}",
            StallCause.WRITE_BACK: f"write-back behind {source}",
            StallCause.GROUPING: "may not share the cycle",
            StallCause.ROUNDING: "the period is rounded up",
            StallCause.DRAIN: f"ends with {source}",
        }[stall.cause]

    def _rows(self) -> Iterator[ChartRow]:
        width, cells = self._pipeline.width, []
        for slot, cell in self._spans():
            end = slot + cell.slots
            while slot < end:
                cycle, offset = divmod(slot, width)
                taken, label = min(width - offset, end - slot), f"{cycle}"
                cells.append(cell._replace(slots=taken))
                if not offset and (whole := (end - slot) // width) > _MOST_EQUAL_ROWS:
                    taken, label = whole * width, f"{cycle}-{cycle + whole - 1}"
                slot += taken
                if slot % width == 0:
                    yield ChartRow(label, cells)
                    cells = []
                if cell.units is not None:
                    cell = cell._replace(text="(continued)", units="")
