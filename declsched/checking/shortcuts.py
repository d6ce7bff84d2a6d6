"""Three helper predicates of the rules, which Python can state faster when the schedule is given.

The rules define each of these predicates, and a search uses those definitions. A test holds that the
findings are the same either way. The shortcuts are only for a schedule that lists each node once.
"""

from __future__ import annotations

from collections.abc import Iterable
from itertools import chain

from declsched.checking.vocabulary import Numbering
from declsched.engines.facts import Facts, Row
from declsched.ir.model import Function, Schedule


def _checked_uses(numbering: Numbering, schedule: Schedule) -> list[Row]:
    """Those whose value stands in the same block, but not above the user."""
    nodes, base, rows = numbering.function.nodes, numbering.first_node, list[Row]()
    for members in schedule.order:
        ahead = set(members)
        for node in members:
            if not ahead.isdisjoint(inputs := nodes[node].inputs):
                rows += [(base + node, base + value) for value in inputs if value in ahead]
            ahead.remove(node)
    return rows


def _homes(numbering: Numbering, schedule: Schedule) -> dict[int, int]:
    blocks = enumerate(schedule.order, numbering.first_block)
    return {node: block for block, members in blocks for node in members}


def _crosses(numbering: Numbering, schedule: Schedule) -> list[Row]:
    nodes, base, homes = numbering.function.nodes, numbering.first_node, _homes(numbering, schedule)
    return [
        (base + user, base + value, homes[value], block)
        for user, block in homes.items()
        for value in nodes[user].inputs
        if homes[value] != block
    ]


def _carried(numbering: Numbering, schedule: Schedule) -> list[Row]:
    blocks, base, homes = numbering.first_block, numbering.first_node, _homes(numbering, schedule)
    return [
        (number, base + value, homes[value], blocks + pred)
        for number, node in numbering.nodes()
        for pred, value in node.incoming
        if not isinstance(value, str) and homes[value] != blocks + pred
    ]


_ROWS = {"checked_use": _checked_uses, "crosses": _crosses, "carried": _carried}
SHORTCUTS = frozenset(_ROWS)


def lists_each_node_once(function: Function) -> bool:
    listed = list(chain.from_iterable(function.schedule.order if function.schedule else ()))
    return len(listed) == len(set(listed)) == len(function.nodes)


def state_shortcuts(facts: Facts, numbering: Numbering, predicates: Iterable[str]) -> None:
    assert numbering.function.schedule is not None
    for predicate in sorted(predicates):
        facts.extend(predicate, _ROWS[predicate](numbering, numbering.function.schedule))
