"""Control-flow graphs from a recursive grammar. It takes liberties, so the rules have the last word on each.

A statement is a selection, a loop, a switch or an early exit, and its bodies are sequences of statements. Each graph
draws its own weights for these, as in swarm testing, and its own "oddness": how often it takes a shape that SPIR-V
allows and no source language gives, such as a merge block that is also a case.
"""

from __future__ import annotations

from random import Random
from typing import NamedTuple

from declsched.ir.model import ENTRY, Block, Dialect, Function, Merge
from declsched.support.graphs import depth_first

_LEAST_EXIT_WEIGHT = 0.05  # with nowhere to go, an early exit is a plain jump


class _Exits(NamedTuple):
    """Where code may go, besides on to its next statement."""

    loop: tuple[int, ...] = ()  # the innermost one's merge block and continue target
    switch: tuple[int, ...] = ()
    may_return: bool = True

    @property
    def blocks(self) -> tuple[int, ...]:
        return self.loop + self.switch


class _Grammar:
    """A statement begins in an open block, which has no branch yet, and gives the open block after it."""

    def __init__(self, rng: Random, size: int) -> None:
        self._rng, self._size = rng, size
        self._oddness = rng.choice([0.1, 0.4, 0.6, 0.6])  # how often it does what no source language would
        # How often a body ends in a break, a continue or a return.
        self._leaving = rng.choice([0.1, 0.3, 0.6])
        self._weights = [weight * rng.expovariate(1) for weight in (3, 4, 1.5, 2)]
        self.blocks = [Block("")]
        self.merges: list[Merge] = []
        end = ENTRY
        while len(self.blocks) < size:
            end = self._statement(end, _Exits())

    def _is_odd(self) -> bool:
        return self._rng.random() < self._oddness

    def _block(self) -> int:
        self.blocks.append(Block(""))
        return len(self.blocks) - 1

    def _branch(self, block: int, *targets: int) -> None:
        self.blocks[block].succs = targets[::-1] if self._is_odd() else targets

    def _statement(self, block: int, exits: _Exits) -> int:
        statements = [self._selection, self._loop, self._switch, self._early_exit]
        *construct_weights, exit_weight = self._weights
        exit_weight = (exit_weight if exits.blocks else 0) + _LEAST_EXIT_WEIGHT
        (statement,) = self._rng.choices(statements, [*construct_weights, exit_weight])
        return statement(block, exits)

    def _statements(self, block: int, exits: _Exits, eagerness: float = 0.45) -> int:
        while len(self.blocks) < self._size and self._rng.random() < eagerness:
            block = self._statement(block, exits)
        return block

    def _body(self, exits: _Exits, then: int, eagerness: float = 0.45) -> int:
        """Statements that go on to `then`, or leave. Gives their first block."""
        first = self._block()
        last = self._statements(first, exits, eagerness)
        endings: list[tuple[int, ...]] = [(block,) for block in exits.blocks]
        if exits.may_return:
            endings.append(())
        leaves = endings and self._rng.random() < self._leaving
        self.blocks[last].succs = self._rng.choice(endings) if leaves else (then,)
        return first

    def _early_exit(self, block: int, exits: _Exits) -> int:
        following = self._block()
        self._branch(block, *self._rng.sample(exits.blocks, min(len(exits.blocks), 1)), following)
        return following

    def _selection(self, header: int, exits: _Exits) -> int:
        merge = self._block()
        self.merges.append(Merge(header, merge))
        first = merge if self._is_odd() and self._is_odd() else self._body(exits, merge)
        if self._rng.random() < 0.5:
            self._branch(header, first, self._body(exits, merge))
        else:
            self._branch(header, first, self._rng.choice((merge, *exits.blocks)) if self._is_odd() else merge)
        return merge

    def _switch(self, header: int, exits: _Exits) -> int:
        rng, merge, cases = self._rng, self._block(), list[int]()
        self.merges.append(Merge(header, merge))
        for _ in range(rng.randint(1, 3)):
            falls_through = cases and rng.random() < 0.35
            cases.insert(0, self._body(exits._replace(switch=(merge,)), cases[0] if falls_through else merge))
        default = merge if rng.random() < 0.4 else cases.pop(rng.randrange(len(cases)))
        if self._is_odd():
            at = rng.randint(0, len(cases))
            cases.insert(at, rng.choice([merge, default, *cases[at : at + 1]]))
        self.blocks[header] = Block("", (default, *cases), switch=True)
        return merge

    def _loop(self, block: int, exits: _Exits) -> int:
        rng, header = self._rng, block
        if block == ENTRY or not (self._is_odd() or self._is_odd()):
            self._branch(block, header := self._block())
        merge = self._block()
        if self._is_odd() and rng.random() < 0.5:
            self.merges.append(Merge(header, merge, header))
            targets = (header, merge) if rng.random() < 0.85 else (header,)
            self._branch(header, *targets)
            return merge
        target = self._block()
        self.merges.append(Merge(header, merge, target))
        inside = _Exits((merge, target), (), exits.may_return)
        body = target if self._is_odd() and rng.random() < 0.5 else self._body(inside, target, 0.55)
        (test,) = rng.choices(["header", "block", "latch", "none"], [3, 3, 2, 4 * self._oddness])
        if test == "block":  # as glslang has it
            self._branch(header, tester := self._block())
            self._branch(tester, body, merge)
        elif test == "header":
            self._branch(header, body, merge)
        elif self._is_odd() and body != target:
            self._branch(header, body, target)
        else:
            self._branch(header, body)
        latch = self._statements(target, _Exits(may_return=False), self._oddness)
        if test == "latch" or (self._is_odd() and self._is_odd()):
            self._branch(latch, header, merge)
        else:
            self._branch(latch, header)
        return merge


def structured_graph(rng: Random, size: int) -> Function:
    """Of about `size` blocks. One in four has an edge, or a dead block, that the grammar would not give."""
    grammar = _Grammar(rng, size)
    blocks, fate = grammar.blocks, rng.random()
    if fate < 0.15:
        block = rng.choice([block for block in blocks if block.succs])
        succs, position = list(block.succs), rng.randrange(len(block.succs))
        succs[position] = rng.randrange(1, len(blocks))
        block.succs = tuple(succs)
    elif fate < 0.25:
        blocks.append(Block("", tuple(rng.sample(range(1, len(blocks)), rng.randint(0, 1)))))
    return Function("", blocks, [], merges=grammar.merges, dialect=frozenset({Dialect.STRUCTURED}))


def loosened(graph: Function, rng: Random) -> Function:
    """Without its merges, and with what `goto` and jump threading add: shared tails, long exits, second entries."""
    blocks = [Block("", block.succs, switch=block.switch) for block in graph.blocks]
    for _ in range(rng.choice([0, 1, 1, 2, 3])):
        live = depth_first([block.succs for block in blocks], [ENTRY]).preorder
        block, target = blocks[rng.choice(live)], rng.choice(live[1:])
        if len(block.succs) == 1 or block.switch:
            block.succs += (target,)
        else:
            block.succs = tuple(
                blocks[succ].succs[0] if len(blocks[succ].succs) == 1 else succ for succ in block.succs
            )
    return Function("", blocks, [])
