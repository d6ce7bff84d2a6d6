"""Leaves out the clauses of a rule program that can make no difference, given which facts there are.

Most rules concern things that a function does not have. Grounding them costs more than checking a small
function does, and the facts that only they read need not be stated at all.
"""

from __future__ import annotations

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

_STRING = r'"(?:[^"\\]++|\\.|(?!))*+"'
_COMMENT = re.compile(rf"({_STRING})|%\*.*?\*%|%[^\n]*+", re.DOTALL)
_STATEMENT = re.compile(rf'\s*+((?:[^."]++|{_STRING}|\.\.|(?!))++\.)')
_QUOTED = re.compile(_STRING)
_INNERMOST = re.compile(r"\([^(){}]*+\)|\{[^(){}]*+\}")
_NAME = re.compile(r"(?<![\w#])_*[a-z]\w*")


class Clause(NamedTuple):
    text: str
    head: str | None  # None unless it derives one plain atom
    needs: frozenset[str]  # it derives nothing if one of these predicates is empty
    mentions: frozenset[str]


class Part(NamedTuple):
    text: str
    reads: frozenset[str]


@lru_cache(maxsize=64)
def clauses(program: str) -> list[Clause]:
    statements = _STATEMENT.findall(_COMMENT.sub(lambda found: found[1] or "", program))
    return [_clause(text) for text in statements if not text.startswith(("#defined", "#show"))]


def _clause(text: str) -> Clause:
    outline = code = _QUOTED.sub("", text[:-1])
    count = 1
    while count:
        outline, count = _INNERMOST.subn("", outline)
    head, _, body = (part.strip() for part in outline.partition(":-"))
    if not _NAME.fullmatch(head):
        return Clause(text, None, frozenset(), frozenset(_NAME.findall(code)))
    literals = [] if ":" in body else re.split(r"\s*[,;]\s*", body)
    needs = frozenset(filter(_NAME.fullmatch, literals))
    return Clause(text, head, needs, frozenset(_NAME.findall(code.partition(":-")[2])))


@lru_cache(maxsize=256)
def relevant(
    program: str, stated: frozenset[str], wanted: frozenset[str], settled: frozenset[str] = frozenset()
) -> Part:
    """The clauses that may help to derive a `wanted` predicate, if only the `stated` ones have facts.

    A `settled` predicate is stated whole, in place of the clauses that derive it.
    """
    listed = [each for each in clauses(program) if each.head not in settled]
    others = {name for each in listed if each.head is None for name in each.mentions}
    possible = _closure(
        stated | settled | others, [(each.needs, [each.head]) for each in listed if each.head]
    )
    live = [each for each in listed if each.needs <= possible]
    read = _closure(wanted | others, [(frozenset([each.head]), each.mentions) for each in live if each.head])
    kept = (each.text for each in live if each.head is None or each.head in read)
    return Part("".join(f"{text}\n" for text in kept), read)


def _closure(known: frozenset[str], steps: list[tuple[frozenset[str], Iterable[str]]]) -> frozenset[str]:
    while more := {name for causes, effects in steps if causes <= known for name in effects} - known:
        known |= more
    return known
