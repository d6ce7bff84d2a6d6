"""Finds the literal operands, decorations and execution modes of an instruction or a function, as they are spelt."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator

from declsched.formats.spelling import LineSpelling
from declsched.formats.spirv.instruction import Instruction
from declsched.formats.spirv.module import DECORATING, MODES, SpirvModule
from declsched.ir.model import Function, Ref
from declsched.ir.spelling import Qualifier
from declsched.support.text import Place

_LITERALS = re.compile(r'(?<![%\w])[A-Za-z]\w*(?: -?\d+\b)*|"[^"]*"')
# The claims that a word bears on, where they have another name.
_BEARS_ON = {
    "RelaxedPrecision": ("relaxed", "relaxed as"),
    "NoContraction": ("contract",),
    "NonUniform": ("uniform index",),
    "Aligned": ("align",),
    "Pure": ("function control",),
    "Const": ("function control",),
}


class SpirvSpelling(LineSpelling):
    def __init__(
        self,
        function: Function,
        locate: Callable[[Ref], Place | None],
        module: SpirvModule,
        header: Instruction,
        instructions: list[Instruction],
    ) -> None:
        super().__init__(function, locate)
        self._module, self._header, self._instructions = module, header, instructions

    def excerpt(self, ref: Ref) -> str:
        return " ".join(super().excerpt(ref).partition(";")[0].split())

    def qualifiers(self, ref: Ref) -> list[Qualifier]:
        if ref.kind == "node":
            is_own = ref.number < len(self._instructions)
            return list(self._of(self._instructions[ref.number])) if is_own else []
        found = list(self._of(self._header))
        for position, parameter in enumerate(self._module.parameters(self._header)):
            owner = str(parameter.result)
            found += [word._replace(position=position, owner=owner) for word in self._of(parameter)]
        return found

    def _of(self, instruction: Instruction) -> Iterator[Qualifier]:
        yield from self._literals(instruction, None)
        for annotation in self._module.declarations(*DECORATING, *MODES):
            if instruction.result in annotation.ids[:1]:
                yield from self._literals(annotation, Ref("line", annotation.index))

    def _literals(self, instruction: Instruction, line: Ref | None) -> Iterator[Qualifier]:
        _, _, operands = self.excerpt(Ref("line", instruction.index)).partition(instruction.op)
        for word in _LITERALS.findall(operands):
            name, *_ = word.split()
            yield Qualifier(word, frozenset({name.lower(), *_BEARS_ON.get(name, ())}), line=line)
