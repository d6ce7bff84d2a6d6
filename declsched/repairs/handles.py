"""Brings each handle into the blocks that use it. The rule leaves no choice, so no solver is asked."""

from __future__ import annotations

from declsched.ir.editor import Editor
from declsched.ir.model import Effect, Function, Ref, Role, Violation
from declsched.repairs.faults import blocks_named, nodes_named
from declsched.search.edits import move_edit
from declsched.support.graphs import reverse


def parted_handles(function: Function, faults: list[Violation]) -> list[tuple[int, int]]:
    """Each user that a fault names with a handle of its own from another block."""
    nodes, pairs = function.nodes, (nodes_named(fault) for fault in faults if len(blocks_named(fault)) > 1)
    found = ((pair[0], pair[1]) for pair in pairs if len(pair) == 2)
    return list(
        dict.fromkeys(
            (user, value) for user, value in found if nodes[value].local and value in nodes[user].inputs
        )
    )


def localise_handles(editor: Editor, parted: list[tuple[int, int]]) -> None:
    """`parted` pairs a user with a handle. A handle that follows its user takes its own handles along."""
    function, nodes, homes = editor.function, editor.function.nodes, editor.homes
    users = dict(enumerate(map(set, reverse([node.inputs for node in nodes])))) if parted else {}
    copies: dict[tuple[int, int], int] = {}
    pending = parted[::-1]
    while pending:
        user, handle = pending.pop()
        block = homes[user]
        # Memory that can be written might hold another handle by now.
        if (
            homes[handle] == block
            or handle not in nodes[user].inputs
            or Effect.READS in nodes[handle].effects
        ):
            continue
        name, there = function.spell_node(handle), function.spell_block(block)
        if (handle, block) in copies:
            local = copies[handle, block]
        elif all(homes[other] == block and nodes[other].role is not Role.PHI for other in users[handle]):
            editor.edits.append(move_edit(function, handle, homes[handle], block))
            editor.move(handle, block)
            local = handle
        else:
            local = copies[handle, block] = editor.add_copy(handle, block)
            editor.note(
                "duplicate", f"duplicated the handle {name} for its use in {there}", Ref("node", handle)
            )
            for value in nodes[local].inputs:
                users[value].add(local)
        if local != handle:
            users[handle].discard(user)
            editor.replace_uses(user, handle, local, block)
        pending += [(local, value) for value in nodes[local].inputs if nodes[value].local]
