"""Cuts textual LLVM IR into functions, blocks and instructions, each with its own stretch of the text."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from itertools import pairwise

from declsched.formats.source import Source, clipped

NAME = r'(?:[-\w$.]++|"[^"]*+")'
_LOCAL = re.compile(rf'(%{NAME})|"[^"]*+"')
_COMMENT = re.compile(r'("[^"]*+")|;.*')
_LABEL = re.compile(rf"\s*({NAME}):\s*$")
_INSTRUCTION = re.compile(rf"\s*(?:(%{NAME})\s*=\s*)?(?:(?:tail|musttail|notail)\s+)?(#?[a-z_]\w*)")
_GOES_ON = re.compile(r"\s*(?:to\s+label|cleanup\b(?!pad|ret)|catch\s|filter\s|\])")
_HEADER = re.compile(rf"@({NAME})\s*\(")


@dataclass(slots=True)
class Item:
    """An instruction or a label. It owns the comments above it, so that they move along."""

    start: int
    code_start: int
    end: int
    code: str  # without comments
    result: str | None = None
    op: str = ""


@dataclass(slots=True)
class TextBlock:
    name: str
    label: Item  # empty for an entry block that shows none
    instructions: list[Item] = field(default_factory=list)


@dataclass(slots=True)
class TextFunction:
    name: str
    start: int
    parameters: list[str]
    blocks: list[TextBlock] = field(default_factory=list)


def locals_in(code: str) -> list[str]:
    """Values, labels and named types, which are all spelled alike."""
    return [name for name in _LOCAL.findall(code) if name]


def respelled(text: str, names: dict[str, str]) -> str:
    return _LOCAL.sub(lambda found: names.get(found[0], found[0]), text)


def parse_instruction(item: Item) -> bool:
    found = _INSTRUCTION.match(item.code)
    item.result, item.op = found.groups() if found else (None, "")
    return found is not None


def split(source: Source) -> list[TextFunction]:
    functions: list[TextFunction] = []
    opened: TextFunction | None = None
    header, owned_from, starts = "", 0, [*source.line_starts, len(source.text)]
    for start, end in pairwise(starts):
        line = source.text[start:end]
        code = (_COMMENT.sub(lambda found: found[1] or "", line) if ";" in line else line).rstrip()
        if opened is None:
            header = f"{header} {code}" if header or re.match(r"\s*define\s", code) else ""
            if header.endswith("{"):
                opened, header, owned_from = _function(source, header, start), "", end
        elif code.strip() == "}":
            if not opened.blocks:
                raise source.error(f"the function @{opened.name} has no blocks", start)
            functions.append(opened)
            opened = None
        elif code:
            _add(source, opened, Item(owned_from, start, end, code))
            owned_from = end
    if opened is not None or header:
        raise source.error(
            "the file is cut short: its last function has no closing '}'", len(source.text.rstrip())
        )
    return functions


def _function(source: Source, header: str, start: int) -> TextFunction:
    found = _HEADER.search(header)
    if found is None:
        raise source.error("this definition has no @name with parameters", start)
    listed, depth = [""], 0
    for token in re.findall(r'%?"[^"]*"|[^"]', header[found.end() :]):
        depth += (token in "([{<") - (token in ")]}>")
        if depth < 0:
            break
        listed += [""] * (token == "," and not depth)
        listed[-1] += token
    names: list[str] = []
    for parameter in (each.strip(", \t") for each in listed if each.strip(", \t") not in ("", "...")):
        named = re.search(rf"[\s*](%{NAME})$", parameter)
        names.append(named[1] if named else _next_number(names))
    return TextFunction(found[1].strip('"'), start, names)


def _next_number(names: list[str]) -> str:
    return f"%{max((int(name[1:]) for name in names if is_number(name)), default=-1) + 1}"


def is_number(name: str | None) -> bool:
    return name is not None and name[1:].isdecimal() and len(name) < 12


def _add(source: Source, function: TextFunction, item: Item) -> None:
    blocks = function.blocks
    last = blocks[-1].instructions[-1] if blocks and blocks[-1].instructions else None
    if last is not None and (
        _GOES_ON.match(item.code)
        or (last.op in ("switch", "indirectbr") and last.code.count("[") > last.code.count("]"))
    ):
        last.end, last.code = item.end, f"{last.code} {item.code.strip()}"
    elif label := _LABEL.match(item.code):
        blocks.append(TextBlock(f"%{label[1]}", item))
    elif parse_instruction(item) and item.op != "define":
        if not blocks:
            blocks.append(
                TextBlock(_next_number(function.parameters), Item(item.start, function.start, item.start, ""))
            )
        blocks[-1].instructions.append(item)
    else:
        raise source.error(
            f"expected an instruction or a label, not '{clipped(item.code.strip())}'", item.code_start
        )
