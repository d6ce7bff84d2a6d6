"""The `compare` command."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Annotated

import typer

from declsched.api.compare import known_rules
from declsched.api.comparison import WHOLE_FILE, Comparison
from declsched.cli import options, streams
from declsched.cli.compare_log import compare_log
from declsched.cli.inputs import Selection, failure, files_under, load
from declsched.cli.reports import Sarif, print_for_programs, style_of
from declsched.ir.model import Relation, Status
from declsched.report.results import FileReport, FunctionReport, Remark, comparison_exit
from declsched.support.errors import InputError


def compare(
    before: Annotated[
        str | None, typer.Argument(metavar="BEFORE", help="The earlier file or folder.", show_default=False)
    ] = None,
    after: Annotated[
        str | None, typer.Argument(metavar="AFTER", help="The later file or folder.", show_default=False)
    ] = None,
    log: Annotated[
        str | None,
        typer.Option(
            metavar="FILE", help="Judge each pass in this dump of LLVM or spirv-opt; - is standard input."
        ),
    ] = None,
    passes: Annotated[
        list[str] | None, typer.Option("--pass", metavar="NAME", help="In a log, only this pass. Repeatable.")
    ] = None,
    keep: Annotated[
        str | None,
        typer.Option(metavar="DIR", help="Save the input and output of the first wrong pass here."),
    ] = None,
    ignore: Annotated[
        list[str] | None, typer.Option(metavar="RULE", help="Call nothing wrong for this rule. Repeatable.")
    ] = None,
    allow_undecided: Annotated[
        bool, typer.Option("--allow-undecided", help="Exit with 0, not 3, if some function is undecided.")
    ] = False,
    cross_check: Annotated[
        bool, typer.Option("--cross-check", help="Search for a witness after each proof too.")
    ] = False,
    function: options.FunctionName = None,
    phase: options.Phase = None,
    format: options.InputFormat = None,
    json: options.Json = False,
    sarif: Sarif = False,
) -> None:
    style = style_of(json, sarif)
    if (log is None) != (after is not None) or (log is not None and before is not None):
        raise typer.BadParameter("give BEFORE and AFTER, or else --log FILE")
    if log is None and (passes or keep is not None):
        raise typer.BadParameter("--pass and --keep go with --log")
    if log is not None and (phase is not None or format is not None):
        raise typer.BadParameter("--phase and --format do not go with --log")
    if before == after == streams.STANDARD:
        raise typer.BadParameter("only one of BEFORE and AFTER can be standard input")
    try:
        ignored = known_rules(ignore or ())
    except InputError as error:
        raise typer.BadParameter(error.cause) from None
    if log is not None:
        reports = compare_log(log, passes or [], ignored, function, keep, style, cross_check)
    else:
        assert before is not None and after is not None
        reports = _compare_paths(before, after, Selection(format, function, phase), ignored, cross_check)
        if not print_for_programs(reports, style):
            _print_for_people(reports)
    raise typer.Exit(comparison_exit(reports, allow_undecided))


def _compare_paths(
    before: str, after: str, selection: Selection, ignored: frozenset[str], cross_check: bool
) -> list[FileReport]:
    try:
        pairs = list(_pairs(before, after))
    except InputError as error:
        return [failure(after, error)]
    with streams.progress("comparing", 0) as advance:
        return [
            _compare_files(old, new, selection, ignored, cross_check, advance)
            if old and new
            else _unpaired(old, new, before, after)
            for old, new in pairs
        ]


def _pairs(before: str, after: str) -> Iterator[tuple[str | None, str | None]]:
    """Files in folders go by their relative paths; failing that, by those without their extensions."""
    if not os.path.isdir(before) and not os.path.isdir(after):
        yield before, after
        return
    for path in (before, after):
        if not os.path.isdir(path):
            cause = (
                "compare takes two files or two folders"
                if os.path.exists(path)
                else "there is no such folder"
            )
            raise InputError(cause, path=path)
    olds, news = (
        {os.path.relpath(file, folder): file for file in files_under(folder)} for folder in (before, after)
    )
    if not olds and not news:
        raise InputError("this folder holds no file of a format that declsched reads", path=after)
    spare = {os.path.splitext(name)[0]: name for name in olds if name not in news}
    for name, file in news.items():
        yield olds.pop(name if name in olds else spare.pop(os.path.splitext(name)[0], ""), None), file
    yield from ((file, None) for file in olds.values())


def _compare_files(
    old: str,
    new: str,
    selection: Selection,
    ignored: frozenset[str],
    cross_check: bool,
    advance: Callable[..., None],
) -> FileReport:
    try:
        earlier = load(old, replace(selection, function=None))
        comparison = Comparison(earlier, load(new, selection), cross_check=cross_check)
        advance(0, len(comparison.after._chosen))
        return comparison.report(comparison.outcomes(ignored, on_done=advance))
    except InputError as error:
        return failure(error.path or new, error)


def _unpaired(old: str | None, new: str | None, before: str, after: str) -> FileReport:
    remark = Remark(
        "unjudged-move", f"{after if old else before} has no file of this name to compare it with"
    )
    function = FunctionReport(WHOLE_FILE, Status.UNKNOWN, [], [remark], {}, [], None, Relation.UNDECIDED)
    return FileReport(old or new or "", functions=[function])


def _print_for_people(reports: list[FileReport]) -> None:
    terminal = streams.terminal_for(sys.stdout)
    for report in reports:
        streams.say(sys.stdout, terminal.verdicts(report, with_proved=len(reports) == 1))
    if len(reports) > 1 or reports[0].error is None:
        streams.say(sys.stdout, [terminal.tally(reports)])
