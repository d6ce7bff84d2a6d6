"""The merges that a proposal should keep: those that were given, and those that an earlier try found useful."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field

from declsched.analysis.flow import Flow
from declsched.analysis.loops import Loops
from declsched.ir.model import ENTRY, Function
from declsched.repairs.sketch import Sketch, View
from declsched.support.graphs import ranks


@dataclass(slots=True)
class Wishes:
    """Each table is by header. A wish is an edge of the structural graph, so it shapes the dominator tree."""

    selections: dict[int, int] = field(default_factory=dict)
    loop_merges: dict[int, int] = field(default_factory=dict)
    continues: dict[int, int] = field(default_factory=dict)

    @property
    def tables(self) -> tuple[dict[int, int], ...]:
        return self.loop_merges, self.continues, self.selections

    def edges(self) -> Iterator[tuple[int, int]]:
        return (pair for table in self.tables for pair in table.items())

    def apart_from(self, blocks: Collection[int]) -> Wishes:
        tables = (self.selections, self.loop_merges, self.continues)
        return Wishes(
            *({h: b for h, b in table.items() if h not in blocks and b not in blocks} for table in tables)
        )

    def __or__(self, other: Wishes) -> Wishes:
        return Wishes(
            self.selections | other.selections,
            self.loop_merges | other.loop_merges,
            self.continues | other.continues,
        )


def as_given(function: Function, distrusted: Collection[int]) -> Wishes:
    """Of two merges on one header, the first counts."""
    wishes = Wishes()
    for merge in function.merges:
        if merge.header in distrusted:
            continue
        if merge.continue_target is None:
            wishes.selections.setdefault(merge.header, merge.block)
        else:
            wishes.loop_merges.setdefault(merge.header, merge.block)
            wishes.continues.setdefault(merge.header, merge.continue_target)
    return wishes


def feasible(wishes: Wishes, sketch: Sketch, plain: View) -> Wishes:
    """Those that could hold, each taken by itself. A block is named once at most."""
    tree, loops = plain.tree, Loops(plain.preds, plain.walk)
    around = loops.forest.parent
    wishes = _with_loops_put_right(wishes, plain, loops)

    def may_end(header: int, block: int) -> bool:
        if block not in tree:
            return block != header
        is_in_step = around[block] < 0 or loops.contains(around[block], header)
        return block != header and tree.is_ancestor(header, block) and is_in_step

    def may_continue(header: int, block: int) -> bool:
        return block != header and (block not in tree or around[block] == header)

    def branches(header: int) -> bool:
        return sketch.is_switch(header) or len(sketch.ways[header]) > 1

    kept = Wishes(
        {
            header: block
            for header, block in wishes.selections.items()
            if branches(header) and may_end(header, block)
        },
        {
            h: block
            for h, block in wishes.loop_merges.items()
            if may_end(h, block) and not loops.contains(h, block)
        },
        {header: block for header, block in wishes.continues.items() if may_continue(header, block)},
    )
    taken: set[int] = set()
    for table in (kept.continues, kept.loop_merges, kept.selections):
        for header in sorted(table, key=plain.rank.__getitem__):
            if table[header] in taken:
                del table[header]
            else:
                taken.add(table[header])
    return kept


def _with_loops_put_right(wishes: Wishes, plain: View, loops: Loops) -> Wishes:
    """A loop merge that slipped from its header still says where its loop ends."""
    put, tree = wishes | Wishes(), plain.tree
    headers = set(loops.headers)
    for header, target in wishes.continues.items():
        meant = loops.innermost[target]
        if header in tree and target in tree and header not in headers:
            merge = put.loop_merges.pop(header, None)
            del put.continues[header]
            if meant >= 0 and meant not in put.continues and merge is not None:
                put.loop_merges[meant], put.continues[meant] = merge, target
    return put


def hollow_loops(function: Function) -> Wishes:
    """A dead block that branches back, as the layout has it, may be the continue target of a loop that never
    goes round. Front ends write such a loop for the sake of its breaks."""
    assert function.schedule is not None
    flow, wishes = Flow(function), Wishes()
    place = ranks(function.schedule.layout, len(function.blocks))
    taken = {ENTRY, *flow.loops.headers, *(merge.header for merge in function.merges)}
    named = {block for merge in function.merges for block in merge.operands}
    for block in set(range(len(place))).difference(flow.rpo, named):
        for header in flow.succs[block]:
            if (
                header in flow.dominators
                and header not in taken
                and flow.succs[header]
                and place[header] < place[block]
            ):
                wishes.continues.setdefault(header, block)
    return wishes


def compatible(wishes: Wishes, sketch: Sketch) -> tuple[Wishes, View]:
    """Without the wishes that cross another, and with the structural graph of the rest."""
    while True:
        view = sketch.view([*sketch.declared_edges(), *wishes.edges()])
        parent, rank = view.tree.parent, view.rank

        def goes_round(header: int, view: View = view) -> bool:
            return any(view.rank[pred] >= view.rank[header] for pred in view.preds[header])

        kept = Wishes(
            {h: block for h, block in wishes.selections.items() if parent[block] == h and rank[h] >= 0},
            {h: block for h, block in wishes.loop_merges.items() if parent[block] == h and goes_round(h)},
            {h: block for h, block in wishes.continues.items() if parent[block] == h and goes_round(h)},
        )
        if kept == wishes:
            return kept, view
        wishes = kept
