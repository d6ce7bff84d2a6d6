"""A user's own rules, once they are read: ASP for clingo, or an SMT-LIB template for z3."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from declsched.checking.slicing import text_of
from declsched.checking.statement import Predicate, Statement
from declsched.ir.model import Violation

if TYPE_CHECKING:
    from declsched.checking.smt_rules import Assertion
    from declsched.engines.s_expressions import Form
    from declsched.ir.machine import Machine

# To derive one of these is a mistake. Any other predicate that a user's files derive is theirs, whatever its name.
RESERVED = (
    *"at/2 node/1 block/1 entry/1 name/2 op/2 cost/2 uses/2 after/2 pinned/2 given/2 effect/2".split(),
    *"branch/2 dominates/2 loop_depth/2".split(),
)
# What docs/rules.md lists. A search can state or choose each of them, in both solvers.
READABLE = (*RESERVED, "before/2", "frequency/2", "phi_input/3")
CYCLE = "cycle/2"  # it takes a machine, and no search can choose it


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
