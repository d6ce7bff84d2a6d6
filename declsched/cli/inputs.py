"""From the paths on a command line to the functions to work on."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import PurePath

from declsched import formats
from declsched.api import program
from declsched.api.program import Program
from declsched.cli.streams import STANDARD
from declsched.report.results import FileReport
from declsched.support.errors import InputError
from declsched.support.files import read_file, read_stream


@dataclass(frozen=True, slots=True)
class Selection:
    format: formats.Format | None
    function: str | None
    phase: str | None


def display_name(path: str) -> str:
    return "<stdin>" if path == STANDARD else path


def failure(path: str, error: InputError) -> FileReport:
    return FileReport(display_name(path), error=error.describe(display_name(path)))


def content_of(path: str) -> bytes:
    if os.path.isdir(path) and not any(files_under(path)):
        raise InputError("this folder holds no file of a format that declsched reads", path=path)
    try:
        return _standard_input() if path == STANDARD else read_file(path)
    except InputError as error:
        raise InputError(error.cause, path=display_name(path)) from None


def _standard_input() -> bytes:
    if sys.stdin is None:
        raise InputError("cannot read it: it is closed")
    try:
        return read_stream(sys.stdin.buffer)
    except OSError as error:
        raise InputError(f"cannot read it: {error.strerror}") from None


def load(path: str, selection: Selection) -> Program:
    return program.load(
        content_of(path),
        format=selection.format,
        function=selection.function,
        phase=selection.phase,
        name=display_name(path),
    )


def files_under(folder: str) -> Iterator[str]:
    """The files with an extension that we know, in a fixed order. Hidden ones are passed over."""
    for parent, folders, names in os.walk(folder):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        for name in sorted(names):
            if not name.startswith(".") and PurePath(name).suffix.lower() in formats.EXTENSIONS:
                yield os.path.join(parent, name)
