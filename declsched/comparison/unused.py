"""Judges the moves of values that nothing uses.

A proof passes over them, rightly. But a scheduler that lifts an unused load over a store would lift a used one too,
and a problem file need not say what uses its results. So each such value that both versions have is given a user.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterator
from dataclasses import replace

from declsched.analysis.flow import Flow
from declsched.comparison.compare import compare
from declsched.ir.model import Effect, Function, Node, Outcome, Ref, Role, Schedule, Status, Violation
from declsched.ir.semantics import ModRef, Op, Operation, Trait, Version
from declsched.ir.types import ANY
from declsched.support.graphs import depth_first

_ACTS = Trait.HANGS | Trait.EXITS | Trait.FREES
_WRITES = frozenset({Op.STORE, Op.FILL, Op.TRANSFER, Op.BEGIN, Op.END, Op.ASSUME})
_SENSITIVE = frozenset({Effect.READS, Effect.CONVERGENT})
_UNRELATED = "unrelated"


def faults_if_used(before: Version, after: Version, is_whole: bool) -> Outcome:
    """The faults and the doubts that there would be if unused reads and convergent operations were used.

    With `is_whole`, the later version has to be a mere rescheduling: then any unused node that differs is a doubt.
    Nodes and blocks go by their names, so this finds nothing where a tool has renamed them.
    """
    one, other = before.function, after.function
    if is_whole and (cause := _other_operation(one, other)):
        return Outcome(Status.UNKNOWN, warnings=[Violation("unjudged-move", cause, kind=_UNRELATED)])
    olds = {
        _identity(one, node): node
        for node in _unused(before)
        if is_whole or one.nodes[node].effects & _SENSITIVE
    }
    news = {_identity(other, node): node for node in (_unused(after) if olds else ())}
    uses = list(_places(one, other, [(olds[key], node) for key, node in news.items() if key in olds]))
    if not uses:
        return Outcome(Status.VALID)
    found = compare(
        _with_users(before, [old for old, _ in uses]), _with_users(after, [new for _, new in uses])
    )

    def is_real(ref: Ref | None) -> bool:
        return (
            ref is None
            or ref.kind not in ("node", "earlier")
            or ref.number < len((other if ref.kind == "node" else one).nodes)
        )

    def real(each: Violation) -> Violation:
        notes = tuple(note for note in each.notes if note.subject is not None and is_real(note.subject))
        return replace(
            each,
            subject=each.subject if is_real(each.subject) else None,
            notes=notes,
            witness=tuple(filter(is_real, each.witness)),
        )

    faults = [
        real(each)
        for each in found.violations
        if each.rule != "different-result" and all(map(is_real, each.witness))
    ]
    doubts = [
        *found.warnings,
        *(replace(each, rule="unjudged-move", kind=_UNRELATED) for each in found.violations),
    ]
    doubts = [real(each) for each in doubts if not faults and (is_whole or each.kind != _UNRELATED)]
    return Outcome(found.status, faults, doubts[:1])


def _other_operation(before: Function, after: Function) -> str | None:
    olds, news = (
        {_kind(node): at for at, node in enumerate(each.nodes) if node.role is Role.ORDINARY}
        for each in (before, after)
    )
    if new := next((after.spell_node(at) for kind, at in news.items() if kind not in olds), None):
        return f"the earlier file has nothing like {new}"
    gone = next((before.spell_node(at) for kind, at in olds.items() if kind not in news), None)
    return gone and f"{gone} of the earlier file is gone"


def _kind(node: Node) -> Hashable:
    return node.op, len(node.inputs)


def _identity(function: Function, index: int) -> Hashable:
    node = function.nodes[index]
    return (
        node.name,
        node.op,
        () if function.has_stated_pins else tuple(function.nodes[each].name for each in node.inputs),
    )


def _unused(version: Version) -> list[int]:
    nodes, operations = version.function.nodes, version.semantics.operations
    needs = [
        nodes[at].inputs + tuple(each for each in operation.operands if isinstance(each, int))
        if operation.op is not Op.NOTHING
        else ()
        for at, operation in enumerate(operations)
    ]
    acting = [
        at
        for at, each in enumerate(operations)
        if each.writes or each.traits & _ACTS or each.op in _WRITES or nodes[at].role is Role.TERMINATOR
    ]
    used, names = set(depth_first(needs, acting).preorder), Counter(node.name for node in nodes)
    return [
        at
        for at, node in enumerate(nodes)
        if at not in used and operations[at].op is not Op.NOTHING and names[node.name] == 1
    ]


def _places(
    before: Function, after: Function, twins: list[tuple[int, int]]
) -> Iterator[tuple[tuple[int, int], tuple[int, int]]]:
    """For each version, the node and the block of its user: whichever of its two blocks sees it in both."""
    if not twins or before.schedule is None or after.schedule is None:
        return
    olds, news = ({block.name: at for at, block in enumerate(each.blocks)} for each in (before, after))
    if not olds.keys() <= news.keys():
        return
    old_tree, new_tree = Flow(before).dominators, Flow(after).dominators
    old_homes, new_homes = before.schedule.homes(len(before.nodes)), after.schedule.homes(len(after.nodes))
    for old, new in sorted(twins):
        was, now = old_homes[old], new_homes[new]
        if was is None or now is None or was not in old_tree or now not in new_tree:
            continue
        for name in (before.blocks[was].name, after.blocks[now].name):
            here, there = olds.get(name), news[name]
            if here is None or here not in old_tree or there not in new_tree:
                continue
            if old_tree.is_ancestor(was, here) and new_tree.is_ancestor(now, there):
                yield (old, here), (new, there)
                break


def _with_users(version: Version, uses: list[tuple[int, int]]) -> Version:
    function, semantics = version
    assert function.schedule is not None
    nodes, operations = function.nodes.copy(), semantics.operations.copy()
    users: dict[int, list[int]] = {}
    for number, (value, block) in enumerate(uses):
        users.setdefault(block, []).append(len(nodes))
        nodes.append(Node(nodes[value].name, inputs=(value,)))
        # It keeps its place as a write does, but changes nothing that a load reads.
        operations.append(Operation(Op.OPAQUE, ANY, (value,), ("use", number), writes=ModRef.HIDDEN))
    order = [members.copy() for members in function.schedule.order]
    for block, added in users.items():
        end = next(
            (at for at, node in enumerate(order[block]) if nodes[node].role in (Role.MERGE, Role.TERMINATOR)),
            len(order[block]),
        )
        order[block][end:end] = added
    schedule = Schedule(order, function.schedule.layout)
    return Version(
        replace(function, nodes=nodes, schedule=schedule), replace(semantics, operations=operations)
    )
