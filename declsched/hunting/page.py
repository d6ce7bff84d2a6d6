"""The page of a hunt, which needs nothing else."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from html import escape
from xml.etree.ElementTree import ParseError

from declsched.hunting.artifacts import DIAGNOSTIC, ISSUE, PICTURE, SCRIPT
from declsched.hunting.folder import Finding, Folder
from declsched.hunting.trials import Fate
from declsched.report import zoom
from declsched.report.page import page, preformatted, tag
from declsched.report.terminal import counted, harmless
from declsched.support.errors import InputError

_CAUTION = "A signature is not a cause: one fault may have several, and two faults may share one."


def summary(folder: Folder) -> str:
    return f"{counted(len(folder.faults), 'signature')} in {counted(folder.programs, 'program')}"


def report(folder: Folder) -> bytes:
    return page("declsched hunt", _body(folder), zoom.PAGE_STYLE)


def _body(folder: Folder) -> Iterator[str]:
    setup, findings = folder.setup, list(enumerate(folder.findings, 1))
    yield tag("p", f"{summary(folder)}, as {setup.format} from seed {setup.seed}. {_CAUTION}")
    if setup.goal:
        yield preformatted(setup.goal.splitlines())
    rows = []
    for number, finding in sorted(findings, key=lambda pair: (pair[1].command, pair[1].signature)):
        link = f'<td><a href="#f{number}">{number}</a></td>'
        signature = (
            str(finding.signature) if finding.repeats else f"{finding.signature}, which did not repeat"
        )
        rows.append(
            [
                link,
                *_cells(signature, finding.command, finding.guilty_pass or "", finding.blocks, finding.count),
            ]
        )
    yield _table(["finding", "signature", "command", "pass", "blocks", "programs"], rows)
    rows = []
    for tally in folder.commands:
        counts = [getattr(tally, fate) for fate in Fate]
        rows.append(_cells(tally.command, *counts, tally.first_refusal or ""))
    yield _table(["command", *Fate, "first refusal"], rows)
    for number, finding in findings:
        yield f'<h2 id="f{number}">{escape(harmless(f"{number}. {finding.signature}"))}</h2>'
        yield from _section(folder, finding, number)


def _section(folder: Folder, finding: Finding, number: int) -> Iterator[str]:
    def lines(name: str) -> list[str]:
        with suppress(InputError):
            return folder.read(name).decode(errors="replace").splitlines()
        return []

    state = ""
    if not finding.repeats:
        state = "It did not fail again. "
    elif not finding.shrunk:
        state = "It is not shrunk yet. "
    size = f"{counted(finding.blocks, 'block')} and {counted(finding.nodes, 'node')}"
    yield preformatted([finding.command])
    yield tag("p", f"{state}The case has {size}; {finding.home}/{SCRIPT} shows it again.")
    yield preformatted(lines(f"{finding.home}/{DIAGNOSTIC}"))
    with suppress(ParseError, ValueError):  # there is no picture without Graphviz
        yield zoom.as_figure("\n".join(lines(f"{finding.home}/{PICTURE}")), f"picture{number}")
    yield f"<details>{tag('summary', finding.input)}{preformatted(lines(finding.input))}</details>"
    if issue := lines(f"{finding.home}/{ISSUE}"):
        summary = tag("summary", f"{finding.home}/{ISSUE}, to paste into a bug report")
        yield f"<details>{summary}{preformatted(issue)}</details>"


def _cells(*values: str | int) -> list[str]:
    return [
        tag("td", value) if isinstance(value, str) else tag("td", f"{value:,}", "number") for value in values
    ]


def _table(header: Sequence[str], rows: list[list[str]]) -> str:
    if not rows:
        return ""
    titles = [tag("th", title) for title in header]
    lines = [f"<tr>{''.join(cells)}</tr>" for cells in (titles, *rows)]
    return f"<table>{''.join(lines)}</table>"
