"""Warns where the input does not say who runs a convergent operation together, so that a repair had to guess.

There are two such places. One is where a loop ends, if its exits do not meet: what stands ahead of the merge
block runs as each invocation leaves, and what stands after it runs for all together. The other is a cycle with
several entries, which has no header to count its trips by.
"""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterator
from functools import cached_property

from declsched.analysis.flow import Flow
from declsched.ir.model import Function, Merge, Note, Ref, Violation
from declsched.repairs.structurizer.reconvergence import Reconvergence, loops_around
from declsched.repairs.subtrees import frontiers, sequel
from declsched.support.graphs import reverse

RULE = "ambiguous-merge"


def doubts(result: Function, flow: Flow, given: Reconvergence) -> list[Violation]:
    """`result` is valid."""
    return list(_Doubts(result, flow, given).warnings()) if given.operations else []


class _Doubts:
    def __init__(self, function: Function, flow: Flow, given: Reconvergence) -> None:
        assert function.schedule is not None
        self._function, self._flow, self._given = function, flow, given
        self._tree = flow.structural_dominators
        homes = function.schedule.homes(len(function.nodes))
        self._sensitive: dict[int, int] = {}  # each convergent node that can run, with its block
        for node in given.operations.values():
            if (block := homes[node]) is not None and block in flow.dominators:
                self._sensitive[node] = block
        self._in_preorder = sorted((self._tree.first[block], node) for node, block in self._sensitive.items())

    @cached_property
    def _leaving(self) -> list[set[int]]:
        return frontiers(self._tree, reverse(self._flow.structural_succs))

    def warnings(self) -> Iterator[Violation]:
        spell, loops = self._function.spell_block, self._chosen_loops()
        earlier = dict(self._could_end_earlier(loops)) if loops else {}
        for header, merge in sorted(loops.items()):
            if found := earlier.get(header) or self._could_end_later(merge):
                other, node = found
                choice = f"the repair chose {spell(merge.block)} as the merge block of {spell(header)}"
                yield self._warning(f"{choice}; {other} would be valid too, and could change", header, node)
        for entry, node in self._given.in_cycles_with_several_entries().items():
            choice = f"the cycle through {spell(entry)} has several entries, so the repair chose where a trip begins"
            yield self._warning(f"{choice}; another choice could change", entry, node)

    def _chosen_loops(self) -> dict[int, Merge]:
        """The loops that go round, and whose merge block the input did not give."""
        given = {merge.block for merge in self._given.function.merges if merge.continue_target is not None}
        headers = set(self._flow.loops.headers)
        loops = (merge for merge in self._function.merges if merge.continue_target is not None)
        return {
            merge.header: merge for merge in loops if merge.header in headers and merge.block not in given
        }

    def _warning(self, opening: str, block: int, node: int) -> Violation:
        message = f"{opening} which invocations run {self._function.spell_node(node)} together"
        note = Note("this depends on which invocations are active", Ref("node", node))
        return Violation(RULE, message, Ref("block", block), (note,))

    def _first_under(self, root: int, but: int | None = None) -> int | None:
        """A convergent node in the subtree of `root`, outside that of `but`."""
        first, last = self._tree.first, self._tree.last
        spans = [(first[root], last[root])]
        if but is not None:
            spans = [(first[root], first[but] - 1), (last[but] + 1, last[root])]
        for start, end in spans:
            at = bisect_left(self._in_preorder, (start, 0))
            if at < len(self._in_preorder):
                number, node = self._in_preorder[at]
                if number <= end:
                    return node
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
        around = loops_around(self._function, self._flow)
        for node, block in self._sensitive.items():
            for header in around[block]:
                if header not in loops or natural.contains(header, block):
                    continue
                root = block
                while not natural.contains(header, tree.parent[root]):
                    root = tree.parent[root]
                end = loops[header].block
                is_needless = end not in tree or not (self._leaving[end] or self._is_join(end))
                if is_needless or tree.is_ancestor(root, end):
                    yield header, (self._function.spell_block(root), node)
