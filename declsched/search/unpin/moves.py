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
        self.moved = list(self._moved(given.schedule, result.schedule))

    def _moved(self, given: Schedule, result: Schedule) -> Iterator[int]:
        """Those in another block, or perhaps on the other side of a barrier."""
        hazards = self._hazards
        for block, (before, after) in enumerate(zip(given.order, result.order, strict=True)):
            if before == after:
                continue
            ahead = [self._barriers_ahead(nodes) for nodes in (before, after)]
            is_calm = self._ways.barriers[block] == self._barriers[block]
            for node in after:
                if self.roots[node] in hazards.freeable or self.roots[node] in hazards.tied:
                    yield from [node] * (not is_calm or ahead[0].get(node) != ahead[1][node])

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

    def _met(self, node: int) -> set[int]:
        """At least the barriers that it passed."""
        steps = self._steps(node)
        blocks = {self._was[self.roots[node]][0], self._now[node][0], *steps}
        blocks.update(*map(self._ways.blocks_above, steps))
        return {each for block in blocks for each in (*self._ways.barriers[block], *self._barriers[block])}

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
        for predicate, nodes in (
            ("freed", self.moved),
            ("barrier", hazards.barriers),
            ("may_stop", hazards.stops),
            ("may_free", hazards.frees),
            ("cannot_trap", [node for node in self.moved if hazards.cannot_trap(self.roots[node])]),
            (
                "needs_no_memory",
                [node for node in self.moved if not hazards.touches_memory(self.roots[node])],
            ),
        ):
            facts.extend(predicate, [(base + node,) for node in sorted(nodes)])
        for node in sorted({*self.moved, *hazards.barriers}):
            facts.add("was", base + node, *self._was[self.roots[node]])
            facts.add("position", base + node, *self._now[node])
        for node in (node for node in self.moved if hazards.touches_memory(self.roots[node])):
            harmless = (
                each for each in sorted(self._met(node)) if not hazards.clobbers(self.roots[node], each)
            )
            facts.extend("untouched", [(base + node, base + each) for each in harmless])
        return judge(rule_text(["facts", "dominator_tree", "motion"]), facts, [numbering])[0].violations

    def is_sure_to_run(self, node: int) -> bool:
        """Of a move that the rules accept: whether the node runs only where it ran, or would have."""
        hazards, ways, root = self._hazards, self._ways, self.roots[node]
        (home, old), (block, new) = self._was[root], self._now[node]
        if not hazards.cannot_trap(root) or (home != block and ways.flow.dominators.is_ancestor(home, block)):
            return True
        steps = self._steps(node)
        earlier = {each for each in ways.barriers[home] if self._was[each][1] < old}
        later = {each for each in self._barriers[block] if self._now[each][1] > new}
        passed = (
            earlier & later
            if home == block
            else earlier.union(later, *(ways.barriers[b] for b in steps[:-1]))
        )
        repeats = ways.flow.loops.repeats_without(block, home)
        return all(map(ways.is_sure, steps)) and hazards.stops.isdisjoint(passed) and not repeats
