"""A generated program, in operations that every format can print."""

from __future__ import annotations

from enum import StrEnum
from typing import NamedTuple

from declsched.ir.model import Function, Node

SLOTS = 16  # the words of memory that a program has


class Opcode(StrEnum):
    """On 32-bit integers. A block without a terminator jumps, or with no successor is never reached."""

    CONST = "const"  # named c0, c1, ... after its value
    TRUE = "true"
    FALSE = "false"
    PARAM = "param"  # named p0, p1, ... after its position
    ADD = "add"
    SUB = "sub"
    MUL = "mul"
    XOR = "xor"
    AND = "and"
    DIV = "div"
    LESS = "less"
    EQUAL = "equal"
    UNEQUAL = "unequal"
    SELECT = "select"
    ADDRESS = "address"  # of the slot with that index
    LOCAL = "local"  # the address of a variable of the function
    LOAD = "load"
    STORE = "store"  # the address, then the value
    CALL = "call"  # of the first function, with two arguments
    SHARE = "share"  # a sum over the invocations that arrive together
    PHI = "phi"
    BRANCH = "branch"  # on a truth value. In a switch on an integer, and the cases are 1, 2, ...
    RETURN = "return"


COMPARISONS = (Opcode.LESS, Opcode.EQUAL, Opcode.UNEQUAL)


class GeneratedProgram(NamedTuple):
    functions: list[Function]  # the last is the program, and one ahead of it is its helper
    unrolled: frozenset[int] = frozenset()  # the program's loop headers that ask to be unrolled
    is_signed: bool = False
    variant: int = 0  # chooses among a format's ways to say the same thing


def literal(node: Node) -> int:
    """A constant's value, or a parameter's position."""
    return int(node.name[1:])
