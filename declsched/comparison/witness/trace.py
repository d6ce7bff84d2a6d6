"""What one run did."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import NamedTuple

from declsched.comparison.witness.heap import Heap, Snapshot
from declsched.comparison.witness.values import (
    Value,
)


class Ending(Enum):
    LEFT = auto()  # the last sight is its exit
    UNDEFINED = auto()
    HUNG = auto()  # it is sure never to end
    UNSURE = auto()


class Observation(NamedTuple):
    """What the world outside sees of an effect or an exit."""

    node: int | None
    kind: Hashable
    args: tuple[Value, ...]
    memory: Snapshot
    may_stop: bool
    step: int
    unseen: frozenset[int] = frozenset()  # objects that are left out of `memory`, though they were touched


class Step(NamedTuple):
    node: int
    args: Sequence[Value]
    result: Value
    origin: Hashable  # of what it read: the node that wrote it, or the choice


@dataclass(slots=True)
class Trace:
    heap: Heap
    ending: Ending = Ending.UNSURE
    cause: str = ""
    last: int | None = None  # the node at which it ended
    sights: list[Observation] = field(default_factory=list)
    steps: list[Step] = field(default_factory=list)
    blocks: list[int] = field(default_factory=list)
    risks: dict[Hashable, int] = field(default_factory=dict)  # operations that may trap, with their operands
    waits: dict[Hashable, int] = field(default_factory=dict)  # likewise, those that may hang and do no more
    together: Counter[int] = field(default_factory=Counter)  # runs of each convergent node
    ways: list[tuple[int, Hashable]] = field(default_factory=list)  # the choice behind each unknown branch
    is_vague: bool = False  # `risks` or `waits` lacks something
