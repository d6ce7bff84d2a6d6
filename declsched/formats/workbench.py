"""What a hunt needs of a format, beyond reading it: to print programs, to cut them, and to hand them to a tool."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

from declsched.formats import Format
from declsched.formats.llvm import printer as llvm_printer
from declsched.formats.llvm.reduce import LlvmReductionWriter
from declsched.formats.problem import printer as problem_printer
from declsched.formats.problem.reduce import ProblemReductionWriter
from declsched.formats.reduce import ReductionWriter
from declsched.formats.spirv import assembler
from declsched.formats.spirv import printer as spirv_printer
from declsched.formats.spirv.reduce import SpirvReductionWriter
from declsched.ir.generated import GeneratedProgram
from declsched.support.errors import InputError


class Workbench(NamedTuple):
    suffix: str  # of the form that people read
    sent_suffix: str  # of the form that tools read
    printed: Callable[[GeneratedProgram], bytes]
    reduction_writer: Callable[[Any], ReductionWriter]  # of a document in this format
    needs_structure: bool = False
    as_sent: Callable[[bytes], bytes] = lambda data: data


def _spirv_as_sent(data: bytes) -> bytes:
    return data if assembler.is_binary(data) else assembler.assemble(data).binary


def as_text(data: bytes, model: bytes = b"") -> tuple[bytes, str] | None:
    """A binary as text, and that text's suffix. It takes the names of `model`, which is an earlier version."""
    if not assembler.is_binary(data):
        return None
    names = None
    with suppress(InputError):  # the model may be a binary itself, or in another format
        names = assembler.assemble(model).names
    return assembler.disassemble(data, names), ".spvasm"


_WORKBENCHES: dict[str, Workbench] = {
    Format.SPIRV: Workbench(
        ".spvasm", ".spv", spirv_printer.printed, SpirvReductionWriter, True, _spirv_as_sent
    ),
    Format.LLVM: Workbench(".ll", ".ll", llvm_printer.printed, LlvmReductionWriter),
    Format.JSON: Workbench(".json", ".json", problem_printer.printed, ProblemReductionWriter),
    Format.SCHED: Workbench(".sched", ".sched", problem_printer.printed_as_sched, ProblemReductionWriter),
}


def has_workbench(format: str) -> bool:
    return format in _WORKBENCHES


def workbench_for(format: str) -> Workbench:
    if not has_workbench(format):
        raise InputError(f"a {format} file cannot be reduced; `declsched export` makes JSON of it, which can")
    return _WORKBENCHES[format]
