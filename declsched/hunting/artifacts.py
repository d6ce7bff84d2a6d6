"""The files that show one finding: the input, the output, a diagnostic, a picture, and a script that repeats it."""

from __future__ import annotations

import re
import shlex
from collections.abc import Sequence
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
from declsched.report import graphviz, picture, zoom
from declsched.report.panels import mark_changes, panel
from declsched.report.terminal import Terminal, harmless
from declsched.support.commands import IN, OUT
from declsched.support.errors import InputError
from declsched.support.limits import MAX_DRAWN_BLOCKS

DIAGNOSTIC, PICTURE, SCRIPT, ISSUE = "diagnostic.txt", "picture.svg", "again.sh", "issue.md"
_MOST_ERROR_LINES = 40
_SCRIPT_HEAD = """#!/bin/sh
# Shows the failure again. Run it from where the hunt was run.
here=$(dirname "$0")
"""


class Artifacts(NamedTuple):
    files: dict[str, bytes]
    input: str  # the names of two of them
    output: str | None


class Diagnosis(NamedTuple):
    lines: list[str]  # what is wrong
    versions: list[tuple[Program, list[Outcome]]]  # the input, and the output if it can be read
    format: str  # of the output
    written: str | None = None  # the name of the output as the tool wrote it, if it wrote one
    readable: str = ""  # its name as text
    text: bytes = b""


def artifacts_of(case: Case, verdict: ToolVerdict) -> Artifacts:
    workbench, diagnosis = workbench_for(case.format), diagnosis_of(case, verdict)
    given = f"input{workbench.suffix}"
    files = {f"input{workbench.sent_suffix}": workbench.as_sent(case.data), given: case.data}
    if diagnosis.written:
        files |= {diagnosis.written: verdict.ran.output, diagnosis.readable: diagnosis.text}
    files[DIAGNOSTIC] = "".join(f"{line}\n" for line in [*diagnosis.lines, *errors_of(verdict)]).encode()
    files |= _picture(diagnosis.versions)
    files[SCRIPT] = _script(
        case, workbench.sent_suffix, diagnosis.written or f"output{workbench.sent_suffix}"
    )
    return Artifacts(files, given, diagnosis.written)


def diagnosis_of(case: Case, verdict: ToolVerdict) -> Diagnosis:
    given = load(case.data, name=f"input{workbench_for(case.format).suffix}")
    summary = str(case.signature) if verdict.has_output else f"the command {verdict.complaint}"
    diagnosis = Diagnosis([harmless(summary)], [(given, verified([given])[0])], case.format)
    if not verdict.ran.ok:
        return diagnosis
    diagnosis = _with_output(diagnosis, case, verdict.ran.output)
    if not verdict.has_output:
        return diagnosis
    try:
        output = load(diagnosis.text, name=diagnosis.readable)
    except InputError:
        return diagnosis
    if case.signature.kind is FailureKind.WRONG:
        result = compare(given, output)
        outcomes, report = list(result._outcomes), result._report
    else:
        (outcomes,) = verified([output])
        report = output._report(outcomes)
    diagnosis.versions.append((output, outcomes))
    return diagnosis._replace(lines=list(Terminal().diagnostics(report)) or diagnosis.lines)


def _with_output(diagnosis: Diagnosis, case: Case, written: bytes) -> Diagnosis:
    text, format = None, case.format
    with suppress(InputError):
        text = as_text(written, case.data)
        format = load(written).format
    workbench = workbench_for(format if has_workbench(format) else case.format)
    if text is None:
        name = f"output{workbench.suffix}"
        return diagnosis._replace(format=format, written=name, readable=name, text=written)
    content, suffix = text
    name = f"output{workbench.sent_suffix}"
    return diagnosis._replace(format=format, written=name, readable=f"output{suffix}", text=content)


def last_errors(verdict: ToolVerdict) -> list[str]:
    """Both ends of the command's standard error."""
    said = verdict.ran.errors.strip().splitlines()
    if len(said) > _MOST_ERROR_LINES:
        said[_MOST_ERROR_LINES // 2 : -_MOST_ERROR_LINES // 2] = ["..."]
    return said


def errors_of(verdict: ToolVerdict) -> list[str]:
    said = last_errors(verdict)
    return ["its standard error:", *(f"  {harmless(line)}" for line in said)] if said else []


def _picture(shown: list[tuple[Program, list[Outcome]]]) -> dict[str, bytes]:
    """As DOT, where there is no Graphviz."""
    versions = []
    for program, outcomes in shown:
        functions = map(program._document.with_texts, program._chosen)
        versions.append([panel(*drawn, False) for drawn in zip(functions, outcomes, strict=True)])
    if len(shown) > 1 and len({program.format for program, _ in shown}) == 1:
        earlier = {drawn.function.name: drawn for drawn in versions[0]}
        for later in versions[1]:
            if partner := earlier.pop(later.function.name, None):
                mark_changes(partner, later)
    panels = []
    for (program, _), own in zip(shown, versions, strict=True):
        for drawn in own:
            drawn.title[0] = f"{program._name}, {drawn.title[0]}"
        panels += own
    dot = picture.dot(panels)
    if sum(len(drawn.function.blocks) for drawn in panels) <= MAX_DRAWN_BLOCKS:
        with suppress(InputError):
            return {PICTURE: zoom.as_file(graphviz.svg(dot)).encode()}
    return {"picture.dot": dot.encode()}


def _script(case: Case, sent_suffix: str, output: str) -> bytes:
    paths = {IN: f'"$here"/input{sent_suffix}', OUT: f'"$here"/again-{output}'}
    command = command_line(case.command.words, paths)
    if case.signature.kind is FailureKind.INVALID:
        command += f" &&\n  declsched verify {paths[OUT]}"
    elif case.signature.kind is FailureKind.WRONG:
        command += f" &&\n  declsched compare {paths[IN]} {paths[OUT]}"
    return f"{_SCRIPT_HEAD}{command}\n".encode(errors="surrogateescape")


def command_line(words: Sequence[str], paths: dict[str, str]) -> str:
    """For a shell. `paths` has what is to stand for `{in}`, `{out}` and the start of any path, already quoted."""
    starts = (rf"(?<![\w/.-]){re.escape(start)}" for start in paths.keys() - {IN, OUT})
    marks = re.compile(f"({'|'.join([re.escape(IN), re.escape(OUT), *starts])})")
    quoted = []
    for word in words:
        parts = [paths.get(part) or shlex.quote(part) for part in marks.split(word) if part]
        quoted.append("".join(parts) or "''")
    for arrow, mark in (("<", IN), (">", OUT)):
        if not any(mark in word for word in words):
            quoted.append(f"{arrow} {paths[mark]}")
    return " ".join(quoted)
