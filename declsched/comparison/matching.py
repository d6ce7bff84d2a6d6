"""Pairs the nodes of two versions by value numbering. Free nodes only have to compute the same."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field

from declsched.comparison.stations import Mismatch, Version
from declsched.ir.model import ENTRY, Effect, Role
from declsched.support.graphs import depth_first

_IGNORED = (Role.MARKER, Role.MERGE)


@dataclass(slots=True)
class Matching:
    """Of the nodes that are pinned or have effects."""

    pairs: dict[int, int] = field(default_factory=dict)  # later to earlier
    copies: dict[int, int] = field(default_factory=dict)  # later to earlier, where that has a partner already
    dropped: list[int] = field(default_factory=list)


class _Side:
    def __init__(self, version: Version) -> None:
        function, schedule = version.function, version.function.schedule
        assert schedule is not None
        self.version, self.nodes = version, function.nodes
        self.home = {node: block for block in version.flow.rpo for node in schedule.order[block]}
        self.listed = [node for node, block in self.home.items() if not self._is_ignored(node, block)]
        self.value: dict[int, Hashable] = {}

    def _is_ignored(self, node: int, block: int) -> bool:
        role = self.nodes[node].role
        is_jump = (
            role is Role.TERMINATOR
            and len(self.version.flow.succs[block]) == 1
            and not self.nodes[node].inputs
        )
        return role in _IGNORED or (is_jump and not self.nodes[node].effects)

    def station(self, node: int) -> int:
        return self.version.station[self.home[node]]

    def nearest_above(self, nodes: list[int], station: int) -> int:
        """Which of several twins a copy in `station` most likely came from."""
        tree = self.version.flow.dominators
        block = next((block for block, at in self.version.station.items() if at == station), ENTRY)
        return max(
            nodes, key=lambda node: (tree.is_ancestor(self.home[node], block), tree.depth[self.home[node]])
        )

    def phis(self) -> dict[Hashable, list[int]]:
        """Those that choose. A phi with one value is that value."""
        groups: dict[Hashable, list[int]] = defaultdict(list)
        for node in self.listed:
            if self.nodes[node].role is Role.PHI and self._only_input(node) is None:
                groups[self.station(node), self.version.meanings[node].signature].append(node)
        return groups

    def _only_input(self, phi: int) -> int | None:
        values = {value for _, value in self.nodes[phi].incoming}
        return only if len(values) == 1 and isinstance(only := values.pop(), int) and only != phi else None

    def needs(self, node: int) -> tuple[int, ...]:
        if self.nodes[node].role is not Role.PHI:
            return self.nodes[node].inputs + self.nodes[node].after
        only = self._only_input(node)
        return () if only is None else (only,)

    def levels(self) -> dict[int, list[int]]:
        """A node's level is above those of its inputs, and the same in both versions."""
        needs = [self.needs(node) for node in range(len(self.nodes))]
        level = [0] * len(needs)
        for node in depth_first(needs, self.listed).postorder:
            level[node] = max((level[need] for need in needs[node]), default=0) + (
                self.nodes[node].role is not Role.PHI
            )
        levels: dict[int, list[int]] = defaultdict(list)
        for node in self.listed:
            if self.nodes[node].role is not Role.PHI:
                levels[level[node]].append(node)
        return levels

    def value_of(self, node: int) -> Hashable:
        for _ in self.nodes:
            if (
                node in self.value
                or self.nodes[node].role is not Role.PHI
                or (only := self._only_input(node)) is None
            ):
                break
            node = only
        return self.value.get(node)

    def choices(self, phi: int) -> Counter[Hashable]:
        """For each value, the ways along which the phi gets it, seen through phis that have no partner."""
        ways, pending, version = Counter[Hashable](), [phi], self.version
        while pending:
            node = pending.pop()
            constants = version.meanings[node].constants
            inputs = {pred: (at, value) for at, (pred, value) in enumerate(self.nodes[node].incoming)}
            for pred, (at, value) in inputs.items():
                if (tag := version.edge.get((pred, self.home[node]))) is None:
                    continue
                is_phi = isinstance(value, int) and value in self.home and self.nodes[value].role is Role.PHI
                if (
                    isinstance(value, int)
                    and is_phi
                    and value not in self.value
                    and self.station(value) == tag != self.station(node)
                ):
                    pending.append(value)
                else:
                    ways[self.value_of(value) if isinstance(value, int) else ("constant", constants[at])] += (
                        tag
                    )
        return ways


def match_nodes(before: Version, after: Version, trusts_names: bool) -> Matching:
    old, new, matching = _Side(before), _Side(after), Matching()
    numbers: dict[Hashable, int] = {}

    def pair_up(olds: list[int], news: list[int]) -> list[tuple[int, int]]:
        """By name, then within a station, then in order. Leaves the rest in the two lists."""
        keys: list[Callable[[_Side, int], Hashable]] = [
            lambda side, node: (
                (side.nodes[node].name, side.station(node)) if trusts_names else (id(side), node)
            ),
            lambda side, node: side.nodes[node].name if trusts_names else (id(side), node),
            lambda side, node: side.station(node),
            lambda side, node: None,
        ]
        pairs = []
        for key in keys:
            waiting: dict[Hashable, list[int]] = defaultdict(list)
            for node in reversed(olds):
                waiting[key(old, node)].append(node)
            found = [(waiting[key(new, node)].pop(), node) for node in news if waiting[key(new, node)]]
            for side, rest in enumerate((olds, news)):
                taken = {pair[side] for pair in found}
                rest[:] = [node for node in rest if node not in taken]
            pairs += found
        for one, other in pairs:
            old.value[one] = new.value[other] = ("node", one)
        return pairs

    new_phis = new.phis()
    phis = [pair for key, olds in old.phis().items() for pair in pair_up(olds, new_phis[key])]
    old_levels, new_levels = old.levels(), new.levels()
    unused: list[int] = []
    for level in sorted({*old_levels, *new_levels}):
        groups: dict[Hashable, tuple[list[int], list[int]]] = defaultdict(lambda: ([], []))
        for index, (side, levels) in enumerate(((old, old_levels), (new, new_levels))):
            for node in levels[level]:
                groups[side.version.meanings[node].signature, *map(side.value_of, side.needs(node))][
                    index
                ].append(node)
        for key, (olds, news) in groups.items():
            if not olds:
                raise Mismatch(f"the earlier file has nothing like {after.function.spell_node(news[0])}")
            if all(
                old.nodes[node].pin is None and not old.nodes[node].effects and old.nodes[node].below is None
                for node in olds
            ):
                for side, nodes in ((old, olds), (new, news)):
                    side.value.update(dict.fromkeys(nodes, numbers.setdefault(key, len(numbers))))
                unused += [] if news else olds
                continue
            twins, everything = olds.copy(), (olds.copy(), news.copy())
            matching.pairs.update((other, one) for one, other in pair_up(olds, news))
            matching.dropped += olds
            for node in news:
                matching.copies[node] = old.nearest_above(twins, new.station(node))
                new.value[node] = old.value[matching.copies[node]]
            if old.nodes[twins[0]].effects <= {Effect.TRAPS} and (
                old.needs(twins[0]) or old.nodes[twins[0]].local
            ):
                # Where they stand matters, but they all give the same value.
                for side, nodes in zip((old, new), everything, strict=True):
                    side.value.update(dict.fromkeys(nodes, numbers.setdefault(key, len(numbers))))
    for one, other in phis:
        if old.choices(one) != new.choices(other):
            raise Mismatch(f"the phi {after.function.spell_node(other)} picks other values")
    if not any({Effect.WRITES, Effect.CONVERGENT} & old.nodes[node].effects for node in matching.dropped):
        for node in [*unused, *matching.dropped][:1]:
            raise Mismatch(f"{before.function.spell_node(node)} of the earlier file is gone")
    return matching
