"""The commands that read one file and write it back changed."""

from __future__ import annotations

import difflib
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

from declsched import formats
from declsched.cli import streams
from declsched.cli.inputs import Input, Selection, cores, failure, load
from declsched.errors import InputError, InternalError
from declsched.model import Function, Objective, Outcome
from declsched.report import as_json
from declsched.report.results import Exit, FileReport
from declsched.report.terminal import harmless
from declsched.tasks import solve as solving
from declsched.tasks import workers
from declsched.tasks.verify import as_given, verify


@dataclass(frozen=True, slots=True)
class Run:
    path: str
    selection: Selection
    output: str | None
    time_limit: float | None
    jobs: int | None
    strict: bool
    json: bool
    diff: bool = False


def solve(run: Run, objectives: tuple[Objective, ...]) -> Exit:
    def work(functions: list[Function], advance: Callable[[int], None]) -> list[Outcome]:
        task = partial(solving.solve, goal=solving.Goal(objectives, run.time_limit))
        return workers.run(task, functions, run.time_limit, run.jobs or cores(), advance)

    return _rewrite(run, "solving", work)


def repair(run: Run) -> Exit:
    from declsched.tasks import repair as repairing

    def work(functions: list[Function], advance: Callable[[int], None]) -> list[Outcome]:
        functions = [as_given(function) for function in functions]
        outcomes = verify(functions)
        faulty = [
            index for index, outcome in enumerate(outcomes) if repairing.needs_repair(outcome, run.strict)
        ]
        advance(len(functions) - len(faulty))
        task = partial(repairing.repair, strict=run.strict, time_limit=run.time_limit)
        cases = [(functions[index], outcomes[index]) for index in faulty]
        for index, outcome in zip(
            faulty, workers.run(task, cases, run.time_limit, run.jobs or cores(), advance), strict=True
        ):
            outcomes[index] = outcome
        return outcomes

    return _rewrite(run, "repairing", work)


def _rewrite(
    run: Run, doing: str, work: Callable[[list[Function], Callable[[int], None]], list[Outcome]]
) -> Exit:
    try:
        if run.json and run.output == streams.STANDARD:
            raise InputError("--json needs standard output for the report, so -o has to name a file")
        given = load(run.path, run.selection)
        with streams.progress(doing, len(given.chosen)) as advance:
            outcomes = work(given.functions, advance)
    except InputError as error:
        return _report(run, failure(run.path, error))
    report = given.report(outcomes)
    output = run.output or (None if run.json or run.diff else streams.STANDARD)
    if (output is not None or run.diff) and report.exit(run.strict) is Exit.DONE:
        results = {
            index: each.result for index, each in zip(given.chosen, outcomes, strict=True) if each.result
        }
        _check_as_written(given, results)
        written = given.document.write(results)
        try:
            if output is not None:
                streams.write_bytes(output, written)
        except InputError as error:
            report.error = error.describe(output or "")
        if run.diff:
            is_taken = run.json or output == streams.STANDARD
            streams.say(sys.stderr if is_taken else sys.stdout, _diff(given, written, run.selection.phase))
    return _report(run, report, all_edits=doing == "repairing")


def _check_as_written(given: Input, results: dict[int, Function]) -> None:
    reread = [given.document.as_written(index, result) for index, result in results.items()]
    for verdict in verify([function for function in reread if function is not None]):
        if verdict.violations:
            raise InternalError(f"the rules reject the schedule as written: {verdict.violations[0].message}")


def _diff(given: Input, written: bytes, phase: str | None) -> Iterator[str]:
    after = formats.read(written, format=formats.Format(given.document.format), phase=phase)
    lines = difflib.unified_diff(given.document.lines(), after.lines(), given.name, given.name, lineterm="")
    return ("\t".join(map(harmless, line.split("\t"))) for line in lines)


def _report(run: Run, report: FileReport, all_edits: bool = False) -> Exit:
    status = report.exit(run.strict)
    if run.json:
        streams.say(sys.stdout, [as_json.dump([report])])
    else:
        terminal = streams.terminal_for(sys.stderr)
        streams.say(sys.stderr, [*terminal.diagnostics(report), *terminal.changes(report, all_edits)])
        if report.error is None and (status is not Exit.DONE or len(report.functions) != 1):
            streams.say(
                sys.stderr,
                [terminal.tally([report]) + ("" if status is Exit.DONE else "; nothing was written")],
            )
    if report.error is not None:
        streams.complain(report.error)
    return status
