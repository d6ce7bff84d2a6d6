"""From the paths on a command line to the functions to work on."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import PurePath

from declsched import formats
from declsched.cli.streams import STANDARD, read_bytes
from declsched.errors import InputError
from declsched.formats.document import Document
from declsched.model import Function, Outcome
from declsched.report.results import FileReport, function_report

_MOST_NAMES = 12


@dataclass(frozen=True, slots=True)
class Selection:
    format: formats.Format | None
    function: str | None
    phase: str | None


@dataclass(frozen=True, slots=True)
class Input:
    name: str
    document: Document
    chosen: list[int]

    @property
    def functions(self) -> list[Function]:
        return [self.document.functions[index] for index in self.chosen]

    def report(self, outcomes: Sequence[Outcome]) -> FileReport:
        reports = [function_report(self.document, *pair) for pair in zip(self.chosen, outcomes, strict=True)]
        return FileReport(self.name, self.document.format, None, reports)


def display_name(path: str) -> str:
    return "<stdin>" if path == STANDARD else path


def failure(path: str, error: InputError) -> FileReport:
    return FileReport(display_name(path), error=error.describe(display_name(path)))


def load(path: str, selection: Selection) -> Input:
    document = formats.read(read_bytes(path), path, selection.format, selection.phase)
    functions, wanted = list(enumerate(document.functions)), selection.function
    chosen = [index for index, function in functions if wanted in (None, function.name)]
    chosen = chosen or [index for index, function in functions if wanted in function.aliases]
    if wanted is not None and not chosen:
        names = [function.name for _, function in functions]
        listed = ", ".join(names[:_MOST_NAMES]) + (", ..." if len(names) > _MOST_NAMES else "")
        raise InputError(f"there is no function '{wanted}'; the file has {listed or 'none'}")
    return Input(display_name(path), document, chosen)


def files_under(folder: str) -> Iterator[str]:
    """The files with an extension that we know, in a fixed order. Hidden ones are passed over."""
    for parent, folders, names in os.walk(folder):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        for name in sorted(names):
            if not name.startswith(".") and PurePath(name).suffix.lower() in formats.EXTENSIONS:
                yield os.path.join(parent, name)


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
