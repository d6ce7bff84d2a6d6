"""Sums the rows up, for the terminal, the page and the CSV.

A gap is measured against the proved optimum, or without one against the best known schedule and against the bound. Its
mean is the geometric mean of the ratios. A method that failed where another found a schedule gets no mean.
"""

from __future__ import annotations

import csv
import io
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from statistics import geometric_mean, median
from typing import NamedTuple

from declsched.bench.methods import LAYOUTS, ORDERS, PLACEMENTS
from declsched.bench.references import Reference, references
from declsched.bench.rows import (
    BASELINES,
    FAILURES,
    OPTIONAL_FIELDS,
    SOLVERS,
    Row,
    RowStatus,
    gap_between,
    goal_of,
    new_row,
    problem_of,
)
from declsched.report.terminal import harmless
from declsched.search import block_objectives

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
    """How one method did in one cost, on the functions for which a schedule is known."""

    ratios: list[float]  # each valid schedule's cost over the optimum, or else over the best known
    ratios_to_bound: list[float]  # the same over the bound; infinite without one
    invalid: int
    failed: int  # it crashed, or met a limit

    @property
    def functions(self) -> int:
        return len(self.ratios) + self.invalid + self.failed


class Ranking(NamedTuple):
    """Of the methods, in one cost."""

    standings: dict[str, Standing]
    functions: int
    unproved: int


def rankings(rows: list[Row]) -> dict[str, Ranking]:
    """By cost. A negative cost gives no ratio, so its function is left out."""
    found = {}
    for cost, by_problem in references(rows).items():
        known = {problem: reference for problem, reference in by_problem.items() if reference.best >= 0}
        rivals = by_method(row for row in rows if problem_of(row) in known and _decides(row, cost))
        standings = {method: _standing(own, cost, known) for method, own in rivals.items()}
        if standings := {method: standing for method, standing in standings.items() if standing.functions}:
            unproved = sum(not reference.is_proved for reference in known.values())
            found[cost] = Ranking(standings, len(known), unproved)
    return found


def _decides(row: Row, cost: str) -> bool:
    """A baseline is not blamed for the part of a schedule that it leaves alone."""
    method = row["method"]
    if method in PLACEMENTS:
        return cost != "fallthrough" and cost not in block_objectives.NAMES
    if method in LAYOUTS:
        return cost in ("fallthrough", "moves")
    if method in ORDERS and row.get("machine"):  # without a machine, the name is a user's
        return cost == "cycles" or cost.startswith("rules")
    return True


def _standing(rows: list[Row], cost: str, known: dict[tuple[object, ...], Reference]) -> Standing:
    ratios, ratios_to_bound = [], []
    for row in rows:
        if cost in row["cost"]:
            best, bound = known[problem_of(row)]
            ratios.append(_ratio(row["cost"][cost], best))
            ratios_to_bound.append(_ratio(row["cost"][cost], bound))
    lost = [row["status"] for row in rows if row["status"] in FAILURES]
    invalid = lost.count(RowStatus.INVALID)
    return Standing(ratios, ratios_to_bound, invalid, len(lost) - invalid)


def _ratio(cost: float, base: float | None) -> float:
    gap = None if base is None or base < 0 else gap_between(cost, base)
    return math.inf if gap is None else 1 + gap


def gap_tables(rows: list[Row]) -> list[Table]:
    tables = []
    for cost, ranking in rankings(rows).items():
        base = "the best known" if ranking.unproved else "the optimum"
        title = f"Gap to {base}: {cost}"
        header = ["method", "functions", "invalid", "failed", f"at {base}", "mean gap", "worst gap"]
        if ranking.unproved:
            title += f" (no optimum is proved for {ranking.unproved:,} of {ranking.functions:,})"
            header += ["mean to the bound", "worst to the bound"]
        lines = [[method, *_cells(standing)] for method, standing in ranking.standings.items()]
        used = [at for at in range(len(header)) if any(line[at] for line in lines)]
        shown = [[line[at] for at in used] for line in lines]
        tables.append(Table(title, [header[at] for at in used], shown))
    return tables


def _cells(standing: Standing) -> list[str]:
    """A mean of the valid schedules alone would reward a method for failing on the hard functions."""
    counts = [
        f"{count:,}" if count else "" for count in (standing.functions, standing.invalid, standing.failed)
    ]
    share = f"{100 * sum(ratio <= 1 for ratio in standing.ratios) / standing.functions:.1f} %"
    if standing.invalid or standing.failed:
        return [*counts, share, "-", "invalid" if standing.invalid else "failed", "-", "-"]
    # Nor may the mean to the bound pass over a function that has none.
    has_bounds = standing.ratios_to_bound.count(math.inf) == standing.ratios.count(math.inf)
    to_bound = _mean_and_worst(standing.ratios_to_bound) if has_bounds else ["-", "-"]
    return [*counts, share, *_mean_and_worst(standing.ratios), *to_bound]


def _mean_and_worst(ratios: list[float]) -> list[str]:
    mean = geometric_mean([ratio for ratio in ratios if 0 < ratio < math.inf] or [1])
    return [f"{100 * (ratio - 1):+,.2f} %" for ratio in (mean, max(ratios))]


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


def _cost_columns(rows: list[Row], fields: Sequence[str]) -> list[tuple[str, str]]:
    """Each field, with each cost that some row has in it."""
    columns = []
    for field in fields:
        names = {name for row in rows for name in row[field]}
        columns += [(field, name) for name in sorted(names)]
    return columns


def as_csv(rows: list[Row]) -> bytes:
    nested = ("cost", "bound", "gap")
    plain = [name for name in new_row() if name not in nested]
    costs = _cost_columns(rows, nested)
    text = io.StringIO()
    writer = csv.writer(text)
    optional = [name for name in OPTIONAL_FIELDS if any(name in row for row in rows)]
    header = [*plain, *(f"{field}_{name}" for field, name in costs), *optional]
    unproved = {}
    for name, known in references(rows).items():
        if not all(reference.is_proved for reference in known.values()):
            unproved[name] = known
            header += [f"best_known_{name}", f"best_bound_{name}"]
    writer.writerow(header)
    for row in rows:
        amounts = (row[field].get(name, "") for field, name in costs)
        cells = [_inert(row.get(name)) for name in plain]
        cells += ["inf" if amount is None else amount for amount in amounts]
        cells += [_inert(row.get(name)) for name in optional]
        for known in unproved.values():
            cells += known.get(problem_of(row), ("", ""))
        writer.writerow(cells)
    return text.getvalue().encode()


def _inert(value: object) -> object:
    """A spreadsheet runs a cell that looks like a formula, unless an apostrophe leads it."""
    if not isinstance(value, str):
        return value
    text = harmless(value)
    return f"'{text}" if text.lstrip().startswith(_FORMULA_STARTS) else text
