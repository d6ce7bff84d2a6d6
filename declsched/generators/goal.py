"""A shape that every generated program is to have, said in rules. They are data, and nothing in them is run.

A goal's own predicates are renamed apart from ours, and `goal` becomes a constraint. The result is added to the program
of `solver.py`, at the first of a few sizes for which the solver finds a graph.
"""

from __future__ import annotations

import os
from functools import cache, lru_cache
from random import Random
from typing import NamedTuple

from declsched.checking import loader
from declsched.checking.slicing import RuleSet
from declsched.checking.statement import Predicate, Statement
from declsched.checking.user_files import rule_source
from declsched.engines import asp
from declsched.generators import solver
from declsched.ir.model import Function
from declsched.support.errors import InputError
from declsched.support.text import suggestion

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


@cache
def _vocabulary() -> RuleSet:
    paths = ("encodings/asp/goals.lp", "rules/reference/dominator_paths.lp")
    return RuleSet(loader.statements("".join(map(asp.program_text, paths))))


def _with_vocabulary(rules: str) -> str:
    """Only the clauses that it reads, since each slows the search."""
    return _vocabulary().behind(loader.statements(rules)).text


def load_goal(path: str | os.PathLike[str], needs_structure: bool) -> HuntGoal:
    """Raises an InputError unless some valid graph meets it."""
    try:
        return _possible(rule_source(path), needs_structure)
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


@cache
def _ours() -> frozenset[Predicate]:
    statements = (*loader.statements(solver.rules(is_structured=True)), *_vocabulary().statements)
    return frozenset(predicate for statement in statements for predicate in statement.derives)


def _rules(text: str) -> str:
    trees = [tree for _, tree in loader.clauses_of([("", loader.parse(text))])]
    statements = [loader.statement_of(tree) for tree in trees]
    derived = {predicate for statement in statements for predicate in statement.derives}
    for statement in statements:
        if cause := _objection(statement, derived):
            raise InputError(cause, statement.line)
    own = derived - {"violation/2"}
    lines = [str(loader.renamed(tree, own.__contains__, "own_")) for tree in trees]
    for predicate in sorted(derived):
        name, _, arity = predicate.partition("/")
        if name == "goal":
            lines.append(f":- not own_goal({','.join('_' * int(arity))}).")
    if "violation/2" not in derived and not any(line.startswith((":-", "#false")) for line in lines):
        raise InputError(f"this goal asks for nothing; {_HOW}", 1)
    return "".join(f"{line}\n" for line in lines)


def _objection(statement: Statement, derived: set[Predicate]) -> str | None:
    if statement.weight is not None:
        return f"a goal has no objective; {_HOW}"
    for predicate in statement.derives:
        if predicate in _GUESSED:
            return f"the solver chooses {predicate}, so a goal cannot derive it; {_HOW}"
    for predicate in statement.reads:
        if predicate not in derived and predicate not in _ours():
            hint = suggestion(predicate, _ours())
            return f"a graph has no {predicate}, and the goal does not derive it{hint}"
    return None
