"""The report for programs. Its fields are a promise: see docs/commands.md."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

from declsched.ir.model import Number
from declsched.report.results import Exit, FileReport, FunctionReport, Remark
from declsched.support.text import readable

if TYPE_CHECKING:
    from declsched.ir.machine import Timings

VERSION = 1


def dump(files: Sequence[FileReport]) -> str:
    return "".join(pieces(files))


def pieces(
    files: Sequence[FileReport], status: Exit | None = None, summary: Mapping[str, object] | None = None
) -> Iterator[str]:
    """A file at a time, since the report of a long log is far larger as text."""
    head = {"declsched": VERSION, **_optional("exit_status", status), **(summary or {})}
    yield json.dumps(head).removesuffix("}") + ', "files": ['
    for index, file in enumerate(files):
        yield (", " if index else "") + json.dumps(_file(file))
    yield "]}"


def _file(file: FileReport) -> dict[str, object]:
    return {
        "path": file.path,
        **_optional("pass", file.pass_name and readable(file.pass_name)),
        "format": file.format,
        "error": file.error and readable(file.error),
        "functions": list(map(_function, file.functions)),
    }


def _function(function: FunctionReport) -> dict[str, object]:
    return {
        "name": readable(function.name),
        "status": function.status,
        **_optional("verdict", function.verdict),
        **_optional("known", function.is_known or None),
        "violations": list(map(_violation, function.violations)),
        "warnings": list(map(_violation, function.warnings)),
        "cost": {
            name: dict(zip(cost._fields, map(plain, cost), strict=True))
            for name, cost in function.cost.items()
        },
        **_optional("cycles", function.cycles and _cycles(function.cycles)),
        **_optional("shown", list(map(readable, function.shown)) or None),
        "edits": [{"kind": edit.name, **_said(edit)} for edit in function.edits],
        "advice": function.advice and readable(function.advice),
    }


def _cycles(timings: Timings) -> dict[str, object]:
    blocks: dict[str, object] = {}
    for name, timing in timings.items():
        limit = {"kind": timing.limit.kind, "cycles": timing.limit.cycles}
        limit |= _optional("unit", timing.limit.unit and readable(timing.limit.unit))
        limit |= _optional("chain", list(map(readable, timing.chain)) or None)
        blocks[readable(name)] = {
            "before": timing.before,
            "after": timing.after,
            "bound": timing.bound,
            "issue": {readable(node): cycle for node, cycle in timing.issue.items()},
            "limit": limit,
        }
    return blocks


def _violation(violation: Remark) -> dict[str, object]:
    return {
        "rule": violation.name,
        **_said(violation),
        "notes": list(map(_said, violation.notes)),
        **_optional("known", violation.is_known or None),
    }


def _said(remark: Remark) -> dict[str, object]:
    origin = remark.source
    source = origin and {"file": readable(origin.file), "line": origin.line, "column": origin.column}
    return {
        "message": readable(remark.message),
        "line": remark.line,
        **_optional("path", remark.path),
        **_optional("source", source),
    }


def _optional(name: str, value: object) -> dict[str, object]:
    return {} if value is None else {name: value}


def plain(number: Number | None) -> int | float | None:
    if number is None:
        return None
    # Beyond this a float has no fraction, and may overflow.
    return round(number) if number.denominator == 1 or number > 2**53 else float(number)
