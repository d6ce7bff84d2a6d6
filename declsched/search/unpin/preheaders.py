"""Gives loops a block of their own to hoist into, and takes away those that stay empty."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace

from declsched.analysis.flow import Flow
from declsched.checking.checker import check
from declsched.ir.editor import Compacted, Editor
from declsched.ir.model import ENTRY, Dialect, Function, Merge, Node, Role


def lacking_preheaders(function: Function, flow: Flow, freeable: Collection[int]) -> list[int]:
    """The loops that hold an invariant, have no preheader, and can get one."""
    loops, homes, found = flow.loops, function.homes(), set[int]()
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
    editor = Editor(function, function.homes())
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


def without_empty_preheaders(result: Function, given: Function) -> Compacted:
    editor, headers = Editor(result, result.homes()), {}
    for block in range(len(given.blocks), len(result.blocks)):
        if all(result.nodes[node].role is not Role.ORDINARY for node in editor.order[block]):
            (headers[block],) = result.blocks[block].succs
            editor.remove_block(block)
    function = editor.function
    function.merges = [merge.with_blocks(lambda block: headers.get(block, block)) for merge in result.merges]
    for header in headers.values():  # its phis get their old order back
        for phi in editor.members(header):
            if phi < len(given.nodes) and given.nodes[phi].incoming:
                function.nodes[phi] = _in_order_of(given.nodes[phi], function.nodes[phi])
    return editor.compact()


def _in_order_of(old: Node, phi: Node) -> Node:
    place = {pred: at for at, (pred, _) in enumerate(old.incoming)}
    return replace(phi, incoming=tuple(sorted(phi.incoming, key=lambda pair: place.get(pair[0], len(place)))))
