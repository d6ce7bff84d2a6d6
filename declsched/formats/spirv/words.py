"""An instruction's operands as a binary has them, so that text and binaries can be compared."""

from __future__ import annotations

import json
import re
import struct
from functools import cache
from pathlib import Path
from typing import Any

from declsched.formats.spirv import grammar
from declsched.formats.spirv.binary import Binary
from declsched.formats.spirv.instruction import EXTENDED, Instruction, Operand
from declsched.formats.spirv.module import Module

_INTEGER = re.compile(r"[-+]?(?:0[xX][0-9a-fA-F]{1,16}|0|[1-9][0-9]{0,19})")
_FLOATS = {16: ("<e", 10, 16), 32: ("<f", 23, 128), 64: ("<d", 52, 1024)}  # fraction bits, NaN's exponent
_NOT_FINITE = re.compile(r"(-?)0x1(?:\.([0-9a-f]+))?p\+(\d+)")
_WORD = 2**32 - 1


@cache
def _table() -> dict[str, Any]:
    table: dict[str, Any] = json.loads(Path(__file__).with_name("enumerants.json").read_bytes())
    return table


def words_of(module: Module, instruction: Instruction) -> tuple[Operand, ...]:
    """Ids stay as they are. So does a token whose number is not known: it then equals only itself."""
    operands, op = instruction.operands, instruction.op
    if len(operands) == len(instruction.ids):
        return tuple(operands)
    if op in EXTENDED and instruction.is_understood:
        named = (*operands[:2], module.extended_name(instruction)[1])
        return named + _plain(module, instruction, 3)
    if op in ("OpConstant", "OpSpecConstant"):
        return operands[0], _number(module, module.definitions.get(instruction.ids[0]), instruction)
    if op == "OpSpecConstantOp" and isinstance(inner := operands[1], str):
        return (operands[0], grammar.OPCODES.get(f"Op{inner}", inner), *_plain(module, instruction, 2))
    return _plain(module, instruction, 0)


def _plain(module: Module, instruction: Instruction, start: int) -> tuple[Operand, ...]:
    if isinstance(module.carrier, Binary):
        return tuple(instruction.operands[start:])
    words: list[Operand] = []
    kinds = list(_table()["taken"].get(instruction.op, ()))
    for token in map(str, instruction.operands[start:]):
        if token[0] == "%":
            words.append(token)
        elif token[0] == '"':
            data = module.carrier.string([token]).encode(errors="surrogateescape") + b"\0"
            words += [int.from_bytes(data[at : at + 4], "little") for at in range(0, len(data), 4)]
        elif _INTEGER.fullmatch(token):
            number = int(token, 0)
            words.append(number & _WORD if -(2**31) <= number <= _WORD else number)
        else:
            known = _table()["values"][kinds.pop(0)] if kinds else {}
            rows = sorted(known[name] for name in set(token.split("|")) if name in known)
            words.append(sum(row[0] for row in rows) if all(map(known.get, token.split("|"))) else token)
            kinds[:0] = [kind for row in rows for kind in row[1:]]
    return tuple(words)


def integer_in(token: Operand) -> int | None:
    """A leading zero could mean octal, so such a number is not read."""
    if isinstance(token, int):
        return token
    return int(token, 0) if _INTEGER.fullmatch(token) else None


def _number(module: Module, declared: Instruction | None, constant: Instruction) -> Operand:
    """The constant's bits."""
    literals = constant.operands[1:]
    spelled = " ".join(map(str, literals))
    if declared is None or declared.op not in ("OpTypeInt", "OpTypeFloat") or not declared.is_understood:
        return spelled
    width = integer_in(declared.operands[0]) or 0
    if not 0 < width <= 64:
        return spelled
    if isinstance(module.carrier, Binary):
        bits = module.carrier.integer(literals)
    elif declared.op == "OpTypeInt":
        bits = integer_in(spelled)
    else:
        bits = _float_bits(spelled, width) if len(declared.operands) == 1 and width in _FLOATS else None
    return spelled if bits is None else bits & (1 << width) - 1


def _float_bits(token: str, width: int) -> int | None:
    layout, fraction_bits, beyond = _FLOATS[width]
    odd = _NOT_FINITE.fullmatch(token.lower())
    if odd and odd[3] == str(beyond):
        digits = odd[2] or "0"
        fraction = (int(digits, 16) << fraction_bits) >> 4 * len(digits)
        return bool(odd[1]) << width - 1 | (2 * beyond - 1) << fraction_bits | fraction
    try:
        is_hex = "x" in token.lower()
        value = float.fromhex(token) if is_hex else float(token)
        packed = struct.pack(layout, value)
    except (ValueError, OverflowError):
        return None
    # The assembler cuts off what Python would round: halves, and hexadecimal digits beyond the precision.
    is_exact = struct.unpack(layout, packed)[0] == value
    return int.from_bytes(packed, "little") if is_exact or (width > 16 and not is_hex) else None
