"""`reduce BEFORE AFTER`."""

from __future__ import annotations

import os
import sys

from declsched.api.program import Program
from declsched.api.program import load as load_data
from declsched.cli import keep, streams, tools
from declsched.cli.inputs import Selection, load
from declsched.formats import extension_of, in_form_of
from declsched.formats.workbench import reduction_writer_of
from declsched.hunting.pair_reducer import Pair, shrink_pair
from declsched.hunting.reducer import are_valid, size_in_words
from declsched.hunting.signatures import gravest
from declsched.report.results import Exit
from declsched.report.terminal import harmless
from declsched.support.errors import InputError
from declsched.support.files import check_writable
from declsched.support.signals import INTERRUPTED


def reduce_pair(paths: tuple[str, str], output: str, selection: Selection, function: str | None) -> int:
    pair = Pair(*(_loaded(path, selection) for path in paths))
    outputs = _outputs(output, pair, paths)
    if not are_valid([pair.before])[0]:
        raise InputError("it is not valid, as `declsched verify` shows", path=pair.before._name)
    known = pair.failures()
    failure = gravest(known, pair.after, function)
    if failure is None:
        subject = "nothing in it is" if function is None else f"'{function}' is not"
        streams.say(sys.stderr, [harmless(f"{pair.after._name}: {subject} wrong or undecided")])
        return Exit.FAULTS_FOUND
    best, status = pair, int(Exit.DONE)
    with tools.status(size_in_words(pair.after)) as show:

        def on_step(smaller: Pair) -> None:
            nonlocal best
            best = smaller
            _write(best, outputs)
            show(size_in_words(best.after))

        show(size_in_words(pair.after), [f"{pair.after._name}: {failure.function}: {failure.signature}"])
        try:
            shrink_pair(pair, known, failure, on_step)
        except KeyboardInterrupt:
            status = INTERRUPTED
    _write(best, outputs)
    for path, small, given in zip(outputs, best, pair, strict=True):
        streams.say(sys.stderr, [harmless(f"{path}: {size_in_words(small)}, from {size_in_words(given)}")])
    return status


def _loaded(path: str, selection: Selection) -> Program:
    try:
        program = load(path, selection)
        reduction_writer_of(program._document)
    except InputError as error:
        raise InputError(error.cause, error.line, error.column, error.path or path) from None
    return load_data(keep.without_mark(program.to_bytes()), format=program.format, name=program._name)


def _outputs(output: str, pair: Pair, inputs: tuple[str, str]) -> list[str]:
    """small.ll stands for small.before.ll and small.after.ll."""
    stem, extension = os.path.splitext(output)
    if output == streams.STANDARD or os.path.isdir(output) or not os.path.basename(output):
        raise InputError(
            "a pair needs the name of a file, such as small.ll for small.before.ll and small.after.ll",
            path=output,
        )
    paths = []
    for side, program in zip(Pair._fields, pair, strict=True):
        path = f"{stem}.{side}{extension or extension_of(program.format, program.to_bytes())}"
        if any(os.path.realpath(path) == os.path.realpath(given) for given in inputs):
            raise InputError("this is an input, and would be replaced; give -o another name", path=path)
        check_writable(path)
        paths.append(path)
    return paths


def _write(pair: Pair, paths: list[str]) -> None:
    for path, program in zip(paths, pair, strict=True):
        streams.write_bytes(path, in_form_of(path, program.format, program.to_bytes()))
