"""The attributes of a function's result that its body bears out.

For `noundef` and the attributes that make poison, the prover has to show that the function with the claim at each `ret`
refines the function without it. For `noalias`, each returned pointer is followed back to null or to a fresh allocation.
"""

from __future__ import annotations

from dataclasses import replace

from declsched.comparison.graph import Graph, Unrelated
from declsched.formats.llvm.attributes import POISON_ATTRIBUTES
from declsched.formats.llvm.inference.pointers import CARRIERS, Captured, PointerUses
from declsched.formats.llvm.semantics.claims import of_operands, of_value
from declsched.formats.llvm.tokens import Attribute
from declsched.ir.semantics import Claims, Op, Operand, Trait, Version
from declsched.ir.types import Kind
from declsched.support.graphs import reachable


def holds_of_result(version: Version, pointers: PointerUses, attribute: Attribute) -> bool:
    if attribute.name == "noalias":
        return _is_fresh(version, pointers)
    if attribute.name != "noundef" and attribute.name not in POISON_ATTRIBUTES:
        return False
    from declsched.comparison.prover.proof import prove  # `verify` and `solve` never get here

    claims = of_operands([of_value([attribute])])
    try:
        prove(Graph(_with_returns(version, claims, is_claimed=False)), Graph(_with_returns(version, claims)))
    except (Unrelated, RecursionError):
        return False
    return True


def _with_returns(version: Version, claims: Claims, is_claimed: bool = True) -> Version:
    """The function with those claims at each `ret`, or without them. No other claim of the result may vouch for them.

    But the poison flags stay beside `noundef`, which turns a broken one into undefined behaviour.
    """
    noundef = of_operands([of_value([Attribute("noundef")])])
    operations = []
    for operation in version.semantics.operations:
        if operation.op is Op.RETURN:
            flags = frozenset(
                claim for claim in operation.ub_attributes if claims == noundef and _is_flag(claim)
            )
            operation = operation._replace(ub_attributes=flags | claims if is_claimed else flags)
        operations.append(operation)
    return Version(version.function, replace(version.semantics, operations=operations))


def _is_flag(claim: object) -> bool:
    """Whether a claim on an operand, ("operand", position, attribute), is one that makes poison."""
    assert isinstance(claim, tuple)
    *_, inner = claim
    return (inner[0] if isinstance(inner, tuple) else inner) in POISON_ATTRIBUTES


def _is_fresh(version: Version, pointers: PointerUses) -> bool:
    """Whether the result is null, or lies in an object that a callee has just allocated."""
    memory = pointers.memory

    def bases(operand: Operand) -> list[Operand]:
        operation = memory.operation(operand)
        operands = operation.operands if operation.op in CARRIERS else ()
        return [base for base in operands if memory.operation(base).type.kind is Kind.POINTER]

    returns = [operation for operation in version.semantics.operations if operation.op is Op.RETURN]
    returned = [operand for operation in returns for operand in operation.operands]
    return all(
        _is_fresh_base(operand, pointers, version.semantics.may_access_null)
        for operand in reachable(bases, returned)
    )


def _is_fresh_base(operand: Operand, pointers: PointerUses, may_access_null: bool) -> bool:
    """Lemma: the caller can reach a new object only through the result, if nothing else has captured it."""
    operation = pointers.memory.operation(operand)
    if operation.op in CARRIERS:
        return True
    if operation.op is Op.CONSTANT:
        return not may_access_null and not operation.type.name
    if not isinstance(operand, int) or not operation.traits & Trait.ALLOCATES:
        return False
    return pointers.use_of(operand).captured in Captured.ADDRESS
