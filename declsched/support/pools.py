"""Where the jobs run: on this machine's cores, or on a Dask cluster."""

from __future__ import annotations

import os
import platform
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from importlib import import_module, metadata
from typing import Any, NamedTuple, TypeVar

import psutil

from declsched import __version__
from declsched.support.errors import DeclschedError, InputError
from declsched.support.processes import (
    POLL_SECONDS,
    Job,
    JobEnding,
    cores,
    dismiss_supervisors,
    in_supervisor,
    isolated,
)

_Argument = TypeVar("_Argument")
_Result = TypeVar("_Result")
_SECONDS_TO_CONNECT = 15


class Pool(NamedTuple):
    executor: Executor
    slots: int
    machines: list[dict[str, Any]]
    supervised: Callable[[Any, Any], Any] = in_supervisor  # how a thread of the executor makes a call

    def submit(self, job: Job) -> Future[JobEnding]:
        """In a process of its own, under the job's limits."""
        return self.call(isolated, job)

    def call(self, function: Callable[[_Argument], _Result], argument: _Argument) -> Future[_Result]:
        """In a process that stays for later calls, and so keeps its caches. There is no limit."""
        return self.executor.submit(self.supervised, function, argument)


def opened(jobs: int | None, address: str | None) -> AbstractContextManager[Pool]:
    """The pool that `--jobs` and `--cluster` ask for."""
    return cluster(address) if address else local(jobs or cores())


def ending_of(future: Future[_Result]) -> _Result:
    """A failure of the pool says nothing about the job, so it is an error and no ending."""
    try:
        return future.result()
    except DeclschedError:
        raise
    except Exception as error:
        raise InputError(f"the workers failed, and the same command will resume the run: {error!r}") from None


def this_machine() -> dict[str, Any]:
    versions = {"declsched": __version__, "python": platform.python_version()}
    return {
        "system": platform.platform(),
        "processor": _processor(),
        "cores": os.cpu_count(),
        "mebibytes": psutil.virtual_memory().total // 2**20,
        "versions": versions | {name: metadata.version(name) for name in ("clingo", "z3-solver")},
    }


def _processor() -> str:
    try:
        with open("/proc/cpuinfo", encoding="utf-8") as lines:
            return next(line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    except (OSError, StopIteration):
        return platform.processor() or platform.machine()


@contextmanager
def local(jobs: int) -> Iterator[Pool]:
    """Leaving it ends the jobs that still run."""
    executor = ThreadPoolExecutor(jobs)
    try:
        yield Pool(executor, jobs, [this_machine()])
    finally:
        closer = threading.Thread(target=executor.shutdown, kwargs={"cancel_futures": True}, daemon=True)
        closer.start()
        while closer.is_alive():  # a thread may have been about to begin a job
            dismiss_supervisors()
            closer.join(POLL_SECONDS)
        dismiss_supervisors()


@contextmanager
def cluster(address: str) -> Iterator[Pool]:
    try:
        dask = import_module("distributed")
    except ImportError:
        raise InputError("--cluster needs Dask: install declsched with its `cluster` extra") from None
    try:
        client = dask.Client(address, timeout=_SECONDS_TO_CONNECT)
    except (OSError, ValueError, RuntimeError) as error:
        raise InputError(f"cannot reach the cluster: {error}", path=address) from None
    with client:
        try:
            client.wait_for_workers(1, timeout=_SECONDS_TO_CONNECT)
            machines = list(client.run(this_machine).values())
        except Exception as error:
            raise InputError(
                f"the cluster needs workers that have declsched: {error}", path=address
            ) from None
        for version in {machine["versions"]["declsched"] for machine in machines} - {__version__}:
            raise InputError(f"a worker has declsched {version}, and this is {__version__}", path=address)
        yield Pool(client.get_executor(pure=False), sum(client.nthreads().values()), machines, _in_dask_task)


def _in_dask_task(function: Callable[[_Argument], _Result], argument: _Argument) -> _Result:
    """When a client goes, however it went, Dask marks its running tasks as cancelled, but cannot stop them."""
    worker = import_module("distributed").get_worker()
    task = worker.state.tasks[worker.get_current_task()]
    return in_supervisor(function, argument, is_wanted=lambda: task.state != "cancelled")
