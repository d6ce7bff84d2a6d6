"""Cuts textual LLVM IR into functions, blocks and instructions, each with its own stretch of the text."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from itertools import pairwise

from declsched.support.text import Source, clipped

NAME = r'(?:[-\w$.]++|"[^"]*+")'
_LOCAL = re.compile(rf'(%{NAME})|"[^"]*+"')
_COMMENT = re.compile(r'("[^"]*+")|;.*')
_BLOCK_COMMENT = re.compile(r'"[^"\r\n]*+"|;[^\r\n]*+|(/\*.*?(?:\*/|\Z))', re.DOTALL)
_LABEL = re.compile(rf"\s*({NAME}):")
_INSTRUCTION = re.compile(rf"\s*(?:(%{NAME})\s*=\s*)?(?:(?:tail|musttail|notail)\s+)?(#?[a-z_]\w*)")
_GOES_ON = re.compile(r"\s*(?:to\s+label|unwind\s|cleanup\b|catch\s|filter\s|[\[,])")
_HEADER = re.compile(rf"@({NAME})\s*\(")
_STRING = re.compile(r'"[^"]*+"')
_NEEDLESS_QUOTES = re.compile(r'%"([-a-zA-Z$._][-\w$.]*+)"|^\s*"([-a-zA-Z$._][-\w$.]*+)"(?=:)|("[^"]*+")')
_TOP_LEVEL = re.compile(r"\s|[@%$!^]|(?:source_filename|target|module|declare|attributes|uselistorder\w*)\b")
_DEFINE = re.compile(r"\s*define\s")
_RETURNS_VOID = re.compile(r"[^@%{<\[]*?\bvoid\b(?!\s*\([^()]*\)\*)")
_CALLS = ("call", "invoke", "callbr")
TERMINATORS = frozenset(
    "ret br switch indirectbr invoke callbr resume catchswitch catchret cleanupret unreachable".split()
)
_VALUES = frozenset(
    """add sub mul udiv sdiv urem srem shl lshr ashr and or xor fneg fadd fsub fmul fdiv frem icmp fcmp select
    trunc zext sext fptrunc fpext fptoui fptosi uitofp sitofp ptrtoint ptrtoaddr inttoptr bitcast addrspacecast
    getelementptr extractelement insertelement shufflevector extractvalue insertvalue phi freeze load alloca
    atomicrmw cmpxchg va_arg landingpad catchswitch catchpad cleanuppad""".split()
)
_ONE_A_LINE = (
    "declsched needs each label, instruction and closing '}' on a line of its own, as `opt -S` prints them"
)


@dataclass(slots=True)
class Item:
    """An instruction or a label. It owns the comments above it, so that they move along."""

    start: int
    code_start: int
    end: int
    code: str  # without comments
    result: str | None = None
    op: str = ""
    operands_start: int = 0  # in `code`
    open_brackets: int = 0


@dataclass(slots=True)
class TextBlock:
    name: str
    label: Item  # empty for a block that shows none
    instructions: list[Item] = field(default_factory=list)


@dataclass(slots=True)
class TextFunction:
    name: str
    start: int
    parameters: list[str]
    header: str = ""
    blocks: list[TextBlock] = field(default_factory=list)


def locals_in(code: str) -> list[str]:
    """Values, labels and named types, which are all spelled alike."""
    return [name for name in _LOCAL.findall(code) if name]


def respelled(text: str, names: dict[str, str]) -> str:
    return _LOCAL.sub(lambda found: names.get(found[0], found[0]), text)


def parse_instruction(item: Item) -> bool:
    found = _INSTRUCTION.match(item.code)
    item.result, item.op = found.groups() if found else (None, "")
    item.operands_start = found.end() if found else 0
    return found is not None


def without_block_comments(source: Source) -> str:
    """The text with each /* */ turned into as many spaces, its line breaks included."""

    def blanked(found: re.Match[str]) -> str:
        if found[1] and (len(found[1]) < 4 or not found[1].endswith("*/")):
            raise source.error("this comment is never closed", found.start())
        return " " * len(found[0]) if found[1] else found[0]

    return _BLOCK_COMMENT.sub(blanked, source.text) if "/*" in source.text else source.text


def split(source: Source) -> list[TextFunction]:
    functions: list[TextFunction] = []
    opened: TextFunction | None = None
    outer = Item(0, 0, 0, "")  # the last thing outside of any function's body
    owned_from, text = 0, without_block_comments(source)
    starts = [start for start in source.line_starts if not start or text[start - 1] != " "]
    for start, end in pairwise([*starts, len(text)]):
        line = text[start:end]
        if text is not source.text and not source.text.startswith(line, start):
            start, line = end - len(line.lstrip()), line.lstrip()
        if (item := _line(source, line, owned_from, start)) is None:
            continue
        owned_from = end
        if opened is None:
            outer = _outer_item(source, outer, item)
            if _DEFINE.match(outer.code) and outer.code.endswith("{") and outer.open_brackets == 1:
                opened, outer = _function(source, outer.code, outer.code_start), Item(0, 0, 0, "")
        elif item.code.strip() == "}":
            functions.append(_closed(source, opened))
            opened = None
        else:
            _add(source, opened, item)
    if opened is not None or _DEFINE.match(outer.code) or _is_unfinished(outer):
        lack = "last function has no closing '}'" if opened else "last definition is unfinished"
        raise source.error(f"the file is cut short: its {lack}", len(source.text.rstrip()))
    return functions


def _line(source: Source, line: str, owned_from: int, start: int) -> Item | None:
    code = bare = (_COMMENT.sub(lambda found: found[1] or "", line) if ";" in line else line).rstrip()
    if '"' in code:
        bare = _STRING.sub("", code)
        if '"' in bare:
            raise source.error("this line has a string with no closing quote", start + code.rfind('"'))
        code = _NEEDLESS_QUOTES.sub(lambda found: f"%{found[1]}" if found[1] else found[2] or found[3], code)
    count = bare.count
    brackets = count("(") + count("[") + count("{") - count(")") - count("]") - count("}")
    return Item(owned_from, start, start + len(line), code, open_brackets=brackets) if code else None


def _is_unfinished(item: Item) -> bool:
    return item.open_brackets > 0 or item.code.endswith((",", "="))


def _extend(item: Item, line: Item) -> None:
    item.end, item.code = line.end, f"{item.code} {line.code.strip()}"
    item.open_brackets += line.open_brackets


def _outer_item(source: Source, last: Item, line: Item) -> Item:
    begins_function = _DEFINE.match(line.code)
    if _is_unfinished(last) or _DEFINE.match(last.code):
        if begins_function:
            raise source.error(
                "this definition is unfinished where the next function begins", last.code_start
            )
        _extend(last, line)
        line = last
    elif not begins_function and (line.open_brackets < 0 or not _TOP_LEVEL.match(line.code)):
        raise source.error(f"'{clipped(line.code.strip())}' stands outside any function", line.code_start)
    if (
        _DEFINE.match(line.code)
        and re.search(r"\)[^()]*\{\s*[\w%]", line.code[-2000:])
        and "prefix" not in line.code
    ):
        raise source.error(_ONE_A_LINE, line.code_start)
    return line


def _closed(source: Source, function: TextFunction) -> TextFunction:
    """A value or a block that shows no name still takes the next number."""
    if not function.blocks:
        raise source.error(f"the function @{function.name} has no blocks", function.start)
    numbered = list(filter(is_number, function.parameters))
    function.blocks = [part for block in function.blocks for part in _cut_at_terminators(block)]
    for block in function.blocks:
        block.name = block.name or _next_number(numbered[-1:])
        numbered += [block.name] * is_number(block.name)
        for item in block.instructions:
            if item.open_brackets or item.code.endswith(","):
                raise source.error(
                    "this instruction is unfinished, or its brackets do not match", item.code_start
                )
            if item.result is None and _gives_a_value(item):
                item.result = _next_number(numbered[-1:])
            if item.result and is_number(item.result):
                numbered.append(item.result)
    return function


def _cut_at_terminators(block: TextBlock) -> list[TextBlock]:
    """What follows a terminator is a new block, label or not, provided that it has a terminator of its own."""
    items = block.instructions
    cuts = [at for at, item in enumerate(items, 1) if item.op in TERMINATORS][:-1]
    if not cuts:
        return [block]
    block.instructions = items[: cuts[0]]
    rest = (items[start:end] for start, end in pairwise([*cuts, len(items)]))
    return [
        block,
        *(TextBlock("", Item(run[0].start, run[0].code_start, run[0].start, ""), run) for run in rest),
    ]


def _gives_a_value(item: Item) -> bool:
    return item.op in _VALUES or (item.op in _CALLS and not _RETURNS_VOID.match(item.code))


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
    return TextFunction(found[1].strip('"'), start, names, header)


def _next_number(names: list[str]) -> str:
    return f"%{max((int(name[1:]) for name in names if is_number(name)), default=-1) + 1}"


def is_number(name: str | None) -> bool:
    return name is not None and name[1:].isdecimal() and len(name) < 12


def _add(source: Source, function: TextFunction, item: Item) -> None:
    blocks = function.blocks
    last = blocks[-1].instructions[-1] if blocks and blocks[-1].instructions else None
    if label := _LABEL.match(item.code):
        if label.end() < len(item.code):
            raise source.error(_ONE_A_LINE, item.code_start)
        blocks.append(TextBlock(f"%{label[1]}", item))
    elif last is not None and (_is_unfinished(last) or _GOES_ON.match(item.code)):
        _extend(last, item)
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
