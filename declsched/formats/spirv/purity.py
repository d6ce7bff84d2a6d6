"""What may move. Only the instructions listed here do; any other is pinned and counts as a write.

A pure instruction is free, unless a decoration, a handle or fast math could make it depend on a guard. A division or an
access chain is pure only if constant operands show that it is safe. A load's effects go by its storage class and its
qualifiers. Derivatives, subgroup operations and whatever claims to be uniform are convergent.
"""

from __future__ import annotations

from typing import Literal, NamedTuple

from declsched.formats.spirv.ignored import is_ignored_set
from declsched.formats.spirv.instruction import CHAINS, Instruction, Operand
from declsched.formats.spirv.module import SpirvModule
from declsched.formats.spirv.pointers import CHANGING_INPUTS, HANDLE_TYPES, Pointers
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
# Undefined behaviour for some operands, though hardware lets it pass.
_NOMINAL_UB = _ops(
    """AccessChain InBoundsAccessChain PtrAccessChain InBoundsPtrAccessChain ConvertPtrToU ConvertUToPtr Bitcast
    PtrEqual PtrNotEqual PtrDiff ArrayLength ConvertFToU ConvertFToS FRem FMod VectorExtractDynamic
    VectorInsertDynamic Image ImageQuerySize ImageQuerySizeLod ImageQueryLevels ImageQuerySamples
    ImageQueryFormat ImageQueryOrder ImageSparseTexelsResident"""
)
_EXPLICIT_SAMPLING = _ops(
    """ImageFetch ImageGather ImageDrefGather ImageSampleExplicitLod ImageSampleDrefExplicitLod
    ImageSampleProjExplicitLod ImageSampleProjDrefExplicitLod ImageSparseFetch ImageSparseGather
    ImageSparseDrefGather ImageSparseSampleExplicitLod ImageSparseSampleDrefExplicitLod"""
)
_IMPLICIT_SAMPLING = _ops(
    """ImageSampleImplicitLod ImageSampleDrefImplicitLod ImageSampleProjImplicitLod ImageSampleProjDrefImplicitLod
    ImageSparseSampleImplicitLod ImageSparseSampleDrefImplicitLod"""
)
SAMPLING = _EXPLICIT_SAMPLING | _IMPLICIT_SAMPLING
IMAGE_READS = _ops("ImageRead ImageSparseRead")
_DERIVATIVES = _IMPLICIT_SAMPLING | _ops(
    "DPdx DPdy Fwidth DPdxFine DPdyFine FwidthFine DPdxCoarse DPdyCoarse FwidthCoarse ImageQueryLod"
)
_VOTES = _ops("SubgroupBallotKHR SubgroupAllKHR SubgroupAnyKHR SubgroupAllEqualKHR")
UNIFORM = frozenset({"Uniform", "UniformId"})
# Any other, such as NoSignedWrap or a fast-math flag, is a claim that may hold only under a guard.
_TRAP_FREE_DECORATIONS = UNIFORM | {
    "RelaxedPrecision",
    "NoContraction",
    "NonUniform",
    "FPRoundingMode",
    "SaturatedConversion",
}
# Another invocation may write such memory while this one runs, as when a loop waits for a flag.
_CHANGING = CHANGING_INPUTS | {"Coherent", "Volatile"}
_PLAIN_ACCESS = {"None": 0, "Aligned": 0x2, "Nontemporal": 0x4}
_BIAS = {"Bias": 0x1}
VOLATILE_TEXEL = {"VolatileTexel": 0x800}
ORDERED_TEXEL = {"MakeTexelAvailable": 0x100, "MakeTexelVisible": 0x200, "NonPrivateTexel": 0x400}
_PLAIN_TYPES = _ops("TypeBool TypeInt TypeFloat TypeVector TypeMatrix TypeArray TypeStruct TypePointer")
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


def _mask_of(instruction: Instruction) -> Operand:
    """Its memory operands or its image operands: the first operand that is no id."""
    return next((operand for operand in instruction.operands if operand not in instruction.ids), 0)


def _is_plain_access(load: Instruction) -> bool:
    mask = _mask_of(load)
    if isinstance(mask, int):
        return not mask & ~sum(_PLAIN_ACCESS.values())
    return set(mask.split("|")) <= _PLAIN_ACCESS.keys()


def has_image_operand(instruction: Instruction, wanted: dict[str, int]) -> bool:
    mask = _mask_of(instruction)
    if isinstance(mask, int):
        return bool(mask & sum(wanted.values()))
    return any(name.removesuffix("KHR") in wanted for name in mask.split("|"))


def is_derivative(instruction: Instruction) -> bool:
    """A gather with a bias works out its level of detail as an implicit sample does."""
    return instruction.op in _DERIVATIVES or (
        instruction.op in SAMPLING and has_image_operand(instruction, _BIAS)
    )


class Purity:
    def __init__(self, module: SpirvModule) -> None:
        self._module, self._definitions = module, module.definitions
        self.pointers = Pointers(module)
        self._fast_math = bool(module.entries_with_mode("FPFastMathDefault"))
        self._safe_pointers: set[str | None] = set()
        # Types are declared before they are used, so one pass finds what holds a handle, however deep.
        self._plain_types: set[str | None] = set()
        for declared in module.declarations(*_PLAIN_TYPES):
            parts = declared.ids[:1] if declared.op == "OpTypeArray" else declared.ids
            if declared.op == "OpTypePointer" or self._plain_types.issuperset(parts):
                self._plain_types.add(declared.result)
        self._handles = {
            name
            for name, defined in module.definitions.items()
            if name in module.owner and defined.ids and defined.ids[0] not in self._plain_types
        }

    def of(self, instruction: Instruction) -> Behaviour:
        found = self.by_operation(instruction)
        if not found.effects and not found.is_free:
            return found
        # Both claims are about the invocations that are active at one place.
        if self.is_decorated_uniform(instruction) or self.needs_uniform_index(instruction):
            return Behaviour(False, found.effects | CONVERGENT.effects, found.local)
        return found

    def is_decorated_uniform(self, instruction: Instruction) -> bool:
        return not UNIFORM.isdisjoint(self._module.decorations.get(instruction.result or "", ()))

    def needs_uniform_index(self, instruction: Instruction) -> bool:
        """Whether it accesses a descriptor that all its invocations have to agree on."""
        indexed = self.pointers.must_be_uniform
        if not indexed or instruction.op in (*CHAINS, "OpCopyObject"):
            return False
        return not indexed.isdisjoint(instruction.ids)

    def by_operation(self, instruction: Instruction) -> Behaviour:
        """Without what it claims of other invocations."""
        op = instruction.op
        if op in _PURE or self._is_pure_here(instruction):
            return self._of_pure(instruction)
        if op == "OpLoad":
            return self._of_load(instruction)
        if op in DIVISIONS or op in _NOMINAL_UB:
            return TRAPS
        if op in ("OpStore", "OpCopyMemory", "OpImageWrite") or op.startswith("OpAtomic"):
            return WRITES
        if op in SAMPLING or op in IMAGE_READS:
            return self._of_texel_read(instruction)
        if op == "OpSampledImage":
            return INERT._replace(local="must")
        if op == "OpImageTexelPointer":
            is_of_descriptor = self.pointers.storage_class(instruction.ids[1]) == "UniformConstant"
            return TRAPS if is_of_descriptor else WRITES  # it reads which image a variable holds
        if op == "OpImageQueryLod":
            return self._of_image_derivative(instruction)
        if op in _DERIVATIVES or op in _VOTES or op.startswith("OpGroupNonUniform"):
            return CONVERGENT
        return INERT if op == "OpNop" else self._of_extended(instruction)

    def _of_extended(self, instruction: Instruction) -> Behaviour:
        """Whatever is of no known set may do anything."""
        set_name, name = self._module.extended_name(instruction)
        if set_name.startswith("NonSemantic.") and is_ignored_set(set_name):
            return INERT
        return CONVERGENT if name.startswith("InterpolateAt") else ANYTHING

    def _is_pure_here(self, instruction: Instruction) -> bool:
        """Whether these very operands make an instruction safe."""
        op, ids = instruction.op, instruction.ids
        if op in DIVISIONS:
            return self._is_safe_divisor(ids[2], is_signed=op.startswith("OpS"))
        if op in CHAINS:
            return self._stays_in_bounds(instruction)
        if op == "OpBitcast":
            return not any(self._is_pointer(value) for value in (instruction.result or "", ids[1]))
        set_name, name = self._module.extended_name(instruction)
        return set_name in _MATHS_SETS and not name.isdigit() and not any(map(self._is_pointer, ids[2:]))

    def _of_pure(self, instruction: Instruction) -> Behaviour:
        decorations = self._module.decorations.get(instruction.result or "")
        if decorations and decorations - _TRAP_FREE_DECORATIONS:
            return TRAPS
        if instruction.result in self._handles or not self._handles.isdisjoint(instruction.ids):
            return TRAPS
        if self._fast_math and any(map(self._is_float, [instruction.result or "", *instruction.ids[1:]])):
            return TRAPS
        return FREE

    def _of_load(self, load: Instruction) -> Behaviour:
        type_id, pointer, *_ = load.ids
        if self.pointers.pointee(pointer) is None or not _is_plain_access(load):
            return WRITES
        loaded = self._definitions.get(type_id)
        is_handle = loaded is not None and loaded.op in HANDLE_TYPES
        qualifiers = self.pointers.qualifiers(pointer)
        if is_handle and "Kernel" not in self._module.capabilities:  # Coherent then speaks of its texels
            return WRITES if "Volatile" in qualifiers else self._of_reading(pointer)._replace(local="should")
        return WRITES if qualifiers & _CHANGING else self._of_reading(pointer)

    def _of_reading(self, pointer: str) -> Behaviour:
        storage = self.pointers.storage_class(pointer)
        if storage == "Uniform":  # it is read-only, unless its struct is a BufferBlock
            pointee = self.pointers.pointee(self.pointers.provenance(pointer).variable or pointer) or ""
            if "Block" in self._module.decorations.get(self.pointers.element(pointee), ()):
                return TRAPS
        return TRAPS if storage in _READ_ONLY else READS

    def _of_texel_read(self, read: Instruction) -> Behaviour:
        qualifiers = self.pointers.image_qualifiers(read.ids[1])
        if has_image_operand(read, VOLATILE_TEXEL | ORDERED_TEXEL):
            effects = WRITES.effects
        elif read.op in IMAGE_READS:
            effects = WRITES.effects if qualifiers & _CHANGING else READS.effects
        elif self.pointers.has_aliased_descriptors:  # otherwise nothing writes a sampled image
            effects = READS.effects
        else:
            return self._of_image_derivative(read) if is_derivative(read) else TRAPS
        return Behaviour(effects=effects | CONVERGENT.effects if is_derivative(read) else effects)

    def _of_image_derivative(self, instruction: Instruction) -> Behaviour:
        if self.pointers.is_always_bound(instruction.ids[1]):
            return CONVERGENT
        return Behaviour(effects=CONVERGENT.effects | TRAPS.effects)

    def _is_pointer(self, value: str) -> bool:
        declared = self._module.type_of(value)
        return declared is None or "Pointer" in declared.op

    def _is_float(self, value: str) -> bool:
        declared = self._module.type_of(value)
        while declared is not None and declared.result in self._plain_types:
            if declared.op not in ("OpTypeVector", "OpTypeMatrix"):
                break
            declared = self._definitions.get(declared.ids[0])
        return declared is not None and declared.op == "OpTypeFloat"

    def _is_safe_divisor(self, divisor: str, is_signed: bool) -> bool:
        defined = self._definitions.get(divisor)
        lanes = defined.ids[1:] if defined and defined.op == "OpConstantComposite" else [divisor]
        for lane in map(self._module.integer_constant, lanes):
            if lane is None or lane.value == 0 or (is_signed and lane.value == lane.all_ones):
                return False
        return True

    def _stays_in_bounds(self, chain: Instruction) -> bool:
        _, base, *indices = chain.ids
        defined, pointee = self._definitions.get(base), self.pointers.pointee(base)
        if defined is None or pointee is None:
            return False
        if defined.op != "OpVariable" and base not in self._safe_pointers:
            return False
        part = self._definitions.get(pointee)
        for index in map(self._module.integer_constant, indices):
            if part is None or index is None or index.value >= self._length(part):
                return False
            if index.value > index.all_ones // 2:  # an index is signed
                return False
            part = self._definitions.get(part.ids[index.value if part.op == "OpTypeStruct" else 0])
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
        length = self._module.integer_constant(composite.ids[1]) if composite.op == "OpTypeArray" else None
        return length.value if length else 0
