"""Placement with nothing pruned (encodings/*/anywhere): for users' rules, enumeration and export."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from fractions import Fraction
from math import lcm

from declsched.analysis.flow import Flow
from declsched.analysis.ranges import Ranges
from declsched.checking.user_check import vocabulary
from declsched.checking.user_rules import UserRules
from declsched.checking.vocabulary import Numbering
from declsched.engines.backend import Backend
from declsched.engines.facts import Facts
from declsched.ir.model import Function, Number, Objective
from declsched.search.weights import WEIGHT_BUDGET, integer_weights

# A user's objectives are at level 0 unless they say otherwise, so they come before all of these.
_UNUSED_LEVEL, _FIRST_LEVEL = -1, -2


class Anywhere:
    def __init__(self, function: Function, flow: Flow, first_block: int = 0) -> None:
        self._numbering = Numbering(function, flow, first_block)
        self._ranges = ranges = Ranges(function, flow, settles_unused=False)
        self.blocks = [
            self._blocks_of(node) if pin is None else [pin] for node, pin in enumerate(ranges.fixed)
        ]

    def _blocks_of(self, node: int) -> list[int]:
        ranges, tree = self._ranges, self._ranges.tree
        if node in ranges.loose:
            early, given = ranges.early[node], ranges.given[node]
            if given is not None and given not in tree:
                return [given]
            return [
                b
                for b in tree.preorder[tree.first[early] : tree.last[early] + 1]
                if early in tree and ranges.contains(node, b)
            ] or [early] * (early not in tree)
        return [
            block
            for block in tree.path(ranges.floor[node], ranges.late[node])
            if ranges.contains(node, block)
        ]

    def settle_unused(self) -> None:
        """Leaves a node that nothing uses the one block that it has when no rule says otherwise."""
        for node, pin in enumerate(Ranges(self._ranges.function, self._ranges.flow).fixed):
            self.blocks[node] = self.blocks[node] if pin is None else [pin]

    def facts(self) -> Facts:
        facts, ranges, tree = Facts(), self._ranges, self._ranges.tree
        base, first = self._numbering.first_node, self._numbering.first_block
        for node, blocks in enumerate(self.blocks):
            facts.extend("slot", [(base + node, first + block) for block in blocks])
            if blocks[0] not in tree:
                continue
            top, passed = min(map(tree.depth.__getitem__, blocks)), set[int]()
            for block in blocks:
                while tree.depth[block] > top and block not in passed:
                    passed.add(block)
                    facts.add("slot_above", base + node, first + block, first + (block := tree.parent[block]))
            for need in dict.fromkeys(ranges.needs[node]):
                homes = (
                    home
                    for home in self.blocks[need]
                    if not (tree.depth[home] <= top and all(tree.is_ancestor(home, b) for b in blocks))
                )
                facts.extend("binds", [(base + need, first + home, base + node) for home in homes])
        return facts

    def prices(
        self, objectives: Sequence[Objective], settles_unused: bool
    ) -> dict[int, dict[tuple[int, int], Number]]:
        """For each level, what each slot costs."""
        ranges, depth = self._ranges, self._ranges.tree.depth
        base, first = self._numbering.first_node, self._numbering.first_block
        settled = Ranges(ranges.function, ranges.flow)

        def price(objective: Objective | None, node: int, block: int) -> Number:
            if objective is Objective.WORK:
                return ranges.costs[node] * ranges.frequency[block]
            if objective is Objective.MOVES:
                return int(ranges.given[node] not in (None, block))
            if objective is Objective.LATE:
                return abs(depth[settled.late[node]] - depth[block])
            return int(settled.fixed[node] not in (None, block))

        levels: dict[int, Objective | None] = {
            level: objective for objective, level in _levels(objectives).items()
        }
        slots = [(node, block) for node, blocks in enumerate(self.blocks) for block in blocks]
        return {
            level: {(base + node, first + block): price(objective, node, block) for node, block in slots}
            for level, objective in (levels | ({_UNUSED_LEVEL: None} if settles_unused else {})).items()
        }

    def placements(
        self,
        objectives: Sequence[Objective],
        rules: UserRules,
        backend: Backend,
        given: Function | None = None,
        settles_unused: bool = True,
    ) -> Iterator[tuple[list[int], bool]]:
        """Each valid placement, best first, and whether that is proved. The rules read `given` for their facts."""
        if not all(self.blocks):
            return
        facts, base = self.facts(), self._numbering.first_node
        for level, prices in self.prices(objectives, settles_unused).items() if objectives else ():
            least = {
                base + node: min(prices[base + node, block] for block in blocks)
                for node, blocks in enumerate(self.blocks)
            }
            excess = {
                slot: price - least[slot[0]] for slot, price in prices.items() if price != least[slot[0]]
            }
            weights = integer_weights(list(excess.values()))
            facts.extend(
                "price", [(*slot, level, weight) for slot, weight in zip(excess, weights, strict=True)]
            )
        if rules:
            facts.update(
                vocabulary(Numbering(given or self._numbering.function, self._numbering.flow), rules)
            )
        number = 0
        while answer := backend.optimise(("anywhere",), facts, rules):
            chosen = {row[0] - base: row[1] for row in answer.atoms["at"]}
            yield [chosen[node] for node in range(len(self.blocks))], answer.proved
            facts.add("found", number := number + 1)
            facts.extend(
                "seen",
                [
                    (number, node, block)
                    for node, block in answer.atoms["at"]
                    if len(self.blocks[node - base]) > 1
                ],
            )


def _levels(objectives: Sequence[Objective]) -> dict[Objective, int]:
    placed = (objective for objective in objectives if objective is not Objective.FALLTHROUGH)
    return {objective: _FIRST_LEVEL - rank for rank, objective in enumerate(placed)}


def whole_prices(prices: dict[tuple[int, int], Number]) -> tuple[Number, list[tuple[int, int, int]]]:
    """A factor, and each price times that as a whole number: exactly if it fits, and else rounded."""
    factor: Number = lcm(*(price.denominator for price in prices.values()))
    while sum(prices.values()) * factor > 2 * WEIGHT_BUDGET:
        factor = Fraction(10) ** (len(str(factor // 1)) - 2) if factor >= 10 else Fraction(factor) / 10
    return factor, [(*slot, round(price * factor)) for slot, price in prices.items() if price]
