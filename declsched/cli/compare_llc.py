"""`compare --llc`."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import partial

from declsched.api.back_end import (
    NO_PAIR,
    BackEnd,
    JudgedPass,
    LlcInput,
    LlcJudge,
    pass_names,
    side_name,
    with_paths,
)
from declsched.api.pass_query import PassQuery
from declsched.cli import keep as kept_files
from declsched.cli import streams
from declsched.cli.inputs import content_of, display_name, failure
from declsched.cli.keep import KeepFolder
from declsched.cli.pass_table import PassTable, warn_of_idle_skips, wrong_functions
from declsched.cli.reports import Style
from declsched.formats.mir.pipeline import CODE_MOTION
from declsched.report.gate import Gate
from declsched.report.results import Exit, FileReport, Remark
from declsched.support import pools
from declsched.support.errors import InputError


def compare_llc(
    command: str,
    paths: Sequence[str],
    query: PassQuery,
    target: str | None,
    keep: KeepFolder | None,
    jobs: int | None,
    style: Style,
    gate: Gate,
) -> Exit:
    table = PassTable(style, gate)
    gate.expect(map(display_name, paths))
    try:
        if keep is not None:
            kept_files.clear(keep.path)
        with pools.opened(jobs, None) as pool, streams.progress("judging passes", 0) as advance:
            judge = LlcJudge(command, query, target, pool)
            back_ends = _back_ends(judge, paths, table, query)
            judge.check_names(back_ends)
            warn_of_idle_skips(query, pass_names(back_ends))
            advance(0, sum(len(back_end.passes) for back_end in back_ends))
            _tabulate(judge.judged(back_ends, lambda: advance(1)), table, keep, query.function)
    except InputError as error:
        table.add(failure("--llc", error))
    return table.finish(display_name(paths[0]) if len(paths) == 1 else "the input")


def _back_ends(judge: LlcJudge, paths: Sequence[str], table: PassTable, query: PassQuery) -> list[BackEnd]:
    back_ends = []
    for path in dict.fromkeys(paths):
        try:
            back_end = judge.back_end(LlcInput(display_name(path), content_of(path)))
        except InputError as error:
            table.add(failure(path, error))
            continue
        back_ends.append(back_end)
        if not query.passes and not any(name in CODE_MOTION for name in pass_names([back_end])):
            message = "llc runs no pass that moves code, as at -O0; --pass names any other pass"
            table.add_gaps(back_end.input.path, [Remark(NO_PAIR, message)])
    return back_ends


def _tabulate(
    judged: Iterable[JudgedPass], table: PassTable, keep: KeepFolder | None, function: str | None
) -> None:
    missing = defaultdict[tuple[str, str], list[str]](list)  # the passes with no pair, by file and cause
    paired, has_function = set[str](), False
    for path, run, outcome, texts in judged:
        if isinstance(outcome, Remark):
            missing[path, outcome.message].append(run.spelling)
            continue
        paired.add(path)
        has_function |= bool(outcome.functions)
        outcome = table.add_run(run.name, outcome)
        if not table.accusation and (wrong := wrong_functions(outcome)):
            table.accusation.append(f"{table.first_wrong_pass} is {run.spelling}, on {wrong} of {path}")
            if keep is not None and texts is not None:
                before, after = kept_files.save(keep.path, run.name, ".mir", *texts)
                table.accusation.append(f"its input and its output are {before} and {after}")
                names = side_name(path, "before", run), side_name(path, "after", run)
                with_paths(outcome, dict(zip(names, (before, after), strict=True)))
        if keep is not None and texts is not None:
            table.kept += keep.save_if_undecided(run.name, outcome, ".mir", partial(tuple, texts))
    for (path, cause), names_of_passes in missing.items():
        if path in paired:
            table.add_gaps(
                path, [Remark(NO_PAIR, f"{name} was not judged: {cause}") for name in names_of_passes]
            )
        else:
            table.add(FileReport(path, error=f"{path}: {cause}"))
    if function is not None and paired and not has_function:
        raise InputError(f"no file has a function '{function}'")
