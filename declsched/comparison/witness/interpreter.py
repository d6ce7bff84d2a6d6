"""Runs one invocation: its blocks, its calls and its exit.

On entry to a block its phis take their values together, then its body runs, and its terminator picks the successor. A
callee that the module defines gets a frame of its own, and any other goes to externals.py. A run hangs if it comes back
to a block with no change of state since the last visit. One that only uses up its steps is `Unsure`. The run is a
generator, which yields at each convergent operation. convergence.py resumes it with the result.
"""

from __future__ import annotations

from collections.abc import Generator, Hashable, Sequence

from declsched.comparison.witness import attributes, externals, labels
from declsched.comparison.witness.actions import PERFORMERS, discard_outputs
from declsched.comparison.witness.externals import Thrown
from declsched.comparison.witness.inputs import NOT_KNOWN, UNINITIALIZED
from declsched.comparison.witness.instructions import arguments_of, begin, finish, operand, result_of, tested
from declsched.comparison.witness.linker import EARLIER, BlockCode, Routine
from declsched.comparison.witness.state import Ending, Instance, Observation, StackFrame, Thread, View
from declsched.comparison.witness.values import UNKNOWN, Pointer, Undefined, Unsure, Value, is_plain
from declsched.ir.model import ENTRY, Role
from declsched.ir.runtime import Action, Does
from declsched.ir.semantics import Op, Operation, Trait
from declsched.ir.types import ANY, VOID

Running = Generator[Instance, Value, Value]
_DEEPEST_CALL = 24
_EVENTS_OF_A_SPIN = 8
_EFFECTS = Trait.HANGS | Trait.EXITS | Trait.FREES | Trait.ALLOCATES
_NO_TERMINATOR = Operation(Op.RETURN)


class Hung(Exception):
    """The run keeps coming back to one state. The argument is the ending."""


class Killed(Exception):
    """The invocation has ended, wherever in its calls it was."""


def run_thread(thread: Thread, routine: Routine) -> Running:
    execution = thread.execution
    kind: Hashable
    try:
        end = yield from _run_frame(_frame(thread, routine, None))
        kind, args = Op.RETURN, arguments_of(end)
        if end.node is not None and end.operation.op is Op.OPAQUE:  # a label
            if execution.matching.has_new_kinds:
                raise Unsure
            kind = execution.matching.sides[execution.side].kinds[end.node]
    except (Thrown, Killed) as exit:
        assert execution.last is not None
        end, kind, args = execution.last, type(exit).__name__, []
    demotion, thread.demotion = thread.demotion, None
    thread.observe(demotion or _exit(thread, end, kind, args))


def _exit(thread: Thread, end: Instance, kind: Hashable, args: Sequence[Value]) -> Observation:
    readable = dict.fromkeys(range(len(args)))
    view = View(thread.execution.heap.snapshot(), readable, sees_open=True, is_exit=True)
    return Observation(end, kind, args, view, may_stop=True)


def _frame(thread: Thread, routine: Routine, call: Instance | None) -> StackFrame:
    execution = thread.execution
    frame = StackFrame(
        thread, routine, call, is_compared=routine is execution.linker.compared[execution.side]
    )
    execution.frames.append(frame)
    execution.has_run_others |= not frame.is_compared
    frame.claims = routine.semantics.ub_attributes
    if call is not None:
        below, access = call.frame, call.operation.access
        frame.site = call.site
        frame.claims |= below.claims | call.operation.ub_attributes
        frame.accesses = (
            (*below.accesses, access) if attributes.has_aliasing_claims(access) else below.accesses
        )
        frame.is_caught = below.is_caught or bool(call.operation.traits & Trait.INVOKES)
    return frame


def _run_frame(frame: StackFrame) -> Running:
    """Gives the instance at which the function is left."""
    call, is_earlier = frame.call, frame.thread.execution.earlier is None
    claims = frame.routine.semantics.ub_attributes | (call.operation.ub_attributes if call else frozenset())
    if is_earlier and call is not None:
        for parameter in frame.routine.exclusive:  # its loan covers the accesses ahead of its first use too
            operand(frame, parameter)
    try:
        end = yield from _run_blocks(frame)
    except Thrown:
        if "nounwind" in claims:
            raise Undefined("it throws, and claims not to") from None
        _pop(frame, "dead_on_unwind")
        raise
    except Undefined:
        if "speculatable" in claims:
            raise Unsure from None  # the fault is the callee's, which promised to be defined anywhere
        raise
    if "noreturn" in claims:
        raise Undefined("it returns, and claims not to")
    for given in end.inputs if is_earlier else ():
        attributes.check_result(frame, given.value)
        if "nocreateundeforpoison" in claims and not is_plain(given.value):
            raise Unsure
    _pop(frame, "dead_on_return")
    return end


def _pop(frame: StackFrame, dying: str) -> None:
    """`dying` is the attribute of the parameters whose memory nothing may read from here on."""
    heap = frame.thread.execution.heap
    for target in frame.stack:
        heap.renew(target, UNINITIALIZED, None, is_dead=True)
    for loan in frame.thread.loans:
        is_dying = dying in loan.claims or "dead_on_return" in loan.claims
        if loan.frame is frame and is_dying and not heap.object(loan.target).is_dead:
            heap.renew(loan.target, NOT_KNOWN, frame.call)
    attributes.check_copies(frame)
    attributes.end_loans(frame)


def _run_blocks(frame: StackFrame) -> Running:
    thread, routine = frame.thread, frame.routine
    execution, opaque = thread.execution, Op.OPAQUE
    block, pred, visits = ENTRY, -1, dict[int, tuple[int, int]]()
    while True:
        code = routine.blocks[block]
        execution.steps_left -= len(code.body) + len(code.phis) + 1
        if execution.steps_left < 0:
            raise Unsure
        _enter(frame, block, pred)
        _check_progress(frame, block, visits)
        for node in code.body:
            instance = begin(frame, node)
            if instance.operation.op is opaque:
                yield from _run_opaque(instance)
            else:
                finish(instance, result_of(instance, arguments_of(instance)))
            if execution.invariants:
                attributes.check_invariants(execution)
        end = Instance(frame, None, _NO_TERMINATOR, ()) if code.end is None else begin(frame, code.end)
        way = yield from _way(end, code)
        if execution.invariants:
            attributes.check_invariants(execution)
        if way is None:
            return end
        block, pred = code.succs[way], block


def _check_progress(frame: StackFrame, block: int, visits: dict[int, tuple[int, int]]) -> None:
    """`visits` has the changes and the events so far, as they were when each block was first entered in this state."""
    thread = frame.thread
    changes, events = visits.get(block, (-1, 0))
    if changes != thread.changes:
        visits[block] = thread.changes, len(thread.events)
    elif events == len(thread.events):
        raise Hung(Ending.HUNG)
    elif len(thread.events) - events > _EVENTS_OF_A_SPIN:
        raise Unsure if "willreturn" in frame.claims else Hung(Ending.SPINS)


def _enter(frame: StackFrame, block: int, pred: int) -> None:
    thread, routine = frame.thread, frame.routine
    thread.path.append((routine, block))
    if thread.execution.setup.is_group:
        is_again = block in routine.loops_around.get(pred, ())
        frame.trips[block] = frame.trips.get(block, 0) + 1 if is_again else 0
    taken = []
    for phi, incoming in routine.blocks[block].phis.items():
        if pred not in incoming:
            raise Unsure
        source = operand(frame, incoming[pred])
        taken.append(Instance(frame, phi, routine.operations[phi], (), origin=source))
    for instance in taken:
        held = frame.values.get(instance.node or 0)
        value = instance.origin.value
        thread.changes += held is None or held.value != value or not is_plain(value)
        thread.instances.append(instance)
        finish(instance, value)


def _way(end: Instance, code: BlockCode) -> Running:
    """Gives the position of the successor, or None at an exit."""
    operation, count = end.operation, len(code.succs)
    op = operation.op
    if op is Op.OPAQUE:
        try:
            yield from _run_opaque(end)
        except Thrown:
            if not operation.traits & Trait.INVOKES:
                raise
            return 1
    elif op is Op.BRANCH:
        return 1 - tested(end, arguments_of(end)[0])
    elif op is Op.SWITCH:
        value = tested(end, arguments_of(end)[0])
        return operation.detail.index(value) + 1 if value in operation.detail else 0
    elif op is Op.UNREACHABLE:
        raise Undefined("it claims never to be reached")
    elif op is Op.RESUME:
        raise Thrown
    if not count:
        return None
    return 0 if count == 1 or operation.traits & Trait.INVOKES else _picked(end, count)


def _picked(end: Instance, count: int) -> int:
    """The successor of a label, or of a block that has no terminator."""
    thread = end.frame.thread
    execution = thread.execution
    key: Hashable
    if end.inputs:
        if not is_plain(end.value):
            raise Unsure
        end.origin = key = "way", end.value
    elif execution.matching.has_same_forks:
        thread.picks, thread.changes = thread.picks + 1, thread.changes + 1
        key = "way", thread.index, thread.picks
    else:
        raise Unsure
    return execution.input.decide(key, count, 1 / count)


def _run_opaque(instance: Instance) -> Running:
    assert instance.node is not None
    operation, action = instance.operation, instance.frame.routine.actions.get(instance.node)
    args = arguments_of(instance)
    if action is None:
        value = yield from _run_without_action(instance, args)
    elif action.does is Does.CALL:
        value = yield from _run_call(instance, action, args)
    elif action.does in (Does.KILL, Does.DEMOTE):
        _discard(instance, action)
        value = None
    else:
        value = (yield instance) if action.does not in PERFORMERS or operation.traits & Trait.WIDENS else None
        if value is None and action.does in PERFORMERS:
            value = PERFORMERS[action.does](instance, action, [args[at] for at in action.operands])
    finish(instance, value)


def _discard(instance: Instance, action: Action) -> None:
    """A demote looks like a kill. But a helper may go on, so the earlier version has to be defined beyond it."""
    thread = instance.frame.thread
    if action.does is Does.DEMOTE and thread.execution.setup.is_group:
        raise Unsure  # whether a helper takes part in a subgroup operation is up to the device
    discard_outputs(thread, instance)
    if action.does is Does.KILL or thread.execution.earlier is not None:
        raise Killed
    thread.demotion = thread.demotion or _exit(thread, instance, Killed.__name__, [])


def _run_without_action(instance: Instance, args: Sequence[Value]) -> Running:
    operation = instance.operation
    traits = operation.traits
    if operation.type is ANY:
        if traits & Trait.CONVERGENT:
            yield instance
        return labels.run(instance, args)
    may_be_undefined = traits & Trait.TRAPS and not traits & Trait.NOMINAL_UB
    is_terminator = instance.frame.routine.function.nodes[instance.node or 0].role is Role.TERMINATOR
    if operation.writes or traits & _EFFECTS or may_be_undefined or is_terminator:
        raise Unsure
    return UNKNOWN


def _run_call(instance: Instance, action: Action, operands: Sequence[Value]) -> Running:
    thread, runtime = instance.frame.thread, instance.frame.routine.runtime
    args = [operands[at] for at in action.operands]
    callee = action.name or _pointee(thread, operands[-1])
    if not isinstance(callee, str) or (action.name and runtime.is_external(callee)):
        if instance.operation.traits & Trait.CONVERGENT:
            yield instance
        return externals.call(instance, action, args, callee)
    routine, depth = routine_named(thread, callee), 0
    below: Instance | None = instance
    while below is not None:
        if below.frame.routine is routine and "norecurse" in routine.semantics.ub_attributes:
            raise Unsure
        depth, below = depth + 1, below.frame.call
    if depth > _DEEPEST_CALL:
        raise Unsure
    heap = thread.execution.heap
    is_fresh = thread.execution.earlier is None and instance.operation.traits & Trait.ALLOCATES
    older = set(heap.objects) if is_fresh else ()
    end = yield from _run_frame(_frame(thread, routine, instance))
    results = arguments_of(end)
    thread.execution.last = instance
    if instance.operation.type is VOID:
        return None
    if not results or end.inputs[0].operation.type is not instance.operation.type:
        raise Unsure
    if is_fresh:
        attributes.check_fresh(heap, results[0], older)
    instance.origin = end.inputs[0]
    return results[0]


def _pointee(thread: Thread, pointer: Value) -> Hashable:
    """The name of a function of the module, or a number for one that the input made up."""
    if type(pointer) is not Pointer or pointer.target <= 0 or pointer.offset:
        raise Unsure
    declared = thread.execution.input.world.objects[pointer.target].declared
    return pointer.target if declared is None else declared.name


def routine_named(thread: Thread, name: str) -> Routine:
    execution = thread.execution
    linker, own = execution.linker, execution.linker.compared[execution.side]
    if name in (own.runtime.name, linker.compared[EARLIER].runtime.name):
        return own
    routine = linker.routine(execution.side, name)
    if routine is not None and execution.callee_side != execution.side:
        earlier = linker.routine(EARLIER, name)
        if earlier is not None and earlier.semantics.signature == routine.semantics.signature:
            routine = earlier
    if routine is None:
        raise Unsure
    return routine
