"""What a picture shows: one version of a function, with what is wrong in it and what moved.

A `Panel` marks each node and block that a violation names. Of two panels, the changes are marked too: by a diff of the
instructions where the IR has a text for them, and otherwise by matching nodes by their numbers or names.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from enum import StrEnum
from itertools import pairwise

from declsched.ir.model import Dialect, Function, Number, Outcome, Ref, Role, Violation
from declsched.report.terminal import spell_number

_NUMBERED = re.compile(r"%\d+\b")
# What differs between two prints of one instruction: the numbers of LLVM's metadata, and liveness in Machine IR.
_INCIDENTAL = re.compile(r"[!#]\d+\b|\b(?:killed|dead|renamable) ")
# These follow the mark, in a line that goes on from the one above and in one that names the rule broken above.
CONTINUED, CARET = "     ", "  ^ "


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
    guilty: dict[Ref, list[str]] = field(default_factory=dict)  # the subject of each finding, with the rules


def panel(function: Function, verdict: Outcome, shows_dominators: bool) -> Panel:
    status = verdict.verdict or (
        verdict.status if function.schedule or function.skipped else "no schedule yet"
    )
    shown = Panel([f"{function.name}: {status}"], function, verdict.violations, shows_dominators)
    for mark, found in ((Mark.WARNING, verdict.warnings), (Mark.FAULT, verdict.violations)):
        for violation in found:
            named = filter(None, [violation.subject, *(note.subject for note in violation.notes)])
            places = [ref for ref in named if ref.kind in ("node", "block", "earlier")]
            shown.marks |= dict.fromkeys(places, mark)
            if places:  # what is gone from the later version has only a note's place
                shown.guilty.setdefault(places[0], []).append(violation.rule)
    return shown


def spelled(function: Function, index: int) -> str:
    nodes, blocks = function.nodes, function.blocks
    node = nodes[index]
    if node.text is not None:
        return node.text
    merges = function.merges if node.role is Role.MERGE else ()
    if merge := next((merge for merge in merges if merge.node == index), None):
        op = "OpSelectionMerge" if merge.continue_target is None else "OpLoopMerge"
        return " ".join([op, *(blocks[block].name for block in merge.operands)])
    values = [*node.inputs, *(value for _, value in node.incoming)]
    names = [value if isinstance(value, str) else nodes[value].name for value in values]
    if Dialect.TURBOFAN in function.dialect:  # as V8 prints them: #7 for #7:Checkpoint
        names = [name.partition(":")[0] for name in names]
    name = node.name if node.alias is None else f"{node.name} ({node.alias})"
    has_own_name = node.op and node.name.rpartition(":")[2] != node.op
    text = f"{name} = {node.op}" if has_own_name else name
    return f"{text}{node.parameters}({', '.join(names)})" if values else text + node.parameters


def pair(before: Panel, after: Panel, change: Outcome | None = None) -> list[Panel]:
    """`change` is the solve or repair that led from the one to the other."""
    if change is not None:
        after.title = [f"{after.function.name}: {change.status}"]
        costs = {name: cost for name, cost in change.cost.items() if name not in ("moves", "late")}
        before.title += _cost_lines({name: cost.before for name, cost in costs.items()})
        after.title += _cost_lines({name: cost.after for name, cost in costs.items()})
    before.title[0], after.title[0] = f"before: {before.title[0]}", f"after: {after.title[0]}"
    mark_changes(before, after, change)
    return [before, after]


def mark_changes(before: Panel, after: Panel, change: Outcome | None = None) -> None:
    """It also hands the earlier panel the places in it that the later one's findings name."""
    for earlier in [ref for ref in after.marks if ref.kind == "earlier"]:
        node = Ref("node", earlier.number)
        before.marks[node] = after.marks.pop(earlier)
        if earlier in after.guilty:
            before.guilty[node] = after.guilty.pop(earlier)
    old, new = before.function, after.function
    if old.schedule is not None and new.schedule is not None:
        changes = _differences(old, new) if has_texts(old) else _moves(old, new, change)
        for was, now in changes:
            for shown, ref, mark in ((before, was, Mark.LEFT), (after, now, Mark.ARRIVED)):
                if ref is not None:
                    shown.marks.setdefault(ref, mark)


def _cost_lines(costs: dict[str, Number | None]) -> list[str]:
    known = [f"{name} {spell_number(cost)}" for name, cost in costs.items() if cost is not None]
    return [f"by the cost model: {', '.join(known)}"] if known else []


def has_texts(function: Function) -> bool:
    return any(node.text is not None for node in function.nodes)


def _differences(old: Function, new: Function) -> Iterator[tuple[Ref | None, Ref | None]]:
    """A diff of the instructions. It goes block by block if the two versions name their blocks alike."""
    assert old.schedule is not None and new.schedule is not None
    is_llvm, has_same_entry = Dialect.LLVM in old.dialect, old.blocks[0].name == new.blocks[0].name
    # LLVM numbers its values and blocks anew in each print.
    keeps_numbers = has_same_entry and not is_llvm
    keeps_blocks = keeps_numbers or (
        is_llvm and not any(_NUMBERED.fullmatch(block.name) for block in old.blocks[1:])
    )
    old_lines, new_lines = (_lines(function, keeps_numbers, keeps_blocks) for function in (old, new))
    for block in old_lines.keys() | new_lines.keys():
        was, now = old_lines[block], new_lines[block]
        matcher = SequenceMatcher(None, list(was.values()), list(now.values()))
        old_refs, new_refs = list(was), list(now)
        for kind, old_start, old_end, new_start, new_end in matcher.get_opcodes():
            if kind != "equal":
                yield from ((ref, None) for ref in old_refs[old_start:old_end])
                yield from ((None, ref) for ref in new_refs[new_start:new_end])
    if keeps_blocks:
        blocks = {block.name: index for index, block in enumerate(old.blocks)}
        yield from _moved_blocks(blocks, old.schedule.layout, new, new.schedule.layout)


def _lines(function: Function, keeps_numbers: bool, keeps_blocks: bool) -> dict[str, dict[Ref, str]]:
    """What to compare of each label and instruction, by the name of its block or else all under one name."""
    assert function.schedule is not None
    lines: dict[str, dict[Ref, str]] = defaultdict(dict)
    for block in function.schedule.layout:
        own = lines[function.blocks[block].name if keeps_blocks else ""]
        own[Ref("block", block)] = ""
        for node in function.schedule.order[block]:
            text = _INCIDENTAL.sub("", spelled(function, node))
            own[Ref("node", node)] = text if keeps_numbers else _NUMBERED.sub("%", text)
    return lines


def _moves(old: Function, new: Function, change: Outcome | None) -> Iterator[tuple[Ref | None, Ref]]:
    assert old.schedule is not None and new.schedule is not None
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
