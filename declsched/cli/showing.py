"""The `show` command."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import PurePath

from declsched import api
from declsched.cli import streams
from declsched.cli.inputs import Selection, display_name, load
from declsched.errors import InputError
from declsched.limits import MAX_DRAWN_BLOCKS
from declsched.model import Outcome, Status
from declsched.program import Program
from declsched.report import graphviz, picture
from declsched.report.page import page, preformatted, tag
from declsched.report.panels import Panel, pair, panel
from declsched.report.results import Exit, FileReport
from declsched.report.terminal import Terminal
from declsched.tasks.verify import verify

_KINDS = {".dot": "dot", ".gv": "dot", ".svg": "svg", ".html": "html", ".htm": "html"}
_KEY = (
    "Blue nodes are free to move, and black ones are pinned. Red (!) marks a violation, and violet (?) a warning. "
    "What moved is amber (-) before, and green (+) after. Beside a block's name are its place in the layout and how "
    "often it runs. Dotted violet edges lead from a block's immediate dominator."
)


@dataclass(frozen=True, slots=True)
class Run:
    output: str
    change: Callable[[Program], api.Result] | None  # a solve or a repair
    against: str | None
    dominators: bool


def show(path: str, selection: Selection, run: Run) -> Exit:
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
    yield tag("p", _KEY)
    for scene, function in zip(scenes, report.functions, strict=True):
        alone, svg = FileReport(report.path, functions=[function]), graphviz.svg(picture.dot(scene))
        yield tag("h2", function.name) + f"<figure>{svg}</figure>"
        yield preformatted([*terminal.diagnostics(alone), *terminal.changes(alone, all_edits=True)])
