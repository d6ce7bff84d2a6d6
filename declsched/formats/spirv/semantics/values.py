"""The ids that a SPIR-V function uses, as operands of the model.

The result of an instruction is a node, which is its position in the function. A parameter, a constant and the address
of a global variable have no position, so each is an `Operation` that is written out wherever it is used.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable
from typing import NamedTuple

from declsched.formats.spirv.functions import FunctionBody
from declsched.formats.spirv.instruction import Instruction
from declsched.formats.spirv.purity import Purity
from declsched.formats.spirv.semantics.declarations import (
    UNDEFINED_BIT,
    GlobalDeclarations,
    UnknownMeaning,
    is_id,
)
from declsched.formats.spirv.semantics.variables import Variables
from declsched.ir.semantics import Op, Operand, Operation, Trait
from declsched.ir.types import Type

PRECISION = ("RelaxedPrecision", "NoContraction")  # the decorations that become flags


class ModuleScope(NamedTuple):
    """One module, with what it shares with the module that it is compared to."""

    declarations: GlobalDeclarations
    variables: Variables
    purity: Purity
    address: Callable[[str], Operation]  # of a global variable
    local_name: Callable[[str], str]  # of a Function variable; the same in both, if that can be told
    label: Callable[[str], str]  # the name that a function has in both
    # Both have to be read under the same assumptions, so these hold if they do in either.
    has_aliased_descriptors: bool
    may_demote: bool
    has_helpers: bool  # helper invocations


class FunctionValues:
    """The operand and the type of each id in one function. An id that has no model raises UnknownMeaning."""

    def __init__(self, scope: ModuleScope, body: FunctionBody) -> None:
        self._scope, self._declarations, self._module = scope, scope.declarations, scope.declarations.module
        self._operands: dict[str | None, Operand] = {
            instruction.result: node for node, instruction in enumerate(body.instructions)
        }
        for position, parameter in enumerate(
            self._module.parameters(self._module.instructions[body.span.start])
        ):
            self._operands[parameter.result] = Operation(
                Op.PARAMETER, self.type(parameter.ids[0]), (), position
            )
        for node, instruction in enumerate(body.instructions):
            if instruction.op == "OpImageTexelPointer":
                self._operands[instruction.result] = self._texel_pointer(node, instruction)
            elif instruction.op == "OpUndef":
                self._operands[instruction.result] = self._undef(node, instruction)

    def _undef(self, node: int, undef: Instruction) -> Operand:
        """Each use of an OpUndef may see another value.

        The model's own undefined value does that, but it has no decorations and is limited in size and depth. Any other
        OpUndef becomes an opaque function of an undefined bit, written out at each use, as a node would have one value.
        """
        kind = self.type(undef.ids[0])
        extra = self._declarations.decorated(str(undef.result), apart_from=PRECISION)
        if not extra and self._declarations.is_small(undef.ids[0]):
            return node
        _, detail = self.described(undef, "Undef", extra)
        return Operation(Op.OPAQUE, kind, (UNDEFINED_BIT,), detail, traits=Trait.KNOWN)

    def _texel_pointer(self, node: int, instruction: Instruction) -> Operation:
        """It points into the image that its variable holds at that moment, so its node is the load of that image."""
        extra = self._declarations.decorated(str(instruction.result))
        (_, *coordinates), detail = self.described(instruction, "ImageTexelPointer", extra)
        return Operation(
            Op.OPAQUE, self.type(instruction.ids[0]), (node, *coordinates), detail, traits=Trait.KNOWN
        )

    def type(self, type_id: str) -> Type:
        if type_id not in self._declarations.types:
            raise UnknownMeaning(f"the type {type_id} is not understood")
        return self._declarations.types[type_id]

    def type_id(self, value: str) -> str:
        defined = self._module.definitions.get(value)
        if defined is None or not defined.ids:
            raise UnknownMeaning(f"{value} is used as a value, and is none")
        return defined.ids[0]

    def type_of(self, value: str) -> Type:
        return self.type(self.type_id(value))

    def is_local_or_constant(self, name: str) -> bool:
        return name in self._operands or name in self._declarations.constants

    def operand(self, name: str) -> Operand:
        found = self._operands.get(name)
        if found is None:
            found = self._declarations.constants.get(name)
        if found is None and name in self._scope.variables.declared:
            found = self._operands[name] = self._scope.address(name)
        if found is None:
            raise UnknownMeaning(f"the value {name} is not understood")
        return found

    def operands(self, names: list[str]) -> tuple[Operand, ...]:
        return tuple(map(self.operand, names))

    def described(
        self, instruction: Instruction, name: str, decorations: frozenset[Hashable]
    ) -> tuple[tuple[Operand, ...], Hashable]:
        """The operands and the detail of an opaque operation for an instruction.

        The detail stands for all that is not a value: literals, decorations, callees and types. The types of the values
        are in it too, as they tell signed from unsigned. Ids differ between modules, so a declaration is named by its
        `key`, and the whole by its `number`. Both are the same in the two modules exactly if the contents are.
        """
        declarations, operands = self._declarations, []
        detail: list[Hashable] = [name, decorations]
        for word in declarations.words(instruction):
            if not is_id(word):
                detail.append(word)
                continue
            defined = self._module.definitions.get(str(word))
            op = defined.op if defined else ""
            if op == "OpFunction":
                detail.append(("function", self._scope.label(str(word))))
            elif op.startswith("OpType") or op in ("OpString", "OpExtInstImport"):
                detail.append(("id", declarations.key(str(word))))
            else:
                operands.append(self.operand(str(word)))
                detail.append(("value", declarations.key(self.type_id(str(word)))))
        return tuple(operands), (name, declarations.number(tuple(detail)))
