"""The report as SARIF 2.1.0, which code hosts and editors show beside the source."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from pathlib import Path, PurePath, PurePosixPath, PureWindowsPath
from urllib.parse import quote

from declsched import __version__
from declsched.checking import rulebook
from declsched.report.results import FileReport, FunctionReport, Remark
from declsched.support.text import SourceLine

Json = dict[str, object]

# In a message, brackets would make a link of a name from the input, and braces a placeholder.
_ESCAPES = str.maketrans({"[": "\\[", "]": "\\]", "{": "{{", "}": "}}"})
_WINDOWS_PATH = re.compile(r"[A-Za-z]:[/\\]|.*\\")


def dump(files: Sequence[FileReport]) -> str:
    results = [
        _result(file, function, level, remark)
        for file in files
        for function in file.functions
        for level, remarks in (("error", function.violations), ("warning", function.warnings))
        for remark in remarks
    ]
    rules = list(map(_rule, sorted({str(result["ruleId"]) for result in results})))
    failures = [
        {"level": "error", "message": _message(file.error)} for file in files if file.error is not None
    ]
    run = {
        "tool": {"driver": {"name": "declsched", "version": __version__, "rules": rules}},
        "invocations": [{"executionSuccessful": not failures, "toolExecutionNotifications": failures}],
        "results": results,
    }
    return json.dumps(
        {"$schema": "https://json.schemastore.org/sarif-2.1.0.json", "version": "2.1.0", "runs": [run]}
    )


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
    stated = {"verdict": function.verdict, "pass": file.pass_name}
    properties = {name: value for name, value in stated.items() if value is not None}
    return {
        "ruleId": remark.name,
        "level": level,
        "message": _message(" ".join([remark.message, *asides])),
        "locations": [first | {"logicalLocations": [{"name": function.name, "kind": "function"}]}],
        "relatedLocations": [{"id": index} | place for index, place in enumerate(related)],
        **({"analysisTarget": {"uri": _uri(Path(file.path))}} if remark.source else {}),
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
    return f"file://{'/' * (not escaped.startswith('/'))}{escaped}" if path.is_absolute() else escaped


def _message(text: str) -> dict[str, str]:
    return {"text": text.translate(_ESCAPES)}
