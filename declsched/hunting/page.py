"""The page of a hunt, which needs nothing else."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from html import escape

from declsched.hunting.artifacts import DIAGNOSTIC, PICTURE, SCRIPT
from declsched.hunting.folder import Finding, Folder
from declsched.hunting.trials import Fate
from declsched.report.page import page, preformatted, tag
from declsched.report.terminal import counted, harmless
from declsched.support.errors import InputError

_CAUTION = "A signature is not a cause: one fault may have several, and two faults may share one."


def summary(folder: Folder) -> str:
    return f"{counted(len(folder.findings), 'signature')} in {counted(folder.programs, 'program')}"


def report(folder: Folder) -> bytes:
    return page("declsched hunt", _body(folder))


def _body(folder: Folder) -> Iterator[str]:
    setup, findings = folder.setup, list(enumerate(folder.findings, 1))
    yield tag("p", f"{summary(folder)}, as {setup.format} from seed {setup.seed}. {_CAUTION}")
    yield from [preformatted(setup.goal.splitlines())] if setup.goal else []
    yield _table(
        ["finding", "signature", "command", "blocks", "programs"],
        (
            [
                f'<td><a href="#f{number}">{number}</a></td>',
                *_cells(str(each.signature), each.command, each.blocks, each.count),
            ]
            for number, each in sorted(findings, key=lambda pair: (pair[1].command, pair[1].signature))
        ),
    )
    yield _table(
        ["command", *Fate, "first refusal"],
        (
            _cells(each.command, *(getattr(each, fate) for fate in Fate), each.first_refusal or "")
            for each in folder.commands
        ),
    )
    for number, finding in findings:
        yield f'<h2 id="f{number}">{escape(harmless(f"{number}. {finding.signature}"))}</h2>'
        yield from _section(folder, finding)


def _section(folder: Folder, finding: Finding) -> Iterator[str]:
    def lines(name: str) -> list[str]:
        with suppress(InputError):
            return folder.read(name).decode(errors="replace").splitlines()
        return []

    state = (
        "It did not fail again. "
        if not finding.repeats
        else ""
        if finding.shrunk
        else "It is not shrunk yet. "
    )
    size = f"{counted(finding.blocks, 'block')} and {counted(finding.nodes, 'node')}"
    yield preformatted([finding.command])
    yield tag("p", f"{state}The case has {size}; {finding.home}/{SCRIPT} shows it again.")
    yield preformatted(lines(f"{finding.home}/{DIAGNOSTIC}"))
    yield "<figure>" + "\n".join(lines(f"{finding.home}/{PICTURE}")) + "</figure>"
    yield f"<details>{tag('summary', finding.input)}{preformatted(lines(finding.input))}</details>"


def _cells(*values: str | int) -> list[str]:
    return [tag("td", each) if isinstance(each, str) else tag("td", f"{each:,}", "number") for each in values]


def _table(header: Sequence[str], rows: Iterable[list[str]]) -> str:
    lines = [f"<tr>{''.join(cells)}</tr>" for cells in rows]
    return (
        f"<table><tr>{''.join(tag('th', each) for each in header)}</tr>{''.join(lines)}</table>"
        if lines
        else ""
    )
