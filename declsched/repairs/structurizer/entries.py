"""Gives each loop one entry."""

from __future__ import annotations

from declsched.analysis.loops import Loops
from declsched.repairs.structurizer.cfg import Cause, Cfg, CfgView, Edge, Obstacle


def is_reducible(view: CfgView) -> bool:
    rank = view.rank
    retreating = (
        (block, succ) for block in view.rpo for succ in view.succs[block] if rank[succ] <= rank[block]
    )
    return all(view.tree.is_ancestor(succ, block) for block, succ in retreating)


def unify_entries(cfg: Cfg) -> CfgView:
    """A loop with several entries gets a new header, which sends control on to the entry that it was bound for.

    Only the back edges and the edges in from outside pass that header, so the body keeps its branches.
    An edge into a nested loop is unified for the outer loop first, and so once more in the next round.
    """
    while not is_reducible(view := cfg.view()):
        loops = Loops(view.preds, view.walk)
        around = loops.forest.parent
        side_entries: dict[int, list[Edge]] = {}
        for edge in (edge for block in view.rpo for edge in cfg.edges[block]):
            header, outermost = around[edge.target], None
            while header >= 0 and not loops.contains(header, edge.source):
                header, outermost = around[header], header
            if outermost is not None:
                side_entries.setdefault(outermost, []).append(edge)
        unified: set[int] = set()
        for header in sorted(side_entries, key=view.rank.__getitem__):
            if any(loops.contains(outer, header) for outer in unified):
                continue
            unified.add(header)
            own = [edge for pred in view.preds[header] for edge in cfg.edges[pred] if header in edge.stops]
            flow_block = cfg.gather([*own, *side_entries[header]])
            cfg.add_tests(
                flow_block,
                lambda stops, rank=view.rank: [max(stops, key=rank.__getitem__)],  # type: ignore[misc]
                Obstacle(Cause.ENTRIES, header, header),
            )
    return view
