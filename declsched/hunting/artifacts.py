"""The files that show one finding: the input, the output, a diagnostic, a picture, and a script that repeats it."""

from __future__ import annotations

import re
import shlex
from contextlib import suppress
from typing import NamedTuple

from declsched.api.compare import compare
from declsched.api.program import Program, load
from declsched.formats.spirv.workbench import as_text
from declsched.formats.workbench import has_workbench, workbench_for
from declsched.hunting.reducer import Case
from declsched.hunting.signatures import FailureKind
from declsched.hunting.trials import ToolVerdict, verified
from declsched.ir.model import Outcome
from declsched.report import graphviz, picture
from declsched.report.panels import panel
from declsched.report.terminal import Terminal, harmless
from declsched.support.commands import IN, OUT
from declsched.support.errors import InputError
from declsched.support.limits import MAX_DRAWN_BLOCKS

DIAGNOSTIC, PICTURE, SCRIPT = "diagnostic.txt", "picture.svg", "again.sh"
_MOST_ERROR_LINES = 40
_SCRIPT_HEAD = """#!/bin/sh
# Shows the failure again. Run it from where the hunt was run.
here=$(dirname "$0")
"""


class Artifacts(NamedTuple):
    files: dict[str, bytes]
    input: str  # the names of two of them
    output: str | None


def artifacts_of(case: Case, verdict: ToolVerdict) -> Artifacts:
    workbench, written = workbench_for(case.format), verdict.ran.output
    given = load(case.data, name=f"input{workbench.suffix}")
    files = {f"input{workbench.sent_suffix}": workbench.as_sent(case.data)}
    output, name = None, None
    if verdict.ran.ok:
        name, (readable, text) = _output_names(case, written)
        files |= {name: written, readable: text}
        with suppress(InputError):
            output = load(text, name=readable) if verdict.has_output else None
    shown = [(given, verified([given])[0])]
    lines: list[str] = []
    if output is not None:
        if case.signature.kind is FailureKind.WRONG:
            result = compare(given, output)
            outcomes, report = list(result._outcomes), result._report
        else:
            (outcomes,) = verified([output])
            report = output._report(outcomes)
        shown.append((output, outcomes))
        lines = list(Terminal().diagnostics(report))
    if not lines:
        lines = [harmless(str(case.signature) if verdict.has_output else f"the command {verdict.complaint}")]
    files[DIAGNOSTIC] = "".join(f"{line}\n" for line in [*lines, *errors_of(verdict)]).encode()
    files |= _picture(shown)
    files[SCRIPT] = _script(case, workbench.sent_suffix, name or f"output{workbench.sent_suffix}")
    return Artifacts(files | {given._name: case.data}, given._name, name)


def _output_names(case: Case, written: bytes) -> tuple[str, tuple[str, bytes]]:
    """The name of the output as it was written, then its name and content as text."""
    text, format = None, case.format
    with suppress(InputError):
        text = as_text(written, case.data)
        format = load(written).format
    workbench = workbench_for(format if has_workbench(format) else case.format)
    if text is None:
        return f"output{workbench.suffix}", (f"output{workbench.suffix}", written)
    content, suffix = text
    return f"output{workbench.sent_suffix}", (f"output{suffix}", content)


def errors_of(verdict: ToolVerdict) -> list[str]:
    said = verdict.ran.errors.strip().splitlines()
    if len(said) > _MOST_ERROR_LINES:
        said[_MOST_ERROR_LINES // 2 : -_MOST_ERROR_LINES // 2] = ["..."]
    return ["its standard error:", *(f"  {harmless(line)}" for line in said)] if said else []


def _picture(shown: list[tuple[Program, list[Outcome]]]) -> dict[str, bytes]:
    """As DOT, where there is no Graphviz."""
    panels = []
    for program, outcomes in shown:
        for function, outcome in zip(program._functions, outcomes, strict=True):
            panels.append(panel(function, outcome, False))
            panels[-1].title[0] = f"{program._name}, {panels[-1].title[0]}"
    dot = picture.dot(panels)
    if sum(len(drawn.function.blocks) for drawn in panels) <= MAX_DRAWN_BLOCKS:
        with suppress(InputError):
            return {PICTURE: graphviz.svg(dot).encode()}
    return {"picture.dot": dot.encode()}


def _script(case: Case, sent_suffix: str, output: str) -> bytes:
    paths = {IN: f'"$here"/input{sent_suffix}', OUT: f'"$here"/again-{output}'}
    words = [_for_the_shell(word, paths) for word in case.command.words]
    for arrow, mark in (("<", IN), (">", OUT)):
        if not any(mark in word for word in case.command.words):
            words.append(f"{arrow} {paths[mark]}")
    command = " ".join(words)
    if case.signature.kind is FailureKind.INVALID:
        command += f" &&\n  declsched verify {paths[OUT]}"
    elif case.signature.kind is FailureKind.WRONG:
        command += f" &&\n  declsched compare {paths[IN]} {paths[OUT]}"
    return f"{_SCRIPT_HEAD}{command}\n".encode(errors="surrogateescape")


def _for_the_shell(word: str, paths: dict[str, str]) -> str:
    """Quoted, with a path in place of each mark."""
    parts = re.split(f"({re.escape(IN)}|{re.escape(OUT)})", word)
    return "".join(paths.get(part) or shlex.quote(part) for part in parts if part) or "''"
