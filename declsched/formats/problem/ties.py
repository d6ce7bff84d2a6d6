"""Which nodes of a problem file are still covered by their author's word that they are defined below a block.

That word is about one expression, on the paths that lead to the block. So it lapses for a node whose inputs are
computed in another way, and for a block that control can reach in another way.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Sequence
from typing import NamedTuple

from declsched.analysis.flow import Flow
from declsched.formats.problem.records import FunctionReader
from declsched.ir.model import ENTRY, Effect, Function, Node, Role
from declsched.support.graphs import reachable


class _Tie(NamedTuple):
    """The names of the block that a node has to stay below, and of the block that it stands in."""

    guard: str
    home: str


class LetGo(NamedTuple):
    """Of a node that is still below its block."""

    has_moved: bool  # to another block
    has_lapsed: bool  # so that it may trap, though no run can show that it does


def root_name(node: Node) -> str:
    return (node.details and node.details.copy_of) or node.name


def shared_keys(reader: FunctionReader, index: int, keys: set[str]) -> Sequence[Hashable]:
    """A node's values for those of its compiler's own keys that both files use."""
    return sorted(item for item in reader.foreign.get(index, {}).items() if item[0] in keys)


def let_go(one: FunctionReader, other: FunctionReader) -> dict[str, LetGo]:
    """The nodes that were tied below a block and are still below it, by their names."""
    before, after = one.function, other.function
    if before.schedule is None or after.schedule is None or all(node.below is None for node in before.nodes):
        return {}
    changed = _changed_nodes(one, other)
    rerouted = _rerouted_blocks(before, after, changed)
    tied = _ties(before, before.schedule.homes(len(before.nodes)))
    tree = Flow(after).dominators
    guards = {block.name: at for at, block in enumerate(after.blocks) if at in tree}
    found, moved, lapsed, escaped = set[str](), set[str](), set[str](), set[str]()
    for index, home in enumerate(after.schedule.homes(len(after.nodes))):
        if (name := root_name(after.nodes[index])) in tied and home is not None and home in tree:
            guard = guards.get(tied[name].guard)
            found.add(name)
            if guard is None or not tree.is_ancestor(guard, home):
                escaped.add(name)
            if index in changed or guard in rerouted:
                lapsed.add(name)
            if tied[name].home != after.blocks[home].name:
                moved.add(name)
    return {name: LetGo(name in moved, name in lapsed) for name in found - escaped}


def _ties(function: Function, homes: Sequence[int | None]) -> dict[str, _Tie]:
    tied = {}
    for node, home in zip(function.nodes, homes, strict=True):
        if node.below is not None and node.pin is None and Effect.CONVERGENT not in node.effects:
            guard, block = function.blocks[node.below], function.blocks[home or ENTRY]
            tied[root_name(node)] = _Tie(guard.name, block.name)
    return tied


def _changed_nodes(one: FunctionReader, other: FunctionReader) -> set[int]:
    """The later nodes that the earlier file does not have as they stand, and all that is computed from them."""
    keys = one.foreign_keys() & other.foreign_keys()
    blocks = _names(one.function) & _names(other.function)
    old_origins, new_origins = _origins(one.function, blocks), _origins(other.function, blocks)
    known = {_definition(one, index, keys, old_origins) for index in range(len(one.function.nodes))}
    users: dict[int, list[int]] = defaultdict(list)
    changed = []
    for index, node in enumerate(other.function.nodes):
        for operand in (*node.inputs, *node.after, *(value for _, value in node.incoming)):
            users[int(operand)].append(index)
        if _definition(other, index, keys, new_origins) not in known:
            changed.append(index)
    return set(reachable(users.__getitem__, changed))


def _definition(reader: FunctionReader, index: int, keys: set[str], origins: list[str]) -> Hashable:
    nodes = reader.function.nodes
    node = nodes[index]
    return (
        None if node.role is Role.TERMINATOR else root_name(node),
        node.op,
        tuple(root_name(nodes[value]) for value in node.inputs),
        frozenset(root_name(nodes[value]) for value in node.after),
        frozenset((origins[pred], root_name(nodes[int(value)])) for pred, value in node.incoming),
        *shared_keys(reader, index, keys),
    )


def _rerouted_blocks(before: Function, after: Function, changed: set[int]) -> set[int]:
    """The later blocks that lie beyond one which picks its successor in another way, or has other successors."""
    blocks = _names(before) & _names(after)
    if _destination(before, ENTRY, blocks) != _destination(after, ENTRY, blocks):
        return set(range(len(after.blocks)))
    olds, news = _exits(before, blocks), _exits(after, blocks)
    retested = {after.nodes[index].pin for index in changed if after.nodes[index].role is Role.TERMINATOR}
    beyond: list[int] = []
    for index, block in enumerate(after.blocks):
        is_retested = index in retested and len(block.succs) > 1
        if is_retested or (block.name in news and news[block.name] != olds.get(block.name)):
            beyond += block.succs
    return set(reachable(lambda index: after.blocks[index].succs, beyond))


def _exits(function: Function, shared: set[str]) -> dict[str, Hashable]:
    """By the name of each block but those that only split an edge: what it tests, and where it leads."""
    tests, exits = {}, dict[str, Hashable]()
    for node in function.nodes:
        if node.role is Role.TERMINATOR:
            tests[node.pin] = node.op, *(root_name(function.nodes[value]) for value in node.inputs)
    for index, block in enumerate(function.blocks):
        if not _splits_an_edge(function, index, shared):
            test = tests.get(index) if len(block.succs) > 1 else None
            exits[block.name] = test, *(_destination(function, succ, shared) for succ in block.succs)
    return exits


def _names(function: Function) -> set[str]:
    return {block.name for block in function.blocks}


def _splits_an_edge(function: Function, index: int, shared: set[str]) -> bool:
    block = function.blocks[index]
    return block.name not in shared and len(block.succs) == 1


def _destination(function: Function, index: int, shared: set[str]) -> str:
    """The name of the first block from there on that does more than split an edge."""
    seen = set()
    while _splits_an_edge(function, index, shared) and index not in seen:
        seen.add(index)
        (index,) = function.blocks[index].succs
    return function.blocks[index].name


def _origins(function: Function, shared: set[str]) -> list[str]:
    """The name of each block. One that splits a single edge goes by that of the block where the edge begins."""
    flow, names = Flow(function), [block.name for block in function.blocks]
    for index in flow.rpo:
        if _splits_an_edge(function, index, shared) and len(flow.preds[index]) == 1:
            names[index] = names[flow.preds[index][0]]
    return names
