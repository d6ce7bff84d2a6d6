"""What `solve` and `repair` share: they read one file and write it back changed."""

from __future__ import annotations

import difflib
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import declsched
from declsched.api.program import Program
from declsched.cli import streams
from declsched.cli.inputs import Selection, failure, load
from declsched.formats import check_output_name, in_form_of
from declsched.report import as_json
from declsched.report.results import Exit, FileReport
from declsched.report.terminal import harmless
from declsched.support.errors import InputError
from declsched.support.files import check_writable


@dataclass(frozen=True, slots=True)
class RewriteOptions:
    path: str
    selection: Selection
    output: str | None
    time_limit: float | None
    jobs: int | None
    strict: bool
    json: bool
    rules: list[str]
    diff: bool = False


def rewrite(run: RewriteOptions, doing: str, work: Callable[..., declsched.Result]) -> FileReport:
    try:
        if run.json and run.output == streams.STANDARD:
            raise InputError("--json needs standard output for the report, so -o has to name a file")
        given = load(run.path, run.selection)
        if run.output and run.output != streams.STANDARD:
            check_writable(run.output)
            check_output_name(run.output, given.format)
        with streams.progress(doing, len(given.function_names)) as advance:
            result = work(given, _progress=advance)
    except InputError as error:
        return failure(run.path, error)
    report, output = result._report, run.output or (None if run.json or run.diff else streams.STANDARD)
    if (output is not None or run.diff) and report.exit(run.strict) is Exit.DONE:
        try:
            written = result.to_bytes()
            if output is not None:
                streams.write_bytes(output, in_form_of(output, given.format, written))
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


def conclude(run: RewriteOptions, reports: list[FileReport], all_edits: bool = False) -> Exit:
    report, status = reports[0], reports[0].exit(run.strict)
    if run.json:
        streams.say(sys.stdout, [as_json.dump(reports)])
    else:
        terminal = streams.terminal_for(sys.stderr)
        streams.say(
            sys.stderr,
            [
                *terminal.diagnostics(report),
                *(line for function in reports for line in terminal.changes(function, all_edits)),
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
