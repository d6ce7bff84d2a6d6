"""Cuts instructions, blocks and definitions out of an LLVM module.

The reducer decides on the model what stays (`ir/cut.py`). Each function that it cut is printed anew from its own
lines, with the operands and targets that the cut gives them, and the rest of the text is kept.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Hashable, Iterator, Mapping
from functools import cached_property

from declsched.formats.llvm import LlvmDocument
from declsched.formats.llvm.functions import BLOCK_ADDRESS, Model
from declsched.formats.llvm.spares import Spares
from declsched.formats.llvm.text import PADS, is_debug, locals_in, respelled
from declsched.formats.llvm.tokens import NAME, is_number
from declsched.formats.reduce import ReductionWriter
from declsched.ir.cut import Cut, Successor, Value
from declsched.ir.model import Role

_SIMPLE = r"(?:i\d+|half|float|double|token|void|ptr(?:\s+addrspace\(\d+\))?)"
_FIRST_TYPE = re.compile(rf"\b({_SIMPLE})(?![\w.])(\s*[*(])?|[<\[{{%@]")
_RETURNED = re.compile(rf"((?:<?\{{.*\}}>?|\[.*\]|<.*>|{_SIMPLE}|%{NAME}|\w+)\**)\s*$", re.DOTALL)
_LABEL = re.compile(rf"(\blabel\s+)%{NAME}")
_CASE = re.compile(rf"(i\d+\s+[-\w]+)\s*,\s*label\s+%{NAME}")
_FIRST_PAIR = re.compile(r"\[(?!\s*\d+\s+x\s)")
_CASTS = re.compile(r"trunc|[zs]ext|fp(?:trunc|ext|to[us]i)|[us]itofp|ptrto\w+|inttoptr|\w*cast")
_TYPED_BY_FIRST = re.compile(
    r"f?(?:add|sub|mul)|[usf](?:div|rem)|[la]shr|shl|and|x?or|fneg|freeze|phi|load|call|invoke"
)
_POINTER = "*"  # of a type that is not known


class LlvmReductionWriter(ReductionWriter):
    def __init__(self, document: LlvmDocument) -> None:
        self._source, self._models, self._index = document._source, document._models, document._index

    def is_removable(self, function: int, node: int) -> bool:
        items = self._models[function].items
        return node < len(items) and items[node].op not in PADS

    def type_of(self, function: int, node: int) -> str | None:
        found = _type(self._models[function], node)
        return None if found in (_POINTER, "token", "void") else found

    def has_constants(self, function: int, node: int) -> bool:
        """A null pointer would make its users undefined."""
        return not (_type(self._models[function], node) or "").startswith((_POINTER, "ptr", "token"))

    def write(self, cuts: Mapping[int, Cut]) -> bytes | None:
        text, parts, done = self._source.text, [], 0
        names: dict[str, dict[str, str]] = {}
        for index in sorted(cuts):
            model = self._models[index]
            body = _CutBody(model, cuts[index], text[model.text.start : _span(model).start])
            if not body.keeps_pads():
                return None
            names[model.text.name], span = body.labels, _span(model)
            parts += [text[done : span.start], *(line + self._source.newline for line in body.lines())]
            done = span.stop
        text = "".join(parts) + text[done:]
        try:
            text = BLOCK_ADDRESS.sub(
                lambda found: found[1] + names.get(found[2].strip('"'), {found[3]: found[3]})[found[3]], text
            )
        except KeyError:
            return None
        return self._source.encode(text)

    @cached_property
    def _spares(self) -> Spares:
        return Spares(self._index, self._source.text)

    def spares(self) -> list[Hashable]:
        return self._spares.listed()

    def without(self, spares: Collection[Hashable]) -> bytes:
        return self._source.encode(self._spares.without(spares))


def _span(model: Model) -> range:
    return range(model.text.blocks[0].label.start, model.items[-1].end)


def _type(model: Model, node: int) -> str | None:
    """Only simple types are told apart. A value that its own instruction does not type may be typed by a use."""
    if node < len(model.items):
        op, code = model.items[node].op, model.items[node].code[model.items[node].operands_start :]
        if op in ("alloca", "getelementptr"):
            pointer = re.search(r",\s*(ptr(?:\s+addrspace\(\d+\))?)\s", code)
            return pointer[1] if pointer else _POINTER
        if op in ("icmp", "fcmp"):
            return None if re.match(r"[\w\s]*<", code) else "i1"
        if (op.endswith("pad") and op != "landingpad") or op == "catchswitch":
            return "token"
        if _CASTS.fullmatch(op) or _TYPED_BY_FIRST.fullmatch(op):
            found = _FIRST_TYPE.search(code.rpartition(" to ")[2] if _CASTS.fullmatch(op) else code)
            if found is None:
                return None
            is_derived = found[2] and (found[2][-1] == "*" or op not in ("call", "invoke"))
            return _POINTER if is_derived else found[1]
    use = re.compile(rf"(?:\b({_SIMPLE})|\*)\s+{re.escape(model.function.nodes[node].name)}(?![-\w$.])")
    return next((found[1] or _POINTER for item in model.items if (found := use.search(item.code))), None)


def _constant(type: str | None) -> str:
    """1 can be divided by."""
    if type == "i1":
        return "true"
    return "1" if re.fullmatch(r"i\d+", type or "") else "zeroinitializer"


class _CutBody:
    def __init__(self, model: Model, cut: Cut, header: str) -> None:
        self._model, self._cut, self._header = model, cut, header
        self._nodes, self._blocks = model.function.nodes, model.text.blocks
        self._order, names = dict[int, list[int]](), list[str | None]()
        for block in cut.layout:
            self._order[block] = [node for node in cut.order[block] if node < len(model.items)]
            names += [self._blocks[block].name, *(model.items[node].result for node in self._order[block])]
        first = sum(map(is_number, model.text.parameters))
        # Unnamed values have to be numbered without gaps.
        self._names = {str(name): f"%{number}" for number, name in enumerate(filter(is_number, names), first)}
        kept = (self._blocks[block].name for block in cut.layout)
        self.labels = {name: self._names.get(name, name) for name in kept}
        self._gone = {str(model.items[node].result): node for node in cut.gone if node < len(model.items)}

    def keeps_pads(self) -> bool:
        """A pad opens its block, and only unwinding leads there."""
        items, function = self._model.items, self._model.function
        pads = {self._nodes[node].pin for node, item in enumerate(items) if item.op in PADS}
        for block, members in self._order.items():
            succs = function.blocks[self._cut.endings[block]].succs
            for successor in self._cut.successors[block]:
                if (successor.target in pads) != (
                    self._has_ending(block) and succs[successor.position] in pads
                ):
                    return False
            if any(items[node].op in PADS and self._nodes[node].pin != block for node in members):
                return False
        return True

    def _has_ending(self, block: int) -> bool:
        return any(self._nodes[node].role is Role.TERMINATOR for node in self._order[block][-1:])

    def lines(self) -> Iterator[str]:
        for block, members in self._order.items():
            if self._blocks[block].label.code:
                yield f"{self._label(block)[1:]}:"
            for node in members:
                item = self._model.items[node]
                if not is_debug(item) or self._gone.keys().isdisjoint(locals_in(item.code)):
                    yield "  " + self._instruction(node, block)
            if not self._has_ending(block):
                yield "  " + self._plain_ending(self._cut.successors[block])

    def _label(self, block: int) -> str:
        return self.labels[self._blocks[block].name]

    def _spelled(self, value: Value, replaced: int) -> str:
        if isinstance(value, int) and (name := self._nodes[value].name) not in self._gone:
            return self._names.get(name, name)
        is_whole = isinstance(value, str) and value.count("[") == value.count("]")
        return str(value) if is_whole else _constant(_type(self._model, replaced))

    def _respelled(self, code: str) -> str:
        """The block of a blockaddress may be another function's, so those are left for later."""
        lost = ((name, self._gone[name]) for name in locals_in(code) if name in self._gone)
        names = self._names | {name: self._spelled(self._cut.gone[node], node) for name, node in lost}
        hidden = BLOCK_ADDRESS.sub(lambda found: f"{found[1]}\0{found[3][1:]}", code)
        return respelled(hidden, names).replace("\0", "%")

    def _instruction(self, node: int, block: int) -> str:
        item, successors = self._model.items[node], self._cut.successors[block]
        code = self._respelled(item.code.strip())
        if item.op == "phi":
            pairs = []
            for pred, value in self._cut.incoming[node].items():
                edges = sum(successor.target == block for successor in self._cut.successors[pred])
                pairs += [f"[ {self._spelled(value, node)}, {self._label(pred)} ]" for _ in range(edges)]
            return _FIRST_PAIR.split(code, maxsplit=1)[0] + ", ".join(pairs)
        if self._nodes[node].role is not Role.TERMINATOR:
            return code
        targets = [self._label(successor.target) for successor in successors]
        if item.op == "switch":
            cases = _CASE.findall(code.partition("[")[2])
            listed = (
                f"{cases[successor.position - 1]}, label {self._label(successor.target)} "
                for successor in successors[1:]
            )
            return f"{_LABEL.split(code)[0]}label {targets[0]} [ {''.join(listed)}]"
        return _LABEL.sub(lambda found: found[1] + targets.pop(0), code)

    def _plain_ending(self, successors: list[Successor]) -> str:
        if successors:
            return f"br label {self._label(successors[0].target)}"
        found = _RETURNED.search(self._header.partition("@")[0])
        if found is None:
            return "unreachable"
        return "ret void" if found[1] == "void" else f"ret {found[1]} {_constant(found[1])}"
