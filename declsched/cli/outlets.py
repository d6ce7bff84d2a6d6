"""Standard output and error, made so that no writer has to expect them to fail: not ours, nor typer's or rich's."""

from __future__ import annotations

import io
import os
import select
import sys
from typing import Any, TextIO


class Outlet(io.RawIOBase):
    """It notes its first failure, and drops all that is written after it."""

    def __init__(self, name: str, stream: TextIO | None) -> None:
        self.name = name
        self.failure: str | None = None
        self._target: Any = stream and getattr(stream.buffer, "raw", stream.buffer)

    def writable(self) -> bool:
        return True

    def isatty(self) -> bool:
        return self._target is not None and self._target.isatty()

    def fileno(self) -> int:
        return int(self._target.fileno()) if self._target else super().fileno()

    def write(self, data: Any) -> int:
        if self._target is None:
            self.failure = "it is closed"
        try:
            while self.failure is None:
                if (count := self._target.write(data)) is not None:
                    return int(count)
                select.select([], [self._target], [])  # another program made it non-blocking
        except BrokenPipeError:
            pass  # The reader has seen enough, as `head` has. The exit status still tells the verdict.
        except OSError as error:
            self.failure = error.strerror
        return len(data)


def install() -> list[Outlet]:
    for _ in range([sys.stdin, sys.stdout, sys.stderr].count(None)):
        os.open(os.devnull, os.O_RDONLY)  # or the next file to be opened would become the closed stream
    outlets = []
    for name in ("stdout", "stderr"):
        stream = getattr(sys, name)
        outlets.append(Outlet(f"<{name}>", stream))
        encoding = stream.encoding if stream else "utf-8"
        buffer = io.BufferedWriter(outlets[-1])
        setattr(sys, name, io.TextIOWrapper(buffer, encoding, "backslashreplace", line_buffering=True))
    return outlets
