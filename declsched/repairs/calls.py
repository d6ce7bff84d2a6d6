"""Reorders a chain of calls, so that each comes after those whose results it needs (encodings/asp/sequence.lp)."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from declsched.analysis.flow import Flow
from declsched.engines.backend import Backend
from declsched.ir.model import Edit, Function, Node, Ref, Schedule
from declsched.search.order import fewest_displaced, in_dependency_order


def reorder_calls(function: Function, backend: Backend) -> tuple[Function, list[Edit]]:
    """A call takes along the rest of its block's body, and the block that it returns to. The last body stays last."""
    edits: list[Edit] = []
    for chain in function.call_chains:
        earlier = _needs(function, chain)
        calls = range(len(chain) - 1)
        if not (displaced := fewest_displaced([calls], {call: earlier[call] for call in calls}, backend)):
            continue
        order = in_dependency_order([*(call for call in calls if call not in displaced), *calls], earlier)
        assert function.schedule is not None
        for call in sorted(displaced):
            node = function.schedule.order[chain[call]][-1]
            home = chain[order[at - 1] + 1] if (at := order.index(call)) else chain[0]
            edits.append(
                Edit(
                    "move-call",
                    f"moved the call {function.spell_node(node)} to {function.spell_block(home)}",
                    Ref("node", node),
                )
            )
        function = _reordered(function, chain, order)
    return function, edits


def _needs(function: Function, chain: list[int]) -> dict[int, list[int]]:
    """Calls are numbered by the block that they end. Only what cannot move by itself counts as needed."""
    assert function.schedule is not None
    tree, homes = Flow(function).dominators, function.schedule.homes(len(function.nodes))
    step = {block: index for index, block in enumerate(chain)}
    for block in tree.preorder[tree.first[chain[0]] : tree.last[chain[0]] + 1]:
        step.setdefault(block, step.get(tree.parent[block], 0))
    earlier: dict[int, list[int]] = defaultdict(list)
    for user, home in enumerate(homes):
        call = step.get(home if home is not None else -1, len(chain))
        if call >= len(chain) - 1 or function.nodes[user].pin is None:
            continue
        for node in _pinned_inputs(function, user):
            if node.pin is None or node.pin not in chain:
                continue
            # A block's parameter is the result of the call that ends the block before it.
            is_result = node.op == "parameter"
            source = step[node.pin] - 1 if is_result else step[node.pin]
            if source >= 0 and (source != call or is_result):
                earlier[call].append(source)
    return earlier


def _pinned_inputs(function: Function, user: int) -> Iterator[Node]:
    """Those that it uses directly, or through free nodes."""
    pending, seen = [user], set[int]()
    while pending:
        for value in set(function.nodes[pending.pop()].inputs) - seen:
            seen.add(value)
            if function.nodes[value].pin is None:
                pending.append(value)
            else:
                yield function.nodes[value]


def _reordered(function: Function, chain: list[int], order: list[int]) -> Function:
    assert function.schedule is not None
    blocks, nodes, listed = function.blocks.copy(), function.nodes.copy(), function.schedule.order.copy()
    given, homes = function.schedule.order, [chain[0], *(chain[call + 1] for call in order)]
    for home, body in zip(homes, [*(chain[call] for call in order), chain[-1]], strict=True):
        moving = [node for node in given[body] if function.nodes[node].op != "parameter"]
        listed[home] = [node for node in given[home] if function.nodes[node].op == "parameter"] + moving
        blocks[home] = replace(blocks[home], succs=function.blocks[body].succs)
        for node in (node for node in moving if nodes[node].pin is not None):
            nodes[node] = replace(nodes[node], pin=home)
    result = replace(function, blocks=blocks, nodes=nodes)
    flow = Flow(result)
    result.schedule = Schedule(
        listed, flow.rpo + [block for block in function.schedule.layout if block not in flow.dominators]
    )
    return result
