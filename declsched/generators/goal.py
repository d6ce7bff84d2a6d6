"""A shape that every generated program is to have, said in rules. They are data, and nothing in them is run."""

from __future__ import annotations

import os
from difflib import get_close_matches
from functools import cache
from typing import Any, NamedTuple

from clingo import ast

from declsched.checking.user_rules import _parse
from declsched.engines import asp
from declsched.generators import solver
from declsched.support.errors import InputError
from declsched.support.files import read_file
from declsched.support.text import Source

_SIZES = (10, 14)  # in blocks. The larger is tried only if the smaller has no room
_MOST_CONFLICTS = 100_000
_GUESSED = {"block/1", "entry/1", "branch/2", "target/3", "switch/1", "selection_merge/2", "loop_merge/3"}
_HOW = "write `goal :- ...` for what a graph has to have, or `:- ...` for what it must not"


class Goal(NamedTuple):
    text: str  # as the user wrote it
    rules: str
    size: int
    is_structured: bool

    def graphs(self) -> solver.Graphs:
        return solver.graphs(self.size, self.is_structured, _vocabulary() + self.rules)


def _vocabulary() -> str:
    return asp.program_text("rules/reference/dominator_paths.lp") + asp.program_text("encodings/asp/goals.lp")


def load_goal(path: str | os.PathLike[str], needs_structure: bool) -> Goal:
    """Raises an InputError unless some valid graph meets it."""
    try:
        rules = _rules(text := "\n".join(Source(read_file(path)).lines()))
        goals = [
            Goal(text, rules, size, each)
            for size in _SIZES
            for each in [True] + [False] * (not needs_structure)
        ]
        for goal in goals:
            is_possible = goal.graphs().is_possible(_MOST_CONFLICTS)
            if is_possible:
                return goal
            if is_possible is None:
                raise InputError(_too_hard(goal.size))
        raise InputError(f"this goal is impossible: no valid graph of up to {_SIZES[-1]} blocks meets it")
    except InputError as error:
        raise InputError(error.cause, error.line, error.column, os.fspath(path)) from None


def _too_hard(size: int) -> str:
    if size == _SIZES[0]:
        return "the solver gave up on this goal: it found no graph that meets it, and no proof that there is none"
    return f"this goal is impossible in up to {_SIZES[0]} blocks, and the solver gave up on {size}"


class _Predicates(ast.Transformer):
    """Lists the predicates of what it visits, each with its line, and sets those in `own` apart from ours."""

    def __init__(self, own: frozenset[str] = frozenset()) -> None:
        self.lines: dict[str, int] = {}
        self._own = own

    def visit_SymbolicAtom(self, atom: Any) -> Any:
        return atom.update(symbol=self._visit_term(atom.symbol))

    def _visit_term(self, term: Any) -> Any:
        if term.ast_type != ast.ASTType.Function:  # a pool, or classical negation
            (key,) = term.child_keys
            inner = getattr(term, key)
            return term.update(
                **{key: [*map(self._visit_term, inner)] if key == "arguments" else self._visit_term(inner)}
            )
        self.lines.setdefault(predicate := f"{term.name}/{len(term.arguments)}", term.location.begin.line)
        return term.update(name=f"own_{term.name}") if predicate in self._own else term


def _derived(statements: list[Any]) -> dict[str, int]:
    heads = _Predicates()
    for head in (each.head for each in statements if each.ast_type == ast.ASTType.Rule):
        elements = [element.literal for element in head.elements] if "elements" in head.child_keys else [head]
        for element in elements if head.ast_type != ast.ASTType.HeadAggregate else [head]:
            heads(element)
    return heads.lines


@cache
def _ours() -> frozenset[str]:
    statements: list[Any] = []
    ast.parse_string(solver.rules(is_structured=True) + _vocabulary(), statements.append)
    return frozenset(_derived(statements))


def _rules(text: str) -> str:
    statements = _parse(text)
    for each in (each for each in statements if each.ast_type == ast.ASTType.Minimize):
        raise InputError(f"a goal has no objective; {_HOW}", each.location.begin.line)
    derived = _derived(statements)
    for predicate in sorted(derived.keys() & _GUESSED):
        raise InputError(
            f"the solver chooses {predicate}, so a goal cannot derive it; {_HOW}", derived[predicate]
        )
    mentioned = _Predicates(frozenset(derived) - {"violation/2"})
    lines = [str(mentioned(each)) for each in statements]
    for predicate in (each for each in mentioned.lines if each not in derived and each not in _ours()):
        hint = "".join(
            f"; did you mean {near}?" for near in get_close_matches(predicate, sorted(_ours()), 1, 0.75)
        )
        raise InputError(
            f"a graph has no {predicate}, and the goal does not derive it{hint}", mentioned.lines[predicate]
        )
    for arity in (int(each.removeprefix("goal/")) for each in derived if each.startswith("goal/")):
        lines.append(f":- not own_goal({','.join('_' * arity)}).")
    if "violation/2" not in derived and not any(line.startswith((":-", "#false")) for line in lines):
        raise InputError(f"this goal asks for nothing; {_HOW}", 1)
    return "".join(f"{line}\n" for line in lines)
