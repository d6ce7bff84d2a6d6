"""Where the jobs run: on this machine's cores, or on a Dask cluster."""

from __future__ import annotations

import os
import platform
from collections.abc import Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from importlib import import_module, metadata
from typing import NamedTuple

import psutil

from declsched import __version__
from declsched.bench.isolation import dismiss_wardens
from declsched.bench.rows import Row
from declsched.support.errors import InputError

_SECONDS_TO_CONNECT = 15


class Pool(NamedTuple):
    executor: Executor
    slots: int
    machines: list[Row]


def this_machine() -> Row:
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
    executor = ThreadPoolExecutor(jobs)
    try:
        yield Pool(executor, jobs, [this_machine()])
    finally:
        executor.shutdown(wait=False, cancel_futures=True)
        dismiss_wardens()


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
        yield Pool(client.get_executor(pure=False), sum(client.nthreads().values()), machines)
