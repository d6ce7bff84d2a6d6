"""Three joins of the rules that Python does faster, when the schedule is given.

The rules define each of these predicates, and a search uses those definitions. A property test holds the two
ways equal. They are only for a schedule that lists each node once.
"""

from __future__ import annotations

from collections.abc import Iterable
from itertools import chain

from declsched.checking.vocabulary import Numbering
from declsched.engines.facts import Facts, Row
from declsched.ir.model import Function, Role, Schedule


def _checked_uses(numbering: Numbering, schedule: Schedule) -> list[Row]:
    nodes, base, rows = numbering.function.nodes, numbering.first_node, list[Row]()
    for members in schedule.order:
        above = set()
        for node in members:
            for value in nodes[node].inputs:
                if value not in above:
                    rows.append((base + node, base + value))
            above.add(node)
    return rows


def _phi_blocks(numbering: Numbering, schedule: Schedule) -> list[Row]:
    nodes, base, phi = numbering.function.nodes, numbering.first_node, Role.PHI
    blocks = enumerate(schedule.order, numbering.first_block)
    return [(base + node, block) for block, members in blocks for node in members if nodes[node].role is phi]


def _carried(numbering: Numbering, schedule: Schedule) -> list[Row]:
    blocks, base = numbering.first_block, numbering.first_node
    homes = {node: block for block, members in enumerate(schedule.order) for node in members}
    return [
        (number, base + value, blocks + homes[value], blocks + pred)
        for number, node in numbering.nodes()
        for pred, value in node.incoming
        if not isinstance(value, str) and homes[value] != pred
    ]


_ROWS = {"checked_use": _checked_uses, "phi_block": _phi_blocks, "carried": _carried}
SHORTCUTS = frozenset(_ROWS)


def lists_each_node_once(function: Function) -> bool:
    listed = list(chain.from_iterable(function.schedule.order if function.schedule else ()))
    return len(listed) == len(set(listed)) == len(function.nodes)


def state_shortcuts(facts: Facts, numbering: Numbering, predicates: Iterable[str]) -> None:
    assert numbering.function.schedule is not None
    for predicate in sorted(predicates):
        facts.extend(predicate, _ROWS[predicate](numbering, numbering.function.schedule))
