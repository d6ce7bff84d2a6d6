"""The `verify` command."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator, Sequence

from declsched.cli import streams
from declsched.cli.inputs import Input, Selection, cores, failure, files_under, load
from declsched.errors import InputError
from declsched.model import Function, Outcome
from declsched.report import as_json
from declsched.report.results import Exit, FileReport
from declsched.tasks import verify as task
from declsched.tasks import workers

_NODES_AT_ONCE = 100_000  # files are checked together, but not all held in memory


def verify(paths: Sequence[str], selection: Selection, jobs: int | None, strict: bool, json: bool) -> Exit:
    files = [
        file
        for path in paths
        for file in (list(files_under(path)) or [path] if os.path.isdir(path) else [path])
    ]
    terminal, reports = streams.terminal_for(sys.stdout), list[FileReport]()
    with streams.progress("verifying", len(files)) as advance:
        for group in _groups(files, selection):
            reports += _check(group, jobs or cores())
            advance(len(group))
    for report in reports:
        if report.error is not None:
            streams.complain(report.error)
        elif not json:
            streams.say(sys.stdout, terminal.diagnostics(report))
    if json:
        streams.say(sys.stdout, [as_json.dump(reports)])
    elif len(reports) > 1 or reports[0].error is None:
        streams.say(sys.stdout, [terminal.tally(reports)])
    return max(report.exit(strict) for report in reports)


Loaded = tuple[Input, list[Function]] | FileReport


def _groups(files: Sequence[str], selection: Selection) -> Iterator[list[Loaded]]:
    group, size = list[Loaded](), 0
    for path in files:
        try:
            if os.path.isdir(path):
                raise InputError("this folder holds no file of a format that declsched reads")
            given = load(path, selection)
            group.append((given, [task.as_given(function) for function in given.functions]))
            size += sum(len(function.nodes) for function in given.functions)
        except InputError as error:
            group.append(failure(path, error))
        if size >= _NODES_AT_ONCE:
            yield group
            group, size = [], 0
    yield group


def _check(group: list[Loaded], jobs: int) -> list[FileReport]:
    functions = [function for item in group if isinstance(item, tuple) for function in item[1]]
    outcomes = iter(workers.run(_once, functions, jobs=jobs))
    return [
        item[0].report([next(outcomes) for _ in item[1]]) if isinstance(item, tuple) else item
        for item in group
    ]


def _once(functions: Sequence[Function]) -> Iterator[list[Outcome]]:
    yield task.verify(functions)
