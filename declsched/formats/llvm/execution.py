"""Tells the interpreter of comparison/witness/ what it needs to run the functions of an LLVM module.

A call has one of three kinds of callee. An intrinsic or a library function that LLVM knows has its action in
library.py, or else is not run. Any other function runs its body if the module has one, and is external if it is only
declared. The runtime also gives the actions of atomic and volatile accesses, and the callers and readers of internal
symbols.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import chain

from declsched.analysis.points_to import Memory
from declsched.formats.llvm import assumptions, library
from declsched.formats.llvm.functions import Model
from declsched.formats.llvm.index import LOCAL_LINKAGES, DefinitionKind
from declsched.formats.llvm.semantics import ModuleSemantics
from declsched.formats.llvm.tokens import FAILURES, Attribute
from declsched.formats.llvm.uses import Use, uses_of
from declsched.ir.runtime import Action, Does, GlobalVariable, Launch, Runtime
from declsched.ir.semantics import Object, Op, Operation, Storage, Version

_UPDATES = {"xchg": "exchange", "min": "smin", "max": "smax"}
_UPDATES |= {name: name for name in "add sub and or xor umin umax fadd fsub".split()}
_COMPUTED = {"extractelement": "extract", "insertelement": "insert", "inttoptr": "to pointer"}
_KERNELS = frozenset({"amdgpu_kernel", "ptx_kernel", "spir_kernel"})
_FIXED_WORKGROUP = re.compile(r"work[-_]group[-_]size|(?:max|req)ntid")
_NO_INDEX = '"amdgpu-no-workitem-id-x"'
_FORCED_VECTORIZATION = re.compile(
    r'"llvm\.loop\.vectorize\.(enable"\s*,\s*i1\s+(true|1)|width"\s*,\s*i\d+\s+([2-9]|1\d))'
)
_MOST_READERS = 20  # that are asked whether they read a variable


class LlvmProgram:
    """One module. Its symbols go by the names that both versions give them."""

    def __init__(self, semantics: ModuleSemantics, models: Sequence[Model]) -> None:
        self.module, self.index = semantics.module, semantics.module.index
        self._semantics, self._models = semantics, models
        self._versions: dict[str, Version | None] = {}
        self._variables: dict[str, GlobalVariable] = {}
        self._alignments: dict[str, int] = {}
        self._readers: dict[str, list[str]] = {}

    @cached_property
    def keys(self) -> dict[str, str]:
        """Of each symbol, by its name."""
        return {self.module.name(key): key for key in self.index.symbols}

    @cached_property
    def _functions(self) -> dict[str, int]:
        return {model.text.key: index for index, model in enumerate(self._models)}

    @cached_property
    def restricts_indices(self) -> bool:
        """Whether it fixes the size of a workgroup, or claims of a function that it never asks for its index."""
        return _FIXED_WORKGROUP.search(self.index.text) is not None or _NO_INDEX in self.index.text

    @cached_property
    def forces_vectorization(self) -> bool:
        """Then LLVM regroups the floats of that loop without any flag, and of each function that it inlines there."""
        return _FORCED_VECTORIZATION.search(self.index.text) is not None

    def definition(self, name: str) -> Version | None:
        if name not in self._versions:
            index = self._functions.get(self.keys.get(name, ""))
            if index is None or self.is_known(name):
                self._versions[name] = None
            else:
                self._versions[name] = Version(
                    self._models[index].function, self._semantics.of(index), self.runtime(index)
                )
        return self._versions[name]

    def runtime(self, index: int) -> Runtime:
        return LlvmRuntime(self, self._models[index])

    def is_known(self, name: str) -> bool:
        key = self.keys.get(name)
        if key is None:
            return True  # an intrinsic needs no declaration
        if self.index.linkage(key) in LOCAL_LINKAGES:
            return False
        if library.is_known(key):
            return True
        try:
            header = self.module.header(key)
        except FAILURES:
            return True
        return header is None or any(attribute.name == "allockind" for attribute in header.attributes)

    @cached_property
    def _users(self) -> dict[str, list[str]]:
        users: dict[str, list[str]] = {}
        for user in self.index.symbols:
            for key in self.index.mentions(user):
                users.setdefault(key, []).append(self.module.name(user))
        return users

    def users(self, key: str) -> list[str]:
        """The names of the other symbols that mention one."""
        return self._users.get(key, [])

    def variable(self, name: str) -> GlobalVariable:
        if name not in self._variables:
            key = self.keys.get(name)
            if (
                key is None
                or self.index.kind(key) is not DefinitionKind.VARIABLE
                or self.index.linkage(key) not in LOCAL_LINKAGES
            ):
                self._variables[name] = GlobalVariable()
            else:
                self._variables[name] = GlobalVariable(is_internal=True, initializer=self._initializer(key))
        return self._variables[name]

    def alignment(self, name: str) -> int | None:
        """Of a variable that the module defines. Its `Object` may be the later version's, and aligned further."""
        if name not in self._alignments and name in self.keys:
            self._alignments[name] = self.module.variable(self.keys[name]).placed_align
        return self._alignments.get(name)

    def _initializer(self, key: str) -> Operation:
        variable = self.module.variable(key)
        # A constructor may write it before any call from outside, and a compiler may work out what.
        if variable.has("externally_initialized") or "@llvm.global_ctors" in self.index:
            return Operation(Op.OPAQUE, variable.layout.type)
        return self.module.content(variable)

    def readers(self, name: str) -> list[str]:
        if name not in self._readers:
            users = self.users(self.keys.get(name, ""))[:_MOST_READERS]
            self._readers[name] = [user for user in users if self._reads(user, name)]
        return self._readers[name]

    def _reads(self, function: str, variable: str) -> bool:
        version = self.definition(function)
        if version is None or version.semantics.obstacle:
            return False
        memory = Memory(version.semantics)
        for node in range(len(version.semantics.operations)):
            for location in memory.reads(node).locations:
                if any(isinstance(root, Object) and root.name == variable for root in location.roots):
                    return True
        return False

    def attributes(self, name: str) -> list[Attribute]:
        """Those of a function, of its result and of its parameters."""
        header = self.module.header(self.keys[name]) if name in self.keys else None
        return [] if header is None else [*header.attributes, *header.value_attributes]

    def convention(self, name: str) -> set[Attribute]:
        header = self.module.header(self.keys[name])
        return _convention(header.leading if header else ())


def _convention(attributes: Iterable[Attribute]) -> set[Attribute]:
    conventions = {found for found in attributes if assumptions.CONVENTION.fullmatch(found.name)}
    return conventions - {Attribute("ccc")}


class LlvmRuntime(Runtime):
    def __init__(self, program: LlvmProgram, model: Model) -> None:
        self._program, self._model = program, model
        self.name = program.module.name(model.text.key)

    def action(self, node: int, operation: Operation) -> Action | None:
        if node >= len(self._model.items):
            return None
        op = self._model.items[node].op
        if op in ("call", "invoke"):
            return self._call(operation)
        if op in _COMPUTED:
            return Action(Does.COMPUTE, tuple(range(len(operation.operands))), _COMPUTED[op])
        return _access(op, operation) if op in ("load", "store", "atomicrmw", "cmpxchg", "fence") else None

    def _call(self, call: Operation) -> Action | None:
        if call.detail[0] != "call":
            return None  # the lifetime of part of an object
        _, kinds, _, (of_result, *_), _, bundles, assembly, *_ = call.detail
        if bundles or assembly:
            return None
        arguments, callee = tuple(range(len(kinds))), call.operands[-1]
        if isinstance(callee, int) or callee.op is not Op.ADDRESS:
            return Action(Does.CALL, arguments)
        name = callee.detail.name
        if callee.detail.may_be_null:
            return None
        if not self._program.is_known(name):
            is_matched = _convention(of_result) == self._program.convention(name)
            return Action(Does.CALL, arguments, name) if is_matched else None
        action = library.action_of(name, arguments)
        if action is not None and action.does is Does.INDEX and self._program.restricts_indices:
            return None
        return action

    @cached_property
    def _has_known_attributes(self) -> bool:
        return assumptions.are_known(self._program.attributes(self.name))

    def has_unknown_claims(self, node: int, operation: Operation) -> bool:
        if not self._has_known_attributes or assumptions.has_unknown_metadata(operation):
            return True
        action = self.action(node, operation) if operation.op is Op.OPAQUE else None
        if action is None or action.does is not Does.CALL:
            return False
        _, _, _, passing, of_call, *_ = operation.detail
        return not assumptions.are_known(chain(of_call, *passing, self._program.attributes(action.name)))

    def has_loose_floats(self) -> bool:
        program = self._program
        return program.forces_vectorization or assumptions.loosen_floats(program.attributes(self.name))

    def definition(self, name: str) -> Version | None:
        return self._program.definition(name)

    def is_external(self, name: str) -> bool:
        program = self._program
        return program.index.kind(
            program.keys.get(name, "")
        ) is DefinitionKind.DECLARATION and not program.is_known(name)

    @cached_property
    def _callers(self) -> list[str] | None:
        index, key = self._program.index, self._model.text.key
        if index.linkage(key) not in LOCAL_LINKAGES or Use.ESCAPES in uses_of(index, [key])[key]:
            return None
        return self._program.users(key)

    def callers(self) -> Sequence[str] | None:
        return self._callers

    def launch(self) -> Launch:
        words = self._program.index.value(self._model.text.key).split()
        return Launch(has_uniform_parameters=not _KERNELS.isdisjoint(words))

    def variable(self, name: str) -> GlobalVariable:
        return self._program.variable(name)

    def alignment(self, declared: Object) -> int | None:
        if declared.storage is Storage.LOCAL:
            return declared.align
        return None if declared.size is None else self._program.alignment(declared.name)

    def readers(self, name: str) -> Sequence[str]:
        return self._program.readers(name)


def _access(op: str, operation: Operation) -> Action | None:
    words = {word for word in operation.detail if isinstance(word, str)}
    if op in ("load", "store") and words.isdisjoint(("volatile", "atomic")):
        return None  # its lanes are packed
    is_both = not words.isdisjoint(("acq_rel", "seq_cst"))
    ordered = Action(
        Does.FENCE,
        tuple(range(len(operation.operands))),
        is_volatile="volatile" in words,
        is_atomic="atomic" in words or op not in ("load", "store"),
        is_weak="weak" in words,
        acquires=op != "store" and (is_both or "acquire" in words),
        releases=op != "load" and (is_both or "release" in words),
    )
    if op == "atomicrmw":
        name = next((_UPDATES[word] for word in words if word in _UPDATES), None)
        return None if name is None else ordered._replace(does=Does.UPDATE, name=name)
    kinds = {"load": Does.LOAD, "store": Does.STORE, "cmpxchg": Does.COMPARE_EXCHANGE, "fence": Does.FENCE}
    return ordered._replace(does=kinds[op])
