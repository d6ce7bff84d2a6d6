"""Reads the body of a machine function: its blocks, their headers and their instructions."""

from __future__ import annotations

import re

from declsched.formats.mir.instructions import parse_instruction, split_at, without_comment
from declsched.formats.mir.syntax import LiveIn, MachineBlock, MachineInstruction
from declsched.formats.sizes import is_too_large, refuse_large
from declsched.support.errors import InputError
from declsched.support.text import clipped

_LABEL = re.compile(r"bb\.(?P<number>\d{1,9})(?:\.(?P<name>[^(]*[^(\s]))?\s*(?:\((?P<attributes>.*)\))?:")
_SUCCESSOR = re.compile(r"%bb\.(\d{1,9})(?:\.[^(\s]+)?(?:\s*\((0x[0-9a-fA-F]{1,8}|0|[1-9]\d{0,9})\))?")
_LIVE_IN = re.compile(r"(\$\w+)(?::\s*(0x[0-9a-fA-F]{1,32}|0|[1-9]\d{0,19}))?")


def read_blocks(lines: list[str], first_line: int) -> list[MachineBlock]:
    if is_too_large(len(lines), len(lines)):
        starts = [line.lstrip()[:3] for line in lines]
        refuse_large(starts.count("bb."), len(starts) - starts.count(""), first_line)
    blocks: dict[int, MachineBlock] = {}
    block: MachineBlock | None = None
    bundle: list[MachineInstruction] = []  # its header first, while its brace is open
    for number, line in enumerate(lines, first_line):
        text = without_comment(line).strip()
        if not text or line[0] == "#":
            continue
        try:
            if text.startswith("bb.") and not bundle:
                block = _read_label(text, number)
                if blocks.setdefault(block.number, block) is not block:
                    raise InputError(f"the block bb.{block.number} is defined twice")
            elif block is None:
                raise InputError(f"expected a block, such as 'bb.0:', and found '{clipped(text)}'")
            elif text.startswith(("successors:", "liveins:")):
                _read_list(block, text)
            else:
                _read_instruction(block, bundle, text, number)
        except InputError as error:
            raise InputError(error.cause, number) from None
        block.last_line = number
    if bundle:
        raise InputError("this bundle is never closed", bundle[0].line)
    return list(blocks.values())


def _read_label(text: str, line: int) -> MachineBlock:
    found = _LABEL.fullmatch(text)
    if not found:
        raise InputError(f"cannot read the label '{clipped(text)}'")
    attributes = tuple(split_at(",", found["attributes"])) if found["attributes"] else ()
    return MachineBlock(int(found["number"]), line, found["name"] or "", attributes)


def _read_list(block: MachineBlock, text: str) -> None:
    key, _, listed = text.partition(":")
    if block.instructions:
        raise InputError(f"'{key}:' has to come before the instructions of its block")
    pattern = _LIVE_IN if key == "liveins" else _SUCCESSOR
    entries = []
    for piece in listed.split(",") if listed else ():
        found = pattern.fullmatch(piece.strip())
        if not found:
            raise InputError(f"cannot read '{clipped(piece.strip())}' as one of the {key}")
        entries.append((found[1], int(found[2], 0) if found[2] else None))
    if key == "liveins":
        block.liveins += [LiveIn(register, lanes) for register, lanes in entries]
    else:
        block.successors = (block.successors or []) + [int(number) for number, _ in entries]
        block.probabilities += [probability for _, probability in entries]


def _read_instruction(block: MachineBlock, bundle: list[MachineInstruction], text: str, line: int) -> None:
    if text == "}":
        if not bundle:
            raise InputError("this '}' closes no bundle")
        header, *members = bundle
        block.instructions.append(header._replace(bundled=tuple(members)))
        bundle.clear()
    elif text[-1] == "{":
        if bundle:
            raise InputError("bundles do not nest")
        bundle.append(parse_instruction(text[:-1].rstrip(), line))
    elif bundle:
        bundle.append(parse_instruction(text, line))
    else:
        block.instructions.append(parse_instruction(text, line))
