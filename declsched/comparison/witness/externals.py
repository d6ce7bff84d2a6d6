"""Operations that the model does not know. The input says what each gives, and whether it writes what it may."""

from __future__ import annotations

from collections.abc import Hashable, Sequence

from declsched.analysis.alias import PLAIN
from declsched.analysis.points_to import claimed
from declsched.comparison.witness.heap import Unsure
from declsched.comparison.witness.inputs import Input
from declsched.comparison.witness.interpreter import Interpreter
from declsched.comparison.witness.matching import Matching
from declsched.comparison.witness.trace import Observation
from declsched.comparison.witness.values import UNKNOWN, Pointer, Value, holds, is_plain
from declsched.ir.semantics import ModRef, Object, Op, Operation, Storage, Trait
from declsched.ir.types import ANY, VOID, Kind

_UNSEEN = ("writeonly", "readnone", "initializes")
_MOST_SIGHTS = 200
_STOPS = Trait.HANGS | Trait.EXITS


class Externals(Interpreter):
    def __init__(
        self, matching: Matching, side: int, given: Input, extents: dict[int, tuple[int, int]]
    ) -> None:
        super().__init__(matching, side, given, extents)
        self._era = self._picks = 0  # the first counts the writes to hidden state
        self._eras: dict[str, Hashable] = {}  # the last write to each named space
        self._hidden_writer: int | None = None

    def opaque(self, node: int, operation: Operation, args: Sequence[Value]) -> Value:
        traits, trace = operation.traits, self.trace
        is_trusted = self.matching.is_trusted(self.side, node)
        has_effects = bool(operation.writes or traits & (Trait.EXITS | Trait.ALLOCATES | Trait.FREES))
        if traits & Trait.CONVERGENT:
            trace.together[node] += 1
        is_assumption = (
            operation.type is VOID and traits & Trait.TRAPS and not has_effects and traits & Trait.KNOWN
        )
        # A body that was inlined may be undefined on these very operands.
        may_fail = traits & (Trait.TRAPS | Trait.HANGS) and operation.type is not ANY
        if ((has_effects or may_fail) and not is_trusted) or is_assumption:
            raise Unsure
        pointers = self._pointers(operation, args, has_effects)
        key = (
            self._key(node, operation, args, pointers)
            if is_trusted and operation.writes < ModRef.HIDDEN
            else None
        )
        if not has_effects:
            self._note_risks(node, operation, args, key)
        elif operation.writes >= ModRef.HIDDEN or traits & (_STOPS | Trait.ALLOCATES | Trait.FREES):
            if operation.writes or key is None or key not in trace.waits:
                key = self._show(node, operation, args, pointers, key)
        elif key is None:
            raise Unsure
        if operation.writes:
            self._write(node, operation, pointers, key)
        return self._result(operation, args, key)

    def _pointers(self, operation: Operation, args: Sequence[Value], has_effects: bool) -> dict[int, int]:
        """The object that each operand leads to."""
        found = {at: each.target for at, each in enumerate(args) if type(each) is Pointer and each.target}
        if operation.reads or has_effects:
            kinds = (self.type_of(each) for each in operation.operands)
            is_lost = any(
                kind.lane.kind is Kind.POINTER and type(each) is not Pointer and holds(each, UNKNOWN)
                for kind, each in zip(kinds, args, strict=True)
            )
            targets = self.input.world.targets
            locals_ = [targets[target].declared for target in found.values() if self.is_local(target)]
            if (
                is_lost
                or (locals_ and not self.matching.has_same_locals)
                or any(each and each.is_internal for each in locals_)
            ):
                raise Unsure
        return found

    def _visible(
        self, operation: Operation, reach: ModRef, pointers: dict[int, int], spared: set[int] | frozenset[int]
    ) -> list[int]:
        hidden = {target for at, target in pointers.items() if at in spared}
        own = (
            [target for target in pointers.values() if target not in hidden]
            if reach & ModRef.ARGUMENTS
            else []
        )
        kept = [
            target
            for at, target in pointers.items()
            if at not in operation.borrowed and operation.writes >= ModRef.HIDDEN
        ]
        if reach < ModRef.OTHER or operation.spaces is not None:
            return own
        return [target for target in self.heap.reachable(own, kept) if target not in hidden]

    def _read(self, operation: Operation, pointers: dict[int, int], reach: ModRef) -> list[int]:
        claims = [
            each for each in operation.ub_attributes if isinstance(each, tuple) and each[0] == "operand"
        ]
        unseen = {
            at for _, at, claim in claims if (claim[0] if isinstance(claim, tuple) else claim) in _UNSEEN
        }
        return self._visible(operation, reach, pointers, unseen) if operation.access[1:] == PLAIN[1:] else []

    def _key(
        self, node: int, operation: Operation, args: Sequence[Value], pointers: dict[int, int]
    ) -> Hashable | None:
        """All that the result of a function depends on. None if some of that is not known."""
        reads = ModRef.HIDDEN if operation.op is Op.CAUGHT else operation.reads
        if not is_plain(tuple(args)) or operation.access[1:] != PLAIN[1:]:
            return None
        seen = (
            self.heap.digest(
                self._read(operation, pointers, reads), reads >= ModRef.OTHER and operation.spaces is None
            )
            if reads
            else ()
        )
        era: Hashable = self._era if reads & ModRef.HIDDEN else None
        if reads >= ModRef.OTHER and operation.spaces is not None:
            era = era, *(self._eras.get(space) for space in sorted(operation.spaces))
        if reads:
            self.heap.origin = self.heap.last_writer(
                self._read(operation, pointers, reads), self._hidden_writer
            )
        # Two labels that differ only in the order of their operands may be one commutative operation.
        operands = (
            frozenset(args)
            if operation.traits & Trait.KNOWN and not reads and len(args) == 2
            else tuple(args)
        )
        return None if seen is None else (self.own.kinds[node], operands, seen, era)

    def _note_risks(
        self, node: int, operation: Operation, args: Sequence[Value], key: Hashable | None
    ) -> None:
        trace, traits = self.trace, operation.traits
        if traits & Trait.HANGS:
            trace.is_vague |= key is None
            trace.waits.setdefault(key, node)
        if traits & Trait.TRAPS and not traits & Trait.NOMINAL_UB:
            if key is not None:
                trace.risks.setdefault((self.own.kinds[node], tuple(args)), node)
            else:
                trace.risks[self.own.kinds[node], None] = node

    def _show(
        self,
        node: int,
        operation: Operation,
        args: Sequence[Value],
        pointers: dict[int, int],
        key: Hashable | None,
    ) -> Hashable:
        """Gives the key of its result."""
        trace = self.trace
        if len(trace.sights) > _MOST_SIGHTS or (not operation.writes and key is None):
            raise Unsure
        reach = operation.reads | (ModRef.OTHER if operation.traits & Trait.EXITS else ModRef.NONE)
        memory = self.heap.snapshot(self._read(operation, pointers, reach))
        unseen = frozenset(self.heap.touched()).difference(memory)
        may_stop = bool(operation.traits & _STOPS)
        trace.sights.append(
            Observation(node, self.own.kinds[node], tuple(args), memory, may_stop, len(trace.steps), unseen)
        )
        self.changes += 1
        if not operation.writes:
            trace.waits[key] = -1
        return ("effect", len(trace.sights), self.own.kinds[node]) if operation.writes else key

    def _write(self, node: int, operation: Operation, pointers: dict[int, int], key: Hashable) -> None:
        self.changes += 1
        self._hidden_writer = node
        self._era += bool(operation.writes & ModRef.HIDDEN)
        self._eras.update(dict.fromkeys(operation.spaces or (), key))
        generation = self.input.world.target(("generation", key))
        if operation.access[1:] != PLAIN[1:]:
            return
        # What it is handed of the function's own is mostly there to be filled.
        own = [
            target
            for at, target in pointers.items()
            if at not in operation.unwritten and self.is_local(target)
        ]
        is_wide = self.input.decide(("writes", key), 2, 0.6) == 1
        targets = self._visible(operation, operation.writes, pointers, operation.unwritten)
        is_everything = is_wide and operation.writes >= ModRef.OTHER and operation.spaces is None
        self.heap.rewrite(
            targets if is_wide else [each for each in own if each in targets], generation, node, is_everything
        )

    def _result(self, operation: Operation, args: Sequence[Value], key: Hashable | None) -> Value:
        returned = [
            each[1]
            for each in operation.ub_attributes
            if isinstance(each, tuple) and each[::2] == ("operand", "returned")
        ]
        if returned or key is None or operation.type is VOID:
            return args[returned[0]] if returned else UNKNOWN
        if operation.traits & Trait.ALLOCATES:
            return Pointer(
                self.input.world.target(("result", key), Object("", Storage.FRESH), is_shared=False)
            )
        if self.heap.origin is None:
            self.heap.origin = "result", key
        return self.input.choose(
            ("result", key),
            operation.type,
            operation.poison_flags,
            not claimed(operation.ub_attributes, "dereferenceable"),
        )

    def pick(self, node: int | None, args: Sequence[Value], count: int) -> int:
        operation = None if node is None else self.own.operations[node]
        if operation is not None and operation.traits & Trait.INVOKES:
            return (
                self.input.decide(("throws", len(self.trace.sights)), 2, 0.9)
                if self._may_throw(operation)
                else 0
            )
        if node is None or operation is None or not args:
            self._picks, self.changes = self._picks + 1, self.changes + 1
            if not self.matching.has_same_decisions:
                raise Unsure
            return self.input.decide(("way", self._picks), count, 1 / count)
        if not is_plain(self.values[node]):
            raise Unsure
        way = self.input.decide(("way", self.values[node]), count, 1 / count)
        self.trace.ways.append((node, ("way", self.values[node])))
        return way

    def _may_throw(self, operation: Operation) -> bool:
        return bool(operation.traits & Trait.EXITS and operation.writes) and self.matching.has_same_invokes

    def leave(self, node: int | None, args: Sequence[Value]) -> None:
        operation = Operation(Op.RETURN) if node is None else self.own.operations[node]
        if node is not None and operation.op is Op.OPAQUE and not self.matching.is_trusted(self.side, node):
            raise Unsure
        heap, targets = self.heap, self.input.world.targets
        seen = heap.reachable((), (each.target for each in args if type(each) is Pointer))
        for target in heap.touched():
            declared = targets[target].declared
            if declared is not None and declared.storage is Storage.RESTRICTED:
                seen += [target] * (operation.op is Op.RETURN)
            elif declared is not None and declared.is_internal and declared.storage is Storage.GLOBAL:
                seen += [target] * (self.has_poison and self.matching.keeps_stores_to(declared))
        seen = [
            target
            for target in seen
            if not self.is_local(target) and not self._dies(targets[target].declared)
        ]
        kind = self.own.kinds[node] if node is not None and operation.op is Op.OPAQUE else operation.op
        unseen = frozenset(heap.touched()).difference(seen)
        self.trace.sights.append(
            Observation(node, kind, tuple(args), heap.snapshot(seen), True, len(self.trace.steps), unseen)
        )

    @staticmethod
    def _dies(declared: Object | None) -> bool:
        return declared is not None and declared.storage is Storage.RESTRICTED and declared.is_internal
