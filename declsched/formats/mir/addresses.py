"""How the common loads and stores of each target form their addresses. These facts are written by hand.

They tell apart accesses at two offsets from one base, and let a pass fold arithmetic into an address or split a load off
an instruction. Any other access has an address that is an unknown function of all its operands.
"""

from __future__ import annotations

import re
from functools import cache
from typing import NamedTuple

from declsched.formats.mir.steps import MachineStep
from declsched.formats.mir.target import Target

_BYTES = {"B": 1, "H": 2, "S": 4, "W": 4, "D": 8, "X": 8, "Q": 16}
_AARCH64 = re.compile(
    r"(?P<access>LD|ST)(?P<kind>R|UR|P)(?P<width>BB|HH|SB[WX]|SH[WX]|SW|[BHSDQWX])(?P<mode>ui|i|ro[WX])"
)
_RISCV = re.compile(r"F?[LS](?P<width>[BHWD])U?")
_ARM = re.compile(r"t2(?:LD|ST)RS?(?P<width>[BHD]?)i(?:12|8)|(?:LD|ST)R(?P<arm_width>B?)i12")
_THUMB = re.compile(r"t(?:LD|ST)R(?P<width>[BH]?)(?:sp)?i")
_VFP = re.compile(r"V(?:LD|ST)R(?P<width>[SD])")
_VFP_SUBTRACTS = 0x100
_X86_ODD = re.compile(r"GATHER|SCATTER|INSERTPS|MASKMOV|^BT|^LEA")
X86_ADDRESS = 5  # operands: base, scale, index, displacement and segment
_X86_FOLDED = re.compile(r"(\w+?)m(i8?|_Int|_NF|_ND)?")
_X86_ALIGNED = re.compile(r"V?MOV(?:AP|DQA)")
_X86_LOAD = re.compile(
    r"V?MOV(?:S[SD]Z?rm_alt|(?:[AU]P[SD]|DQ[AU](?:8|16|32|64)?)(?:Y|Z|Z128|Z256)?rm)|MOV(?:8|16|32|64)rm"
)


class ScaledIndex(NamedTuple):
    place: int
    extension: str  # of its low 32 bits: "sign", "zero" or none
    factor: int


class Addressing(NamedTuple):
    """`size` bytes at `offset` from what some operands give."""

    name: str  # of the access, whatever form its address has
    places: tuple[int, ...]  # of those operands, the base first
    offset: int
    size: int
    used_up: range  # all operands of the address
    scaled: ScaledIndex | None = None  # on AArch64


def addressing(step: MachineStep, target: Target) -> Addressing | None:
    opcode = step.instruction.opcode
    if target.name == "x86_64":
        return _x86(step, target)
    if target.name == "aarch64":
        found = _AARCH64.fullmatch(opcode)
        return _aarch64(step, found) if found else None
    if target.name == "arm":
        return _arm(step)
    found = _RISCV.fullmatch(opcode) if target.name.startswith("riscv") else None
    return _with_offset(step, opcode, 1, _BYTES[found["width"]], 1) if found else None


def _with_offset(step: MachineStep, name: str, base: int, size: int, scale: int) -> Addressing | None:
    offset = step.shapes[base + 1] if base + 1 < len(step.shapes) else None
    if not isinstance(offset, int):
        return None
    return Addressing(name, (base,), offset * scale, size, range(base, base + 2))


def _aarch64(step: MachineStep, found: re.Match[str]) -> Addressing | None:
    width, is_pair = found["width"], found["kind"] == "P"
    size = _BYTES[width[1] if width[0] == "S" and len(width) > 1 else width[0]]
    name = f"{found['access']}{'P' if is_pair else 'R'}{width}"
    if is_pair:
        return _with_offset(step, name, 2, 2 * size, size)
    if not found["mode"].startswith("ro"):
        return _with_offset(step, name, 1, size, size if found["mode"] == "ui" else 1)
    _, _, _, is_signed, is_scaled, *_ = *step.shapes, None, None, None, None, None
    if is_signed not in (0, 1) or is_scaled not in (0, 1):
        return None
    extension = ""
    if found["mode"] == "roW":
        extension = "sign" if is_signed else "zero"
    index = ScaledIndex(2, extension, size if is_scaled else 1)
    return Addressing(name, (1, 2), 0, size, range(1, 5), index)


def _arm(step: MachineStep) -> Addressing | None:
    opcode = step.instruction.opcode
    if found := _ARM.fullmatch(opcode):
        width = found["width"] or found["arm_width"] or "W"
        return _with_offset(step, opcode, 2 if width == "D" else 1, _BYTES[width], 1)
    if found := _THUMB.fullmatch(opcode):
        size = _BYTES[found["width"] or "W"]
        return _with_offset(step, opcode, 1, size, size)
    found = _VFP.fullmatch(opcode)
    coded = _with_offset(step, opcode, 1, _BYTES[found["width"]], 1) if found else None
    if coded is None:
        return None
    distance = coded.offset % _VFP_SUBTRACTS * _BYTES["W"]
    return coded._replace(offset=-distance if coded.offset & _VFP_SUBTRACTS else distance)


@cache
def x86_address(target: Target, opcode: str) -> range:
    """The operands of its address, or none."""
    classes = [operand.register_class for operand in target.opcode(opcode).operands]
    if classes.count("segment_reg") != 1 or _X86_ODD.search(opcode):
        return range(0)
    end = classes.index("segment_reg") + 1
    return range(end - X86_ADDRESS, end) if end >= X86_ADDRESS else range(0)


def _x86(step: MachineStep, target: Target) -> Addressing | None:
    operands = x86_address(target, step.instruction.opcode)
    sizes = {place.size for place in step.places}
    if not operands or operands.stop > len(step.shapes) or len(sizes) != 1:
        return None
    (base, scale, index, displacement, segment), (size,) = operands, sizes
    offset = step.shapes[displacement]
    if not isinstance(offset, int) or not size:
        return None
    return Addressing(step.instruction.opcode, (base, scale, index, segment), offset, size, operands)


def is_x86_load(step: MachineStep, target: Target) -> bool:
    """Whether it only fills a register with the bytes that it says, and asks for no alignment that they lack."""
    opcode, (place, *_) = step.instruction.opcode, step.places
    if not _X86_LOAD.fullmatch(opcode) or not place.size:
        return False
    filled = target.register_class(target.opcode(opcode).operands[0].register_class)
    alignments = [int(value) for name, value in step.instruction.memory[0].attributes if name == "align"]
    is_aligned = min(alignments, default=place.size) >= place.size or not _X86_ALIGNED.match(opcode)
    return filled is not None and filled.bits == 8 * place.size and is_aligned


@cache
def x86_register_form(target: Target, opcode: str) -> str | None:
    """The opcode that takes a register where this one loads, as ADD32rr does for ADD32rm."""
    found = _X86_FOLDED.fullmatch(opcode)
    if not found or not x86_address(target, opcode) or opcode.startswith(("MOV", "VMOV")):
        return None
    name = f"{found[1]}r{found[2] or ''}"
    folded, plain = target.opcode(opcode), target.opcode(name)
    is_alike = (
        len(plain.operands) == len(folded.operands) - X86_ADDRESS + 1 and plain.def_count == folded.def_count
    )
    return name if plain.is_known and is_alike else None
