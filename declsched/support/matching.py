"""Pairs the items of two versions of something."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import TypeVar

_Item = TypeVar("_Item")
Key = Callable[[_Item], Hashable]


def pair_up(
    olds: Iterable[_Item], news: Iterable[_Item], keys: Sequence[tuple[Key[_Item], Key[_Item]]]
) -> dict[_Item, _Item]:
    """From later to earlier, by each pair of keys in turn. Namesakes pair in order, and a key of None pairs nothing."""
    partners: dict[_Item, _Item] = {}
    olds, news = list(olds), list(news)
    for old_key, new_key in keys:
        waiting: dict[Hashable, list[_Item]] = defaultdict(list)
        for old in reversed(olds):
            waiting[old_key(old)].append(old)
        waiting.pop(None, None)
        partners.update((new, found.pop()) for new in news if (found := waiting.get(new_key(new))))
        taken = set(partners.values())
        olds, news = [old for old in olds if old not in taken], [new for new in news if new not in partners]
    return partners
