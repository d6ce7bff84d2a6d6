"""A control-flow graph while it is being structured. It holds no nodes, so it is cheap to make again."""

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
class Way:
    """An edge. Its `goals` are the blocks with code that control may be bound for as it passes.

    `stops` holds the target, with the goals. Until a test tells them apart, a way may have several targets.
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


class Kind(Enum):
    SELECTION = auto()
    WRAPPER = auto()  # a switch of one case, there to be left by a break
    LOOP = auto()


class Frame(NamedTuple):
    kind: Kind
    merge: int
    continue_target: int | None = None

    @property
    def operands(self) -> tuple[int, ...]:
        return (self.merge,) if self.continue_target is None else (self.merge, self.continue_target)


class Cause(Enum):
    """Why merges and splits were not enough."""

    ENTRIES = auto()  # the loop at `header` is also entered at `block`
    EXITS = auto()  # the loop at `header` is left for `block`, and for some other block
    SKIP = auto()  # a path to `block` passes over the merge block of a selection, from `header` on
    BREAKS = auto()  # like EXITS, for a switch


class Obstacle(NamedTuple):
    cause: Cause
    header: int
    block: int


class View(NamedTuple):
    """The analyses of a sketch as it was at one moment."""

    succs: list[list[int]]
    preds: list[list[int]]
    walk: Walk
    rpo: list[int]
    rank: list[int]
    tree: Tree


class Sketch:
    """The function's blocks come first, then copies of them, then hubs: new blocks that only steer."""

    def __init__(self, function: Function, copied: Iterable[int] = ()) -> None:
        assert function.schedule is not None
        self.function = function
        self.ways = [
            [Way(index, {succ: frozenset((succ,))}) for succ in block.succs]
            for index, block in enumerate(function.blocks)
        ]
        self.model = list(range(len(self.ways)))  # for each block with code, the function's block that has it
        for block in copied:
            self._copy_for_each_source(block)
        self.first_hub = len(self.ways)
        self.direct_preds = reverse(self.succs())  # as they were before any hub
        place = ranks(function.schedule.layout, len(function.blocks))
        self.place = [place[model] for model in self.model]  # in the given layout
        self.frames: dict[int, list[Frame]] = {}  # of each header, innermost first
        self.named: dict[int, int] = {}  # each merge block and continue target, with its header
        self.removed: set[int] = set()  # hubs that turned out to be needless
        self.latches: set[int] = set()  # hubs that carry back edges
        self.falls: dict[int, dict[int, int]] = {}  # for a switch to reorder: which case falls into which
        self.cuts: dict[int, tuple[int, int]] = {}  # for a hub that ends a dead edge, that edge
        self.undeclared: list[int] = []  # joins that no merge names
        self.in_the_way: set[int] = set()  # joins that a path passes over
        self._obstacles: list[tuple[Obstacle, int | None]] = []
        self._feeders: dict[int, Way] = {}  # the one way into a test that follows another

    def _copy_for_each_source(self, block: int) -> None:
        sources = [ways for ways in self.ways if any(block in way.stops for way in ways)]
        for ways in sources[1:]:
            copy = len(self.ways)
            self.model.append(self.model[block])
            self.ways.append([Way(copy, way.stops) for way in self.ways[block]])
            for way in ways:
                if block in way.stops:
                    way.stops = {copy: frozenset((copy,))}

    # ---- Questions ----

    def succs(self) -> list[list[int]]:
        return [[stop for way in ways for stop in way.stops] for ways in self.ways]

    def view(self, extra_edges: Iterable[tuple[int, int]] = ()) -> View:
        """A walk takes the extra edges first, so what they lead to comes late in reverse post-order."""
        succs: list[list[int]] = [[] for _ in self.ways]
        for source, target in extra_edges:
            succs[source].append(target)
        for targets, own in zip(succs, self.succs(), strict=True):
            targets += own
        walk = depth_first(succs, [ENTRY])
        rpo = walk.postorder[::-1]
        rank = ranks(rpo, len(succs))
        preds = [[pred for pred in sources if rank[pred] >= 0] for sources in reverse(succs)]
        return View(succs, preds, walk, rpo, rank, dominator_tree(succs, ENTRY))

    def declared_edges(self) -> list[tuple[int, int]]:
        return [
            (header, block)
            for header, frames in self.frames.items()
            for frame in reversed(frames)
            for block in frame.operands
        ]

    def is_hub(self, block: int) -> bool:
        return block >= self.first_hub

    def is_test(self, block: int) -> bool:
        return block >= self.first_hub and len(self.ways[block]) == 2

    def is_switch(self, block: int) -> bool:
        return block < self.first_hub and self.function.blocks[self.model[block]].switch

    def code_of(self, block: int) -> int:
        """The function's block that a block is, or copies, or leads to."""
        while self.is_hub(block):
            block = min((goal for way in self.ways[block] for goal in way.goals), default=ENTRY)
        return self.model[block]

    @property
    def obstacles(self) -> list[Obstacle]:
        return [obstacle for obstacle, test in self._obstacles if test is None or self.is_test(test)]

    # ---- Changes ----

    def declare(self, header: int, frame: Frame) -> None:
        self.frames.setdefault(header, []).append(frame)
        self.named.update(dict.fromkeys(frame.operands, header))

    def note(self, obstacle: Obstacle, test: int | None = None) -> None:
        """An obstacle that a test stands for is gone if the test goes."""
        self._obstacles.append((obstacle, test))

    def add_hub(self, stops: dict[int, frozenset[int]] | None = None) -> int:
        hub = len(self.ways)
        self.ways.append([Way(hub, stops)] if stops else [])
        self.place.append(min((self.place[stop] for stop in stops or ()), default=len(self.place)))
        return hub

    def gather(self, ways: Iterable[Way], header: int | None = None) -> int:
        """Returns a new hub that the ways now lead to. Its one way out has all of their stops.

        `header` is about to name the hub as its merge block, so it has to keep its branch.
        """
        by_source: dict[int, list[Way]] = {}
        for way in ways:
            by_source.setdefault(way.source, []).append(way)
        self._undo_needless_tests(by_source, header)
        entering: list[Way] = []
        for own in by_source.values():
            # A phi can tell only blocks apart, so of one block's ways only those for one goal come directly.
            by_goals: dict[frozenset[int], list[Way]] = {}
            for way in own:
                by_goals.setdefault(way.goals, []).append(way)
            direct, *others = sorted(by_goals.values(), key=len, reverse=True)
            entering += direct + [self.ways[self._hub_for(group)][0] for group in others]
        return self._hub_for(entering)

    def _hub_for(self, ways: Sequence[Way]) -> int:
        hub = self.add_hub(_all_stops(ways))
        for way in ways:
            way.stops = {hub: way.goals}
        return hub

    def _undo_needless_tests(self, by_source: dict[int, list[Way]], header: int | None) -> None:
        """A test whose two ways are gathered again has nothing to decide."""
        pending = list(by_source)
        while pending:
            test = pending.pop()
            if not self.is_test(test) or len(by_source[test]) < 2 or test in self.frames or test == header:
                continue
            stops = _all_stops(by_source.pop(test))
            if test in self._feeders and test not in self.named:
                way = self._feeders[test]
                way.stops, self.ways[test] = stops, []
                self.removed.add(test)
                pending.append(way.source)
            else:
                way = Way(test, stops)
                self.ways[test] = [way]
            by_source.setdefault(way.source, []).append(way)

    def add_test(self, hub: int, first: Iterable[int]) -> tuple[Way, Way]:
        """Parts the hub's one way in two: for the `first` stops, and for the others."""
        stops = dict(self.ways[hub][0].stops)
        taken = Way(hub, {stop: stops.pop(stop) for stop in first})
        self.ways[hub] = [taken, other := Way(hub, stops)]
        return taken, other

    def add_tests(self, hub: int, first_of: Callable[[list[int]], list[int]], why: Obstacle) -> list[Way]:
        """Tests until each way has one stop, and returns those ways."""
        done: list[Way] = []
        pending = [hub]
        while pending:
            test = pending.pop()
            stops = list(self.ways[test][0].stops)
            if len(stops) == 1:
                return self.ways[test].copy()
            first = first_of(stops)
            self.note(why._replace(block=first[-1]), test)
            for way in self.add_test(test, first):
                if len(way.stops) == 1:
                    done.append(way)
                else:
                    pending.append(self._hub_for([way]))
                    self._feeders[pending[-1]] = way
        return done

    def dissolve(self, hub: int, entering: Iterable[Way]) -> None:
        (onward,) = self.ways[hub]
        for way in entering:
            way.stops = {onward.target: way.goals}
        self.ways[hub] = []
        self.removed.add(hub)


def _all_stops(ways: Iterable[Way]) -> dict[int, frozenset[int]]:
    stops: dict[int, frozenset[int]] = {}
    for way in ways:
        for stop, goals in way.stops.items():
            stops[stop] = goals if stop not in stops or stops[stop] <= goals else stops[stop] | goals
    return stops
