"""`compare --log`: a row for each pass, and the first one that is at fault."""

from __future__ import annotations

import contextlib
import os
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import BinaryIO

from declsched.api.comparison import WHOLE_FILE
from declsched.api.passes import Judged, judge_log
from declsched.cli import keep as kept_files
from declsched.cli import streams
from declsched.cli.inputs import display_name, failure
from declsched.cli.reports import Style, print_for_programs
from declsched.formats import Format
from declsched.formats.logs import MACHINE_CODE, PassLog, Step
from declsched.ir.model import Relation, Status
from declsched.report.results import FileReport, FunctionReport, Remark
from declsched.report.terminal import counted, harmless
from declsched.support.errors import InputError

_KIB = 1024
_COLUMNS = (Relation.PROVED, Relation.UNDECIDED, Relation.WRONG)
_EXTENSIONS = {Format.LLVM: ".ll", Format.SPIRV: ".spvasm"}


def compare_log(
    path: str,
    passes: Sequence[str],
    ignored: frozenset[str],
    function: str | None,
    keep: str | None,
    style: Style,
    cross_check: bool,
) -> list[FileReport]:
    name, reports = display_name(path), list[FileReport]()
    log: PassLog | None = None
    guilty: Judged | None = None
    closing: list[str] = []
    unchanged: dict[str, FunctionReport] = {}  # a long log lists each many times
    try:
        if keep is not None:
            kept_files.clear(keep)
        with (
            _opened(path) as (stream, size),
            streams.progress("judging passes (KiB)", size // _KIB) as advance,
        ):
            log = PassLog(stream, lambda read: advance(read / _KIB, 0 if size else read / _KIB))
            for judged in judge_log(log, name, passes, ignored, function, cross_check):
                functions = judged.report.functions
                functions[:] = [
                    unchanged.setdefault(each.name, each) if _is_quiet(each) else each for each in functions
                ]
                reports.append(judged.report)
                if guilty is None and any(each.verdict is Relation.WRONG for each in functions):
                    guilty = judged
                    closing = [_accusation(judged), *([] if keep is None else [_keep(judged.step, keep)])]
        if function is not None and not reports and not log.is_cut_off:
            raise InputError(f"no pass in this log changes a module with a function '{function}'")
    except InputError as error:
        reports.append(failure(path, error))
    gaps = [Remark(*gap) for gap in log.gaps] if log else []
    if passes and reports:  # those that were asked for ran on IR
        gaps = [gap for gap in gaps if gap.message != MACHINE_CODE]
    if style == "terminal":
        print_for_programs(reports, style)
        _print_for_people(reports, log, closing)
    else:
        print_for_programs([*reports, *_as_report(name, gaps)], style)
    terminal = streams.terminal_for(sys.stderr)
    streams.say(
        sys.stderr, [line for report in _as_report(name, gaps) for line in terminal.diagnostics(report)]
    )
    return reports


@contextlib.contextmanager
def _opened(path: str) -> Iterator[tuple[BinaryIO, int]]:
    """With its size, or 0 for a pipe."""
    if path == streams.STANDARD:
        if sys.stdin is None:
            raise InputError("cannot read it: it is closed")
        yield sys.stdin.buffer, 0
        return
    try:
        file = open(path, "rb")  # noqa: SIM115
    except (OSError, ValueError) as error:
        raise InputError(f"cannot read it: {getattr(error, 'strerror', error)}") from None
    with file:
        yield file, os.fstat(file.fileno()).st_size


def _is_quiet(function: FunctionReport) -> bool:
    return function.verdict is Relation.UNCHANGED and not function.warnings


def _as_report(name: str, gaps: list[Remark]) -> list[FileReport]:
    """What could not be judged is no pass's doing, and has no verdict."""
    return [
        FileReport(name, functions=[FunctionReport(WHOLE_FILE, Status.SKIPPED, [], gaps, {}, [], None)])
    ] * bool(gaps)


def _accusation(judged: Judged) -> str:
    step = judged.step
    names = [each.name for each in judged.report.functions if each.verdict is Relation.WRONG]
    where = f"on {names[0]}" + f" and {len(names) - 1:,} more" * (len(names) > 1)
    doubt = f"; the log leaves out what {', '.join(step.unseen)} did just before it" * bool(step.unseen)
    return f"the first wrong pass is {step.name}, {where}, whose result begins at line {step.after.line:,}{doubt}"


def _keep(step: Step, folder: str) -> str:
    before, after = (dump.text.encode(errors="surrogateescape") for dump in (step.before, step.after))
    first, second = kept_files.save(folder, step.name, _EXTENSIONS[step.after.format], before, after)
    return f"its input and its output are {first} and {second}"


def _print_for_people(reports: list[FileReport], log: PassLog | None, closing: list[str]) -> None:
    terminal, rows = streams.terminal_for(sys.stdout), dict[str, Counter[str]]()
    for report in reports:
        wrong = [each for each in report.functions if each.verdict is Relation.WRONG]
        streams.say(sys.stdout, terminal.verdicts(replace(report, functions=wrong)))
        if report.pass_name is not None:
            row = rows.setdefault(harmless(report.pass_name), Counter())
            row.update(["runs", *(each.verdict for each in report.functions if each.verdict)])
    if log is None or (not rows and any(report.error for report in reports)):
        return
    width = max(map(len, ["pass", *rows]))
    lines = [f"{'pass':<{width}}{'runs':>7}" + "".join(f"{column:>11}" for column in _COLUMNS)] * bool(rows)
    lines += [
        f"{name:<{width}}{row['runs']:>7,}" + "".join(f"{row[column]:>11,}" for column in _COLUMNS)
        for name, row in rows.items()
    ]
    total = sum(rows.values(), Counter())
    counts = ", ".join(f"{total[column]:,} {column}" for column in _COLUMNS)
    lines.append(f"{counted(total['runs'], 'run')} of a pass; of the functions that they changed, {counts}")
    if total[Relation.UNDECIDED]:
        lines.append("--json says why each is undecided")
    streams.say(sys.stdout, [*lines, *map(harmless, closing)])
