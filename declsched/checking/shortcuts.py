"""Three helper predicates of the rules, which Python can state faster when the schedule is given.

The rules define each of these predicates, and a search uses those definitions. A test holds that the
findings are the same either way, and an edit to the rules turns the shortcuts off (see `fast_forms`).
They are only for a schedule that lists each node once.
"""

from __future__ import annotations

from itertools import chain

from declsched.checking.vocabulary import Numbering
from declsched.engines.facts import Row
from declsched.ir.model import Function


def _checked_uses(numbering: Numbering) -> list[Row]:
    """Those whose value stands in the same block, but not above the user."""
    nodes, base, rows = numbering.function.nodes, numbering.first_node, list[Row]()
    for members in numbering.order:
        ahead = set(members)
        for node in members:
            if not ahead.isdisjoint(inputs := nodes[node].inputs):
                rows += [(base + node, base + value) for value in inputs if value in ahead]
            ahead.remove(node)
    return rows


def _homes(numbering: Numbering) -> dict[int, int]:
    blocks = enumerate(numbering.order, numbering.first_block)
    return {node: block for block, members in blocks for node in members}


def _crosses(numbering: Numbering) -> list[Row]:
    nodes, base, homes = numbering.function.nodes, numbering.first_node, _homes(numbering)
    return [
        (base + user, base + value, homes[value], block)
        for user, block in homes.items()
        for value in nodes[user].inputs
        if homes[value] != block
    ]


def _carried(numbering: Numbering) -> list[Row]:
    blocks, base, homes = numbering.first_block, numbering.first_node, _homes(numbering)
    return [
        (number, base + value, homes[value], blocks + pred)
        for number, node in numbering.nodes()
        for pred, value in node.incoming
        if not isinstance(value, str) and homes[value] != blocks + pred
    ]


SHORTCUTS = {"checked_use/2": _checked_uses, "crosses/4": _crosses, "carried/4": _carried}


def lists_each_node_once(function: Function) -> bool:
    listed = list(chain.from_iterable(function.schedule.order if function.schedule else ()))
    return len(listed) == len(set(listed)) == len(function.nodes)
