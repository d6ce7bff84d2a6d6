"""Judges the moves of values that nothing uses, by giving each a user and comparing again.

A proof passes over them, rightly. But a scheduler that lifts an unused load over a store would lift a used one too,
and a problem file need not say what uses its results. Nodes and blocks go by their names here, so this finds nothing
where a tool has renamed them.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterator
from dataclasses import replace
from typing import NamedTuple

from declsched.analysis.flow import Flow
from declsched.comparison.compare import compare
from declsched.comparison.graph import nodes_of
from declsched.ir.model import (
    UNJUDGED_REWRITE,
    UNRELATED,
    Effect,
    Function,
    Node,
    Outcome,
    Ref,
    Role,
    Schedule,
    Status,
    Violation,
)
from declsched.ir.semantics import ModRef, Op, Operation, Version
from declsched.ir.types import ANY
from declsched.support.graphs import depth_first

_DEPENDS_ON_ITS_PLACE = frozenset({Effect.READS, Effect.CONVERGENT})


class AddedUse(NamedTuple):
    node: int
    block: int  # at whose end it is used


def faults_if_used(before: Version, after: Version, is_whole: bool) -> Outcome:
    """The faults, or else a doubt, that there would be if unused reads and convergent operations were used.

    With `is_whole`, the later version has to be a mere rescheduling: then any unused node that differs is a doubt.
    """
    one, other = before.function, after.function
    if is_whole and (cause := _other_operation(one, other)):
        return Outcome(Status.UNKNOWN, warnings=[Violation(UNJUDGED_REWRITE, cause, kind=UNRELATED)])
    olds = _unused(before, is_whole)
    news = _unused(after, is_whole) if olds else {}
    uses = list(_places(one, other, sorted((olds[key], node) for key, node in news.items() if key in olds)))
    if not uses:
        return Outcome(Status.VALID)
    old_uses, new_uses = zip(*uses, strict=True)
    found = compare(_with_users(before, old_uses), _with_users(after, new_uses))
    faults, doubts = [], list(found.warnings)
    for violation in found.violations:
        if violation.rule != "different-result" and all(
            _is_own(ref, one, other) for ref in violation.witness
        ):
            faults.append(violation)
        doubts.append(replace(violation, rule=UNJUDGED_REWRITE, kind=UNRELATED))
    doubts = [] if faults else [doubt for doubt in doubts if is_whole or doubt.kind != UNRELATED]
    return Outcome(
        found.status,
        [_without_users(fault, one, other) for fault in faults],
        [_without_users(doubt, one, other) for doubt in doubts[:1]],
    )


def _is_own(ref: Ref | None, before: Function, after: Function) -> bool:
    """Whether it is anything but a user that was added."""
    if ref is None or ref.kind not in ("node", "earlier"):
        return True
    return ref.number < len((after if ref.kind == "node" else before).nodes)


def _without_users(found: Violation, before: Function, after: Function) -> Violation:
    return replace(
        found,
        subject=found.subject if _is_own(found.subject, before, after) else None,
        notes=tuple(note for note in found.notes if note.subject and _is_own(note.subject, before, after)),
        witness=tuple(ref for ref in found.witness if _is_own(ref, before, after)),
    )


def _other_operation(before: Function, after: Function) -> str | None:
    olds, news = _kinds(before), _kinds(after)
    for kind, node in news.items():
        if kind not in olds:
            return f"the earlier file has nothing like {after.spell_node(node)}"
    for kind, node in olds.items():
        if kind not in news:
            return f"{before.spell_node(node)} of the earlier file is gone"
    return None


def _kinds(function: Function) -> dict[Hashable, int]:
    """A node of each kind."""
    nodes = enumerate(function.nodes)
    return {(node.op, len(node.inputs)): index for index, node in nodes if node.role is Role.ORDINARY}


def _unused(version: Version, is_whole: bool) -> dict[Hashable, int]:
    """The nodes to give a user, by what identifies each in both versions."""
    function, operations = version.function, version.semantics.operations
    needs, acting = list[tuple[int, ...]](), []
    for index, (node, operation) in enumerate(zip(function.nodes, operations, strict=True)):
        operands = tuple(nodes_of(operation))
        needs.append(() if operation.op is Op.NOTHING else node.inputs + operands)
        if operation.has_side_effects or operation.op is Op.ASSUME or node.role is Role.TERMINATOR:
            acting.append(index)
    used, names = set(depth_first(needs, acting).preorder), Counter(node.name for node in function.nodes)
    found: dict[Hashable, int] = {}
    for index, node in enumerate(function.nodes):
        is_wanted = operations[index].op is not Op.NOTHING and (
            is_whole or node.effects & _DEPENDS_ON_ITS_PLACE
        )
        if is_wanted and index not in used and names[node.name] == 1:
            inputs = () if function.has_stated_pins else tuple(function.nodes[at].name for at in node.inputs)
            found[node.name, node.op, inputs] = index
    return found


def _places(
    before: Function, after: Function, twins: list[tuple[int, int]]
) -> Iterator[tuple[AddedUse, AddedUse]]:
    """The user of a node goes to whichever of its two blocks sees it in both versions."""
    if not twins or before.schedule is None or after.schedule is None:
        return
    olds = {block.name: index for index, block in enumerate(before.blocks)}
    news = {block.name: index for index, block in enumerate(after.blocks)}
    if not olds.keys() <= news.keys():
        return
    old_tree, new_tree = Flow(before).dominators, Flow(after).dominators
    old_homes, new_homes = before.schedule.homes(len(before.nodes)), after.schedule.homes(len(after.nodes))
    for old, new in twins:
        was, now = old_homes[old], new_homes[new]
        if was is None or now is None or was not in old_tree or now not in new_tree:
            continue
        for name in (before.blocks[was].name, after.blocks[now].name):
            here, there = olds.get(name), news[name]
            if here is None or here not in old_tree or there not in new_tree:
                continue
            if old_tree.is_ancestor(was, here) and new_tree.is_ancestor(now, there):
                yield AddedUse(old, here), AddedUse(new, there)
                break


def _with_users(version: Version, uses: tuple[AddedUse, ...]) -> Version:
    function = version.function
    assert function.schedule is not None
    nodes, operations = function.nodes.copy(), version.semantics.operations.copy()
    order = [members.copy() for members in function.schedule.order]
    for number, use in enumerate(uses):
        members = order[use.block]
        end = len(members)
        while end and nodes[members[end - 1]].role in (Role.MERGE, Role.TERMINATOR, Role.MARKER):
            end -= 1
        members.insert(end, len(nodes))
        nodes.append(Node(nodes[use.node].name, inputs=(use.node,)))
        # It keeps its place as a write does, but changes nothing that a load reads.
        operations.append(Operation(Op.OPAQUE, ANY, (use.node,), ("use", number), writes=ModRef.HIDDEN))
    return version._replace(
        function=replace(function, nodes=nodes, schedule=Schedule(order, function.schedule.layout)),
        semantics=replace(version.semantics, operations=operations),
    )
