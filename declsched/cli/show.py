"""The `show` command: draws each function, alone or beside its solved, repaired or earlier version.

Each version is a panel of a DOT graph (report/picture.py), which Graphviz turns into SVG for a .svg or .html file.
With a machine, each block of each version also gets a chart of its pipeline (report/charts.py).
"""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import PurePath
from typing import Annotated, NamedTuple

import typer

import declsched
from declsched.api.arguments import machine_in, rules_in
from declsched.api.comparison import Comparison
from declsched.api.program import Program
from declsched.checking.user_rules import UserRules
from declsched.checking.verify import verify
from declsched.cli import options, streams
from declsched.cli.inputs import Selection, display_name, load
from declsched.ir.machine import Machine, Timings
from declsched.ir.model import Function, Outcome, Status
from declsched.report import chart_svg, graphviz, picture, zoom
from declsched.report.charts import Chart, charts_of, side_by_side
from declsched.report.page import page, preformatted, tag
from declsched.report.panels import Panel, has_texts, pair, panel
from declsched.report.results import Exit, FileReport
from declsched.report.terminal import Terminal
from declsched.support.errors import InputError
from declsched.support.limits import MAX_DRAWN_BLOCKS
from declsched.support.text import unique_names

_KINDS = {".dot": "dot", ".gv": "dot", ".svg": "svg", ".html": "html", ".htm": "html"}


@dataclass(frozen=True, slots=True)
class ShowOptions:
    output: str
    change: Callable[[Program], declsched.Result] | None  # a solve or a repair
    against: str | None
    dominators: bool
    rule_paths: list[str]
    machine_path: str | None
    cpu: str | None


class Scene(NamedTuple):
    """What is drawn of one function."""

    panels: list[Panel]
    charts: list[list[Chart]]  # for each block, its versions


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
    machine: options.MachineFile = None,
    cpu: options.Cpu = None,
    rename: options.Rename = False,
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
    if machine is not None and cpu is not None:
        raise typer.BadParameter("choose one of --machine and --cpu")
    if "cycles" in objective.lower():
        if machine is None and cpu is None:
            raise typer.BadParameter("the objective cycles needs a machine, from --machine or --cpu")
        solved = not repaired and against is None
    if (unpin or clone or rename) and not solved:
        raise typer.BadParameter("--unpin, --clone and --rename go with --solve")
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
            machine=machine,
            cpu=cpu,
            rename=rename,
            time_limit=time_limit,
        )
    elif repaired:
        change = partial(declsched.repair, rules=rules)
        if time_limit:
            change = partial(change, time_limit=time_limit)
    run = ShowOptions(output, change, against, dominators, rules, machine, cpu)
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


class _Timer:
    """Makes the charts of one version of the input, if there is a machine."""

    def __init__(self, program: Program, machine: Machine | None, cpu: str | None) -> None:
        self._machine, self._code = machine, None
        if cpu is not None or (machine is not None and program.format == "mir"):
            from declsched.api.machine_code import schedulable_for

            self._code, self._machine = schedulable_for(program, ["cycles"], machine, cpu, {})

    def charts(self, index: int, function: Function, solved: Timings | None = None) -> dict[str, Chart]:
        """An order that is not valid has no timing."""
        if (
            self._machine is None
            or function.schedule is None
            or verify([function])[0].status is not Status.VALID
        ):
            return {}
        if self._code is not None:
            if index in self._code.left_alone:
                return {}
            function = self._code.timed(index, self._machine)
        return charts_of(function, self._machine, solved)


def _scenes(program: Program, selection: Selection, run: ShowOptions) -> tuple[list[Scene], FileReport]:
    machine = machine_in(run.machine_path)
    rules, timer_of = rules_in(run.rule_paths, machine), partial(_Timer, machine=machine, cpu=run.cpu)
    if run.against is not None:
        return _compared(load(run.against, replace(selection, function=None)), program, run, rules, timer_of)
    verdicts, timer = verify(program._functions, rules=rules), timer_of(program)
    functions = list(map(program._document.with_texts, program._chosen))
    panels = [
        panel(function, verdict, run.dominators)
        for function, verdict in zip(functions, verdicts, strict=True)
    ]
    charts = list(map(timer.charts, program._chosen, functions))
    scenes = []
    if run.change is None:
        for shown, own in zip(panels, charts, strict=True):
            scenes.append(Scene([shown], [[chart] for chart in own.values()]))
        return scenes, program._report(verdicts)
    result = run.change(program)
    if result._report.exit(strict=False) is not Exit.DONE:
        return [], result._report
    # Only the file that is written has the text of each instruction.
    written = program._with(result.to_bytes()) if any(map(has_texts, functions)) else None
    timer = timer_of(written) if written else timer
    for at, (before, outcome) in enumerate(zip(panels, result._outcomes, strict=True)):
        index, function, timings = program._chosen[at], outcome.result or before.function, outcome.cycles
        if written:
            index = written._chosen[at]
            function = written._document.with_texts(index)
            if timings and outcome.result:
                timings = _by_new_names(timings, outcome.result, function)
        versions = pair(before, panel(function, Outcome(Status.VALID), run.dominators), outcome)
        scenes.append(Scene(versions, side_by_side(charts[at], timer.charts(index, function, timings))))
    return scenes, result._report


def _by_new_names(timings: Timings, result: Function, reread: Function) -> Timings:
    """LLVM's writer numbers the blocks anew."""
    assert result.schedule is not None and reread.schedule is not None
    old_names, new_names = (
        unique_names(block.name for block in version.blocks) for version in (result, reread)
    )
    renamed = {}
    for old, new in zip(result.schedule.layout, reread.schedule.layout, strict=False):
        if old_names[old] in timings:
            renamed[new_names[new]] = timings[old_names[old]]
    return renamed


def _compared(
    earlier: Program,
    program: Program,
    run: ShowOptions,
    rules: UserRules,
    timer_of: Callable[[Program], _Timer],
) -> tuple[list[Scene], FileReport]:
    comparison, checked, scenes = Comparison(earlier, program), verify(program._functions, rules=rules), []
    outcomes = comparison.outcomes(rules=rules, checked=checked)
    old_timer, timer = timer_of(earlier), timer_of(program)
    for index, own, outcome in zip(program._chosen, checked, outcomes, strict=True):
        # A picture also shows the faults that both versions have.
        outcome.violations += [fault for fault in own.violations if fault not in outcome.violations]
        outcome.warnings += [warning for warning in own.warnings if warning not in outcome.warnings]
        panels, old_charts = [panel(program._document.with_texts(index), outcome, run.dominators)], {}
        charts = timer.charts(index, panels[0].function)
        if (partner := comparison.partners.get(index)) is not None:
            old = earlier._document.with_texts(partner)
            panels = pair(panel(old, verify([old], rules=rules)[0], run.dominators), panels[0])
            old_charts = old_timer.charts(partner, old)
        scenes.append(Scene(panels, side_by_side(old_charts, charts)))
    return scenes, comparison.report(outcomes, with_leftovers=False)


def _drawn(kind: str, scenes: list[Scene], report: FileReport) -> bytes:
    if kind == "html":
        return page(report.path, _sections(scenes, report), zoom.PAGE_STYLE)
    panels = [shown for scene in scenes for shown in scene.panels]
    charts = []
    for scene in scenes:
        for versions in scene.charts:
            charts += versions
    if kind == "dot":
        return picture.dot(panels, charts).encode()
    svg = graphviz.svg(picture.dot(panels))
    if charts:
        svg = chart_svg.with_charts([(scene.panels[-1].function.name, scene.charts) for scene in scenes], svg)
    return zoom.as_file(svg).encode()


def _sections(scenes: list[Scene], report: FileReport) -> Iterator[str]:
    terminal = Terminal()
    for number, (scene, function) in enumerate(zip(scenes, report.functions, strict=True)):
        alone = FileReport(report.path, functions=[function])
        yield tag("h2", function.name)
        if scene.charts:
            yield zoom.as_figure(chart_svg.with_charts([("", scene.charts)]), f"chart{number}")
        yield zoom.as_figure(graphviz.svg(picture.dot(scene.panels)), f"cfg{number}")
        yield preformatted([*terminal.diagnostics(alone), *terminal.changes(alone, all_edits=True)])
