"""What a compiler may rely on in a SPIR-V function, beyond what its operations say.

A witness counts only if the earlier version keeps its own promises. So its run checks those that it can, and is given
up where it meets any that is not listed here.
"""

from __future__ import annotations

from declsched.formats.spirv import grammar
from declsched.formats.spirv.ignored import IGNORED_DECORATIONS, LOOP_HINTS
from declsched.formats.spirv.instruction import Instruction
from declsched.formats.spirv.module import MODES
from declsched.formats.spirv.pointers import Pointers
from declsched.formats.spirv.purity import IMAGE_READS, UNIFORM
from declsched.formats.spirv.semantics.accesses import RESTRICTS
from declsched.formats.spirv.semantics.declarations import GlobalDeclarations
from declsched.formats.spirv.semantics.instructions import UNIFORM_INDEX
from declsched.ir.runtime import RESULT
from declsched.ir.semantics import Operation

# A run keeps these, or they only say how exact a result is, how it is passed, or what a compiler may not do.
_KNOWN_DECORATIONS = UNIFORM.union(
    IGNORED_DECORATIONS,
    """RelaxedPrecision NoContraction FPFastMathMode FPRoundingMode SaturatedConversion NonUniform Alignment Volatile
    Coherent Aliased AliasedPointer Restrict FuncParamAttr LinkageAttributes""".split(),
)
_NO_ALIAS = 4
_KNOWN_ATTRIBUTES = frozenset({0, 1, 3, _NO_ALIAS})  # of a parameter, with Zext, Sext and Sret
# How the names of execution modes begin. Any other may fix a built-in, or which invocations share a subgroup.
_KNOWN_MODES = tuple(
    """LocalSize Origin Invocations Spacing VertexOrder PointMode Input Output Triangles Quads Isolines Xfb Early PostDepth
    DepthReplacing DepthGreater DepthLess StencilRefReplacing PixelInterlock SampleInterlock ShadingRateInterlock Denorm
    SignedZero RoundingMode FPFastMathDefault ContractionOff VecTypeHint MaximallyReconverges SubgroupUniformControlFlow
    RequireFullQuads QuadDerivatives DerivativeGroupLinear""".split()
)
_WITH_A_UNIFORM_LANE = ("OpGroupNonUniformBroadcast", "OpGroupNonUniformQuadBroadcast")
_PURE_OR_CONST = 0x4 | 0x8  # of function controls


class Assumptions:
    """Of one function."""

    def __init__(self, declarations: GlobalDeclarations, pointers: Pointers, function: str) -> None:
        self._declarations, self._module, self._pointers = declarations, declarations.module, pointers
        self._function = function
        _result_type, control, _type = declarations.words(self._module.definitions[function])
        self._is_known = not int(control) & _PURE_OR_CONST and all(
            map(self._is_plain, [function, *self._parameters_of(function)])
        )
        for mode in self._module.declarations(*MODES):
            self._is_known &= grammar.enumerant("ExecutionMode", mode.operands[1]).startswith(_KNOWN_MODES)

    def _parameters_of(self, function: str) -> list[str]:
        return [str(each.result) for each in self._module.parameters(self._module.definitions[function])]

    def _decorations(self, name: str | None) -> set[str]:
        return self._module.decorations.get(name or "", set())

    def _attributes(self, name: str) -> set[object]:
        decorations = self._declarations.decorations.get(name, ())
        return {found.arguments[0] for found in decorations if found.name == "FuncParamAttr"}

    def _is_plain(self, name: str) -> bool:
        return self._decorations(name) <= _KNOWN_DECORATIONS and self._attributes(name) <= _KNOWN_ATTRIBUTES

    def are_unknown(self, instruction: Instruction, operation: Operation) -> bool:
        if not self._is_known or self._is_forbidden_access(instruction):
            return True
        if any(isinstance(flag, tuple) and flag[0] == RESTRICTS for flag in operation.poison_flags):
            return True
        if instruction.op == "OpLoopMerge":
            _merge_block, _continue_target, control, *_ = self._declarations.words(instruction)
            return bool(int(control) & ~LOOP_HINTS)
        return instruction.result is not None and not self._is_plain(instruction.result)

    def _is_forbidden_access(self, instruction: Instruction) -> bool:
        """Whether it reads what the module says it never reads, or writes what it says it never writes."""
        op, ids = instruction.op, instruction.ids
        first = 0 if instruction.result is None else 1  # after the type of its result
        read = written = None
        if op == "OpLoad" and self._pointers.storage_class(ids[1]) != "UniformConstant":  # not of a handle
            read = ids[1]
        elif op == "OpStore":
            written = ids[0]
        elif op == "OpCopyMemory":
            written, read = ids[:2]
        elif op in IMAGE_READS:
            read = self._pointers.image_pointer(ids[1])
        elif op == "OpImageWrite":
            written = self._pointers.image_pointer(ids[0])
        elif op.startswith("OpAtomic"):
            pointer = ids[first]
            if self._pointers.storage_class(pointer) == "Image":
                pointer = self._pointers.image_pointer(pointer) or pointer
            read = None if op == "OpAtomicStore" else pointer
            written = None if op == "OpAtomicLoad" else pointer
        return self._says(read, "NonReadable") or self._says(written, "NonWritable")

    def _says(self, pointer: str | None, qualifier: str) -> bool:
        if pointer is None:
            return False
        pointers = self._pointers
        return qualifier in pointers.provenance(pointer).qualifiers | pointers.inside(
            pointers.pointee(pointer)
        )

    def is_exclusive(self, position: int) -> bool:
        """In a shader, a parameter that is Aliased still excludes all that is not."""
        name = self._parameters_of(self._function)[position]
        is_restricted = "Restrict" in self._decorations(name) or _NO_ALIAS in self._attributes(name)
        return is_restricted or not self._declarations.is_kernel

    def has_uniform_parameter(self, function: str) -> bool:
        return any(UNIFORM & self._decorations(name) for name in self._parameters_of(function))

    def uniform_values(self, instruction: Instruction, operation: Operation) -> list[int]:
        positions = []
        for claim in operation.ub_attributes:
            if isinstance(claim, tuple) and claim[0] == UNIFORM_INDEX:
                positions.append(claim[1])
        if instruction.op in _WITH_A_UNIFORM_LANE:
            positions.append(len(operation.operands) - 1)
        if instruction.op == "OpFunctionCall" and self.has_uniform_parameter(instruction.ids[1]):
            positions += range(len(operation.operands))
        variable = (
            self._pointers.provenance(instruction.ids[1]).variable if instruction.op == "OpLoad" else None
        )
        if UNIFORM & (self._decorations(instruction.result) | self._decorations(variable)):
            positions.append(RESULT)
        return positions

    def is_relaxed(self, instruction: Instruction) -> bool:
        """Whether RelaxedPrecision may apply to its result, to an operand, or to the memory that it accesses."""
        names = [str(instruction.result), *instruction.ids]
        if instruction.op == "OpReturnValue":
            names.append(self._function)
        for name in names:
            declared = self._module.type_of(name)
            qualifiers = self._decorations(name) | self._pointers.inside(
                declared.result if declared else None
            )
            if self._pointers.storage_class(name):
                qualifiers |= self._pointers.qualifiers(name)
            if "RelaxedPrecision" in qualifiers:
                return True
        return False
