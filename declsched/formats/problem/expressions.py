"""A new node for a problem, written as in a .sched file: `mul(a, b) cost=3`, with or without `name =`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from declsched.formats.document import Expression, ForeignName
from declsched.formats.problem.records import FunctionReader, RecordError
from declsched.formats.problem.sched_lines import Line
from declsched.ir.model import Function, Role, Schedule
from declsched.support.errors import InputError

_NAMELESS = '"" = '


def read_expression(reader: FunctionReader, text: str, used_in: Sequence[int]) -> Expression:
    """`used_in` has the blocks that are to use the value."""
    is_named = "=" in text.partition("(")[0]
    prefix = "" if is_named else _NAMELESS
    try:
        record = Line(prefix + text, 1).record
        node = reader.read_node(record, path=(), home=None)
    except InputError as error:
        raise InputError(error.cause, 1, max((error.column or 0) - len(prefix), 1)) from None
    except RecordError as error:
        match error.path:  # such as ("inputs", 1), for an operand that names no node
            case (str(key), int(index)):
                name = record[key][index]
            case _:
                name = ""
        raise ForeignName(error.cause, 1, text.find(str(name), text.find("(") + 1) + 1) from None
    if node.role is not Role.ORDINARY:
        raise InputError("a phi or a terminator has its place already", 1, 1)
    return Expression(text, node, is_free=not node.effects, users=(), used_in=tuple(used_in))


def with_node(function: Function, expression: Expression, block: int) -> Function:
    """In a function with no schedule, the node is left for `solve` to place."""
    taken = {node.name for node in function.nodes}
    if expression.node.name in taken:
        raise InputError(f"there is already a node '{expression.node.name}'")
    name = expression.node.name or next(
        name for number in range(1, len(taken) + 2) if (name := f"new{number}") not in taken
    )
    result = replace(function, nodes=[*function.nodes, replace(expression.node, name=name)])
    if function.schedule is not None:
        order = [nodes.copy() for nodes in function.schedule.order]
        position = len(order[block])
        if order[block] and function.nodes[order[block][-1]].role is Role.TERMINATOR:
            position -= 1
        order[block].insert(position, len(function.nodes))
        result.schedule = Schedule(order, function.schedule.layout)
    return result
