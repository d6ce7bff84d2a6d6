"""States what the freed nodes of a result have passed, and has rules/motion.lp judge that."""

from __future__ import annotations

from collections.abc import Iterator

from declsched.checking.checker import judge, rule_text
from declsched.checking.vocabulary import Numbering, state_graph
from declsched.engines.facts import Facts
from declsched.ir.model import Function, Schedule, Violation
from declsched.search.unpin.hazards import Hazards, Ways


def _places(schedule: Schedule) -> dict[int, tuple[int, int]]:
    return {node: (block, at) for block, nodes in enumerate(schedule.order) for at, node in enumerate(nodes)}


class Moves:
    """From `given`, the function that was searched, to `result`, which has the same blocks."""

    def __init__(self, given: Function, result: Function, ways: Ways, hazards: Hazards) -> None:
        assert given.schedule is not None and result.schedule is not None
        self._result, self._ways, self._hazards = result, ways, hazards
        self._was, self._now = _places(given.schedule), _places(result.schedule)
        self.roots = list(range(len(given.nodes)))  # for each node, the given one that it is or copies
        for node in result.nodes[len(self.roots) :]:
            assert node.origin is not None
            self.roots.append(self.roots[node.origin])
        self._barriers = [[n for n in nodes if n in hazards.barriers] for nodes in result.schedule.order]
        # What may not return is pinned.
        self._stops = [[node for node in nodes if node in hazards.stops] for nodes in ways.barriers]
        self.moved = list(self._moved(given.schedule, result.schedule))

    def _moved(self, given: Schedule, result: Schedule) -> Iterator[int]:
        """Those in another block, or perhaps on the other side of a barrier."""
        hazards = self._hazards
        for block, (before, after) in enumerate(zip(given.order, result.order, strict=True)):
            if before == after:
                continue
            old_counts, new_counts = self._barriers_ahead(before), self._barriers_ahead(after)
            is_calm = self._ways.barriers[block] == self._barriers[block]
            for node in after:
                is_loose = self.roots[node] in hazards.freeable or self.roots[node] in hazards.tied
                if is_loose and (not is_calm or old_counts.get(node) != new_counts[node]):
                    yield node

    def _barriers_ahead(self, nodes: list[int]) -> dict[int, int]:
        counts, seen = {}, 0
        for node in nodes:
            counts[node] = seen
            seen += node in self._hazards.barriers
        return counts

    def _steps(self, node: int) -> list[int]:
        """The way between its two places, each block standing for the step from its immediate dominator."""
        tree = self._ways.flow.dominators
        ends = self._was[self.roots[node]][0], self._now[node][0]
        upper, lower = sorted(ends, key=tree.depth.__getitem__)
        return tree.path(tree.depth[upper], lower)[1:]

    def _blocks_met(self, node: int) -> set[int]:
        """At least those whose barriers it passed."""
        steps = self._steps(node)
        blocks = {self._was[self.roots[node]][0], self._now[node][0], *steps}
        return blocks.union(*map(self._ways.blocks_above, steps))

    def violations(self) -> list[Violation]:
        if not self.moved:
            return []
        hazards, flow = self._hazards, self._ways.flow
        facts, numbering = Facts(), Numbering(self._result, flow)
        base = numbering.first_node
        state_graph(facts, numbering)
        edges = ((block, succ) for block in flow.rpo for succ in flow.succs[block])
        retreating = [edge for edge in edges if self._ways.retreats(*edge)]
        facts.extend("retreats", retreating)
        facts.extend("ends", [(header,) for _, header in retreating if self._ways.ends(header)])
        barriers = self._barriers_that_matter()
        for predicate, nodes in (
            ("barrier", barriers),
            ("may_stop", hazards.stops),
            ("may_free", hazards.frees),
        ):
            facts.extend(predicate, [(base + node,) for node in sorted(nodes)])
        for node in sorted({*self.moved, *barriers}):
            facts.add("was", base + node, *self._was[self.roots[node]])
            facts.add("position", base + node, *self._now[node])
        self._state_moved_nodes(facts, base, barriers)
        return judge(rule_text(["facts", "dominator_tree", "motion"]), facts, [numbering])[0].violations

    def _barriers_that_matter(self) -> set[int]:
        """The rules pair each moved node with each barrier on its way, so a write that none can read is left out."""
        hazards = self._hazards
        reads = dict.fromkeys(hazards.objects_read(self.roots[node]) for node in self.moved)
        return {
            barrier for barrier in hazards.barriers if any(hazards.concerns(read, barrier) for read in reads)
        }

    def _state_moved_nodes(self, facts: Facts, base: int, barriers: set[int]) -> None:
        hazards = self._hazards
        held = [barriers & {*old, *new} for old, new in zip(self._ways.barriers, self._barriers, strict=True)]
        for node in self.moved:
            root = self.roots[node]
            facts.add("freed", base + node)
            if hazards.cannot_trap(root):
                facts.add("cannot_trap", base + node)
            if hazards.cannot_dangle(root):
                facts.add("cannot_dangle", base + node)
            if not hazards.touches_memory(root):
                facts.add("needs_no_memory", base + node)
                continue
            met = set[int]().union(*(held[block] for block in self._blocks_met(node)))
            harmless = (barrier for barrier in sorted(met) if not hazards.clobbers(root, barrier))
            facts.extend("untouched", [(base + node, base + barrier) for barrier in harmless])

    def is_sure_to_run(self, node: int) -> bool:
        """Of a move that the rules accept: whether the node runs only where it ran, or would have."""
        hazards, ways, root = self._hazards, self._ways, self.roots[node]
        (home, old), (block, new) = self._was[root], self._now[node]
        if not hazards.cannot_trap(root) or (home != block and ways.flow.dominators.is_ancestor(home, block)):
            return True
        steps = self._steps(node)
        earlier = {stop for stop in self._stops[home] if self._was[stop][1] < old}
        later = {stop for stop in self._stops[block] if self._now[stop][1] > new}
        if home == block:
            return not earlier & later
        has_passed_a_stop = earlier or later or any(self._stops[step] for step in steps[:-1])
        repeats = ways.flow.loops.repeats_without(block, home)
        return all(map(ways.is_sure, steps)) and not has_passed_a_stop and not repeats
