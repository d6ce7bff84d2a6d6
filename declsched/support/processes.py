"""Runs our own code in other processes: to use more cores, and to keep limits of time and memory.

clingo cannot be interrupted while it grounds, so only a process that can be killed makes a time limit hard.
Threads would not make it faster either, as they share one table of symbols.

A worker is forked where that is safe, which saves the imports and the copy of the input. It is not safe beside
other threads, since a lock that one of them holds would stay locked in the child for ever. There the worker is a new
interpreter, which is kept for the next call. `multiprocessing` cannot start either kind for a library: it refuses
inside its own pools, and its new interpreters run the caller's main script again.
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
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from enum import Enum, StrEnum, auto
from functools import partial
from importlib import import_module
from multiprocessing.connection import Connection, Pipe, wait
from queue import SimpleQueue
from typing import Any, NamedTuple, NoReturn, TypeVar
from weakref import WeakSet

from declsched.support.errors import DeclschedError, InternalError

_Argument = TypeVar("_Argument")
_Result = TypeVar("_Result")
Work = Callable[[_Argument], Iterable[_Result]]  # yields ever better results, of which the last counts

HARMLESS_THREAD = "declsched-harmless"  # the name of a thread that holds no lock which a worker needs
POLL_SECONDS = 0.05
_GRACE_SECONDS = 0.5  # for the work to notice its deadline and hand in what it has
_MEBIBYTE = 2**20
_BYTES_IN_MAXRSS = 1 if sys.platform == "darwin" else 1024

_has_spare_core = ContextVar("has_spare_core", default=False)


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _can_fork() -> bool:
    others = set(threading.enumerate()) - {threading.current_thread()}
    return sys.platform == "linux" and all(thread.name == HARMLESS_THREAD for thread in others)


# Many pieces of work, side by side


def spread(
    work: Work[_Argument, _Result],
    arguments: Sequence[_Argument],
    time_limit: float | None = None,
    jobs: int = 1,
) -> Generator[tuple[int, _Result | None], None, None]:
    """Each argument's index and last result, as they end. It is None if the time limit came before any."""
    has_spare_core = jobs >= 2 * len(arguments)
    if time_limit is None and min(jobs, len(arguments)) <= 1:
        for index, argument in enumerate(arguments):
            with with_cores(1 + has_spare_core):
                *_, result = work(argument)
            yield index, result
        return
    forks, queue = _can_fork(), deque(range(len(arguments)))
    seconds = math.inf if time_limit is None else time_limit + _GRACE_SECONDS
    idle, busy = list[_Worker](), dict[_Worker, int]()
    try:
        while queue or busy:
            while queue and len(busy) < max(jobs, 1):
                index = queue.popleft()
                if forks:
                    with with_cores(1 + has_spare_core):
                        worker = idle.pop() if idle else _Forked(lambda at: work(arguments[at]))
                else:
                    worker = idle.pop() if idle else _spares.hire()
                busy[worker] = index
                worker.assign(None if forks else work, index if forks else arguments[index], seconds)
            soonest = min(worker.overdue_at for worker in busy)
            wait([worker.pipe for worker in busy], min(max(soonest - time.monotonic(), 0), 1))
            for worker in list(busy):
                if worker.is_done():
                    idle.append(worker)
                elif time.monotonic() >= worker.overdue_at:
                    worker.kill()
                else:
                    continue
                yield busy.pop(worker), worker.result
    finally:
        for worker in busy:
            worker.kill()
        for worker in idle:
            worker.release()


# One large piece of work, on two cores


@contextmanager
def with_cores(count: int) -> Iterator[None]:
    token = _has_spare_core.set(count > 1)
    try:
        yield
    finally:
        _has_spare_core.reset(token)


def has_spare_core() -> bool:
    return _has_spare_core.get() and _can_fork()


def both(here: Callable[[], _Result], there: Callable[[], _Result]) -> tuple[_Result, _Result]:
    """Only for a caller that `has_spare_core`."""
    worker = _Forked(lambda _: [there()])
    try:
        worker.assign(None, None)
        return here(), worker.finish()
    finally:
        worker.kill()


# Work that may crash, hang or swell


class Job(NamedTuple):
    work: Work[Any, Any]  # a function at the top of a module, so that it can be pickled
    argument: bytes  # pickled, so that only the job's own process pays for it
    seconds: float
    mebibytes: int
    imports: tuple[str, ...] = ()  # loaded before the clock starts


class Stop(StrEnum):
    """Why a process did not end well."""

    TIMEOUT = "timeout"
    MEMORY = "out-of-memory"
    CRASH = "crash"


class JobEnding(NamedTuple):
    result: Any  # the last one, or None
    failure: Stop | None
    cause: str | None
    seconds: float
    mebibytes: float


def isolated(job: Job) -> JobEnding:
    """Runs the job in a process of its own, so that its time and memory are its own. It needs `fork`."""
    return in_supervisor(_watched, job)


def in_supervisor(function: Callable[[_Argument], _Result], argument: _Argument) -> _Result:
    """Any thread may call this. A supervisor is a new interpreter that stays, with what it has loaded and cached."""
    supervisor, folder = _supervisors.hire(), tempfile.mkdtemp(prefix="declsched-")
    try:
        supervisor.assign(partial(_called, function, folder), argument)
        result: _Result = supervisor.finish()
    except BaseException:
        supervisor.kill()
        raise
    finally:
        shutil.rmtree(folder, ignore_errors=True)
    supervisor.release()
    return result


def dismiss_supervisors() -> None:
    """Also ends the jobs that are running, and what they started."""
    _supervisors.dismiss()


def _called(function: Callable[[_Argument], _Result], folder: str, argument: _Argument) -> list[_Result]:
    tempfile.tempdir = folder  # work that is killed cannot remove its own files
    return [function(argument)]


def _watched(job: Job) -> JobEnding:
    for name in ("psutil", *job.imports):
        import_module(name)
    worker, start = _Forked(lambda _: job.work(pickle.loads(job.argument))), time.monotonic()
    measured_at, peak = start, 0.0
    failure = cause = None
    try:
        worker.assign(None, None)
        while peak <= job.mebibytes and not (worker.pipe.poll(POLL_SECONDS) and worker.is_done()):
            if time.monotonic() - start > job.seconds:
                failure, cause = Stop.TIMEOUT, "it was stopped at the time limit"
                break
            if time.monotonic() - measured_at >= POLL_SECONDS:
                measured_at, peak = time.monotonic(), max(peak, mebibytes_under(worker.pid))
    except _Exhausted as error:
        failure, cause = Stop.MEMORY, str(error)
    except InternalError as error:
        failure, cause = Stop.CRASH, str(error)
    except DeclschedError as error:
        failure, cause = Stop.CRASH, f"{type(error).__name__}: {error}"
    if failure or peak > job.mebibytes:
        kill_descendants(worker.pid)
    worker.kill()
    if (peak := max(peak, worker.mebibytes)) > job.mebibytes:
        failure, cause = Stop.MEMORY, f"it took more than {job.mebibytes:,} MiB"
    return JobEnding(worker.result, failure, cause, time.monotonic() - start, peak)


def mebibytes_under(root: int) -> float:
    """The resident memory of a process and all its descendants."""
    import psutil

    total = 0
    with suppress(psutil.Error):
        process = psutil.Process(root)
        for each in (process, *process.children(recursive=True)):
            total += each.memory_info().rss
    return total / _MEBIBYTE


def kill_descendants(root: int) -> None:
    """An outside command leads a process group, which also holds the orphans of what it started."""
    import psutil

    with suppress(psutil.Error):
        for each in psutil.Process(root).children(recursive=True):
            with suppress(OSError, AttributeError):
                os.killpg(each.pid, signal.SIGKILL)
            with suppress(psutil.Error):
                each.kill()


# The workers


class _Said(Enum):
    STARTED = auto()
    RESULT = auto()
    DONE = auto()
    FAILED = auto()


class _Exhausted(InternalError):
    """The work raised MemoryError."""


class _Worker:
    """The caller's end of a process that does one piece of work at a time, and ends when its pipe closes."""

    def __init__(self) -> None:
        self.pipe, self._theirs = Pipe()
        self.result: Any = None
        self.overdue_at = self._seconds = math.inf
        _our_ends.add(self.pipe)

    def assign(self, work: Work[Any, Any] | None, argument: object, seconds: float = math.inf) -> None:
        """None stands for the work that the process was forked with."""
        self.result, self.overdue_at, self._seconds = None, math.inf, seconds
        with suppress(OSError):  # if it has died, the next look says so
            self.pipe.send((work, argument))

    def is_done(self) -> bool:
        """Takes in what the worker has said, and raises what it raised."""
        while self.pipe.poll():
            try:
                said, content = self.pipe.recv()
            except (EOFError, OSError):
                raise InternalError("a worker process died, perhaps for lack of memory") from None
            if said is _Said.STARTED:  # so that starting up is not charged to the work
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


class _Forked(_Worker):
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


class _Fresh(_Worker):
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

    def release(self) -> None:
        self.result = None
        self._crew.idle.append(self)

    def end(self) -> None:
        """Any thread may call this. The pipe stays open, for the one that waits on it."""
        if self.process.poll() is None:
            kill_descendants(self.process.pid)
            self.process.kill()
            self.process.wait()

    def kill(self) -> None:
        self.end()
        self.pipe.close()
        self._crew.hired.discard(self)


class _Crew:
    """New interpreters, kept between calls because each takes a third of a second to load the solvers."""

    def __init__(self) -> None:
        self.idle, self.hired = list[_Fresh](), set[_Fresh]()

    def hire(self) -> _Fresh:
        with suppress(IndexError):
            while (worker := self.idle.pop()).process.poll() is not None:
                worker.kill()
            return worker
        self.hired.add(worker := _Fresh(self))
        return worker

    def dismiss(self) -> None:
        for worker in list(self.hired):
            worker.end()

    def disown(self) -> None:
        for worker in self.hired:
            worker.process.returncode = 0  # or it would be waited for, and warned about
        self.idle.clear()
        self.hired.clear()


_spares, _supervisors = _Crew(), _Crew()
_our_ends: WeakSet[Any] = WeakSet()


def _forget_workers() -> None:
    """After any fork, the host's too: the workers are the parent's, and have to notice when it has gone."""
    for pipe in list(_our_ends):
        pipe.close()
    _spares.disown()
    _supervisors.disown()


atexit.register(_spares.dismiss)
atexit.register(_supervisors.dismiss)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_workers)


def serve(pipe: Connection, inherited: Work[Any, Any] | None = None) -> NoReturn:
    """The whole life of a worker."""
    try:
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # the caller decides what Ctrl-C means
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
        kill_descendants(os.getpid())
    finally:
        os._exit(1)


def _carried_out(order: bytes, pipe: Connection, inherited: Work[Any, Any] | None) -> tuple[_Said, object]:
    try:
        work, argument = pickle.loads(order)
        pipe.send((_Said.STARTED, None))
        for result in (work or inherited)(argument):  # type: ignore[misc]
            pipe.send((_Said.RESULT, result))
    except DeclschedError as error:
        return _Said.FAILED, error
    except MemoryError:
        return _Said.FAILED, _Exhausted("the machine had no more memory")
    except Exception as error:
        fault = InternalError(f"{type(error).__name__}: {error}")
        fault.add_note(traceback.format_exc())
        return _Said.FAILED, fault
    return _Said.DONE, None
