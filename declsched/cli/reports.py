"""The forms in which `verify` and `compare` print their reports, and the last word of every gate."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Sequence
from typing import Annotated, Literal

import typer

from declsched.cli import streams
from declsched.report import as_json
from declsched.report.gate import NOTHING_JUDGED, Gate
from declsched.report.results import Exit, FileReport

Style = Literal["terminal", "json", "sarif"]
Sarif = Annotated[bool, typer.Option("--sarif", help="Print the report as SARIF 2.1.0.")]


def style_of(json: bool, sarif: bool) -> Style:
    if json and sarif:
        raise typer.BadParameter("choose one of --json and --sarif")
    if json:
        return "json"
    return "sarif" if sarif else "terminal"


def print_for_programs(reports: Sequence[FileReport], style: Style, gate: Gate) -> None:
    """Errors go to standard error in any style."""
    for error in dict.fromkeys(report.error for report in reports if report.error is not None):
        streams.complain(error)
    if style == "json":
        sys.stdout.writelines(as_json.pieces(reports, gate.status))
        streams.say(sys.stdout, [""])
    elif style == "sarif":
        from declsched.report import sarif

        streams.say(sys.stdout, [sarif.dump(reports, gate)])


def warn_of(gaps: Iterable[FileReport]) -> None:
    terminal = streams.terminal_for(sys.stderr)
    for report in gaps:
        streams.say(sys.stderr, terminal.diagnostics(report))


def conclude(gate: Gate, subject: str, hints_at_undecided: bool = False) -> Exit:
    """Explains a status that no finding does."""
    if gate.has_judged_nothing:
        streams.complain(f"{subject}: {NOTHING_JUDGED}")
    elif gate.status is Exit.NO_ANSWER and gate.has_open_gaps:
        streams.say(sys.stderr, ["not all was judged, so the status is 3; --allow-unjudged accepts that"])
    elif gate.status is Exit.NO_ANSWER and hints_at_undecided:
        streams.say(
            sys.stderr, ["some outputs are undecided, so the status is 3; --allow-undecided accepts that"]
        )
    return gate.status
