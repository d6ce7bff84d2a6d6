"""Ground facts, kept as tables until a solver needs them as text."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import chain, compress, count, pairwise
from operator import ne, sub

from declsched.support.text import readable

Term = int | str  # a string is a term as clingo spells it; see `quoted`
Row = tuple[Term, ...]

# clingo reads one wide fact three times as fast as eight narrow ones, even with the rules that unpack it.
_ROWS_IN_A_PACK = 8
_WORTH_PACKING = 400


class Facts:
    def __init__(self) -> None:
        self.tables: dict[str, list[Row]] = {}

    def add(self, predicate: str, *terms: Term) -> None:
        self.tables.setdefault(predicate, []).append(terms)

    def extend(self, predicate: str, rows: Iterable[Row]) -> None:
        self.tables.setdefault(predicate, []).extend(rows)

    def update(self, other: Facts) -> None:
        for predicate, rows in other.tables.items():
            self.extend(predicate, rows)

    def __len__(self) -> int:
        return sum(map(len, self.tables.values()))

    def read_by(self, program: str) -> Facts:
        """Without the tables that the rules never mention."""
        facts, words = Facts(), _words(program)
        facts.tables = {predicate: rows for predicate, rows in self.tables.items() if predicate in words}
        return facts

    def text(self) -> str:
        """One fact a line, for people."""
        return "".join(_lines(predicate, rows) for predicate, rows in self.tables.items() if rows)

    def packed_text(self) -> str:
        """The same facts, in the form that clingo reads fastest."""
        parts: list[str] = []
        for predicate, rows in self.tables.items():
            if rows:
                parts += _packs(predicate, rows)
        return "".join(parts)


@lru_cache(maxsize=16)
def _words(program: str) -> set[str]:
    return set(re.findall(r"\w+", re.sub(r'"[^"]*"|%.*|#defined \w+', "", program)))


def quoted(text: str) -> str:
    """A name from the input as a string term, so that it can never be read as a rule."""
    printable = "".join(char if char.isprintable() else ascii(char)[1:-1] for char in readable(text))
    return '"' + printable.replace("\\", "\\\\").replace('"', '\\"') + '"'


def _lines(predicate: str, rows: list[Row], rows_in_a_line: int = 1) -> str:
    width = len(rows[0]) * rows_in_a_line
    line = f"{predicate}({','.join(['%s'] * width)}).\n" if width else f"{predicate}.\n"
    return line * (len(rows) // rows_in_a_line) % tuple(chain.from_iterable(rows))


def _runs(rows: list[Row]) -> list[Row]:
    """Of `position` facts: the first node, the block, the first index and the number of further nodes."""
    nodes, blocks, indices = zip(*rows, strict=True)
    marks = list(zip(blocks, map(sub, nodes, indices), map(sub, nodes, count()), strict=True))
    starts = [0, *compress(count(1), map(ne, marks, marks[1:]))]
    return [(*rows[start], end - start - 1) for start, end in pairwise([*starts, len(rows)])]


def _packs(predicate: str, rows: list[Row]) -> Iterator[str]:
    arity, first = len(rows[0]), rows[0][0] if rows[0] else None
    if arity == 1 and isinstance(first, int) and rows == list(zip(range(first, first + len(rows)))):
        yield f"{predicate}({first}..{first + len(rows) - 1}).\n"
        return
    if predicate == "position" and len(rows) >= _WORTH_PACKING and 2 * len(runs := _runs(rows)) < len(rows):
        yield from _packs("_run", runs)
        yield "position(Node + More, Block, Index + More) :- _run(Node, Block, Index, Last), More = 0..Last.\n"
        return
    packed = len(rows) - len(rows) % _ROWS_IN_A_PACK if arity and len(rows) >= _WORTH_PACKING else 0
    if packed:
        yield _lines(f"_{predicate}", rows[:packed], _ROWS_IN_A_PACK)
        variables = [f"X{index}" for index in range(arity * _ROWS_IN_A_PACK)]
        pack = f"_{predicate}({','.join(variables)})"
        for start in range(0, len(variables), arity):
            yield f"{predicate}({','.join(variables[start : start + arity])}) :- {pack}.\n"
    if packed < len(rows):
        yield _lines(predicate, rows[packed:])
