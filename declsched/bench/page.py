"""The report: one page that needs nothing else."""

from __future__ import annotations

import json
from collections.abc import Iterator

from declsched.bench import tables
from declsched.bench.plots import colours_of, plots
from declsched.bench.rows import Row
from declsched.bench.tables import Table
from declsched.report.page import page, preformatted, tag
from declsched.report.terminal import counted

_MOST_LINES = 1000
_GAPS = (
    "A gap is a valid schedule's cost over the proved optimum, less one; the mean is geometric. Functions that no "
    "solver proved are left out. A method that gave no valid schedule for one of the others has no mean. "
    "Costs come from a model, and are not run times."
)


def report(rows: list[Row], setup: Row) -> bytes:
    return page("declsched benchmark", _body(rows, setup))


def _body(rows: list[Row], setup: Row) -> Iterator[str]:
    files, functions = (
        {row["path"] for row in rows},
        {(row["path"], row["index"]) for row in rows if row["method"]},
    )
    yield tag(
        "p",
        f"{counted(len(functions), 'function')} in {counted(len(files), 'file')}. The rules checked every schedule. {_GAPS}",
    )
    colours = colours_of(tables.by_method(row for row in rows if row["method"]))
    for goal, own in tables.by_goal(rows).items():
        yield tag("h2", f"Minimising {goal}")
        yield _row_of([_table(each) for each in (tables.statuses(own), tables.proofs_by_size(own))])
        yield _row_of(list(map(_table, tables.gap_tables(own))))
        yield _row_of([f"<figure>{svg}</figure>" for svg in plots(own, colours) if svg])
        suites = tables.grouped(own, lambda row: row["suite"])
        for suite, part in list(suites.items())[:_MOST_LINES] if len(suites) > 1 else ():
            yield _folded(
                suite, _row_of(list(map(_table, [tables.statuses(part), *tables.gap_tables(part)])))
            )
        yield _folded("Each function", _table(_functions(own)))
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


def _functions(rows: list[Row]) -> Table:
    methods, lines = list(tables.by_method(rows)), []
    for rivals in tables.grouped(rows, lambda row: f"{row['index']} {row['path']}").values():
        cells = {
            row["method"]: ", ".join(
                f"{cost:.6g}" if cost < 1e300 else "vast" for cost in row["cost"].values()
            )
            or row["status"]
            for row in rivals
        }
        first = rivals[0]
        lines.append(
            [
                first["path"],
                first["function"] or "",
                str(first["nodes"]),
                *(cells.get(name, "") for name in methods),
            ]
        )
    names = max((list(row["cost"]) for row in rows), key=len)
    return Table(f"Costs: {', '.join(names)}", ["path", "function", "nodes", *methods], lines, 2)


def _row_of(parts: list[str]) -> str:
    return f'<div class="row">{"".join(parts)}</div>'


def _folded(summary: str, content: str) -> str:
    return f"<details>{tag('summary', summary)}{content}</details>"


def _table(table: Table) -> str:
    def line(cells: list[str], name: str) -> str:
        return (
            "<tr>"
            + "".join(
                tag(name, cell, "" if at < table.text_columns else "number") for at, cell in enumerate(cells)
            )
            + "</tr>"
        )

    if not table.lines:
        return ""
    rest = f" (the first {_MOST_LINES:,}; results.csv has them all)" * (len(table.lines) > _MOST_LINES)
    lines = [line(list(table.header), "th"), *(line(cells, "td") for cells in table.lines[:_MOST_LINES])]
    return f"<table>{tag('caption', table.title + rest)}{''.join(lines)}</table>"
