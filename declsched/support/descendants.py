"""Measures and ends all the processes below one."""

from __future__ import annotations

import os
import signal
from contextlib import suppress

_MEBIBYTE = 2**20


def mebibytes_under(root: int) -> float:
    """The resident memory of a process and all its descendants."""
    import psutil

    total = 0
    with suppress(psutil.Error):
        process = psutil.Process(root)
        for member in (process, *process.children(recursive=True)):
            total += member.memory_info().rss
    return total / _MEBIBYTE


def kill_descendants(root: int) -> None:
    """Unless the root is this process, it is left stopped, and the caller has to kill it.

    All are stopped before any is killed. Otherwise a parent would see its child end, and start the next one unseen.
    """
    import psutil

    stopped: set[psutil.Process] = set()
    try:
        with suppress(psutil.Error):
            top = psutil.Process(root)
            if root != os.getpid():
                top.suspend()
            while running := set(top.children(recursive=True)) - stopped:
                stopped |= running
                for process in running:
                    with suppress(psutil.Error):
                        process.suspend()
    finally:
        for process in stopped:
            # An outside command leads a process group, which also holds the orphans of what it started.
            with suppress(OSError, AttributeError):
                os.killpg(process.pid, signal.SIGKILL)
            with suppress(psutil.Error):
                process.kill()
