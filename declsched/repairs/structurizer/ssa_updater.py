"""Works out the phis, flags and copies that a CFG needs, without touching the function.

The blocks with code run in the order that they always did; flow blocks only come between them. So each use
still means the latest run of its definition, and the work is that of building SSA for a few variables:

- an old phi, whose input has to be carried from its predecessor through some flow blocks;
- a value that was copied with its block, or whose block no longer dominates its uses;
- for each test, whether control is bound for its first edge.

Each variable is looked up backwards from its use, with a phi in every block on the way, and the trivial phis
are then removed (Braun and others, "Simple and Efficient Construction of Static Single Assignment Form", 2013).
An edge knows its goals, so a value that none of them needs is left undefined there.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Mapping
from enum import Enum, auto

from declsched.analysis.dominators import dominator_tree
from declsched.ir.editor import FALSE, FLAG, NUMBER, TRUE
from declsched.ir.model import ENTRY
from declsched.repairs.structurizer.cfg import Cfg, ConstructKind, Edge
from declsched.repairs.structurizer.values import Code, Constant, NewNode, Value, resolved, simplify

_MOST_TESTS_FOR_A_FLAG = 2  # beyond that, one number in place of many flags takes fewer phis


class _Lookup(Enum):
    FURTHER_UP = auto()  # on this edge, the variable has the value that the edge's source began with


class SsaUpdater:
    def __init__(self, code: Code, cfg: Cfg) -> None:
        self.code, self.cfg = code, cfg
        self._entering: list[dict[int, Edge]] = [{} for _ in cfg.edges]  # one edge from each predecessor
        for edges in cfg.edges:
            for edge in edges:
                self._entering[edge.target][edge.source] = edge
        self.tree = dominator_tree(cfg.succs(), ENTRY)
        self.phis: list[NewNode] = []
        self.remade: dict[int, list[NewNode]] = defaultdict(list)  # by block
        self.copies: dict[int, list[NewNode]] = {}  # the body of each copied block
        self.renamed: dict[tuple[int, int], Value] = {}  # for a block and a value that it uses
        self.conditions: dict[int, Value] = {}  # for each test
        self.stranded: set[int] = set()  # values that no longer reach a use, and that nothing can bring there
        self._definitions: dict[int, dict[int, Value]] = {}  # of a value whose block has copies
        self._old: dict[int, NewNode] = {}  # the phis that get other inputs
        self._copy_blocks()
        self._restore_dominance()
        self._carry_phi_inputs()
        self._steer()
        for body in (*self.copies.values(), *self.remade.values()):
            for copy in body:
                assert copy.origin is not None
                copy.inputs = [self.value_in(copy.block, value) for value in code.nodes[copy.origin].inputs]
        simplify(self.phis, self.tree, code.homes.__getitem__)
        self._move_old_phis()

    @property
    def added_instructions(self) -> int:
        cfg = self.cfg
        merges, blocks = 0, len(cfg.edges) - cfg.first_flow_block - len(cfg.removed)
        for constructs in cfg.constructs.values():
            kinds = [construct.kind for construct in constructs]
            merges += len(kinds)
            # A header is split for each wrapper, and for a loop that begins with another construct.
            blocks += kinds.count(ConstructKind.WRAPPER) + (
                len(kinds) > 1 and kinds[-1] is ConstructKind.LOOP
            )
        phis = sum(not phi.is_replaced and phi.node is None for phi in self.phis)
        copies = sum(1 + max(len(body), 1) for body in self.copies.values())
        remade = sum(map(len, self.remade.values()))
        comparisons = sum(isinstance(test, NewNode) and not test.is_phi for test in self.conditions.values())
        return merges + 2 * blocks + phis + copies + remade + comparisons  # a block has a label and a branch

    def value_in(self, block: int, value: int | str) -> Value:
        """What stands for a value of the function, in a block with code."""
        if isinstance(value, str):
            return value
        if (block, value) in self.renamed:
            return self.renamed[block, value]
        return self._definitions.get(value, {}).get(block, value)

    def _phi(self, block: int, origin: int | None, kind: Hashable = None) -> NewNode:
        phi = NewNode(block, origin, kind if origin is None else self.code.type_of(origin), is_phi=True)
        self.phis.append(phi)
        return phi

    def _variable(
        self, new_phi: Callable[[int], NewNode], value_on: Callable[[Edge], Value | _Lookup]
    ) -> Callable[[int], NewNode]:
        """Returns what gives a variable's value at the start of a block."""
        phis: dict[int, NewNode] = {}

        def at_start(block: int) -> NewNode:
            pending = [] if block in phis else [phis.setdefault(block, new_phi(block))]
            while pending:
                phi = pending.pop()
                for pred, edge in self._entering[phi.block].items():
                    value = value_on(edge)
                    if isinstance(value, _Lookup):
                        if pred not in phis:
                            pending.append(phis.setdefault(pred, new_phi(pred)))
                        value = phis[pred]
                    phi.incoming[pred] = value
            return phis[block]

        return at_start

    # ---- Values ----

    def _copy_blocks(self) -> None:
        code, cfg = self.code, self.cfg
        for block in range(len(code.phis), cfg.first_flow_block):
            model = cfg.model[block]
            self.copies[block] = [NewNode(block, node) for node in code.bodies[model]]
            for copy in [*(self._phi(block, phi) for phi in code.phis[model]), *self.copies[block]]:
                assert copy.origin is not None
                self._definitions.setdefault(copy.origin, {model: copy.origin})[block] = copy

    def _restore_dominance(self) -> None:
        if not self.copies and not self.cfg.obstacles:
            return
        copied = {self.cfg.model[block] for block in self.copies}
        users: dict[int, set[int]] = defaultdict(set)
        for block in range(self.cfg.first_flow_block):
            if block in self.tree:
                for value in self._remake_or_list(block, copied):
                    users[value].add(block)
        for value, blocks in users.items():
            self._bring(value, blocks)

    def _remake_or_list(self, block: int, copied: set[int]) -> list[int]:
        """Of the values that no longer reach a block, makes again those that no phi may carry. Returns the rest."""
        code, model = self.code, self.cfg.model[block]

        def is_lost(home: int) -> bool:
            return home in copied or not self.tree.is_ancestor(home, block)

        pending: list[int] = []
        for home, values in code.imports[model].items():
            if is_lost(home):
                pending += values
        pending.sort()
        to_carry = []
        while pending:
            value = pending.pop()
            if code.may_be_carried(value):
                to_carry.append(value)
            elif (block, value) in self.renamed:
                continue
            elif code.may_be_made_again(value, model):
                self.renamed[block, value] = copy = NewNode(block, value)
                self.remade[block].append(copy)
                for operand in code.nodes[value].inputs:
                    if code.nodes[operand].local or is_lost(code.homes[operand]):
                        pending.append(operand)
            elif is_lost(code.homes[value]):
                self.stranded.add(value)
        return to_carry

    def _bring(self, value: int, users: set[int]) -> None:
        """Puts a phi wherever the value is live and could arrive in more than one form."""
        cfg, tree, home = self.cfg, self.tree, self.code.homes[value]
        definitions = self._definitions.get(value, {home: value})
        live, pending = set[int](), [block for block in users if block not in definitions]
        while pending:
            if (block := pending.pop()) not in live and block in tree:
                live.add(block)
                pending += [pred for pred in cfg.direct_preds[block] if pred not in definitions]

        def value_on(edge: Edge) -> Value | _Lookup:
            if edge.source not in tree or edge.goals.isdisjoint(live):
                return None
            if edge.source in definitions:
                return definitions[edge.source]
            if len(definitions) == 1 and tree.is_ancestor(home, edge.source):
                return value
            return _Lookup.FURTHER_UP

        at_start = self._variable(lambda block: self._phi(block, value), value_on)
        self.renamed.update(((block, value), at_start(block)) for block in users & live)

    # ---- Phis ----

    def _carry_phi_inputs(self) -> None:
        """Control is bound for one block at a time, so the phis of a machine's states can share variables.
        With a variable each, their number would be the square of the number of states."""
        code, cfg = self.code, self.cfg
        machine_of = {state: machine[0] for machine in cfg.machines for state in machine}
        variables: dict[Hashable, dict[int, NewNode]] = defaultdict(dict)
        for block in range(cfg.first_flow_block):
            of_its_type: Counter[Hashable] = Counter()
            for index in code.phis[cfg.model[block]]:
                if (phi := self._phi_to_fill(block, index)) is not None:
                    variables[machine_of.get(block, block), phi.type, of_its_type[phi.type]][block] = phi
                    of_its_type[phi.type] += 1
        for phis in variables.values():
            self._carry(phis)

    def _phi_to_fill(self, block: int, index: int) -> NewNode | None:
        """What stands for a phi of the input in a block, or None if it keeps its inputs."""
        if block in self.copies:
            phi = self._definitions[index][block]
            assert isinstance(phi, NewNode)
            return phi
        given = dict(self.code.nodes[index].incoming)
        has_same_preds = self._entering[block].keys() == given.keys()
        if has_same_preds and all(self.value_in(pred, value) == value for pred, value in given.items()):
            return None
        self._old[index] = self._phi(block, index)
        self._old[index].node = index
        return self._old[index]

    def _carry(self, phis: dict[int, NewNode]) -> None:
        """Fills one phi in each of some blocks, from one variable."""
        cfg, origin = self.cfg, next(iter(phis.values())).origin
        given: dict[int, dict[int, int | str]] = {}
        for block, phi in phis.items():
            assert phi.origin is not None
            given[block] = dict(self.code.nodes[phi.origin].incoming)
        blocks = frozenset(phis)

        def value_on(edge: Edge) -> Value | _Lookup:
            if edge.goals.isdisjoint(blocks):
                return None
            if cfg.is_flow_block(edge.source):
                return _Lookup.FURTHER_UP
            (goal,) = edge.goals
            return self.value_in(edge.source, given[goal][cfg.model[edge.source]])

        at_start = self._variable(lambda block: phis.get(block) or self._phi(block, origin), value_on)
        for block, phi in phis.items():
            at_start(block)
            in_given_order = (pred for pred in [*given[block], *phi.incoming] if pred in phi.incoming)
            phi.incoming = {pred: phi.incoming[pred] for pred in in_given_order}

    def _move_old_phis(self) -> None:
        """An old phi that has lost its choice to a new one takes that one's place, and so keeps its name."""
        heirs = {index: resolved(phi) for index, phi in self._old.items()}
        for index, heir in heirs.items():
            if isinstance(heir, NewNode) and heir.is_phi and heir.node is None:
                heir.node, heir.origin = index, index
            else:
                self._old[index].is_replaced = False

    # ---- Flags ----

    def _steer(self) -> None:
        cfg = self.cfg
        tests = [block for block in range(cfg.first_flow_block, len(cfg.edges)) if cfg.is_test(block)]
        numbered = set(filter(self._goes_by_number, tests))
        goal_sets = {edge.goals for test in numbered for edge in cfg.edges[test]}
        goals = sorted(frozenset[int]().union(*goal_sets))
        numbers = {goal: Constant(str(number)) for number, goal in enumerate(goals)}
        number_at = self._by_goal(numbers, NUMBER)
        for test in tests:
            taken, other = (edge.goals for edge in cfg.edges[test])
            if test in numbered:
                self.conditions[test] = NewNode(test, None, inputs=[number_at(test), numbers[min(taken)]])
            else:
                truths = dict.fromkeys(other, Constant(FALSE)) | dict.fromkeys(taken, Constant(TRUE))
                self.conditions[test] = self._by_goal(truths, FLAG)(test)

    def _goes_by_number(self, test: int) -> bool:
        """Whether it asks for one goal, and a flag for that would have to pass many other tests."""
        cfg, seen, pending, passed = self.cfg, {test}, [test], 0
        taken, other = (edge.goals for edge in cfg.edges[test])
        if len(taken) > 1:
            return False
        if taken <= other:
            return True  # a guard of a large machine, whose other edge stands for every state
        while pending and passed < _MOST_TESTS_FOR_A_FLAG:
            for pred, edge in self._entering[pending.pop()].items():
                if pred not in seen and len(edge.goals) > 1:
                    seen.add(pred)
                    pending.append(pred)
                    passed += cfg.is_test(pred) and len(self._entering[pred]) > 1
        return passed >= _MOST_TESTS_FOR_A_FLAG

    def _by_goal(self, values: Mapping[int, Constant], kind: str) -> Callable[[int], NewNode]:
        """A variable that has a value for each block that control may be bound for."""

        def value_on(edge: Edge) -> Value | _Lookup:
            found = None
            for goal in edge.goals:
                value = values.get(goal, found)
                if found not in (None, value):
                    return _Lookup.FURTHER_UP
                found = value
            return found

        return self._variable(lambda block: self._phi(block, None, kind), value_on)
