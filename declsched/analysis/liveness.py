"""Register pressure, to price a schedule and to bound a search. rules/liveness.lp says the same for the solver."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from declsched.analysis.flow import Flow
from declsched.model import Function, Number


class Liveness:
    def __init__(self, function: Function, flow: Flow) -> None:
        self._flow = flow
        self.preds = [[pred for pred in preds if pred in flow.dominators] for preds in flow.preds]
        self.users: list[list[int]] = [[] for _ in function.nodes]
        self.handed_on: list[list[int]] = [[] for _ in function.nodes]  # the blocks that a phi takes it from
        for index, node in enumerate(function.nodes):
            for value in dict.fromkeys(node.inputs):
                self.users[value].append(index)
            for pred, source in node.incoming:
                if isinstance(source, int) and pred in flow.dominators:
                    self.handed_on[source].append(pred)

    def live_out(self, value: int, home: int, used_in: Iterable[int]) -> set[int]:
        """The blocks that a value is live out of."""
        blocks = set(self.handed_on[value])
        entered = {*blocks, *used_in} - {home}
        pending = list(entered)
        while pending:
            for pred in self.preds[pending.pop()]:
                blocks.add(pred)
                if pred != home and pred not in entered:
                    entered.add(pred)
                    pending.append(pred)
        return blocks

    def pressure(self, homes: Sequence[int | None], values: Iterable[int] | None = None) -> list[int]:
        """How many values are live out of each block. A node with no home neither counts nor uses."""
        counts = [0] * len(self.preds)
        for value in range(len(homes)) if values is None else values:
            if (home := homes[value]) is not None:
                for block in self.live_out(
                    value, home, (b for user in self.users[value] if (b := homes[user]) is not None)
                ):
                    counts[block] += 1
        return counts

    def spill(self, pressure: list[int], registers: int) -> Number:
        return sum(
            often * (count - registers)
            for often, count in zip(self._flow.frequency, pressure, strict=True)
            if count > registers
        )
