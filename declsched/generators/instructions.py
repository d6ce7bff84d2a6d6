"""Fills a graph with what tempts an optimiser: invariants, guarded divisions, loads that stores may spoil, calls.

Every value ends up in one of two running sums, and those in memory or in the result, so a wrong one shows.

The blocks are filled in their layout, which puts dominators first. A block inherits the values of its immediate
dominator, gives the sums phis if it is a join, draws a few statements, and ends in a branch. The inputs of the phis are
filled in last. The order of the random draws decides the program, so a change to it changes what each seed gives.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from random import Random
from typing import NamedTuple

from declsched.analysis.flow import Flow
from declsched.ir.generated import Opcode
from declsched.ir.model import ENTRY, Block, Effect, Function, Node, Role, Schedule

_ARITHMETIC = (Opcode.ADD, Opcode.ADD, Opcode.SUB, Opcode.MUL, Opcode.XOR)
_EFFECTS = {
    Opcode.LOAD: frozenset({Effect.READS}),
    Opcode.STORE: frozenset({Effect.WRITES}),
    Opcode.CALL: frozenset({Effect.READS, Effect.WRITES}),
    Opcode.DIV: frozenset({Effect.TRAPS}),
    Opcode.SHARE: frozenset({Effect.CONVERGENT}),
}
_ROLES = {Opcode.PHI: Role.PHI, Opcode.BRANCH: Role.TERMINATOR, Opcode.RETURN: Role.TERMINATOR}
_COSTS = {
    Opcode.CONST: 0,
    Opcode.TRUE: 0,
    Opcode.FALSE: 0,
    Opcode.PARAM: 0,
    Opcode.LOCAL: 0,
    Opcode.MUL: 3,
    Opcode.DIV: 20,
}
_FIXED_SLOTS = (4, 4, 5)  # few, so that loads and stores meet
_ANY_SLOT = 7  # the mask of a computed index
_RECENT_VALUES = 6  # that an operand is drawn from
_WEIGHT_OF_CALLS = 3
_PHI_CHANCES = (0.9, 0.35)  # in a join, for each sum
_LONE_PHI_CHANCE = 0.1  # in a block with one predecessor, for the first sum


@dataclass(slots=True)
class _Scope:
    """What a block can use."""

    values: list[int]
    sums: list[int]
    addresses: list[int] = field(default_factory=list)
    truths: list[int] = field(default_factory=list)

    def copy(self) -> _Scope:
        return _Scope(self.values.copy(), self.sums.copy(), self.addresses.copy(), self.truths.copy())


class _Habits(NamedTuple):
    """Each program has its own, since a fault that needs much of one thing hides in an even mix."""

    most_statements: int  # in a block
    constancy: float  # how often a condition is a constant
    counting: float  # how often a loop that can be counted is
    trips: tuple[int, ...]
    has_bare_dead_blocks: bool  # as front ends leave them, and some passes insist

    @staticmethod
    def drawn(rng: Random) -> _Habits:
        return _Habits(
            rng.choice([1, 1, 2, 2]),
            rng.choice([0, 0.15, 0.3, 0.6]),
            rng.choice([0.5, 1, 1]),
            rng.choice([(1, 2, 3, 4), (0, 1, 2), (2,)]),
            rng.random() < 0.7,
        )


class InstructionGenerator:
    def __init__(
        self, graph: Function, rng: Random, is_helper: bool = False, has_helper: bool = False
    ) -> None:
        """The graph's blocks are in their layout."""
        self.rng, self._flow = rng, Flow(graph)
        self._habits = _Habits.drawn(rng)
        self.function = replace(graph, blocks=[replace(block) for block in graph.blocks], nodes=[])
        self.order: list[list[int]] = [[] for _ in graph.blocks]
        self.block, self._constants = ENTRY, dict[str, int]()
        self._parameters = [self.add(Opcode.PARAM, name=f"p{at}") for at in range(2 if is_helper else 3)]
        self._scope = _Scope(self._parameters.copy(), self._parameters[:2])
        self._ends: dict[int, _Scope] = {}
        self._phis: list[tuple[int, int]] = []  # each with the sum that it carries
        self._deferred: dict[int, list[int]] = defaultdict(list)  # values that only that block uses
        self._divisors: dict[int, int] = {}  # known not to be zero in that block
        self._counters: dict[int, int] = {}  # by header
        self._tests = self._counted_loops()
        self._local = self.add(Opcode.LOCAL) if rng.random() < 0.25 else None
        if self._local is not None:
            self.add(Opcode.STORE, self._local, self._parameters[0])
        self._statements = [self._accumulate, self._invariant] * 2 + [self._choose, self._late_value]
        if not is_helper:
            self._statements += [self._load, self._store, self._spoilt_load]
        if has_helper:
            self._statements += [self._call] * _WEIGHT_OF_CALLS
        if rng.random() < 0.2:
            self._statements.append(self._share)

    def filled(self) -> Function:
        for block in range(len(self.order)):
            self.block = block
            self._begin()
            for _ in range(self.rng.randint(0, 0 if self._is_bare(block) else self._habits.most_statements)):
                self.rng.choice(self._statements)()
            self._end()
        self._close_phis()
        self.order[ENTRY][:0] = self._constants.values()
        return replace(self.function, schedule=Schedule(self.order, list(range(len(self.order)))))

    # ---- Nodes ----

    def add(self, op: Opcode, *inputs: int, name: str = "") -> int:
        nodes = self.function.nodes
        node = Node(name or f"v{len(nodes)}", op.value, _ROLES.get(op, Role.ORDINARY), inputs)
        node.effects, node.cost = _EFFECTS.get(op, frozenset()), _COSTS.get(op, 1)
        if node.effects or op in (*_ROLES, Opcode.PARAM, Opcode.LOCAL):
            node.pin = self.block
        self.order[self.block].append(len(nodes))
        nodes.append(node)
        return len(nodes) - 1

    def constant(self, value: int) -> int:
        op = Opcode.CONST
        if isinstance(value, bool):
            op = Opcode.TRUE if value else Opcode.FALSE
        name = f"c{value}" if op is Opcode.CONST else op.value
        if name not in self._constants:
            self._constants[name] = self.add(op, name=name)
            self.order[self.block].pop()
        return self._constants[name]

    def _operand(self) -> int:
        fate, scope = self.rng.random(), self._scope
        if fate < 0.15:
            return self.constant(self.rng.choice([1, 2, 3, 5]))
        return self.rng.choice(scope.sums if fate < 0.4 else scope.values[-_RECENT_VALUES:])

    def value(self, operands: list[int]) -> int:
        """A new value from some of these."""
        return self.add(self.rng.choice(_ARITHMETIC), *self.rng.sample(operands, 2))

    def _use(self, value: int) -> None:
        sums, which = self._scope.sums, 1 if self.rng.random() < 0.3 else 0
        sums[which] = self.add(self.rng.choice((Opcode.ADD, Opcode.ADD, Opcode.XOR)), sums[which], value)
        self._scope.values.append(value)

    def _defer(self, value: int) -> None:
        """To a block further down, so that a scheduler has a choice."""
        block, children = self.block, self._flow.dominators.children
        while children[block] and (block == self.block or self.rng.random() < 0.4):
            block = self.rng.choice(children[block])
        if block == self.block:
            self._use(value)
        else:
            self._deferred[block].append(value)

    def _old_or_new(self, known: list[int], make: Callable[[], int]) -> int:
        if known and self.rng.random() < 0.4:
            return self.rng.choice(known)
        known.append(make())
        return known[-1]

    def _address(self) -> int:
        if self._local is not None and self.rng.random() < 0.5:
            return self._local
        return self._old_or_new(self._scope.addresses, self._slot)

    def _slot(self) -> int:
        if self.rng.random() < 0.75:
            return self.add(Opcode.ADDRESS, self.constant(self.rng.choice(_FIXED_SLOTS)))
        return self.add(Opcode.ADDRESS, self.add(Opcode.AND, self._operand(), self.constant(_ANY_SLOT)))

    # ---- Statements ----

    def _accumulate(self) -> None:
        self._use(self._operand())

    def _invariant(self) -> None:
        self._use(self.value(self._parameters))

    def _late_value(self) -> None:
        self._defer(self.value([self._operand(), self.rng.choice(self._scope.values)]))

    def _choose(self) -> None:
        self._use(self.add(Opcode.SELECT, self._truth(), self._operand(), self._operand()))

    def _load(self) -> None:
        self._use(self.add(Opcode.LOAD, self._address()))

    def _store(self) -> None:
        self.add(Opcode.STORE, self._address(), self.rng.choice(self._scope.sums))

    def _spoilt_load(self) -> None:
        loaded = self.add(Opcode.LOAD, address := self._address())
        self.add(Opcode.STORE, address if self.rng.random() < 0.5 else self._address(), self._operand())
        self._defer(loaded)

    def _call(self) -> None:
        self._use(self.add(Opcode.CALL, self._operand(), self._operand()))

    def _share(self) -> None:
        self._defer(self.add(Opcode.SHARE, self._operand()))

    # ---- Blocks ----

    def _is_bare(self, block: int) -> bool:
        return self._habits.has_bare_dead_blocks and block not in self._flow.dominators

    def _begin(self) -> None:
        flow, block, rng = self._flow, self.block, self.rng
        above = (flow.dominators if block in flow.dominators else flow.structural_dominators).parent[block]
        inherited = self._ends.get(above, self._ends.get(ENTRY, self._scope))
        self._scope = scope = inherited.copy()
        chances: tuple[float, ...] = ()
        if flow.preds[block] and not self._is_bare(block):
            chances = _PHI_CHANCES if len(flow.preds[block]) > 1 else (_LONE_PHI_CHANCE,)
        for which, chance in enumerate(chances):
            if rng.random() < chance:
                scope.sums[which] = self.add(Opcode.PHI)
                self._phis.append((scope.sums[which], which))
        if block in self._tests.values():
            self._counters[block] = self.add(Opcode.PHI)
            scope.values.append(self._counters[block])
        if block in self._divisors:
            self._use(quotient := self.add(Opcode.DIV, rng.choice(self._parameters), self._divisors[block]))
            if rng.random() < 0.5:
                self.function.nodes[quotient].pin, self.function.nodes[quotient].below = None, block
        for value in self._deferred[block]:
            self._use(value)

    def _end(self) -> None:
        block, rng = self.function.blocks[self.block], self.rng
        if block.switch:
            if self._is_bare(self.block) or rng.random() < self._habits.constancy:
                selector = self.constant(rng.randint(0, 2))
            else:
                selector = self.add(Opcode.AND, self._operand(), self.constant(3))
            self.add(Opcode.BRANCH, selector)
        elif len(block.succs) == 2:
            self.add(Opcode.BRANCH, self._condition(block))
        elif (
            not block.succs and not self._is_bare(self.block) and (self.block == ENTRY or rng.random() < 0.93)
        ):
            self.add(Opcode.RETURN, self.add(Opcode.ADD, *self._scope.sums))
        if len(block.succs) > 1 and rng.random() < 0.3:
            block.weights = tuple(rng.randint(1, 9) for _ in block.succs)
        self._ends[self.block] = self._scope

    def _condition(self, block: Block) -> int:
        rng, (first, second) = self.rng, block.succs
        if (header := self._tests.get(self.block)) is not None:
            counter, bound = self._counters[header], self._trip_count()
            stays = self._flow.loops.contains(header, first)
            return self.add(Opcode.LESS, counter, bound) if stays else self.add(Opcode.LESS, bound, counter)
        if self._is_bare(self.block) or rng.random() < self._habits.constancy:
            return self.constant(rng.random() < 0.5)
        fate = rng.random()
        can_guard = self._flow.preds[first] == [self.block] and first != second and first > self.block
        if fate < 0.3 and can_guard:
            self._divisors[first] = rng.choice(self._parameters)
            return self.add(Opcode.UNEQUAL, self._divisors[first], self.constant(0))
        return self.add(Opcode.LESS, *rng.sample(self._parameters, 2)) if fate < 0.5 else self._truth()

    def _trip_count(self) -> int:
        trips = self.rng.choice(self._habits.trips)
        if self.rng.random() < 0.8:
            return self.constant(trips)
        return self.add(Opcode.AND, self.rng.choice(self._parameters), self.constant(3))

    def _truth(self) -> int:
        return self._old_or_new(self._scope.truths, self._comparison)

    def _comparison(self) -> int:
        one = self.rng.choice([*self._scope.sums, *self._scope.values[-2:]])
        if self.rng.random() < 0.5:
            return self.add(Opcode.LESS, one, self._operand())
        return self.add(
            Opcode.EQUAL, self.add(Opcode.AND, one, self.constant(self.rng.choice([1, 2]))), self.constant(0)
        )

    # ---- Loops and phis ----

    def _counted_loops(self) -> dict[int, int]:
        """For a block that every trip passes, and that may leave its loop: the loop's header."""
        flow, tests = self._flow, {}
        for header in flow.loops.headers:
            latches = [pred for pred in flow.preds[header] if flow.loops.contains(header, pred)]
            testers = [
                block
                for block in sorted(flow.loops.members(header))
                if flow.loops.innermost[block] == header
                and not self.function.blocks[block].switch
                and not all(flow.loops.contains(header, succ) for succ in flow.succs[block])
                and flow.dominators.is_ancestor(header, block)
                and all(flow.dominators.is_ancestor(block, latch) for latch in latches)
            ]
            if testers and self.rng.random() < self._habits.counting:
                tests[testers[0]] = header
        return tests

    def _close_phis(self) -> None:
        nodes, flow = self.function.nodes, self._flow
        for phi, which in self._phis:
            nodes[phi].incoming = tuple(
                (pred, self._ends[pred].sums[which]) for pred in flow.preds[nodes[phi].pin or ENTRY]
            )
        for header, counter in self._counters.items():
            for pred in flow.preds[header]:
                self.block = pred
                value, members = self.constant(0), self.order[pred]
                if flow.loops.contains(header, pred):
                    value = self.add(Opcode.ADD, counter, self.constant(1))
                    members.sort(key=lambda node: nodes[node].role is Role.TERMINATOR)
                nodes[counter].incoming += ((pred, value),)
