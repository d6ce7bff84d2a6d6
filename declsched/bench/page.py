"""The report: one page that needs nothing else, and each of its plots as files."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator

from declsched.bench import tables
from declsched.bench.drawing import drawn
from declsched.bench.plots import colours_of, plots
from declsched.bench.rows import Row
from declsched.bench.store import PLOTS, REPORT
from declsched.bench.tables import Table
from declsched.report.page import page, preformatted, tag
from declsched.report.terminal import counted

_MOST_LINES = 1000
_LONGEST_STEM = 60
_VAST = 1e300  # an integer far beyond this is no float
_GAPS = (
    "A gap is a valid schedule's cost over the proved optimum, less one; the mean is geometric. Where no solver "
    "proved one, there is a gap to the best known schedule and one to the bound, and the true gap lies between them. "
    "A method that gave no valid schedule where another did has no mean. "
    "Costs come from a model, and are not run times."
)


def report(rows: list[Row], setup: Row) -> dict[str, bytes]:
    """The files, by their paths in the folder of results."""
    colours = colours_of(tables.by_method(row for row in rows if row["method"]))
    files: dict[str, bytes] = {}
    figures: dict[str, list[str]] = {}
    for goal, own in tables.by_goal(rows).items():
        figures[goal] = []
        for plot in plots(own, colours):
            stem, (svg, pdf) = _free_stem(goal, plot.title, files), drawn(plot)
            files |= {f"{stem}.svg": svg.encode(), f"{stem}.pdf": pdf}
            figures[goal].append(f"<figure>{svg}{tag('figcaption', f'{stem}.pdf')}</figure>")
    return files | {REPORT: page("declsched benchmark", _body(rows, setup, figures))}


def _free_stem(goal: str, title: str, files: dict[str, bytes]) -> str:
    """Of plain letters, since a user's rules can name a cost."""
    words = [re.sub(r"[^a-z0-9]+", "-", text.lower())[:_LONGEST_STEM].strip("-") for text in (goal, title)]
    stem = f"{PLOTS}/{'_'.join(words)}"
    while f"{stem}.pdf" in files:
        stem += "_"
    return stem


def _body(rows: list[Row], setup: Row, figures: dict[str, list[str]]) -> Iterator[str]:
    files = {row["path"] for row in rows}
    functions = {(row["path"], row["index"]) for row in rows if row["method"]}
    yield tag(
        "p",
        f"{counted(len(functions), 'function')} in {counted(len(files), 'file')}. The rules checked every schedule. {_GAPS}",
    )
    for goal, own in tables.by_goal(rows).items():
        yield tag("h2", f"Minimising {goal}")
        yield from _section(own, figures[goal])
    setbacks = [row for row in rows if row["status"] in tables.SETBACKS]
    if setbacks:
        header = ("path", "function", "method", "status", "message", "kept")
        yield tag("h2", "Runs without a valid schedule")
        yield _table(
            Table("", header, [[row.get(name) or "" for name in header] for row in setbacks], len(header))
        )
    yield tag("h2", "Setup") + _folded(
        "Limits, commands, seeds, machines and versions",
        preformatted(json.dumps(setup, indent=2).splitlines()),
    )


def _section(rows: list[Row], figures: list[str]) -> Iterator[str]:
    """For the rows of one goal."""
    yield _side_by_side([tables.statuses(rows), tables.proofs_by_size(rows)])
    yield _side_by_side(tables.gap_tables(rows))
    yield _row_of(figures)
    suites = tables.grouped(rows, lambda row: row["suite"])
    if len(suites) > 1:
        for suite, part in list(suites.items())[:_MOST_LINES]:
            yield _folded(suite, _side_by_side([tables.statuses(part), *tables.gap_tables(part)]))
    yield _folded("Each function", _table(_functions(rows)))


def _costs_or_status(row: Row) -> str:
    costs = [f"{cost:.6g}" if cost < _VAST else "vast" for cost in row["cost"].values()]
    return ", ".join(costs) or str(row["status"])


def _functions(rows: list[Row]) -> Table:
    methods, lines = list(tables.by_method(rows)), []
    for rivals in tables.grouped(rows, lambda row: f"{row['index']} {row['path']}").values():
        cells = {row["method"]: _costs_or_status(row) for row in rivals}
        first = rivals[0]
        line = [first["path"], first["function"] or "", str(first["nodes"])]
        lines.append(line + [cells.get(method, "") for method in methods])
    names = max((list(row["cost"]) for row in rows), key=len)
    return Table(f"Costs: {', '.join(names)}", ["path", "function", "nodes", *methods], lines, 2)


def _side_by_side(shown: list[Table]) -> str:
    return _row_of([_table(table) for table in shown])


def _row_of(parts: list[str]) -> str:
    return f'<div class="row">{"".join(parts)}</div>'


def _folded(summary: str, content: str) -> str:
    return f"<details>{tag('summary', summary)}{content}</details>"


def _table(table: Table) -> str:
    def line(cells: list[str], name: str) -> str:
        tags = [tag(name, cell, "" if at < table.text_columns else "number") for at, cell in enumerate(cells)]
        return f"<tr>{''.join(tags)}</tr>"

    if not table.lines:
        return ""
    rest = f" (the first {_MOST_LINES:,}; results.csv has them all)" if len(table.lines) > _MOST_LINES else ""
    lines = [line(list(table.header), "th"), *(line(cells, "td") for cells in table.lines[:_MOST_LINES])]
    return f"<table>{tag('caption', table.title + rest)}{''.join(lines)}</table>"
