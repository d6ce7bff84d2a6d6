"""States which accesses, barriers and calls have changed order, as facts for rules/mir_moves.lp."""

from __future__ import annotations

import re
from bisect import bisect
from collections import defaultdict
from collections.abc import Hashable, Iterator
from itertools import islice

from declsched.analysis.alias import PointerOrigin, claims_meet
from declsched.formats.mir.addresses import addressing
from declsched.formats.mir.aliasing import Area, MemoryPlace, ranges_meet
from declsched.formats.mir.definitions import ReachingDef, ReachingDefs
from declsched.formats.mir.embedded import EmbeddedModule
from declsched.formats.mir.faults import node
from declsched.formats.mir.liveness import Facts
from declsched.formats.mir.steps import MachineStep, StepKind
from declsched.formats.mir.syntax import OperandKind
from declsched.formats.mir.twins import MachineTwins
from declsched.ir.semantics import Object, Storage

_MOST_PAIRS = 50_000  # that are looked at
_MOST_CROSSINGS = 200  # that are stated
_LOADS, _STORES = (StepKind.LOADS, StepKind.UPDATES), (StepKind.STORES, StepKind.UPDATES)
_ACQUIRES, _RELEASES = ("acquire", "acq_rel", "seq_cst"), ("release", "acq_rel", "seq_cst")
_FENCE_ORDERINGS = {4: "acquire", 5: "release", 6: "acq_rel", 7: "seq_cst"}  # of ATOMIC_FENCE
_ARM_BARRIERS = ("DMB", "DSB", "t2DMB", "t2DSB")
_READS, _READS_AND_WRITES = (
    2,
    3,
)  # in the operands of RISC-V's FENCE. Arm's full barriers end in the latter too
_AMDGPU_PRIVATE = 5
_UNCHANGING = ("invariant", '"amdgpu-noclobber"')  # in a memory operand
# Accesses that touch only some of their bytes: on x86, with SVE, with MVE, and with RISC-V's vectors.
_MASKED = re.compile(
    r"V.*(?:MASKMOV.*|(?:mr|rm)b?kz?)|(?:LD|ST)(?:NT|NF|FF)?[1-4]R?S?[BHWDQ](?:_.*)?|MVE_V.*|Pseudo.*_MASK"
)


class CrossingFacts:
    def __init__(
        self, old: ReachingDefs, new: ReachingDefs, twins: MachineTwins, module: EmbeddedModule
    ) -> None:
        self._old, self._new, self._twins, self._module = old, new, twins, module
        self._aliasing, self._target = old.decoder.setting.aliasing, old.decoder.setting.target
        self.facts: Facts = defaultdict(list)

    def stated(self) -> Facts:
        """Each pair is of the earlier version, whose memory operands alone are trusted."""
        pairs = (pair for pair in islice(self._exchanged(), _MOST_PAIRS) if self._may_conflict(*pair))
        for first, second in islice(pairs, _MOST_CROSSINGS):
            sunk, hoisted = (node(self._twins.later[step]) for step in (first, second))
            self.facts["exchanged"].append((sunk, hoisted))
            self._describe(first)
            self._describe(second)
            if self._is_handed(first, second):
                self.facts["is_handed"].append((sunk, hoisted))
            if self._is_handed(second, first):
                self.facts["is_handed"].append((hoisted, sunk))
            if self._surely_overlap(first, second):
                self.facts["overlap"].append((sunk, hoisted, _memory_of(first)))
                if self._is_moot(first, second):
                    self.facts["leaves_no_trace"].append((sunk, hoisted))
        return self.facts

    def _exchanged(self) -> Iterator[tuple[MachineStep, MachineStep]]:
        """Pairs of which the first surely ran before the second, and now surely runs after it."""
        old, new, later = self._old, self._new, self._twins.later
        steps = [
            step
            for step in old.origins
            if step in later and step.action in (*_LOADS, *_STORES, StepKind.EVENT)
        ]
        passed: dict[Hashable, list[MachineStep]] = defaultdict(list)
        moves: dict[tuple[int, int], list[MachineStep]] = defaultdict(list)
        for step in steps:
            homes = old.homes[step], new.homes[later[step]]
            ahead = passed[homes]
            place = bisect(ahead, new.ranks[later[step]], key=lambda other: new.ranks[later[other]])
            yield from ((other, step) for other in ahead[place:])
            ahead.insert(place, step)
            moves[homes].append(step)
        for homes, moved in moves.items():
            is_stay = homes[0] == homes[1] if self._twins.has_same_edges else self._is_stay(moved)
            for step in () if is_stay else moved:
                for other in steps:
                    for first, second in ((step, other), (other, step)):
                        if old.precedes(first, second) and new.precedes(later[second], later[first]):
                            yield first, second

    def _is_stay(self, steps: list[MachineStep]) -> bool:
        """Where the edges differ, pieces have no partners. But an event is seldom what has moved."""
        return any(step.action is StepKind.EVENT for step in steps)

    def _may_conflict(self, first: MachineStep, second: MachineStep) -> bool:
        if StepKind.EVENT in (first.action, second.action):
            return True
        if first.action is second.action is StepKind.LOADS or self._share_bytes(first, second) is False:
            return False
        return self._aliasing.extent(first.places).meets(self._aliasing.extent(second.places))

    def _share_bytes(self, one: MachineStep, other: MachineStep) -> bool | None:
        """By their offsets from one base. None if they are not known to have one."""
        here, there = addressing(one, self._target), addressing(other, self._target)
        if here is None or there is None or here.scaled != there.scaled:
            return None
        if self._operands(one, here.places) != self._operands(other, there.places):
            return None
        return ranges_meet(here.offset, here.size, there.offset, there.size)

    def _operands(self, step: MachineStep, places: tuple[int, ...]) -> list[Hashable]:
        """Equal lists stand for equal values, within one trip."""
        found: dict[int, Hashable] = {}
        for use, origins in zip(step.uses, self._old.origins[step], strict=False):
            found[use.place] = (use.operand.name, use.operand.subregister, origins) if origins else object()
        return [found.get(place, step.shapes[place]) for place in places]

    def _surely_overlap(self, one: MachineStep, other: MachineStep) -> bool:
        if _is_partial(one) or _is_partial(other) or not (one.places and other.places):
            return False
        if (known := self._share_bytes(one, other)) is not None:
            return known
        for mine in self._parts(one):
            for theirs in self._parts(other):
                if self._aliasing.must_meet(mine, theirs) and claims_meet(mine.claims, theirs.claims):
                    return True
        return False

    def _parts(self, step: MachineStep) -> list[MemoryPlace]:
        """Those that it touches whole. Several are the halves of a pair, or else alternatives.

        Where a pass splits an access, each half may keep the operand of the whole.
        """
        is_pair = step.instruction.opcode.startswith(("LDP", "STP", "t2LDRD", "t2STRD"))
        places = step.places if is_pair or len(step.places) == 1 else ()
        form = addressing(step, self._target)
        return [place for place in places if form is None or (place.size or 0) <= form.size]

    def _is_moot(self, first: MachineStep, second: MachineStep) -> bool:
        """Whether the two store the same or what is there, update in any order, or are both overwritten before anything can look."""
        if first.action is not second.action:
            return self._puts_back(first) or self._puts_back(second)
        if first.action is StepKind.UPDATES or self._old.does_the_same(first, second):
            return True
        last = max((self._twins.later[first], self._twins.later[second]), key=self._new.ranks.__getitem__)
        steps = self._new.pieces.pieces[self._new.homes[last]].steps
        for step in steps[steps.index(last) + 1 :]:
            twin = self._twins.earlier.get(step)
            if step.action is StepKind.EVENT:
                return False
            if twin and self._surely_overlap(twin, first) and self._surely_overlap(twin, second):
                return twin.action is StepKind.STORES
        return False

    def _puts_back(self, store: MachineStep) -> bool:
        """Whether it stores just what a load has read from there, with no other write between the two."""
        steps = self._old.pieces.pieces[self._old.homes[store]].steps
        for step in reversed(steps[: steps.index(store)] if store.action is StepKind.STORES else []):
            if step.action in (*_STORES, StepKind.EVENT):
                return False
            if step.action is StepKind.LOADS and step.places[0].size == store.places[0].size:
                read = {origin for origins in self._old.origins[store] for origin in origins}
                is_stored = any(isinstance(origin, ReachingDef) and origin.step is step for origin in read)
                if is_stored and self._surely_overlap(step, store):
                    return True
        return False

    def _describe(self, step: MachineStep) -> None:
        later = self._twins.later[step]
        accesses = step.instruction.memory
        is_volatile = step.action is StepKind.EVENT and any("volatile" in access.flags for access in accesses)
        is_ordered = step.action is StepKind.EVENT and "call" not in step.flags
        orderings = _orderings(step, self._target.name)
        kinds = {
            "loads": step.action in _LOADS or (is_ordered and any(access.loads for access in accesses)),
            "stores": step.action in _STORES or (is_ordered and any(access.stores for access in accesses)),
            "stays": step.action is StepKind.EVENT,
            "volatile": is_volatile,
            "acquires": not orderings.isdisjoint(_ACQUIRES),
            "releases": not orderings.isdisjoint(_RELEASES),
            "calls": "call" in step.flags,
            "calls outside": self._calls_outside(step),
            "passes": bool(step.places) and all(map(self._aliasing.holds_arguments, step.places)),
            "shares": bool(step.places) and all(map(self._is_shared, step.places)),
        }
        self.facts["does"] += [(node(later), kind) for kind, holds in kinds.items() if holds]
        if later in self._new.needed:
            self.facts["is_needed"].append((node(later),))

    def _calls_outside(self, step: MachineStep) -> bool:
        """Whether it calls a function of another module, which may touch all memory that it can reach."""
        for name in step.instruction.values(OperandKind.GLOBAL) if "call" in step.flags else ():
            callee = self._module.key(name[1:].strip('"'))
            header = self._module.header(callee)
            calls = self._module.mentions(self._module.key(self._old.decoder.function.name), callee)
            return header.lstrip().startswith("declare") and "memory(" not in header + calls
        return False

    def _is_handed(self, access: MachineStep, call: MachineStep) -> bool:
        callees = call.instruction.values(OperandKind.GLOBAL) if "call" in call.flags else []
        if len(callees) != 1 or len(access.places) != 1 or access.places[0].area is not Area.VALUE:
            return False
        roots = self._aliasing.location(access.places[0]).roots
        return roots <= self._aliasing.pointers.handed_to(self._module.key(callees[0][1:].strip('"')))

    def _is_shared(self, place: MemoryPlace) -> bool:
        """Whether other functions and other threads can get at it."""
        if place.space == _AMDGPU_PRIVATE or place.claims.apart_from or place.words.intersection(_UNCHANGING):
            return False
        if place.area is not Area.VALUE:
            return place.area is Area.UNKNOWN and (bool(place.space) or not self._old.decoder.function.frame)
        for root in self._aliasing.location(place).roots:
            is_global = isinstance(root, Object) and root.storage is Storage.GLOBAL
            is_visible = (
                isinstance(root, Object) and is_global and (not root.is_internal or bool(place.space))
            )
            if not is_visible and root not in (PointerOrigin.CALLER, PointerOrigin.OUTSIDE):
                return False
        return True


def _is_partial(step: MachineStep) -> bool:
    return step.is_predicated or bool(_MASKED.fullmatch(step.instruction.opcode))


def _memory_of(step: MachineStep) -> str:
    access, *_ = step.instruction.memory
    if not access.base:
        return "the same address"
    return f"{access.base} + {access.offset}" if access.offset else access.base


def _orderings(step: MachineStep, target: str) -> set[str]:
    instruction = step.instruction
    if any(name == "mmra" for name, _ in instruction.attributes):  # it may hold for some address spaces only
        return set()
    first, second, *_ = *instruction.values(OperandKind.IMMEDIATE), 0, 0
    if instruction.opcode == "ATOMIC_FENCE":
        return {_FENCE_ORDERINGS.get(first, "")}
    is_full = first & _READS_AND_WRITES == _READS_AND_WRITES
    if instruction.opcode == "MFENCE" or (instruction.opcode in _ARM_BARRIERS and is_full):
        return {"seq_cst"}
    if instruction.opcode == "FENCE" and target.startswith("riscv"):
        acquires = first & _READS and second & _READS_AND_WRITES == _READS_AND_WRITES
        return {"release" if is_full else "", "acquire" if acquires else ""}
    found = set()
    for access in instruction.memory:
        ordering, *_ = *access.orderings, ""
        found.add("acquire" if access.loads and ordering in _ACQUIRES else "")
        found.add("release" if access.stores and ordering in _RELEASES else "")
    return found
