"""What a pass has to keep, though no value depends on it: the labels in the code, and the quiet inside an exclusive pair."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Hashable

from declsched.comparison.graph import Unrelated
from declsched.formats.mir.cells import Census, members
from declsched.formats.mir.pieces import Piece
from declsched.formats.mir.steps import MachineStep
from declsched.formats.mir.syntax import MachineFunction
from declsched.formats.mir.target import Target

OPENS_EXCLUSIVE = re.compile(r"LDA?X[RP]|(?:t2)?LD[RA]EX|LR_[WD]")
CLOSES_EXCLUSIVE = re.compile(r"STL?X[RP]|(?:t2)?(?:ST[RL]EX|CLREX)|SC_[WD]")
_SYMBOLS = ("pre-instr-symbol", "post-instr-symbol")


def require_same_labels(before: MachineFunction, after: MachineFunction) -> None:
    """Other code may refer to a symbol on an instruction, so it has to be defined, and only once."""
    if _symbols(before) != _symbols(after):
        raise Unrelated("an instruction that defines a symbol has been dropped or copied")


def _symbols(function: MachineFunction) -> Counter[str]:
    found = Counter[str]()
    for block in function.blocks:
        for instruction in block.instructions:
            for member in members(instruction):
                for name, value in member.attributes:
                    if name in _SYMBOLS:
                        found[value] += 1
    return found


def require_no_forbidden_copy(old: Census, new: Census, target: Target) -> None:
    """Most such opcodes define a label, as Arm's PICADD does. Tail duplication makes an exception for CFI."""
    for opcode in new.opcodes - old.opcodes:
        if "not_duplicable" in target.opcode(opcode).flags and opcode != "CFI_INSTRUCTION":
            raise Unrelated(f"it has a further {opcode}, which may not be copied")


def require_quiet_exclusives(olds: list[Piece], news: list[Piece]) -> None:
    """Any access between an exclusive load and its store may make that store fail, in every trip."""
    known = _inside_exclusives(olds)
    for access, step in _inside_exclusives(news).items():
        if access not in known:
            raise Unrelated("{node} now runs between an exclusive load and its store", step.node)


def _inside_exclusives(pieces: list[Piece]) -> dict[Hashable, MachineStep]:
    found = dict[Hashable, MachineStep]()
    pending, entered = [(piece, False) for piece in pieces], set[Piece]()
    while pending:
        piece, is_open = pending.pop()
        for step in piece.steps:
            opcode = step.instruction.opcode
            if OPENS_EXCLUSIVE.match(opcode):
                is_open = True
            elif CLOSES_EXCLUSIVE.match(opcode):
                is_open = False
            elif is_open and step.places:
                found[opcode, tuple((place.base, place.offset) for place in step.places)] = step
        for succ in piece.succs if is_open else ():
            if succ not in entered:
                entered.add(succ)
                pending.append((succ, True))
    return found
