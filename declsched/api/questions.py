"""Finds the function of a program that a `where` question is about, and asks it there."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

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
    owners = [as_searched(each, goal) for each in program._to_search(goal.unpin) if each.nodes_named(node)]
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
    errors: list[InputError] = []

    def readings() -> Iterator[tuple[int, Expression]]:
        for index in program._chosen:
            try:
                blocks = list(map(program._document.functions[index].block_named, used_in))
                yield index, program._document.expression(index, expr, blocks)
            except InputError as error:
                errors.append(error)

    functions = program._document.functions
    found = sorted(readings(), key=lambda each: _affinity(functions[each[0]], each[1]), reverse=True)
    if not found:
        error = max(
            errors,
            key=lambda each: (isinstance(each, ForeignName), each.line or 0, each.column or 0),
            default=InputError("there is no function"),
        )
        raise InputError(error.cause, error.line, error.column, "--expr" if error.line else None)
    if len(found) > 1 and _affinity(functions[found[0][0]], found[0][1]) == _affinity(
        functions[found[1][0]], found[1][1]
    ):
        raise InputError("the expression fits several functions; choose one")
    index, expression = found[0]
    ranges = _ranges(as_searched(functions[index], goal))
    return (
        index,
        expression,
        Question(
            ranges, expression.node, expression.used_in, expression.users, expression.is_free, goal
        ).places(),
    )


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
