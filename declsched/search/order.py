"""Has the solver order the nodes of each block (encodings/*/order and sequence).

The solver derives which nodes have to come before which, and a topological sort keeps as much of the given order as
it can. Where that order is at fault, the nodes that give way are a least vertex cover of its inverted pairs.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Container, Iterable, Iterator, Mapping, Sequence
from difflib import SequenceMatcher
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
    anchored: Container[int] = (),
) -> Order | None:
    """In a `suspect` block, the nodes that are not `anchored` may give way; None if that is not enough.

    Any other block only takes in its newcomers. If no order serves them, the rules will find it out.
    """
    nodes = function.nodes
    given = function.schedule.order if function.schedule else [[] for _ in function.blocks]
    order = [
        [node for node in dict.fromkeys(listed) if homes[node] == block] for block, listed in enumerate(given)
    ]
    members = _members(homes, len(function.blocks))
    grown = [
        block for block, now in enumerate(members) if len(now) > len(order[block]) and block not in suspect
    ]
    earlier = _precedences(
        (_facts(function, homes, block, members[block]) for block in [*grown, *sorted(suspect)]), backend
    )
    reluctant, waiting = set[int](), dict[int, list[int]]()
    for block in suspect:
        reluctant.update(
            node for node in order[block] if nodes[node].effects or nodes[node].role is Role.TERMINATOR
        )
        waiting |= {node: earlier[node] for node in (*members[block], *_sentinels(function, block))}
    displaced = fewest_displaced([order[block] for block in suspect], waiting, backend, anchored, reluctant)
    if displaced is None:
        return None
    for block in [*grown, *suspect]:
        kept = [node for node in order[block] if node not in displaced]
        order[block] = _sorted(function, kept, members[block], earlier)
    return Order(order, displaced)


def _members(homes: list[int], block_count: int) -> list[list[int]]:
    members: list[list[int]] = [[] for _ in range(block_count)]
    for node, block in enumerate(homes):
        members[block].append(node)
    return members


def _precedences(blocks: Iterable[Facts], backend: Backend) -> dict[int, list[int]]:
    """For each node of these blocks, those that have to come before it."""
    earlier: dict[int, list[int]] = defaultdict(list)
    for facts in batches(blocks):
        answer = backend.optimise(("order",), facts)
        assert answer is not None, "it only derives"
        for first, second in answer.atoms["before"]:
            earlier[second].append(first)
    return earlier


def _sorted(
    function: Function, kept: list[int], members: list[int], earlier: dict[int, list[int]]
) -> list[int]:
    """The members of a block, of which those in `kept` keep their order."""
    nodes = function.nodes
    # With no given order, pinned nodes go as declared. The bottom sentinel pulls in what nothing here needs.
    kept = kept or [
        node for node in members if nodes[node].pin is not None and nodes[node].role not in _FRAME
    ]
    order = [node for node in in_dependency_order([*kept, *members], earlier) if node < len(nodes)]
    return _with_glued_runs_whole(order, function)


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


def in_dependency_order(wanted: Iterable[int], earlier: Mapping[int, Sequence[int]]) -> list[int]:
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


def fewest_displaced(
    sequences: Iterable[Sequence[int]],
    earlier: Mapping[int, list[int]],
    backend: Backend,
    anchored: Container[int] = (),
    reluctant: Container[int] = (),
) -> set[int] | None:
    """The items to take out of the sequences, so that `earlier` agrees with the order of the rest.

    There can be a square number of inverted pairs, so the solver is told of them as its answers run into them.
    """
    index = {item: at for sequence in sequences for at, item in enumerate(sequence)}
    sorted_items = in_dependency_order(list(earlier), earlier)
    rank, later = {item: at for at, item in enumerate(sorted_items)}, defaultdict[int, list[int]](list)
    for item, firsts in earlier.items():
        for first in firsts:
            if rank[first] >= rank[item]:
                return None
            later[first].append(item)
    inverted, displaced = set[tuple[int, int]](), set[int]()
    while True:
        kept = {item: at for item, at in index.items() if item not in displaced}
        found = {*_overtaken(sorted_items, earlier, kept)}
        backwards = _overtaken(sorted_items[::-1], later, {item: -at for item, at in kept.items()})
        found |= {(second, first) for first, second in backwards}
        if not found:
            return displaced
        inverted |= found
        if (answer := backend.optimise(("sequence",), _inversions(inverted, anchored, reluctant))) is None:
            return None
        displaced = {item for (item,) in answer.atoms["displaced"]}


def _inversions(pairs: set[tuple[int, int]], anchored: Container[int], reluctant: Container[int]) -> Facts:
    facts, items = Facts(), sorted({item for pair in pairs for item in pair})
    facts.extend("inverted", sorted(pairs))
    facts.extend("anchored", [(item,) for item in items if item in anchored])
    facts.extend("reluctant", [(item,) for item in items if item in reluctant])
    return facts


def _overtaken(
    items: list[int], earlier: Mapping[int, list[int]], place: dict[int, int]
) -> Iterator[tuple[int, int]]:
    """For each item that stands ahead of something that it waits for: the last such thing, and the item."""
    last: dict[int, int] = {}
    for item in items:
        waited_for = [last[first] for first in earlier.get(item, ()) if first in last]
        if item in place:
            waited_for.append(item)
        if waited_for:
            last[item] = max(waited_for, key=place.__getitem__)
            if item in place and last[item] != item:
                yield last[item], item


def out_of_sequence(before: list[int], after: list[int]) -> list[int]:
    """The items that a change of order has moved."""
    runs = SequenceMatcher(None, before, after, autojunk=False).get_matching_blocks()
    return sorted(set(before).difference(*(before[start : start + size] for start, _, size in runs)))


def _sentinels(function: Function, block: int) -> tuple[int, int]:
    return len(function.nodes) + 2 * block, len(function.nodes) + 2 * block + 1


def _facts(function: Function, homes: list[int], block: int, members: list[int]) -> Facts:
    facts, nodes = Facts(), function.nodes
    facts.add("sentinels", block, *_sentinels(function, block))
    facts.extend("at", [(node, block) for node in members])
    needs = [
        (node, need)
        for node in members
        for need in nodes[node].inputs + nodes[node].after + nodes[node].behind
    ]
    needs += [(later, node) for node in members for later in nodes[node].ahead_of]
    needs += [(node, previous) for node in members if (previous := nodes[node].glued_to) is not None]
    facts.extend("needs", [(node, need) for node, need in needs if homes[node] == homes[need]])
    for node in members:
        if nodes[node].role is not Role.ORDINARY:
            facts.add(ROLE_PREDICATES[nodes[node].role], node)
    return facts
