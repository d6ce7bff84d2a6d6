"""Ties each fast form to the text of the clauses that it stands for, so that an edit to rules/ turns it off.

A fast form is code that knows what some clauses say: an encoding that cannot break a rule, or a shortcut of the checker.
encodings/asp/ruled_out.lp lists each with a checksum of those clauses. Where that differs, the clauses themselves decide.
"""

from __future__ import annotations

import zlib
from collections.abc import Iterable
from functools import cache

from declsched.checking import rulebook
from declsched.checking.slicing import text_of
from declsched.checking.statement import SCHEDULE, Statement
from declsched.engines import asp
from declsched.engines.backend import Deadline
from declsched.engines.facts import Facts
from declsched.ir.model import Dialect

PATH = "encodings/asp/ruled_out.lp"
CHECKER = "checker_shortcuts"
DOMINANCE = "dominance_on_demand"
_EVERY_DIALECT = frozenset(Dialect)


def checksum(name: str) -> str:
    """Of the clauses that a fast form stands for. Any name but the two above is a kind of violation."""
    clauses: Iterable[Statement] = rulebook.rules_for(_EVERY_DIALECT).statements
    if name == DOMINANCE:
        clauses = [
            clause for clause in clauses if "dominates/2" in clause.reads or "asked/2" in clause.derives
        ]
    elif name == CHECKER:
        clauses = [clause for clause in clauses if clause.reads]  # a message may be reworded freely
    else:
        clauses = rulebook.behind(_EVERY_DIALECT, frozenset([name])).statements
    return f"{zlib.crc32(text_of(clauses).encode()):08x}"


@cache
def listed() -> dict[str, str]:
    control = asp.ground(asp.program_text(PATH), Facts(), Deadline())
    return {str(atom.symbol.arguments[0]): atom.symbol.arguments[1].string for atom in control.symbolic_atoms}


@cache
def holds(name: str) -> bool:
    return name in listed() and listed()[name] == checksum(name)


@cache
def unencoded(dialect: frozenset[Dialect]) -> frozenset[str]:
    """The kinds of violation that depend on the schedule, and that no encoding rules out by itself."""
    kinds = [kind for kind in rulebook.kinds_of(dialect) if not holds(kind)]
    return rulebook.reading(dialect, kinds, *SCHEDULE)
