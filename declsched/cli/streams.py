"""Files and standard streams."""

from __future__ import annotations

import contextlib
import os
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from typing import TextIO

from declsched.report.terminal import Terminal
from declsched.support.files import write_file
from declsched.support.signals import HARMLESS_THREAD

STANDARD = "-"


def write_bytes(path: str, data: bytes) -> None:
    if path == STANDARD:
        _write_stream(sys.stdout, data)
    else:
        write_file(path, data)


def _write_stream(stream: TextIO, data: bytes) -> None:
    stream.flush()
    stream.buffer.write(data)
    stream.buffer.flush()


def terminal_for(stream: TextIO) -> Terminal:
    return Terminal(
        coloured=stream.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    )


def say(stream: TextIO, lines: Iterable[str]) -> None:
    text = "".join(f"{line}\n" for line in lines)
    _write_stream(stream, text.encode(stream.encoding or "utf-8", "backslashreplace"))


def complain(message: str) -> None:
    say(sys.stderr, [terminal_for(sys.stderr).error(message)])


@contextlib.contextmanager
def progress(description: str, total: int) -> Iterator[Callable[..., None]]:
    """A bar on a terminal, which vanishes when the work is done. Yields a function of the steps done and those newly found."""
    if not sys.stderr.isatty():
        yield lambda count, more=0: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, SpinnerColumn, TimeElapsedColumn

    columns = SpinnerColumn(), description, BarColumn(), MofNCompleteColumn(), TimeElapsedColumn()
    earlier = set(threading.enumerate())
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        for painter in set(threading.enumerate()) - earlier:
            painter.name = HARMLESS_THREAD
        task = bar.add_task(description, total=total)
        yield lambda count, more=0: bar.update(task, advance=count, total=(bar.tasks[0].total or 0) + more)
