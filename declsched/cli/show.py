"""The `show` command: draws each function, alone or beside its solved, repaired or earlier version.

Each version is a panel of a DOT graph (report/picture.py), which Graphviz turns into SVG for a .svg or .html file.
"""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import PurePath
from typing import Annotated

import typer

import declsched
from declsched.api.comparison import Comparison
from declsched.api.program import Program
from declsched.checking.user_rules import load_rules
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
class ShowOptions:
    output: str
    change: Callable[[Program], declsched.Result] | None  # a solve or a repair
    against: str | None
    dominators: bool
    rule_paths: list[str]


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
    unpin: options.Unpin = False,
    clone: options.Clone = False,
    rules: options.Rules = None,
    time_limit: options.TimeLimit = None,
    function: options.FunctionName = None,
    phase: options.Phase = None,
    target: options.MirTarget = None,
    format: options.InputFormat = None,
) -> None:
    if solved + repaired + (against is not None) > 1:
        raise typer.BadParameter("choose one of --solve, --repair and --against")
    if (unpin or clone) and not solved:
        raise typer.BadParameter("--unpin and --clone go with --solve")
    rules = rules or []
    change: Callable[[Program], declsched.Result] | None = None
    if solved:
        change = partial(
            declsched.solve,
            rules=rules,
            unpin=unpin,
            clone=clone,
            objectives=objective,
            registers=registers,
            time_limit=time_limit,
        )
    elif repaired:
        change = partial(declsched.repair, rules=rules)
        if time_limit:
            change = partial(change, time_limit=time_limit)
    run = ShowOptions(output, change, against, dominators, rules)
    raise typer.Exit(_run(path, Selection(format, function, phase, target), run))


def _run(path: str, selection: Selection, run: ShowOptions) -> Exit:
    try:
        kind = "dot" if run.output == streams.STANDARD else _KINDS.get(PurePath(run.output).suffix.lower())
        if kind is None:
            raise InputError("a picture's name has to end in .svg, .html or .dot", path=run.output)
        program = load(path, selection)
        blocks = sum(len(function.blocks) for function in program._functions)
        if kind != "dot" and blocks > MAX_DRAWN_BLOCKS:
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


def _scenes(program: Program, selection: Selection, run: ShowOptions) -> tuple[list[list[Panel]], FileReport]:
    """The panels of each function."""
    if run.against is not None:
        return _compared(load(run.against, replace(selection, function=None)), program, run)
    verdicts = verify(program._functions, rules=load_rules(run.rule_paths))
    panels = [
        panel(function, verdict, run.dominators)
        for function, verdict in zip(program._functions, verdicts, strict=True)
    ]
    if run.change is None:
        return [[shown] for shown in panels], program._report(verdicts)
    result = run.change(program)
    scenes = [
        pair(before, panel(outcome.result or before.function, Outcome(Status.VALID), run.dominators), outcome)
        for before, outcome in zip(panels, result._outcomes, strict=True)
    ]
    return scenes, result._report


def _compared(earlier: Program, program: Program, run: ShowOptions) -> tuple[list[list[Panel]], FileReport]:
    comparison, rules = Comparison(earlier, program), load_rules(run.rule_paths)
    checked, scenes = verify(program._functions, rules=rules), []
    outcomes = comparison.outcomes(rules=rules, checked=checked)
    for index, own, outcome in zip(program._chosen, checked, outcomes, strict=True):
        # A picture also shows the faults that both versions have.
        outcome.violations += [fault for fault in own.violations if fault not in outcome.violations]
        outcome.warnings += [warning for warning in own.warnings if warning not in outcome.warnings]
        after = panel(program._document.functions[index], outcome, run.dominators)
        if index in comparison.partners:
            old = earlier._document.functions[comparison.partners[index]]
            scenes.append(pair(panel(old, verify([old], rules=rules)[0], run.dominators), after))
        else:
            scenes.append([after])
    return scenes, comparison.report(outcomes, with_leftovers=False)


def _drawn(kind: str, scenes: list[list[Panel]], report: FileReport) -> bytes:
    if kind == "html":
        return page(report.path, _sections(scenes, report))
    text = picture.dot([shown for scene in scenes for shown in scene])
    return (text if kind == "dot" else graphviz.svg(text)).encode()


def _sections(scenes: list[list[Panel]], report: FileReport) -> Iterator[str]:
    terminal = Terminal()
    for scene, function in zip(scenes, report.functions, strict=True):
        alone, svg = FileReport(report.path, functions=[function]), graphviz.svg(picture.dot(scene))
        yield tag("h2", function.name) + f"<figure>{svg}</figure>"
        yield preformatted([*terminal.diagnostics(alone), *terminal.changes(alone, all_edits=True)])
