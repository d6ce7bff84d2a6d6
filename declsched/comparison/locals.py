"""Pairs the local objects of two versions. Any pairing of objects of one shape is sound, and a good one proves more."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable
from typing import NamedTuple

from declsched.analysis.points_to import Memory
from declsched.ir.semantics import Object, Op, Storage, Version


class _Marks(NamedTuple):
    """What to know an object by, the surest first. None tells nothing."""

    name: str | None
    uses: tuple[Hashable, ...]
    kinds_of_use: frozenset[Hashable]
    is_private: bool | None


def pair_locals(source: Memory, target: Memory, before: Version, after: Version) -> dict[Object, Object]:
    """From the target's to the source's. One without a partner gets a name that the source lacks."""
    old_shapes, paired = _by_shape(source), dict[Object, Object]()
    marks = None
    for shape, news in _by_shape(target).items():
        olds = old_shapes[shape]
        if len(olds) != len(news):
            marks = marks or (_marks(source, before), _marks(target, after))
            olds, news = _pair_by_marks(olds, news, *marks, paired)
        elif set(olds) == set(news) and _own_name(olds[0]):
            olds = news
        paired.update(zip(news, olds, strict=False))
        for new in news[len(olds) :]:
            paired[new] = new._replace(name=f"new {new.name}")
    return paired


def _by_shape(memory: Memory) -> dict[Object, list[Object]]:
    shapes: dict[Object, list[Object]] = defaultdict(list)
    for variable in memory.objects:
        if variable.storage is Storage.LOCAL and variable.size is not None:
            shapes[variable._replace(name=str(variable.size))].append(
                variable
            )  # an Object hashes by its name
    return shapes


def _pair_by_marks(
    olds: list[Object],
    news: list[Object],
    old_marks: dict[Object, _Marks],
    new_marks: dict[Object, _Marks],
    paired: dict[Object, Object],
) -> tuple[list[Object], list[Object]]:
    """Adds to `paired`, and gives the objects that are left."""
    for mark in _Marks._fields:
        waiting: dict[Hashable, list[Object]] = defaultdict(list)
        for old in reversed(olds):
            waiting[getattr(old_marks[old], mark)].append(old)
        waiting.pop(None, None)
        for new in news:
            if alike := waiting.get(getattr(new_marks[new], mark)):
                paired[new] = alike.pop()
        taken = set(paired.values())
        olds, news = [old for old in olds if old not in taken], [new for new in news if new not in paired]
    return olds, news


def _own_name(variable: Object) -> str | None:
    """None if it only has a number."""
    return None if variable.name[1:].isdecimal() else variable.name


def _marks(memory: Memory, version: Version) -> dict[Object, _Marks]:
    uses: dict[Object, list[Hashable]] = defaultdict(list)
    for operation in version.semantics.operations:
        if operation.op in (Op.BEGIN, Op.END):
            continue
        for operand in map(memory.operation, operation.operands):
            if operand.op is Op.ADDRESS:
                uses[operand.detail].append((operation.op, operation.type))
    marks = {}
    for variable in memory.objects:
        used = uses[variable]
        is_private = variable in memory.overlap.private if used else None
        marks[variable] = _Marks(_own_name(variable), tuple(used), frozenset(used), is_private)
    return marks
