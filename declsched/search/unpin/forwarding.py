"""Lets a value sink past a phi that has no other input, such as those that LLVM puts at the exits of loops."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace

from declsched.analysis.flow import Flow
from declsched.ir.editor import with_uses
from declsched.ir.model import ENTRY, Dialect, Function, Node, Ref


def forwarding_phis(function: Function, flow: Flow, freeable: Collection[int]) -> dict[int, int]:
    """Each with the value that it passes on, where that may move. Only LLVM's writer can leave a phi out."""
    if Dialect.LLVM not in function.dialect or len(flow.rpo) < len(function.blocks):
        return {}
    assert function.schedule is not None
    found: dict[int, int] = {}
    for phi in (node for block in flow.rpo for node in function.schedule.order[block]):
        match function.nodes[phi].incoming:
            case ((_, int(value)),) if (
                value in found or value in freeable or function.nodes[value].pin is None
            ):
                found[phi] = found.get(value, value)
    return found


def bypassed(function: Function, phis: dict[int, int]) -> Function:
    """The phis stay, with no input and no user."""
    if not phis:
        return function
    nodes = [with_uses(node, ENTRY, lambda value, _: phis.get(value, value)) for node in function.nodes]
    for phi in phis:
        nodes[phi].incoming = tuple((pred, "poison") for pred, _ in nodes[phi].incoming)
    return replace(function, nodes=nodes)


def restored(result: Function, given: Function, phis: dict[int, int]) -> Function:
    """A phi whose value still comes its way serves its users again. The fact `bypassed` lists the others."""
    tree, homes = Flow(result).dominators, result.homes()
    sunk = {
        value
        for phi, value in phis.items()
        if not tree.is_ancestor(homes[value], given.nodes[phi].incoming[0][0])
    }

    def taken(old: int | str | None, new: int, block: int) -> int:
        serves = isinstance(old, int) and phis.get(old) == new and new not in sunk
        return old if isinstance(old, int) and serves and tree.is_ancestor(homes[old], block) else new

    def user(index: int) -> Node:
        node, old = result.nodes[index], given.nodes[index]
        if index in phis:
            return node if phis[index] in sunk else old
        inputs = (taken(*pair, homes[index]) for pair in zip(old.inputs, node.inputs, strict=True))
        values = dict(old.incoming)
        incoming = (
            (pred, taken(values.get(pred), value, pred) if isinstance(value, int) else value)
            for pred, value in node.incoming
        )
        return replace(node, inputs=tuple(inputs), incoming=tuple(incoming))

    nodes = [*map(user, range(len(given.nodes))), *result.nodes[len(given.nodes) :]]
    gone = [(Ref("node", phi), Ref("node", value)) for phi, value in phis.items() if value in sunk]
    return replace(result, nodes=nodes, facts={**result.facts, "bypassed": list(gone)})
