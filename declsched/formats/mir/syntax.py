"""The parsed form of a .mir file. It is plain data, and needs no table of the target.

Every token of a function is kept here, but for those that mean nothing: white space and comments. Syntax that
the reader does not know is an error. An operand has no position, so that one object serves every equal text.
Names keep their sigil, as in `$eax` and `%3`.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, NamedTuple

NO_REGISTER = "$noreg"
PHIS = ("PHI", "G_PHI")
ASSEMBLY = ("INLINEASM", "INLINEASM_BR")


class RegisterOperand(NamedTuple):
    name: str
    is_def: bool = False
    # As written: implicit, implicit-def, def, internal, dead, killed, undef, early-clobber, renamable, debug-use.
    flags: tuple[str, ...] = ()
    subregister: str = ""  # the index in %1.sub_32bit
    register_class: str = ""  # or bank, where this operand spells it. MachineFunction.classes has them all.
    tied_def: int | None = None  # written only where the opcode does not imply it; see Target.ties
    type: str = ""  # of a generic virtual register, such as s32

    @property
    def is_virtual(self) -> bool:
        return self.name[0] == "%"

    @property
    def is_physical(self) -> bool:
        return self.name[0] == "$" and self.name != NO_REGISTER

    @property
    def is_implicit(self) -> bool:
        return "implicit" in self.flags or "implicit-def" in self.flags

    @property
    def reads(self) -> bool:
        """A def of a sub-register reads the other lanes, unless it is `undef`. A debug use reads too."""
        if "undef" in self.flags or self.name == NO_REGISTER:
            return False
        return not self.is_def or bool(self.subregister)


class OperandKind(StrEnum):
    """The comments say what `value` holds."""

    IMMEDIATE = "immediate"  # the number
    BLOCK = "block"  # its number
    STACK = "stack"  # the key in MachineFunction.frame, such as %stack.0 or %fixed-stack.1
    CONSTANT = "constant"  # the key in MachineFunction.constants
    JUMP_TABLE = "jump table"  # the key in MachineFunction.jump_tables
    GLOBAL = "global"  # @name
    SYMBOL = "symbol"  # &name, or <mcsymbol name>
    MASK = "mask"  # its name, or CustomRegMask(...). Target.preserved_by takes either.
    SUBREGISTER = "subregister"  # the name of the index
    METADATA = "metadata"  # !3 or !DIExpression(...). Numbers differ from file to file.
    CFI = "cfi"  # the whole directive
    LITERAL = "literal"  # the text of a typed constant, predicate, intrinsic, block address and the like


class ValueOperand(NamedTuple):
    """Any operand but a register."""

    kind: OperandKind
    value: int | str
    offset: int = 0
    target_flags: str = ""
    text: str = ""  # all of it, as written


MachineOperand = RegisterOperand | ValueOperand


class MemoryOperand(NamedTuple):
    loads: bool
    stores: bool
    flags: tuple[str, ...]  # volatile, non-temporal, dereferenceable, invariant, and a target's, in quotes
    scope: str  # of an atomic access
    orderings: tuple[str, ...]  # two for a compare-and-exchange, and none if it is not atomic
    type: str  # such as s32 or <4 x s32>, or unknown-size
    size: int | None  # in bytes. None if it is unknown or scalable, or is that of a pointer.
    # %ir.name, @name, `a constant`, a key of MachineFunction.frame, stack, got, jump-table, constant-pool,
    # call-entry NAME or custom "NAME". Empty if the address is unknown.
    base: str
    offset: int
    # Such as align, basealign, addrspace, !tbaa, !alias.scope and !range.
    attributes: tuple[tuple[str, str], ...]
    text: str


class MachineInstruction(NamedTuple):
    opcode: str
    operands: tuple[MachineOperand, ...]  # in LLVM's order, so those left of the = come first
    flags: tuple[str, ...] = ()  # frame-setup, nsw, nofpexcept and so on
    memory: tuple[MemoryOperand, ...] = ()
    # debug-location, debug-instr-number, pre-instr-symbol and so on, each with its value
    attributes: tuple[tuple[str, str], ...] = ()
    bundled: tuple[MachineInstruction, ...] = ()  # what follows it between braces
    line: int = 0  # in the file, from 1. It identifies the instruction. A new one has 0.

    @property
    def is_debug(self) -> bool:
        return self.opcode.startswith("DBG_")

    @property
    def registers(self) -> list[RegisterOperand]:
        return [operand for operand in self.operands if isinstance(operand, RegisterOperand)]

    def values(self, kind: OperandKind) -> list[Any]:
        """Those of its operands of one kind."""
        return [
            operand.value
            for operand in self.operands
            if isinstance(operand, ValueOperand) and operand.kind is kind
        ]


class LiveIn(NamedTuple):
    register: str
    lanes: int | None = None  # None for all


@dataclass
class MachineBlock:
    number: int  # the N of bb.N, which need not be its place in the layout
    line: int
    name: str = ""  # of the IR's block
    attributes: tuple[str, ...] = ()  # such as "align 16", "landing-pad" and "%ir-block.3"
    # None where the file leaves them to be inferred. control_flow.successors gives them in any case.
    successors: list[int] | None = None
    probabilities: list[int | None] = field(default_factory=list)  # of each successor, out of 2**31
    liveins: list[LiveIn] = field(default_factory=list)
    instructions: list[MachineInstruction] = field(default_factory=list)  # a bundle is one
    last_line: int = 0


class FrameObject(NamedTuple):
    is_fixed: bool
    type: str  # default, spill-slot or variable-sized
    offset: int  # means nothing before frame lowering, unless the object is fixed
    size: int
    name: str  # of its alloca
    fields: dict[str, Any]  # all the others but its id, such as isImmutable and callee-saved-register


@dataclass
class MachineFunction:
    """Numbers of blocks, virtual registers and frame objects change whenever llc reads and prints a file."""

    name: str
    line: int
    blocks: list[MachineBlock]  # in the order of the layout
    classes: dict[str, str]  # of each virtual register
    frame: dict[str, FrameObject]
    constants: dict[int, dict[str, Any]]  # value, alignment and isTargetSpecific
    jump_tables: dict[int, list[int]]  # numbers of blocks
    # The whole YAML mapping but its name and body, including what the fields above come from. Scalars are strings.
    properties: dict[str, Any]
    operands: dict[MachineOperand, int] = field(default_factory=dict)  # each with the first line that has it

    def has(self, name: str) -> bool:
        """Whether a property, such as tracksRegLiveness, is true."""
        return self.properties.get(name) == "true"
