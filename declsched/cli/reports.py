"""The forms in which `verify` and `compare` print their reports, and the last word of every gate."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from declsched.cli import streams
from declsched.report import as_json
from declsched.report.gate import NOTHING_JUDGED, Gate
from declsched.report.results import Exit, FileReport
from declsched.report.terminal import counted, harmless

if TYPE_CHECKING:
    from declsched.report.known import KnownFindings

Style = Literal["terminal", "json", "sarif"]
Sarif = Annotated[bool, typer.Option("--sarif", help="Print the report as SARIF 2.1.0.")]


def style_of(json: bool, sarif: bool) -> Style:
    if json and sarif:
        raise typer.BadParameter("choose one of --json and --sarif")
    if json:
        return "json"
    return "sarif" if sarif else "terminal"


def print_for_programs(
    reports: Sequence[FileReport], style: Style, gate: Gate, summary: Mapping[str, object] | None = None
) -> None:
    """Errors go to standard error in any style. `summary` has more keys for the top of a JSON report."""
    for error in dict.fromkeys(report.error for report in reports if report.error is not None):
        streams.complain(error)
    if style == "json":
        sys.stdout.writelines(as_json.pieces(reports, gate.status, summary))
        streams.say(sys.stdout, [""])
    elif style == "sarif":
        from declsched.report import sarif

        text, cut = sarif.dump(reports, gate)
        streams.say(sys.stdout, [text])
        if cut is not None:
            streams.say(sys.stderr, [f"warning: {cut}"])


def warn_of(gaps: Iterable[FileReport]) -> None:
    terminal = streams.terminal_for(sys.stderr)
    for report in gaps:
        streams.say(sys.stderr, terminal.diagnostics(report))


def conclude(gate: Gate, subject: str, hints_at_undecided: bool = False) -> Exit:
    """Explains a status that no finding does."""
    if gate.known is not None and gate.judged:
        streams.say(sys.stderr, map(harmless, _against_known(gate.known)))
    if gate.has_judged_nothing:
        streams.complain(f"{subject}: {NOTHING_JUDGED}")
    elif gate.status is Exit.NO_ANSWER and gate.has_open_gaps:
        streams.say(sys.stderr, ["not all was judged, so the status is 3; --allow-unjudged accepts that"])
    elif gate.status is Exit.NO_ANSWER and hints_at_undecided:
        streams.say(
            sys.stderr, ["some outputs are undecided, so the status is 3; --allow-undecided accepts that"]
        )
    return gate.status


def _against_known(known: KnownFindings) -> Iterator[str]:
    if known.is_foreign:
        yield f"warning: {known.path} lists no file by the name of one of these, so nothing is known"
    line = f"{counted(known.known + known.new, 'finding')}: {known.known:,} known, {known.new:,} new"
    if known.not_found_again:
        line += f"; {known.path} lists {known.not_found_again:,} that this run did not find"
    yield line
