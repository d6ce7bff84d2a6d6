"""Prints a function's blocks and instructions in a new order. Only numbers change, and debug records that lost their value."""

from __future__ import annotations

import re

from declsched.analysis.flow import Flow
from declsched.formats.llvm.functions import BLOCK_ADDRESS, Model
from declsched.formats.llvm.purity import is_debug
from declsched.formats.llvm.text import is_number, locals_in, respelled
from declsched.ir.model import ENTRY, Function
from declsched.support.text import Source


def rewrite(source: Source, model: Model, result: Function) -> tuple[str, dict[str, str]]:
    """The new body, and the new numbers of its unnamed values, which have to rise through the function."""
    assert result.schedule is not None
    blocks, items, text = model.text.blocks, model.items, source.text
    listed = [
        (blocks[block], [node for node in result.schedule.order[block] if node < len(items)])
        for block in result.schedule.layout
    ]
    unnamed = [
        name
        for block, nodes in listed
        for name in [block.name, *(items[node].result for node in nodes)]
        if name and is_number(name)
    ]
    first = min((int(name[1:]) for name in unnamed), default=0)
    numbers = {name: f"%{number}" for number, name in enumerate(unnamed, first)}
    lost, parts = _lost_values(model, result), []
    for block, nodes in listed:
        label = text[block.label.start : block.label.end]
        if block.name in numbers and block.label.code:
            at = block.label.code_start - block.label.start
            label = label[:at] + re.sub(r"\d+", numbers[block.name][1:], label[at:], count=1)
        parts.append(respelled(label, numbers))
        for node in nodes:
            # The block of a blockaddress may be another function's; the document sees to those.
            chunk = BLOCK_ADDRESS.sub(
                lambda found: f"{found[1]}\0{found[3][1:]}", text[items[node].start : items[node].end]
            )
            parts.append(
                respelled(chunk, numbers | lost[node] if node in lost else numbers).replace("\0", "%")
            )
    return "".join(parts), numbers


def _lost_values(model: Model, result: Function) -> dict[int, dict[str, str]]:
    """A record that now stands ahead of its value says that the variable is not available, as in LLVM's own sinking."""
    records = [node for node, item in enumerate(model.items) if is_debug(item)]
    if not records:
        return {}
    tree, lost = Flow(result).dominators, dict[int, dict[str, str]]()
    places = [
        {
            node: (block, at)
            for block, nodes in enumerate(each.schedule.order)
            for at, node in enumerate(nodes)
        }
        for each in (model.function, result)
        if each.schedule
    ]
    for record in records:
        for name in (name for name in locals_in(model.items[record].code) if name in model.values):
            pairs = ((place.get(model.values[name], (ENTRY, 0)), place[record]) for place in places)
            had, has = (
                value < user if value[0] == user[0] else tree.is_ancestor(value[0], user[0])
                for value, user in pairs
            )
            if had and not has:
                lost.setdefault(record, {})[name] = "undef"
    return lost
