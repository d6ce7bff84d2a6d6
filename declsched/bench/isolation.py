"""Runs a job in a process of its own, under limits of time and memory.

A caller may have threads, and may be a Dask worker, so it cannot fork. It talks to a warden instead: a plain
process that has the solvers loaded, forks once for each job, and ends when its caller's pipe closes.
"""

from __future__ import annotations

import contextlib
import os
import pickle
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from importlib import import_module
from multiprocessing.connection import Connection, Pipe, wait
from typing import Any, NamedTuple, NoReturn

import psutil

from declsched.bench.rows import Verdict
from declsched.support.errors import InternalError

_POLL_SECONDS = 0.05
_MEBIBYTE = 2**20
_BYTES_IN_MAXRSS = 1 if sys.platform == "darwin" else 1024


class Job(NamedTuple):
    work: Callable[[Any], Iterator[Any]]  # yields ever better results
    argument: bytes  # pickled, so that only the job's own process pays for it
    seconds: float
    mebibytes: int
    imports: tuple[str, ...] = ()  # loaded before the clock starts


class Ending(NamedTuple):
    result: Any  # the last one, or None
    failure: Verdict | None
    cause: str | None
    seconds: float
    mebibytes: float


class _Warden:
    def __init__(self) -> None:
        self.pipe, theirs = Pipe()
        # It gets this process's path, to find the same declsched. In its own session, Ctrl-C does not reach it.
        script = (
            f"import sys; sys.path[:] = {sys.path!r}; from {__name__} import serve; serve({theirs.fileno()})"
        )
        self.process = subprocess.Popen(
            [sys.executable, "-c", script],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            pass_fds=[theirs.fileno()],
            start_new_session=True,
        )
        theirs.close()


_idle: list[_Warden] = []
_hired: list[_Warden] = []


def isolated(job: Job) -> Ending:
    try:
        warden = _idle.pop()
    except IndexError:
        _hired.append(warden := _Warden())
    try:
        warden.pipe.send(job)
        ending: Ending = warden.pipe.recv()
    except (EOFError, OSError):
        raise InternalError("the process that watches over the runs has died") from None
    _idle.append(warden)
    return ending


def dismiss_wardens() -> None:
    """Also ends the jobs that are running."""
    _idle.clear()
    while _hired:
        warden = _hired.pop()
        warden.process.terminate()
        warden.process.wait()


def serve(descriptor: int) -> NoReturn:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())  # so that the job's process is killed on the way out
    caller = Connection(descriptor)
    with contextlib.suppress(EOFError, ConnectionError, SystemExit):
        while True:
            job = caller.recv()
            for name in job.imports:
                import_module(name)
            caller.send(_watched(job, caller))
    os._exit(0)


def _watched(job: Job, caller: Connection) -> Ending:
    ours, theirs = Pipe(duplex=False)
    if (child := os.fork()) == 0:
        caller.close()
        _work(job, theirs)
    theirs.close()
    start, peak = time.monotonic(), 0.0
    result = failure = cause = None
    try:
        while failure is None and peak <= job.mebibytes:
            ready = wait([ours, caller], _POLL_SECONDS)
            if caller in ready:
                raise EOFError  # it has gone, as it sends nothing while it waits
            if ours in ready:
                kind, content = _message(ours)
                if kind == "done":
                    break
                result, failure, cause = (
                    (content, None, None) if kind == "result" else (result, kind, content)
                )
            elif time.monotonic() - start > job.seconds:
                failure, cause = Verdict.TIMEOUT, "it was stopped at the time limit"
            else:
                peak = max(peak, _mebibytes(child))
    finally:
        for kill in (os.killpg, os.kill):  # the group has whatever a command started, but may not exist yet
            with contextlib.suppress(OSError):
                kill(child, signal.SIGKILL)
        usage = os.wait4(child, 0)[2]
        ours.close()
    peak = max(peak, usage.ru_maxrss * _BYTES_IN_MAXRSS / _MEBIBYTE)
    if peak > job.mebibytes:
        failure, cause = Verdict.MEMORY, f"it took more than {job.mebibytes:,} MiB"
    return Ending(result, failure, cause, time.monotonic() - start, peak)


def _message(pipe: Connection) -> tuple[Any, Any]:
    try:
        message: tuple[Any, Any] = pipe.recv()
    except (EOFError, OSError):
        return Verdict.CRASH, "its process died"
    return message


def _mebibytes(root: int) -> float:
    total = 0
    with contextlib.suppress(psutil.Error):
        process = psutil.Process(root)
        for each in (process, *process.children(recursive=True)):
            total += each.memory_info().rss
    return total / _MEBIBYTE


def _work(job: Job, pipe: Connection) -> NoReturn:
    try:
        os.setpgid(0, 0)
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        for result in job.work(pickle.loads(job.argument)):
            pipe.send(("result", result))
        pipe.send(("done", None))
    except MemoryError:
        pipe.send((Verdict.MEMORY, "the machine had no more memory"))
    except Exception as error:
        pipe.send((Verdict.CRASH, f"{type(error).__name__}: {error}"))
    finally:
        os._exit(0)
