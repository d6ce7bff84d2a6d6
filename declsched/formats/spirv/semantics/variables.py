"""A module's variables: which can overlap, which never change, and which one invocation keeps to itself.

One pass follows each global variable through access chains, to find whether anything reads or writes it. A variable is
aliased if it says so, or shares its binding or its linkage name, or is a Block in workgroup memory. It is constant if
the module never writes it, and its storage class or its decorations say that nothing else does.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Hashable
from functools import cached_property

from declsched.formats.spirv.ignored import is_ignored_set
from declsched.formats.spirv.instruction import CHAINS, VARIABLES, Instruction
from declsched.formats.spirv.pointers import BOUND_CLASSES, CHANGING_INPUTS, Pointers
from declsched.formats.spirv.semantics.declarations import (
    ENDLESS_ARRAY,
    SHARED_SPACES,
    GlobalDeclarations,
    UnknownMeaning,
)
from declsched.ir.semantics import Object, Op, Operation, Storage
from declsched.ir.types import Kind, Type

_DERIVE = (*CHAINS, "OpCopyObject")
_ONLY_LOOK = frozenset({"OpLoad", "OpArrayLength", "OpImageTexelPointer", "OpAtomicLoad"})
_ALIAS_ONLY_PARAMETERS = ("Input", "Output", "Private", "Workgroup")  # even if they are Aliased
_READ_ONLY = ("Input", "PushConstant", "UniformConstant", "ShaderRecordBufferKHR")


class Variables:
    def __init__(self, declarations: GlobalDeclarations, pointers: Pointers) -> None:
        self._declarations, self._module, self._pointers = declarations, declarations.module, pointers
        self.declared = {
            str(variable.result): variable
            for variable in self._module.globals["OpVariable"]
            if variable.result in declarations.keys and variable.ids[0] in declarations.types
        }
        self.storage_class = pointers.storage_class
        # The static uses of each global variable, by where their function begins.
        self.uses: dict[str, dict[int, list[Instruction]]] = {}
        self.written: set[str] = set()  # or handed to something that may write them
        self.read: set[str] = set()
        self._follow_uses()

    def _follow_uses(self) -> None:
        module = self._module
        roots = {
            str(variable.result): str(variable.result) for op in VARIABLES for variable in module.globals[op]
        }
        for span in module.function_spans:
            for user in module.instructions[span.start : span.stop]:
                if roots.keys().isdisjoint(user.ids) or is_ignored_set(module.extended_name(user)[0]):
                    continue
                for position, pointer in enumerate(user.ids):
                    if (root := roots.get(pointer)) is None:
                        continue
                    if root == pointer:
                        self.uses.setdefault(root, defaultdict(list))[span.start].append(user)
                    if user.op in _DERIVE:
                        roots[str(user.result)] = root
                    else:
                        self._note_access(root, user, position)

    def _note_access(self, variable: str, user: Instruction, position: int) -> None:
        if (user.op, position) != ("OpStore", 0):
            self.read.add(variable)
        is_source = (user.op, position) == ("OpCopyMemory", 1)
        is_interpolated = self._module.extended_name(user)[1].startswith("InterpolateAt")
        if not (user.op in _ONLY_LOOK or is_source or is_interpolated):
            self.written.add(variable)

    def pointee(self, pointer: str) -> str:
        """The id of the type that it leads to."""
        pointee = self._pointers.pointee(pointer)
        if pointee is None or pointee not in self._declarations.types:
            raise UnknownMeaning(f"the type of {pointer} is not a pointer type that declsched knows")
        return pointee

    def _block(self, name: str) -> str:
        """The type that a variable, or each element of it, has."""
        return self._pointers.element(self.pointee(name))

    def memory_of(self, name: str) -> Hashable:
        """What it has in common with each variable that shows the same memory. None if there can be no other."""
        block = self._pointers.element(self._pointers.pointee(name) or "")
        if self.storage_class(name) == "Workgroup" and self._declarations.has(block, "Block"):
            return "Workgroup"
        if name in self._pointers.bindings:  # an image and its sampler often share one
            is_sampler = (
                block in self._module.definitions and self._module.definitions[block].op == "OpTypeSampler"
            )
            return "binding", self._pointers.bindings[name], is_sampler
        linkage = self._declarations.arguments(name, "LinkageAttributes")
        return linkage and linkage[:-1]

    @cached_property
    def _users_of_memory(self) -> Counter[Hashable]:
        return Counter(filter(None, map(self.memory_of, self.uses)))

    def _is_aliased(self, name: str) -> bool:
        """Two variables with one binding are one buffer, whether or not they say so."""
        memory = self.memory_of(name)
        is_shared = memory == "Workgroup" or self._users_of_memory[memory] > 1
        may_say_so = self.storage_class(name) not in _ALIAS_ONLY_PARAMETERS
        return is_shared or (may_say_so and "Aliased" in self._pointers.qualifiers(name))

    def _is_constant(self, name: str) -> bool:
        has, storage, qualifiers = (
            self._declarations.has,
            self.storage_class(name),
            self._pointers.qualifiers(name),
        )
        if name in self.written or "Volatile" in qualifiers or qualifiers & CHANGING_INPUTS:
            return False
        if storage in _READ_ONLY:
            return True
        if storage not in BOUND_CLASSES or "Coherent" in qualifiers or self._is_aliased(name):
            return False
        block = self._block(name)
        if has(name, "NonWritable") or (storage == "Uniform" and has(block, "Block")):
            return True
        kind = self._declarations.types[block]
        return kind.kind is Kind.STRUCT and all(
            has(block, "NonWritable", member) for member in range(kind.count)
        )

    @cached_property
    def _entries(self) -> set[int]:
        """The functions that only ever run as entry points."""
        module = self._module
        entries = {
            module.definitions[name].index for name in module.entry_names if name in module.definitions
        }
        return entries.difference(*module.callees.values())

    def is_own(self, name: str) -> bool:
        """A Private variable that only entry points use is made anew for each, as a Function variable is."""
        return (
            self.storage_class(name) == "Private"
            and self._entries.issuperset(self.uses.get(name, ()))
            and not self._declarations.has(name, "LinkageAttributes")
        )

    def local(self, variable: Instruction, label: str) -> Object:
        declarations, name, content = self._declarations, str(variable.result), None
        for initializer in variable.ids[1:]:
            if (content := declarations.constants.get(initializer)) is None:
                raise UnknownMeaning(f"the initializer of {name} is not a constant")
        pointee = self.pointee(name)
        size, least = _extent(declarations.types[pointee])
        declaration = declarations.key(pointee), declarations.decorated(name)
        return Object(label, Storage.LOCAL, size, least_size=least, content=content, declaration=declaration)

    def shared(self, name: str, label: str) -> Object:
        """Its label stands for its declaration, as only variables that are declared alike are paired."""
        declarations, storage = self._declarations, self.storage_class(name)
        kind = declarations.types[self.pointee(name)]
        size, least = _extent(kind)
        if storage in BOUND_CLASSES and kind.kind is Kind.ARRAY and not declarations.is_kernel:
            size, least = None, 0  # some descriptors of an array may be unbound
        is_aliased = self._is_aliased(name) and storage != "UniformConstant"
        is_constant = self._is_constant(name)
        return Object(
            label,
            Storage.ALIASED if is_aliased else Storage.GLOBAL,
            size,
            least_size=least,
            is_constant=is_constant,
            may_race=not is_constant and self._pointer_type(name).space in SHARED_SPACES,
        )

    def _pointer_type(self, name: str) -> Type:
        return self._declarations.types[self.declared[name].ids[0]]

    def address(self, name: str, target: Object) -> Operation:
        return Operation(Op.ADDRESS, self._pointer_type(name), (), target)


def _extent(kind: Type) -> tuple[int | None, int]:
    """The size, or else the bytes ahead of the first array whose length is not fixed."""
    if kind.size < ENDLESS_ARRAY:
        return kind.size, 0
    if kind.kind is Kind.STRUCT:
        for member, offset in zip(kind.parts, kind.offsets, strict=True):
            if member.size >= ENDLESS_ARRAY:
                return None, offset
    return None, 0
