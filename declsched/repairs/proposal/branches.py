"""Gives each branch and each switch its merge. The loops have theirs by now.

It works up the dominator tree. A block's children are its *arms*, which only its own branch leads to,
and its *followers*, where paths join. The first follower is the block's merge block.

A way that leaves a subtree is *pending* until its target's turn comes. While it starts at the top level of
the subtree, it can reach any merge block. Once a selection has closed around it, it is *deep*, and only a
break gets it out: so its target has to end a switch, a real one or a wrapper. A switch in turn catches
every break, so a way that wants to go further needs a flag. Ways to the merge block or the continue target
of the innermost loop are free of all this.
"""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from declsched.repairs.proposal.cases import Cases
from declsched.repairs.sketch import Cause, Frame, Kind, Obstacle, Sketch, Unfit, View, Way


class Manner(NamedTuple):
    insisted: Collection[int] = ()  # blocks that get a selection merge even if they need none
    by_break: Collection[int] = ()  # targets that are going to end a switch, so that deep ways cost nothing
    may_reorder: bool = True  # the cases of a switch
    is_lenient: bool = False  # a join may stay undeclared, where that saves a wrapper


@dataclass(slots=True)
class _Run:
    """A block and its followers, while their constructs are closed from the inside out."""

    start: int  # a wrapper that begins here holds every pending way
    head: int | None  # a two-way branch that has no merge yet
    pending: list[Way]
    arms: Sequence[int] = ()  # those of `head`


class BranchPass:
    def __init__(self, sketch: Sketch, view: View, wished: Mapping[int, int], manner: Manner) -> None:
        self._sketch, self._view, self._wished, self._manner = sketch, view, wished, manner
        self._loops = {header: frames[0] for header, frames in sketch.frames.items()}
        self._labels = {
            block for header, loop in self._loops.items() for block in loop.operands if block != header
        }
        self._pending: dict[int, list[Way]] = {}
        self._deep: set[Way] = set()
        self._left: dict[int, int] = {}  # for a target, the last switch that a way left for it
        self.by_break: set[int] = set()
        self.landed: list[int] = []  # the target of each landing that is only there to end a selection
        self.loose_switches: set[int] = set()  # that could end at a later block just as well

    def run(self) -> None:
        sketch, view = self._sketch, self._view
        for block in reversed(view.rpo):
            loop = self._loops.get(block)
            if loop is not None:
                del sketch.frames[block]
            children = [child for child in view.tree.children[block] if child not in self._labels]
            pending = self._structure(block, sorted(children, key=view.rank.__getitem__))
            if loop is not None:
                if pending or self._pending.get(loop.operands[1]) or view.tree.parent[loop.merge] != block:
                    raise Unfit
                sketch.declare(block, loop)
                pending = self._pending.pop(loop.merge)
            self._pending[block] = pending

    def _is_free(self, way: Way) -> bool:
        return way.target in self._labels or self._view.rank[way.target] <= self._view.rank[way.source]

    def _is_join(self, block: int) -> bool:
        rank = self._view.rank
        return sum(rank[pred] < rank[block] for pred in self._view.preds[block]) > 1

    def _structure(self, block: int, children: list[int]) -> list[Way]:
        """Returns what is pending from the block's subtree."""
        sketch = self._sketch
        if sketch.is_switch(block):
            run, followers = self._switch(block, children)
        else:
            followers = [
                child for child in children if child == self._wished.get(block) or self._is_join(child)
            ]
            arms = [child for child in children if child not in followers]
            jumps = [way for way in sketch.ways[block] if way.target not in arms and not self._is_free(way)]
            if not followers:
                return self._without_join(block, arms, jumps)
            run = _Run(block, block, _joined(jumps, *map(self._pending.pop, arms)), arms)
            followers = self._past_undeclared_joins(run, followers)
            if not followers:
                return self._end_at_landing(block, run.pending)
        for follower in followers:
            self._close(run, follower)
            run.pending = _joined(run.pending, self._pending.pop(follower))
        return run.pending

    # ---- Selections ----

    def _past_undeclared_joins(self, run: _Run, followers: list[int]) -> list[int]:
        """Takes joins into the selection: those ahead of a given merge block, and those that a lenient
        proposal can get no wrapper for. Returns the other followers."""
        wished = self._wished.get(run.start)
        for at, follower in enumerate(followers):
            bound, others = _parted(run.pending, follower)
            is_passed = any(way not in self._deep and not self._may_be_deep(way) for way in others)
            is_wanted = wished in followers[at + 1 :] or (
                self._manner.is_lenient and is_passed and wished is None
            )
            if not is_wanted or any(way in self._deep or len(way.stops) > 1 for way in bound):
                return followers[at:]
            if wished is None:
                self._sketch.undeclared.append(follower)
            run.pending = _joined(others, self._pending.pop(follower))
        return []

    def _may_be_deep(self, way: Way) -> bool:
        return all(stop in self._manner.by_break for stop in way.stops)

    def _close(self, run: _Run, follower: int) -> None:
        bound, others = _parted(run.pending, follower)
        if run.head is None or not self._deep.isdisjoint(bound):
            self._sketch.note(Obstacle(Cause.SKIP, run.start, follower))
            if run.head is not None and len(run.arms) > 1:
                # Every way out is a break now, so either arm will do as the branch's merge block.
                self._sketch.declare(
                    run.head, Frame(Kind.SELECTION, max(run.arms, key=self._sketch.place.__getitem__))
                )
            self._close_breakable(run, Kind.WRAPPER, follower)
            return
        head, run.head, run.arms, merge = run.head, None, (), follower
        if any(len(way.stops) > 1 for way in bound):
            # A test is due here in any case, and what else passes it needs no wrapper.
            along = [way for way in others if way not in self._deep and not self._may_be_deep(way)]
            others = [way for way in others if way in self._deep or self._may_be_deep(way)]
            merge = run.head = self._sketch.gather([*bound, *along], head)
            run.start = run.start if others else merge
            run.pending = [*others, self._test_for(follower, head, merge)]
        else:
            run.pending = others
        if others:
            self._sketch.in_the_way.add(follower)
        self._deep.update(others)
        self._sketch.declare(head, Frame(Kind.SELECTION, merge))

    def _test_for(self, follower: int, header: int, hub: int) -> Way:
        """Returns the way past the follower."""
        if follower not in self._sketch.ways[hub][0].stops:
            raise Unfit
        _, past = self._sketch.add_test(hub, [follower])
        self._sketch.note(
            Obstacle(
                Cause.BREAKS,
                self._left.get(follower, header),
                min(past.stops, key=self._view.rank.__getitem__),
            ),
            hub,
        )
        self._sketch.in_the_way.add(follower)
        return past

    def _without_join(self, block: int, arms: list[int], jumps: list[Way]) -> list[Way]:
        """A branch with a jump for one of its ways needs no merge. Otherwise an arm serves as the merge
        block, if the other arm can do without it."""
        sketch, ways = self._sketch, self._sketch.ways[block]
        from_arm = {arm: self._pending.pop(arm) for arm in arms}
        is_insisted = block in self._manner.insisted and len(ways) > 1
        if len(arms) < 2 and not (
            is_insisted and all(self._view.rank[w.target] > self._view.rank[block] for w in ways)
        ):
            return _joined(jumps, *from_arm.values())
        nearest = {arm: self._nearest_stop(pending) for arm, pending in from_arm.items()}
        first = min([*nearest.values(), self._nearest_stop(jumps)])
        takers = [arm for arm in arms if nearest[arm] == first]
        if first < len(self._view.rank) and len(takers) + (self._nearest_stop(jumps) == first) > 1:
            return self._end_at_landing(block, _joined(jumps, *from_arm.values()))
        if not takers:
            if jumps:
                return self._end_at_landing(block, _joined(jumps, *from_arm.values()))
            sketch.declare(block, Frame(Kind.SELECTION, sketch.gather(ways[-1:])))
            return []
        merge = max(takers, key=sketch.place.__getitem__)
        sketch.declare(block, Frame(Kind.SELECTION, merge))
        after = from_arm.pop(merge)
        inside = _joined(jumps, *from_arm.values())
        self._deep.update(inside)
        return _joined(inside, after)

    def _nearest_stop(self, pending: list[Way]) -> int:
        """The rank of the first block that a way has to stay at the top level for; past the last if none."""
        rank, by_break = self._view.rank, self._manner.by_break
        stops = (
            stop for way in pending if way not in self._deep for stop in way.stops if stop not in by_break
        )
        return min(map(rank.__getitem__, stops), default=len(rank))

    def _end_at_landing(self, block: int, pending: list[Way]) -> list[Way]:
        sketch, first = self._sketch, self._nearest_stop(pending)
        top = [way for way in pending if way not in self._deep]
        if not top:
            raise Unfit
        stop = self._view.rpo[first] if first < len(self._view.rpo) else next(iter(top[0].stops))
        hub = sketch.gather([way for way in top if stop in way.stops], block)
        sketch.declare(block, Frame(Kind.SELECTION, hub))
        self.landed.append(stop)
        others = [way for way in pending if self._is_pending(way)]
        self._deep.update(others)
        return [*others, *sketch.ways[hub]]

    def _is_pending(self, way: Way) -> bool:
        """Whether it still waits, or was gathered just now."""
        return way in self._sketch.ways[way.source] and min(way.stops) < len(self._view.rank)

    # ---- Switches ----

    def _close_breakable(self, run: _Run, kind: Kind, follower: int | None) -> None:
        header, run.head, run.arms, merge = run.start, None, (), follower
        if merge is None or any(way.stops.keys() != {merge} for way in run.pending):
            merge = self._sketch.gather(run.pending, header)
            run.start, run.pending = merge, self._sketch.ways[merge].copy()
            if len(run.pending[0].stops) > 1:
                self._left.update(dict.fromkeys(run.pending[0].stops, header))
            if follower is not None:
                run.head, run.pending = merge, [self._test_for(follower, header, merge)]
        else:
            run.pending = []
        self.by_break.update(() if follower is None else (follower,))
        self._sketch.declare(header, Frame(kind, merge))

    def _switch(self, block: int, children: list[int]) -> tuple[_Run, list[int]]:
        """Closes the switch itself. Returns what is pending after it, and the followers that are left."""
        sketch = self._sketch
        jumps: dict[int, list[Way]] = {}
        for way in sketch.ways[block]:
            if self._is_free(way):
                jumps.setdefault(way.target, []).append(way)
        # A case cannot stand for a break or a continue.
        landings = [sketch.gather(ways) for ways in jumps.values()]
        cases = Cases([way.target for way in sketch.ways[block]], self._deep, self._manner.may_reorder)
        for child in [*landings, *children]:
            cases.sort(
                child, self._pending.setdefault(child, []), may_be_case=child != self._wished.get(block)
            )
        leaving = cases.leaving()
        direct = [way for way in sketch.ways[block] if way.target not in leaving]
        followers = cases.followers
        if not followers:
            self.loose_switches.add(block)
            followers = [] if direct else self._case_to_end_at(cases, leaving)
            for case in followers:
                cases.make_merge_block(case)
                del leaving[case]
        if not cases.are_in_order():
            sketch.falls[block] = cases.falls
        run = _Run(block, None, _joined(direct, *leaving.values()))
        self._close_breakable(run, Kind.SELECTION, followers[0] if followers else None)
        if followers:
            run.pending = _joined(run.pending, self._pending.pop(followers[0]))
        return run, followers[1:]

    def _case_to_end_at(self, cases: Cases, leaving: dict[int, list[Way]]) -> list[int]:
        """A case that all the others can end in. If its own deep ways could be breaks instead, none."""
        onward = [case for case, pending in leaving.items() if pending]
        ends = [case for case in onward or leaving if case not in cases.falls] if len(onward) < 2 else []
        if onward and ends:
            pending = leaving[ends[0]]
            has_one_stop = len({stop for way in pending for stop in way.stops}) == 1
            if has_one_stop and any(way in self._deep and not self._may_be_deep(way) for way in pending):
                return []
        joins = set(cases.falls.values())
        return [max(ends, key=lambda case: (case in joins, self._sketch.place[case]))] if ends else []


def _parted(pending: list[Way], stop: int) -> tuple[list[Way], list[Way]]:
    return [way for way in pending if stop in way.stops], [way for way in pending if stop not in way.stops]


def _joined(*lists: list[Way]) -> list[Way]:
    """The longest list takes in the others, so that a long sequence is not copied at every step."""
    longest = max(lists, key=len)
    for other in lists:
        if other is not longest:
            longest += other
    return longest
