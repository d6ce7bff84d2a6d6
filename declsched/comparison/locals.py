"""Pairs the local objects of two versions. Any pairing of objects of one shape is sound, and a good one proves more."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable

from declsched.analysis.points_to import Memory
from declsched.ir.semantics import Object, Op, Storage, Version


def pair_locals(earlier: Memory, later: Memory, before: Version, after: Version) -> dict[Object, Object]:
    """From later to earlier. One without a partner gets a name that the earlier version lacks."""
    shapes: dict[Hashable, tuple[list[Object], list[Object]]] = defaultdict(lambda: ([], []))
    for side, memory in enumerate((earlier, later)):
        for each in memory.objects:
            if each.storage is Storage.LOCAL and each.size is not None:
                shapes[each[1:]][side].append(each)
    paired: dict[Object, Object] = {}
    marks: list[dict[Object, list[Hashable]]] = []
    for olds, news in shapes.values():
        if len(olds) != len(news):
            marks = marks or [_marks(earlier, before), _marks(later, after)]
            for level in range(4):
                waiting: dict[Hashable, list[Object]] = defaultdict(list)
                for each in reversed(olds):
                    waiting[marks[0][each][level]].append(each)
                waiting.pop(None, None)
                paired.update(
                    (each, found.pop()) for each in news if (found := waiting.get(marks[1][each][level]))
                )
                taken = set(paired.values())
                olds, news = (
                    [each for each in olds if each not in taken],
                    [each for each in news if each not in paired],
                )
        elif set(olds) == set(news) and _own_name(olds[0]):
            olds = news
        paired.update(zip(news, olds, strict=False))
        paired.update((each, each._replace(name=f"new {each.name}")) for each in news[len(olds) :])
    return paired


def _own_name(target: Object) -> str | None:
    return None if target.name[1:].isdecimal() else target.name


def _marks(memory: Memory, version: Version) -> dict[Object, list[Hashable]]:
    """What to know each by, the surest first."""
    uses: dict[Hashable, list[Hashable]] = defaultdict(list)
    for operation in version.semantics.operations:
        for operand in operation.operands if operation.op not in (Op.BEGIN, Op.END) else ():
            if (each := memory.operation(operand)).op is Op.ADDRESS:
                uses[each.detail].append((operation.op, operation.type))
    return {
        each: [
            _own_name(each),
            tuple(uses[each]),
            frozenset(uses[each]),
            each in memory.overlap.private if uses[each] else None,
        ]
        for each in memory.objects
    }
