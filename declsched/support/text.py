"""Text as people really save it: any common encoding, any line ending."""

from __future__ import annotations

import codecs
import re
from bisect import bisect_right
from functools import cached_property
from typing import NamedTuple

from declsched.support.errors import InputError

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32-le"),
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
    (codecs.BOM_UTF8, "utf-8"),
)
NEWLINE = re.compile(r"\r\n|\r|\n")
_LONGEST_EXCERPT = 160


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
        self._mark, self._encoding = next(
            ((m, e) for m, e in _MARKS if data.startswith(m)), (b"", _guess(data))
        )
        body = data[len(self._mark) :]
        try:
            self.text = body.decode(self._encoding)
        except UnicodeDecodeError as error:
            if self._mark or self._encoding != "utf-8":
                line = body[: error.start].decode(self._encoding).count("\n") + 1
                raise InputError(
                    f"this is not valid {self._encoding.upper()}: {error.reason}", line
                ) from None
            self._encoding = "cp1252"
            self.text = body.decode(self._encoding, "surrogateescape")
        if (nul := self.text.find("\0")) >= 0:
            raise self.error("this is not text: it holds a NUL byte", nul)

    def encode(self, text: str) -> bytes:
        try:
            return self._mark + text.encode(self._encoding, "surrogateescape")
        except UnicodeEncodeError as error:
            cause = (
                f"its encoding, {self._encoding}, cannot hold {text[error.start]!r}; save it as UTF-8 first"
            )
            raise InputError(cause) from None

    def can_encode(self, text: str) -> bool:
        return self._encoding != "cp1252" or text.encode("cp1252", "replace").decode("cp1252") == text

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


def _guess(data: bytes) -> str:
    """UTF-16 without a mark gives itself away, because every format begins in ASCII."""
    if len(data) >= 4 and len(data) % 2 == 0:
        if data[0] and data[2] and not data[1] and not data[3]:
            return "utf-16-le"
        if data[1] and data[3] and not data[0] and not data[2]:
            return "utf-16-be"
    return "utf-8"


def clipped(text: str) -> str:
    """A piece of the input, short enough to quote in a message."""
    return text if len(text) <= 60 else text[:57] + "..."
