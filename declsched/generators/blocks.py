"""Seeded problems that are one long block, for the objective `cycles`.

The block is a row of statements `out[i] = expression`, in the order that a front end would emit: each operand directly
ahead of its use. Statements share some values, and a few of them may touch the same memory. In a loop, some add to a
sum that the next trip reads.
"""

from __future__ import annotations

import random

from declsched.formats.problem.records import Record

_OPS = {"add": 4, "sub": 2, "xor": 1, "shl": 1, "mul": 4}  # with how often each is drawn
_PARAMS = ("a", "b", "out", "k", "n")
_MOST_OPS_IN_A_STATEMENT = 6
_REACH = 12  # how many of the latest values may be used again
# The kinds of operand, with how often each is drawn.
_LEAVES = {"load": 6, "earlier value": 2, "parameter": 2}
_CHANCE_OF_A_SUM, _CHANCE_OF_ALIASING = 0.25, 0.15
_TRIPS = 100


def long_block(size: int, rng: random.Random, is_loop: bool) -> Record:
    return _Statements(rng, is_loop).record(size)


class _Statements:
    def __init__(self, rng: random.Random, is_loop: bool) -> None:
        self._rng, self._is_loop = rng, is_loop
        self._index = "i" if is_loop else "n"
        self._phis: list[Record] = []
        self._body: list[Record] = []
        self._values = ["k"]
        self._stores: list[str] = []

    def record(self, size: int) -> Record:
        while len(_PARAMS) + len(self._phis) + len(self._body) < size or not self._body:
            self._statement()
        params: list[Record] = [{"id": name, "op": "param", "pin": "entry", "cost": 0} for name in _PARAMS]
        blocks: list[Record] = [{"id": "entry", "succs": ["body"], "nodes": list(_PARAMS)}, {"id": "body"}]
        if self._is_loop:
            step = self._add("sub", ["i", "k"])
            self._phi("i", "n", step)
            self._add("branch", [self._add("less", [step, "k"])], terminator=True)
            blocks[-1] |= {"succs": ["body", "exit"], "weights": [_TRIPS - 1, 1]}
            blocks.append({"id": "exit", "nodes": []})
        else:
            self._add("return", [], terminator=True)
        blocks[1]["nodes"] = [node["id"] for node in (*self._phis, *self._body)]
        return {"blocks": blocks, "nodes": [*params, *self._phis, *self._body]}

    def _add(self, op: str, inputs: list[str], **keys: object) -> str:
        name = f"v{len(self._body)}"
        self._body.append({"id": name, "op": op, "inputs": inputs, "pin": "body", **keys})
        return name

    def _phi(self, name: str, first: str, later: str) -> None:
        self._phis.append({"id": name, "op": "phi", "pin": "body", "phi": {"entry": first, "body": later}})

    def _statement(self) -> None:
        value = self._expression(self._rng.randint(1, _MOST_OPS_IN_A_STATEMENT))
        if self._is_loop and self._rng.random() < _CHANCE_OF_A_SUM:
            total = f"sum{len(self._phis)}"
            self._phi(total, "k", self._add("add", [total, value]))
        else:
            self._stores.append(self._access("store", ["out", self._index, value]))

    def _access(self, op: str, inputs: list[str]) -> str:
        """It has no `effects`, which would keep it behind every store: `after` names the one that it may alias."""
        if self._stores and self._rng.random() < _CHANCE_OF_ALIASING:
            return self._add(op, inputs, after=[self._stores[-1]])
        return self._add(op, inputs)

    def _expression(self, ops: int) -> str:
        if not ops:
            return self._leaf()
        left = self._rng.randrange(ops)
        inputs = [self._expression(left), self._expression(ops - 1 - left)]
        self._values.append(self._add(self._drawn(_OPS), inputs))
        return self._values[-1]

    def _leaf(self) -> str:
        kind = self._drawn(_LEAVES)
        if kind == "load":
            self._values.append(self._access("load", [self._rng.choice("ab"), self._index]))
            return self._values[-1]
        return "k" if kind == "parameter" else self._rng.choice(self._values[-_REACH:])

    def _drawn(self, weights: dict[str, int]) -> str:
        return self._rng.choices(list(weights), list(weights.values()))[0]
