"""What it takes to run the functions of a SPIR-V module: its callees, its variables and how it is dispatched.

A variable's storage class says who shares it: one invocation, a quad or all. Built-in inputs are worked out from the
number of the invocation, as if workgroups, or quads of fragments, lay in one row along x.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property
from math import prod

from declsched.formats.spirv import grammar
from declsched.formats.spirv.actions import Actions
from declsched.formats.spirv.assumptions import Assumptions
from declsched.formats.spirv.functions import FunctionBody
from declsched.formats.spirv.pointers import Pointers
from declsched.formats.spirv.semantics.declarations import GlobalDeclarations, UnknownMeaning
from declsched.formats.spirv.semantics.instructions import Call
from declsched.formats.spirv.semantics.variables import Variables
from declsched.ir.runtime import QUAD, Action, Does, GlobalVariable, Invocation, Launch, Runtime
from declsched.ir.semantics import Operation, Semantics, Version

_LARGEST_WORKGROUP = 1024
_VERTEX, _GEOMETRY, _FRAGMENT = 0, 3, 4  # execution models
_SHARE_OUTPUTS = frozenset({1, 5268, 5365})  # TessellationControl, MeshNV and MeshEXT
# The storage classes that a run knows, by who says what they hold at first.
_OF_THE_INPUT = ("Input", "Uniform", "UniformConstant", "StorageBuffer", "PushConstant", "CrossWorkgroup")
_OF_THE_MODULE = ("Private", "Workgroup", "Output")
_FREE_BUILTINS = frozenset({"FrontFacing", "Position", "PointSize", "ClipDistance", "CullDistance"})


class SpirvProgram:
    """One module. Its functions and variables go by the labels that both versions give them."""

    def __init__(
        self,
        declarations: GlobalDeclarations,
        variables: Variables,
        pointers: Pointers,
        bodies: Sequence[FunctionBody],
        labels: dict[str, str],
        semantics: Callable[[int], Semantics],
        overlaid: set[str],
    ) -> None:
        """`overlaid` has the labels of the variables that show the same memory as another. A run does not lay them out so."""
        self.declarations, self.module, self.variables = declarations, declarations.module, variables
        self.actions = Actions(declarations, pointers)
        self._bodies, self._labels, self._semantics = bodies, labels, semantics
        self._indices = {self._label_at(body.span.start): index for index, body in enumerate(bodies)}
        self.ids = {label: name for name, label in labels.items()}
        self.pointers, self._overlaid = pointers, overlaid

    def _label_at(self, start: int) -> str:
        return self._labels[str(self.module.instructions[start].result)]

    def definition(self, label: str) -> Version | None:
        if label not in self._indices:
            return None
        index = self._indices[label]
        return Version(self._bodies[index].function, self._semantics(index), self.runtime(index))

    def runtime(self, index: int) -> Runtime:
        body = self._bodies[index]
        return SpirvRuntime(self, body, self._label_at(body.span.start))

    def callers(self, start: int) -> list[str]:
        return [self._label_at(caller) for caller, callees in self.module.callees.items() if start in callees]

    def readers(self, label: str) -> list[str]:
        variable = self.ids.get(label, "")
        is_read = variable in self.variables.read and not self.variables.is_own(variable)
        return list(self._indices) if is_read else []

    @cached_property
    def models(self) -> set[int]:
        """The execution models of its entry points."""
        return {int(self.declarations.words(entry)[0]) for entry in self.module.globals["OpEntryPoint"]}

    @cached_property
    def workgroup(self) -> tuple[int, ...] | None:
        """Its size along each axis, if that is the same for each entry point. A specialisable one has its default."""
        declarations, sizes = self.declarations, set[tuple[int | None, ...]]()
        for constant in self.module.declarations("OpConstantComposite", "OpSpecConstantComposite"):
            if declarations.built_in(str(constant.result)) == "WorkgroupSize":
                sizes.add(tuple(map(self._default, constant.ids[1:])))
        for mode in () if sizes else self.module.declarations("OpExecutionMode", "OpExecutionModeId"):
            _entry, name, *words = declarations.words(mode)
            if grammar.enumerant("ExecutionMode", name) in ("LocalSize", "LocalSizeId"):
                sizes.add(tuple(self._default(word) if isinstance(word, str) else word for word in words))
        size = tuple(extent or 0 for extent in sizes.pop()) if len(sizes) == 1 else (0,)
        return size if 0 < prod(size) <= _LARGEST_WORKGROUP else None

    def _default(self, name: str) -> int | None:
        constant = self.module.definitions.get(name)
        if constant is None or constant.op not in ("OpConstant", "OpSpecConstant"):
            return None
        return int(self.declarations.words(constant)[1])

    def variable(self, label: str) -> GlobalVariable:
        name = self.ids[label]
        storage, declarations = self.variables.storage_class(name), self.declarations
        initializer = next(map(declarations.constants.get, self.variables.declared[name].ids[1:]), None)
        if label in self._overlaid or not self._is_modelled(name):
            return GlobalVariable(is_modelled=False)
        if storage in ("Private", "Workgroup"):
            return GlobalVariable(
                is_internal=True, initializer=initializer, sharers=int(storage == "Private")
            )
        if storage == "Output":
            sharers = 0 if self.models & _SHARE_OUTPUTS else 1
            return GlobalVariable(is_output=True, initializer=initializer, sharers=sharers)
        if storage != "Input":
            return GlobalVariable(layout=declarations.key(self.variables.pointee(name)))
        block = self.pointers.element(self.variables.pointee(name))
        built_ins = {
            declarations.built_in(block, member) for member in self.module.member_decorations.get(block, ())
        }
        built_ins.add(declarations.built_in(name))
        is_flat = "FrontFacing" in built_ins or self._is_flat(name)
        is_builtin = not built_ins - {None} <= _FREE_BUILTINS
        return GlobalVariable(is_builtin=is_builtin, sharers=QUAD if is_flat and not is_builtin else 1)

    def _is_modelled(self, name: str) -> bool:
        """Whether its storage class alone says who sees it, and it starts as the module or else the input says."""
        storage, initializers = self.variables.storage_class(name), self.variables.declared[name].ids[1:]
        if storage in _OF_THE_INPUT:
            return not initializers
        if storage not in _OF_THE_MODULE or self.declarations.has(name, "LinkageAttributes"):
            return False
        return all(initializer in self.declarations.constants for initializer in initializers)

    def _is_flat(self, name: str) -> bool:
        """Whether it, or some member of it, is the same all over a primitive."""
        members = self.module.member_decorations.get(self.variables.pointee(name), {})
        words = self.module.decorations.get(name, set()).union(*members.values())
        return _FRAGMENT in self.models and any(
            word.startswith(("Flat", "PerPrimitive", "PerVertex")) for word in words
        )

    def builtin(self, label: str, invocation: Invocation) -> Sequence[int | float] | None:
        if self.declarations.types[self.variables.pointee(self.ids[label])].lane.bits != 32:
            return None  # a kernel's may be wider, and a block holds several
        name = self.declarations.built_in(self.ids[label])
        number, subgroup_size, workgroups = invocation
        quad, corner = divmod(number, QUAD)
        anywhere: dict[str | None, Sequence[int | float]] = {
            "SubgroupSize": [subgroup_size],
            "SubgroupLocalInvocationId": [number % subgroup_size],
            "VertexIndex": [number],
            "InstanceIndex": [0],
            "FragCoord": [2 * quad + corner % 2 + 0.5, corner // 2 + 0.5, 0.5, 1.0],
        }
        if self.workgroup is None:
            return anywhere.get(name)
        width, height, _depth = self.workgroup
        size = prod(self.workgroup)
        group, index = divmod(number, size)
        x, y, z = index % width, index // width % height, index // (width * height)
        in_workgroup: dict[str | None, Sequence[int | float]] = {
            "LocalInvocationIndex": [index],
            "LocalInvocationId": [x, y, z],
            "GlobalInvocationId": [group * width + x, y, z],
            "WorkgroupId": [group, 0, 0],
            "NumWorkgroups": [workgroups, 1, 1],
            "WorkgroupSize": self.workgroup,
            "SubgroupLocalInvocationId": [index % subgroup_size],
            "SubgroupId": [index // subgroup_size],
            "NumSubgroups": [-(-size // subgroup_size)],
        }
        return (anywhere | in_workgroup).get(name)


class SpirvRuntime(Runtime):
    def __init__(self, program: SpirvProgram, body: FunctionBody, label: str) -> None:
        self._program, self._body, self.name = program, body, label
        self._id = program.ids[label]

    def action(self, node: int, operation: Operation) -> Action | None:
        if node >= len(self._body.instructions):
            return None
        instruction = self._body.instructions[node]
        if isinstance(operation.detail, Call):
            return Action(Does.CALL, tuple(range(len(operation.operands))), operation.detail.callee)
        try:
            return self._program.actions.of(instruction, len(operation.operands))
        except UnknownMeaning:
            return None

    @cached_property
    def _assumptions(self) -> Assumptions:
        program = self._program
        return Assumptions(program.declarations, program.pointers, self._id)

    def has_unknown_claims(self, node: int, operation: Operation) -> bool:
        instructions = self._body.instructions
        return node < len(instructions) and self._assumptions.are_unknown(instructions[node], operation)

    def uniform_values(self, node: int, operation: Operation) -> Sequence[int]:
        instructions = self._body.instructions
        return (
            self._assumptions.uniform_values(instructions[node], operation)
            if node < len(instructions)
            else ()
        )

    def is_exclusive(self, parameter: int) -> bool:
        return self._assumptions.is_exclusive(parameter)

    def is_relaxed(self, node: int) -> bool:
        instructions = self._body.instructions
        return node < len(instructions) and self._assumptions.is_relaxed(instructions[node])

    def definition(self, name: str) -> Version | None:
        return self._program.definition(name)

    def callers(self) -> Sequence[str] | None:
        program = self._program
        if self._id in program.module.entry_names or program.declarations.has(self._id, "LinkageAttributes"):
            return None
        # A function that nothing calls is taken for part of a library.
        return program.callers(self._body.span.start) or None

    def launch(self) -> Launch:
        program = self._program
        try:
            workgroup = program.workgroup
        except UnknownMeaning:
            workgroup = None
        size = None if program.models <= {_VERTEX, _FRAGMENT} else 0
        if workgroup is not None and len(program.models) == 1 and not program.models & _SHARE_OUTPUTS:
            size = prod(workgroup)
        is_entry_point = self._id in program.module.entry_names
        is_uniform = is_entry_point or self._assumptions.has_uniform_parameter(self._id)
        return Launch(
            size, is_entry_point, is_uniform, emits_vertices=is_entry_point and _GEOMETRY in program.models
        )

    def variable(self, name: str) -> GlobalVariable:
        return self._program.variable(name)

    def readers(self, name: str) -> Sequence[str]:
        return self._program.readers(name)

    def builtin(self, name: str, invocation: Invocation) -> Sequence[int | float] | None:
        try:
            return self._program.builtin(name, invocation)
        except UnknownMeaning:
            return None
