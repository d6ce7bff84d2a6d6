"""Pairs the symbols of two versions of a module.

A name that other modules can see is the symbol's identity. Any other may change: LLVM numbers unnamed symbols anew
in each dump, gives them names, and merges equal constants. Those are paired by colour refinement: first by their
words, and then, round by round, by the colours of what they refer to. A pairing is only a guess, which `diff.py`
checks, so a bad one costs a proof and nothing more.
"""

from __future__ import annotations

import re
from collections.abc import Hashable

from declsched.formats.llvm.index import DefinitionKind, ModuleIndex
from declsched.formats.llvm.tokens import is_number
from declsched.support.matching import pair_up

_MERGEABLE = re.compile(r"\s*(?:private|internal)\s+unnamed_addr\s+(?:addrspace\(\d+\)\s+)?constant\s")
_MAY_DIFFER = re.compile(r"\b(?:private|internal|(?:local_)?unnamed_addr)\s+|,\s*(?:align\s+\d+|!dbg\s+\0)")
_ROUNDS = 3


def is_mergeable(index: ModuleIndex, key: str) -> bool:
    """Whether it is a constant of which only the content matters."""
    return _MERGEABLE.match(index.text, index.by_key[key].value) is not None


def paired_symbols(before: ModuleIndex, after: ModuleIndex) -> dict[str, str]:
    """From earlier to later. Only mergeable constants share a partner."""
    partners = {key: key for key in before.symbols if key in after and not is_number(key)}
    olds = [key for key in before.symbols if key not in partners]
    news = [key for key in after.symbols if key not in partners]
    if not olds:
        return partners
    if olds == news and all(before.value(key) == after.value(key) for key in olds):
        return partners | {key: key for key in olds}
    _pair_by_colour(before, after, olds, news, partners)
    return partners


def _pair_by_colour(
    before: ModuleIndex, after: ModuleIndex, olds: list[str], news: list[str], partners: dict[str, str]
) -> None:
    """By the finest colours, then with a constant that has the same content, then by words, and last by number."""
    mergeable = dict.fromkeys(key for key in olds if is_mergeable(before, key))
    twins = [key for key in after.symbols if after.kind(key) is DefinitionKind.VARIABLE] if mergeable else []
    old_rounds, new_rounds = _colours(before, olds, set(olds)), _colours(after, [*news, *twins], set(news))

    def pair(old_colours: dict[str, Hashable], new_colours: dict[str, Hashable]) -> None:
        def may_pair(old: str, new: str) -> bool:
            return is_number(old) or is_number(new) or before.linkage(old) == "private" or old in mergeable

        taken = set(partners.values())
        waiting = [key for key in olds if key not in partners], [key for key in news if key not in taken]
        found = pair_up(*waiting, [(old_colours.get, new_colours.get)])
        partners.update((old, new) for new, old in found.items() if may_pair(old, new))

    pair(old_rounds[-1], new_rounds[-1])
    survivors = {new_rounds[-1][key]: key for key in reversed(twins)}
    for key in mergeable:
        if key not in partners and old_rounds[-1][key] in survivors:
            partners[key] = survivors[old_rounds[-1][key]]
    pair(old_rounds[0], new_rounds[0])
    numbers: dict[str, Hashable] = {key: key for key in olds}
    pair(numbers, numbers)


def _colours(index: ModuleIndex, keys: list[str], nameless: set[str]) -> list[dict[str, Hashable]]:
    """For each round. A symbol that keeps its name is known to others by that name."""
    shapes = {key: index.shape(index.value(key)) for key in keys}
    rounds: list[dict[str, Hashable]] = [{key: _MAY_DIFFER.sub("", shapes[key].words) for key in keys}]
    for _ in range(_ROUNDS):
        last, colours = rounds[-1], dict[str, Hashable]()
        for key in keys:
            symbols = (name for name in shapes[key].references if name[0] == "@" and name != key)
            colours[key] = hash((last[key], *(last[name] if name in nameless else name for name in symbols)))
        rounds.append(colours)
    return rounds
