"""The facts of rules/mir.lp about the ends of blocks, and about the frames of calls."""

from __future__ import annotations

from itertools import pairwise

from declsched.formats.mir.control_flow import flags_of
from declsched.formats.mir.liveness import Facts
from declsched.formats.mir.syntax import MachineBlock, MachineInstruction, OperandKind
from declsched.formats.mir.target import Target
from declsched.ir.model import Ref

Numbered = list[tuple[Ref, MachineInstruction]]
_UNLISTED_ENTRIES = ("landing-pad", "inlineasm-br-indirect-target")


def is_entered_sideways(block: MachineBlock) -> bool:
    """By an exception or by inline assembly, so that no branch has to name it."""
    return any(attribute in _UNLISTED_ENTRIES for attribute in block.attributes)


def state_terminators(
    facts: Facts, block: Ref, body: Numbered, places: dict[int, int], target: Target
) -> None:
    """`places` gives the place in the layout of each block's number."""
    terminators = []
    for node, instruction in body:
        # GlobalISel marks the start of an invoke with a terminator that anything may follow.
        if "terminator" in flags_of(instruction, target) and instruction.opcode != "G_INVOKE_REGION_START":
            terminators.append((node, instruction))
            facts["machine_terminator"].append((node,))
    if terminators and terminators[-1] != body[-1]:
        return  # its end is out of order, and nothing more can be told from it
    if body and "return" in flags_of(body[-1][1], target):
        facts["returns_from"].append((block, body[-1][0]))
    _state_branches(facts, block, terminators, places, target)


def _state_branches(
    facts: Facts, block: Ref, terminators: Numbered, places: dict[int, int], target: Target
) -> None:
    direct = [(node, branch) for node, branch in terminators if _is_direct_branch(branch, target)]
    unconditional = [node for node, branch in direct if "barrier" in flags_of(branch, target)]
    if unconditional and "barrier" not in flags_of(terminators[-1][1], target):
        facts["dead_branch"].append((terminators[-1][0], unconditional[0]))
        if _is_overlooked(terminators, block, places, target):
            facts["tolerated"].append((terminators[-1][0],))
    elif len(direct) == len(terminators):
        live = [(node, branch) for node, branch in direct if not unconditional or node <= unconditional[0]]
        for node, branch in live:
            facts["jumps"].append((node, block, Ref("block", _place_of_target(branch, places))))
        if not _is_analysed(len(direct) - len(unconditional), len(unconditional), target):
            facts["tolerated"] += [(node,) for node, _ in live]
            return
        facts["plain_exit"].append((block,))
        if not unconditional:
            facts["falls_through"].append((block,))


def _is_analysed(conditional: int, unconditional: int, target: Target) -> bool:
    """Whether the target's analyzeBranch makes sense of so many branches. Only then does the verifier check them."""
    if unconditional > 1 and target.name.startswith("riscv"):
        return False
    if unconditional > 1 and target.name == "aarch64":
        return conditional == 0
    return conditional <= 1


def _is_overlooked(terminators: Numbered, block: Ref, places: dict[int, int], target: Target) -> bool:
    """The verifier sees a terminator after an unconditional branch only if the target's analyzeBranch reads on."""
    # It passes over the writes of $exec, and gives up on anything else but a branch.
    if target.name == "amdgcn":
        first = next(
            instruction for _, instruction in terminators if not instruction.opcode.endswith("_term")
        )
        return not _is_direct_branch(first, target)
    if not all(_is_direct_branch(instruction, target) for _, instruction in terminators):
        return True
    if target.name == "x86_64":  # it takes the pair for a conditional branch that falls through
        return _place_of_target(terminators[-1][1], places) == block.number + 1
    return target.name != "arm"


def _place_of_target(branch: MachineInstruction, places: dict[int, int]) -> int:
    return places[branch.values(OperandKind.BLOCK)[0]]


def _is_direct_branch(instruction: MachineInstruction, target: Target) -> bool:
    flags = target.opcode(instruction.opcode).flags
    is_direct = "branch" in flags and "indirect_branch" not in flags
    return is_direct and len(instruction.values(OperandKind.BLOCK)) == 1


def state_call_frames(facts: Facts, ref: Ref, block: MachineBlock, body: Numbered, target: Target) -> None:
    """Sizes are strings, since the rules would take a number for a node."""
    if not target.call_frame:
        return
    opening, closing = target.call_frame
    steps = [ref]
    for node, instruction in body:
        if instruction.opcode in target.call_frame:
            size, pushed_before, *_ = *instruction.values(OperandKind.IMMEDIATE), 0, 0
            if instruction.opcode == opening:
                facts["opens_frame"].append((node, str(size + pushed_before)))
            elif instruction.opcode == closing:
                facts["closes_frame"].append((node, str(size)))
            steps.append(node)
    facts["next_frame_step"] += pairwise(steps)
    if steps[-1] != ref:
        facts["last_frame_step"].append((ref, steps[-1]))
    for attribute in block.attributes:
        if attribute.startswith("call-frame-size "):
            facts["stated_frame"].append((ref, attribute.split()[-1]))
