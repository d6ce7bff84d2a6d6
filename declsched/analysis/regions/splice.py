"""Turns placed regions into plain control flow, by cutting each host where its regions stand."""

from __future__ import annotations

from dataclasses import replace

from declsched.analysis.regions.nesting import Items
from declsched.analysis.regions.shape import FIXED
from declsched.ir.model import Block, Function, Node, Number, Schedule


def flattened(items: Items, homes: list[int], hint: Schedule | None) -> Function:
    """A function whose nodes are the items, each after those of its own block that it waits for."""
    after: list[set[int]] = [set() for _ in homes]

    def outwards(node: int, block: int) -> dict[int, int]:
        """For the node's block and each host around it: the item there that is the node, or holds it."""
        chain = {block: node}
        while (node := items.owner[block]) != FIXED and (block := homes[node]) not in chain:
            chain[block] = node
        return chain

    for need in (need for needs in items.needs for need in needs):
        users = outwards(need.user_node, need.at if need.at >= 0 else homes[need.user])
        sources = outwards(need.source_node, need.home if need.home >= 0 else homes[need.source])
        shared = next((block for block in users if block in sources), None)
        if shared is not None and users[shared] >= 0 and sources[shared] >= 0:
            after[users[shared]].add(sources[shared])
    nodes = [Node(node.name, role=node.role, pin=node.pin) for node in items.function.nodes]
    nodes += [Node("") for _ in items.regions]
    for node, earlier in zip(nodes, after, strict=True):
        node.after = tuple(sorted(earlier))
    return replace(items.function, nodes=nodes, schedule=hint)


def absolute_frequencies(items: Items, homes: list[int]) -> list[Number]:
    relative, scale = items.flow.frequency, dict[int, Number]({FIXED: 1})
    for start in items.regions:
        chain = [start]
        while chain[-1] not in scale:
            chain.append(items.owner[homes[chain[-1]]])
        for region, outer in zip(chain[-2::-1], chain[::-1], strict=False):
            scale[region] = relative[homes[region]] * scale[outer]
    return [relative[block] * scale[region] for block, region in enumerate(items.owner)]


def spliced(items: Items, homes: list[int], order: list[list[int]]) -> Function:
    """The upper half of a host keeps its name, its phis and a loop's merge. The layout is yet to be chosen."""
    function, frequency = items.function, absolute_frequencies(items, homes)
    blocks = [replace(block, freq=freq) for block, freq in zip(function.blocks, frequency, strict=True)]
    names = {block.name for block in blocks}
    listed: list[list[int]] = [[] for _ in blocks]
    last = list(range(len(blocks)))  # the piece of each block that has its branch
    resumes: dict[int, int] = {}
    for host, members in enumerate(order):
        whole, number = blocks[host], 1
        for item in members:
            if item not in items.regions:
                listed[last[host]].append(item)
                continue
            while (name := f"{whole.name}.{(number := number + 1)}") in names:
                pass
            names.add(name)
            piece = blocks[last[host]]
            blocks[last[host]] = Block(
                piece.name, (items.regions[item].entry,), freq=piece.freq, alias=piece.alias
            )
            last[host] = resumes[items.regions[item].exit] = len(blocks)
            blocks.append(replace(whole, name=name, alias=None))
            listed.append([])
    for exit, lower in resumes.items():
        blocks[last[exit]] = replace(blocks[last[exit]], succs=(lower,), weights=None)
    schedule = Schedule(listed, list(range(len(blocks))))
    nodes = function.nodes.copy()
    for index, (node, home) in enumerate(zip(nodes, schedule.homes(len(nodes)), strict=True)):
        if node.incoming or node.pin not in (None, home):
            incoming = tuple((last[pred], value) for pred, value in node.incoming)
            nodes[index] = replace(node, incoming=incoming, pin=node.pin if node.pin is None else home)
    merges = []
    for merge in function.merges:
        if merge.continue_target is None:
            merge = merge._replace(header=last[merge.header])
        elif merge.continue_target == merge.header:
            merge = merge._replace(continue_target=last[merge.header])
        merges.append(merge)
    return replace(function, blocks=blocks, nodes=nodes, merges=merges, regions=[], schedule=schedule)
