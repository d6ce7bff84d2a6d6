"""Runs our own code in other processes: to use more cores, and to keep limits of time and memory.

clingo cannot be interrupted while it grounds, so only a process that can be killed makes a time limit hard.
Threads would not make it faster either, as they share one table of symbols.

A worker is forked where that is safe, which saves the imports and the copy of the input. It is not safe beside
other threads, since a lock that one of them holds would stay locked in the child for ever. There the worker is a new
interpreter, which is kept for the next call. `multiprocessing` cannot start either kind for a library: it refuses
inside its own pools, and its new interpreters run the caller's main script again.
"""

from __future__ import annotations

import math
import os
import pickle
import shutil
import sys
import tempfile
import threading
import time
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from enum import StrEnum
from functools import partial
from importlib import import_module
from itertools import islice
from multiprocessing.connection import wait
from typing import Any, NamedTuple, TypeVar

from declsched.support.descendants import kill_descendants, mebibytes_under
from declsched.support.errors import DeclschedError, InternalError, OutOfSpace
from declsched.support.files import no_temporary_files
from declsched.support.signals import HARMLESS_THREAD
from declsched.support.workers import (
    Exhausted,
    ForkedWorker,
    Work,
    Worker,
    spares,
    supervisors,
    use_scratch_folder,
)

_Argument = TypeVar("_Argument")
_Result = TypeVar("_Result")

POLL_SECONDS = 0.05
_GRACE_SECONDS = 0.5  # for the work to notice its deadline and hand in what it has
_PIECES_AHEAD = 4  # for each worker, so that one slow piece does not leave the others idle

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
    grace: float = _GRACE_SECONDS,
) -> Generator[tuple[int, _Result | None], None, None]:
    """Each argument's index and last result, as they end. It is None if the time limit came before any."""
    cores_each = 2 if jobs >= 2 * len(arguments) else 1
    if time_limit is None and min(jobs, len(arguments)) <= 1:
        for index, argument in enumerate(arguments):
            with with_cores(cores_each):
                *_, result = work(argument)
            yield index, result
    else:
        seconds = math.inf if time_limit is None else time_limit + grace
        yield from _in_workers(work, arguments, seconds, jobs, cores_each)


def _in_workers(
    work: Work[_Argument, _Result], arguments: Sequence[_Argument], seconds: float, jobs: int, cores_each: int
) -> Generator[tuple[int, _Result | None], None, None]:
    forks, queue = _can_fork(), deque(range(len(arguments)))
    idle, busy = list[Worker](), dict[Worker, int]()
    try:
        while queue or busy:
            while queue and len(busy) < max(jobs, 1):
                index = queue.popleft()
                if forks:
                    with with_cores(cores_each):
                        worker = idle.pop() if idle else ForkedWorker(lambda at: work(arguments[at]))
                    busy[worker] = index
                    worker.assign(None, index, seconds)  # it has the work and the arguments already
                else:
                    worker = idle.pop() if idle else spares.hire()
                    busy[worker] = index
                    worker.assign(work, arguments[index], seconds)
            _wait_for_one(list(busy))
            for worker in list(busy):
                if _has_ended(worker, idle):
                    yield busy.pop(worker), worker.result
    finally:
        for worker in busy:
            worker.kill()
        for worker in idle:
            worker.release()


def _wait_for_one(workers: list[Worker]) -> None:
    """Until it has something to say, or is overdue."""
    soonest = min(worker.overdue_at for worker in workers)
    wait([worker.pipe for worker in workers], min(max(soonest - time.monotonic(), 0), 1))


def _has_ended(worker: Worker, idle: list[Worker]) -> bool:
    """One that is done joins the idle, and one that is overdue is killed."""
    if worker.is_done():
        idle.append(worker)
        return True
    is_overdue = time.monotonic() >= worker.overdue_at
    if is_overdue:
        worker.kill()
    return is_overdue


# A stream of work, in its order


@dataclass(slots=True, eq=False)
class _Piece:
    batch: list[Any]
    worker: Worker | None  # None once it has ended
    results: list[Any]


def in_order(
    function: Callable[[_Argument], _Result],
    batches: Iterator[list[_Argument]],
    jobs: int,
    time_limit: float | None = None,
) -> Generator[tuple[list[_Argument], list[_Result]], None, None]:
    """Each batch of a stream with its results. Only a few batches for each worker are held at a time.

    The time limit is for each argument, and the results of a batch stop short of one that reached it. Without a limit,
    the first batch is dealt with here: a short stream then starts no process, and forked workers inherit the imports.
    """
    if time_limit is None:
        for batch in islice(batches, 1 if jobs > 1 else None):
            yield batch, list(map(function, batch))
    work, forks = partial(map, function), _can_fork()
    idle, pieces = list[Worker](), deque[_Piece]()
    try:
        for batch in batches:
            while len(_workers_of(pieces)) >= jobs or len(pieces) >= _PIECES_AHEAD * jobs:
                yield from _ended(pieces, idle)
            if not idle:
                idle.append(ForkedWorker(work) if forks else spares.hire())
            worker, results = idle.pop(), list[_Result]()
            pieces.append(_Piece(batch, worker, results))
            worker.assign(None if forks else work, batch, time_limit or math.inf, gathered=results)
        while pieces:
            yield from _ended(pieces, idle)
    finally:
        for worker in _workers_of(pieces):
            worker.kill()
        for worker in idle:
            worker.release()


def _workers_of(pieces: deque[_Piece]) -> list[Worker]:
    return [piece.worker for piece in pieces if piece.worker is not None]


def _ended(pieces: deque[_Piece], idle: list[Worker]) -> Iterator[tuple[list[Any], list[Any]]]:
    """Waits for a worker, and takes out the pieces whose turn has come."""
    _wait_for_one(_workers_of(pieces))
    for piece in pieces:
        if piece.worker is not None and _has_ended(piece.worker, idle):
            piece.worker = None
    while pieces and pieces[0].worker is None:
        piece = pieces.popleft()
        yield piece.batch, piece.results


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
    worker = ForkedWorker(lambda _: [there()])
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
    # Runs in the supervisor, so that each job inherits what it loads.
    prepare: Callable[[], None] | None = None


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


def in_supervisor(
    function: Callable[[_Argument], _Result],
    argument: _Argument,
    is_wanted: Callable[[], bool] = lambda: True,
) -> _Result:
    """A supervisor is a new interpreter that stays, with what it has loaded and cached. Any thread may call this.

    If the caller dies, even of SIGKILL, the supervisor ends what the call has started and removes its temporary files.
    """
    try:  # the supervisor makes it, so that it never exists without one
        folder = os.path.join(tempfile.gettempdir(), f"declsched-{os.urandom(8).hex()}")
    except OSError as error:
        raise no_temporary_files(error) from None
    supervisor = supervisors.hire()
    try:
        supervisor.assign(partial(_called, function, folder), argument)
        while not (supervisor.pipe.poll(POLL_SECONDS) and supervisor.is_done()):
            if not is_wanted():
                raise InterruptedError("the caller has gone")
        result: _Result = supervisor.result
    except BaseException:
        supervisor.kill()
        raise
    finally:
        shutil.rmtree(folder, ignore_errors=True)
    supervisor.release()
    return result


def dismiss_supervisors() -> None:
    """Also ends the jobs that are running, and what they started."""
    supervisors.dismiss()


def _called(function: Callable[[_Argument], _Result], folder: str, argument: _Argument) -> list[_Result]:
    use_scratch_folder(folder)
    return [function(argument)]


def isolated(job: Job) -> JobEnding:
    """In a supervisor, forks a process for the job, so that its time and memory are its own."""
    import_module("psutil")  # before the clock starts
    if job.prepare:
        job.prepare()
    worker, start = ForkedWorker(lambda _: job.work(pickle.loads(job.argument))), time.monotonic()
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
    except OutOfSpace:  # no ending of the job's own
        worker.kill()
        raise
    except Exhausted as error:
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
