"""Cuts a stream of bytes into the sections of a pass log.

The text is taken a block of lines at a time, and only the lines that could be banners are looked at. Whatever stands
ahead of a banner on its line is a prefix. If the next line begins in the same way, apart from its digits, then the
prefix is a CI's or a test runner's, and it is taken off each line of that section.
"""

from __future__ import annotations

import gzip
import io
import re
import zlib
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import BinaryIO

from declsched.formats import Format
from declsched.formats.logs import llvm, spirv
from declsched.formats.logs.records import Banner, Section
from declsched.support.errors import InputError
from declsched.support.limits import MAX_FILE_BYTES
from declsched.support.text import COLOUR_CODE, decoded

_BLOCK_BYTES = 2**20
_GZIP_MAGIC = b"\x1f\x8b"
_IN_EVERY_BANNER = " IR "
_MARK = re.compile(r" IR (?:(?<=\*\*\* IR )|(?<=; IR ))")  # it begins with a literal, for speed
_LONGEST_BANNER = 100_000  # a C++ name can be long
_LONGEST_PREFIX = 500
_NUMBER = re.compile(r" *\d+")  # with its padding


class LogText:
    """A log's text, without gzip and colours, in blocks of whole lines."""

    def __init__(self, stream: BinaryIO, on_read: Callable[[int], None]) -> None:
        self._file = io.BufferedReader(_Borrowed(stream, on_read))
        self.is_truncated = False  # as gzip can tell
        self.is_binary = False

    def blocks(self) -> Iterator[str]:
        newlines = io.IncrementalNewlineDecoder(None, translate=True)
        pieces: list[str] = []
        size = 0
        for chunk in decoded(self._bytes()):
            self.is_binary |= "\0" in chunk
            lines, newline, rest = newlines.decode(chunk).rpartition("\n")
            if newline:
                yield _without_colours("".join([*pieces, lines, newline]))
                pieces, size = [], 0
            pieces.append(rest)
            size += len(rest)
            if size > MAX_FILE_BYTES:
                raise InputError(f"one line is beyond the limit of {MAX_FILE_BYTES // 2**20} MiB")
        yield _without_colours("".join([*pieces, newlines.decode("", final=True)]))

    def _bytes(self) -> Iterator[bytes]:
        try:
            is_packed = self._file.peek(len(_GZIP_MAGIC)).startswith(_GZIP_MAGIC)
            file = gzip.GzipFile(fileobj=self._file) if is_packed else self._file
            while data := file.read1(_BLOCK_BYTES):
                yield data
        except EOFError:
            self.is_truncated = True
        except (OSError, zlib.error) as error:
            raise InputError(f"cannot read it: {getattr(error, 'strerror', None) or error}") from None


class _Borrowed(io.RawIOBase):
    """Closing this leaves the stream open."""

    def __init__(self, stream: BinaryIO, on_read: Callable[[int], None]) -> None:
        self._stream, self._on_read = stream, on_read

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: memoryview) -> int:  # type: ignore[override]
        data = self._stream.read(len(buffer))
        buffer[: len(data)] = data
        self._on_read(len(data))
        return len(data)


def _without_colours(text: str) -> str:
    return COLOUR_CODE.sub("", text) if "\x1b" in text else text


def sections_of(blocks: Iterable[str]) -> Iterator[Section]:
    section = _OpenSection(None, 0, "")
    for block in blocks:
        done = 0
        for start, end in _possible_banners(block):
            line = block[start:end].rstrip()
            found = llvm.banner_in(line) or spirv.banner_in(line)
            if found is None:
                continue
            section.add(block[done:start])
            done = start
            if section.ends_in_string():
                continue
            prefix, banner = found
            closed, section = section.closed(banner), _OpenSection(banner, section.next_line(), prefix)
            yield closed
            done = end
        section.add(block[done:])
    yield section.closed(None)


def has_banner(text: LogText) -> bool:
    """It reads no further than it must, and keeps nothing."""
    for block in text.blocks():
        for start, end in _possible_banners(block):
            line = block[start:end].rstrip()
            if llvm.banner_in(line) or spirv.banner_in(line):
                return True
        if text.is_binary:
            break
    return False


def _possible_banners(block: str) -> Iterator[tuple[int, int]]:
    """Where each such line starts, and where the next line does."""
    if _IN_EVERY_BANNER not in block:
        return
    end = 0
    while mark := _MARK.search(block, end):
        start = block.rfind("\n", 0, mark.start()) + 1
        end = block.find("\n", mark.start()) + 1 or len(block)
        if end - start < _LONGEST_BANNER:
            yield start, end


class _OpenSection:
    """Its text is only gathered until a banner comes, so that a dump without end is refused quickly."""

    def __init__(self, banner: Banner | None, line: int, prefix: str) -> None:
        self._banner, self._line = banner, line
        self._prefix = _shape_of(prefix) if 0 < len(prefix) <= _LONGEST_PREFIX else None
        self._raw: list[str] = []
        self._clean: list[str] = []
        self._size = 0
        self._is_in_string = False

    def add(self, lines: str) -> None:
        self._raw.append(lines)
        self._size += len(lines)
        if self._size > MAX_FILE_BYTES:
            raise InputError(
                f"one dump is beyond the limit of {MAX_FILE_BYTES // 2**20} MiB", self._line or 1
            )

    def ends_in_string(self) -> bool:
        """A string of SPIR-V may hold a whole source file, with any line in it."""
        if self._banner is not None and self._banner.format is Format.SPIRV:
            self._is_in_string = spirv.ends_in_string(self._cleaned(), self._is_in_string)
        return self._is_in_string

    def next_line(self) -> int:
        return self._line + 1 + sum(text.count("\n") for text in chain(self._clean, self._raw))

    def closed(self, following: Banner | None) -> Section:
        self._cleaned()
        return Section(self._banner, self._line, "".join(self._clean), following)

    def _cleaned(self) -> str:
        """Takes the prefix off the lines that were added since the last call, and gives those."""
        text = "".join(self._raw)
        self._raw.clear()
        if self._prefix and not self._clean and not self._prefix.match(text):
            self._prefix = None  # it stood on the banner's line alone
        if self._prefix:
            text = self._prefix.sub("", text)
        if text:
            self._clean.append(text)
        return text


def _shape_of(prefix: str) -> re.Pattern[str]:
    """An empty line may have lost the blanks that end the prefix."""
    words = prefix.rstrip()
    shape = r" *+\d++".join(map(re.escape, _NUMBER.split(words)))
    return re.compile(f"^{shape}(?:{re.escape(prefix[len(words) :])})?", re.MULTILINE)
