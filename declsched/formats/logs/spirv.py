"""The log of `spirv-opt --print-all`.

Each pass has a banner and a dump before it, and a last dump closes the pipeline. An empty line ends each dump, and
messages may follow it. A module has no name, so a pipeline that broke off is told from the next by `_is_another_run`.
"""

from __future__ import annotations

import re
from collections.abc import Iterator

from declsched.formats import Format
from declsched.formats.logs.records import (
    LOG_GAP,
    Banner,
    BannerKind,
    Dump,
    DumpedRun,
    Gap,
    LogEvent,
    Section,
    cut_off,
    lost_banner,
)

_BANNER = re.compile(r"; IR (?:before pass (\S+)|after last pass)$")
_FIRST_INSTRUCTION = re.compile(r"^[ \t]*+(?:%\S+ = )?Op[A-Z]", re.MULTILINE)
# Up to an empty line, or to a string that is not closed.
_INSTRUCTIONS = re.compile(r'(?:[^"\n]++|"(?:[^"\\]++|\\.|(?!))*+"|\n(?![ \t]*+\n)|(?!))*+', re.DOTALL)
_END_OF_FUNCTION = re.compile(r"OpFunctionEnd[ \t]*$", re.MULTILINE)
_IDS = re.compile(r'"(?:[^"\\]++|\\.|(?!))*+"|;[^\n]*|(%\w+)( = )?', re.DOTALL)
_ENTRY_POINT = re.compile(r'^[ \t]*+OpEntryPoint (\w+) \S+ ("[^"\n]*")', re.MULTILINE)
_NAME = re.compile(r'(?:OpName \S+|OpString) ("[^"\n]*")')
_ERROR = re.compile(r"^error: ", re.MULTILINE)


def banner_in(line: str) -> tuple[str, Banner] | None:
    """The banner that ends the line, with the text ahead of it."""
    found = _BANNER.search(line)
    if found is None:
        return None
    kind = BannerKind.BEFORE if found[1] else BannerKind.AFTER
    return line[: found.start()], Banner(Format.SPIRV, kind, found[1] or "")


def ends_in_string(text: str, begins_in_string: bool) -> bool:
    if begins_in_string:
        text = f'OpString "{text}'
    return '"' in text and text.startswith('"', _span_of_dump(text)[1])


def gaps_in_messages(section: Section, start: int = 0) -> Iterator[Gap]:
    """Instructions among the messages ahead of a banner are what is left of a dump."""
    if section.following is None or section.following.format is not Format.SPIRV:
        return
    if stray := _END_OF_FUNCTION.search(section.body, start):
        yield lost_banner(section.line + 1 + section.body.count("\n", 0, stray.start()))


class SpirvLog:
    def __init__(self) -> None:
        self._running: tuple[Banner, Dump] | None = None  # the pass whose result is to come, and its input
        self._first_pass = ""  # of this pipeline
        self._has_failed = False  # spirv-opt has printed an error since that input

    def take(self, banner: Banner, section: Section) -> Iterator[LogEvent]:
        body = section.body
        start, end = _span_of_dump(body)
        text = "\n" * body.count("\n", 0, start) + body[start:end].rstrip() + "\n"
        has_empty_line = body.startswith("\n", end)
        if not has_empty_line and not _stands_alone(text):
            yield cut_off(self._running[0] if self._running else banner, section.line)
            self._running = None
            return
        # The log does not give the version. No rule that only SPIR-V 1.6 has is applied on a guess.
        version = "1.3" if " BufferBlock" in text else "1.5"
        dump = Dump(Format.SPIRV, section.line, f"; Version: {version}\n{text}")
        if banner.kind is BannerKind.BEFORE and self._is_another_run(banner, dump):
            yield from self.finish()
        if self._running is not None:
            running, before = self._running
            yield DumpedRun(running.name, before, dump)
            if not has_empty_line and _functions_in(dump) < _functions_in(before):
                yield cut_off(running, section.line)
        elif banner.kind is BannerKind.AFTER:
            yield Gap(LOG_GAP, "the log has no dump from before its last pass", section.line)
        else:
            self._first_pass = banner.name
        self._running = (banner, dump) if banner.kind is BannerKind.BEFORE else None
        self._has_failed = _ERROR.search(body, end) is not None
        for gap in gaps_in_messages(section, end):
            self._running = None
            yield gap

    def _is_another_run(self, banner: Banner, dump: Dump) -> bool:
        """spirv-opt stops at an error. After a silent crash, the next run has its own entry points or names."""
        if self._running is None:
            return False
        before = self._running[1].text
        if self._has_failed or set(_ENTRY_POINT.findall(before)) != set(_ENTRY_POINT.findall(dump.text)):
            return True
        return banner.name == self._first_pass and not set(_NAME.findall(dump.text)) <= set(
            _NAME.findall(before)
        )

    def finish(self) -> Iterator[Gap]:
        if self._running is not None:
            banner, dump = self._running
            self._running = None
            yield cut_off(banner, dump.line)


def _span_of_dump(body: str) -> tuple[int, int]:
    first = _FIRST_INSTRUCTION.search(body)
    if first is None:
        return len(body), len(body)
    instructions = _INSTRUCTIONS.match(body, first.start())
    assert instructions is not None, "it matches no text too"
    return instructions.span()


def _stands_alone(text: str) -> bool:
    """A shell's $(...) drops the empty line. The dump may be whole if it ends a function and lacks no id."""
    if not text.endswith("OpFunctionEnd\n"):
        return False
    mentioned, defined = set(), set()
    for found in _IDS.finditer(text):
        if found[1]:
            mentioned.add(found[1])
        if found[2]:
            defined.add(found[1])
    return mentioned <= defined


def _functions_in(dump: Dump) -> int:
    return len(_END_OF_FUNCTION.findall(dump.text))
