"""The constructs around a block, which decide the invocations that run it together."""

from __future__ import annotations

from declsched.analysis.constructs import enclosing_headers
from declsched.analysis.flow import Flow
from declsched.ir.model import Function


class Constructs:
    def __init__(self, function: Function) -> None:
        self._around: dict[int, tuple[int, ...]] = {}
        flow = Flow(function)
        tree = flow.structural_dominators
        enclosing = enclosing_headers(tree, {merge.header: merge.block for merge in function.merges})
        declared = {block for merge in function.merges for block in merge.operands}
        for block in tree.preorder:
            above = tree.parent[block]
            around = self._around.get(above, ())
            if above >= 0 and enclosing[block] == above:
                around = (*around, above)
            preds = [pred for pred in flow.preds[block] if pred in flow.dominators]
            is_join = sum(not tree.is_ancestor(block, pred) for pred in preds) > 1
            if is_join and block not in declared:
                # Without merges, the last join stands for all before it.
                around = (*around, ~block) if function.merges else (~block,)
            self._around[block] = around

    def around(self, block: int) -> tuple[int, ...]:
        """Their headers, outermost first. `~block` stands for a join that no merge declares."""
        return self._around.get(block, ())
