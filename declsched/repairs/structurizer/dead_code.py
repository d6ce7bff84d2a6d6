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
    _keep_dead_merges(cfg, reached)
    _declare_dead_loops(cfg, dead)
    if may_cut and Dialect.MAXIMAL_RECONVERGENCE in cfg.function.dialect:
        _cut_undeclared_joins(cfg, dead)


def _keep_dead_merges(cfg: Cfg, reached: set[int]) -> None:
    for merge in sorted(cfg.function.merges, key=lambda merge: merge.continue_target is not None):
        header, target = merge.header, merge.continue_target
        if target is None:
            kind, fits = ConstructKind.SELECTION, len(cfg.edges[header]) > 1 or cfg.is_switch(header)
        else:
            kind, fits = ConstructKind.LOOP, bool(cfg.edges[header])
        has_one = any(construct.kind is kind for construct in cfg.constructs.get(header, ()))
        if header in reached or has_one or not fits:
            continue
        is_free = merge.block not in cfg.named and merge.block not in (header, target)
        end = merge.block if is_free else cfg.add_flow_block()
        cfg.declare(header, Construct(kind, end, header if target in reached else target))


def _declare_dead_loops(cfg: Cfg, dead: list[int]) -> None:
    succs = _structural(cfg)
    preds = reverse(succs)
    walk = depth_first(succs, [ENTRY, *(block for block in dead if not preds[block]), *dead])
    finished = ranks(walk.postorder, len(succs))
    for block in dead:
        for edge in cfg.edges[block]:
            if finished[edge.target] >= finished[block] and not cfg.loop_at(edge.target):
                cfg.declare(edge.target, Construct(ConstructKind.LOOP, cfg.add_flow_block(), edge.target))


def _structural(cfg: Cfg) -> list[list[int]]:
    declared: list[list[int]] = [[] for _ in cfg.edges]
    for header, block in cfg.declared_edges():
        declared[header].append(block)
    return [first + then for first, then in zip(declared, cfg.succs(), strict=True)]


def _cut_undeclared_joins(cfg: Cfg, dead: list[int]) -> None:
    preds = list(map(len, reverse(cfg.succs())))
    for block in dead:
        for target in dict.fromkeys(edge.target for edge in cfg.edges[block]):
            if preds[target] > 1 and target not in cfg.named and not cfg.loop_at(target):
                preds[target] -= 1
                cfg.cuts[end := cfg.add_flow_block()] = block, target
                for edge in cfg.edges[block]:
                    if target in edge.stops:
                        edge.stops = {end: frozenset()}
