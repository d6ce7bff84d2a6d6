"""Python's collector of cycles."""

from __future__ import annotations

import gc
from collections.abc import Iterator
from contextlib import contextmanager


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
