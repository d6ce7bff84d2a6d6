"""SPIR-V, as assembly text and as a binary of either byte order."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cached_property, partial
from typing import TYPE_CHECKING

from declsched.formats.document import Document, Expression
from declsched.formats.sizes import refuse_large_text
from declsched.formats.spirv import callees
from declsched.formats.spirv.binary import Binary
from declsched.formats.spirv.expressions import insert, read_expression
from declsched.formats.spirv.functions import read_function
from declsched.formats.spirv.instruction import Carrier, Instruction
from declsched.formats.spirv.module import SpirvModule
from declsched.formats.spirv.origins import SpirvOrigins
from declsched.formats.spirv.placement import refuse_stray_code
from declsched.formats.spirv.purity import Purity
from declsched.formats.spirv.spelling import SpirvSpelling
from declsched.formats.spirv.text import Text
from declsched.formats.spirv.writer import rewrite
from declsched.ir.model import Function, Ref
from declsched.ir.spelling import Spelling
from declsched.support.text import Place, Source

if TYPE_CHECKING:
    from declsched.formats.spirv.listing import Listing


class SpirvDocument(Document):
    format = "spirv"

    def __init__(self, carrier: Carrier) -> None:
        self._carrier = carrier
        self._module = SpirvModule(carrier)
        refuse_stray_code(self._module)
        self._origins = SpirvOrigins(self._module)
        self._purity = purity = Purity(self._module)
        self._bodies = [read_function(self._module, purity, span) for span in self._module.function_spans]
        self.functions = [body.function for body in self._bodies]

    def locate(self, function: int, ref: Ref) -> Place | None:
        body = self._bodies[function]
        described: list[Instruction] = []  # a function or a block has the first source line that is in it
        if ref.kind in ("block", "node"):
            known = body.labels if ref.kind == "block" else body.instructions
            if ref.number >= len(known):
                return None
            instruction = known[ref.number]
            if ref.kind == "block" and body.function.schedule:
                described = [body.instructions[node] for node in body.function.schedule.order[ref.number]]
        elif ref.kind == "line":
            instruction = self._carrier.instructions[ref.number]
        else:
            instruction = self._carrier.instructions[body.span.start]
            if ref.kind == "function":
                described = [instruction, *body.instructions]
        origin = next(filter(None, map(self._origins.of, described or [instruction])), None)
        return self._carrier.place(instruction)._replace(source=origin)

    def node_texts(self, function: int) -> Sequence[str | None]:
        return [self._listing.line(instruction) for instruction in self._bodies[function].instructions]

    @cached_property
    def _listing(self) -> Listing:
        from declsched.formats.spirv.listing import Listing

        return Listing(self._module)

    def spelling(self, function: int) -> Spelling:
        body = self._bodies[function]
        header = self._carrier.instructions[body.span.start]
        return SpirvSpelling(
            body.function, partial(self.locate, function), self._module, header, body.instructions
        )

    def with_call_effects(self) -> list[Function]:
        return callees.with_call_effects(self._module, self._bodies)

    def expression(self, function: int, text: str, used_in: Sequence[int]) -> Expression:
        return read_expression(self._module, self._purity, self._bodies[function], text, used_in)

    def insert(self, function: int, expression: Expression, block: int) -> bytes:
        return insert(self._module, self._bodies[function], expression, block)

    def lines(self) -> list[str]:
        return self._carrier.lines()

    def write(self, results: Mapping[int, Function]) -> bytes:
        changes = [(self._bodies[index], results[index]) for index in sorted(results)]
        return self._carrier.assemble(rewrite(self._module, changes))


def read_text(source: Source) -> SpirvDocument:
    defines = r"%\S++[ \t]++=[ \t]++"
    refuse_large_text(source, rf"{defines}OpFunction\s", rf"{defines}OpLabel", rf"{defines}Op(?!Label|Fun)")
    return SpirvDocument(Text(source))


def read_binary(data: bytes) -> SpirvDocument:
    return SpirvDocument(Binary(data))
