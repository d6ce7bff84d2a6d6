"""The `show` command."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import PurePath
from typing import Annotated

import typer

import declsched
from declsched.api.program import Program
from declsched.checking.verify import verify
from declsched.cli import options, streams
from declsched.cli.inputs import Selection, display_name, load
from declsched.ir.model import Outcome, Status
from declsched.report import graphviz, picture
from declsched.report.page import page, preformatted, tag
from declsched.report.panels import Panel, pair, panel
from declsched.report.results import Exit, FileReport
from declsched.report.terminal import Terminal
from declsched.support.errors import InputError
from declsched.support.limits import MAX_DRAWN_BLOCKS

_KINDS = {".dot": "dot", ".gv": "dot", ".svg": "svg", ".html": "html", ".htm": "html"}


@dataclass(frozen=True, slots=True)
class Run:
    output: str
    change: Callable[[Program], declsched.Result] | None  # a solve or a repair
    against: str | None
    dominators: bool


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
    objective: options.Objectives = options.DEFAULT_OBJECTIVES,
    registers: options.Registers = None,
    time_limit: options.TimeLimit = None,
    function: options.FunctionName = None,
    phase: options.Phase = None,
    format: options.InputFormat = None,
) -> None:
    if solved + repaired + (against is not None) > 1:
        raise typer.BadParameter("choose one of --solve, --repair and --against")
    solving = partial(declsched.solve, objectives=objective, registers=registers, time_limit=time_limit)
    repairing = partial(declsched.repair, time_limit=time_limit) if time_limit else declsched.repair
    run = Run(output, solving if solved else repairing if repaired else None, against, dominators)
    raise typer.Exit(_run(path, Selection(format, function, phase), run))


def _run(path: str, selection: Selection, run: Run) -> Exit:
    try:
        kind = "dot" if run.output == streams.STANDARD else _KINDS.get(PurePath(run.output).suffix.lower())
        if kind is None:
            raise InputError("a picture's name has to end in .svg, .html or .dot", path=run.output)
        program = load(path, selection)
        if (
            kind != "dot"
            and (blocks := sum(len(each.blocks) for each in program._functions)) > MAX_DRAWN_BLOCKS
        ):
            raise InputError(
                f"{blocks:,} blocks are beyond the limit of {MAX_DRAWN_BLOCKS:,} for a picture; "
                "choose a --function, or write a .dot file"
            )
        scenes, report = _scenes(program, selection, run)
        if run.change is not None and (status := report.exit(strict=False)) is not Exit.DONE:
            terminal = streams.terminal_for(sys.stderr)
            streams.say(
                sys.stderr,
                [*terminal.diagnostics(report), *terminal.changes(report), "there is no result to draw"],
            )
            return status
        streams.write_bytes(run.output, _drawn(kind, scenes, report))
    except InputError as error:
        streams.complain(error.describe(display_name(path)))
        return Exit.BAD_INPUT
    streams.say(sys.stderr, [streams.terminal_for(sys.stderr).tally([report])])
    return Exit.DONE


def _scenes(program: Program, selection: Selection, run: Run) -> tuple[list[list[Panel]], FileReport]:
    """The panels of each function."""
    functions, verdicts = program._functions, verify(program._functions)
    if run.against is not None:
        earlier = load(run.against, selection)
        verdicts = program._compared(earlier, verdicts)
        olds = [
            earlier._document.functions[program._counterpart(earlier, index)] for index in program._chosen
        ]
        befores = [panel(*each, run.dominators) for each in zip(olds, verify(olds), strict=True)]
    panels = [panel(*each, run.dominators) for each in zip(functions, verdicts, strict=True)]
    if run.against is not None:
        return [pair(*each) for each in zip(befores, panels, strict=True)], program._report(verdicts)
    if run.change is None:
        return [[each] for each in panels], program._report(verdicts)
    result = run.change(program)
    scenes = [
        pair(before, panel(outcome.result or before.function, Outcome(Status.VALID), run.dominators), outcome)
        for before, outcome in zip(panels, result._outcomes, strict=True)
    ]
    return scenes, result._report


def _drawn(kind: str, scenes: list[list[Panel]], report: FileReport) -> bytes:
    if kind == "html":
        return page(report.path, _sections(scenes, report))
    text = picture.dot([each for scene in scenes for each in scene])
    return (text if kind == "dot" else graphviz.svg(text)).encode()


def _sections(scenes: list[list[Panel]], report: FileReport) -> Iterator[str]:
    terminal = Terminal()
    for scene, function in zip(scenes, report.functions, strict=True):
        alone, svg = FileReport(report.path, functions=[function]), graphviz.svg(picture.dot(scene))
        yield tag("h2", function.name) + f"<figure>{svg}</figure>"
        yield preformatted([*terminal.diagnostics(alone), *terminal.changes(alone, all_edits=True)])
