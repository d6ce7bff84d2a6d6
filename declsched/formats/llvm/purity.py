"""What may move. An instruction that is not listed here is pinned, and counts as a write."""

from __future__ import annotations

import re

from declsched.formats.llvm.text import Item
from declsched.ir.model import Effect

# With nsw, nuw, exact or inbounds these give poison, which harms nothing on a path that does not use it.
_PURE = frozenset(
    """add sub mul shl lshr ashr and or xor fneg fadd fsub fmul fdiv frem icmp fcmp select trunc zext sext fptrunc
    fpext fptoui fptosi uitofp sitofp ptrtoint inttoptr bitcast addrspacecast getelementptr extractelement
    insertelement shufflevector extractvalue insertvalue""".split()
)
_PURE_CALL = re.compile(
    r"@llvm\.([su](min|max)|abs|ctpop|ctlz|cttz|bswap|bitreverse|fsh[lr]|fabs|fmuladd|[su](add|sub|mul)\.(sat|with))\."
)
_DIVISOR = re.compile(r"\bi(\d+) [^,]+, (-?\d+)\s*(?:,|$)")
_BINDS_A_CALL = re.compile(r'noundef|strictfp|\[\s*"')  # the last is an operand bundle
_CONSTANT_DIVISION = re.compile(r"\b[su](?:div|rem) (?:exact )?\(")  # up to LLVM 14
_DIVISIONS = ("udiv", "urem", "sdiv", "srem")
PADS = ("landingpad", "catchpad", "cleanuppad", "catchswitch")


def is_debug(item: Item) -> bool:
    return item.op.startswith("#dbg") or (item.op == "call" and "@llvm.dbg." in item.code)


def effects_of(item: Item) -> frozenset[Effect] | None:
    """None if it is free."""
    op, code = item.op, item.code
    if op in _PURE or (op == "call" and _PURE_CALL.search(code) and not _BINDS_A_CALL.search(code)):
        return frozenset({Effect.TRAPS}) if "(" in code and _CONSTANT_DIVISION.search(code) else None
    if op in _DIVISIONS:
        found = _DIVISOR.search(code)
        modulus = 2 ** min(int(found[1][:4]), 1024) if found else 1
        divisor = int(found[2][:400]) % modulus if found else 0
        return (
            None if divisor and not (op[0] == "s" and divisor == modulus - 1) else frozenset({Effect.TRAPS})
        )
    if op in ("alloca", "freeze", *PADS) or is_debug(item):
        return frozenset()
    if op in ("load", "store") and not re.search(r"\b(volatile|atomic)\b", code):
        return frozenset({Effect.READS if op == "load" else Effect.WRITES, Effect.TRAPS})
    return frozenset({Effect.READS, Effect.WRITES, Effect.TRAPS})
