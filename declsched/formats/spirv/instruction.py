"""One instruction, in a form that text and binaries share."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain
from operator import attrgetter
from typing import Protocol

from declsched.support.errors import InputError
from declsched.support.text import Place

# An id is a string that begins with %. Anything else is a token of the text or a word of the binary.
Operand = str | int

EXTENDED = ("OpExtInst", "OpExtInstWithForwardRefsKHR")
CHAINS = ("OpAccessChain", "OpInBoundsAccessChain")
VARIABLES = ("OpVariable", "OpUntypedVariableKHR")
OLD_DEBUG_SETS = ("DebugInfo", "OpenCL.DebugInfo.100")


@dataclass(slots=True, eq=False)
class Instruction:
    op: str
    result: str | None
    operands: Sequence[Operand]  # the result type first, where there is one
    ids: list[str]  # the operands that are ids
    index: int = -1  # in the file; for a changed or new instruction, that of the one whose style it takes
    is_original: bool = True
    is_understood: bool = True

    def changed(
        self, operands: Sequence[Operand], result: str | None = None, op: str | None = None
    ) -> Instruction:
        ids = [operand for operand in operands if isinstance(operand, str) and operand[0] == "%"]
        return Instruction(op or self.op, result, list(operands), ids, self.index, is_original=False)


def in_file_order(instructions: Iterable[Instruction]) -> list[Instruction]:
    return sorted(instructions, key=attrgetter("index"))


def ids_in(instructions: Iterable[Instruction]) -> set[str]:
    return set(chain.from_iterable(map(attrgetter("ids"), instructions)))


class Carrier(Protocol):
    """Assembly text or a binary."""

    instructions: list[Instruction]
    version: tuple[int, int]
    states_version: bool  # text need not
    no_flags: Operand  # how it spells an empty mask

    @property
    def bound(self) -> int:
        """Above every id that is a number."""

    def lines(self) -> list[str]: ...

    def place(self, instruction: Instruction) -> Place: ...

    def error(self, cause: str, instruction: Instruction) -> InputError: ...

    def string(self, operands: Sequence[Operand]) -> str:
        """The string that `operands` begin with."""

    def integer(self, operands: Sequence[Operand]) -> int | None:
        """The number that `operands` spell, if it is a plain integer."""

    def assemble(self, instructions: Sequence[Instruction]) -> bytes: ...
