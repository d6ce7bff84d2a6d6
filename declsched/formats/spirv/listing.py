"""Spells instructions for pictures. An id does not say what constant it is, so a comment does."""

from __future__ import annotations

from contextlib import suppress

from declsched.formats.spirv.assembler import disassemble
from declsched.formats.spirv.binary import Binary
from declsched.formats.spirv.instruction import Instruction
from declsched.formats.spirv.module import SpirvModule
from declsched.formats.spirv.text import Text
from declsched.support.errors import InputError
from declsched.support.text import Source, clipped

_VALUES = {"OpConstantTrue": "true", "OpConstantFalse": "false", "OpConstantNull": "null"}
_DEEPEST_COMPOSITE, _MOST_MEMBERS = 2, 16


class Listing:
    def __init__(self, module: SpirvModule) -> None:
        self._module, self._instructions = module, module.instructions
        if isinstance(module.carrier, Binary):
            with suppress(InputError):  # with an unknown opcode, the operands stay numbers
                text = Text(Source(disassemble(module.carrier.assemble(module.instructions))))
                if len(text.instructions) == len(module.instructions):
                    self._instructions = text.instructions

    def line(self, instruction: Instruction) -> str:
        words = [instruction.op, *map(str, self._instructions[instruction.index].operands)]
        if instruction.result:
            words.insert(0, f"{instruction.result} =")
        constants = []
        for name in dict.fromkeys(instruction.ids):
            value = self._value(name, _DEEPEST_COMPOSITE)
            if value is not None and not _is_named_after(name, value):
                constants.append(f"{name} is {clipped(value)}")
        return " ".join(words) + (f" ; {', '.join(constants)}" if constants else "")

    def _value(self, name: str, depth: int) -> str | None:
        definition = self._module.definitions.get(name)
        if definition is None:
            return None
        if definition.op == "OpConstant":
            _, *literals = self._instructions[definition.index].operands
            return " ".join(map(str, literals))
        if definition.op == "OpConstantComposite" and depth and 1 < len(definition.ids) <= 1 + _MOST_MEMBERS:
            _, *members = definition.ids
            return f"({', '.join(self._value(member, depth - 1) or member for member in members)})"
        return _VALUES.get(definition.op)


def _is_named_after(name: str, value: str) -> bool:
    """As spirv-dis names constants: %int_n1, %float_0_5, %true."""
    spelt = value.replace("-", "n").replace(".", "_").replace("+", "_")
    _, _, after_type = name.partition("_")
    return spelt == after_type or (spelt.isalpha() and name == f"%{spelt}")
