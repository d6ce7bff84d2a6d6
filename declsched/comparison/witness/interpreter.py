"""Runs one version on one input, and writes down what could be seen from outside."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence

from declsched.analysis.alias import PLAIN
from declsched.analysis.points_to import claimed, signed
from declsched.comparison import scalars
from declsched.comparison.scalars import DIVISIONS
from declsched.comparison.witness import values as arithmetic
from declsched.comparison.witness.heap import BYTE, Heap, Undefined, Unsure
from declsched.comparison.witness.inputs import Input
from declsched.comparison.witness.matching import Matching
from declsched.comparison.witness.trace import Ending, Step, Trace
from declsched.comparison.witness.values import (
    LANEWISE,
    LARGEST,
    POISON,
    UNDEFINED,
    UNKNOWN,
    Odd,
    Pointer,
    Value,
    holds,
    is_plain,
    parts,
)
from declsched.ir.model import ENTRY
from declsched.ir.semantics import Object, Op, Operand, Operation, Storage, Trait
from declsched.ir.types import Kind, Type

_FAR = 1 << 31
_KNOWN_DEMANDS = frozenset({"noundef", "dereferenceable", "dereferenceable_or_null", "operand", "noalias"})


class Interpreter:
    """The operations that the model knows. `Externals` adds the others."""

    def __init__(
        self, matching: Matching, side: int, given: Input, extents: dict[int, tuple[int, int]]
    ) -> None:
        self.matching, self.side, self.input, self.own = matching, side, given, matching.sides[side]
        semantics = self.own.version.semantics
        self.heap = Heap(given, extents, not side, semantics.is_big_endian)
        self.trace, self.has_poison = Trace(self.heap), semantics.has_poison
        self.values: dict[int, Value] = {}
        self._constants: dict[int, Value] = {}
        self.changes = 0  # while it stays the same, so does all that the run depends on

    def opaque(self, node: int, operation: Operation, args: Sequence[Value]) -> Value:
        raise NotImplementedError

    def pick(self, node: int | None, args: Sequence[Value], count: int) -> int:
        raise NotImplementedError

    def leave(self, node: int | None, args: Sequence[Value]) -> None:
        raise NotImplementedError

    def run(self, most_steps: int) -> Trace:
        trace = self.trace
        try:
            self._run(most_steps)
        except Undefined as undefined:
            trace.ending, trace.cause = Ending.UNDEFINED, str(undefined)
        except Unsure:
            trace.ending = Ending.UNSURE
        return trace

    def _run(self, most_steps: int) -> None:
        graph, trace, values, operations = self.own.graph, self.trace, self.values, self.own.operations
        block, pred, seen = ENTRY, -1, dict[int, int]()
        while len(trace.steps) + len(trace.blocks) < most_steps:
            stretch = graph.blocks[block]
            trace.blocks.append(block)
            for phi, operand, value in [
                (phi, each[pred], self.value(each[pred])) for phi, each in stretch.phis.items()
            ]:
                self.changes += values.get(phi) != value or value is UNKNOWN
                values[phi] = value
                trace.steps.append(Step(phi, (), value, operand if isinstance(operand, int) else None))
            if seen.get(block) == self.changes:
                trace.ending, trace.last = Ending.HUNG, stretch.end
                return
            seen[block] = self.changes
            for trace.last in stretch.body:
                self.execute(trace.last, operations[trace.last])
            trace.last = stretch.end
            way = self._way(stretch.end, len(stretch.succs))
            if way is None:
                trace.ending = Ending.LEFT
                return
            block, pred = stretch.succs[way], block

    def value(self, operand: Operand) -> Value:
        if isinstance(operand, int):
            return self.values[operand]
        if id(operand) not in self._constants:
            args = [self.value(each) for each in operand.operands]
            self._constants[id(operand)] = (
                UNKNOWN if operand.op is Op.OPAQUE else self._computed(None, operand, args)
            )
        return self._constants[id(operand)]

    def type_of(self, operand: Operand) -> Type:
        return (self.own.operations[operand] if isinstance(operand, int) else operand).type

    def execute(self, node: int, operation: Operation) -> None:
        op, heap = operation.op, self.heap
        args = [self.value(each) for each in operation.operands]
        heap.origin = None
        if op is Op.OPAQUE and operation.traits & Trait.KNOWN:
            _forget_unused(operation, args)
        if operation.ub_attributes:
            self._demand_of_operands(operation, args)
        if op is Op.LOAD:
            heap.check(args[0], operation.type.size, operation.access, is_write=False)
            value = heap.read(args[0], operation.type)
            if heap.state(args[0].target).is_dead:
                raise Unsure
        elif op is Op.STORE:
            heap.check(args[0], operation.type.size, operation.access, is_write=True)
            heap.write(args[0], operation.type, args[1], node)
            value, self.changes = None, self.changes + 1
        elif op is Op.OPAQUE or op is Op.CAUGHT:
            value = self.opaque(node, operation, args)
        else:
            value = self._computed(node, operation, args)
        if operation.poison_flags and op not in LANEWISE and op is not Op.OFFSET:
            value = arithmetic.promised(value, operation.poison_flags, operation.type.bits)
        self.trace.steps.append(Step(node, args, value, heap.origin))
        if operation.ub_attributes:
            value = self._demand_of_result(operation, value)
        self.values[node] = value

    def _demand_of_operands(self, operation: Operation, args: list[Value]) -> None:
        claims = [
            each for each in operation.ub_attributes if isinstance(each, tuple) and each[0] == "operand"
        ]
        for _, at, claim in claims:
            args[at] = arithmetic.promised(
                args[at], frozenset({claim}), self.type_of(operation.operands[at]).bits
            )
        for _, at, claim in claims:
            self._demand(frozenset({claim}), args[at], "an operand")

    def _demand_of_result(self, operation: Operation, value: Value) -> Value:
        self._demand(operation.ub_attributes, value, "its result")
        if operation.op is Op.LOAD and any(
            (each[0] if isinstance(each, tuple) else each) not in _KNOWN_DEMANDS
            for each in operation.ub_attributes
        ):
            return UNKNOWN
        return value

    def _demand(self, ub_attributes: frozenset[Hashable], value: Value, what: str) -> None:
        if "noundef" in ub_attributes and holds(value, POISON, UNDEFINED):
            raise Undefined(f"{what} is poison or undefined, and it claims otherwise")
        size = claimed(ub_attributes, "dereferenceable")
        if size and type(value) is Pointer and (not value.target or not self.side):
            self.heap.check(value, size, PLAIN, is_write=False)
        elif type(value) is Pointer and value.target:
            self.heap.grant(value, claimed(ub_attributes, "dereferenceable_or_null"))

    def _computed(self, node: int | None, operation: Operation, args: Sequence[Value]) -> Value:
        op, kind = operation.op, operation.type
        if op in LANEWISE:
            source = self.type_of(operation.operands[0])
            if op in DIVISIONS:
                self._divide(op, source, args)
            is_trusted = not operation.traits or (
                node is not None and self.matching.is_trusted(self.side, node)
            )
            value = arithmetic.lanewise(operation, source, args, is_trusted)
            return value if self.has_poison or not holds(value, POISON) else UNKNOWN
        if op is Op.OFFSET:
            return self._offset(operation, args)
        if op is Op.CONSTANT:
            return operation.detail or arithmetic.zero(kind)
        if op is Op.ADDRESS:
            return self._address(self.own.names.get(operation.detail, operation.detail))
        if op is Op.PARAMETER:
            return self._parameter(node, operation)
        if op is Op.SELECT:
            return _selected(args, kind, self.type_of(operation.operands[0]))
        if op in (Op.POISON, Op.UNDEFINED):
            return POISON if op is Op.POISON else UNDEFINED
        if op in (Op.COPY, Op.FREEZE):
            return args[0] if op is Op.COPY or is_plain(args[0]) else UNKNOWN
        if op is Op.TO_INTEGER:
            source = self.type_of(operation.operands[0])
            is_sure = type(args[0]) is Pointer and (
                self.matching.has_same_locals or not self.is_local(args[0].target)
            )
            return arithmetic.address_of(args[0], source.bits) % (1 << kind.bits) if is_sure else UNKNOWN
        if op is Op.BITCAST:
            return arithmetic.recast(
                args[0], self.type_of(operation.operands[0]), kind, self.own.version.semantics.is_big_endian
            )
        if op in (Op.BUILD, Op.EXTRACT, Op.INSERT, Op.SHUFFLE):
            return self._composite(operation, args)
        assert node is not None
        self.changes += 1
        return self._on_memory(node, operation, args)

    def is_local(self, target: int) -> bool:
        declared = self.input.world.targets[target].declared
        return declared is not None and declared.storage is Storage.LOCAL

    def _divide(self, op: Op, kind: Type, args: Sequence[Value]) -> None:
        for left, right in zip(*(parts(each, kind) if kind.count else [each] for each in args), strict=False):
            is_extreme = right == (1 << kind.lane.bits) - 1 and op in (Op.SDIV, Op.SREM)
            if right in (POISON, 0) or (
                type(left) is int and type(right) is int and scalars.traps(op, kind.lane.bits, left, right)
            ):
                raise Undefined(
                    "it divides by zero" if right == 0 else "its division overflows, or is by poison"
                )
            if type(right) is not int or (is_extreme and type(left) is not int):
                raise Unsure

    def _offset(self, operation: Operation, args: Sequence[Value]) -> Value:
        base, poison_flags = args[0], operation.poison_flags
        if type(base) is not Pointer or any(type(each) is not int for each in args[1:]):
            return POISON if POISON in args else UNKNOWN
        declared, offset = self.input.world.targets[base.target].declared, base.offset
        for operand, bits, step in zip(operation.operands[1:], args[1:], operation.detail, strict=True):
            index = signed(bits, self.type_of(operand).bits)
            if (step.limit is not None and not 0 <= index < step.limit) or (
                index * step.stride < 0 and "nuw" in poison_flags
            ):
                return POISON
            if "inbounds" in poison_flags and index * step.stride:
                ends = offset, offset + index * step.stride
                if not base.target or (declared is not None and not _is_within(declared, ends)):
                    return POISON
                for end in ends if abs(ends[1]) < _FAR else ():
                    self.heap.grant(Pointer(base.target, end), 0)
            offset += index * step.stride
        return Pointer(base.target, offset) if abs(offset) < _FAR else UNKNOWN

    def _address(self, declared: Object) -> Value:
        given = self.input
        if declared.may_be_null:
            return UNKNOWN
        target = given.world.target(declared, declared, is_shared=declared.storage is not Storage.LOCAL)
        if declared.storage is Storage.ALIASED:
            first = given.choices.setdefault("aliased", target)
            return Pointer(first if given.decide(("alias", target), 2, 0.5) else target)
        if (
            declared.storage is Storage.GLOBAL
            and declared.size
            and not (declared.is_constant or declared.is_internal)
        ):
            given.shared += [target] * (target not in given.shared)
        return Pointer(target)

    def _parameter(self, node: int | None, operation: Operation) -> Value:
        key = "parameter", operation.detail
        if node is not None and not self.matching.is_trusted(self.side, node):
            return UNKNOWN
        self.heap.origin = key
        if "noalias" in operation.ub_attributes:
            # What dies with the call is as good as local, but for what it holds at first.
            declared = Object(
                str(key), Storage.RESTRICTED, is_internal="dead_on_return" in operation.ub_attributes
            )
            return self.input.choices.setdefault(
                key, Pointer(self.input.world.target(key, declared, is_shared=False))
            )
        return self.input.choose(
            key,
            operation.type,
            operation.poison_flags,
            not claimed(operation.ub_attributes, "dereferenceable"),
        )

    def _composite(self, operation: Operation, args: Sequence[Value]) -> Value:
        op, kind = operation.op, operation.type
        if op is Op.BUILD:
            return tuple(args) if len(args) == kind.count else UNKNOWN
        if op is Op.EXTRACT:
            return arithmetic.extracted(args[0], operation.detail)
        if op is Op.INSERT:
            return arithmetic.inserted(args[0], kind, args[1], operation.detail)
        lanes = [
            lane
            for each, operand in zip(args, operation.operands, strict=True)
            for lane in parts(each, self.type_of(operand))
        ]
        return tuple(lanes[index] if 0 <= index < len(lanes) else UNKNOWN for index in operation.detail)

    def _on_memory(self, node: int, operation: Operation, args: Sequence[Value]) -> Value:
        op, heap = operation.op, self.heap
        if op is Op.ASSUME:
            if self._tested(args[0]) != 1:
                raise Undefined("what it assumes is false")
        elif op is Op.ALLOCATE:
            if type(args[0]) is not int:
                raise Unsure
            declared = Object("", Storage.LOCAL, args[0] * operation.detail[0], is_internal=True)
            return Pointer(
                self.input.world.target(
                    (declared, self.side, len(self.trace.steps)), declared, is_shared=False
                )
            )
        elif op is Op.BEGIN or op is Op.END:
            if type(args[0]) is not Pointer:
                raise Unsure
            heap.renew(args[0].target, "begun", is_dead=op is Op.END)
        elif op is Op.MASKED_LOAD:
            return tuple(self._lanes(operation, args))
        elif op is Op.FILL or op is Op.TRANSFER:
            self._in_bulk(node, operation, args)
        else:
            raise Unsure
        return None

    def _lanes(self, load: Operation, args: Sequence[Value]) -> Iterator[Value]:
        kind = load.type
        for index, (is_on, other) in enumerate(zip(parts(args[1], kind), parts(args[2], kind), strict=True)):
            if type(is_on) is not int or type(args[0]) is not Pointer:
                raise Unsure
            place = Pointer(args[0].target, args[0].offset + kind.offset(index))
            if is_on:
                self.heap.check(place, kind.lane.size, load.access, is_write=False)
            yield self.heap.read(place, kind.lane) if is_on else other

    def _in_bulk(self, node: int, operation: Operation, args: Sequence[Value]) -> None:
        (to, source, count), heap = args, self.heap
        if type(count) is not int or count > LARGEST:
            raise Unsure
        if not count:
            return
        heap.check(to, count, operation.access, is_write=True)
        if operation.op is Op.FILL:
            for offset in range(to.offset, to.offset + count):
                heap.write(Pointer(to.target, offset), BYTE, source, node)
            return
        heap.check(source, count, operation.access, is_write=False)
        if not operation.detail and to.target == source.target and 0 < abs(to.offset - source.offset) < count:
            raise Undefined("it copies between places that overlap")
        heap.transfer(to, source, count, node)

    def _tested(self, value: Value) -> int:
        if type(value) is int:
            return value
        raise (
            Undefined(f"it depends on {value.value}")
            if self.has_poison and value in (POISON, UNDEFINED)
            else Unsure
        )

    def _way(self, node: int | None, count: int) -> int | None:
        """The successor, or None at an exit."""
        operation = Operation(Op.OPAQUE) if node is None else self.own.operations[node]
        op, args = operation.op, [self.value(each) for each in operation.operands]
        if node is not None and op is Op.OPAQUE and count:
            self.execute(node, operation)
        elif node is not None:
            if op is Op.RETURN and self.own.version.semantics.is_internal:
                _forget_unused(operation, args)
            self._demand_of_operands(operation, args)
            self.trace.steps.append(Step(node, args, None, None))
        if op is Op.BRANCH:
            return 1 - self._tested(args[0])
        if op is Op.SWITCH:
            return operation.detail.index(args[0]) + 1 if self._tested(args[0]) in operation.detail else 0
        if op is Op.UNREACHABLE:
            raise Undefined("it claims never to be reached")
        if count:
            return self.pick(node, args, count) if count > 1 else 0
        self.leave(node, args)
        return None


def _is_within(declared: Object, offsets: Sequence[int]) -> bool:
    """An object begins at its address, even where its size is not known. A parameter may lead into the middle of one."""
    has_start = declared.storage not in (Storage.RESTRICTED, Storage.ALIASED)
    return (not has_start or min(offsets) >= 0) and (declared.size is None or max(offsets) <= declared.size)


def _forget_unused(operation: Operation, args: list[Value]) -> None:
    """A compiler that sees both ends of a call writes poison for what the other end does not use."""
    for at, operand in enumerate(operation.operands):
        if not isinstance(operand, int) and operand.op in (Op.POISON, Op.UNDEFINED):
            args[at] = UNKNOWN


def _selected(args: Sequence[Value], kind: Type, test: Type) -> Value:
    if test.kind is Kind.VECTOR:
        return tuple(
            _selected(lane, kind.lane, test.lane)
            for lane in zip(*(parts(each, kind) for each in args), strict=False)
        )
    if type(args[0]) is Odd:
        return POISON if args[0] is POISON else UNKNOWN
    return args[1 if args[0] else 2]
