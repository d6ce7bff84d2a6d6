"""The log of `spirv-opt --print-all`."""

from __future__ import annotations

import re
from collections.abc import Sequence

from declsched.formats import Format
from declsched.formats.logs.headers import Header, Kind

_HEADER = re.compile(r"; IR (?:before pass (\S+)|after last pass)\s*")
_ESCAPE = re.compile(r"\\.", re.DOTALL)


def header(line: str) -> Header | None:
    found = _HEADER.fullmatch(line)
    if found is None:
        return None
    return (
        Header(Format.SPIRV, Kind.ANNOUNCING, found[1]) if found[1] else Header(Format.SPIRV, Kind.BASELINE)
    )


def ends_in_string(line: str, begins_in_string: bool) -> bool:
    if not begins_in_string and not line.lstrip().startswith(("Op", "%")):
        return False  # a message, which need not pair its quotes
    return begins_in_string != (_ESCAPE.sub("", line).count('"') % 2 == 1)


def _end(body: Sequence[str]) -> int | None:
    """An empty line ends each dump. Messages may follow it."""
    in_string = False
    for number, line in enumerate(body):
        if '"' in line:
            in_string = ends_in_string(line, in_string)
        elif not in_string and line.isspace():
            return number
    return None


def is_whole(body: Sequence[str]) -> bool:
    return _end(body) is not None


def module_in(body: Sequence[str]) -> str:
    """The log does not give the version. No rule that only SPIR-V 1.6 has is applied on a guess."""
    text = "".join(body[: _end(body)])
    return f"; Version: {'1.3' if ' BufferBlock' in text else '1.5'}\n{text}"
