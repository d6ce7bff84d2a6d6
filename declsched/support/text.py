"""Text as people really save it: any common encoding, any line ending."""

from __future__ import annotations

import json
import re
from bisect import bisect_right
from functools import cached_property
from typing import NamedTuple

from declsched.support.errors import InputError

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
    """Decoded text that encodes back to the same bytes. What is not Unicode is Windows-1252.

    Detectors that go by statistics do not serve: they take some valid UTF-8 for another encoding, or for binary.
    """

    def __init__(self, data: bytes) -> None:
        # JSON's way to tell Unicode's encodings apart serves every format, as each begins in ASCII.
        self._mark = data[: len("".encode(json.detect_encoding(data)))]
        body = data[len(self._mark) :]
        self._encoding: str = json.detect_encoding(body.removeprefix(self._mark))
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


def clipped(text: str) -> str:
    """A piece of the input, short enough to quote in a message."""
    return text if len(text) <= 60 else text[:57] + "..."
