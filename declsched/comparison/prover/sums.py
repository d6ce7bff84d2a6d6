"""Sums, products and addresses, taken apart so that their order does not count.

A tree of one associative operation is flattened to its operands. A chain of offsets becomes a base, a constant distance
and sorted indices, so that two chains can be compared. For alias analysis an address becomes linear, as in LLVM's
BasicAA: constants that are added to an index or multiply it move into the offset and the stride, if no step can wrap.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator
from typing import NamedTuple

from declsched.analysis.points_to import signed
from declsched.comparison.prover.budget import (
    DEEPEST_INDEX,
    LONGEST_ADDRESS,
    LONGEST_OFFSET_CHAIN,
    MOST_REGROUPED_OPERANDS,
)
from declsched.comparison.prover.term import CONSTANT, OFFSET, PROMISE, Term, is_not_negative
from declsched.ir.semantics import Op, Step

REGROUPED = frozenset({Op.ADD, Op.MUL, Op.AND, Op.OR, Op.XOR})
_SCALED = frozenset({Op.ADD, Op.SUB, Op.OR, Op.MUL, Op.SHL})


def operands_of(term: Term, opens: Callable[[Term], bool]) -> list[Term]:
    """Of a tree of one operation."""
    pending, found = list(term.args), list[Term]()
    while pending:
        operand = pending.pop()
        if operand.op == term.op and len(pending) + len(found) < MOST_REGROUPED_OPERANDS and opens(operand):
            pending += operand.args
        else:
            found.append(operand)
    return found


def indices_of(offset: Term) -> Iterator[tuple[Term, Step]]:
    _, *indices = offset.args
    return zip(indices, offset.detail, strict=True)


class OffsetSum(NamedTuple):
    """A chain of offsets, as a base, a constant distance, and indices in a fixed order."""

    chain: list[Term]
    distance: int
    steps: list[Step]
    operands: list[Term]  # the base, then an index for each step

    @property
    def leads_forward(self) -> bool:
        return all(map(_leads_forward, self.chain))


def offset_sums(one: Term, other: Term) -> tuple[OffsetSum, OffsetSum]:
    """Each down to the nearest base that the two share, if there is one."""
    ones, others = _chain(one), _chain(other)
    for length, mine in enumerate(ones, 1):
        for other_length, theirs in enumerate(others, 1):
            if mine.args[0].core is theirs.args[0].core:
                return _sum(ones[:length]), _sum(others[:other_length])
    return _sum(ones), _sum(others)


def _chain(address: Term) -> list[Term]:
    chain = [address]
    while chain[-1].args[0].op is OFFSET and len(chain) < LONGEST_OFFSET_CHAIN:
        chain.append(chain[-1].args[0])
    return chain


def _sum(chain: list[Term]) -> OffsetSum:
    distance, varying = 0, list[tuple[Term, Step]]()
    for offset in chain:
        for index, step in indices_of(offset):
            if index.op is CONSTANT and step.limit is None:
                distance += step.stride * signed(index.detail, index.type.bits)
            else:
                varying.append((index, step))
    varying.sort(key=lambda pair: (pair[1].stride, pair[0].core.number))
    base = chain[-1].args[0]
    return OffsetSum(chain, distance, [step for _, step in varying], [base, *(index for index, _ in varying)])


def _leads_forward(offset: Term) -> bool:
    return all(is_not_negative(index) and step.stride >= 0 for index, step in indices_of(offset))


class LinearAddress(NamedTuple):
    """`base + offset + sum(index * stride)`, in the terms of a Location."""

    base: Term
    offset: int
    indices: frozenset[tuple[Hashable, Step]]
    least_offset: int | None
    may_leave_object: bool = False


def linear_address(address: Term) -> LinearAddress:
    """The address is no poison, since it is accessed, so the flags in it are kept."""
    whole, offset, indices, bits = address, 0, dict[Hashable, Step](), address.type.bits
    chain: list[Term] = []
    for _ in range(LONGEST_ADDRESS):
        if address.op is OFFSET:
            chain.append(address)
        elif address.op is not PROMISE:
            break
        address = address.args[0]
    constant_part = 0
    for link in chain:
        for index, step in indices_of(link):
            if index.op is CONSTANT:
                constant_part += signed(index.detail, index.type.bits) * step.stride
                continue
            key, factor, addend = _linear_index(index, bits) if step.limit is None else (index.core, 1, 0)
            offset += addend * step.stride
            stride = step.stride * factor
            indices[key] = Step(indices[key].stride + stride) if key in indices else Step(stride, step.limit)
    least = constant_part if indices and all(map(_never_steps_back, chain)) else None
    offset = signed((offset + constant_part) % (1 << bits), bits)
    if abs(offset) >= 1 << (bits - 2):  # the distance to another offset could wrap around
        return LinearAddress(whole.core, 0, frozenset(), None)
    may_leave = least is not None and any("inbounds" not in link.flags for link in chain)
    return LinearAddress(address.core, offset, frozenset(indices.items()), least, may_leave)


def _never_steps_back(offset: Term) -> bool:
    """Lemma: where such an offset is no poison, none of its indices lowers the address, not even by wrapping."""
    if "nuw" in offset.flags:
        return True
    return not offset.flags.isdisjoint(("inbounds", "nusw")) and _leads_forward(offset)


def _linear_index(index: Term, bits: int) -> tuple[Hashable, int, int]:
    """As `value * factor + addend`. A narrow index is sign-extended, so only what cannot wrap is looked through."""
    factor, addend, is_unsigned = 1, 0, False
    for _ in range(DEEPEST_INDEX):
        op = index.op
        if op is Op.ZEXT:
            is_unsigned = is_unsigned or "nneg" not in index.flags
        elif op in _SCALED and index.args[1].op is CONSTANT and _cannot_wrap(index, bits, is_unsigned):
            amount = index.args[1].detail if is_unsigned else signed(index.args[1].detail, index.type.bits)
            if op is Op.MUL:
                factor *= amount
            elif op is Op.SHL:
                factor <<= amount
            else:
                addend += factor * (-amount if op is Op.SUB else amount)
        elif op is not Op.SEXT or is_unsigned:
            break
        index = index.args[0]
    return (index.core, "unsigned") if is_unsigned else index.core, factor, addend


def _cannot_wrap(index: Term, bits: int, is_unsigned: bool) -> bool:
    """Lemma: extending the result of such an operation to `bits` is the same as extending its operands first."""
    if index.op is Op.OR:
        return "disjoint" in index.flags
    if index.op is Op.SHL and index.args[1].detail >= index.type.bits - 1:
        return False
    return index.type.bits >= bits or ("nuw" if is_unsigned else "nsw") in index.flags
