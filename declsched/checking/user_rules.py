"""A user's own rules: ASP for clingo, or an SMT-LIB template for z3. They are data, and nothing in them is run.

Each predicate of the user's own gets a prefix, so that it cannot clash with one of ours. Statements that depend on
cycle/2 are kept apart, for the order stage. A predicate that is read and never derived gives a warning.
"""

from __future__ import annotations

import os
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import PurePath

from declsched.checking import loader
from declsched.checking.loader import Predicate, Statement, Tree
from declsched.checking.slicing import text_of
from declsched.checking.smt_rules import Assertion, assertions_of, with_prefixes
from declsched.engines.s_expressions import Form
from declsched.ir.machine import Machine
from declsched.ir.model import Violation
from declsched.support.errors import InputError
from declsched.support.files import read_file
from declsched.support.text import Source, readable, suggestion

# To derive one of these is a mistake. Any other predicate that a user's files derive is theirs, whatever its name.
_RESERVED = (
    *"at/2 node/1 block/1 entry/1 name/2 op/2 cost/2 uses/2 after/2 pinned/2 given/2 effect/2".split(),
    *"branch/2 dominates/2 loop_depth/2".split(),
)
# What docs/rules.md lists. A search can state or choose each of them, in both solvers.
READABLE = (*_RESERVED, "before/2", "frequency/2", "phi_input/3")
CYCLE = "cycle/2"  # it takes a machine, and no search can choose it
_SHOWN = f"{loader.SHOWN}/1"
_ANSWERS = ("violation/2", "message/2")


@dataclass(frozen=True, slots=True)
class UserRules:
    asp: tuple[Statement, ...] = ()
    smt: tuple[Assertion, ...] = ()
    warnings: list[Violation] = field(default_factory=list)
    built_in: tuple[Statement, ...] = ()  # clauses from rules/ that a search has to be told of
    timed: tuple[Statement, ...] = ()  # those that depend on cycle/2. Only the order stage is bound by them
    shown: tuple[Statement, ...] = ()
    machine: Machine | None = None

    def __bool__(self) -> bool:
        return bool(self.asp or self.smt or self.built_in or self.timed)

    @property
    def has_objectives(self) -> bool:
        return any(self.objectives())

    @property
    def may_reward(self) -> bool:
        """Whether an objective could be negative. A variable can only be if something subtracts or negates."""
        negates = any(part.negates for part in self._parts())
        return negates and not all(weight.isdigit() for weight, _ in self.objectives())

    def objectives(self) -> Iterator[tuple[str, str]]:
        """The weight and the level of each, as they are written."""
        for statement in self.asp + self.timed:
            if statement.weight is not None and statement.level is not None:
                yield statement.weight, statement.level
        yield from filter(None, (assertion.objective for assertion in self.smt))

    def without_objectives(self) -> UserRules:
        asp = tuple(statement for statement in self.asp if statement.weight is None)
        timed = tuple(statement for statement in self.timed if statement.weight is None)
        return replace(
            self, asp=asp, timed=timed, smt=tuple(part for part in self.smt if part.objective is None)
        )

    def program(self) -> str:
        return text_of(self.asp + self.built_in)

    def commands(self) -> list[Form]:
        return [assertion.form for assertion in self.smt]

    def names(self) -> list[str]:
        return list(dict.fromkeys(part.rule for part in self._parts() if part.rule is not None))

    def only(self, names: Collection[str]) -> UserRules:
        kept = {None, *names}
        return replace(
            self,
            asp=tuple(statement for statement in self.asp if statement.rule in kept),
            smt=tuple(assertion for assertion in self.smt if assertion.rule in kept),
            timed=tuple(statement for statement in self.timed if statement.rule in kept),
            built_in=tuple(statement for statement in self.built_in if statement.rule in kept),
        )

    def reads(self) -> set[Predicate]:
        words = {word for assertion in self.smt for word in assertion.words()}
        read = {predicate for predicate in READABLE if predicate.partition("/")[0] in words}
        return read.union(*(statement.reads for statement in self.asp + self.built_in))

    def _parts(self) -> list[Statement | Assertion]:
        return [*self.asp, *self.timed, *self.smt, *self.built_in]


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
        for predicate in set(statement.derives).intersection(_RESERVED):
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
