"""Plain data that knows no IR and no solver.

Blocks and nodes refer to one another by their index in `Function.blocks` and `Function.nodes`.

A `Function` is a CFG and a graph of SSA nodes. A node does not belong to a block unless it is pinned: a `Schedule` says
where each stands, in what order, and how the blocks are laid out. An `Outcome` is what a task found out about it.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum, StrEnum
from fractions import Fraction
from typing import TYPE_CHECKING, Literal, NamedTuple

from declsched.support.errors import InputError

if TYPE_CHECKING:
    from declsched.ir.machine import Kernel, Timings
    from declsched.ir.semantics import Semantics as Computation

Number = int | Fraction
ENTRY = 0
_SELF_EVIDENT = re.compile(r"[%#].+|B\d+")  # names that read as names without quotes


class Effect(StrEnum):
    READS = "reads"
    WRITES = "writes"
    TRAPS = "traps"
    CONVERGENT = "convergent"
    CHECKS = "checks"  # a trap that has to happen exactly when it did


class Role(Enum):
    """Where in its block a node has to stand."""

    PHI = "phi"
    VARIABLE = "variable"  # opens the entry block, as phis open the others
    MARKER = "marker"  # debug information that may stand among phis and variables
    ORDINARY = "ordinary"
    MERGE = "merge"
    TERMINATOR = "terminator"


class Objective(StrEnum):
    """Those on placement and layout. search/block_objectives/ has the others."""

    WORK = "work"
    MOVES = "moves"
    FALLTHROUGH = "fallthrough"
    LATE = "late"


DEFAULT_OBJECTIVES = (Objective.WORK, Objective.MOVES, Objective.FALLTHROUGH, Objective.LATE)


class Details(NamedTuple):
    """What a problem file may say of a node beyond its effects. Each field is named as its key is."""

    memory: tuple[str, ...] = ()  # all that it reads or writes; parts with different names never overlap
    safe: bool = False  # a read that cannot trap
    stops: bool = False  # it may never return
    flags: tuple[str, ...] = ()  # claims about its operands, which a later version may drop but not add
    copy_of: str = ""  # the id of the node that it duplicates
    invariant: bool = False  # it reads memory that nothing writes or frees while the function runs
    registers: int = 0  # how many its value takes, for the objective peak; one unless stated


@dataclass(slots=True)
class Node:
    name: str
    op: str = ""
    role: Role = Role.ORDINARY
    inputs: tuple[int, ...] = ()
    # A phi's (predecessor, value) pairs. A string spells a constant, or whatever else exists everywhere.
    incoming: tuple[tuple[int, int | str], ...] = ()
    after: tuple[int, ...] = ()
    pin: int | None = None
    below: int | None = None
    only_in: frozenset[int] | None = None  # the blocks where it may stand, if not all
    # Nodes that it precedes, and nodes that it follows, but only where they share its block.
    ahead_of: tuple[int, ...] = ()
    behind: tuple[int, ...] = ()
    effects: frozenset[Effect] = frozenset()
    cost: Number = 1
    # The value has to (or should) be used in the block that defines it, as image handles do.
    local: Literal["must", "should"] | None = None
    # For a node that a repair or a search added: the node that it duplicates, or the phi that it feeds.
    origin: int | None = None
    glued_to: int | None = None  # the node that it directly follows
    is_single: bool = False  # it may not be copied
    type: str | None = None  # where the reader knows it: one phi may carry values that agree in this
    is_opaque: bool = False  # no phi may carry it, as with a pointer in a shader
    is_fence: bool = False  # reordering its block takes nothing past it
    alias: str | None = None  # the user's own name, where the IR keeps that apart from the id
    details: Details | None = None
    description: str | None = None  # for messages, if it has no result to go by: "the store to %p"
    text: str | None = None  # for pictures, where its name and inputs would not show what it does
    parameters: str = ""  # for pictures, the constants that its op carries, as in Int32Constant[5]

    @property
    def operands(self) -> tuple[int, ...]:
        """Its inputs, or for a phi the nodes among its values."""
        return (*self.inputs, *(value for _, value in self.incoming if isinstance(value, int)))

    def with_after(self, earlier: tuple[int, ...]) -> Node:
        return replace(self, after=self.after + earlier)


@dataclass(slots=True)
class Block:
    name: str
    succs: tuple[int, ...] = ()
    weights: tuple[Number, ...] | None = None
    freq: Number | None = None
    # A switch lists its default first, then its cases.
    switch: bool = False
    is_closed: bool = False  # it holds pinned nodes only
    has_fixed_targets: bool = False  # no block can be put on its edges
    # After a repair has reordered a switch: where each of `succs` stood in the input.
    case_order: tuple[int, ...] | None = None
    alias: str | None = None


class Merge(NamedTuple):
    """A header's declaration of where its construct ends. A loop's has a continue target."""

    header: int
    block: int
    continue_target: int | None = None
    node: int | None = None  # the instruction that declares it, where the IR has one

    @property
    def operands(self) -> tuple[int, ...]:
        return (self.block,) if self.continue_target is None else (self.block, self.continue_target)

    def with_blocks(self, block_for: Callable[[int], int]) -> Merge:
        target = None if self.continue_target is None else block_for(self.continue_target)
        return Merge(block_for(self.header), block_for(self.block), target, self.node)


class Region(NamedTuple):
    """Floating control: the blocks that `entry` reaches. They hang on no edge until the solver places them."""

    entry: int
    exit: int


@dataclass(frozen=True, slots=True)
class Schedule:
    order: list[list[int]]  # for each block, its nodes
    layout: list[int]

    def homes(self, node_count: int) -> list[int | None]:
        """The block of each node, or None where the schedule leaves it out."""
        homes: list[int | None] = [None] * node_count
        for block, nodes in enumerate(self.order):
            for node in nodes:
                homes[node] = block
        return homes

    def places(self) -> dict[int, tuple[int, int]]:
        """The block of each node, and its position there."""
        return {node: (block, at) for block, nodes in enumerate(self.order) for at, node in enumerate(nodes)}


class Dialect(StrEnum):
    """Rules that only some IRs have. Each is a fact about the function in rules/."""

    STRUCTURED = "structured"
    EXPLICIT_CONTROL = "explicit_control"  # each block has a terminator, and each merge an instruction
    DEFINITIONS_FIRST = "definitions_first"
    CLOSED_ENTRY = "closed_entry"
    DISTINCT_TARGETS = "distinct_targets"
    CONTIGUOUS_LOOPS = "contiguous_loops"
    TURBOFAN = "turbofan"
    LLVM = "llvm"
    MIR = "mir"
    NESTED_SCOPES = "nested_scopes"  # and no layout: the text nests its blocks instead
    MAXIMAL_RECONVERGENCE = "maximal_reconvergence"


@dataclass(slots=True)
class Function:
    name: str
    blocks: list[Block]
    nodes: list[Node]
    schedule: Schedule | None = None
    merges: list[Merge] = field(default_factory=list)
    dialect: frozenset[Dialect] = frozenset()
    regions: list[Region] = field(default_factory=list)  # only where there is no schedule
    # Where the IR's schedule also decided the control flow: the problem that it was an answer to.
    floating: Floating | None = None
    # For the IR's own rules.
    facts: dict[str, list[tuple[Ref | int | str, ...]]] = field(default_factory=dict)
    # Runs of blocks in which each ends in a call that returns to the next. A repair may reorder the calls.
    call_chains: list[list[int]] = field(default_factory=list)
    has_stated_pins: bool = False  # the input states them; they are not a reader's caution
    aliases: tuple[str, ...] = ()  # other names that select it
    # Why the reader could not model this function. It then has no blocks, and is left alone.
    skipped: Violation | None = None
    semantics: Computation | None = None  # given to a search that may move reads and what could trap
    # By block, for the objective cycles, where the IR has dependences that the nodes do not show.
    kernels: dict[int, Kernel] = field(default_factory=dict)
    # Why no search may place its nodes, where its IR has ties that the model lacks.
    why_fixed: str | None = None

    def refuse_if_fixed(self) -> None:
        if self.why_fixed is not None:
            raise InputError(self.why_fixed)

    def homes(self) -> list[int]:
        """The block of each node. One that the schedule leaves out counts as standing in the entry."""
        assert self.schedule is not None
        return [home or ENTRY for home in self.schedule.homes(len(self.nodes))]

    def spell(self, ref: Ref) -> str:
        """How a message names a block or a node."""
        item = self.blocks[ref.number] if ref.kind == "block" else self.nodes[ref.number]
        if isinstance(item, Node) and item.description is not None:
            return item.description
        name = item.name if _SELF_EVIDENT.fullmatch(item.name) else f"'{item.name}'"
        return name if item.alias is None else f"{name} ({item.alias})"

    def block_named(self, name: str) -> int:
        return _only(_named(self.blocks, name), "block", name, self.name)

    def nodes_named(self, name: str) -> list[int]:
        return [node for node in _named(self.nodes, name) if self.nodes[node].role is not Role.MARKER]

    def node_named(self, name: str) -> int:
        return _only(self.nodes_named(name), "node", name, self.name)

    def spell_block(self, block: int) -> str:
        return self.spell(Ref("block", block))

    def spell_node(self, node: int) -> str:
        return self.spell(Ref("node", node))


def _named(items: Sequence[Block | Node], name: str) -> list[int]:
    """By the id, or failing that by a looser spelling: 12 for %12 or #12:Phi, the alias, one name of a pattern."""
    exact = [index for index, item in enumerate(items) if item.name == name]
    spellings = ((item.alias, *item.name.split(", "), item.name.partition(":")[0]) for item in items)
    return exact or [
        index for index, names in enumerate(spellings) if {name, f"%{name}", f"#{name}"}.intersection(names)
    ]


def _only(found: list[int], kind: str, name: str, function: str) -> int:
    if len(found) != 1:
        count = f"{len(found)} {kind}s" if found else f"no {kind}"
        raise InputError(f"function '{function}' has {count} named '{name}'")
    return found[0]


class Floating(NamedTuple):
    function: Function
    # Where the given schedule has things. Region number R counts as node len(nodes) + R.
    hint: Schedule
    advice: str | None  # on how far the two can be compared
    with_copies: Floating | None = None  # the same, with the copies that the given schedule made


class Ref(NamedTuple):
    """Something in a function that a message can point at."""

    # "earlier" is a node of the earlier of two versions.
    kind: Literal["block", "node", "function", "line", "earlier", "earlier function"]
    number: int


class Note(NamedTuple):
    message: str
    subject: Ref | None = None


@dataclass(frozen=True, slots=True)
class Violation:
    """A broken rule. Warnings have the same shape."""

    rule: str
    message: str
    subject: Ref | None = None
    notes: tuple[Note, ...] = ()
    witness: tuple[Ref, ...] = ()  # all that the rule named
    kind: str = ""  # the name of the witness, which tells apart the clauses of one rule
    cause: str = ""  # of a doubt: its message without what changes as the files shrink


# The warnings on an undecided function. rules/against.lp explains them.
UNJUDGED_MOVE, UNJUDGED_REWRITE = "unjudged-move", "unjudged-rewrite"
UNRELATED = "unrelated"  # the kind of a doubt whether two versions are one program at all


class Edit(NamedTuple):
    kind: str
    message: str
    subject: Ref | None = None


class Cost(NamedTuple):
    before: Number | None  # None without a valid given schedule
    after: Number
    bound: Number | None  # None where a user's objective may be negative, and nothing is proved


class Status(StrEnum):
    VALID = "valid"
    INVALID = "invalid"
    OPTIMAL = "optimal"
    FEASIBLE = "feasible"
    INFEASIBLE = "infeasible"
    UNKNOWN = "unknown"
    SKIPPED = "skipped"


class Relation(StrEnum):
    """How a later version of a function stands to an earlier one."""

    UNCHANGED = "unchanged"
    PROVED = "proved"
    WRONG = "wrong"
    UNDECIDED = "undecided"


@dataclass(slots=True)
class Outcome:
    """What a task found out about one function."""

    status: Status
    violations: list[Violation] = field(default_factory=list)
    warnings: list[Violation] = field(default_factory=list)
    cost: dict[str, Cost] = field(default_factory=dict)
    edits: list[Edit] = field(default_factory=list)
    result: Function | None = None  # the function to write, if it differs from the input
    advice: str | None = None
    others: list[Outcome] = field(default_factory=list)  # further placements, where they were asked for
    verdict: Relation | None = None  # where two versions were compared
    cycles: Timings | None = None  # under that objective
    shown: list[str] = field(default_factory=list)  # the atoms that a user's rules `#show`
