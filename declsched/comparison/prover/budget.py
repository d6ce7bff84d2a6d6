"""What one proof may spend. It counts steps, not seconds, so a verdict is the same on every machine."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any

# Calls inside each other. Work that lies deeper is done first, from the top of the stack, and remembered.
DEEPEST = 60
_STEPS_AT_LEAST = 60_000
_STEPS_FOR_A_NODE = 80


class TooDeep(Exception):
    """Its arguments are those of the call that has to be made first."""


class OverBudget(Exception):
    pass


class Budget:
    __slots__ = ("left", "questions", "refused", "solver")

    def __init__(self, nodes: int) -> None:
        self.left = _STEPS_AT_LEAST + _STEPS_FOR_A_NODE * nodes
        self.questions = 6 + nodes // 100  # for z3
        self.refused: set[Hashable] = set()
        self.solver: Any = None

    def spend(self, steps: int) -> None:
        self.left -= steps
        if self.left < 0:
            raise OverBudget
