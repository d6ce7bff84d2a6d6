"""Describes instructions without their ids, so that two versions of a module can be compared."""

from __future__ import annotations

from collections.abc import Hashable

from declsched.formats.spirv.functions import Body
from declsched.formats.spirv.instruction import EXTENDED, Instruction
from declsched.formats.spirv.module import Module
from declsched.formats.spirv.purity import CHAINS, DIVISIONS, Purity
from declsched.ir.model import Effect, Meaning, Role

_LONGEST_CHAIN = 64
_ORDERING_BITS = 0x1E  # Acquire, Release, AcquireRelease, SequentiallyConsistent


class Meanings:
    def __init__(self, module: Module, purity: Purity, with_literals: bool) -> None:
        self._module, self._purity, self._with_literals = module, purity, with_literals
        self._keys: dict[str, int] = {}
        twins: dict[int, int] = {}
        for name, each in module.definitions.items():
            if name not in module.owner or each.op == "OpFunctionParameter":
                key = self._signature(each)
                if each.op in ("OpVariable", "OpFunction", "OpFunctionParameter") or "Spec" in each.op:
                    # These are not equal for being declared alike.
                    twins[key] = twins.get(key, 0) + 1
                    key = hash((key, twins[key]))
                self._keys[name] = key

    def _signature(self, instruction: Instruction, operands: slice = slice(None)) -> int:
        module, keys = self._module, self._keys
        parts: list[Hashable] = [instruction.op, module.extended_name(instruction)]
        if instruction.op == "OpConstant":
            parts.append(self._purity.constant(instruction.result or ""))
        for at, operand in enumerate(instruction.operands[operands]):
            if isinstance(operand, str) and operand[0] == "%":
                parts.append(keys.get(operand))
            elif self._with_literals and not (instruction.op in EXTENDED and at == 2):
                parts.append(operand)
        return hash(tuple(parts))

    def of(self, body: Body) -> list[Meaning]:
        meanings = []
        for each, node in zip(body.instructions, body.function.nodes, strict=True):
            if node.role is Role.PHI:
                constants = tuple(self._keys.get(name) for name in each.ids[1::2])
                meanings.append(Meaning(self._signature(each, slice(1)), constants=constants))
            elif each.op == "OpSwitch":
                width = (len(each.operands) - 2) // max(len(each.ids) - 2, 1) or 1
                values = (
                    self._module.carrier.integer(each.operands[at : at + width - 1])
                    for at in range(2, len(each.operands), width)
                )
                cases = ("", *(str((value or 0) & 0xFFFFFFFF) for value in values))
                meanings.append(Meaning((self._signature(each, slice(1)), *sorted(cases)), cases=cases))
            else:
                is_doubtful = (
                    node.effects == {Effect.TRAPS} and each.op not in DIVISIONS and each.op != "OpLoad"
                )
                memory, is_in_bounds = (
                    self._memory(each) if Effect.CONVERGENT not in node.effects else (None, False)
                )
                operands = slice(1) if each.op == "OpBranchConditional" else slice(None)
                meanings.append(
                    Meaning(self._signature(each, operands), memory, is_doubtful, is_safe=is_in_bounds)
                )
        return meanings

    def _memory(self, access: Instruction) -> tuple[tuple[str | int | None, ...] | None, bool]:
        """Where a load or a store goes, and whether that is sure to be in bounds."""
        if access.op in ("OpImageRead", "OpImageWrite"):
            return ("any image",), False
        operands = access.ids[access.result is not None :]
        if access.op.startswith("OpAtomic"):
            semantics = self._purity.constant(operands[2])
            if semantics is None or semantics[0] & _ORDERING_BITS:
                return None, False  # it orders other memory too
        elif access.op not in ("OpLoad", "OpStore"):
            return None, False
        pointer, indices = operands[0], list[int | None]()
        defined = self._module.definitions.get(pointer)
        is_in_bounds = defined is not None and (
            defined.op == "OpVariable" or self._purity.is_safe_pointer(pointer)
        )
        for _ in range(_LONGEST_CHAIN):
            if defined is None or defined.op not in (*CHAINS, "OpCopyObject"):
                break
            indices[:0] = [
                constant and constant[0] for constant in map(self._purity.constant, defined.ids[2:])
            ]
            pointer = defined.ids[1]
            defined = self._module.definitions.get(pointer)
        decorations = self._module.decorations.get(pointer, set())
        if "Volatile" in decorations:
            return None, False
        is_variable = defined is not None and defined.op == "OpVariable" and "Aliased" not in decorations
        return (pointer if is_variable else f"?{pointer}", *indices), is_in_bounds
