"""The `verify` command."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Annotated, Literal

import typer

from declsched.api import workers
from declsched.api.program import Program
from declsched.checking import verify as task
from declsched.checking.user_rules import UserRules, load_rules
from declsched.cli import options, streams
from declsched.cli.inputs import Selection, cores, failure, files_under, load
from declsched.ir.model import Function, Outcome, Status
from declsched.report import as_json
from declsched.report.results import Exit, FileReport
from declsched.support.errors import InputError

_NODES_AT_ONCE = 100_000  # files are checked together, but not all held in memory

Loaded = tuple[Program, list[Function]] | FileReport


@dataclass(frozen=True, slots=True)
class Run:
    selection: Selection
    against: str | None
    gap: list[str]  # the objectives; none unless the gap is asked for
    registers: int | None
    time_limit: float | None
    jobs: int | None
    strict: bool
    style: Literal["terminal", "json", "sarif"]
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
    rules: options.Rules = None,
    time_limit: options.TimeLimit = None,
    function: options.FunctionName = None,
    jobs: options.Jobs = None,
    phase: options.Phase = None,
    format: options.InputFormat = None,
    strict: options.Strict = False,
    json: options.Json = False,
    sarif: Annotated[bool, typer.Option("--sarif", help="Print the report as SARIF 2.1.0.")] = False,
) -> None:
    if json and sarif:
        raise typer.BadParameter("choose one of --json and --sarif")
    objectives = objective.split(",") if gap else []
    style: Literal["terminal", "json", "sarif"] = "json" if json else "sarif" if sarif else "terminal"
    run = Run(
        Selection(format, function, phase),
        against,
        objectives,
        registers,
        time_limit,
        jobs,
        strict,
        style,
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
        for group in _groups(files, run.selection):
            try:
                reports += _check(group, earlier, run, rules)
            except InputError as error:  # in the rules, or in what they ask of a function
                reports.append(failure(paths[0], error))
            advance(len(group))
    return _report(reports, run)


def _groups(files: Sequence[str], selection: Selection) -> Iterator[list[Loaded]]:
    group, size = list[Loaded](), 0
    for path in files:
        try:
            given = load(path, selection)
            group.append((given, [task.as_given(function) for function in given._functions]))
            size += sum(len(function.nodes) for function in given._functions)
        except InputError as error:
            group.append(failure(path, error))
        if size >= _NODES_AT_ONCE:
            yield group
            group, size = [], 0
    yield group


def _check(group: list[Loaded], earlier: Program | None, run: Run, rules: UserRules) -> Iterator[FileReport]:
    functions = [function for item in group if isinstance(item, tuple) for function in item[1]]
    verdicts = workers.run(partial(task.once, rules=rules), functions, jobs=run.jobs or cores())
    if run.gap:
        verdicts = _with_gaps(functions, verdicts, run, rules)
    rest = iter(verdicts)
    for item in group:
        if isinstance(item, FileReport):
            yield item
            continue
        given, outcomes = item[0], [next(rest) for _ in item[1]]
        try:
            yield given._report(outcomes if earlier is None else given._compared(earlier, outcomes))
        except InputError as error:
            yield FileReport(given._name, given.format, error.describe(given._name))


def _with_gaps(
    functions: list[Function], verdicts: list[Outcome], run: Run, rules: UserRules
) -> list[Outcome]:
    from declsched.search.goal import goal_from
    from declsched.search.solve import solve

    valid = [index for index, verdict in enumerate(verdicts) if verdict.status is Status.VALID]
    goal = goal_from(run.gap, run.time_limit, "z3" if rules.smt else "clingo", False, rules, run.registers)
    chosen = [functions[index] for index in valid]
    optima = workers.run(partial(solve, goal=goal), chosen, goal.time_limit, run.jobs or cores())
    for index, optimum in zip(valid, optima, strict=True):
        verdicts[index].cost, verdicts[index].edits = optimum.cost, optimum.edits
        verdicts[index].advice = optimum.advice
    return verdicts


def _report(reports: list[FileReport], run: Run) -> Exit:
    terminal = streams.terminal_for(sys.stdout)
    for report in reports:
        if report.error is not None:
            streams.complain(report.error)
        elif run.style == "terminal":
            streams.say(
                sys.stdout, [*terminal.diagnostics(report), *(terminal.gaps(report) if run.gap else ())]
            )
    if run.style == "json":
        streams.say(sys.stdout, [as_json.dump(reports)])
    elif run.style == "sarif":
        from declsched.report import sarif

        streams.say(sys.stdout, [sarif.dump(reports)])
    elif len(reports) > 1 or reports[0].error is None:
        streams.say(sys.stdout, [terminal.tally(reports)])
    return max(report.exit(run.strict) for report in reports)
