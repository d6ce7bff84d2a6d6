"""The `export` command: writes the functions as a problem file, as facts, or as a program for stock clingo or z3.

A problem file that is made of another IR is read back first, so that one which the format cannot hold is refused.
"""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence
from enum import StrEnum
from functools import partial
from typing import Annotated

import typer

from declsched import formats
from declsched.analysis.flow import Flow
from declsched.checking.checker import facts_of
from declsched.checking.user_files import load_rules
from declsched.checking.vocabulary import Numbering
from declsched.cli import options, streams
from declsched.cli.inputs import Selection, display_name, load
from declsched.engines.facts import quoted
from declsched.formats.problem import json_form, sched_form
from declsched.ir.model import Function, Outcome, Status
from declsched.report.results import Exit
from declsched.search.export import standalone
from declsched.search.goal import Goal, solver_for
from declsched.support.errors import InputError


class ExportKind(StrEnum):
    JSON = "json"
    SCHED = "sched"
    BENCH = "bench"
    FACTS = "facts"
    ASP = "asp"
    SMT2 = "smt2"
    MACHINE = "machine"


def export(
    path: options.Input,
    to: Annotated[
        ExportKind,
        typer.Option(
            help="The problem format, what bench sends, the rules' facts, a file for stock clingo or z3, or the machine."
        ),
    ],
    output: options.Output = None,
    objective: options.Objectives = options.DEFAULT_OBJECTIVES,
    rules: options.Rules = None,
    registers: options.Registers = None,
    machine: options.MachineFile = None,
    cpu: options.Cpu = None,
    unpin: options.Unpin = False,
    clone: options.Clone = False,
    function: options.FunctionName = None,
    phase: options.Phase = None,
    target: options.MirTarget = None,
    format: options.InputFormat = None,
) -> None:
    selection = Selection(format, function, phase, target)
    if to is ExportKind.MACHINE:
        raise typer.Exit(_export_machine(path, selection, machine, cpu, output))
    if machine is not None or cpu is not None:
        raise typer.BadParameter(
            "--machine and --cpu go with --to machine; no other export holds the order of a block"
        )
    is_searching = rules or registers is not None or unpin or clone or objective != options.DEFAULT_OBJECTIVES
    if is_searching and to not in (ExportKind.ASP, ExportKind.SMT2):
        raise typer.BadParameter(
            "only --to asp and --to smt2 can hold rules, objectives and the options of a search"
        )

    def goal() -> Goal:
        own = load_rules(rules or [])
        given = Goal(solver=solver_for(own), rules=own, registers=registers, unpin=unpin, clone=clone)
        return given.with_objectives(objective.split(","))

    raise typer.Exit(_run(path, selection, to, output, goal))


def _export_machine(
    path: str, selection: Selection, file: str | None, cpu: str | None, output: str | None
) -> Exit:
    from declsched.api.machine_code import machine_of
    from declsched.formats import machine_file

    try:
        if file is not None and cpu is None:
            machine = machine_file.load_machine(file)
        elif cpu is not None and file is None:
            machine = machine_of(load(path, selection), cpu)
        else:
            raise typer.BadParameter("--to machine needs --machine or --cpu, and not both")
        streams.write_bytes(output or streams.STANDARD, machine_file.dump(machine).encode())
    except InputError as error:
        streams.complain(error.describe(display_name(path)))
        return Exit.BAD_INPUT
    return Exit.DONE


def _run(path: str, selection: Selection, target: str, output: str | None, asked: Callable[[], Goal]) -> Exit:
    try:
        goal, given = asked(), load(path, selection)
        functions = [function for function in given._to_search(goal.unpin) if not function.skipped]
        # The problem format has no rules on a schedule's own control flow.
        if target not in ("facts", "bench"):
            functions = [
                function.floating.function if function.floating else function for function in functions
            ]
        writers: dict[str, Callable[[Sequence[Function]], str]] = {
            "json": json_form.dump,
            "sched": sched_form.dump,
            "bench": _as_bench_sends,
            "facts": _facts,
            "asp": partial(standalone, goal=goal, for_z3=False),
            "smt2": partial(standalone, goal=goal, for_z3=True),
        }
        written = writers[target](functions).encode()
        if target in ("json", "sched") and given.format not in ("json", "sched"):
            _refuse_unreadable(written)
        streams.write_bytes(output or streams.STANDARD, written)
    except InputError as error:
        streams.complain(error.describe(display_name(path)))
        return Exit.BAD_INPUT
    left_out = [
        Outcome(Status.SKIPPED, warnings=[function.skipped] if function.skipped else [])
        for function in given._functions
    ]
    for outcome in left_out[:1]:
        outcome.warnings += goal.rules.warnings
    streams.say(sys.stderr, streams.terminal_for(sys.stderr).diagnostics(given._report(left_out)))
    return Exit.DONE


def _refuse_unreadable(problem: bytes) -> None:
    """An IR can be broken in ways that the problem format has no words for."""
    try:
        formats.read(problem)
    except InputError as error:
        raise InputError(f"the problem format cannot hold this: {error.cause}") from None


def _as_bench_sends(functions: Sequence[Function]) -> str:
    from declsched.bench.external import as_sent

    return as_sent(functions)


def _facts(functions: Sequence[Function]) -> str:
    if len({function.dialect for function in functions}) > 1:
        raise InputError("its functions come under different rules; choose one with --function")
    parts, start = ["% rules/facts.lp documents these predicates.\n"], 0
    for function in functions:
        numbering = Numbering(function, Flow(function), start)
        facts = facts_of(numbering)
        parts.append(f"\n% function {quoted(function.name)}\n{facts.text()}")
        start = numbering.end
    return "".join(parts)
