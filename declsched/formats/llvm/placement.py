"""States the facts that rules/llvm.lp, exceptions.lp and convergence.lp read.

One pass over the blocks finds the instructions that LLVM's verifier ties to a place: exception pads and their parents,
calls that have to end their function, convergence tokens, and a few intrinsics. It only states what it finds, and the
rules judge it.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence

from declsched.formats.llvm.text import PADS, Item, locals_in
from declsched.formats.llvm.tokens import NAME
from declsched.ir.model import Node, Ref

Table = dict[str, list[tuple[Ref | int | str, ...]]]

NO_PAD = -1
_EXCEPTION_OPS = frozenset([*PADS, "invoke", "cleanupret", "catchret"])
_CALLEE = re.compile(rf'"[^"]*+"|([%@]{NAME})\s*\(')
_MUSTTAIL = re.compile(r"\bmusttail\s+call$")
_UNWIND = re.compile(rf"\bunwind\s+label\s+(%{NAME})")
_HANDLER = re.compile(rf"(?<!unwind )label\s+(%{NAME})")
_PARENT = re.compile(rf'(?:\bwithin|\bfrom|"funclet"\s*\(\s*token)\s+(%{NAME})')
_TOKEN = re.compile(rf'"convergencectrl"\s*\(\s*token\s+(%{NAME})')
_RETURNS_NOTHING = re.compile(r"\s*void\s*(?:,|$)|.*\s(?:undef|poison)\s*(?:,\s*!.*)?$")
_CONVERGENCE = "@llvm.experimental.convergence."
_NEVER_UNWINDS = ("@llvm.donothing", "@llvm.seh.")
_OBJC_RUNTIME = re.compile(r"@llvm\.objc\.(?!clang\.arc\.|arc\.annotation\.)")


def callee(item: Item) -> str:
    """Empty for inline assembly."""
    return next(filter(None, _CALLEE.findall(item.code, item.operands_start)), "")


def named_pad(item: Item) -> str | None:
    """The pad that a call or another pad says it is within, or that a `catchret` or a `cleanupret` leaves."""
    found = _PARENT.search(item.code)
    return found[1] if found else None


def _ending(call: Item) -> tuple[str, str] | None:
    """For a call that has to end its function: the exit, and the one instruction that may come between the two."""
    if _MUSTTAIL.search(call.code, 0, call.operands_start):
        return "ret", "bitcast"
    name = callee(call) if "@llvm." in call.code else ""
    if name.startswith("@llvm.experimental.deoptimize"):
        return "ret", ""
    return ("unreachable", "call") if name.startswith("@llvm.amdgcn.cs.chain") else None


def _node(index: int) -> Ref:
    return Ref("node", index)


class Placement:
    """Also marks the nodes that reordering a block has to leave in place."""

    def __init__(
        self,
        items: Sequence[Item],
        nodes: Sequence[Node],
        values: Mapping[str, int],
        blocks: Mapping[str, int],
        facts: Table,
    ) -> None:
        self._items, self._nodes, self._values, self._blocks = items, nodes, values, blocks
        self._facts = defaultdict(list, facts)

    def facts(self, order: Sequence[Sequence[int]]) -> Table:
        for members in order:
            pad = next((at for at, index in enumerate(members) if self._items[index].op in PADS), 0)
            self._misplaced([(members[pad], node) for node in members[:pad] if self._counts(node)])
            has_ended = False
            for at, index in enumerate(members):
                item = self._items[index]
                if item.op.startswith("#dbg"):
                    self._add("marker", index)
                elif item.op in ("call", "invoke", "callbr"):
                    self._call(index)
                    if not has_ended and (ending := _ending(item)):
                        self._last_call(index, members[at + 1 :], *ending)
                        has_ended = True  # a second such call is reported as standing after the first
                if item.op in _EXCEPTION_OPS:
                    self._exception(index)
        if self._facts.keys() & {"last_call", "kills_for"}:
            for index, item in enumerate(self._items):
                if item.op in ("ret", "unreachable"):
                    self._add("opcode", index, item.op)
        return dict(self._facts)

    def _add(self, predicate: str, node: int, *more: Ref | int | str) -> None:
        self._facts[predicate].append((_node(node), *more))

    def _counts(self, node: int) -> bool:
        return self._items[node].op != "phi" and not self._items[node].op.startswith("#dbg")

    def _misplaced(self, pairs: Sequence[tuple[int, int]]) -> None:
        """Tells a repair which node has to get ahead of which."""
        for node, later in pairs:
            self._nodes[node].ahead_of += (later,)
            self._add("has_own_rule", node, _node(later))

    def _operands(self, item: Item) -> list[int]:
        """Also in dead code, where a node has no inputs."""
        names = locals_in(item.code[item.operands_start :])
        return [self._values[name] for name in names if name in self._values]

    def _call(self, index: int) -> None:
        item = self._items[index]
        if (token := _TOKEN.search(item.code)) and token[1] in self._values:
            self._add("token_use", index, _node(self._values[token[1]]))
        if "@llvm." in item.code:
            self._intrinsic(index, callee(item))

    def _intrinsic(self, index: int, name: str) -> None:
        item = self._items[index]
        if name.startswith(_CONVERGENCE):
            self._add("token", index, name.removeprefix(_CONVERGENCE))
        if name == f"{_CONVERGENCE}entry":
            self._add("entry_only", index)
        elif name == "@llvm.localescape":
            for node in [index, *self._operands(item)]:
                self._add("entry_only", node)
        elif name.startswith("@llvm.callbr.landingpad"):
            self._nodes[index].is_fence = True
            for jump in self._operands(item):
                self._add("asm_landing", index, _node(jump))
        elif name.startswith("@llvm.experimental.gc.relocate"):
            for token in self._operands(item):
                self._add("relocates", index, _node(token))
        elif name == "@llvm.amdgcn.kill" and item.op == "callbr":
            for target in _HANDLER.findall(item.code)[1:]:
                self._add("kills_for", index, Ref("block", self._blocks[target]))
        elif name == "@llvm.amdgcn.unreachable":
            self._add("opcode", index, "unreachable")
        elif _OBJC_RUNTIME.match(name) and named_pad(item) is None:
            self._add("outside_funclets", index)

    def _last_call(self, call: int, rest: Sequence[int], exit_op: str, escort: str) -> None:
        self._add("last_call", call, exit_op)
        self._nodes[call].is_fence = True
        result, between = call, [node for node in rest[:-1] if self._counts(node)]
        for node in between:
            item = self._items[node]
            is_cast = item.op == "bitcast" and self._operands(item) == [call]
            if item.op == escort and (is_cast or callee(item) == "@llvm.amdgcn.unreachable"):
                self._add("escorts", node, _node(call))
                between.remove(node)
                result = node if is_cast else call
                break
        for end in rest[-1:]:
            item = self._items[end]
            if item.op == "ret" and not _RETURNS_NOTHING.match(item.code, item.operands_start):
                self._add("call_result", call, _node(result))
                self._add("returns", end, next(map(_node, self._operands(item)), -1))
        self._misplaced([(node, call) for node in between])
        # Where the input keeps the rule, the search is told to keep the run whole.
        for previous, node in zip([call, *rest], [] if between else rest, strict=False):
            self._nodes[node].glued_to = previous

    def _exception(self, index: int) -> None:
        item, code = self._items[index], " ".join(self._items[index].code.split())
        self._add("opcode", index, item.op)
        self._nodes[index].is_fence |= item.op in PADS
        if item.op != "landingpad" and not (item.op == "invoke" and callee(item).startswith(_NEVER_UNWINDS)):
            parent = named_pad(item)
            known = self._values.get(parent) if parent else None
            self._add("in_pad", index, NO_PAD if known is None else _node(known))
        if unwind := _UNWIND.search(code):
            self._add("unwinds_to", index, Ref("block", self._blocks[unwind[1]]))
        for handler in _HANDLER.findall(code) if item.op == "catchswitch" else ():
            self._add("handler", index, Ref("block", self._blocks[handler]))
