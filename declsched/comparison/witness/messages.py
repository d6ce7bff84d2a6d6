"""Words a witness: the input, and what each version does on it.

The input is a table of choices. Each is named after the parameter or the node that first asked for it, and a place in
memory after the pointer that leads there, as in `[parameter 1 + 8] = 3`. The outcome is one sentence for each
`Symptom`.
"""

from __future__ import annotations

from collections.abc import Hashable, Sequence

from declsched.analysis.points_to import signed
from declsched.comparison.witness import floats
from declsched.comparison.witness.difference import Difference, Symptom
from declsched.comparison.witness.floats import Rounded
from declsched.comparison.witness.heap import Heap
from declsched.comparison.witness.linker import EARLIER
from declsched.comparison.witness.search import Trial
from declsched.comparison.witness.state import INVOCATION, Instance
from declsched.comparison.witness.values import Odd, Pointer, Value
from declsched.ir.semantics import Op
from declsched.ir.types import BOOL, Kind, Type

_MOST_PARTS = 10
_DEEPEST_PLACE = 4


def spelled(instance: Instance | None) -> str:
    if instance is None or instance.node is None:
        return "the end of the function"
    function = instance.frame.routine.function
    name = function.spell_node(instance.node)
    return name if instance.frame.is_compared else f"{name} in '{function.name}'"


def _shortened(texts: Sequence[str], rest: str) -> list[str]:
    return [*texts[:_MOST_PARTS], rest] if len(texts) > _MOST_PARTS else list(texts)


class Narrator:
    def __init__(self, trial: Trial) -> None:
        self._old, self._new, self._input = trial.old, trial.new, trial.old.input
        self._names: dict[Hashable, str] = {}  # of the choices, and of the calls that wrote memory
        self._uses_invocation = False
        for execution in (trial.new, trial.old):
            for thread in execution.threads:
                self._name_choices(thread.instances, f" in invocation {thread.index}" if thread.index else "")
                for event in thread.events:
                    if (key := getattr(event.outcome, "key", None)) is not None:
                        self._names[key] = spelled(event.instance)

    def _name_choices(self, instances: Sequence[Instance], suffix: str) -> None:
        for instance in instances:
            for chosen in (instance, *instance.inputs):
                key = chosen.origin
                self._uses_invocation |= key == INVOCATION
                if type(key) is tuple and key[0] == "parameter" and chosen.node is None:
                    self._names[key] = f"parameter {key[1] + 1}{suffix if key[2] else ''}"
                elif type(key) is tuple and key[0] not in ("memory", *INVOCATION):
                    self._names.setdefault(key, spelled(chosen) + suffix)

    def inputs(self) -> str:
        parameters, others = list[str](), list[str]()
        for key, value in self._input.choices.items():
            kind, name = self._input.kinds.get(key), self._name(key)
            if kind is None or kind.kind is Kind.OPAQUE or name is None or self._is_own_object(key, value):
                continue
            is_parameter = isinstance(key, tuple) and key[0] == "parameter"
            (parameters if is_parameter else others).append(f"{name} = {self._value(value, kind)}")
        texts = parameters + others
        texts = self._setting() + _shortened(texts, f"and {len(texts) - _MOST_PARTS} more")
        return f"the input: {', '.join(texts) if texts else self._path()}"

    def _setting(self) -> list[str]:
        old, texts = self._old, []
        entry = old.threads[0].path[0][0]
        if entry is not old.linker.compared[EARLIER]:
            texts.append(f"a call of '{entry.function.name}'")
        if old.setup.is_group:
            size = min(old.first.subgroup_size, len(old.threads))
            texts.append(f"{len(old.threads)} invocations in subgroups of {size}")
        elif self._uses_invocation:
            texts.append(f"invocation {old.first.number}")
        return texts

    def _path(self) -> str:
        own = self._old.linker.compared[EARLIER]
        names = [
            own.function.spell_block(block) for routine, block in self._old.threads[0].path if routine is own
        ]
        if len(names) > _MOST_PARTS + 1:
            names[_MOST_PARTS:-1] = ["..."]
        return f"one on which the earlier file takes the path {' -> '.join(names)}"

    def _is_own_object(self, key: Hashable, value: Value) -> bool:
        return type(value) is Pointer and self._input.world.objects[value.target].key == key

    def _name(self, key: Hashable, depth: int = 0) -> str | None:
        if not isinstance(key, tuple) or key[0] != "memory":
            return self._names.get(key)
        _, contents, offset, _ = key
        owner, which = contents[0], contents[-1]
        if isinstance(owner, int):  # an object of the input, and its generation
            place = f"[{self._place(Pointer(owner, offset), self._old.heap, depth + 1)}]"
            return f"{place} after {self._names[which]}" if which in self._names else place
        if owner in self._names:
            return f"what {self._names[owner]} writes at offset {offset}"
        return f"[{_with_offset(self._names.get(contents) or str(owner), offset)}]"

    def _place(self, pointer: Pointer, heap: Heap, depth: int = 0) -> str:
        if pointer.target <= 0:
            name = heap.object(pointer.target).name or "an object of its own" if pointer.target else "null"
            return _with_offset(name, pointer.offset)
        given = self._input.world.objects[pointer.target]
        if given.declared is not None:
            name = given.declared.name or "memory"
        else:
            name = (self._name(given.key, depth) if depth < _DEEPEST_PLACE else "...") or "an object"
        return _with_offset(f"{name} of invocation {given.owner}" if given.owner else name, pointer.offset)

    def _value(self, value: Value, kind: Type | None, heap: Heap | None = None) -> str:
        if type(value) is Odd:
            return str(value.value)
        if type(value) is bytes:
            return repr(value).removeprefix("b")
        if type(value) is Pointer:
            return self._place(value, heap or self._old.heap)
        if type(value) is Rounded:
            return f"about {value.number:.4g}" if value.error else str(value.number)
        if type(value) is tuple:
            shown = [self._value(part, kind and kind.part(at), heap) for at, part in enumerate(value)]
            return f"<{', '.join(_shortened(shown, '...'))}>"
        return _number(value, kind)

    def results(self, found: Difference) -> str:
        text = self._outcome(found)
        seen = found.new or found.old
        if self._old.setup.is_group and seen is not None and found.place is None:
            return f"in invocation {seen.frame.thread.index}, {text}"
        return text

    def _outcome(self, found: Difference) -> str:
        old, new = spelled(found.old), spelled(found.new)
        if found.how is Symptom.WAIT:
            side, name = ("this one", new) if found.old is None else ("the earlier file", old)
            return f"{side} alone runs {name}, which may never return"
        if found.how is Symptom.RISK and found.old is not None:
            return f"the earlier file may stop before it gets to {old}, and {new} may trap"
        if found.how is Symptom.FREED and found.place is not None:
            return f"at {new}, only one of the files has freed {self._place(found.place, self._old.heap)}"
        texts = {
            Symptom.UNDEFINED: f"the earlier file is defined on it; at {new} this one is not: {self._new.cause}",
            Symptom.HANGS: f"the earlier file gets to {old}; this one goes round a loop for ever",
            Symptom.EFFECT: f"the earlier file gets to {old} next; this one gets to {new}",
            Symptom.RISK: f"the earlier file never runs it on these operands, and {new} may trap on them",
            Symptom.ACTIVE_SET: f"{new} runs with other invocations than it did, or with other operands in them",
        }
        return texts.get(found.how) or self._other_values(found, new)

    def _other_values(self, found: Difference, where: str) -> str:
        if found.kind is not None and found.kind.kind is Kind.OPAQUE:
            return (
                f"{where} gets another value than it did"
                if found.place is None
                else f"at {where}, memory differs"
            )
        old, new = (
            self._value(value, found.kind, run.heap)
            for value, run in zip(found.values, (self._old, self._new), strict=True)
        )
        if found.place is not None:
            place = self._place(found.place, self._old.heap)
            return f"at {where}, [{place}] holds {old} in the earlier file, and {new} in this one"
        if found.new is not None and found.new.operation.op is Op.RETURN:
            return f"the earlier file returns {old}; this one returns {new}"
        return f"{where} gets {old} in the earlier file, and {new} in this one"


def _with_offset(name: str, offset: int) -> str:
    sign = "-" if offset < 0 else "+"
    return f"{name} {sign} {abs(offset)}" if offset else name


def _number(bits: int, kind: Type | None) -> str:
    if kind is BOOL:
        return "true" if bits else "false"
    if kind is not None and kind.kind is Kind.FLOAT:
        found = floats.interval(bits, kind)
        return hex(bits) if found is None else str(found.number)
    return str(signed(bits, kind.bits) if kind is not None and kind.bits else bits)
