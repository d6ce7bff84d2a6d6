"""Pairs the functions and the variables of two SPIR-V modules, whose ids need not agree."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator
from functools import cached_property, partial

from declsched.formats.document import Document
from declsched.formats.pairing import Pairing, pair_up
from declsched.formats.problem.export import unique_names
from declsched.formats.spirv import SpirvDocument, grammar
from declsched.formats.spirv.functions import Body
from declsched.formats.spirv.instruction import EXTENDED
from declsched.formats.spirv.semantics.calls import Summary, summary_of
from declsched.formats.spirv.semantics.declarations import Declarations, Keys, NotUnderstood, is_id
from declsched.formats.spirv.semantics.instructions import Call, Reader
from declsched.formats.spirv.semantics.values import Side
from declsched.formats.spirv.semantics.variables import Variables
from declsched.ir.semantics import Operation, Semantics, unknown
from declsched.ir.types import VOID
from declsched.support.graphs import depth_first

_ASSERTED_OF_FUNCTIONS = 0xC  # Pure and Const; the other controls are hints
_LOOP_HINTS = 0x3  # Unroll and DontUnroll; the other controls may assert something


class _Module:
    """One of the two."""

    def __init__(self, document: Document, keys: Keys) -> None:
        assert isinstance(document, SpirvDocument)
        self.module, self.bodies = document._module, document._bodies
        self.declarations = Declarations(self.module, keys)
        self.variables = Variables(self.declarations)
        self.functions = {
            str(each.result): each for each in self.module.instructions if each.op == "OpFunction"
        }
        self.index = {
            str(self.module.instructions[body.span.start].result): at for at, body in enumerate(self.bodies)
        }
        self.ids = list(self.index)
        self.labels: dict[str, str] = {}  # what each function and variable is called in both modules
        self.semantics_of_pair: dict[int, Semantics] = {}

    def shape(self, name: str) -> Hashable:
        """What two have to share to be the same function or variable."""
        if name not in self.functions:
            return self.declarations.keys[name]
        return "function", self.declarations.keys.get(self.functions[name].ids[-1])

    def title(self, name: str) -> str:
        """GLSL's blocks often have no name but that of their type."""
        names = self.module.names
        pointer = self.module.type_of(name) if name in self.variables.declared else None
        return names.get(name) or next(
            (names[each] for each in (pointer.ids if pointer else ()) if names.get(each)), name
        )

    def outer_name(self, name: str) -> Hashable:
        """What those who use the module know a function by."""
        return self.entry_points.get(name) or self.declarations.arguments(name, "LinkageAttributes")

    @cached_property
    def entry_points(self) -> dict[str, tuple[Hashable, ...]]:
        found: dict[str, tuple[Hashable, ...]] = {}
        for each in self.module.globals["OpEntryPoint"]:
            try:
                named: Hashable = tuple(word for word in self.declarations.words(each) if not is_id(word))
            except NotUnderstood as cause:
                named = self.declarations.obstacle = str(cause)
            found.update((name, (*found.get(name, ()), named)) for name in each.ids[:1])
        return found

    def signature(self, name: str, reader: Reader) -> Hashable:
        declarations, module = self.declarations, self.module
        return (
            tuple(self.declarations.words(each) for each in module.globals["OpMemoryModel"]),
            declarations.key(self.functions[name].ids[-1]),
            declarations.decorated(name),
            tuple(declarations.decorated(str(each.result)) for each in reader.parameters),
            self.entry_points.get(name),
            frozenset(self._environment(name)) if name in self.entry_points else None,
        )

    def _environment(self, entry: str) -> Iterator[Hashable]:
        """How an entry point runs, and what it puts out without a store."""
        declarations, module = self.declarations, self.module
        for each in (*module.globals["OpExecutionMode"], *module.globals["OpExecutionModeId"]):
            if each.ids[:1] == [entry]:
                yield declarations.described(self.declarations.words(each)[1:])
        for name in declarations.decorations:
            built_in = declarations.arguments(name, "BuiltIn")
            if built_in and grammar.enumerant("BuiltIn", built_in[0]) == "WorkgroupSize":
                yield from [declarations.key(name)] * (name not in self.variables.declared)
        listed = (each.ids for each in module.globals["OpEntryPoint"] if each.ids[:1] == [entry])
        for name in (name for ids in listed for name in ids[1:]):
            variable = self.variables.declared.get(name)
            if variable and variable.ids[1:] and self.variables.storage_class(name) == "Output":
                yield declarations.key(name)

    def ub_attributes(self, name: str, body: Body) -> Iterator[Hashable]:
        if not self.declarations.is_kernel:
            yield "mustprogress"  # a device gives up on a shader that never ends
        control = self.declarations.words(self.functions[name])[1]
        if int(control) & _ASSERTED_OF_FUNCTIONS:
            yield "function control", control
        loops = (each for each in body.instructions if each.op == "OpLoopMerge")
        for number, loop in enumerate(loops):
            mask, *rest = self.declarations.words(loop)[2:]
            if int(mask) & ~_LOOP_HINTS:
                yield "loop control", number, self.declarations.described([mask, *rest])


class SpirvPairing(Pairing):
    def __init__(self, before: Document, after: Document) -> None:
        self.before, self.after = before, after
        keys: Keys = {}
        self._old = old = _Module(before, keys)
        self._new = new = old if after is before else _Module(after, keys)
        self._is_guess = False
        self._pairs = self._paired(list(old.functions), list(new.functions), by_outer_name=True)
        self._pairs = {
            later: earlier for later, earlier in self._pairs.items() if self._can_stand_for(later, earlier)
        }
        self._pairs |= self._paired(list(old.variables.declared), list(new.variables.declared))
        self._successors = {earlier: later for later, earlier in self._pairs.items()}
        self.partners = {
            new.index[later]: old.index[earlier]
            for later, earlier in self._pairs.items()
            if later in new.index and earlier in old.index
        }
        named = [(old, name) for name in (*old.functions, *old.variables.declared)]
        named += [
            (new, name) for name in (*new.functions, *new.variables.declared) if name not in self._pairs
        ]
        labels = unique_names(side.title(name) for side, name in named)
        for (side, name), label in zip(named, labels, strict=True):
            side.labels[name] = label
        new.labels.update([(later, old.labels[earlier]) for later, earlier in self._pairs.items()])
        self._summaries: dict[str, Summary | None] = {}

    def _paired(self, olds: list[str], news: list[str], by_outer_name: bool = False) -> dict[str, str]:
        """Those of one shape go by their names, then by their ids if those were kept, and last by their order."""
        old, new = self._old, self._new

        def both(key: Callable[[_Module, str], Hashable]) -> tuple[Callable[[str], Hashable], ...]:
            return partial(key, old), partial(key, new)

        def by_name(side: _Module, name: str) -> Hashable:
            label = side.module.names.get(name)
            return (label, by_outer_name or side.shape(name)) if label else None

        steps = [both(_Module.outer_name)] * by_outer_name + [both(by_name)]
        steps += [both(lambda side, name: (name, side.shape(name)))] * self._keeps_ids
        pairs = pair_up(olds, news, [(one, other) for one, other in steps])
        taken = set(pairs.values())
        olds, news = (
            [name for name in olds if name not in taken],
            [name for name in news if name not in pairs],
        )
        counts = Counter(map(old.shape, olds)), Counter(map(new.shape, news))
        self._is_guess |= any(0 != counts[0][shape] != count for shape, count in counts[1].items())
        return pairs | pair_up(olds, news, [(old.shape, new.shape)])

    def _can_stand_for(self, later: str, earlier: str) -> bool:
        """A function with a body gets a verdict of its own. An imported one is only its name and its type."""
        old, new = self._old, self._new
        if earlier in old.index or later in new.index:
            return earlier in old.index and later in new.index
        return (old.outer_name(earlier), old.shape(earlier)) == (new.outer_name(later), new.shape(later))

    @cached_property
    def _keeps_ids(self) -> bool:
        olds, news = self._old.module, self._new.module
        kept = (name for name in news.definitions.keys() & olds.definitions.keys() if name not in news.owner)
        return all(olds.definitions[name].op == news.definitions[name].op for name in kept)

    def callees(self, new: int) -> Iterable[int]:
        index = self._new.index
        return {
            index[name]
            for each in self._new.bodies[new].instructions
            if each.op not in EXTENDED
            for name in each.ids
            if name in index
        }

    def is_guess(self) -> bool:
        return self._is_guess

    def is_needless(self, old: int) -> bool:
        return not self._old.outer_name(self._old.ids[old])

    def semantics_of_pair(self, old: int, new: int) -> tuple[Semantics, Semantics]:
        self._summarise([self._old.labels[self._old.ids[old]]])
        return self._semantics(self._old, old), self._semantics(self._new, new)

    def _address(self, side: _Module, is_entry: bool, name: str) -> Operation:
        """Both versions have to be given the same facts about a variable, so each is the weaker of the two."""
        variables, label = side.variables, side.labels[name]
        if variables.is_own(name):
            return variables.address(name, variables.local(variables.declared[name], label))
        other = self._new if side is self._old else self._old
        twin = (self._successors if side is self._old else self._pairs).get(name)
        if twin is None and side is self._new:
            raise NotUnderstood(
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
            )
        is_internal = is_unseen and variables.storage_class(name) in ("Private", "Workgroup")
        return variables.address(name, target._replace(is_internal=is_internal))

    def _local_name(self, side: _Module, taken: Counter[str], name: str) -> str:
        """Local objects are paired by name, unless that is only a number."""
        own = side.module.names.get(name)
        if self._keeps_ids or not own:
            return f"{name} ({own or 'a local'})" if self._keeps_ids else name
        taken[own] += 1
        return f"{own} (local {taken[own]})"

    def _read(self, side: _Module, index: int) -> Semantics:
        """Its calls may still do anything."""
        if index not in side.semantics_of_pair:
            body, name = side.bodies[index], side.ids[index]
            shared = Side(
                side.declarations,
                side.variables,
                partial(self._address, side, name in side.entry_points),
                partial(self._local_name, side, Counter()),
                partial(_label, side),
            )
            try:
                if obstacle := side.declarations.obstacle or (body.function.skipped and "it was skipped"):
                    raise NotUnderstood(obstacle)
                reader = Reader(shared, body)
                ub_attributes = frozenset(side.ub_attributes(name, body))
                semantics = Semantics(reader.operations(), side.signature(name, reader), ub_attributes)
            except NotUnderstood as cause:
                anything = [unknown(VOID, (), None)] * len(body.function.nodes)
                semantics = Semantics(anything, obstacle=str(cause))
            side.semantics_of_pair[index] = semantics
        return side.semantics_of_pair[index]

    def _semantics(self, side: _Module, index: int) -> Semantics:
        semantics = self._read(side, index)
        keeps_none = side.module.capabilities.isdisjoint(
            ("Kernel", "VariablePointersStorageBuffer", "VariablePointers")
        )
        for at, each in enumerate(semantics.operations):
            if isinstance(each.detail, Call) and (summary := self._summaries.get(each.detail.callee)):
                semantics.operations[at] = summary.applied(each, keeps_none)
        return semantics

    @cached_property
    def _bodies(self) -> dict[str, list[tuple[_Module, int | None]]]:
        """The versions of each function, by its label."""
        found: dict[str, list[tuple[_Module, int | None]]] = {}
        for side in (self._old, self._new):
            for name in side.functions:
                found.setdefault(side.labels[name], []).append((side, side.index.get(name)))
        return found

    def _callees(self, label: str) -> list[str]:
        bodies = (self._read(side, index) for side, index in self._bodies[label] if index is not None)
        return [
            each.detail.callee for body in bodies for each in body.operations if isinstance(each.detail, Call)
        ]

    def _summarise(self, callers: list[str]) -> None:
        """A call may do what either version of its callee does. One that is part of a recursion may do anything."""
        numbers, graph = {label: at for at, label in enumerate(callers)}, []
        for label in callers:  # it grows
            callees = [each for each in self._callees(label) if each not in self._summaries]
            for callee in callees:
                if numbers.setdefault(callee, len(callers)) == len(callers):
                    callers.append(callee)
            graph.append([numbers[callee] for callee in callees])
        for label in (callers[at] for at in depth_first(graph, graph[0]).postorder):
            summary: Summary | None = Summary()
            for side, index in self._bodies[label]:
                semantics = None if index is None else self._semantics(side, index)
                if summary is None or index is None or semantics is None or semantics.obstacle:
                    summary = None
                else:
                    summary = summary.joined(summary_of(side.bodies[index].function, semantics))
            self._summaries[label] = summary


def _label(side: _Module, name: str) -> str:
    if name not in side.functions:
        raise NotUnderstood(f"{name} is called, and is no function")
    return side.labels[name]
