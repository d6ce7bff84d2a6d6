"""What a pass has to keep, though no value depends on it: labels, liveness, and the quiet inside an exclusive pair."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Hashable, Iterator

from declsched.comparison.graph import Unrelated
from declsched.formats.mir.cells import Census, members
from declsched.formats.mir.control_flow import successors
from declsched.formats.mir.liveness import RegisterUsage, System, real_operands
from declsched.formats.mir.pieces import Piece
from declsched.formats.mir.steps import MachineStep
from declsched.formats.mir.syntax import MachineBlock, MachineFunction, OperandKind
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


def require_liveness(before: MachineFunction, after: MachineFunction, target: Target, system: System) -> None:
    """A later pass may take any register that the flags and live-ins call free. LLVM's verifier checks no edge for that."""
    gaps = list(_gaps_in_liveness(after, target))
    if not gaps:
        return
    known = {unit for _, name, _ in _gaps_in_liveness(before, target) for unit in target.units(name)}
    reserved = RegisterUsage(after, target, system).reserved
    for pred, name, succ in gaps:
        if name not in reserved and known.isdisjoint(target.units(name)):
            raise Unrelated(f"{name} is live into %bb.{succ}, but no longer at the end of %bb.{pred}")


def _gaps_in_liveness(function: MachineFunction, target: Target) -> Iterator[tuple[int, str, int]]:
    """Each live-in of which no part is live at the end of a predecessor, between the two blocks."""
    blocks = {block.number: block for block in function.blocks}
    edges = successors(function, target)
    for block in function.blocks if function.has("tracksRegLiveness") else ():
        wanted = []
        for succ in edges[block.number]:
            wanted += [(name, succ) for name in _passed_on(block, blocks[succ], target)]
        live = _live_at_end(block, target) if wanted else set()
        for name, succ in wanted:
            if live.isdisjoint(target.units(name)):
                yield block.number, name, succ


def _passed_on(block: MachineBlock, succ: MachineBlock, target: Target) -> list[str]:
    """The live-ins that come from the block. Those of a landing pad that a call clobbers come from the unwinder."""
    names = [livein.register for livein in succ.liveins]
    for instruction in block.instructions if "landing-pad" in succ.attributes else ():
        for member in members(instruction):
            for mask in member.values(OperandKind.MASK):
                names = [name for name in names if name in (target.preserved_by(mask) or ())]
    return names


def _live_at_end(block: MachineBlock, target: Target) -> set[int]:
    """By the flags alone. What a call clobbers is a matter for the proof."""
    live = {unit for livein in block.liveins for unit in target.units(livein.register)}
    for instruction in block.instructions:
        defined = set[int]()
        for _, operand in real_operands(instruction):
            if "killed" in operand.flags or "dead" in operand.flags:
                live.difference_update(target.units(operand.name))
            elif operand.is_def:
                defined.update(target.units(operand.name))
        live |= defined
    return live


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
