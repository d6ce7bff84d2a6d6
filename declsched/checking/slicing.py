"""Slices a rule program: keeps the clauses that can bear on some predicates, given which facts there are.

Most rules concern things that a function does not have. Grounding them costs more than checking a small function
does, and the facts that only they read need not be stated at all. A search slices too, to be bound by a few rules.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable
from functools import cached_property, lru_cache
from typing import NamedTuple

from declsched.checking.statement import Predicate, Statement


class Slice(NamedTuple):
    statements: tuple[Statement, ...]
    reads: frozenset[Predicate]  # directly or not

    @property
    def text(self) -> str:
        return text_of(self.statements)


def text_of(statements: Iterable[Statement]) -> str:
    return "".join(f"{statement.text}\n" for statement in statements)


class RuleSet:
    """Definite clauses: each derives one atom."""

    def __init__(self, statements: Iterable[Statement]) -> None:
        self.statements = tuple(statements)

    @cached_property
    def _by_head(self) -> dict[Predicate, list[Statement]]:
        by_head = defaultdict(list)
        for statement in self.statements:
            by_head[statement.derives[0]].append(statement)
        return dict(by_head)

    def behind(self, roots: Iterable[Statement], settled: Collection[Predicate] = ()) -> Slice:
        """The roots, and each clause that they depend on. A `settled` predicate is given whole, so its clauses go."""
        kept, reads = list(roots), set[Predicate]()
        for statement in kept:  # it grows as the walk goes
            for predicate in statement.reads:
                if predicate not in reads and predicate not in settled:
                    kept += self._by_head.get(predicate, ())
                reads.add(predicate)
        return Slice(tuple(dict.fromkeys(kept)), frozenset(reads))

    def deriving(self, wanted: Collection[Predicate], settled: Collection[Predicate] = ()) -> Slice:
        roots = [statement for statement in self.statements if statement.derives[0] in wanted]
        return self.behind(roots, settled)


@lru_cache(maxsize=256)
def relevant(
    rules: RuleSet,
    stated: frozenset[Predicate],
    wanted: frozenset[Predicate],
    settled: frozenset[Predicate] = frozenset(),
) -> Slice:
    """The clauses that may help to derive a `wanted` predicate, if only the `stated` and `settled` ones have facts."""
    possible = set(stated | settled)
    live: list[Statement] = []
    waiting = list(rules.statements)
    while woken := [statement for statement in waiting if possible.issuperset(statement.needs)]:
        waiting = [statement for statement in waiting if not possible.issuperset(statement.needs)]
        possible.update(statement.derives[0] for statement in woken)
        live += woken
    return RuleSet(live).deriving(wanted, settled)
