"""The places where a value may stand, and the program with it there."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from declsched.api import questions
from declsched.api.arguments import Paths, Source, program_of, rules_in
from declsched.api.problem import Problem
from declsched.api.program import Program
from declsched.api.repair import repair
from declsched.api.verify import verify
from declsched.ir.model import DEFAULT_OBJECTIVES
from declsched.search.goal import Goal, solver_for
from declsched.search.where import Places
from declsched.support.errors import InputError, InvalidSchedule


def where(
    source: Source,
    *,
    node: str | None = None,
    expr: str | None = None,
    used_in: Sequence[str] = (),
    rules: Paths = (),
    unpin: bool = False,
    clone: bool = False,
) -> Places:
    """The blocks where an existing `node`, or a new expression, may stand. It is also needed in `used_in`."""
    if (node is None) == (expr is None):
        raise InputError("ask about either a node or an expression")
    used_in = [used_in] if isinstance(used_in, str) else used_in
    if isinstance(source, Problem) and not (rules or unpin or clone):
        return source._where(node, expr, used_in)
    program, goal = program_of(source), replace(_goal(rules), unpin=unpin, clone=clone)
    if expr is not None:
        return questions.about_expression(program, expr, used_in, goal)[2]
    return questions.about_node(program, node or "", used_in, goal)


def insert(
    source: Source, expr: str, *, used_in: Sequence[str] = (), block: str | None = None, rules: Paths = ()
) -> Program:
    """The program with the expression in `block`, or in its best one. Its free inputs move along if need be."""
    program = program_of(source)
    index, expression, places = questions.about_expression(
        program, expr, [used_in] if isinstance(used_in, str) else used_in, _goal(rules)
    )
    function, name = program._document.functions[index], block or places.best
    if name is None or places.why_not(name) is not None:
        raise InvalidSchedule(
            f"the expression may not stand in '{name}': {places.why_not(name)}"
            if name
            else "the expression has no legal block"
        )
    changed = program._with(program._document.insert(index, expression, function.block_named(name)))
    if function.schedule is None:
        return changed
    known, grown = {node.name for node in function.nodes}, changed._document.functions[index]
    for node in (node for node in grown.nodes if node.name not in known and node.pin is None):
        node.pin = grown.block_named(name)  # so that its inputs give way, and not the node itself
    mended = repair(changed, rules=rules, time_limit=None)
    if mended.ok:
        return program._with(mended.to_bytes())
    # An unfinished program may stay unfinished, but must not get worse.
    if _violations_in(changed) > _violations_in(program):
        raise InvalidSchedule(f"the expression does not fit\n{verify(changed)}")
    return program._with(changed.to_bytes())


def _violations_in(program: Program) -> int:
    return sum(len(function.violations) for function in verify(program).functions)


def _goal(paths: Paths) -> Goal:
    return Goal(DEFAULT_OBJECTIVES, solver=solver_for(rules := rules_in(paths)), rules=rules)
