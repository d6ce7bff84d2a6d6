"""The report as SARIF 2.1.0, which code hosts and editors show beside the source."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from pathlib import Path, PurePath, PurePosixPath, PureWindowsPath
from urllib.parse import quote

from declsched import __version__
from declsched.checking import rulebook
from declsched.report.gate import NOTHING_JUDGED, Gate
from declsched.report.results import Exit, FileReport, FunctionReport, Remark
from declsched.support.text import SourceLine, readable

Json = dict[str, object]

# In a message, brackets would make a link of a name from the input, and braces a placeholder.
_ESCAPES = str.maketrans({"[": "\\[", "]": "\\]", "{": "{{", "}": "}}"})
_WINDOWS_PATH = re.compile(r"[A-Za-z]:[/\\]|.*\\")


def dump(files: Sequence[FileReport], gate: Gate) -> str:
    results = []
    for file in files:
        for function in file.functions:
            results += [_result(file, function, "error", remark) for remark in function.violations]
            results += [_result(file, function, "warning", remark) for remark in function.warnings]
    rules = list(map(_rule, sorted({str(result["ruleId"]) for result in results})))
    run = {
        "tool": {"driver": {"name": "declsched", "version": __version__, "rules": rules}},
        "invocations": [_invocation(files, gate)],
        "results": results,
    }
    return json.dumps(
        {"$schema": "https://json.schemastore.org/sarif-2.1.0.json", "version": "2.1.0", "runs": [run]}
    )


def _invocation(files: Sequence[FileReport], gate: Gate) -> Json:
    """A run is successful if it came to an answer, for or against."""
    failures = [file.error for file in files if file.error is not None]
    if gate.has_judged_nothing:
        failures.append(NOTHING_JUDGED)
    elif gate.status is Exit.NO_ANSWER:
        failures.append("something is undecided or was not judged; the warnings say what")
    return {
        "executionSuccessful": gate.status in (Exit.DONE, Exit.FAULTS_FOUND),
        "exitCode": gate.status,
        "toolExecutionNotifications": [{"level": "error", "message": _message(text)} for text in failures],
    }


def _rule(name: str) -> Json:
    rule = rulebook.rules().get(name)
    if rule is None:
        return {"id": name}
    return {
        "id": name,
        "shortDescription": _message(rule.summary),
        "fullDescription": _message(rule.explanation),
    }


def _result(file: FileReport, function: FunctionReport, level: str, remark: Remark) -> Json:
    """It is shown on the user's own source where that is known, and then the IR is a related location."""
    first, *related = _places(file, remark)
    related = [place | {"message": _message(f"in the IR: {remark.excerpt}")} for place in related]
    for note in remark.notes:
        if note.line is not None:
            related += [place | {"message": _message(note.message)} for place in _places(file, note)]
    asides = [f"({note.message})" for note in remark.notes if note.line is None]
    if file.pass_name is not None:
        asides.append(f"(after {file.pass_name})")
    stated = {"verdict": function.verdict, "pass": file.pass_name and readable(file.pass_name)}
    properties = {name: value for name, value in stated.items() if value is not None}
    return {
        "ruleId": remark.name,
        "level": level,
        "message": _message(" ".join([remark.message, *asides])),
        "locations": [first | {"logicalLocations": [{"name": readable(function.name), "kind": "function"}]}],
        "relatedLocations": [{"id": index} | place for index, place in enumerate(related)],
        **({"analysisTarget": {"uri": _uri(Path(file.path))}} if remark.source or remark.path else {}),
        **({"properties": properties} if properties else {}),
    }


def _places(file: FileReport, remark: Remark) -> list[Json]:
    region: Json = {}
    if remark.bytes is not None:
        region = {"byteOffset": remark.bytes.start, "byteLength": len(remark.bytes)}
    elif remark.line is not None:
        region = {"startLine": remark.line}
    in_the_ir = _location(Path(remark.path or file.path), region)
    return [in_the_ir] if remark.source is None else [_source_location(remark.source), in_the_ir]


def _source_location(source: SourceLine) -> Json:
    """The path is that of the machine that compiled the program."""
    path = PureWindowsPath(source.file) if _WINDOWS_PATH.match(source.file) else PurePosixPath(source.file)
    return _location(
        path, {"startLine": source.line, **({"startColumn": source.column} if source.column else {})}
    )


def _location(path: PurePath, region: Json) -> Json:
    return {
        "physicalLocation": {
            "artifactLocation": {"uri": _uri(path)},
            **({"region": region} if region else {}),
        }
    }


def _uri(path: PurePath) -> str:
    escaped = quote(path.as_posix(), safe="/:" if path.drive else "/", errors="surrogateescape")
    return f"file:///{escaped.removeprefix('/')}" if path.is_absolute() else escaped


def _message(text: str) -> dict[str, str]:
    return {"text": readable(text).translate(_ESCAPES)}
