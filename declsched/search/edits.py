"""What `solve` and `repair` share: how a fault bears on a schedule, and the words for an edit."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise

from declsched.checking import rulebook
from declsched.ir.model import Edit, Function, Ref, Violation


def move_edit(function: Function, node: int, source: int | None, target: int) -> Edit:
    name, block = function.spell_node(node), function.spell_block(target)
    message = (
        f"put {name} in {block}"
        if source is None
        else f"moved {name} from {function.spell_block(source)} to {block}"
    )
    return Edit("move", message, Ref("node", node))


def reorder_edit(function: Function, node: int, block: int) -> Edit:
    return Edit(
        "reorder",
        f"moved {function.spell_node(node)} within {function.spell_block(block)}",
        Ref("node", node),
    )


def copy_edit(function: Function, origin: int, block: int, subject: Ref | None) -> Edit:
    return Edit(
        "copy", f"put a copy of {function.spell_node(origin)} in {function.spell_block(block)}", subject
    )


def nodes_named(violations: list[Violation]) -> set[int]:
    return {ref.number for violation in violations for ref in violation.witness if ref.kind == "node"}


def suspect_blocks(violations: list[Violation], given: list[int | None], homes: Sequence[int]) -> set[int]:
    """The blocks whose given order may change: the old and the new block of each node that a fault names or moves."""
    violations = [violation for violation in violations if violation.kind != "user"]
    moved = (node for node, block in enumerate(given) if violations and homes[node] != block)
    suspects = [*nodes_named(violations), *moved]
    return {block for node in suspects for block in (given[node], homes[node]) if block is not None}


def blames_layout(function: Function, violations: list[Violation]) -> bool:
    """Whether the order of the blocks may be to blame: a broken rule is of a kind that reads it."""
    return bool(
        violations
        and rulebook.reading(function.dialect, {violation.kind for violation in violations}, "laid_out/2")
    )


def edits_between(function: Function, result: Function, displaced: set[int]) -> list[Edit]:
    """`result` has the function's nodes under their numbers, and then copies of them. `displaced` moved within a block."""
    if function.schedule is None or result.schedule is None:
        return []
    given, edits = function.schedule.homes(len(function.nodes)), list[Edit]()
    for block, nodes in enumerate(result.schedule.order):
        for node in nodes:
            if node >= len(given):
                origin = result.nodes[node].origin or 0
                edits.append(copy_edit(function, origin, block, Ref("node", origin)))
            elif given[node] != block:
                edits.append(move_edit(function, node, given[node], block))
            elif node in displaced:
                edits.append(reorder_edit(function, node, block))
    if new_neighbours := len(set(pairwise(function.schedule.layout)) - set(pairwise(result.schedule.layout))):
        edits.append(
            Edit("reorder-blocks", f"laid out the blocks anew; {new_neighbours} have a new neighbour")
        )
    return edits
