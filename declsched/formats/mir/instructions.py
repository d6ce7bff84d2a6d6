"""Parses and prints one instruction. The grammar is that of LLVM's MIParser.cpp:

    [DEFS =] [FLAGS] OPCODE [OPERANDS] [ATTRIBUTES] [:: MEMORY OPERANDS]

Most operands recur many times in a file, and most instructions in its other version, so each text is parsed once.
"""

from __future__ import annotations

import re
from functools import lru_cache

from declsched.formats.mir.syntax import (
    NO_REGISTER,
    MachineInstruction,
    MachineOperand,
    MemoryOperand,
    OperandKind,
    RegisterOperand,
    ValueOperand,
)
from declsched.support.errors import InputError
from declsched.support.text import clipped

# Those of a MachineInstruction that its text gives.
_Fields = tuple[
    str, tuple[MachineOperand, ...], tuple[str, ...], tuple[MemoryOperand, ...], tuple[tuple[str, str], ...]
]
_CACHED = 1 << 16
_NUMBER = r"\d{1,20}"
_STRING = r'"[^"]*+"'
_NAME = rf"(?:[-\w.$]++|{_STRING})"
_OFFSET = rf"(?:\s*(?P<sign>[-+])\s*(?P<offset>{_NUMBER}))?"
_REGISTER_FLAGS = "implicit-def|implicit|def|internal|dead|killed|undef|early-clobber|renamable|debug-use"
_INSTRUCTION_FLAGS = (
    "frame-setup|frame-destroy|nnan|ninf|nsz|arcp|contract|afn|reassoc|nuw|nsw|nusw|exact|nofpexcept|nomerge"
    "|unpredictable|noconvergent|nneg|disjoint|samesign|inbounds"
)
_ATTRIBUTES = frozenset(
    "pre-instr-symbol post-instr-symbol heap-alloc-marker pcsections mmra cfi-type deactivation-symbol"
    " debug-instr-number debug-location".split()
)

_HEAD = re.compile(
    rf'(?:(?P<defs>[^="!]++)=\s*)?(?P<flags>(?:(?:{_INSTRUCTION_FLAGS})\s+)*)(?P<opcode>[A-Za-z_]\w*+)(?:\s+|$)'
)
_REGISTER = re.compile(
    rf"(?P<flags>(?:(?:{_REGISTER_FLAGS})\s+)*)"
    r"(?P<name>\$\w++|_|%(?!(?:bb|stack|fixed-stack|const|jump-table|subreg|ir|ir-block)\.)[-\w$]++)"
    rf"(?:\.(?P<subregister>\w++))?(?::(?P<class>\w++))?"
    rf"(?:\s*\(tied-def (?P<tied>{_NUMBER})\))?(?:\s*\((?P<type>[sp]\d+|<[\w ]+>)\))?"
)
_TARGET_FLAGS = re.compile(r"target-flags\(([^()]*+)\)\s*")
_COMMENT = r"(?:\s*/\*.*\*/)?"
_CALL_LIKE = (
    "intrinsic|intpred|floatpred|shufflemask|dbg-instr-ref|blockaddress|target-index|liveout|lanemask"
)
_TYPE = r"[isp]\d+|half|bfloat|float|double|x86_fp80|fp128|ppc_fp128"
_VALUES = [
    (kind, convert, re.compile(pattern))
    for kind, convert, pattern in (
        (OperandKind.IMMEDIATE, int, rf"(?P<value>-?{_NUMBER}){_COMMENT}"),
        (OperandKind.BLOCK, int, rf"%bb\.(?P<value>{_NUMBER})(?:\.{_NAME})?"),
        (OperandKind.STACK, str, rf"(?P<value>%(?:fixed-)?stack\.{_NUMBER})(?:\.[^\s+]+)?"),
        (OperandKind.CONSTANT, int, rf"%const\.(?P<value>{_NUMBER}){_OFFSET}"),
        (OperandKind.JUMP_TABLE, int, rf"%jump-table\.(?P<value>{_NUMBER})"),
        (OperandKind.GLOBAL, str, rf"(?P<value>@{_NAME}){_OFFSET}"),
        (OperandKind.SYMBOL, str, rf"(?P<value>&{_NAME}|<mcsymbol .*>){_OFFSET}"),
        (OperandKind.SUBREGISTER, str.lower, r"%subreg\.(?P<value>\w+)"),
        (OperandKind.METADATA, str, r"(?P<value>!\d+|(?:distinct )?!\w*[({].*[)}]|<0x[0-9a-f]+>)"),
        (OperandKind.MASK, str, r"(?P<value>[A-Za-z]\w*+|CustomRegMask\([$\w, ]*+\))"),
        (OperandKind.LITERAL, str, rf"(?P<value>(?:{_CALL_LIKE})\(.*\)){_OFFSET}"),
        (OperandKind.LITERAL, str, rf"(?P<value>(?:{_TYPE}) [-+\w.]+|\.\w+)"),  # .name is a target's own form
    )
]
_ORDERING = "unordered|monotonic|acquire|release|acq_rel|seq_cst"
_MEMORY = re.compile(
    rf"(?P<flags>(?:(?:volatile|non-temporal|dereferenceable|invariant|{_STRING})\s+)*)"
    r"(?P<access>load store|load|store)\s+"
    rf"(?:syncscope\((?P<scope>{_STRING})\)\s+)?(?P<orderings>(?:(?:{_ORDERING})\s+){{0,2}})"
    rf"(?:\((?P<type>[sp]\d+|<[\w ]+>)\)|(?P<bytes>{_NUMBER})|unknown-size)"
    rf"(?:\s+(?:from|into|on)\s+(?:(?P<slot>%(?:fixed-)?stack\.{_NUMBER})(?:\.[^\s+]+)?|unknown-address"
    rf"|(?P<base>%ir\.(?:{_NAME}|<badref>)|@{_NAME}|`[^`]*+`|stack|got|jump-table|constant-pool"
    rf"|call-entry [@&]{_NAME}|custom {_STRING})))?{_OFFSET}"
)
_MEMORY_ATTRIBUTE = re.compile(rf"(align|basealign|addrspace)\s+({_NUMBER})|(![a-z.]+)\s+([!<].*)")
_FIXED_SIZE = re.compile(r"s(?P<bits>\d{1,9})|<(?P<count>\d{1,9}) x s(?P<element>\d{1,9})>")
_NEEDS_SCANNING = re.compile(r'["`(){}/]')
_PUNCTUATION = re.compile(r'"[^"]*+"|`[^`]*+`|/\*.*?(?:\*/|$)|::|[(){},;"`]')


def without_comment(line: str) -> str:
    if ";" in line:
        for token in _PUNCTUATION.finditer(line):
            if token[0] == ";":
                return line[: token.start()]
    return line


def split_at(separator: str, text: str) -> list[str]:
    """Splits outside brackets, quotes and comments."""
    if separator not in text or not _NEEDS_SCANNING.search(text):
        return [piece.strip() for piece in text.split(separator)]
    pieces, start, depth = [], 0, 0
    for token in _PUNCTUATION.finditer(text):
        if token[0] in ("(", "{"):
            depth += 1
        elif token[0] in (")", "}"):
            depth -= 1
        elif token[0] == separator and depth == 0:
            pieces.append(text[start : token.start()].strip())
            start = token.end()
    return [*pieces, text[start:].strip()]


def parse_instruction(text: str, line: int = 0) -> MachineInstruction:
    """`text` is stripped, and has neither a comment nor the brace of a bundle."""
    return MachineInstruction(*_parsed(text), (), line)


@lru_cache(_CACHED)
def _parsed(text: str) -> _Fields:
    head = _HEAD.match(text)
    if not head:
        raise InputError(f"expected an instruction, and found '{clipped(text)}'")
    operands: list[MachineOperand] = []
    if head["defs"]:
        operands.extend(_definition(piece.strip()) for piece in head["defs"].split(","))
    rest = text[head.end() :]
    listed, separator, last = rest.partition("::")
    accesses = [last.strip()] if separator else []
    if "::" in last or _NEEDS_SCANNING.search(listed):
        listed, *accesses = split_at("::", rest)
    if len(accesses) > 1:
        raise InputError("an instruction has one '::' at most")
    pieces = split_at(",", listed) if listed.strip() else []
    attributes: list[tuple[str, str]] = []
    while pieces and pieces[-1].partition(" ")[0] in _ATTRIBUTES:
        name, _, value = pieces.pop().partition(" ")
        attributes.insert(0, (name, _attribute_value(name, value.strip())))
    if head["opcode"] == "CFI_INSTRUCTION":
        directive = ", ".join(pieces)
        operands.append(ValueOperand(OperandKind.CFI, directive, text=directive))
    else:
        operands.extend(map(_operand, pieces))
    memory = _memory_operands(accesses[0]) if accesses else ()
    flags = tuple(head["flags"].split())
    return head["opcode"], tuple(operands), flags, memory, tuple(attributes)


def _attribute_value(name: str, text: str) -> str:
    if not text:
        raise InputError(f"{name} needs a value")
    if isinstance(_operand(text), RegisterOperand):
        raise InputError(f"{name} cannot be a register")
    return text


@lru_cache(_CACHED)
def _definition(text: str) -> RegisterOperand:
    operand = _operand(text)
    if not isinstance(operand, RegisterOperand):
        raise InputError(f"expected a register before the '=', and found '{clipped(text)}'")
    return operand._replace(is_def=True)


@lru_cache(_CACHED)
def _operand(text: str) -> MachineOperand:
    if found := _REGISTER.fullmatch(text):
        flags = tuple(found["flags"].split())
        return RegisterOperand(
            _register_name(found["name"]),
            "implicit-def" in flags or "def" in flags,
            flags,
            (found["subregister"] or "").lower(),
            found["class"] or "",
            int(found["tied"]) if found["tied"] else None,
            found["type"] or "",
        )
    prefix = _TARGET_FLAGS.match(text)
    target_flags, start = (prefix[1], prefix.end()) if prefix else ("", 0)
    for kind, convert, pattern in _VALUES:
        if found := pattern.fullmatch(text, start):
            return ValueOperand(kind, convert(found["value"]), _offset(found), target_flags, text)
    raise InputError(f"cannot read the operand '{clipped(text)}'" if text else "an operand is missing")


def _register_name(text: str) -> str:
    """To llc, %01 is %1."""
    if text.startswith("%0") and text[1:].isdecimal():
        return f"%{text[1:].lstrip('0') or 0}"
    return NO_REGISTER if text == "_" else text


def _offset(found: re.Match[str]) -> int:
    groups = found.groupdict()
    return int(groups["sign"] + groups["offset"]) if groups.get("offset") else 0


@lru_cache(_CACHED)
def _memory_operands(text: str) -> tuple[MemoryOperand, ...]:
    return tuple(map(_memory_operand, split_at(",", text)))


def _memory_operand(text: str) -> MemoryOperand:
    access, *rest = split_at(",", text[1:-1])
    found = _MEMORY.fullmatch(access)
    attributes = [match for piece in rest if (match := _MEMORY_ATTRIBUTE.fullmatch(piece))]
    if not found or len(attributes) < len(rest) or text[0] + text[-1] != "()":
        raise InputError(f"cannot read the memory operand '{clipped(text)}'")
    type = f"s{8 * int(found['bytes'])}" if found["bytes"] else found["type"]
    return MemoryOperand(
        loads="load" in found["access"],
        stores="store" in found["access"],
        flags=tuple(re.findall(rf"{_STRING}|\S+", found["flags"])),
        scope=(found["scope"] or "").strip('"'),
        orderings=tuple(found["orderings"].split()),
        type=type or "unknown-size",
        size=_size_in_bytes(type or ""),
        base=found["slot"] or found["base"] or "",
        offset=_offset(found),
        attributes=tuple((match[1] or match[3], match[2] or match[4]) for match in attributes),
        text=text,
    )


def _size_in_bytes(type: str) -> int | None:
    found = _FIXED_SIZE.fullmatch(type)
    if not found:
        return None
    bits = int(found["bits"]) if found["bits"] else int(found["count"]) * int(found["element"])
    return (bits + 7) // 8


def operand_text(operand: MachineOperand) -> str:
    if isinstance(operand, ValueOperand):
        return operand.text
    text = " ".join((*operand.flags, operand.name))
    if operand.subregister:
        text += f".{operand.subregister}"
    if operand.register_class:
        text += f":{operand.register_class}"
    if operand.tied_def is not None:
        text += f"(tied-def {operand.tied_def})"
    return f"{text}({operand.type})" if operand.type else text


def instruction_text(instruction: MachineInstruction) -> str:
    """Its line as llc prints it, without what it bundles."""
    left, right = [], []
    for operand in instruction.operands:
        if (
            isinstance(operand, RegisterOperand)
            and operand.is_def
            and not {"def", "implicit-def"} & {*operand.flags}
        ):
            left.append(operand_text(operand))
        else:
            right.append(operand_text(operand))
    right.extend(f"{name} {value}" for name, value in instruction.attributes)
    words = [f"{', '.join(left)} ="] if left else []
    words += [*instruction.flags, instruction.opcode]
    if right:
        words.append(", ".join(right))
    if instruction.memory:
        words += ["::", ", ".join(access.text for access in instruction.memory)]
    return " ".join(words)
