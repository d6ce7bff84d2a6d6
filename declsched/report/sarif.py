"""The report as SARIF 2.1.0, which code hosts and editors show beside the source."""

from __future__ import annotations

import json
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import quote

from declsched import __version__
from declsched.checking import rulebook
from declsched.report.results import FileReport, FunctionReport, Remark


def dump(files: Sequence[FileReport]) -> str:
    results = [
        {
            "ruleId": remark.name,
            "level": level,
            "message": _message(
                " ".join(
                    [remark.message, *(f"({note.message})" for note in remark.notes if note.line is None)]
                )
            ),
            "locations": [
                {**_location(file, remark), "logicalLocations": [{"name": function.name, "kind": "function"}]}
            ],
            "relatedLocations": [
                {"id": index, **_location(file, note), "message": _message(note.message)}
                for index, note in enumerate(remark.notes)
                if note.line is not None
            ],
            **_properties(file, function),
        }
        for file in files
        for function in file.functions
        for level, remarks in (("error", function.violations), ("warning", function.warnings))
        for remark in remarks
    ]
    known = rulebook.rules()
    rules = [
        {"id": name}
        | (
            {
                "shortDescription": _message(known[name].summary),
                "fullDescription": _message(known[name].explanation),
            }
            if name in known
            else {}
        )
        for name in sorted({str(result["ruleId"]) for result in results})
    ]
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


def _properties(file: FileReport, function: FunctionReport) -> dict[str, object]:
    stated = {"verdict": function.verdict, "pass": file.pass_name}
    known = {name: value for name, value in stated.items() if value is not None}
    return {"properties": known} if known else {}


def _message(text: str) -> dict[str, str]:
    # Brackets would let a name from the input become a link.
    return {"text": text.replace("[", "\\[").replace("]", "\\]")}


def _location(file: FileReport, remark: Remark) -> dict[str, object]:
    path = Path(file.path)
    uri = path.as_uri() if path.is_absolute() else quote(path.as_posix(), errors="surrogateescape")
    region = {} if remark.line is None else {"region": {"startLine": remark.line}}
    return {"physicalLocation": {"artifactLocation": {"uri": uri}, **region}}
