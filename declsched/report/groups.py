"""Which blocks a picture draws inside one frame: a loop, a selection or a floating region."""

from __future__ import annotations

from declsched.analysis.constructs import enclosing_headers
from declsched.analysis.flow import Flow
from declsched.analysis.regions.shape import FIXED, owners
from declsched.ir.model import Function, Merge


def groups(function: Function, flow: Flow) -> tuple[dict[int, str], list[int]]:
    """The kind of group that each header heads, and for each block the header of the group around it, or -1."""
    if function.regions:
        entries = [region.entry for region in function.regions]
        around = [
            -1 if owner == FIXED or entries[owner] == block else entries[owner]
            for block, owner in enumerate(owners(function))
        ]
        return dict.fromkeys(entries, "region"), around
    if not function.merges:
        return dict.fromkeys(flow.loops.headers, "loop"), flow.loops.forest.parent
    return _constructs(function, flow)


def _constructs(function: Function, flow: Flow) -> tuple[dict[int, str], list[int]]:
    """A faulty merge hides only its own construct, and a loop that lacks one is drawn as it really is.

    So a function shows the same constructs before its repair and after it, apart from those that are new.
    """
    tree, loops = flow.structural_dominators, flow.loops
    latched: set[int] = set()
    for block, succs in enumerate(flow.succs):
        latched.update(succ for succ in succs if tree.is_ancestor(succ, block))

    def fits(merge: Merge) -> bool:
        return (merge.continue_target is not None) == (merge.header in latched)

    merges = {
        merge.header: merge
        for merge in function.merges
        if tree.parent[merge.block] == merge.header and fits(merge)
    }
    kinds = dict.fromkeys(loops.headers, "loop")
    kinds |= {
        header: "selection" if merge.continue_target is None else "loop" for header, merge in merges.items()
    }
    around = enclosing_headers(
        tree, {header: merges[header].block if header in merges else -1 for header in kinds}
    )
    for block in tree.preorder:
        group = around[block]  # a loop without a merge ends where its blocks do
        while group >= 0 and group not in merges and not loops.contains(group, block):
            group = around[group]
        around[block] = group
    return kinds, around
