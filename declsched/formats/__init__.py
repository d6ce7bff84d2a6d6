"""Readers and writers, one for each IR. No solver is known here."""

from __future__ import annotations

import gc
import re
from collections.abc import Iterator
from contextlib import contextmanager
from enum import StrEnum
from pathlib import PurePath

from declsched.analysis.flow import Flow
from declsched.formats.document import Document
from declsched.ir.model import Dialect, Function, Ref
from declsched.support.errors import InputError
from declsched.support.limits import MAX_BLOCKS, MAX_NESTING, MAX_NODES
from declsched.support.text import Source


class Format(StrEnum):
    JSON = "json"
    SCHED = "sched"
    SPIRV = "spirv"
    V8 = "v8"
    MIM = "mim"
    LLVM = "llvm"


EXTENSIONS = {
    ".json": Format.JSON,
    ".sched": Format.SCHED,
    ".spv": Format.SPIRV,
    ".spvasm": Format.SPIRV,
    ".mim": Format.MIM,
    ".thorin": Format.MIM,
    ".ll": Format.LLVM,
}
_SPIRV_MAGIC = (b"\x03\x02\x23\x07", b"\x07\x23\x02\x03")
_BITCODE_MAGIC = (b"BC\xc0\xde", b"\xde\xc0\x17\x0b")
# In every reader, a group that repeats possessively ends in |(?!), or Python before 3.11.5 loses its place.
_FIRST_WORDS = {
    Format.V8: re.compile(
        r'(?!.{0,4000}"declsched"\s*:)\s*\{(?:\s*"function"\s*:|.{0,4000}"phases"\s*:)', re.DOTALL
    ),
    Format.JSON: re.compile(r"(?:\s|//[^\r\n]*|/\*.*?\*/|(?!))*+\{", re.DOTALL),
    Format.MIM: re.compile(
        r"(?:\s|//[^\r\n]*|/\*.*?\*/|(?!))*+\.?(?:import|plugin|con|cn|fun|lam|let|axm?|extern|use|pub)\s",
        re.DOTALL,
    ),
    Format.LLVM: re.compile(
        r"(?:\s|;[^\r\n]*|/\*(?s:.*?)\*/|(?!))*+"
        r"(?:(?:source_filename|target|define|declare)\s|[@$]\S+\s*=|%\S+\s*=\s*type\s)"
    ),
    Format.SCHED: re.compile(r"(?:\s|#[^\r\n]*|(?!))*+declsched\s"),
    Format.SPIRV: re.compile(r"(?:\s|;[^\r\n]*|(?!))*+(?:%\w+\s+=\s+)?Op[A-Z]"),
}


def read(data: bytes, name: str = "", format: Format | None = None, phase: str | None = None) -> Document:
    """Tells the format by the content, and failing that by the extension of `name`."""
    with _collector_paused():
        document = _read(data, EXTENSIONS.get(PurePath(name).suffix.lower()), format, phase)
    if phase is not None and document.format != Format.V8:
        raise InputError("only a V8 trace has phases to choose from")
    for index, function in enumerate(document.functions):
        try:
            _enforce_limits(function)
        except InputError as error:
            place = document.locate(index, Ref("function", index))
            raise InputError(f"function '{function.name}': {error.cause}", place and place.line) from None
    return document


@contextmanager
def _collector_paused() -> Iterator[None]:
    """A reader makes many objects and frees next to none, so each collection would scan them all for nothing."""
    was_running = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_running:
            gc.enable()


def _read(data: bytes, by_extension: Format | None, forced: Format | None, phase: str | None) -> Document:
    if data[:4] in _SPIRV_MAGIC and forced in (None, Format.SPIRV):
        from declsched.formats.spirv import read_binary

        return read_binary(data)
    if data[:4] in _BITCODE_MAGIC:
        raise InputError("this is LLVM bitcode; turn it into text with llvm-dis first", 1)
    try:
        source = Source(data)
    except InputError:
        if (forced or by_extension) is Format.SPIRV and b"Op" not in data.replace(b"\0", b""):
            raise InputError(
                "this is neither SPIR-V text nor a binary: its magic number is not 0x07230203", 1
            ) from None
        raise
    if not source.text.strip():
        raise InputError("the file is empty", 1)
    by_content = next((each for each, start in _FIRST_WORDS.items() if start.match(source.text)), None)
    match forced or by_content or by_extension:
        case Format.JSON:
            from declsched.formats.problem.json_form import JsonDocument

            return JsonDocument(source)
        case Format.SCHED:
            from declsched.formats.problem.sched_form import SchedDocument

            return SchedDocument(source)
        case Format.SPIRV:
            from declsched.formats.spirv import read_text

            return read_text(source)
        case Format.LLVM:
            from declsched.formats.llvm import LlvmDocument

            return LlvmDocument(source)
        case Format.MIM:
            from declsched.formats.mim import MimDocument

            return MimDocument(source)
        case Format.V8:
            from declsched.formats.v8 import V8Document

            return V8Document(source, phase)
    raise InputError(f"cannot tell what format this is; name one with --format ({', '.join(Format)})", 1)


def _enforce_limits(function: Function) -> None:
    if len(function.nodes) > MAX_NODES or len(function.blocks) > MAX_BLOCKS:
        raise InputError(f"it is beyond the limit of {MAX_NODES:,} nodes and {MAX_BLOCKS:,} blocks")
    # These analyses refuse what is nested too deep. Here that can still be blamed on its file.
    if Dialect.STRUCTURED not in function.dialect and len(function.blocks) > MAX_NESTING:
        _ = Flow(function).loops
    elif len(function.merges) > MAX_NESTING:
        _ = Flow(function).structural_dominators
