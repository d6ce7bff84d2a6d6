"""From the paths on a command line to the functions to work on."""

from __future__ import annotations

import os
import sys
from dataclasses import dataclass

from declsched import formats
from declsched.api import program
from declsched.api.program import Program
from declsched.cli.folders import files_in
from declsched.cli.streams import STANDARD
from declsched.report.results import FileReport
from declsched.support.errors import InputError
from declsched.support.files import read_file, read_stream


@dataclass(frozen=True, slots=True)
class Selection:
    format: formats.Format | None
    function: str | None
    phase: str | None
    target: str | None = None


def display_name(path: str) -> str:
    return "<stdin>" if path == STANDARD else path


def failure(path: str, error: InputError) -> FileReport:
    return FileReport(display_name(path), error=error.describe(display_name(path)))


def content_of(path: str) -> bytes:
    if os.path.isdir(path) and not files_in(path).files:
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
        target=selection.target,
        name=display_name(path),
    )
