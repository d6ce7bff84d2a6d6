"""What is left of a function after some of it was cut away. Blocks and nodes keep their indices."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

from declsched.ir.model import Merge, Region

Value = int | str | None  # a node, a constant as the reader spelled it, or None for any constant of the type


class Successor(NamedTuple):
    position: int  # among the targets that the branch had
    target: int


@dataclass(slots=True)
class Cut:
    layout: list[int]  # the blocks that are left
    order: list[list[int]]  # a block that has lost its terminator jumps along its one way, or returns
    successors: list[list[Successor]]
    endings: list[int]  # for each block, the one whose branch it now ends in
    heirs: dict[int, int]  # for a block that was bypassed or taken in, the one that stands for it
    merges: list[Merge]
    regions: list[Region]
    incoming: dict[int, dict[int, Value]]  # for each phi, by predecessor
    gone: dict[int, Value]  # for each node that was cut, what its users take instead
