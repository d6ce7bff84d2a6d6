"""The ids that a SPIR-V function uses, as operands of the model."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from typing import NamedTuple

from declsched.formats.spirv.functions import Body
from declsched.formats.spirv.instruction import Instruction
from declsched.formats.spirv.semantics.declarations import Declarations, NotUnderstood, is_id
from declsched.formats.spirv.semantics.variables import Variables
from declsched.ir.semantics import (
    Op,
    Operand,
    Operation,
)
from declsched.ir.types import Type


class Side(NamedTuple):
    """One module, with what it shares with the module that it is compared to."""

    declarations: Declarations
    variables: Variables
    address: Callable[[str], Operation]  # of a global variable
    local_name: Callable[[str], str]  # of a Function variable; the same in both, if that can be told
    label: Callable[[str], str]  # the name that a function has in both


class Values:
    """Its methods raise NotUnderstood."""

    def __init__(self, side: Side, body: Body) -> None:
        self._side, self._body = side, body
        self._declarations, self._module = side.declarations, side.declarations.module
        self._values: dict[str | None, Operand] = {
            each.result: at for at, each in enumerate(body.instructions)
        }
        header = self._module.instructions[body.span.start : body.labels[0].index]
        self.parameters = [each for each in header if each.op == "OpFunctionParameter"]
        for at, each in enumerate(self.parameters):
            self._values[each.result] = Operation(Op.PARAMETER, self._type(each.ids[0]), (), at)

    def _type(self, name: str) -> Type:
        if name not in self._declarations.types:
            raise NotUnderstood(f"the type {name} is not understood")
        return self._declarations.types[name]

    def _type_id(self, value: str) -> str:
        defined = self._module.definitions.get(value)
        if defined is None or not defined.ids:
            raise NotUnderstood(f"{value} is used as a value, and is none")
        return defined.ids[0]

    def _type_of(self, value: str) -> Type:
        return self._type(self._type_id(value))

    def _value(self, name: str) -> Operand:
        found = self._values.get(name)
        if found is None:
            found = self._declarations.constants.get(name)
        if found is None and name in self._side.variables.declared:
            found = self._values[name] = self._side.address(name)
        if found is None:
            raise NotUnderstood(f"the value {name} is not understood")
        return found

    def _described(
        self, each: Instruction, name: str, extra: frozenset[Hashable]
    ) -> tuple[tuple[Operand, ...], Hashable]:
        """Its values, and all else about it. Their types count, as those tell signed from unsigned."""
        declarations, operands, detail = self._declarations, [], list[Hashable]([name, extra])
        for word in self._declarations.words(each):
            defined = self._module.definitions.get(str(word)) if is_id(word) else None
            if defined is None:
                detail.append(word)
            elif defined.op == "OpFunction":
                detail.append(("function", self._side.label(str(word))))
            elif defined.op.startswith("OpType") or defined.op in ("OpString", "OpExtInstImport"):
                detail.append(("id", declarations.key(str(word))))
            else:
                operands.append(self._value(str(word)))
                detail.append(("value", declarations.key(self._type_id(str(word)))))
        return tuple(operands), (name, declarations.number(tuple(detail)))
