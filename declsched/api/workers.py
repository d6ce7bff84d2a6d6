"""Runs a task over many functions: in this process, or in workers that a time limit can kill.

clingo cannot be interrupted while it grounds, so only a process of its own makes a time limit hard.
"""

from __future__ import annotations

import multiprocessing
import os
import signal
import sys
import threading
import time
import traceback
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from multiprocessing.connection import Connection, wait
from typing import TypeVar

from declsched.ir.model import Function, Outcome, Status
from declsched.support.aside import with_cores
from declsched.support.errors import InputError, InternalError

# A task yields ever better outcomes, one for each function that it was given.
Case = TypeVar("Case", bound=Function | tuple[Function, Outcome])
Task = Callable[[Sequence[Case]], Iterator[list[Outcome]]]

_GRACE_SECONDS = 0.5  # for the task to notice its deadline and hand in what it has
_NODES_IN_A_JOB = 5_000


def ignore(count: int) -> None:
    """For a caller that shows no progress."""


def run(
    task: Task[Case],
    functions: Sequence[Case],
    time_limit: float | None = None,
    jobs: int = 1,
    on_done: Callable[[int], None] = ignore,
) -> list[Outcome]:
    queue = deque(_jobs(functions, alone=time_limit is not None))
    with with_cores(jobs // max(len(queue), 1)):
        return _run(task, functions, queue, time_limit, jobs, on_done)


def _run(
    task: Task[Case],
    functions: Sequence[Case],
    queue: deque[slice],
    time_limit: float | None,
    jobs: int,
    on_done: Callable[[int], None],
) -> list[Outcome]:
    outcomes = [Outcome(Status.UNKNOWN) for _ in functions]
    if time_limit is None and min(jobs, len(queue)) <= 1:
        for job in queue:
            *_, outcomes[job] = task(functions[job])
            on_done(job.stop - job.start)
        return outcomes
    idle: list[_Worker] = []
    busy: dict[Connection, _Worker] = {}
    try:
        while queue or busy:
            while queue and len(busy) < jobs:
                worker = idle.pop() if idle else _Worker(task, functions)
                busy[worker.pipe] = worker
                worker.assign(queue.popleft(), time_limit)
            soonest = min(worker.overdue_at for worker in busy.values())
            ready = wait(list(busy), min(max(soonest - time.monotonic(), 0), 1))
            for pipe, worker in list(busy.items()):
                if pipe in ready and (found := worker.receive()) is not None:
                    outcomes[worker.job] = found
                elif pipe in ready or time.monotonic() >= worker.overdue_at:
                    del busy[pipe]
                    if pipe in ready:
                        idle.append(worker)
                    else:
                        worker.kill()
                    on_done(worker.job.stop - worker.job.start)
    finally:
        for worker in [*idle, *busy.values()]:
            worker.kill()
    return outcomes


def _jobs(functions: Sequence[Case], alone: bool) -> Iterator[slice]:
    start = size = 0
    for end, function in enumerate(functions, 1):
        alone = alone or not isinstance(function, Function)
        size += len(function.nodes) + len(function.blocks) if isinstance(function, Function) else 0
        if alone or size >= _NODES_IN_A_JOB or end == len(functions):
            yield slice(start, end)
            start, size = end, 0


class _Worker:
    def __init__(self, task: Task[Case], functions: Sequence[Case]) -> None:
        # Forking saves the imports and the copy of the input, but is only dependable on Linux.
        context = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")
        self.pipe, theirs = context.Pipe()
        self._process = context.Process(target=_serve, args=(theirs, task, functions), daemon=True)  # type: ignore[attr-defined]
        self._process.start()
        theirs.close()
        self.receive()  # so that starting up is not charged to the first function
        self.job, self.overdue_at = slice(0, 0), 0.0

    def assign(self, job: slice, time_limit: float | None) -> None:
        self.job = job
        self.overdue_at = (
            float("inf") if time_limit is None else time.monotonic() + time_limit + _GRACE_SECONDS
        )
        self.pipe.send(job)

    def receive(self) -> list[Outcome] | None:
        """None when the worker has nothing more to say."""
        try:
            message: list[Outcome] | Exception | None = self.pipe.recv()
        except (EOFError, OSError):
            raise InternalError("a worker process died, perhaps for lack of memory") from None
        if isinstance(message, Exception):
            raise message
        return message

    def kill(self) -> None:
        self._process.kill()
        self._process.join()
        self.pipe.close()


def _serve(pipe: Connection, task: Task[Case], functions: Sequence[Case]) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides what Ctrl-C means
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    while True:
        pipe.send(None)
        job = pipe.recv()
        try:
            for outcomes in task(functions[job]):
                pipe.send(outcomes)
        except (InputError, InternalError) as error:
            pipe.send(error)
        except Exception as error:
            fault = InternalError(repr(error))
            fault.add_note(traceback.format_exc())
            pipe.send(fault)


def _exit_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)
