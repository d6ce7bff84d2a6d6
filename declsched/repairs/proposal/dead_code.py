"""The few rules that hold where the structural graph does not reach."""

from __future__ import annotations

from declsched.ir.model import ENTRY, Dialect
from declsched.repairs.sketch import Frame, Kind, Sketch
from declsched.support.graphs import depth_first, ranks, reverse


def settle_dead_code(sketch: Sketch, may_cut: bool) -> None:
    """Dead merges stay, and a dead cycle gets one. Where paths may join only at declared blocks, a dead
    edge to any other is cut."""
    succs = _structural(sketch)
    reached = set(depth_first(succs, [ENTRY]).preorder)
    dead = sorted(set(range(sketch.first_hub)) - reached, key=sketch.place.__getitem__)
    if not dead:
        return
    for merge in sorted(sketch.function.merges, key=lambda each: each.continue_target is not None):
        header, target = merge.header, merge.continue_target
        kind, ways = Kind.SELECTION if target is None else Kind.LOOP, len(sketch.ways[header])
        fits = ways > 1 or sketch.is_switch(header) if target is None else ways > 0
        if (
            header not in reached
            and fits
            and all(each.kind is not kind for each in sketch.frames.get(header, ()))
        ):
            is_free = merge.block not in sketch.named and merge.block not in (header, target)
            target = header if target in reached else target
            sketch.declare(header, Frame(kind, merge.block if is_free else sketch.add_hub(), target))
    succs = _structural(sketch)
    preds = reverse(succs)
    walk = depth_first(succs, [ENTRY, *(block for block in dead if not preds[block]), *dead])
    finished = ranks(walk.postorder, len(succs))
    for block in dead:
        for way in sketch.ways[block]:
            if finished[way.target] >= finished[block] and not _heads_a_loop(sketch, way.target):
                sketch.declare(way.target, Frame(Kind.LOOP, sketch.add_hub(), way.target))
    if may_cut and Dialect.MAXIMAL_RECONVERGENCE in sketch.function.dialect:
        _cut_undeclared_joins(sketch, dead)


def _structural(sketch: Sketch) -> list[list[int]]:
    declared: list[list[int]] = [[] for _ in sketch.ways]
    for header, block in sketch.declared_edges():
        declared[header].append(block)
    return [first + then for first, then in zip(declared, sketch.succs(), strict=True)]


def _heads_a_loop(sketch: Sketch, block: int) -> bool:
    return any(frame.kind is Kind.LOOP for frame in sketch.frames.get(block, ()))


def _cut_undeclared_joins(sketch: Sketch, dead: list[int]) -> None:
    preds = list(map(len, reverse(sketch.succs())))
    for block in dead:
        for target in dict.fromkeys(way.target for way in sketch.ways[block]):
            if preds[target] > 1 and target not in sketch.named and not _heads_a_loop(sketch, target):
                preds[target] -= 1
                sketch.cuts[end := sketch.add_hub()] = block, target
                for way in sketch.ways[block]:
                    way.stops = {end: frozenset()} if target in way.stops else way.stops
