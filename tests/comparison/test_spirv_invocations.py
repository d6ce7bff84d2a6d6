"""`compare` on valid shaders that differ only in what other invocations, or the environment, would notice."""

import pytest

import declsched
from tests.kit.outside import assemble, spirv_val

# A line that begins with - stands in the earlier version only, and one with + in the later.
MODULE = """OpCapability Shader; OpCapability GroupNonUniform; {capabilities}; OpMemoryModel Logical {model}
OpEntryPoint {stage} %main "main" %input %colour %cells %result %texture %private; {mode}
{names}; OpDecorate %input Location 0; OpDecorate %input Flat; OpDecorate %colour Location 0
OpDecorate %Cell Block; OpMemberDecorate %Cell 0 Offset 0; OpDecorate %cells DescriptorSet 0; OpDecorate %cells Binding 0
OpDecorate %result DescriptorSet 0; OpDecorate %result Binding 1
OpDecorate %texture DescriptorSet 0; OpDecorate %texture Binding 2; {decorations}
%void = OpTypeVoid; %bool = OpTypeBool; %int = OpTypeInt 32 0; %float = OpTypeFloat 32; %int4 = OpTypeVector %int 4
%int2 = OpTypeVector %int 2; %corner = OpConstantNull %int2
%procedure = OpTypeFunction %void; %function = OpTypeFunction %int %int
%zero = OpConstant %int 0; %one = OpConstant %int 1; %three = OpConstant %int 3; %many = OpConstant %int 2000
%Cell = OpTypeStruct %int; %Cells = OpTypeArray %Cell %three; %Long = OpTypeArray %int %many
%Image = OpTypeImage %int 2D 0 0 0 1 Unknown; %to_image = OpTypePointer UniformConstant %Image
%to_cell = OpTypePointer StorageBuffer %Cell; %to_cells = OpTypePointer StorageBuffer %Cells
%to_int = OpTypePointer StorageBuffer %int; %to_input = OpTypePointer Input %int4; %to_output = OpTypePointer Output %float
%to_private = OpTypePointer Private %int; %to_local = OpTypePointer Function %int
%input = OpVariable %to_input Input; %colour = OpVariable %to_output Output; %private = OpVariable %to_private Private
%cells = OpVariable %to_cells StorageBuffer; %result = OpVariable %to_cell StorageBuffer
%texture = OpVariable %to_image UniformConstant; %undef = OpUndef %int; %long_undef = OpUndef %Long
{types}; %main = OpFunction %void None %procedure; %entry = OpLabel; %local = OpVariable %to_local Function; {variables}
%inputs = OpLoad %int4 %input; %i = OpCompositeExtract %int %inputs 0; %j = OpCompositeExtract %int %inputs 1
%c = OpIEqual %bool %i %one; %d = OpIEqual %bool %j %one; %out = OpAccessChain %to_int %result %zero
{body}
OpReturn; OpFunctionEnd
%cell = OpFunction %int None %function; %index = OpFunctionParameter %int; %start = OpLabel
%address = OpAccessChain %to_int %cells %index %zero; %content = OpLoad %int %address; OpReturnValue %content; OpFunctionEnd
"""
KEEP = "OpStore %out %v"
ARMS = "OpSelectionMerge %e None; {}; %a = OpLabel; {}; OpBranch %e; %b = OpLabel; {}; OpBranch %e; %e = OpLabel;"
ON_C, ON_C_OR_D = (
    "OpBranchConditional %c %a %b",
    "-OpBranchConditional %c %a %b; +OpBranchConditional %d %a %b",
)
JOINED = f"%v = OpPhi %int %x %a %y %b; {KEEP}"
AT_I = "%p = OpAccessChain %to_int %cells %i %zero;"
LOADS, STORES = ("%x = OpLoad %int %p", "%y = OpLoad %int %p"), ("OpStore %p %j",) * 2
CALLS = "%x = OpFunctionCall %int %cell %i", "%y = OpFunctionCall %int %cell %i"
SLOPE = "%f = OpBitcast %float %v; %slope = OpDPdx %float %f; OpStore %colour %slope"
RELOADED = "OpStore %out %i; -%v = OpCopyObject %int %i; +%v = OpLoad %int %out;"
LESS_ITSELF = "+%v = OpISub %int {} {}; +OpStore %out %v; -OpStore %out %zero"
SHUFFLE = f"%v = OpGroupNonUniformShuffle %int %three %i %j; {KEEP}"


def module(body, side, capabilities="", decorations="", model="GLSL450", **parts):
    parts = {"names": "", "types": "", "variables": "", "stage": "Fragment"} | parts
    parts["mode"] = "OpExecutionMode %main OriginUpperLeft" if parts["stage"] == "Fragment" else ""
    text = MODULE.format(body=body, capabilities=capabilities, decorations=decorations, model=model, **parts)
    lines = [line.strip() for line in text.replace(";", "\n").splitlines()]
    other = {"-": "+", "+": "-"}[side]
    return assemble("\n".join(line.lstrip(side) for line in lines if not line.startswith(other)))


def holds(body, **parts):
    before, after = (module(body, side, **parts) for side in "-+")
    assert spirv_val(before) == spirv_val(after) == ""
    return declsched.compare(before, after).ok


@pytest.mark.parametrize(("accesses", "rest"), [(LOADS, JOINED), (STORES, ""), (CALLS, JOINED)])
def test_an_index_that_is_uniform_in_the_arms_of_one_branch_need_not_be_in_those_of_another(accesses, rest):
    assert not holds(AT_I + ARMS.format(ON_C_OR_D, *accesses) + rest)
    assert holds(AT_I + "-%unused = OpIAdd %int %i %j;" + ARMS.format(ON_C, *accesses) + rest)


def test_a_call_that_needs_a_uniform_index_stays_in_its_arm():
    arms = ARMS.format(ON_C, *(f"-{call}" for call in CALLS))
    assert not holds(arms + f"-%v = OpPhi %int %x %a %y %b; +%v = OpFunctionCall %int %cell %i; {KEEP}")


def test_a_choice_between_uniform_indices_is_not_uniform():
    both = "-%p = OpAccessChain %to_int %cells %i %zero; -%q = OpAccessChain %to_int %cells %j %zero; -%x = OpLoad %int %p; -%y = OpLoad %int %q;"
    chosen = (
        "+%k = OpPhi %int %i %a %j %b; +%p = OpAccessChain %to_int %cells %k %zero; +%v = OpLoad %int %p;"
    )
    assert not holds(both + ARMS.format(ON_C, "", "") + f"-%v = OpPhi %int %x %a %y %b; {chosen} {KEEP}")


def test_a_scan_is_no_reduction():
    sums = "-%v = OpGroupNonUniformIAdd %int %three Reduce %i; +%v = OpGroupNonUniformIAdd %int %three InclusiveScan %i;"
    assert not holds(sums + KEEP, capabilities="OpCapability GroupNonUniformArithmetic")


def test_a_helper_invocation_does_not_load_what_it_stored():
    assert not holds(RELOADED + SLOPE)
    steered = RELOADED + LOOP.format("OpNop").replace("%m %j", "%m %v")
    assert not holds(steered)
    assert holds(steered, stage="Vertex")


@pytest.mark.parametrize(
    ("body", "decorations"),
    [
        (LESS_ITSELF.format("%undef", "%undef"), "OpDecorate %undef RelaxedPrecision"),
        ("%x = OpUndef %int;" + LESS_ITSELF.format("%x", "%x"), "OpDecorate %x Uniform"),
        (
            "%x = OpCompositeExtract %int %long_undef 0; %y = OpCompositeExtract %int %long_undef 0;"
            + LESS_ITSELF.format("%x", "%y"),
            "",
        ),
    ],
)
def test_each_use_of_a_large_or_decorated_undef_may_see_another_value(body, decorations):
    assert not holds(body, decorations=decorations)


def test_an_undef_that_is_decorated_refines_itself():
    assert holds(
        "-%x = OpIAdd %int %i %j; OpStore %out %undef", decorations="OpDecorate %undef RelaxedPrecision"
    )


@pytest.mark.parametrize(
    ("capability", "body", "is_needed"),
    [
        ("GroupNonUniformShuffle", SHUFFLE, True),
        ("GroupNonUniformShuffle", "", False),
        ("DerivativeControl", "%v = OpCopyObject %int %i;" + SLOPE.replace("DPdx", "DPdxFine"), True),
        ("DerivativeControl", "", False),
        ("Geometry", "", True),  # nothing is known of it
    ],
)
def test_a_capability_may_go_only_if_nothing_needs_it(capability, body, is_needed):
    before, after = (module(body, side, f"-OpCapability {capability}") for side in "-+")
    assert spirv_val(before) == "" and (is_needed or spirv_val(after) == "")
    result = declsched.compare(before, after)
    assert result.ok != is_needed
    assert (f"may need the capability {capability}" in str(result)) == is_needed


def test_a_division_that_is_decorated_uniform_may_still_trap():
    assert not holds("+%x = OpUDiv %int %one %i", decorations="+OpDecorate %x Uniform")


def test_a_private_variable_is_not_the_local_one_of_the_same_name():
    body = f"OpStore %local %i; OpStore %private %j; -%v = OpLoad %int %local; +%v = OpLoad %int %private; {KEEP}"
    assert not holds(body, names='OpName %local "x"; OpName %private "x"')
    assert not holds(body, names='OpName %local "x"; OpName %private "%x"')


@pytest.mark.parametrize(
    ("operand", "may_be_shared"), [("Lod %zero", True), ("Lod|VolatileTexel %zero", False)]
)
def test_each_volatile_fetch_stays(operand, may_be_shared):
    fetch = f"OpImageFetch %int4 %image %corner {operand}"
    body = f"%image = OpLoad %Image %texture; %x = {fetch}; -%y = {fetch}; +%y = OpCopyObject %int4 %x; %v = OpCompositeExtract %int %y 0; {KEEP}"
    assert holds(body, capabilities="OpCapability VulkanMemoryModel", model="Vulkan") == may_be_shared


def test_a_subgroup_instruction_of_a_vendor_is_no_mere_vote():
    body = "-%x = OpSubgroupAvcMceGetDefaultInterShapePenaltyINTEL %int %i %j"
    assert not declsched.compare(module(body, "-"), module(body, "+")).ok


@pytest.mark.parametrize(("minor", "may_go"), [(4, False), (5, True)])
def test_an_extension_may_go_from_a_version_that_took_it_in(minor, may_go):
    declared = 'OpCapability ShaderNonUniform; -OpExtension "SPV_EXT_descriptor_indexing"'
    version = (1 << 16 | minor << 8).to_bytes(4, "little")
    before, after = (module("", side, declared) for side in "-+")
    before, after = (binary[:4] + version + binary[8:] for binary in (before, after))
    assert spirv_val(before) == "" and (spirv_val(after) == "") == may_go
    assert declsched.compare(before, after).ok == may_go


@pytest.mark.parametrize(("decorations", "is_right"), [("", True), ("OpDecorate %result Coherent", False)])
def test_a_coherent_load_stays_in_the_loop_that_waits_on_it(decorations, is_right):
    loop = (
        "OpBranch %h; %h = OpLabel; -%v = OpLoad %int %out; %t = OpIEqual %bool %v %zero;"
        "OpLoopMerge %e %h None; OpBranchConditional %t %h %e; %e = OpLabel; OpStore %private %v"
    )
    assert holds(f"+%v = OpLoad %int %out; {loop}", decorations=decorations) == is_right


@pytest.mark.parametrize(("decorations", "is_right"), [("", True), ("OpDecorate %result Coherent", False)])
def test_a_coherent_store_stays_above_the_loop_that_waits_for_an_answer(decorations, is_right):
    loop = (
        "%p = OpAccessChain %to_int %cells %zero %zero; OpBranch %h; %h = OpLabel; %v = OpLoad %int %p;"
        "%t = OpIEqual %bool %v %zero; OpLoopMerge %e %h None; OpBranchConditional %t %h %e; %e = OpLabel"
    )
    body = f"-OpStore %out %one; {loop}; +OpStore %out %one"
    assert holds(body, decorations=f"OpDecorate %cells Coherent; {decorations}") == is_right


POINTERS = {
    "capabilities": "OpCapability VariablePointers; OpCapability ShaderNonUniform",
    "types": "%to_pointer = OpTypePointer Function %to_int; %takes = OpTypeFunction %void %to_int %bool",
    "variables": "%slot = OpVariable %to_pointer Function",
}
LOOP = (
    "OpBranch %h; %h = OpLabel; %n = OpPhi %int %zero %entry %m %h; {}; %m = OpIAdd %int %n %one;"
    "%t = OpULessThan %bool %m %j; OpLoopMerge %done %h None; OpBranchConditional %t %h %done; %done = OpLabel;"
)
WAYS_OF_A_DESCRIPTOR = {
    "also selected": AT_I
    + "%s = OpSelect %to_int %d %p %out; %q = OpCopyObject %to_int %p; %k = OpCopyObject %bool %c;",
    "also stored": AT_I + "OpStore %slot %p; %q = OpCopyObject %to_int %p; %k = OpCopyObject %bool %c;",
    "through a variable": AT_I + "OpStore %slot %p; %q = OpLoad %to_int %slot; %k = OpCopyObject %bool %c;",
    "round a loop": LOOP.format("%q = OpPhi %to_int %out %entry %p %h;" + AT_I)
    + "%k = OpCopyObject %bool %c;",
    "through a parameter": AT_I
    + "%call = OpFunctionCall %void %g %p %c; OpReturn; OpFunctionEnd; %g = OpFunction %void None %takes;"
    "%q = OpFunctionParameter %to_int; %k = OpFunctionParameter %bool; %first = OpLabel;",
}


@pytest.mark.parametrize("way", WAYS_OF_A_DESCRIPTOR)
def test_a_descriptor_has_to_be_uniform_at_its_access_however_it_gets_there(way):
    start, keep = WAYS_OF_A_DESCRIPTOR[way], "%o = OpAccessChain %to_int %result %zero; OpStore %o %v"
    test, phi = "OpBranchConditional %k %a %b", "%v = OpPhi %int %x %a %y %b"
    arms = ARMS.format(test, "-%x = OpLoad %int %q", "-%y = OpLoad %int %q")
    assert not holds(f"{start} {arms} -{phi}; +%v = OpLoad %int %q; {keep}", **POINTERS)
    assert holds(
        f"{start} -%unused = OpIAdd %int %one %one; {arms.replace('-%', '%')} {phi}; {keep}", **POINTERS
    )


def test_a_copy_of_a_pointer_does_not_inherit_non_uniform():
    body = f"{AT_I} %q = OpCopyObject %to_int %p; -%v = OpLoad %int %p; +%v = OpLoad %int %q; {KEEP}"
    assert not holds(body, decorations="OpDecorate %p NonUniform", **POINTERS)


@pytest.mark.parametrize(("kind", "is_right"), [("%int", True), ("%signed", False)])
def test_a_relaxed_integer_keeps_its_signedness(kind, is_right):
    way_back = "OpCopyObject" if is_right else "OpBitcast"
    body = f"-%v = OpIAdd %int %i %j; +%w = OpIAdd {kind} %i %j; +%v = {way_back} %int %w; {KEEP}"
    relaxed = "-OpDecorate %v RelaxedPrecision; +OpDecorate %w RelaxedPrecision"
    assert holds(body, decorations=relaxed, types="%signed = OpTypeInt 32 1") == is_right


def test_a_decorated_undef_does_not_stand_for_its_copy():
    body = f"%u = OpUndef %int; -%x = OpCopyObject %int %u; -%v = OpIAdd %int %x %x; +%v = OpIAdd %int %u %u; {KEEP}"
    assert not holds(body, decorations="OpDecorate %u NonUniform", **POINTERS)


def test_two_phis_that_take_a_decorated_undef_may_differ():
    phis = "%x = OpPhi %int %zero %entry %undef %h; +%y = OpPhi %int %zero %entry %undef %h; -%y = OpCopyObject %int %x"
    body = LOOP.format(phis) + f"%v = OpISub %int %x %y; {KEEP}"
    assert not holds(body, decorations="OpDecorate %undef RelaxedPrecision")


def test_a_function_of_a_library_may_run_in_a_helper_invocation():
    library = """OpCapability Shader; OpCapability Linkage; OpMemoryModel Logical GLSL450
    OpDecorate %f LinkageAttributes "f" Export; %float = OpTypeFloat 32; %pointer = OpTypePointer StorageBuffer %float
    %type = OpTypeFunction %float %pointer %float; %f = OpFunction %float None %type
    %p = OpFunctionParameter %pointer; %x = OpFunctionParameter %float; %entry = OpLabel
    OpStore %p %x; %y = OpLoad %float %p; %slope = OpDPdx %float {}; OpReturnValue %slope; OpFunctionEnd"""
    library = "OpCapability VariablePointers;" + library
    before, after = (assemble(library.format(value).replace(";", "\n")) for value in ("%x", "%y"))
    assert spirv_val(before) == spirv_val(after) == ""
    assert not declsched.compare(before, after).ok
