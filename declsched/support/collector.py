"""Python's collector of cycles."""

from __future__ import annotations

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager

_LEAST_YOUNG = 2_000  # objects
_LEAST_GROWTH = 200_000  # blocks of Python's allocator, which are about 20 MB
_blocks_in_use = _blocks_after_full = 0  # after the last collection, and after the last full one


def collect_if_grown() -> None:
    """Between two pieces of work, frees the cycles that the earlier ones left.

    The command line puts off Python's own collections, and those would seldom reach what has lived through one.
    Most garbage is young, and is cheapest to free while it is still in the processor's cache. For the rest, waiting
    until the heap has grown by half keeps the time of all collections linear. The old objects, which include all
    modules, are scanned only if that is not enough.
    """
    global _blocks_in_use, _blocks_after_full
    if not gc.isenabled() or gc.get_count()[0] < _LEAST_YOUNG:
        return
    gc.collect(generation=0)
    if _has_grown(_blocks_in_use):
        gc.collect(generation=1)
        if _has_grown(_blocks_after_full):
            gc.collect()
            _blocks_after_full = sys.getallocatedblocks()
        _blocks_in_use = sys.getallocatedblocks()


def _has_grown(blocks: int) -> bool:
    return sys.getallocatedblocks() > blocks + max(_LEAST_GROWTH, blocks // 2)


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
