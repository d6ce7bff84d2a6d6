"""The table that scripts/derive_spirv_grammar.py derives from Khronos' grammar."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

_TABLE: dict[str, Any] = json.loads(Path(__file__).with_name("grammar.json").read_bytes())

VERSION: str = _TABLE["version"]
# For each opcode, its name and the pattern of its operands.
INSTRUCTIONS: dict[int, tuple[str, str]] = {}
OPCODES: dict[str, int] = {}  # by each name, aliases included
for _code, (_pattern, _name, *_aliases) in _TABLE["instructions"].items():
    INSTRUCTIONS[int(_code)] = _name, _pattern
    OPCODES.update(dict.fromkeys([_name, *_aliases], int(_code)))
SHADER_DEBUG_INFO = "NonSemantic.Shader.DebugInfo"
MASKS: frozenset[str] = frozenset(_TABLE["masks"])
SHADER_CAPABILITIES: frozenset[str] = frozenset(_TABLE["shader_capabilities"])
_NAMES: dict[str, dict[str, str]] = {kind: {} for kind in _TABLE["names"]}
for _kind, _values in _TABLE["names"].items():
    for _value, _spellings in _values.items():
        _NAMES[_kind].update(dict.fromkeys([_value, *_spellings], _spellings[0]))
DECORATIONS = frozenset(_NAMES["Decoration"].values())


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
    if row is None:
        return str(number), None
    pattern, name, *_ = row
    return name, pattern
