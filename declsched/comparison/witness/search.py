"""Tries inputs. Those that come near the place where the proof stopped are varied, and the others dropped."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from random import Random
from typing import NamedTuple

from declsched.analysis.alias import claims_meet
from declsched.comparison.scalars import COMPARISONS
from declsched.comparison.witness.difference import Difference, differences
from declsched.comparison.witness.externals import Externals
from declsched.comparison.witness.inputs import Input, World, some_number
from declsched.comparison.witness.matching import Matching, Side
from declsched.comparison.witness.trace import Ending, Step, Trace
from declsched.comparison.witness.values import NULL, Pointer, Value
from declsched.ir.semantics import Op
from declsched.ir.types import Kind
from declsched.support.graphs import nearest

_STEPS_AT_LEAST, _STEPS_FOR_A_NODE = 9_000, 30
_STEPS_FOR_MORE = 300
_MOST_INPUTS = 400
_FAR = 1 << 20
_WIDEST_SLICE = 24
_NEAR_ACCESSES = 10


class Trial(NamedTuple):
    input: Input
    traces: tuple[Trace, Trace]
    found: list[Difference]


class Search:
    def __init__(self, matching: Matching, side: int, node: int | None) -> None:
        """It aims at a node of one side."""
        self._likeness, self._side, self._node, self._random = matching, side, node, Random(0)
        own = matching.sides[side]
        self._world = World(self._random, _constants(matching.sides[0]))
        goal = [own.home[node]] if node in own.home and node is not None else []
        self._distance = dict(nearest(own.graph.preds.__getitem__, goal))
        size = sum(len(each.home) for each in matching.sides)
        self._steps, self._longest = _STEPS_AT_LEAST + _STEPS_FOR_A_NODE * size, 200 + 2 * size

    def trials(self) -> Iterator[Trial]:
        """Those that show a difference."""
        random, pool, covered = self._random, list[Trial](), set[tuple[int, int]]()
        best: tuple[tuple[int, int], Trial] | None = None
        for count in range(_MOST_INPUTS):
            if self._steps <= 0:
                return
            if best is None or count < 3 or random.random() < 0.1:
                inherited = {}
            else:
                inherited = self._varied(best[1] if random.random() < 0.7 else random.choice(pool))
            trial = self._try(Input(self._world, inherited, random.choice((0, 0, 0.1, 0.4))))
            if trial.found:
                yield trial
            blocks = trial.traces[self._side].blocks
            edges = set(zip([-1, *blocks], blocks, strict=False))
            if not edges <= covered:
                covered |= edges
                pool.append(trial)
            score = (
                min(self._distance.get(block, _FAR) for block in blocks),
                trial.traces[0].ending is not Ending.LEFT,
            )
            if best is None or score <= best[0]:
                best = score, trial

    def wind_down(self) -> None:
        """Once there is a witness, it looks only briefly for other faults."""
        self._steps = min(self._steps, _STEPS_FOR_MORE)

    def _try(self, given: Input) -> Trial:
        extents: dict[int, tuple[int, int]] = {}
        old = Externals(self._likeness, 0, given, extents).run(self._longest)
        longest = (
            2 * (len(old.steps) + len(old.blocks)) + 200
            if old.ending is Ending.LEFT
            else len(old.steps) + len(old.blocks) + 20
        )
        new = Externals(self._likeness, 1, given, extents).run(longest)
        self._steps -= len(old.steps) + len(new.steps) + 20 + 5 * len(old.sights)
        return Trial(given, (old, new), list(differences(self._likeness, old, new)))

    def _varied(self, trial: Trial) -> dict[Hashable, Value]:
        random, trace, own = self._random, trial.traces[self._side], self._likeness.sides[self._side]
        choices, steps = dict(trial.input.choices), trace.steps
        if not steps:
            return {}
        nearness = [self._distance.get(own.home[step.node], _FAR) for step in steps]
        closest = min(nearness)
        places = [index for index, each in enumerate(nearness) if each == closest]
        ends = [
            index
            for index in places
            if steps[index].node == own.graph.blocks[own.home[steps[index].node]].end
        ]
        roll = random.random()
        if 0 < closest < _FAR and roll < 0.8:
            self._nudge(
                trial,
                own,
                trace,
                random.choice(ends)
                if ends and (trace.ending is Ending.LEFT or roll < 0.5)
                else len(steps) - 1,
                choices,
            )
        elif trial.traces[0].ending is not Ending.LEFT and roll < 0.5 and trial.traces[0].steps:
            self._nudge_end(trial, choices)
        elif random.random() < 0.35:
            self._overlap(own, trace, random.choice(places), choices)
        else:
            here = [index for index in places if steps[index].node == self._node] or places
            at = (
                random.choice(here)
                if random.random() < 0.4
                else self._some_branch(own, trace, random.choice(here))
            )
            self._nudge(trial, own, trace, at, choices)
            for key in random.sample(
                list(choices), min(len(choices), random.choice((0, 1, 3, len(choices) // 3)))
            ):
                del choices[key]
        return choices

    def _some_branch(self, own: Side, trace: Trace, near: int) -> int:
        start = max(near - self._random.choice((20, 60, 400)), 0)
        tests = [
            index
            for index, step in enumerate(trace.steps[start : near + 60], start)
            if own.operations[step.node].op in (Op.BRANCH, Op.SWITCH, Op.SELECT)
        ]
        return self._random.choice(tests or [near])

    def _nudge_end(self, trial: Trial, choices: dict[Hashable, Value]) -> None:
        """The earlier run went wrong, or on for too long."""
        own, trace = self._likeness.sides[0], trial.traces[0]
        last = len(trace.steps) - 1
        self._nudge(
            trial,
            own,
            trace,
            last if self._random.random() < 0.5 else self._some_branch(own, trace, last),
            choices,
        )

    def _nudge(self, trial: Trial, own: Side, trace: Trace, at: int, choices: dict[Hashable, Value]) -> None:
        """Changes a choice that a step depends on, by as much as would turn a comparison on the way."""
        random, kinds = self._random, trial.input.kinds
        keys, hints = _slice(own, trace, at)
        keys += [key for node, key in trace.ways if node == trace.steps[at].node]
        keys = [key for key in keys if key in choices]
        for key in random.sample(keys, min(len(keys), random.choice((1, 1, 2)))):
            kind, value = kinds.get(key), choices[key]
            if kind is None:
                choices[key] = value + 1 if type(value) is int else value
            elif kind.kind is Kind.POINTER:
                others = [
                    each
                    for pair in hints
                    for each in pair
                    if type(each) is Pointer and each != value and self._may_alias(each.target)
                ]
                choices[key] = (
                    Pointer(self._world.target(key))
                    if value == NULL or kind.space
                    else random.choice([NULL, *others])
                )
            elif kind.kind is Kind.INTEGER and type(value) is int:
                numbers = [pair for pair in hints if type(pair[0]) is int and type(pair[1]) is int]
                if numbers and random.random() < 0.75:
                    one, other = random.sample(random.choice(numbers), 2)
                    one, other = (other, one) if other == value else (one, other)
                    number = (
                        other
                        if one == value
                        else random.choice((other, value + other - one, value + one - other))
                    )
                    choices[key] = (number + random.choice((0, 0, 0, 1, -1))) % (1 << kind.bits)
                else:
                    choices[key] = some_number(self._world, kind.bits, random.random())
            else:
                del choices[key]

    def _may_alias(self, target: int) -> bool:
        each = self._world.targets[target]
        return each.is_shared and not (
            each.declared and (each.declared.is_constant or each.declared.is_internal)
        )

    def _overlap(self, own: Side, trace: Trace, near: int, choices: dict[Hashable, Value]) -> None:
        """Points one access at the place of another, where one of the two is a store."""
        random, targets = self._random, self._world.targets
        accesses = [
            (index, step)
            for index, step in enumerate(trace.steps)
            if own.operations[step.node].op in (Op.LOAD, Op.STORE)
        ]
        accesses.sort(key=lambda each: abs(each[0] - near))
        steps = [
            step
            for _, step in accesses[: random.choice((4, _NEAR_ACCESSES, 40))]
            if self._may_alias(step.args[0].target)
        ]

        def can_meet(one: Step, other: Step) -> bool:
            first, second = own.operations[one.node], own.operations[other.node]
            is_free = (
                one.args[0].target != other.args[0].target and targets[one.args[0].target].key in choices
            )
            return is_free and Op.STORE in (first.op, second.op) and claims_meet(first.access, second.access)

        pairs = [(one.args[0], other.args[0]) for one in steps for other in steps if can_meet(one, other)]
        if pairs:
            moved, place = random.choice(pairs)
            choices[targets[moved.target].key] = Pointer(place.target, place.offset - moved.offset)


def _slice(own: Side, trace: Trace, at: int) -> tuple[list[Hashable], list[tuple[Value, Value]]]:
    """The choices that a step's operands come from, and the pairs of values that were compared on the way."""
    keys, hints, wanted = list[Hashable](), list[tuple[Value, Value]](), {trace.steps[at].node}
    if trace.ending is not Ending.LEFT and at == len(trace.steps) - 1 and trace.last is not None:
        wanted.update(each for each in own.operations[trace.last].operands if isinstance(each, int))
    count = 0
    for index in range(at, -1, -1):
        step = trace.steps[index]
        if step.node not in wanted:
            continue
        wanted.remove(step.node)
        operation, count = own.operations[step.node], count + 1
        if operation.op in COMPARISONS:
            hints.append((step.args[0], step.args[1]))
        elif operation.op is Op.SWITCH:
            hints += [(step.args[0], label) for label in operation.detail]
        elif operation.op is Op.AND and type(step.args[1]) is int and operation.type.bits > 1:
            hints.append((0, step.args[1]))
        if type(step.origin) is int:
            wanted.add(step.origin)
        elif step.origin is not None:
            keys.append(step.origin)
        if operation.op is Op.STORE:
            wanted.update(each for each in operation.operands[1:] if isinstance(each, int))
        elif operation.op is not Op.PHI and (operation.op is not Op.LOAD or index == at):
            wanted.update(each for each in operation.operands if isinstance(each, int))
        if not wanted or count > 4 * _WIDEST_SLICE or len(keys) > _WIDEST_SLICE:
            break
    return list(dict.fromkeys(keys)), hints


def _constants(side: Side) -> list[int]:
    found: dict[int, None] = {}
    for operation in map(side.operations.__getitem__, side.home):
        if operation.op is Op.SWITCH:
            found.update(dict.fromkeys(operation.detail))
        elif operation.op in COMPARISONS:
            found.update(
                (each.detail, None)
                for each in operation.operands
                if not isinstance(each, int) and each.op is Op.CONSTANT
            )
    return list(found)
