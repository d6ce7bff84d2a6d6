"""Python's collector of cycles."""

from __future__ import annotations

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager

_LEAST_GROWTH = 200_000  # blocks of Python's allocator, which are about 20 MB
_blocks_in_use = 0  # after the last collection


def collect_if_grown() -> None:
    """Between two pieces of work, frees the cycles that the earlier ones left.

    The command line puts off Python's own collections, and those would seldom reach what has lived through one.
    Waiting until the heap has grown by half keeps the time of all collections linear.
    """
    global _blocks_in_use
    if gc.isenabled() and sys.getallocatedblocks() > _blocks_in_use + max(_LEAST_GROWTH, _blocks_in_use // 2):
        gc.collect()
        _blocks_in_use = sys.getallocatedblocks()


@contextmanager
def collector_paused() -> Iterator[None]:
    """A reader or a proof makes many objects and frees next to none, so each collection would scan them in vain."""
    if was_running := gc.isenabled():  # if not, another thread may be about to start it again
        gc.disable()
    try:
        yield
    finally:
        if was_running:
            gc.enable()
