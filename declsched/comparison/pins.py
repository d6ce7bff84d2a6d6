"""Where the input itself pins nodes, a pin is its author's word. This finds such nodes that have moved, by their names."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from declsched.analysis.flow import Flow
from declsched.ir.model import Function, Node, Role


class LeftPin(NamedTuple):
    node: int  # of the later version
    was: int  # its block in the earlier version
    now: int


def left_pins(before: Function, after: Function) -> Iterator[LeftPin]:
    """The nodes that have left their pin, or the block that they were tied below."""
    if not before.has_stated_pins or before.schedule is None or after.schedule is None:
        return
    olds = {node.name: index for index, node in enumerate(before.nodes)}
    old_homes, new_homes = before.schedule.homes(len(before.nodes)), after.schedule.homes(len(after.nodes))
    blocks, flow = {block.name: index for index, block in enumerate(after.blocks)}, Flow(after)
    for index, (node, now) in enumerate(zip(after.nodes, new_homes, strict=True)):
        original = node.details.copy_of if node.details else ""
        twin = olds.get(original, olds.get(node.name))
        if twin is None or now is None or (was := old_homes[twin]) is None:
            continue
        tie = _tie(before.nodes[twin])
        there = None if tie is None else blocks.get(before.blocks[tie].name)
        if there is not None and not _may_stand(before.nodes[twin], there, now, flow):
            yield LeftPin(index, was, now)


def _tie(node: Node) -> int | None:
    if node.role is not Role.ORDINARY or node.effects:  # effects are judged by what they mean
        return None
    return node.below if node.pin is None else node.pin


def _may_stand(node: Node, tie: int, block: int, flow: Flow) -> bool:
    if tie == block or tie not in flow.dominators or block not in flow.dominators:
        return True
    return flow.run_in_step(tie, block) or (node.pin is None and flow.dominators.is_ancestor(tie, block))
