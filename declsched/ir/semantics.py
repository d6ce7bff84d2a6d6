"""What a function computes, in more detail than scheduling needs, and free of any IR.

A reader gives one `Operation` for each node. Whatever has no `Op` of its own is `OPAQUE`: an unknown function of
its operands and of the memory that it reads. A reader that knows nothing of an instruction uses `unknown`.

Two versions are compared by `==` on what stands here, so no `detail` or name may depend on how a file numbers its ids.
"""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from enum import IntFlag, StrEnum, auto
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from declsched.ir.model import Effect, Function
from declsched.ir.types import VOID, Type

if TYPE_CHECKING:
    from declsched.ir.runtime import Runtime


class Op(StrEnum):
    """Arithmetic on vectors works lane by lane. A comment gives the operands, then the detail."""

    NOTHING = auto()  # debug information, a merge instruction
    OPAQUE = auto()  # any operands; whatever else tells it from other operations

    # These may also stand inside `operands`, as may any operation without effects.
    CONSTANT = auto()  # none; the bits of a scalar as an unsigned int. 0 also zeroes any other type
    UNDEFINED = auto()  # any value, and another at each use
    POISON = auto()
    ADDRESS = auto()  # none; an Object. As a node, it declares a LOCAL one that lasts for the whole call
    PARAMETER = auto()  # none; its position, or any other key. Also a value that is fixed from outside

    PHI = auto()  # the values; the predecessor block of each
    COPY = auto()
    FREEZE = auto()
    SELECT = auto()  # condition, if true, if false

    ADD = auto()
    SUB = auto()
    MUL = auto()
    # These four trap on zero and on overflow, with no trait to say so.
    UDIV = auto()
    SDIV = auto()
    UREM = auto()
    SREM = auto()
    # Too long a shift gives poison.
    SHL = auto()
    LSHR = auto()
    ASHR = auto()
    AND = auto()
    OR = auto()
    XOR = auto()
    UMIN = auto()
    UMAX = auto()
    SMIN = auto()
    SMAX = auto()
    # Of integers or pointers. For "greater", exchange the operands.
    EQ = auto()
    NE = auto()
    ULT = auto()
    ULE = auto()
    SLT = auto()
    SLE = auto()
    ZEXT = auto()
    SEXT = auto()
    TRUNC = auto()
    BITCAST = auto()  # between numbers, or vectors of them
    TO_INTEGER = auto()  # pointer

    FADD = auto()
    FSUB = auto()
    FMUL = auto()
    FDIV = auto()
    FNEG = auto()
    FCMP = auto()  # two; the outcomes that give true, out of "<=>?" and in that order. "?" is unordered
    CONVERT = auto()  # float to float, or to or from an integer; whether the integer is signed

    BUILD = auto()  # one for each part of a composite
    EXTRACT = auto()  # composite; the path of indices, a tuple
    INSERT = auto()  # composite, part; the path
    SHUFFLE = auto()  # two vectors; the lanes, -1 for an undefined one

    OFFSET = auto()  # pointer, then signed indices; a Step for each index
    LOAD = auto()  # pointer. Neither volatile nor atomic: those are OPAQUE, and write HIDDEN at least
    # Its `type` is that of the value. One with a detail has no effect in some invocations, such as helpers.
    STORE = auto()  # pointer, value
    MASKED_LOAD = auto()  # pointer, mask, the value of the other lanes
    FILL = auto()  # pointer, byte, count
    TRANSFER = auto()  # to, from, count of bytes; whether the two may overlap
    ALLOCATE = auto()  # count; the size and alignment of each. It gives a new LOCAL object each time it runs
    BEGIN = auto()  # pointer to a LOCAL object, whose life begins
    END = auto()
    ASSUME = auto()  # condition
    CAUGHT = auto()  # none. The exception that was just thrown

    # An OPAQUE terminator picks its successor in an unknown way, or with none leaves the function.
    # With the trait INVOKES, its second successor is taken when it throws.
    # A block that has no terminator jumps, returns, or picks anew each time.
    JUMP = auto()
    BRANCH = auto()  # condition. The first successor is taken if it is true
    SWITCH = auto()  # value; the unsigned label of each successor after the first
    RETURN = auto()  # any
    RESUME = auto()  # the exception to throw on
    UNREACHABLE = auto()


class Step(NamedTuple):
    """One index of an address. A member of a struct is its offset as a constant, with a stride of 1."""

    stride: int
    limit: int | None = None  # an access is undefined unless 0 <= index < limit


class Storage(StrEnum):
    LOCAL = auto()  # made by this call, undefined at first, and gone when it returns
    GLOBAL = auto()  # overlaps no other object
    ALIASED = auto()  # may overlap whatever is not LOCAL
    RESTRICTED = auto()  # what a parameter leads to, if nothing else that the function uses does
    FRESH = auto()  # what an allocation gave


class Object(NamedTuple):
    """A variable, a buffer or a function. LOCAL ones are paired by their shape, so their names may differ."""

    name: str
    storage: Storage
    size: int | None = None  # None if the code does not fix it
    align: int = 1
    least_size: int = 0  # where `size` is None: the bytes that are sure to be there
    is_constant: bool = False  # nothing writes it while the function runs
    content: Operation | None = None  # of a constant, where the module fixes it. OPAQUE if not understood
    is_internal: bool = False  # the compiler sees each use, and may know more than this function shows
    may_be_null: bool = False
    may_race: bool = False  # other invocations may write it, so a read is only safe where the program has one
    declaration: Hashable = None  # whatever else two versions have to agree in, for this to be one object

    def __hash__(self) -> int:
        return hash(self.name)  # the content may be long


class Tag(NamedTuple):
    """The type of an access, for type-based aliasing. Accesses whose tags are unrelated never overlap."""

    # From the outermost aggregate down to the scalar: each type, and the offset of the access within it.
    path: tuple[tuple[Hashable, int], ...]
    # The scalar's type, each more general one, and last the root. Tags of different roots say nothing.
    lineage: tuple[Hashable, ...]


class Extent(Hashable, Protocol):
    """Where an access claims to lie, in an IR whose addresses do not show it. Its reader knows what that implies."""

    def meets(self, other: Any) -> bool: ...

    def follows_from(self, known: Any) -> bool: ...

    def across_trips(self) -> Extent:
        """What is still true against the accesses of other trips round a loop."""


class Access(NamedTuple):
    """What a load or a store claims. It is undefined where a claim is false."""

    align: int = 1
    tag: Tag | None = None
    # Two accesses never overlap if, in some domain, one is apart from each scope that the other is in.
    scopes: frozenset[tuple[Hashable, Hashable]] = frozenset()  # (domain, scope)
    apart_from: frozenset[tuple[Hashable, Hashable]] = frozenset()
    is_of_one_trip: bool = False  # the scopes say nothing of accesses in other trips round a loop
    extent: Extent | None = None

    def across_trips(self) -> Access:
        if self.extent is not None:
            return Access(self.align, self.tag, extent=self.extent.across_trips())
        return Access(self.align, self.tag) if self.is_of_one_trip else self


class ModRef(IntFlag):
    """Memory that an OPAQUE operation may touch."""

    NONE = 0
    ARGUMENTS = 1  # what its pointer operands lead to
    HIDDEN = 2  # what no pointer leads to: files, images, the state of an allocator or an invocation
    STATUS = 4  # one 32-bit word that is none of the function's own, as errno is
    OTHER = 8  # all else, but for objects whose address the function keeps to itself
    ALL = 15


class Trait(IntFlag):
    NONE = 0
    TRAPS = auto()  # undefined for some operands, so it may not run where it did not
    NOMINAL_UB = auto()  # it traps by the letter of the specification only: never proved, never wrong
    HANGS = auto()  # it may never return
    EXITS = auto()  # it may throw, end the program or fail a check, after which memory can be seen
    INVOKES = auto()  # a terminator that catches what it throws
    FREES = auto()
    ALLOCATES = auto()  # it gives a FRESH object, or null
    CONVERGENT = auto()  # it depends on which invocations run it together
    WIDENS = auto()  # convergent, but undefined unless all neighbours run it, as a derivative is
    # A compiler may know what it does, though this model does not: sqrt, a call of a function that has a body,
    # float arithmetic that may be reassociated.
    KNOWN = auto()


DIVISIONS = frozenset({Op.UDIV, Op.SDIV, Op.UREM, Op.SREM})
PLAIN_READS = frozenset({Op.LOAD, Op.MASKED_LOAD, Op.TRANSFER})
PLAIN_WRITES = frozenset({Op.STORE, Op.FILL, Op.TRANSFER, Op.BEGIN, Op.END})
ANY_EFFECT = frozenset({Effect.READS, Effect.WRITES, Effect.TRAPS})
# As plain numbers, since arithmetic on flags is slow.
_STOPS = int(Trait.HANGS | Trait.EXITS)
_CHANGES_THE_HEAP = int(Trait.ALLOCATES | Trait.FREES)

# A claim is a word or a tuple. These are understood, and any other is only compared:
#   poison_flags: "nsw", "nuw", "exact", "disjoint", "nneg", "samesign", "inbounds", "nusw", "nonnull", ("align", N),
#       ("range", ((low, high), ...)), unsigned, half open and wrapping
#   ub_attributes: "noundef", ("dereferenceable", N), ("dereferenceable_or_null", N), ("operand", index, any claim);
#       of a parameter also "noalias" and "dead_on_return"; of an operand also "returned", and that what it
#       leads to is not read: "writeonly", "readnone", ("initializes", ...)
Claims = frozenset[Hashable]
NO_CLAIMS: Claims = frozenset()


class Operation(NamedTuple):
    op: Op
    type: Type = VOID
    operands: tuple[Operand, ...] = ()
    detail: Any = None  # hashable
    # A later version may drop claims, but not add them.
    poison_flags: Claims = NO_CLAIMS  # the result is poison where one is broken
    ub_attributes: Claims = NO_CLAIMS  # the program is undefined where one is broken
    traits: Trait = Trait.NONE
    access: Access = Access()
    # The rest is for OPAQUE alone. One that writes, hangs or exits keeps its place among all that do.
    reads: ModRef = ModRef.NONE
    writes: ModRef = ModRef.NONE
    spaces: frozenset[str] | None = None  # if OTHER stands for some address spaces only
    borrowed: frozenset[int] = frozenset()  # operands, by position, of which it keeps no copy
    unwritten: frozenset[int] = frozenset()  # operands through which it does not write
    keeps_defined: bool = False  # it makes no poison and no undef of its own, but by its flags

    @property
    def may_read(self) -> bool:
        return self.op in PLAIN_READS or bool(self.reads)

    @property
    def may_write(self) -> bool:
        return self.op in PLAIN_WRITES or bool(self.writes)

    @property
    def may_stop(self) -> bool:
        """Whether what follows it may never run."""
        return bool(_STOPS & int(self.traits))

    @property
    def has_side_effects(self) -> bool:
        """Whether it matters even if nothing uses its result."""
        return self.may_write or self.may_stop or bool(_CHANGES_THE_HEAP & int(self.traits))

    @property
    def effects(self) -> frozenset[Effect]:
        """As a scheduler sees them. The claims of a moved operation are dropped, so they do not count."""
        found = {Effect.CONVERGENT} if self.traits & Trait.CONVERGENT else set()
        if self.op is Op.STORE:
            found |= {Effect.WRITES, Effect.TRAPS}
        elif self.has_side_effects:
            found |= ANY_EFFECT
        elif self.may_read:
            found |= {Effect.READS, Effect.TRAPS}
        elif self._may_trap():
            found.add(Effect.TRAPS)
        return frozenset(found)

    @property
    def is_speculatable(self) -> bool:
        """Of an operation that computes a value: whether it may run on any path that has its operands."""
        return not self.effects

    def _may_trap(self) -> bool:
        if self.op in DIVISIONS and not _is_safe_divisor(self.operands[1], self.op in (Op.SDIV, Op.SREM)):
            return True
        return self.op is Op.ASSUME or bool(self.traits & (Trait.TRAPS | Trait.NOMINAL_UB))


Operand = int | Operation  # a node, or a constant

NOTHING = Operation(Op.NOTHING)


def _is_safe_divisor(divisor: Operand, is_signed: bool) -> bool:
    """Whether each lane is a constant other than 0, and other than -1 if signed."""
    if isinstance(divisor, int):
        return False
    if divisor.op is Op.BUILD:
        return all(_is_safe_divisor(lane, is_signed) for lane in divisor.operands)
    if divisor.op is not Op.CONSTANT or divisor.detail == 0:
        return False
    return not is_signed or divisor.detail != (1 << divisor.type.bits) - 1


def constant(kind: Type, bits: int) -> Operation:
    return Operation(Op.CONSTANT, kind, detail=bits % (1 << kind.bits) if kind.bits else bits)


def unknown(kind: Type, operands: Sequence[Operand], detail: Hashable) -> Operation:
    """An instruction that may do anything. It is proved only if it stays as it is, and no witness rests on it."""
    traits = Trait.TRAPS | Trait.HANGS | Trait.EXITS | Trait.FREES | Trait.CONVERGENT | Trait.KNOWN
    return Operation(
        Op.OPAQUE, kind, tuple(operands), detail, traits=traits, reads=ModRef.ALL, writes=ModRef.ALL
    )


@dataclass(slots=True)
class Semantics:
    """Of one function. The order of its nodes, its edges and its merges are those of the `Function`.

    A pointer PARAMETER that alone leads to its object has the attribute "noalias".
    """

    operations: list[Operation]  # one for each node
    signature: Hashable = None  # what has to stay as it is: types, the calling convention, execution modes
    ub_attributes: Claims = NO_CLAIMS  # on the function as a whole
    # Whether poison exists, and a branch on it or on an undefined value is undefined behaviour.
    has_poison: bool = False
    # The IR is read both ways, so a proof has to hold with poison too. An unwritten variable then holds poison.
    may_have_poison: bool = False
    is_internal: bool = False  # the compiler sees each caller, and may know the arguments
    is_big_endian: bool = False
    may_access_null: bool = False  # null may be an address like any other, even in the default address space
    # Its reader has proved that something new in it changes nothing, and left that out.
    is_restated: bool = False
    obstacle: str | None = None  # why nothing can be said of this function


class Version(NamedTuple):
    """One side of a comparison. The function has a schedule."""

    function: Function
    semantics: Semantics
    runtime: Runtime | None = None  # for a witness. Without it, a run knows no callee
