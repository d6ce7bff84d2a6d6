"""Cuts textual LLVM IR into functions, blocks and instructions, each with its own stretch of the text.

It goes line by line through each definition that index.py has found, and joins a line to an instruction that is
unfinished. Of an instruction it parses only the result and the opcode. Unnamed values and blocks get the numbers that
LLVM would give them. It also refuses a module that is not laid out as the index expects, or that lacks what it refers
to.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import pairwise

from declsched.formats.llvm.index import Definition, DefinitionKind, ModuleIndex
from declsched.formats.llvm.tokens import NAME, Tokens, is_number, key_of, without_comments
from declsched.support.text import Source, clipped

_LOCAL = re.compile(rf'(%{NAME})|"[^"]*+"')
_LINE_WITH_CODE = re.compile(r"^([ \t]*+)[^;\s].*+\n?", re.MULTILINE)
_LABEL = re.compile(rf"\s*({NAME}):")
_INSTRUCTION = re.compile(rf"\s*(?:(%{NAME})\s*=\s*)?(?:(?:tail|musttail|notail)\s+)?(#?[a-z_]\w*)")
_GOES_ON = re.compile(r"\s*(?:to\s+label|unwind\s|cleanup\b|catch\s|filter\s|[\[,])")
_HEADER = re.compile(rf'(?:[^@"]++|"[^"]*+"|(?!))*+@({NAME})\s*(?=\()')
_BODY_ON_THE_LINE = re.compile(r"\)[^()]*\{\s*[\w%]")
_END_OF_A_HEADER = 2000  # characters that are searched for it
_STRING = re.compile(r'"[^"]*+"')
_NEEDLESS_QUOTES = re.compile(r'%"([-a-zA-Z$._][-\w$.]*+)"|^\s*"([-a-zA-Z$._][-\w$.]*+)"(?=:)|("[^"]*+")')
_MENTION = re.compile(rf'(@{NAME}|![ \t]*+\d++)|"[^"]*+"|;.*')
_ANOTHER_DEFINITION = re.compile(
    r"""[@$%!^#](?:[-\w$.\\]++|"")\s*+=|[\s")}](?:define|declare|module\s++asm|target\s++(?:datalayout|triple))\b"""
)
_KEYWORDS = ("define", "declare", "asm")  # of the definitions that have no `=`
_RETURNS_VOID = re.compile(r"[^@%{<\[]*?\bvoid\b(?!\s*\([^()]*\)\*)")
_DEBUG_CALL = re.compile(r"\s*+void\s++@llvm\.dbg\.(?:value|declare|addr|assign|label)\(")
_CALLS = ("call", "invoke", "callbr")
TERMINATORS = frozenset(
    "ret br switch indirectbr invoke callbr resume catchswitch catchret cleanupret unreachable".split()
)
FUNCLET_PADS = ("catchpad", "cleanuppad", "catchswitch")
PADS = ("landingpad", *FUNCLET_PADS)
# These compute a value from their operands, and cannot trap.
ARITHMETIC = frozenset(
    """add sub mul shl lshr ashr and or xor fneg fadd fsub fmul fdiv frem icmp fcmp select trunc zext sext fptrunc
    fpext fptoui fptosi uitofp sitofp ptrtoint ptrtoaddr inttoptr bitcast addrspacecast getelementptr
    extractelement insertelement shufflevector extractvalue insertvalue""".split()
)
_VALUES = ARITHMETIC.union(
    PADS, "udiv sdiv urem srem phi freeze load alloca atomicrmw cmpxchg va_arg".split()
)
OPCODES = _VALUES | TERMINATORS | {"store", "call", "fence"}
# How a line begins that is an instruction, the commonest first.
INSTRUCTION_START = rf"%\S++[ \t]*=|(?:store|call|tail|fence|musttail|notail|{'|'.join(sorted(TERMINATORS | _VALUES))})\s|#dbg_"
_ONE_A_LINE = (
    "declsched needs each label, instruction, definition and closing '}' on a line of its own, "
    "as `opt -S` prints them"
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
    key: str  # in the module's index
    start: int
    parameters: list[str]
    header: str = ""
    blocks: list[TextBlock] = field(default_factory=list)


def is_debug(item: Item) -> bool:
    if item.op == "call":
        return _DEBUG_CALL.match(item.code, item.operands_start) is not None
    return item.op.startswith("#dbg")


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


def read_functions(source: Source, index: ModuleIndex) -> list[TextFunction]:
    """Raises InputError for the first fault in any definition."""
    definitions, functions = index.definitions, []
    _refuse_code(source, index, 0, definitions[0].start if definitions else len(index.text))
    for definition in definitions:
        if definition.kind is DefinitionKind.FUNCTION:
            functions.append(read_function(source, index, definition))
        else:
            _check_definition(source, index, definition)
    for key, repeats in index.repeated.items():
        if key[0] in "@%$" or (key[0] == "!" and is_number(key)):
            raise source.error(f"{key} is defined twice", repeats[1].start)
    return functions


def refuse_dangling(source: Source, index: ModuleIndex) -> None:
    """A file that was cut off between two definitions shows it by what it lacks."""
    names = set(_MENTION.findall(index.text)) - {""}
    # From LLVM 19 on, an intrinsic need not be declared.
    missing = {name for name in names if key_of(name) not in index and not name.startswith("@llvm.")}
    for found in _MENTION.finditer(index.text) if missing else ():
        if found[1] in missing:
            cause = f"{found[1]} is used, but defined nowhere; is the file cut short?"
            raise source.error(cause, found.start())


def _lines(source: Source, index: ModuleIndex, start: int, end: int) -> Iterator[Item]:
    """Those that hold code."""
    text, owned_from = index.text, start
    for found in _LINE_WITH_CODE.finditer(text, start, end):
        line, code_start = found[0], found.start()
        if not source.text.startswith(found[1], code_start):  # a /* */ comment leads the line
            line, code_start = line.lstrip(), found.end(1)
        code = bare = without_comments(line).rstrip()
        if '"' in code:
            bare = _STRING.sub("", code)
            if '"' in bare:
                raise source.error(
                    "this line has a string with no closing quote", code_start + code.rfind('"')
                )
            code = _NEEDLESS_QUOTES.sub(_unquoted, code)
        yield Item(owned_from, code_start, found.end(), code, open_brackets=_open_brackets(bare))
        owned_from = found.end()


def _unquoted(found: re.Match[str]) -> str:
    return f"%{found[1]}" if found[1] else found[2] or found[3]


def _open_brackets(code: str) -> int:
    count = code.count
    return count("(") + count("[") + count("{") - count(")") - count("]") - count("}")


def _is_unfinished(item: Item) -> bool:
    return item.open_brackets > 0 or item.code.endswith((",", "="))


def _extend(item: Item, line: Item) -> None:
    item.end, item.code = line.end, f"{item.code} {line.code.strip()}"
    item.open_brackets += line.open_brackets


def _outside(source: Source, line: Item) -> Exception:
    return source.error(f"'{clipped(line.code.strip())}' stands outside any function", line.code_start)


def _unfinished(source: Source, index: ModuleIndex, definition: Definition) -> Exception:
    if definition.end < len(index.text):
        return source.error("this definition is unfinished where the next one begins", definition.start)
    lack = "definition is unfinished" if definition.body is None else "function has no closing '}'"
    return source.error(f"the file is cut short: its last {lack}", len(source.text.rstrip()))


def _refuse_code(source: Source, index: ModuleIndex, start: int, end: int) -> None:
    for line in _lines(source, index, start, end):
        raise _outside(source, line)


def _check_definition(source: Source, index: ModuleIndex, definition: Definition) -> None:
    """Of one that has no body."""
    first, *more = _lines(source, index, definition.start, definition.end)
    pieces, brackets = [first.code], first.open_brackets
    for line in more:
        if not (brackets > 0 or pieces[-1].endswith((",", "=")) or line.code[0].isspace()):
            raise _outside(source, line)
        pieces.append(line.code)
        brackets += line.open_brackets
    if brackets < 0:
        raise _outside(source, more[-1] if more else first)
    if brackets > 0 or pieces[-1].endswith((",", "=")) or definition.key == "@":
        raise _unfinished(source, index, definition)
    _refuse_another(source, definition, " ".join(pieces))


def _refuse_another(source: Source, definition: Definition, code: str) -> None:
    """One that began in the middle of a line would hide from the index."""
    if (
        definition.kind is DefinitionKind.METADATA
        and code.count("=") == 1
        and not any(word in code for word in _KEYWORDS)
    ):
        return  # most of a module with debug information is such lines
    bare = _STRING.sub('""', code).lstrip()
    if _ANOTHER_DEFINITION.search(bare, len("attributes #") if definition.key[0] == "#" else 1):
        raise source.error(_ONE_A_LINE, definition.start)


def read_function(source: Source, index: ModuleIndex, definition: Definition) -> TextFunction:
    body = definition.body
    header, *more = _lines(source, index, definition.start, definition.end if body is None else body.start)
    if body is None and _BODY_ON_THE_LINE.search(header.code[-_END_OF_A_HEADER:]):
        raise source.error(_ONE_A_LINE, header.code_start)
    for line in more:
        _extend(header, line)
    if body is None or header.open_brackets != 1:
        raise _unfinished(source, index, definition._replace(body=None))
    _refuse_another(source, definition, header.code)
    function = _header(source, definition.key, header)
    for line in _lines(source, index, body.start + 1, body.stop + 1):
        _add(source, function, line)
    if body.stop == len(index.text):
        raise _unfinished(source, index, definition)
    _refuse_code(source, index, index.text.index("}", body.stop) + 1, definition.end)
    return _numbered(source, function)


def _header(source: Source, key: str, header: Item) -> TextFunction:
    found = _HEADER.match(header.code)
    if found is None:
        raise source.error("this definition has no @name with parameters", header.code_start)
    names = list(_parameter_names(header.code[found.end() + 1 :]))
    return TextFunction(found[1].strip('"'), key, header.code_start, names, header.code)


@lru_cache(maxsize=4096)  # each dump of a log has much the same headers
def _parameter_names(code: str) -> tuple[str, ...]:
    """`code` is what follows the '(' of a header."""
    names: list[str] = []
    for words in Tokens(code).items(closer=")"):
        if words and words != ["..."]:
            is_named = len(words) > 1 and words[-1][0] == "%"
            names.append(words[-1] if is_named else _next_number(names))
    return tuple(names)


def _numbered(source: Source, function: TextFunction) -> TextFunction:
    """A value or a block that shows no name still takes the next number."""
    if not function.blocks:
        raise source.error(f"the function @{function.name} has no blocks", function.start)
    last = list(filter(is_number, function.parameters))[-1:]
    function.blocks = [part for block in function.blocks for part in _cut_at_terminators(block)]
    for block in function.blocks:
        block.name = block.name or _next_number(last)
        if is_number(block.name):
            last = [block.name]
        for item in block.instructions:
            if item.open_brackets or item.code.endswith(","):
                cause = "this instruction is unfinished, or its brackets do not match"
                raise source.error(cause, item.code_start)
            if item.result is None and _gives_a_value(item):
                item.result = _next_number(last)
            if item.result and is_number(item.result):
                last = [item.result]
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


def _next_number(names: list[str]) -> str:
    return f"%{max((int(name[1:]) for name in names if is_number(name)), default=-1) + 1}"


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
