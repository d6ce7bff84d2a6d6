"""The analyses of one control-flow graph, each computed when it is first asked for."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

from declsched.analysis.constructs import enclosing_headers
from declsched.analysis.dominators import Tree, dominator_tree
from declsched.analysis.frequency import Chances, block_frequencies, branch_chances
from declsched.analysis.loops import Loops
from declsched.ir.model import ENTRY, Function, Number
from declsched.support.errors import InputError
from declsched.support.graphs import Walk, depth_first, ranks, reverse
from declsched.support.limits import MAX_NESTING


class Flow:
    """Depends on the function's blocks and merges alone, so it outlives any rescheduling."""

    def __init__(self, function: Function, root: int = ENTRY) -> None:
        self._root = root
        self._blocks = function.blocks
        self._merges = function.merges
        self.succs = [block.succs for block in function.blocks]

    @cached_property
    def preds(self) -> list[list[int]]:
        return reverse(self.succs)

    @cached_property
    def _walk(self) -> Walk:
        return depth_first(self.succs, [self._root])

    @cached_property
    def rpo(self) -> list[int]:
        """The reachable blocks in reverse post-order."""
        return self._walk.postorder[::-1]

    @cached_property
    def dominators(self) -> Tree:
        return dominator_tree(self.succs, self._root)

    @cached_property
    def loops(self) -> Loops:
        return Loops(self.preds, self._walk)

    @cached_property
    def chances(self) -> Chances:
        """The branch probabilities."""
        return branch_chances(self._blocks, self.preds, self.loops)

    @cached_property
    def frequency(self) -> list[Number]:
        return block_frequencies(self._blocks, self.chances, self.loops, self.rpo)

    def leads_to(self, block: int, other: int) -> bool:
        """Whether every path from `block` reaches `other` before it returns to `block` or leaves the function."""
        seen, pending = {other}, [block]
        while pending:
            succs = self.succs[pending.pop()]
            if not succs or block in succs:
                return False
            pending += [succ for succ in succs if succ not in seen]
            seen.update(succs)
        # The paths may all have gone into an endless loop, so one has to have come to `other`.
        return other in self.dominators and any(pred in seen or pred == block for pred in self.preds[other])

    def run_in_step(self, one: int, other: int) -> bool:
        """Whether two blocks take turns, so that on every path they run equally often."""
        first, second = sorted((one, other), key=self.dominators.depth.__getitem__)
        if first == second:
            return True
        if not self.dominators.is_ancestor(first, second) or not self.leads_to(first, second):
            return False
        return second not in self.between(first, second)

    def between(self, start: int, goal: int) -> set[int]:
        """The blocks that can run after `start`, a dominator of `goal`, and before a run of `goal`."""
        found, pending = {start}, [goal] if goal != start else []
        while pending:
            preds = [
                pred for pred in self.preds[pending.pop()] if pred not in found and pred in self.dominators
            ]
            found.update(preds)
            pending += preds
        return found - {start}

    @cached_property
    def structural_succs(self) -> list[list[int]]:
        """A header leads to its merge block, its continue target and its branch targets, in that order."""
        succs: list[list[int]] = [[] for _ in self.succs]
        for merge in self._merges:
            succs[merge.header] += merge.operands
        return [[*declared, *targets] for declared, targets in zip(succs, self.succs, strict=True)]

    @cached_property
    def structural_dominators(self) -> Tree:
        tree = dominator_tree(self.structural_succs, ENTRY)
        enclosing = enclosing_headers(tree, {merge.header: merge.block for merge in self._merges})
        nesting = {-1: -1}
        for block in tree.preorder:
            nesting[block] = nesting[enclosing[block]] + 1
            if nesting[block] > MAX_NESTING:
                raise InputError(f"constructs are nested more than {MAX_NESTING} deep, which is the limit")
        return tree

    def structural_ranks(self, layout: Sequence[int]) -> list[int]:
        """Each block's place in reverse post-order of the structural graph, dead code included.

        Dead code is entered at blocks without predecessors, and a dead cycle at its first block.
        """
        preds = reverse(self.structural_succs)
        roots = [ENTRY, *(block for block in layout if not preds[block]), *layout]
        return ranks(reversed(depth_first(self.structural_succs, roots).postorder), len(preds))
