"""The `repair` command."""

from __future__ import annotations

from functools import partial
from typing import Annotated

import typer

import declsched
from declsched.cli import options
from declsched.cli.inputs import Selection
from declsched.cli.rewriting import RewriteOptions, conclude, rewrite
from declsched.report.results import Exit
from declsched.support.processes import cores


def repair(
    path: options.Input,
    output: options.Output = None,
    diff: Annotated[
        bool, typer.Option("--diff", help="Print a diff. The result is then written only with -o.")
    ] = False,
    restructure: Annotated[
        bool,
        typer.Option(
            "--restructure", help="Structure any control flow: add switches, flags and copies, drop merges."
        ),
    ] = False,
    rules: options.Rules = None,
    time_limit: options.TimeLimit = 10,
    function: options.FunctionName = None,
    jobs: options.Jobs = None,
    phase: options.Phase = None,
    format: options.InputFormat = None,
    strict: Annotated[
        bool, typer.Option("--strict", help="Mend warnings too, and exit with 1 if any remain.")
    ] = False,
    json: options.Json = False,
) -> None:
    run = RewriteOptions(
        path, Selection(format, function, phase), output, time_limit, jobs, strict, json, rules or [], diff
    )
    raise typer.Exit(_run(run, restructure))


def _run(run: RewriteOptions, restructure: bool) -> Exit:
    work = partial(
        declsched.repair,
        rules=run.rules,
        strict=run.strict,
        restructure=restructure,
        time_limit=run.time_limit,
        jobs=run.jobs or cores(),
    )
    return conclude(run, [rewrite(run, "repairing", work)], all_edits=True)
