"""Text as people really save it: UTF-8 or UTF-16, with any line ending.

Every format begins in ASCII, as JSON does, so the standard library's reading of JSON's bytes serves them all. A byte
that is not UTF-8 passes through as a surrogate escape: it equals only itself, and is written back as it was.
"""

from __future__ import annotations

import codecs
import json
import re
from bisect import bisect_right
from collections.abc import Collection, Iterable, Iterator
from functools import cached_property
from typing import NamedTuple

from declsched.support.errors import InputError

NEWLINE = re.compile(r"\r\n|\r|\n")
COLOUR_CODE = re.compile(r"\x1b\[[\d;]*[mK]")
_LONGEST_EXCERPT = 160
_MOST_CANDIDATES, _LONGEST_MISSPELT_NAME = 5000, 100  # difflib is quadratic
_KEEP_BYTES = "surrogateescape"
_ESCAPED_BYTES = range(0xDC80, 0xDD00)
_SURROGATE = re.compile("[\ud800-\udfff]")


class SourceLine(NamedTuple):
    """The line of the user's own program that an instruction was compiled from."""

    file: str
    line: int
    column: int | None = None
    text: str = ""  # where the IR embeds the source


class Place(NamedTuple):
    line: int
    excerpt: str  # the line of the input, or the part of a long one that matters
    source: SourceLine | None = None
    bytes: range | None = None  # in a binary, where `line` counts instructions


class Source:
    """Decoded text that encodes back to the same bytes."""

    def __init__(self, data: bytes) -> None:
        self._encoding = json.detect_encoding(data)
        self._is_big_endian = data.startswith(codecs.BOM_UTF16_BE)  # which Python's "utf-16" does not write
        try:
            self.text = data.decode(self._encoding, _KEEP_BYTES)
        except UnicodeDecodeError as error:
            line = data[: error.start].decode(self._encoding, "replace").count("\n") + 1
            raise _not_unicode(error, line) from None
        if (nul := self.text.find("\0")) >= 0:
            raise self.error("this is not text: it holds a NUL byte", nul)

    def encode(self, text: str) -> bytes:
        if self._is_big_endian:
            return codecs.BOM_UTF16_BE + text.encode("utf-16-be", _KEEP_BYTES)
        return text.encode(self._encoding, _KEEP_BYTES)

    @cached_property
    def newline(self) -> str:
        found = NEWLINE.search(self.text)
        return found[0] if found else "\n"

    @cached_property
    def line_starts(self) -> list[int]:
        return [0, *(found.end() for found in NEWLINE.finditer(self.text))]

    def lines(self) -> list[str]:
        return NEWLINE.split(self.text.removesuffix(self.newline))

    def line_of(self, offset: int) -> int:
        return bisect_right(self.line_starts, offset)

    def place(self, offset: int) -> Place:
        line = self.line_of(offset)
        start = self.line_starts[line - 1]
        if offset - start > _LONGEST_EXCERPT // 2:
            start = offset
        excerpt = NEWLINE.split(self.text[start : start + _LONGEST_EXCERPT + 1], maxsplit=1)[0]
        return Place(line, excerpt.strip() + (" ..." if len(excerpt) > _LONGEST_EXCERPT else ""))

    def error(self, cause: str, offset: int) -> InputError:
        line = self.line_of(offset)
        return InputError(cause, line, offset - self.line_starts[line - 1] + 1)


def decoded(chunks: Iterator[bytes]) -> Iterator[str]:
    """As `Source` reads it, for a stream. A character that its end cuts in two is left out."""
    first = next(chunks, b"")
    decoder = codecs.getincrementaldecoder(json.detect_encoding(first))(_KEEP_BYTES)
    try:
        yield decoder.decode(first)
        yield from map(decoder.decode, chunks)
    except UnicodeDecodeError as error:
        raise _not_unicode(error, None) from None


def _not_unicode(error: UnicodeDecodeError, line: int | None) -> InputError:
    return InputError(f"this is not valid {error.encoding.upper()}: {error.reason}", line)


def as_bytes(text: str) -> bytes:
    """UTF-8, in which each byte that passed through is itself again."""
    return text.encode("utf-8", _KEEP_BYTES)


def readable(text: str, backslash: str = "\\") -> str:
    """Valid Unicode, for a report or a solver: a byte that passed through is spelt as `\\xe4`."""

    def spelt(surrogate: re.Match[str]) -> str:
        code = ord(surrogate[0])
        return f"{backslash}x{code & 0xFF:02x}" if code in _ESCAPED_BYTES else f"{backslash}u{code:04x}"

    return text if text.isascii() else _SURROGATE.sub(spelt, text)


def suggestion(name: str, known: Collection[str]) -> str:
    """The end of a message about an unknown name, or nothing if no known one is near."""
    from difflib import get_close_matches

    if len(known) >= _MOST_CANDIDATES or len(name) >= _LONGEST_MISSPELT_NAME:
        return ""
    near = get_close_matches(name, known, 1)
    return f"; did you mean '{near[0]}'?" if near else ""


def clipped(text: str, longest: int = 60) -> str:
    """A piece of the input, short enough to quote in a message."""
    return text if len(text) <= longest else text[: longest - len("...")] + "..."


def unique_names(names: Iterable[str]) -> list[str]:
    """Nameless instructions go by their opcode, so these repeat."""
    wanted = list(names)
    taken, counts, unique = set(wanted), dict[str, int](), []
    for name in wanted:
        spelled = name
        while name in counts and spelled in taken:
            counts[name] += 1
            spelled = f"{name}.{counts[name]}"
        counts.setdefault(name, 1)
        taken.add(spelled)
        unique.append(spelled)
    return unique
