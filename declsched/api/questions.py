"""Finds the function of a program that a `where` question is about, and asks it there."""

from __future__ import annotations

from collections.abc import Sequence

from declsched.analysis.flow import Flow
from declsched.analysis.ranges import Ranges
from declsched.api.program import Program
from declsched.formats.document import Expression, ForeignName
from declsched.ir.model import Function
from declsched.search.export import as_searched
from declsched.search.goal import Goal
from declsched.search.where import Places, Question, refuse_cycles
from declsched.support.errors import InputError


def about_node(program: Program, node: str, used_in: Sequence[str], goal: Goal) -> Places:
    owners = [
        as_searched(function, goal)
        for function in program._to_search(goal.unpin)
        if function.nodes_named(node)
    ]
    if not owners:
        raise InputError(f"there is no node '{node}'")
    if len(owners) > 1:
        raise InputError(f"{len(owners)} functions have a node '{node}'; choose one")
    index, blocks = owners[0].node_named(node), list(map(owners[0].block_named, used_in))
    return Question(_ranges(owners[0]), index, blocks, goal=goal).places()


def about_expression(
    program: Program, expr: str, used_in: Sequence[str], goal: Goal
) -> tuple[int, Expression, Places]:
    """The function is the one that has the expression's names; of several, the one that has the most of them."""
    if expr.encode(errors="replace").decode() != expr:
        raise InputError("the expression is not valid UTF-8")
    functions = program._document.functions
    readings: dict[int, Expression] = {}  # by the index of the function
    errors: list[InputError] = []
    for index in program._chosen:
        try:
            blocks = list(map(functions[index].block_named, used_in))
            readings[index] = program._document.expression(index, expr, blocks)
        except InputError as error:
            errors.append(error)
    if not readings:
        raise _furthest(errors)
    affinities = {index: _affinity(functions[index], reading) for index, reading in readings.items()}
    best = max(affinities.values())
    index, *others = (index for index, affinity in affinities.items() if affinity == best)
    if others:
        raise InputError("the expression fits several functions; choose one")
    expression = readings[index]
    ranges = _ranges(as_searched(functions[index], goal))
    return (
        index,
        expression,
        Question(
            ranges, expression.node, expression.used_in, expression.users, expression.is_free, goal
        ).places(),
    )


def _furthest(errors: Sequence[InputError]) -> InputError:
    """The error of the function in which the expression came nearest to making sense."""
    if not errors:
        return InputError("there is no function")
    furthest = max(
        errors, key=lambda error: (isinstance(error, ForeignName), error.line or 0, error.column or 0)
    )
    return InputError(furthest.cause, furthest.line, furthest.column, "--expr" if furthest.line else None)


def _affinity(function: Function, expression: Expression) -> tuple[int, int]:
    """An expression of constants alone goes to the function that is still being built, or that is extern."""
    facts = function.facts
    return len(expression.node.inputs) + len(expression.users), sum(
        bool(facts.get(name)) for name in ("hidden", "unbound", "extern")
    )


def _ranges(function: Function) -> Ranges:
    ranges = Ranges(function, Flow(function), settles_unused=False)
    refuse_cycles(ranges)
    return ranges
