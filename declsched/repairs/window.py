"""The part of a control-flow graph that a repair looks at.

Grounding the search is cubic, so each construct that is intact shrinks to its header, and each long
straight run to its two ends. The result is checked on the whole function again.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection
from itertools import islice

from declsched.analysis.flow import Flow
from declsched.ir.model import Dialect, Function, Merge
from declsched.support.graphs import nearest, ranks

_KEPT_AT_EACH_END = 3


class CfgWindow:
    def __init__(
        self, function: Function, flow: Flow, faults: list[set[int]], opened: Collection[int]
    ) -> None:
        """A construct stays open if it holds a block of `opened`, or all the blocks of one fault."""
        self._function, self._flow = function, flow
        self.succs: dict[int, list[int]] = {
            block: list(dict.fromkeys(succs)) for block, succs in enumerate(flow.succs)
        }
        self.merges: dict[int, Merge] = dict(enumerate(function.merges))  # by their index in the function
        self.collapsed: dict[int, list[int]] = {}  # the blocks of each construct that shrank to its header
        self.returning: set[int] = set()
        self.bridged: set[int] = set()  # blocks whose incoming edge stands for a run that was left out
        self._seeds = sorted(set().union(*faults))
        if Dialect.STRUCTURED in function.dialect:
            self._collapse_constructs(faults, opened)
        self._shorten_runs({*self._seeds, *opened})

    def sources(self, block: int, target: int) -> list[int]:
        """The real blocks behind an edge of the window."""
        return [member for member in self.collapsed.get(block, [block]) if target in self._flow.succs[member]]

    def nearest_blocks(self, count: int) -> list[int]:
        """`count` blocks near the faults, and as many of the dead ones, which may have lost their header."""
        if count >= len(self.succs):
            return list(self.succs)
        neighbours = {block: list(succs) for block, succs in self.succs.items()}
        for merge in self.merges.values():
            neighbours[merge.header] += merge.operands
        for block, others in [(block, others.copy()) for block, others in neighbours.items()]:
            for other in others:
                neighbours[other].append(block)
        stand_in = {member: header for header, members in self.collapsed.items() for member in members}
        seeds = [seed for block in self._seeds if (seed := stand_in.get(block, block)) in neighbours]
        near = [block for block, _ in islice(nearest(neighbours.__getitem__, seeds), count + len(set(seeds)))]
        assert self._function.schedule is not None
        place = ranks(self._function.schedule.layout, len(self._function.blocks))
        dead = [block for block in self.succs if block not in self._flow.structural_dominators]
        dead.sort(key=lambda block: min((abs(place[block] - place[other]) for other in near), default=0))
        return list(dict.fromkeys(near + dead[:count]))

    def _collapse_constructs(self, faults: list[set[int]], opened: Collection[int]) -> None:
        tree = self._flow.structural_dominators
        declared: dict[int, list[Merge]] = {}
        for merge in self._function.merges:
            declared.setdefault(merge.header, []).append(merge)
        hidden: set[int] = set()
        for header in tree.preorder:
            merges = declared.get(header, ())
            if header in hidden or len(merges) != 1 or tree.parent[end := merges[0].block] != header:
                continue
            members = tree.preorder[tree.first[header] : tree.first[end]]
            members += tree.preorder[tree.last[end] + 1 : tree.last[header] + 1]
            inside = set(members)
            targets = [succ for member in members for succ in self._flow.succs[member] if succ not in inside]
            is_wanted = not inside.isdisjoint(opened) or any(_lies_in(fault, inside, end) for fault in faults)
            if is_wanted or not _is_closed(merges[0], inside, targets, declared):
                continue
            self.collapsed[header], self.succs[header] = members, list(dict.fromkeys(targets))
            hidden.update(members[1:])
            if not all(self._flow.succs[member] for member in members):
                self.returning.add(header)
        self._drop(hidden)
        for index, merge in self.merges.items():
            if merge.header in self.collapsed:
                self.merges[index] = merge._replace(continue_target=None)

    def _drop(self, blocks: set[int]) -> None:
        kept = (block for block in self.succs if block not in blocks)
        self.succs = {block: [succ for succ in self.succs[block] if succ not in blocks] for block in kept}
        self.merges = {
            index: merge
            for index, merge in self.merges.items()
            if merge.header not in blocks
            and (merge.header in self.collapsed or blocks.isdisjoint(merge.operands))
        }

    def _straight_links(self, needed: set[int], merge_at: dict[int, int]) -> dict[int, int]:
        """Each block that only passes control on, to a block that nothing else leads to, with that block."""
        entries = Counter(succ for succs in self.succs.values() for succ in succs)
        for merge in self.merges.values():
            if merge.header not in self.collapsed:
                entries.update(merge.operands)
        links = {}
        for block in self._flow.rpo:
            succs = self.succs.get(block, [])
            if len(succs) != 1 or entries[succs[0]] != 1 or block in needed:
                continue
            if block in self.collapsed:
                passes_on = succs[0] == self.merges[merge_at[block]].block
            else:
                passes_on = block not in merge_at and len(self._flow.succs[block]) == 1
            if passes_on:
                links[block] = succs[0]
        return links

    def _shorten_runs(self, needed: set[int]) -> None:
        merge_at = {merge.header: index for index, merge in self.merges.items()}
        links = self._straight_links(needed, merge_at)
        dropped: set[int] = set()
        for start in links.keys() - links.values():
            run = [start]
            while links[run[-1]] in links:
                run.append(links[run[-1]])
            # The block after the gap has to be a merge block exactly if the first one in the gap was.
            first, ends = _KEPT_AT_EACH_END, range(len(run) - _KEPT_AT_EACH_END, _KEPT_AT_EACH_END, -1)
            last = next(
                (at for at in ends if (run[at - 1] in self.collapsed) == (run[first - 1] in self.collapsed)),
                None,
            )
            if last is not None:
                before, after = run[first - 1], run[last]
                dropped.update(run[first:last])
                self.succs[before] = [after]
                self.bridged.add(after)
                if before in self.collapsed:
                    self.merges[merge_at[before]] = self.merges[merge_at[before]]._replace(block=after)
                if not self.returning.isdisjoint(run[first:last]):
                    self.returning.add(before)
        self._drop(dropped)


def _is_closed(merge: Merge, inside: set[int], targets: list[int], declared: dict[int, list[Merge]]) -> bool:
    """Whether the merges in a construct name only its own blocks, and a loop is left only for its merge block."""
    for member in inside:
        for inner in declared.get(member, ()):
            if not all(block in inside or block == merge.block for block in inner.operands):
                return False
    return merge.continue_target is None or set(targets) <= {merge.block}


def _lies_in(fault: set[int], inside: set[int], end: int) -> bool:
    """A fault that also names a block outside is about an exit, and the header keeps the exits."""
    return not fault.isdisjoint(inside) and all(block in inside or block == end for block in fault)
