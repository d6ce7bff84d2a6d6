"""What a module does with the address of each of some symbols, as LLVM's GlobalStatus finds it.

It reads the text line by line, and follows an address through the values that are derived from it. A line that it
does not know lets the address escape.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from enum import Flag, auto
from itertools import pairwise

from declsched.formats.llvm.index import DefinitionKind, ModuleIndex
from declsched.formats.llvm.text import OPCODES, Item, is_debug, parse_instruction
from declsched.formats.llvm.tokens import NAME, Tokens, key_of, without_comments

_NAME = re.compile(rf'([%@]{NAME})|"[^"]*+"')
_DERIVES = frozenset("getelementptr bitcast addrspacecast select phi".split())
_SEES_THE_ADDRESS = frozenset("ptrtoint ptrtoaddr icmp".split())
_FLAGS = frozenset("inbounds inrange nusw nuw nsw exact".split())
_COPIES = re.compile(r"@llvm\.mem(?:cpy|move|set)\.")


class Use(Flag):
    READ = 0  # or called
    WRITTEN = auto()
    ESCAPES = auto()  # or it is compared


def uses_of(index: ModuleIndex, keys: Collection[str]) -> dict[str, Use]:
    found = dict.fromkeys(keys, Use.READ)
    for holder in index.symbols if keys else ():
        references = index.shape(index.value(holder)).references
        if index.kind(holder) is not DefinitionKind.VARIABLE:
            references = tuple(key for key in references if key != holder)
        for key in found.keys() & set(references):
            found[key] |= Use.ESCAPES
        body = index.body(holder)
        if named := [key for key in dict.fromkeys(index.shape(body).references) if key in found]:
            lines = _lines_by_name(body)
            for key in named:
                found[key] |= _followed(key, lines)
    return found


def _lines_by_name(body: str) -> dict[str, list[str]]:
    lines = defaultdict(list)
    for line in without_comments(body).split("\n"):
        for name in set(filter(None, _NAME.findall(line))):
            lines[key_of(name)].append(line)
    return lines


def _followed(key: str, lines: dict[str, list[str]]) -> Use:
    use, names = Use.READ, {key}
    pending = [key]
    while pending and Use.ESCAPES not in use:
        name = pending.pop()
        for line in lines[name]:
            for found in _uses_in(line, name):
                if isinstance(found, Use):
                    use |= found
                elif found not in names:
                    names.add(found)
                    pending.append(found)
    return use


def _uses_in(line: str, name: str) -> Iterator[Use | str]:
    """Each use, or the value that the line derives from the address."""
    item = Item(0, 0, 0, line)
    if not parse_instruction(item):
        yield Use.ESCAPES
        return
    tokens = Tokens(line[item.operands_start :])
    tokens.words = [key_of(word) if word[:1] in ("%", "@") else word for word in tokens.words]
    words = tokens.words
    if _starts_an_instruction(words):
        yield Use.ESCAPES
    elif is_debug(item) or name not in words:
        return
    elif not _SEES_THE_ADDRESS.isdisjoint(words):
        yield Use.ESCAPES
    elif item.op in _DERIVES or any(word.startswith("@llvm.threadlocal.address") for word in words):
        yield key_of(item.result) if item.result else Use.ESCAPES
    elif item.op in ("load", "store"):
        value, *others = tokens.items()
        if name in value or not others or name not in others[0] or words.count(name) > 1:
            yield Use.ESCAPES
        elif item.op == "store" or value[0] in ("volatile", "atomic"):
            yield Use.WRITTEN
    elif item.op in ("call", "invoke"):
        yield _use_by_call(tokens, name)
    else:
        yield Use.ESCAPES


def _starts_an_instruction(operands: list[str]) -> bool:
    """Whether a second one shares the line. In a constant expression, a bracket follows the opcode and its flags."""
    words = [word for word in operands if word not in _FLAGS]
    return any(word in OPCODES and following != "(" for word, following in pairwise(words))


def _use_by_call(tokens: Tokens, name: str) -> Use:
    words = tokens.words
    if all(words[at + 1] == "(" for at, word in enumerate(words) if word == name):
        return Use.READ
    callee = next((at for at, word in enumerate(words) if word[:1] == "@"), 0)
    if not _COPIES.match(words[callee]) or words[callee + 1] != "(":
        return Use.ESCAPES
    tokens.at = callee + 2
    target, *_ = tokens.items(closer=")")
    if name in tokens.rest():
        return Use.ESCAPES
    return Use.WRITTEN if name in target else Use.READ
