"""The types of values. Equal types are one object, so comparing them costs nothing however deep they are."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from enum import StrEnum, auto
from itertools import accumulate
from typing import Any
from weakref import WeakValueDictionary


class Kind(StrEnum):
    INTEGER = auto()
    FLOAT = auto()
    POINTER = auto()
    VECTOR = auto()
    ARRAY = auto()
    STRUCT = auto()
    OPAQUE = auto()


@dataclass(frozen=True, eq=False, repr=False)
class Type:
    """Made by the functions below. An IR without addresses may leave the layout to them."""

    kind: Kind
    size: int  # the bytes that a load or a store touches
    bits: int = 0  # of a scalar
    parts: tuple[Type, ...] = ()  # a struct's members, or the one element type
    count: int = 0  # of parts in a value
    offsets: tuple[int, ...] = ()  # of a struct's members, or the one stride
    # A pointer's address space, or what tells a float or an opaque type from others of its size.
    name: Hashable = ""

    def part(self, index: int) -> Type:
        return self.parts[index if self.kind is Kind.STRUCT else 0]

    def offset(self, index: int) -> int:
        return self.offsets[index] if self.kind is Kind.STRUCT else index * self.offsets[0]

    @property
    def space(self) -> str:
        return self.name if isinstance(self.name, str) else ""

    @property
    def lane(self) -> Type:
        return self.parts[0] if self.kind is Kind.VECTOR else self

    def __repr__(self) -> str:
        return f"{self.kind}{self.bits or self.count or ''}"

    def __reduce__(self) -> tuple[Any, ...]:
        return _type, (self.kind, self.size, self.bits, self.parts, self.count, self.offsets, self.name)


_TYPES: WeakValueDictionary[Hashable, Type] = WeakValueDictionary()


def _type(*fields: Any) -> Type:
    return _TYPES.get(fields) or _TYPES.setdefault(fields, Type(*fields))


def integer(bits: int) -> Type:
    return _type(Kind.INTEGER, (bits + 7) // 8, bits, (), 0, (), "")


def floating(bits: int, name: str = "") -> Type:
    """Without a name, it is IEEE 754's binary format."""
    return _type(Kind.FLOAT, (bits + 7) // 8, bits, (), 0, (), name)


def pointer(space: str | int = "", bits: int = 64) -> Type:
    """Pointers into two named spaces never overlap. One whose space is a number, or has no name, may lead anywhere."""
    return _type(Kind.POINTER, (bits + 7) // 8, bits, (), 0, (), space)


def vector(element: Type, count: int) -> Type:
    return _type(Kind.VECTOR, element.size * count, 0, (element,), count, (element.size,), "")


def array(element: Type, count: int, stride: int | None = None) -> Type:
    stride = element.size if stride is None else stride
    return _type(Kind.ARRAY, stride * count, 0, (element,), count, (stride,), "")


def struct(members: Sequence[Type], offsets: Sequence[int] | None = None, size: int | None = None) -> Type:
    packed = [0, *accumulate(member.size for member in members)]
    starts = tuple(packed[:-1] if offsets is None else offsets)
    return _type(
        Kind.STRUCT, packed[-1] if size is None else size, 0, tuple(members), len(members), starts, ""
    )


def opaque(name: Hashable = "", size: int = 8) -> Type:
    """A handle, a token, or any value of an IR that has no types."""
    return _type(Kind.OPAQUE, size, 0, (), 0, (), name)


VOID = opaque("void", 0)
ANY = opaque()
BOOL = integer(1)
