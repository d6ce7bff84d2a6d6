"""A row of results: one scheduler on one function. Its fields are a promise; docs/bench.md lists them."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from enum import StrEnum
from typing import Any

from declsched.search import block_objectives

VERSION = 1
SOLVERS = ("clingo", "z3")
CYCLE_BASELINES = ("list", "hill-climb")
BASELINES = ("given", "early", "late", "click-depth", "click-frequency", "rpo", "chains", *CYCLE_BASELINES)
_SAME_COST = 1e-7  # relative. A solver's weights are rounded to 29 bits, and the errors of many add up.
_LEVEL_AFTER_OURS = -10  # a user's objective at this level or below only breaks ties

Row = dict[str, Any]
# A failed run's files by name, on their way to the store. It is never a field of a stored row.
EVIDENCE = "evidence"
# Only a row that has a use for one of these has it, so older rows stay as they were stored.
GOAL_OPTIONS = ("rules", "unpin", "clone", "machine")
OPTIONAL_FIELDS = (*GOAL_OPTIONS, "kept", "moved")


class RowStatus(StrEnum):
    """A row's status, where it is not a solver's."""

    VALID = "valid"
    INVALID = "invalid"
    SKIPPED = "skipped"
    NOT_APPLICABLE = "not-applicable"
    TIMEOUT = "timeout"
    MEMORY = "out-of-memory"
    CRASH = "crash"
    BAD_INPUT = "bad-input"


FAILURES = (RowStatus.INVALID, RowStatus.CRASH, RowStatus.TIMEOUT, RowStatus.MEMORY)


def new_row(**fields: object) -> Row:
    names = "suite path sha256 format index function nodes blocks objective registers method status message seconds mebibytes"
    return {
        "declsched": VERSION,
        **dict.fromkeys(names.split()),
        "cost": {},
        "bound": {},
        "gap": {},
        **fields,
    }


def goal_of(row: Row) -> str:
    """In words. Rows compare only if it is the same."""
    parts = [row["objective"]]
    if row["registers"] is not None:
        parts.append(f"with {row['registers']} registers")
    if row.get("machine"):
        parts.append(f"on {row['machine']}")
    if row.get("rules"):
        parts.append(f"under {row['rules']}")
    parts += [f"--{name}" for name in ("unpin", "clone") if row.get(name)]
    return " ".join(filter(None, parts))


def problem_of(row: Row) -> tuple[object, ...]:
    return row["path"], row["sha256"], row["index"], goal_of(row)


def key_of(row: Row) -> tuple[object, ...]:
    return *problem_of(row), row["method"]


def in_order(rows: Iterable[Row]) -> list[Row]:
    """The same order however the runs happened to end."""
    rank = {name: at for at, name in enumerate((*SOLVERS, *BASELINES))}

    def place(row: Row) -> tuple[object, ...]:
        method = rank.get(row["method"], len(rank)), row["method"] or ""
        return (row["path"], row["sha256"] or "", row["index"] or 0, goal_of(row), method)

    return sorted(rows, key=place)


def gauges(row: Row, costs: Iterable[str]) -> list[str]:
    """The costs that a solver minimises in their own right: the first for the nodes, and the first for the layout."""
    levels = {int(name.partition("@")[2] or 0): name for name in costs if name.partition("@")[0] == "rules"}
    if levels and max(levels) > _LEVEL_AFTER_OURS:
        return [levels[max(levels)], *(name for name in gauges(row, ()) if name == "fallthrough")]
    listed = (row["objective"] or "").split(",")
    if listed[0] in ("moves", *block_objectives.NAMES):
        return listed[:1]
    free = listed[: listed.index("moves")] if "moves" in listed else listed  # moves ties both to the input
    names = [name for name in free if name in ("work", "late")][:1]
    if "fallthrough" in free:
        names.append("fallthrough")
    return ["work+spill" if name == "work" and row["registers"] is not None else name for name in names]


def optima(rows: Sequence[Row]) -> dict[tuple[object, ...], Row]:
    """The costs that a solver proved, by problem."""
    return {problem_of(row): row["cost"] for row in reversed(rows) if row["status"] == "optimal"}


def fill_in_gaps(rows: Sequence[Row]) -> None:
    """A gap is the cost over the proved optimum, less 1. Without a proof there is none, nor of a negative optimum."""
    proved = optima(rows)
    for row in rows:
        optimum = proved.get(problem_of(row), {})
        names = (name for name in gauges(row, optimum) if optimum.get(name, -1) >= 0 and name in row["cost"])
        row["gap"] = {name: gap_between(row["cost"][name], optimum[name]) for name in names}


def gap_between(cost: float, optimum: float) -> float | None:
    """None stands for infinity, which JSON lacks."""
    if not optimum:
        return None if cost else 0
    try:
        gap = cost / optimum - 1
    except OverflowError:
        return None
    return 0 if abs(gap) < _SAME_COST else gap
