"""Sees through the arithmetic that makes an address, on the targets whose sinking pass folds it into accesses."""

from __future__ import annotations

from collections.abc import Hashable
from typing import NamedTuple

from declsched.formats.mir.addresses import Addressing
from declsched.formats.mir.steps import MachineStep
from declsched.formats.mir.syntax import OperandKind
from declsched.ir import types
from declsched.ir.semantics import Op, Operand, Operation
from declsched.ir.types import ANY

ADDRESS = types.pointer()
_MOST_ADDENDS = 3
_WORD = 32
_LONGEST_LEFT_SHIFT = 63  # in the operand of ADDXrs. Greater ones stand for other kinds of shift
_EXTENSIONS = {2: "zero", 6: "sign"}  # of a word, in the operand of ADDXrx
_LOW_WORD = "sub_32"


class Addend(NamedTuple):
    value: Operand
    extension: str = ""
    factor: int = 1


class Sum(NamedTuple):
    addends: tuple[Addend, ...]
    offset: int = 0


class Sums:
    """Tell it of each result in turn. `values` gives the value of each operand of a step, by its place."""

    def __init__(self, target: str) -> None:
        self._is_aarch64, self._is_riscv = target == "aarch64", target.startswith("riscv")
        self._sums: dict[Operand, Sum] = {}
        self._low_words: dict[Operand, Operand] = {}  # what each copy of a low half gives
        self._inserted: dict[Operand, Operand] = {}  # the word that was put into the low half of each
        self._moved_words: dict[Operand, Operand] = {}  # by an instruction that clears the upper half

    def note(self, step: MachineStep, values: dict[int, Operand], result: int) -> None:
        """Only of whole virtual registers, and constant ones."""
        if not _is_on_values(step):
            return
        opcode, shapes = step.instruction.opcode, step.shapes
        if any(use.operand.subregister for use in step.uses):
            if (
                self._is_aarch64
                and opcode == "COPY"
                and 1 in values
                and step.uses[0].operand.subregister == _LOW_WORD
            ):
                self._low_words[result] = self._low_word(values[1])
        elif self._is_riscv and opcode == "ADDI" and 1 in values and isinstance(shapes[-1], int):
            self._sums[result] = self._added(self._sum(values[1]), Sum((), shapes[-1]))
        elif self._is_aarch64:
            self._note_word(step, values, result)
            found = self._aarch64_sum(opcode, [values.get(place) for place in (1, 2)], shapes[2:])
            if found and len(found.addends) <= _MOST_ADDENDS:
                self._sums[result] = found

    def _note_word(self, step: MachineStep, values: dict[int, Operand], result: int) -> None:
        opcode, value = step.instruction.opcode, values.get(2)
        if value is None:
            return
        is_low = step.instruction.values(OperandKind.SUBREGISTER) == [_LOW_WORD]
        if opcode == "ORRWrs" and step.uses[0].operand.name == "$wzr" and step.shapes[3:] == [0]:
            self._moved_words[result] = self._word(value)
        elif opcode == "INSERT_SUBREG" and is_low:
            self._inserted[result] = self._word(value)
        elif opcode == "SUBREG_TO_REG" and is_low and value in self._moved_words:
            self._sums[result] = Sum((Addend(self._moved_words[value], "zero"),))

    def _word(self, value: Operand) -> Operand:
        return self._low_words.get(value, value)

    def _low_word(self, value: Operand) -> Operand:
        return self._inserted.get(value, Operation(Op.OPAQUE, ANY, (value,), "low word"))

    def _aarch64_sum(self, opcode: str, inputs: list[Operand | None], rest: list[Hashable]) -> Sum | None:
        left, right = inputs
        numbers = [shape for shape in rest if isinstance(shape, int)]
        if left is None:
            return None
        if opcode == "SBFMXri" and numbers == [0, _WORD - 1]:
            return Sum((Addend(self._low_word(left), "sign"),))
        if opcode in ("ADDXri", "SUBXri") and len(numbers) == len(rest) == 2 and not numbers[1]:
            return self._added(self._sum(left), Sum((), numbers[0] if opcode == "ADDXri" else -numbers[0]))
        if right is None:
            return None
        (amount,) = numbers[:1] or [0]
        if opcode in ("ADDXrr", "ADDXrs") and 0 <= amount <= _LONGEST_LEFT_SHIFT:
            return self._added(self._sum(left), self._scaled(right, "", 1 << amount))
        kind, shift = divmod(amount, 8)
        if opcode == "ADDXrx" and kind in _EXTENSIONS:
            return self._added(self._sum(left), self._scaled(right, _EXTENSIONS[kind], 1 << shift))
        return None

    def _sum(self, value: Operand) -> Sum:
        return self._sums.get(value) or Sum((Addend(value),))

    def _scaled(self, value: Operand, extension: str, factor: int) -> Sum:
        if extension:
            return Sum((Addend(self._word(value), extension, factor),))
        addends, offset = self._sum(value)
        return Sum(
            tuple(addend._replace(factor=addend.factor * factor) for addend in addends), offset * factor
        )

    def _added(self, left: Sum, right: Sum) -> Sum:
        return Sum(left.addends + right.addends, left.offset + right.offset)

    def base(
        self, address: Addressing, step: MachineStep, values: dict[int, Operand]
    ) -> tuple[Operation, int]:
        """A pointer, and the offset of the access from it."""
        operands = tuple(values[place] for place in address.places if place in values)
        listed = [use.operand for use in step.uses if use.place in address.places]
        is_plain = len(listed) == len(address.places) and all(
            use.is_virtual and not use.subregister for use in listed
        )
        if not is_plain or not (self._is_aarch64 or self._is_riscv):
            shapes = tuple(step.shapes[place] for place in address.places)
            return Operation(Op.OPAQUE, ADDRESS, operands, ("base", shapes, address.scaled)), address.offset
        total = self._sum(operands[0])
        if address.scaled:
            total = self._added(
                total, self._scaled(operands[1], address.scaled.extension, address.scaled.factor)
            )
        detail = tuple((extension, factor) for _, extension, factor in total.addends)
        base = Operation(Op.OPAQUE, ADDRESS, tuple(addend.value for addend in total.addends), detail)
        return base, address.offset + total.offset


def _is_on_values(step: MachineStep) -> bool:
    is_virtual = all(use.operand.is_virtual or not use.view.cells for use in (*step.defs, *step.uses))
    return is_virtual and bool(step.defs) and not any(written.operand.subregister for written in step.defs)
