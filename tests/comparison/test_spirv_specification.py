"""`compare` on valid shaders whose difference rests on a rule of the SPIR-V or the Vulkan specification."""

import pytest

import declsched
from tests.comparison.test_spirv_invocations import ARMS, KEEP, ON_C, POINTERS, RELOADED, SLOPE, holds, module
from tests.kit.outside import assemble, spirv_val

LIBRARY = 'OpDecorate %f LinkageAttributes "f" Export; %void = OpTypeVoid; %type = OpTypeFunction %void'


def verdicts(text):
    """Of a whole module, in which a line with - stands in the earlier version only, and one with + in the later."""
    lines, both = [line.strip() for line in text.replace(";", "\n").splitlines()], []
    for other in "+-":
        both.append(assemble("\n".join(line.lstrip("+-") for line in lines if not line.startswith(other))))
        assert spirv_val(both[-1]) == ""
    return {function.verdict for function in declsched.compare(*both).functions}


def merged_loads(first, second, chosen, **parts):
    """Whether a load in each arm of a branch may become one load, through the pointer `%r` that `chosen` makes."""
    arms = ARMS.format(ON_C, "-%x = OpLoad %int %p", "-%y = OpLoad %int %q")
    after = f"+{chosen.replace(';', ';+')}; +%v = OpLoad %int %r"
    return holds(
        f"%p = {first}; %q = {second}; {arms} -%v = OpPhi %int %x %a %y %b; {after}; {KEEP}", **parts
    )


# ---- Capabilities ----


def test_a_kernel_may_spin_though_it_declares_kernel_only_implicitly():
    kernel = f"""OpCapability Vector16; OpCapability Addresses; OpCapability Linkage; OpMemoryModel Physical64 OpenCL
    {LIBRARY}; %bool = OpTypeBool; %takes = OpTypeFunction %void %bool
    %f = OpFunction %void None %takes; %c = OpFunctionParameter %bool; %entry = OpLabel; -OpBranch %h; -%h = OpLabel
    -OpBranchConditional %c %h %e; -%e = OpLabel; OpReturn; OpFunctionEnd"""
    assert verdicts(kernel) <= {"undecided", "wrong"}


def test_a_capability_stays_if_it_alone_declares_shader():
    text = f"""-OpCapability ImageQuery; OpCapability Linkage; OpMemoryModel Logical GLSL450; {LIBRARY}
    %f = OpFunction %void None %type; %entry = OpLabel; OpReturn; OpFunctionEnd""".replace(";", "\n")
    before, after = assemble(text.lstrip("-")), assemble(text.partition("\n")[2])
    assert spirv_val(before) == "" != spirv_val(after)
    assert not declsched.compare(before, after).ok


@pytest.mark.parametrize(("sign", "may_go"), [("", False), ("-", True)])
def test_an_extension_goes_only_with_its_capability(sign, may_go):
    declared = f'{sign}OpCapability ShaderClockKHR; -OpExtension "SPV_KHR_shader_clock"'
    before, after = (module("", side, declared) for side in "-+")
    assert spirv_val(before) == "" and (spirv_val(after) == "") == may_go
    assert declsched.compare(before, after).ok == may_go


def test_a_barrier_of_subgroup_scope_needs_its_capability():
    text = f"""OpCapability Shader; OpCapability Linkage; -OpCapability GroupNonUniform; OpMemoryModel Logical GLSL450
    {LIBRARY}; %int = OpTypeInt 32 0; %subgroup = OpConstant %int 3; %order = OpConstant %int 72
    %f = OpFunction %void None %type; %entry = OpLabel; OpMemoryBarrier %subgroup %order; OpReturn; OpFunctionEnd"""
    assert verdicts(text) == {"undecided"}


# ---- Undefined values and poison ----

SHIFT = "%s = OpShiftLeftLogical %int %i %j;"
MAY_BRING_POISON = {
    "a remainder of a negative constant": f"%n = OpSNegate %int %one; -%v = OpCopyObject %int %n; +%v = OpSRem %int %n %three; {KEEP}",
    "a long shift that is masked": f"{SHIFT} -%v = OpCopyObject %int %zero; +%v = OpBitwiseAnd %int %s %zero; {KEEP}",
    "a long shift for an undef": f"{SHIFT} -OpStore %out %undef; +OpStore %out %s",
    "an unwritten variable that is masked": "%s = OpLoad %int %local; -%v = OpCopyObject %int %zero;"
    f"+%v = OpBitwiseAnd %int %s %zero; {KEEP}",
    "a branch on a long shift": f"{SHIFT} +%t = OpIEqual %bool %s %one; +OpSelectionMerge %e None;"
    "+OpBranchConditional %t %a %e; +%a = OpLabel; +OpBranch %e; +%e = OpLabel",
    "a test that loses its guard": f"{SHIFT} %t = OpIEqual %bool %s %one; %no = OpIEqual %bool %zero %one;"
    f"-%k = OpSelect %bool %c %t %no; +%k = OpLogicalAnd %bool %c %t; %v = OpSelect %int %k %one %zero; {KEEP}",
}


@pytest.mark.parametrize("name", MAY_BRING_POISON)
def test_no_poison_is_brought_in(name):
    assert not holds(MAY_BRING_POISON[name])


RIGHT_ONLY_WITH_POISON = {
    "a long shift": f"""%s = OpShiftLeftLogical %int %one %many
    -%v = OpBitwiseAnd %int %s %one; +%v = OpBitwiseAnd %int %s %three; {KEEP}""",
    "an undef": f"""%x = OpIMul %int %undef %three; -%y = OpCopyObject %int %x; +%y = OpIMul %int %undef %three
    %v = OpISub %int %x %y; {KEEP}""",
}


@pytest.mark.parametrize("name", RIGHT_ONLY_WITH_POISON)
def test_an_undefined_result_needs_the_proof_without_poison_too(name):
    assert not holds(RIGHT_ONLY_WITH_POISON[name])


def test_an_unwritten_variable_may_become_an_undef():
    assert holds(f"-%v = OpLoad %int %local; +%v = OpCopyObject %int %undef; {KEEP}")


def test_a_negative_remainder_is_no_witness():
    body = f"%four = OpIAdd %int %three %one; -%v = OpSRem %int %i %four; +%v = OpBitwiseAnd %int %i %three; {KEEP}"
    result = declsched.compare(module(body, "-"), module(body, "+"))
    assert "wrong" not in {function.verdict for function in result.functions}


def test_two_specialisation_constants_of_an_undef_may_differ():
    types = "%x = OpSpecConstantOp %int IAdd %undef %one; %y = OpSpecConstantOp %int IAdd %undef %one"
    assert not holds(f"-%v = OpISub %int %x %x; +%v = OpISub %int %x %y; {KEEP}", types=types)


def calls(body, callee):
    """`%g` is a function from an integer `%n` to an integer."""
    start = "%g = OpFunction %int None %function; %n = OpFunctionParameter %int; %first = OpLabel"
    return f"{body}; {KEEP}; OpReturn; OpFunctionEnd; {start}; OpReturnValue {callee}; OpFunctionEnd; %last = OpFunction %void None %procedure; %only = OpLabel"


@pytest.mark.parametrize(("result", "is_right"), [("%n", True), ("%undef", False)])
def test_a_call_that_gives_an_undef_is_not_made_twice(result, is_right):
    body = "%x = OpFunctionCall %int %g %i; -%y = OpCopyObject %int %x; +%y = OpFunctionCall %int %g %i; %v = OpISub %int %x %y"
    assert holds(calls(body, result)) == is_right


def test_the_linker_may_take_another_body_of_a_function():
    text = f"""OpCapability Shader; OpCapability Linkage; OpExtension "SPV_KHR_linkonce_odr"; OpMemoryModel Logical GLSL450
    OpDecorate %g LinkageAttributes "g" {{}}; {LIBRARY}
    %f = OpFunction %void None %type; %entry = OpLabel; -%x = OpFunctionCall %void %g; OpReturn; OpFunctionEnd
    %g = OpFunction %void None %type; %first = OpLabel; OpReturn; OpFunctionEnd"""
    assert verdicts(text.format("Export")) == {"proved", "unchanged"}
    assert verdicts(text.format("LinkOnceODR")) == {"undecided", "unchanged"}


# ---- What has to be uniform ----


def test_a_choice_between_two_buffers_is_not_uniform():
    cell, select = "OpAccessChain %to_int %cells {} %zero", "%r = OpSelect %to_int %c %p %q"
    assert not merged_loads(cell.format("%zero"), cell.format("%one"), select, **POINTERS)
    assert not merged_loads(cell.format("%zero"), "OpCopyObject %to_int %out", select, **POINTERS)


def test_an_index_into_push_constants_has_to_be_uniform():
    text = """OpCapability Shader; OpCapability Linkage; OpMemoryModel Logical GLSL450
    OpDecorate %f LinkageAttributes "f" Export; OpDecorate %Pair ArrayStride 4; OpDecorate %Block Block
    OpMemberDecorate %Block 0 Offset 0; %int = OpTypeInt 32 0; %bool = OpTypeBool; %zero = OpConstant %int 0
    %two = OpConstant %int 2; %Pair = OpTypeArray %int %two; %Block = OpTypeStruct %Pair
    %to_block = OpTypePointer {0} %Block; %to_int = OpTypePointer {0} %int; %block = OpVariable %to_block {0}
    %type = OpTypeFunction %int %bool %int; %f = OpFunction %int None %type
    %c = OpFunctionParameter %bool; %i = OpFunctionParameter %int; %entry = OpLabel
    %p = OpAccessChain %to_int %block %zero %i; {1} -%v = OpPhi %int %x %a %y %b; +%v = OpLoad %int %p
    OpReturnValue %v; OpFunctionEnd"""
    arms = ARMS.format(ON_C, "-%x = OpLoad %int %p", "-%y = OpLoad %int %p")
    assert verdicts(text.format("Uniform", arms)) == {"proved"}
    assert verdicts(text.format("PushConstant", arms)) == {"undecided"}


@pytest.mark.parametrize(("decorations", "is_right"), [("", True), ("OpDecorate %n Uniform", False)])
def test_a_call_stays_in_its_arm_if_its_parameter_is_uniform(decorations, is_right):
    arms = ARMS.format(ON_C, "-%x = OpFunctionCall %int %g %i", "-%y = OpFunctionCall %int %g %i")
    body = f"{arms} -%v = OpPhi %int %x %a %y %b; +%v = OpFunctionCall %int %g %i"
    assert holds(calls(body, "%n"), decorations=decorations) == is_right


def test_a_new_broadcast_needs_a_uniform_lane():
    broadcast, ballot = (
        "%x = OpGroupNonUniformBroadcast %int %three %i %j",
        "OpCapability GroupNonUniformBallot",
    )
    assert not holds(f"+{broadcast}", capabilities=ballot)
    assert holds(f"-{broadcast}", capabilities=ballot)


# ---- Images ----

SAMPLED = """%Sampled = OpTypeSampledImage %Image; %Many = OpTypeArray %Sampled %three; %float2 = OpTypeVector %float 2
%to_many = OpTypePointer UniformConstant %Many; %to_sampled = OpTypePointer UniformConstant %Sampled
%many_images = OpVariable %to_many UniformConstant; %one_image = OpVariable %to_sampled UniformConstant"""


def sampled(body, extension=""):
    return verdicts(f"""OpCapability Shader; OpCapability Linkage; {extension}; OpMemoryModel Logical GLSL450
    OpDecorate %f LinkageAttributes "f" Export; %int = OpTypeInt 32 0; %bool = OpTypeBool; %float = OpTypeFloat 32
    %zero = OpConstant %int 0; %three = OpConstant %int 3; %int4 = OpTypeVector %int 4; %none = OpConstantNull %int4
    %Image = OpTypeImage %int 2D 0 0 0 1 Unknown; {SAMPLED}; %type = OpTypeFunction %int4 %bool %float2 %float
    %f = OpFunction %int4 None %type; %c = OpFunctionParameter %bool; %at = OpFunctionParameter %float2
    %bias = OpFunctionParameter %float; %entry = OpLabel; %element = OpAccessChain %to_sampled %many_images %zero
    {body}; %v = OpPhi %int4 %x %a %none %b; OpReturnValue %v; OpFunctionEnd""")


@pytest.mark.parametrize(("operands", "is_right"), [("", True), ("Bias %bias", False)])
def test_a_gather_with_a_bias_takes_derivatives(operands, is_right):
    gather = f"%x = OpImageGather %int4 %image %at %zero {operands}"
    body = f"%image = OpLoad %Sampled %one_image; -{gather};" + ARMS.format(ON_C, f"+{gather}", "")
    extension = 'OpCapability ImageGatherBiasLodAMD; OpExtension "SPV_AMD_texture_gather_bias_lod"'
    assert (sampled(body, extension) == {"proved"}) == is_right


@pytest.mark.parametrize(("pointer", "is_right"), [("%one_image", True), ("%element", False)])
def test_a_sample_keeps_its_guard_if_its_descriptor_may_be_unbound(pointer, is_right):
    sample = "%x = OpImageSampleImplicitLod %int4 %image %at"
    body = f"%image = OpLoad %Sampled {pointer}; +{sample};" + ARMS.format(ON_C, f"-{sample}", "")
    assert (sampled(body) == {"proved"}) == is_right


# ---- Precision ----


@pytest.mark.parametrize(
    ("decorations", "is_right"), [("", True), ("OpMemberDecorate %Box 0 RelaxedPrecision", False)]
)
def test_a_value_loses_precision_in_a_relaxed_member(decorations, is_right):
    body = f"-%v = OpCopyObject %int %i; +%box = OpCompositeConstruct %Box %i; +%v = OpCompositeExtract %int %box 0; {KEEP}"
    assert holds(body, decorations=decorations, types="%Box = OpTypeStruct %int") == is_right


# ---- Work that another invocation takes over ----

COMPUTE = """OpCapability Shader; OpMemoryModel Logical GLSL450
OpEntryPoint GLCompute %main "main" %global %groups %buffer; OpExecutionMode %main LocalSize {size} 1 1
OpDecorate %global BuiltIn GlobalInvocationId; OpDecorate %groups BuiltIn NumWorkgroups; OpDecorate %Words ArrayStride 4
OpDecorate %Buffer Block; OpMemberDecorate %Buffer 0 Offset 0; OpDecorate %buffer DescriptorSet 0; OpDecorate %buffer Binding 0
%void = OpTypeVoid; %procedure = OpTypeFunction %void; %int = OpTypeInt 32 0; %int3 = OpTypeVector %int 3
%zero = OpConstant %int 0; %one = OpConstant %int 1; %size = OpConstant %int {size}
%Words = OpTypeRuntimeArray %int; %Buffer = OpTypeStruct %Words; %to_buffer = OpTypePointer StorageBuffer %Buffer
%to_int = OpTypePointer StorageBuffer %int; %to_input = OpTypePointer Input %int3; %buffer = OpVariable %to_buffer StorageBuffer
%global = OpVariable %to_input Input; %groups = OpVariable %to_input Input
%main = OpFunction %void None %procedure; %entry = OpLabel; %ids = OpLoad %int3 %global; %counts = OpLoad %int3 %groups
%id = OpCompositeExtract %int %ids 0; %count = OpCompositeExtract %int %counts 0; %all = OpIMul %int %count %size
%last = OpISub %int %all %one; -%at = OpCopyObject %int %id; +%at = {index}; {work}
%p = OpAccessChain %to_int %buffer %zero %at; OpStore %p %at; OpReturn; OpFunctionEnd"""
LONG = ";".join(f"%idle{number} = OpIAdd %int %id %id" for number in range(100))


@pytest.mark.parametrize(
    ("size", "index", "work", "verdict"),
    [
        (1, "OpISub %int %last %id", "", "undecided"),
        (4, "OpISub %int %last %id", "", "undecided"),
        (1024, "OpBitwiseXor %int %id %one", LONG, "undecided"),
        (4, "OpIAdd %int %id %one", "", "wrong"),
    ],
    ids=["between lone invocations", "between workgroups", "in a long workgroup", "not made up for"],
)
def test_work_may_move_to_an_invocation_that_has_not_run(size, index, work, verdict):
    assert verdicts(COMPUTE.format(size=size, index=index, work=work)) == {verdict}


# ---- Decorations of memory ----


@pytest.mark.parametrize(
    ("decorations", "is_right"),
    [
        ("OpDecorate %result Restrict", True),
        ("OpDecorate %result NonReadable", False),
        ("OpMemberDecorate %Cell 0 NonReadable", False),
    ],
)
def test_what_is_not_readable_is_not_loaded_again(decorations, is_right):
    body = f"{RELOADED} %f = OpBitcast %float %v; OpStore %colour %f"
    assert holds(body, decorations=decorations, stage="Vertex") == is_right


@pytest.mark.parametrize(
    ("decoration", "is_right"), [("Alignment 4", True), ("MMHostInterfaceLatencyALTERA 1", False)]
)
def test_memory_is_volatile_if_its_decoration_is_not_known(decoration, is_right):
    text = f"""OpCapability Kernel; OpCapability Addresses; OpCapability Linkage; OpCapability FPGAArgumentInterfacesALTERA
    OpExtension "SPV_ALTERA_fpga_argument_interfaces"; OpMemoryModel Physical64 OpenCL; OpDecorate %p {decoration}
    {LIBRARY}; %int = OpTypeInt 32 0; %pointer = OpTypePointer CrossWorkgroup %int; %takes = OpTypeFunction %void %pointer
    %f = OpFunction %void None %takes; %p = OpFunctionParameter %pointer; %entry = OpLabel; -%x = OpLoad %int %p
    OpReturn; OpFunctionEnd"""
    assert (verdicts(text) == {"proved"}) == is_right


# ---- What an instruction claims by saying nothing ----

TWO_POINTERS = """OpCapability Linkage; {model}; OpDecorate %f LinkageAttributes "f" Export; {decorations}
%int = OpTypeInt 32 0; %one = OpConstant %int 1; %pointer = OpTypePointer {storage} %int; {types}
%takes = OpTypeFunction %int %pointer %pointer; %f = OpFunction %int None %takes
%p = OpFunctionParameter %pointer; %q = OpFunctionParameter %pointer; %entry = OpLabel; {body}
OpReturnValue %x; OpFunctionEnd"""
KERNEL = "OpCapability Kernel; OpCapability Addresses; OpMemoryModel Physical64 OpenCL"
SHADER = "OpCapability Shader; OpMemoryModel Logical GLSL450"
PHYSICAL = """OpCapability Shader; OpCapability PhysicalStorageBufferAddresses
OpExtension "SPV_KHR_physical_storage_buffer"; OpMemoryModel PhysicalStorageBuffer64 GLSL450"""


def on_pointers(model, storage, body, decorations="", types=""):
    return verdicts(
        TWO_POINTERS.format(model=model, storage=storage, body=body, decorations=decorations, types=types)
    )


@pytest.mark.parametrize(("alignment", "is_right"), [(1, False), (4, True), (8, True)])
def test_an_access_without_aligned_has_the_alignment_of_its_type(alignment, is_right):
    body = f"-%x = OpLoad %int %p Aligned {alignment}; +%x = OpLoad %int %p"
    assert (on_pointers(KERNEL, "CrossWorkgroup", body) <= {"proved", "unchanged"}) == is_right


@pytest.mark.parametrize(
    ("sign", "second", "is_right"), [("+", "%b", True), ("-", "%b", False), ("", "%a", False)]
)
def test_pointers_in_two_variables_do_not_alias_unless_those_say_so(sign, second, is_right):
    """In the last case, the two pointers come to be held by two variables."""
    decorations = "OpDecorate %p Aliased; OpDecorate %q Aliased"
    if sign:
        decorations += f"; {sign}OpDecorate %a AliasedPointer; {sign}OpDecorate %b AliasedPointer"
    body = f"""%a = OpVariable %holder Function; %b = OpVariable %holder Function
    OpStore %a %p; %r = OpLoad %pointer %a; -OpStore {second} %q; -%s = OpLoad %pointer {second}
    +OpStore %b %q; +%s = OpLoad %pointer %b; OpStore %r %one Aligned 4; %x = OpLoad %int %s Aligned 4"""
    holder = "%holder = OpTypePointer Function %pointer"
    assert (
        on_pointers(PHYSICAL, "PhysicalStorageBuffer", body, decorations, holder) == {"proved"}
    ) == is_right


@pytest.mark.parametrize(("decorations", "is_right"), [("", True), ("OpDecorate %g RelaxedPrecision", False)])
def test_a_parameter_may_lead_to_a_relaxed_variable(decorations, is_right):
    body = "%y = OpLoad %int %q; %z = OpIMul %int %y %y; OpStore %p %z; -%x = OpCopyObject %int %z; +%x = OpLoad %int %p"
    found = on_pointers(SHADER, "Private", body, decorations, "%g = OpVariable %pointer Private")
    assert (found == {"proved"}) == is_right


def test_a_constant_index_into_a_runtime_array_keeps_its_guard():
    chain = "%first = OpAccessChain %to_int %buffer %zero %size"
    test = "%length = OpArrayLength %int %buffer 0; %c = OpULessThan %bool %size %length"
    work = f"{test}; +{chain};" + ARMS.format(ON_C, f"-{chain}; OpStore %first %one", "")
    text = COMPUTE.replace("%int3 =", "%bool = OpTypeBool; %int3 =")
    assert verdicts(text.format(size=4, index="OpCopyObject %int %id", work=work)) == {"undecided"}


def test_a_store_after_a_demote_does_not_do_what_it_did_before():
    body = f"""OpStore %out %i; %x = OpLoad %int %out; OpStore %out %j; OpDemoteToHelperInvocation; OpStore %out %i
    -%v = OpLoad %int %out; +%v = OpCopyObject %int %x; {SLOPE}"""
    demote = 'OpCapability DemoteToHelperInvocation; OpExtension "SPV_EXT_demote_to_helper_invocation"'
    assert not holds(body, capabilities=demote)


def test_exact_float_arithmetic_may_give_poison():
    body = "-OpStore %colour %any; +%x = OpFDiv %float %nought %nought; +OpStore %colour %x"
    types = "%nought = OpConstant %float 0; %any = OpUndef %float"
    assert not holds(body, decorations="+OpDecorate %x NoContraction", types=types)


def test_two_imports_of_one_name_are_one_variable():
    imports = 'OpDecorate %g LinkageAttributes "g" Import; OpDecorate %h LinkageAttributes "{}" Import'
    types = "%g = OpVariable %pointer CrossWorkgroup; %h = OpVariable %pointer CrossWorkgroup"
    body = "-%x = OpLoad %int %g; OpStore %h %one; +%x = OpLoad %int %g"
    assert on_pointers(KERNEL, "CrossWorkgroup", body, imports.format("h"), types) == {"proved"}
    assert on_pointers(KERNEL, "CrossWorkgroup", body, imports.format("g"), types) == {"undecided"}


# ---- A witness keeps what the earlier version promises ----

GROUP = """OpCapability Shader; OpCapability GroupNonUniformBallot; OpCapability Int16; OpMemoryModel Logical GLSL450
OpEntryPoint GLCompute %main "main" %index %results %given %cells; OpExecutionMode %main LocalSize 8 1 1
OpDecorate %index BuiltIn LocalInvocationIndex; OpDecorate %Words ArrayStride 4; OpDecorate %Buffer Block
OpMemberDecorate %Buffer 0 Offset 0; OpDecorate %results DescriptorSet 0; OpDecorate %results Binding 0
OpDecorate %given DescriptorSet 0; OpDecorate %given Binding 1; OpDecorate %cells DescriptorSet 0
OpDecorate %Cell Block; OpMemberDecorate %Cell 0 Offset 0; {decorations}
%void = OpTypeVoid; %procedure = OpTypeFunction %void; %int = OpTypeInt 32 0; %short = OpTypeInt 16 0; %bool = OpTypeBool
%float = OpTypeFloat 32; %zero = OpConstant %int 0; %one = OpConstant %int 1; %three = OpConstant %int 3
%large = OpConstant %int 70001; %half = OpConstant %float 0.5; %nearly = OpConstant %float 0.50001
%Words = OpTypeRuntimeArray %int; %Buffer = OpTypeStruct %Words; %Cell = OpTypeStruct %int; %Cells = OpTypeArray %Cell %three
%to_buffer = OpTypePointer StorageBuffer %Buffer; %to_cells = OpTypePointer StorageBuffer %Cells
%to_int = OpTypePointer StorageBuffer %int; %to_input = OpTypePointer Input %int
%index = OpVariable %to_input Input
%results = OpVariable %to_buffer StorageBuffer; %given = OpVariable %to_buffer StorageBuffer
%cells = OpVariable %to_cells StorageBuffer
%main = OpFunction %void None %procedure; %entry = OpLabel; %id = OpLoad %int %index
%in = OpAccessChain %to_int %given %zero %id; %out = OpAccessChain %to_int %results %zero %id; %x = OpLoad %int %in
%k = OpBitwiseAnd %int %id %one; {body}; OpStore %out %v; OpReturn; OpFunctionEnd"""
FIRST = "-%u = OpCopyObject %int %k; +%u = OpGroupNonUniformBroadcastFirst %int %three %k;"
FROM_A_CELL = "%p = OpAccessChain %to_int %cells {} %zero; %v = OpLoad %int %p"
NARROWED = "%y = OpIMul %int %x %large; -%v = OpCopyObject %int %y; +%s = OpUConvert %short %y; +%v = OpUConvert %int %s"
TRIPS = """OpBranch %h; %h = OpLabel; %n = OpPhi %int %zero %entry %m %h; %m = OpIAdd %int %n %one; %c = OpULessThan %bool %m %x
OpLoopMerge %e %h {}; OpBranchConditional %c %h %e; %e = OpLabel; -%v = OpCopyObject %int %m; +%v = OpCopyObject %int %one"""
# Each has the parts of a pair that is wrong, and what to change in them so that it is right.
PROMISES = {
    "a uniform value": (
        {"body": FIRST + "%v = OpCopyObject %int %u"},
        {"decorations": "OpDecorate %k Uniform"},
    ),
    "a uniform lane": (
        {
            "body": FIRST
            + "%v = OpGroupNonUniformBroadcast %int %three %id %zero; %w = OpIAdd %int %v %u; OpStore %in %w"
        },
        {"body": FIRST + "%v = OpGroupNonUniformBroadcast %int %three %id %u"},
    ),
    "a uniform descriptor": (
        {"body": FIRST + FROM_A_CELL.format("%one") + "; OpStore %in %u"},
        {"body": FIRST + FROM_A_CELL.format("%u")},
    ),
    "a relaxed integer": ({"body": NARROWED}, {"decorations": "OpDecorate %y RelaxedPrecision"}),
    "relaxed memory": ({"body": NARROWED}, {"decorations": "OpDecorate %results RelaxedPrecision"}),
    "a relaxed float": (
        {
            "body": "-%y = OpCopyObject %float %nearly; +%y = OpCopyObject %float %half; %c = OpFOrdEqual %bool %y %half;"
            "%v = OpSelect %int %c %one %zero"
        },
        {"decorations": "OpDecorate %y RelaxedPrecision"},
    ),
    "no wrapping": (
        {
            "body": "%y = OpISub %int %x %one; %c = OpIEqual %bool %x %zero; -%v = OpSelect %int %c %one %zero; +%v = OpCopyObject %int %zero"
        },
        {"decorations": "OpDecorate %y NoUnsignedWrap"},
    ),
    "a count of trips": ({"body": TRIPS.format("None")}, {"body": TRIPS.format("MaxIterations 1")}),
    "one binding": (
        {
            "body": FROM_A_CELL.format("%zero").replace("%v", "%y")
            + "; %q = OpAccessChain %to_int %given %zero %zero;"
            "%z = OpLoad %int %q; -%v = OpIAdd %int %y %z; +%v = OpIAdd %int %y %y"
        },
        {"binding": 1},
    ),
}


def in_a_group(body, decorations="", binding=2):
    decorations = f"OpDecorate %cells Binding {binding}; {decorations}"
    return verdicts(GROUP.format(body=body, decorations=decorations))


@pytest.mark.parametrize("name", PROMISES)
def test_a_rewrite_may_rely_on_a_promise(name):
    wrong, promise = PROMISES[name]
    assert "wrong" in in_a_group(**wrong)
    assert "wrong" not in in_a_group(**wrong | promise)


@pytest.mark.parametrize(("attribute", "verdict"), [("Sret", "wrong"), ("ByVal", "undecided")])
def test_the_caller_does_not_see_a_store_to_its_copy(attribute, verdict):
    body = "%x = OpLoad %int %p; -OpStore %p %one"
    assert on_pointers(KERNEL, "Function", body, f"OpDecorate %p FuncParamAttr {attribute}") == {verdict}


BUILT_IN = """OpCapability Kernel; OpCapability Addresses; OpCapability Int64; OpCapability SubgroupDispatch
OpMemoryModel Physical64 OpenCL; OpEntryPoint Kernel %main "main" %input; OpExecutionMode %main LocalSize 64 1 1; {mode}
{decoration}; %void = OpTypeVoid; %int = OpTypeInt {bits} 0; %int3 = OpTypeVector %int 3
%expected = OpConstant %int {value}; %to_input = OpTypePointer Input {held}; %input = OpVariable %to_input Input
%pointer = OpTypePointer CrossWorkgroup %int; %takes = OpTypeFunction %void %pointer
%main = OpFunction %void None %takes; %out = OpFunctionParameter %pointer; %entry = OpLabel; %x = OpLoad {held} %input
-%v = {read}; +%v = OpCopyObject %int %expected; OpStore %out %v; OpReturn; OpFunctionEnd"""
WIDTH = {
    "mode": "",
    "decoration": "OpDecorate %input BuiltIn WorkgroupSize",
    "bits": 32,
    "value": 64,
    "held": "%int3",
    "read": "OpCompositeExtract %int %x 0",
}
FIXED_BUILT_INS = {
    "of 32 bits": {},
    "of 64 bits": {"bits": 64},
    "by an execution mode": {
        "mode": "OpExecutionMode %main SubgroupSize 64",
        "decoration": "OpDecorate %input BuiltIn SubgroupSize",
        "held": "%int",
        "read": "OpCopyObject %int %x",
    },
}


@pytest.mark.parametrize("name", FIXED_BUILT_INS)
def test_a_built_in_may_become_the_value_that_it_has(name):
    assert verdicts(BUILT_IN.format(**WIDTH | FIXED_BUILT_INS[name])) == {"undecided"}


def test_a_built_in_may_not_become_another_value():
    assert verdicts(BUILT_IN.format(**WIDTH | {"value": 32})) == {"wrong"}


def test_a_built_in_that_is_a_member_of_a_block_is_no_free_input():
    text = GROUP.replace(
        "OpDecorate %index BuiltIn", "OpDecorate %Box Block; OpMemberDecorate %Box 0 BuiltIn"
    )
    text = text.replace(
        "%to_input = OpTypePointer Input %int",
        "%Box = OpTypeStruct %int; %to_input = OpTypePointer Input %Box",
    )
    text = text.replace(
        "%id = OpLoad %int %index", "%box = OpLoad %Box %index; %id = OpCompositeExtract %int %box 0"
    )
    body = "-%v = OpShiftRightLogical %int %id %three; +%v = OpCopyObject %int %zero"
    assert verdicts(text.format(body=body, decorations="OpDecorate %cells Binding 2")) == {"undecided"}


# ---- What may not be assumed of a copy, an index and a call ----


def test_a_copy_after_a_demote_does_not_do_what_it_did_before():
    body = f"""OpStore %local %i; OpCopyMemory %out %local; %x = OpLoad %int %out; OpStore %out %j
    OpDemoteToHelperInvocation; OpCopyMemory %out %local; -%v = OpLoad %int %out; +%v = OpCopyObject %int %x; {SLOPE}"""
    demote = 'OpCapability DemoteToHelperInvocation; OpExtension "SPV_EXT_demote_to_helper_invocation"'
    assert not holds(body, capabilities=demote)


@pytest.mark.parametrize(("index", "is_right"), [(127, True), (128, False)])
def test_an_index_is_signed(index, is_right):
    types = f"%byte = OpTypeInt 8 0; %at = OpConstant %byte {index}; %to_long = OpTypePointer Function %Long"
    parts = {"capabilities": "OpCapability Int8", "variables": "%long = OpVariable %to_long Function"}
    assert holds("+%p = OpAccessChain %to_local %long %at", types=types, **parts) == is_right


WRITTEN_ON_ONE_PATH = """%t = OpIEqual %bool %n %one; OpSelectionMerge %end None; OpBranchConditional %t %then %end
%then = OpLabel; OpStore %own %n; OpBranch %end; %end = OpLabel"""


@pytest.mark.parametrize(
    ("start", "is_right"), [("OpStore %own %n", True), ("", False), (WRITTEN_ON_ONE_PATH, False)]
)
def test_a_call_that_reads_an_unwritten_variable_is_not_made_twice(start, is_right):
    body = "%x = OpFunctionCall %int %g %i; -%y = OpCopyObject %int %x; +%y = OpFunctionCall %int %g %i; %v = OpISub %int %x %y"
    callee = f"%own = OpVariable %to_local Function; {start}; %held = OpLoad %int %own; %r = OpIMul %int %held %three"
    assert holds(calls(body, "%r").replace("OpReturnValue", f"{callee}; OpReturnValue")) == is_right


@pytest.mark.parametrize(("start", "is_right"), [("OpStore %local %i", True), ("", False)])
def test_a_call_that_is_lent_an_unwritten_variable_is_not_made_twice(start, is_right):
    call = "OpFunctionCall %int %g %local"
    body = f"{start}; %x = {call}; -%y = OpCopyObject %int %x; +%y = {call}; %v = OpISub %int %x %y"
    text = calls(body, "%r").replace(
        "%function; %n = OpFunctionParameter %int", "%lends; %n = OpFunctionParameter %to_local"
    )
    callee = "%held = OpLoad %int %n; %r = OpIMul %int %held %three; OpReturnValue"
    assert (
        holds(text.replace("OpReturnValue", callee), types="%lends = OpTypeFunction %int %to_local")
        == is_right
    )


@pytest.mark.parametrize(
    ("start", "is_right"),
    [
        ("OpStore %local %i; OpStore %other %i;", True),
        ("", False),
        (ARMS.format(ON_C, "OpStore %local %i; OpStore %other %i", ""), False),
    ],
    ids=["written", "unwritten", "written on one path"],
)
def test_two_unwritten_variables_do_not_hold_one_value(start, is_right):
    body = f"""{start} %x = OpLoad %int %local; %m = OpIMul %int %x %three; %y = OpLoad %int %other; %n = OpIMul %int %y %three
    -%v = OpISub %int %m %m; +%v = OpISub %int %m %n; {KEEP}"""
    assert holds(body, variables="%other = OpVariable %to_local Function") == is_right
