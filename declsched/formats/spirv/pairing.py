"""Pairs the functions and the variables of two SPIR-V modules, whose ids need not agree.

Partners get one label, and operations name a function or a variable by its label. Only variables that are declared
alike become partners, so a proof holds for any pairing.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable, Iterable
from dataclasses import replace
from functools import cached_property, partial

from declsched.formats.document import Document
from declsched.formats.pairing import Pairing, rewritten
from declsched.formats.spirv import SpirvDocument
from declsched.formats.spirv.execution import SpirvProgram
from declsched.formats.spirv.instruction import EXTENDED
from declsched.formats.spirv.semantics.calls import CallSummaries
from declsched.formats.spirv.semantics.declarations import GlobalDeclarations, Keys, UnknownMeaning
from declsched.formats.spirv.semantics.instructions import InstructionReader
from declsched.formats.spirv.semantics.interface import Environment, Interface, change_between
from declsched.formats.spirv.semantics.values import ModuleScope
from declsched.formats.spirv.semantics.variables import Variables
from declsched.ir.model import Violation
from declsched.ir.runtime import Runtime
from declsched.ir.semantics import Op, Operation, Semantics, Version, unknown
from declsched.ir.types import VOID
from declsched.support.matching import pair_up
from declsched.support.text import unique_names

_KEEP_POINTERS = ("Kernel", "Addresses", "VariablePointersStorageBuffer", "VariablePointers")  # capabilities


class PairedModule:
    """One of the two."""

    def __init__(self, document: Document, keys: Keys) -> None:
        assert isinstance(document, SpirvDocument)
        self.module, self.bodies, self.purity = document._module, document._bodies, document._purity
        self.declarations = GlobalDeclarations(self.module, keys)
        self.variables = Variables(self.declarations, self.purity.pointers)
        self.interface = Interface(self.declarations, self.variables, self.purity.pointers)
        self.functions = {
            name: header for name, header in self.module.definitions.items() if header.op == "OpFunction"
        }
        # The id of each function that has a body, and the index of each such id.
        self.ids = [str(self.module.instructions[body.span.start].result) for body in self.bodies]
        self.index = {name: index for index, name in enumerate(self.ids)}
        self.labels: dict[str, str] = {}  # what each function and variable is called in both modules
        self.semantics: dict[int, Semantics] = {}
        self.environments: dict[int, Environment] = {}  # of each function whose semantics have no obstacle

    def shape(self, name: str) -> Hashable:
        """What two have to share to be the same function or variable."""
        if name not in self.functions:
            return self.declarations.keys[name]
        return "function", self.declarations.keys.get(self.functions[name].ids[-1])

    def title(self, name: str) -> str:
        """GLSL's blocks often have no name but that of their type."""
        names = self.module.names
        return names.get(name) or names.get(self.purity.pointers.pointee(name) or "") or name

    def particulars(self, index: int) -> Hashable:
        """What may change in a function that was read, though its operations do not: signedness, for one."""
        declarations, results = self.declarations, []
        for instruction, operation in zip(
            self.bodies[index].instructions, self.semantics[index].operations, strict=True
        ):
            if instruction.result is not None and operation.op is not Op.NOTHING:
                type_key = declarations.keys.get(instruction.ids[0])
                results.append((instruction.op, type_key, declarations.decorated(instruction.result)))
        environment = self.environments[index]
        return tuple(results), frozenset(environment.requirements), frozenset(environment.listed)

    def function_label(self, name: str) -> str:
        if name not in self.functions:
            raise UnknownMeaning(f"{name} is called, and is no function")
        return self.labels[name]


class SpirvPairing(Pairing):
    def __init__(self, before: Document, after: Document) -> None:
        self.before, self.after = before, after
        keys: Keys = {}
        self._old = old = PairedModule(before, keys)
        self._new = new = old if after is before else PairedModule(after, keys)
        self._is_guess = False
        functions = self._paired(list(old.functions), list(new.functions), are_functions=True)
        # From the later id to the earlier.
        self._pairs = {
            later: earlier for later, earlier in functions.items() if self._can_stand_for(later, earlier)
        }
        self._pairs |= self._paired(list(old.variables.declared), list(new.variables.declared))
        self._successors = {earlier: later for later, earlier in self._pairs.items()}
        self.partners = {
            new.index[later]: old.index[earlier]
            for later, earlier in self._pairs.items()
            if later in new.index
        }
        self._labels = self._give_labels()
        self._capabilities = old.module.capabilities | new.module.capabilities
        self._calls = CallSummaries(self._versions, not self._capabilities.isdisjoint(_KEEP_POINTERS))

    # ---- Partners ----

    def _paired(self, olds: list[str], news: list[str], are_functions: bool = False) -> dict[str, str]:
        """Those of one shape go by their names, then by their ids if those were kept, and last by their order."""
        old, new = self._old, self._new

        def by_name(side: PairedModule, name: str) -> Hashable:
            label = side.module.names.get(name)
            return (label, are_functions or side.shape(name)) if label else None

        steps: list[Callable[[PairedModule, str], Hashable]] = [by_name]
        if are_functions:
            steps.insert(0, lambda side, name: side.interface.outer_name(name))
        if self._keeps_ids:
            steps.append(lambda side, name: (name, side.shape(name)))
        pairs = pair_up(olds, news, [(partial(step, old), partial(step, new)) for step in steps])
        taken = set(pairs.values())
        olds = [name for name in olds if name not in taken]
        news = [name for name in news if name not in pairs]
        earlier_counts = Counter(map(old.shape, olds))
        for shape, count in Counter(map(new.shape, news)).items():
            self._is_guess |= earlier_counts[shape] not in (0, count)
        return pairs | pair_up(olds, news, [(old.shape, new.shape)])

    def _can_stand_for(self, later: str, earlier: str) -> bool:
        """A function with a body gets a verdict of its own. An imported one is only its declaration."""
        old, new = self._old, self._new
        if earlier in old.index or later in new.index:
            return earlier in old.index and later in new.index
        try:
            is_alike = old.interface.signature(earlier) == new.interface.signature(later)
            return is_alike and new.interface.claims(later) == old.interface.claims(earlier)
        except UnknownMeaning:
            return False

    @cached_property
    def _keeps_ids(self) -> bool:
        olds, news = self._old.module, self._new.module
        kept = (name for name in news.definitions.keys() & olds.definitions.keys() if name not in news.owner)
        return all(olds.definitions[name].op == news.definitions[name].op for name in kept)

    def _give_labels(self) -> set[str]:
        old, new = self._old, self._new
        named = [(old, name) for name in (*old.functions, *old.variables.declared)]
        named += [
            (new, name) for name in (*new.functions, *new.variables.declared) if name not in self._pairs
        ]
        labels = unique_names(side.title(name) for side, name in named)
        for (side, name), label in zip(named, labels, strict=True):
            side.labels[name] = label
        new.labels.update([(later, old.labels[earlier]) for later, earlier in self._pairs.items()])
        return set(labels)

    def callees(self, new: int) -> Iterable[int]:
        index, found = self._new.index, set[int]()
        for instruction in self._new.bodies[new].instructions:
            if instruction.op not in EXTENDED:
                found.update(index[name] for name in instruction.ids if name in index)
        return found

    def is_guess(self) -> bool:
        return self._is_guess

    def is_needless(self, old: int) -> bool:
        return not self._old.interface.outer_name(self._old.ids[old])

    # ---- What lies outside the bodies ----

    def doubt(self, old: int, new: int) -> Violation | None:
        if self._read(self._old, old).obstacle or self._read(self._new, new).obstacle:
            return None
        cause = change_between(self._old.environments[old], self._new.environments[new])
        cause = cause or self._new.interface.missing_from(self._old.interface)
        earlier, later = self._old.module.carrier, self._new.module.carrier
        if earlier.states_version and later.states_version and earlier.version != later.version:
            cause = "it is SPIR-V {}.{}, and the earlier file is {}.{}".format(
                *later.version, *earlier.version
            )
        return None if cause is None else rewritten(cause)

    def other_change(self) -> str | None:
        try:
            olds, news = self._old.interface.exports(), self._new.interface.exports()
        except UnknownMeaning as cause:
            return str(cause)
        return next(
            (f"{words} is gone, or has changed" for key, words in olds.items() if key not in news), None
        )

    # ---- Semantics ----

    def semantics_of_pair(self, old: int, new: int) -> tuple[Semantics, Semantics]:
        earlier, later = self._read(self._old, old), self._read(self._new, new)
        self._calls.fill_in(self._old.bodies[old].function, earlier)
        self._calls.fill_in(self._new.bodies[new].function, later)
        if earlier.obstacle or later.obstacle:
            return earlier, later
        if self._old.particulars(old) != self._new.particulars(new):
            # A claim that only the earlier version makes rules out `unchanged`, and is no obstacle to a proof.
            earlier = replace(earlier, ub_attributes=earlier.ub_attributes | {"other particulars"})
        return earlier, later

    @cached_property
    def _programs(self) -> list[SpirvProgram]:
        by_memory: dict[Hashable, set[str]] = {}
        for side in (self._old, self._new):
            for name in side.variables.uses.keys() & side.labels.keys():
                by_memory.setdefault(side.variables.memory_of(name) or side.labels[name], set()).add(
                    side.labels[name]
                )
        overlaid = set[str]().union(*(labels for labels in by_memory.values() if len(labels) > 1))
        return [
            SpirvProgram(
                side.declarations,
                side.variables,
                side.purity.pointers,
                side.bodies,
                side.labels,
                partial(self._read, side),
                overlaid,
            )
            for side in (self._old, self._new)
        ]

    def runtimes(self, old: int, new: int) -> tuple[Runtime, Runtime]:
        earlier, later = self._programs
        return earlier.runtime(old), later.runtime(new)

    def _read(self, side: PairedModule, index: int) -> Semantics:
        """Its calls may still do anything."""
        if index not in side.semantics:
            body, name = side.bodies[index], side.ids[index]
            try:
                if obstacle := side.declarations.obstacle or (body.function.skipped and "it was skipped"):
                    raise UnknownMeaning(obstacle)
                operations = InstructionReader(self._scope(side, name), body).operations()
                side.environments[index] = side.interface.environment(name)
                signature, claims = side.interface.signature(name), side.interface.claims(name)
                semantics = Semantics(operations, signature, claims, may_have_poison=True)
            except UnknownMeaning as cause:
                anything = [unknown(VOID, (), None)] * len(body.function.nodes)
                semantics = Semantics(anything, obstacle=str(cause))
            side.semantics[index] = semantics
        return side.semantics[index]

    def _scope(self, side: PairedModule, function: str) -> ModuleScope:
        return ModuleScope(
            side.declarations,
            side.variables,
            side.purity,
            address=partial(self._address, side, side.interface.is_entry_point(function)),
            local_name=partial(self._local_name, side, Counter()),
            label=side.function_label,
            has_aliased_descriptors=any(
                module.purity.pointers.has_aliased_descriptors for module in (self._old, self._new)
            ),
            may_demote="DemoteToHelperInvocation" in self._capabilities,
            has_helpers=self._old.interface.has_helpers or self._new.interface.has_helpers,
        )

    def _address(self, side: PairedModule, is_entry: bool, name: str) -> Operation:
        """Both versions have to be given the same facts about a variable, so each is the weaker of the two."""
        variables, label = side.variables, side.labels[name]
        if variables.is_own(name):
            return variables.address(name, variables.local(variables.declared[name], label))
        other = self._new if side is self._old else self._old
        twin = (self._successors if side is self._old else self._pairs).get(name)
        if twin is None and side is self._new:
            raise UnknownMeaning(
                f"the earlier file has no variable that is declared and decorated as {name} is"
            )
        target = variables.shared(name, label)
        # Nothing outside the module sees these classes, so what an entry point leaves in them shows no fault.
        is_unseen = is_entry or name not in variables.read or twin not in other.variables.read
        if twin is not None:
            second = other.variables.shared(twin, label)
            is_unseen = is_unseen or other.variables.is_own(twin)
            target = target._replace(
                storage=min(target.storage, second.storage),
                is_constant=target.is_constant and second.is_constant,
                may_race=target.may_race or second.may_race,
            )
        is_internal = is_unseen and variables.storage_class(name) in ("Private", "Workgroup")
        return variables.address(name, target._replace(is_internal=is_internal))

    def _local_name(self, side: PairedModule, taken: Counter[str], name: str) -> str:
        """Local objects are paired by name, unless that is only a number."""
        own = side.module.names.get(name)
        if self._keeps_ids:
            name = f"{name} ({own or 'a local'})"
        elif own:
            taken[own] += 1
            name = f"{own} (local {taken[own]})"
        while name in self._labels:  # a Private variable may be a local object too
            name += "'"
        return name

    @cached_property
    def _functions_by_label(self) -> dict[str, list[tuple[PairedModule, str]]]:
        found: dict[str, list[tuple[PairedModule, str]]] = {}
        for side in (self._old, self._new):
            for name in filter(side.interface.is_exact, side.index):
                found.setdefault(side.labels[name], []).append((side, name))
        return found

    def _versions(self, label: str) -> list[Version]:
        return [
            Version(side.bodies[side.index[name]].function, self._read(side, side.index[name]))
            for side, name in self._functions_by_label.get(label, ())
        ]
