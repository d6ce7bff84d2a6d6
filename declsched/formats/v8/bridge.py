"""Between the two models of one compilation: the graph alone, and a schedule of it."""

from __future__ import annotations

from dataclasses import replace
from itertools import chain

from declsched.formats.v8 import clones
from declsched.formats.v8.listing import Entry, ListedBlock, spell_entry
from declsched.formats.v8.scheduled import Scheduled
from declsched.formats.v8.unscheduled import Unscheduled
from declsched.ir.model import ENTRY, Floating, Function, Number, Role, Schedule
from declsched.support.graphs import depth_first, reverse


def relate(scheduled: Scheduled, unscheduled: Unscheduled) -> None:
    """Gives the schedule the graph's frequencies, so that costs compare, and notes where it has each item."""
    function, graph, control = scheduled.function, unscheduled.function, unscheduled.control
    assert function.schedule is not None
    relative, preds = unscheduled.flow.frequency, reverse([block.succs for block in function.blocks])
    exits = {region.exit: index for index, region in enumerate(graph.regions)}
    cloned, node_of = clones.with_clones(unscheduled, scheduled)
    hint: list[list[int]] = [[] for _ in graph.blocks]
    place: dict[int, int] = {}  # for each of the schedule's blocks, the graph's block that it is part of
    host: dict[int, int] = {}
    scale: dict[int, Number] = {-1: 1}
    for block in reversed(depth_first([block.succs for block in function.blocks], [ENTRY]).postorder):
        entries = scheduled.listed[block].entries
        own = control.block_of_head.get(entries[0].id, ENTRY) if entries else ENTRY
        region = unscheduled.owner[own]
        if region not in scale:
            above = next((pred for pred in preds[block] if pred in place), ENTRY)
            host[region], scale[region] = place.get(above, ENTRY), function.blocks[above].freq or 0
            hint[host[region]].append(len(cloned.nodes) + region)
        place[block] = host[region] if own in exits else own
        function.blocks[block].freq = relative[own] * scale[region]
        ending = control.terminators.get(entries[-1].id) if entries else None
        if ending is not None and len(chances := unscheduled.flow.chances[ending]) == len(
            function.blocks[block].succs
        ):
            function.blocks[block].weights = tuple(chances.values())
        for entry in entries:
            if (node := node_of.get(entry.id)) is not None:
                hint[place[block] if (pin := cloned.nodes[node].pin) is None else pin].append(node)
    function.floating = _floating(graph, cloned, hint, len(function.facts.get("clone", ())))


def _floating(graph: Function, cloned: Function, hint: list[list[int]], clone_count: int) -> Floating:
    layout, kept = list(range(len(hint))), len(cloned.nodes) - len(graph.nodes)
    if not clone_count:
        return Floating(graph, Schedule(hint, layout), None)
    advice = (
        f"V8 has cloned {clone_count} nodes into the branches that need them; "
        "without --clone, declsched places each node once, so V8 may do better"
    )
    added = range(len(graph.nodes), len(cloned.nodes))
    plain = [
        [item - kept if item >= added.stop else item for item in items if item not in added] for items in hint
    ]
    with_copies = Floating(cloned, Schedule(hint, layout), advice if kept < clone_count else None)
    return Floating(graph, Schedule(plain, layout), advice, with_copies)


def from_graph(result: Function, unscheduled: Unscheduled, given: Scheduled | None) -> list[ListedBlock]:
    """V8 begins a block only at a head node, so the pieces that splicing leaves are joined up again."""
    assert result.schedule is not None
    order, vertices = result.schedule.order, clones.vertices(result, unscheduled)
    words = {entry.id: entry for entry in given.entries if entry.text} if given else {}
    headed = set(unscheduled.control.block_of_head.values())
    listed: dict[int, ListedBlock] = {}
    joined_to: dict[int, int] = {}
    for head in (block for block in result.schedule.layout if block in headed):
        pieces = [head]
        while len(succs := result.blocks[pieces[-1]].succs) == 1 and succs[0] not in headed:
            pieces.append(succs[0])
        joined_to.update(dict.fromkeys(pieces, head))
        entries: list[Entry] = []
        for node in chain.from_iterable(order[piece] for piece in pieces):
            ends = result.nodes[node].role is Role.TERMINATOR
            entries += [spell_entry(vertex, words.get(origin), ends) for origin, vertex in vertices[node]]
        listed[head] = ListedBlock(head, "", False, [], list(succs), entries)
    for head, block in listed.items():
        block.preds = [joined_to[pred] for pred, _ in result.nodes[order[head][0]].incoming]
    _mark_deferred(listed, unscheduled.control.cold)
    return list(listed.values())


def _mark_deferred(listed: dict[int, ListedBlock], cold: set[int]) -> None:
    """As V8 does: a block is deferred if it is cold, or if all its forward edges come from deferred blocks."""
    position = {head: index for index, head in enumerate(listed)}
    for head, block in listed.items():
        forward = [listed[pred].is_deferred for pred in block.preds if position[pred] < position[head]]
        block.is_deferred = head in cold or (bool(forward) and all(forward))


def from_schedule(result: Function, given: Scheduled) -> list[ListedBlock]:
    """The given lines, in their new places."""
    assert result.schedule is not None
    entries = clones.entries(result, given)
    return [
        replace(given.listed[block], entries=[entries[node] for node in result.schedule.order[block]])
        for block in result.schedule.layout
    ]
