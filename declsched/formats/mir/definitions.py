"""The definitions that reach each use of a register, in one version of a function.

The cells of the registers are put into SSA form (ssa.py), with a `Confluence` for each phi. The definitions that reach a
use are then those that its confluences lead back to, which are only collected when something asks.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property
from typing import NamedTuple

from declsched.formats.mir.cells import Cell
from declsched.formats.mir.pieces import Pieces
from declsched.formats.mir.ssa import Renamer
from declsched.formats.mir.status_flags import kind_of_comparison
from declsched.formats.mir.steps import MachineStep, RegisterUse, StepDecoder, StepKind
from declsched.formats.mir.twins import steps_of
from declsched.support.graphs import reachable

_SEEN_OUTSIDE = (StepKind.STORES, StepKind.UPDATES, StepKind.TRAPS, StepKind.EVENT)


class Leaves(StrEnum):
    """What a definition leaves in a cell."""

    VALUE = "value"
    CLOBBERED = "clobbered"  # by the mask of a call
    UNDEFINED = "undefined"


class ReachingDef(NamedTuple):
    step: MachineStep | None  # None for the entry of the function
    leaves: Leaves
    place: Hashable = 0  # of the operand. At the entry, the cell


@dataclass(eq=False)
class Confluence:
    """Where the definitions of several paths come together."""

    sources: list[ReachingDef | Confluence] = field(default_factory=list)


Origin = ReachingDef | Confluence


class ReachingDefs(Renamer[Origin]):
    def __init__(self, decoder: StepDecoder, pieces: Pieces) -> None:
        super().__init__(pieces.succs)
        self.decoder, self.pieces, cells = decoder, pieces, decoder.setting.cells
        given = [livein.register for livein in decoder.function.blocks[0].liveins]
        given += [*cells.watched, *cells.global_state]
        self._given = {cell for name in given for cell in cells.view(name).cells}
        self.homes = {step: piece for piece, step in steps_of(pieces)}
        self.ranks = {step: rank for rank, step in enumerate(self.homes)}
        self.defining: dict[Cell, list[MachineStep]] = defaultdict(list)
        self.origins: dict[MachineStep, list[tuple[Origin, ...]]] = {}  # for each cell of each of its `reads`
        self._reaching: dict[Confluence, frozenset[ReachingDef]] = {}
        writes = {step: self._writes(step) for step in self.homes}
        for step, home in self.homes.items():
            for cell in writes[step]:
                self.writers[cell].add(home)
                self.defining[cell].append(step)
        for number in self.tree.preorder:
            piece = pieces.pieces[number]
            for phi in piece.phis:
                self.written[number].update(writes[phi])
            for step in piece.steps:
                self.origins[step] = [self._origins_of(number, use) for use in reads(step)]
                self.written[number].update(writes[step])
        for number, cell, confluence in self.open_phis():
            assert isinstance(confluence, Confluence)
            confluence.sources = [self.value(pred, cell) for pred in self.preds[number]]

    def new_phi(self, piece: int, cell: Cell) -> Origin:
        return Confluence()

    def at_entry(self, cell: Cell) -> Origin:
        return ReachingDef(None, Leaves.VALUE if cell in self._given else Leaves.UNDEFINED, cell)

    def _origins_of(self, piece: int, use: RegisterUse) -> tuple[Origin, ...]:
        return () if use.is_undef else tuple(self.value(piece, cell) for cell in use.view.cells)

    def _writes(self, step: MachineStep) -> dict[Cell, Origin]:
        writes: dict[Cell, Origin] = dict.fromkeys(step.clobbers, ReachingDef(step, Leaves.CLOBBERED))
        for operand, _, _ in step.defs:
            if operand.is_virtual and "undef" in operand.flags:
                cells = self.decoder.virtual.view(operand.name).cells
                writes.update(dict.fromkeys(cells, ReachingDef(step, Leaves.UNDEFINED)))
        leaves = Leaves.UNDEFINED if step.instruction.opcode == "IMPLICIT_DEF" else Leaves.VALUE
        for definition in reversed(step.defs):
            writes.update(dict.fromkeys(definition.view.cells, ReachingDef(step, leaves, definition.place)))
        for cell in step.untouched:
            writes.pop(cell, None)
        return writes

    def reaching(self, origin: Origin) -> frozenset[ReachingDef]:
        if isinstance(origin, ReachingDef):
            return frozenset({origin})
        if origin not in self._reaching:
            found, seen, pending = set[ReachingDef](), {origin}, [origin]
            while pending:
                for source in pending.pop().sources:
                    if isinstance(source, ReachingDef):
                        found.add(source)
                    elif source in self._reaching:
                        found |= self._reaching[source]
                    elif source not in seen:
                        seen.add(source)
                        pending.append(source)
            self._reaching[origin] = frozenset(found)
        return self._reaching[origin]

    @cached_property
    def needed(self) -> set[MachineStep]:
        """The steps on which a store, an event or a branch depends."""
        roots = [step for step in self.homes if step.action in _SEEN_OUTSIDE or "branch" in step.flags]
        return set(reachable(self._suppliers, roots))

    def _suppliers(self, step: MachineStep) -> list[MachineStep]:
        if step not in self.origins:  # a phi
            return [source for use in step.uses for cell in use.view.cells for source in self.defining[cell]]
        reaching = set[ReachingDef]()
        for origins in self.origins[step]:
            reaching.update(*map(self.reaching, origins))
        return [source for source, leaves, _ in reaching if source and leaves is Leaves.VALUE]

    def value_number(self, origin: Origin) -> Hashable:
        """Equal for two that may well give the same value. It takes no account of memory, or of a copy's width."""
        if isinstance(origin, Confluence) or origin.step is None or origin.leaves is not Leaves.VALUE:
            return origin
        number = self._value_numbers.get(origin.step, origin.step)
        return number if _is_move(origin.step) else (number, origin.place)

    @cached_property
    def _value_numbers(self) -> dict[MachineStep, Hashable]:
        numbers, found = dict[Hashable, int](), dict[MachineStep, Hashable]()
        self._value_numbers = found
        for step, origins in self.origins.items():
            inputs = [tuple(dict.fromkeys(map(self.value_number, cells))) for cells in origins]
            if _is_move(step) and (source := next(filter(None, inputs), None)):
                found[step] = source[0]
            elif step.action is not StepKind.EVENT:
                found[step] = numbers.setdefault((step.detail, *inputs), len(numbers))
        return found

    def compared(self, step: MachineStep) -> Hashable:
        """Equal for two that may well set the same flags, as TEST of a register and its CMP with 0 do."""
        kind = kind_of_comparison(step.instruction.opcode)
        if kind is None or step.instruction.memory or step not in self.origins:
            return step
        values = frozenset(self.value_number(cells[0]) for cells in self.origins[step] if cells)
        shapes = step.shapes
        if self.decoder.setting.target.name == "arm":  # its predicate is no number that it compares
            described = self.decoder.setting.target.opcode(step.instruction.opcode).operands
            shapes = [
                shape for shape, facts in zip(shapes, described, strict=False) if not facts.is_predicate
            ]
        neutral = -1 if kind == "common" else 0
        numbers = tuple(shape for shape in shapes if isinstance(shape, int) and shape not in (0, neutral))
        return values if len(values) == 1 and not numbers else (kind, values, numbers)

    def does_the_same(self, one: MachineStep, other: MachineStep) -> bool:
        return self.value_number(ReachingDef(one, Leaves.VALUE)) == self.value_number(
            ReachingDef(other, Leaves.VALUE)
        )

    def precedes(self, one: MachineStep, other: MachineStep) -> bool:
        """Whether it has run whenever the other does."""
        if self.homes[one] == self.homes[other]:
            return self.ranks[one] < self.ranks[other]
        return self.tree.is_ancestor(self.homes[one], self.homes[other])


def reads(step: MachineStep) -> list[RegisterUse]:
    return step.uses + step.kept


def _is_move(step: MachineStep) -> bool:
    opcode = step.instruction.opcode
    is_or_with_zero = (
        opcode in ("ORRXrs", "ORRWrs") and not step.uses[0].view.cells and step.shapes[3:] == [0]
    )
    is_add_of_zero = opcode == "ADDI" and step.shapes[2:] == [0]
    return opcode in ("COPY", "KILL") or "move_register" in step.flags or is_or_with_zero or is_add_of_zero
