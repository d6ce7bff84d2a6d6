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


LOOP = """OpCapability Shader
OpCapability VariablePointers
OpCapability ShaderNonUniform
OpMemoryModel Logical GLSL450
OpEntryPoint GLCompute %main "main" %out %deep %list %index %pool %own
OpExecutionMode %main LocalSize 8 1 1
OpDecorate %index BuiltIn LocalInvocationIndex
OpDecorate %Outer Block
OpMemberDecorate %Outer 0 Offset 0
OpMemberDecorate %Inner 0 Offset 0
OpMemberDecorate %Inner 1 Offset 4
{decorations}
%void = OpTypeVoid
%fn = OpTypeFunction %void
%bool = OpTypeBool
%uint = OpTypeInt 32 0
%u0 = OpConstant %uint 0
%u1 = OpConstant %uint 1
%u9 = OpConstant %uint 9
%Inner = OpTypeStruct %uint %uint
%Outer = OpTypeStruct %Inner
%List = OpTypeArray %Outer %u9
%toWord = OpTypePointer StorageBuffer %uint
%toInner = OpTypePointer StorageBuffer %Inner
%toOuter = OpTypePointer StorageBuffer %Outer
%toList = OpTypePointer StorageBuffer %List
%toInput = OpTypePointer Input %uint
%toShared = OpTypePointer Workgroup %uint
%toOwn = OpTypePointer Private %uint
%out = OpVariable %toOuter StorageBuffer
%deep = OpVariable %toOuter StorageBuffer
%list = OpVariable %toList StorageBuffer
%index = OpVariable %toInput Input
%pool = OpVariable %toShared Workgroup
%own = OpVariable %toOwn Private
%main = OpFunction %void None %fn
%entry = OpLabel
%i = OpLoad %uint %index
%c = OpIEqual %bool %i %u0
%all = OpCopyObject %toList %list
%sink = OpAccessChain %toWord {sink} %u0 %u0
OpBranch %head
%head = OpLabel
%n = OpPhi %uint %u0 %entry %next %latch
OpLoopMerge %done %latch None
OpBranch %body
%body = OpLabel
OpSelectionMerge %join None
{branch}
%then = OpLabel
{code}
%w = OpIAdd %uint %v %n
OpStore %sink %w
OpBranch %join
%join = OpLabel
OpBranch %latch
%latch = OpLabel
%next = OpIAdd %uint %n %u1
%more = OpULessThan %bool %next %u9
OpBranchConditional %more %head %done
%done = OpLabel
OpReturn
OpFunctionEnd
"""
MEMBER = "%p = OpAccessChain %toWord %deep %u0 %u0; %v = OpLoad %uint %p"
WHOLE = "%p = OpAccessChain %toInner %deep %u0; %s = OpLoad %Inner %p; %v = OpCompositeExtract %uint %s 0"
CHOSEN = "%q = OpAccessChain %toWord %deep %u0 %u0; %p = OpSelect %toWord %c %q %q; %v = OpLoad %uint %p"
ELEMENT = "%p = OpAccessChain %toWord %all {} %u0 %u0; %v = OpLoad %uint %p"
GROUP = "OpDecorate %group {}; %group = OpDecorationGroup; OpGroupMemberDecorate %group %Inner 0"


def is_hoisted(code, decorations="", sink="%own", is_guarded=False):
    branch = "OpBranchConditional %c %then %join" if is_guarded else "OpSwitch %u0 %then"
    text = LOOP.format(code=code, decorations=decorations, sink=sink.replace("%own", "%out"), branch=branch)
    text = text.replace("OpStore %sink", "OpStore %own" if sink == "%own" else "OpStore %sink").replace(
        "; ", "\n"
    )
    after = solve(text, "--unpin")[1].decode()
    assert spirv_val(after) == ""
    return after.index("%v = ") < after.index("%head = ")


@pytest.mark.parametrize(
    ("code", "decorations", "leaves"),
    [
        (MEMBER, "", True),
        (MEMBER, "OpMemberDecorate %Inner 1 Coherent", True),
        (MEMBER, "OpMemberDecorate %Inner 0 Coherent", False),
        (MEMBER, "OpMemberDecorate %Outer 0 Coherent", False),
        (MEMBER, GROUP.format("Coherent"), False),
        (MEMBER, GROUP.format("Volatile"), False),
        (WHOLE, "OpMemberDecorate %Inner 1 Coherent", False),
        (CHOSEN, "", True),
        (CHOSEN, "OpDecorate %deep Coherent", False),
        (MEMBER, "OpDecorate %v Uniform", False),
        (ELEMENT.format("%i"), "", False),
        (ELEMENT.format("%i"), "OpDecorate %p NonUniform", True),
    ],
)
def test_a_load_stays_if_it_is_coherent_or_claims_to_be_uniform(code, decorations, leaves):
    assert is_hoisted(code, decorations) == leaves


@pytest.mark.parametrize(("decorations", "leaves"), [("", True), ("OpDecorate %list Aliased", False)])
def test_the_elements_of_an_aliased_array_may_be_one_buffer(decorations, leaves):
    assert is_hoisted(ELEMENT.format("%u1"), decorations, sink="%all %u0") == leaves


@pytest.mark.parametrize(
    ("code", "decorations", "leaves"),
    [
        (MEMBER, "OpDecorate %deep NonWritable", True),
        (f"{MEMBER} Aligned 64", "OpDecorate %deep NonWritable", False),
        (MEMBER, "", False),
        ("%v = OpLoad %uint %pool", "", False),
        ("%v = OpIMul %uint %i %i", "", True),
        ("%v = OpIMul %uint %i %i", "OpDecorate %v NoSignedWrap", False),
        ("%v = OpIMul %uint %i %i", "OpDecorate %v Uniform", False),
    ],
)
def test_nothing_leaves_its_guard_with_a_claim_or_into_a_race(code, decorations, leaves):
    assert is_hoisted(code, decorations, is_guarded=True) == leaves
