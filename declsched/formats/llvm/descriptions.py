"""How a message names an instruction that has no result to go by."""

from __future__ import annotations

import re

from declsched.formats.llvm.placement import callee
from declsched.formats.llvm.text import Item, locals_in
from declsched.formats.llvm.tokens import NAME

_NAMED = re.compile(rf'([%@]{NAME})|"[^"]*+"')
_NOUNS = {"br": "branch", "indirectbr": "indirect branch", "ret": "return", "unreachable": "`unreachable`"}
_LINKS = {"ret": "of", "resume": "of", "switch": "on", "indirectbr": "on"}


def describe(item: Item, types: set[str]) -> str:
    op, operands = item.op, item.code[item.operands_start :]
    if op in ("call", "invoke", "callbr"):
        return f"the {op} of {callee(item) or 'inline assembly'}"
    if op == "store":
        pointers = [name for name in _NAMED.findall(operands.partition(",")[2]) if name and name not in types]
        return f"the store to {pointers[0]}" if pointers else "the store"
    named = [name for name in locals_in(operands) if name not in types]
    if op.startswith("#dbg"):
        return f"the debug record of {named[0]}" if named else "a debug record"
    if op == "br" and len(named) < 3:
        return f"the branch to {' or '.join(named)}"
    noun = f"the {_NOUNS.get(op, op)}"
    if not named or (op == "switch" and "%" not in operands.partition(",")[0]):
        return noun
    return f"{noun} {_LINKS.get(op, 'from' if op.endswith('ret') else 'on')} {named[0]}"
