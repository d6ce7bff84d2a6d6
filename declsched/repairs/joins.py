"""The blocks where paths join and no merge says so, and how many merges it takes to declare them."""

from __future__ import annotations

from collections.abc import Collection

from declsched.analysis.flow import Flow
from declsched.ir.model import Dialect, Function
from declsched.repairs.subtrees import natural_headers


def _undeclared(function: Function, flow: Flow) -> list[int]:
    """As `undeclared_join` in rules/structure.lp, but a loop's header counts as declared already."""
    if Dialect.STRUCTURED not in function.dialect:
        return []
    declared = {block for merge in function.merges for block in merge.operands}
    declared.update(merge.header for merge in function.merges if merge.continue_target is not None)
    declared.update(succ for block in function.blocks if block.switch for succ in block.succs)
    return [block for block, preds in enumerate(flow.preds) if len(preds) > 1 and block not in declared]


def _is_live_join(flow: Flow, block: int) -> bool:
    return sum(pred in flow.dominators for pred in flow.preds[block]) > 1


class Joins:
    def __init__(self, function: Function, flow: Flow, blamed: Collection[int]) -> None:
        """`blamed` holds the blocks that the violations name."""
        self._function, self._flow = function, flow
        joins = _undeclared(function, flow)
        intact = {merge.header for merge in function.merges}.difference(blamed)
        is_strict = Dialect.MAXIMAL_RECONVERGENCE in function.dialect
        # Those that are no repair's business: they lie in a construct that breaks no rule, or never happen.
        self.tolerated = {
            block
            for block in (() if is_strict else joins)
            if not _is_live_join(flow, block)
            or (intact and flow.structural_dominators.parent[block] in intact)
        }
        headers = self._loop_headers = natural_headers(flow)
        self._open = sum(block not in self.tolerated and block not in headers for block in joins)

    def lost_in(self, result: Function, flow: Flow) -> list[int]:
        joins = _undeclared(result, flow)
        return [block for block in joins if block not in self.tolerated and _is_live_join(flow, block)]

    def least_merges(self, lost_joins: int) -> int:
        """A bound on the merges to add, move or change, in any repair that loses no more joins than that.

        Each loop and each switch without a merge takes an edit. A loop's merge can declare two joins, and
        any other edit one.
        """
        function, flow = self._function, self._flow
        if Dialect.STRUCTURED not in function.dialect:
            return 0
        loops = [merge for merge in function.merges if merge.continue_target is not None]
        selections = {merge.header for merge in function.merges if merge.continue_target is None}
        bare_loops = len(self._loop_headers.difference(merge.header for merge in loops))
        bare_switches = sum(function.blocks[block].switch and block not in selections for block in flow.rpo)
        if len(flow.rpo) < len(flow.succs):
            return bare_loops + bare_switches  # dead code can make a loop of anything
        idle_loops = sum(all(len(flow.preds[block]) < 2 for block in merge.operands) for merge in loops)
        left = self._open - lost_joins - 2 * bare_loops - bare_switches - idle_loops
        return bare_loops + bare_switches + max(left, 0)
