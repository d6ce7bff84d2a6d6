"""What the report plots.

A cactus plot has each method's times in rising order. A growth plot has the median time for each doubling of the size.
A gap plot has each method's ratios to the proved optimum, best first. Where a proof is missing there are two, against
the best known schedule and against the bound.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Mapping
from itertools import product
from statistics import median

from declsched.bench.drawing import Curve, Plot
from declsched.bench.rows import BASELINES, SOLVERS, Row
from declsched.bench.tables import Ranking, by_method, grouped, rankings

_COLOURS = "#0072b2 #d55e00 #000000 #cc79a7 #e69f00 #009e73 #56b4e9 #8c564b #7b4fc9 #b2182b #6b8e23".split()
_SHADES = range(0, 256, 51)
_BRIGHTEST = 480  # of red, twice the green, and blue: a paler line is lost on white
_MOST_SUITES = 10
_TIMED = ("optimal", "valid", "feasible", "timeout")  # a run that met its limit took at least that long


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


def plots(rows: list[Row], colours: Mapping[str, str]) -> Iterator[Plot]:
    """Those that have anything to show."""
    candidates = list(_time_plots(rows, colours))
    for cost, ranking in rankings(rows).items():
        candidates += _gap_plots(cost, ranking, colours)
    for plot in candidates:
        if curves := {name: points for name, points in plot.curves.items() if points}:
            yield plot._replace(curves=curves)


def _time_plots(rows: list[Row], colours: Mapping[str, str]) -> Iterator[Plot]:
    timed, cactus = {}, {}
    for method, own in by_method(rows).items():
        timed[method] = [row for row in own if row["status"] in _TIMED and row["seconds"]]
        if method not in BASELINES:
            seconds = [row["seconds"] for row in timed[method] if row["status"] in ("optimal", "valid")]
            cactus[method] = list(enumerate(sorted(seconds), 1))
    yield Plot("Cactus plot", "functions solved", "seconds for each", cactus, colours, log="y")
    curves = {name: _growth(own) for name, own in timed.items()}
    yield Plot("Growth, by method", "nodes", "median seconds", curves, colours, log="xy")
    for solver in (name for name in SOLVERS if name in timed):
        suites = grouped(timed[solver], lambda row: row["suite"])
        if 1 < len(suites) <= _MOST_SUITES:
            curves = {name: _growth(own) for name, own in suites.items()}
            title = f"Growth of {solver}, by suite"
            yield Plot(title, "nodes", "median seconds", curves, colours_of(suites), log="xy")


def _gap_plots(cost: str, ranking: Ranking, colours: Mapping[str, str]) -> Iterator[Plot]:
    to_best, to_bound = {}, {}
    for name, standing in ranking.standings.items():
        if ranking.unproved or name not in SOLVERS:
            to_best[name] = _profile(standing.ratios, standing.functions)
            to_bound[name] = _profile(standing.ratios_to_bound, standing.functions)
    across = "per cent of the functions, best first"
    base = "best known" if ranking.unproved else "optimum"
    yield Plot(f"Gaps in {cost}", across, f"{cost} / {base}", to_best, colours, log="y")
    if ranking.unproved:
        yield Plot(f"Gaps in {cost}, to the bound", across, f"{cost} / bound", to_bound, colours, log="y")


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
