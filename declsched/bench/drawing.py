"""Draws one plot, as SVG and as a PDF for a paper. The labels of its ticks are measured, and thinned until none touch."""

from __future__ import annotations

import io
import math
import textwrap
import warnings
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import matplotlib
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter
from matplotlib.transforms import Bbox

from declsched.report.terminal import harmless

Curve = Sequence[tuple[float, float]]
_WIDTH, _HEIGHT, _LINE_HEIGHT = 5.0, 3.0, 0.17  # in inches; the legend adds its lines below
_LEGEND_LETTERS, _SAMPLE_LETTERS, _MOST_LABEL_LINES = 72, 8, 3
_MOST_MARKERS = 12
_MARKERS, _DASHES = "osD^vPX", ("-", "--", "-.", ":")  # these tell the curves apart in grey
_TICK_GAP = 4  # pixels
_DIGITS = 12  # any more are the noise of floats
_LEAST_PLAIN, _MOST_PLAIN = 1e-4, 1e7  # a number beyond these gets an exponent
_STYLE: dict[Any, object] = {
    "svg.fonttype": "none",
    "svg.hashsalt": "declsched",
    "pdf.fonttype": 42,  # publishers refuse Type 3 fonts
    "text.parse_math": False,
    "font.size": 9,
}


class Plot(NamedTuple):
    title: str
    across: str
    up: str
    curves: Mapping[str, Curve]
    colours: Mapping[str, str]
    log: str  # the axes that may be logarithmic: "y" or "xy"


class PlotFiles(NamedTuple):
    svg: str
    pdf: bytes  # without the title, as a paper has captions


def drawn(plot: Plot) -> PlotFiles:
    # The warnings are of glyphs that the font lacks.
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings(action="ignore"):
        figure, svg, pdf = figure_of(plot), io.StringIO(), io.BytesIO()
        figure.savefig(svg, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
        (axes,), height = figure.axes, figure.get_figheight()
        axes.set_title("")
        below_title = Bbox.from_extents(0, 0, _WIDTH, axes.get_position().y1 * height + _LINE_HEIGHT / 2)
        figure.savefig(pdf, format="pdf", bbox_inches=below_title, metadata={"CreationDate": None})
    return PlotFiles(svg.getvalue()[svg.getvalue().index("<svg") :], pdf.getvalue())


def figure_of(plot: Plot) -> Figure:
    labels = [_wrapped(name) for name in plot.curves]
    longest = max(len(line) for label in labels for line in label)
    columns = min(max(_LEGEND_LETTERS // (longest + _SAMPLE_LETTERS), 1), len(labels))
    legend_lines = math.ceil(sum(map(len, labels)) / columns)
    figure = Figure(figsize=(_WIDTH, _HEIGHT + legend_lines * _LINE_HEIGHT), layout="constrained")
    FigureCanvasAgg(figure)  # which keeps one renderer for all measuring
    axes = figure.subplots()
    title = "\n".join(_wrapped(plot.title, _LEGEND_LETTERS - 2 * _SAMPLE_LETTERS))
    axes.set(title=title, xlabel=plot.across, ylabel=plot.up)
    lines = []
    for name, points in plot.curves.items():
        number = list(plot.colours).index(name)  # so a method looks the same in every plot
        lines += axes.plot(
            *zip(*points, strict=True),
            color=plot.colours[name],
            linestyle=_DASHES[number % len(_DASHES)],
            linewidth=1.2,
            marker=_MARKERS[number % len(_MARKERS)],
            markersize=3.5,
            markevery=math.ceil(len(points) / _MOST_MARKERS),
        )
    _set_scales(axes, plot.log)
    axes.grid(alpha=0.25)
    # matplotlib leaves out a label that begins with an underscore.
    texts = [" " + "\n ".join(label) for label in labels]
    figure.legend(lines, texts, loc="outside lower center", ncols=columns, fontsize=8, frameon=False)
    figure.draw_without_rendering()
    figure.set_layout_engine("none")
    for axis in (axes.xaxis, axes.yaxis):
        _thin_ticks(axis)
    return figure


def _wrapped(text: str, letters: int = _LEGEND_LETTERS - _SAMPLE_LETTERS) -> list[str]:
    """Long names mostly differ at their ends, so the middle is what goes."""
    text, half = harmless(text), _MOST_LABEL_LINES * letters // 2 - len("...")
    if len(text) > _MOST_LABEL_LINES * letters:
        text = f"{text[:half]}...{text[-half:]}"
    return textwrap.wrap(text, letters) or [text]


def _set_scales(axes: Axes, log: str) -> None:
    """An axis that `log` names is logarithmic, if its values span more than one power of ten."""
    for letter, axis, set_scale in (("x", axes.xaxis, axes.set_xscale), ("y", axes.yaxis, axes.set_yscale)):
        low, high = axis.get_data_interval()
        if letter in log and high > 10 * low:
            set_scale("log")
            is_roomy = high < (100 if letter == "x" else 1000) * low  # labels are wider than they are high
            axis.set_major_locator(LogLocator(subs=(1, 2, 5) if is_roomy else (1,), numticks=9))
            axis.set_minor_formatter(NullFormatter())
        else:
            axis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10], integer=letter == "x", min_n_ticks=1))
    axes.autoscale_view()
    for axis in (axes.xaxis, axes.yaxis):
        low, high = axis.get_view_interval()
        ticks = [tick for tick in axis.get_majorticklocs() if low <= tick <= high]
        axis.set_ticks(ticks, _spelled(ticks))


def _spelled(ticks: Sequence[float]) -> list[str]:
    labels = []
    for tick in ticks:
        text = f"{tick:,.{_DIGITS}g}"
        if tick and not _LEAST_PLAIN <= abs(tick) < _MOST_PLAIN:
            digits, _, exponent = f"{tick:.{_DIGITS}e}".partition("e")
            text = f"{digits.rstrip('0').rstrip('.')}e{int(exponent)}"
        labels.append(text)
    return labels


def _thin_ticks(axis: Axis) -> None:
    while _labels_collide(axis):
        ticks = list(axis.get_majorticklocs())
        powers = [tick for tick in ticks if axis.get_scale() == "log" and math.log10(tick).is_integer()]
        ticks = powers if 1 < len(powers) < len(ticks) else ticks[::2]
        axis.set_ticks(ticks, _spelled(ticks))


def _labels_collide(axis: Axis) -> bool:
    boxes = [label.get_window_extent().padded(_TICK_GAP / 2) for label in axis.get_majorticklabels()]
    return any(box.overlaps(neighbour) for box, neighbour in pairwise(boxes))
