"""Seeded problems of any size, in the JSON format. A size is about the number of nodes.

A family is one unit of control flow, such as a nest of loops, which is chained until the graph is large enough. The
blocks are then filled in the preorder of the dominator tree, so that each operand is drawn from values that dominate it.
The two families that are one long block come from blocks.py.
"""

from __future__ import annotations

import json
import random
from collections.abc import Callable
from typing import NamedTuple

from declsched.analysis.dominators import dominator_tree
from declsched.formats.problem.records import VERSION, Record
from declsched.generators.blocks import long_block
from declsched.support.graphs import reverse

Succs = list[list[int]]
_COSTS = {"add": 1, "xor": 1, "shl": 1, "mul": 3, "sqrt": 8}
_DEEPEST_LOOPS, _DEEPEST_DIAMONDS = 5, 12
_PINNED_NODES = 3  # in a block, roughly


def _block_after(succs: Succs, *preds: int) -> int:
    for pred in preds:
        succs[pred].append(len(succs))
    succs.append([])
    return len(succs) - 1


def _loops(succs: Succs, end: int, depth: int, rng: random.Random) -> int:
    headers = []
    for _ in range(depth):
        headers.append(_block_after(succs, end))
        end = _block_after(succs, headers[-1])
    if rng.random() < 0.5:
        end = _block_after(succs, end, _block_after(succs, end))
    for header in reversed(headers):
        succs[end].append(header)
        end = _block_after(succs, header)
    return end


def _call(succs: Succs, end: int, rng: random.Random) -> int:
    """A block is a continuation. Some calls may fail, and some are retried."""
    returned, fate = _block_after(succs, end), rng.random()
    if fate < 0.2:
        _block_after(succs, end)
    elif fate < 0.4:
        succs[returned].append(returned)
        return _block_after(succs, returned)
    return returned


def _ring(succs: Succs, end: int, rng: random.Random) -> int:
    """A cycle with two ways in, so that none of its blocks dominates the others."""
    ring = [_block_after(succs, end)]
    for _ in range(rng.randint(1, 4)):
        ring.append(_block_after(succs, ring[-1]))
    succs[ring[-1]].append(ring[0])
    succs[end].append(rng.choice(ring[1:]))
    return _block_after(succs, *rng.sample(ring, 2))


class _Family(NamedTuple):
    # It adds a unit below a block, and gives the block after it.
    grow: Callable[[Succs, int, random.Random], int]
    pinned_op: str = "load"
    free_nodes: int = 3  # in a block
    reach: int = 12  # how many of the latest values an operand is drawn from


_FIXED = {
    "loop-nests": _Family(lambda succs, end, rng: _loops(succs, end, rng.randint(1, _DEEPEST_LOOPS), rng)),
    "call-chains": _Family(_call, pinned_op="call"),
    "irreducible": _Family(_ring),
    "high-pressure": _Family(
        lambda succs, end, rng: _loops(succs, end, rng.randint(1, 2), rng), free_nodes=10, reach=48
    ),
}
CONTROL_FLOW = ("nested-diamonds", *_FIXED)
NAMES = (*CONTROL_FLOW, "straight-blocks", "self-loops")


def generate(family: str, size: int, seed: int) -> bytes:
    rng = random.Random(f"{family} {size} {seed}")
    if family in _FIXED:
        function = _Filler(_FIXED[family], size, rng).record()
    elif family == "nested-diamonds":
        function = _diamonds(size, rng)
    else:
        function = long_block(size, rng, is_loop=family == "self-loops")
    return json.dumps({"declsched": VERSION, "functions": [{"name": family, **function}]}).encode()


class _Filler:
    """Grows a graph, and fills it with a valid but careless schedule."""

    def __init__(self, family: _Family, size: int, rng: random.Random) -> None:
        self._family, self._rng, end = family, rng, 0
        self._succs: Succs = [[]]
        while len(self._succs) * (family.free_nodes + _PINNED_NODES) < size:
            end = family.grow(self._succs, end, rng)
        self._tree, self._preds = dominator_tree(self._succs, 0), reverse(self._succs)
        self._listed: list[list[Record]] = [[] for _ in self._succs]
        self._visible: dict[int, list[str]] = {}  # at the end of each block
        self._unused: dict[str, int] = {}
        self._count = 0

    def record(self) -> Record:
        for block in self._tree.preorder:
            self._fill(block)
        for block, listed in enumerate(self._listed):
            for node in listed:
                if "phi" in node:
                    node["phi"] = {f"b{pred}": self._operand(pred) for pred in self._preds[block]}
        self._use_the_rest()
        for block, succs in enumerate(self._succs):
            operand = self._operand(block)  # drawn for a jump too, which does not use it
            inputs = [] if len(succs) == 1 else [operand]
            self._add(block, "branch" if succs else "return", inputs=inputs, pin=f"b{block}", terminator=True)
        blocks = []
        for block, succs in enumerate(self._succs):
            names = [node["id"] for node in self._listed[block]]
            blocks.append({"id": f"b{block}", "succs": [f"b{succ}" for succ in succs], "nodes": names})
        return {"blocks": blocks, "nodes": [node for listed in self._listed for node in listed]}

    def _add(self, block: int, op: str, **keys: object) -> str:
        self._count += 1
        self._listed[block].append({"id": f"v{self._count}", "op": op, **keys})
        return f"v{self._count}"

    def _operand(self, block: int) -> str:
        value = self._rng.choice(self._visible[block])
        self._unused.pop(value, None)
        return value

    def _fill(self, block: int) -> None:
        family, rng, pin = self._family, self._rng, f"b{block}"
        above = self._visible.get(self._tree.parent[block], [])[-family.reach :]
        visible = self._visible[block] = above or [
            self._add(block, "param", pin=pin, cost=0) for _ in range(3)
        ]
        if len(self._preds[block]) > 1:
            visible.append(self._add(block, "phi", pin=pin, phi={}))
        for op in rng.choices(list(_COSTS), k=rng.randint(0, 2 * family.free_nodes)):
            visible.append(
                self._add(block, op, inputs=[self._operand(block), self._operand(block)], cost=_COSTS[op])
            )
            self._unused[visible[-1]] = block
        effects = ["reads", "writes"] if family.pinned_op == "call" else ["reads"]
        visible.append(
            self._add(block, family.pinned_op, inputs=[self._operand(block)], pin=pin, effects=effects)
        )

    def _use_the_rest(self) -> None:
        """A little further down, so that there is a choice."""
        stored: dict[int, list[str]] = {}
        for value, block in self._unused.items():
            for _ in range(self._rng.randint(0, 3)):
                block = self._rng.choice(self._tree.children[block] or [block])
            stored.setdefault(block, []).append(value)
        for block, values in stored.items():
            self._add(block, "store", inputs=values, pin=f"b{block}", effects=["writes"])


def _diamonds(size: int, rng: random.Random) -> Record:
    """Floating control. Each diamond's value is wanted in one arm of the next, so it may sink into that arm."""
    blocks: list[Record] = [{"id": "entry"}]
    nodes: list[Record] = [{"id": "p", "op": "param", "pin": "entry", "cost": 0}]
    regions: list[Record] = []
    condition = "p"
    while len(nodes) < size:
        inner = condition
        for _ in range(rng.randint(1, _DEEPEST_DIAMONDS)):
            fork, left, right, join, test, other, phi = (
                f"{part}{len(regions)}" for part in ("fork", "left", "right", "join", "test", "other", "v")
            )
            op = rng.choice(list(_COSTS))
            blocks += [
                {"id": fork, "succs": [left, right], "weights": [rng.randint(1, 9), rng.randint(1, 9)]}
            ]
            blocks += [{"id": left, "succs": [join]}, {"id": right, "succs": [join]}, {"id": join}]
            nodes += [
                {"id": test, "op": "less", "inputs": [condition, "p"]},
                {"id": f"{fork}.end", "op": "branch", "inputs": [test], "pin": fork, "terminator": True},
                {"id": other, "op": op, "inputs": [condition], "cost": _COSTS[op]},
                {"id": phi, "op": "phi", "pin": join, "phi": {left: inner, right: other}},
            ]
            regions.append({"entry": fork, "exit": join})
            inner = phi
        condition = inner
    nodes.append({"id": "return", "op": "return", "inputs": [condition], "pin": "entry", "terminator": True})
    return {"blocks": blocks, "nodes": nodes, "regions": regions}
