"""A value of each kind of type lives across a flag. `repair` writes what spirv-val accepts, or nothing."""

import pytest

from tests.kit.outside import spirv_val
from tests.kit.spirv_mutants import shorthand
from tests.repairs.test_structurizer import kinds, repair

MODULE = """; Version: 1.5
OpCapability Shader
OpCapability StorageBuffer16BitAccess
OpCapability StorageBuffer8BitAccess
OpCapability PhysicalStorageBufferAddresses
{capability}
OpMemoryModel PhysicalStorageBuffer64 GLSL450
OpEntryPoint GLCompute %main "main" %buffer %image %images %sampler %held
OpExecutionMode %main LocalSize 8 1 1
OpDecorate %Buffer Block
OpMemberDecorate %Buffer 0 Offset 0
OpMemberDecorate %Buffer 1 Offset 4
OpMemberDecorate %Buffer 2 Offset 8
OpMemberDecorate %Buffer 3 Offset 16
%void = OpTypeVoid
%action = OpTypeFunction %void
%bool = OpTypeBool
%true = OpConstantTrue %bool
%uint = OpTypeInt 32 0
%byte = OpTypeInt 8 0
%float = OpTypeFloat 32
%half = OpTypeFloat 16
%half2 = OpTypeVector %half 2
%float2 = OpTypeVector %float 2
%float4 = OpTypeVector %float 4
%zero = OpConstant %uint 0
%one = OpConstant %uint 1
%two = OpConstant %uint 2
%three = OpConstant %uint 3
%lod = OpConstant %float 0
%uv = OpConstantNull %float2
%address = OpTypePointer PhysicalStorageBuffer %uint
%Buffer = OpTypeStruct %uint %byte %half2 %address
%to_Buffer = OpTypePointer StorageBuffer %Buffer
%to_uint = OpTypePointer StorageBuffer %uint
%to_byte = OpTypePointer StorageBuffer %byte
%to_half2 = OpTypePointer StorageBuffer %half2
%to_address = OpTypePointer StorageBuffer %address
%buffer = OpVariable %to_Buffer StorageBuffer
%Image = OpTypeImage %float 2D 0 0 0 1 Unknown
%Images = OpTypeArray %Image %two
%Sampler = OpTypeSampler
%Both = OpTypeSampledImage %Image
%to_Image = OpTypePointer UniformConstant %Image
%to_Images = OpTypePointer UniformConstant %Images
%to_Sampler = OpTypePointer UniformConstant %Sampler
%to_held = OpTypePointer Private %Image
%image = OpVariable %to_Image UniformConstant
%images = OpVariable %to_Images UniformConstant
%sampler = OpVariable %to_Sampler UniformConstant
%held = OpVariable %to_held Private
%getter = OpTypeFunction %Image
%main = OpFunction %void None %action
{body}
OpFunctionEnd
%pick = OpFunction %Image None %getter
%pick0 = OpLabel
%picked = OpLoad %Image %image
OpReturnValue %picked
OpFunctionEnd
%count = OpFunction %Image None %getter
%count0 = OpLabel
%counted = OpLoad %Image %image
%counter = OpAccessChain %to_uint %buffer %zero
OpStore %counter %one
OpReturnValue %counted
OpFunctionEnd
"""
POINTERS = "%w = OpAccessChain %to_uint %buffer %zero; %p8 = OpAccessChain %to_byte %buffer %one; %p16 = OpAccessChain %to_half2 %buffer %two"
WRITE = "OpStore %w %one"
SAMPLE = "%s = OpLoad %Sampler %sampler; %both = OpSampledImage %Both %v %s; %t = OpImageSampleExplicitLod %float4 %both %uv Lod %lod"
# For each kind: what defines %v, what uses it, and the edit that brings it there, if any can.
KINDS = {
    "half, read again": ("%v = OpLoad %half2 %p16", "OpStore %p16 %v", "duplicate"),
    "half, converted early": (f"%v = OpLoad %half2 %p16; {WRITE}", "%u = OpFConvert %float2 %v", "move"),
    "half, overwritten": (f"%v = OpLoad %half2 %p16; {WRITE}", "OpStore %p16 %v", None),
    "byte, converted early": (f"%v = OpLoad %byte %p8; {WRITE}", "%u = OpUConvert %uint %v", "move"),
    "byte, narrowed again": ("%n = OpLoad %uint %w; %v = OpUConvert %byte %n", "OpStore %p8 %v", "duplicate"),
    "image by an index": ("%n = OpLoad %uint %w; %q = OpAccessChain %to_Image %images %n; %v = OpLoad %Image %q", SAMPLE, "duplicate"),
    "array of images": ("%all = OpLoad %Images %images", f"%v = OpCompositeExtract %Image %all 1; {SAMPLE}", "duplicate"),
    "image from a variable": ("%v = OpLoad %Image %held", SAMPLE, "duplicate"),
    "image from a variable, overwritten": (f"%v = OpLoad %Image %held; {WRITE}", SAMPLE, None),
    "image from a pure call": ("%v = OpFunctionCall %Image %pick", SAMPLE, "duplicate"),
    "image from a call that writes": ("%v = OpFunctionCall %Image %count", SAMPLE, None),
    "physical pointer": (f"%q = OpAccessChain %to_address %buffer %three; %v = OpLoad %address %q; {WRITE}", "OpStore %v %one Aligned 4", "add-phi"),
}  # fmt: skip


def across_two_loops(definition, use, capability=""):
    blocks = f"a: {POINTERS}; br h | h: if i e | i: if j h | j: {definition}; if i f | e: ret"
    blocks += f" | f: OpControlBarrier %two %two %zero; {use}; ret"
    return MODULE.format(capability=capability, body=shorthand(blocks))


@pytest.mark.parametrize("kind", KINDS)
def test_a_value_that_no_phi_may_carry_comes_another_way_or_nothing_is_written(kind):
    definition, use, edit = KINDS[kind]
    report, result = repair(across_two_loops(definition, use), "--restructure")
    if edit is None:
        assert (report["status"], result) == ("infeasible", None) and "%v" in report["advice"]
    else:
        assert edit in kinds(report) and spirv_val(result) == ""


def test_a_half_goes_through_a_phi_where_the_module_may_compute_with_it():
    definition, use, _ = KINDS["half, overwritten"]
    report, result = repair(across_two_loops(definition, use, "OpCapability Float16"), "--restructure")
    assert "add-phi" in kinds(report) and spirv_val(result) == ""


@pytest.mark.parametrize("capability", ["VariablePointersStorageBuffer", "VariablePointers"])
def test_a_variable_pointer_of_the_input_goes_through_further_phis(capability):
    blocks = f"a: {POINTERS}; br h | h: if i e | i: if j h | j: if k l | k: %x = OpAccessChain %to_uint %buffer %zero; br l"
    blocks += " | l: %v = OpPhi %to_uint %w %j %x %k; if i f | e: ret"
    blocks += " | f: OpControlBarrier %two %two %zero; OpStore %v %one; ret"
    text = MODULE.format(capability=f"OpCapability {capability}", body=shorthand(blocks))
    report, result = repair(text, "--restructure")
    assert "add-phi" in kinds(report) and spirv_val(result) == ""
