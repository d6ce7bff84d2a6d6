"""Runs a user's command on one input, under limits, and leaves nothing of it running.

The command gets a session of its own, and files for its streams. The caller polls its time, its memory and the size of
its output, and at the end kills its whole process group. A full disk is reported as our failure, not as the command's.
"""

from __future__ import annotations

import errno
import math
import os
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from typing import BinaryIO, NamedTuple

from declsched.support import processes, workers
from declsched.support.descendants import kill_descendants, mebibytes_under
from declsched.support.errors import InputError
from declsched.support.files import no_temporary_files
from declsched.support.limits import MAX_FILE_BYTES
from declsched.support.processes import Stop
from declsched.support.signals import HARMLESS_THREAD

IN, OUT = "{in}", "{out}"
_KEPT_ERRORS = 2**16  # bytes from each end of standard error
_LONGEST_LINE = 300


class CannotStart(InputError):
    """The command's program is absent, or is no program."""


class Ran(NamedTuple):
    status: int  # the exit status, or the negated number of the signal that ended it
    stopped: Stop | None  # the limit that we stopped it at; too much output counts as memory
    output: bytes  # empty if it wrote none
    errors: str  # its standard error, with the temporary folder taken out of file names
    seconds: float

    @property
    def ok(self) -> bool:
        return self.status == 0 and self.stopped is None

    @property
    def ending(self) -> str:
        """What went wrong, as the rest of a sentence that begins with "the command"."""
        if self.stopped:
            limit = "time limit" if self.stopped is Stop.TIMEOUT else "limit of its memory or its output"
            return f"was stopped at the {limit}"
        how = f"exit status {self.status}" if self.status >= 0 else f"signal {-self.status}"
        last_words = [line[-_LONGEST_LINE:] for line in self.errors.strip().splitlines()[-1:]]
        return ": ".join([f"ended with {how}", *last_words])


def split(command: str, must_exist: bool = True) -> tuple[str, ...]:
    """Into words, as a shell would. On a cluster, the program need not exist on this machine."""
    try:
        words = tuple(shlex.split(command))
    except ValueError as error:
        raise InputError(f"the command '{command}' cannot be read: {str(error).lower()}") from None
    if not words or (must_exist and not shutil.which(words[0])):
        raise CannotStart(f"the command '{command}' names no program that can be run")
    return words


def run(
    words: Sequence[str],
    data: bytes,
    seconds: float | None = None,
    mebibytes: float | None = None,
    suffixes: tuple[str, str] = ("", ""),
    kept_errors: int = _KEPT_ERRORS,
) -> Ran:
    """`{in}` and `{out}` in a word become files that end in `suffixes`. Without them, standard input and output serve."""
    try:
        return _run(words, data, seconds or math.inf, mebibytes or math.inf, suffixes, kept_errors)
    except OSError as error:
        raise no_temporary_files(error) from None


def run_supervised(
    words: Sequence[str], data: bytes, seconds: float, mebibytes: float, suffixes: tuple[str, str]
) -> Ran:
    """As `run`, for a caller that is no supervisor itself: the command ends even if the caller is killed."""
    on_data = partial(run, words, seconds=seconds, mebibytes=mebibytes, suffixes=suffixes)
    return processes.in_supervisor(on_data, data)


def _run(
    words: Sequence[str],
    data: bytes,
    seconds: float,
    mebibytes: float,
    suffixes: tuple[str, str],
    kept_errors: int,
) -> Ran:
    has_in, has_out = (any(mark in word for word in words) for mark in (IN, OUT))
    # Files, not pipes: a process that the command left behind would hold a pipe open.
    with ExitStack() as stack:
        with workers.starting:
            folder = stack.enter_context(
                tempfile.TemporaryDirectory(prefix="declsched-", ignore_cleanup_errors=True)
            )
            given, made = Path(folder, f"in{suffixes[0]}"), Path(folder, f"out{suffixes[1]}")
            printed, errors = Path(folder, "stdout"), Path(folder, "stderr")
            given.write_bytes(data)
            filled = [word.replace(IN, str(given)).replace(OUT, str(made)) for word in words]
            stdin = stack.enter_context(open(os.devnull if has_in else given, "rb"))
            stdout = stack.enter_context(printed.open("wb"))
            stderr = stack.enter_context(errors.open("w+b"))
            start = time.perf_counter()
            try:
                process = subprocess.Popen(
                    filled, stdin=stdin, stdout=stdout, stderr=stderr, start_new_session=True
                )
            except (OSError, ValueError) as error:
                cause = getattr(error, "strerror", error)
                raise CannotStart(f"the command '{shlex.join(words)}' did not start: {cause}") from None
        stopped = _awaited(process, seconds, mebibytes, [made, printed, errors])
        spent, complaints = time.perf_counter() - start, _both_ends(stderr, kept_errors)
        answer = made if has_out else printed
        output = answer.read_bytes() if stopped is None and answer.is_file() else b""
        ran = Ran(process.returncode, stopped, output, complaints.replace(folder + os.sep, ""), spent)
        _check_space(ran, folder)
    return ran


def _check_space(ran: Ran, folder: str) -> None:
    """Raises an OSError if the command may have had no room to write, since what it then did is not its fault."""
    import resource

    limit, _ = resource.getrlimit(resource.RLIMIT_FSIZE)
    # The second is a shell's word for it.
    was_signalled = ran.status in (-signal.SIGXFSZ, 128 + signal.SIGXFSZ)
    if limit != resource.RLIM_INFINITY and (was_signalled or len(ran.output) >= limit):
        raise OSError(errno.EFBIG, os.strerror(errno.EFBIG))
    for number in (errno.ENOSPC, errno.EDQUOT):
        if ran.status and os.strerror(number) in ran.errors:  # it may have removed what it wrote
            raise OSError(number, os.strerror(number))
    if ran.stopped is None:  # an endless writer fills any disk, and that is its fault
        with workers.starting:
            Path(folder, "probe").write_bytes(b"\0")


def _awaited(
    process: subprocess.Popen[bytes], seconds: float, mebibytes: float, files: list[Path]
) -> Stop | None:
    # Popen.wait with a timeout sleeps between looks, which would double the time of a quick command.
    waiter = threading.Thread(target=process.wait, name=HARMLESS_THREAD, daemon=True)
    deadline = time.monotonic() + seconds
    try:
        _restrain(process.pid, seconds)
        waiter.start()
        while True:
            waiter.join(processes.POLL_SECONDS)
            if any(file.is_file() and file.stat().st_size > MAX_FILE_BYTES for file in files):
                return Stop.MEMORY
            if process.returncode is not None:
                return None
            if time.monotonic() > deadline:
                return Stop.TIMEOUT
            if mebibytes < math.inf and mebibytes_under(process.pid) > mebibytes:
                return Stop.MEMORY
    finally:
        if process.returncode is None:
            kill_descendants(process.pid)
            process.kill()
        with suppress(OSError, AttributeError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def _restrain(pid: int, seconds: float) -> None:
    """A crash leaves no core file, and an endless loop ends even if this process is killed first."""
    if sys.platform == "linux":
        import resource

        with suppress(OSError, ValueError, OverflowError):
            resource.prlimit(pid, resource.RLIMIT_CORE, (0, 0))
            most = math.ceil((seconds + 1) * (os.cpu_count() or 1))
            resource.prlimit(pid, resource.RLIMIT_CPU, (most, most))


def _both_ends(file: BinaryIO, kept: int) -> str:
    size = file.seek(0, os.SEEK_END)
    file.seek(0)
    head = file.read(min(kept, size))
    file.seek(max(size - kept, len(head)))
    gap = b"\n...\n" if size > 2 * kept else b""
    return (head + gap + file.read(min(kept, size))).decode(errors="replace")
