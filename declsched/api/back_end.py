"""Judges the passes of the user's own llc, each from the Machine IR on either side of it.

A run of llc and the comparison of a pair are each one job for a pool. Jobs begin in the order in which they were
handed in, and a file's runs of llc come ahead of its comparisons. So a comparison only waits for what is under way,
and the Machine IR of only a few files is held at a time.
"""

from __future__ import annotations

import re
import shlex
import signal
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from dataclasses import replace
from typing import NamedTuple

from declsched.api.comparison import Comparison
from declsched.api.pass_query import PassQuery, absent_names
from declsched.api.program import load
from declsched.api.steps import selected
from declsched.formats import is_bitcode
from declsched.formats.logs.records import PassRun
from declsched.formats.mir.pipeline import (
    CODE_MOTION,
    LIST_PASSES,
    LlcPipeline,
    MachinePass,
    StopPoint,
    without_listing,
)
from declsched.formats.mir.table_files import HOW_TO_MAKE_A_TABLE, VERSIONS, load_table
from declsched.report.results import FileReport, Remark
from declsched.support import commands
from declsched.support.collector import collect_if_grown
from declsched.support.errors import InputError
from declsched.support.pools import Pool

NO_PAIR = "no-pair"
_OURS_TO_GIVE = re.compile(r"--?(stop-before|stop-after|run-pass|passes|debug-pass|enable-new-pm|o)(=.*)?")
_NAMES_A_TARGET = re.compile(r"--?(mtriple|march)(=.*)?")
_TRIPLE = re.compile(rb'^[ \t]*target triple\s*=\s*"[^"\n]+"', re.MULTILINE)
_COMPLAINT = re.compile(r"(?:error|ERROR): |Assertion|UNREACHABLE|Bad machine code|Unknown command line")
_RUNNING = re.compile(r"Running pass ('.*' on function '.*')")
_SECONDS, _SECONDS_FOR_A_MEGABYTE = 300, 300  # for one run of llc, so that a pass that hangs ends as a gap
_LONGEST_CAUSE = 400
_PAIRS_AHEAD = 8  # for each core, so that one slow pair does not leave the others idle


class LlcInput(NamedTuple):
    path: str
    data: bytes


class BackEnd(NamedTuple):
    """What llc does with one file."""

    input: LlcInput
    words: tuple[str, ...]
    pipeline: LlcPipeline
    passes: list[MachinePass]  # those to judge


class JudgedPass(NamedTuple):
    path: str
    run: MachinePass
    outcome: FileReport | Remark  # a remark says why there is no pair
    texts: tuple[bytes, bytes] | None = None  # only of a pass that is wrong or undecided


class _Snapshot(NamedTuple):
    text: bytes
    failure: str = ""


class _PassPair(NamedTuple):
    path: str
    run: MachinePass
    before: bytes
    after: bytes
    target: str
    query: PassQuery


class LlcJudge:
    def __init__(self, command: str, query: PassQuery, target: str | None, pool: Pool) -> None:
        self._words, self._query, self._pool = commands.split(command), query, pool
        for word in self._words[1:]:
            found = _OURS_TO_GIVE.fullmatch(word)
            if found and not (found[1] == "o" and commands.OUT in command):
                raise InputError(
                    f"leave -{found[1]} out of the command; compare stops llc and takes its output"
                )
        self._about = self._call(("--version",), b"").output.decode(errors="replace")
        self._target = self._checked(target or self._version())
        self._pipelines: dict[tuple[tuple[str, ...], bytes], LlcPipeline] = {}

    def _call(self, options: tuple[str, ...], data: bytes) -> commands.Ran:
        return self._pool.call(_run, ((*self._words, *options), data)).result()

    def _version(self) -> str:
        found = re.search(r"LLVM version (\d+)", self._about)
        if not found:
            raise InputError(
                f"'{shlex.join(self._words)} --version' names no version of LLVM; "
                "if this is an llc, check its options or give --target"
            )
        return found[1]

    @staticmethod
    def _checked(target: str) -> str:
        if not target.isdecimal():
            load_table(target)
        elif target not in map(str, VERSIONS):
            raise InputError(
                f"there are tables for LLVM 19 and 22, and none for {target}; {HOW_TO_MAKE_A_TABLE}"
            )
        return target

    def back_end(self, input: LlcInput) -> BackEnd:
        """The pipeline depends on the command and the triple, so an empty module shows it as well as the file."""
        options: tuple[str, ...] = ()
        probe = input.data
        triple = _TRIPLE.search(input.data)
        if input.path.endswith(".mir"):
            options = ("-x", "mir")
        elif not is_bitcode(input.data):
            probe = triple[0] if triple else b""
            default = re.search(r"Default target: (\S+)", self._about)
            if not triple and default and not any(map(_NAMES_A_TARGET.fullmatch, self._words)):
                options = (f"-mtriple={default[1]}",)  # or the Machine IR would not name its target
        if (options, probe) not in self._pipelines:
            self._pipelines[options, probe] = self._pipeline(options, probe, input.path)
        pipeline = self._pipelines[options, probe]
        passes = [run for run in pipeline.machine_passes() if self._asks_for(run.name)]
        return BackEnd(input, (*self._words, *options), pipeline, passes)

    def _pipeline(self, options: tuple[str, ...], probe: bytes, path: str) -> LlcPipeline:
        ran = self._call((*options, *_output_options(self._words)), probe)
        pipeline = LlcPipeline.listed_in(ran.errors)
        if not pipeline.names:
            cause = f"lists no passes under {LIST_PASSES}" if ran.ok else _failure(ran, path)
            raise InputError(f"llc {cause}", path=path)
        return pipeline

    def _asks_for(self, name: str) -> bool:
        return (bool(self._query.passes) or name in CODE_MOTION) and self._query.asks_for(PassRun(name))

    def check_names(self, back_ends: Sequence[BackEnd]) -> None:
        """A name has to be in one of the pipelines, not in each."""
        known = pass_names(back_ends)
        if known:
            for given in absent_names(self._query.passes, known):
                raise InputError(
                    f"this llc runs no pass '{given}' on machine code; it runs {', '.join(known)}"
                )

    def judged(self, back_ends: Sequence[BackEnd], on_done: Callable[[], None]) -> Iterator[JudgedPass]:
        """In the order of the files, and of their passes. `on_done` is called in other threads, as each pair ends."""
        waiting = deque[Future[JudgedPass]]()
        for back_end in back_ends:
            for future in self._handed_in(back_end):
                future.add_done_callback(lambda _: on_done())
                waiting.append(future)
            while len(waiting) > _PAIRS_AHEAD * self._pool.slots:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()

    def _handed_in(self, back_end: BackEnd) -> list[Future[JudgedPass]]:
        snapshots: dict[int, Future[_Snapshot]] = {}  # by their points
        for run in back_end.passes:
            stops = back_end.pipeline.stop_before(run), back_end.pipeline.stop_after(run)
            for point, stop in enumerate(stops, run.start):
                if point not in snapshots:
                    snapshots[point] = self._pool.call(_stopped, (back_end, stop))
        submit, path = self._pool.executor.submit, back_end.input.path
        return [
            submit(self._judged_pair, path, run, snapshots[run.start], snapshots[run.start + 1])
            for run in back_end.passes
        ]

    def _judged_pair(self, path: str, run: MachinePass, *snapshots: Future[_Snapshot]) -> JudgedPass:
        before, after = (snapshot.result() for snapshot in snapshots)
        if cause := before.failure or after.failure:
            return JudgedPass(path, run, Remark(NO_PAIR, cause))
        pair = _PassPair(path, run, before.text, after.text, self._target, self._query)
        report: FileReport = self._pool.supervised(_compared, pair)
        is_open = any(function.violations or function.doubt for function in report.functions)
        return JudgedPass(path, run, report, (before.text, after.text) if is_open else None)


def pass_names(back_ends: Sequence[BackEnd]) -> list[str]:
    pipelines = dict.fromkeys(back_end.pipeline for back_end in back_ends)
    return list(dict.fromkeys(run.name for pipeline in pipelines for run in pipeline.machine_passes()))


def _output_options(words: Sequence[str]) -> tuple[str, ...]:
    return (LIST_PASSES,) if any(commands.OUT in word for word in words) else (LIST_PASSES, "-o", "-")


def _run(call: tuple[Sequence[str], bytes]) -> commands.Ran:
    words, data = call
    return commands.run(words, data, _SECONDS + _SECONDS_FOR_A_MEGABYTE * len(data) / 1e6)


def _stopped(job: tuple[BackEnd, StopPoint]) -> _Snapshot:
    back_end, stop = job
    path, data = back_end.input
    for option in stop.options:
        ran = _run(((*back_end.words, option, *_output_options(back_end.words)), data))
        listed = LlcPipeline.listed_in(ran.errors)
        is_in_place = listed.is_like(stop.passes)
        if ran.stopped or (not ran.ok and (is_in_place or not listed.names)):
            return _Snapshot(b"", f"llc {_failure(ran, path)}")
        if is_in_place:
            return _Snapshot(ran.output, "" if ran.output else "llc printed no Machine IR")
    return _Snapshot(b"", f"llc does not stop in the right place under {' or '.join(stop.options)}")


def _failure(ran: commands.Ran, path: str) -> str:
    """The rest of a sentence that begins with "llc". A crash ends in a stack trace, and the cause comes first."""
    errors = without_listing(ran.errors).replace("<stdin>", path)
    complaint = next(filter(_COMPLAINT.search, errors.splitlines()), "")
    running = _RUNNING.search(errors)
    if ran.stopped or not (complaint or running):
        return ran._replace(errors=errors).ending
    how = "failed" if ran.status >= 0 else f"crashed ({signal.strsignal(-ran.status)})"
    place = f" in the pass {running[1]}" if running else ""
    cause = re.sub(r"\S+: error: \S+: (?=.*error: )", "", complaint)  # llc names itself twice
    return f"{how}{place}: {cause[:_LONGEST_CAUSE]}".removesuffix(": ")


def side_name(path: str, side: str, run: MachinePass) -> str:
    """For Machine IR that is in no file."""
    return f"{path} ({side} {run.spelling})"


def _compared(pair: _PassPair) -> FileReport:
    path, run, query = pair.path, pair.run, pair.query
    old_name, new_name = side_name(path, "before", run), side_name(path, "after", run)
    name = old_name
    try:
        before = after = load(pair.before, format="mir", target=pair.target, name=old_name)
        name = new_name
        if pair.after != pair.before:
            after = load(pair.after, format="mir", target=pair.target, name=new_name)
        chosen = after if query.function is None else selected(after, query.function.removeprefix("@"))
        if chosen is None:
            return FileReport(path, "mir", pass_name=run.name)
        comparison = Comparison(before, chosen, cross_check=query.cross_check, time_limit=query.time_limit)
        report = comparison.report(comparison.outcomes(query.ignored, on_done=lambda _: collect_if_grown()))
    except InputError as error:
        return FileReport(path, "mir", error.describe(name), pass_name=run.name)
    return replace(with_paths(report, {None: new_name}), path=path, pass_name=run.name)


def with_paths(report: FileReport, paths: dict[str | None, str]) -> FileReport:
    """Replaces the paths of the remarks that have a line."""

    def renamed(remark: Remark) -> Remark:
        path = remark.path if remark.line is None else paths.get(remark.path, remark.path)
        return replace(remark, path=path, notes=tuple(map(renamed, remark.notes)))

    for function in report.functions:
        function.violations[:] = map(renamed, function.violations)
        function.warnings[:] = map(renamed, function.warnings)
    return report
