"""Sorts the blocks that a switch immediately dominates into its cases and those that come after it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Container, Mapping, Sequence

from declsched.repairs.structurizer.cfg import Edge


class Cases:
    def __init__(self, targets: Sequence[int], deep: Container[Edge], may_reorder: bool) -> None:
        """`targets` lists the default first."""
        self._targets, self._deep, self._may_reorder = targets, deep, may_reorder
        self._listed: dict[int, list[int]] = defaultdict(list)
        for index, target in enumerate(targets[1:], 1):
            self._listed[target].append(index)
        self._arrivals: dict[int, list[tuple[int, Edge]]] = defaultdict(list)
        self._pending: dict[int, list[Edge]] = {}  # of each case
        self._fallen_from: dict[int, int] = {}
        self.falls: dict[int, int] = {}
        self.followers: list[int] = []

    def sort(self, block: int, pending: list[Edge], may_be_case: bool) -> None:
        """Takes the blocks in reverse post-order, each with the edges that leave its subtree."""
        arrivals = self._arrivals.pop(block, [])
        source = arrivals[0][0] if arrivals else None
        is_case = may_be_case and (block in self._listed or block == self._targets[0])
        if is_case and source is not None:
            is_case = (
                source in self._pending
                and source not in self.falls
                and all(
                    case == source and edge not in self._deep and len(edge.stops) == 1
                    for case, edge in arrivals
                )
                and (self._may_reorder or self._is_in_order(source, block))
            )
            if is_case:
                self.falls[source], self._fallen_from[block] = block, source
        if is_case:
            self._pending[block] = pending
        else:
            self.followers.append(block)
        for edge in pending:
            for stop in edge.stops:
                self._arrivals[stop].append((block, edge))

    def leaving(self) -> dict[int, list[Edge]]:
        """For each case, the edges out of the switch."""
        return {
            case: [edge for edge in pending if self.falls.get(case) not in edge.stops]
            for case, pending in self._pending.items()
        }

    def make_merge_block(self, case: int) -> None:
        if case in self._fallen_from:
            del self.falls[self._fallen_from.pop(case)]

    def are_in_order(self) -> bool:
        return all(self._is_in_order(case, into) for case, into in self.falls.items())

    def _is_in_order(self, case: int, into: int) -> bool:
        """A default that is no listed case has no place in the order."""
        if into not in self._listed:
            return True
        case = case if case in self._listed else self._fallen_from.get(case, case)
        following = (self._targets[index + 1 : index + 2] for index in self._listed.get(case, ()))
        return all(set(labels) in ({case}, {into}) for labels in following)


def order_along(targets: Sequence[int], falls: Mapping[int, int]) -> tuple[int, ...]:
    """The switch's edges, default first, such that each case stands before the one that it falls into."""
    places: dict[int, int] = {}
    fallen_into = set(falls.values())
    for case in [*targets[1:], targets[0]]:
        member = None if case in fallen_into else case
        while member is not None and member not in places:
            places[member] = len(places)
            member = falls.get(member)
    return (0, *sorted(range(1, len(targets)), key=lambda edge: places[targets[edge]]))
