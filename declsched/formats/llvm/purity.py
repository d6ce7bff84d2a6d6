"""What may move. An instruction that is not listed here is pinned, and counts as a write."""

from __future__ import annotations

import re

from declsched.formats.llvm import ignored
from declsched.formats.llvm.attributes import TRUE_OF_ARITHMETIC, Call, Signatures
from declsched.formats.llvm.index import DATA_LAYOUT, ModuleIndex
from declsched.formats.llvm.text import Item, TextFunction
from declsched.ir.model import Effect

_TRAPS = frozenset({Effect.TRAPS})
_READS = _TRAPS | {Effect.READS}
_ANYTHING = _READS | {Effect.WRITES}

# With nsw, nuw, exact or inbounds these give poison, which harms nothing on a path that does not use it.
_PURE = frozenset(
    """add sub mul shl lshr ashr and or xor fneg fadd fsub fmul fdiv frem icmp fcmp select trunc zext sext fptrunc
    fpext fptoui fptosi uitofp sitofp ptrtoint ptrtoaddr inttoptr bitcast addrspacecast getelementptr
    extractelement insertelement shufflevector extractvalue insertvalue""".split()
)
# LLVM gives an intrinsic its attributes whatever the file says, so a file that a person wrote may lack them.
SPECULATABLE_INTRINSIC = re.compile(
    r"""llvm\.( [su](min|max|cmp) | abs | ctpop | ctlz | cttz | bswap | bitreverse | fsh[lr] | ptrmask
    | [su](add|sub|shl)\.sat | [su](add|sub|mul)\.with\.overflow | fpto[su]i\.sat | is\.fpclass
    | fabs | fma | fmuladd | copysign | canonicalize | (min|max)(num|imum|imumnum) | ldexp | frexp
    | sqrt | powi? | exp(2|10)? | log(2|10)? | a?(sin|cos|tan) | (sin|cos|tan)h | atan2
    | floor | ceil | trunc | nearbyint | l{0,2}(rint|round) | roundeven
    | vector\.reduce\.(f?(add|mul)|and|x?or|[suf](min|max)|f(min|max)imum)
    )(\.|$)""",
    re.VERBOSE,
)
_TIES_TO_ITS_PLACE = frozenset("convergent noduplicate returns_twice strictfp".split())
_SPECIAL_VALUE = re.compile(r"(?<![%@\w.])(?:token|musttail|byval|inalloca|preallocated|swifterror)\b")
_UNDEFINED_IF_BROKEN = re.compile(r"(?<![%@\w.])(?:noundef|dereferenceable)")
_DIVISOR = re.compile(
    r"[^,]*?\bi(\d{1,7})\b.*, (?:(-?\d{1,400})|splat \((i\d+ -?\d{1,400})\)|<((?:i\d+ -?\d{1,400}(?:, )?)+)>)(?:,\s*!.*)?"
)
_CONSTANT_DIVISION = re.compile(r"\b[su](?:div|rem) (?:exact )?\(")  # up to LLVM 14
_DIVISIONS = ("udiv", "urem", "sdiv", "srem")
_ADDRESS_CASTS = ("ptrtoint", "ptrtoaddr", "inttoptr", "addrspacecast")
_MAY_HOLD_A_POINTER = re.compile(r"\bptr\b|\*|\b(?:extractvalue|insertvalue|select)\b.*%\S+ %")
_UNSTABLE_SPACES = re.compile(r"\bni((?::\d+)+)")
_DEBUG_CALL = re.compile(r"\s*+void\s++@llvm\.dbg\.(?:value|declare|addr|assign|label)\(")
_TOUCHES_NOTHING = frozenset({"readnone", "memory(none)"})
_TRUE_ON_ANY_PATH = TRUE_OF_ARITHMETIC | ignored.ATTRIBUTES | {"speculatable", "builtin", "nobuiltin"}
_LONGEST_DIVISOR = 2048  # bits
_FUNCLET_PADS = ("catchpad", "cleanuppad", "catchswitch")
PADS = ("landingpad", *_FUNCLET_PADS)


def is_debug(item: Item) -> bool:
    if item.op == "call":
        return _DEBUG_CALL.match(item.code, item.operands_start) is not None
    return item.op.startswith("#dbg")


class ModulePurity:
    def __init__(self, index: ModuleIndex) -> None:
        self.signatures = Signatures(index)
        layout = _UNSTABLE_SPACES.search(index.value(DATA_LAYOUT))
        self.unstable_spaces = layout[1].split(":")[1:] if layout else []


class Purity:
    """Of the instructions of one function."""

    def __init__(self, module: ModulePurity, function: TextFunction) -> None:
        self._signatures = module.signatures
        own = module.signatures.of_function(function.key).attributes
        items = [item for block in function.blocks for item in block.instructions]
        # A collector may move an object, so the number that a pointer stands for depends on when one asks.
        spaces = "|".join([r"\d+"] if "gc" in own else module.unstable_spaces)
        self._unstable = re.compile(rf"addrspace\(({spaces})\)") if spaces else None
        # Past a statepoint, only the relocated pointers are valid.
        self._relocates = "gc" in own and any(
            "@llvm.experimental.gc.statepoint" in item.code for item in items
        )
        # A call in a funclet has to name it. A coroutine may wake on another thread, with other thread-locals.
        self._ties_calls = any(item.op in _FUNCLET_PADS for item in items) or any(
            "@llvm.coro.suspend" in item.code for item in items if item.op == "call"
        )

    def casts_unstable_pointer(self, item: Item) -> bool:
        return bool(self._unstable and item.op in _ADDRESS_CASTS and self._unstable.search(item.code))

    def effects_of(self, item: Item) -> frozenset[Effect] | None:
        """None if it is free. What only reads, or only may trap, is what `--unpin` frees."""
        op, code = item.op, item.code
        if op in ("alloca", "freeze", *PADS) or is_debug(item):
            return frozenset()
        if (self._relocates and _MAY_HOLD_A_POINTER.search(code)) or self.casts_unstable_pointer(item):
            return _ANYTHING
        if op in _PURE:
            effects = None
        elif op in _DIVISIONS:
            effects = None if _has_safe_divisor(code[item.operands_start :], op[0] == "s") else _TRAPS
        elif op in ("load", "store") and not re.search(r"(?<![%@!\w.])(volatile|atomic)\b", code):
            effects = _READS if op == "load" else _TRAPS | {Effect.WRITES}
        elif op == "call" and (call := self._signatures.of_call(code)):
            effects = self._of_call(call)
        else:
            effects = _ANYTHING
        return _TRAPS if effects is None and "(" in code and _CONSTANT_DIVISION.search(code) else effects

    def _of_call(self, call: Call) -> frozenset[Effect] | None:
        attributes = call.attributes
        if (
            call.has_bundles
            or not attributes.isdisjoint(_TIES_TO_ITS_PLACE)
            or _SPECIAL_VALUE.search(call.site.values + call.declared.values)
        ):
            return _ANYTHING
        if SPECULATABLE_INTRINSIC.match(call.callee):
            return None if _site_holds_on_any_path(call) else _ANYTHING
        if self._ties_calls:
            return _ANYTHING
        declared = call.declared.attributes
        if "speculatable" in declared and not declared.isdisjoint(_TOUCHES_NOTHING):
            # The writer can drop an attribute from an argument, but not from the callee's parameter.
            is_free = _site_holds_on_any_path(call) and not _UNDEFINED_IF_BROKEN.search(call.declared.values)
            return None if is_free else _TRAPS
        if not attributes.issuperset(("nounwind", "willreturn")) or _has_local_meaning(call):
            return _ANYTHING
        if not attributes.isdisjoint(_TOUCHES_NOTHING):
            return _TRAPS
        return _READS if any(map(_only_reads, attributes)) else _ANYTHING


def _site_holds_on_any_path(call: Call) -> bool:
    """Of a call that only computes: whether its own function attributes are true whatever its arguments."""
    return call.site.attributes <= _TRUE_ON_ANY_PATH | _TOUCHES_NOTHING | call.declared.attributes


def _only_reads(attribute: str) -> bool:
    return attribute == "readonly" or (attribute.startswith("memory(") and "write" not in attribute)


def _has_local_meaning(call: Call) -> bool:
    """Many intrinsics mark a place though they touch no memory. Those that LLVM's passes move only read."""
    return call.callee.startswith("llvm.") and not call.callee.startswith(("llvm.masked.", "llvm.expect."))


def _has_safe_divisor(operands: str, is_signed: bool) -> bool:
    """Each lane is a constant other than 0, and other than -1 if signed."""
    found = _DIVISOR.fullmatch(operands)
    if found is None:
        return False
    modulus = 2 ** min(int(found[1]), _LONGEST_DIVISOR)
    lanes = re.findall(r"(?<![i\d])-?\d+", found[2] or found[3] or found[4])
    return all(int(lane) % modulus not in ((0, modulus - 1) if is_signed else (0,)) for lane in lanes)
