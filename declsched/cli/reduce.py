"""The `reduce` command."""

from __future__ import annotations

import sys
from pathlib import Path, PurePath
from typing import Annotated

import typer

from declsched.api.program import Program
from declsched.cli import options, streams, tools
from declsched.cli.inputs import Selection, display_name, load
from declsched.formats import Format
from declsched.formats.workbench import as_text, workbench_for
from declsched.generators.programs import Series, simplest
from declsched.hunting.artifacts import errors_of
from declsched.hunting.campaign import Unusable
from declsched.hunting.reducer import Case, are_valid, shrink, size_of
from declsched.hunting.trials import Command, Fate, trial, try_all, verified
from declsched.report.results import Exit
from declsched.report.terminal import Terminal, counted, harmless
from declsched.support.errors import InputError

_INTERRUPTED = 130


def reduce(
    path: options.Input,
    run: Annotated[str, typer.Option(metavar="COMMAND", help=tools.RUN_HELP)],
    output: Annotated[
        str,
        typer.Option(
            "--output", "-o", metavar="OUT", help="Write the small case here, or with - to standard output."
        ),
    ],
    time_limit: tools.TimeLimit = None,
    memory_limit: tools.MemoryLimit = tools.MEBIBYTES,
    format: options.InputFormat = None,
) -> None:
    try:
        status = _run(
            load(path, Selection(format, None, None)), tools.command(run, time_limit, memory_limit), output
        )
    except InputError as error:
        streams.complain(error.describe(None if isinstance(error, Unusable) else display_name(path)))
        streams.say(sys.stderr, error.errors if isinstance(error, Unusable) else ())
        status = Exit.BAD_INPUT
    raise typer.Exit(status)


def _run(given: Program, command: Command, output: str) -> int:
    first = trial(command, given.format, given.to_bytes())
    if output != streams.STANDARD and not Path(output).resolve().parent.is_dir():
        raise InputError("cannot write it: its folder does not exist", path=output)
    if not are_valid([given])[0]:
        streams.say(sys.stderr, Terminal().diagnostics(given._report(verified([given])[0])))
        raise InputError(
            "it is not valid, or has no valid schedule, so a failure on it is not the command's fault"
        )
    (verdict,) = try_all([first])
    if verdict.fate is Fate.REFUSED or verdict.cause:
        (on_simplest,) = try_all([trial(command, given.format, simplest(Series(Format(given.format))))])
        if (on_simplest.fate, on_simplest.signature, on_simplest.ran.errors) == (
            verdict.fate,
            verdict.signature,
            verdict.ran.errors,
        ):
            raise Unusable(command.text, verdict)
    if verdict.signature is None:
        how = (
            f"refuses it, which is no failure: it {verdict.complaint}"
            if verdict.fate is Fate.REFUSED
            else "does not fail on it"
        )
        streams.say(sys.stderr, [harmless(f"{given._name}: the command {how}"), *errors_of(verdict)])
        return Exit.FAULTS_FOUND
    best, status = given, int(Exit.DONE)
    with tools.status(_size(given)) as show:

        def on_step(program: Program) -> None:
            nonlocal best
            best = program
            show(_size(best))

        show(_size(given), [f"{given._name}: {verdict.signature}"])
        try:
            (shrunk,) = shrink([Case(command, given.format, given.to_bytes(), verdict.signature)], on_step)
            if shrunk is None:
                show("", [f"{given._name}: the command does not fail in the same way twice"])
                return Exit.FAULTS_FOUND
            best = given._with(shrunk.data)
        except KeyboardInterrupt:
            status = _INTERRUPTED
    streams.write_bytes(output, _in_form_of(output, best))
    streams.say(sys.stderr, [harmless(f"{output}: {_size(best)}, from {_size(given)}")])
    return status


def _size(program: Program) -> str:
    size = size_of(program)
    return f"{counted(size.nodes, 'node')} in {counted(size.blocks, 'block')}"


def _in_form_of(output: str, program: Program) -> bytes:
    """The input's own, unless the name asks for the other of text and binary."""
    workbench, suffix, data = (
        workbench_for(program.format),
        PurePath(output).suffix.lower(),
        program.to_bytes(),
    )
    if suffix == workbench.suffix and (text := as_text(data)):
        return text[0]
    return workbench.as_sent(data) if suffix == workbench.sent_suffix else data
