"""Where the input itself pins nodes, a pin is its author's word. States how such nodes have moved, by their names."""

from __future__ import annotations

from collections.abc import Iterator

from declsched.analysis.flow import Flow
from declsched.ir.model import Function, Role


def unpinned(before: Function, after: Function) -> Iterator[tuple[int, int, int]]:
    """Each node of `after` that has left its pin or its guard: the node, its earlier block, and its block now."""
    if not before.has_stated_pins or before.schedule is None or after.schedule is None:
        return
    olds, homes = (
        {node.name: at for at, node in enumerate(before.nodes)},
        before.schedule.homes(len(before.nodes)),
    )
    blocks, flow = {block.name: at for at, block in enumerate(after.blocks)}, Flow(after)
    for index, (node, home) in enumerate(
        zip(after.nodes, after.schedule.homes(len(after.nodes)), strict=True)
    ):
        twin = olds.get((node.details and node.details.copy_of) or node.name, olds.get(node.name))
        if twin is None or home is None or home not in flow.dominators or (was := homes[twin]) is None:
            continue
        old = before.nodes[twin]
        tie = old.pin if old.pin is not None else old.below
        if old.role is not Role.ORDINARY or tie is None or old.effects:  # effects are judged by their meaning
            continue
        there = blocks.get(before.blocks[tie].name)
        if there is None or there == home or there not in flow.dominators:
            continue
        if not flow.run_in_step(there, home) and (
            old.pin is not None or not flow.dominators.is_ancestor(there, home)
        ):
            yield index, was, home
