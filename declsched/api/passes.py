"""Judges a pass log, one run of a pass at a time."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import NamedTuple

from declsched.api.comparison import Comparison
from declsched.api.program import Program, load
from declsched.formats.logs import Dump, PassLog, Step
from declsched.formats.logs.trimmer import Trimmer
from declsched.report.results import FileReport, Remark
from declsched.support.errors import InputError

_MOST_NAMES = 40


class Judged(NamedTuple):
    step: Step
    report: FileReport  # its lines are those of the log


def judge_log(
    log: PassLog,
    name: str,
    passes: Collection[str],
    ignored: Collection[str],
    function: str | None,
    cross_check: bool = False,
) -> Iterator[Judged]:
    """With `passes`, only the runs of those."""
    wanted, trimmer = {_loosely(each) for each in passes}, Trimmer()
    last: Program | None = None
    for step in log.steps():
        if wanted and wanted.isdisjoint(_spellings(step.name)):
            continue
        old, new = (text.encode(errors="surrogateescape") for text in trimmer.texts(step))
        try:
            before = last if last and last.to_bytes() == old else _load(step.before, old, name)
            last = before if new == old else _load(step.after, new, name)
            after = last if function is None else _selected(last, function)
            if after is None:
                continue
            comparison = Comparison(before, after, cross_check=cross_check)
            report = _in_log(comparison.report(comparison.outcomes(ignored)), step)
        except InputError as error:
            report = FileReport(name, step.after.format, error.describe(name))
        yield Judged(step, replace(report, pass_name=step.name))
    known = {spelling for each in log.passes for spelling in _spellings(each)}
    for each in passes:
        if _loosely(each) not in known and not log.is_cut_off:
            listed = ", ".join(list(log.passes)[:_MOST_NAMES]) + ", ..." * (len(log.passes) > _MOST_NAMES)
            raise InputError(f"the log has no pass '{each}'; it has {listed or 'none'}")


def _loosely(name: str) -> str:
    """So that gvn-hoist finds GVNHoistPass."""
    return re.sub(r"[-_ ]|pass$", "", name.lower())


def _spellings(name: str) -> set[str]:
    """spirv-opt appends a pass's argument, and LLVM's older pass manager its flag."""
    return {
        _loosely(each) for each in (name, name.partition("=")[0], name.rpartition("(")[2].removesuffix(")"))
    }


def _load(dump: Dump, data: bytes, name: str) -> Program:
    try:
        return load(data, format=dump.format, name=name)
    except InputError as error:
        raise InputError(error.cause, dump.line + (error.line or 1) - 1, error.column, name) from None


def _selected(program: Program, function: str) -> Program | None:
    """A function comes and goes in the course of a log."""
    functions = program._document.functions
    if not any(function == each.name or function in each.aliases for each in functions):
        return None
    return load(program.to_bytes(), format=program.format, function=function, name=program._name)


def _in_log(report: FileReport, step: Step) -> FileReport:
    def shifted(remark: Remark) -> Remark:
        start = (step.after if remark.path is None else step.before).line
        line = (
            step.after.line
            if remark.line is None and remark.name
            else remark.line and start + remark.line - 1
        )
        return replace(remark, line=line, notes=tuple(map(shifted, remark.notes)))

    functions = [
        replace(
            each, violations=list(map(shifted, each.violations)), warnings=list(map(shifted, each.warnings))
        )
        for each in report.functions
    ]
    return replace(report, functions=functions)
