"""How a file spells a function, for messages that quote it. No verdict depends on any of this."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple, Protocol

from declsched.ir.model import Ref
from declsched.support.text import clipped

MOST_LISTED = 6
RESULT = -1  # in place of the position of an operand


class Qualifier(NamedTuple):
    """An attribute, a flag, a decoration, a piece of metadata or any other word that qualifies an instruction."""

    text: str
    claims: frozenset[str]  # the names of the claims in ir/semantics.py that it may state
    position: int | None = None  # of the parameter or the operand that it stands on
    owner: str = ""  # the same in words, such as "argument 2"
    line: Ref | None = None  # if it stands elsewhere, as in an attribute group


class Spelling(Protocol):
    """Each takes a node, or the function itself."""

    def quote(self, ref: Ref) -> str | None:
        """Its text, with `...` where a part is left out."""

    def qualifiers(self, ref: Ref) -> list[Qualifier]: ...


def change_between(olds: Sequence[Qualifier], news: Sequence[Qualifier]) -> str | None:
    """Such as "has gained 'fastcc'"."""
    changes = {"gained": missing(news, olds), "lost": missing(olds, news)}
    return ", and ".join(f"has {verb} {listed(words)}" for verb, words in changes.items() if words) or None


def missing(qualifiers: Iterable[Qualifier], others: Iterable[Qualifier]) -> list[Qualifier]:
    seen, found = {(other.text, other.position) for other in others}, []
    for qualifier in qualifiers:
        if (qualifier.text, qualifier.position) not in seen:
            seen.add((qualifier.text, qualifier.position))
            found.append(qualifier)
    return found


def listed(qualifiers: Sequence[Qualifier]) -> str:
    """Such as "'nofree', and 'nonnull' and 'noundef' on %p"."""
    by_owner = defaultdict[str, list[str]](list)
    for qualifier in qualifiers[:MOST_LISTED]:
        by_owner[qualifier.owner].append(f"'{clipped(qualifier.text)}'")
    parts = [_in_words(words) + (f" on {owner}" if owner else "") for owner, words in by_owner.items()]
    if len(qualifiers) > MOST_LISTED:
        parts.append(f"{len(qualifiers) - MOST_LISTED} more")
    return ", and ".join(parts)


def _in_words(words: list[str]) -> str:
    *others, last = words
    return f"{', '.join(others)} and {last}" if others else last
