"""The order of effects that a given schedule implies."""

from __future__ import annotations

from dataclasses import replace

from declsched.analysis.flow import Flow
from declsched.ir.model import ENTRY, Effect, Function, Node, Role

_ORDERING = frozenset({Effect.WRITES, Effect.CHECKS})


def with_effect_order(function: Function) -> Function:
    """Ties each pinned effect to those before it in its block, where either of the two writes or checks."""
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
            if not _ORDERING.isdisjoint(node.effects):
                earlier = tuple(since) or last_write
                last_write, since = (index,), []
            else:
                since.append(index)
            if earlier:
                nodes[index] = node.with_after(earlier)
    if function.has_stated_pins and any(Effect.CHECKS in node.effects for node in nodes):
        _tie_to_checks(function, nodes)
    return replace(function, nodes=nodes)


def _tie_to_checks(function: Function, nodes: list[Node]) -> None:
    """An effect that is only tied below a block still follows the check that guarded it.

    And a check still follows the writes that could be seen when it failed.
    """
    assert function.schedule is not None
    flow = Flow(function)
    at_end: dict[int, tuple[tuple[int, ...], tuple[int, ...]]] = {}
    for block in flow.rpo:
        check, writes = ((), ()) if block == ENTRY else at_end[flow.dominators.parent[block]]
        for index in dict.fromkeys(function.schedule.order[block]):
            node = nodes[index]
            if Effect.CHECKS in node.effects:
                nodes[index], check, writes = node.with_after(writes), (index,), ()
            elif node.effects and node.pin is None:
                nodes[index] = node.with_after(check)
                if Effect.WRITES in node.effects:
                    writes += (index,)
        at_end[block] = check, writes
