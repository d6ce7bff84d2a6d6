"""The order in which delta debugging tries its edits."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import TypeVar

_Item = TypeVar("_Item")


def chunks(
    listed: Callable[[], list[_Item]], best: Callable[[], object], few: int = 0
) -> Iterator[list[_Item]]:
    """All of the items at once, then each half, and so on. If only `few` are left, it goes straight to single ones.

    Each chunk has to be tried before the next is asked for. Where `best` then gives another object, the edit has been
    kept, and the items are listed anew.
    """
    items = listed()
    count = len(items)
    while count:
        count = 1 if len(items) <= few else min(count, len(items))
        start = 0
        while start < len(items):
            before = best()
            yield items[start : start + count]
            if best() is before:
                start += count
            else:  # those items are gone, and the next ones have moved up
                items = listed()
        count //= 2
