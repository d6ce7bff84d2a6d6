"""Draws functions in Graphviz's DOT language. Text from the input only ever stands inside a label, escaped.

The labels are plain, since the Graphviz that pip installs reads no other kind. Each line begins with its mark. A
long instruction goes on in indented lines, and a guilty one has a caret and its rule below it.

Each panel is a cluster, with clusters inside it for loops, selections and regions. A block is a box that lists its
nodes, and its violations stand in a note beside it. A long block shows only its ends and what is marked.
"""

from __future__ import annotations

import textwrap
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from decimal import Context
from fractions import Fraction
from itertools import groupby, takewhile

from declsched.analysis.flow import Flow
from declsched.ir.model import ENTRY, Block, Function, Number, Ref
from declsched.report.charts import Chart
from declsched.report.groups import groups
from declsched.report.panels import CARET, CONTINUED, Mark, Panel, spelled
from declsched.report.terminal import harmless, spell_number

_GROUPS = {
    "loop": ("#5b8fd6", "#f1f6fe"),
    "selection": ("#8f8468", "#fcfaf3"),
    "region": ("#9a7bd0", "#f8f4ff"),
}
_DECLARED = 'style=dashed, color="#8c959f", fontcolor="#6e7781"'
_DOMINATES = 'style=dotted, color="#8250df", arrowhead=empty, tooltip="dominates"'
_FAULTY = 'color="#cf222e", penwidth=2'
_MESSAGE = 'class=message, shape=note, color="#cf222e", fontcolor="#cf222e", margin="0.15,0.08"'
_MEANINGS = {
    Mark.PLAIN: "black: pinned to its block",
    Mark.FREE: "blue: free to move",
    Mark.FAULT: "part of a violation; ^ points at the guilty instruction",
    Mark.WARNING: "part of a warning",
    Mark.LEFT: "moved away, or changed",
    Mark.ARRIVED: "moved here, changed or new",
}
_MOST_LINES = 30  # of a block; what is marked is shown in any case
_MOST_MESSAGES, _NOTE_WIDTH, _MOST_NOTE_LINES = 12, 40, 9
_LONGEST_LINE = 80
_MOST_LINES_OF_A_NODE = 40
_DEEPEST_GROUP = 12
_TWO_DIGITS = Context(prec=2)
_PREAMBLE = """digraph declsched {
graph [fontname="Helvetica", fontsize=12, labeljust=l, nodesep=0.35, ranksep=0.25, newrank=true];
node [shape=box, style=filled, fillcolor=white, color="#6e7781", fontname="Courier", fontsize=10, height=0.2, margin="0.06,0.03"];
edge [fontname="Helvetica", fontsize=9, color="#424a53", arrowsize=0.7];"""


def dot(panels: Sequence[Panel], charts: Sequence[Chart] = ()) -> str:
    lines = (line for number, panel in enumerate(panels) for line in _Drawing(panel, f"p{number}").lines())
    # Set last, so that the panels do not inherit it.
    legend = f'graph [labelloc=b, fontname="Courier", fontsize=10, {_label(_legend(panels))}];'
    boxes = (
        f"chart{number} [class=pipeline, {_label(_listed(chart))}];" for number, chart in enumerate(charts)
    )
    return "\n".join([_PREAMBLE, *lines, *boxes, legend, "}\n"])


def _listed(chart: Chart) -> Iterator[str]:
    """A plain label has no columns, so each cell gets a line."""
    for line in (chart.title, *chart.notes):
        yield from textwrap.wrap(harmless(line), _LONGEST_LINE)
    for row in chart.rows:
        for column, cell in enumerate(row.cells):
            text = f"[{cell.units}] {cell.text}" if cell.units else cell.text
            yield f"{'' if column else row.cycles:>5} {'~' if cell.stall else ' '} {text}"


def _legend(panels: Sequence[Panel]) -> Iterator[str]:
    """It explains only what is in the picture."""
    marks = {Mark.PLAIN, Mark.FREE}.union(*(panel.marks.values() for panel in panels))
    yield from (f"{mark}  {text}" for mark, text in _MEANINGS.items() if mark in marks)
    yield "   [2, est. 10x]: second in the layout, and estimated to run 10 times a call"
    if any(_is_given(panel.function, block) for panel in panels for block in panel.function.blocks):
        yield "   [2, given 10x]: the input states that frequency"
    if any(panel.function.merges for panel in panels):
        yield "   dashed edge: from a header to its merge block or continue target"
    if any(panel.shows_dominators for panel in panels):
        yield "   dotted edge: from a block's immediate dominator to the block"


def _is_given(function: Function, block: Block) -> bool:
    """Only a problem file states frequencies. Those that a reader fills in are estimates too."""
    return function.has_stated_pins and block.freq is not None


def _spell_estimate(frequency: Number) -> str:
    """In two digits, as more would feign precision."""
    return spell_number(Fraction(_TWO_DIGITS.divide(frequency.numerator, frequency.denominator)))


def _label(lines: Iterable[str]) -> str:
    short = (line if len(line) <= _LONGEST_LINE else line[: _LONGEST_LINE - 3] + "..." for line in lines)
    escapes = str.maketrans({"\\": "\\\\", '"': '\\"', "&": "&amp;"})
    # Older Graphviz limits the length of one string, but joins several.
    return "label=" + " + ".join(f'"{harmless(line).translate(escapes)}\\l"' for line in short)


class _Drawing:
    def __init__(self, panel: Panel, prefix: str) -> None:
        self._panel, self._prefix, self._function = panel, prefix, panel.function
        self._flow, schedule = Flow(panel.function), panel.function.schedule
        nodes, blocks = panel.function.nodes, panel.function.blocks
        self._layout = schedule.layout if schedule else range(len(blocks))
        self._members = [listed.copy() for listed in schedule.order] if schedule else [[] for _ in blocks]
        self._homes = schedule.homes(len(nodes)) if schedule else [node.pin for node in nodes]
        for members in self._members:  # a reader need not list them as they are declared
            count = len(list(takewhile(lambda node: nodes[node].op == "argument", members)))
            members[:count] = sorted(members[:count])
        for node, home in enumerate([] if schedule else self._homes):
            if home is not None:
                self._members[home].append(node)

    def lines(self) -> Iterator[str]:
        yield f'subgraph cluster_{self._prefix} {{ {_label(self._panel.title)}; color="#d0d7de"; margin=14;'
        if self._function.skipped:
            yield f"{self._id(None)} [{_label(textwrap.wrap(self._function.skipped.message, _LONGEST_LINE))}]; }}"
            return
        yield from self._grouped_blocks()
        if loose := [node for node, home in enumerate(self._homes) if home is None]:
            label = _label([f"{Mark.PLAIN} in no block yet", *self._listed(loose)])
            yield f'{self._id(None)} [class=block, style="filled,dashed", {label}];'
        yield from self._edges()
        yield from self._messages()
        yield "}"

    def _id(self, block: int | None) -> str:
        return f"{self._prefix}loose" if block is None else f"{self._prefix}b{block}"

    # ---- Blocks, inside their loops, constructs or regions ----

    def _grouped_blocks(self) -> Iterator[str]:
        kinds, around = groups(self._function, self._flow)
        inner: dict[int, list[int]] = defaultdict(list)
        for block in self._layout:
            inner[around[block]].append(block)
        positions = {block: at for at, block in enumerate(self._layout, 1)}
        stack = [iter(inner[-1])]
        while stack:
            block = next(stack[-1], -1)
            if block < 0:
                stack.pop()
                if 0 < len(stack) <= _DEEPEST_GROUP:
                    yield "}"
                continue
            if block in kinds:
                if len(stack) <= _DEEPEST_GROUP:
                    line, fill = _GROUPS[kinds[block]]
                    style = f'style="rounded,filled"; color="{line}"; fillcolor="{fill}"; fontcolor="{line}"; fontsize=10; margin=8'
                    yield f'subgraph cluster_{self._id(block)} {{ label="{kinds[block]}"; {style};'
                stack.append(iter(inner[block]))
            yield self._block(block, positions[block])

    def _block(self, index: int, position: int) -> str:
        block, ref = self._function.blocks[index], Ref("block", index)
        name = block.name if block.alias is None else f"{block.name} ({block.alias})"
        head = self._line(ref, f"{name} [{position}{self._frequency(index)}]", Mark.PLAIN)
        lines = [*head, *self._listed(self._members[index])]
        border = f", {_FAULTY}" if any(line.startswith(Mark.FAULT) for line in lines) else ""
        return f"{self._id(index)} [class=block, {_label(lines)}{border}];"

    def _frequency(self, index: int) -> str:
        block = self._function.blocks[index]
        if block.freq is not None and _is_given(self._function, block):
            return f", given {spell_number(block.freq)}x"
        if index not in self._flow.dominators:
            return ", unreachable" if not self._function.regions else ""
        frequency = self._flow.frequency[index]
        return "" if index == ENTRY and frequency == 1 else f", est. {_spell_estimate(frequency)}x"

    def _listed(self, nodes: list[int]) -> Iterator[str]:
        marks, ends = self._panel.marks, {*nodes[: _MOST_LINES // 2], *nodes[-_MOST_LINES // 2 :]}
        for is_shown, group in groupby(nodes, lambda node: node in ends or Ref("node", node) in marks):
            run = list(group)
            if not is_shown:
                yield f"{Mark.PLAIN} ... {len(run):,} more"
                continue
            for node in run:
                otherwise = Mark.FREE if self._function.nodes[node].pin is None else Mark.PLAIN
                yield from self._line(Ref("node", node), spelled(self._function, node), otherwise)

    def _line(self, ref: Ref, text: str, otherwise: Mark) -> Iterator[str]:
        mark = self._panel.marks.get(ref, otherwise)
        yield from textwrap.wrap(
            harmless(text[: _LONGEST_LINE * _MOST_LINES_OF_A_NODE]) or "?",
            _LONGEST_LINE,
            initial_indent=f"{mark} ",
            subsequent_indent=f"{mark}{CONTINUED}",
            break_on_hyphens=False,
            max_lines=_MOST_LINES_OF_A_NODE,
            placeholder=" ...",
        )
        if rules := self._panel.guilty.get(ref):
            yield f"{mark}{CARET}{', '.join(dict.fromkeys(rules))}"

    # ---- Edges and messages ----

    def _edges(self) -> Iterator[str]:
        flow, tree = self._flow, self._flow.dominators
        blamed = {
            (found.witness[0].number, found.witness[1].number)
            for found in self._panel.violations
            if [ref.kind for ref in found.witness[:2]] == ["block", "block"]
        }
        for block, succs in enumerate(flow.succs):
            for succ in dict.fromkeys(succs):
                keys = [_FAULTY] if (block, succ) in blamed else []
                if tree.is_ancestor(succ, block) and succ != block:  # backwards, so the header stays on top
                    yield f"{self._id(succ)} -> {self._id(block)} [{', '.join(['dir=back', *keys])}];"
                else:
                    yield f"{self._id(block)} -> {self._id(succ)} [{', '.join(keys)}];"
        for merge in self._function.merges:
            for label, target in zip(("merge", "continue"), merge.operands, strict=False):
                yield f'{self._id(merge.header)} -> {self._id(target)} [{_DECLARED}, label=" {label}"];'
        for block in tree.preorder[1:] if self._panel.shows_dominators else ():
            yield f"{self._id(tree.parent[block])} -> {self._id(block)} [{_DOMINATES}];"

    def _messages(self) -> Iterator[str]:
        """One note for each block that has any."""
        violations = self._panel.violations
        notes: dict[int | None, list[str]] = defaultdict(list)
        for found in violations[:_MOST_MESSAGES]:
            lines = notes[self._block_of(found.subject)]
            if lines:
                lines.append(" ")
            text = f"{harmless(found.message)} [{found.rule}]"
            lines += textwrap.wrap(text, _NOTE_WIDTH, max_lines=_MOST_NOTE_LINES, break_on_hyphens=False)
        if len(violations) > _MOST_MESSAGES:
            notes[None].append(f"... and {len(violations) - _MOST_MESSAGES:,} more violations")
        for number, (block, lines) in enumerate(notes.items()):
            yield f"{self._prefix}m{number} [{_MESSAGE}, {_label(lines)}];"
            if block is not None:
                yield f"{self._id(block)} -> {self._prefix}m{number} [{_FAULTY}, style=dotted, arrowhead=none];"

    def _block_of(self, subject: Ref | None) -> int | None:
        if subject is None or subject.kind not in ("node", "block"):
            return None
        return self._homes[subject.number] if subject.kind == "node" else subject.number
