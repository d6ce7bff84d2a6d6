"""The commands and their options. Their work is imported late, so that --help stays quick."""

from __future__ import annotations

import os
from enum import StrEnum
from functools import partial
from typing import Annotated, Literal

import typer

from declsched import __version__
from declsched.cli import options
from declsched.model import DEFAULT_OBJECTIVES

_DEFAULT_OBJECTIVES = ",".join(DEFAULT_OBJECTIVES)
_EXIT_STATUSES = (
    "Exit status: 0 done or valid; 1 violations found, or no schedule exists; 2 bad input or usage; "
    "3 the time limit came before any schedule; 70 a fault in declsched."
)
app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    epilog=_EXIT_STATUSES,
    context_settings={"help_option_names": ["-h", "--help"]},
)


class Target(StrEnum):
    JSON = "json"
    SCHED = "sched"
    FACTS = "facts"
    ASP = "asp"
    SMT2 = "smt2"


def _print_version(asked: bool) -> None:
    if asked:
        print(f"declsched {__version__}")
        raise typer.Exit


@app.callback()
def declsched(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version and exit."),
    ] = False,
) -> None:
    """Solve, verify and repair compiler schedules from declared rules."""


@app.command()
def solve(
    path: options.Input,
    output: options.Output = None,
    objective: options.Objectives = _DEFAULT_OBJECTIVES,
    rules: options.Rules = None,
    registers: options.Registers = None,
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
    format: options.InputFormat = None,
    strict: options.Strict = False,
    json: options.Json = False,
) -> None:
    """Find the best valid schedule, and write it in the input's own form."""
    from declsched.cli import rewriting
    from declsched.cli.inputs import Selection

    if registers is not None and count is not None:
        raise typer.BadParameter("--all cannot weigh registers")
    run = rewriting.Run(
        path, Selection(format, function, phase), output, time_limit, jobs, strict, json, rules or []
    )
    raise typer.Exit(rewriting.solve(run, objective.split(","), solver, cross_check, count, registers))


@app.command()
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
    objective: options.Objectives = _DEFAULT_OBJECTIVES,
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
    """List every rule that a schedule breaks."""
    from declsched.cli import verifying
    from declsched.cli.inputs import Selection

    if json and sarif:
        raise typer.BadParameter("choose one of --json and --sarif")
    objectives = objective.split(",") if gap else []
    style: Literal["terminal", "json", "sarif"] = "json" if json else "sarif" if sarif else "terminal"
    run = verifying.Run(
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
    raise typer.Exit(verifying.verify(paths, run))


@app.command()
def repair(
    path: options.Input,
    output: options.Output = None,
    diff: Annotated[
        bool, typer.Option("--diff", help="Print a diff. The result is then written only with -o.")
    ] = False,
    rules: options.Rules = None,
    solver: options.Solver = options.SolverName.CLINGO,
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
    """Make the fewest edits under which no rule is violated, and the program computes the same."""
    from declsched.cli import rewriting
    from declsched.cli.inputs import Selection

    if solver is not options.SolverName.CLINGO:
        raise typer.BadParameter("repair runs on clingo alone, as its search is over the rules themselves")
    run = rewriting.Run(
        path, Selection(format, function, phase), output, time_limit, jobs, strict, json, rules or [], diff
    )
    raise typer.Exit(rewriting.repair(run))


@app.command()
def where(
    path: options.Input,
    node: Annotated[str | None, typer.Option(metavar="ID", help="Ask about a node of the input.")] = None,
    expr: Annotated[
        str | None, typer.Option(metavar="TEXT", help="Ask about a new expression, in the input's syntax.")
    ] = None,
    used_in: Annotated[
        list[str] | None, typer.Option(metavar="BLOCK", help="A block that will use it. Repeatable.")
    ] = None,
    why: Annotated[
        list[str] | None, typer.Option(metavar="BLOCK", help="Say why this block is not legal. Repeatable.")
    ] = None,
    insert: Annotated[
        bool, typer.Option("--insert", help="Write the input with the expression in its best block.")
    ] = False,
    rules: options.Rules = None,
    output: options.Output = None,
    function: options.FunctionName = None,
    phase: options.Phase = None,
    format: options.InputFormat = None,
    json: options.Json = False,
) -> None:
    """List the blocks where a value may stand, even in an unfinished program."""
    from declsched.cli import asking
    from declsched.cli.inputs import Selection

    if (node is None) == (expr is None):
        raise typer.BadParameter("give one of --node and --expr")
    if (insert and expr is None) or (output is not None and not insert) or (json and output == "-"):
        raise typer.BadParameter(
            "--insert goes with --expr, and -o with --insert; with --json, -o has to name a file"
        )
    run = asking.Run(node, expr, used_in or [], why or [], insert, output, json, rules or [])
    raise typer.Exit(asking.where(path, Selection(format, function, phase), run))


@app.command()
def export(
    path: options.Input,
    to: Annotated[
        Target, typer.Option(help="The problem format, the rules' facts, or a file for stock clingo or z3.")
    ],
    output: options.Output = None,
    function: options.FunctionName = None,
    phase: options.Phase = None,
    format: options.InputFormat = None,
) -> None:
    """Write the scheduling problem that an input poses."""
    from declsched.cli import exporting
    from declsched.cli.inputs import Selection

    raise typer.Exit(exporting.export(path, Selection(format, function, phase), to, output))


@app.command()
def show(
    path: options.Input,
    output: Annotated[
        str,
        typer.Option(
            "--output",
            "-o",
            metavar="OUT",
            help="A .svg, .html or .dot file. Default: DOT on standard output.",
            show_default=False,
        ),
    ] = "-",
    solved: Annotated[bool, typer.Option("--solve", help="Draw the best schedule beside it.")] = False,
    repaired: Annotated[bool, typer.Option("--repair", help="Draw its repair beside it.")] = False,
    against: Annotated[
        str | None, typer.Option(metavar="BEFORE", help="Draw this earlier version beside it.")
    ] = None,
    dominators: Annotated[
        bool, typer.Option("--dominators", help="Add the edges of the dominator tree.")
    ] = False,
    objective: options.Objectives = _DEFAULT_OBJECTIVES,
    registers: options.Registers = None,
    time_limit: options.TimeLimit = None,
    function: options.FunctionName = None,
    phase: options.Phase = None,
    format: options.InputFormat = None,
) -> None:
    """Draw the blocks, their nodes, what is wrong, and what would move."""
    from declsched import api
    from declsched.cli import showing
    from declsched.cli.inputs import Selection

    if solved + repaired + (against is not None) > 1:
        raise typer.BadParameter("choose one of --solve, --repair and --against")
    solving = partial(api.solve, objectives=objective, registers=registers, time_limit=time_limit)
    repairing = partial(api.repair, time_limit=time_limit) if time_limit else api.repair
    run = showing.Run(output, solving if solved else repairing if repaired else None, against, dominators)
    raise typer.Exit(showing.show(path, Selection(format, function, phase), run))


@app.command()
def bench(
    output: Annotated[
        str, typer.Option("--output", "-o", metavar="DIR", help="The folder of results. A run in it resumes.")
    ],
    paths: Annotated[list[str] | None, typer.Argument(metavar="PATH...", help="Files or folders.")] = None,
    solver: Annotated[
        list[str] | None, typer.Option(metavar="LIST", help="clingo (the default), z3, all or none.")
    ] = None,
    baseline: Annotated[
        list[str] | None,
        typer.Option(
            metavar="LIST",
            help="given, early, late, click-depth, click-frequency, rpo, chains, all (the default) or none.",
        ),
    ] = None,
    scheduler: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME=COMMAND", help="Your own: it reads and writes the JSON format. Repeatable."
        ),
    ] = None,
    objective: Annotated[
        list[str] | None,
        typer.Option(metavar="LIST", help="What to minimise. Repeatable. Default: work,fallthrough."),
    ] = None,
    registers: options.Registers = None,
    family: Annotated[
        list[str] | None,
        typer.Option(
            metavar="LIST",
            help="Also generate nested-diamonds, loop-nests, call-chains, irreducible, high-pressure or all.",
        ),
    ] = None,
    sizes: Annotated[
        str, typer.Option(metavar="LIST", help="Of each family, in nodes.")
    ] = "100,300,1000,3000",
    seed: Annotated[
        list[int] | None, typer.Option(metavar="N", help="Of each family. Repeatable. Default: 0.")
    ] = None,
    time_limit: options.TimeLimit = 10,
    memory_limit: Annotated[int, typer.Option(metavar="MIB", min=1, help="For each run.")] = 4096,
    jobs: options.Jobs = None,
    cluster: Annotated[str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask cluster.")] = None,
    function: options.FunctionName = None,
    phase: options.Phase = None,
    format: options.InputFormat = None,
) -> None:
    """Compare solvers, textbook schedulers and your own on every function."""
    if not hasattr(os, "fork"):
        raise typer.BadParameter("bench isolates its runs by forking, which this system cannot do")
    from declsched.cli import benching
    from declsched.cli.inputs import Selection

    run = benching.Run(
        folder=output,
        solvers=solver or ["clingo"],
        baselines=baseline or ["all"],
        schedulers=scheduler or [],
        objectives=objective or ["work,fallthrough"],
        registers=registers,
        families=family or [],
        sizes=sizes,
        seeds=seed or [0],
        time_limit=time_limit or 0,
        memory_limit=memory_limit,
        jobs=jobs,
        cluster=cluster,
        selection=Selection(format, function, phase),
    )
    raise typer.Exit(benching.bench(paths or [], run))


@app.command("rules")
def explain(
    name: Annotated[str | None, typer.Argument(metavar="[NAME]", help="The rule to explain.")] = None,
) -> None:
    """List the rules, or explain one and show its clauses."""
    from declsched.cli import explaining

    raise typer.Exit(explaining.rules(name))
