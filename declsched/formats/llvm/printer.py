"""Prints a generated program as LLVM IR. Its pointers are typed, as only those are read by LLVM 14 and by all later."""

from __future__ import annotations

from collections.abc import Iterator

from declsched.ir.model import Function, Node
from declsched.ir.sketch import SLOTS, Op, Sketch, literal

_OPCODES: dict[str, str] = {
    **{op: op for op in (Op.ADD, Op.SUB, Op.MUL, Op.XOR, Op.AND)},
    Op.DIV: "{}div",
    Op.LESS: "icmp {}lt",
    Op.EQUAL: "icmp eq",
    Op.UNEQUAL: "icmp ne",
}
_WORDS = f"[{SLOTS} x i32]"


def printed(sketch: Sketch) -> bytes:
    lines = [f"@words = global {_WORDS} zeroinitializer"]
    if _shares(sketch):
        lines += ["", "declare i32 @share(i32) convergent nounwind readnone willreturn"]
    for function in sketch.functions:
        lines += ["", *_Printer(sketch, function).lines()]
    if sketch.unrolled:
        lines += [
            "",
            *(f"!{header + 1} = distinct !{{!{header + 1}, !0}}" for header in sorted(sketch.unrolled)),
        ]
        lines.append('!0 = !{!"llvm.loop.unroll.full"}')
    return "".join(f"{line}\n" for line in lines).encode()


def _shares(sketch: Sketch) -> bool:
    return any(node.op == Op.SHARE for function in sketch.functions for node in function.nodes)


def _operand(node: Node) -> str:
    if node.op == Op.CONST:
        return str(literal(node))
    return node.op if node.op in (Op.TRUE, Op.FALSE) else f"%{node.name}"


class _Printer:
    def __init__(self, sketch: Sketch, function: Function) -> None:
        self._sketch, self._function, self._is_main = sketch, function, function is sketch.functions[-1]
        self._values = list(map(_operand, function.nodes))

    def lines(self) -> Iterator[str]:
        function = self._function
        assert function.schedule is not None
        parameters = ", ".join(f"i32 %{node.name}" for node in function.nodes if node.op == Op.PARAM)
        name = "i32 @program" if self._is_main else "internal i32 @helper"
        yield f"define {name}({parameters}){' convergent' * _shares(self._sketch)} {{"
        for block in function.schedule.layout:
            yield f"{function.blocks[block].name}:"
            members = [function.nodes[index] for index in function.schedule.order[block]]
            for node in members:
                if (code := self._instruction(node, block)) is not None:
                    yield f"  {code}" if node.op == Op.STORE else f"  %{node.name} = {code}"
            yield f"  {self._ending(block, members[-1] if members else None)}{self._hint(block)}"
        yield "}"

    def _instruction(self, node: Node, block: int) -> str | None:
        inputs, blocks = [self._values[value] for value in node.inputs], self._function.blocks
        match node.op:
            case Op.ADDRESS:
                return f"getelementptr inbounds {_WORDS}, {_WORDS}* @words, i32 0, i32 {inputs[0]}"
            case Op.LOCAL:
                return "alloca i32"
            case Op.LOAD:
                return f"load i32, i32* {inputs[0]}"
            case Op.STORE:
                return f"store i32 {inputs[1]}, i32* {inputs[0]}"
            case Op.SELECT:
                return "select i1 {}, i32 {}, i32 {}".format(*inputs)
            case Op.CALL:
                return "call i32 @helper(i32 {}, i32 {})".format(*inputs)
            case Op.SHARE:
                return f"call i32 @share(i32 {inputs[0]})"
            case Op.PHI:
                return "phi i32 " + ", ".join(
                    f"[ {self._values[int(value)]}, %{blocks[pred].name} ]"
                    for pred, value in node.incoming
                    for _ in range(blocks[pred].succs.count(block))
                )
            case op if op in _OPCODES:
                return f"{_OPCODES[op].format('us'[self._sketch.is_signed])} i32 {', '.join(inputs)}"
        return None

    def _ending(self, index: int, last: Node | None) -> str:
        block = self._function.blocks[index]
        targets = [f"label %{self._function.blocks[succ].name}" for succ in block.succs]
        if last is None or last.op not in (Op.BRANCH, Op.RETURN):
            return f"br {targets[0]}" if targets else "unreachable"
        value = self._values[last.inputs[0]]
        if last.op == Op.RETURN:
            return f"ret i32 {value}"
        if block.switch:
            cases = "".join(f"    i32 {case}, {target}\n" for case, target in enumerate(targets[1:], 1))
            return f"switch i32 {value}, {targets[0]} [\n{cases}  ]"
        return f"br i1 {value}, {', '.join(targets)}"

    def _hint(self, block: int) -> str:
        """It goes on the back edge."""
        succs = self._function.blocks[block].succs if self._is_main else ()
        headers = [succ for succ in succs if succ in self._sketch.unrolled and succ <= block]
        return f", !llvm.loop !{headers[0] + 1}" if headers else ""
