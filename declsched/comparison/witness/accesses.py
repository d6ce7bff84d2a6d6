"""Reads and writes, with all that makes them undefined, and the objects that they go to."""

from __future__ import annotations

from declsched.comparison.witness import attributes, floats, races
from declsched.comparison.witness.heap import Allocation, Home
from declsched.comparison.witness.inputs import NOT_KNOWN, InputObject
from declsched.comparison.witness.state import INVOCATION, Instance, StackFrame, Thread
from declsched.comparison.witness.values import (
    POISON,
    UNDEFINED,
    UNKNOWN,
    Pointer,
    Undefined,
    Unsure,
    Value,
    holds,
)
from declsched.ir import types
from declsched.ir.runtime import GlobalVariable
from declsched.ir.semantics import Object, Storage
from declsched.ir.types import Type

_WORD, _FLOAT = types.integer(32), types.floating(32)


def check(instance: Instance, pointer: Value, size: int, is_write: bool, is_atomic: bool = False) -> bool:
    """Raises unless the access is defined. Gives False for a read that races, whose value is undefined."""
    thread = instance.frame.thread
    execution, heap = thread.execution, thread.execution.heap
    if not size and type(pointer) is Pointer:  # it is not said where an access of no bytes may lie
        raise Unsure
    heap.check_bounds(pointer, size)
    allocation = heap.object(pointer.target)
    if allocation.is_dead and allocation.home is Home.STACK and not is_write:
        raise Unsure
    if allocation.is_dead or (is_write and allocation.is_constant):
        raise Undefined("its object is constant, or not alive")
    thread.changes += is_write
    if not allocation.is_constant and (pointer.target > 0 or allocation.size != size):
        execution.footprint.append((is_write, pointer.offset))
    if execution.earlier is None:
        attributes.check_access(instance, pointer, size, is_write)
        if not is_write:
            attributes.note_invariant(instance, pointer, size)
    return _check_races(instance, pointer, size, is_write, is_atomic)


def _check_races(instance: Instance, pointer: Pointer, size: int, is_write: bool, is_atomic: bool) -> bool:
    """Against the other invocations of a shader, or else against a thread that an acquire or a release implies."""
    execution = instance.frame.thread.execution
    if execution.setup.is_group:
        allocation = execution.heap.object(pointer.target)
        if execution.earlier is None and allocation.is_of_all_invocations and not allocation.is_constant:
            races.check_invocations(instance, pointer, size, is_write, is_atomic)
        return True
    is_shared = execution.linker.has_ordering and not is_atomic and execution.heap.is_open(pointer.target)
    if is_shared and races.races_with_another_thread(instance, pointer, size, is_write):
        execution.has_raced = True
        if is_write:
            raise Undefined("it writes memory that another thread may be using")
        return False
    return True


def _check_alignment(instance: Instance, pointer: Pointer) -> None:
    if pointer.offset % instance.operation.access.align:
        raise Undefined("its address is not aligned as it claims")
    rely_on_alignment(instance.frame, pointer, instance.operation.access.align)


def rely_on_alignment(frame: StackFrame, pointer: Pointer, align: int) -> None:
    """A compiler places the module's objects, so the earlier version may count on no more than they declare."""
    execution = frame.thread.execution
    if align == 1 or execution.earlier is not None or not pointer.target:
        return
    declared = execution.input.world.objects[pointer.target].declared if pointer.target > 0 else None
    heap, runtime = execution.heap, frame.routine.runtime
    known = heap.object(pointer.target).align if declared is None else runtime.alignment(declared)
    if known is not None and known < align:
        raise Unsure


def load(instance: Instance, pointer: Value, kind: Type, is_atomic: bool = False) -> Value:
    heap = instance.frame.thread.execution.heap
    is_ordered = check(instance, pointer, kind.size, False, is_atomic)
    _check_alignment(instance, pointer)
    value = heap.read(pointer, kind)
    instance.origin = heap.origin
    if is_ordered:
        return value
    # Only the bytes that race are undefined, and a widened load may not use them.
    racing = (
        races.races_with_another_thread(instance, pointer.moved(at), 1, False) for at in range(kind.size)
    )
    return UNDEFINED if all(racing) else UNKNOWN


def store(instance: Instance, pointer: Value, kind: Type, value: Value, is_atomic: bool = False) -> None:
    heap = instance.frame.thread.execution.heap
    check(instance, pointer, kind.size, True, is_atomic)
    _check_alignment(instance, pointer)
    if instance.frame.thread.execution.earlier is None and holds(value, POISON):
        raise Unsure  # LLVM copies memory as wide integers, and takes it that poison stays in its own bytes
    attributes.note_stored(value, heap.object(pointer.target).home)
    heap.write(pointer, kind, value, instance)


def local(frame: StackFrame, allocation: Allocation) -> Pointer:
    pointer = frame.thread.execution.heap.allocate(allocation)
    frame.stack.append(pointer.target)
    return pointer


def address(frame: StackFrame, declared: Object, space: str) -> Value:
    thread = frame.thread
    world = thread.execution.input.world
    if declared.storage is Storage.LOCAL:
        contents, align = world.initialized(declared.content), frame.routine.runtime.alignment(declared)
        return local(frame, Allocation(Home.STACK, contents, declared.size, declared.name, align=align))
    variable = frame.routine.runtime.variable(declared.name)
    if declared.may_be_null or not variable.is_modelled:
        return UNKNOWN
    copy = thread.index // variable.sharers if variable.sharers else 0
    is_private = variable.is_internal or variable.is_builtin or declared.content is not None
    if not is_private or declared.storage is Storage.ALIASED:
        return _of_input(thread, declared, variable, copy, space)
    variables = thread.execution.heap.variables
    if (declared.name, copy) not in variables:
        variables[declared.name, copy] = _private(frame, declared, variable, copy).target
    return Pointer(variables[declared.name, copy])


def _of_input(thread: Thread, declared: Object, variable: GlobalVariable, copy: int, space: str) -> Pointer:
    given = thread.execution.input
    wanted = InputObject((declared.name, copy), declared, is_open=not declared.is_constant)
    if variable.sharers:
        wanted.owner = copy
    if variable.is_output and thread.execution.setup.launch.is_entry_point:
        wanted.initial = given.world.initialized(variable.initializer)
    wanted.is_output = variable.is_output
    target = given.world.target(wanted)
    if declared.storage is Storage.ALIASED:
        first = given.choices.setdefault(("aliased", space, variable.layout), target)
        return Pointer(first if given.decide(("alias", target), 2, 0.5) else target)
    if wanted.is_open and declared.size and target not in given.open_targets:
        given.open_targets.append(target)
    return Pointer(target)


def _private(frame: StackFrame, declared: Object, variable: GlobalVariable, copy: int) -> Pointer:
    execution = frame.thread.execution
    given, heap = execution.input, execution.heap
    is_of_all = not variable.sharers
    if declared.content is not None:
        contents = given.world.initialized(declared.content)
    elif variable.is_builtin:
        contents = NOT_KNOWN
    elif execution.setup.has_free_variables:
        contents = heap.starting_with(given.contents((declared.name, copy)), is_of_all)
    else:
        contents = heap.starting_with(given.world.initialized(variable.initializer), is_of_all)
    allocation = Allocation(
        Home.MODULE, contents, declared.size, declared.name, declared.is_constant, is_of_all
    )
    allocation.align = frame.routine.runtime.alignment(declared)
    pointer = heap.allocate(allocation)
    if variable.is_builtin:
        invocation = execution.first._replace(number=execution.first.number + frame.thread.index)
        for index, number in enumerate(frame.routine.runtime.builtin(declared.name, invocation) or ()):
            kind, bits = (
                (_WORD, number) if isinstance(number, int) else (_FLOAT, floats.to_bits(number, _FLOAT))
            )
            heap.write(pointer.moved(index * kind.size), kind, bits, INVOCATION)
    return pointer
