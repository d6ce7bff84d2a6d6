"""The `export` command."""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence
from enum import StrEnum
from functools import partial
from typing import Annotated

import typer

from declsched import formats
from declsched.analysis.flow import Flow
from declsched.checking.vocabulary import Numbering, state_function, state_names
from declsched.cli import options, streams
from declsched.cli.inputs import Selection, display_name, load
from declsched.engines.facts import Facts, quoted
from declsched.formats.problem import json_form, sched_form
from declsched.ir.model import Function, Outcome, Status
from declsched.report.results import Exit
from declsched.search.standalone import standalone
from declsched.support.errors import InputError


class Target(StrEnum):
    JSON = "json"
    SCHED = "sched"
    FACTS = "facts"
    ASP = "asp"
    SMT2 = "smt2"


def export(
    path: options.Input,
    to: Annotated[
        Target, typer.Option(help="The problem format, the rules' facts, or a file for stock clingo or z3.")
    ],
    output: options.Output = None,
    function: options.FunctionName = None,
    phase: options.Phase = None,
    format: options.InputFormat = None,
) -> None:
    raise typer.Exit(_run(path, Selection(format, function, phase), to, output))


def _run(path: str, selection: Selection, target: str, output: str | None) -> Exit:
    try:
        given = load(path, selection)
        functions = [function for function in given._functions if not function.skipped]
        if target != "facts":  # the problem format has no rules on a schedule's own control flow
            functions = [each.floating.function if each.floating else each for each in functions]
        writers: dict[str, Callable[[Sequence[Function]], str]] = {
            "json": json_form.dump,
            "sched": sched_form.dump,
            "facts": _facts,
            "asp": partial(standalone, for_z3=False),
            "smt2": partial(standalone, for_z3=True),
        }
        written = writers[target](functions).encode()
        if target in ("json", "sched") and given.format not in ("json", "sched"):
            _refuse_unreadable(written)
        streams.write_bytes(output or streams.STANDARD, written)
    except InputError as error:
        streams.complain(error.describe(display_name(path)))
        return Exit.BAD_INPUT
    left_out = [
        Outcome(Status.SKIPPED, warnings=[each.skipped] if each.skipped else []) for each in given._functions
    ]
    streams.say(sys.stderr, streams.terminal_for(sys.stderr).diagnostics(given._report(left_out)))
    return Exit.DONE


def _refuse_unreadable(problem: bytes) -> None:
    """An IR can be broken in ways that the problem format has no words for."""
    try:
        formats.read(problem)
    except InputError as error:
        raise InputError(f"the problem format cannot hold this: {error.cause}") from None


def _facts(functions: Sequence[Function]) -> str:
    if len({function.dialect for function in functions}) > 1:
        raise InputError("its functions come under different rules; choose one with --function")
    parts, start = ["% rules/facts.lp documents these predicates.\n"], 0
    for function in functions:
        facts, numbering = Facts(), Numbering(function, Flow(function), start)
        state_function(facts, numbering)
        state_names(facts, numbering)
        parts.append(f"\n% function {quoted(function.name)}\n{facts.text()}")
        start = numbering.end
    return "".join(parts)
