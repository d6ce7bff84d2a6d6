"""Warns where a repair had to guess, and a convergent operation could tell the guesses apart.

Once every join is declared, one guess is left: where a loop ends, if its exits do not meet. What stands
ahead of the merge block runs as each invocation leaves, and what stands after it runs for all together.
"""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Collection, Iterator
from functools import cached_property

from declsched.analysis.flow import Flow
from declsched.ir.model import Effect, Function, Merge, Note, Ref, Violation
from declsched.repairs.subtrees import frontiers, sequel
from declsched.support.graphs import reverse


def convergent_nodes(function: Function, flow: Flow) -> dict[int, int]:
    """Each one that can run, with its block."""
    assert function.schedule is not None
    order, nodes = function.schedule.order, function.nodes
    return {
        node: block for block in flow.rpo for node in order[block] if Effect.CONVERGENT in nodes[node].effects
    }


def breakables_around(function: Function, flow: Flow) -> list[tuple[int, ...]]:
    """For each block, the headers of the loops and switches whose constructs hold it, outermost first."""
    tree = flow.structural_dominators
    ends = {
        merge.header: merge.block
        for merge in function.merges
        if merge.continue_target is not None or function.blocks[merge.header].switch
    }
    around: list[tuple[int, ...]] = [() for _ in function.blocks]
    for block in tree.preorder[1:]:
        above = tree.parent[block]
        around[block] = around[above] if ends.get(above, block) == block else (*around[above], above)
    return around


def doubts(
    function: Function, flow: Flow, chosen: Collection[int], lost_joins: Collection[int]
) -> list[Violation]:
    """`function` is valid, and `chosen` holds the headers whose merges the repair gave their operands."""
    sensitive = convergent_nodes(function, flow) if chosen or lost_joins else {}
    return list(_Doubts(function, flow, sensitive).about(set(chosen), lost_joins)) if sensitive else []


class _Doubts:
    def __init__(self, function: Function, flow: Flow, sensitive: dict[int, int]) -> None:
        self._function, self._flow, self._tree, self._sensitive = (
            function,
            flow,
            flow.structural_dominators,
            sensitive,
        )
        self._in_preorder = sorted((self._tree.first[block], node) for node, block in sensitive.items())

    @cached_property
    def _leaving(self) -> list[set[int]]:
        return frontiers(self._tree, reverse(self._flow.structural_succs))

    def about(self, chosen: set[int], lost_joins: Collection[int]) -> Iterator[Violation]:
        spell, headers = self._function.spell_block, chosen.intersection(self._flow.loops.headers)
        loops = {
            m.header: m
            for m in self._function.merges
            if m.header in headers and m.continue_target is not None
        }
        earlier = dict(self._could_end_earlier(loops))
        for header, merge in sorted(loops.items()):
            if found := earlier.get(header) or self._could_end_later(merge):
                choice = f"the repair chose {spell(merge.block)} as the merge block of {spell(header)}"
                yield self._warning(
                    f"{choice}; {found[0]} would be valid too, and could change", header, found[1]
                )
        for join in lost_joins:
            if (node := self._first_under(join)) is not None:
                choice = f"paths join at {spell(join)}, but no merge can say so without --restructure"
                yield self._warning(f"{choice}; that could change", join, node)

    def _warning(self, opening: str, block: int, node: int) -> Violation:
        message = f"{opening} which invocations run {self._function.spell_node(node)} together"
        note = Note("this depends on which invocations are active", Ref("node", node))
        return Violation("ambiguous-merge", message, Ref("block", block), (note,))

    def _first_under(self, root: int, but: int | None = None) -> int | None:
        """A convergent node in the subtree of `root`, outside that of `but`."""
        first, last = self._tree.first, self._tree.last
        spans = (
            [(first[root], last[root])]
            if but is None
            else [(first[root], first[but] - 1), (last[but] + 1, last[root])]
        )
        for start, end in spans:
            at = bisect_left(self._in_preorder, (start, 0))
            if at < len(self._in_preorder) and self._in_preorder[at][0] <= end:
                return self._in_preorder[at][1]
        return None

    def _is_join(self, block: int) -> bool:
        tree = self._flow.dominators
        return sum(pred in tree and not tree.is_ancestor(block, pred) for pred in self._flow.preds[block]) > 1

    def _could_end_later(self, merge: Merge) -> tuple[str, int] | None:
        """The loop can take in what follows it, for as long as that has one way on."""
        block, anywhere = merge.block, self._first_under(merge.block)
        if anywhere is None or self._is_join(block):
            return None
        if len(self._leaving[block]) < 2:
            return "a later block", anywhere
        while (end := sequel(self._tree, self._flow.structural_succs, self._leaving, block)) is not None:
            if (node := self._first_under(block, but=end)) is not None:
                return self._function.spell_block(end), node
            block = end
        return None

    def _could_end_earlier(self, loops: dict[int, Merge]) -> Iterator[tuple[int, tuple[str, int]]]:
        """A block that is in the construct but cannot go round could end the loop, if no other exit needs to."""
        natural, tree = self._flow.loops, self._flow.dominators
        around = breakables_around(self._function, self._flow) if loops else []
        for node, block in self._sensitive.items() if loops else ():
            for header in (
                each for each in around[block] if each in loops and not natural.contains(each, block)
            ):
                root = block
                while not natural.contains(header, tree.parent[root]):
                    root = tree.parent[root]
                end = loops[header].block
                is_needless = end not in tree or not (self._leaving[end] or self._is_join(end))
                is_own = not any(
                    natural.contains(each, tree.parent[root])
                    for each in around[root][around[root].index(header) + 1 :]
                )
                if is_own and (is_needless or tree.is_ancestor(root, end)):
                    yield header, (self._function.spell_block(root), node)
