"""The values of a function as the SSA updater sees them, the nodes that it plans, and their simplification.

`Code` says which values a phi may carry. Any other, such as an opaque handle, has to be computed again where it is
used, or have its users hoisted to it. A `NewNode` is only a plan until building.py makes it. `simplify` removes trivial
phis to a fixed point, and then coalesces phis of one type that agree on each edge where both have a value.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple, TypeAlias

from declsched.analysis.dominators import Tree
from declsched.analysis.flow import Flow
from declsched.ir.model import Effect, Function, Role
from declsched.support.graphs import Partition


class Code:
    """What stays the same from one CFG of a function to the next."""

    def __init__(self, function: Function, homes: list[int]) -> None:
        assert function.schedule is not None
        self.function, self.nodes, self.homes = function, function.nodes, homes
        listed: list[int] = []
        for block, nodes in enumerate(function.schedule.order):
            listed += [node for node in nodes if homes[node] == block]
        self.phis: list[list[int]] = [[] for _ in function.blocks]
        self.bodies: list[list[int]] = [[] for _ in function.blocks]
        for node in dict.fromkeys([*listed, *range(len(homes))]):
            members = self.phis if self.nodes[node].role is Role.PHI else self.bodies
            members[homes[node]].append(node)

    @cached_property
    def imports(self) -> list[dict[int, set[int]]]:
        """For each block, the values that it takes from each other block. A phi takes them in its predecessor."""
        imports: list[dict[int, set[int]]] = [defaultdict(set) for _ in self.phis]
        for index, node in enumerate(self.nodes):
            for block, value in [*((self.homes[index], value) for value in node.inputs), *node.incoming]:
                if isinstance(value, int) and self.homes[value] != block:
                    imports[block][self.homes[value]].add(value)
        return imports

    @cached_property
    def _webs(self) -> Partition:
        """Where the IR tells no types, a phi still shows that its inputs have one. A constant may have several."""
        webs = Partition(len(self.nodes))
        for index, node in enumerate(self.nodes):
            for _, value in node.incoming:
                if isinstance(value, int) and (self.nodes[value].inputs or self.nodes[value].incoming):
                    webs.join(index, value)
        return webs

    def type_of(self, node: int) -> Hashable:
        """Values that agree in this may share a phi. Pointers may not, as a phi has to stay in one buffer."""
        if self.nodes[node].is_opaque:
            return "alone", node
        return self.nodes[node].type or self._webs.find(node)

    # ---- Values that no phi may carry ----

    def may_be_carried(self, value: int) -> bool:
        """A phi of the input shows that its module allows such a phi."""
        node = self.nodes[value]
        return node.role is Role.PHI or not (node.is_opaque or node.local)

    def must_dominate_its_uses(self, value: int) -> bool:
        return not self.may_be_carried(value) and not self._is_steady(value)

    def _is_steady(self, value: int) -> bool:
        """It comes out the same wherever its inputs do."""
        return self._effects(value) <= {Effect.TRAPS} and self.nodes[value].role is Role.ORDINARY

    def _effects(self, value: int) -> frozenset[Effect]:
        """A handle is convergent if its index has to be uniform. So it has to be where it is used, too."""
        node = self.nodes[value]
        return node.effects - {Effect.CONVERGENT} if node.local else node.effects

    def may_be_made_again(self, value: int, block: int) -> bool:
        """Whether a copy at the start of `block` gives the same. A read does, if nothing writes in between."""
        if self._is_steady(value):
            return True
        node, home = self.nodes[value], self.homes[value]
        if node.role is not Role.ORDINARY or not self._effects(value) <= {Effect.READS, Effect.TRAPS}:
            return False
        if home == block or not self._flow.dominators.is_ancestor(home, block):
            return False
        body = self.bodies[home]
        passed = body[body.index(value) :]
        for other in self._flow.between(home, block):
            passed += self.bodies[other]
        return all(Effect.WRITES not in self.nodes[other].effects for other in passed)

    @cached_property
    def _flow(self) -> Flow:
        return Flow(self.function)

    def with_users_hoisted(self, values: Iterable[int]) -> Code | None:
        """Moves the pure users of each value to its block, so that phis can carry their results in its place.

        None if there is no such user.
        """
        homes, tree, stranded = self.homes.copy(), self._flow.dominators, set(values)
        for index, node in enumerate(self.nodes):
            is_free = node.pin is None and not node.effects and not node.after and node.below is None
            if not is_free:
                continue
            for value in stranded.intersection(node.inputs):
                if all(tree.is_ancestor(self.homes[other], self.homes[value]) for other in node.inputs):
                    homes[index] = self.homes[value]
        return None if homes == self.homes else Code(self.function, homes)


class Constant(NamedTuple):
    op: str


# A node of the function, a constant as the input spells it, a new constant, a new node, or None for "any value".
Value: TypeAlias = "int | str | Constant | NewNode | None"


@dataclass(slots=True, eq=False)
class NewNode:
    """A node that is yet to be made: a phi, a copy, or the comparison of two numbers."""

    block: int
    origin: int | None  # the node that it copies, or for a phi the value that it carries
    type: Hashable = None
    is_phi: bool = False
    incoming: dict[int, Value] = field(default_factory=dict)  # for a phi
    inputs: list[Value] = field(default_factory=list)
    node: int | None = None  # for a phi that exists already
    is_replaced: bool = False
    replacement: Value = None


def resolved(value: Value) -> Value:
    """What stands for a value once phis have been replaced. It shortens the chain on its way."""
    passed = []
    while isinstance(value, NewNode) and value.is_replaced:
        passed.append(value)
        value = value.replacement
    for phi in passed:
        phi.replacement = value
    return value


def simplify(phis: Iterable[NewNode], tree: Tree, home: Callable[[int], int]) -> None:
    """Replaces each phi that has one value by that value, and then lets values that never come along the
    same edge share a phi, as they would a register."""
    by_block: dict[int, list[NewNode]] = {}
    for phi in sorted(phis, key=lambda phi: (tree.first[phi.block], phi.node is None)):
        by_block.setdefault(phi.block, []).append(phi)
    for may_share in (False, True):
        is_changed = True
        while is_changed:
            is_changed = False
            for block, members in by_block.items():
                for phi in members:
                    phi.incoming = {pred: resolved(value) for pred, value in phi.incoming.items()}
                for phi in members:
                    _drop_if_trivial(phi, tree, home)
                if may_share:
                    _share([phi for phi in members if not phi.is_replaced])
                by_block[block] = [phi for phi in members if not phi.is_replaced]
                is_changed |= len(by_block[block]) < len(members)


def _drop_if_trivial(phi: NewNode, tree: Tree, home: Callable[[int], int]) -> None:
    values = {resolved(value) for value in phi.incoming.values()} - {None, phi}
    if len(values) > 1:
        return
    value = next(iter(values), None)
    if isinstance(value, NewNode | int):
        block = value.block if isinstance(value, NewNode) else home(value)
        if block == phi.block or not tree.is_ancestor(block, phi.block):
            return
    phi.is_replaced, phi.replacement = True, value


def _share(phis: list[NewNode]) -> None:
    hosts: dict[Hashable, list[NewNode]] = {}
    for phi in phis:
        alike = hosts.setdefault(phi.type, [])
        host = next((other for other in alike if _fits(phi, other)), None) if phi.node is None else None
        if host is None:
            alike.append(phi)
            continue
        host.incoming.update((pred, value) for pred, value in phi.incoming.items() if value is not None)
        phi.is_replaced, phi.replacement = True, host


def _fits(phi: NewNode, host: NewNode) -> bool:
    return all(value is None or host.incoming[pred] in (None, value) for pred, value in phi.incoming.items())
