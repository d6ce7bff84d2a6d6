"""The commands that read one file and write it back changed."""

from __future__ import annotations

import sys
from dataclasses import dataclass
from functools import partial

from declsched.cli import streams
from declsched.cli.inputs import Selection, cores, failure, load
from declsched.errors import InputError
from declsched.model import Objective
from declsched.report import as_json
from declsched.report.results import Exit, FileReport
from declsched.tasks import solve as solving
from declsched.tasks import workers


@dataclass(frozen=True, slots=True)
class Run:
    path: str
    selection: Selection
    output: str | None
    time_limit: float | None
    jobs: int | None
    strict: bool
    json: bool


def solve(run: Run, objectives: tuple[Objective, ...]) -> Exit:
    return _finish(
        run, _rewrite(run, "solving", partial(solving.solve, goal=solving.Goal(objectives, run.time_limit)))
    )


def _rewrite(run: Run, doing: str, task: workers.Task) -> FileReport:
    try:
        if run.json and run.output == streams.STANDARD:
            raise InputError("--json needs standard output for the report, so -o has to name a file")
        given = load(run.path, run.selection)
        with streams.progress(doing, len(given.chosen)) as advance:
            outcomes = workers.run(task, given.functions, run.time_limit, run.jobs or cores(), advance)
    except InputError as error:
        return failure(run.path, error)
    report = given.report(outcomes)
    output = run.output or (None if run.json else streams.STANDARD)
    if output is not None and report.exit(run.strict) is Exit.DONE:
        results = {
            index: each.result for index, each in zip(given.chosen, outcomes, strict=True) if each.result
        }
        try:
            streams.write_bytes(output, given.document.write(results))
        except InputError as error:
            report.error = error.describe(output)
    return report


def _finish(run: Run, report: FileReport) -> Exit:
    status = report.exit(run.strict)
    if run.json:
        streams.say(sys.stdout, [as_json.dump([report])])
    else:
        terminal = streams.terminal_for(sys.stderr)
        streams.say(sys.stderr, [*terminal.diagnostics(report), *terminal.changes(report)])
        if report.error is None and (status is not Exit.DONE or len(report.functions) != 1):
            streams.say(
                sys.stderr,
                [terminal.tally([report]) + ("" if status is Exit.DONE else "; nothing was written")],
            )
    if report.error is not None:
        streams.complain(report.error)
    return status
