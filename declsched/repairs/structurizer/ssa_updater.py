"""Works out the phis, flags and copies that a CFG needs, without touching the function.

The blocks with code run in the order that they always did; flow blocks only come between them. So each use still
means the latest run of its definition, and the work is that of building SSA for a few variables:

- an old phi, whose input now has to be carried from its predecessor through some flow blocks;
- a value that was copied with its block, or whose block no longer dominates its uses;
- for each test, whether control is bound for its first edge.

An edge knows its goals, so a value that none of them needs is left undefined there.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple, TypeAlias

from declsched.analysis.dominators import Tree, dominator_tree
from declsched.ir.editor import FALSE, FLAG, NUMBER, TRUE
from declsched.ir.model import ENTRY, Effect, Function, Role
from declsched.repairs.structurizer.cfg import Cfg, ConstructKind, Edge
from declsched.support.graphs import Partition

_MOST_TESTS_FOR_A_FLAG = 2  # beyond that, one number in place of many flags takes fewer phis


class Constant(NamedTuple):
    op: str


# A node of the function, a constant as the input spells it, a new constant, a new node, or None for "any value".
Value: TypeAlias = "int | str | Constant | NewNode | None"


@dataclass(slots=True, eq=False)
class NewNode:
    block: int
    origin: int | None  # the node that it copies, or for a phi the value that it carries
    type: Hashable = None
    incoming: dict[int, Value] | None = None  # for a phi
    inputs: list[Value] = field(default_factory=list)
    node: int | None = None  # for a phi that exists already
    is_replaced: bool = False
    replacement: Value = None


def resolved(value: Value) -> Value:
    while isinstance(value, NewNode) and value.is_replaced:
        value = value.replacement
    return value


class Code:
    """What stays the same from one CFG of a function to the next."""

    def __init__(self, function: Function, homes: list[int]) -> None:
        assert function.schedule is not None
        self.function, self.nodes, self.homes = function, function.nodes, homes
        listed = [
            node
            for block, nodes in enumerate(function.schedule.order)
            for node in nodes
            if homes[node] == block
        ]
        self.phis: list[list[int]] = [[] for _ in function.blocks]
        self.bodies: list[list[int]] = [[] for _ in function.blocks]
        for node in dict.fromkeys([*listed, *range(len(homes))]):
            (self.phis if self.nodes[node].role is Role.PHI else self.bodies)[homes[node]].append(node)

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
        return self.nodes[node].type or self._webs.find(node)

    def is_made_again(self, value: int) -> bool:
        """No phi may carry it, and it comes out the same wherever its inputs do."""
        node = self.nodes[value]
        is_steady = node.effects <= {Effect.TRAPS} and node.role is Role.ORDINARY
        return is_steady and (node.is_opaque or node.local is not None)


class SsaUpdater:
    def __init__(self, code: Code, cfg: Cfg) -> None:
        self._code, self.cfg = code, cfg
        self._entering: list[dict[int, Edge]] = [{} for _ in cfg.edges]  # one edge from each predecessor
        for edges in cfg.edges:
            for edge in edges:
                self._entering[edge.target][edge.source] = edge
        self.tree = dominator_tree(cfg.succs(), ENTRY)
        self.phis: list[NewNode] = []
        self.remade: dict[int, list[NewNode]] = defaultdict(list)  # by block, each after its inputs
        self.copies: dict[int, list[NewNode]] = {}  # the body of each copied block
        self.renamed: dict[tuple[int, int], Value] = {}  # for a block and a value that it uses
        self.conditions: dict[int, Value] = {}  # for each test
        self._definitions: dict[int, dict[int, Value]] = {}  # of a value whose block has copies
        self._old: dict[int, NewNode] = {}  # the phis that get other inputs
        self._copy_blocks()
        self._restore_dominance()
        self._carry_phi_inputs()
        self._steer()
        for body in (*self.copies.values(), *self.remade.values()):
            for copy in body:
                copy.inputs = [
                    self.value_in(copy.block, value) for value in code.nodes[copy.origin or 0].inputs
                ]
        simplify(self.phis, self.tree, code.homes.__getitem__)
        self._move_old_phis()

    @property
    def added_instructions(self) -> int:
        cfg = self.cfg
        constructs = [construct.kind for constructs in cfg.constructs.values() for construct in constructs]
        splits = constructs.count(ConstructKind.WRAPPER) + sum(
            len(each) > 1 and each[-1].kind is ConstructKind.LOOP for each in cfg.constructs.values()
        )
        blocks = len(cfg.edges) - cfg.first_flow_block - len(cfg.removed) + splits
        phis = sum(not phi.is_replaced and phi.node is None for phi in self.phis)
        copies = sum(1 + max(len(body), 1) for body in self.copies.values()) + sum(
            map(len, self.remade.values())
        )
        comparisons = sum(
            isinstance(each, NewNode) and each.incoming is None for each in self.conditions.values()
        )
        return len(constructs) + 2 * blocks + phis + copies + comparisons

    def value_in(self, block: int, value: int | str) -> Value:
        """What stands for a value of the function, in a block with code."""
        if isinstance(value, str):
            return value
        if (block, value) in self.renamed:
            return self.renamed[block, value]
        return self._definitions.get(value, {}).get(block, value)

    def _phi(self, block: int, origin: int | None, kind: Hashable = None) -> NewNode:
        self.phis.append(NewNode(block, origin, kind if origin is None else self._code.type_of(origin), {}))
        return self.phis[-1]

    # ---- Values ----

    def _copy_blocks(self) -> None:
        code, cfg = self._code, self.cfg
        for block in range(len(code.phis), cfg.first_flow_block):
            model = cfg.model[block]
            self.copies[block] = [NewNode(block, node) for node in code.bodies[model]]
            for copy in [*(self._phi(block, phi) for phi in code.phis[model]), *self.copies[block]]:
                assert copy.origin is not None
                self._definitions.setdefault(copy.origin, {model: copy.origin})[block] = copy

    def _restore_dominance(self) -> None:
        code, cfg, tree = self._code, self.cfg, self.tree
        if not self.copies and not cfg.obstacles:
            return
        copied = {cfg.model[block] for block in self.copies}
        users: dict[int, set[int]] = defaultdict(set)
        for block in (block for block in range(cfg.first_flow_block) if block in tree):
            imports = code.imports[cfg.model[block]].items()
            lost = [home for home, _ in imports if home in copied or not tree.is_ancestor(home, block)]
            pending = sorted(value for home in lost for value in code.imports[cfg.model[block]][home])
            while pending:
                value = pending.pop()
                if not code.is_made_again(value):
                    users[value].add(block)
                elif (block, value) not in self.renamed:
                    self.renamed[block, value] = NewNode(block, value)
                    pending += [
                        each
                        for each in code.nodes[value].inputs
                        if code.nodes[each].local
                        or code.homes[each] in copied
                        or not tree.is_ancestor(code.homes[each], block)
                    ]
        for (block, _), new_node in self.renamed.items():
            assert isinstance(new_node, NewNode)
            self.remade[block].append(new_node)
        for value, blocks in users.items():
            self._bring(value, blocks)

    def _bring(self, value: int, users: set[int]) -> None:
        """Puts a phi wherever the value is live and could arrive in more than one form."""
        cfg, tree, home = self.cfg, self.tree, self._code.homes[value]
        definitions = self._definitions.get(value, {home: value})
        live, pending = set[int](), [block for block in users if block not in definitions]
        while pending:
            if (block := pending.pop()) not in live and block in tree:
                live.add(block)
                pending += [pred for pred in cfg.direct_preds[block] if pred not in definitions]

        def known(edge: Edge) -> Iterator[Value]:
            if edge.source not in tree or edge.goals.isdisjoint(live):
                yield None
            elif edge.source in definitions:
                yield definitions[edge.source]
            elif len(definitions) == 1 and tree.is_ancestor(home, edge.source):
                yield value

        at_start = self._variable(lambda block: self._phi(block, value), known)
        self.renamed.update(((block, value), at_start(block)) for block in users & live)

    def _variable(
        self, new_phi: Callable[[int], NewNode], known: Callable[[Edge], Iterator[Value]]
    ) -> Callable[[int], NewNode]:
        """Returns what gives a variable's value at the start of a block. `known` yields its value on a
        edge, or nothing if that is the value which the edge's source began with."""
        phis: dict[int, NewNode] = {}

        def at_start(block: int) -> NewNode:
            pending = [] if block in phis else [phis.setdefault(block, new_phi(block))]
            while pending:
                phi = pending.pop()
                assert phi.incoming is not None
                for pred, edge in self._entering[phi.block].items():
                    found = list(known(edge))
                    if not found and pred not in phis:
                        pending.append(phis.setdefault(pred, new_phi(pred)))
                    phi.incoming[pred] = found[0] if found else phis[pred]
            return phis[block]

        return at_start

    # ---- Phis ----

    def _carry_phi_inputs(self) -> None:
        code, cfg = self._code, self.cfg
        for block in range(cfg.first_flow_block):
            for index in code.phis[cfg.model[block]]:
                given = dict(code.nodes[index].incoming)
                is_unchanged = self._entering[block].keys() == given.keys() and all(
                    self.value_in(pred, value) == value for pred, value in given.items()
                )
                if block in self.copies:
                    phi = self._definitions[index][block]
                    assert isinstance(phi, NewNode)
                    self._carry(phi, given)
                elif not is_unchanged:
                    self._old[index] = self._phi(block, index)
                    self._old[index].node = index
                    self._carry(self._old[index], given)

    def _carry(self, phi: NewNode, given: Mapping[int, int | str]) -> None:
        cfg = self.cfg

        def known(edge: Edge) -> Iterator[Value]:
            if phi.block not in edge.goals:
                yield None
            elif not cfg.is_flow_block(edge.source):
                yield self.value_in(edge.source, given[cfg.model[edge.source]])

        at_start = self._variable(
            lambda block: phi if block == phi.block else self._phi(block, phi.origin), known
        )
        at_start(phi.block)
        assert phi.incoming is not None
        phi.incoming = {pred: phi.incoming[pred] for pred in [*given, *phi.incoming] if pred in phi.incoming}

    def _move_old_phis(self) -> None:
        """An old phi that has lost its choice to a new one takes that one's place, and so keeps its name."""
        for index, phi in self._old.items():
            heir = resolved(phi)
            if (
                heir is not phi
                and isinstance(heir, NewNode)
                and heir.incoming is not None
                and heir.node is None
            ):
                heir.node, heir.origin = index, index
            else:
                phi.is_replaced = False

    # ---- Flags ----

    def _steer(self) -> None:
        cfg = self.cfg
        tests = [
            flow_block
            for flow_block in range(cfg.first_flow_block, len(cfg.edges))
            if cfg.is_test(flow_block)
        ]
        numbered = {test for test in tests if len(cfg.edges[test][0].goals) == 1 and self._is_far_along(test)}
        goals = sorted({goal for test in numbered for edge in cfg.edges[test] for goal in edge.goals})
        numbers = {goal: Constant(str(number)) for number, goal in enumerate(goals)}
        number_at = self._by_goal(numbers, NUMBER)
        for test in tests:
            taken, other = (edge.goals for edge in cfg.edges[test])
            if test in numbered:
                self.conditions[test] = NewNode(test, None, inputs=[number_at(test), numbers[min(taken)]])
            else:
                truths = dict.fromkeys(other, Constant(FALSE)) | dict.fromkeys(taken, Constant(TRUE))
                self.conditions[test] = self._by_goal(truths, FLAG)(test)

    def _is_far_along(self, test: int) -> bool:
        """Whether its flag would have to be carried through many other tests."""
        cfg, seen, pending, passed = self.cfg, {test}, [test], 0
        while pending and passed < _MOST_TESTS_FOR_A_FLAG:
            for pred, edge in self._entering[pending.pop()].items():
                if pred not in seen and len(edge.goals) > 1:
                    seen.add(pred)
                    pending.append(pred)
                    passed += cfg.is_test(pred) and len(self._entering[pred]) > 1
        return passed >= _MOST_TESTS_FOR_A_FLAG

    def _by_goal(self, values: Mapping[int, Constant], kind: str) -> Callable[[int], NewNode]:
        def known(edge: Edge) -> Iterator[Value]:
            found = {values[goal] for goal in edge.goals if goal in values}
            if len(found) < 2:
                yield next(iter(found), None)

        return self._variable(lambda block: self._phi(block, None, kind), known)


def simplify(phis: Iterable[NewNode], tree: Tree, home: Callable[[int], int]) -> None:
    """Replaces each phi that has one value by that value, and lets values that never come along the same
    edge share a phi, as they would a register."""
    by_block: dict[int, list[NewNode]] = {}
    for phi in sorted(phis, key=lambda each: (tree.first[each.block], each.node is None)):
        by_block.setdefault(phi.block, []).append(phi)
    for step in (_drop_trivial, _share):
        is_changed = True
        while is_changed:
            is_changed = False
            for block, members in by_block.items():
                for phi in members:
                    assert phi.incoming is not None
                    phi.incoming = {pred: resolved(value) for pred, value in phi.incoming.items()}
                _drop_trivial(members, tree, home)
                if step is _share:
                    _share([phi for phi in members if not phi.is_replaced])
                by_block[block] = [phi for phi in members if not phi.is_replaced]
                is_changed |= len(by_block[block]) < len(members)


def _drop_trivial(phis: list[NewNode], tree: Tree, home: Callable[[int], int]) -> None:
    for phi in phis:
        assert phi.incoming is not None
        values = {resolved(value) for value in phi.incoming.values()} - {None, phi}
        if len(values) > 1:
            continue
        value = next(iter(values), None)
        block = value.block if isinstance(value, NewNode) else home(value) if isinstance(value, int) else None
        if block is None or (block != phi.block and tree.is_ancestor(block, phi.block)):
            phi.is_replaced, phi.replacement = True, value


def _share(phis: list[NewNode]) -> None:
    hosts: dict[Hashable, list[NewNode]] = {}
    for phi in phis:
        alike = hosts.setdefault(phi.type, [])
        host = next((each for each in alike if _fits(phi, each)), None) if phi.node is None else None
        if host is None:
            alike.append(phi)
            continue
        assert phi.incoming is not None and host.incoming is not None
        host.incoming.update((pred, value) for pred, value in phi.incoming.items() if value is not None)
        phi.is_replaced, phi.replacement = True, host


def _fits(phi: NewNode, host: NewNode) -> bool:
    assert phi.incoming is not None and host.incoming is not None
    return all(value is None or host.incoming[pred] in (None, value) for pred, value in phi.incoming.items())
