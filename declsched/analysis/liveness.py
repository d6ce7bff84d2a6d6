"""Register pressure, to price a schedule and to prune a search. rules/liveness.lp says the same for the solver.

In SSA form this needs no fixed point. From each use, it climbs the dominator tree to the definition. Each block on that
climb is a gate, and the value is live out of all that lies between a gate and its immediate dominator.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from declsched.analysis.flow import Flow
from declsched.ir.model import Function, Number

Placement = list[tuple[int, ...]]  # for each node, the blocks where it or a copy of it stands


class Prospect(NamedTuple):
    """Where a value could be live, while it and its users have yet to be placed."""

    certain: set[int]  # the blocks that it is live out of in any case
    gates: dict[int, list[int]]  # for each other block, the gates that could keep it live there, top down
    users: dict[int, list[int]]  # for each gate, the users that might stand under it; none if one always does


class Liveness:
    def __init__(self, function: Function, flow: Flow) -> None:
        self._flow, self._tree = flow, flow.dominators
        self._between: dict[int, set[int]] = {}
        self._users: list[list[int]] = [[] for _ in function.nodes]
        self._handed_on: list[list[int]] = [[] for _ in function.nodes]  # the blocks that a phi takes it from
        for index, node in enumerate(function.nodes):
            for value in dict.fromkeys(node.inputs):
                self._users[value].append(index)
            for pred, source in node.incoming:
                if isinstance(source, int) and pred in self._tree:
                    self._handed_on[source].append(pred)

    def _blocks_up_to(self, gate: int) -> set[int]:
        """The blocks that lead to `gate` from its immediate dominator."""
        if gate not in self._between:
            above = self._tree.parent[gate]
            self._between[gate] = self._flow.between(above, gate) | {above}
        return self._between[gate]

    def live_out(self, value: int, placement: Placement) -> list[set[int]]:
        """For each copy of a value, the blocks that it is live out of. A node with no block neither counts nor uses."""
        tree, homes, handed_on = self._tree, placement[value], self._handed_on[value]
        live, passed = {home: set[int]() for home in homes}, set[int]()
        uses = (*handed_on, *(block for user in self._users[value] for block in placement[user]))
        for number, gate in enumerate(uses if homes else ()):
            above = [home for home in homes if tree.is_ancestor(home, gate)] if homes[1:] else homes
            blocks = live[home := max(above, key=tree.depth.__getitem__, default=homes[0])]
            blocks.update(handed_on[number : number + 1])
            while tree.depth[gate] > tree.depth[home] and gate not in passed:
                passed.add(gate)
                blocks |= self._blocks_up_to(gate)
                gate = tree.parent[gate]
        return list(live.values())

    def pressure(
        self, placement: Placement, values: Iterable[int] | None = None, as_one: bool = False
    ) -> list[int]:
        """How many values are live out of each block. `as_one` counts the copies of a value once."""
        counts = [0] * len(self._flow.succs)
        for value in range(len(placement)) if values is None else values:
            copies = self.live_out(value, placement)
            for blocks in [set[int]().union(*copies)] if as_one else copies:
                for block in blocks:
                    counts[block] += 1
        return counts

    def spill(self, pressure: Sequence[int], registers: int) -> Number:
        pairs = zip(self._flow.frequency, pressure, strict=True)
        return sum(often * (count - registers) for often, count in pairs if count > registers)

    def prospect(self, value: int, homes: Placement, paths: Mapping[int, list[int]]) -> Prospect:
        """The nodes in `paths` may take any block of theirs, listed in preorder from one that dominates the rest."""
        tree, own = self._tree, paths.get(value, homes[value])
        may_pass, top = set(own), tree.depth[own[0]]
        users: dict[int, list[int]] = defaultdict(list)
        starts = [
            b for user in self._users[value] for b in (paths[user][:1] if user in paths else homes[user])
        ]
        for gate in (*self._handed_on[value], *starts):
            while tree.depth[gate] > top and gate not in users:
                users[gate], gate = [], tree.parent[gate]
        always = set(users)
        for user in self._users[value]:
            for gate in paths.get(user, ())[1:]:
                if tree.depth[gate] > top and gate not in always:
                    users[gate].append(user)
        certain = set(self._handed_on[value]).union(*map(self._blocks_up_to, always - may_pass))
        gates: dict[int, list[int]] = defaultdict(list)
        for gate in sorted(users.keys() - (always - may_pass), key=tree.first.__getitem__):
            for block in self._blocks_up_to(gate) - certain:
                # A gate is left out where the value is live into another whenever it is live into that one.
                above = [other for other in gates[block] if tree.is_ancestor(other, gate)]
                if may_pass.issuperset(above):
                    gates[block] = [*(g for g in gates[block] if gate not in always or g not in above), gate]
        return Prospect(certain, gates, users)

    def prospect_of_copies(
        self, value: int, top: int, homes: Placement, slots: Mapping[int, list[int]]
    ) -> Prospect:
        """For a value that may have a copy at any depth from `top` on. Here `users` are those that stand in the gate."""
        tree, users = self._tree, dict[int, list[int]]()
        for user in self._users[value]:
            for block in slots.get(user, ()):
                users.setdefault(block, []).append(user)
        for block in (*self._handed_on[value], *(b for user in self._users[value] for b in homes[user])):
            users[block] = []
        certain, gates, passed = set(self._handed_on[value]), defaultdict[int, list[int]](list), set[int]()
        for gate in users:
            while tree.depth[gate] > top and gate not in passed:
                passed.add(gate)
                for block in self._blocks_up_to(gate) - certain:
                    gates[block].append(gate)
                gate = tree.parent[gate]
        return Prospect(certain, gates, users)
