"""What an instruction may keep when it moves. All else may have held only at its old place, and is dropped."""

from __future__ import annotations

import re

from declsched.formats.llvm import ignored
from declsched.formats.llvm.attributes import UB_ATTRIBUTES, USAGE_ATTRIBUTES
from declsched.formats.llvm.tokens import NAME

_METADATA_TRUE_ANYWHERE = ignored.METADATA | {"fpmath"}
# These hold wherever the instruction gets the same operands and finds the same memory.
_METADATA_TRUE_OF_THE_VALUE = frozenset("range nonnull align noundef nofpclass tbaa invariant.load".split())
_ATTRIBUTES_TRUE_OF_THE_VALUE = USAGE_ATTRIBUTES | {"noundef"}

_ATTACHMENT_OR_WORD = re.compile(
    rf"""[%@]{NAME} | "[^"]*+" | ;[^\r\n]*+ | /\*.*?\*/
    | ,(?:\s++|;[^\r\n]*+|/\*.*?\*/|(?!))*+ !(?P<metadata>[-\w$.\\]++)
    | [ \t]?\b(?P<word>[a-z_]++)\b""",
    re.VERBOSE | re.DOTALL,
)
_NUMBERED_NODE = re.compile(r"\s*+!\s*+\d++")
_BRACKET = re.compile(r'"[^"]*+"|[(){}]')


def without_local_claims(text: str, is_speculated: bool) -> str:
    """Of an instruction that moved. `is_speculated` says that it may run where it did not.

    Flags such as `nsw`, and attributes such as `range`, always stay: they only give poison, which no new path uses.
    A call's own function attributes stay too, as `semantics/effects.py` lets no call onto a new path where they may be false.
    """
    metadata, attributes = _METADATA_TRUE_ANYWHERE, frozenset[str]()
    if not is_speculated:
        metadata, attributes = metadata | _METADATA_TRUE_OF_THE_VALUE, _ATTRIBUTES_TRUE_OF_THE_VALUE
    parts, done = [], 0
    for found in _ATTACHMENT_OR_WORD.finditer(text):
        if found.start() < done:
            continue
        if found["metadata"] and found["metadata"] not in metadata:
            numbered = _NUMBERED_NODE.match(text, found.end())
            parts.append(text[done : found.start()])
            done = numbered.end() if numbered else _past_brackets(text, found.end())
        elif found["word"] in UB_ATTRIBUTES and found["word"] not in attributes:
            parts.append(text[done : found.start()])
            done = _past_brackets(text, found.end()) if text.startswith("(", found.end()) else found.end()
    return "".join([*parts, text[done:]])


def _past_brackets(text: str, start: int) -> int:
    """The end of the first bracket that opens from `start` on."""
    depth = 0
    for found in _BRACKET.finditer(text, start):
        depth += (found[0] in "({") - (found[0] in ")}")
        if depth == 0 and found[0] in ")}":
            return found.end()
    return start
