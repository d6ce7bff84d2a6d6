"""Sums the rows up, for the terminal, the page and the CSV.

A gap is measured only on functions whose optimum is proved, and its mean is the geometric mean of the ratios. A method
that failed on any of those functions gets no mean.
"""

from __future__ import annotations

import csv
import io
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from statistics import geometric_mean, median
from typing import NamedTuple

from declsched.bench.methods import LAYOUTS, PLACEMENTS
from declsched.bench.rows import (
    BASELINES,
    FAILURES,
    OPTIONAL_FIELDS,
    SOLVERS,
    Row,
    RowStatus,
    gauges,
    goal_of,
    new_row,
    problem_of,
)
from declsched.report.terminal import harmless

SETBACKS = (
    "invalid",
    "infeasible",
    RowStatus.TIMEOUT,
    RowStatus.MEMORY,
    RowStatus.CRASH,
    RowStatus.BAD_INPUT,
)
_SIZES = (100, 300, 1000, 3000, 10_000)
_FORMULA_STARTS = ("=", "+", "-", "@")


class Table(NamedTuple):
    title: str
    header: Sequence[str]
    lines: list[list[str]]
    text_columns: int = 1  # the others are numbers


def grouped(rows: Iterable[Row], key: Callable[[Row], str]) -> dict[str, list[Row]]:
    groups = defaultdict(list)
    for row in rows:
        groups[key(row)].append(row)
    return groups


def by_goal(rows: Iterable[Row]) -> dict[str, list[Row]]:
    return grouped((row for row in rows if row["method"]), goal_of)


def by_method(rows: Iterable[Row]) -> dict[str, list[Row]]:
    groups = grouped(rows, lambda row: row["method"])
    return {name: groups[name] for name in (*SOLVERS, *BASELINES, *sorted(groups)) if name in groups}


def statuses(rows: list[Row]) -> Table:
    seen = {row["status"] for row in rows}
    names = [
        name
        for name in dict.fromkeys(("optimal", "feasible", "valid", *SETBACKS, *sorted(seen)))
        if name in seen
    ]
    lines = []
    for method, own in by_method(rows).items():
        counts = Counter(row["status"] for row in own)
        seconds = [row["seconds"] for row in own if row["seconds"]]
        times = [f"{1000 * median(seconds):,.1f}", f"{sum(seconds):,.2f}"] if seconds else ["", ""]
        lines.append([method, *(f"{counts[name]:,}" if counts[name] else "" for name in names), *times])
    return Table("Outcomes", ["method", *names, "median ms", "total s"], lines)


class Standing(NamedTuple):
    """How one method did in one cost, on the functions whose optimum is proved."""

    ratios: list[float]  # each valid schedule's cost over the optimum
    invalid: int
    failed: int  # it crashed, or met a limit

    @property
    def functions(self) -> int:
        return len(self.ratios) + self.invalid + self.failed


def gauged(rows: list[Row]) -> list[str]:
    """The costs that have gaps."""
    return list(
        dict.fromkeys(name for row in rows for name in gauges(row, row["cost"]) if name in row["gap"])
    )


def standings(rows: list[Row], cost: str) -> dict[str, Standing]:
    """A baseline is not blamed for the half of a schedule that it leaves alone."""
    blameless = {"fallthrough": PLACEMENTS, "moves": {}}.get(cost, LAYOUTS)
    proved = {problem_of(row) for row in rows if row["status"] == "optimal" and cost in row["gap"]}
    found = {}
    for method, own in by_method(row for row in rows if row["method"] not in blameless).items():
        gaps = (row["gap"][cost] for row in own if cost in row["gap"])
        lost = [row["status"] for row in own if row["status"] in FAILURES and problem_of(row) in proved]
        invalid = lost.count(RowStatus.INVALID)
        found[method] = Standing(
            [math.inf if gap is None else 1 + gap for gap in gaps], invalid, len(lost) - invalid
        )
    return {method: standing for method, standing in found.items() if standing.functions}


def gap_tables(rows: list[Row]) -> list[Table]:
    header = ["method", "functions", "invalid", "failed", "at the optimum", "mean gap", "worst gap"]
    tables = []
    for cost in gauged(rows):
        lines = [[method, *_cells(standing)] for method, standing in standings(rows, cost).items()]
        if lines:
            used = [at for at in range(len(header)) if any(line[at] for line in lines)]
            shown = [[line[at] for at in used] for line in lines]
            tables.append(Table(f"Gap to the optimum: {cost}", [header[at] for at in used], shown))
    return tables


def _cells(standing: Standing) -> list[str]:
    """A mean of the valid schedules alone would reward a method for failing on the hard functions."""
    counts = [
        f"{count:,}" if count else "" for count in (standing.functions, standing.invalid, standing.failed)
    ]
    share = f"{100 * sum(ratio <= 1 for ratio in standing.ratios) / standing.functions:.1f} %"
    if standing.invalid or standing.failed:
        return [*counts, share, "-", "invalid" if standing.invalid else "failed"]
    mean = geometric_mean([ratio for ratio in standing.ratios if 0 < ratio < math.inf] or [1])
    return [*counts, share, *(f"{100 * (ratio - 1):+,.2f} %" for ratio in (mean, max(standing.ratios)))]


def proofs_by_size(rows: list[Row]) -> Table:
    """Of the functions that may have a schedule."""
    solvable = (row for row in rows if row["status"] not in ("infeasible", "invalid", "skipped"))
    solvers = by_method(row for row in solvable if row["method"] in SOLVERS)
    lines = []
    for low, high in zip((0, *_SIZES), (*_SIZES, math.inf), strict=True):
        parts = [[row for row in own if low <= (row["nodes"] or 0) < high] for own in solvers.values()]
        if any(parts):
            shares = [_share_proved(part) for part in parts]
            sizes = f"{low:,} to {high - 1:,}" if high < math.inf else f"{low:,} or more"
            lines.append([sizes, f"{max(map(len, parts)):,}", *shares])
    return Table("Proved optimal, by size", ["nodes", "functions", *solvers], lines)


def _share_proved(rows: list[Row]) -> str:
    proved = sum(row["status"] == "optimal" for row in rows)
    return f"{100 * proved / len(rows):.1f} %" if rows else ""


def as_text(table: Table) -> list[str]:
    cells = [list(map(harmless, line)) for line in (table.header, *table.lines)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    lines = [table.title]
    for line in cells:
        aligned = [
            cell.ljust(widths[at]) if at < table.text_columns else cell.rjust(widths[at])
            for at, cell in enumerate(line)
        ]
        lines.append("  " + "  ".join(aligned).rstrip())
    return [*lines, ""]


def as_csv(rows: list[Row]) -> bytes:
    nested = ("cost", "bound", "gap")
    plain = [name for name in new_row() if name not in nested]
    costs = []
    for field in nested:
        names = {name for row in rows for name in row[field]}
        costs += [(field, name) for name in sorted(names)]
    text = io.StringIO()
    writer = csv.writer(text)
    optional = [name for name in OPTIONAL_FIELDS if any(name in row for row in rows)]
    writer.writerow([*plain, *(f"{field}_{name}" for field, name in costs), *optional])
    for row in rows:
        amounts = (row[field].get(name, "") for field, name in costs)
        cells = [_inert(row.get(name)) for name in plain]
        cells += ["inf" if amount is None else amount for amount in amounts]
        writer.writerow(cells + [_inert(row.get(name)) for name in optional])
    return text.getvalue().encode()


def _inert(value: object) -> object:
    """A spreadsheet runs a cell that looks like a formula, unless an apostrophe leads it."""
    if not isinstance(value, str):
        return value
    text = harmless(value)
    return f"'{text}" if text.lstrip().startswith(_FORMULA_STARTS) else text
