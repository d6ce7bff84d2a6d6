"""Words a witness: the input, and what each version does on it."""

from __future__ import annotations

from collections.abc import Hashable

from declsched.analysis.points_to import signed
from declsched.comparison.witness.difference import Difference, How
from declsched.comparison.witness.matching import Matching
from declsched.comparison.witness.search import Trial
from declsched.comparison.witness.values import Odd, Pointer, Value, to_float
from declsched.ir.semantics import Op, Storage
from declsched.ir.types import BOOL, Kind, Type

_MOST_PARTS = 10


class Telling:
    def __init__(self, matching: Matching, trial: Trial) -> None:
        self._likeness, self._trial, self._targets = matching, trial, trial.input.world.targets
        self._names: dict[Hashable, str] = {}
        for side, trace in reversed(list(enumerate(trial.traces))):
            for step in trace.steps:
                if isinstance(step.origin, tuple) and step.origin[0] != "memory":
                    self._names[step.origin] = self.node(side, step.node)

    def node(self, side: int, node: int | None) -> str:
        function = self._likeness.sides[side].version.function
        return (
            "the end of the function"
            if node is None or node >= len(function.nodes)
            else function.spell_node(node)
        )

    def inputs(self) -> str:
        given, listed = self._trial.input, []
        for key, value in given.choices.items():
            if isinstance(key, tuple) and key in given.kinds and given.kinds[key].kind is not Kind.OPAQUE:
                is_own_object = type(value) is Pointer and self._targets[value.target].key == key
                if (name := self._name(key)) and not is_own_object:
                    listed.append((key[0] != "parameter", f"{name} = {self.value(value, given.kinds[key])}"))
        texts = [text for _, text in sorted(listed, key=lambda each: each[0])]
        texts[_MOST_PARTS:] = [f"and {len(texts) - _MOST_PARTS} more"] * (len(texts) > _MOST_PARTS)
        if texts:
            return f"the input: {', '.join(texts)}"
        own, blocks = self._likeness.sides[0].version.function, self._trial.traces[0].blocks
        path = [own.spell_block(block) for block in blocks if block < len(own.blocks)]
        path[_MOST_PARTS:-1] = ["..."] * (len(path) > _MOST_PARTS + 1)
        return f"the input: one on which the earlier file takes the path {' -> '.join(path)}"

    def _name(self, key: Hashable, depth: int = 0) -> str | None:
        if isinstance(key, tuple) and key[0] == "memory":
            _, target, generation, offset, _ = key
            writer = self._trial.traces[0].heap.rewriter.get(generation)
            return f"[{self.place(Pointer(target, offset), depth + 1)}]" + (
                f" after {self.node(0, writer)}" if writer is not None else ""
            )
        return self._names.get(key)

    def place(self, pointer: Pointer, depth: int = 0) -> str:
        target = self._targets[pointer.target]
        is_declared = (
            target.declared is not None
            and target.declared.name
            and target.declared.storage is not Storage.RESTRICTED
        )
        name = (
            target.declared.name
            if target.declared and is_declared
            else self._name(target.key, depth)
            if depth < 4
            else "..."
        )
        return ("null" if not pointer.target else name or "an object") + (
            f" {'+-'[pointer.offset < 0]} {abs(pointer.offset)}" * bool(pointer.offset)
        )

    def value(self, value: Value, kind: Type | None = None) -> str:
        if type(value) is Odd:
            return str(value.value)
        if type(value) is Pointer:
            return self.place(value)
        if type(value) is tuple:
            shown = [self.value(each, kind and kind.part(at)) for at, each in enumerate(value[:_MOST_PARTS])]
            return f"<{', '.join(shown + ['...'] * (len(value) > _MOST_PARTS))}>"
        if kind is BOOL:
            return "true" if value else "false"
        if kind is not None and kind.kind is Kind.FLOAT:
            return str(to_float(value, kind))
        return str(signed(value, kind.bits) if kind is not None and kind.bits else value)

    def results(self, found: Difference) -> str:
        node, earlier = self.node(1, found.node), self.node(0, found.earlier)
        if found.how is How.UNDEFINED:
            return (
                f"the earlier file is defined on it; at {node} this one is not: {self._trial.traces[1].cause}"
            )
        if found.how is How.HANGS:
            return f"the earlier file gets to {earlier}; this one goes round a loop for ever"
        if found.how is How.EFFECT:
            return f"the earlier file gets to {earlier} next; this one gets to {node}"
        if found.how is How.RISK:
            return f"the earlier file never runs it on these operands, and {node} may trap on them"
        if found.how is How.WAIT:
            side, name = ("this one", node) if found.earlier is None else ("the earlier file", earlier)
            return f"{side} alone runs {name}, which may never return"
        if found.how is How.COMPANY:
            counts = [
                trace.together[each or 0]
                for trace, each in zip(self._trial.traces, (found.earlier, found.node), strict=True)
            ]
            return f"an invocation with it runs {node} {_times(counts[0])} in the earlier file, and {_times(counts[1])} in this one"
        if found.kind is not None and found.kind.kind is Kind.OPAQUE:
            return f"{node} gets another value than it did"
        old, new = (self.value(each, found.kind) for each in found.values)
        if found.place is not None:
            return f"at {node}, [{self.place(found.place)}] holds {old} in the earlier file, and {new} in this one"
        is_return = found.node is not None and self._likeness.sides[1].operations[found.node].op is Op.RETURN
        return (
            f"the earlier file returns {old}; this one returns {new}"
            if is_return
            else f"{node} gets {old} in the earlier file, and {new} in this one"
        )


def _times(count: int) -> str:
    return {0: "never", 1: "once", 2: "twice"}.get(count, f"{count} times")
