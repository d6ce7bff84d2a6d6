"""Does half of one large job in a forked process. Threads would not help: clingo's share one table of symbols."""

from __future__ import annotations

import os
import pickle
import signal
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

from declsched.support.errors import InternalError

_Result = TypeVar("_Result")
_has_spare_core = ContextVar("has_spare_core", default=False)


@contextmanager
def with_cores(count: int) -> Iterator[None]:
    token = _has_spare_core.set(count > 1 and sys.platform == "linux")
    try:
        yield
    finally:
        _has_spare_core.reset(token)


def has_spare_core() -> bool:
    return _has_spare_core.get()


def both(here: Callable[[], _Result], there: Callable[[], _Result]) -> tuple[_Result, _Result]:
    reading, writing = os.pipe()
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):  # of a progress bar's thread
        child = os.fork()
    if child == 0:
        try:
            os.close(reading)
            with open(writing, "wb") as pipe:
                pickle.dump(_result_or_error(there), pipe)
        finally:
            os._exit(0)
    os.close(writing)
    try:
        with open(reading, "rb") as pipe:
            ours, sent = here(), pipe.read()
    finally:
        os.kill(child, signal.SIGKILL)
        os.waitpid(child, 0)
    theirs = (
        pickle.loads(sent) if sent else InternalError("a worker process died, perhaps for lack of memory")
    )
    if isinstance(theirs, Exception):
        raise theirs
    return ours, theirs


def _result_or_error(work: Callable[[], _Result]) -> _Result | Exception:
    try:
        return work()
    except Exception as error:
        return error
