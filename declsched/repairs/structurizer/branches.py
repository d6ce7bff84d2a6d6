"""Gives each branch and each switch its merge. The loops have theirs by now.

It works up the dominator tree, as Ramsey's "Beyond Relooper" (2022) works down it.
A block's children are its *arms*, which only its own branch leads to, and its *followers*, where paths join.
The first follower is the block's merge block. A *landing* is a flow block that only serves as a merge block.

An edge that leaves a subtree is *pending* until its target's turn comes. While it starts at the top level of
the subtree, it can reach any merge block. Once a selection has closed around it, it is *deep*, and only a
break gets it out: so its target has to end a switch, a real one or a wrapper. A switch in turn catches
every break, so an edge that wants to go further needs a flag. Edges to the merge block or the continue target
of the innermost loop are free of all this.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from declsched.repairs.structurizer.cases import Cases
from declsched.repairs.structurizer.cfg import (
    Cfg,
    CfgView,
    Construct,
    ConstructKind,
    Edge,
    Obstacle,
    ObstacleKind,
    Unfit,
)


class BranchOptions(NamedTuple):
    is_convergent: Callable[[int], bool]  # whether a block of the function dominates a convergent operation
    insisted: Collection[int] = ()  # blocks that get a selection merge even if they need none
    by_break: Collection[int] = ()  # targets that are going to end a switch, so that deep edges cost nothing
    may_reorder: bool = True  # the cases of a switch
    is_lenient: bool = False  # a join may stay undeclared, where that saves a wrapper


@dataclass(slots=True)
class _Chain:
    """A block and its followers, while their constructs are closed from the inside out."""

    start: int  # a wrapper that begins here holds every pending edge
    head: int | None  # a two-way branch that has no merge yet
    pending: list[Edge]
    arms: Sequence[int] = ()  # those of `head`


class BranchPass:
    def __init__(self, cfg: Cfg, view: CfgView, kept: Mapping[int, int], options: BranchOptions) -> None:
        self._cfg, self._view, self._kept, self._options = cfg, view, kept, options
        self._loops = {header: constructs[0] for header, constructs in cfg.constructs.items()}
        self._labels: set[int] = set()
        for header, loop in self._loops.items():
            self._labels.update(block for block in loop.operands if block != header)
        self._pending: dict[int, list[Edge]] = {}
        self._deep: set[Edge] = set()
        self._left: dict[int, int] = {}  # for a target, the last switch that an edge left for it
        self.by_break: set[int] = set()
        self.landed: list[int] = []  # the target of each landing that is only there to end a selection
        self.loose_switches: set[int] = set()  # that could end at a later block just as well

    def run(self) -> None:
        cfg, view = self._cfg, self._view
        for block in reversed(view.rpo):
            loop = self._loops.get(block)
            if loop is not None:
                del cfg.constructs[block]
            children = [child for child in view.tree.children[block] if child not in self._labels]
            pending = self._structure(block, sorted(children, key=view.rank.__getitem__))
            if loop is not None:
                if pending or self._pending.get(loop.operands[1]) or view.tree.parent[loop.merge] != block:
                    raise Unfit
                cfg.declare(block, loop)
                pending = self._pending.pop(loop.merge)
            self._pending[block] = pending
        # A kept merge that crosses a loop's leaves some block out of its turn, and so without its test.
        if any(len(edge.stops) > 1 for edges in cfg.edges for edge in edges):
            raise Unfit

    def _is_free(self, edge: Edge) -> bool:
        return edge.target in self._labels or self._view.rank[edge.target] <= self._view.rank[edge.source]

    def _structure(self, block: int, children: list[int]) -> list[Edge]:
        """Returns what is pending from the block's subtree."""
        cfg = self._cfg
        if cfg.is_switch(block):
            chain, followers = self._switch(block, children)
        else:
            followers = [
                child for child in children if child == self._kept.get(block) or self._view.is_join(child)
            ]
            arms = [child for child in children if child not in followers]
            jumps = [edge for edge in cfg.edges[block] if edge.target not in arms and not self._is_free(edge)]
            if not followers:
                return self._without_join(block, arms, jumps)
            chain = _Chain(block, block, _joined(jumps, *map(self._pending.pop, arms)), arms)
            followers = self._past_undeclared_joins(chain, followers)
            if not followers:
                return self._end_at_landing(block, chain.pending)
        for follower in followers:
            self._close(chain, follower)
            chain.pending = _joined(chain.pending, self._pending.pop(follower))
        return chain.pending

    # ---- Selections ----

    def _past_undeclared_joins(self, chain: _Chain, followers: list[int]) -> list[int]:
        """Takes joins into the selection: those ahead of a given merge block, and those that a lenient
        proposal can get no wrapper for. Returns the other followers."""
        kept = self._kept.get(chain.start)
        for at, follower in enumerate(followers):
            bound, others = _parted(chain.pending, follower)
            is_passed = any(edge not in self._deep and not self._may_be_deep(edge) for edge in others)
            is_wanted = kept in followers[at + 1 :] or (
                self._options.is_lenient and is_passed and kept is None
            )
            if not is_wanted or any(edge in self._deep or len(edge.stops) > 1 for edge in bound):
                return followers[at:]
            chain.pending = _joined(others, self._pending.pop(follower))
        return []

    def _may_be_deep(self, edge: Edge) -> bool:
        return all(stop in self._options.by_break for stop in edge.stops)

    def _close(self, chain: _Chain, follower: int) -> None:
        bound, others = _parted(chain.pending, follower)
        if chain.head is None or not self._deep.isdisjoint(bound):
            self._cfg.note(Obstacle(ObstacleKind.SKIP, chain.start, follower))
            if chain.head is not None and len(chain.arms) > 1:
                # Every edge out is a break now, so either arm will do as the branch's merge block.
                last_arm = max(chain.arms, key=self._cfg.place.__getitem__)
                self._cfg.declare(chain.head, Construct(ConstructKind.SELECTION, last_arm))
            self._close_breakable(chain, ConstructKind.WRAPPER, follower)
            return
        head, chain.head, chain.arms, merge = chain.head, None, (), follower
        if any(len(edge.stops) > 1 for edge in bound):
            # A test is due here in any case, and what else passes it needs no wrapper.
            along = [edge for edge in others if edge not in self._deep and not self._may_be_deep(edge)]
            others = [edge for edge in others if edge in self._deep or self._may_be_deep(edge)]
            merge = chain.head = self._cfg.gather([*bound, *along], head)
            chain.start = chain.start if others else merge
            chain.pending = [*others, self._test_for(follower, head, merge)]
        else:
            chain.pending = others
        if others:
            self._cfg.in_the_way.add(follower)
        self._deep.update(others)
        self._cfg.declare(head, Construct(ConstructKind.SELECTION, merge))

    def _test_for(self, follower: int, header: int, flow_block: int) -> Edge:
        """Returns the edge past the follower."""
        if follower not in self._cfg.edges[flow_block][0].stops:
            raise Unfit
        _, past = self._cfg.add_test(flow_block, [follower])
        nearest = min(past.stops, key=self._view.rank.__getitem__)
        self._cfg.note(Obstacle(ObstacleKind.BREAKS, self._left.get(follower, header), nearest), flow_block)
        self._cfg.in_the_way.add(follower)
        return past

    def _without_join(self, block: int, arms: list[int], jumps: list[Edge]) -> list[Edge]:
        """A branch with a jump for one of its edges needs no merge. Otherwise an arm serves as the merge
        block, if the other arm can do without it."""
        cfg, edges = self._cfg, self._cfg.edges[block]
        from_arm = {arm: self._pending.pop(arm) for arm in arms}
        is_insisted = block in self._options.insisted and len(edges) > 1
        goes_forward = all(self._view.rank[edge.target] > self._view.rank[block] for edge in edges)
        if len(arms) < 2 and not (is_insisted and goes_forward):
            return _joined(jumps, *from_arm.values())
        nearest = {arm: self._nearest_stop(pending) for arm, pending in from_arm.items()}
        first = min([*nearest.values(), self._nearest_stop(jumps)])
        takers = [arm for arm in arms if nearest[arm] == first]
        is_shared = first < len(self._view.rank) and len(takers) + (self._nearest_stop(jumps) == first) > 1
        if is_shared or (jumps and not takers):
            return self._end_at_landing(block, _joined(jumps, *from_arm.values()))
        if not takers:
            cfg.declare(block, Construct(ConstructKind.SELECTION, cfg.gather(edges[-1:])))
            return []
        merge = max(takers, key=cfg.place.__getitem__)
        cfg.declare(block, Construct(ConstructKind.SELECTION, merge))
        after = from_arm.pop(merge)
        inside = _joined(jumps, *from_arm.values())
        self._deep.update(inside)
        return _joined(inside, after)

    def _nearest_stop(self, pending: list[Edge]) -> int:
        """The rank of the first block that an edge has to stay at the top level for; past the last if none."""
        rank, by_break = self._view.rank, self._options.by_break
        stops: list[int] = []
        for edge in pending:
            if edge not in self._deep:
                stops += [stop for stop in edge.stops if stop not in by_break]
        return min(map(rank.__getitem__, stops), default=len(rank))

    def _end_at_landing(self, block: int, pending: list[Edge]) -> list[Edge]:
        cfg, first = self._cfg, self._nearest_stop(pending)
        top = [edge for edge in pending if edge not in self._deep]
        if not top:
            raise Unfit
        stop = self._view.rpo[first] if first < len(self._view.rpo) else next(iter(top[0].stops))
        flow_block = cfg.gather([edge for edge in top if stop in edge.stops], block)
        cfg.declare(block, Construct(ConstructKind.SELECTION, flow_block))
        self.landed.append(stop)
        others = [edge for edge in pending if self._is_pending(edge)]
        self._deep.update(others)
        return [*others, *cfg.edges[flow_block]]

    def _is_pending(self, edge: Edge) -> bool:
        """Whether it still waits, or was gathered just now."""
        return edge in self._cfg.edges[edge.source] and min(edge.stops) < len(self._view.rank)

    # ---- Switches ----

    def _close_breakable(self, chain: _Chain, kind: ConstructKind, follower: int | None) -> None:
        header, chain.head, chain.arms, merge = chain.start, None, (), follower
        if merge is None or any(edge.stops.keys() != {merge} for edge in chain.pending):
            merge = self._cfg.gather(chain.pending, header)
            chain.start, chain.pending = merge, self._cfg.edges[merge].copy()
            if len(chain.pending[0].stops) > 1:
                self._left.update(dict.fromkeys(chain.pending[0].stops, header))
            if follower is not None:
                chain.head, chain.pending = merge, [self._test_for(follower, header, merge)]
        else:
            chain.pending = []
        if follower is not None:
            self.by_break.add(follower)
        self._cfg.declare(header, Construct(kind, merge))

    def _switch(self, block: int, children: list[int]) -> tuple[_Chain, list[int]]:
        """Closes the switch itself. Returns what is pending after it, and the followers that are left."""
        cfg = self._cfg
        jumps: dict[int, list[Edge]] = {}
        for edge in cfg.edges[block]:
            if self._is_free(edge):
                jumps.setdefault(edge.target, []).append(edge)
        # A case cannot stand for a break or a continue.
        landings = [cfg.gather(edges) for edges in jumps.values()]
        cases = Cases([edge.target for edge in cfg.edges[block]], self._deep, self._options.may_reorder)
        for child in [*landings, *children]:
            cases.sort(child, self._pending.setdefault(child, []), may_be_case=child != self._kept.get(block))
        leaving = cases.leaving()
        direct = [edge for edge in cfg.edges[block] if edge.target not in leaving]
        followers = cases.followers
        if not followers:
            self.loose_switches.add(block)
            followers = [] if direct else self._case_to_end_at(cases, leaving)
            for case in followers:
                cases.make_merge_block(case)
                del leaving[case]
        if not cases.are_in_order():
            cfg.falls[block] = cases.falls
        chain = _Chain(block, None, _joined(direct, *leaving.values()))
        self._close_breakable(chain, ConstructKind.SELECTION, followers[0] if followers else None)
        if followers:
            chain.pending = _joined(chain.pending, self._pending.pop(followers[0]))
        return chain, followers[1:]

    def _case_to_end_at(self, cases: Cases, leaving: dict[int, list[Edge]]) -> list[int]:
        """A case that all the others can end in. If its own deep edges could be breaks instead, none."""
        onward = [case for case, pending in leaving.items() if pending]
        ends = [case for case in onward or leaving if case not in cases.falls]
        if len(onward) > 1 or not ends:
            return []
        if onward and self._prefers_breaks(leaving[ends[0]]):
            # Invocations need not meet at a case, and this may be one that all of them come to.
            is_only_end = len(leaving) - len(cases.falls) == 1
            if not (is_only_end and self._options.is_convergent(self._cfg.code_of(ends[0]))):
                return []
        joins = set(cases.falls.values())
        return [max(ends, key=lambda case: (case in joins, self._cfg.place[case]))]

    def _prefers_breaks(self, pending: list[Edge]) -> bool:
        has_one_stop = len({stop for edge in pending for stop in edge.stops}) == 1
        return has_one_stop and any(edge in self._deep and not self._may_be_deep(edge) for edge in pending)


def _parted(pending: list[Edge], stop: int) -> tuple[list[Edge], list[Edge]]:
    return [edge for edge in pending if stop in edge.stops], [
        edge for edge in pending if stop not in edge.stops
    ]


def _joined(*lists: list[Edge]) -> list[Edge]:
    """The longest list takes in the others, so that a long sequence is not copied at every step."""
    longest = max(lists, key=len)
    for other in lists:
        if other is not longest:
            longest += other
    return longest
