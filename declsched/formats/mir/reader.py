"""Reads a .mir file: an optional module of LLVM IR, and then one YAML document for each function.

Opening a file only finds where its documents begin and end. A function is parsed when it is first asked for.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cached_property, partial
from itertools import pairwise
from typing import Any, NamedTuple

from declsched.formats.mir.body import read_blocks
from declsched.formats.mir.syntax import (
    PHIS,
    FrameObject,
    MachineFunction,
    MachineInstruction,
    MachineOperand,
    OperandKind,
    RegisterOperand,
)
from declsched.formats.mir.yaml_text import read_mapping
from declsched.support.errors import InputError
from declsched.support.text import NEWLINE, Source, clipped

# These run on text that has a line feed before and after every line.
_MARKER = re.compile(r"\n(?:---|\.\.\.)(?=\s)")
_CONTENT = re.compile(r"\n[ \t]*+[^#\s]")
_MODULE = re.compile(r"\n---[ \t]+\|[-+\d]*[^\n]*")
_NAME = re.compile(r"\nname:[^\n]*")
_BODY = re.compile(r"\nbody:[ \t]*(?:\|[-+\d]*[ \t]*(?:#[^\n]*)?|''|\"\"|)(?=\n)")
_UNINDENTED = re.compile(r"\n[^\s#]")
_TRIPLE = re.compile(r'\n[ \t]*+target triple\s*+=\s*+"([^"\n]*)"')


class FunctionText(NamedTuple):
    name: str
    line: int  # of its `---`
    text: str  # its whole document, which begins with a line feed. Equal texts are equal functions.


class MirFile:
    def __init__(self, source: Source) -> None:
        self.source = source
        self.module = ""  # the embedded LLVM IR, still indented, and with the line numbers of the file
        self.texts: list[FunctionText] = []
        self._parsed: dict[int, MachineFunction] = {}
        for line, text in _documents(source.text):
            if opening := _MODULE.match(text):
                if self.module or self.texts:
                    raise InputError("a module of LLVM IR can only be the first document", line)
                self.module = "\n" * (line - 1) + text[opening.end() :]
            elif _CONTENT.search(text, 1 if _MARKER.match(text) else 0):
                self.texts.append(FunctionText(_name_in(text, line), line, text))
        # YAML lets the last `...` be left out, but llc never does that.
        if "\nexposesReturnsTwice:" in text:
            raise InputError(
                "the file is cut short: llc ends each function with '...'", line + text.count("\n") - 2
            )
        seen = set()
        for name, line, _ in self.texts:
            if name in seen:
                raise InputError(f"the function '{clipped(name)}' is defined twice", line)
            seen.add(name)

    @cached_property
    def triple(self) -> str:
        found = _TRIPLE.search(self.module)
        return found[1] if found else ""

    def function(self, index: int) -> MachineFunction:
        if index not in self._parsed:
            self._parsed[index] = _read_function(self.texts[index])
        return self._parsed[index]


def _documents(text: str) -> Iterator[tuple[int, str]]:
    """Each with its first line."""
    if "\r" in text:
        text = NEWLINE.sub("\n", text)
    text = f"\n{text}\n"
    starts = [found.start() for found in _MARKER.finditer(text)]
    line = 1
    for start, end in pairwise([0, *starts, len(text) - 1]):
        yield line, text[start : end + 1]
        line += text.count("\n", start, end)


def _name_in(text: str, line: int) -> str:
    found = _NAME.search(text)
    if found:
        line += text.count("\n", 0, found.start())
        name = read_mapping(found[0][1:], line).get("name")
        if name and isinstance(name, str):
            return name
    raise InputError("a machine function needs a 'name:'", line)


def _read_function(document: FunctionText) -> MachineFunction:
    name, line, text = document
    opening = _BODY.search(text)
    if not opening:
        raise InputError(f"the function '{clipped(name)}' has no 'body: |'. Is the file cut short?", line)
    following = _UNINDENTED.search(text, opening.end())
    end = following.start() if following else len(text)
    body = text[opening.end() : end]
    around = text[1 : opening.start()] + "\n"
    if following:
        around += "\n" * body.count("\n") + text[end:]
    properties = read_mapping(around, line)
    properties.pop("name", None)
    blocks = read_blocks(body.split("\n"), line + text.count("\n", 0, opening.start()))
    function = MachineFunction(name, line, blocks, {}, {}, {}, {}, properties)
    for key, read in _SECTIONS.items():
        try:
            if properties.get(key):
                read(function, properties[key])
        except (AttributeError, KeyError, TypeError, ValueError):
            place = line + text.count("\n", 0, max(text.find(f"\n{key}:"), 0))
            raise InputError(
                f"an entry of '{key}' lacks a field, repeats an id or has a bad value", place
            ) from None
    _resolve_names(function)
    return function


def _by_id(entries: Any) -> dict[int, dict[str, Any]]:
    found = {}
    for entry in entries:
        fields = {**entry}
        found[int(fields.pop("id"))] = fields
    if len(found) < len(entries):
        raise ValueError("an id is repeated")
    return found


def _read_registers(function: MachineFunction, entries: Any) -> None:
    for number, fields in _by_id(entries).items():
        function.classes[f"%{number}"] = fields["class"].lower()


def _read_frame(function: MachineFunction, entries: Any, is_fixed: bool = False) -> None:
    for number, fields in _by_id(entries).items():
        type, name = str(fields.pop("type", "default")), str(fields.pop("name", ""))
        offset, size = int(fields.pop("offset", 0)), int(fields.pop("size", 0))
        key = f"%fixed-stack.{number}" if is_fixed else f"%stack.{number}"
        function.frame[key] = FrameObject(is_fixed, type, offset, size, name, fields)


def _read_jump_tables(function: MachineFunction, section: Any) -> None:
    numbers = {block.number for block in function.blocks}
    for number, fields in _by_id(section.get("entries", [])).items():
        targets = [int(name.removeprefix("%bb.").partition(".")[0]) for name in fields.get("blocks", [])]
        if not numbers.issuperset(targets):
            raise ValueError("there is no such block")
        function.jump_tables[number] = targets


def _check_fields(names: tuple[str, ...], _: MachineFunction, entries: Any) -> None:
    if not all(isinstance(entry[name], str) for entry in entries for name in names):
        raise TypeError("a field is not a scalar")


_SECTIONS: dict[str, Any] = {
    "registers": _read_registers,
    "stack": _read_frame,
    "fixedStack": partial(_read_frame, is_fixed=True),
    "constants": lambda function, entries: function.constants.update(_by_id(entries)),
    "jumpTable": _read_jump_tables,
    "liveins": partial(_check_fields, ("reg",)),
    "callSites": partial(_check_fields, ("bb", "offset")),
    "calledGlobals": partial(_check_fields, ("bb", "offset")),
    "frameInfo": lambda _, section: section.keys(),
    "machineFunctionInfo": lambda _, section: section.keys(),
}


def _resolve_names(function: MachineFunction) -> None:
    """Gathers the classes that operands spell, and refuses a reference to what the function lacks."""
    blocks = {block.number for block in function.blocks}
    known: dict[OperandKind, Any] = {
        OperandKind.BLOCK: blocks,
        OperandKind.STACK: function.frame,
        OperandKind.CONSTANT: function.constants,
        OperandKind.JUMP_TABLE: function.jump_tables,
    }
    for block in function.blocks:
        for successor in block.successors or ():
            if successor not in blocks:
                raise InputError(
                    f"there is no block bb.{successor}, which is listed as a successor", block.line
                )
        for instruction in block.instructions:
            for member in (instruction, *instruction.bundled):
                _note_operands(function, member)
    for operand, line in function.operands.items():
        if not isinstance(operand, RegisterOperand):
            if operand.kind in known and operand.value not in known[operand.kind]:
                raise InputError(f"the function has no {clipped(operand.text)}", line)
        elif operand.register_class:
            declared = function.classes.setdefault(operand.name, operand.register_class)
            if declared != operand.register_class:
                raise InputError(
                    f"{operand.name} has two classes, {declared} and {operand.register_class}", line
                )


def _note_operands(function: MachineFunction, instruction: MachineInstruction) -> None:
    for operand in instruction.operands:
        function.operands.setdefault(operand, instruction.line)
    for access in instruction.memory:
        if access.base.startswith(("%stack.", "%fixed-stack.")) and access.base not in function.frame:
            raise InputError(f"the function has no {access.base}", instruction.line)
    if instruction.opcode in PHIS:
        values, sources = instruction.operands[1::2], instruction.operands[2::2]
        has_values = all(isinstance(value, RegisterOperand) for value in values)
        if not has_values or len(values) != len(sources) or not all(map(_is_block, sources)):
            raise InputError("a phi lists pairs of a register and a block", instruction.line)


def _is_block(operand: MachineOperand) -> bool:
    return not isinstance(operand, RegisterOperand) and operand.kind is OperandKind.BLOCK
