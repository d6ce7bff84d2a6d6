"""The few rules that hold where the structural graph does not reach."""

from __future__ import annotations

from declsched.ir.model import ENTRY, Dialect
from declsched.repairs.structurizer.cfg import Cfg, Construct, ConstructKind
from declsched.support.graphs import depth_first, ranks, reverse


def settle_dead_code(cfg: Cfg, may_cut: bool) -> None:
    """Dead merges stay, and a dead cycle gets one. Where paths may join only at declared blocks, a dead
    edge to any other is cut."""
    succs = _structural(cfg)
    reached = set(depth_first(succs, [ENTRY]).preorder)
    dead = sorted(set(range(cfg.first_flow_block)) - reached, key=cfg.place.__getitem__)
    if not dead:
        return
    for merge in sorted(cfg.function.merges, key=lambda each: each.continue_target is not None):
        header, target = merge.header, merge.continue_target
        kind, edges = (
            ConstructKind.SELECTION if target is None else ConstructKind.LOOP,
            len(cfg.edges[header]),
        )
        fits = edges > 1 or cfg.is_switch(header) if target is None else edges > 0
        if (
            header not in reached
            and fits
            and all(each.kind is not kind for each in cfg.constructs.get(header, ()))
        ):
            is_free = merge.block not in cfg.named and merge.block not in (header, target)
            target = header if target in reached else target
            cfg.declare(header, Construct(kind, merge.block if is_free else cfg.add_flow_block(), target))
    succs = _structural(cfg)
    preds = reverse(succs)
    walk = depth_first(succs, [ENTRY, *(block for block in dead if not preds[block]), *dead])
    finished = ranks(walk.postorder, len(succs))
    for block in dead:
        for edge in cfg.edges[block]:
            if finished[edge.target] >= finished[block] and not _heads_a_loop(cfg, edge.target):
                cfg.declare(edge.target, Construct(ConstructKind.LOOP, cfg.add_flow_block(), edge.target))
    if may_cut and Dialect.MAXIMAL_RECONVERGENCE in cfg.function.dialect:
        _cut_undeclared_joins(cfg, dead)


def _structural(cfg: Cfg) -> list[list[int]]:
    declared: list[list[int]] = [[] for _ in cfg.edges]
    for header, block in cfg.declared_edges():
        declared[header].append(block)
    return [first + then for first, then in zip(declared, cfg.succs(), strict=True)]


def _heads_a_loop(cfg: Cfg, block: int) -> bool:
    return any(construct.kind is ConstructKind.LOOP for construct in cfg.constructs.get(block, ()))


def _cut_undeclared_joins(cfg: Cfg, dead: list[int]) -> None:
    preds = list(map(len, reverse(cfg.succs())))
    for block in dead:
        for target in dict.fromkeys(edge.target for edge in cfg.edges[block]):
            if preds[target] > 1 and target not in cfg.named and not _heads_a_loop(cfg, target):
                preds[target] -= 1
                cfg.cuts[end := cfg.add_flow_block()] = block, target
                for edge in cfg.edges[block]:
                    edge.stops = {end: frozenset()} if target in edge.stops else edge.stops
