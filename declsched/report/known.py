"""`--known`: the findings of an earlier JSON report, which are marked and do not fail the run.

A finding goes by its file, pass, function and rule, and never by its line. The earlier report may come from another
machine or folder, so its files are first paired with this run's, one to one, by the longest ends that their paths share.
"""

from __future__ import annotations

import json
import os
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import replace
from itertools import takewhile
from typing import Any, NamedTuple

from declsched.report import as_json
from declsched.report.results import FileReport, Remark
from declsched.support.errors import InputError
from declsched.support.files import read_file
from declsched.support.limits import MAX_REPORT_BYTES
from declsched.support.text import readable

_NAMELESS = ("<stdin>", "<bytes>")
# These belong to no run of a pass. The first clause of the message names the pass, or else the kind of gap.
_GAPS_IN_A_PIPELINE = ("log-gap", "log-cut-off", "no-pair")
_NOT_A_REPORT = "this is not a report of `declsched compare --json`"

_Parts = tuple[str, ...]


class _Finding(NamedTuple):
    pass_name: str | None
    function: str
    rule: str
    is_violation: bool  # a known warning does not excuse an error


def _finding(pass_name: str | None, function: str, rule: str, message: str, is_violation: bool) -> _Finding:
    if rule in _GAPS_IN_A_PIPELINE:
        pass_name = re.split("[;:] ", message)[0]
    return _Finding(pass_name and readable(pass_name), readable(function), rule, is_violation)


class KnownFindings:
    """Its counts grow as reports are marked."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = os.fspath(path)
        try:
            self._listed = _findings_in(read_file(path, MAX_REPORT_BYTES))
        except InputError as error:
            raise InputError(error.cause, error.line, path=self.path) from None
        self._partners: dict[str, str] = {}
        self._found_again: set[tuple[str, _Finding]] = set()
        self.known = self.new = 0

    def pair_with(self, paths: Iterable[str]) -> None:
        """Takes all files of this run, before any report is marked."""
        self._partners = _paired_paths(dict.fromkeys(paths), self._listed)

    @property
    def is_foreign(self) -> bool:
        return any(self._listed.values()) and not self._partners

    @property
    def not_found_again(self) -> int:
        """Of those that it lists for the files of this run."""
        return sum(len(self._listed[path]) for path in self._partners.values()) - len(self._found_again)

    def marked(self, report: FileReport) -> FileReport:
        functions = []
        for function in report.functions:
            if function.violations or function.warnings:
                function = replace(
                    function,
                    violations=[
                        self._marked(report, function.name, remark, True) for remark in function.violations
                    ],
                    warnings=[
                        self._marked(report, function.name, remark, False) for remark in function.warnings
                    ],
                )
            functions.append(function)
        return replace(report, functions=functions)

    def _marked(self, report: FileReport, function: str, remark: Remark, is_violation: bool) -> Remark:
        partner = self._partners.get(report.path)
        finding = _finding(report.pass_name, function, remark.name, remark.message, is_violation)
        if partner is None or finding not in self._listed[partner]:
            self.new += 1
            return remark
        self.known += 1
        self._found_again.add((partner, finding))
        return replace(remark, is_known=True)


def _findings_in(data: bytes) -> dict[str, set[_Finding]]:
    """By file. What the report itself marks as known counts like the rest."""
    if not data.strip():
        raise InputError("it is empty; a shell empties the file after `>` before the command can read it")
    try:
        report = json.loads(data, object_hook=_unless_clean)
    except json.JSONDecodeError as error:
        raise InputError(f"{_NOT_A_REPORT}: {error.msg.removesuffix(' at').lower()}", error.lineno) from None
    except (ValueError, RecursionError):
        raise InputError(_NOT_A_REPORT) from None
    if isinstance(report, dict) and "runs" in report:
        raise InputError("this is SARIF; --known takes the report of --json")
    findings: dict[str, set[_Finding]] = {}
    try:
        if report["declsched"] != as_json.VERSION:
            raise InputError(f"this release reads only reports of version {as_json.VERSION}")
        for file in _of_type(list, report["files"]):
            findings.setdefault(_of_type(str, file["path"]), set()).update(_findings_of(file))
    except (KeyError, TypeError):
        raise InputError(_NOT_A_REPORT) from None
    return findings


def _unless_clean(record: dict[str, Any]) -> dict[str, Any] | None:
    """The report of a long log lists millions of unchanged functions, which need not be held."""
    return (
        None if "verdict" in record and record.get("violations") == record.get("warnings") == [] else record
    )


def _findings_of(file: dict[str, Any]) -> Iterator[_Finding]:
    pass_name = _of_type(str | None, file.get("pass"))
    for function in filter(None, _of_type(list, file["functions"])):
        if function["status"] != "skipped" and "verdict" not in function:
            raise InputError(f"{_NOT_A_REPORT}, but of a command that compared nothing")
        name = _of_type(str, function["name"])
        for key in ("violations", "warnings"):
            for remark in _of_type(list, function[key]):
                rule, message = _of_type(str, remark["rule"]), _of_type(str, remark["message"])
                yield _finding(pass_name, name, rule, message, is_violation=key == "violations")


def _of_type(kind: Any, value: Any) -> Any:
    if not isinstance(value, kind):
        raise TypeError
    return value


def _paired_paths(ours: Collection[str], theirs: Collection[str]) -> dict[str, str]:
    """A file that two fit equally well gets no partner, so its findings stay new."""
    if len(ours) == len(theirs) == 1 and not {*ours, *theirs}.isdisjoint(_NAMELESS):
        return dict(zip(ours, theirs, strict=True))
    partners = {path: path for path in ours if path in theirs}
    our_parts, their_parts = ({path: _parts_of(path) for path in side} for side in (ours, theirs))

    def pair_by(our_key: slice, their_key: slice) -> None:
        taken = set(partners.values())
        candidates = _alone_in(their_parts, their_key, taken.__contains__)
        for key, path in _alone_in(our_parts, our_key, partners.__contains__).items():
            if key in candidates:
                partners[path] = candidates[key]

    longest = max(map(len, our_parts.values()), default=0)
    for length in range(longest + 1, 0, -1):
        pair_by(slice(-length, None), slice(-length, None))
    # Where a name stands in several folders, the path below the folder that holds all files may still tell.
    pair_by(*(slice(_common_depth(side.values()), None) for side in (our_parts, their_parts)))
    return partners


def _parts_of(path: str) -> _Parts:
    return tuple(part for part in re.split(r"[/\\]", path.removesuffix(".gz")) if part not in ("", "."))


def _alone_in(parts: dict[str, _Parts], key: slice, is_paired: Callable[[str], bool]) -> dict[_Parts, str]:
    """The paths without a partner that share that slice with no other such path, by the slice."""
    groups = defaultdict[_Parts, list[str]](list)
    for path, names in parts.items():
        if not is_paired(path):
            groups[names[key]].append(path)
    return {shared: paths[0] for shared, paths in groups.items() if len(paths) == 1}


def _common_depth(paths: Iterable[_Parts]) -> int:
    levels = zip(*(parts[:-1] for parts in paths), strict=False)
    return sum(1 for _ in takewhile(lambda names: len(set(names)) == 1, levels))
