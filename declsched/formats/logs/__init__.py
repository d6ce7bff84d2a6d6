"""The logs in which a compiler prints its IR pass by pass. They are read as a stream."""

from __future__ import annotations

import io
import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import BinaryIO, NamedTuple

from declsched.formats import Format
from declsched.formats.logs import llvm, spirv
from declsched.formats.logs.headers import Header, Kind
from declsched.support.errors import InputError
from declsched.support.limits import MAX_FILE_BYTES

MACHINE_CODE = "the log goes on into machine code, whose passes were not judged"
_HOW = (
    "this is not a pass log; make one with `opt -print-changed -print-module-scope`, "
    "`clang -mllvm -print-changed -mllvm -print-module-scope` or `spirv-opt --print-all`"
)


@dataclass(frozen=True, slots=True)
class Dump:
    """One version of the module. Its first line is a comment in place of the log's header."""

    format: Format
    line: int  # of that header
    text: str


class Step(NamedTuple):
    """One run of one pass."""

    name: str
    before: Dump
    after: Dump
    unseen: tuple[str, ...]  # passes that ran between the two dumps too, and whose changes the log leaves out


class Gap(NamedTuple):
    """Something that the log does not let anyone judge."""

    rule: str
    message: str
    line: int


class _Section(NamedTuple):
    header: Header
    line: int
    body: list[str]
    is_last: bool


class PassLog:
    """`passes` and `gaps` grow as the steps are taken."""

    def __init__(self, stream: BinaryIO, on_read: Callable[[int], None] = lambda size: None) -> None:
        self._stream, self._on_read = stream, on_read
        self.passes: dict[str, None] = {}  # all that ran, in order
        self.gaps: list[Gap] = []
        self._line = 0
        self._ends_mid_line = False

    def steps(self) -> Iterator[Step]:
        before: Dump | None = None
        announced: str | None = None
        unseen: dict[str, None] = {}
        is_verbose = has_dumps = False
        section = None
        for section in self._sections():
            header = section.header
            self.passes.update({header.name: None} if header.name else {})
            is_verbose = is_verbose or header.kind is Kind.SILENT
            if header.kind is Kind.UNSEEN and header.name:
                unseen[header.name] = None
            if header.kind in (Kind.SILENT, Kind.UNSEEN):
                continue
            dump = self._dump(section, before)
            name = header.name if header.kind is Kind.AFTER else announced
            if dump is None:
                unseen.update({header.name: None} if header.kind is Kind.AFTER else {})
                continue
            if name and before is not None and before.format == dump.format:
                yield Step(name, before, dump, tuple(unseen))
            elif name:
                self._gap("log-gap", f"the log has no dump from before {name}, so that run was not judged")
            before, unseen, has_dumps = dump, {}, True
            announced = header.name if header.kind is Kind.ANNOUNCING else None
        if section is None:
            raise InputError(_HOW, 1)
        if self._ends_mid_line or section.header.kind is Kind.ANNOUNCING:
            self._note_cut(section)
        elif is_verbose and section.header.is_nested:
            self._note_cut(section)  # the pass manager around it would have had its say
        if not has_dumps and not self.is_cut_off:
            raise InputError(
                "this log holds no dump of a whole module; add -print-module-scope", section.line
            )

    @property
    def is_cut_off(self) -> bool:
        return any(gap.rule == "log-cut-off" for gap in self.gaps)

    def _gap(self, rule: str, message: str) -> None:
        if all(gap.message != message for gap in self.gaps):
            self.gaps.append(Gap(rule, message, self._line))

    def _note_cut(self, section: _Section) -> None:
        place = f" in or after {section.header.name}" if section.header.name else ""
        self._gap("log-cut-off", f"the log is cut off{place}; it was judged as far as it goes")

    def _dump(self, section: _Section, before: Dump | None) -> Dump | None:
        is_llvm = section.header.format is Format.LLVM
        if is_llvm and not llvm.is_module(section.body):
            if section.is_last and not any(map(str.strip, section.body[1:])):
                self._note_cut(section)
            elif llvm.is_machine_code(section.body):
                self._gap("log-gap", MACHINE_CODE)
            elif before is None:
                raise InputError("this dump is not a whole module; add -print-module-scope", section.line)
            else:
                self._gap("log-gap", "some dumps are not of the whole module, and were not judged")
            return None
        text = (llvm if is_llvm else spirv).module_in(section.body)
        if section.is_last and not (
            llvm.is_whole(text, before.text if before else "") if is_llvm else spirv.is_whole(section.body)
        ):
            self._note_cut(section)
            return None
        return Dump(section.header.format, section.line, text)

    def _sections(self) -> Iterator[_Section]:
        header, start, body, size = None, 0, list[str](), 0
        in_string = False  # SPIR-V's may hold a whole source file, with any line in it
        for number, line in enumerate(self._lines(), 1):
            size += len(line)
            if size > MAX_FILE_BYTES:
                raise InputError(f"one dump is beyond the limit of {MAX_FILE_BYTES // 2**20} MiB", number)
            found = None if in_string or line[0] not in "*;" else llvm.header(line) or spirv.header(line)
            if found is None:
                if header is not None:
                    body.append(line)
                    if header.format is Format.SPIRV and '"' in line:
                        in_string = spirv.ends_in_string(line, in_string)
                self._line = number
                continue
            self._on_read(size)
            if header is not None:
                self._line = start
                yield _Section(header, start, body, False)
            header, start, body, size = found, number, [], 0
            self._line = number
        self._on_read(size)
        if header is not None:
            yield _Section(header, start, body, True)

    def _lines(self) -> Iterator[str]:
        try:
            stream = io.BufferedReader(_Borrowed(self._stream))
            encoding = json.detect_encoding(stream.peek(4)[:4])
            with io.TextIOWrapper(stream, encoding, "backslashreplace") as text:
                while line := text.readline(MAX_FILE_BYTES + 1):
                    self._ends_mid_line = line[-1] != "\n" and not _may_end_a_log(line)
                    yield line
        except OSError as error:
            raise InputError(f"cannot read it: {error.strerror}") from None


def _may_end_a_log(line: str) -> bool:
    """An editor may have dropped the last line break."""
    return line.rstrip().endswith(("***", "}", ")", "OpFunctionEnd"))


class _Borrowed(io.RawIOBase):
    """Closing this leaves the stream open."""

    def __init__(self, stream: BinaryIO) -> None:
        self._stream = stream

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: memoryview) -> int:  # type: ignore[override]
        data = self._stream.read(len(buffer))
        buffer[: len(data)] = data
        return len(data)
