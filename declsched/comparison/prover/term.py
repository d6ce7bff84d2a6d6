"""A term, and what can be read off its shape."""

from __future__ import annotations

from typing import Any

from declsched.analysis.alias import Roots
from declsched.ir.semantics import Op
from declsched.ir.types import BOOL, Type

_MOST_PARTS = 24


class Term:
    __slots__ = ("args", "birth", "core", "detail", "flags", "number", "op", "roots", "type")
    op: str
    type: Type
    args: tuple[Term, ...]
    detail: Any
    flags: Any  # promises, or the Access of a load or a store
    core: Term
    number: int
    birth: int  # the latest event that it depends on
    roots: Roots  # of a pointer

    def __repr__(self) -> str:
        return f"{self.op}#{self.number}"


def reassembled(kind: Type, args: tuple[Term, ...], path: tuple[int, ...]) -> Term | None:
    """The composite whose parts are all put back where they came from."""
    source = args[1].args[0] if args[1].op is Op.EXTRACT else None
    seen: set[tuple[int, ...]] = set()
    while source is not None and source.type is kind and len(seen) < _MOST_PARTS:
        whole, part = args
        if (
            part.op is not Op.EXTRACT
            or (part.args[0], part.detail) != (source, path)
            or len(path) != 1
            or path in seen
            or part.flags
        ):
            break
        seen.add(path)
        if whole is source or len(seen) == kind.count:
            return source
        if whole.op is not Op.INSERT or whole.flags:
            break
        args, path = whole.args, whole.detail
    return None


def is_negation(term: Term) -> bool:
    return term.op is Op.XOR and term.type is BOOL and term.args[1].op is Op.CONSTANT and not term.flags
