"""A module's global variables: which can overlap, which never change, and which one invocation keeps to itself."""

from __future__ import annotations

from collections import Counter, defaultdict
from functools import cached_property

from declsched.formats.spirv import grammar
from declsched.formats.spirv.instruction import EXTENDED, Instruction
from declsched.formats.spirv.semantics.declarations import ENDLESS_ARRAY, Declarations, NotUnderstood
from declsched.ir.semantics import Object, Op, Operation, Storage
from declsched.ir.types import Kind, Type

CHAINS = ("OpAccessChain", "OpInBoundsAccessChain")
_DERIVE = (*CHAINS, "OpCopyObject")
_ONLY_LOOK = frozenset({"OpLoad", "OpArrayLength", "OpImageTexelPointer", "OpAtomicLoad", *_DERIVE})
_READ_ONLY = ("Input", "PushConstant", "UniformConstant", "ShaderRecordBufferKHR")
_BOUND = ("Uniform", "StorageBuffer", "UniformConstant")
_CHANGING_INPUTS = ("HelperInvocation", "RayTmaxKHR")
LARGEST_OBJECT = 2**56  # so that no offset wraps


class Variables:
    def __init__(self, declarations: Declarations) -> None:
        self._declarations, self._module = declarations, declarations.module
        self.declared = {
            str(each.result): each
            for each in self._module.globals["OpVariable"]
            if each.result in declarations.keys and each.ids[0] in declarations.types
        }
        self.users: dict[str, set[int]] = defaultdict(set)  # by where each function begins
        self.written: set[str] = set()  # or handed to something that may write them
        self.read: set[str] = set()
        self._follow_uses()

    def _follow_uses(self) -> None:
        module, roots = self._module, {name: name for name in self.declared}
        for span in module.function_spans:
            for each in module.instructions[span.start : span.stop]:
                if roots.keys().isdisjoint(each.ids):
                    continue
                name = module.extended_name(each) if each.op in EXTENDED else ("", "")
                if is_debug_set(name[0]):
                    continue
                for at, root in ((at, roots[word]) for at, word in enumerate(each.ids) if word in roots):
                    self.users[root].add(span.start)
                    if each.op in _DERIVE and each.result:
                        roots[each.result] = root
                    elif each.op != "OpStore" or at:
                        self.read.add(root)
                    is_source = each.op == "OpCopyMemory" and at == 1
                    if (
                        each.op not in _ONLY_LOOK
                        and not is_source
                        and not name[1].startswith("InterpolateAt")
                    ):
                        self.written.add(root)

    def storage_class(self, name: str) -> str:
        return grammar.enumerant("StorageClass", self.declared[name].operands[1])

    def pointee(self, pointer_type: str) -> str:
        declared = self._module.definitions.get(pointer_type)
        if declared is None or declared.op != "OpTypePointer" or not declared.ids:
            raise NotUnderstood(f"{pointer_type} is not a pointer type that declsched knows")
        if declared.ids[0] not in self._declarations.types:
            raise NotUnderstood(f"the type {declared.ids[0]} is not understood")
        return declared.ids[0]

    def _block(self, name: str) -> Instruction:
        """The struct that a variable, or each element of it, is."""
        definitions = self._module.definitions
        declared = definitions[self.pointee(self.declared[name].ids[0])]
        for _ in range(8):
            if declared.op not in ("OpTypeArray", "OpTypeRuntimeArray"):
                break
            declared = definitions[declared.ids[0]]
        return declared

    def _binding(self, name: str) -> object:
        arguments = self._declarations.arguments
        return arguments(name, "Binding") and (arguments(name, "DescriptorSet"), arguments(name, "Binding"))

    @cached_property
    def _bindings(self) -> Counter[object]:
        return Counter(self._binding(name) for name in self.declared if name in self.users)

    def is_aliased(self, name: str) -> bool:
        """Two variables with one binding are one buffer, whether or not they say so."""
        has, storage, block = self._declarations.has, self.storage_class(name), self._block(name)
        if storage == "Workgroup" and has(str(block.result), "Block"):
            return True
        is_shared = storage in _BOUND and self._binding(name) and self._bindings[self._binding(name)] > 1
        members = (has(str(block.result), "Aliased", at) for at in range(len(block.ids)))
        return bool(is_shared) or has(name, "Aliased") or any(members)

    @cached_property
    def has_aliased(self) -> bool:
        return any(self.is_aliased(name) for name in self.declared if name in self.users)

    def is_constant(self, name: str) -> bool:
        declarations, storage, block = self._declarations, self.storage_class(name), self._block(name)
        has, struct = declarations.has, str(block.result)
        built_in = declarations.arguments(name, "BuiltIn")
        if built_in and grammar.enumerant("BuiltIn", built_in[0]) in _CHANGING_INPUTS:
            return False
        if name in self.written or has(name, "Volatile") or struct in declarations.volatile_types:
            return False
        if storage in _READ_ONLY:
            return True
        members = range(len(block.ids) if block.op == "OpTypeStruct" else 0)
        if (
            self.is_aliased(name)
            or has(name, "Coherent")
            or any(has(struct, "Coherent", at) for at in members)
        ):
            return False
        if storage == "Uniform" and has(struct, "Block"):
            return True
        return storage in _BOUND and (
            has(name, "NonWritable")
            or (bool(members) and all(has(struct, "NonWritable", at) for at in members))
        )

    @cached_property
    def _entries(self) -> set[int]:
        """The functions that only ever run as entry points."""
        module = self._module
        called = {each.ids[1] for each in module.instructions if each.op == "OpFunctionCall" and each.ids[1:]}
        return {module.definitions[name].index for name in module.entry_names if name not in called}

    def is_own(self, name: str) -> bool:
        """A Private variable that only entry points use is made anew for each, as a Function variable is."""
        return (
            self.storage_class(name) == "Private"
            and self.users.get(name, set()) <= self._entries
            and not self._declarations.has(name, "LinkageAttributes")
        )

    def local(self, variable: Instruction, label: str) -> Object:
        declarations = self._declarations
        content = None
        if len(variable.ids) > 1 and (content := declarations.constants.get(variable.ids[1])) is None:
            raise NotUnderstood(f"the initializer of {variable.result} is not a constant")
        size, least = _extent(declarations.types[self.pointee(variable.ids[0])])
        return Object(label, Storage.LOCAL, size, least_size=least, content=content)

    def shared(self, name: str, label: str) -> Object:
        storage, kind = (
            self.storage_class(name),
            self._declarations.types[self.pointee(self.declared[name].ids[0])],
        )
        size, least = _extent(kind)
        if storage in _BOUND and kind.kind is Kind.ARRAY and not self._declarations.is_kernel:
            size, least = None, 0  # some descriptors of an array may be unbound
        is_aliased = self.is_aliased(name) and storage != "UniformConstant"
        return Object(
            label,
            Storage.ALIASED if is_aliased else Storage.GLOBAL,
            size,
            least_size=least,
            is_constant=self.is_constant(name),
        )

    def address(self, name: str, target: Object) -> Operation:
        return Operation(Op.ADDRESS, self._declarations.types[self.declared[name].ids[0]], (), target)


def _extent(kind: Type) -> tuple[int | None, int]:
    """The size, or else the bytes ahead of the first array whose length is not fixed."""
    if kind.size < ENDLESS_ARRAY:
        return kind.size, 0
    members = zip(kind.parts, kind.offsets, strict=True) if kind.kind is Kind.STRUCT else ()
    return None, next((offset for member, offset in members if member.size >= ENDLESS_ARRAY), 0)


def is_debug_set(name: str) -> bool:
    """What a printf prints is seen, though its set calls itself non-semantic."""
    return name in ("DebugInfo", "OpenCL.DebugInfo.100") or (
        name.startswith("NonSemantic.") and name != "NonSemantic.DebugPrintf"
    )
