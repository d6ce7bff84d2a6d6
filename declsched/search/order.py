"""Has the solver order the nodes of each block (encodings/*/order and sequence)."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

from declsched.checking.vocabulary import ROLE_PREDICATES
from declsched.engines.backend import Backend
from declsched.engines.facts import Facts
from declsched.ir.model import Function, Role
from declsched.search.weights import batches

_FRAME = (Role.MERGE, Role.TERMINATOR)


class Order(NamedTuple):
    blocks: list[list[int]]
    displaced: set[int]  # the nodes that stayed in their block, but not in their order


def order_blocks(
    function: Function,
    homes: list[int],
    backend: Backend,
    suspect: Collection[int] = (),
    anchored: Collection[int] = (),
) -> Order | None:
    """In a `suspect` block, the nodes that are not `anchored` may give way; None if that is not enough.

    Any other block only takes in its newcomers. If no order serves them, the rules will find it out.
    """
    nodes = function.nodes
    given = function.schedule.order if function.schedule else [[] for _ in function.blocks]
    order = [
        [node for node in dict.fromkeys(listed) if homes[node] == block] for block, listed in enumerate(given)
    ]
    members: list[list[int]] = [[] for _ in function.blocks]
    for node, block in enumerate(homes):
        members[block].append(node)
    grown = [
        block for block, now in enumerate(members) if len(now) > len(order[block]) and block not in suspect
    ]
    earlier: dict[int, list[int]] = defaultdict(list)
    displaced: set[int] = set()
    for encodings, blocks in ((("order",), grown), (("order", "sequence"), sorted(suspect))):
        parts = (
            _facts(function, homes, b, members[b], order[b] if b in suspect else [], anchored) for b in blocks
        )
        for facts in batches(parts, ()):
            answer = backend.optimise(encodings, facts)
            if answer is None:
                return None
            displaced.update(node for (node,) in answer.atoms["displaced"])
            for first, second in answer.atoms["before"]:
                earlier[second].append(first)
    for block in [*grown, *suspect]:
        kept = [node for node in order[block] if node not in displaced]
        # With no given order, pinned nodes go as declared. The bottom seam pulls in what nothing here needs.
        kept = kept or [
            node for node in members[block] if nodes[node].pin is not None and nodes[node].role not in _FRAME
        ]
        order[block] = [
            node for node in in_dependency_order([*kept, *members[block]], earlier) if node < len(nodes)
        ]
        order[block] = _with_glued_runs_whole(order[block], function)
    return Order(order, displaced)


def _with_glued_runs_whole(members: list[int], function: Function) -> list[int]:
    """A glued run waits for its last node, so whatever got in between comes before it."""
    followed = {function.nodes[node].glued_to for node in members} - {None}
    if not followed:
        return members
    listed: list[int] = []
    for node in (node for node in members if node not in followed):
        run = [node]
        while (previous := function.nodes[run[-1]].glued_to) in members and previous not in run:
            run.append(previous or 0)
        listed += run[::-1]
    return listed if len(listed) == len(members) else members


def in_dependency_order(wanted: Iterable[int], earlier: Mapping[int, list[int]]) -> list[int]:
    """Lists the items as wanted, each just after whatever has to come earlier and is not listed yet."""
    listed: list[int] = []
    seen: set[int] = set()
    stack = [(-1, iter(wanted))]
    while stack:
        for item in stack[-1][1]:
            if item not in seen:
                seen.add(item)
                stack.append((item, iter(sorted(earlier.get(item, ())))))
                break
        else:
            listed.append(stack.pop()[0])
    return listed[:-1]


def _facts(
    function: Function,
    homes: list[int],
    block: int,
    members: list[int],
    stood: list[int],
    anchored: Collection[int],
) -> Facts:
    facts, nodes = Facts(), function.nodes
    facts.add("seams", block, len(nodes) + 2 * block, len(nodes) + 2 * block + 1)
    facts.extend("at", [(node, block) for node in members])
    needs = ((node, need) for node in members for need in nodes[node].inputs + nodes[node].after)
    facts.extend("needs", [(node, need) for node, need in needs if homes[need] == block])
    for node in members:
        if nodes[node].role is not Role.ORDINARY:
            facts.add(ROLE_PREDICATES[nodes[node].role], node)
    facts.extend("stood", [(node, block, index) for index, node in enumerate(stood)])
    facts.extend("anchored", [(node,) for node in stood if node in anchored])
    facts.extend(
        "reluctant", [(node,) for node in stood if nodes[node].effects or nodes[node].role is Role.TERMINATOR]
    )
    return facts
