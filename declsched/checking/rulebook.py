"""The rules of rules/: which apply to a function, which stand behind a kind of finding, and how the manual explains each.

The kind of a finding is the function symbol of its witness, or else the name of its rule.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable
from functools import cache
from pathlib import PurePath
from typing import NamedTuple

from declsched.checking.rule_index import rule_files
from declsched.checking.slicing import RuleSet, Slice, text_of
from declsched.checking.statement import SCHEDULE, Predicate, Statement
from declsched.ir.model import UNJUDGED_REWRITE, Dialect

STRUCTURE_FILES = ("constructs", "structure", "switches")
# A search chooses the schedule, and is told of every pair of blocks that dominance may hold between.
_GIVEN_TO_A_SEARCH = SCHEDULE | {"asked/2", "violation/2"}
_EXPLANATION = re.compile(r"^%! (\S+)\n((?:% .*\n)+)", re.MULTILINE)


def files_for(dialect: Collection[Dialect]) -> tuple[str, ...]:
    return tuple(stem for stem, file in rule_files().items() if file.scope is None or file.scope in dialect)


@cache
def rules_in(stems: tuple[str, ...]) -> RuleSet:
    return RuleSet(statement for stem in stems for statement in rule_files()[stem].statements)


def rules_for(dialect: Collection[Dialect]) -> RuleSet:
    return rules_in(files_for(dialect))


def rules_of_scope(scope: str) -> RuleSet:
    return rules_in(tuple(stem for stem, file in rule_files().items() if file.scope == scope))


def rule_text(stems: Iterable[str]) -> str:
    """Whole files, to be grounded together with an encoding."""
    files = [rule_files()[stem] for stem in stems]
    return "".join(file.directives + text_of(file.statements) for file in files)


# ---- Kinds of finding ----


@cache
def _violations(dialect: frozenset[Dialect]) -> dict[str, list[Statement]]:
    by_kind: dict[str, list[Statement]] = {}
    for statement in rules_for(dialect).statements:
        if statement.derives == ("violation/2",):
            by_kind.setdefault(statement.witness or statement.rule or "", []).append(statement)
    return by_kind


def kinds_of(dialect: frozenset[Dialect]) -> Collection[str]:
    return _violations(dialect).keys()


def file_of(kind: str) -> str:
    """The stem of the rule file that derives a kind of violation."""
    return PurePath(_violations(frozenset(Dialect))[kind][0].path).stem


@cache
def message_of(kind: str) -> str | None:
    """The template of its message. None if no clause has such a witness."""
    pattern = re.compile(rf'message\({re.escape(kind)}\(.*?\),"(.*)"\)\.')
    for file in rule_files().values():
        for statement in file.statements:
            if found := pattern.fullmatch(statement.text):
                return found[1]
    return None


@cache
def behind(dialect: frozenset[Dialect], kinds: frozenset[str]) -> Slice:
    """The clauses that a search needs to be bound by these kinds of violation."""
    roots = [statement for kind in sorted(kinds) for statement in _violations(dialect).get(kind, ())]
    return rules_for(dialect).behind(roots, _GIVEN_TO_A_SEARCH)


def reading(dialect: frozenset[Dialect], kinds: Collection[str], *predicates: Predicate) -> frozenset[str]:
    """Those of the kinds that depend on one of the predicates."""
    return frozenset(
        kind for kind in kinds if behind(dialect, frozenset([kind])).reads.intersection(predicates)
    )


# ---- The manual ----


class RuleEntry(NamedTuple):
    name: str
    explanation: str
    is_warning: bool
    statements: list[tuple[str, int, str]]  # file, line and text of each clause that derives it

    @property
    def summary(self) -> str:
        return re.split(r"(?<=\.) ", self.explanation, maxsplit=1)[0]


@cache
def rules() -> dict[str, RuleEntry]:
    explanations: dict[str, str] = {}
    clauses: dict[str, dict[tuple[str, int, str], None]] = {}
    violations = set()
    for file in rule_files().values():
        for name, comment in _EXPLANATION.findall(file.source):
            explanations[name] = " ".join(line.removeprefix("% ") for line in comment.splitlines())
        lines = file.source.split("\n")
        for statement in file.statements:
            if statement.rule is not None:
                written = "\n".join(lines[statement.line - 1 : statement.last_line])
                clauses.setdefault(statement.rule, {})[statement.path, statement.line, written] = None
                if statement.derives != ("warning/2",):
                    violations.add(statement.rule)
    entries = {}
    for name in (*explanations, *clauses):
        if name in clauses or name == UNJUDGED_REWRITE:  # which only a failed proof gives
            explanation = explanations.get(name, "Its file does not explain this rule.")
            entries[name] = RuleEntry(name, explanation, name not in violations, list(clauses.get(name, ())))
    return entries
