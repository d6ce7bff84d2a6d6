"""What `solve` and `repair` share: how a fault bears on a block, and the words for an edit."""

from __future__ import annotations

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


def suspect_blocks(violations: list[Violation], given: list[int | None], homes: list[int]) -> set[int]:
    """Where the given order may have to yield: around a fault, and wherever one sends a node."""
    violations = [violation for violation in violations if violation.kind != "user"]
    if not violations:
        return set()
    faulty = {ref.number for violation in violations for ref in violation.witness if ref.kind == "node"}
    moved = (node for node, block in enumerate(homes) if given[node] != block)
    return {block for node in (*faulty, *moved) for block in (given[node], homes[node]) if block is not None}


def faults_layout(violation: Violation) -> bool:
    return violation.kind in ("before_dominator", "early_dead_use", "backward_edge", "broken_loop")
