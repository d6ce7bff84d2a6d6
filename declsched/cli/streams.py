"""Files and standard streams."""

from __future__ import annotations

import contextlib
import os
import stat
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import TextIO

from declsched.errors import InputError
from declsched.limits import MAX_FILE_BYTES
from declsched.report.terminal import Terminal

STANDARD = "-"


def read_bytes(path: str) -> bytes:
    try:
        if path == STANDARD:
            data = sys.stdin.buffer.read(MAX_FILE_BYTES + 1)
        else:
            with open(path, "rb") as file:
                is_too_large = os.fstat(file.fileno()).st_size > MAX_FILE_BYTES
                data = b"" if is_too_large else file.read(MAX_FILE_BYTES + 1)
            if is_too_large:
                raise _too_large()
    except OSError as error:
        raise InputError(f"cannot read it: {error.strerror}") from None
    if len(data) > MAX_FILE_BYTES:
        raise _too_large()
    return data


def _too_large() -> InputError:
    return InputError(f"the file is larger than the limit of {MAX_FILE_BYTES // 2**20} MiB")


def write_bytes(path: str, data: bytes) -> None:
    """Replaces a file whole or not at all."""
    try:
        if path == STANDARD:
            _write_stream(sys.stdout, data)
        elif os.path.exists(path) and not os.path.isfile(path):
            Path(path).write_bytes(data)  # a device or a pipe must not be replaced
        else:
            _replace(Path(path).resolve(), data)
    except OSError as error:
        raise InputError(f"cannot write it: {error.strerror}") from None


def _replace(target: Path, data: bytes) -> None:
    mask = os.umask(0)
    os.umask(mask)
    mode = stat.S_IMODE(target.stat().st_mode) if target.exists() else 0o666 & ~mask
    descriptor, temporary = tempfile.mkstemp(prefix=".declsched-", dir=target.parent)
    try:
        with open(descriptor, "wb") as file:
            file.write(data)
            file.flush()
            os.fsync(descriptor)
        os.chmod(temporary, mode)
        os.replace(temporary, target)
    except BaseException:
        os.unlink(temporary)
        raise


def _write_stream(stream: TextIO, data: bytes) -> None:
    try:
        stream.flush()
        stream.buffer.write(data)
        stream.buffer.flush()
    except BrokenPipeError:
        # The reader has seen enough, as `head` has. The exit status still tells the verdict.
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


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
def progress(description: str, total: int) -> Iterator[Callable[[int], None]]:
    """A bar on a terminal, which vanishes when the work is done. Yields the function that advances it."""
    if not sys.stderr.isatty():
        yield lambda count: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, SpinnerColumn, TimeElapsedColumn

    columns = SpinnerColumn(), description, BarColumn(), MofNCompleteColumn(), TimeElapsedColumn()
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(description, total=total)
        yield lambda count: bar.advance(task, count)
