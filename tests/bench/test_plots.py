"""Plots with awkward ranges and long names."""

from itertools import combinations

import pytest

from declsched.bench.drawing import Plot, figure_of
from declsched.bench.plots import colours_of

LONG = "corpus/" + "a-very-long-folder/" * 12
AWKWARD = {
    "one point": {"clingo": [(1, 1)]},
    "all but equal": {"click": [(1, 1), (2, 1.0000001), (3, 1.0000003)]},
    "large and close": {"z3": [(1_000_000, 900_000), (9_000_000, 950_000)]},
    "long and close": {"z3": [(1_000_000_001, 2), (1_000_000_009, 3)]},
    "a few decades": {"z3": [(12_000, 0.002), (1_100_000, 1.9)]},
    "vast": {"clingo": [(1, 1e-7), (10**12, 1e200)]},
    "long names": {f"{LONG}{end}": [(1, at), (50, 2 * at)] for at, end in enumerate(["one", "two"], 1)},
    "many": {f"_mine{at}": [(nodes, nodes * at) for nodes in range(1, 200)] for at in range(1, 25)},
}


@pytest.mark.parametrize("case", AWKWARD)
def test_no_text_touches_another_or_leaves_the_page(case):
    curves = AWKWARD[case]
    figure = figure_of(Plot("Gaps in work", "nodes", "seconds", curves, colours_of(curves), "xy"))
    figure.draw_without_rendering()
    (axes,), (legend,) = figure.axes, figure.legends
    texts = [axes.title, *legend.get_texts()]
    for axis in (axes.xaxis, axes.yaxis):
        labels = axis.get_majorticklabels()
        values = [float(label.get_text().replace(",", "")) for label in labels]
        assert values == pytest.approx(list(axis.get_majorticklocs()), rel=1e-11, abs=0)
        assert len(set(values)) == len(values) >= (1 if case == "one point" else 2)
        texts += [axis.label, *labels]
    boxes = [text.get_window_extent() for text in texts]
    assert not any(one.overlaps(other) for one, other in combinations(boxes, 2))
    assert all(figure.bbox.contains(*corner) for box in boxes for corner in box.corners())
    assert len({text.get_text() for text in legend.get_texts()}) == len(curves)
