"""What a hunt needs of a format, beyond reading it: to print programs, to cut them, and to hand them to a tool."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from declsched.formats import Format, imported
from declsched.formats.document import Document
from declsched.formats.reduce import ReductionWriter
from declsched.ir.generated import GeneratedProgram
from declsched.support.errors import InputError


class Workbench(NamedTuple):
    suffix: str  # of the form that people read
    sent_suffix: str  # of the form that tools read
    printed: Callable[[GeneratedProgram], bytes]
    reduction_writer: Callable[[Any], ReductionWriter]  # of a document in this format
    needs_structure: bool = False
    as_sent: Callable[[bytes], bytes] = lambda data: data


def has_workbench(format: str) -> bool:
    return format in list(Format) and Format(format).row.workbench is not None


def reduction_writer_of(document: Document) -> ReductionWriter:
    name = Format(document.format).row.reduction_writer
    writer: ReductionWriter = (imported(name) if name else workbench_for(document.format).reduction_writer)(
        document
    )
    return writer


def workbench_for(format: str) -> Workbench:
    name = Format(format).row.workbench
    if name is None:
        raise InputError(f"a {format} file cannot be reduced; `declsched export` makes JSON of it, which can")
    workbench: Workbench = imported(name)
    return workbench
