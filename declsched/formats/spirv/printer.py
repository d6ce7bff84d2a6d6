"""Prints a generated program as a compute shader. Its memory is one buffer, at set 0 and binding 0.

The main function loads its parameters from the first words of the buffer, and stores its result in the last. The
program's variant chooses the buffer's storage class, and whether blocks have OpLine markers.
"""

from __future__ import annotations

from collections.abc import Iterator

from declsched.ir.generated import COMPARISONS, SLOTS, GeneratedProgram, Opcode, literal
from declsched.ir.model import Function, Node

_OPCODES: dict[str, str] = {
    Opcode.ADD: "OpIAdd",
    Opcode.SUB: "OpISub",
    Opcode.MUL: "OpIMul",
    Opcode.XOR: "OpBitwiseXor",
    Opcode.AND: "OpBitwiseAnd",
    Opcode.DIV: "Op{}Div",
    Opcode.LESS: "Op{}LessThan",
    Opcode.EQUAL: "OpIEqual",
    Opcode.UNEQUAL: "OpINotEqual",
    Opcode.SELECT: "OpSelect",
    Opcode.LOAD: "OpLoad",
}
_SUBGROUP = 3  # the scope
_HEAD = """; SPIR-V
; Version: 1.3
OpCapability Shader
{capabilities}OpMemoryModel Logical GLSL450
OpEntryPoint GLCompute %main "main"
OpExecutionMode %main LocalSize 1 1 1
{file}OpDecorate %words ArrayStride 4
OpMemberDecorate %block 0 Offset 0
OpDecorate %block {decoration}
OpDecorate %buffer DescriptorSet 0
OpDecorate %buffer Binding 0
%void = OpTypeVoid
%bool = OpTypeBool
%int = OpTypeInt 32 {signedness}
%true = OpConstantTrue %bool
%false = OpConstantFalse %bool
{constants}%words = OpTypeArray %int %c{slots}
%block = OpTypeStruct %words
%block_pointer = OpTypePointer {storage} %block
%word_pointer = OpTypePointer {storage} %int
%local_pointer = OpTypePointer Function %int
%buffer = OpVariable %block_pointer {storage}
%main_type = OpTypeFunction %void
%helper_type = OpTypeFunction %int %int %int"""


def printed(program: GeneratedProgram) -> bytes:
    nodes = [node for function in program.functions for node in function.nodes]
    constants = {
        0,
        _SUBGROUP,
        SLOTS - 1,
        SLOTS,
        *(literal(node) for node in nodes if node.op in (Opcode.CONST, Opcode.PARAM)),
    }
    storage, decoration = (("Uniform", "BufferBlock"), ("StorageBuffer", "Block"))[program.variant % 2]
    shares = any(node.op == Opcode.SHARE for node in nodes)
    head = _HEAD.format(
        capabilities="OpCapability GroupNonUniformArithmetic\n" if shares else "",
        constants="".join(f"%c{value} = OpConstant %int {value}\n" for value in sorted(constants)),
        file='%file = OpString "program"\n' if _has_lines(program) else "",
        signedness=int(program.is_signed),
        storage=storage,
        decoration=decoration,
        slots=SLOTS,
    )
    lines = head.splitlines()
    for function in program.functions:
        lines += _SpirvPrinter(program, function).lines()
    return "".join(f"{_aligned(line)}\n" for line in lines).encode()


def _has_lines(program: GeneratedProgram) -> bool:
    return program.variant // 2 % 4 == 0


def _aligned(line: str) -> str:
    result, equals, rest = line.rpartition(" = ")
    return line if line[0] == ";" else f"{result + equals:>15}{rest}"


class _SpirvPrinter:
    def __init__(self, program: GeneratedProgram, function: Function) -> None:
        self._program, self._function, self._is_main = program, function, function is program.functions[-1]
        prefix = "%" if self._is_main else "%h_"
        self._labels = [prefix + block.name for block in function.blocks]
        self._ids = [
            ("%" if node.op in (Opcode.CONST, Opcode.TRUE, Opcode.FALSE) else prefix) + node.name
            for node in function.nodes
        ]

    def lines(self) -> Iterator[str]:
        function = self._function
        assert function.schedule is not None
        if self._is_main:
            yield "%main = OpFunction %void None %main_type"
        else:
            yield "%helper = OpFunction %int None %helper_type"
            yield from (f"%h_p{position} = OpFunctionParameter %int" for position in range(2))
        for block in function.schedule.layout:
            yield f"{self._labels[block]} = OpLabel"
            members = function.schedule.order[block]
            line = [f"OpLine %file {block + 1} 0"] if _has_lines(self._program) else []
            yield from line
            for index in sorted(members, key=lambda index: function.nodes[index].op != Opcode.LOCAL):
                yield from self._instructions(function.nodes[index], self._ids[index])
            yield from line if members else ()
            yield from self._ending(block, function.nodes[members[-1]] if members else None)
        yield "OpFunctionEnd"

    def _instructions(self, node: Node, result: str) -> Iterator[str]:
        inputs = " ".join(self._ids[value] for value in node.inputs)
        match node.op:
            case Opcode.PARAM if self._is_main:
                yield f"{result}_at = OpAccessChain %word_pointer %buffer %c0 %c{literal(node)}"
                yield f"{result} = OpLoad %int {result}_at"
            case Opcode.RETURN if self._is_main:
                yield f"{result}_at = OpAccessChain %word_pointer %buffer %c0 %c{SLOTS - 1}"
                yield f"OpStore {result}_at {inputs}"
            case Opcode.ADDRESS:
                yield f"{result} = OpAccessChain %word_pointer %buffer %c0 {inputs}"
            case Opcode.LOCAL:
                yield f"{result} = OpVariable %local_pointer Function"
            case Opcode.STORE:
                yield f"OpStore {inputs}"
            case Opcode.CALL:
                yield f"{result} = OpFunctionCall %int %helper {inputs}"
            case Opcode.SHARE:
                yield f"{result} = OpGroupNonUniformIAdd %int %c{_SUBGROUP} Reduce {inputs}"
            case Opcode.PHI:
                pairs = (f"{self._ids[int(value)]} {self._labels[pred]}" for pred, value in node.incoming)
                yield f"{result} = OpPhi %int {' '.join(pairs)}"
            case op if op in _OPCODES:
                opcode = _OPCODES[op].format("US"[self._program.is_signed])
                yield f"{result} = {opcode} {'%bool' if op in COMPARISONS else '%int'} {inputs}"

    def _ending(self, index: int, last: Node | None) -> Iterator[str]:
        block, labels = self._function.blocks[index], self._labels
        for merge in (merge for merge in self._function.merges if merge.header == index):
            is_loop = merge.continue_target is not None
            control = "Unroll" if is_loop and self._is_main and index in self._program.unrolled else "None"
            opcode = "OpLoopMerge" if is_loop else "OpSelectionMerge"
            yield " ".join([opcode, *(labels[operand] for operand in merge.operands), control])
        targets = [labels[succ] for succ in block.succs]
        if last is None or last.op not in (Opcode.BRANCH, Opcode.RETURN):
            yield f"OpBranch {targets[0]}" if targets else "OpUnreachable"
        elif last.op == Opcode.RETURN:
            yield "OpReturn" if self._is_main else f"OpReturnValue {self._ids[last.inputs[0]]}"
        elif block.switch:
            cases = (f"{value} {target}" for value, target in enumerate(targets[1:], 1))
            yield " ".join(["OpSwitch", self._ids[last.inputs[0]], targets[0], *cases])
        else:
            yield " ".join(["OpBranchConditional", self._ids[last.inputs[0]], *targets])
