"""The constructs around a block, which decide the invocations that run it together."""

from __future__ import annotations

from declsched.analysis.flow import Flow
from declsched.ir.model import Function


class Constructs:
    def __init__(self, function: Function) -> None:
        self._around: dict[int, tuple[int, ...]] = {}
        flow, merge_of = Flow(function), {merge.header: merge.block for merge in function.merges}
        tree, declared = (
            flow.structural_dominators,
            {block for merge in function.merges for block in merge.operands},
        )
        for block in tree.preorder:
            above = tree.parent[block]
            around = self._around.get(above, ()) + (above,) * (merge_of.get(above, block) != block)
            forward = [
                pred
                for pred in flow.preds[block]
                if pred in flow.dominators and not tree.is_ancestor(block, pred)
            ]
            is_loose = len(forward) > 1 and block not in declared
            # Without merges, the last join stands for all before it.
            self._around[block] = (around if function.merges or not is_loose else ()) + (~block,) * is_loose

    def around(self, block: int) -> tuple[int, ...]:
        """Their headers, outermost first. `~block` stands for a join that no merge declares."""
        return self._around.get(block, ())
