"""What a function and its module ask of their environment, apart from what the function's instructions do.

The signature has to stay as it is. So do the effects that an entry point has by merely listing or naming a variable.
Requirements, such as a capability or an input, may be dropped if nothing needs them, but not added.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from functools import cached_property
from typing import NamedTuple

from declsched.formats.spirv.ignored import FUNCTION_HINTS, IGNORED_EXTENSIONS
from declsched.formats.spirv.instruction import CHAINS, VARIABLES, Instruction
from declsched.formats.spirv.module import MODES
from declsched.formats.spirv.pointers import Pointers
from declsched.formats.spirv.purity import UNIFORM
from declsched.formats.spirv.semantics.capabilities import features_of, may_be_needed
from declsched.formats.spirv.semantics.declarations import GlobalDeclarations, is_id
from declsched.formats.spirv.semantics.variables import Variables

Named = dict[Hashable, str]  # descriptions, each with its words for a message

UNIFORM_PARAMETER = "uniform parameter"
_CHANGE_THE_RULES = frozenset({"Shader", "Kernel", "Addresses"})  # capabilities
# In Vulkan, an input with one of these makes the shader run once for each sample.
_SAMPLE_SHADING = frozenset(
    {"Sample", "SampleId", "SamplePosition", "BaryCoordNoPerspSampleAMD", "BaryCoordSmoothSampleAMD"}
)
_OWN_CLASSES = ("Private", "Workgroup")  # the environment need not provide these
_EXPORT, _IMPORT = 0, 1  # linkage types
_FRAGMENT = 4  # the execution model


class Environment(NamedTuple):
    effects: Named
    requirements: Named
    listed: Named  # the variables in an entry point's interface
    unlisted: Named  # those that it uses, and that are not


class Interface:
    """Its methods raise UnknownMeaning."""

    def __init__(self, declarations: GlobalDeclarations, variables: Variables, pointers: Pointers) -> None:
        self._declarations, self._module = declarations, declarations.module
        self._variables, self._pointers = variables, pointers
        self._entry_points: dict[str, list[Instruction]] = {}  # by the function
        for entry in self._module.declarations("OpEntryPoint") if declarations.obstacle is None else ():
            self._entry_points.setdefault(entry.ids[0], []).append(entry)

    def is_entry_point(self, function: str) -> bool:
        return function in self._entry_points

    @cached_property
    def has_helpers(self) -> bool:
        """Whether it may be part of a fragment shader, and so run in helper invocations."""
        if "Linkage" in self._module.capabilities and not self._declarations.is_kernel:
            return True
        entries = self._module.declarations("OpEntryPoint")
        return any(self._declarations.words(entry)[0] == _FRAGMENT for entry in entries)

    def outer_name(self, function: str) -> Hashable:
        """What those who use the module know a function by: its stages and names, or its linkage."""
        names = tuple(map(self._stage_and_name, self._entry_points.get(function, ())))
        return names or self._declarations.arguments(function, "LinkageAttributes")

    def is_exact(self, function: str) -> bool:
        """Whether its body is the one that runs. Of a function that several modules define, a linker keeps any."""
        linkage = self._declarations.arguments(function, "LinkageAttributes")
        return not linkage or linkage[-1] == _EXPORT

    def _stage_and_name(self, entry: Instruction) -> Hashable:
        return tuple(word for word in self._declarations.words(entry) if not is_id(word))

    def signature(self, function: str) -> Hashable:
        declarations, module = self._declarations, self._module
        header = module.definitions[function]
        return (
            tuple(map(declarations.words, module.globals["OpMemoryModel"])),
            _CHANGE_THE_RULES & module.capabilities,
            tuple(map(declarations.key, header.ids)),
            declarations.decorated(function),
            tuple(
                (declarations.key(parameter.ids[0]), declarations.decorated(str(parameter.result)))
                for parameter in module.parameters(header)
            ),
            self.outer_name(function),
            frozenset(self._modes(function)) if self.is_entry_point(function) else None,
        )

    def _modes(self, entry: str) -> Iterator[Hashable]:
        declarations = self._declarations
        for mode in self._module.declarations(*MODES):
            target, *operands = declarations.words(mode)
            if target == entry:
                yield declarations.described(operands)
        for name, decorations in self._module.decorations.items():
            if "WorkgroupSize" in decorations and name not in self._variables.declared:
                yield declarations.key(name)

    def claims(self, function: str) -> frozenset[Hashable]:
        """What a function asserts of itself."""
        _result_type, control, _type = self._declarations.words(self._module.definitions[function])
        claims: set[Hashable] = set()
        if not self._declarations.is_kernel:
            claims.add("mustprogress")  # a device gives up on a shader that never ends
        if asserted := int(control) & ~FUNCTION_HINTS:
            claims.add(("function control", asserted))
        for parameter in self._module.parameters(self._module.definitions[function]):
            if not UNIFORM.isdisjoint(self._module.decorations.get(str(parameter.result), ())):
                claims.add(UNIFORM_PARAMETER)
        return frozenset(claims)

    def exports(self) -> Named:
        """The variables that other modules can name."""
        found: Named = {}
        for op in VARIABLES:
            for variable in self._module.globals[op]:
                name = str(variable.result)
                linkage = self._declarations.arguments(name, "LinkageAttributes")
                if linkage and linkage[-1] != _IMPORT:
                    found[self._declarations.key(name)] = f"the exported variable {self._title(name)}"
        return found

    @cached_property
    def _of_module(self) -> Named:
        module = self._module
        extensions = {
            module.carrier.string(extension.operands) for extension in module.declarations("OpExtension")
        }
        found: Named = {name: f"the capability {name}" for name in sorted(module.listed_capabilities)}
        return found | {name: f"the extension {name}" for name in sorted(extensions - IGNORED_EXTENSIONS)}

    def missing_from(self, earlier: Interface) -> str | None:
        """A capability or an extension that the earlier module has, and that this one lacks but may need."""
        carrier = self._module.carrier
        version = carrier.version if carrier.states_version else None
        for name, words in earlier._of_module.items():
            if name not in self._of_module and may_be_needed(str(name), self._features, version):
                return f"it may need {words}, which only the earlier file declares"
        return None

    @cached_property
    def _features(self) -> set[str]:
        return features_of(self._declarations)

    def environment(self, function: str) -> Environment:
        found = Environment({}, dict(self._of_module), {}, {})
        if not self.is_entry_point(function):
            return found
        call_tree, uses = self._module.call_tree([function]), dict[str, list[Instruction]]()
        for variable, by_function in self._variables.uses.items():
            for start in call_tree.intersection(by_function):
                uses.setdefault(variable, []).extend(by_function[start])
        for entry in self._entry_points[function]:
            listed = dict.fromkeys(entry.ids[1:])
            for variable in listed | uses:
                key = self._stage_and_name(entry), self._declarations.key(variable)
                title = f"the variable {self._title(variable)}"
                (found.listed if variable in listed else found.unlisted)[key] = title
                if self._pointers.storage_class(variable) not in _OWN_CLASSES:
                    found.requirements[key] = title
                if variable in listed:
                    found.effects.update(self._effects_of_listing(key, variable))
                for user in uses.get(variable, ()):
                    found.effects.update(self._effects_of_use(key, variable, user))
        return found

    def _title(self, variable: str) -> str:
        return self._module.names.get(variable) or variable

    def _block(self, variable: str) -> str:
        return self._pointers.element(self._pointers.pointee(variable) or "")

    def _decorations(self, variable: str, members: list[int | None]) -> set[str]:
        by_member = self._module.member_decorations.get(self._block(variable), {})
        own = self._module.decorations.get(variable, set())
        return own.union(*(by_member.get(member, ()) for member in members))

    def _all_members(self, variable: str) -> list[int | None]:
        return list(self._module.member_decorations.get(self._block(variable), ()))

    def _effects_of_listing(self, key: Hashable, variable: str) -> Iterator[tuple[Hashable, str]]:
        storage, title = self._pointers.storage_class(variable), self._title(variable)
        decorations = self._decorations(variable, self._all_members(variable))
        # The next stage may read it, written or not.
        if storage == "Output" or "PassthroughNV" in decorations:
            yield key, f"the output {title}"
        if storage == "Input" and decorations & _SAMPLE_SHADING:
            yield "listed for sample shading", f"the input {title}, which turns sample shading on"

    def _effects_of_use(
        self, key: Hashable, variable: str, user: Instruction
    ) -> Iterator[tuple[Hashable, str]]:
        """Vulkan goes by whether an instruction names a built-in, and not by whether that ever runs."""
        storage, title = self._pointers.storage_class(variable), self._title(variable)
        if storage not in ("Input", "Output"):
            return
        members = self._members_used(variable, user)
        if storage == "Output":
            for owner, member in [(variable, None), *((self._block(variable), member) for member in members)]:
                if built_in := self._declarations.built_in(owner, member):
                    yield (key, built_in), f"a static use of {built_in}"
            return
        decorations = self._decorations(variable, members)
        if decorations & _SAMPLE_SHADING:
            yield "used for sample shading", f"a static use of {title}, which turns sample shading on"
        if "SampleMask" in decorations:
            yield "input sample mask", "a static use of SampleMask, which may change the shading rate"

    def _members_used(self, variable: str, user: Instruction) -> list[int | None]:
        part, block = self._pointers.pointee(variable), self._block(variable)
        for index in user.ids[2:] if user.op in CHAINS and part else ():
            if part == block:
                return [self._declarations.integer(index)]
            part = self._module.definitions[str(part)].ids[0]
        return self._all_members(variable)


def change_between(old: Environment, new: Environment) -> str | None:
    """Why the later version may not work where the earlier one did, whatever its instructions do."""
    for key, words in old.effects.items():
        if key not in new.effects:
            return f"the earlier file has {words}, and this one does not"
    for key, words in new.effects.items():
        if key not in old.effects:
            return f"it has {words}, and the earlier file does not"
    for key, words in new.requirements.items():
        if key not in old.requirements:
            return f"it needs {words}, and the earlier file does not"
    for key, words in new.unlisted.items():
        if key in old.listed and key not in old.unlisted:
            return f"it uses {words}, which its entry point no longer lists"
    return None
