"""LLVM's -print-changed, -print-after-all and -print-before-all."""

from __future__ import annotations

import re
from collections.abc import Sequence

from declsched.formats import Format
from declsched.formats.logs.headers import Header, Kind

_HEADER = re.compile(
    r"(?:; )?\*\*\* IR (Dump At Start|Dump After|Dump Before|Pass|Deleted After):? ?(.*?) ?\*\*\*:?\s*"
)
_SILENT = (" omitted because no change", " ignored")
_UNSEEN = (" filtered out", " invalidated", " (invalidated)")
_MANAGER = re.compile(r"PassManager|PassAdaptor|AnalysisManagerProxy|DevirtSCCRepeated|ModuleInlinerWrapper")
_OPENING = ("; ModuleID", "source_filename")
_TOP_LEVEL = re.compile(r'(?:define|declare|attributes) |[@%$!^](?:[-\w$.\\]+|"[^"]*") = ')
_DEFINED = re.compile(r"^(?:attributes )?([!#]\d+) = ", re.MULTILINE)
_NUMBERED = re.compile(r'"[^"\n]*"|;.*|([!#]\d+)')
_FUNCTION = re.compile(r'^(?:define|declare) [^@\n]*(@(?:[-\w$.]+|"[^"\n]*"))', re.MULTILINE)
_NAMED_METADATA = re.compile(r"^![a-zA-Z_]", re.MULTILINE)
_LONGEST_HEADER = 100_000  # a C++ name can be long


def header(line: str) -> Header | None:
    found = _HEADER.fullmatch(line) if len(line) < _LONGEST_HEADER and "*** IR " in line[:9] else None
    if found is None:
        return None
    verb, rest = found.groups()
    if rest.endswith(_SILENT):
        kind = Kind.SILENT
    elif rest.endswith(_UNSEEN) or verb in ("Pass", "Deleted After"):
        kind = Kind.UNSEEN
    else:
        kind = Kind.AFTER if verb == "Dump After" else Kind.BASELINE
    for ending in (*_SILENT, *_UNSEEN):
        rest = rest.removesuffix(ending)
    name, _, unit = rest.partition(" on ")
    is_legacy = name.endswith(")")  # as "Machine code sinking (machine-sink)"
    if kind is not Kind.AFTER and _MANAGER.search(name):
        name = ""
    return Header(Format.LLVM, kind, name, is_nested=bool(unit) and unit != "[module]" and not is_legacy)


def is_module(body: Sequence[str]) -> bool:
    return next((line for line in body if line.strip()), "").startswith(_OPENING)


def is_machine_code(body: Sequence[str]) -> bool:
    return any(line.startswith("# Machine code") for line in body[:3])


def module_in(body: Sequence[str]) -> str:
    """Without what shares the stream and follows it: remarks, a stack trace, the compiler's own output."""
    end, in_function = 0, False
    for number, line in enumerate(body, 1):
        if in_function:
            end, in_function = number, not line.startswith("}")
        elif line.startswith("; ModuleID") and end:
            break
        elif _TOP_LEVEL.match(line) or line.startswith((*_OPENING, "target ", "module asm", "uselistorder")):
            end, in_function = number, line.startswith("define ")
    return "".join(["; from a pass log\n", *body[:end]])


def is_whole(text: str, earlier: str) -> bool:
    """Nothing marks the end of a module, so the last dump of a log has to lack nothing that it had or needs."""
    last = text.rstrip().rpartition("\n")[2]
    if last.startswith("attributes ") or last[:1] == "!":
        is_closed = last.endswith(("}", ")"))
    else:
        is_closed = last == "}" or (last.startswith("declare ") and text.endswith("\n"))
    has_tail = last.startswith(("attributes ", "!"))
    return (
        is_closed
        and set(_NUMBERED.findall(text)) - {""} <= set(_DEFINED.findall(text))
        and (has_tail or set(_FUNCTION.findall(earlier)) <= set(_FUNCTION.findall(text)))
        and bool(_NAMED_METADATA.search(text)) >= bool(_NAMED_METADATA.search(earlier))
    )
