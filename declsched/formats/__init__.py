"""Readers and writers, one for each IR. No solver is known here.

`Format` is the one table of IRs. `read` finds a file's row by its first words, and imports that row's reader alone.
"""

from __future__ import annotations

import re
from enum import StrEnum
from pathlib import PurePath
from pkgutil import resolve_name
from typing import Any, NamedTuple

from declsched.analysis.flow import Flow
from declsched.formats.document import Document
from declsched.ir.model import Dialect, Function, Ref
from declsched.support.collector import collector_paused
from declsched.support.errors import InputError
from declsched.support.limits import MAX_BLOCKS, MAX_NESTING, MAX_NODES
from declsched.support.text import COLOUR_CODE, Source, decoded


class FormatRow(NamedTuple):
    """All that the rest of the package knows of an IR. Code is named as module:name, and imported when needed."""

    reader: str  # a Document, made from the text
    extensions: tuple[str, ...]
    first_words: str  # a pattern for how its files begin
    pairing: str  # a Pairing, for `compare` and --unpin
    workbench: str | None = None  # a Workbench, for `reduce`
    reduction_writer: str | None = None  # without a workbench: a ReductionWriter, to reduce a pair of files
    is_generated: bool = False  # `hunt` makes programs in it, with that workbench
    option: str | None = None  # the one option of `read` that its reader takes too


# In every reader, a group that repeats possessively ends in |(?!), or Python before 3.11.5 loses its place.
_C_COMMENTS = r"(?s)(?:\s|//[^\r\n]*|/\*.*?\*/|(?!))*+"
_HASH_COMMENTS = r"(?:\s|#[^\r\n]*|(?!))*+"


class Format(StrEnum):
    """The table of IRs. A file has the last format whose first words it begins with."""

    row: FormatRow

    def __new__(cls, name: str, *row: FormatRow) -> Format:
        member = str.__new__(cls, name)
        member._value_, (member.row,) = name, row
        return member

    JSON = "json", FormatRow(
        reader="problem.json_form:JsonDocument",
        extensions=(".json",),
        first_words=_C_COMMENTS + r"\{",
        pairing="problem.pairing:ProblemPairing",
        workbench="problem.workbench:JSON",
        is_generated=True,
    )  # fmt: skip
    SCHED = "sched", FormatRow(
        reader="problem.sched_form:SchedDocument",
        extensions=(".sched",),
        first_words=_HASH_COMMENTS + r"declsched\s",
        pairing="problem.pairing:ProblemPairing",
        workbench="problem.workbench:SCHED",
    )  # fmt: skip
    SPIRV = "spirv", FormatRow(
        reader="spirv:read_text",
        extensions=(".spv", ".spvasm"),
        first_words=r"(?:\s|;[^\r\n]*|(?!))*+(?:%\w+\s+=\s+)?Op[A-Z]",
        pairing="spirv.pairing:SpirvPairing",
        workbench="spirv.workbench:SPIRV",
        is_generated=True,
    )  # fmt: skip
    V8 = "v8", FormatRow(
        reader="v8:V8Document",
        extensions=(),
        first_words=r'(?s)(?!.{0,4000}"declsched"\s*:)\s*\{(?:\s*"function"\s*:|.{0,4000}"phases"\s*:)',
        pairing="v8.pairing:V8Pairing",
        option="phase",
    )  # fmt: skip
    MIM = "mim", FormatRow(
        reader="mim:MimDocument",
        extensions=(".mim", ".thorin"),
        first_words=_C_COMMENTS + r"\.?(?:import|plugin|con|cn|fun|lam|let|axm?|extern|use|pub)\s",
        pairing="mim.pairing:MimPairing",
    )  # fmt: skip
    LLVM = "llvm", FormatRow(
        reader="llvm:LlvmDocument",
        extensions=(".ll", ".bc"),
        first_words=r"(?:\s|;[^\r\n]*|/\*(?s:.*?)\*/|(?!))*+"
        r"(?:(?:source_filename|target|define|declare)\s|[@$]\S+\s*=|%\S+\s*=\s*type\s)",
        pairing="llvm.pairing:LlvmPairing",
        workbench="llvm.workbench:LLVM",
        is_generated=True,
    )  # fmt: skip
    MIR = "mir", FormatRow(
        reader="mir.document:MirDocument",
        extensions=(".mir",),
        # Much other YAML also begins with a name, but has no body of blocks.
        first_words=_HASH_COMMENTS + r"---(?:[ \t]+\|\s+(?:; ModuleID|source_filename|target|define|declare)\b"
        r"|\s+name:(?s:.{0,4000}?)[\r\n](?:tracksRegLiveness:|body:\s*\|\s+bb\.))",
        pairing="mir.pairing:MirPairing",
        reduction_writer="mir.reduce:MirReductionWriter",
        option="target",
    )  # fmt: skip


EXTENSIONS = {extension: format for format in Format for extension in format.row.extensions}
GENERATED = sorted((format for format in Format if format.row.is_generated), reverse=True)
_MISPLACED_OPTIONS = {
    "phase": "only a V8 trace has phases to choose from",
    "target": "only Machine IR has a target to choose",
}
_SPIRV_MAGIC = (b"\x03\x02\x23\x07", b"\x07\x23\x02\x03")
_BITCODE_MAGIC = (b"BC\xc0\xde", b"\xde\xc0\x17\x0b")


def imported(name: str) -> Any:
    """The code that a row names."""
    return resolve_name(f"{__name__}.{name}")


def extension_of(format: str, data: bytes) -> str:
    """The usual one for a file with this content."""
    if format == Format.SPIRV:
        return ".spv" if data.startswith(_SPIRV_MAGIC) else ".spvasm"
    return next(iter(Format(format).row.extensions), ".json")


def in_form_of(path: str, format: str, data: bytes) -> bytes:
    """`data` as it belongs in a file of that name. Only SPIR-V has two forms, text and binary."""
    check_output_name(path, format)
    if format != Format.SPIRV:
        return data
    from declsched.formats.spirv import assembler

    given, wanted = extension_of(format, data), PurePath(path).suffix.lower()
    if (given, wanted) == (".spv", ".spvasm"):
        return assembler.disassemble(data)
    if (given, wanted) == (".spvasm", ".spv"):
        return assembler.assemble(data).binary
    return data


def check_output_name(path: str, format: str) -> None:
    """Which llvm-as suits the user's other tools is for the user to say."""
    if format == Format.LLVM and PurePath(path).suffix.lower() == ".bc":
        raise InputError(
            "declsched writes LLVM IR only as text; name a .ll file, and run llvm-as on it", path=path
        )


def is_bitcode(data: bytes) -> bool:
    return data.startswith(_BITCODE_MAGIC)


def may_begin_with(head: bytes) -> bool:
    """Whether a file of some format may begin with these bytes."""
    if head.startswith(_SPIRV_MAGIC):
        return True
    return _format_of("".join(decoded(iter([head])))) is not None


def _format_of(text: str) -> Format | None:
    return next((format for format in reversed(Format) if re.match(format.row.first_words, text)), None)


def read(
    data: bytes,
    name: str = "",
    format: Format | None = None,
    phase: str | None = None,
    target: str | None = None,
) -> Document:
    """Tells the format by the content, and failing that by the extension of `name`."""
    options = {"phase": phase, "target": target}
    with collector_paused():
        document = _read(data, EXTENSIONS.get(PurePath(name).suffix.lower()), format, options)
    for option, value in options.items():
        if value is not None and option != Format(document.format).row.option:
            raise InputError(_MISPLACED_OPTIONS[option])
    for index, function in enumerate(document.outlines):
        try:
            _enforce_limits(function)
        except InputError as error:
            place = document.locate(index, Ref("function", index))
            raise InputError(f"function '{function.name}': {error.cause}", place and place.line) from None
    return document


def _read(
    data: bytes, by_extension: Format | None, forced: Format | None, options: dict[str, str | None]
) -> Document:
    if data[:4] in _SPIRV_MAGIC and forced in (None, Format.SPIRV):
        from declsched.formats.spirv import read_binary

        return read_binary(data)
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
        return _read_text(source, by_extension, forced, options)
    except InputError as error:
        if not COLOUR_CODE.search(source.text):
            raise
        cause = f"{error.cause}; the file holds a terminal's colour codes, so save it without colours"
        raise InputError(cause, error.line, error.column, error.path) from None


def _read_text(
    source: Source, by_extension: Format | None, forced: Format | None, options: dict[str, str | None]
) -> Document:
    if (format := forced or _format_of(source.text) or by_extension) is None:
        raise InputError(f"cannot tell what format this is; name one with --format ({', '.join(Format)})", 1)
    reader, option = imported(format.row.reader), format.row.option
    document: Document = reader(source, options[option]) if option else reader(source)
    return document


def _enforce_limits(function: Function) -> None:
    is_counted = Dialect.MIR in function.dialect  # by its reader, which builds the nodes only on demand
    if (not is_counted and len(function.nodes) > MAX_NODES) or len(function.blocks) > MAX_BLOCKS:
        raise InputError(f"it is beyond the limit of {MAX_NODES:,} nodes and {MAX_BLOCKS:,} blocks")
    # These analyses refuse what is nested too deep. Here that can still be blamed on its file.
    if Dialect.STRUCTURED not in function.dialect and len(function.blocks) > MAX_NESTING:
        _ = Flow(function).loops
    elif len(function.merges) > MAX_NESTING:
        _ = Flow(function).structural_dominators
