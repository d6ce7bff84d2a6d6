"""Programs with no schedule, in which some values come out of floating control: diamonds, switches and loops."""

from __future__ import annotations

from dataclasses import replace
from itertools import pairwise
from random import Random

from declsched.generators.instructions import InstructionGenerator
from declsched.ir.generated import Opcode
from declsched.ir.model import Block, Function, Node, Region

_WEIGHT_OF_REGIONS = 8  # among the kinds of statement


class FloatingGenerator(InstructionGenerator):
    """A region reads only what the code that asked for it could, so it could stand right there: a schedule exists."""

    def __init__(self, graph: Function, rng: Random) -> None:
        super().__init__(replace(graph, regions=[]), rng)
        self._regions_left, self._fixed = rng.randint(1, 5), len(graph.blocks)
        self._statements += [self._float] * _WEIGHT_OF_REGIONS

    def filled(self) -> Function:
        function = super().filled()
        for members in self.order[: self._fixed]:
            effects = [
                index
                for index in members
                if function.nodes[index].effects and function.nodes[index].below is None
            ]
            for earlier, later in pairwise(effects):
                function.nodes[later].after = (earlier,)
        return replace(function, schedule=None)

    def _float(self) -> None:
        if self._regions_left:
            for value in self._region([*self._scope.values[-3:], *self._scope.sums]):
                if self.rng.random() < 0.6:
                    self._defer(value)
                else:
                    self._use(value)

    def _value_from(self, operands: list[int]) -> int:
        """Nests regions, and chains them."""
        fate = self.rng.random()
        if self._regions_left and fate < 0.45:
            return self._region(operands)[0]
        return self.value(operands) if fate < 0.7 else operands[-1]

    def _new_block(self, *succs: int) -> int:
        self.function.blocks.append(Block(f"b{len(self.order)}", succs, switch=len(succs) > 2))
        self.order.append([])
        return len(self.order) - 1

    def _pinned(self, block: int, op: Opcode, *inputs: int) -> tuple[int, Node]:
        host, self.block = self.block, block
        index, self.block = self.add(op, *inputs), host
        return index, self.function.nodes[index]

    def _region(self, operands: list[int]) -> list[int]:
        """Gives its phis."""
        self._regions_left -= 1
        return self._loop(operands) if self.rng.random() < 0.2 else self._fork(operands)

    def _fork(self, operands: list[int]) -> list[int]:
        rng, join = self.rng, self._new_block()
        arms = [self._new_block(join) for _ in range(rng.choice([2, 2, 2, 3]))]
        fork, tested = self._new_block(*arms), self._value_from(operands)
        self.function.regions.append(Region(fork, join))
        self._pinned(
            fork,
            Opcode.BRANCH,
            tested if len(arms) > 2 else self.add(Opcode.UNEQUAL, tested, self.constant(0)),
        )
        in_arms = dict.fromkeys(arms, operands)
        if rng.random() < 0.55:
            index, quotient = self._pinned(arms[0], Opcode.DIV, rng.choice(operands), tested)
            quotient.pin, quotient.below = None, arms[0]
            in_arms[arms[0]] = [operands[-1], index]
        phis = [self._pinned(join, Opcode.PHI) for _ in range(rng.choice([1, 1, 2]))]
        for _, phi in phis:
            phi.incoming = tuple((arm, self._value_from(known)) for arm, known in in_arms.items())
        return [index for index, _ in phis]

    def _loop(self, operands: list[int]) -> list[int]:
        end, body = self._new_block(), self._new_block()
        head = self._new_block(body, end)
        start, self.function.blocks[body].succs = self._new_block(head), (head,)
        self.function.regions.append(Region(start, end))
        carried, phi = self._pinned(head, Opcode.PHI)
        self._pinned(head, Opcode.BRANCH, self.add(Opcode.LESS, carried, self.rng.choice(operands)))
        step = self.add(Opcode.ADD, carried, self._value_from([operands[-1], carried]))
        phi.incoming = ((start, self._value_from(operands)), (body, step))
        return [carried]
