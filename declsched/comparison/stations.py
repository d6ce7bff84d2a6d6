"""One control-flow graph for two versions of a function.

Splitting a block or an edge changes no decision. So the blocks that decide are paired up, and every block
is known by its station: the set of decisions' ways that lead through it without a further decision.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

from declsched.analysis.flow import Flow
from declsched.ir.model import ENTRY, Function, Meaning
from declsched.support.errors import InputError


class Mismatch(InputError):
    """The two are not the same program."""


@dataclass(slots=True)
class Version:
    function: Function
    meanings: Sequence[Meaning]
    flow: Flow = field(init=False)
    # A set of ways is the sum of their random tags, so that unions are cheap.
    station: dict[int, int] = field(default_factory=dict)
    edge: dict[tuple[int, int], int] = field(default_factory=dict)
    decisions: set[int] = field(default_factory=set)

    def __post_init__(self) -> None:
        self.flow = Flow(self.function)

    def ways(self, block: int) -> Sequence[int]:
        """A switch's successors go by their labels, as a repair may have reordered them."""
        assert self.function.schedule is not None
        succs, nodes = self.flow.succs[block], self.function.schedule.order[block]
        cases = self.meanings[nodes[-1]].cases if nodes else ()
        return (
            [succ for _, succ in sorted(zip(cases, succs, strict=True))]
            if len(cases) == len(succs)
            else succs
        )


def find_stations(before: Version, after: Version) -> None:
    """Fills in both versions."""
    ahead = [_next_decisions(version) for version in (before, after)]
    tags: list[dict[tuple[int, int], int]] = [{}, {}]
    partner: dict[int, int] = {}
    pending = [(ahead[0][ENTRY], ahead[1][ENTRY])]
    while pending:
        old, new = pending.pop()
        if partner.get(old) == new:
            continue
        ways = before.ways(old), after.ways(new)
        if old in partner or new in after.decisions or len(ways[0]) != len(ways[1]):
            raise Mismatch(f"the branches differ at {after.function.spell_block(new)}")
        partner[old] = new
        before.decisions.add(old)
        after.decisions.add(new)
        for way, succs in enumerate(zip(*ways, strict=True)):
            for side, edge in enumerate(zip((old, new), succs, strict=True)):
                tags[side][edge] = tags[side].get(edge, 0) + _tag(old, way)
            pending.append((ahead[0][succs[0]], ahead[1][succs[1]]))
    for version, tagged in zip((before, after), tags, strict=True):
        _spread(version, tagged)


def _tag(block: int, way: int) -> int:
    return hash(f"{block}/{way}")


def _next_decisions(version: Version) -> dict[int, int]:
    """A cycle that decides nothing counts as deciding at its last block."""
    flow, ahead = version.flow, dict[int, int]()
    for start in flow.rpo:
        path: dict[int, None] = {}
        block = start
        while block not in ahead and len(flow.succs[block]) == 1 and block not in path:
            path[block] = None
            block = flow.succs[block][0]
        end = next(reversed(path)) if block in path else ahead.get(block, block)
        ahead.update(dict.fromkeys([*path, block], end))
    return ahead


def _spread(version: Version, tags: dict[tuple[int, int], int]) -> None:
    flow, station = version.flow, version.station
    station.update(dict.fromkeys(flow.rpo, 0))
    station[ENTRY] = _tag(-1, 0)
    version.edge.update(tags)
    for (_, succ), tag in tags.items():
        station[succ] += tag
    plain = [block for block in flow.rpo if block not in version.decisions]
    waiting = dict.fromkeys(flow.rpo, 0)
    for block in plain:
        waiting[flow.succs[block][0]] += 1
    ready = [block for block in plain if not waiting[block]]
    while ready:
        block = ready.pop()
        (succ,) = flow.succs[block]
        version.edge[block, succ] = station[block]
        station[succ] += station[block]
        waiting[succ] -= 1
        if not waiting[succ] and succ not in version.decisions:
            ready.append(succ)
