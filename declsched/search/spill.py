"""The term `spill` (encodings/*/spill), under which no node can be placed by itself.

A block's spill cost has a kink at the number of registers, and counting values makes proofs slow. So at first a
block whose register pressure is at or above the kink pays for every value, and any other for none. That never costs
more than the truth, so its optimum is a lower bound. Blocks that end up on the other side are counted from then on.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from functools import reduce

from declsched.analysis.liveness import Placement, Prospect
from declsched.engines.backend import Backend
from declsched.engines.facts import Facts
from declsched.ir.model import Number, Objective
from declsched.search.model import Choice, CostTerm, PlacementModel
from declsched.search.weights import level_of, unit_for


class Spill:
    def __init__(self, model: PlacementModel, start: Placement, pressure: list[int]) -> None:
        """`start` is a placement in the model's space, with its pressure."""
        self._model, self._space, self._liveness = model, model.space, model.prices.liveness
        self._registers, self._frequency = model.prices.goal.registers or 0, model.space.ranges.frequency
        space, nodes = model.space, model.space.ranges.function.nodes
        self._paths = {node: self._closure(slots) for node, slots in space.slots.items()}
        values = sorted(set(space.slots).union(*(nodes[node].inputs for node in space.slots)))
        self._copied = {value for value in values if value in space.copied or space.homes[value][1:]}
        self._prospects = {value: self._prospect(value) for value in values}
        theirs = self._liveness.pressure(start, values)
        self._others = [count - own for count, own in zip(pressure, theirs, strict=True)]
        certain = Counter(block for prospect in self._prospects.values() for block in prospect.certain)
        self._open = Counter(block for prospect in self._prospects.values() for block in prospect.gates)
        self._room = [self._registers - taken - certain[block] for block, taken in enumerate(self._others)]
        self._running = [block for block, often in enumerate(self._frequency) if often]
        self._high_pressure = {
            b for b in self._running if self._room[b] <= 0 or pressure[b] > self._registers
        }
        self._counted: set[int] = set()
        self._unit = self._unit_of_weight()
        self._weight = [often // self._unit for often in self._frequency]

    def _unit_of_weight(self) -> Number:
        weights = [(self._frequency[block], 3 * count) for block, count in self._open.items()]
        for node, slots in self._space.slots.items():
            weights += [(self._work(node, block), 1) for block in slots]
        return unit_for(weights)

    def _closure(self, slots: list[int]) -> list[int]:
        """The slots and all blocks between them, in preorder."""
        tree = self._space.tree
        found = {reduce(tree.common_ancestor, slots)}
        for block in slots:
            while block not in found:
                found.add(block)
                block = tree.parent[block]
        return sorted(found, key=tree.first.__getitem__)

    def _prospect(self, value: int) -> Prospect:
        space = self._space
        if value not in self._copied:
            return self._liveness.prospect(value, space.homes, self._paths)
        top = min(space.tree.depth[block] for block in space.blocks(value))
        return self._liveness.prospect_of_copies(value, top, space.homes, space.slots)

    def _work(self, node: int, block: int) -> Number:
        prices = self._model.prices
        return prices.unscaled(Objective.WORK, prices.of_slot[Objective.WORK](node, block))

    def proposals(self, backend: Backend) -> Iterator[tuple[Choice | None, list[int], Number]]:
        """Ever more exact ones, each with its pressure and a bound on work plus spill. Raises OutOfTime.

        A choice of None says that none is better than those that came before it.
        """
        kinked = [block for block in self._running if 0 < self._room[block] < self._open[block]]
        level = level_of(Objective.WORK, self._model.prices.ranked)
        while choice := self._model.solve(backend, CostTerm("spill", self.facts(level), self._unit)):
            # The encoding counts a value once, even where two of its copies are live.
            true, modelled = (
                self._pressure(choice.placement, as_one) for as_one in (False, bool(self._copied))
            )
            slack = 0 if choice.proved else choice.slack
            yield (
                choice,
                true,
                0 if slack is None else (self._weighed(choice.placement, modelled) - slack) * self._unit,
            )
            if not choice.proved:
                return
            misjudged = {
                b for b in kinked if self._charged(b, modelled) < max(modelled[b] - self._registers, 0)
            }
            self._counted |= misjudged
            if not misjudged:
                if self._liveness.spill(true, self._registers) == self._liveness.spill(
                    modelled, self._registers
                ):
                    break
                self._model.exclude(choice.placement)
        yield None, [], 0

    def _pressure(self, placement: Placement, as_one: bool) -> list[int]:
        theirs = self._liveness.pressure(placement, self._prospects, as_one)
        return [one + other for one, other in zip(self._others, theirs, strict=True)]

    def _charged(self, block: int, pressure: list[int]) -> int:
        excess = pressure[block] - self._registers
        if block in self._counted:
            return max(excess, 0)
        return excess if block in self._high_pressure else 0

    def _weighed(self, placement: Placement, pressure: list[int]) -> Number:
        """The cost as the solver sees it. Weights are rounded down, so that a bound stays one."""
        return (
            self._model.prices.of_placement(Objective.WORK, self._space.homes) // self._unit
            + sum(self._work(node, block) // self._unit for node in self._paths for block in placement[node])
            + sum(weight * self._charged(block, pressure) for block, weight in enumerate(self._weight))
        )

    def whole(self, level: int, factor: Number) -> Facts:
        """With every block counted, so that the weights add up to the spill cost itself, times `factor`."""
        self._high_pressure, self._counted = set(), set(self._running)
        self._weight = [round(often * factor) for often in self._frequency]
        return self.facts(level)

    def facts(self, level: int) -> Facts:
        facts = Facts()
        facts.add("level", level)
        for node in self._paths:
            self._state_node(facts, node)
        for value in self._prospects:
            self._state_value(facts, value)
        for block in sorted(self._counted):
            is_high_pressure, room = block in self._high_pressure, self._room[block]
            counts = range(room) if is_high_pressure else range(room, self._open[block])
            rows = [(self._model.block(block), count + 1, self._weight[block]) for count in counts]
            facts.extend("spare" if is_high_pressure else "beyond", rows)
        return facts

    def _state_node(self, facts: Facts, node: int) -> None:
        space, number, at = self._space, self._model.node(node), self._model.block
        gates, slots = self._paths[node][1:], space.slots[node]
        if node in space.copied or node in space.ranges.unbounded:
            under = ((slot, gate) for gate in gates for slot in slots if space.tree.is_ancestor(gate, slot))
            facts.extend("covers", [(number, at(slot), at(gate)) for slot, gate in under])
        else:
            facts.extend(
                "passes", [(number, at(space.serving(node, space.tree.parent[g])), at(g)) for g in gates]
            )

    def _charges(self, value: int) -> tuple[Counter[int], Counter[int]]:
        """The weight of the high-pressure blocks: charged at each gate, or as a detour for blocks with the same gates."""
        live_costs, detours, alike = Counter[int](), Counter[int](), dict[tuple[int, ...], int]()
        is_copied = value in self._copied
        for block, gates in self._prospects[value].gates.items():
            if block in self._high_pressure and self._weight[block]:
                if not is_copied:
                    live_costs[gates[0]] += self._weight[block]
                if is_copied or len(gates) > 1:
                    detours[alike.setdefault(tuple(gates), block)] += self._weight[block]
        return live_costs, detours

    def _state_value(self, facts: Facts, value: int) -> None:
        prospect, is_copied = self._prospects[value], value in self._copied
        number, node, at = self._model.node(value), self._model.node, self._model.block
        live_costs, detours = self._charges(value)
        counted = [block for block in prospect.gates if block in self._counted]
        ways = [(block, gate) for block in sorted({*detours, *counted}) for gate in prospect.gates[block]]
        facts.extend("live_cost", [(number, at(gate), weight) for gate, weight in live_costs.items()])
        for block, weight in detours.items():
            facts.add("detour", number, at(block), -1 if is_copied else at(prospect.gates[block][0]), weight)
        facts.extend("counts", [(number, at(block)) for block in counted])
        facts.extend("on_the_way", [(number, at(block), at(gate)) for block, gate in ways])
        maybe, always = ("may_read", "always_read") if is_copied else ("may_need", "always_needed")
        for gate in prospect.users if is_copied else sorted({*live_costs, *(gate for _, gate in ways)}):
            facts.extend(maybe, [(node(user), number, at(gate)) for user in prospect.users[gate]])
            facts.extend(always, [] if prospect.users[gate] else [(number, at(gate))])
        if is_copied:
            gates = sorted(set[int]().union(*prospect.gates.values()))
            facts.extend("climbs", [(number, at(gate), at(self._space.tree.parent[gate])) for gate in gates])
            facts.extend("stands", [(number, at(block)) for block in self._space.homes[value]])
