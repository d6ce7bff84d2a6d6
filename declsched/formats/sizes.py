"""Refuses a function that is too large, before time and memory go into reading it."""

from __future__ import annotations

import re
from itertools import pairwise

from declsched.support.errors import InputError
from declsched.support.limits import MAX_BLOCKS, MAX_NODES
from declsched.support.text import Source

_FLAT_RECORD = r'\{(?:[^{}"]++|"(?:[^"\\]++|\\.|(?!))*+"|(?!))*+\}'
TOO_LARGE = f"this function is beyond the limit of {MAX_NODES:,} nodes and {MAX_BLOCKS:,} blocks"


def is_too_large(blocks: int, nodes: int = 0) -> bool:
    return blocks > MAX_BLOCKS or nodes > MAX_NODES


def refuse_large(blocks: int, nodes: int = 0, line: int | None = None) -> None:
    if is_too_large(blocks, nodes):
        raise InputError(TOO_LARGE, line)


def refuse_large_text(source: Source, function: str, block: str, node: str) -> None:
    """The patterns match the start of a line. They may miss some, since the model is counted too."""
    text = source.text
    if len(text) <= MAX_BLOCKS:
        return
    functions, blocks, nodes = (re.compile(rf"\n[ \t]*+(?:{pattern})") for pattern in (function, block, node))
    text = "\n" + (text if "\n" in text else text.replace("\r", "\n"))
    starts = [found.start() for found in functions.finditer(text)]
    for start, end in pairwise([*starts, len(text)]):
        if not is_too_large(text.count("\n", start, end)):
            continue
        if is_too_large(*(sum(1 for _ in pattern.finditer(text, start, end)) for pattern in (blocks, nodes))):
            raise InputError(TOO_LARGE, text.count("\n", 0, start + 1))


def refuse_large_json(source: Source) -> None:
    """It counts only records that nest no others. The rest are counted once the text is parsed."""
    for key, limit in (("blocks", MAX_BLOCKS), ("nodes", MAX_NODES)):
        if source.text.count("{") > limit:
            pattern = rf'"{key}"\s*+:\s*+\[(?:\s*+{_FLAT_RECORD}\s*+,|(?!)){{{limit}}}+'
            if found := re.search(pattern, source.text):
                raise source.error(TOO_LARGE, found.start())
