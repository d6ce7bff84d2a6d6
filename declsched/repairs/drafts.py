"""Nodes that are yet to be made, and the simplification of the phis among them."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

from declsched.analysis.dominators import Tree


class Constant(NamedTuple):
    op: str


# A node of the function, a constant as the input spells it, a new constant, a draft, or None for "any value".
Value: TypeAlias = "int | str | Constant | Draft | None"


@dataclass(slots=True, eq=False)
class Draft:
    block: int
    origin: int | None  # the node that it copies, or for a phi the value that it carries
    type: Hashable = None
    incoming: dict[int, Value] | None = None  # for a phi
    inputs: list[Value] = field(default_factory=list)
    node: int | None = None  # for a phi that exists already
    is_replaced: bool = False
    replacement: Value = None


def resolved(value: Value) -> Value:
    while isinstance(value, Draft) and value.is_replaced:
        value = value.replacement
    return value


def simplify(phis: Iterable[Draft], tree: Tree, home: Callable[[int], int]) -> None:
    """Replaces each phi that has one value by that value, and lets values that never come along the same
    edge share a phi, as they would a register."""
    by_block: dict[int, list[Draft]] = {}
    for phi in sorted(phis, key=lambda each: (tree.first[each.block], each.node is None)):
        by_block.setdefault(phi.block, []).append(phi)
    for step in (_drop_trivial, _share):
        is_changed = True
        while is_changed:
            is_changed = False
            for block, members in by_block.items():
                for phi in members:
                    assert phi.incoming is not None
                    phi.incoming = {pred: resolved(value) for pred, value in phi.incoming.items()}
                _drop_trivial(members, tree, home)
                if step is _share:
                    _share([phi for phi in members if not phi.is_replaced])
                by_block[block] = [phi for phi in members if not phi.is_replaced]
                is_changed |= len(by_block[block]) < len(members)


def _drop_trivial(phis: list[Draft], tree: Tree, home: Callable[[int], int]) -> None:
    for phi in phis:
        assert phi.incoming is not None
        values = {resolved(value) for value in phi.incoming.values()} - {None, phi}
        if len(values) > 1:
            continue
        value = next(iter(values), None)
        block = value.block if isinstance(value, Draft) else home(value) if isinstance(value, int) else None
        if block is None or (block != phi.block and tree.is_ancestor(block, phi.block)):
            phi.is_replaced, phi.replacement = True, value


def _share(phis: list[Draft]) -> None:
    hosts: dict[Hashable, list[Draft]] = {}
    for phi in phis:
        alike = hosts.setdefault(phi.type, [])
        host = next((each for each in alike if _fits(phi, each)), None) if phi.node is None else None
        if host is None:
            alike.append(phi)
            continue
        assert phi.incoming is not None and host.incoming is not None
        host.incoming.update((pred, value) for pred, value in phi.incoming.items() if value is not None)
        phi.is_replaced, phi.replacement = True, host


def _fits(phi: Draft, host: Draft) -> bool:
    assert phi.incoming is not None and host.incoming is not None
    return all(value is None or host.incoming[pred] in (None, value) for pred, value in phi.incoming.items())
