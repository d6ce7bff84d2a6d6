"""A control-flow graph while it is being structured. It holds no nodes, so it is cheap to make again.

A pass never changes the order in which the blocks with code run. It only *gathers* edges into a new flow
block, and later parts them again with *tests*, as LLVM's ControlFlowHub does. So each edge keeps its goals,
from which the SSA updater works out the flag of each test.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple

from declsched.analysis.dominators import Tree, dominator_tree
from declsched.ir.model import ENTRY, Function
from declsched.support.graphs import Walk, depth_first, ranks, reverse


class Unfit(Exception):
    """The given merges that were to be kept leave no way to structure the rest."""


@dataclass(slots=True, eq=False)
class Edge:
    """An edge. Its `goals` are the blocks with code that control may be bound for as it passes.

    `stops` holds the target, with the goals. Until a test tells them apart, an edge may have several targets.
    """

    source: int
    stops: dict[int, frozenset[int]]

    @property
    def target(self) -> int:
        (target,) = self.stops
        return target

    @property
    def goals(self) -> frozenset[int]:
        first, *others = self.stops.values()
        return first.union(*others) if others else first


class ConstructKind(Enum):
    SELECTION = auto()
    WRAPPER = auto()  # a switch of one case, there to be left by a break
    LOOP = auto()


class Construct(NamedTuple):
    kind: ConstructKind
    merge: int
    continue_target: int | None = None

    @property
    def operands(self) -> tuple[int, ...]:
        return (self.merge,) if self.continue_target is None else (self.merge, self.continue_target)


class ObstacleKind(Enum):
    """Why merges and splits were not enough."""

    ENTRIES = auto()  # the loop at `header` is also entered at `block`
    EXITS = auto()  # the loop at `header` is left for `block`, and for some other block
    CONVERGENCE = auto()  # like EXITS, where one exit would do if the loop took in a convergent operation
    SKIP = auto()  # a path to `block` passes over the merge block of a selection, from `header` on
    BREAKS = auto()  # like EXITS, for a switch


class Obstacle(NamedTuple):
    cause: ObstacleKind
    header: int
    block: int


class CfgView(NamedTuple):
    """The analyses of a CFG as it was at one moment."""

    succs: list[list[int]]
    preds: list[list[int]]
    walk: Walk
    rpo: list[int]
    rank: list[int]
    tree: Tree

    def is_join(self, block: int) -> bool:
        """Back edges do not count."""
        return sum(self.rank[pred] < self.rank[block] for pred in self.preds[block]) > 1


class Cfg:
    """The function's blocks come first, then copies of them, then flow blocks: new blocks that only steer."""

    def __init__(self, function: Function, copied: Iterable[int] = ()) -> None:
        assert function.schedule is not None
        self.function = function
        self.edges = [
            [Edge(index, {succ: frozenset((succ,))}) for succ in block.succs]
            for index, block in enumerate(function.blocks)
        ]
        # For each block with code, the function's block that has it.
        self.model = list(range(len(self.edges)))
        for block in copied:
            self._copy_for_each_source(block)
        self.first_flow_block = len(self.edges)
        self.direct_preds = reverse(self.succs())  # as they were before any flow block
        place = ranks(function.schedule.layout, len(function.blocks))
        self.place = [place[model] for model in self.model]  # in the given layout
        self.constructs: dict[int, list[Construct]] = {}  # of each header, innermost first
        self.named: dict[int, int] = {}  # each merge block and continue target, with its header
        self.removed: set[int] = set()  # flow blocks that turned out to be needless
        self.latches: set[int] = set()  # flow blocks that carry back edges
        self.falls: dict[int, dict[int, int]] = {}  # for a switch to reorder: which case falls into which
        self.cuts: dict[int, tuple[int, int]] = {}  # for a flow block that ends a dead edge, that edge
        self.machines: list[list[int]] = []  # the states of each cycle with several entries
        self.guards: dict[int, int] = {}  # for a flow block that tests for a state, that state
        self.in_the_way: set[int] = set()  # joins that a path passes over
        self._obstacles: list[tuple[Obstacle, int | None]] = []
        self._feeders: dict[int, Edge] = {}  # the one edge into a test that follows another

    def _copy_for_each_source(self, block: int) -> None:
        sources = [edges for edges in self.edges if any(block in edge.stops for edge in edges)]
        for edges in sources[1:]:
            copy = len(self.edges)
            self.model.append(self.model[block])
            self.edges.append([Edge(copy, edge.stops) for edge in self.edges[block]])
            for edge in edges:
                if block in edge.stops:
                    edge.stops = {copy: frozenset((copy,))}

    # ---- Questions ----

    def succs(self) -> list[list[int]]:
        return [[stop for edge in edges for stop in edge.stops] for edges in self.edges]

    def view(self, extra_edges: Iterable[tuple[int, int]] = ()) -> CfgView:
        """A walk takes the extra edges first, so what they lead to comes late in reverse post-order."""
        succs: list[list[int]] = [[] for _ in self.edges]
        for source, target in extra_edges:
            succs[source].append(target)
        for targets, own in zip(succs, self.succs(), strict=True):
            targets += own
        walk = depth_first(succs, [ENTRY])
        rpo = walk.postorder[::-1]
        rank = ranks(rpo, len(succs))
        preds = [[pred for pred in sources if rank[pred] >= 0] for sources in reverse(succs)]
        return CfgView(succs, preds, walk, rpo, rank, dominator_tree(succs, ENTRY))

    def declared_edges(self) -> list[tuple[int, int]]:
        edges: list[tuple[int, int]] = []
        for header, constructs in self.constructs.items():
            for construct in reversed(constructs):
                edges += [(header, block) for block in construct.operands]
        return edges

    def is_flow_block(self, block: int) -> bool:
        return block >= self.first_flow_block

    def is_test(self, block: int) -> bool:
        return block >= self.first_flow_block and len(self.edges[block]) == 2

    def is_switch(self, block: int) -> bool:
        return block < self.first_flow_block and self.function.blocks[self.model[block]].switch

    def loop_at(self, header: int) -> Construct | None:
        constructs = self.constructs.get(header, ())
        return next((construct for construct in constructs if construct.kind is ConstructKind.LOOP), None)

    def code_of(self, block: int) -> int:
        """The function's block that a block is, or copies, or leads to."""
        if block in self.guards:
            block = self.guards[block]
        elif self.is_flow_block(block):
            block = min((min(edge.goals) for edge in self.edges[block] if edge.goals), default=ENTRY)
        return self.model[block]

    @property
    def obstacles(self) -> list[Obstacle]:
        return [obstacle for obstacle, test in self._obstacles if test is None or self.is_test(test)]

    # ---- Changes ----

    def declare(self, header: int, construct: Construct) -> None:
        self.constructs.setdefault(header, []).append(construct)
        self.named.update(dict.fromkeys(construct.operands, header))

    def note(self, obstacle: Obstacle, test: int | None = None) -> None:
        """An obstacle that a test stands for is gone if the test goes."""
        self._obstacles.append((obstacle, test))

    def add_flow_block(self, stops: dict[int, frozenset[int]] | None = None) -> int:
        flow_block = len(self.edges)
        self.edges.append([Edge(flow_block, stops)] if stops else [])
        self.place.append(min((self.place[stop] for stop in stops or ()), default=len(self.place)))
        return flow_block

    def gather(self, edges: Iterable[Edge], header: int | None = None) -> int:
        """Returns a new flow block that the edges now lead to. Its one edge out has all of their stops.

        `header` is about to name the flow block as its merge block, so it has to keep its branch.
        """
        by_source: dict[int, list[Edge]] = {}
        for edge in edges:
            by_source.setdefault(edge.source, []).append(edge)
        self._undo_needless_tests(by_source, header)
        entering: list[Edge] = []
        for own in by_source.values():
            # A phi can tell only blocks apart, so of one block's edges only those for one goal come directly.
            by_goals: dict[frozenset[int], list[Edge]] = {}
            for edge in own:
                by_goals.setdefault(edge.goals, []).append(edge)
            direct, *others = sorted(by_goals.values(), key=len, reverse=True)
            entering += direct + [self.edges[self._flow_block_for(group)][0] for group in others]
        return self._flow_block_for(entering)

    def _flow_block_for(self, edges: Sequence[Edge]) -> int:
        flow_block = self.add_flow_block(_all_stops(edges))
        for edge in edges:
            edge.stops = {flow_block: edge.goals}
        return flow_block

    def _undo_needless_tests(self, by_source: dict[int, list[Edge]], header: int | None) -> None:
        """A test whose two edges are gathered again has nothing to decide."""
        pending = list(by_source)
        while pending:
            test = pending.pop()
            if (
                not self.is_test(test)
                or len(by_source[test]) < 2
                or test in self.constructs
                or test == header
            ):
                continue
            stops = _all_stops(by_source.pop(test))
            if test in self._feeders and test not in self.named:
                edge = self._feeders[test]
                edge.stops, self.edges[test] = stops, []
                self.removed.add(test)
                pending.append(edge.source)
            else:
                edge = Edge(test, stops)
                self.edges[test] = [edge]
            by_source.setdefault(edge.source, []).append(edge)

    def add_test(self, flow_block: int, first: Iterable[int]) -> tuple[Edge, Edge]:
        """Parts the flow block's one edge in two: for the `first` stops, and for the others."""
        stops = dict(self.edges[flow_block][0].stops)
        taken = Edge(flow_block, {stop: stops.pop(stop) for stop in first})
        self.edges[flow_block] = [taken, other := Edge(flow_block, stops)]
        return taken, other

    def add_tests(
        self, flow_block: int, first_of: Callable[[list[int]], list[int]], why: Obstacle
    ) -> list[Edge]:
        """Tests until each edge has one stop, and returns those edges."""
        done: list[Edge] = []
        pending = [flow_block]
        while pending:
            test = pending.pop()
            stops = list(self.edges[test][0].stops)
            if len(stops) == 1:
                return self.edges[test].copy()
            first = first_of(stops)
            self.note(why._replace(block=first[-1]), test)
            for edge in self.add_test(test, first):
                if len(edge.stops) == 1:
                    done.append(edge)
                else:
                    pending.append(self._flow_block_for([edge]))
                    self._feeders[pending[-1]] = edge
        return done

    def dissolve(self, flow_block: int, entering: Iterable[Edge]) -> None:
        (onward,) = self.edges[flow_block]
        for edge in entering:
            edge.stops = {onward.target: edge.goals}
        self.edges[flow_block] = []
        self.removed.add(flow_block)


def _all_stops(edges: Iterable[Edge]) -> dict[int, frozenset[int]]:
    goal_sets: dict[int, set[frozenset[int]]] = {}
    for edge in edges:
        for stop, goals in edge.stops.items():
            goal_sets.setdefault(stop, set()).add(goals)
    # One set is shared, not copied.
    return {
        stop: frozenset[int]().union(*sets) if len(sets) > 1 else sets.pop()
        for stop, sets in goal_sets.items()
    }
