"""One question to the solver under register pressure (encodings/*/spill): where are these nodes to go?

A block's spill cost has a kink at the number of registers, and counting values makes proofs slow. So at first a
block that is crowded now pays for every value, and any other for none. That never costs more than the truth, so
its optimum is a lower bound. Blocks that end up on the other side of the kink are counted from then on.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from declsched.analysis.cost import work_at
from declsched.analysis.liveness import Liveness
from declsched.analysis.ranges import Ranges
from declsched.engines.backend import Backend
from declsched.engines.facts import Facts
from declsched.ir.model import Number, Objective
from declsched.search.weights import level_of, unit_for, with_priorities
from declsched.support.errors import InternalError


class Placement(NamedTuple):
    homes: list[int]
    pressure: list[int]


class Proposal(NamedTuple):
    placement: Placement
    bound: Number  # on work plus spill, if that is the first objective
    is_best: bool


class Round:
    def __init__(
        self,
        ranges: Ranges,
        liveness: Liveness,
        registers: int,
        start: Placement,
        paths: dict[int, list[int]],
    ) -> None:
        """`paths` has the nodes that may move, each with the stretch of the dominator tree that is open to it."""
        self._ranges, self._liveness, self._registers, self._start = ranges, liveness, registers, start
        self._paths = paths
        values = set(paths).union(*(ranges.function.nodes[node].inputs for node in paths))
        self._prospects = {value: liveness.prospect(value, start.homes, paths) for value in sorted(values)}
        theirs = liveness.pressure(start.homes, values)
        self._others = [count - own for count, own in zip(start.pressure, theirs, strict=True)]
        certain = Counter(block for each in self._prospects.values() for block in each.certain)
        self._open = Counter(block for each in self._prospects.values() for block in each.gates)
        self._room = [registers - taken - certain[block] for block, taken in enumerate(self._others)]
        blocks = [block for block, often in enumerate(ranges.frequency) if often]
        self._crowded = {b for b in blocks if self._room[b] <= 0 or start.pressure[b] > registers}
        self._kinked = [block for block in blocks if 0 < self._room[block] < self._open[block]]
        self._counted: set[int] = set()
        frequency = ranges.frequency
        self._unit = unit_for(
            [(frequency[block], 3 * count) for block, count in self._open.items()]
            + [(ranges.costs[node] * frequency[block], 1) for node, path in paths.items() for block in path]
        )
        self._weight = [often // self._unit for often in frequency]

    def proposals(self, objectives: Sequence[Objective], backend: Backend) -> Iterator[Proposal]:
        """Ever more exact, up to the best. Raises OutOfTime."""
        while True:
            answer = backend.optimise(("spill", "placement"), with_priorities(self._facts(), objectives))
            if answer is None:
                raise InternalError("the solver found no placement, though it started from one")
            homes = self._start.homes.copy()
            for node, block in answer.atoms["at"]:
                homes[node] = block
            theirs = self._liveness.pressure(homes, self._prospects)
            found = Placement(homes, [one + other for one, other in zip(self._others, theirs, strict=True)])
            misjudged = {b for b in self._kinked if self._charged(b, found) < self._excess(b, found)}
            slack = 0 if answer.proved else answer.slack.get(level_of(Objective.WORK, objectives))
            bound = 0 if slack is None else (self._weighed(found) - slack) * self._unit
            yield Proposal(found, bound, answer.proved and not misjudged)
            if not (answer.proved and misjudged):
                return
            self._counted |= misjudged

    def _excess(self, block: int, placement: Placement) -> int:
        return max(placement.pressure[block] - self._registers, 0)

    def _charged(self, block: int, placement: Placement) -> int:
        if block in self._counted:
            return self._excess(block, placement)
        return (placement.pressure[block] - self._registers) * (block in self._crowded)

    def _work(self, node: int, block: int) -> int:
        return self._ranges.costs[node] * self._ranges.frequency[block] // self._unit

    def _weighed(self, placement: Placement) -> Number:
        """The cost as the solver sees it. Weights are rounded down, so that a bound stays one."""
        ranges, homes = self._ranges, placement.homes
        moving = sum(ranges.costs[node] * ranges.frequency[homes[node]] for node in self._paths)
        return (
            (work_at(homes, ranges) - moving) // self._unit
            + sum(self._work(node, homes[node]) for node in self._paths)
            + sum(weight * self._charged(block, placement) for block, weight in enumerate(self._weight))
        )

    def _facts(self) -> Facts:
        facts = Facts()
        for node, path in self._paths.items():
            self._state_node(facts, node, path)
        for value in self._prospects:
            self._state_value(facts, value)
        for block in sorted(self._counted):
            room, weight = self._room[block], self._weight[block]
            if block in self._crowded:
                facts.extend("spare", [(block, count + 1, weight) for count in range(room)])
            else:
                facts.extend(
                    "beyond", [(block, count + 1, weight) for count in range(room, self._open[block])]
                )
        return facts

    def _state_node(self, facts: Facts, node: int, path: list[int]) -> None:
        ranges, depth = self._ranges, self._ranges.tree.depth
        slots = [block for block in path if ranges.allows(node, block)]
        depths = [*(depth[block] for block in slots), len(depth)]
        facts.extend("slot", [(node, depth[block], block) for block in slots])
        facts.extend("step", [(node, here, deeper) for here, deeper in pairwise(depths)])
        for above, slot in pairwise(slots):
            gates = path[depth[above] - depths[0] + 1 : depth[slot] - depths[0] + 1]
            facts.extend("passes", [(node, depth[slot], gate) for gate in gates])
        facts.extend("needs", [(node, need) for need in ranges.needs[node] if need in self._paths])
        if (given := ranges.given[node]) is not None:
            facts.add("given", node, given)
        work = {block: self._work(node, block) for block in slots}
        least = min(work.values())
        facts.extend("excess", [(node, block, each - least) for block, each in work.items() if each > least])

    def _state_value(self, facts: Facts, value: int) -> None:
        prospect = self._prospects[value]
        tolls, detours, alike = Counter[int](), Counter[int](), dict[tuple[int, ...], int]()
        counted = [block for block in prospect.gates if block in self._counted]
        for block, gates in prospect.gates.items():
            if block in self._crowded and self._weight[block]:
                tolls[gates[0]] += self._weight[block]
                if len(gates) > 1:
                    detours[alike.setdefault(tuple(gates), block)] += self._weight[block]
        ways = [
            (value, block, gate) for block in sorted({*detours, *counted}) for gate in prospect.gates[block]
        ]
        facts.extend("toll", [(value, *toll) for toll in tolls.items()])
        facts.extend("detour", [(value, b, prospect.gates[b][0], weight) for b, weight in detours.items()])
        facts.extend("counts", [(value, block) for block in counted])
        facts.extend("on_the_way", ways)
        for gate in sorted({*tolls, *(gate for *_, gate in ways)}):
            facts.extend("may_need", [(user, value, gate) for user in prospect.users[gate]])
            if not prospect.users[gate]:
                facts.add("always_needed", value, gate)
