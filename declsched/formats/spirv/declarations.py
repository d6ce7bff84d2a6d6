"""The types and constants that a rewritten function needs: the module's own, or else new ones."""

from __future__ import annotations

from collections.abc import Iterator

from declsched.formats.spirv import grammar
from declsched.formats.spirv.binary import Binary
from declsched.formats.spirv.instruction import Instruction, Operand
from declsched.formats.spirv.module import SpirvModule
from declsched.ir.editor import FALSE, FLAG, NUMBER, TRUE, UNDEFINED

# These describe a value rather than the operation that made it, so a phi that carries it has them too.
CARRIED_DECORATIONS = frozenset({"RelaxedPrecision", "NonUniform", "RestrictPointer", "AliasedPointer"})
_TRUTHS = {TRUE: "OpConstantTrue", FALSE: "OpConstantFalse"}
_CONTAINERS = frozenset(
    f"OpType{name}"
    for name in "Vector Matrix Array Struct CooperativeMatrixKHR CooperativeMatrixNV CooperativeVectorNV VectorIdEXT".split()
)
# Without its capability, a number of such a width may only be loaded, stored and converted.
_STORAGE_ONLY_WITHOUT = {("OpTypeInt", 8): "Int8", ("OpTypeInt", 16): "Int16", ("OpTypeFloat", 16): "Float16"}


def carriage(module: SpirvModule, value: str, type_id: str) -> tuple[str, bool]:
    """What values have to agree in to share a phi, and whether this one has to stay out of any."""
    decorations = module.decorations.get(value)
    kind = " ".join([type_id, *sorted(decorations)]) if decorations else type_id
    return kind, not _may_be_in_a_phi(module, type_id)


def _may_be_in_a_phi(module: SpirvModule, type_id: str) -> bool:
    """Only truths, numbers and physical pointers may, and what is made of them. OpUndef has the same limits."""
    seen, pending = {type_id}, [type_id]
    while pending:
        declared = module.definitions.get(pending.pop())
        if declared is None or not declared.is_understood:
            return False
        if declared.op in _CONTAINERS:
            parts = set(declared.ids if declared.op == "OpTypeStruct" else declared.ids[:1]) - seen
            seen |= parts
            pending += parts
        elif declared.op in ("OpTypeInt", "OpTypeFloat"):
            width = module.carrier.integer(declared.operands[:1]) or 0
            needed = _STORAGE_ONLY_WITHOUT.get((declared.op, width))
            if needed is not None and needed not in module.capabilities:
                return False
        elif declared.op in ("OpTypePointer", "OpTypeUntypedPointerKHR"):
            if not grammar.enumerant("StorageClass", declared.operands[0]).startswith(
                "PhysicalStorageBuffer"
            ):
                return False
        elif declared.op != "OpTypeBool":
            return False
    return True


class Declarations:
    """`added` goes in at `place`, ahead of the first function."""

    def __init__(self, module: SpirvModule, fresh_ids: Iterator[str]) -> None:
        self._module, self._fresh_ids = module, fresh_ids
        self._known: dict[str, dict[tuple[Operand, ...], str]] = {}
        self.added: list[Instruction] = []
        self.place = next(
            (instruction.index for instruction in module.instructions if instruction.op == "OpFunction"), 0
        )

    def type(self, kind: str) -> str:
        if kind == FLAG:
            return self._declared("OpTypeBool")
        return self._declared("OpTypeInt", self._literal(32), self._literal(0))

    def constant(self, op: str, type_id: str) -> str:
        """Only an undefined value takes its type from its user."""
        if op.startswith("%"):
            return op
        if op == UNDEFINED:
            return self._declared("OpUndef", type_id)
        if op in _TRUTHS:
            return self._declared(_TRUTHS[op], self.type(FLAG))
        return self._declared("OpConstant", self.type(NUMBER), self._literal(int(op)))

    def _literal(self, number: int) -> Operand:
        return number if isinstance(self._module.carrier, Binary) else str(number)

    def _declared(self, op: str, *operands: Operand) -> str:
        if op not in self._known:
            self._known[op] = {
                self._plain(declared): str(declared.result)
                for declared in self._module.globals.get(op, ())
                if declared.result not in self._module.decorations
            }
        known = self._known[op]
        if operands not in known:
            known[operands] = next(self._fresh_ids)
            model = self._module.instructions[max(self.place - 1, 0)]
            self.added.append(model.changed(operands, known[operands], op))
        return known[operands]

    def _plain(self, instruction: Instruction) -> tuple[Operand, ...]:
        """Text may spell 32 as 0x20, and a type may be declared only once."""
        numbers = (
            self._module.carrier.integer([operand]) if operand not in instruction.ids else None
            for operand in instruction.operands
        )
        return tuple(
            operand if number is None else self._literal(number)
            for operand, number in zip(instruction.operands, numbers, strict=True)
        )
