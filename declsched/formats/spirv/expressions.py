"""A new instruction, written as assembly text, with or without `%result =`."""

from __future__ import annotations

from collections.abc import Sequence

from declsched.formats.document import Expression, ForeignName
from declsched.formats.spirv.functions import ROLES, FunctionBody
from declsched.formats.spirv.instruction import Instruction
from declsched.formats.spirv.module import SpirvModule, refuse_bad_operands
from declsched.formats.spirv.purity import Purity
from declsched.formats.spirv.text import Text
from declsched.ir.model import Node, Role
from declsched.support.errors import InputError
from declsched.support.text import Source


def _instruction(module: SpirvModule, body: FunctionBody, text: str) -> Instruction:
    prefix = "" if text.lstrip().startswith("%") else f"%{module.carrier.bound} = "
    carrier = Text(Source((prefix + text).encode()))
    new = carrier.instructions[0] if len(carrier.instructions) == 1 else None
    if new is None or not new.is_understood or new.op in (*ROLES, "OpLabel"):
        raise InputError("expected one instruction with a result, such as 'OpIAdd %uint %a %b'", 1, 1)
    refuse_bad_operands(new, carrier)
    for name in new.ids:
        if name not in module.definitions or module.owner.get(name, body.span.start) != body.span.start:
            raise ForeignName(
                f"{name} is not an id in function '{body.function.name}'", 1, text.find(name) + 1
            )
    if new.result in module.definitions:
        raise InputError(f"{new.result} is already defined", 1, 1)
    return new


def read_expression(
    module: SpirvModule, purity: Purity, body: FunctionBody, text: str, used_in: Sequence[int]
) -> Expression:
    new = _instruction(module, body, text)
    values = {instruction.result: index for index, instruction in enumerate(body.instructions)}
    node = Node(str(new.result), new.op, inputs=tuple(values[name] for name in new.ids if name in values))
    return Expression(text, node, purity.of(new).is_free, (), tuple(used_in))


def insert(module: SpirvModule, body: FunctionBody, expression: Expression, block: int) -> bytes:
    new, function = _instruction(module, body, expression.text), body.function
    assert function.schedule is not None
    members = function.schedule.order[block]
    last = next(node for node in members if function.nodes[node].role in (Role.MERGE, Role.TERMINATOR))
    glued_to = function.nodes[last].glued_to
    anchor, operands = body.instructions[last if glued_to is None else glued_to], list(new.operands)
    if not isinstance(module.carrier, Text):
        if not all(_is_word(str(token)) for token in [new.result, *operands]):
            raise InputError("for a binary, write every id and operand of the instruction as a number")
        operands = [word if word in new.ids else int(word) for word in operands]
    added = anchor.changed(operands, new.result, new.op)
    return module.carrier.assemble(
        [*module.instructions[: anchor.index], added, *module.instructions[anchor.index :]]
    )


def _is_word(token: str) -> bool:
    digits = token.removeprefix("%")
    return digits.isdecimal() and int(digits) < 2**32
