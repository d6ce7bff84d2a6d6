"""The `verify` command: checks the given schedules of files and folders against the rules.

Files are loaded in groups of bounded size, and the functions of a group are checked together. --gap then solves each
valid function for its optimum, and --against compares it with its earlier version.
"""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Annotated, NamedTuple

import typer

from declsched.api import batches
from declsched.api.arguments import machine_in, rules_to_verify
from declsched.api.program import Program
from declsched.checking import verify as task
from declsched.checking.user_rules import UserRules
from declsched.cli import options, streams
from declsched.cli.folders import FoundFiles, files_in
from declsched.cli.inputs import Selection, display_name, failure, load
from declsched.cli.reports import Sarif, Style, conclude, print_for_programs, style_of, warn_of
from declsched.ir.model import Function, Outcome, Status
from declsched.report.gate import Gate
from declsched.report.results import FileReport
from declsched.support.collector import collect_if_grown
from declsched.support.errors import InputError
from declsched.support.processes import cores

_NODES_AT_ONCE = 100_000  # files are checked together, but not all held in memory
_BYTES_AS_A_NODE = 500  # a file of data and debug information takes memory too


class _Loaded(NamedTuple):
    program: Program
    functions: list[Function]


@dataclass(frozen=True, slots=True)
class VerifyOptions:
    selection: Selection
    against: str | None
    gap: list[str]  # the objectives; none unless the gap is asked for
    registers: int | None
    machine: str | None
    cpu: str | None
    unpin: bool
    clone: bool
    time_limit: float | None
    jobs: int | None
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
    machine: options.MachineFile = None,
    cpu: options.Cpu = None,
    unpin: options.Unpin = False,
    clone: options.Clone = False,
    rules: options.Rules = None,
    time_limit: options.TimeLimit = None,
    function: options.FunctionName = None,
    jobs: options.Jobs = None,
    phase: options.Phase = None,
    target: options.MirTarget = None,
    format: options.InputFormat = None,
    strict: options.Strict = False,
    allow_undecided: options.AllowUndecided = False,
    allow_unjudged: options.AllowUnjudged = False,
    json: options.Json = False,
    sarif: Sarif = False,
) -> None:
    if (unpin or clone) and not gap:
        raise typer.BadParameter("--unpin and --clone go with --gap")
    if machine is not None and not (gap or rules):
        raise typer.BadParameter("--machine goes with --gap or --rules")
    if cpu is not None and not gap:
        raise typer.BadParameter("--cpu goes with --gap")
    objectives = objective.split(",") if gap else []
    run = VerifyOptions(
        Selection(format, function, phase, target),
        against,
        objectives,
        registers,
        machine,
        cpu,
        unpin,
        clone,
        time_limit,
        jobs,
        style_of(json, sarif),
        rules or [],
    )
    gate, listing = Gate(allow_undecided, allow_unjudged, strict), _listing(paths)
    reports = _verified(listing.files, run)
    gate.count([*reports, *listing.passed_over])
    print_for_programs([*reports, *listing.passed_over], run.style, gate)
    if run.style == "terminal":
        _print_for_people(reports, run)
    warn_of(listing.passed_over)
    raise typer.Exit(conclude(gate, ", ".join(map(display_name, paths))))


def _listing(paths: Sequence[str]) -> FoundFiles:
    """A folder with nothing to read stands for itself, and is refused in its turn."""
    whole = FoundFiles()
    for path in paths:
        found = files_in(path) if os.path.isdir(path) else FoundFiles()
        whole.files += found.files or [path]
        whole.passed_over += found.passed_over
    named = set(map(os.path.normpath, whole.files))
    whole.passed_over = [report for report in whole.passed_over if os.path.normpath(report.path) not in named]
    return whole


def _verified(files: Sequence[str], run: VerifyOptions) -> list[FileReport]:
    try:
        rules = rules_to_verify(run.rule_paths, machine_in(run.machine))
        earlier = None if run.against is None else load(run.against, replace(run.selection, function=None))
    except InputError as error:
        return [failure(error.path or "", error)]
    reports: list[FileReport] = []
    with streams.progress("verifying", len(files)) as advance:
        for group in _groups(files, run):
            try:
                reports += _check(group, earlier, run, rules)
            except InputError as error:  # in the rules, or in what they ask of a function
                reports.append(failure(files[0], error))
            advance(len(group))
            group.clear()
            collect_if_grown()
    return reports


def _groups(files: Sequence[str], run: VerifyOptions) -> Iterator[list[_Loaded | FileReport]]:
    group: list[_Loaded | FileReport] = []
    size = 0
    for path in files:
        try:
            given = load(path, run.selection)
            functions = given._to_search(run.unpin) if run.gap else given._to_check(bool(run.rule_paths))
            group.append(_Loaded(given, list(map(task.as_given, functions))))
            size += sum(len(function.nodes) for function in functions) + len(given._data) // _BYTES_AS_A_NODE
        except InputError as error:
            group.append(failure(path, error))
        if size >= _NODES_AT_ONCE:
            yield group
            group, size = [], 0
    yield group


def _check(
    group: list[_Loaded | FileReport], earlier: Program | None, run: VerifyOptions, rules: UserRules
) -> Iterator[FileReport]:
    functions = []
    for item in group:
        if isinstance(item, _Loaded):
            functions += item.functions
    verdicts = batches.run(partial(task.once, rules=rules), functions, jobs=run.jobs or cores())
    if run.gap:
        verdicts = _with_gaps(functions, verdicts, _of_machine_code(group, run), run, rules)
    rest = iter(verdicts)
    for item in group:
        if isinstance(item, FileReport):
            yield item
            continue
        given, outcomes = item.program, [next(rest) for _ in item.functions]
        try:
            yield given._report(outcomes) if earlier is None else _against(earlier, given, outcomes)
        except InputError as error:
            yield FileReport(given._name, given.format, error.describe(given._name))


def _against(earlier: Program, given: Program, outcomes: list[Outcome]) -> FileReport:
    from declsched.api.against import against

    report, error = against(earlier, given, outcomes)
    return replace(report, error=None if error is None else error.describe())


def _of_machine_code(group: list[_Loaded | FileReport], run: VerifyOptions) -> dict[int, Outcome]:
    """Machine IR is solved file by file. The optima go by the place of each function in the group."""
    from declsched.api.solve import solve

    optima, start = dict[int, Outcome](), 0
    for item in group:
        if not isinstance(item, _Loaded):
            continue
        if item.program.format == "mir" or run.cpu is not None:
            result = solve(
                item.program,
                objectives=run.gap,
                rules=run.rule_paths,
                registers=run.registers,
                machine=run.machine,
                cpu=run.cpu,
                clone=run.clone,
                time_limit=run.time_limit,
                jobs=run.jobs or cores(),
            )
            optima.update(enumerate(result._outcomes, start))
        start += len(item.functions)
    return optima


def _with_gaps(
    functions: list[Function],
    verdicts: list[Outcome],
    known: dict[int, Outcome],
    run: VerifyOptions,
    rules: UserRules,
) -> list[Outcome]:
    valid = [index for index, verdict in enumerate(verdicts) if verdict.status is Status.VALID]
    if run.cpu is None:  # or else they are all Machine IR
        unsolved = [index for index in valid if index not in known]
        optima = _optima([functions[index] for index in unsolved], run, rules)
        known = known | dict(zip(unsolved, optima, strict=True))
    for index in valid:
        optimum = known[index]
        verdicts[index].cost, verdicts[index].edits = optimum.cost, optimum.edits
        verdicts[index].advice, verdicts[index].cycles = optimum.advice, optimum.cycles
    return verdicts


def _optima(functions: list[Function], run: VerifyOptions, rules: UserRules) -> list[Outcome]:
    from declsched.search.goal import Goal, solver_for
    from declsched.search.solve import solve

    given = Goal((), run.time_limit, solver_for(rules), rules=rules, registers=run.registers)
    goal = replace(given, unpin=run.unpin, clone=run.clone, machine=rules.machine).with_objectives(run.gap)
    return batches.run(partial(solve, goal=goal), functions, goal.time_limit, run.jobs or cores())


def _print_for_people(reports: list[FileReport], run: VerifyOptions) -> None:
    terminal = streams.terminal_for(sys.stdout)
    for report in reports:
        streams.say(sys.stdout, terminal.diagnostics(report))
        if run.gap:
            streams.say(sys.stdout, terminal.gaps(report))
    if len(reports) > 1 or reports[0].error is None:
        streams.say(sys.stdout, [terminal.tally(reports)])
