"""Cuts machine blocks into pieces that control leaves only at their end.

A block may be left at each of its branches, at a call that unwinds, and at inline assembly that jumps. The pieces are
numbered by a walk that takes the true edge of each test first, so the layout leaves no trace in them.
"""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, field

from declsched.formats.mir import ignored
from declsched.formats.mir.control_flow import successors
from declsched.formats.mir.status_flags import PARTLY_WRITTEN, follow_flags
from declsched.formats.mir.steps import MachineStep, StepDecoder, StepKind, Unliftable
from declsched.formats.mir.syntax import PHIS, MachineBlock, OperandKind
from declsched.support.graphs import depth_first

_PAD, _ASSEMBLY_TARGET = "landing-pad", "inlineasm-br-indirect-target"
_ADDRESS_TAKEN = ("ir-block-address-taken", "machine-block-address-taken")
_ALWAYS = 14  # the least condition code of Arm and AArch64 that has no opposite
_DATA = ("CONSTPOOL_ENTRY", "JUMPTABLE_")


@dataclass(slots=True, eq=False)
class Piece:
    block: int | None  # its number. None for the piece that leads to the entry block
    steps: list[MachineStep] = field(default_factory=list)
    succs: list[Piece] = field(default_factory=list)
    choice: Hashable = None  # with several successors: what the last step decides between them
    phis: list[MachineStep] = field(default_factory=list)
    number: int = -1


class Pieces:
    def __init__(self, decoder: StepDecoder) -> None:
        self._function, self._target = decoder.function, decoder.setting.target
        blocks = self._function.blocks
        self._blocks = {block.number: block for block in blocks}
        self._firsts = {block.number: Piece(block.number) for block in blocks}
        self._all = [Piece(None, succs=[self._firsts[blocks[0].number]]), *self._firsts.values()]
        self._listed = successors(self._function, self._target)
        self.data: list[Hashable] = []  # the constants that stand among the code
        first_node = 0
        for block, following in zip(blocks, [*blocks[1:], None], strict=True):
            _refuse_attributes(block)
            steps = decoder.steps(block, first_node)
            _refuse_skipped(block, steps)
            self.data += [step.detail for step in steps if step.instruction.opcode.startswith(_DATA)]
            self._cut(block, steps, following)
            first_node += len(block.instructions)
        self.pieces = self._numbered()
        if (flags := PARTLY_WRITTEN.get(self._target.name)) and decoder.setting.cells.view(flags).cells:
            follow_flags(self.pieces, flags, decoder.setting.cells.view(flags))
        self.succs = [[succ.number for succ in piece.succs] for piece in self.pieces]
        for block in blocks:
            if self._firsts[block.number].number < 0 and "machine-block-address-taken" in block.attributes:
                raise Unliftable(f"%bb.{block.number} is entered in a way that no edge shows")

    def _cut(self, block: MachineBlock, steps: list[MachineStep], following: MachineBlock | None) -> None:
        first = self._firsts[block.number]
        pads = [succ for succ in self._listed[block.number] if _PAD in self._blocks[succ].attributes]
        unwinding = _unwinding_calls(steps) if pads else []
        piece: Piece | None = first
        reached = set(pads)
        for step in steps:
            if piece is None:
                break
            if step.instruction.opcode in PHIS:
                first.phis.append(step)
                continue
            piece.steps.append(step)
            if step in unwinding:
                piece = self._fork(piece, pads, "unwinds")
                continue
            piece = self._leave(piece, step, reached)
        if piece is not None and following is not None and following.number in self._listed[block.number]:
            piece.succs = [self._firsts[following.number]]
            reached.add(following.number)
        for succ in set(self._listed[block.number]) - reached:
            raise Unliftable(f"it is not known how %bb.{block.number} gets to its successor %bb.{succ}")

    def _targets(self, piece: Piece, step: MachineStep) -> tuple[list[int], Hashable]:
        """The blocks that a step may branch to, and how it chooses among them."""
        targets = step.instruction.values(OperandKind.BLOCK)
        if targets or "indirect_branch" not in step.flags or "return" in step.flags:
            return targets, "jumps"
        assert piece.block is not None
        labels = self._labels(piece.block)
        return list(labels.values()), tuple(labels)

    def _leave(self, piece: Piece, step: MachineStep, reached: set[int]) -> Piece | None:
        """Adds the edges that leave at this step. It gives the piece in which the block goes on, if it does."""
        instruction, is_terminator = step.instruction, "terminator" in step.flags
        ends = is_terminator and "barrier" in step.flags and not step.is_predicated
        if (
            instruction.values(OperandKind.BLOCK)
            and not is_terminator
            and instruction.opcode != "INLINEASM_BR"
        ):
            raise Unliftable("{node} takes the address of a block, which is not modelled", step.node)
        targets, choice = self._targets(piece, step)
        reached.update(targets)
        if not targets:
            return None if ends else piece
        is_plain = "branch" in step.flags and choice == "jumps" and not step.defs and not instruction.memory
        if ends:
            piece.succs, piece.choice = [self._firsts[target] for target in targets], choice
            if is_plain and len(targets) == 1 and not step.uses and not step.is_governed:
                piece.steps.pop()
            elif step.action is StepKind.COMPUTES:  # it matters even if it has one way to go
                step.action = StepKind.EVENT
            return None
        rest = self._fork(piece, targets, choice)
        if is_plain and self._is_negated(step):
            piece.succs.reverse()
        return rest

    def _fork(self, piece: Piece, targets: list[int], choice: Hashable) -> Piece:
        rest = Piece(piece.block)
        self._all.append(rest)
        piece.succs, piece.choice = [*(self._firsts[target] for target in targets), rest], choice
        return rest

    def _is_negated(self, branch: MachineStep) -> bool:
        """Rewrites a conditional branch as the first of it and its opposite, and says whether that is the opposite."""
        opcode = branch.instruction.opcode
        opposite, place = self._target.opposite_branch(opcode), self._target.condition_operand(opcode)
        if opposite is not None:
            branch.action, branch.instruction = (
                StepKind.COMPUTES,
                branch.instruction._replace(opcode=min(opcode, opposite)),
            )
            return opposite < opcode
        code = branch.shapes[place] if place is not None and place < len(branch.shapes) else None
        if place is None or not isinstance(code, int) or (code >= _ALWAYS and self._target.name != "x86_64"):
            return False
        branch.action, branch.shapes[place] = StepKind.COMPUTES, code & ~1
        return bool(code & 1)

    def _labels(self, block: int) -> dict[Hashable, int]:
        """Where an indirect branch may lead, each block by what makes its address."""
        listed, labels = self._listed[block], dict[Hashable, int]()
        for table, targets in sorted(self._function.jump_tables.items()):
            if set(targets) <= set(listed):
                labels.update({(table, entry): target for entry, target in enumerate(targets)})
        taken = []
        for succ in listed:
            for attribute in self._blocks[succ].attributes:
                if attribute.startswith("ir-block-address-taken"):
                    taken.append((attribute, succ))
        labels.update(sorted(taken))
        return labels

    def _numbered(self) -> list[Piece]:
        """Those that can be reached. An edge skips the empty rest of a block."""
        for number, piece in enumerate(self._all):
            piece.number = number
            for place, succ in enumerate(piece.succs):
                is_rest = succ.block is not None and succ is not self._firsts[succ.block]
                if is_rest and not succ.steps and len(succ.succs) == 1:
                    piece.succs[place] = succ.succs[0]
        walk = depth_first([[succ.number for succ in piece.succs] for piece in self._all], [0])
        for piece in self._all:
            piece.number = -1
        reached = [self._all[number] for number in walk.preorder]
        for number, piece in enumerate(reached):
            piece.number = number
        return reached


def _refuse_attributes(block: MachineBlock) -> None:
    for attribute in block.attributes:
        if not attribute.startswith((_PAD, _ASSEMBLY_TARGET, *_ADDRESS_TAKEN, *ignored.BLOCK_ATTRIBUTES)):
            raise Unliftable(f"%bb.{block.number} has an attribute that is not modelled")


def _refuse_skipped(block: MachineBlock, steps: list[MachineStep]) -> None:
    """An exception enters a landing pad at its label."""
    opcodes = [step.instruction.opcode for step in steps]
    if _PAD in block.attributes and "EH_LABEL" in opcodes:
        for step in steps[: opcodes.index("EH_LABEL")]:
            if "meta" not in step.flags and step.instruction.opcode not in PHIS:
                raise Unliftable(
                    "{node} stands before the label of a landing pad, so it is skipped", step.node
                )


def _unwinding_calls(steps: list[MachineStep]) -> list[MachineStep]:
    """Of a block that has a landing pad: those between its labels, or all if it has none."""
    labels = [place for place, step in enumerate(steps) if step.instruction.opcode == "EH_LABEL"]
    covered = steps[labels[0] : labels[-1]] if len(labels) > 1 else steps
    return [step for step in covered if _may_unwind(step)]


def _may_unwind(step: MachineStep) -> bool:
    is_call = "call" in step.flags or step.instruction.opcode == "INLINEASM"
    return is_call and "terminator" not in step.flags
