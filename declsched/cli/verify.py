"""The `verify` command."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Annotated

import typer

from declsched.api import batches
from declsched.api.program import Program
from declsched.checking import verify as task
from declsched.checking.user_rules import UserRules, load_rules
from declsched.cli import options, streams
from declsched.cli.inputs import Selection, failure, files_under, load
from declsched.cli.reports import Sarif, Style, print_for_programs, style_of
from declsched.ir.model import Function, Outcome, Status
from declsched.report.results import Exit, FileReport
from declsched.support.errors import InputError
from declsched.support.processes import cores

_NODES_AT_ONCE = 100_000  # files are checked together, but not all held in memory

Loaded = tuple[Program, list[Function]] | FileReport


@dataclass(frozen=True, slots=True)
class Run:
    selection: Selection
    against: str | None
    gap: list[str]  # the objectives; none unless the gap is asked for
    registers: int | None
    unpin: bool
    clone: bool
    time_limit: float | None
    jobs: int | None
    strict: bool
    style: Style
    rule_paths: Sequence[str]


def verify(
    paths: Annotated[
        list[str], typer.Argument(metavar="INPUT...", help="Files or folders, or - for standard input.")
    ],
    against: Annotated[
        str | None,
        typer.Option(metavar="BEFORE", help="Also check that INPUT is a legal rescheduling of this file."),
    ] = None,
    gap: Annotated[
        bool, typer.Option("--gap", help="Set each valid schedule's cost beside the optimum.")
    ] = False,
    objective: options.Objectives = options.DEFAULT_OBJECTIVES,
    registers: options.Registers = None,
    unpin: options.Unpin = False,
    clone: options.Clone = False,
    rules: options.Rules = None,
    time_limit: options.TimeLimit = None,
    function: options.FunctionName = None,
    jobs: options.Jobs = None,
    phase: options.Phase = None,
    format: options.InputFormat = None,
    strict: options.Strict = False,
    json: options.Json = False,
    sarif: Sarif = False,
) -> None:
    if (unpin or clone) and not gap:
        raise typer.BadParameter("--unpin and --clone go with --gap")
    objectives = objective.split(",") if gap else []
    run = Run(
        Selection(format, function, phase),
        against,
        objectives,
        registers,
        unpin,
        clone,
        time_limit,
        jobs,
        strict,
        style_of(json, sarif),
        rules or [],
    )
    raise typer.Exit(_run(paths, run))


def _run(paths: Sequence[str], run: Run) -> Exit:
    files = [
        file
        for path in paths
        for file in (list(files_under(path)) or [path] if os.path.isdir(path) else [path])
    ]
    try:
        rules = load_rules(run.rule_paths)
        earlier = None if run.against is None else load(run.against, replace(run.selection, function=None))
    except InputError as error:
        return _report([failure(error.path or "", error)], run)
    reports: list[FileReport] = []
    with streams.progress("verifying", len(files)) as advance:
        for group in _groups(files, run):
            try:
                reports += _check(group, earlier, run, rules)
            except InputError as error:  # in the rules, or in what they ask of a function
                reports.append(failure(paths[0], error))
            advance(len(group))
    return _report(reports, run)


def _groups(files: Sequence[str], run: Run) -> Iterator[list[Loaded]]:
    group, size = list[Loaded](), 0
    for path in files:
        try:
            given = load(path, run.selection)
            group.append((given, [task.as_given(function) for function in given._to_search(run.unpin)]))
            size += sum(len(function.nodes) for function in given._functions)
        except InputError as error:
            group.append(failure(path, error))
        if size >= _NODES_AT_ONCE:
            yield group
            group, size = [], 0
    yield group


def _check(group: list[Loaded], earlier: Program | None, run: Run, rules: UserRules) -> Iterator[FileReport]:
    functions = [function for item in group if isinstance(item, tuple) for function in item[1]]
    verdicts = batches.run(partial(task.once, rules=rules), functions, jobs=run.jobs or cores())
    if run.gap:
        verdicts = _with_gaps(functions, verdicts, run, rules)
    rest = iter(verdicts)
    for item in group:
        if isinstance(item, FileReport):
            yield item
            continue
        given, outcomes = item[0], [next(rest) for _ in item[1]]
        try:
            yield given._report(outcomes) if earlier is None else _against(earlier, given, outcomes)
        except InputError as error:
            yield FileReport(given._name, given.format, error.describe(given._name))


def _against(earlier: Program, given: Program, outcomes: list[Outcome]) -> FileReport:
    from declsched.api.against import against

    report, error = against(earlier, given, outcomes)
    return replace(report, error=None if error is None else error.describe())


def _with_gaps(
    functions: list[Function], verdicts: list[Outcome], run: Run, rules: UserRules
) -> list[Outcome]:
    from declsched.search.goal import goal_from, solver_for
    from declsched.search.solve import solve

    valid = [index for index, verdict in enumerate(verdicts) if verdict.status is Status.VALID]
    solver = solver_for(rules)
    goal = goal_from(
        run.gap, run.time_limit, solver, False, rules, run.registers, unpin=run.unpin, clone=run.clone
    )
    chosen = [functions[index] for index in valid]
    optima = batches.run(partial(solve, goal=goal), chosen, goal.time_limit, run.jobs or cores())
    for index, optimum in zip(valid, optima, strict=True):
        verdicts[index].cost, verdicts[index].edits = optimum.cost, optimum.edits
        verdicts[index].advice = optimum.advice
    return verdicts


def _report(reports: list[FileReport], run: Run) -> Exit:
    if not print_for_programs(reports, run.style):
        terminal = streams.terminal_for(sys.stdout)
        for report in reports:
            streams.say(
                sys.stdout, [*terminal.diagnostics(report), *(terminal.gaps(report) if run.gap else ())]
            )
        if len(reports) > 1 or reports[0].error is None:
            streams.say(sys.stdout, [terminal.tally(reports)])
    return max(report.exit(run.strict) for report in reports)
