"""Sums and products, taken apart so that their order does not count."""

from __future__ import annotations

from collections.abc import Callable, Hashable

from declsched.analysis.points_to import signed
from declsched.comparison.prover.term import Term
from declsched.comparison.prover.values import CONSTANT, OFFSET
from declsched.ir.semantics import Op

REGROUPED = frozenset({Op.ADD, Op.MUL, Op.AND, Op.OR, Op.XOR})
_MOST_OPERANDS = 12


def operands_of(term: Term, opens: Callable[[Term], bool]) -> list[Term]:
    """Of a tree of one operation."""
    pending, found = list(term.args), list[Term]()
    while pending:
        each = pending.pop()
        if each.op == term.op and len(pending) + len(found) < _MOST_OPERANDS and opens(each):
            pending += each.args
        else:
            found.append(each)
    return found


def offsets_of(address: Term) -> list[Term]:
    chain = [address]
    while chain[-1].args[0].op is OFFSET and len(chain) < 6:
        chain.append(chain[-1].args[0])
    return chain


def summands(chain: list[Term]) -> tuple[int, list[tuple[Hashable, Term]]]:
    pairs = [pair for each in chain for pair in zip(each.detail, each.args[1:], strict=True)]
    fixed = [(step, index) for step, index in pairs if index.op is CONSTANT and step.limit is None]
    distance = sum(step.stride * signed(index.detail, index.type.bits) for step, index in fixed)
    others = [pair for pair in pairs if pair not in fixed]
    return distance, sorted(others, key=lambda pair: (pair[0].stride, pair[1].core.number))


def is_not_negative(index: Term, depth: int = 4) -> bool:
    if index.op is CONSTANT:
        return not index.detail >> (index.type.bits - 1)
    if index.op is Op.ZEXT or (index.op is Op.LSHR and index.args[1].op is CONSTANT and index.args[1].detail):
        return True
    args = (is_not_negative(arg, depth - 1) for arg in index.args if depth)
    if index.op is Op.AND:
        return any(args)
    return (
        bool(depth)
        and (index.op is Op.SEXT or (index.op in (Op.ADD, Op.MUL, Op.SHL) and "nsw" in index.flags))
        and all(args)
    )
