"""A term, and what can be read off its shape."""

from __future__ import annotations

from typing import Any

from declsched.analysis.alias import Roots
from declsched.comparison.prover.budget import DEEPEST_SIGN, LONGEST_INSERT_CHAIN
from declsched.ir import types as types
from declsched.ir.semantics import Op
from declsched.ir.types import BOOL, Type

# Kinds of term that are no operation. A comment gives the operands, then the detail.
GATE = "gate"  # two values; the condition under which it is the first
SYMBOL = "symbol"  # an input, the result of an event, or a phi of a loop
PROMISE = "promise"  # a value, which is poison where it breaks the term's flags
ACTIVE_SET = "active set"  # none; the invocations that run an operation together
CHANGED = "changed"  # memory; the event that wrote to it

CONSTANT, POISON, UNDEFINED, SELECT, OFFSET = Op.CONSTANT, Op.POISON, Op.UNDEFINED, Op.SELECT, Op.OFFSET
FREEZE = Op.FREEZE  # a value, and a symbol that tells it from other freezes
LOAD = Op.LOAD  # memory, address
STORE = Op.STORE  # memory, address, value

MEMORY = types.opaque("memory", 0)
WAY = types.integer(32)  # the type of a choice, such as that of a successor


class Term:
    __slots__ = ("args", "birth", "core", "detail", "flags", "has_undef", "number", "op", "roots", "type")
    op: str
    type: Type
    args: tuple[Term, ...]
    detail: Any
    flags: Any  # poison flags, or the Access of a load or a store
    core: Term
    number: int  # in the order of their making
    birth: int  # the latest event that it depends on
    roots: Roots  # of a pointer
    has_undef: bool  # a literal undef stands in it, outside any freeze

    def __repr__(self) -> str:
        return f"{self.op}#{self.number}"


def rank(term: Term) -> tuple[bool, int]:
    """The order of operands that commute."""
    return term.op is CONSTANT, term.core.number


def is_negation(term: Term) -> bool:
    return term.op is Op.XOR and term.type is BOOL and term.args[1].op is CONSTANT and not term.flags


def is_convergent(term: Term) -> bool:
    return bool(term.args) and term.args[-1].op is ACTIVE_SET


def is_like(one: Term, other: Term) -> bool:
    """A cheap guess at whether one term could refine the other."""
    return one.op == other.op or not {one.op, other.op}.isdisjoint((GATE, SELECT, PROMISE, FREEZE))


def is_short_shift(amount: Term) -> bool:
    return amount.op is CONSTANT and amount.detail < amount.type.bits


def is_not_negative(index: Term, depth: int = DEEPEST_SIGN) -> bool:
    """Lemma: where such an integer is no poison, its sign bit is clear."""
    op, args = index.op, index.args
    if op is CONSTANT:
        return not index.detail >> (index.type.bits - 1)
    if op is Op.ZEXT:
        return True
    if op is Op.LSHR:
        return args[1].op is CONSTANT and args[1].detail > 0
    if not depth:  # shortcut
        return False
    if op is Op.AND:
        return any(is_not_negative(arg, depth - 1) for arg in args)
    if op is Op.SEXT or (op in (Op.ADD, Op.MUL, Op.SHL) and "nsw" in index.flags):
        return all(is_not_negative(arg, depth - 1) for arg in args)
    return False


def reassembled(kind: Type, args: tuple[Term, ...], path: tuple[int, ...]) -> Term | None:
    """Lemma: a chain of inserts that puts each part of a composite back where it came from gives that composite."""
    if args[1].op is not Op.EXTRACT:
        return None
    original, seen = args[1].args[0], set[tuple[int, ...]]()
    if original.has_undef:  # each part would be picked anew
        return None
    for _ in range(LONGEST_INSERT_CHAIN):
        whole, part = args
        if part.op is not Op.EXTRACT or part.args[0] is not original or part.detail != path:
            return None
        if part.flags or (whole.flags and whole is not original):  # such as leave to lose precision
            return None
        if original.type is not kind or len(path) != 1:
            return None
        seen.add(path)
        if whole is original or len(seen) == kind.count:
            return original
        if whole.op is not Op.INSERT:
            return None
        args, path = whole.args, whole.detail
    return None
