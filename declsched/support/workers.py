"""A worker process, and the caller's end of its pipe. `processes.py` says when each kind is used.

A worker does one piece of work at a time, and sends each result as it comes. It lives as long as its pipe: a thread
waits for the next order, and when the caller's end closes, for whatever reason, it kills the worker's descendants,
removes the worker's temporary files and exits.
"""

from __future__ import annotations

import atexit
import math
import os
import pickle
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
import traceback
import warnings
from collections.abc import Callable, Iterable
from contextlib import suppress
from enum import Enum, auto
from multiprocessing.connection import Connection, Pipe
from queue import SimpleQueue
from typing import Any, NamedTuple, NoReturn, TypeVar
from weakref import WeakSet

from declsched.support.descendants import kill_descendants
from declsched.support.errors import DeclschedError, InternalError
from declsched.support.files import no_temporary_files
from declsched.support.signals import HARMLESS_THREAD, terminating_signals

_Argument = TypeVar("_Argument")
_Result = TypeVar("_Result")
Work = Callable[[_Argument], Iterable[_Result]]  # yields ever better results, of which the last counts

_MEBIBYTE = 2**20
_BYTES_IN_MAXRSS = 1 if sys.platform == "darwin" else 1024

# Held to start a command or to make a temporary file. A worker that leaves takes it for good, so none comes after.
starting = threading.RLock()
_scratch_folder: str | None = None


class _Said(Enum):
    STARTED = auto()
    RESULT = auto()
    DONE = auto()
    FAILED = auto()


class _Surroundings(NamedTuple):
    """What gives paths and the names of programs their meaning."""

    folder: str
    environment: dict[str, str]

    def enter(self) -> None:
        os.chdir(self.folder)
        os.environ.clear()
        os.environ.update(self.environment)


class Exhausted(InternalError):
    """The work raised MemoryError."""


class Worker:
    """The caller's end of a process that does one piece of work at a time, and ends when its pipe closes."""

    def __init__(self) -> None:
        self.pipe, self._theirs = Pipe()
        self.result: Any = None
        self.overdue_at = self._seconds = math.inf
        self._gathered: list[Any] | None = None
        _our_ends.add(self.pipe)

    def assign(
        self,
        work: Work[Any, Any] | None,
        argument: object,
        seconds: float = math.inf,
        gathered: list[Any] | None = None,
    ) -> None:
        """None stands for the work that the process was forked with.

        With `gathered`, every result counts: each is added to that list, and has the `seconds` to itself.
        """
        self._gathered = gathered
        self.result, self.overdue_at, self._seconds = None, math.inf, seconds
        with suppress(OSError):  # if it has died, the next look says so
            self.pipe.send((work, argument, self._surroundings()))

    def _surroundings(self) -> _Surroundings | None:
        return None

    def is_done(self) -> bool:
        """Takes in what the worker has said, and raises what it raised."""
        while self.pipe.poll():
            try:
                said, content = self.pipe.recv()
            except (EOFError, OSError):
                raise InternalError("a worker process died, perhaps for lack of memory") from None
            if said is _Said.STARTED:  # so that starting up is not charged to the work
                self.overdue_at = time.monotonic() + self._seconds
            elif said is _Said.RESULT and self._gathered is not None:
                self._gathered.append(content)
                self.overdue_at = time.monotonic() + self._seconds
            elif said is _Said.RESULT:
                self.result = content
            elif said is _Said.FAILED:
                raise content
            else:
                return True
        return False

    def finish(self) -> Any:
        while not (self.pipe.poll(None) and self.is_done()):
            pass
        return self.result

    def release(self) -> None:
        self.kill()

    def kill(self) -> None:
        raise NotImplementedError


class ForkedWorker(Worker):
    def __init__(self, work: Work[Any, Any]) -> None:
        super().__init__()
        self.mebibytes = 0.0  # its peak, once it has been killed
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):  # of harmless threads
            self.pid = os.fork()
        if self.pid == 0:
            serve(self._theirs, work)
        self._theirs.close()

    def kill(self) -> None:
        if not self.pipe.closed:
            with suppress(ProcessLookupError, ChildProcessError):  # a host may reap every child itself
                os.kill(self.pid, signal.SIGKILL)
                self.mebibytes = os.wait4(self.pid, 0)[2].ru_maxrss * _BYTES_IN_MAXRSS / _MEBIBYTE
            self.pipe.close()


class FreshWorker(Worker):
    def __init__(self, crew: _Crew) -> None:
        super().__init__()
        self._crew, handle, kind = crew, self._theirs.fileno(), type(self._theirs)
        # It gets this process's path, to find the same declsched.
        script = (
            f"import sys; sys.path[:] = {list(map(str, sys.path))!r}; from {__name__} import serve; "
            f"from {kind.__module__} import {kind.__name__} as Pipe; serve(Pipe({handle}))"
        )
        if sys.platform == "win32":
            os.set_handle_inheritable(handle, True)
            handover = {"startupinfo": subprocess.STARTUPINFO(lpAttributeList={"handle_list": [handle]})}
        else:  # in a session of its own, Ctrl-C does not reach it
            handover: dict[str, Any] = {"pass_fds": [handle], "start_new_session": True}
        with self._theirs:
            self.process = subprocess.Popen(
                [sys.executable, "-c", script],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                **handover,
            )

    def _surroundings(self) -> _Surroundings | None:
        """It is kept between calls, and the caller may have changed them since it started."""
        try:
            return _Surroundings(os.getcwd(), dict(os.environ))
        except FileNotFoundError:  # the caller's folder has been removed, so only whole paths mean anything
            return _Surroundings(os.sep, dict(os.environ))

    def release(self) -> None:
        self.result = self._gathered = None
        self._crew.idle.append(self)

    def end(self) -> None:
        """Any thread may call this. The pipe stays open, for the one that waits on it."""
        if self.process.poll() is None:
            try:
                kill_descendants(self.process.pid)
            finally:
                self.process.kill()
            self.process.wait()

    def kill(self) -> None:
        self.end()
        self.pipe.close()
        self._crew.hired.discard(self)


class _Crew:
    """New interpreters, kept between calls because each takes a third of a second to load the solvers."""

    def __init__(self) -> None:
        self.idle, self.hired = list[FreshWorker](), set[FreshWorker]()

    def hire(self) -> FreshWorker:
        with suppress(IndexError):
            while (worker := self.idle.pop()).process.poll() is not None:
                worker.kill()
            return worker
        self.hired.add(worker := FreshWorker(self))
        return worker

    def dismiss(self) -> None:
        for worker in list(self.hired):
            worker.end()

    def disown(self) -> None:
        for worker in self.hired:
            worker.process.returncode = 0  # or it would be waited for, and warned about
        self.idle.clear()
        self.hired.clear()


spares, supervisors = _Crew(), _Crew()
_our_ends: WeakSet[Any] = WeakSet()


def _forget_workers() -> None:
    """After any fork, the host's too: the workers are the parent's, and have to notice when it has gone."""
    global _scratch_folder
    _scratch_folder = None
    for pipe in list(_our_ends):
        pipe.close()
    spares.disown()
    supervisors.disown()


atexit.register(spares.dismiss)
atexit.register(supervisors.dismiss)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_workers)


def serve(pipe: Connection, inherited: Work[Any, Any] | None = None) -> NoReturn:
    """The whole life of a worker."""
    try:
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # the caller decides what Ctrl-C means
        signal.set_wakeup_fd(-1)  # the caller's
        for number in terminating_signals():
            signal.signal(number, lambda *_: _leave())
        orders = SimpleQueue[bytes]()
        threading.Thread(target=_listen, args=(pipe, orders), name=HARMLESS_THREAD, daemon=True).start()
        while True:
            pipe.send(_carried_out(orders.get(), pipe, inherited))
    finally:
        _leave()


def _listen(pipe: Connection, orders: SimpleQueue[bytes]) -> NoReturn:
    try:
        while True:
            orders.put(pipe.recv_bytes())
    finally:
        _leave()


def _leave() -> NoReturn:
    try:
        starting.acquire()
        kill_descendants(os.getpid())
        if _scratch_folder is not None:
            shutil.rmtree(_scratch_folder, ignore_errors=True)
    finally:
        os._exit(1)


def _carried_out(order: bytes, pipe: Connection, inherited: Work[Any, Any] | None) -> tuple[_Said, object]:
    try:
        work, argument, surroundings = pickle.loads(order)
        if surroundings is not None:
            surroundings.enter()
        pipe.send((_Said.STARTED, None))
        for result in (work or inherited)(argument):  # type: ignore[misc]
            pipe.send((_Said.RESULT, result))
    except DeclschedError as error:
        return _Said.FAILED, error
    except MemoryError:
        return _Said.FAILED, Exhausted("the machine had no more memory")
    except Exception as error:
        fault = InternalError(f"{type(error).__name__}: {error}")
        fault.add_note(traceback.format_exc())
        return _Said.FAILED, fault
    return _Said.DONE, None


def use_scratch_folder(folder: str) -> None:
    """In a worker: makes the folder for its temporary files, which work that is killed cannot remove itself."""
    global _scratch_folder
    with starting:
        tempfile.tempdir = _scratch_folder = folder
        try:
            os.mkdir(folder, 0o700)
        except OSError as error:
            raise no_temporary_files(error) from None
