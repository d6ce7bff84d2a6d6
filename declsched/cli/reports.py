"""The forms in which `verify` and `compare` print their reports."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from typing import Annotated, Literal

import typer

from declsched.cli import streams
from declsched.report import as_json
from declsched.report.results import FileReport

Style = Literal["terminal", "json", "sarif"]
Sarif = Annotated[bool, typer.Option("--sarif", help="Print the report as SARIF 2.1.0.")]


def style_of(json: bool, sarif: bool) -> Style:
    if json and sarif:
        raise typer.BadParameter("choose one of --json and --sarif")
    return "json" if json else "sarif" if sarif else "terminal"


def print_for_programs(reports: Sequence[FileReport], style: Style) -> bool:
    """Errors go to standard error in any style. Returns whether the report has been printed."""
    for error in dict.fromkeys(report.error for report in reports if report.error is not None):
        streams.complain(error)
    if style == "json":
        streams.say(sys.stdout, [as_json.dump(reports)])
    elif style == "sarif":
        from declsched.report import sarif

        streams.say(sys.stdout, [sarif.dump(reports)])
    return style != "terminal"
