"""Gives a pure value to each of its users, where no one block can serve them all."""

from __future__ import annotations

from collections import defaultdict

from declsched.ir.editor import Editor
from declsched.ir.model import Function, Node, Ref, Role, Violation
from declsched.repairs.faults import nodes_named
from declsched.search.edits import move_edit
from declsched.search.order import in_dependency_order


def spread(editor: Editor, faults: list[Violation]) -> None:
    """Each free value that a fault names goes to the blocks of its users. So do the free values that use
    it, which would otherwise hold it back. The first block gets the value itself, and the others a copy."""
    function, homes = editor.function, editor.homes
    users: dict[int, list[int]] = defaultdict(list)
    for index, node in enumerate(function.nodes):
        for value in dict.fromkeys(node.operands):
            users[value].append(index)
    tied = {earlier for node in function.nodes for earlier in node.after}
    named = {node for fault in faults for node in nodes_named(fault)}
    for value in _users_first(function, sorted(named), users, tied):
        wanted: dict[int, list[int]] = defaultdict(list)
        for user in users[value]:
            for block in _blocks_of_use(function.nodes[user], value, homes[user]):
                wanted[block].append(user)
        blocks = sorted(wanted, key=lambda block: (block != homes[value], block))
        if blocks and blocks[0] != homes[value]:
            editor.edits.append(move_edit(function, value, homes[value], blocks[0]))
            editor.move(value, blocks[0])
        for block in blocks[1:]:
            copy = editor.add_copy(value, block)
            message = f"duplicated {function.spell_node(value)} for its use in {function.spell_block(block)}"
            editor.note("duplicate", message, Ref("node", value))
            for operand in function.nodes[copy].inputs:
                users[operand].append(copy)
            for user in wanted[block]:
                editor.replace_uses(user, value, copy, block)


def _is_free(node: Node) -> bool:
    return node.pin is None and not node.effects and not node.is_single and node.role is Role.ORDINARY


def _users_first(
    function: Function, named: list[int], users: dict[int, list[int]], tied: set[int]
) -> list[int]:
    free = {index for index, node in enumerate(function.nodes) if _is_free(node)} - tied
    onward = {value: [user for user in users[value] if user in free] for value in free}
    return in_dependency_order(free.intersection(named), onward)


def _blocks_of_use(user: Node, value: int, home: int) -> list[int]:
    return [pred for pred, operand in user.incoming if operand == value] or [home]
