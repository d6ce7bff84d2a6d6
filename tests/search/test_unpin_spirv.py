"""`--unpin` and `--clone` on shaders, judged by spirv-val, by lavapipe and by `compare`."""

import re

import pytest

from tests.kit.command import solve
from tests.kit.motion import verdicts
from tests.kit.outside import compile_glsl, disassemble, random_shader, run_alike, spirv_val

SHADER = """#version 450
#extension GL_KHR_shader_subgroup_arithmetic : require
layout(local_size_x = 64) in;
layout(binding = 0) {qualifier} buffer Words {{ uint words[]; }};
shared uint flag;
void main() {{
    uint i = 0, sum = 0, g = gl_GlobalInvocationID.x;
    do {{ sum = sum * 3 + {value}; {statement}; }} while (++i < 9);
    words[8 * g] = sum;
}}
"""


@pytest.mark.parametrize(
    ("qualifier", "value", "statement", "op", "leaves"),
    [
        ("", "words[8 * g + 1]", "", "OpLoad", True),
        ("", "99 / (g + 1)", "words[8 * g] = i", "OpUDiv", True),
        ("", "words[8 * g + 1]", "words[8 * g + i % 8] = i", "OpLoad", False),
        ("volatile", "words[8 * g + 1]", "", "OpLoad", False),
        ("coherent", "words[8 * g + 1]", "", "OpLoad", False),
        ("", "flag", "barrier()", "OpLoad", False),
        ("", "subgroupAdd(g)", "", "OpGroupNonUniformIAdd", False),
    ],
)
def test_what_leaves_a_loop(qualifier, value, statement, op, leaves, tmp_path):
    before = compile_glsl(SHADER.format(qualifier=qualifier, value=value, statement=statement), tmp_path)
    after = solve(before, "--unpin")[1]
    assert (op not in disassemble(after).partition("OpLoopMerge")[2]) == leaves
    assert spirv_val(after) == "" and verdicts(before, after, tmp_path) <= {"proved", "unchanged"}


def test_a_construct_that_ended_at_a_header_ends_at_its_preheader(tmp_path):
    before = """OpCapability Shader
OpMemoryModel Logical GLSL450
OpEntryPoint GLCompute %main "main" %cell
OpExecutionMode %main LocalSize 1 1 1
%void = OpTypeVoid
%fn = OpTypeFunction %void
%bool = OpTypeBool
%uint = OpTypeInt 32 0
%ptr = OpTypePointer Workgroup %uint
%cell = OpVariable %ptr Workgroup
%nine = OpConstant %uint 9
%main = OpFunction %void None %fn
%entry = OpLabel
%n = OpLoad %uint %cell
%small = OpULessThan %bool %n %nine
OpSelectionMerge %loop None
OpBranchConditional %small %then %loop
%then = OpLabel
OpStore %cell %nine
OpBranch %loop
%loop = OpLabel
%i = OpPhi %uint %n %entry %nine %then %j %loop
%step = OpLoad %uint %cell
%j = OpISub %uint %i %step
%more = OpULessThan %bool %nine %j
OpLoopMerge %done %loop None
OpBranchConditional %more %loop %done
%done = OpLabel
OpStore %cell %j
OpReturn
OpFunctionEnd
"""
    after = solve(before, "--unpin")[1].decode()
    assert re.search(r"OpSelectionMerge (%\w+) .*\1 = OpLabel\n[^\n]*OpPhi[^\n]*\n%step =", after, re.DOTALL)
    assert spirv_val(after) == "" and verdicts(before, after, tmp_path) == {"proved"}


@pytest.mark.parametrize("seed", [1, 2])
def test_a_generated_shader_runs_the_same_and_is_proved(seed, tmp_path):
    before = random_shader(seed, tmp_path)
    after = solve(before, "--unpin", "--clone")[1]
    assert spirv_val(after) == "" and run_alike([before, after], tmp_path)
    assert verdicts(before, after, tmp_path) == {"proved"}
