"""The `compare` command: pairs two files, or the files of two folders, and prints a verdict for each function.

api/comparison.py does the judging. A file without a partner is reported as not judged. With --log, compare_log.py takes
over, and with --llc, compare_llc.py.
"""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import replace
from functools import partial
from typing import Annotated, NamedTuple

import typer

from declsched.api.compare import known_rules
from declsched.api.comparison import Comparison
from declsched.api.pass_query import PassQuery
from declsched.cli import options, streams
from declsched.cli.folders import PASSED_OVER, files_in
from declsched.cli.inputs import Selection, display_name, failure, load
from declsched.cli.keep import KeepFolder
from declsched.cli.reports import Sarif, conclude, print_for_programs, style_of, warn_of
from declsched.ir.model import Relation
from declsched.report.gate import Gate
from declsched.report.known import KnownFindings
from declsched.report.results import FileReport, Remark, gaps_report
from declsched.support import processes
from declsched.support.collector import collect_if_grown
from declsched.support.errors import InputError

_NOT_WITH = {"--log": {"--llc", "--phase", "--format", "--target"}, "--llc": {"--phase", "--format"}}


class _FilePair(NamedTuple):
    old: str | None
    new: str | None


def compare(
    paths: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[BEFORE AFTER | FILE...]",
            help="The earlier and the later file or folder. With --log, more logs. With --llc, files of LLVM IR.",
            show_default=False,
        ),
    ] = None,
    logs: Annotated[
        list[str] | None,
        typer.Option(
            "--log",
            metavar="FILE|FOLDER",
            help="Judge each pass in these dumps of LLVM or spirv-opt; - is standard input.",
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
    skipped: Annotated[
        list[str] | None,
        typer.Option("--skip-pass", metavar="NAME", help="With --log or --llc, not this pass. Repeatable."),
    ] = None,
    known: Annotated[
        str | None,
        typer.Option(metavar="REPORT", help="Do not fail for what this earlier report of --json lists."),
    ] = None,
    keep: Annotated[
        str | None,
        typer.Option(metavar="DIR", help="Save the input and output of the first wrong pass here."),
    ] = None,
    keep_undecided: Annotated[
        int | None,
        typer.Option(
            metavar="N", min=1, help="With --keep, also save up to N undecided pairs for each pass and rule."
        ),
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
    time_limit: options.TimeLimit = None,
    jobs: options.Jobs = None,
    json: options.Json = False,
    sarif: Sarif = False,
) -> None:
    style = style_of(json, sarif)
    paths = paths or []
    given = {"--log": logs, "--llc": llc, "--pass": passes, "--skip-pass": skipped, "--keep": keep}
    given |= {"--phase": phase, "--format": format, "--target": target}
    _check_usage(paths, {option for option, value in given.items() if value is not None})
    if keep_undecided is not None and keep is None:
        raise typer.BadParameter("--keep-undecided goes with --keep DIR")
    folder = None if keep is None else KeepFolder(keep, keep_undecided or 0)
    try:
        ignored = known_rules(ignore or ())
    except InputError as error:
        raise typer.BadParameter(error.cause) from None
    gate = Gate(allow_undecided, allow_unjudged, known=None if known is None else KnownFindings(known))
    query = PassQuery(passes or (), skipped or (), function, ignored, cross_check, time_limit)
    jobs = jobs or processes.cores()
    if logs is not None:
        from declsched.cli.compare_log import compare_log

        raise typer.Exit(compare_log([*logs, *paths], query, folder, jobs, style, gate))
    if llc is not None:
        from declsched.cli.compare_llc import compare_llc

        raise typer.Exit(compare_llc(llc, paths, query, target, folder, jobs, style, gate))
    before, after = paths
    passed_over: list[FileReport] = []
    reports = _compare_paths(
        before, after, passed_over, Selection(format, function, phase, target), query, jobs
    )
    gate.expect(report.path for report in (*reports, *passed_over))
    reports, passed_over = gate.count(reports), gate.count(passed_over)
    print_for_programs([*reports, *passed_over], style, gate)
    if style == "terminal":
        _print_for_people(reports)
    warn_of(passed_over)
    raise typer.Exit(conclude(gate, display_name(after)))


def _check_usage(paths: list[str], given: set[str]) -> None:
    if "--llc" in given and not paths:
        raise typer.BadParameter("--llc needs at least one FILE of LLVM IR")
    if not given & {"--log", "--llc"}:
        if len(paths) != len(_FilePair._fields):
            raise typer.BadParameter("give BEFORE and AFTER, or else --log FILE..., or --llc COMMAND FILE...")
        if given & {"--pass", "--skip-pass", "--keep"}:
            raise typer.BadParameter("--skip-pass, --pass and --keep go with --log or --llc")
    for mode, refused in _NOT_WITH.items():
        if mode in given and (clashes := sorted(given & refused)):
            raise typer.BadParameter(f"{clashes[0]} does not go with {mode}")
    if paths.count(streams.STANDARD) > 1:
        raise typer.BadParameter("only one of the files can be standard input")


def _compare_paths(
    before: str, after: str, passed_over: list[FileReport], selection: Selection, query: PassQuery, jobs: int
) -> list[FileReport]:
    """Adds to `passed_over` what the folders hold, and was not read."""
    try:
        pairs = list(_pairs(before, after, passed_over))
    except InputError as error:
        return [failure(after, error)]
    whole = [(pair.old, pair.new) for pair in pairs if pair.old is not None and pair.new is not None]
    judged = iter(_compare_all(whole, selection, query, jobs))
    reports = []
    for old, new in pairs:
        if old is not None and new is not None:
            reports.append(next(judged))
        else:
            message = f"{after if old else before} has no file of this name to compare it with"
            reports.append(gaps_report(old or new or "", [Remark(PASSED_OVER, message)], Relation.UNDECIDED))
    return reports


def _compare_all(
    pairs: list[tuple[str, str]], selection: Selection, query: PassQuery, jobs: int
) -> list[FileReport]:
    """Several pairs share the processes, and so do the functions of a single one."""
    with streams.progress("comparing", 0) as advance:
        if len(pairs) == 1:
            return [_compare_files(*pairs[0], selection, query, jobs, advance)]
        advance(0, len(pairs))
        reports = {}
        with closing(processes.spread(partial(_in_worker, selection, query), pairs, jobs=jobs)) as ends:
            for index, report in ends:
                assert report is not None  # no limit of time applies to a whole file
                reports[index] = report
                advance(1)
    return [reports[index] for index in range(len(pairs))]


def _in_worker(selection: Selection, query: PassQuery, pair: tuple[str, str]) -> Iterator[FileReport]:
    yield _compare_files(*pair, selection, query)
    collect_if_grown()


def _pairs(before: str, after: str, passed_over: list[FileReport]) -> Iterator[_FilePair]:
    """Files in folders go by their relative paths; failing that, by those without their extensions."""
    if not os.path.isdir(before) and not os.path.isdir(after):
        yield _FilePair(before, after)
        return
    olds, news = _files_by_name(before, passed_over), _files_by_name(after, passed_over)
    if not olds and not news:
        raise InputError("this folder holds no file of a format that declsched reads", path=after)
    by_stem = {os.path.splitext(name)[0]: name for name in olds if name not in news}
    for name, file in news.items():
        partner = name if name in olds else by_stem.pop(os.path.splitext(name)[0], "")
        yield _FilePair(olds.pop(partner, None), file)
    for file in olds.values():
        yield _FilePair(file, None)


def _files_by_name(folder: str, passed_over: list[FileReport]) -> dict[str, str]:
    if not os.path.exists(folder):
        raise InputError("there is no such folder", path=folder)
    if not os.path.isdir(folder):
        raise InputError("compare takes two files or two folders", path=folder)
    listing = files_in(folder)
    passed_over += listing.passed_over
    return {os.path.relpath(file, folder): file for file in listing.files}


def _compare_files(
    old: str,
    new: str,
    selection: Selection,
    query: PassQuery,
    jobs: int = 1,
    advance: Callable[..., None] = lambda count, more=0: None,
) -> FileReport:
    try:
        earlier, later = load(old, replace(selection, function=None)), load(new, selection)
        comparison = Comparison(
            earlier, later, cross_check=query.cross_check, time_limit=query.time_limit, jobs=jobs
        )
        advance(0, len(later._chosen))
        return comparison.report(comparison.outcomes(query.ignored, on_done=advance))
    except InputError as error:
        return failure(error.path or new, error)


def _print_for_people(reports: list[FileReport]) -> None:
    terminal = streams.terminal_for(sys.stdout)
    for report in reports:
        streams.say(sys.stdout, terminal.verdicts(report, with_proved=len(reports) == 1))
    if len(reports) > 1 or reports[0].error is None:
        streams.say(sys.stdout, [terminal.tally(reports)])
