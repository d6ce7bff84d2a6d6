"""Reads a user's rule files. They are data, and nothing in them is run.

Each predicate of the user's own gets a prefix, so that it cannot clash with one of ours. Statements that depend on
cycle/2 are kept apart, for the order stage. A predicate that is read and never derived gives a warning.
"""

from __future__ import annotations

import os
from collections.abc import Collection, Iterator, Sequence
from pathlib import PurePath

from declsched.checking import loader
from declsched.checking.loader import Tree
from declsched.checking.smt_rules import Assertion, assertions_of, with_prefixes
from declsched.checking.statement import SHOWN, Predicate, Statement
from declsched.checking.user_rules import CYCLE, READABLE, RESERVED, UserRules
from declsched.ir.machine import Machine
from declsched.ir.model import Violation
from declsched.support.errors import InputError
from declsched.support.files import read_file
from declsched.support.text import Source, readable, suggestion

_SHOWN = f"{SHOWN}/1"
_ANSWERS = ("violation/2", "message/2")


def rule_source(path: str | os.PathLike[str]) -> str:
    """The solvers take only Unicode. Facts spell a stray byte of a name in the same way."""
    return readable("\n".join(Source(read_file(path)).lines()), backslash="\\\\")


def _read_files(
    paths: Sequence[str | os.PathLike[str]],
) -> tuple[list[tuple[str, list[Tree]]], list[Assertion]]:
    """The clauses of each file for clingo, and the assertions of all those for z3."""
    parsed: list[tuple[str, list[Tree]]] = []
    smt: list[Assertion] = []
    for path in [os.fspath(path) for path in paths]:
        try:
            text = rule_source(path)
            if PurePath(path).suffix.lower() == ".smt2":
                smt += (added := assertions_of(text, path, smt, READABLE))
                is_empty = not added
            else:
                parsed.append((path, list(map(loader.as_clause, loader.parse(text)))))
                is_empty = not any(tree.ast_type in loader.STATEMENTS for tree in parsed[-1][1])
            if is_empty:
                raise InputError("this file holds no rule")
        except InputError as error:
            raise InputError(error.cause, error.line, error.column, path) from None
    return parsed, smt


def load_rules(paths: Sequence[str | os.PathLike[str]], machine: Machine | None = None) -> UserRules:
    parsed, smt = _read_files(paths)
    clauses = loader.clauses_of(parsed)
    written = [loader.statement_of(tree, path) for path, tree in clauses]
    derived = {predicate for statement in written for predicate in statement.derives}
    ours = {*_ANSWERS, _SHOWN, *({*READABLE, CYCLE} - derived)}
    for statement in written:
        for predicate in set(statement.derives).intersection(RESERVED):
            cause = f"{predicate} is a fact about the schedule, so a rule cannot derive it"
            raise InputError(cause, statement.line, path=statement.path)
    statements = [_statement(path, tree, ours) for path, tree in clauses]
    for statement in statements:
        if machine is None and CYCLE in statement.reads:
            cause = f"{CYCLE} needs a machine, which `solve` and `verify` take from --machine"
            raise InputError(cause, statement.line, path=statement.path)
    warnings = list(
        _misspellings([statement for statement in written if _SHOWN not in statement.derives], written)
    )
    shown = tuple(statement for statement in statements if _SHOWN in statement.derives)
    asp, timed = _split_timed([statement for statement in statements if _SHOWN not in statement.derives])
    return UserRules(asp, with_prefixes(smt), warnings, timed=timed, shown=shown, machine=machine)


def _split_timed(statements: list[Statement]) -> tuple[tuple[Statement, ...], tuple[Statement, ...]]:
    """Those that do not depend on cycle/2, and those that do."""
    timed, reached = list[Statement](), {CYCLE}
    while found := [statement for statement in statements if reached.intersection(statement.reads)]:
        timed += found
        statements = [statement for statement in statements if reached.isdisjoint(statement.reads)]
        reached.update(*(statement.derives for statement in found))
    return tuple(statements), tuple(timed)


def _statement(path: str, tree: Tree, ours: Collection[Predicate]) -> Statement:
    set_apart = loader.renamed(tree, lambda predicate: predicate not in ours, "user_")
    statement = loader.as_violation(loader.statement_of(set_apart, path))
    if statement.is_definite and statement.derives == ("violation/2",):
        return statement._replace(rule=statement.rule or statement.place)
    return statement


def _misspellings(statements: list[Statement], with_shown: list[Statement]) -> Iterator[Violation]:
    read = {predicate for statement in with_shown for predicate in statement.reads}
    known = {*READABLE, CYCLE}.union(*(statement.derives for statement in statements))
    places: dict[Predicate, str] = {}
    for statement in statements:
        for predicate in (*statement.derives, *statement.reads):
            places[predicate] = f"{statement.path}:{statement.line}"
    for predicate, place in places.items():
        if predicate not in known:
            message = f"nothing derives {predicate}, so it is never true{suggestion(predicate, known)}"
            yield Violation("unknown-predicate", f"{place}: {message}")
        elif predicate not in read.union(_ANSWERS) and (hint := suggestion(predicate, _ANSWERS)):
            yield Violation("unknown-predicate", f"{place}: nothing reads {predicate}{hint}")
