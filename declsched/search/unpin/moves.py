"""States what the freed nodes of a result have passed, and has rules/motion.lp judge that.

A node has moved if it is in another block, or may be on the other side of a barrier. For each such node the facts give
its old place, and the barriers on its way that alias analysis shows to leave its memory alone.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from declsched.checking import fast_forms, rulebook
from declsched.checking.checker import check_by
from declsched.ir.model import Function, Ref, Schedule, Violation
from declsched.search.unpin.hazards import DominatorEdges, Hazards

_Row = tuple[Ref | int | str, ...]


def has_unknown_rules(function: Function) -> bool:
    """Whether rules/ says more about moves than `freedom` knows."""
    return bool(rulebook.reading(function.dialect, fast_forms.unencoded(function.dialect), "movable/1"))


def with_facts_of_moves(function: Function, edges: DominatorEdges, hazards: Hazards) -> Function:
    """For every move that a search could make, so that such a rule can bind it like any other."""
    movable = sorted(hazards.freeable | hazards.tied)
    facts = Motion(function, function, edges, hazards).facts(movable, is_whole=True)
    return replace(function, facts=function.facts | facts)


class Motion:
    """From `given`, the function that was searched, to `result`, which has the same blocks."""

    def __init__(self, given: Function, result: Function, edges: DominatorEdges, hazards: Hazards) -> None:
        assert given.schedule is not None and result.schedule is not None
        self._result, self._edges, self._hazards = result, edges, hazards
        self._was, self._now = given.schedule.places(), result.schedule.places()
        self.roots = list(range(len(given.nodes)))  # for each node, the given one that it is or copies
        for node in result.nodes[len(self.roots) :]:
            assert node.origin is not None
            self.roots.append(self.roots[node.origin])
        self._barriers = [[n for n in nodes if n in hazards.barriers] for nodes in result.schedule.order]
        # What may not return is pinned.
        self._stops = [[node for node in nodes if node in hazards.stops] for nodes in edges.barriers]
        self.moved = list(self._moved(given.schedule, result.schedule))

    def _moved(self, given: Schedule, result: Schedule) -> Iterator[int]:
        """Those in another block, or perhaps on the other side of a barrier."""
        hazards = self._hazards
        for block, (before, after) in enumerate(zip(given.order, result.order, strict=True)):
            if before == after:
                continue
            old_counts, new_counts = self._barriers_ahead(before), self._barriers_ahead(after)
            has_same_barriers = self._edges.barriers[block] == self._barriers[block]
            for node in after:
                is_movable = self.roots[node] in hazards.freeable or self.roots[node] in hazards.tied
                if is_movable and (not has_same_barriers or old_counts.get(node) != new_counts[node]):
                    yield node

    def _barriers_ahead(self, nodes: list[int]) -> dict[int, int]:
        counts, seen = {}, 0
        for node in nodes:
            counts[node] = seen
            seen += node in self._hazards.barriers
        return counts

    def _tree_path(self, node: int) -> list[int]:
        """The path in the dominator tree between its two places. Each block stands for the edge from its parent."""
        tree = self._edges.flow.dominators
        ends = self._was[self.roots[node]][0], self._now[node][0]
        upper, lower = sorted(ends, key=tree.depth.__getitem__)
        return tree.path(tree.depth[upper], lower)[1:]

    def _blocks_met(self, node: int) -> set[int]:
        """At least those whose barriers it passed."""
        path = self._tree_path(node)
        blocks = {self._was[self.roots[node]][0], self._now[node][0], *path}
        return blocks.union(*map(self._edges.blocks_above, path))

    def violations(self) -> list[Violation]:
        if not self.moved:
            return []
        is_edited = has_unknown_rules(self._result)
        facts = self.facts(self.moved, is_whole=is_edited)
        stems: tuple[str, ...] = ("facts", "dominator_tree", "motion")
        if is_edited:
            stems = rulebook.files_for(self._result.dialect)
        judged = replace(self._result, facts=self._result.facts | facts)
        return check_by(stems, judged, self._edges.flow).violations

    def _loop_facts(self) -> dict[str, list[_Row]]:
        edges = self._edges
        facts: dict[str, list[_Row]] = {"retreats": [], "ends": []}
        for block in edges.flow.rpo:
            for header in edges.flow.succs[block]:
                if edges.retreats(block, header):
                    facts["retreats"].append((Ref("block", block), Ref("block", header)))
                    if edges.ends(header):
                        facts["ends"].append((Ref("block", header),))
        return facts

    def facts(self, movable: list[int], is_whole: bool) -> dict[str, list[_Row]]:
        """Those that rules/motion.lp reads. Unless `is_whole`, only what its known clauses need for these very moves."""
        hazards, edges, roots = self._hazards, self._edges, self.roots
        barriers = hazards.barriers if is_whole else self._barriers_that_matter()
        facts: dict[str, list[_Row]] = {**self._loop_facts(), "was": [], "untouched": []}
        touching = [node for node in movable if hazards.touches_memory(roots[node])]
        for predicate, nodes in (
            ("movable", movable),
            ("barrier", barriers),
            ("may_stop", hazards.stops),
            ("may_free", hazards.frees),
            ("cannot_trap", [node for node in movable if hazards.cannot_trap(roots[node])]),
            ("cannot_dangle", [node for node in movable if hazards.cannot_dangle(roots[node])]),
            ("needs_no_memory", set(movable).difference(touching)),
        ):
            facts[predicate] = [(Ref("node", node),) for node in sorted(nodes)]
        for node in sorted({*movable, *barriers}):
            block, index = self._was[roots[node]]
            facts["was"].append((Ref("node", node), Ref("block", block), index))
        held = [barriers & {*old, *new} for old, new in zip(edges.barriers, self._barriers, strict=True)]
        for node in touching:
            blocks = range(len(held)) if is_whole else self._blocks_met(node)
            for barrier in sorted(set[int]().union(*(held[block] for block in blocks))):
                if not hazards.clobbers(roots[node], barrier):
                    facts["untouched"].append((Ref("node", node), Ref("node", barrier)))
        return facts

    def _barriers_that_matter(self) -> set[int]:
        """The rules pair each moved node with each barrier on its way, so a write that none can read is left out."""
        hazards = self._hazards
        reads = dict.fromkeys(hazards.objects_read(self.roots[node]) for node in self.moved)
        return {
            barrier for barrier in hazards.barriers if any(hazards.concerns(read, barrier) for read in reads)
        }

    def is_sure_to_run(self, node: int) -> bool:
        """Of a move that the rules accept: whether the node runs only where it ran, or would have."""
        hazards, edges, root = self._hazards, self._edges, self.roots[node]
        (home, old), (block, new) = self._was[root], self._now[node]
        if not hazards.cannot_trap(root) or (
            home != block and edges.flow.dominators.is_ancestor(home, block)
        ):
            return True
        path = self._tree_path(node)
        earlier = {stop for stop in self._stops[home] if self._was[stop][1] < old}
        later = {stop for stop in self._stops[block] if self._now[stop][1] > new}
        if home == block:
            return not earlier & later
        has_passed_a_stop = earlier or later or any(self._stops[lower] for lower in path[:-1])
        repeats = edges.flow.loops.repeats_without(block, home)
        return all(map(edges.is_sure, path)) and not has_passed_a_stop and not repeats
