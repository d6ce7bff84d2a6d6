"""What the YAML of a function says beside its body. It has to be equal in both versions."""

from __future__ import annotations

import re
from collections.abc import Hashable
from typing import Any

from declsched.formats.mir import ignored
from declsched.formats.mir.aliasing import frame_names
from declsched.formats.mir.cells import members
from declsched.formats.mir.embedded import EmbeddedModule
from declsched.formats.mir.hidden import AMDGPU_VECTOR
from declsched.formats.mir.liveness import System
from declsched.formats.mir.syntax import MachineFunction
from declsched.formats.mir.target import Target

_READ_ELSEWHERE = frozenset({"registers", "stack", "fixedStack", "jumpTable"})
_SLOT = re.compile(r"%(?:fixed-)?stack\.\d+")
# In the first line of a function: what may make it keep more registers than the C convention does.
_OTHER_CONVENTION = re.compile(
    r"\b(?!fastcc|ccc|arm_aapcs)\w+cc\b|\bcc ?\d|_pcs\b|\bvscale x|interrupt|_saved_registers|\+call-saved|\bamdgpu_(?:gfx|cs)"
)


def is_frame_lowered(function: MachineFunction) -> bool:
    """Until then any register may be written, as the prologue that saves it has yet to be made."""
    frame = function.properties.get("frameInfo") or {}
    has_saves = any(slot.fields.get("callee-saved-register") for slot in function.frame.values())
    return has_saves or frame.get("isCalleeSavedInfoValid") == "true"


def has_other_convention(function: MachineFunction, module: EmbeddedModule) -> bool:
    header = module.header(module.key(function.name))
    return not header or bool(_OTHER_CONVENTION.search(header))


def callee_saved(function: MachineFunction, target: Target, system: System) -> list[str]:
    names = {
        *target.callee_saved(system.triple),
        *map(str, function.properties.get("calleeSavedRegisters") or ()),
    }
    names.update(str(slot.fields.get("callee-saved-register", "")) for slot in function.frame.values())
    return sorted(name for name in names if target.register(name))


def reloaded_vectors(function: MachineFunction, target: Target) -> list[str]:
    """On AMDGPU, a caller keeps values in the idle lanes of any vector register. An epilogue reloads those lanes."""
    info = function.properties.get("machineFunctionInfo") or {}
    if target.name != "amdgcn" or info.get("isEntryFunction") == "true":
        return []
    slots = {key for key, slot in function.frame.items() if slot.type == "spill-slot"}
    found = set[str]()
    for block in function.blocks:
        for instruction in block.instructions:
            for member in members(instruction):
                if any(access.loads and access.base in slots for access in member.memory):
                    found.update(operand.name for operand in member.registers if operand.is_def)
    return sorted(name for name in found if AMDGPU_VECTOR.match(name))


def fingerprint(function: MachineFunction) -> dict[str, Hashable]:
    """By the key that a message names."""
    names = frame_names(function)
    skipped = ignored.KEYS | ignored.SHRINK_WRAPPING if is_frame_lowered(function) else ignored.KEYS

    def frozen(value: Any) -> Hashable:
        if isinstance(value, dict):
            return frozenset((key, frozen(inner)) for key, inner in value.items() if key not in skipped)
        if isinstance(value, list):
            return tuple(map(frozen, value))
        slot = _SLOT.match(str(value))
        return names.get(slot[0], value) if slot else str(value)

    found = {}
    for key, value in function.properties.items():
        if key not in skipped and key not in ignored.PROPERTIES and key not in _READ_ELSEWHERE:
            found[key] = frozen(value)
    for key, is_fixed in (("stack", False), ("fixedStack", True)):
        slots = [(names[name], slot) for name, slot in function.frame.items() if slot.is_fixed == is_fixed]
        found[key] = frozenset((name, frozen(slot._asdict())) for name, slot in slots)
    tables = {**(function.properties.get("jumpTable") or {})}
    tables["entries"] = [[number, len(targets)] for number, targets in sorted(function.jump_tables.items())]
    found["jumpTable"] = frozen(tables)
    return found


def changed_field(before: MachineFunction, after: MachineFunction, key: str) -> str | None:
    """For a message: the first that differs, where the key holds a mapping."""
    old, new = before.properties.get(key), after.properties.get(key)
    if not isinstance(old, dict) or not isinstance(new, dict):
        return None
    return next((field for field in new if field not in ignored.KEYS and old.get(field) != new[field]), None)
