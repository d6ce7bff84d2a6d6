"""The `solve` command."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Annotated, Any

import typer

import declsched
from declsched.api.program import Program
from declsched.cli import options, streams
from declsched.cli.inputs import Selection, failure, load
from declsched.cli.placements import write_numbered
from declsched.cli.rewriting import RewriteOptions, conclude, rewrite
from declsched.report.results import Exit
from declsched.support.errors import InputError
from declsched.support.processes import cores


def solve(
    path: options.Input,
    output: options.Output = None,
    objective: options.Objectives = options.DEFAULT_OBJECTIVES,
    rules: options.Rules = None,
    registers: options.Registers = None,
    machine: options.MachineFile = None,
    cpu: options.Cpu = None,
    rename: options.Rename = False,
    unpin: options.Unpin = False,
    clone: options.Clone = False,
    solver: options.Solver = options.SolverName.CLINGO,
    cross_check: Annotated[
        bool, typer.Option("--cross-check", help="Have the other solver confirm each answer.")
    ] = False,
    count: Annotated[
        int | None, typer.Option("--all", metavar="N", min=1, help="List up to N placements, best first.")
    ] = None,
    time_limit: options.TimeLimit = None,
    function: options.FunctionName = None,
    jobs: options.Jobs = None,
    phase: options.Phase = None,
    target: options.MirTarget = None,
    format: options.InputFormat = None,
    strict: options.Strict = False,
    json: options.Json = False,
) -> None:
    run = RewriteOptions(
        path, Selection(format, function, phase, target), output, time_limit, jobs, strict, json, rules or []
    )
    asked: dict[str, Any] = {
        "objectives": objective.split(","),
        "solver": solver,
        "rules": run.rules,
        "cross_check": cross_check,
        "registers": registers,
        "machine": machine,
        "unpin": unpin,
        "clone": clone,
        "time_limit": time_limit,
    }
    if count is not None and (cpu is not None or rename):
        raise typer.BadParameter(
            "--cpu and --rename are for Machine IR, where --all has no placements to list"
        )
    if count is not None:
        raise typer.Exit(_solve_all(run, partial(declsched.solve_all, count=count, **asked)))
    report = rewrite(
        run, "solving", partial(declsched.solve, cpu=cpu, rename=rename, jobs=jobs or cores(), **asked)
    )
    raise typer.Exit(conclude(run, [report]))


def _solve_all(run: RewriteOptions, work: Callable[[Program], list[declsched.Result]]) -> Exit:
    try:
        if run.output == streams.STANDARD or (run.output is None and not run.json):
            raise InputError(
                "--all writes one file for each placement, so it needs -o with a file name, or --json"
            )
        results = work(load(run.path, run.selection))
        if run.output and results[0]._report.exit(run.strict) is Exit.DONE:
            write_numbered(run.output, results, run.path)
    except InputError as error:
        return conclude(run, [failure(run.path, error)])
    return conclude(run, [result._report for result in results])
