"""The `reduce` command."""

from __future__ import annotations

import sys
from typing import Annotated

import typer

from declsched.api.program import Program
from declsched.cli import options, streams, tools
from declsched.cli.inputs import Selection, display_name, load
from declsched.formats import Format, in_form_of
from declsched.generators.programs import Series, simplest
from declsched.hunting.artifacts import errors_of
from declsched.hunting.campaign import Unusable
from declsched.hunting.reducer import Case, are_valid, shrink, size_of
from declsched.hunting.trials import Command, Fate, ToolVerdict, trial, try_one, verified
from declsched.report.results import Exit
from declsched.report.terminal import Terminal, counted, harmless
from declsched.support.errors import InputError
from declsched.support.files import check_writable, is_stream
from declsched.support.processes import dismiss_supervisors
from declsched.support.signals import INTERRUPTED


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
        given = load(path, Selection(format, None, None))
        command = tools.command(run, time_limit, memory_limit)._replace(needs_supervisor=True)
        status = _run(given, command, _BestCase(output, given))
    except InputError as error:
        if isinstance(error, Unusable):
            streams.complain(error.describe())
            streams.say(sys.stderr, error.errors)
        else:
            streams.complain(error.describe(display_name(path)))
        status = Exit.BAD_INPUT
    finally:
        dismiss_supervisors()
    raise typer.Exit(status)


class _BestCase:
    """OUT. A file is replaced at each step, so that a kill loses nothing. A stream can only take the last one."""

    def __init__(self, path: str, given: Program) -> None:
        if path != streams.STANDARD:
            check_writable(path)
        self.path, self.program = path, given
        self.is_written = False
        self._is_file = path != streams.STANDARD and not is_stream(path)

    def replace(self, program: Program) -> None:
        self.program = program
        if self._is_file:
            self.write()

    def write(self) -> None:
        streams.write_bytes(self.path, in_form_of(self.path, self.program.format, self.program.to_bytes()))
        self.is_written = True


def _run(given: Program, command: Command, best: _BestCase) -> int:
    verdict = _first_verdict(given, command)
    if verdict.signature is None:
        how = "does not fail on it"
        if verdict.fate is Fate.REFUSED:
            how = f"refuses it, which is no failure: it {verdict.complaint}"
        streams.say(sys.stderr, [harmless(f"{given._name}: the command {how}"), *errors_of(verdict)])
        return Exit.FAULTS_FOUND
    status = int(Exit.DONE)
    with tools.status(_size(given)) as show:

        def on_step(program: Program) -> None:
            best.replace(program)
            show(_size(program))

        show(_size(given), [f"{given._name}: {verdict.signature}"])
        try:
            (shrunk,) = shrink([Case(command, given.format, given.to_bytes(), verdict.signature)], on_step)
            if not shrunk.repeats:
                rest = f"; {best.path} holds the input" if best.is_written else ""
                show("", [f"{given._name}: the command does not fail in the same way each time{rest}"])
                return Exit.FAULTS_FOUND
        except KeyboardInterrupt:
            status = INTERRUPTED
    best.write()
    streams.say(sys.stderr, [harmless(f"{best.path}: {_size(best.program)}, from {_size(given)}")])
    return status


def _first_verdict(given: Program, command: Command) -> ToolVerdict:
    """Raises an InputError where a failure would be the fault of the input, or of how the command was called."""
    first = trial(command, given.format, given.to_bytes())
    if not are_valid([given])[0]:
        streams.say(sys.stderr, Terminal().diagnostics(given._report(verified([given])[0])))
        raise InputError(
            "it is not valid, or has no valid schedule, so a failure on it is not the command's fault"
        )
    verdict = try_one(first)
    if verdict.fate is Fate.REFUSED or verdict.cause:
        on_simplest = try_one(trial(command, given.format, simplest(Series(Format(given.format)))))
        ends_alike = on_simplest.fate == verdict.fate and on_simplest.signature == verdict.signature
        if ends_alike and on_simplest.ran.errors == verdict.ran.errors:
            raise Unusable(command.text, verdict)
    return verdict


def _size(program: Program) -> str:
    size = size_of(program)
    return f"{counted(size.nodes, 'node')} in {counted(size.blocks, 'block')}"
