"""The `compare` command: pairs two files, or the files of two folders, and prints a verdict for each function.

api/comparison.py does the judging. A file without a partner is reported as not judged. With --log, compare_log.py takes
over, and with --llc, compare_llc.py.
"""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Annotated

import typer

from declsched.api.compare import known_rules
from declsched.api.comparison import Comparison
from declsched.api.passes import LogQuery
from declsched.cli import options, streams
from declsched.cli.compare_log import compare_log
from declsched.cli.folders import listing_of
from declsched.cli.inputs import Selection, display_name, failure, load
from declsched.cli.reports import Sarif, conclude, print_for_programs, style_of, warn_of
from declsched.ir.model import Relation
from declsched.report.gate import Gate
from declsched.report.results import FileReport, Remark, gaps_report
from declsched.support.collector import collect_if_grown
from declsched.support.errors import InputError

_NOT_WITH = {"--log": {"--llc", "--phase", "--format", "--target"}, "--llc": {"--phase", "--format"}}


def compare(
    paths: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[BEFORE AFTER | FILE...]",
            help="The earlier and the later file or folder. With --llc, files of LLVM IR.",
            show_default=False,
        ),
    ] = None,
    log: Annotated[
        str | None,
        typer.Option(
            metavar="FILE", help="Judge each pass in this dump of LLVM or spirv-opt; - is standard input."
        ),
    ] = None,
    llc: Annotated[
        str | None,
        typer.Option(
            metavar="COMMAND", help="Run this llc on each FILE, and judge the passes that move code."
        ),
    ] = None,
    passes: Annotated[
        list[str] | None,
        typer.Option("--pass", metavar="NAME", help="With --log or --llc, only this pass. Repeatable."),
    ] = None,
    keep: Annotated[
        str | None,
        typer.Option(metavar="DIR", help="Save the input and output of the first wrong pass here."),
    ] = None,
    ignore: Annotated[
        list[str] | None, typer.Option(metavar="RULE", help="Call nothing wrong for this rule. Repeatable.")
    ] = None,
    allow_undecided: options.AllowUndecided = False,
    allow_unjudged: options.AllowUnjudged = False,
    cross_check: Annotated[
        bool, typer.Option("--cross-check", help="Search for a witness after each proof too.")
    ] = False,
    function: options.FunctionName = None,
    phase: options.Phase = None,
    target: options.MirTarget = None,
    format: options.InputFormat = None,
    jobs: options.Jobs = None,
    json: options.Json = False,
    sarif: Sarif = False,
) -> None:
    style = style_of(json, sarif)
    paths = paths or []
    given = {"--log": log, "--llc": llc, "--pass": passes or None, "--keep": keep, "--jobs": jobs}
    given |= {"--phase": phase, "--format": format, "--target": target}
    _check_usage(paths, {option for option, value in given.items() if value is not None})
    try:
        ignored = known_rules(ignore or ())
    except InputError as error:
        raise typer.BadParameter(error.cause) from None
    gate = Gate(allow_undecided, allow_unjudged)
    query = LogQuery(passes or (), function, ignored, cross_check)
    if log is not None:
        raise typer.Exit(compare_log(log, query, keep, style, gate))
    if llc is not None:
        from declsched.cli.compare_llc import compare_llc

        raise typer.Exit(compare_llc(llc, paths, query, target, keep, jobs, style, gate))
    before, after = paths
    passed_over: list[FileReport] = []
    reports = _compare_paths(
        before, after, passed_over, Selection(format, function, phase, target), ignored, cross_check
    )
    gate.count([*reports, *passed_over])
    print_for_programs([*reports, *passed_over], style, gate)
    if style == "terminal":
        _print_for_people(reports)
    warn_of(passed_over)
    raise typer.Exit(conclude(gate, display_name(after)))


def _check_usage(paths: list[str], given: set[str]) -> None:
    if "--llc" in given:
        if not paths:
            raise typer.BadParameter("--llc needs at least one FILE of LLVM IR")
    elif len(paths) != (0 if "--log" in given else 2):
        raise typer.BadParameter("give BEFORE and AFTER, or else --log FILE, or --llc COMMAND FILE...")
    if not given & {"--log", "--llc"} and given & {"--pass", "--keep"}:
        raise typer.BadParameter("--pass and --keep go with --log or --llc")
    if "--jobs" in given and "--llc" not in given:
        raise typer.BadParameter("--jobs goes with --llc")
    for mode, refused in _NOT_WITH.items():
        if mode in given and (clashes := sorted(given & refused)):
            raise typer.BadParameter(f"{clashes[0]} does not go with {mode}")
    if paths.count(streams.STANDARD) > 1:
        raise typer.BadParameter("only one of the files can be standard input")


def _compare_paths(
    before: str,
    after: str,
    passed_over: list[FileReport],
    selection: Selection,
    ignored: frozenset[str],
    cross_check: bool,
) -> list[FileReport]:
    """Adds to `passed_over` what the folders hold, and was not read."""
    try:
        pairs = list(_pairs(before, after, passed_over))
    except InputError as error:
        return [failure(after, error)]
    reports = []
    with streams.progress("comparing", 0) as advance:
        for old, new in pairs:
            if old is not None and new is not None:
                reports.append(_compare_files(old, new, selection, ignored, cross_check, advance))
            else:
                message = f"{after if old else before} has no file of this name to compare it with"
                reports.append(
                    gaps_report(old or new or "", [Remark("unjudged-move", message)], Relation.UNDECIDED)
                )
    return reports


def _pairs(before: str, after: str, passed_over: list[FileReport]) -> Iterator[tuple[str | None, str | None]]:
    """Files in folders go by their relative paths; failing that, by those without their extensions."""
    if not os.path.isdir(before) and not os.path.isdir(after):
        yield before, after
        return
    olds, news = _files_by_name(before, passed_over), _files_by_name(after, passed_over)
    if not olds and not news:
        raise InputError("this folder holds no file of a format that declsched reads", path=after)
    by_stem = {os.path.splitext(name)[0]: name for name in olds if name not in news}
    for name, file in news.items():
        partner = name if name in olds else by_stem.pop(os.path.splitext(name)[0], "")
        yield olds.pop(partner, None), file
    for file in olds.values():
        yield file, None


def _files_by_name(folder: str, passed_over: list[FileReport]) -> dict[str, str]:
    if not os.path.exists(folder):
        raise InputError("there is no such folder", path=folder)
    if not os.path.isdir(folder):
        raise InputError("compare takes two files or two folders", path=folder)
    listing = listing_of(folder)
    passed_over += listing.passed_over
    return {os.path.relpath(file, folder): file for file in listing.files}


def _compare_files(
    old: str,
    new: str,
    selection: Selection,
    ignored: frozenset[str],
    cross_check: bool,
    advance: Callable[..., None],
) -> FileReport:
    def on_done(count: int) -> None:
        advance(count)
        collect_if_grown()

    try:
        earlier = load(old, replace(selection, function=None))
        comparison = Comparison(earlier, load(new, selection), cross_check=cross_check)
        advance(0, len(comparison.after._chosen))
        return comparison.report(comparison.outcomes(ignored, on_done=on_done))
    except InputError as error:
        return failure(error.path or new, error)


def _print_for_people(reports: list[FileReport]) -> None:
    terminal = streams.terminal_for(sys.stdout)
    for report in reports:
        streams.say(sys.stdout, terminal.verdicts(report, with_proved=len(reports) == 1))
    if len(reports) > 1 or reports[0].error is None:
        streams.say(sys.stdout, [terminal.tally(reports)])
