"""The `reduce` command.

It runs the user's command once, to learn the signature of the failure, and then has hunting/reducer.py shrink the input
while that signature stays. With two files and no command, reduce_pair.py does the work.
"""

from __future__ import annotations

import sys
from typing import Annotated

import typer

from declsched.api.program import Program
from declsched.cli import options, streams, tools
from declsched.cli.inputs import Selection, display_name, load
from declsched.cli.reduce_pair import reduce_pair
from declsched.formats import Format, check_output_name, in_form_of
from declsched.generators.programs import Series, simplest
from declsched.hunting.artifacts import errors_of
from declsched.hunting.campaign import Unusable
from declsched.hunting.reducer import Case, are_valid, shrink, size_in_words
from declsched.hunting.signatures import FailureSignature, gravest
from declsched.hunting.trials import Command, Fate, ToolVerdict, trial, try_one, verified
from declsched.report.results import Exit
from declsched.report.terminal import Terminal, harmless
from declsched.support.errors import InputError
from declsched.support.files import check_writable, is_stream
from declsched.support.processes import dismiss_supervisors
from declsched.support.signals import INTERRUPTED


def reduce(
    path: options.Input,
    output: Annotated[
        str,
        typer.Option(
            "--output", "-o", metavar="OUT", help="Write the small case here, or with - to standard output."
        ),
    ],
    after: Annotated[
        str | None,
        typer.Argument(
            metavar="[AFTER]",
            help="In place of --run: what a pass made of INPUT. Both are shrunk.",
            show_default=False,
        ),
    ] = None,
    run: Annotated[str | None, typer.Option(metavar="COMMAND", help=tools.RUN_HELP)] = None,
    undecided: Annotated[
        bool, typer.Option("--undecided", help="With --run: keep the reason why its output is undecided.")
    ] = False,
    function: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="With AFTER or --undecided: keep the verdict on this function."),
    ] = None,
    time_limit: tools.TimeLimit = None,
    memory_limit: tools.MemoryLimit = tools.MEBIBYTES,
    format: options.InputFormat = None,
) -> None:
    if (run is None) == (after is None):
        raise typer.BadParameter("give either --run COMMAND, or a second file")
    if function is not None and after is None and not undecided:
        raise typer.BadParameter("--function goes with a second file, or with --undecided")
    if after is not None and (undecided or time_limit is not None):
        raise typer.BadParameter("--undecided and --time-limit go with --run")
    if path == after == streams.STANDARD:
        raise typer.BadParameter("only one of the files can be standard input")
    try:
        selection = Selection(format, None, None)
        if run is None:
            status = reduce_pair((path, str(after)), output, selection, function)
        else:
            given = load(path, selection)
            command = tools.command(run, time_limit, memory_limit)._replace(needs_supervisor=True)
            best = _BestCase(output, given)
            signature = _doubt(given, command, function) if undecided else _failure(given, command)
            status = Exit.FAULTS_FOUND if signature is None else _run(given, command, signature, best)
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
            check_output_name(path, given.format)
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


def _failure(given: Program, command: Command) -> FailureSignature | None:
    """Says so, if there is none."""
    verdict = _first_verdict(given, command)
    if verdict.signature is None:
        how = "does not fail on it"
        if verdict.fate is Fate.REFUSED:
            how = f"refuses it, which is no failure: it {verdict.complaint}"
        elif verdict.doubts:
            how += "; its output is undecided, and --undecided shrinks that"
        streams.say(sys.stderr, [harmless(f"{given._name}: the command {how}"), *errors_of(verdict)])
    return verdict.signature


def _doubt(given: Program, command: Command, function: str | None) -> FailureSignature | None:
    verdict = _first_verdict(given, command)
    if doubt := gravest(verdict.doubts, given, function):
        return doubt.signature
    how = "leaves no function undecided" if function is None else f"does not leave '{function}' undecided"
    if verdict.signature is not None:
        how = f"fails on it, which reduce shrinks without --undecided: {verdict.signature}"
    elif verdict.fate is Fate.REFUSED:
        how = f"refuses it: it {verdict.complaint}"
    streams.say(sys.stderr, [harmless(f"{given._name}: the command {how}"), *errors_of(verdict)])
    return None


def _run(given: Program, command: Command, signature: FailureSignature, best: _BestCase) -> int:
    status = int(Exit.DONE)
    with tools.status(size_in_words(given)) as show:

        def on_step(program: Program) -> None:
            best.replace(program)
            show(size_in_words(program))

        show(size_in_words(given), [f"{given._name}: {signature}"])
        try:
            (shrunk,) = shrink([Case(command, given.format, given.to_bytes(), signature)], on_step)
            if not shrunk.repeats:
                rest = f"; {best.path} holds the input" if best.is_written else ""
                show("", [f"{given._name}: the command does not fail in the same way each time{rest}"])
                return Exit.FAULTS_FOUND
        except KeyboardInterrupt:
            status = INTERRUPTED
    best.write()
    streams.say(
        sys.stderr, [harmless(f"{best.path}: {size_in_words(best.program)}, from {size_in_words(given)}")]
    )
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
