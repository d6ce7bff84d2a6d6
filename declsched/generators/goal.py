"""A shape that every generated program is to have, said in rules. They are data, and nothing in them is run.

A goal's own predicates are renamed apart from ours, and `goal` becomes a constraint. The result is added to the program
of `solver.py`, at the first of a few sizes for which the solver finds a graph.
"""

from __future__ import annotations

import os
import re
from difflib import get_close_matches
from functools import cache, lru_cache
from random import Random
from typing import Any, NamedTuple

from clingo import ast

from declsched.checking.user_rules import _parse
from declsched.engines import asp
from declsched.generators import solver
from declsched.ir.model import Function
from declsched.support.errors import InputError
from declsched.support.files import read_file
from declsched.support.text import Source

# Numbers of blocks, each with the conflicts that the solver may spend on it. The last is for a proof, if no other gave one.
_SIZES = {10: 4_000, 14: 1_000, 7: 10_000}
_GRAPHS_OF_A_GROUNDING = 8
_GUESSED = {"block/1", "entry/1", "branch/2", "target/3", "switch/1", "selection_merge/2", "loop_merge/3"}
_HOW = "write `goal :- ...` for what a graph has to have, or `:- ...` for what it must not"


class HuntGoal(NamedTuple):
    text: str  # as the user wrote it
    rules: str
    size: int
    is_structured: bool

    def graphs(self) -> solver.Graphs:
        return solver.Graphs(self.size, self.is_structured, _with_vocabulary(self.rules))


@lru_cache(maxsize=8)
def some_graphs(goal: HuntGoal, seed: str) -> list[Function]:
    """From a grounding of their own, as under a goal each depends on the searches before it."""
    graphs, rng = goal.graphs(), Random(seed)
    return [graphs.draw(rng) for _ in range(_GRAPHS_OF_A_GROUNDING)]


def _vocabulary() -> list[str]:
    """In parts, of which each reads only from later ones."""
    parts = asp.program_text("encodings/asp/goals.lp").split("\n\n")
    return [f"{part}\n" for part in (*parts, asp.program_text("rules/reference/dominator_paths.lp"))]


def _with_vocabulary(rules: str) -> str:
    """Only the parts that it reads, since each slows the search."""
    for part in _vocabulary():
        if any(re.search(rf"\b{head}\(", rules) for head in re.findall(r"^(\w+)\(", part, re.MULTILINE)):
            rules += part
    return rules


def load_goal(path: str | os.PathLike[str], needs_structure: bool) -> HuntGoal:
    """Raises an InputError unless some valid graph meets it."""
    try:
        return _possible("\n".join(Source(read_file(path)).lines()), needs_structure)
    except InputError as error:
        raise InputError(error.cause, error.line, error.column, os.fspath(path)) from None


def _possible(text: str, needs_structure: bool) -> HuntGoal:
    rules, ruled_out = _rules(text), 0
    for size, most_conflicts in _SIZES.items():
        if size <= ruled_out:
            continue
        answers = []
        for is_structured in (True,) if needs_structure else (True, False):
            goal = HuntGoal(text, rules, size, is_structured)
            answers.append(goal.graphs().is_possible(most_conflicts))
            if answers[-1]:
                return goal
        if None not in answers:
            ruled_out = size
    if not ruled_out:
        raise InputError("the solver found no graph that meets this goal, and no proof that there is none")
    raise InputError(
        f"this goal is impossible in up to {ruled_out} blocks, and the solver found no larger graph either"
    )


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
    for statement in statements:
        if statement.ast_type != ast.ASTType.Rule:
            continue
        head = statement.head
        if "elements" in head.child_keys and head.ast_type != ast.ASTType.HeadAggregate:
            for element in head.elements:  # their conditions are read, not derived
                heads(element.literal)
        else:
            heads(head)
    return heads.lines


@cache
def _ours() -> frozenset[str]:
    statements: list[Any] = []
    ast.parse_string(solver.rules(is_structured=True) + "".join(_vocabulary()), statements.append)
    return frozenset(_derived(statements))


def _unknown(predicate: str) -> str:
    near = get_close_matches(predicate, sorted(_ours()), n=1, cutoff=0.75)
    hint = f"; did you mean {near[0]}?" if near else ""
    return f"a graph has no {predicate}, and the goal does not derive it{hint}"


def _rules(text: str) -> str:
    statements = _parse(text)
    for statement in statements:
        if statement.ast_type == ast.ASTType.Minimize:
            raise InputError(f"a goal has no objective; {_HOW}", statement.location.begin.line)
    derived = _derived(statements)
    for predicate in sorted(derived.keys() & _GUESSED):
        raise InputError(
            f"the solver chooses {predicate}, so a goal cannot derive it; {_HOW}", derived[predicate]
        )
    mentioned = _Predicates(frozenset(derived) - {"violation/2"})
    lines = [str(mentioned(statement)) for statement in statements]
    for predicate, line in mentioned.lines.items():
        if predicate not in derived and predicate not in _ours():
            raise InputError(_unknown(predicate), line)
    for predicate in derived:
        name, _, arity = predicate.partition("/")
        if name == "goal":
            lines.append(f":- not own_goal({','.join('_' * int(arity))}).")
    if "violation/2" not in derived and not any(line.startswith((":-", "#false")) for line in lines):
        raise InputError(f"this goal asks for nothing; {_HOW}", 1)
    return "".join(f"{line}\n" for line in lines)
