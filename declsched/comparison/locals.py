"""Pairs the local objects of two versions. Any pairing of objects of one shape is sound, and a good one proves more."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable
from typing import NamedTuple

from declsched.analysis.points_to import Memory
from declsched.ir.semantics import Object, Op, Storage, Version
from declsched.support.matching import Key, pair_up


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
            found = pair_up(olds, news, _keys(*marks))
            paired |= found
            taken = set(found.values())
            olds, news = [old for old in olds if old not in taken], [new for new in news if new not in found]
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
            # An Object hashes by its name.
            shapes[variable._replace(name=str(variable.size))].append(variable)
    return shapes


def _keys(olds: dict[Object, _Marks], news: dict[Object, _Marks]) -> list[tuple[Key[Object], Key[Object]]]:
    def key(marks: dict[Object, _Marks], field: str) -> Key[Object]:
        return lambda variable: getattr(marks[variable], field)

    return [(key(olds, field), key(news, field)) for field in _Marks._fields]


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
