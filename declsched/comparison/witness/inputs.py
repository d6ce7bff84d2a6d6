"""One input for both versions. Each part of it is chosen when it is first asked for, and then stays."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from itertools import count
from random import Random

from declsched.comparison.witness.values import NULL, POISON, Pointer, Value, filled, from_float, promised
from declsched.ir.semantics import NO_CLAIMS, Claims, Object
from declsched.ir.types import Kind, Type

_FLOATS = (0.0, 1.0, 2.0, 3.0, -1.0, 0.5, 4.0, -2.0, 0.25, 5.0, 1.5, 8.0)


@dataclass(slots=True)
class Target:
    """An object of the run."""

    key: Hashable
    declared: Object | None = None  # None for one that the input made up
    is_shared: bool = True  # other pointers of the input may lead to it, and any call can reach it


@dataclass(slots=True)
class World:
    """What all inputs of one search have in common."""

    random: Random
    constants: Sequence[int]  # that the code compares with
    targets: list[Target] = field(default_factory=lambda: [Target(None)])
    numbers: dict[Hashable, int] = field(default_factory=dict)

    def target(self, key: Hashable, declared: Object | None = None, is_shared: bool = True) -> int:
        if key not in self.numbers:
            self.numbers[key] = len(self.targets)
            self.targets.append(Target(key, declared, is_shared))
        return self.numbers[key]


class Input:
    def __init__(self, world: World, inherited: dict[Hashable, Value], aliasing: float) -> None:
        self.world, self._inherited, self._aliasing = world, inherited, aliasing
        self.choices: dict[Hashable, Value] = {}
        self.kinds: dict[Hashable, Type] = {}
        self.bytes: dict[tuple[int, Hashable], dict[int, tuple[Value, Type, int, Hashable]]] = {}
        self.shared: list[int] = []  # the objects that a new pointer may lead to

    def choose(
        self, key: Hashable, kind: Type, poison_flags: Claims = NO_CLAIMS, may_be_null: bool = True
    ) -> Value:
        if key not in self.choices:
            value, parts = self._inherited.get(key), count()
            for _ in range(6):
                if value is not None and (
                    not poison_flags or promised(value, poison_flags, kind.bits) is not POISON
                ):
                    break
                value = filled(
                    kind,
                    lambda each: self._scalar((key, next(parts)) if kind.count else key, each, may_be_null),
                )
            self.choices[key], self.kinds[key] = value, kind
        return self.choices[key]

    def decide(self, key: Hashable, ways: int, first_share: float) -> int:
        if key not in self.choices:
            random = self.world.random
            fresh = 0 if random.random() < first_share else random.randrange(1, ways)
            self.choices[key] = self._inherited.get(key, fresh)
        choice: int = self.choices[key]
        return choice % ways

    def _scalar(self, key: Hashable, kind: Type, may_be_null: bool) -> Value:
        world, roll = self.world, self.world.random.random()
        if kind.kind is Kind.POINTER:
            if roll < self._aliasing and self.shared and not kind.space:
                return Pointer(world.random.choice(self.shared))
            if roll > 0.93 and may_be_null and not kind.space:
                return NULL
            self.shared.append(world.target(key))
            return Pointer(self.shared[-1])
        if kind.kind is Kind.FLOAT:
            return from_float(world.random.choice(_FLOATS), kind)
        if kind.kind is Kind.OPAQUE:
            return world.random.getrandbits(48)
        return some_number(world, kind.bits, roll)


def some_number(world: World, bits: int, roll: float) -> int:
    random = world.random
    if roll < 0.68 or bits == 1:
        number = random.randrange(2 if bits == 1 else 5 if roll < 0.5 else 17)
    elif roll < 0.86 and world.constants:
        number = random.choice(world.constants) + random.choice((-1, 0, 0, 1))
    elif roll < 0.94:
        number = random.choice((-1, -2, 1 << (bits - 1), (1 << (bits - 1)) - 1))
    else:
        number = random.getrandbits(min(bits, random.choice((8, 12, 64))))
    return number % (1 << bits)
