"""What a pointer or an image leads to, as far as the instructions that made it tell.

A decoration such as Coherent may stand on the variable, on a member at any depth on the way to the pointee, or on a
member inside the pointee. A pointer that cannot be followed to its variable, such as a parameter or a phi, may have
whatever any memory of its storage class has.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from functools import cached_property
from typing import NamedTuple

from declsched.formats.spirv import grammar
from declsched.formats.spirv.ignored import IGNORED_DECORATIONS
from declsched.formats.spirv.instruction import CHAINS, VARIABLES, Instruction
from declsched.formats.spirv.module import SpirvModule
from declsched.support.graphs import reachable

HANDLE_TYPES = ("OpTypeImage", "OpTypeSampler", "OpTypeSampledImage")
BOUND_CLASSES = ("Uniform", "StorageBuffer", "UniformConstant")  # a descriptor gives their memory
CHANGING_INPUTS = frozenset({"HelperInvocation", "RayTmaxKHR", "HitTNV"})
ARRAYS = ("OpTypeArray", "OpTypeRuntimeArray")
_QUALIFIERS = CHANGING_INPUTS.union(
    "Aliased Coherent Volatile RelaxedPrecision NonReadable NonWritable".split()
)
# With these, memory still holds what was last stored. Any other decoration counts as Volatile.
_PLAIN_DECORATIONS = _QUALIFIERS.union(
    IGNORED_DECORATIONS,
    """RowMajor ColMajor ArrayStride MatrixStride Offset ArrayStrideIdEXT OffsetIdEXT Alignment AlignmentId MaxByteOffset
    MaxByteOffsetId Binding DescriptorSet InputAttachmentIndex Location Component Index Stream XfbBuffer XfbStride BuiltIn
    NoPerspective Flat Patch Centroid Sample Invariant ExplicitInterpAMD PerPrimitiveEXT PerViewNV PerTaskNV PerVertexKHR
    OverrideCoverageNV PassthroughNV ViewportRelativeNV SecondaryViewportRelativeNV WeightTextureQCOM BlockMatchTextureQCOM
    BlockMatchSamplerQCOM Restrict RestrictPointer AliasedPointer Constant FuncParamAttr LinkageAttributes
    Uniform UniformId NonUniform NoContraction""".split(),
)
_UNKNOWN = "an unknown decoration"
_DERIVE_POINTERS = (*CHAINS, "OpCopyObject")
_DERIVE_HANDLES = ("OpCopyObject", "OpImage", "OpSampledImage")
_KEEP_THE_RESOURCE = (*CHAINS, *_DERIVE_HANDLES, "OpImageTexelPointer", "OpLoad")
_RESOURCE_HANDLES = (*HANDLE_TYPES, "OpTypeAccelerationStructureKHR", "OpTypeTensorARM")
_RESOURCE_CLASSES = (*BOUND_CLASSES, "Image", "PushConstant")
_SAMPLED_OPERAND = 5  # of OpTypeImage. It is 1 for an image that is only ever sampled
_NONE: frozenset[str] = frozenset()


class Provenance(NamedTuple):
    variable: str | None  # None if the pointer cannot be followed to one
    qualifiers: frozenset[str]  # of the variable, and of the members on the way


class Pointers:
    def __init__(self, module: SpirvModule) -> None:
        self._module, self._definitions = module, module.definitions
        self._provenances: dict[str, Provenance] = {}
        self._inside: dict[str | None, frozenset[str]] = {}  # for each aggregate, the qualifiers at any depth
        self._elements: dict[str | None, str] = {}  # for each array, what its innermost array holds
        for declared in module.declarations("OpTypeStruct", *ARRAYS):  # a type follows its parts
            decorations = _NONE.union(*module.member_decorations.get(str(declared.result), {}).values())
            self._inside[declared.result] = _qualifiers_among(decorations).union(
                *map(self.inside, declared.ids)
            )
            if declared.op in ARRAYS:
                self._elements[declared.result] = self.element(declared.ids[0])

    def inside(self, type_id: str | None) -> frozenset[str]:
        """The qualifiers on the members of a type, at any depth."""
        return self._inside.get(type_id, _NONE)

    def element(self, type_id: str) -> str:
        """The type without the arrays around it."""
        return self._elements.get(type_id, type_id)

    def pointee(self, pointer: str) -> str | None:
        declared = self._module.type_of(pointer)
        if declared is None or declared.op != "OpTypePointer" or not declared.ids:
            return None
        return declared.ids[0]

    def storage_class(self, pointer: str) -> str:
        """Empty for what is no pointer."""
        return _storage_class(self._module.type_of(pointer))

    def provenance(self, pointer: str) -> Provenance:
        known = self._provenances
        steps: dict[str, Instruction] = {}
        while pointer not in known:
            defined = self._definitions.get(pointer)
            is_derived = defined is not None and defined.op in _DERIVE_POINTERS and defined.is_understood
            if defined is not None and is_derived and pointer not in steps:  # dead code may hold a cycle
                steps[pointer] = defined
                pointer = defined.ids[1]
            else:
                is_variable = defined is not None and defined.op in VARIABLES
                known[pointer] = Provenance(pointer if is_variable else None, self._own(pointer))
        found = known[pointer]
        for name, step in reversed(steps.items()):
            qualifiers = found.qualifiers | self._own(name) | self._on_the_way(step)
            found = known[name] = Provenance(found.variable, qualifiers)
        return found

    def qualifiers(self, pointer: str) -> frozenset[str]:
        """All that may apply to some part of what the pointer leads to."""
        variable, found = self.provenance(pointer)
        pointee = self.pointee(pointer)
        if variable is None or pointee is None:
            return found | self.anywhere_in(self.storage_class(pointer))
        return found | self.inside(pointee)

    def is_surely_volatile(self, pointer: str) -> bool:
        """Whether all that it leads to is declared so."""
        found = self.provenance(pointer).qualifiers
        return "Volatile" in found and _UNKNOWN not in found

    def anywhere_in(self, storage: str) -> frozenset[str]:
        by_class = self._qualifiers_by_class
        if storage in ("", "Generic"):
            return _NONE.union(*by_class.values())
        return by_class.get(storage, _NONE)

    @cached_property
    def _qualifiers_by_class(self) -> dict[str, frozenset[str]]:
        found: dict[str, frozenset[str]] = defaultdict(frozenset)
        for declared in self._module.declarations("OpTypePointer"):
            found[_storage_class(declared)] |= self.inside(declared.ids[0] if declared.ids else None)
        for declared in self._module.declarations("OpTypeUntypedPointerKHR"):
            found[_storage_class(declared)] |= _NONE.union(*self._inside.values())
        for name in self._module.decorations:
            if storage := self.storage_class(name):
                found[storage] |= self._own(name)
        return found

    def _own(self, name: str) -> frozenset[str]:
        return _qualifiers_among(self._module.decorations.get(name, ()))

    def _on_the_way(self, chain: Instruction) -> frozenset[str]:
        """The qualifiers of the members that an access chain selects."""
        pointee = self.pointee(chain.ids[1])
        if not self.inside(pointee):
            return _NONE
        constants = map(self._module.integer_constant, chain.ids[2:])
        return self.along(pointee, [constant and constant.value for constant in constants])

    def along(self, part: str | None, path: Iterable[int | None]) -> frozenset[str]:
        """The qualifiers of the members on a path into a type. None stands for an index that is not known."""
        module, found = self._module, _NONE
        for index in path:
            if part is None or not self.inside(part):
                break
            aggregate, member = self._definitions[part], 0
            if aggregate.op == "OpTypeStruct":
                if index is None or index >= len(aggregate.ids):
                    return found | self.inside(part)
                member = index
                found |= _qualifiers_among(module.member_decorations.get(part, {}).get(member, ()))
            part = aggregate.ids[member]
        return found

    # ---- Descriptors ----

    @cached_property
    def bindings(self) -> dict[str, tuple[int | None, int | None]]:
        """The descriptor set and the binding of each id that has one."""
        module, found = self._module, dict[str, dict[str, int | None]]()
        for decorate in module.declarations("OpDecorate"):
            target, decoration, *arguments = decorate.operands
            name = grammar.enumerant("Decoration", decoration)
            if name in ("DescriptorSet", "Binding"):
                found.setdefault(str(target), {})[name] = module.carrier.integer(arguments)
        for decorate in module.declarations("OpGroupDecorate"):
            group, *targets = decorate.ids
            for target in targets:
                found.setdefault(target, {}).update(found.get(group, {}))
        return {
            name: (numbers.get("DescriptorSet", 0), numbers["Binding"])
            for name, numbers in found.items()
            if "Binding" in numbers and self.storage_class(name)
        }

    @cached_property
    def has_aliased_descriptors(self) -> bool:
        """Whether a descriptor that can be written may show the same memory as another."""
        if any("Aliased" in self.anywhere_in(storage) for storage in BOUND_CLASSES):
            return True
        sharing = Counter(self.bindings.values())
        return any(
            sharing[binding] > 1 and self._is_writable(name) for name, binding in self.bindings.items()
        )

    def _is_writable(self, variable: str) -> bool:
        """An image and its sampler often share a binding, and neither can be written."""
        element = self._definitions.get(self.element(self.pointee(variable) or ""))
        if element is None or not element.is_understood:
            return True
        if element.op == "OpTypeImage":
            return self._module.carrier.integer([element.operands[_SAMPLED_OPERAND]]) != 1
        return element.op not in HANDLE_TYPES

    def image_pointer(self, image: str) -> str | None:
        """The pointer that an image was loaded through, if there is only one."""
        seen = set()
        while image not in seen and (defined := self._definitions.get(image)) and defined.is_understood:
            if defined.op in ("OpLoad", "OpImageTexelPointer"):
                return defined.ids[1]
            if defined.op not in _DERIVE_HANDLES:
                break
            seen.add(image)
            image = defined.ids[1]
        return None

    def is_always_bound(self, handle: str) -> bool:
        """Whether it is made of descriptors that stand alone. Some of those in an array may be unbound."""

        def sources(name: str) -> list[str]:
            defined = self._definitions[name]
            return defined.ids[1:] if defined.op in (*_DERIVE_HANDLES, "OpLoad") else []

        for name in reachable(sources, [handle]):
            is_descriptor = name not in self._module.owner and self.storage_class(name) == "UniformConstant"
            if not is_descriptor and not sources(name):
                return False
        return True

    def image_qualifiers(self, image: str) -> frozenset[str]:
        """All that may apply to its texels."""
        pointer = self.image_pointer(image)
        if pointer is not None and self.storage_class(pointer) == "UniformConstant":
            return self.qualifiers(pointer)
        return self.anywhere_in("UniformConstant") | self._own(image)

    def descriptor_indices(self, chain: Instruction) -> list[str]:
        """The indices of an access chain that choose among descriptors."""
        part, indices = self.pointee(chain.ids[1]), list[str]()
        if part is None or not self._is_descriptor_array(part, self.storage_class(chain.ids[1])):
            return indices
        for index in chain.ids[2:]:
            if part not in self._elements:
                break
            indices.append(index)
            part = self._definitions[part].ids[0]
        return indices

    def _is_descriptor_array(self, type_id: str, storage: str) -> bool:
        if type_id not in self._elements or storage not in BOUND_CLASSES:
            return False
        if storage == "UniformConstant":
            return "Kernel" not in self._module.capabilities
        return not {"Block", "BufferBlock"}.isdisjoint(
            self._module.decorations.get(self.element(type_id), ())
        )

    @cached_property
    def must_be_uniform(self) -> set[str]:
        """The pointers and handles that may lead to another resource in each invocation, and lack NonUniform.

        The invocations that use one together all have to have the same resource. NonUniform is not inherited: it has to
        stand on the very operand of the access. Push constants need a uniform index, with it or without.
        """
        module = self._module
        if "Kernel" in module.capabilities:
            return set()
        types = {declared.result for declared in module.declarations(*_RESOURCE_HANDLES)}
        for declared in module.declarations("OpTypePointer", "OpTypeUntypedPointerKHR"):
            if _storage_class(declared) in _RESOURCE_CLASSES:
                types.add(declared.result)
        chosen, leads_to = [], defaultdict[str, list[str]](list)
        for instruction in module.instructions:
            name = str(instruction.result)
            if instruction.op == "OpFunctionCall":
                for argument in instruction.ids[2:]:  # its type stands for each parameter that has it
                    leads_to[argument] += self._definitions[argument].ids[:1]
            if name not in module.owner or types.isdisjoint(instruction.ids[:1]):
                continue
            sources = self._sources_of_resource(instruction)
            if sources is None:
                chosen.append(name)
            for source in sources or ():
                leads_to[source].append(name)
        found = {name for name in reachable(leads_to.__getitem__, chosen) if name in module.owner}
        return {
            name
            for name in found
            if "NonUniform" not in module.decorations.get(name, ())
            or self.storage_class(name) == "PushConstant"
        }

    def _sources_of_resource(self, instruction: Instruction) -> list[str] | None:
        """The ids whose resource its result is known to have. None if it may choose one, as a phi does."""
        op, (type_id, *operands) = instruction.op, instruction.ids
        if not instruction.is_understood:
            return None
        if op == "OpFunctionParameter":
            return None if "Linkage" in self._module.capabilities else [type_id]
        if op == "OpSelect" and self._share_one_descriptor(operands[1:]):
            return operands
        if op in CHAINS:
            base, *indices = operands
            if self.storage_class(base) != "PushConstant":
                indices = self.descriptor_indices(instruction)
            if any(index in self._module.owner for index in indices):
                return None
        if op in ("OpLoad", "OpImageTexelPointer") and self.storage_class(operands[0]) != "UniformConstant":
            return None
        return operands if op in _KEEP_THE_RESOURCE else None

    def _share_one_descriptor(self, pointers: list[str]) -> bool:
        variable, *others = {self.provenance(pointer).variable for pointer in pointers}
        if variable is None or others:
            return False
        return (
            self.storage_class(variable) == "StorageBuffer" and self.pointee(variable) not in self._elements
        )


def _qualifiers_among(decorations: Collection[str]) -> frozenset[str]:
    found = _QUALIFIERS.intersection(decorations)
    is_plain = grammar.DECORATIONS.intersection(decorations) <= _PLAIN_DECORATIONS
    return found if is_plain else found | {"Volatile", _UNKNOWN}


def _storage_class(pointer_type: Instruction | None) -> str:
    if pointer_type is None or pointer_type.op not in ("OpTypePointer", "OpTypeUntypedPointerKHR"):
        return ""
    return grammar.enumerant("StorageClass", pointer_type.operands[0]) if pointer_type.operands else ""
