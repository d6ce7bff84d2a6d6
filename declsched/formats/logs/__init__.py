"""The logs in which a compiler prints its IR pass by pass.

A log is read as a stream, and only two dumps are held at a time. sections.py cuts it at its banners. A reader for each
compiler then accounts for every section: as a step between two dumps of one module, as a run that changed nothing, or
as a gap. Only the passes on machine code are left out.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import BinaryIO

from declsched.formats import Format
from declsched.formats.logs import llvm, spirv
from declsched.formats.logs.records import (
    CUT_OFF,
    BannerKind,
    Dump,
    DumpedRun,
    Gap,
    LogEvent,
    Section,
    cut_off,
)
from declsched.formats.logs.sections import LogText, has_banner, sections_of
from declsched.support.errors import InputError

__all__ = ["Dump", "DumpedRun", "PassLog", "is_pass_log"]

_HOW = (
    "make one with `opt -print-changed -print-module-scope`, "
    "`clang -mllvm -print-changed -mllvm -print-module-scope` or `spirv-opt --print-all`"
)
_BANNER_STARTS = ("*** IR ", "; *** IR ", "; IR before pass ", "; IR after last pass")


class PassLog:
    """The names of the passes grow as the events are taken, in the order of their first runs."""

    def __init__(self, stream: BinaryIO, on_read: Callable[[int], None] = lambda size: None) -> None:
        self._text = LogText(stream, on_read)
        self.passes: dict[str, None] = {}
        self.machine_passes: dict[str, None] = {}

    def events(self) -> Iterator[LogEvent]:
        readers: dict[Format, llvm.LlvmLog | spirv.SpirvLog]
        readers = {Format.LLVM: llvm.LlvmLog(), Format.SPIRV: spirv.SpirvLog()}
        is_cut = False
        for section in sections_of(self._text.blocks()):
            banner = section.banner
            if banner is None:
                yield from spirv.gaps_in_messages(section)
                continue
            if banner.kind is BannerKind.MACHINE_CODE:
                self.machine_passes[banner.name] = None
            elif banner.name and banner.kind is not BannerKind.IGNORED:
                self.passes[banner.name] = None
            for event in readers[banner.format].take(banner, section):
                is_cut |= section.following is None and isinstance(event, Gap) and event.rule == CUT_OFF
                yield event
        self._refuse_other_text(section)
        for reader in readers.values():
            for gap in reader.finish():
                is_cut |= gap.rule == CUT_OFF
                yield gap
        if not is_cut and (self._text.is_truncated or _ends_in_banner(section)):
            yield cut_off(None, section.line)

    def _refuse_other_text(self, last: Section) -> None:
        if last.banner is None and self._text.is_binary:
            raise InputError(
                "this is not a pass log, but binary data; if it is compressed, unpack it or use gzip", 1
            )
        if last.banner is None:
            raise InputError(f"this is not a pass log; {_HOW}", 1)
        if self.machine_passes and not self.passes:
            cause = (
                "this log holds only passes on machine code, as llc prints them; `compare --llc` judges those"
            )
            raise InputError(cause, 1)


def is_pass_log(stream: BinaryIO) -> bool:
    return has_banner(LogText(stream, lambda size: None))


def _ends_in_banner(last: Section) -> bool:
    tail = last.body[last.body.rfind("\n") + 1 :]
    return bool(tail) and any(start.startswith(tail) for start in _BANNER_STARTS)
