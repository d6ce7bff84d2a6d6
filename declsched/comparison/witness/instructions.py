"""Interprets the operations of the model, but for control flow and OPAQUE ones.

Each execution of a node is an `Instance`, and takes four steps. `begin` looks up the operands, `arguments_of` applies
the attributes on them, `result_of` computes the value, and `finish` applies the flags and attributes of the result. A
broken poison flag gives POISON, and a broken attribute such as `noundef` raises `Undefined`.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import lru_cache

from declsched.analysis.points_to import claimed, signed
from declsched.comparison import scalars
from declsched.comparison.witness import accesses, attributes, images
from declsched.comparison.witness import values as arithmetic
from declsched.comparison.witness.heap import Allocation, Heap, Home
from declsched.comparison.witness.inputs import BYTE, UNINITIALIZED, Contents, InputObject
from declsched.comparison.witness.linker import claims_by_operand, operand_claims
from declsched.comparison.witness.state import Instance, StackFrame
from declsched.comparison.witness.values import (
    FAR,
    LANEWISE,
    LARGEST,
    POISON,
    UNDEFINED,
    UNKNOWN,
    Pointer,
    Undefined,
    Unsure,
    Value,
    claim_name,
    holds,
    is_plain,
    parts,
    promised,
)
from declsched.ir.runtime import Does
from declsched.ir.semantics import DIVISIONS, Claims, Op, Operand, Operation
from declsched.ir.types import ANY, Kind

_APPLY_THEIR_FLAGS = LANEWISE | {Op.OFFSET}
_ONLY_INTEGERS = frozenset({int})
# A load with any other claim may be of memory that never changes, or that no other trip of its loop writes.
_PLAIN_CLAIMS = frozenset(
    {"noundef", "dereferenceable", "dereferenceable_or_null", "operand", "aligned", "uniform index"}
)


def operand(frame: StackFrame, wanted: Operand) -> Instance:
    if isinstance(wanted, int):
        if wanted not in frame.values:
            raise Unsure  # the function is not in SSA form
        return frame.values[wanted]
    if known := frame.constants.get(id(wanted)):
        return known
    instance = Instance(frame, None, wanted, [operand(frame, part) for part in wanted.operands])
    args = arguments_of(instance)
    finish(instance, _nested(instance, args) if wanted.op is Op.OPAQUE else result_of(instance, args))
    if all(id(part) in frame.constants for part in wanted.operands):
        frame.constants[id(wanted)] = instance
    return instance


def _nested(instance: Instance, args: Sequence[Value]) -> Value:
    """An OPAQUE operand is a constant that is not known, or else finishes what the node of its first operand began."""
    operation, node = instance.operation, instance.inputs[0].node if instance.inputs else None
    action = None if node is None else instance.frame.routine.runtime.action(node, operation)
    is_texel = action is not None and action.does is Does.TEXEL_POINTER
    return images.texel_pointer(instance, action, args) if action and is_texel else UNKNOWN


def begin(frame: StackFrame, node: int) -> Instance:
    operation, thread = frame.routine.operations[node], frame.thread
    if thread.execution.earlier is None and node in frame.routine.unenforced:
        raise Unsure
    values, inputs = frame.values, []
    for wanted in operation.operands:
        inputs.append(values[wanted] if type(wanted) is int and wanted in values else operand(frame, wanted))
    instance = Instance(frame, node, operation, inputs)
    thread.instances.append(instance)
    thread.execution.last = instance
    return instance


def arguments_of(instance: Instance) -> list[Value]:
    """The values of its operands, with what it claims of them."""
    args = []
    for given in instance.inputs:
        args.append(given.value)
    if _is_relaxed(instance):
        args = [arithmetic.relaxed(given.value, given.operation.type) for given in instance.inputs]
    if instance.operation.ub_attributes:
        for position, claims in claims_by_operand(instance.operation.ub_attributes).items():
            if position < len(args):
                args[position] = promised(args[position], claims, instance.inputs[position].operation.type)
                _check_attributes(instance.frame, claims, args[position], "an operand")
    return args


def _is_relaxed(instance: Instance) -> bool:
    """The later version may have made use of that leave. Its own run is exact, as a device may be."""
    return instance.node in instance.frame.routine.relaxed and instance.frame.thread.execution.earlier is None


def finish(instance: Instance, value: Value) -> None:
    """Gives it its result, with what it claims of that."""
    operation, frame = instance.operation, instance.frame
    if instance.node in frame.routine.nominal and frame.thread.execution.earlier is None:
        _check_defined(instance, value)
    if operation.poison_flags and operation.op not in _APPLY_THEIR_FLAGS and operation.type is not ANY:
        value = promised(value, operation.poison_flags, operation.type) if value is not None else None
        if type(value) is Pointer:
            accesses.rely_on_alignment(frame, value, _alignment(operation.poison_flags))
    if frame.routine.has_loose_floats and operation.type.lane.kind is Kind.FLOAT:
        value = arithmetic.loosened(value, operation.type)
    if value is not None and _is_relaxed(instance):
        value = arithmetic.relaxed(value, operation.type)
    instance.value = value
    if operation.ub_attributes:
        if operation.op is Op.LOAD and not _PLAIN_CLAIMS.issuperset(map(claim_name, operation.ub_attributes)):
            instance.value = UNKNOWN
        _check_attributes(frame, operation.ub_attributes, value, "its result")
    if instance.node is not None:
        frame.values[instance.node] = instance


def _check_defined(instance: Instance, value: Value) -> None:
    """Of what is undefined only by the letter. The later version may rely on that, even if nothing uses the result."""
    if holds(value, POISON, UNKNOWN):
        raise Unsure
    if "in bounds" in instance.operation.ub_attributes:
        _heap(instance).check_bounds(value, 1)


def _check_attributes(frame: StackFrame, claims: Claims, value: Value, what: str) -> None:
    execution = frame.thread.execution
    if "noundef" in claims and not is_plain(value):
        if holds(value, POISON, UNDEFINED):
            raise Undefined(f"{what} is poison or undefined, and it claims otherwise")
        if execution.earlier is None:
            raise Unsure
    if type(value) is not Pointer:
        return
    accesses.rely_on_alignment(frame, value, _alignment(claims))
    size = _dereferenceable_bytes(claims, is_null=not value.target)
    # The later version may know of more bytes than the earlier one touches.
    if size and (execution.earlier is None or not value.target):
        execution.heap.check_bounds(value, size)
        allocation = execution.heap.object(value.target)
        if allocation.is_dead or (allocation.is_constant and "writable" in claims):
            raise Unsure
        if value.target > 0:
            execution.dereferenceable.add(value.target)


@lru_cache(maxsize=4096)
def _alignment(claims: Claims) -> int:
    """The greatest, since a call and its callee may each claim one."""
    return max((claim[1] for claim in claims if isinstance(claim, tuple) and claim[0] == "align"), default=1)


@lru_cache(maxsize=4096)
def _dereferenceable_bytes(claims: Claims, is_null: bool) -> int:
    size: int = claimed(claims, "dereferenceable")
    return size if is_null else max(size, claimed(claims, "dereferenceable_or_null"))


def result_of(instance: Instance, args: Sequence[Value]) -> Value:
    return _SEMANTICS.get(instance.operation.op, _unknown_operation)(instance, args)


def _unknown_operation(instance: Instance, args: Sequence[Value]) -> Value:
    raise Unsure


def _on_integers(instance: Instance, args: Sequence[Value]) -> Value:
    """Most of a run is arithmetic on two plain integers that cannot trap, so that takes a short way."""
    left, right = args
    bits = instance.inputs[0].operation.type.bits
    if type(left) is int and type(right) is int and bits:
        result = scalars.binary(instance.operation.op, bits, left, right, instance.operation.poison_flags)
        if result is not None:
            return result
    return _lanewise(instance, args)


def _lanewise(instance: Instance, args: Sequence[Value]) -> Value:
    operation = instance.operation
    if operation.op in DIVISIONS and instance.inputs[1].node is not None:
        instance.frame.thread.execution.footprint.append(operation.op)
    are_pointers = type(args[0]) is Pointer and type(args[-1]) is Pointer
    if are_pointers and (
        _may_coincide(_heap(instance), *args) or attributes.hides_address(args[0], args[-1])
    ):
        return UNKNOWN
    value = arithmetic.lanewise(operation, instance.inputs[0].operation.type, args)
    return UNKNOWN if not instance.frame.routine.semantics.has_poison and holds(value, POISON) else value


def _heap(instance: Instance) -> Heap:
    return instance.frame.thread.execution.heap


def _may_coincide(heap: Heap, *pointers: Pointer) -> bool:
    """Two constants may be merged, and an object may take the place of one that is dead, or lie just beyond it."""
    targets = {pointer.target for pointer in pointers}
    if len(targets) < 2 or 0 in targets:
        return False
    objects = [heap.object(pointer.target) for pointer in pointers]
    return all(found.is_constant for found in objects) or any(
        found.is_dead or (found.size is not None and not 0 <= pointer.offset < found.size)
        for found, pointer in zip(objects, pointers, strict=True)
    )


def tested(instance: Instance, value: Value) -> int:
    if type(value) is int:
        return value
    if instance.frame.routine.semantics.has_poison and value in (POISON, UNDEFINED):
        raise Undefined(f"it depends on {value.value}")
    raise Unsure


def _parameter(instance: Instance, args: Sequence[Value]) -> Value:
    operation, frame = instance.operation, instance.frame
    claims, call = frame.routine.claims_of(operation), frame.call
    if call is None:
        value = _chosen_parameter(instance, claims)
    elif isinstance(operation.detail, int) and operation.detail < len(call.inputs):
        instance.origin = call.inputs[operation.detail]
        if instance.origin.operation.type is not operation.type:
            raise Unsure
        claims |= operand_claims(call.operation, operation.detail)
        value = promised(instance.origin.value, claims, operation.type)
        if _is_copied(operation):
            value = _copied(instance, value)
    else:
        raise Unsure
    return attributes.lent(frame, value, claims) if frame.thread.execution.earlier is None else value


def _is_copied(parameter: Operation) -> bool:
    """Whether the function has the memory to itself, and nothing sees it afterwards, as with `byval`."""
    claims = parameter.ub_attributes
    return {"noalias", "dead_on_return"} <= claims and bool(claimed(claims, "dereferenceable"))


def _slot_of_a_copy(parameter: Instance, contents: Contents, size: int) -> Pointer:
    """Its alignment is the target's choice, unless the parameter states one."""
    align = claimed(parameter.operation.poison_flags, "align") or None
    return accesses.local(parameter.frame, Allocation(Home.STACK, contents, size, align=align))


def _copied(instance: Instance, source: Value) -> Pointer:
    size, heap = claimed(instance.operation.ub_attributes, "dereferenceable"), _heap(instance)
    if size > LARGEST:
        raise Unsure
    accesses.check(instance, source, size, is_write=False)
    copy = _slot_of_a_copy(instance, UNINITIALIZED, size)
    heap.transfer(copy, heap.object(source.target), source.offset, size, instance)
    return copy


def _chosen_parameter(instance: Instance, claims: Claims) -> Value:
    operation, thread = instance.operation, instance.frame.thread
    given = thread.execution.input
    size = claimed(claims, "dereferenceable")
    owner = 0 if thread.execution.setup.launch.has_uniform_parameters else thread.index
    key = instance.origin = "parameter", operation.detail, owner
    if key in given.choices:
        return given.choices[key]
    if _is_copied(operation):
        return _slot_of_a_copy(instance, given.contents(key), size)
    if "noalias" not in claims and "dead_on_return" not in map(claim_name, claims):
        return given.choose(key, operation.type, operation.poison_flags, may_be_null=not size)
    own = InputObject(key, is_open=False, is_seen="dead_on_return" not in map(claim_name, claims))
    return given.choices.setdefault(key, Pointer(given.world.target(own)))


def _offset(instance: Instance, args: Sequence[Value]) -> Value:
    (base, *indices), flags = args, instance.operation.poison_flags
    if type(base) is not Pointer or not _ONLY_INTEGERS.issuperset(map(type, indices)):
        return POISON if POISON in args else UNKNOWN
    pointer: Pointer = base
    width = instance.operation.type.bits
    far = min(FAR, arithmetic.spacing(width) // 2) if width else FAR  # from there on lies another object
    for given, bits, step in zip(instance.inputs[1:], indices, instance.operation.detail, strict=True):
        index = signed(bits, given.operation.type.bits)
        distance = index * step.stride
        if step.limit is not None and not 0 <= index < step.limit:
            return POISON
        if abs(pointer.offset + distance) >= far:
            return UNKNOWN
        if distance < 0 and "nuw" in flags:
            return POISON if pointer.target else UNKNOWN  # from null, even so large a step need not wrap
        if distance:
            if "inbounds" in flags and not _stays_in_bounds(_heap(instance), pointer, distance):
                return POISON
            pointer = pointer.moved(distance)
    return UNKNOWN if flags and not pointer.target and pointer.offset else pointer


def _stays_in_bounds(heap: Heap, pointer: Pointer, distance: int) -> bool:
    if not pointer.target:
        return False
    low = pointer.offset if distance > 0 else pointer.offset + distance
    high, size = low + abs(distance), heap.size_of(pointer.target)
    heap.grant(pointer.target, low, high)
    return (low >= 0 or not heap.has_start(pointer.target)) and (size is None or high <= size)


def _to_integer(instance: Instance, args: Sequence[Value]) -> Value:
    (pointer,), bits = args, instance.operation.type.bits
    width = instance.inputs[0].operation.type.bits
    if type(pointer) is not Pointer:
        return POISON if pointer is POISON else UNKNOWN
    if pointer.target < 0 or (pointer.target and _heap(instance).object(pointer.target).is_constant):
        return pointer if bits == width else UNKNOWN
    if pointer.target * arithmetic.spacing(width) >> width:
        return UNKNOWN  # there is no room for so many objects
    return arithmetic.address_of(pointer, width) % (1 << bits)


def _bitcast(instance: Instance, args: Sequence[Value]) -> Value:
    source, is_big_endian = instance.inputs[0].operation.type, instance.frame.routine.semantics.is_big_endian
    return arithmetic.recast(args[0], source, instance.operation.type, is_big_endian)


def _shuffle(instance: Instance, args: Sequence[Value]) -> Value:
    lanes: list[Value] = []
    for arg, given in zip(args, instance.inputs, strict=True):
        lanes += parts(arg, given.operation.type)
    return tuple(lanes[index] if 0 <= index < len(lanes) else UNKNOWN for index in instance.operation.detail)


def _masked_load(instance: Instance, args: Sequence[Value]) -> Value:
    (pointer, mask, others), kind = args, instance.operation.type
    lanes = list(parts(others, kind))
    for index, is_on in enumerate(parts(mask, kind)):
        if type(is_on) is not int or type(pointer) is not Pointer:
            raise Unsure
        if is_on:
            lanes[index] = accesses.load(instance, pointer.moved(kind.offset(index)), kind.lane)
    return tuple(lanes)


def _in_bulk(instance: Instance, args: Sequence[Value]) -> None:
    (to, source, count), operation, heap = args, instance.operation, _heap(instance)
    if type(count) is not int or count > LARGEST:
        raise Unsure
    if not count:
        return
    instance.frame.thread.execution.steps_left -= count // 8
    accesses.check(instance, to, count, is_write=True)
    if operation.op is Op.FILL:
        for offset in range(count):
            heap.write(to.moved(offset), BYTE, source, instance)
        return
    if not accesses.check(instance, source, count, is_write=False):
        raise Unsure
    if not operation.detail and to.target == source.target and 0 < abs(to.offset - source.offset) < count:
        raise Undefined("it copies between places that overlap")
    heap.transfer(to, heap.object(source.target), source.offset, count, instance)


def _address(instance: Instance, args: Sequence[Value]) -> Value:
    width = instance.operation.type.bits
    if width and instance.operation.detail.align > arithmetic.spacing(width):
        raise Unsure  # its address in a run would lack that alignment
    pointer = accesses.address(instance.frame, instance.operation.detail, instance.operation.type.space)
    if instance.node in instance.frame.routine.begun:
        _heap(instance).renew(pointer.target, UNINITIALIZED, None, is_dead=True)
    return pointer


def _allocate(instance: Instance, args: Sequence[Value]) -> Value:
    (count,), (size, align) = args, instance.operation.detail
    if type(count) is not int or count * size >= FAR:
        raise Unsure
    instance.frame.thread.changes += 1
    return accesses.local(instance.frame, Allocation(Home.STACK, UNINITIALIZED, count * size, align=align))


def _lifetime(instance: Instance, args: Sequence[Value]) -> None:
    if type(args[0]) is not Pointer or args[0].target >= 0:
        raise Unsure
    instance.frame.thread.changes += 1
    _heap(instance).renew(args[0].target, UNINITIALIZED, instance, is_dead=instance.operation.op is Op.END)


def _assume(instance: Instance, args: Sequence[Value]) -> None:
    if not tested(instance, args[0]):
        raise Undefined("what it assumes is false")


def _caught(instance: Instance, args: Sequence[Value]) -> Value:
    """Each version numbers the types that it catches in its own way, so only the exception itself is known."""
    thread, kind = instance.frame.thread, instance.operation.type
    exception = Pointer(thread.execution.input.world.target(InputObject(("exception", thread.index))))
    return arithmetic.inserted(UNKNOWN, kind, exception, [0]) if kind.count else UNKNOWN


_SEMANTICS: dict[str, Callable[[Instance, Sequence[Value]], Value]] = {
    **dict.fromkeys(LANEWISE, _lanewise),
    **dict.fromkeys(scalars.ARITHMETIC - scalars.CASTS - DIVISIONS, _on_integers),
    Op.CONSTANT: lambda it, args: it.operation.detail or arithmetic.zero(it.operation.type),
    Op.UNDEFINED: lambda it, args: UNDEFINED,
    Op.POISON: lambda it, args: POISON,
    Op.ADDRESS: _address,
    Op.PARAMETER: _parameter,
    Op.COPY: lambda it, args: args[0],
    Op.FREEZE: lambda it, args: args[0] if is_plain(args[0]) else UNKNOWN,
    Op.SELECT: lambda it, args: arithmetic.selected(args, it.operation.type, it.inputs[0].operation.type),
    Op.BITCAST: _bitcast,
    Op.TO_INTEGER: _to_integer,
    Op.BUILD: lambda it, args: tuple(args) if len(args) == it.operation.type.count else UNKNOWN,
    Op.EXTRACT: lambda it, args: arithmetic.extracted(args[0], it.operation.detail),
    Op.INSERT: lambda it, args: arithmetic.inserted(args[0], it.operation.type, args[1], it.operation.detail),
    Op.SHUFFLE: _shuffle,
    Op.OFFSET: _offset,
    Op.LOAD: lambda it, args: accesses.load(it, args[0], it.operation.type),
    Op.STORE: lambda it, args: accesses.store(it, args[0], it.operation.type, args[1]),
    Op.MASKED_LOAD: _masked_load,
    Op.FILL: _in_bulk,
    Op.TRANSFER: _in_bulk,
    Op.ALLOCATE: _allocate,
    Op.BEGIN: _lifetime,
    Op.END: _lifetime,
    Op.ASSUME: _assume,
    Op.CAUGHT: _caught,
}
