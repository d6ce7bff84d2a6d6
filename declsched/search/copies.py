"""Turns a placement in which a node stands in several blocks into a function with a node for each copy."""

from __future__ import annotations

from dataclasses import replace
from itertools import count

from declsched.analysis.liveness import Placement
from declsched.analysis.ranges import Ranges
from declsched.ir.editor import with_uses
from declsched.ir.model import Function


def with_copies(ranges: Ranges, placement: Placement) -> tuple[Function, list[int]]:
    """Also returns each node's block. The original keeps its given block if it can, and a use takes the nearest copy."""
    function, tree = ranges.function, ranges.tree
    homes = [
        given if given in blocks else blocks[0] for given, blocks in zip(ranges.given, placement, strict=True)
    ]
    copies = {node: {homes[node]: node} for node, blocks in enumerate(placement) if len(blocks) > 1}
    if not copies:
        return function, homes
    nodes = function.nodes.copy()
    names = {item.name for items in (function.nodes, function.blocks) for item in items}
    for node, copy_in in copies.items():
        fresh = (
            name for number in count(2) if (name := f"{function.nodes[node].name}.{number}") not in names
        )
        for block in (block for block in placement[node] if block != homes[node]):
            copy_in[block] = len(nodes)
            nodes.append(replace(nodes[node], name=next(fresh), origin=node))
            names.add(nodes[-1].name)
            homes.append(block)

    def nearest(value: int, block: int) -> int:
        above = [home for home in copies.get(value, ()) if tree.is_ancestor(home, block)]
        return copies[value][max(above, key=tree.depth.__getitem__)] if above else value

    for index, user in enumerate(nodes):
        if any(value in copies for value in user.operands):
            nodes[index] = with_uses(user, homes[index], nearest)
    return replace(function, nodes=nodes), homes
