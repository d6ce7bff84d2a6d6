"""Gives each loop one entry."""

from __future__ import annotations

from declsched.analysis.loops import Loops
from declsched.repairs.sketch import Cause, Obstacle, Sketch, View, Way


def is_reducible(view: View) -> bool:
    rank = view.rank
    retreating = (
        (block, succ) for block in view.rpo for succ in view.succs[block] if rank[succ] <= rank[block]
    )
    return all(view.tree.is_ancestor(succ, block) for block, succ in retreating)


def unify_entries(sketch: Sketch) -> View:
    """A loop with several entries gets a new header, which sends control on to the entry that it was bound for.

    Only the back edges and the ways in from outside pass that header, so the body keeps its branches.
    A way into a nested loop is unified for the outer loop first, and so once more in the next round.
    """
    while not is_reducible(view := sketch.view()):
        loops = Loops(view.preds, view.walk)
        around = loops.forest.parent
        side_entries: dict[int, list[Way]] = {}
        for way in (way for block in view.rpo for way in sketch.ways[block]):
            header, outermost = around[way.target], None
            while header >= 0 and not loops.contains(header, way.source):
                header, outermost = around[header], header
            if outermost is not None:
                side_entries.setdefault(outermost, []).append(way)
        unified: set[int] = set()
        for header in sorted(side_entries, key=view.rank.__getitem__):
            if any(loops.contains(outer, header) for outer in unified):
                continue
            unified.add(header)
            own = [way for pred in view.preds[header] for way in sketch.ways[pred] if header in way.stops]
            hub = sketch.gather([*own, *side_entries[header]])
            sketch.add_tests(
                hub,
                lambda stops, rank=view.rank: [max(stops, key=rank.__getitem__)],  # type: ignore[misc]
                Obstacle(Cause.ENTRIES, header, header),
            )
    return view
