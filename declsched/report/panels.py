"""What a picture shows: one version of a function, with what is wrong in it and what moved."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import StrEnum
from itertools import pairwise

from declsched.ir.model import Function, Outcome, Ref, Role, Violation
from declsched.report.terminal import spell_number


class Mark(StrEnum):
    """As it stands at the start of a line."""

    PLAIN = " "
    FREE = "\N{MIDDLE DOT}"
    FAULT = "!"
    WARNING = "?"
    LEFT = "-"
    ARRIVED = "+"


@dataclass(slots=True)
class Panel:
    title: list[str]
    function: Function
    violations: list[Violation]
    shows_dominators: bool
    marks: dict[Ref, Mark] = field(default_factory=dict)


def panel(function: Function, verdict: Outcome, shows_dominators: bool) -> Panel:
    status = verdict.verdict or (
        verdict.status if function.schedule or function.skipped else "no schedule yet"
    )
    shown = Panel([f"{function.name}: {status}"], function, verdict.violations, shows_dominators)
    for mark, found in ((Mark.WARNING, verdict.warnings), (Mark.FAULT, verdict.violations)):
        places = (
            ref
            for violation in found
            for ref in (violation.subject, *(note.subject for note in violation.notes))
        )
        shown.marks |= {ref: mark for ref in places if ref is not None}
    return shown


def spelled(function: Function, index: int) -> str:
    nodes, blocks = function.nodes, function.blocks
    node = nodes[index]
    merges = function.merges if node.role is Role.MERGE else ()
    if merge := next((merge for merge in merges if merge.node == index), None):
        op = "OpSelectionMerge" if merge.continue_target is None else "OpLoopMerge"
        return " ".join([op, *(blocks[block].name for block in merge.operands)])
    if node.text is not None:
        return node.text
    values = [*node.inputs, *(value for _, value in node.incoming)]
    operands = ", ".join(value if isinstance(value, str) else nodes[value].name for value in values)
    name = node.name if node.alias is None else f"{node.name} ({node.alias})"
    has_own_name = node.op and node.name.rpartition(":")[2] != node.op
    text = f"{name} = {node.op}" if has_own_name else name
    return f"{text}({operands})" if values else text


def pair(before: Panel, after: Panel, change: Outcome | None = None, is_reread: bool = False) -> list[Panel]:
    """`change` is the solve or repair that led from the one to the other. A result that `is_reread` has other numbers."""
    if change is not None:
        after.title = [f"{after.function.name}: {change.status}"]
        for shown, when in ((before, 0), (after, 1)):
            costs = (
                (name, cost[when]) for name, cost in change.cost.items() if name not in ("moves", "late")
            )
            shown.title += filter(
                None, [", ".join(f"{name} {spell_number(cost)}" for name, cost in costs if cost is not None)]
            )
    for earlier in [ref for ref in after.marks if ref.kind == "earlier"]:
        before.marks[Ref("node", earlier.number)] = after.marks.pop(earlier)
    before.title[0], after.title[0] = f"before: {before.title[0]}", f"after: {after.title[0]}"
    if before.function.schedule is not None:
        for old, new in _moves(before.function, after.function, None if is_reread else change):
            for shown, ref, mark in ((before, old, Mark.LEFT), (after, new, Mark.ARRIVED)):
                if ref is not None:
                    shown.marks.setdefault(ref, mark)
    return [before, after]


def _moves(old: Function, new: Function, change: Outcome | None) -> Iterator[tuple[Ref | None, Ref]]:
    assert old.schedule is not None
    if new.schedule is None:
        return
    edited = {edit.subject for edit in change.edits} if change else set()
    # Only a solve or a repair of fixed control keeps the numbers. Otherwise a node is known by its name, if it has one.
    keeps_numbers = change is not None and old.floating is None
    named = {node.name: index for index, node in enumerate(old.nodes) if node.name != node.op}
    blocks = {block.name: index for index, block in enumerate(old.blocks)}
    has_same_blocks = new.blocks[0].name in blocks
    old_homes, new_homes = old.schedule.homes(len(old.nodes)), new.schedule.homes(len(new.nodes))
    for index, (node, home) in enumerate(zip(new.nodes, new_homes, strict=True)):
        was = index if keeps_numbers else named.get(node.name)
        if was is not None and was >= len(old.nodes):
            yield None, Ref("node", index)
        elif was is not None and home is not None:
            has_moved = has_same_blocks and blocks.get(new.blocks[home].name) != old_homes[was]
            if has_moved or Ref("node", was) in edited:
                yield Ref("node", was), Ref("node", index)
    if has_same_blocks:
        yield from _moved_blocks(blocks, old.schedule.layout, new, new.schedule.layout)


def _moved_blocks(
    blocks: dict[str, int], old_layout: list[int], new: Function, new_layout: list[int]
) -> Iterator[tuple[Ref | None, Ref]]:
    """Those that are new, or that follow another old block than they did. `blocks` has the old ones by name."""
    follows = {block: previous for previous, block in pairwise(old_layout)}
    for previous, block in pairwise(new_layout):
        was, neighbour = blocks.get(new.blocks[block].name), blocks.get(new.blocks[previous].name)
        if was is None or neighbour not in (None, follows.get(was)):
            yield None if was is None else Ref("block", was), Ref("block", block)
