"""The commands that read one file and write it back changed."""

from __future__ import annotations

import difflib
import os
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

from declsched import api
from declsched.cli import streams
from declsched.cli.inputs import Selection, cores, failure, load
from declsched.errors import InputError
from declsched.program import Program
from declsched.report import as_json
from declsched.report.results import Exit, FileReport
from declsched.report.terminal import harmless


@dataclass(frozen=True, slots=True)
class Run:
    path: str
    selection: Selection
    output: str | None
    time_limit: float | None
    jobs: int | None
    strict: bool
    json: bool
    rules: list[str]
    diff: bool = False


def solve(
    run: Run, objectives: list[str], solver: str, cross_check: bool, count: int | None, registers: int | None
) -> Exit:
    options: dict[str, Any] = {
        "objectives": objectives,
        "solver": solver,
        "rules": run.rules,
        "cross_check": cross_check,
        "time_limit": run.time_limit,
    }
    if count is not None:
        return _solve_all(run, partial(api.solve_all, count=count, **options))
    return _report(
        run,
        [
            _rewrite(
                run, "solving", partial(api.solve, registers=registers, jobs=run.jobs or cores(), **options)
            )
        ],
    )


def _solve_all(run: Run, work: Callable[[Program], list[api.Result]]) -> Exit:
    """The best placement goes to OUT, and the others to OUT's name with .2, .3 and so on before the extension."""
    try:
        if run.output == streams.STANDARD or (run.output is None and not run.json):
            raise InputError(
                "--all writes one file for each placement, so it needs -o with a file name, or --json"
            )
        results = work(load(run.path, run.selection))
        for number, result in (
            enumerate(results, 1) if run.output and results[0]._report.exit(run.strict) is Exit.DONE else ()
        ):
            stem, extension = os.path.splitext(run.output or "")
            result._report.path = f"{stem}{f'.{number}' * (number > 1)}{extension}"
            result.write(result._report.path)
    except InputError as error:
        return _report(run, [failure(run.path, error)])
    return _report(run, [result._report for result in results])


def repair(run: Run) -> Exit:
    work = partial(
        api.repair, rules=run.rules, strict=run.strict, time_limit=run.time_limit, jobs=run.jobs or cores()
    )
    return _report(run, [_rewrite(run, "repairing", work)], all_edits=True)


def _rewrite(run: Run, doing: str, work: Callable[..., api.Result]) -> FileReport:
    try:
        if run.json and run.output == streams.STANDARD:
            raise InputError("--json needs standard output for the report, so -o has to name a file")
        given = load(run.path, run.selection)
        with streams.progress(doing, len(given.function_names)) as advance:
            result = work(given, _progress=advance)
    except InputError as error:
        return failure(run.path, error)
    report, output = result._report, run.output or (None if run.json or run.diff else streams.STANDARD)
    if (output is not None or run.diff) and report.exit(run.strict) is Exit.DONE:
        try:
            written = result.to_bytes()
            if output is not None:
                streams.write_bytes(output, written)
        except InputError as error:
            report.error = error.describe(report.path)
            return report
        if run.diff:
            is_taken = run.json or output == streams.STANDARD
            streams.say(
                sys.stderr if is_taken else sys.stdout, _diff(given, given._with(written), report.path)
            )
    return report


def _diff(before: Program, after: Program, name: str) -> Iterator[str]:
    lines = difflib.unified_diff(before._document.lines(), after._document.lines(), name, name, lineterm="")
    return ("\t".join(map(harmless, line.split("\t"))) for line in lines)


def _report(run: Run, reports: list[FileReport], all_edits: bool = False) -> Exit:
    report, status = reports[0], reports[0].exit(run.strict)
    if run.json:
        streams.say(sys.stdout, [as_json.dump(reports)])
    else:
        terminal = streams.terminal_for(sys.stderr)
        streams.say(
            sys.stderr,
            [
                *terminal.diagnostics(report),
                *(line for each in reports for line in terminal.changes(each, all_edits)),
            ],
        )
        if report.error is None and (status is not Exit.DONE or len(report.functions) != 1):
            streams.say(
                sys.stderr,
                [terminal.tally([report]) + ("" if status is Exit.DONE else "; nothing was written")],
            )
    if report.error is not None:
        streams.complain(report.error)
    return status
