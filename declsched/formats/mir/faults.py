"""States which uses read other definitions than before, as facts for rules/mir_moves.lp.

It speaks only of instructions that both versions have. Where one was added, dropped or given other registers, a use may
rightly read another definition, so nothing is stated of the registers that such an instruction writes.
"""

from __future__ import annotations

import re
from collections import defaultdict
from functools import cache

from declsched.formats.mir.cells import EXEC, Cell
from declsched.formats.mir.definitions import Leaves, Origin, ReachingDef, ReachingDefs, reads
from declsched.formats.mir.liveness import Facts
from declsched.formats.mir.status_flags import ARM_FLAGS, X86_FLAGS, flags_kept, flags_read
from declsched.formats.mir.steps import MachineStep, RegisterUse
from declsched.formats.mir.twins import MachineTwins
from declsched.ir.model import ENTRY, Ref

# Updates of one register that may be made in any order, by the opcodes of all targets.
_ACCUMULATIONS = re.compile(
    r"(?:t2?|V?P|[SV]_)?(?:(?P<sum>ADD|SUB|INC|DEC|LEA|MADD|MSUB|MLA)|(?P<xor>XOR|EOR|NOT)|(?P<and>AND|BIC)|(?P<or>OR)"
    r"|(?P<product>I?MUL|SHL|SLL|NEG)|(?P<insertion>MOVK|V?INS))"
)


def node(step: MachineStep | None) -> Ref:
    return Ref("block", ENTRY) if step is None else Ref("node", step.node)


class RegisterFacts:
    def __init__(self, old: ReachingDefs, new: ReachingDefs, twins: MachineTwins) -> None:
        self._old, self._new, self._twins = old, new, twins
        self._target = old.decoder.setting.target
        self._exec = old.decoder.setting.cells.view(EXEC).cells
        self._has_new_writer = cache(self._find_new_writer)
        self.facts: Facts = defaultdict(list)

    def stated(self) -> Facts:
        for step in self._new.origins:
            olds = self._twins.olds_like(step)
            for index, use in enumerate(reads(step) if olds else ()):
                if not self._is_really_read(step, use):
                    continue
                if use.is_undef:
                    self._state_undef(step, index, olds)
                elif not self._twins.growth(step):
                    self._state_use(step, index, olds)
        return self.facts

    def _is_really_read(self, step: MachineStep, use: RegisterUse) -> bool:
        """Most implicit operands only keep a register live. A pass may rightly move a use of $exec."""
        if not set(self._exec).isdisjoint(use.view.cells):
            return False
        if not use.operand.is_implicit or not step.flags.isdisjoint(("call", "return")):
            return True
        return use.operand.name in self._target.opcode(step.instruction.opcode).implicit_uses

    def _state_undef(self, step: MachineStep, index: int, olds: list[MachineStep]) -> None:
        use = reads(step)[index]
        if "pseudo" in step.flags:  # a copy of lanes that nothing reads
            return
        for old in olds:
            origins = self._old.origins[old][index]
            if not origins or not _are_values(self._old.reaching(origins[0])) or old not in self._old.needed:
                continue
            if all(reads(new)[index].is_undef for new in self._twins.news_like(old)):
                self.facts["gained_undef"].append((node(step), use.operand.name, Ref("earlier", old.node)))
                return

    def _state_use(self, step: MachineStep, index: int, olds: list[MachineStep]) -> None:
        use, earlier = reads(step)[index], [self._old.origins[old][index] for old in olds]
        if any(len(origins) != len(use.view.cells) for origins in earlier):
            return
        for rank, (cell, origin) in enumerate(
            zip(use.view.cells, self._new.origins[step][index], strict=True)
        ):
            if rank and not all(map(self._is_wanted, olds, earlier, [rank] * len(olds))):
                continue
            was = frozenset[ReachingDef]().union(*(self._old.reaching(origins[rank]) for origins in earlier))
            change = self._change(step, was, self._new.reaching(origin))
            if change and (use.operand.name in self._target.status or not self._has_new_writer(cell)):
                self._state_change(step, use, cell, was, *change)
                if rank:
                    self.facts["keeps_low_part"].append((node(step), use.operand.name))
                return

    def _is_wanted(self, reader: MachineStep, origins: tuple[Origin, ...], rank: int) -> bool:
        """Above a narrow write, a register may hold whatever another block happened to leave there."""
        upper, lowest = self._old.reaching(origins[rank]), self._old.reaching(origins[0])
        home = self._old.homes[reader]
        return upper == lowest or all(step and self._old.homes[step] == home for step, _, _ in upper)

    def _find_new_writer(self, cell: Cell) -> bool:
        return not all(map(self._twins.olds_like, self._new.defining[cell]))

    def _change(
        self, reader: MachineStep, was: frozenset[ReachingDef], now: frozenset[ReachingDef]
    ) -> tuple[ReachingDef, ReachingDef] | None:
        """An earlier definition, and a later one that has taken its place."""
        twins = self._twins
        if not _are_values(was) or any(step and twins.growth(step) < 0 for step, _, _ in was):
            return None
        kept, gained = set[ReachingDef](), []
        for definition in sorted(now, key=self._order):
            alike = self._earlier_forms(definition)
            if not alike:
                return None
            kept.update(alike)
            if was.isdisjoint(alike):
                gained.append(definition)
        lost = sorted(was - kept, key=self._order)
        if gained:
            return (lost or sorted(was, key=self._order))[0], gained[0]
        is_exact = twins.has_same_edges and reader in twins.earlier
        return (lost[0], min(now, key=self._order)) if lost and now and is_exact else None

    @staticmethod
    def _order(definition: ReachingDef) -> int:
        return definition.step.instruction.line if definition.step else 0

    def _earlier_forms(self, definition: ReachingDef) -> list[ReachingDef]:
        if definition.step is None:
            return [definition._replace(leaves=leaves) for leaves in (definition.leaves, Leaves.VALUE)]
        return [definition._replace(step=old) for old in self._twins.olds_like(definition.step)]

    def _state_change(
        self,
        reader: MachineStep,
        use: RegisterUse,
        cell: Cell,
        was: frozenset[ReachingDef],
        old: ReachingDef,
        new: ReachingDef,
    ) -> None:
        facts, register = self.facts, use.operand.name
        moved = self._twins.news_like(old.step)[0] if old.step else None
        row = node(reader), register, node(moved), node(new.step)
        facts["reads_other"].append((*row, str(new.leaves)))
        if reader in self._new.needed:
            facts["is_needed"].append((node(reader),))
        if register in self._target.status:
            facts["is_status"].append((register,))
            if self._may_test_the_same(reader, register, old, new):
                facts["may_be_equal"].append(row)
        numbers = set(map(self._old.value_number, was))
        is_same = not numbers.isdisjoint(map(self._old.value_number, self._earlier_forms(new)))
        if (is_same and len(numbers) == 1) or self._is_restored(register, (moved, new.step)):
            facts["may_be_equal"].append(row)
        for one, other in ((reader, moved), (reader, new.step), (moved, new.step)):
            if one and other and self._are_exchanged_updates(one, other, cell):
                facts["may_be_equal"].append(row)

    def _may_test_the_same(self, reader: MachineStep, flags: str, old: ReachingDef, new: ReachingDef) -> bool:
        """Either writer may leave alone the flags that are tested, or the two may compare the same."""
        if flags in (X86_FLAGS, ARM_FLAGS):
            tested = flags_read(reader.instruction, flags)
            for writer in (old.step, new.step):
                if writer and tested in flags_kept(writer.instruction.opcode, flags):
                    return True
        if old.step is None or new.step is None:
            return False
        return self._old.compared(old.step) in map(self._old.compared, self._twins.olds_like(new.step))

    def _is_restored(self, register: str, writers: tuple[MachineStep | None, ...]) -> bool:
        """A call and its frame say that they write the stack pointer, and may well leave it as it was."""
        frame = self._target.call_frame
        by_a_call = any(
            step and ("call" in step.flags or step.instruction.opcode in frame) for step in writers
        )
        return by_a_call and register in self._target.reserved

    def _are_exchanged_updates(self, one: MachineStep, other: MachineStep, cell: Cell) -> bool:
        kind = _accumulation(one, cell)
        if kind is None or kind != _accumulation(other, cell):
            return False
        first, second = self._twins.earlier.get(one), self._twins.earlier.get(other)
        return not first or not second or self._old.precedes(first, second) != self._new.precedes(one, other)


def _are_values(definitions: frozenset[ReachingDef]) -> bool:
    return all(definition.leaves is Leaves.VALUE for definition in definitions)


def _accumulation(step: MachineStep, cell: Cell) -> str | None:
    """The kind of update that it makes of a cell, if it reads that once and writes it."""
    readers = [use for use in step.uses if cell in use.view.cells and not use.operand.is_implicit]
    found = _ACCUMULATIONS.match(step.instruction.opcode)
    is_update = len(readers) == 1 and any(cell in written.view.cells for written in step.defs)
    return found.lastgroup if found and is_update else None
