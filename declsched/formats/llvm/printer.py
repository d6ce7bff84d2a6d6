"""Prints a generated program as LLVM IR. Its pointers are typed, as only those are read by LLVM 14 and by all later."""

from __future__ import annotations

from collections.abc import Iterator

from declsched.ir.generated import SLOTS, GeneratedProgram, Opcode, literal
from declsched.ir.model import Function, Node

_OPCODES: dict[str, str] = {
    **{op: op for op in (Opcode.ADD, Opcode.SUB, Opcode.MUL, Opcode.XOR, Opcode.AND)},
    Opcode.DIV: "{}div",
    Opcode.LESS: "icmp {}lt",
    Opcode.EQUAL: "icmp eq",
    Opcode.UNEQUAL: "icmp ne",
}
_WORDS = f"[{SLOTS} x i32]"


def printed(program: GeneratedProgram) -> bytes:
    lines = [f"@words = global {_WORDS} zeroinitializer"]
    if _shares(program):
        lines += ["", "declare i32 @share(i32) convergent nounwind readnone willreturn"]
    for function in program.functions:
        lines += ["", *_LlvmPrinter(program, function).lines()]
    if program.unrolled:
        lines += [
            "",
            *(f"!{header + 1} = distinct !{{!{header + 1}, !0}}" for header in sorted(program.unrolled)),
        ]
        lines.append('!0 = !{!"llvm.loop.unroll.full"}')
    return "".join(f"{line}\n" for line in lines).encode()


def _shares(program: GeneratedProgram) -> bool:
    return any(node.op == Opcode.SHARE for function in program.functions for node in function.nodes)


def _operand(node: Node) -> str:
    if node.op == Opcode.CONST:
        return str(literal(node))
    return node.op if node.op in (Opcode.TRUE, Opcode.FALSE) else f"%{node.name}"


class _LlvmPrinter:
    def __init__(self, program: GeneratedProgram, function: Function) -> None:
        self._program, self._function, self._is_main = program, function, function is program.functions[-1]
        self._values = list(map(_operand, function.nodes))

    def lines(self) -> Iterator[str]:
        function = self._function
        assert function.schedule is not None
        parameters = ", ".join(f"i32 %{node.name}" for node in function.nodes if node.op == Opcode.PARAM)
        name = "i32 @program" if self._is_main else "internal i32 @helper"
        attributes = " convergent" if _shares(self._program) else ""
        yield f"define {name}({parameters}){attributes} {{"
        for block in function.schedule.layout:
            yield f"{function.blocks[block].name}:"
            members = [function.nodes[index] for index in function.schedule.order[block]]
            for node in members:
                if (code := self._instruction(node, block)) is not None:
                    yield f"  {code}" if node.op == Opcode.STORE else f"  %{node.name} = {code}"
            yield f"  {self._ending(block, members[-1] if members else None)}{self._hint(block)}"
        yield "}"

    def _instruction(self, node: Node, block: int) -> str | None:
        inputs, blocks = [self._values[value] for value in node.inputs], self._function.blocks
        match node.op:
            case Opcode.ADDRESS:
                return f"getelementptr inbounds {_WORDS}, {_WORDS}* @words, i32 0, i32 {inputs[0]}"
            case Opcode.LOCAL:
                return "alloca i32"
            case Opcode.LOAD:
                return f"load i32, i32* {inputs[0]}"
            case Opcode.STORE:
                return f"store i32 {inputs[1]}, i32* {inputs[0]}"
            case Opcode.SELECT:
                return "select i1 {}, i32 {}, i32 {}".format(*inputs)
            case Opcode.CALL:
                return "call i32 @helper(i32 {}, i32 {})".format(*inputs)
            case Opcode.SHARE:
                return f"call i32 @share(i32 {inputs[0]})"
            case Opcode.PHI:
                return "phi i32 " + ", ".join(
                    f"[ {self._values[int(value)]}, %{blocks[pred].name} ]"
                    for pred, value in node.incoming
                    for _ in range(blocks[pred].succs.count(block))
                )
            case op if op in _OPCODES:
                return f"{_OPCODES[op].format('us'[self._program.is_signed])} i32 {', '.join(inputs)}"
        return None

    def _ending(self, index: int, last: Node | None) -> str:
        block = self._function.blocks[index]
        targets = [f"label %{self._function.blocks[succ].name}" for succ in block.succs]
        if last is None or last.op not in (Opcode.BRANCH, Opcode.RETURN):
            return f"br {targets[0]}" if targets else "unreachable"
        value = self._values[last.inputs[0]]
        if last.op == Opcode.RETURN:
            return f"ret i32 {value}"
        if block.switch:
            cases = "".join(f"    i32 {case}, {target}\n" for case, target in enumerate(targets[1:], 1))
            return f"switch i32 {value}, {targets[0]} [\n{cases}  ]"
        return f"br i1 {value}, {', '.join(targets)}"

    def _hint(self, block: int) -> str:
        """It goes on the back edge."""
        succs = self._function.blocks[block].succs if self._is_main else ()
        headers = [succ for succ in succs if succ in self._program.unrolled and succ <= block]
        return f", !llvm.loop !{headers[0] + 1}" if headers else ""
