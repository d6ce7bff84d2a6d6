"""Frees the values of a block from their registers, and finds them registers again for a new order.

A web is a set of operands that have to name one register: a definition, its uses, and what is tied to them. It is free
if it is born and dies in the block, between the same two fences, and each of its operands allows a class of registers.
The kernel drops the edges between free webs, and limits how many values are live at once. That limit is necessary and
not sufficient, so a bound from it is true, and each order still has to be coloured: greedily, as in linear scan
(Poletto and Sarkar, 1999), around the values that keep their registers.
"""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from itertools import pairwise
from typing import NamedTuple

from declsched.formats.mir.dependences import kernel_for
from declsched.formats.mir.fingerprint import has_other_convention, is_frame_lowered
from declsched.formats.mir.operations import (
    NO_OPERAND,
    AllocatedBlock,
    AllocatedFunction,
    MachineOp,
    RegisterAccess,
    UnitValue,
    all_units,
    units_only_in,
)
from declsched.formats.mir.target import Target
from declsched.ir.machine import Kernel, LiveRange, Machine
from declsched.support.graphs import strong_components

_UNRENAMABLE = frozenset({"meta", "variadic", "constrained_uses", "constrained_defs"})
_READS, _WRITES = 0, 1  # the two moments of an operation
_Needs = frozenset[tuple[str, str]]  # for each operand: its register, and its class or "" for any


class RegisterChoice(NamedTuple):
    names: dict[str, str]  # the new register for each that the web has now
    units: tuple[int, ...]


class Lifetime(NamedTuple):
    moments: tuple[tuple[int, int], ...]  # operations, each with _READS or _WRITES
    is_live_in: bool = False
    is_live_out: bool = False

    def mask(self, position: dict[int, int]) -> int:
        """A bit for each moment of the order in which it needs its register."""
        times = [2 * position[op] + moment + 1 for op, moment in self.moments]
        first = 0 if self.is_live_in else min(times)
        last = 2 * len(position) + 1 if self.is_live_out else max(times)
        return (1 << last + 1) - (1 << first)


@dataclass(slots=True, eq=False)
class Web:
    values: list[UnitValue]
    operands: list[tuple[MachineOp, RegisterAccess]] = field(default_factory=list)
    choices: list[RegisterChoice] = field(default_factory=list)  # its own register first

    @property
    def ops(self) -> list[int]:
        return sorted({op.number for op, _ in self.operands})


@dataclass(frozen=True, slots=True)
class Colouring:
    """Plain data, as a search takes it to another process."""

    fixed: list[tuple[int, Lifetime]]  # by unit
    free: list[tuple[Lifetime, list[RegisterChoice]]]

    def __call__(self, order: Sequence[int]) -> bool:
        return self.choices(order) is not None

    def choices(self, order: Sequence[int]) -> list[RegisterChoice] | None:
        """For each free web. The first try leaves a web in its own register wherever it can."""
        position = {op: at for at, op in enumerate(order)}
        taken: dict[int, int] = defaultdict(int)
        for unit, lifetime in self.fixed:
            taken[unit] |= lifetime.mask(position)
        masks = [lifetime.mask(position) for lifetime, _ in self.free]
        by_start = sorted(range(len(masks)), key=lambda web: masks[web] & -masks[web])
        by_end = sorted(by_start, key=lambda web: -masks[web].bit_length())
        by_need = sorted(by_start, key=lambda web: (len(self.free[web][1]), -masks[web].bit_count()))
        for webs, packs in ((by_start, False), (by_start, True), (by_end, True), (by_need, True)):
            if (chosen := self._greedy(webs, masks, taken.copy(), packs)) is not None:
                return chosen
        return None

    def _greedy(
        self, webs: list[int], masks: list[int], taken: dict[int, int], packs: bool
    ) -> list[RegisterChoice] | None:
        chosen = {}
        for web in webs:
            mask, (_, choices) = masks[web], self.free[web]
            best: tuple[int, RegisterChoice] | None = None
            for choice in choices:
                busy = 0
                for unit in choice.units:
                    busy |= taken[unit]
                if not busy & mask and (best is None or _gap(busy, mask) < best[0]):
                    best = _gap(busy, mask), choice
                    if not packs:
                        break
            if best is None:
                return None
            _, chosen[web] = best
            for unit in chosen[web].units:
                taken[unit] |= mask
        return [chosen[web] for web in range(len(masks))]


def _gap(busy: int, mask: int) -> int:
    """For how long the register would stand idle on both sides of a lifetime. An open end counts as long."""
    start, after = mask & -mask, busy >> mask.bit_length()
    ahead = (after & -after).bit_length() if after else 1 << 20
    return start.bit_length() - (busy & start - 1).bit_length() + ahead


def _lifetime(values: Iterable[UnitValue]) -> Lifetime:
    moments, is_live_in, is_live_out = set[tuple[int, int]](), False, False
    for value in values:
        moments.update((reader, _READS) for reader in value.readers)
        if value.definition is not None:
            moments.update(
                {(value.definition, _WRITES), (value.definition, _READS if value.is_early else _WRITES)}
            )
        is_live_in, is_live_out = is_live_in or value.definition is None, is_live_out or value.is_live_out
    return Lifetime(tuple(moments), is_live_in, is_live_out)


def spare_units(owner: AllocatedFunction) -> frozenset[int]:
    """Those that the function may write without saving anything more."""
    function, target = owner.function, owner.target
    is_known = function.has("tracksRegLiveness") and is_frame_lowered(function)
    if not is_known or has_other_convention(function, owner.module):
        return frozenset()
    saved = owner.units_of(str(slot.fields.get("callee-saved-register")) for slot in function.frame.values())
    doubtful = units_only_in(target, target.reserved | target.sometimes_reserved)
    allocated = owner.units_of(owner.census.renamable)
    kept = (
        owner.reserved
        | owner.units_of(owner.system.fixed)
        | (doubtful - allocated)
        | (owner.callee_saved - saved)
    )
    return all_units(target, target.allocatable) - kept


@cache
def _choices(target: Target, widest: str, needs: _Needs) -> list[RegisterChoice]:
    """The registers that are built like `widest`, and whose parts the operands allow. It comes first."""
    own = target.register(widest)
    assert own is not None
    index_of = {part: index for index, part in own.parts.items()}
    if any(name != widest and name not in index_of for name, _ in needs):
        return []
    classes = [(name, found.members) for name, kind in needs if (found := target.register_class(kind))]
    choices = []
    for candidate in sorted(
        target.allocatable - target.reserved, key=lambda name: (name != widest, len(name), name)
    ):
        other = target.register(candidate)
        if other is None or other.bits != own.bits or other.parts.keys() != own.parts.keys():
            continue
        names = {widest: candidate} | {part: other.parts[index] for part, index in index_of.items()}
        if all(names[name] in members for name, members in classes):
            choices.append(RegisterChoice(names, other.units))
    return choices if choices and choices[0].names[widest] == widest else []


class Renaming:
    """For one block. `spare` are the units that its webs may take."""

    def __init__(self, block: AllocatedBlock, spare: frozenset[int]) -> None:
        self._block, self._spare, self._target = block, spare, block.owner.target
        self._fences = [op.number for op in block.ops if op.is_fence]
        setup = [op.number for op in block.ops if "frame-setup" in op.instruction.flags]
        self._end_of_prologue = max(setup, default=-1)
        webs = self._webs()
        entangled = self._entangled(webs)
        for web in webs:
            if web not in entangled and self._is_free(web):
                web.choices = self._choices_of(web)
        self.webs = [web for web in webs if web.choices]
        self.web_of = {value: number for number, web in enumerate(self.webs) for value in web.values}

    def _webs(self) -> list[Web]:
        block = self._block
        number = {value: index for index, value in enumerate(block.values)}
        joined: list[list[int]] = [[] for _ in block.values]
        for op in block.ops:
            ties = self._target.ties(op.instruction)
            for access in op.accesses:
                together = list(block.touched[op.number, access])
                for other in op.accesses:
                    if not access.is_def and other.is_def and ties.get(access.place) == other.place:
                        together += block.touched[op.number, other]
                for one, other_value in pairwise(together):
                    joined[number[one]].append(number[other_value])
                    joined[number[other_value]].append(number[one])
        parts = strong_components(range(len(joined)), joined.__getitem__)
        webs = [Web([block.values[index] for index in sorted(part)]) for part in parts]
        web_of = {value: web for web in webs for value in web.values}
        for op in block.ops:
            for access in op.accesses:
                for value in block.touched.get((op.number, access), ())[:1]:
                    web_of[value].operands.append((op, access))
        return webs

    def _entangled(self, webs: list[Web]) -> set[Web]:
        """Where a register is written in parts, one web may live in a gap of another."""
        position = {number: number for number in range(len(self._block.block.instructions))}
        holders: dict[int, list[tuple[int, Web]]] = defaultdict(list)
        for web in webs:
            mask = _lifetime(web.values).mask(position)
            for unit in {value.unit for value in web.values}:
                holders[unit].append((mask, web))
        entangled = set[Web]()
        for held in holders.values():
            once = twice = 0
            for mask, _ in held:
                once, twice = once | mask, twice | once & mask
            entangled.update(web for mask, web in held if mask & twice)
        return entangled

    def _is_free(self, web: Web) -> bool:
        for value in web.values:
            if value.definition is None or value.is_live_out or value.unit not in self._spare:
                return False
        ops = web.ops
        if bisect_left(self._fences, ops[0]) != bisect_right(self._fences, ops[-1]):
            return False
        return all(self._class_of(op, access) is not None for op, access in web.operands)

    def _class_of(self, op: MachineOp, access: RegisterAccess) -> str | None:
        """None if the operand has to keep its register. It is empty if the operand only widens an explicit one."""
        step, *others = op.steps
        if others or step.is_predicated or op.flags & _UNRENAMABLE or any(use.is_undef for use in step.uses):
            return None
        hidden = [other.units for other in op.accesses if other.place == NO_OPERAND]
        if any(units & access.units for units in hidden):
            return None
        described = self._target.opcode(step.instruction.opcode).operands
        if access.is_real:
            return described[access.place].register_class or None if access.place < len(described) else None
        for other in op.accesses:
            is_explicit = other.place in range(len(described))
            if is_explicit and other.is_def == access.is_def and other.units <= access.units:
                return ""
        return None

    def _choices_of(self, web: Web) -> list[RegisterChoice]:
        _, widest = max(web.operands, key=lambda operand: self._width(operand[1].name))
        needs = frozenset((access.name, self._class_of(op, access) or "") for op, access in web.operands)
        spare = self._spare
        if web.ops[0] < self._end_of_prologue:  # an unwinder may still look for the caller's value there
            spare = spare - self._block.owner.callee_saved | widest.units
        return [
            choice for choice in _choices(self._target, widest.name, needs) if spare.issuperset(choice.units)
        ]

    def _width(self, name: str) -> int:
        register = self._target.register(name)
        return register.bits if register else 0

    @cached_property
    def colouring(self) -> Colouring:
        wanted = {unit for web in self.webs for choice in web.choices for unit in choice.units}
        fixed = [value for value in self._block.values if value.unit in wanted and value not in self.web_of]
        return Colouring(
            [(value.unit, _lifetime([value])) for value in fixed],
            [(_lifetime(web.values), web.choices) for web in self.webs],
        )

    def kernel(self, machine: Machine) -> Kernel:
        kernel = kernel_for(self._block, machine, self.web_of)
        files = self._register_files()
        ranges = []
        for live in self._live_ranges(files):
            if all(op is None or kernel.costs[op].slots for op in (live.definition, *live.uses)):
                ranges.append(live)
        sizes, demand = Counter(files.values()), Counter[str]()
        for live in ranges:
            demand[live.register_class] += live.size
        scarce = {name: size for name, size in sizes.items() if demand[name] > size}
        counted = [live for live in ranges if live.register_class in scarce]
        return replace(kernel, live_ranges=counted, registers=scarce, accepts=self.colouring)

    def _register_files(self) -> dict[int, str]:
        """Registers are counted by their lowest units. This names the file of each, in which its webs compete."""
        lowest = {min(choice.units) for web in self.webs for choice in web.choices}
        files = {unit: f"file {unit}" for unit in sorted(lowest)}
        for choices in {tuple(choice.units for choice in web.choices) for web in self.webs}:
            joined = {files[unit] for units in choices for unit in lowest.intersection(units)}
            files = {unit: min(joined) if name in joined else name for unit, name in files.items()}
        return files

    def _live_ranges(self, files: dict[int, str]) -> Iterator[LiveRange]:
        for web in self.webs:
            definition, *uses = web.ops
            size = min(len(files.keys() & choice.units) for choice in web.choices)
            yield LiveRange(files[min(web.choices[0].units)], definition, tuple(uses), size=size)
        for value in self._block.values:
            if value.unit in files and value not in self.web_of:
                yield LiveRange(files[value.unit], value.definition, tuple(value.readers), value.is_live_out)
