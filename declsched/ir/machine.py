"""An in-order machine, and a block of operations to be scheduled for it. Plain data; rules/timing.lp gives it meaning.

Time is counted in issue slots, `width` to a cycle. Operations take their slots in program order.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from declsched.support.errors import InputError

ANY_OP = "*"


class OpCost(NamedTuple):
    """What an operation asks of the machine."""

    latency: int = 1  # cycles until its result is ready
    units: tuple[tuple[str, int], ...] = ()  # it holds one unit of each of these kinds, for so many cycles
    # Its micro-ops. They share a cycle, unless they are more than `width` and run on into the next ones.
    # With none it never issues: it takes no time, and its result is ready when its inputs are.
    slots: int = 1
    opens: bool = False  # nothing issues before it in its cycle
    closes: bool = False  # nothing issues after it in its (last) cycle
    # Cycles until its first and its last write, if it writes back in program order with the others that do.
    write_back: tuple[int, int] | None = None


FREE = OpCost(latency=0, slots=0)


@dataclass(frozen=True, slots=True)
class Machine:
    name: str
    width: int
    units: Mapping[str, int]  # how many of each kind
    ops: Mapping[str, OpCost]
    # Latency by pair: (producer, consumer, the consumer's operand or None for any).
    forwarding: Mapping[tuple[str, str, int | None], int] = field(default_factory=dict)

    def cost(self, op: str) -> OpCost:
        cost = self.ops.get(op, self.ops.get(ANY_OP))
        if cost is None:
            raise InputError(f"the machine '{self.name}' has no op '{op}', and no '{ANY_OP}' for all others")
        return cost

    def latency(self, producer: str, consumer: str, operand: int) -> int:
        listed = producer if producer in self.ops else ANY_OP
        for key in ((listed, consumer, operand), (listed, consumer, None)):
            if key in self.forwarding:
                return self.forwarding[key]
        return self.cost(producer).latency


class Dependence(NamedTuple):
    """`target` issues after `source`. Both are indices into `Kernel.costs`."""

    source: int
    target: int
    # Cycles from one issue to the other. None where no value flows, and only the order counts.
    latency: int | None
    distance: int = 0  # in trips round the loop. At 0, source < target


class LiveRange(NamedTuple):
    """A value that holds registers from its definition to its last use. That use may reuse them for its result."""

    register_class: str
    definition: int | None  # None if it is live into the block
    uses: tuple[int, ...]
    is_live_out: bool = False
    size: int = 1


@dataclass(frozen=True, slots=True)
class Kernel:
    """One block as a scheduling problem. Operations are numbered in their given order, which has to be valid.

    Any order that keeps the dependences of distance 0 may be chosen, so they also have to hold a terminator last.
    """

    machine: Machine  # for its width and units
    costs: Sequence[OpCost]
    dependences: Sequence[Dependence]
    is_loop: bool = False  # the block branches to itself
    # For renaming: after each operation, the live ranges of a class fit into so many registers.
    live_ranges: Sequence[LiveRange] = ()
    registers: Mapping[str, int] = field(default_factory=dict)
    # A last word on each order that is about to become the best, such as whether it can be coloured.
    # A proof does not rest on it.
    accepts: Callable[[Sequence[int]], bool] | None = None
    nodes: Sequence[int] = ()  # of each operation, where the kernel stands for a block of a function

    def ops_of(self, nodes: Sequence[int]) -> list[int]:
        numbers = {node: op for op, node in enumerate(self.nodes)}
        return [numbers[node] for node in nodes]


class Limit(NamedTuple):
    """The strongest simple reason why a block cannot be faster."""

    kind: str  # "latency", "unit" or "width"
    cycles: int
    unit: str | None = None
    chain: tuple[int, ...] = ()  # of operations


class BlockTiming(NamedTuple):
    """What a report says of one block."""

    before: int | None
    after: int
    bound: int
    issue: dict[str, int]  # the cycle of each node that issues, in their order
    limit: Limit
    chain: tuple[str, ...]  # the nodes of the limit's chain


Timings = dict[str, BlockTiming]  # by block
