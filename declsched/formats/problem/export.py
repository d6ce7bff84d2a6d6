"""Turns any function into the records of the problem format: the dicts that are written as JSON or as .sched text."""

from __future__ import annotations

from dataclasses import replace

from declsched.formats.problem.records import MEANING, Record
from declsched.ir.model import ENTRY, Details, Dialect, Function, Node, Number, Role
from declsched.support.text import unique_names


def plain_number(number: Number) -> int | float:
    return int(number) if number.denominator == 1 else float(number)


def record_of(function: Function) -> Record:
    """Blocks stand in their layout. Debug markers are left out, and merge instructions become keys."""
    incoming = (value for node in function.nodes for _, value in node.incoming)
    constants = sorted({value for value in incoming if isinstance(value, str)})
    names = unique_names([*(node.name for node in function.nodes), *constants])
    ids: dict[int | str, str] = dict(zip([*range(len(function.nodes)), *constants], names, strict=True))
    blocks = unique_names(block.name for block in function.blocks)
    kept = [node.role not in (Role.MARKER, Role.MERGE) for node in function.nodes]
    nodes = [{"id": ids[name], "op": "constant", "pin": blocks[ENTRY], "cost": 0} for name in constants]
    for index, node in enumerate(function.nodes):
        if kept[index]:
            nodes.append(_node(index, _as_copy(function, node), ids, blocks))
    records = _blocks(function, blocks)
    if function.schedule is not None:
        for record, members in zip(records, function.schedule.order, strict=True):
            record["nodes"] = [ids[node] for node in members if kept[node]]
        records[ENTRY]["nodes"][:0] = [ids[name] for name in constants]
        records = [records[block] for block in function.schedule.layout]
    top_level: Record = {"name": function.name}
    if Dialect.STRUCTURED in function.dialect:
        top_level["structured"] = True
    top_level.update(blocks=records, nodes=nodes)
    if function.regions:
        top_level["regions"] = [
            {"entry": blocks[entry], "exit": blocks[exit]} for entry, exit in function.regions
        ]
    return top_level


def _blocks(function: Function, names: list[str]) -> list[Record]:
    records = [_block(function, index, names) for index in range(len(names))]
    for merge in function.merges:
        records[merge.header]["merge"] = names[merge.block]
        if merge.continue_target is not None:
            records[merge.header]["continue"] = names[merge.continue_target]
    return records


def _block(function: Function, index: int, names: list[str]) -> Record:
    block = function.blocks[index]
    record: Record = {"id": names[index]}
    if block.succs:
        record["succs"] = [names[succ] for succ in block.succs]
    if block.switch and len(block.succs) <= 2:
        record["switch"] = True
    if block.weights:
        record["weights"] = list(map(plain_number, block.weights))
    if block.freq is not None:
        record["freq"] = plain_number(block.freq)
    return record


def _as_copy(function: Function, node: Node) -> Node:
    """A parameter or a constant is known by its name, so a copy has to say whose it is."""
    if node.origin is None or node.role is not Role.ORDINARY:
        return node
    root = function.nodes[node.origin]
    while root.origin is not None:
        root = function.nodes[root.origin]
    name = (root.details and root.details.copy_of) or root.name
    return replace(node, details=(node.details or Details())._replace(copy_of=name))


def _node(index: int, node: Node, ids: dict[int | str, str], blocks: list[str]) -> Record:
    record: Record = {"id": ids[index]}
    if node.op:
        record["op"] = node.op
    if node.inputs:
        record["inputs"] = [ids[value] for value in node.inputs]
    if node.role is Role.PHI:
        record["phi"] = {blocks[pred]: ids[value] for pred, value in node.incoming}
    if node.after:
        record["after"] = [ids[earlier] for earlier in node.after]
    if node.pin is not None:
        record["pin"] = blocks[node.pin]
    if node.below is not None:
        record["below"] = blocks[node.below]
    if node.effects:
        record["effects"] = sorted(map(str, node.effects))
    if node.details and any(node.details):
        stated = node.details._asdict().items()
        record[MEANING] = {
            key: list(value) if isinstance(value, tuple) else value for key, value in stated if value
        }
    if node.cost != 1:
        record["cost"] = plain_number(node.cost)
    if node.role is Role.TERMINATOR:
        record["terminator"] = True
    return record
