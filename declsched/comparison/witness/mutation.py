"""Varies an input, so that the next run gets nearer to the goal: the node at which the proof stopped.

This is directed fuzzing. If the last run missed the goal, it takes the branch that came nearest, and slices backwards
from it to the choices that it depends on. One or two are changed by as much as would flip a comparison on the way.
Otherwise it varies the operands of the goal or of a test near it, or makes two accesses near the goal overlap.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Hashable, Sequence
from itertools import permutations

from declsched.analysis.alias import claims_meet
from declsched.comparison.scalars import COMPARISONS
from declsched.comparison.witness.inputs import InputObject, World
from declsched.comparison.witness.state import Ending, Execution, Instance
from declsched.comparison.witness.values import NULL, Pointer, Value
from declsched.ir.semantics import DIVISIONS, Op
from declsched.ir.types import Kind, Type

FAR_AWAY = 1 << 20
_WIDEST_SLICE, _LONGEST_SLICE = 24, 96
_TESTS = (Op.BRANCH, Op.SWITCH, Op.SELECT)
Choices = dict[Hashable, Value]
Hints = list[tuple[Value, Value]]  # pairs of values that were compared


class Mutator:
    def __init__(self, world: World, distance: dict[int, int], goal: int | None) -> None:
        """`distance` is that of each block from the goal's."""
        self._world, self._random, self._distance, self._goal = world, world.random, distance, goal

    def varied(self, old: Execution, guide: Execution) -> Choices:
        """`guide` is the run of the version that has the goal, if there was one."""
        random, choices = self._random, dict(old.input.choices)
        instances = random.choice(guide.threads).instances
        if old.ending is not Ending.LEFT and old.last is not None and random.random() < 0.5:
            # The earlier run went wrong, or on for too long.
            trace = old.last.frame.thread.instances
            self._turn(
                old, old.last if random.random() < 0.5 else self._some_test(trace, len(trace) - 1), choices
            )
            return choices
        if not instances:
            return {}
        distances = [self._distance_of(instance, guide) for instance in instances]
        closest = min(distances)
        places = [place for place, distance in enumerate(distances) if distance == closest]
        if 0 < closest < FAR_AWAY and random.random() < 0.8:
            ends = [place for place in places if _is_terminator(instances[place])]
            self._turn(old, instances[random.choice(ends or places)], choices)
        elif random.random() >= 0.35 or not self._overlap(old, instances, random.choice(places), choices):
            self._shake(old, instances, places, choices)
        return choices

    def _shake(
        self, old: Execution, instances: Sequence[Instance], places: list[int], choices: Choices
    ) -> None:
        """Changes the operands of the goal or of a test near it, and forgets some other choices."""
        random = self._random
        near = random.choice([place for place in places if instances[place].site == self._goal] or places)
        self._turn(
            old, instances[near] if random.random() < 0.4 else self._some_test(instances, near), choices
        )
        forgotten = random.choice((0, 1, 3, len(choices) // 3))
        for key in random.sample(list(choices), min(len(choices), forgotten)):
            del choices[key]

    def _distance_of(self, instance: Instance, execution: Execution) -> int:
        home = execution.linker.compared[execution.side].home
        site = instance.site
        return FAR_AWAY if site is None else self._distance.get(home[site], FAR_AWAY)

    def _some_test(self, instances: Sequence[Instance], near: int) -> Instance:
        start = max(near - self._random.choice((20, 60, 400)), 0)
        tests = [instance for instance in instances[start : near + 60] if instance.operation.op in _TESTS]
        return self._random.choice(tests or [instances[near]])

    def _turn(
        self, execution: Execution, instance: Instance, choices: Choices, aim: Hints | None = None
    ) -> None:
        """Changes a choice that an instance depends on, by as much as would turn a comparison on the way."""
        random, (keys, hints) = self._random, _slice(instance)
        keys, hints = [key for key in keys if key in choices], aim or hints
        for key in random.sample(keys, min(len(keys), random.choice((1, 1, 2)))):
            kind, value = execution.input.kinds.get(key), choices[key]
            if kind is None:
                choices[key] = value + 1 if type(value) is int else value
            elif kind.kind is Kind.POINTER and type(value) is Pointer:
                choices[key] = self._other_pointer(key, kind, value, hints)
            elif kind.kind is Kind.INTEGER and type(value) is int:
                choices[key] = self._other_number(kind, value, hints)
            else:
                del choices[key]

    def _other_pointer(self, key: Hashable, kind: Type, pointer: Pointer, hints: Hints) -> Pointer:
        if not pointer.target or kind.space:
            return Pointer(self._world.target(InputObject(key)))
        others = [NULL]
        for pair in hints:
            for value in pair:
                if type(value) is Pointer and self._is_open(value) and not value.is_at(pointer):
                    others.append(Pointer(value.target, value.offset))
        return self._random.choice(others)

    def _other_number(self, kind: Type, value: int, hints: Hints) -> int:
        random = self._random
        pairs = [pair for pair in hints if type(pair[0]) is int and type(pair[1]) is int]
        if not pairs or random.random() < 0.25:
            return self._world.some_number(kind.bits)
        one, other = random.sample(random.choice(pairs), 2)
        number = one + other - value  # if the choice is one of the two, this is the other
        if value not in (one, other):
            number = random.choice((other, value + other - one, value + one - other))
        return int(number + random.choice((0, 0, 0, 1, -1))) % (1 << kind.bits)

    def _is_open(self, pointer: Pointer) -> bool:
        return pointer.target > 0 and self._world.objects[pointer.target].is_open

    def _overlap(self, old: Execution, instances: Sequence[Instance], near: int, choices: Choices) -> bool:
        """Points one access at the place of another, where one of the two is a store."""
        places = [place for place, instance in enumerate(instances) if _is_movable_access(instance)]
        places.sort(key=lambda place: abs(place - near))
        accesses = [instances[place] for place in places[: self._random.choice((4, 10, 40))]]
        pairs = [pair for pair in permutations(accesses, 2) if self._can_meet(*pair, choices)]
        if not pairs:
            return False
        one, other = self._random.choice(pairs)
        moved, place = one.inputs[0].value, other.inputs[0].value
        size = one.operation.type.size
        if moved.target == place.target:
            self._turn(old, one.inputs[0], choices, [(moved.offset // size, place.offset // size)])
            return True
        skew = self._random.choice((0, 0, 1, -1)) * max(
            one.operation.access.align, other.operation.access.align
        )
        offset = place.offset - moved.offset + (skew if abs(skew) < size else 0)
        choices[self._world.objects[moved.target].key] = Pointer(place.target, offset)
        return True

    def _can_meet(self, one: Instance, other: Instance, choices: Choices) -> bool:
        """By another index of the first, or by another pointer."""
        first, second, (address, *_) = one.operation, other.operation, one.inputs
        moved, place = address.value, other.inputs[0].value
        if Op.STORE not in (first.op, second.op) or not claims_meet(first.access, second.access):
            return False
        if moved.target == place.target:
            return moved.offset != place.offset and any(
                index.node is not None for index in address.inputs[1:]
            )
        is_free = self._is_open(moved) and self._world.objects[moved.target].key in choices
        return is_free and self._is_open(place) and not address.operation.type.space


def _is_movable_access(instance: Instance) -> bool:
    """Whether it goes to an object of the input, or to an element."""
    if instance.operation.op not in (Op.LOAD, Op.STORE) or not instance.operation.type.size:
        return False
    address = instance.inputs[0]
    return type(address.value) is Pointer and (address.value.target > 0 or address.operation.op is Op.OFFSET)


def _is_terminator(instance: Instance) -> bool:
    routine = instance.frame.routine
    return instance.node is not None and routine.blocks[routine.home[instance.node]].end == instance.node


def _slice(start: Instance) -> tuple[list[Hashable], Hints]:
    """The choices that an instance's operands come from, nearest first, and what was compared on the way."""
    keys, hints = dict[Hashable, None](), Hints()
    pending, met = deque([start]), {start}
    while pending and len(met) < _LONGEST_SLICE and len(keys) < _WIDEST_SLICE:
        instance = pending.popleft()
        op, origin, sources = instance.operation.op, instance.origin, list(instance.inputs)
        hints += _hints_of(instance)
        if instance is not start and (op is Op.STORE or origin is not None):
            sources = sources[1:] if op is Op.STORE else []  # where a value was kept does not matter
        if isinstance(origin, Instance):
            sources.append(origin)
        elif origin is not None:
            keys[origin] = None
            sources = list(instance.inputs) if op is Op.OPAQUE else sources
        pending += [source for source in sources if source not in met]
        met.update(sources)
    return list(keys), hints


def _hints_of(instance: Instance) -> Hints:
    operation, args = instance.operation, [given.value for given in instance.inputs]
    if operation.op in COMPARISONS:
        return [(args[0], args[1])]
    if operation.op in DIVISIONS:
        return [(0, args[1])]
    if operation.op is Op.SWITCH:
        return [(args[0], label) for label in operation.detail]
    return [(0, args[1])] if operation.op is Op.AND and operation.type.bits > 1 else []
