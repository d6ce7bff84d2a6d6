"""Prints shaders as one SPIR-V module. The entry points are called f0, f1 and so on."""

from tests.kit.exact.invocations import INVOCATIONS
from tests.kit.exact.program import BOOL, DECLARATIONS, ENTRY, is_constant

_OPENING = """; Version: 1.5
OpCapability Shader
OpCapability GroupNonUniformArithmetic
OpCapability GroupNonUniformVote
OpExtension "SPV_KHR_maximal_reconvergence"
OpMemoryModel Logical GLSL450
"""
_DECLARED = """OpDecorate %words ArrayStride 4
OpDecorate %Buffer Block
OpMemberDecorate %Buffer 0 Offset 0
OpDecorate %buffer DescriptorSet 0
OpDecorate %buffer Binding 0
OpDecorate %Push Block
OpMemberDecorate %Push 0 Offset 0
OpDecorate %index BuiltIn LocalInvocationIndex
%void = OpTypeVoid
%signature = OpTypeFunction %void
%i1 = OpTypeBool
%i32 = OpTypeInt 32 0
%i1_0 = OpConstantFalse %i1
%i1_1 = OpConstantTrue %i1
%i32_0 = OpConstant %i32 0
%i32_1 = OpConstant %i32 1
%i32_2 = OpConstant %i32 2
%i32_3 = OpConstant %i32 3
%i32_4 = OpConstant %i32 4
%words = OpTypeRuntimeArray %i32
%Buffer = OpTypeStruct %words
%Push = OpTypeStruct %i32
%to_buffer = OpTypePointer StorageBuffer %Buffer
%to_word = OpTypePointer StorageBuffer %i32
%to_push = OpTypePointer PushConstant %Push
%to_pushed = OpTypePointer PushConstant %i32
%to_index = OpTypePointer Input %i32
%buffer = OpVariable %to_buffer StorageBuffer
%push = OpVariable %to_push PushConstant
%index = OpVariable %to_index Input
"""
# Each invocation takes %x and %c from its own word of the buffer, and all take %y and %d from a push constant.
_PARAMETERS = """%F_i = OpLoad %i32 %index
%F_own = OpAccessChain %to_word %buffer %i32_0 %F_i
%F_varying = OpLoad %i32 %F_own
%F_x = OpBitwiseAnd %i32 %F_varying %i32_1
%F_c = OpUGreaterThan %i1 %F_varying %i32_1
%F_pushed = OpAccessChain %to_pushed %push %i32_0
%F_uniform = OpLoad %i32 %F_pushed
%F_y = OpBitwiseAnd %i32 %F_uniform %i32_3
%F_d = OpUGreaterThan %i1 %F_uniform %i32_3"""
_ON_BOOLEANS = {"and": "LogicalAnd", "or": "LogicalOr", "xor": "LogicalNotEqual"}
_OPCODES = {
    "add": "IAdd",
    "sub": "ISub",
    "mul": "IMul",
    "and": "BitwiseAnd",
    "or": "BitwiseOr",
    "xor": "BitwiseXor",
    "eq": "IEqual",
    "ne": "INotEqual",
    "ult": "ULessThan",
    "ule": "ULessThanEqual",
    "slt": "SLessThan",
    "sle": "SLessThanEqual",
    "select": "Select",
}
_IN_SUBGROUP = {  # 3 is the scope Subgroup
    "sum": "OpGroupNonUniformIAdd %i32 %i32_3 Reduce",
    "maximum": "OpGroupNonUniformUMax %i32 %i32_3 Reduce",
    "all": "OpGroupNonUniformAll %i1 %i32_3",
}


def module(programs):
    names = [f"f{index}" for index in range(len(programs))]
    lines = [f'OpEntryPoint GLCompute %{name} "{name}" %buffer %push %index' for name in names]
    for name in names:
        lines += [
            f"OpExecutionMode %{name} LocalSize {INVOCATIONS} 1 1",
            f"OpExecutionMode %{name} MaximallyReconvergesKHR",
        ]
    lines += [f'OpName %{name} "{name}"' for name in names]
    functions = [
        _function(program).replace("%F", f"%{name}") for name, program in zip(names, programs, strict=True)
    ]
    return _OPENING + "\n".join(lines) + "\n" + _DECLARED + "".join(functions)


def _id(operand):
    return "%" + operand.replace(" ", "_") if is_constant(operand) else "%F_" + operand.removeprefix("%")


def _function(program):
    lines = ["%F = OpFunction %void None %signature"]
    for label, body in program.blocks.items():
        lines.append(f"{_id(label)} = OpLabel")
        if label == ENTRY:
            lines.append(_PARAMETERS)
        lines += [
            f"{_id(value.name)} = {_value(value)}" for value in body[:-1] if value.op not in DECLARATIONS
        ]
        if merge := program.merges.get(label):
            opcode = "OpLoopMerge" if len(merge) > 1 else "OpSelectionMerge"
            lines.append(f"{opcode} {' '.join(map(_id, merge))} None")
        lines.append(_terminator(body[-1]))
    return "\n".join(lines) + "\nOpFunctionEnd\n"


def _value(instruction):
    op, type, operands = instruction.op, instruction.type, list(map(_id, instruction.args))
    if op in _IN_SUBGROUP:
        return f"{_IN_SUBGROUP[op]} {operands[0]}"
    if op == "phi":
        pairs = zip(operands, instruction.labels, strict=True)
        return f"OpPhi %{type} " + " ".join(f"{value} {_id(label)}" for value, label in pairs)
    opcode = _ON_BOOLEANS[op] if type == BOOL and op in _ON_BOOLEANS else _OPCODES[op]
    return f"Op{opcode} %{type} {' '.join(operands)}"


def _terminator(instruction):
    operands = " ".join(map(_id, instruction.args + instruction.labels))
    if instruction.op == "ret":
        return f"OpStore %F_own {operands}\nOpReturn"
    return f"OpBranchConditional {operands}" if instruction.args else f"OpBranch {operands}"
