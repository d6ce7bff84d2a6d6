"""The table that scripts/derive_spirv_grammar.py derives from Khronos' grammar."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

_TABLE: dict[str, Any] = json.loads(Path(__file__).with_name("grammar.json").read_bytes())

VERSION: str = _TABLE["version"]
# For each opcode, its name and the pattern of its operands.
INSTRUCTIONS: dict[int, tuple[str, str]] = {
    int(code): (row[1], row[0]) for code, row in _TABLE["instructions"].items()
}
OPCODES: dict[str, int] = {
    name: int(code) for code, row in _TABLE["instructions"].items() for name in row[1:]
}
SHADER_DEBUG_INFO = "NonSemantic.Shader.DebugInfo"
MASKS: frozenset[str] = frozenset(_TABLE["masks"])
SHADER_CAPABILITIES: frozenset[str] = frozenset(_TABLE["shader_capabilities"])
_NAMES: dict[str, dict[str, str]] = {
    kind: {spelling: names[0] for value, names in values.items() for spelling in (value, *names)}
    for kind, values in _TABLE["names"].items()
}


def enumerant(kind: str, operand: str | int) -> str:
    """The main name of a value, which text spells out and a binary numbers."""
    return _NAMES[kind].get(str(operand), str(operand))


def operands_of(kind: str, value: int) -> str | None:
    """The pattern of the operands that a value (or one bit of a mask) brings. None if it is unknown."""
    pattern: str | None = _TABLE["operands"][kind].get(str(value))
    return pattern


def extended(set_name: str, number: str | int) -> tuple[str, str | None]:
    """The name of an extended instruction, and the pattern of its operands if that is known."""
    if set_name.startswith(SHADER_DEBUG_INFO):
        set_name = f"{SHADER_DEBUG_INFO}.100"  # later versions only add instructions
    row = _TABLE["extended"].get(set_name, {}).get(str(number))
    return (row[1], row[0]) if row else (str(number), None)
