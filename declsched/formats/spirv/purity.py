"""What may move. Only the instructions listed here do; any other is pinned and counts as a write."""

from __future__ import annotations

from typing import Literal, NamedTuple

from declsched.formats.spirv import grammar
from declsched.formats.spirv.instruction import Instruction
from declsched.formats.spirv.module import Module
from declsched.ir.model import Effect


def _ops(names: str) -> frozenset[str]:
    return frozenset(f"Op{name}" for name in names.split())


# At worst these give an undefined value, which harms nothing on a path that does not use it.
_PURE = _ops(
    """Undef CopyObject CopyLogical Select CompositeConstruct CompositeExtract CompositeInsert VectorShuffle
    SNegate IAdd ISub IMul IAddCarry ISubBorrow UMulExtended SMulExtended SDot UDot SUDot
    FNegate FAdd FSub FMul FDiv Dot Transpose OuterProduct QuantizeToF16
    VectorTimesScalar MatrixTimesScalar VectorTimesMatrix MatrixTimesVector MatrixTimesMatrix
    ConvertSToF ConvertUToF UConvert SConvert FConvert SatConvertSToU SatConvertUToS
    ShiftRightLogical ShiftRightArithmetic ShiftLeftLogical BitwiseOr BitwiseXor BitwiseAnd Not
    BitFieldInsert BitFieldSExtract BitFieldUExtract BitReverse BitCount
    Any All IsNan IsInf IsFinite IsNormal SignBitSet LessOrGreater Ordered Unordered
    LogicalEqual LogicalNotEqual LogicalOr LogicalAnd LogicalNot IEqual INotEqual
    UGreaterThan SGreaterThan UGreaterThanEqual SGreaterThanEqual ULessThan SLessThan ULessThanEqual
    SLessThanEqual FOrdEqual FUnordEqual FOrdNotEqual FUnordNotEqual FOrdLessThan FUnordLessThan
    FOrdGreaterThan FUnordGreaterThan FOrdLessThanEqual FUnordLessThanEqual FOrdGreaterThanEqual
    FUnordGreaterThanEqual"""
)
DIVISIONS = _ops("UDiv UMod SDiv SRem SMod")
CHAINS = _ops("AccessChain InBoundsAccessChain")
# Undefined behaviour for some operands, though hardware lets it pass.
_DOUBTFUL = CHAINS | _ops(
    """ConvertFToU ConvertFToS FRem FMod VectorExtractDynamic VectorInsertDynamic Bitcast PtrAccessChain
    InBoundsPtrAccessChain ConvertPtrToU ConvertUToPtr ArrayLength ImageTexelPointer PtrEqual PtrNotEqual
    PtrDiff Image ImageQuerySize ImageQuerySizeLod ImageQueryLevels ImageQuerySamples ImageQueryFormat
    ImageQueryOrder ImageFetch ImageGather ImageDrefGather ImageSparseTexelsResident ImageSampleExplicitLod
    ImageSampleDrefExplicitLod ImageSampleProjExplicitLod ImageSampleProjDrefExplicitLod"""
)
_DERIVATIVES = (
    "OpDPd",
    "OpFwidth",
    "OpImageQueryLod",
    "OpGroupNonUniform",
    "OpSubgroupBallot",
    "OpSubgroupA",
)
_HARMLESS_DECORATIONS = {
    "RelaxedPrecision",
    "NoContraction",
    "NonUniform",
    "FPRoundingMode",
    "SaturatedConversion",
}
_UNIFORM = frozenset({"Uniform", "UniformId"})
_PLAIN_ACCESS = {"None": 0, "Aligned": 2, "Nontemporal": 4}
_PLAIN_TYPES = _ops("TypeBool TypeInt TypeFloat TypeVector TypeMatrix TypeArray TypeStruct TypePointer")
_HANDLE_TYPES = _ops("TypeImage TypeSampler TypeSampledImage")
_READ_ONLY = ("Input", "PushConstant", "UniformConstant")
_MATHS_SETS = ("GLSL.std.450", "OpenCL.std")


class Behaviour(NamedTuple):
    is_free: bool = False
    effects: frozenset[Effect] = frozenset()
    local: Literal["must", "should"] | None = None


FREE = Behaviour(is_free=True)
INERT = Behaviour()
TRAPS = Behaviour(effects=frozenset({Effect.TRAPS}))
READS = Behaviour(effects=frozenset({Effect.READS, Effect.TRAPS}))
WRITES = Behaviour(effects=frozenset({Effect.READS, Effect.WRITES, Effect.TRAPS}))
CONVERGENT = Behaviour(effects=frozenset({Effect.CONVERGENT}))
ANYTHING = Behaviour(effects=WRITES.effects | CONVERGENT.effects)


def _is_plain_access(load: Instruction) -> bool:
    access = load.operands[2] if len(load.operands) > 2 else 0
    if isinstance(access, int):
        return not access & ~sum(_PLAIN_ACCESS.values())
    return set(access.split("|")) <= _PLAIN_ACCESS.keys()


class Purity:
    def __init__(self, module: Module) -> None:
        self._module = module
        self._definitions = module.definitions
        self._fast_math = bool(module.entries_with_mode("FPFastMathDefault"))
        self._safe_pointers: set[str | None] = set()
        # Types are declared before they are used, so one pass finds what holds a handle, however deep.
        self._plain_types: set[str | None] = set()
        types = sorted(
            (each for op in _PLAIN_TYPES for each in module.globals[op]), key=lambda each: each.index
        )
        for each in types:
            parts = each.ids[:1] if each.op == "OpTypeArray" else each.ids
            if each.op == "OpTypePointer" or self._plain_types.issuperset(parts):
                self._plain_types.add(each.result)
        self._odd_values = {
            name
            for name, each in module.definitions.items()
            if name in module.owner and each.ids and each.ids[0] not in self._plain_types
        }

    def of(self, instruction: Instruction) -> Behaviour:
        found = self._by_opcode(instruction)
        # Uniform is a promise about the invocations that are active at one place.
        if (
            _UNIFORM.isdisjoint(self._module.decorations.get(instruction.result or "", ()))
            or not found.effects
        ):
            return found
        return found._replace(effects=found.effects | CONVERGENT.effects)

    def _by_opcode(self, instruction: Instruction) -> Behaviour:
        op = instruction.op
        if op in _PURE or self._is_pure_here(instruction):
            return self._of_pure(instruction)
        if op == "OpLoad":
            return self._of_load(instruction)
        if op == "OpSampledImage":
            return INERT._replace(local="must")
        if op in DIVISIONS or op in _DOUBTFUL:
            return TRAPS
        if op in ("OpStore", "OpCopyMemory", "OpImageWrite") or op.startswith("OpAtomic"):
            return WRITES
        if op == "OpImageRead":
            return READS
        if op.endswith("ImplicitLod") or op.startswith(_DERIVATIVES):
            return CONVERGENT
        set_name, name = self._module.extended_name(instruction)
        if op == "OpNop" or (set_name.startswith("NonSemantic.") and set_name != "NonSemantic.DebugPrintf"):
            return INERT
        return CONVERGENT if name.startswith("InterpolateAt") else ANYTHING

    def _is_pure_here(self, instruction: Instruction) -> bool:
        """Whether these very operands make an instruction safe."""
        op, ids = instruction.op, instruction.ids
        if op in DIVISIONS:
            return self._is_safe_divisor(ids[2], signed=op[2] == "S")
        if op in CHAINS:
            return self._stays_in_bounds(instruction)
        if op == "OpBitcast":
            return not any(self._is_pointer(value) for value in (instruction.result or "", ids[1]))
        set_name, name = self._module.extended_name(instruction)
        return set_name in _MATHS_SETS and not name.isdigit() and not any(map(self._is_pointer, ids[2:]))

    def _of_pure(self, instruction: Instruction) -> Behaviour:
        decorations = self._module.decorations.get(instruction.result or "")
        if decorations and decorations - _HARMLESS_DECORATIONS:
            # NoSignedWrap and fast-math flags are promises made under a guard.
            return CONVERGENT if decorations & _UNIFORM else TRAPS
        if instruction.result in self._odd_values or not self._odd_values.isdisjoint(instruction.ids):
            return TRAPS
        if self._fast_math and any(map(self._is_float, [instruction.result or "", *instruction.ids[1:]])):
            return TRAPS
        return FREE

    def _of_load(self, load: Instruction) -> Behaviour:
        pointer_type = self._module.type_of(load.ids[1])
        if pointer_type is None or pointer_type.op != "OpTypePointer" or not pointer_type.is_understood:
            return WRITES
        loaded = self._definitions.get(load.ids[0])
        is_handle = (
            loaded is not None and loaded.op in _HANDLE_TYPES and "Kernel" not in self._module.capabilities
        )
        of_struct = self._struct_decorations(load.ids[1])
        decorations = of_struct | self._module.decorations.get(self._root(load.ids[1]), set())
        # Another invocation may write what these read, as when a loop waits for a flag.
        is_shared = "Coherent" in decorations and not is_handle
        if is_shared or not _is_plain_access(load) or decorations & {"Volatile", "HelperInvocation"}:
            return WRITES
        storage = grammar.enumerant("StorageClass", pointer_type.operands[0])
        # Uniform memory is read-only, unless its struct is a BufferBlock.
        behaviour = (
            TRAPS if storage in _READ_ONLY or (storage == "Uniform" and "Block" in of_struct) else READS
        )
        return behaviour._replace(local="should") if is_handle else behaviour

    def _root(self, pointer: str) -> str:
        """The variable that a pointer points into, or the last pointer on the way there."""
        for _ in range(64):
            defined = self._definitions.get(pointer)
            if defined is None or not defined.is_understood or defined.op not in (*CHAINS, "OpCopyObject"):
                break
            pointer = defined.ids[1]
        return pointer

    def _struct_decorations(self, pointer: str) -> set[str]:
        """Of the outermost struct that it points into, and of that struct's members."""
        pointee = self._module.type_of(self._root(pointer))
        for _ in range(8):
            if pointee is None or pointee.op == "OpTypeStruct" or not pointee.ids:
                break
            pointee = self._definitions.get(pointee.ids[0])
        return set() if pointee is None else self._module.decorations.get(pointee.result or "", set())

    def _is_pointer(self, value: str) -> bool:
        declared = self._module.type_of(value)
        return declared is None or "Pointer" in declared.op

    def _is_float(self, value: str) -> bool:
        declared = self._module.type_of(value)
        while (
            declared is not None
            and declared.op in ("OpTypeVector", "OpTypeMatrix")
            and declared.result in self._plain_types
        ):
            declared = self._definitions.get(declared.ids[0])
        return declared is not None and declared.op == "OpTypeFloat"

    def constant(self, value: str) -> tuple[int, int] | None:
        """The bits of an integer constant that cannot be specialised, and a mask of its width."""
        defined, declared = self._definitions.get(value), self._module.type_of(value)
        if defined is None or declared is None or (defined.op, declared.op) != ("OpConstant", "OpTypeInt"):
            return None
        integer = self._module.carrier.integer
        number, width = integer(defined.operands[1:]), integer(declared.operands[:1])
        if number is None or width is None or not 0 < width <= 64:
            return None
        return number & (1 << width) - 1, (1 << width) - 1

    def _is_safe_divisor(self, divisor: str, signed: bool) -> bool:
        defined = self._definitions.get(divisor)
        lanes = defined.ids[1:] if defined and defined.op == "OpConstantComposite" else [divisor]
        constants = [self.constant(lane) for lane in lanes]
        return all(
            each is not None and each[0] != 0 and not (signed and each[0] == each[1]) for each in constants
        )

    def _stays_in_bounds(self, chain: Instruction) -> bool:
        base, pointer_type = self._definitions.get(chain.ids[1]), self._module.type_of(chain.ids[1])
        if base is None or pointer_type is None or not pointer_type.ids:
            return False
        if base.op != "OpVariable" and base.result not in self._safe_pointers:
            return False
        part = self._definitions.get(pointer_type.ids[0])
        for index in chain.ids[2:]:
            constant = self.constant(index)
            if part is None or constant is None or constant[0] >= self._length(part):
                return False
            part = self._definitions.get(part.ids[constant[0] if part.op == "OpTypeStruct" else 0])
        self._safe_pointers.add(chain.result)
        return True

    def _length(self, composite: Instruction) -> int:
        """0 where it is not known."""
        if not composite.is_understood:
            return 0
        if composite.op == "OpTypeStruct":
            return len(composite.ids)
        if composite.op in ("OpTypeVector", "OpTypeMatrix"):
            return self._module.carrier.integer(composite.operands[1:]) or 0
        length = self.constant(composite.ids[1]) if composite.op == "OpTypeArray" else None
        return length[0] if length else 0
