"""The order of effects that a given schedule implies."""

from __future__ import annotations

from dataclasses import replace

from declsched.ir.model import Effect, Function, Role


def with_effect_order(function: Function) -> Function:
    """Ties each pinned effect to those before it in its block, where either of the two writes."""
    if function.schedule is None:
        return function
    nodes = function.nodes.copy()
    for block, members in enumerate(function.schedule.order):
        last_write: tuple[int, ...] = ()
        since: list[int] = []
        for index in dict.fromkeys(members):
            node = nodes[index]
            if not node.effects or node.pin != block or node.role is not Role.ORDINARY:
                continue
            earlier = last_write
            if Effect.WRITES in node.effects:
                earlier = tuple(since) or last_write
                last_write, since = (index,), []
            else:
                since.append(index)
            if earlier:
                nodes[index] = node.with_after(earlier)
    return replace(function, nodes=nodes)
