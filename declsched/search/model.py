"""A space with its prices and its rules, as a question to a solver (encodings/*/placement).

Each free node gets one choice for each of its slots, and each use becomes clauses between the slots of its two nodes.
Nodes that no clause or rule joins are independent parts, which go to the solver in batches.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Collection, Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from declsched.analysis.liveness import Placement
from declsched.engines.backend import Backend, Deadline, Extra
from declsched.engines.clauses import Clauses
from declsched.engines.facts import Facts
from declsched.ir.model import Number, Objective
from declsched.search.binding import RuleBinding
from declsched.search.prices import Prices
from declsched.search.pruning import Pruning, Seen
from declsched.search.space import Space, linked
from declsched.search.weights import FACTS_IN_A_BATCH, level_of, weighed
from declsched.support.graphs import Partition


class Choice(NamedTuple):
    placement: Placement
    pairs: Sequence[tuple[int, int]] = ()  # where a rule asked which of two nodes comes first
    proved: bool = True
    costs: Mapping[int, int] = {}  # as clingo weighed it, by level
    slack: int | None = None  # without a proof: by how much the weight of `work` could still fall


class CostTerm(NamedTuple):
    """A cost that ties all nodes together, and is added to `work` in the same unit."""

    encoding: str
    facts: Facts
    unit: Number


@dataclass(slots=True)
class _Part:
    nodes: list[int] = field(default_factory=list)
    clauses: Clauses = field(default_factory=Clauses)


class PlacementModel:
    def __init__(
        self,
        space: Space,
        prices: Prices,
        binding: RuleBinding | None,
        deadline: Deadline,
        first_block: int = 0,
    ) -> None:
        self.space, self.prices, self.binding = space, prices, binding
        self._first, self._base = first_block, first_block + len(space.ranges.function.blocks)
        self.extra, self.rule_facts = (
            binding.extra(space, deadline) if binding else (Extra(Clauses()), Facts())
        )
        self.excluded: list[Placement] = []

    def node(self, node: int) -> int:
        """Its number in the facts."""
        return self._base + node

    def block(self, block: int) -> int:
        return block if block < 0 else self._first + block

    def exclude(self, placement: Placement, nodes: Iterable[int] | None = None) -> None:
        """Rules out each answer that has these nodes, or all nodes, where the placement has them."""
        self.excluded.append(placement)
        if nodes is None and any(
            homes not in ((), placement[node]) for node, homes in enumerate(self.space.homes)
        ):
            return
        slots, copied = self.space.slots, self.space.copied
        chosen = [node for node in (slots if nodes is None else nodes) if node in slots]
        self.forbid(
            ((node, block) for node in chosen for block in placement[node]),
            ((node, b) for node in chosen if node in copied for b in slots[node] if b not in placement[node]),
        )

    def forbid(self, taken: Iterable[tuple[int, int]], left: Iterable[tuple[int, int]] = ()) -> None:
        atoms = (
            [("at", (self._base + node, self._first + block)) for node, block in slots]
            for slots in (taken, left)
        )
        self.extra.clauses.forbid(*atoms)

    def with_node_in(self, node: int, block: int, backend: Backend) -> bool:
        """Whether there is an answer that has it there."""
        if node not in self.space.slots:
            return block in self.space.homes[node] and self.solve(backend, is_priced=False) is not None
        self.forbid((), [(node, block)])
        found = self.solve(backend, is_priced=False)
        self.extra.clauses.rules.pop()
        return found is not None

    def solve(self, backend: Backend, term: CostTerm | None = None, is_priced: bool = True) -> Choice | None:
        """The best placement, or None if there is none. Raises OutOfTime."""
        backend.deadline.enforce()
        placement, pairs, proved, slack = self.space.homes.copy(), list[tuple[int, int]](), True, None
        costs = Counter[int]()
        is_joint = term is not None or bool(self.extra.commands)
        parts = [_Part(list(self.space.slots), self.extra.clauses)] if is_joint else self._parts()
        if not (is_joint or self.prices.goal.cross_check):
            parts = [part for part in parts if len(part.clauses) or not self._is_easy(part.nodes, placement)]
        for facts, clauses in self._batches(parts, term, is_priced):
            facts.update(self.rule_facts)
            facts.update(term.facts if term else Facts())
            encodings = (term.encoding, "placement") if term else ("placement",)
            if (answer := backend.optimise(encodings, facts, self.extra._replace(clauses=clauses))) is None:
                return None
            for node, block in sorted(answer.atoms["at"], key=lambda row: self.space.tree.first[row[1]]):
                if node - self._base in self.space.slots:
                    placement[node - self._base] += (block,)
            pairs += [(one - self._base, other - self._base) for one, other in answer.atoms["before"]]
            proved &= answer.proved
            costs.update(answer.costs)
            slack = answer.slack.get(level_of(Objective.WORK, self.prices.ranked))
        return Choice(placement, pairs, proved, costs, slack)

    def _parts(self) -> list[_Part]:
        """They do not constrain one another."""
        groups, pieces = linked(self.space.ranges, list(self.space.slots)), self.extra.clauses.parts()
        group_of = {self._base + node: index for index, group in enumerate(groups) for node in group}
        partition, parts = Partition(len(groups) + len(pieces)), defaultdict[int, _Part](_Part)
        for index, piece in enumerate(pieces, len(groups)):
            for _, (node, _) in piece.inputs.values():
                partition.join(index, group_of[node])
        for index, group in enumerate(groups):
            parts[partition.find(index)].nodes += group
        for index, piece in enumerate(pieces, len(groups)):
            parts[partition.find(index)].clauses.update(piece)
        return list(parts.values())

    def _is_easy(self, nodes: list[int], placement: Placement) -> bool:
        """If the cheapest slots of all the nodes go together, no search could do better. They are then filled in."""
        space, ranges = self.space, self.space.ranges
        prices = [self.prices.of_slot[name] for name in self.prices.placing]
        if any(node in space.copied for node in nodes):
            return False
        best = {
            node: min(space.slots[node], key=lambda b: [price(node, b) for price in prices]) for node in nodes
        }
        for node, block in best.items():
            if not all(space.tree.is_ancestor(block, slot) for slot in space.needed(node)):
                return False
            for need in (need for need in ranges.needs[node] if need in best):
                depth_inside = ranges.depth_inside(node, need)
                if not space.tree.is_ancestor(best[need], block) and (
                    depth_inside is None or space.tree.depth[best[need]] < depth_inside
                ):
                    return False
        for node, block in best.items():
            placement[node] = (block,)
        return True

    def _batches(
        self, parts: list[_Part], term: CostTerm | None, is_priced: bool
    ) -> Iterator[tuple[Facts, Clauses]]:
        facts, clauses = Facts(), Clauses()
        for number, part in enumerate(parts, 1):
            self.state(facts, part.nodes)
            for objective in self.prices.placing if is_priced else ():
                self._state_prices(
                    facts, part.nodes, objective, term.unit if term and objective == Objective.WORK else None
                )
            clauses.update(part.clauses if is_priced else replace(part.clauses, costs=[]))
            if number == len(parts) or len(facts) + len(clauses) >= FACTS_IN_A_BATCH:
                yield facts, clauses
                facts, clauses = Facts(), Clauses()

    def state(self, facts: Facts, nodes: Collection[int]) -> None:
        """The choices of these nodes, and how they hang together."""
        space, ranges, base, at = self.space, self.space.ranges, self._base, self.block
        for node in nodes:
            slots, number = space.slots[node], base + node
            facts.extend("slot", [(number, at(block)) for block in slots])
            facts.extend(
                "above", [(number, at(b), at(above)) for b, above in space.above(node).items() if above >= 0]
            )
            facts.extend("needed", [(number, at(block)) for block in space.needed(node)])
            if node in ranges.unbounded:
                facts.add("unused", number)
            if node in space.copied:
                facts.add("copied", number)
                if space.repeats:
                    facts.add("repeats", number)
            for need in dict.fromkeys(ranges.needs[node]):
                if need in space.slots:
                    self._state_need(facts, node, need)

    def _state_need(self, facts: Facts, node: int, need: int) -> None:
        """For each slot of the node, the deepest slot of `need` that serves it, unless that one always does."""
        space, ranges, base, at = self.space, self.space.ranges, self._base, self.block
        theirs, depth_inside = space.slots[need], ranges.depth_inside(node, need)
        certain = None if need in space.copied or need in ranges.unbounded else theirs[-1]
        served = ((block, space.serving(need, block)) for block in space.slots[node])
        rows = [(base + node, at(block), base + need, at(slot)) for block, slot in served if slot != certain]
        if depth_inside is None:
            facts.extend("needs", rows)
        elif outside := [block for block in theirs if space.tree.depth[block] < depth_inside]:
            facts.extend("may_hold", [(*row, at(outside[-1])) for row in rows])

    def _state_prices(self, facts: Facts, nodes: list[int], objective: str, unit: Number | None) -> None:
        """A node that stands once pays only what a slot costs above its cheapest. A `unit` rounds down."""
        price, rows, costs = self.prices.of_slot[objective], list[tuple[int, int]](), list[Number]()
        for node in nodes:
            slots = self.space.slots[node]
            own = [price(node, block) for block in slots]
            own = own if unit is None else [self.prices.unscaled(objective, cost) // unit for cost in own]
            least = 0 if node in self.space.copied else min(own)
            rows += [
                (self._base + node, block) for block, cost in zip(slots, own, strict=True) if cost != least
            ]
            costs += [cost - least for cost in own if cost != least]
        level = level_of(objective, self.prices.ranked)
        if unit is None:
            facts.extend("price", weighed(rows, costs, level))
        else:
            facts.extend("price", [(*row, level, int(cost)) for row, cost in zip(rows, costs, strict=True)])


def model_of(
    prices: Prices,
    binding: RuleBinding | None,
    deadline: Deadline,
    spared: Collection[int] = (),
    faulty: Container[int] | None = None,
    first_block: int = 0,
) -> PlacementModel | None:
    """The `spared` nodes keep every slot, as do those that the rules see. None if some node has no block."""
    space = Pruning(prices, binding.seen(deadline) if binding else Seen(), spared, faulty).space()
    return None if space is None else PlacementModel(space, prices, binding, deadline, first_block)
