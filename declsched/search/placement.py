"""Has the solver choose a block for each free node (encodings/*/placement)."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise

from declsched.analysis.ranges import Ranges
from declsched.analysis.slots import Slots
from declsched.engines.backend import Backend
from declsched.engines.facts import Facts
from declsched.ir.model import Objective
from declsched.search.weights import batches, integer_weights
from declsched.support.errors import InternalError


def place(
    ranges: Ranges, slots: Slots, objectives: Sequence[Objective], backend: Backend
) -> tuple[list[int], bool]:
    """Each node's block, and whether that is proved best. No range may be empty."""
    homes = ranges.late.copy()
    for node, blocks in slots.blocks.items():
        homes[node] = blocks[0]
    proved = True
    for facts in batches((_facts(nodes, ranges, slots) for nodes in slots.components()), objectives):
        answer = backend.optimise(("placement",), facts)
        if answer is None:
            raise InternalError("the solver found no placement, though every node has a legal block")
        proved &= answer.proved
        for node, block in answer.atoms["at"]:
            homes[node] = block
    return homes, proved


def _facts(nodes: list[int], ranges: Ranges, slots: Slots) -> Facts:
    facts, members = Facts(), set(nodes)
    depth, frequency = ranges.tree.depth, ranges.frequency
    priced, costs = [], []
    for node in nodes:
        blocks, cost = slots.blocks[node], ranges.costs[node]
        facts.extend("slot", [(node, depth[block], block) for block in blocks])
        depths = [*(depth[block] for block in blocks), len(depth)]
        facts.extend("step", [(node, here, deeper) for here, deeper in pairwise(depths)])
        gates = ((need, ranges.gate(node, need)) for need in ranges.needs[node] if need in members)
        for need, gate in gates:
            if gate is None:
                facts.add("needs", node, need)
            else:
                inside = min(
                    (depth[block] for block in slots.blocks[need] if depth[block] >= gate), default=len(depth)
                )
                facts.add("may_hold", node, need, inside)
        if (given := ranges.given[node]) is not None:
            facts.add("given", node, given)
        least = min(frequency[block] for block in blocks)
        for block in blocks:
            if cost and frequency[block] != least:
                priced.append((node, block))
                costs.append(cost * (frequency[block] - least))
    facts.extend(
        "excess", [(*slot, weight) for slot, weight in zip(priced, integer_weights(costs), strict=True)]
    )
    return facts
