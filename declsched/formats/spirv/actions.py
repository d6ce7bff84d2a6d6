"""Tells the interpreter of comparison/witness/ what the SPIR-V instructions do that the model has no operation for.

Tables map an opcode, or an instruction of GLSL.std.450, to an `Action` that belongs to no IR. For images, barriers and
subgroup operations it also depends on types and constant operands. An instruction without an action cannot be run.
"""

from __future__ import annotations

from declsched.formats.spirv import grammar
from declsched.formats.spirv.instruction import EXTENDED, Instruction
from declsched.formats.spirv.pointers import Pointers
from declsched.formats.spirv.purity import ORDERED_TEXEL, SAMPLING, VOLATILE_TEXEL, has_image_operand
from declsched.formats.spirv.semantics.accesses import memory_operands
from declsched.formats.spirv.semantics.declarations import GlobalDeclarations
from declsched.ir.runtime import Action, Does
from declsched.ir.types import Kind


def _table(text: str) -> dict[str, str]:
    """Of words such as `FAbs=fabs`. An underscore stands for a space, and a lone name for itself in small letters."""
    pairs = (word.partition("=") for word in text.split())
    return {name: action.replace("_", " ") or name.lower() for name, _, action in pairs}


_COMPUTED = _table(
    """Dot SMod SRem=smod BitReverse BitCount=ctpop BitFieldUExtract=ufield BitFieldSExtract=sfield
    VectorTimesScalar=fmul MatrixTimesScalar=fmul MatrixTimesVector=matrix_times_vector
    VectorTimesMatrix=vector_times_matrix MatrixTimesMatrix=matrix_times_matrix VectorExtractDynamic=extract
    VectorInsertDynamic=insert"""
)
_GLSL = _table(
    """FAbs FSign Floor Ceil Trunc Fract Sin Cos Atan Tanh Pow Exp Log Exp2 Log2 Sqrt FMin FMax FClamp UClamp SClamp
    Step SmoothStep Fma Length Distance Normalize SAbs=abs SSign=sign InverseSqrt=rsqrt FMix=mix NMin=fmin NMax=fmax
    NClamp=fclamp FindILsb=lowest_bit FindUMsb=highest_bit"""
)
_UPDATES = _table(
    "Exchange IAdd=add ISub=sub IIncrement=add IDecrement=sub SMin UMin SMax UMax And Or Xor FAddEXT=fadd"
)
_REDUCTIONS = _table(
    """IAdd=add IMul=mul FAdd FMul SMin UMin SMax UMax BitwiseAnd=and BitwiseOr=or BitwiseXor=xor LogicalAnd=and
    LogicalOr=or LogicalXor=xor"""
)
_EXCHANGES = _table(
    """Elect Ballot All=reduce_and Any=reduce_or AllEqual=all_equal BroadcastFirst=first Shuffle Broadcast=shuffle
    ShuffleXor=shuffle_xor ShuffleUp=shuffle_up ShuffleDown=shuffle_down QuadBroadcast=quad_broadcast
    QuadSwap=quad_swap"""
)
_FIXED = {
    **dict.fromkeys(("OpKill", "OpTerminateInvocation"), Action(Does.KILL)),
    **dict.fromkeys(("OpDemoteToHelperInvocation", "OpDemoteToHelperInvocationEXT"), Action(Does.DEMOTE)),
    **dict.fromkeys(("OpSampledImage", "OpImage", "OpCopyObject"), Action(Does.COMPUTE, (0,), "copy")),
    **{
        f"OpDPd{axis}{grain}": Action(Does.DERIVATIVE, (0,), axis)
        for axis in "xy"
        for grain in ("", "Fine", "Coarse")
    },
}
_TEXELS = {
    "OpImageRead": Does.IMAGE_READ,
    "OpImageFetch": Does.IMAGE_READ,
    "OpImageWrite": Does.IMAGE_WRITE,
    "OpImageTexelPointer": Does.TEXEL_POINTER,
    "OpImageSampleImplicitLod": Does.IMAGE_SAMPLE,
    "OpImageSampleExplicitLod": Does.IMAGE_SAMPLE,
    "OpImageQuerySize": Does.IMAGE_SIZE,
    "OpImageQuerySizeLod": Does.IMAGE_SIZE,
}
# These are defined for any operands, so a run may go on without their results.
_NOT_COMPUTED = {"OpFRem", "OpFMod", *(op for op in SAMPLING if "Sample" in op and "Explicit" in op)}
# By the numbers that the specification gives them.
_GROUP_OPERATIONS = {0: "reduce", 1: "inclusive", 2: "exclusive"}
_WORKGROUP, _SUBGROUP = 2, 3
_WORKGROUP_OR_WIDER = (0, 1, _WORKGROUP, 5)  # with CrossDevice, Device and QueueFamily
_ACQUIRES_AND_RELEASES = 0x8 | 0x10  # AcquireRelease and SequentiallyConsistent
_CORNERS = {"OutputPoints": 1, "OutputLineStrip": 2, "OutputTriangleStrip": 3}  # of a primitive
_CUBE, _FACES = 3, 6
_COORDINATES = {0: 1, 1: 2, 2: 3, _CUBE: 3, 4: 2, 5: 1}  # of each Dim
_WIDE_FORMATS = {0: 4, 1: 4, 21: 4, 30: 4, 6: 2, 25: 2, 35: 2, 3: 1, 24: 1, 33: 1}  # with their components
_ORDERED_SPACES = {0x40: "buffer", 0x100: "Workgroup", 0x800: "Image"}  # bits of memory semantics
_VOLATILE = 0x1  # of memory operands


class Actions:
    def __init__(self, declarations: GlobalDeclarations, pointers: Pointers) -> None:
        self._declarations, self._module, self._pointers = declarations, declarations.module, pointers

    def of(self, instruction: Instruction, count: int) -> Action | None:
        """`count` is the number of its operands that are values."""
        op, every = instruction.op, tuple(range(count))
        name = op.removeprefix("Op")
        if op in _FIXED:
            return _FIXED[op]
        if op in EXTENDED:
            set_name, name = self._module.extended_name(instruction)
            if set_name.startswith("NonSemantic."):
                return Action(Does.NOTHING)
            is_computed = set_name == "GLSL.std.450" and name in _GLSL
            return Action(Does.COMPUTE, every, _GLSL[name]) if is_computed else None
        if op in ("OpEmitVertex", "OpEndPrimitive"):
            return self._of_emit(op)
        if name in _COMPUTED:
            return Action(Does.COMPUTE, every, _COMPUTED[name])
        if op in _TEXELS:
            return self._of_image(instruction, every)
        if op in _NOT_COMPUTED and not has_image_operand(instruction, VOLATILE_TEXEL | ORDERED_TEXEL):
            return Action(Does.COMPUTE, (0,), "unknown", is_always_defined=True)
        if op.startswith("OpAtomic"):
            return _of_atomic(name.removeprefix("Atomic"), count)
        if op.startswith("OpGroupNonUniform"):
            return self._of_subgroup(instruction, name.removeprefix("GroupNonUniform"), every)
        if op in ("OpControlBarrier", "OpMemoryBarrier"):
            return self._of_barrier(instruction)
        if op in ("OpLoad", "OpStore"):
            return self._of_access(instruction)
        return self._of_array_length(instruction) if op == "OpArrayLength" else None

    def _of_emit(self, op: str) -> Action | None:
        limits, corners = [], set()
        for mode in self._module.declarations("OpExecutionMode"):
            _entry, word, *numbers = self._declarations.words(mode)
            name = grammar.enumerant("ExecutionMode", word)
            if name == "OutputVertices":
                limits.append(int(numbers[0]))
            elif name in _CORNERS:
                corners.add(_CORNERS[name])
        if not limits or len(corners) != 1:
            return None
        if op == "OpEmitVertex":
            return Action(Does.EMIT, (), "vertex", (min(limits), *corners))
        return Action(Does.NOTHING) if corners == {1} else Action(Does.EMIT, (), "primitive")

    def _of_access(self, instruction: Instruction) -> Action | None:
        is_load = instruction.op == "OpLoad"
        pointer = instruction.ids[1] if is_load else instruction.ids[0]
        if self._pointers.storage_class(pointer) == "PhysicalStorageBuffer":
            return None  # the model does not lay its memory out as the module does
        mask = memory_operands(self._declarations.words(instruction)).mask
        is_volatile = bool(mask & _VOLATILE) or self._pointers.is_surely_volatile(pointer)
        if not is_volatile and "Volatile" in self._pointers.qualifiers(pointer):
            return None
        is_volatile &= self._pointers.storage_class(pointer) not in ("Input", "UniformConstant")
        if is_load:
            return Action(Does.LOAD, (0,), is_volatile=is_volatile)
        return Action(Does.STORE, (0, 1), is_volatile=is_volatile)

    def _of_barrier(self, instruction: Instruction) -> Action | None:
        *scopes, semantics = map(self._declarations.integer, instruction.ids)
        if semantics is None or None in scopes:
            return None
        spaces = frozenset(space for bit, space in _ORDERED_SPACES.items() if semantics & bit)
        is_wide = scopes[-1] in _WORKGROUP_OR_WIDER or scopes == [_SUBGROUP, _SUBGROUP]
        if not is_wide or not semantics & _ACQUIRES_AND_RELEASES:
            # It orders less than a run can tell, so the accesses around it count as races.
            spaces = frozenset()
        if instruction.op == "OpMemoryBarrier":
            return Action(Does.FENCE, spaces=spaces)
        name = {_WORKGROUP: "workgroup", _SUBGROUP: "subgroup"}.get(scopes[0] or 0)
        return None if name is None else Action(Does.BARRIER, (), name, spaces=spaces)

    def _of_subgroup(self, instruction: Instruction, name: str, every: tuple[int, ...]) -> Action | None:
        _type, scope, *rest = self._declarations.words(instruction)
        if self._declarations.integer(str(scope)) != _SUBGROUP:
            return None
        if name in _EXCHANGES:
            return Action(Does.SUBGROUP, every[1:], _EXCHANGES[name], is_always_defined=True)
        if name in _REDUCTIONS and rest[0] in _GROUP_OPERATIONS:
            scan = f"{_GROUP_OPERATIONS[int(rest[0])]} {_REDUCTIONS[name]}"
            return Action(Does.SUBGROUP, every[1:], scan, is_always_defined=True)
        return None

    def _of_array_length(self, instruction: Instruction) -> Action | None:
        block = self._declarations.types.get(self._pointers.pointee(instruction.ids[1]) or "")
        if block is None or block.kind is not Kind.STRUCT or block.parts[-1].kind is not Kind.ARRAY:
            return None
        return Action(Does.ARRAY_LENGTH, (0,), numbers=(block.offsets[-1], block.parts[-1].offset(1)))

    def _of_image(self, instruction: Instruction, every: tuple[int, ...]) -> Action | None:
        does, definitions = _TEXELS[instruction.op], self._module.definitions
        declared = self._module.type_of(instruction.ids[0 if does is Does.IMAGE_WRITE else 1])
        while declared is not None and declared.op in ("OpTypePointer", "OpTypeSampledImage"):
            declared = definitions.get(declared.ids[0])
        if declared is None or declared.op != "OpTypeImage" or self._declarations.is_kernel:
            return None
        dim, _depth, is_arrayed, _samples, _sampled, image_format = map(
            int, self._declarations.words(declared)[1:7]
        )
        if dim not in _COORDINATES:
            return None
        if does is Does.IMAGE_SAMPLE:
            dimensions = 0 if dim == _CUBE else _COORDINATES[dim]
            return Action(does, (0, 1), numbers=(dimensions, 0), is_always_defined=True)
        if does in (Does.IMAGE_READ, Does.IMAGE_WRITE) and has_image_operand(instruction, VOLATILE_TEXEL):
            return None
        if does is Does.IMAGE_WRITE:
            image, coordinate, texel, *zeros = every
            every = image, coordinate, *zeros, texel
        dimensions = _COORDINATES[dim] + (is_arrayed if dim != _CUBE else 0)
        faces = (_FACES,) if dim == _CUBE and not is_arrayed else ()
        numbers = dimensions, _WIDE_FORMATS.get(image_format, 1), *faces
        name = "" if image_format in _WIDE_FORMATS else "narrow"
        return Action(does, every, name, numbers, is_always_defined=does is Does.IMAGE_READ)


def _of_atomic(name: str, count: int) -> Action | None:
    """The pointer comes first, then the scope and the semantics, and last the values."""
    last = count - 1
    if name == "Load":
        return Action(Does.LOAD, (0,), is_atomic=True)
    if name == "Store":
        return Action(Does.STORE, (0, last), is_atomic=True)
    if name == "CompareExchange":
        return Action(Does.COMPARE_EXCHANGE, (0, last, last - 1), is_atomic=True)
    if name not in _UPDATES:
        return None
    return Action(
        Does.UPDATE, (0,) if name.endswith("crement") else (0, last), _UPDATES[name], is_atomic=True
    )
