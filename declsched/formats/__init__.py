"""Readers and writers, one for each IR. No solver is known here."""

from __future__ import annotations

import re
from enum import StrEnum
from pathlib import PurePath
from pkgutil import resolve_name
from typing import NamedTuple

from declsched.analysis.flow import Flow
from declsched.formats.document import Document
from declsched.ir.model import Dialect, Function, Ref
from declsched.support.collector import collector_paused
from declsched.support.errors import InputError
from declsched.support.limits import MAX_BLOCKS, MAX_NESTING, MAX_NODES
from declsched.support.text import COLOUR_CODE, Source, decoded


class Format(StrEnum):
    JSON = "json"
    SCHED = "sched"
    SPIRV = "spirv"
    V8 = "v8"
    MIM = "mim"
    LLVM = "llvm"


class _Entry(NamedTuple):
    reader: str  # of text, as module:name under this package. It is imported when a file needs it.
    extensions: tuple[str, ...]
    first_words: re.Pattern[str]
    has_phases: bool = False  # its reader also takes the name of one


# A file has the first format whose first words it begins with.
# In every reader, a group that repeats possessively ends in |(?!), or Python before 3.11.5 loses its place.
_FORMATS = {
    Format.V8: _Entry(
        "v8:V8Document",
        (),
        re.compile(
            r'(?!.{0,4000}"declsched"\s*:)\s*\{(?:\s*"function"\s*:|.{0,4000}"phases"\s*:)', re.DOTALL
        ),
        has_phases=True,
    ),
    Format.JSON: _Entry(
        "problem.json_form:JsonDocument",
        (".json",),
        re.compile(r"(?:\s|//[^\r\n]*|/\*.*?\*/|(?!))*+\{", re.DOTALL),
    ),
    Format.MIM: _Entry(
        "mim:MimDocument",
        (".mim", ".thorin"),
        re.compile(
            r"(?:\s|//[^\r\n]*|/\*.*?\*/|(?!))*+\.?(?:import|plugin|con|cn|fun|lam|let|axm?|extern|use|pub)\s",
            re.DOTALL,
        ),
    ),
    Format.LLVM: _Entry(
        "llvm:LlvmDocument",
        (".ll",),
        re.compile(
            r"(?:\s|;[^\r\n]*|/\*(?s:.*?)\*/|(?!))*+"
            r"(?:(?:source_filename|target|define|declare)\s|[@$]\S+\s*=|%\S+\s*=\s*type\s)"
        ),
    ),
    Format.SCHED: _Entry(
        "problem.sched_form:SchedDocument",
        (".sched",),
        re.compile(r"(?:\s|#[^\r\n]*|(?!))*+declsched\s"),
    ),
    Format.SPIRV: _Entry(
        "spirv:read_text",
        (".spv", ".spvasm"),
        re.compile(r"(?:\s|;[^\r\n]*|(?!))*+(?:%\w+\s+=\s+)?Op[A-Z]"),
    ),
}
EXTENSIONS = {extension: format for format, entry in _FORMATS.items() for extension in entry.extensions}
_SPIRV_MAGIC = (b"\x03\x02\x23\x07", b"\x07\x23\x02\x03")
_BITCODE_MAGIC = (b"BC\xc0\xde", b"\xde\xc0\x17\x0b")


def extension_of(format: str, data: bytes) -> str:
    """The usual one for a file with this content."""
    if format == Format.SPIRV:
        return ".spv" if data.startswith(_SPIRV_MAGIC) else ".spvasm"
    return next(iter(_FORMATS[Format(format)].extensions), ".json")


def in_form_of(path: str, format: str, data: bytes) -> bytes:
    """`data` as it belongs in a file of that name. Only SPIR-V has two forms, text and binary."""
    if format != Format.SPIRV:
        return data
    from declsched.formats.spirv import assembler

    given, wanted = extension_of(format, data), PurePath(path).suffix.lower()
    if (given, wanted) == (".spv", ".spvasm"):
        return assembler.disassemble(data)
    if (given, wanted) == (".spvasm", ".spv"):
        return assembler.assemble(data).binary
    return data


def is_bitcode(data: bytes) -> bool:
    return data.startswith(_BITCODE_MAGIC)


def may_begin_with(head: bytes) -> bool:
    """Whether a file of some format may begin with these bytes."""
    if head.startswith(_SPIRV_MAGIC):
        return True
    text = "".join(decoded(iter([head])))
    return any(entry.first_words.match(text) for entry in _FORMATS.values())


def read(data: bytes, name: str = "", format: Format | None = None, phase: str | None = None) -> Document:
    """Tells the format by the content, and failing that by the extension of `name`."""
    with collector_paused():
        document = _read(data, EXTENSIONS.get(PurePath(name).suffix.lower()), format, phase)
    if phase is not None and not _FORMATS[Format(document.format)].has_phases:
        raise InputError("only a V8 trace has phases to choose from")
    for index, function in enumerate(document.functions):
        try:
            _enforce_limits(function)
        except InputError as error:
            place = document.locate(index, Ref("function", index))
            raise InputError(f"function '{function.name}': {error.cause}", place and place.line) from None
    return document


def _read(data: bytes, by_extension: Format | None, forced: Format | None, phase: str | None) -> Document:
    if data[:4] in _SPIRV_MAGIC and forced in (None, Format.SPIRV):
        from declsched.formats.spirv import read_binary

        return read_binary(data)
    if is_bitcode(data):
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
    try:
        return _read_text(source, by_extension, forced, phase)
    except InputError as error:
        if not COLOUR_CODE.search(source.text):
            raise
        cause = f"{error.cause}; the file holds a terminal's colour codes, so save it without colours"
        raise InputError(cause, error.line, error.column, error.path) from None


def _read_text(
    source: Source, by_extension: Format | None, forced: Format | None, phase: str | None
) -> Document:
    by_content = (each for each, entry in _FORMATS.items() if entry.first_words.match(source.text))
    if (format := forced or next(by_content, by_extension)) is None:
        raise InputError(f"cannot tell what format this is; name one with --format ({', '.join(Format)})", 1)
    entry = _FORMATS[format]
    reader = resolve_name(f"{__name__}.{entry.reader}")
    document: Document = reader(source, phase) if entry.has_phases else reader(source)
    return document


def _enforce_limits(function: Function) -> None:
    if len(function.nodes) > MAX_NODES or len(function.blocks) > MAX_BLOCKS:
        raise InputError(f"it is beyond the limit of {MAX_NODES:,} nodes and {MAX_BLOCKS:,} blocks")
    # These analyses refuse what is nested too deep. Here that can still be blamed on its file.
    if Dialect.STRUCTURED not in function.dialect and len(function.blocks) > MAX_NESTING:
        _ = Flow(function).loops
    elif len(function.merges) > MAX_NESTING:
        _ = Flow(function).structural_dominators
