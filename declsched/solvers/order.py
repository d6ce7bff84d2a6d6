"""Has the solver order the nodes of each block (encodings/*/order and sequence)."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

from declsched.model import Function, Role
from declsched.solvers.backend import Backend
from declsched.solvers.facts import Facts
from declsched.solvers.vocabulary import ROLE_PREDICATES
from declsched.solvers.weights import batches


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
    """None if no order exists that leaves the `anchored` nodes as they stand.

    A block keeps its given order unless it gains a node or is `suspect`.
    """
    given = function.schedule.order if function.schedule else [[] for _ in function.blocks]
    stayed = [
        [node for node in dict.fromkeys(nodes) if homes[node] == block] for block, nodes in enumerate(given)
    ]
    members: list[list[int]] = [[] for _ in function.blocks]
    for node, block in enumerate(homes):
        members[block].append(node)
    open_blocks = [b for b, nodes in enumerate(members) if b in suspect or len(nodes) > len(stayed[b])]
    parts = (_facts(function, homes, block, members[block], stayed[block], anchored) for block in open_blocks)
    earlier: dict[int, list[int]] = defaultdict(list)
    displaced: set[int] = set()
    for facts in batches(parts, ()):
        answer = backend.optimise(("order", "sequence"), facts)
        if answer is None:
            return None
        displaced.update(node for (node,) in answer.atoms["displaced"])
        for first, second in answer.atoms["before"]:
            earlier[second].append(first)
    for block in open_blocks:
        kept = [node for node in stayed[block] if node not in displaced]
        pinned = [node for node in members[block] if function.nodes[node].pin is not None]
        # Newcomers that nothing here waits for are pulled in by the bottom seam, at the end of the body.
        body = [
            node
            for node in [*kept, *pinned]
            if function.nodes[node].role not in (Role.MERGE, Role.TERMINATOR)
        ]
        merged = in_dependency_order([*(kept or body), *members[block]], earlier)
        stayed[block] = [node for node in merged if node < len(homes)]
    return Order(stayed, displaced)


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
    stayed: list[int],
    anchored: Collection[int],
) -> Facts:
    facts, nodes = Facts(), function.nodes
    facts.add("seams", block, len(nodes) + 2 * block, len(nodes) + 2 * block + 1)
    facts.extend("at", [(node, block) for node in members])
    facts.extend(
        "uses", [(node, value) for node in members for value in nodes[node].inputs if homes[value] == block]
    )
    facts.extend(
        "after", [(node, other) for node in members for other in nodes[node].after if homes[other] == block]
    )
    for node in members:
        if nodes[node].role is not Role.ORDINARY:
            facts.add(ROLE_PREDICATES[nodes[node].role], node)
    facts.extend("stood", [(node, block, index) for index, node in enumerate(stayed)])
    facts.extend("anchored", [(node,) for node in stayed if node in anchored])
    facts.extend(
        "reluctant", [(node,) for node in stayed if nodes[node].effects or nodes[node].role in _FRAME]
    )
    return facts


_FRAME = (Role.MERGE, Role.TERMINATOR, Role.PHI)
