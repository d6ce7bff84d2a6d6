"""What it takes to run a function for real, beyond its semantics: its callees, its variables, its OPAQUE operations.

A proof needs only to know what an OPAQUE operation may do. A witness has to know what it does. The search for one
asks a `Runtime`, as late as it can, and gives up on a run that reaches an effect for which there is no `Action`.
"""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from enum import Enum, auto
from typing import NamedTuple

from declsched.ir.semantics import Object, Operation, Version

QUAD = 4  # the neighbours that a derivative takes its operands from
RESULT = -1  # among the positions of operands


class Does(Enum):
    """A comment gives the operands, then what else the `Action` says."""

    NOTHING = auto()
    COMPUTE = auto()  # any; `name` is a function of comparison/witness/known.py
    CALL = auto()  # the arguments; `name` is the callee, or "" if the operation's last operand points to it

    LOAD = auto()  # pointer
    STORE = auto()  # pointer, value
    UPDATE = auto()  # pointer, value (or else 1); `name` is an `Op`, or "exchange". It gives the old value
    COMPARE_EXCHANGE = auto()  # pointer, expected, new. It gives the old value, or that and whether it stored
    FENCE = auto()
    ALLOCATE = auto()  # the factors of the size; `name` is "zeroed" or ""
    FREE = auto()  # pointer
    STRING = auto()  # as in C; `name` is "strlen", "strcmp" or "memcmp"
    PRINT = auto()  # as in C; `name` is "printf", "puts" or "putchar"

    INDEX = auto()  # none. It gives the index of the invocation in its workgroup
    BARRIER = auto()  # `name` is "workgroup" or "subgroup"
    SUBGROUP = auto()  # the value, then any lane; `name` is as in comparison/witness/convergence.py
    DERIVATIVE = auto()  # the value; `name` is "x" or "y"
    KILL = auto()  # the invocation ends, and its outputs are discarded
    DEMOTE = auto()  # likewise, but it goes on as a helper for its neighbours
    EMIT = auto()  # `name` is "vertex", which puts out its outputs at most `numbers` times, or "primitive"
    ARRAY_LENGTH = auto()  # pointer; `numbers` are the offset and the stride of the array at its end

    # The operands are the image, the coordinate and any that have to be zero. A write has the texel last.
    # `numbers` are how many coordinates count, and how many components a texel has. `name` is "narrow" if those
    # have fewer bits than the values that are read and written.
    IMAGE_READ = auto()
    IMAGE_WRITE = auto()
    TEXEL_POINTER = auto()
    IMAGE_SAMPLE = auto()
    IMAGE_SIZE = auto()


class Action(NamedTuple):
    does: Does
    operands: tuple[int, ...] = ()  # positions among those of the operation
    name: str = ""
    numbers: tuple[int, ...] = ()
    is_always_defined: bool = False  # wherever the run goes on, even if the result is not known
    is_volatile: bool = False
    is_atomic: bool = False
    is_weak: bool = False  # a COMPARE_EXCHANGE that may fail though the values are equal
    acquires: bool = False
    releases: bool = False
    spaces: frozenset[str] | None = None  # those whose accesses a barrier or a fence orders; None for all


class GlobalVariable(NamedTuple):
    """A global object."""

    is_internal: bool = False  # nothing outside the module sees it
    is_output: bool = False  # of a shader
    is_builtin: bool = False  # `Runtime.builtin` gives its value
    initializer: Operation | None = None  # of an internal one or an output
    sharers: int = 0  # how many neighbouring invocations have one copy between them; 0 for all
    layout: Hashable = None  # two that are ALIASED are laid over each other only if they agree in it
    is_modelled: bool = True  # a run can tell what it holds and who sees it, and so may access it


class Launch(NamedTuple):
    """How the invocations of a function are started."""

    size: int | None = None  # of a workgroup. None if any will do, and 0 if nothing is known of the others
    is_entry_point: bool = False  # the module's variables begin and end with it
    has_uniform_parameters: bool = False
    emits_vertices: bool = False  # nothing else sees its outputs


class Invocation(NamedTuple):
    number: int  # among all of the dispatch
    subgroup_size: int
    workgroups: int = 1  # in the dispatch


class Runtime:
    """Of one function. Functions and variables go by the `name` of their `Object`.

    This class serves an IR that has nothing but labels. They are the OPAQUE operations of type ANY.
    """

    name = ""

    def action(self, node: int, operation: Operation) -> Action | None:
        return None

    def has_unknown_claims(self, node: int, operation: Operation) -> bool:
        """Whether a compiler may rely on something here that a run does not enforce."""
        return False

    def uniform_values(self, node: int, operation: Operation) -> Sequence[int]:
        """The positions of the operands, and RESULT, that have to be the same in all invocations."""
        return ()

    def is_exclusive(self, parameter: int) -> bool:
        """Whether the pointer at that position is `noalias`, though a proof does not rely on it."""
        return False

    def is_relaxed(self, node: int) -> bool:
        """Whether a compiler may keep only 16 bits of each 32-bit number among its operands and its result."""
        return False

    def has_loose_floats(self) -> bool:
        """Whether a compiler may round each float of the function otherwise, or change the sign of a zero."""
        return False

    def definition(self, name: str) -> Version | None:
        """A function of the module, if its body is at hand."""
        return None

    def is_external(self, name: str) -> bool:
        """Whether a function has no body, and no compiler knows more of it than its attributes say."""
        return False

    def callers(self) -> Sequence[str] | None:
        """The functions that call this one. None if code outside the module may call it too."""
        return None

    def launch(self) -> Launch:
        return Launch()

    def variable(self, name: str) -> GlobalVariable:
        return GlobalVariable()

    def alignment(self, declared: Object) -> int | None:
        """Of an object that the compiler places. None if it may be as aligned as any access claims."""
        return None

    def readers(self, name: str) -> Sequence[str]:
        """The functions that may read an internal variable, as far as they are known."""
        return ()

    def builtin(self, name: str, invocation: Invocation) -> Sequence[int | float] | None:
        """The 32-bit components of a built-in variable, if they are known."""
        return None
