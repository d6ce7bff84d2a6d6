"""The report's plots, as SVG.

A cactus plot has each method's times in rising order. A growth plot has the median time for each doubling of the size.
A gap plot has each method's ratios to the proved optimum, best first. Where a proof is missing there are two, against
the best known schedule and against the bound.
"""

from __future__ import annotations

import io
import math
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import product
from statistics import median
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullFormatter

from declsched.bench.rows import BASELINES, SOLVERS, Row
from declsched.bench.tables import Ranking, by_method, grouped, rankings
from declsched.report.terminal import harmless

Curve = Sequence[tuple[float, float]]
_COLOURS = "#0072b2 #d55e00 #000000 #cc79a7 #e69f00 #009e73 #56b4e9 #8c564b #7b4fc9 #b2182b #6b8e23".split()
_SHADES = range(0, 256, 51)
_BRIGHTEST = 480  # of red, twice the green, and blue: a paler line is lost on white
_MOST_SUITES = 10
_TIMED = ("optimal", "valid", "feasible", "timeout")  # a run that met its limit took at least that long
_LONGEST_LABEL = 20
_MOST_MARKED_POINTS = 60
_STYLE: dict[Any, object] = {
    "svg.fonttype": "none",
    "svg.hashsalt": "declsched",
    "text.parse_math": False,
    "font.size": 9,
}


def colours_of(names: Iterable[str]) -> dict[str, str]:
    """Our own methods have fixed colours. Each other name gets the colour that is furthest from those taken."""
    colours = dict(zip((*SOLVERS, *BASELINES), _COLOURS, strict=True))
    spare = [shades for shades in product(_SHADES, repeat=3) if sum(shades) + shades[1] <= _BRIGHTEST]
    for name in names:
        if name not in colours:
            taken = [tuple(bytes.fromhex(colour[1:])) for colour in colours.values()]
            best = max(spare, key=lambda shades: min(math.dist(shades, other) for other in taken))
            colours[name] = f"#{bytes(best).hex()}"
    return colours


def plots(rows: list[Row], colours: Mapping[str, str]) -> Iterator[str]:
    methods = by_method(rows)
    timed, cactus = {}, {}
    for method, own in methods.items():
        timed[method] = [row for row in own if row["status"] in _TIMED and row["seconds"]]
        if method not in BASELINES:
            seconds = [row["seconds"] for row in timed[method] if row["status"] in ("optimal", "valid")]
            cactus[method] = list(enumerate(sorted(seconds), 1))
    yield _plot(
        "Cactus plot",
        "functions proved, or for a command scheduled",
        "seconds for each",
        cactus,
        colours,
        log="y",
    )
    yield _plot(
        "Growth, by method",
        "nodes",
        "median seconds",
        {name: _growth(own) for name, own in timed.items()},
        colours,
        log="xy",
    )
    for solver in (name for name in SOLVERS if name in timed):
        suites = grouped(timed[solver], lambda row: row["suite"])
        if 1 < len(suites) <= _MOST_SUITES:
            curves = {name: _growth(own) for name, own in suites.items()}
            by_suite = colours_of(suites)
            yield _plot(
                f"Growth of {solver}, by suite", "nodes", "median seconds", curves, by_suite, log="xy"
            )
    for cost, ranking in rankings(rows).items():
        yield from _gap_plots(cost, ranking, colours)


def _gap_plots(cost: str, ranking: Ranking, colours: Mapping[str, str]) -> Iterator[str]:
    to_best, to_bound = {}, {}
    for name, standing in ranking.standings.items():
        if ranking.unproved or name not in SOLVERS:
            to_best[name] = _profile(standing.ratios, standing.functions)
            to_bound[name] = _profile(standing.ratios_to_bound, standing.functions)
    across = "per cent of the functions, best first"
    base = "the best known" if ranking.unproved else "the optimum"
    yield _plot(f"Gaps in {cost}", across, f"cost over {base}", to_best, colours, log="y")
    if ranking.unproved:
        yield _plot(
            f"Gaps in {cost}, to the bound", across, "cost over the bound", to_bound, colours, log="y"
        )


def _profile(ratios: list[float], functions: int) -> Curve:
    """It ends short of 100 per cent by the share of the functions that got no valid schedule."""
    finite = sorted(filter(math.isfinite, ratios))
    return [(100 * at / functions, ratio) for at, ratio in enumerate(finite, 1) if ratio > 0]


def _growth(rows: list[Row]) -> Curve:
    """One point for each doubling of the size."""
    octaves = grouped((row for row in rows if row["nodes"]), lambda row: str(row["nodes"].bit_length()))
    return sorted(
        (median(row["nodes"] for row in own), median(row["seconds"] for row in own))
        for own in octaves.values()
    )


def _set_scales(axes: Axes, log: str) -> None:
    """An axis that `log` names is logarithmic, if its values span more than one power of ten."""
    for letter, axis, set_scale in (("x", axes.xaxis, axes.set_xscale), ("y", axes.yaxis, axes.set_yscale)):
        low, high = axis.get_data_interval()
        if letter in log and high > 10 * low:
            set_scale("log")
            is_roomy = high < (30 if letter == "x" else 1000) * low  # labels are wider than they are high
            axis.set_major_locator(LogLocator(subs=(1, 2, 5) if is_roomy else (1,)))
            axis.set_minor_formatter(NullFormatter())
        elif letter == "x":
            axis.set_major_locator(MaxNLocator(integer=True))
        axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,g}"))


def _plot(
    title: str, across: str, up: str, curves: Mapping[str, Curve], colours: Mapping[str, str], log: str
) -> str:
    curves = {name: points for name, points in curves.items() if points}
    if not curves:
        return ""
    # The warnings are of glyphs that only the browser needs.
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings(action="ignore"):
        figure = Figure(figsize=(5.7, 3.3), layout="constrained")
        axes = figure.subplots()
        axes.set(title=title, xlabel=across, ylabel=up)
        lines = [
            axes.plot(
                *zip(*points, strict=True),
                color=colours[name],
                marker="." if len(points) < _MOST_MARKED_POINTS else "",
            )[0]
            for name, points in curves.items()
        ]
        _set_scales(axes, log)
        axes.grid(alpha=0.25)
        labels = [
            f" {harmless(name if len(name) <= _LONGEST_LABEL else '...' + name[-_LONGEST_LABEL:])}"
            for name in curves
        ]
        figure.legend(lines, labels, loc="outside right center", fontsize=8, frameon=False)
        text = io.StringIO()
        figure.savefig(text, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    return text.getvalue()[text.getvalue().index("<svg") :]
