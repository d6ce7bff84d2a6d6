"""Cuts out of rules/ the clauses behind some kinds of witness, so that a search can be bound by them."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Collection
from functools import cache
from typing import NamedTuple

from declsched.checking import rulebook
from declsched.checking.relevance import clauses
from declsched.checking.user_rules import VOCABULARY, Statement
from declsched.ir.model import Dialect
from declsched.support import resources

SCHEDULE = frozenset({"at", "position", "laid_out"})
_VIOLATION = re.compile(r'violation\(\s*"?([^",]*)"?\s*,\s*(\w+)')


class _Clause(NamedTuple):
    statement: Statement
    reads: list[str]


class Excerpt(NamedTuple):
    statements: tuple[Statement, ...]  # they derive broken/2 in place of violation/2
    reads: frozenset[str]  # the parts of the schedule


@cache
def _clauses(dialect: frozenset[Dialect]) -> tuple[dict[str, list[_Clause]], dict[str, list[_Clause]]]:
    """Those of violations by their kind of witness, and all others by their head."""
    by_kind, by_head = defaultdict(list), defaultdict(list)
    for stem in rulebook.files_for(dialect):
        for text, head, _, mentions in clauses(resources.read(f"rules/{stem}.lp")):
            if found := _VIOLATION.match(text):
                renamed = Statement(found[1], text.replace("violation", "broken", 1))
                by_kind[found[2]].append(_Clause(renamed, sorted(mentions)))
            elif head is not None:
                by_head[head].append(_Clause(Statement(None, text), sorted(mentions)))
    for stated in (*VOCABULARY, *SCHEDULE, "violation"):
        by_head.pop(stated, None)
    return dict(by_kind), dict(by_head)


@cache
def excerpt(dialect: frozenset[Dialect], kinds: frozenset[str]) -> Excerpt:
    by_kind, by_head = _clauses(dialect)
    roots = [clause for kind in sorted(kinds) for clause in by_kind.get(kind, ())]
    names = list(dict.fromkeys(name for clause in roots for name in clause.reads))
    helpers: list[_Clause] = []
    for name in names:  # it grows as the walk goes
        helpers += (found := by_head.get(name, []))
        names += [
            each for each in dict.fromkeys(n for clause in found for n in clause.reads) if each not in names
        ]
    return Excerpt(tuple(clause.statement for clause in (*roots, *helpers)), SCHEDULE.intersection(names))


def reading(dialect: frozenset[Dialect], kinds: Collection[str], *parts: str) -> frozenset[str]:
    """Those of the kinds that depend on one of these parts of the schedule."""
    return frozenset(kind for kind in kinds if excerpt(dialect, frozenset([kind])).reads.intersection(parts))


@cache
def unencoded(dialect: frozenset[Dialect]) -> frozenset[str]:
    """The kinds of witness that depend on the schedule, and that no encoding rules out by itself."""
    facts = clauses(resources.read("encodings/asp/ruled_out.lp"))
    listed = (kind for fact in facts for kind in re.findall(r"\w+", fact.text))
    return reading(dialect, _clauses(dialect)[0].keys() - set(listed), *SCHEDULE)
