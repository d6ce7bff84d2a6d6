"""Whether two runs on one input are sure to differ."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterator
from enum import Enum, auto
from typing import NamedTuple

from declsched.comparison.witness.heap import Cell
from declsched.comparison.witness.matching import Matching
from declsched.comparison.witness.trace import Ending, Observation, Trace
from declsched.comparison.witness.values import Pointer, Value, differs
from declsched.ir.semantics import Trait
from declsched.ir.types import Type


class How(Enum):
    UNDEFINED = auto()  # the later version is, at `node`
    HANGS = auto()
    EFFECT = auto()  # the two do different things next
    OPERAND = auto()
    MEMORY = auto()
    RISK = auto()  # `node` may trap, and the earlier version did not run it on these operands
    WAIT = auto()  # one version alone runs something that may never return
    COMPANY = auto()  # a convergent operation runs more or less often


class Difference(NamedTuple):
    how: How
    node: int | None = None
    earlier: int | None = None
    sight: int = -1
    values: tuple[Value, Value] = (None, None)
    place: Pointer | None = None
    writers: tuple[Hashable, Hashable] = (None, None)
    kind: Type | None = None


def differences(matching: Matching, old: Trace, new: Trace) -> Iterator[Difference]:
    # Where the earlier run did not get to its end, it is still defined if an effect that it reached never returns.
    sure = next((index + 1 for index in reversed(range(len(old.sights))) if old.sights[index].may_stop), 0)
    for index, (one, other) in enumerate(zip(old.sights[:sure], new.sights, strict=False)):
        if (found := _between(matching, one, other, old, new)) is not None:
            yield found._replace(sight=index)
            break
    else:
        if len(new.sights) < sure and new.ending in (Ending.UNDEFINED, Ending.HUNG):
            how = How.HANGS if new.ending is Ending.HUNG else How.UNDEFINED
            yield Difference(how, new.last, old.sights[len(new.sights)].node, len(new.sights))
    if old.ending is not Ending.LEFT:
        return
    for key, node in new.risks.items():
        assert isinstance(key, tuple)
        if key[1] is not None and key not in old.risks and (key[0], None) not in old.risks:
            yield Difference(How.RISK, node)
    if new.ending is not Ending.LEFT:
        return
    if not old.is_vague and not new.is_vague:
        yield from (
            Difference(How.WAIT, None, node)
            for key, node in old.waits.items()
            if key not in new.waits and node >= 0
        )
        yield from (
            Difference(How.WAIT, node)
            for key, node in new.waits.items()
            if key not in old.waits and node >= 0
        )
    yield from _in_active_set(matching, old, new)


def _between(
    matching: Matching, one: Observation, other: Observation, old: Trace, new: Trace
) -> Difference | None:
    if one.kind != other.kind:
        return Difference(How.EFFECT, other.node, one.node)
    for at, pair in enumerate(zip(one.args, other.args, strict=False)):
        if differs(*pair) and other.node is not None:
            operand = matching.sides[1].operations[other.node].operands[at]
            kind = (matching.sides[1].operations[operand] if isinstance(operand, int) else operand).type
            return Difference(How.OPERAND, other.node, one.node, values=pair, kind=kind)
    for target in dict.fromkeys([*one.memory, *other.memory]):
        if (
            not old.heap.is_open(target)
            and not (target in one.memory and target in other.memory)
            and not _outlives(one, old, target)
        ):
            continue
        (generation, cells), (other_generation, others) = (
            sight.memory.get(target) or (None, {}) for sight in (one, other)
        )
        if None not in (generation, other_generation) and generation != other_generation:
            continue
        if (generation is None and target in one.unseen) or (
            other_generation is None and target in other.unseen
        ):
            continue
        for offset in sorted({*cells, *others}) if cells != others else ():
            written = cells.get(offset) or others[offset]
            place = Pointer(target, offset - written[2])
            first: Cell = old.heap.at_first(
                place, other_generation if generation is None else generation, written[1]
            )[offset]
            mine, theirs = cells.get(offset, first), others.get(offset, first)
            if differs(_comparable(old, mine), _comparable(new, theirs)):
                return Difference(
                    How.MEMORY,
                    other.node,
                    one.node,
                    values=(mine[0], theirs[0]),
                    place=place,
                    writers=(mine[3], theirs[3]),
                    kind=written[1] if mine[1] is theirs[1] else None,
                )
    return None


def _outlives(sight: Observation, trace: Trace, target: int) -> bool:
    """Whether a version that never touched the object has left it as it was, for all to see."""
    return sight is trace.sights[-1] and trace.ending is Ending.LEFT and trace.heap.is_callers(target)


def _comparable(trace: Trace, cell: Cell) -> Value:
    byte = trace.heap.byte(cell)
    if type(byte) is not tuple:
        return byte
    return byte[0] if type(byte[0]) is Pointer else byte[0] >> 8 * byte[1] & 0xFF


def _in_active_set(matching: Matching, old: Trace, new: Trace) -> Iterator[Difference]:
    """Where one invocation skips what it ran before, another that does run it has lost its company."""
    before, after = matching.sides
    counts = [Counter[int](), Counter[int]()]
    for count, side, trace in zip(counts, matching.sides, (old, new), strict=True):
        for node, runs in trace.together.items():
            count[side.kinds[node]] += runs
    for kind in dict.fromkeys([*counts[0], *counts[1]]):
        olds, news = before.by_kind.get(kind, []), after.by_kind.get(kind, [])
        if counts[0][kind] == counts[1][kind] or len(olds) != len(news):
            continue
        if counts[0][kind] < counts[1][kind] and before.operations[olds[0]].traits & Trait.WIDENS:
            continue
        for node in news:
            twins = matching.twins(1, node)
            if twins and all(old.together[twin] != new.together[node] for twin in twins):
                yield Difference(How.COMPANY, node, twins[0])
