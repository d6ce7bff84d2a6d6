"""Finds the same instruction in both versions of a function. Only the naming of faults rests on this, and no proof.

Instructions are alike if their text is, but for flags and the numbers of virtual registers. Where those numbers have
changed, a register goes by a colour, which is refined from the instructions that name it (Weisfeiler and Leman, 1968).
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator

from declsched.formats.mir.pieces import Pieces
from declsched.formats.mir.steps import MachineStep

_ROUNDS = 3  # of refinement. More would spread each real change further


def steps_of(side: Pieces) -> Iterator[tuple[int, MachineStep]]:
    """Each with its piece."""
    for piece in side.pieces:
        for step in (*piece.phis, *piece.steps):
            yield piece.number, step


def _virtual(step: MachineStep) -> list[str]:
    return [use.operand.name for use in (*step.defs, *step.uses) if use.operand.is_virtual]


class MachineTwins:
    """Like instructions pair off in order, if each piece has as many as before. Otherwise they form one family."""

    def __init__(self, old: Pieces, new: Pieces) -> None:
        self.has_same_edges = old.succs == new.succs
        self._numbers: dict[Hashable, int] = {}
        sides = [[step for _, step in steps_of(side)] for side in (old, new)]
        texts = {step: self._number(_text(step)) for steps in sides for step in steps}
        self._keys = {step: self._number((text, *_virtual(step))) for step, text in texts.items()}
        old_keys, new_keys = (Counter(map(self._keys.__getitem__, steps)) for steps in sides)
        is_renumbered = old_keys != new_keys
        if is_renumbered:
            self._keys = self._coloured(sides[0], texts) | self._coloured(sides[1], texts)
        self._olds, self._news = self._by_key(old), self._by_key(new)
        self.earlier: dict[MachineStep, MachineStep] = {}  # the one twin of each later step that has one
        for key, news in self._news.items():
            olds = self._olds.get(key, [])
            homes = [piece for piece, _ in news]
            if len(olds) == len(news) == 1:
                self.earlier[news[0][1]] = olds[0][1]
            elif self.has_same_edges and homes == [piece for piece, _ in olds]:
                # Registers of one colour may have changed places.
                is_ambiguous = is_renumbered and _virtual(news[0][1]) and len(set(homes)) < len(homes)
                if not is_ambiguous:
                    self.earlier.update((step, twin) for (_, step), (_, twin) in zip(news, olds, strict=True))
        self.later = {twin: step for step, twin in self.earlier.items()}

    def olds_like(self, step: MachineStep) -> list[MachineStep]:
        """Of a later step: its twin, or else its family in the earlier version."""
        if step in self.earlier:
            return [self.earlier[step]]
        return [old for _, old in self._olds.get(self._keys[step], ())]

    def news_like(self, step: MachineStep) -> list[MachineStep]:
        if step in self.later:
            return [self.later[step]]
        return [new for _, new in self._news.get(self._keys[step], ())]

    def growth(self, step: MachineStep) -> int:
        """How many more like it the later version has."""
        key = self._keys[step]
        return len(self._news.get(key, ())) - len(self._olds.get(key, ()))

    def _number(self, key: Hashable) -> int:
        return self._numbers.setdefault(key, len(self._numbers))

    def _coloured(self, steps: list[MachineStep], texts: dict[MachineStep, int]) -> dict[MachineStep, int]:
        keys, registers = {step: texts[step] for step in steps}, {step: _virtual(step) for step in steps}
        for _ in range(_ROUNDS):
            mentions: dict[str, list[tuple[int, int]]] = defaultdict(list)
            for step, names in registers.items():
                for place, name in enumerate(names):
                    mentions[name].append((keys[step], place))
            colours = {name: self._number(tuple(sorted(found))) for name, found in mentions.items()}
            for step, names in registers.items():
                keys[step] = self._number(("coloured", texts[step], *map(colours.__getitem__, names)))
        return keys

    def _by_key(self, side: Pieces) -> dict[int, list[tuple[int, MachineStep]]]:
        found = defaultdict(list)
        for piece, step in steps_of(side):
            found[self._keys[step]].append((piece, step))
        return found


def _text(step: MachineStep) -> Hashable:
    physical = [
        (use.place, use.operand.name) for use in (*step.defs, *step.uses) if not use.operand.is_virtual
    ]
    accessed = [(place.base, place.offset) for place in step.places]
    return step.instruction.opcode, tuple(step.shapes), tuple(physical), tuple(accessed)
