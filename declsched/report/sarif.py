"""The report as SARIF 2.1.0, which code hosts and editors show beside the source.

It stays within the limits of GitHub's code scanning, which refuses a file beyond them. Where results have to go, the most
important stay, and a notification says how many were left out.
"""

from __future__ import annotations

import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from enum import IntEnum, auto
from pathlib import Path, PurePath, PurePosixPath, PureWindowsPath
from typing import NamedTuple
from urllib.parse import quote

from declsched import __version__
from declsched.checking import rulebook
from declsched.report.gate import NOTHING_JUDGED, Gate
from declsched.report.results import Exit, FileReport, FunctionReport, Remark
from declsched.report.terminal import counted
from declsched.support.text import SourceLine, readable

Json = dict[str, object]

# In a message, brackets would make a link of a name from the input, and braces a placeholder.
_ESCAPES = str.maketrans({"[": "\\[", "]": "\\]", "{": "{{", "}": "}}"})
_WINDOWS_PATH = re.compile(r"[A-Za-z]:[/\\]|.*\\")
_MOST_RESULTS = 5_000  # GitHub takes 25,000, but then shows only this many
_MOST_BYTES = 9_000_000  # of the results. It takes 10 MB after gzip, which leaves room for the rest
_MOST_LOCATIONS = 100  # of one result
_MOST_NOTIFICATIONS = 100
_LONGEST_DESCRIPTION = 1_000  # of a rule
_LONGEST_MESSAGE = 2_000
_REWRITE = "unjudged-rewrite"


class _Importance(IntEnum):
    """The highest first."""

    ERROR = auto()
    GAP = auto()
    WARNING = auto()
    REWRITE = auto()  # the pass does more than move code, so nothing points to a fault
    KNOWN_ERROR = auto()
    KNOWN_WARNING = auto()


class _Candidate(NamedTuple):
    file: FileReport
    function: FunctionReport
    level: str
    remark: Remark
    repeat: int  # how many of this function's remarks with the same rule come before it

    def rank(self) -> tuple[_Importance, int]:
        """So that one function with thousands of faults does not crowd out the others."""
        if self.remark.is_known:
            importance = _Importance.KNOWN_ERROR if self.level == "error" else _Importance.KNOWN_WARNING
        elif self.level == "error":
            importance = _Importance.ERROR
        elif self.remark.is_gap or self.function.is_skipped:
            importance = _Importance.GAP
        else:
            importance = _Importance.REWRITE if self.remark.name == _REWRITE else _Importance.WARNING
        return importance, self.repeat


class SarifLog(NamedTuple):
    text: str
    cut: str | None  # says what was left out


def dump(files: Sequence[FileReport], gate: Gate) -> SarifLog:
    candidates = list(_candidates(files))
    results, cut = _most_important(candidates, has_baseline=gate.known is not None), None
    if len(results) < len(candidates):
        errors = sum(candidate.level == "error" for candidate in candidates)
        errors -= sum(result["level"] == "error" for result in results)
        cut = (
            f"to stay within GitHub's limits, the SARIF holds the {len(results):,} most important of {len(candidates):,} "
            f"results, and leaves out {counted(errors, 'error')}; --json lists them all"
        )
    rules = list(map(_rule, sorted({str(result["ruleId"]) for result in results})))
    run = {
        "tool": {"driver": {"name": "declsched", "version": __version__, "rules": rules}},
        "invocations": [_invocation(files, gate, cut)],
        "results": results,
    }
    log = {"$schema": "https://json.schemastore.org/sarif-2.1.0.json", "version": "2.1.0", "runs": [run]}
    return SarifLog(json.dumps(log), cut)


def _candidates(files: Sequence[FileReport]) -> Iterator[_Candidate]:
    for file in files:
        for function in file.functions:
            seen = Counter[str]()
            for level, remarks in (("error", function.violations), ("warning", function.warnings)):
                for remark in remarks:
                    yield _Candidate(file, function, level, remark, seen[remark.name])
                    seen[remark.name] += 1


def _most_important(candidates: list[_Candidate], has_baseline: bool) -> list[Json]:
    """In their own order."""
    kept, size = dict[int, Json](), 0
    for index in sorted(range(len(candidates)), key=lambda at: candidates[at].rank())[:_MOST_RESULTS]:
        file, function, level, remark, _ = candidates[index]
        result = _result(file, function, level, remark) | (_baseline(remark) if has_baseline else {})
        size += len(json.dumps(result))
        if size > _MOST_BYTES:
            break
        kept[index] = result
    return [kept[index] for index in sorted(kept)]


def _baseline(remark: Remark) -> Json:
    if not remark.is_known:
        return {"baselineState": "new", "suppressions": []}
    suppression = {
        "kind": "external",
        "status": "accepted",
        "justification": "The report of --known lists it.",
    }
    return {"baselineState": "unchanged", "suppressions": [suppression]}


def _invocation(files: Sequence[FileReport], gate: Gate, cut: str | None) -> Json:
    """A run is successful if it came to an answer, for or against."""
    failures = [file.error for file in files if file.error is not None]
    if len(failures) > _MOST_NOTIFICATIONS:
        failures[_MOST_NOTIFICATIONS:] = [f"and {len(failures) - _MOST_NOTIFICATIONS:,} more errors"]
    if gate.has_judged_nothing:
        failures.append(NOTHING_JUDGED)
    elif gate.status is Exit.NO_ANSWER:
        failures.append("something is undecided or was not judged; the warnings say what")
    notifications = [{"level": "error", "message": _message(text)} for text in failures]
    if cut is not None:
        notifications.append({"level": "warning", "message": _message(cut)})
    return {
        "executionSuccessful": gate.status in (Exit.DONE, Exit.FAULTS_FOUND),
        "exitCode": gate.status,
        "toolExecutionNotifications": notifications,
    }


def _rule(name: str) -> Json:
    """GitHub asks for all three texts. A user's own rule has only its name."""
    rule = rulebook.rules().get(name)
    summary, explanation = (rule.summary, rule.explanation) if rule else (name, name)
    return {
        "id": name,
        "shortDescription": _message(summary, _LONGEST_DESCRIPTION),
        "fullDescription": _message(explanation, _LONGEST_DESCRIPTION),
        "help": _message(explanation),
    }


def _result(file: FileReport, function: FunctionReport, level: str, remark: Remark) -> Json:
    """It is shown on the user's own source where that is known, and then the IR is a related location."""
    first, *related = _places(file, remark)
    related = [place | {"message": _message(f"in the IR: {remark.excerpt}")} for place in related]
    for note in remark.notes:
        if note.line is not None:
            related += [place | {"message": _message(note.message)} for place in _places(file, note)]
    asides = [f"({note.message})" for note in remark.notes if note.line is None]
    if len(related) >= _MOST_LOCATIONS:
        asides.append(f"(--json has {len(related) - _MOST_LOCATIONS + 1:,} more places)")
        del related[_MOST_LOCATIONS - 1 :]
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


def _message(text: str, longest: int = _LONGEST_MESSAGE) -> dict[str, str]:
    escaped = readable(text).translate(_ESCAPES)
    if len(escaped) > longest:
        escaped = escaped[: longest - len(" ...")].rstrip("\\{}") + " ..."  # and no half of an escape
    return {"text": escaped}
