"""What an access claims when its descriptor has a variable index, and lacks NonUniform.

It claims that the invocations which run its construct together agree on the index. They then agree in each construct
within that one too. So it makes one claim for each of those, and an access that has sunk into a construct claims less.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable

from declsched.analysis.flow import Flow
from declsched.ir.model import Function
from declsched.ir.semantics import Claims
from declsched.support.graphs import nearest

_OUTERMOST = -1


class UniformIndices:
    """Constructs go by keys that both versions share: a loop by its place among the loops, a selection by its parent."""

    def __init__(self, function: Function, number: Callable[[Hashable], int]) -> None:
        self._number = number
        self._construct_of: dict[int, int] = {}  # each block's innermost
        self._children: dict[int, set[int]] = defaultdict(set)
        self._claims: dict[int, Claims] = {}
        tree = Flow(function).structural_dominators
        merges = {merge.header: merge for merge in function.merges}
        resumed: dict[int, int] = {}  # for each merge block, the construct around the one that it ends
        loops = 0
        for block in tree.preorder:
            above = tree.parent[block]
            construct = self._construct_of.get(above, _OUTERMOST)
            if block in resumed:
                construct = resumed[block]
            elif above in merges and merges[above].continue_target is None:
                construct = self._child(construct, "selection")
            if block in merges:
                resumed[merges[block].block] = construct
                if merges[block].continue_target is not None:  # a loop holds its own header
                    loops += 1
                    construct = self._child(construct, ("loop", loops))
            self._construct_of[block] = construct

    def _child(self, parent: int, kind: Hashable) -> int:
        child = self._number(("construct", kind, parent))
        self._children[parent].add(child)
        return child

    def claims_in(self, block: int) -> Claims:
        construct = self._construct_of.get(block, _OUTERMOST)
        if construct not in self._claims:
            within = nearest(self._children.__getitem__, [construct])
            self._claims[construct] = frozenset(("uniform index", key) for key, _ in within)
        return self._claims[construct]
