"""`compare --log`.

Each log is read as a stream. Each step's verdicts are counted at once, and only what will be printed is kept.
"""

from __future__ import annotations

import contextlib
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import BinaryIO

from declsched.api.pass_query import PassQuery
from declsched.api.passes import JudgedStep, LogJudge, LogSource
from declsched.cli import keep as kept_files
from declsched.cli import streams
from declsched.cli.folders import FoundFiles, logs_in
from declsched.cli.inputs import display_name, failure
from declsched.cli.keep import KeepFolder
from declsched.cli.pass_table import PassTable, warn_of_idle_skips, wrong_functions
from declsched.cli.reports import Style
from declsched.formats import extension_of
from declsched.formats.logs import DumpedRun, PassLog
from declsched.report.gate import Gate
from declsched.report.results import Exit
from declsched.support.errors import InputError
from declsched.support.text import as_bytes

_KIB = 1024


def compare_log(
    paths: Sequence[str], query: PassQuery, keep: KeepFolder | None, jobs: int, style: Style, gate: Gate
) -> Exit:
    table, listing = PassTable(style, gate), _listing(paths)
    subject = display_name(paths[0]) if len(paths) == 1 else "the input"
    gate.expect([*map(display_name, listing.files), *(report.path for report in listing.passed_over)])
    try:
        if keep is not None:
            kept_files.clear(keep.path)
        _judge(listing.files, query, keep, jobs, table)
    except InputError as error:
        table.add(failure(paths[0] if len(paths) == 1 else "--log", error))
    for report in listing.passed_over:
        table.add_gaps(report.path, report.functions[0].warnings)
    return table.finish(subject)


def _listing(paths: Sequence[str]) -> FoundFiles:
    """Each log once, however it was reached. A folder with none stands for itself, and is refused in its turn."""
    files, passed_over = dict[str, str](), []
    for path in paths:
        found = logs_in(path) if path != streams.STANDARD and os.path.isdir(path) else FoundFiles()
        for file in found.files or [path]:
            files.setdefault(os.path.realpath(file), file)
        passed_over += found.passed_over
    unread = [report for report in passed_over if os.path.realpath(report.path) not in files]
    return FoundFiles(list(files.values()), unread)


def _judge(
    paths: Sequence[str], query: PassQuery, keep: KeepFolder | None, jobs: int, table: PassTable
) -> None:
    size = sum(os.path.getsize(path) for path in paths if os.path.isfile(path))
    with streams.progress("judging passes (KiB)", size // _KIB) as advance:
        logs = [LogSource(display_name(path), partial(_log_at, path, advance)) for path in paths]
        judge = LogJudge(logs, query, jobs)
        with contextlib.closing(judge.results()) as results:
            for result in results:
                if isinstance(result, JudgedStep):
                    _add_step(result, table, keep, names_the_log=len(paths) > 1)
                    continue
                table.count_runs(result.unchanged_runs)
                table.add_gaps(result.name, result.gaps)
                if result.error is not None:
                    table.add(failure(result.name, result.error))
    judge.check_names()
    warn_of_idle_skips(query, judge.pass_names)


def _add_step(judged: JudgedStep, table: PassTable, keep: KeepFolder | None, names_the_log: bool) -> None:
    step = judged.step
    suffix = extension_of(step.after.format, b"")
    table.count_runs(1)
    report = table.add_run(step.name, judged.report)
    if not table.accusation and (wrong := wrong_functions(report)):
        place = f"line {step.after.line:,}" + (f" of {report.path}" if names_the_log else "")
        accusation = f"{table.first_wrong_pass} is {step.name}, on {wrong}, whose result begins at {place}"
        table.accusation.append(accusation + _other_suspects(step))
        if keep is not None:
            first, second = kept_files.save(keep.path, step.name, suffix, *_texts(step))
            table.accusation.append(f"its input and its output are {first} and {second}")
    if keep is not None:
        table.kept += keep.save_if_undecided(step.name, report, suffix, partial(_texts, step))


@contextlib.contextmanager
def _log_at(path: str, advance: Callable[..., None]) -> Iterator[PassLog]:
    is_sized = os.path.isfile(path)  # a pipe adds to the total as it is read
    with _opened(path) as stream:
        yield PassLog(stream, lambda read: advance(read / _KIB, 0 if is_sized else read / _KIB))


def _opened(path: str) -> contextlib.AbstractContextManager[BinaryIO]:
    if path == streams.STANDARD:
        if sys.stdin is None:
            raise InputError("cannot read it: it is closed")
        return contextlib.nullcontext(sys.stdin.buffer)
    if os.path.isdir(path):
        raise InputError("this folder holds no pass log")
    try:
        return open(path, "rb")
    except (OSError, ValueError) as error:
        raise InputError(f"cannot read it: {getattr(error, 'strerror', error)}") from None


def _other_suspects(step: DumpedRun) -> str:
    text = ""
    if unseen := dict.fromkeys(run.name for run in step.unseen):
        text += f"; the log leaves out what {', '.join(unseen)} did just before it"
    if step.followed_by is not None:
        text += f"; that dump also holds the work of {step.followed_by}, which was to be skipped"
    return text


def _texts(step: DumpedRun) -> tuple[bytes, bytes]:
    return as_bytes(step.before.text), as_bytes(step.after.text)
