"""The nesting of structured constructs. As in SPIR-V, one holds what its header dominates and its merge block does not."""

from __future__ import annotations

from collections.abc import Mapping

from declsched.analysis.dominators import Tree


def enclosing_headers(dominators: Tree, merge_of: Mapping[int, int]) -> list[int]:
    """For each block, the header of the innermost construct around it, or -1. A header lies outside its own."""
    enclosing = [-1] * len(dominators.parent)
    for block in dominators.preorder[1:]:
        above = dominators.parent[block]
        is_inside = above in merge_of and merge_of[above] != block
        enclosing[block] = above if is_inside else enclosing[above]
    return enclosing


def headers_around(dominators: Tree, merge_of: Mapping[int, int]) -> list[tuple[int, ...]]:
    """For each block, the headers of all the constructs around it, outermost first."""
    enclosing = enclosing_headers(dominators, merge_of)
    within: dict[int, tuple[int, ...]] = {-1: ()}
    for header in filter(merge_of.__contains__, dominators.preorder):
        within[header] = (*within[enclosing[header]], header)
    return [within[header] for header in enclosing]
