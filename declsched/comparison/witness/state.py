"""The state of a run, and what it leaves behind.

An `Execution` is one version on one input. It has a `Thread` for each invocation, and that has a `StackFrame` for each
call. Each executed operation leaves an `Instance` that points to those of its operands, so a run is also its own
dynamic dependence graph. What can be seen from outside is a thread's list of `Observation`s, which difference.py
compares.
"""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any, NamedTuple

from declsched.comparison.witness.heap import Heap
from declsched.comparison.witness.inputs import Input
from declsched.comparison.witness.linker import Linker, Routine
from declsched.comparison.witness.matching import Matching
from declsched.comparison.witness.values import Pointer, Value
from declsched.ir.runtime import Invocation, Launch
from declsched.ir.semantics import NO_CLAIMS, Access, Claims, ModRef, Operation

INVOCATION = ("invocation",)  # the key of the choice that says which invocation of a dispatch runs
PRINTED = "print"  # the kind of an event whose argument is a line of text, or the start of one


class Ending(Enum):
    LEFT = auto()  # each invocation's last event is its exit
    UNDEFINED = auto()
    HUNG = auto()  # it is sure never to end
    SPINS = auto()  # it is sure to make the same volatile reads for ever
    UNSURE = auto()


class RunSetup(NamedTuple):
    """How the runs of one search begin."""

    entry: str  # the function that is called
    launch: Launch
    is_group: bool  # several invocations run, and not one
    has_free_variables: bool  # the input chooses what internal variables hold. If not, their initializers do
    is_whole_dispatch: bool = False  # it has one workgroup, and all of that runs
    has_other_threads: bool = True  # which use memory wherever the earlier version's orderings let them
    failing: frozenset[int] = frozenset()  # the earlier version's allocations that give null, by their order


@dataclass(slots=True, eq=False)
class Instance:
    """One execution of an operation. Constants have instances too, but no node."""

    frame: StackFrame
    node: int | None
    operation: Operation
    inputs: Sequence[Instance]
    value: Value = None
    # Where the value comes from, if not from the inputs: the key of a choice, the write that a read saw, or the
    # instance that a phi, a parameter or a call passes on.
    origin: Any = None
    peers: Sequence[Instance] = ()  # of a convergent operation: all that ran together

    @property
    def site(self) -> int | None:
        """The node of the function being compared that this is, or that this runs under."""
        return self.node if self.frame.is_compared else self.frame.site


@dataclass(slots=True, eq=False)
class StackFrame:
    thread: Thread
    routine: Routine
    call: Instance | None  # None for the function that the run begins with
    is_compared: bool
    site: int | None = None
    values: dict[int, Instance] = field(default_factory=dict)
    constants: dict[int, Instance] = field(default_factory=dict)  # by the id of the operation
    stack: list[int] = field(default_factory=list)  # its local objects
    trips: dict[int, int] = field(default_factory=dict)  # round each loop, by its header
    # The attributes of this function and of those below it on the stack, and the alias scopes of their calls.
    claims: Claims = NO_CLAIMS
    accesses: tuple[Access, ...] = ()
    is_caught: bool = False  # an invoke below it on the stack would catch an exception
    to_return: Value = None  # in the earlier version, the parameter that is `returned`


class View(NamedTuple):
    """The memory that something outside can see."""

    heap: Heap
    # The pointers that it reads through, by position, with any limit in bytes.
    arguments: dict[int, int | None]
    sees_open: bool = False  # all that is open, and all that pointers in visible memory lead to
    hidden: frozenset[int] = frozenset()  # but not these
    escaped: tuple[
        tuple[int, int], ...
    ] = ()  # pointers that it was given earlier: the event and the position
    is_exit: bool = False  # it is the caller, and so sees more


@dataclass(slots=True, eq=False)
class Observation:
    """What is seen from outside of a call, a volatile access or an exit."""

    instance: Instance
    kind: Hashable
    args: Sequence[Value]
    view: View | None = None
    may_stop: bool = False  # the run may end here, so what follows need not be defined
    may_trap: bool = False
    position: int = 0  # the number of events before it
    unaddressed: frozenset[int] = frozenset()  # pointers, by position, whose address it cannot tell
    hidden_writes: int = 0  # the number of writes to hidden state before it, if it reads that
    outcome: Any = None  # of an external call
    touches: ModRef = ModRef.ALL  # it may change places with an event that touches other memory


@dataclass(slots=True, eq=False)
class Thread:
    """One invocation."""

    execution: Execution
    index: int
    instances: list[Instance] = field(default_factory=list)
    path: list[tuple[Routine, int]] = field(default_factory=list)
    events: list[Observation] = field(default_factory=list)  # these have to happen in their order
    # Calls and labels without effects, by their kind. They may come and go, unless they trap or hang.
    queries: dict[Hashable, list[Observation]] = field(default_factory=dict)
    escaped: list[tuple[int, int]] = field(default_factory=list)
    loans: list[Any] = field(default_factory=list)  # those of the calls in progress; see attributes.py
    synchronizations: list[Instance] = field(default_factory=list)  # its barriers, acquires and releases
    fenced: set[str] = field(default_factory=set)  # the spaces that it has fenced since its last barrier
    hidden_writes: int = 0
    picks: int = 0  # of successors, by branches that have no operand
    changes: int = 0  # while this stays the same, so does all that the run depends on
    demotion: Observation | None = None  # the exit of a helper, which goes on only to show that it is defined

    def observe(self, observation: Observation) -> None:
        if self.demotion is not None:
            return
        observation.position = len(self.events)
        self.events.append(observation)
        self.changes += observation.view is not None or observation.outcome is not None

    def note_query(self, observation: Observation) -> None:
        observation.position = len(self.events)
        self.queries.setdefault(observation.kind, []).append(observation)

    def escaped_pointer(self, handle: tuple[int, int]) -> Pointer | None:
        """Both versions make the same calls, so this finds each one's own copy of a local that was passed."""
        event, position = handle
        args = self.events[event].args if event < len(self.events) else ()
        return args[position] if position < len(args) and type(args[position]) is Pointer else None


@dataclass(slots=True, eq=False)
class Execution:
    """One version on one input."""

    linker: Linker
    matching: Matching
    setup: RunSetup
    input: Input
    heap: Heap
    side: int
    callee_side: int  # whose other functions it runs
    earlier: Execution | None  # in a run of the later version
    steps_left: int
    first: Invocation
    threads: list[Thread] = field(default_factory=list)
    frames: list[StackFrame] = field(default_factory=list)  # of all its calls
    ending: Ending = Ending.UNSURE
    cause: str = ""
    last: Instance | None = None  # at which it ended
    allocations: int = 0  # how many it has asked for
    has_raced: bool = False  # with a thread that is not being run
    has_run_others: bool = False  # functions but the one being compared
    # For each byte, as an object and an offset: the aliasing claims of its accesses, who has accessed it since the
    # last barrier for its space, and between which acquires and releases.
    claims: dict[tuple[int, int], frozenset[tuple[bool, Access]]] = field(default_factory=dict)
    accessors: dict[str, dict[tuple[int, int], set[tuple[bool, int | None]]]] = field(default_factory=dict)
    phases: dict[tuple[int, int], set[tuple[bool, int]]] = field(default_factory=dict)
    checked: set[Hashable] = field(default_factory=set)  # the accesses that are among those claims
    # What could go wrong on another input, in order: divisions, and accesses that could meet others.
    footprint: list[Hashable] = field(default_factory=list)
    # For each object, the offsets of the bytes that are claimed never to change.
    invariants: dict[int, set[int]] = field(default_factory=dict)
    dereferenceable: set[int] = field(default_factory=set)  # objects that are claimed never to be freed

    def discard(self) -> None:
        """Breaks its reference cycles, since freeing a run at once costs far less than leaving it to the collector."""
        for frame in self.frames:
            del frame.thread, frame.call, frame.values, frame.constants
        del self.threads, self.frames
