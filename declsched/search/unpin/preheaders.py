"""Gives loops a block of their own to hoist into, and takes away those that stay empty."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from dataclasses import replace

from declsched.analysis.flow import Flow
from declsched.checking.checker import check
from declsched.ir.editor import Editor
from declsched.ir.model import ENTRY, Dialect, Function, Merge, Node, Ref, Role, Schedule


def lacking_preheaders(function: Function, flow: Flow, freeable: Collection[int]) -> list[int]:
    """The loops that hold an invariant, have no preheader, and can get one."""
    loops, homes, found = flow.loops, _homes(function), set[int]()
    for index, node in enumerate(function.nodes):
        if node.pin is None or index in freeable:
            header, needs = loops.innermost[homes[index]], node.inputs + node.after
            while header >= 0 and not any(loops.contains(header, homes[need]) for need in needs):
                found.add(header)
                header = loops.forest.parent[header]
    return [header for header in sorted(found) if _ways_in(function, flow, header)]


def with_preheaders(function: Function, flow: Flow, headers: Collection[int]) -> Function:
    """They follow the function's own blocks. A preheader's phis and its jump cost nothing, as no code is needed for them."""
    if not headers:
        return function
    editor = Editor(function, _homes(function))
    nodes = editor.function.nodes
    for header in sorted(headers):
        first_new = len(nodes)
        preheader = editor.land(header, _ways_in(function, flow, header))
        editor.function.blocks[preheader].name = editor.fresh_name(function.blocks[header].name, "preheader")
        editor.order[preheader] = sorted(
            range(first_new, len(nodes)), key=lambda n: nodes[n].role is not Role.PHI
        )
        for node in editor.order[preheader]:
            nodes[node].cost = 0
        editor.function.merges = [_retargeted(merge, {header: preheader}) for merge in editor.function.merges]
    offered = editor.function
    if Dialect.STRUCTURED in function.dialect and check([(offered, Flow(offered))])[0].violations:
        return function
    return offered


def _homes(function: Function) -> list[int]:
    assert function.schedule is not None
    return [home or ENTRY for home in function.schedule.homes(len(function.nodes))]


def _ways_in(function: Function, flow: Flow, header: int) -> list[int]:
    """Empty if the loop has a preheader, or can have none."""
    tree, loops = flow.dominators, flow.loops
    sources = [pred for pred in flow.preds[header] if not loops.contains(header, pred)]
    is_natural = all(tree.is_ancestor(header, pred) for pred in flow.preds[header] if pred not in sources)
    if header == ENTRY or not is_natural or (len(sources) == 1 and len(flow.succs[sources[0]]) == 1):
        return []
    assert function.schedule is not None
    is_pad = any(function.nodes[node].is_fence for node in function.schedule.order[header])
    return [] if is_pad or any(function.blocks[pred].has_fixed_targets for pred in sources) else sources


def _retargeted(merge: Merge, targets: dict[int, int]) -> Merge:
    """A construct that ends at a loop's header ends at its preheader instead."""
    target = merge.continue_target
    if target is not None and target != merge.header:
        target = targets.get(target, target)
    return merge._replace(block=targets.get(merge.block, merge.block), continue_target=target)


class Pruned:
    """A result without its empty preheaders. `nodes` has the new number of each node that is left."""

    def __init__(self, result: Function, given: Function) -> None:
        assert result.schedule is not None
        self._result, self._given, order = result, given, result.schedule.order
        self._headers = {
            block: result.blocks[block].succs[0]
            for block in range(len(given.blocks), len(result.blocks))
            if all(result.nodes[node].role is not Role.ORDINARY for node in order[block])
        }
        self._gone = {node for block in self._headers for node in order[block]}
        self.blocks = _renumbered(len(result.blocks), self._headers)
        self.nodes = _renumbered(len(result.nodes), self._gone)
        self.function = self._function(result.schedule) if self._headers else result

    def _function(self, schedule: Schedule) -> Function:
        result, blocks = self._result, self.blocks
        targets = blocks | {block: blocks[header] for block, header in self._headers.items()}
        self._preds = Flow(result).preds
        merges = [
            Merge(
                blocks[merge.header],
                targets[merge.block],
                None if merge.continue_target is None else targets[merge.continue_target],
                merge.node,
            )
            for merge in result.merges
        ]
        return replace(
            result,
            blocks=[
                replace(block, succs=tuple(targets[succ] for succ in block.succs))
                for block in map(result.blocks.__getitem__, blocks)
            ],
            nodes=[self._node(node) for node in self.nodes],
            merges=merges,
            schedule=Schedule(
                [list(self._numbers(schedule.order[block])) for block in blocks],
                [blocks[block] for block in schedule.layout if block in blocks],
            ),
        )

    def renumbered(self, ref: Ref | None) -> Ref | None:
        if ref is None or ref.kind not in ("block", "node"):
            return ref
        number = (self.blocks if ref.kind == "block" else self.nodes).get(ref.number)
        return None if number is None else Ref(ref.kind, number)

    def _numbers(self, nodes: Iterable[int]) -> tuple[int, ...]:
        return tuple(self.nodes[node] for node in nodes)

    def _node(self, index: int) -> Node:
        node = self._result.nodes[index]
        return replace(
            node,
            inputs=self._numbers(node.inputs),
            incoming=self._incoming(index) if node.incoming else (),
            after=self._numbers(node.after),
            pin=None if node.pin is None else self.blocks[node.pin],
            origin=None if node.origin is None else self.nodes[node.origin],
        )

    def _incoming(self, phi: int) -> tuple[tuple[int, int | str], ...]:
        """What came through an empty preheader comes straight from its predecessors again, in the old order."""
        pairs: list[tuple[int, int | str]] = []
        for pred, value in self._result.nodes[phi].incoming:
            if pred not in self._headers:
                pairs.append((pred, value))
            elif isinstance(value, int) and value in self._gone:
                pairs += self._result.nodes[value].incoming
            else:
                pairs += [(source, value) for source in self._preds[pred]]
        if phi < len(self._given.nodes):
            place = {pred: at for at, (pred, _) in enumerate(self._given.nodes[phi].incoming)}
            pairs.sort(key=lambda pair: place.get(pair[0], len(place)))
        return tuple(
            (self.blocks[pred], value if isinstance(value, str) else self.nodes[value])
            for pred, value in pairs
        )


def _renumbered(count: int, gone: Collection[int]) -> dict[int, int]:
    return {old: new for new, old in enumerate(index for index in range(count) if index not in gone)}
