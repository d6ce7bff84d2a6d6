"""Draws pipeline charts as SVG. Text from the input only ever becomes the text of an element, which escapes it."""

from __future__ import annotations

from collections.abc import Sequence
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

from declsched.analysis.stalls import StallCause
from declsched.report.charts import CAUSES, Chart, ChartCell
from declsched.report.graphviz import MONOSPACE, SVG
from declsched.report.terminal import harmless

# In points. A letter's width is that of the monospaced font.
_FONT, _LETTER, _ROW, _BASELINE, _PADDING, _GAP = 10, 6.1, 15, 11, 4, 24
_LONGEST_TEXT, _LONGEST_UNITS, _SHORTEST_TEXT, _LONGEST_NOTE = 64, 20, 22, 110  # in letters
_INK, _FAINT, _UNIT_INK, _ISSUE_FILL = "#1c2128", "#57606a", "#0550ae", "#dbe9fb"
_FILLS = {
    StallCause.VALUE: "#ffd8b5",
    StallCause.UNIT: "#ecd4fb",
    StallCause.WRITE_BACK: "#ffc9d6",
    StallCause.GROUPING: "#fbf0b4",
    StallCause.ROUNDING: "#d9f0e0",
    StallCause.DRAIN: "#e4e8ec",
}


def with_charts(sections: Sequence[tuple[str, list[list[Chart]]]], graph: str | None = None) -> str:
    """Each section has a heading, and rows of charts that stand side by side. `graph` is an SVG to go below them."""
    canvas = _Canvas()
    for heading, groups in sections:
        if heading and groups:
            canvas.heading(heading)
        for charts in groups:
            canvas.charts(charts)
    canvas.legend()
    if graph is not None:
        canvas.embed(ElementTree.fromstring(graph))
    return canvas.finished()


def _clipped(text: str, letters: int) -> str:
    text = harmless(text)
    return text if len(text) <= letters else text[: letters - 1] + "\N{HORIZONTAL ELLIPSIS}"


def _abridged(note: str) -> str:
    """The figures stand at its end."""
    note, half = harmless(note), _LONGEST_NOTE // 2
    return note if len(note) <= _LONGEST_NOTE else f"{note[:half]}\N{HORIZONTAL ELLIPSIS}{note[-half:]}"


def _add(parent: Element, tag: str, **keys: str | float) -> Element:
    spelt = {
        key.replace("_", "-"): value if isinstance(value, str) else f"{value:.1f}"
        for key, value in keys.items()
    }
    return SubElement(parent, f"{{{SVG}}}{tag}", spelt)


class _Canvas:
    def __init__(self) -> None:
        self._root = Element(f"{{{SVG}}}svg")
        _add(self._root, "rect", width="100%", height="100%", fill="white")
        self._group = _add(self._root, "g", font_family=MONOSPACE, font_size=_FONT, fill=_INK)
        self._right = self._top = float(_PADDING)
        self._causes: set[StallCause | None] = set()

    def _text(self, parent: Element, text: str, left: float, top: float, **keys: str) -> None:
        _add(parent, "text", x=left, y=top + _BASELINE, **keys).text = text
        self._right = max(self._right, left + len(text) * _LETTER)

    def heading(self, text: str) -> None:
        self._text(self._group, _abridged(text), _PADDING, self._top, font_weight="bold")
        self._top += _ROW + _PADDING

    def charts(self, charts: list[Chart]) -> None:
        """Their columns are equally wide, and their cycles line up."""
        cells = [cell for chart in charts for row in chart.rows for cell in row.cells]
        text = max(_SHORTEST_TEXT, *(min(len(harmless(cell.text)), _LONGEST_TEXT) for cell in cells))
        units = max(min(len(harmless(cell.units or "")), _LONGEST_UNITS) for cell in cells)
        left, bottom = float(_PADDING), self._top
        for chart in charts:
            right, end = self._chart(chart, left, text, units)
            left, bottom = right + _GAP, max(bottom, end)
        self._top = bottom + _GAP

    def _chart(self, chart: Chart, left: float, text: int, units: int) -> tuple[float, float]:
        """Returns its right and its bottom edge."""
        group, top = _add(self._group, "g"), self._top
        group.set("class", "pipeline")
        column, margin = (
            (text + 1 + units) * _LETTER + 2 * _PADDING,
            max(len(row.cycles) for row in chart.rows),
        )
        right = left + (margin + 1) * _LETTER + chart.width * column
        for line in (chart.title, *chart.notes):
            style = {"font_weight": "bold"} if line is chart.title else {"fill": _FAINT}
            self._text(group, shown := _abridged(line), left, top, **style)
            right, top = max(right, left + len(shown) * _LETTER), top + _ROW
        top += _PADDING
        for row in chart.rows:
            self._text(group, row.cycles, left + (margin - len(row.cycles)) * _LETTER, top, fill=_FAINT)
            at = left + (margin + 1) * _LETTER
            for cell in row.cells:
                self._cell(_add(group, "g"), cell, at, top, cell.slots * column, units)
                at += cell.slots * column
            top += _ROW
        self._right = max(self._right, right)
        return right, top

    def _cell(
        self, group: Element, cell: ChartCell, left: float, top: float, width: float, units: int
    ) -> None:
        self._causes.add(cell.stall)
        fill = "white" if cell.units is None else _ISSUE_FILL
        _add(
            group,
            "rect",
            x=left,
            y=top,
            width=width - 1,
            height=_ROW - 1,
            fill=_FILLS[cell.stall] if cell.stall else fill,
        )
        room = round((width - 2 * _PADDING) / _LETTER) - (units + 1 if cell.units else 0)
        text, unit = _clipped(cell.text, room), _clipped(cell.units or "", units)
        if (text, unit) != (cell.text, cell.units or ""):  # the whole of it shows under the pointer
            _add(group, "title").text = harmless(f"{cell.text} {cell.units or ''}".rstrip())
        style = {"fill": _FAINT, "font_style": "italic"} if cell.units is None else {}
        if cell.is_limiting:
            style["font_weight"] = "bold"
        self._text(group, text, left + _PADDING, top, **style)
        if unit:
            self._text(group, unit, left + width - _PADDING - len(unit) * _LETTER, top, fill=_UNIT_INK)

    def legend(self) -> None:
        """It explains only what is in the picture."""
        lines = [(_ISSUE_FILL, "a node issues, on the unit at the right; bold: it is part of the limit")]
        lines += [
            (fill, f"empty, for {CAUSES[cause]}") for cause, fill in _FILLS.items() if cause in self._causes
        ]
        self._text(
            self._group, "a row is a cycle, and a column an issue slot", _PADDING, self._top, fill=_FAINT
        )
        for fill, text in lines:
            self._top += _ROW
            _add(self._group, "rect", x=_PADDING, y=self._top, width=_GAP, height=_ROW - 1, fill=fill)
            self._text(self._group, text, _GAP + 2 * _PADDING, self._top, fill=_FAINT)
        self._top += _ROW

    def embed(self, graph: Element) -> None:
        width, height = (float(graph.attrib[key].removesuffix("pt")) for key in ("width", "height"))
        graph.attrib.update(y=f"{self._top + _GAP:.0f}", width=f"{width:.0f}", height=f"{height:.0f}")
        self._root.append(graph)
        self._right, self._top = max(self._right, width), self._top + _GAP + height

    def finished(self) -> str:
        width, height = f"{self._right + _PADDING:.0f}", f"{self._top + _PADDING:.0f}"
        self._root.attrib.update(width=f"{width}pt", height=f"{height}pt", viewBox=f"0 0 {width} {height}")
        ElementTree.register_namespace("", SVG)
        return ElementTree.tostring(self._root, encoding="unicode") + "\n"
