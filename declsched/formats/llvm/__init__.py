"""Textual LLVM IR, from LLVM 14 on. It needs no LLVM, and keeps the text of each instruction."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from declsched.formats.document import Document, Expression, ForeignName
from declsched.formats.llvm.functions import BLOCK_ADDRESS, Model
from declsched.formats.llvm.index import DefinitionKind, ModuleIndex, without_block_comments
from declsched.formats.llvm.inferred_layout import inferred_layout
from declsched.formats.llvm.origins import Origins
from declsched.formats.llvm.spelling import LlvmSpelling
from declsched.formats.llvm.text import (
    INSTRUCTION_START,
    TERMINATORS,
    Item,
    locals_in,
    parse_instruction,
    read_functions,
    refuse_dangling,
)
from declsched.formats.llvm.tokens import NAME, is_number
from declsched.formats.sizes import refuse_large_text
from declsched.ir.model import ENTRY, Function, Node, Ref
from declsched.ir.spelling import Spelling
from declsched.support.errors import InputError
from declsched.support.text import Place, Source

if TYPE_CHECKING:
    from declsched.formats.llvm.semantics import ModuleSemantics
    from declsched.ir.semantics import Semantics

_ADDRESS_TAKEN = re.compile(rf'"[^"]*+"|;[^\r\n]*+|{BLOCK_ADDRESS.pattern}')
_DEBUG_LOCATION = re.compile(r", !dbg !\d+")


class LlvmDocument(Document):
    format = "llvm"

    def __init__(self, source: Source) -> None:
        refuse_large_text(source, r"define\s", rf"{NAME}:", INSTRUCTION_START)
        self._source = source
        self._index = index = ModuleIndex(without_block_comments(source))
        self._types = {definition.key for definition in index.of_kind(DefinitionKind.TYPE)}
        self._models = [Model(source, text, self._types, index) for text in read_functions(source, index)]
        refuse_dangling(source, index)
        self._outlines = [model.function for model in self._models]
        if "blockaddress" in index.text:
            taken = {(name.strip('"'), block) for _, name, block in _ADDRESS_TAKEN.findall(index.text)}
            for function in self._outlines:
                if function.blocks and (function.name, function.blocks[ENTRY].name) in taken:
                    function.facts["address_taken"] = [(Ref("block", ENTRY),)]

    @property
    def outlines(self) -> list[Function]:
        return self._outlines

    @cached_property
    def functions(self) -> list[Function]:  # type: ignore[override]
        for index, function in enumerate(self._outlines):
            if not function.skipped:
                self._semantics.effects(index).state()
        return self._outlines

    @cached_property
    def _semantics(self) -> ModuleSemantics:
        from declsched.formats.llvm.semantics import ModuleSemantics
        from declsched.formats.llvm.semantics.module import Module

        return ModuleSemantics(Module(self._index), self._models, is_cautious=True)

    def semantics(self, function: int) -> Semantics:
        return self._semantics.of(function)

    def locate(self, function: int, ref: Ref) -> Place | None:
        if ref.kind == "line":
            return self._source.place(self._source.line_starts[ref.number - 1])
        model = self._models[function]
        item, codes = None, list[str]()
        if ref.kind == "function":
            codes = [model.text.header]
        elif ref.kind == "block":  # it has the source line of the first instruction in it that has one
            block = model.text.blocks[ref.number]
            item, codes = block.label, [instruction.code for instruction in block.instructions]
        elif ref.kind == "node" and (item := model.item_of(ref.number)):
            codes = [item.code]
        origin = next(filter(None, map(Origins(self._index).of, codes)), None)
        return self._source.place(item.code_start if item else model.text.start)._replace(source=origin)

    def node_texts(self, function: int) -> Sequence[str | None]:
        model = self._models[function]
        texts: list[str | None] = []
        for item in model.items:
            texts.append(_DEBUG_LOCATION.sub("", " ".join(map(str.strip, item.code.splitlines()))))
        return texts + [None] * (len(model.function.nodes) - len(texts))

    def spelling(self, function: int) -> Spelling:
        return LlvmSpelling(self._source, self._index, self._models[function])

    def lines(self) -> list[str]:
        return self._source.lines()

    def with_defaults_of(self, later: Document) -> bytes | None:
        line = inferred_layout(self._index, later._index) if isinstance(later, LlvmDocument) else None
        return None if line is None else self._source.encode(f"{self._source.text}\n{line}\n")

    def expression(self, function: int, text: str, used_in: Sequence[int]) -> Expression:
        model, item = self._models[function], Item(0, 0, len(text), text)
        if not parse_instruction(item) or item.op in (*TERMINATORS, "phi") or len(text.splitlines()) > 1:
            raise InputError("expected one instruction, such as 'add i32 %a, %b'", 1, 1)
        taken = {*model.values, *(block.name for block in model.text.blocks)}
        if item.result in taken or is_number(item.result):
            raise InputError(f"the result needs a name of its own, not {item.result}", 1, 1)
        for name in set(locals_in(text)) - {item.result, *taken, *self._types}:
            raise ForeignName(f"{name} is not a value in @{model.text.name}", 1, text.find(name) + 1)
        name = item.result or next(
            name for number in range(1, len(taken) + 2) if (name := f"%new{number}") not in taken
        )
        inputs = tuple(model.values[local] for local in locals_in(text) if local in model.values)
        node, line = Node(name, item.op, inputs=inputs), text.strip()
        if not (item.result or item.op == "store" or " void " in text):
            line = f"{name} = {line}"
        is_free = self._semantics.effects(function).of(item) is None
        return Expression(line, node, is_free, (), tuple(used_in))

    def insert(self, function: int, expression: Expression, block: int) -> bytes:
        model = self._models[function]
        assert model.function.schedule is not None
        last = model.function.schedule.order[block][-1]
        while (previous := model.function.nodes[last].glued_to) is not None:
            last = previous
        text, at = self._source.text, model.items[last].start
        return self._source.encode(f"{text[:at]}  {expression.text}{self._source.newline}{text[at:]}")

    def write(self, results: Mapping[int, Function]) -> bytes:
        from declsched.formats.llvm.writer import rewrite

        text, parts, done = self._source.text, [], 0
        numbers: dict[str, dict[str, str]] = {}
        for index in sorted(results):
            model = self._models[index]
            body, numbers[model.text.name] = rewrite(self._source, model, results[index])
            parts += [text[done : model.text.blocks[0].label.start], body]
            done = model.items[-1].end

        def renumbered(address: re.Match[str]) -> str:
            return address[1] + numbers.get(address[2].strip('"'), {}).get(address[3], address[3])

        return self._source.encode(BLOCK_ADDRESS.sub(renumbered, "".join(parts) + text[done:]))
