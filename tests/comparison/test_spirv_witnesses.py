"""A witness in a shader is a run that the specification allows, and on which the earlier version is defined.

Each test has a pair that is wrong, and a small change that makes it right.
"""

import pytest

from tests.comparison.test_spirv_invocations import MODULE
from tests.comparison.test_spirv_specification import KERNEL, PHYSICAL, SHADER, on_pointers, verdicts

COMPUTE = """OpCapability Shader; OpCapability GroupNonUniformQuad; %glsl = OpExtInstImport "GLSL.std.450"
OpMemoryModel Logical GLSL450
OpEntryPoint GLCompute %main "main" %index %results %given {listed}; OpExecutionMode %main LocalSize {size} 1 1
OpDecorate %index BuiltIn LocalInvocationIndex; OpDecorate %Words ArrayStride 4; OpDecorate %Buffer Block
OpMemberDecorate %Buffer 0 Offset 0; OpDecorate %results DescriptorSet 0; OpDecorate %results Binding 0
OpDecorate %given DescriptorSet 0; OpDecorate %given Binding 1; {decorations}
%void = OpTypeVoid; %procedure = OpTypeFunction %void; %int = OpTypeInt 32 0; %bool = OpTypeBool; %float = OpTypeFloat 32
%zero = OpConstant %int 0; %one = OpConstant %int 1; %two = OpConstant %int 2; %three = OpConstant %int 3
%Words = OpTypeRuntimeArray %int; %Buffer = OpTypeStruct %Words; %to_buffer = OpTypePointer StorageBuffer %Buffer
%to_int = OpTypePointer StorageBuffer %int; %to_input = OpTypePointer Input %int; %private = OpTypePointer Private %int
%index = OpVariable %to_input Input; %results = OpVariable %to_buffer StorageBuffer
%given = OpVariable %to_buffer StorageBuffer; {types}
%main = OpFunction %void None %procedure; %entry = OpLabel; %id = OpLoad %int %index
%in = OpAccessChain %to_int %given %zero %id; %out = OpAccessChain %to_int %results %zero %id; %x = OpLoad %int %in
{body}; OpStore %out %v; OpReturn; OpFunctionEnd; {functions}"""


def is_wrong(body, size=1, **parts):
    parts = dict.fromkeys(("listed", "decorations", "types", "functions"), "") | parts
    return "wrong" in verdicts(COMPUTE.format(body=body, size=size, **parts))


# ---- What is undefined only by the letter ----

BELOW_TWO = "%c = OpULessThan %bool %x %two"
# An instruction, and a test that holds wherever it is defined.
NOMINAL = {
    "an array": ("%u = OpAccessChain %private %pair %x", BELOW_TWO),
    "a lane": ("%u = OpVectorExtractDynamic %int %null %x", BELOW_TWO),
    "a lane of undef": ("%un = OpUndef %int2; %u = OpVectorExtractDynamic %int %un %x", BELOW_TWO),
    "a new lane": ("%u = OpVectorInsertDynamic %int2 %null %one %x", BELOW_TWO),
    "a runtime array": (
        "%u = OpAccessChain %to_int %given %zero %x",
        "%n = OpArrayLength %int %given 0; %c = OpULessThan %bool %x %n",
    ),
    "a conversion": (
        "%u = OpConvertFToU %int %f",
        "%c = OpFOrdGreaterThan %bool %f %least",
    ),
}


@pytest.mark.parametrize("name", NOMINAL)
def test_a_rewrite_may_rely_on_an_instruction_being_defined(name):
    instruction, test = NOMINAL[name]
    types = """%Pair = OpTypeArray %int %two; %to_pair = OpTypePointer Private %Pair; %pair = OpVariable %to_pair Private
    %int2 = OpTypeVector %int 2; %null = OpConstantNull %int2; %least = OpConstant %float -1.5"""
    start = "%whole = OpConvertUToF %float %x; %f = OpFNegate %float %whole"
    rest = f"{test}; -%v = OpSelect %int %c %one %zero; +%v = OpCopyObject %int %one"
    assert is_wrong(f"{start}; {rest}", types=types, listed="%pair")
    assert not is_wrong(f"{start}; {instruction}; {rest}", types=types, listed="%pair")


@pytest.mark.parametrize(("lane", "expected"), [(2, True), (4, False)])
def test_a_quad_has_four_lanes(lane, expected):
    body = """-%u = OpGroupNonUniformQuadBroadcast %int %three %id %lane
    +%u = OpGroupNonUniformQuadBroadcast %int %three %id %zero; %v = OpCopyObject %int %u"""
    assert is_wrong(body, size=8, types=f"%lane = OpConstant %int {lane}") == expected


@pytest.mark.parametrize(("direction", "expected"), [(2, True), (3, False)])
def test_a_quad_has_three_directions(direction, expected):
    body = "-%v = OpGroupNonUniformQuadSwap %int %three %id %way; +%v = OpCopyObject %int %id"
    assert is_wrong(body, size=8, types=f"%way = OpConstant %int {direction}") == expected


IMAGE = """%Image = OpTypeImage %int 2D 0 0 0 2 R32ui; %to_image = OpTypePointer UniformConstant %Image
%image = OpVariable %to_image UniformConstant; %int2 = OpTypeVector %int 2; %corner = OpConstantNull %int2
%to_texel = OpTypePointer Image %int; %copy = OpVariable %private Private"""
# An access, its variable, and the decorations that rule it out.
ACCESSES = [
    ("%u = OpLoad %int %in", "%given", {"NonReadable"}),
    ("OpStore %out %one", "%results", {"NonWritable"}),
    ("OpCopyMemory %copy %out", "%results", {"NonReadable", "NonWritable"}),
    ("%u = OpAtomicIAdd %int %in %one %zero %one", "%given", {"NonReadable", "NonWritable"}),
    ("%h = OpLoad %Image %image; %u = OpImageRead %int %h %corner", "%image", {"NonReadable"}),
    ("%h = OpLoad %Image %image; OpImageWrite %h %corner %one", "%image", {"NonWritable"}),
    (
        "%t = OpImageTexelPointer %to_texel %image %corner %zero; OpAtomicStore %t %one %zero %one",
        "%image",
        {"NonWritable"},
    ),
]


@pytest.mark.parametrize("decoration", ["NonReadable", "NonWritable"])
@pytest.mark.parametrize(("access", "variable", "forbidding"), ACCESSES)
def test_a_shader_keeps_to_what_it_says_it_reads_and_writes(access, variable, forbidding, decoration):
    body = f"{access}; -%v = OpCopyObject %int %one; +%v = OpCopyObject %int %two"
    parts = {"types": IMAGE, "listed": "%image %copy", "decorations": f"OpDecorate {variable} {decoration}"}
    assert is_wrong(body, **parts) == (decoration not in forbidding)


DEMOTE, DIVIDE = "OpDemoteToHelperInvocation", "%v = OpUDiv %int %i %j"
AROUND_A_DEMOTE = {
    "a division rises": (f"+{DIVIDE}; {DEMOTE}; -{DIVIDE}; OpStore %out %v", False),
    "a division is new": (f"+{DIVIDE}; {DEMOTE}", True),
    "a store rises": (f"+OpStore %out %i; {DEMOTE}; -OpStore %out %i", True),
    "a store sinks": (f"-OpStore %out %i; {DEMOTE}; +OpStore %out %i", True),
    "a store after it changes": (f"{DEMOTE}; -OpStore %out %i; +OpStore %out %j", False),
    "a volatile store after it changes": (
        f"{DEMOTE}; -OpStore %out %i Volatile; +OpStore %out %j Volatile",
        False,
    ),
    "it is lost": (f"-{DEMOTE}; OpStore %out %i", True),
    "what follows is undefined": (f"-OpStore %out %i; {DEMOTE}; %v = OpUDiv %int %i %zero", False),
}


def is_wrong_fragment(body):
    parts = dict.fromkeys(("names", "decorations", "types", "variables"), "")
    parts |= {"stage": "Fragment", "mode": "OpExecutionMode %main OriginUpperLeft", "model": "GLSL450"}
    text = MODULE.format(body=body, capabilities="OpCapability DemoteToHelperInvocation", **parts)
    return "wrong" in verdicts(text.replace("1 Unknown", "2 R32ui"))  # an image that can be written


@pytest.mark.parametrize("name", AROUND_A_DEMOTE)
def test_a_helper_invocation_goes_on(name):
    body, expected = AROUND_A_DEMOTE[name]
    assert is_wrong_fragment(body) == expected


@pytest.mark.parametrize(
    "steps",
    [
        "{}; OpAtomicStore %in %one %zero %one; %u = OpLoad %int %in",
        "OpStore %in %one; {}; %u = OpAtomicLoad %int %in %one %zero",
        "{}; %h = OpLoad %Image %texture; OpImageWrite %h %corner %one; %u = OpImageRead %int %h %corner",
    ],
    ids=["an atomic store", "an atomic load", "a write of an image"],
)
def test_a_helper_cannot_count_on_what_it_stores_or_on_an_atomic(steps):
    """Then the earlier version may divide by zero, so the store that is lost is no witness."""
    body = (
        f"-OpStore %out %i; %in = OpAccessChain %to_int %cells %zero %zero; {steps}; %v = OpUDiv %int %i %u"
    )
    assert is_wrong_fragment(body.format("OpNop"))
    assert not is_wrong_fragment(body.format(DEMOTE))


# ---- Floats ----


@pytest.mark.parametrize(("folded", "bound", "expected"), [(0.999, 0.9995, True), (0.99999994, 1, False)])
def test_a_quotient_is_never_exact(folded, bound, expected):
    body = """-%q = OpFDiv %float %n %n; +%q = OpCopyObject %float %folded
    %c = OpFOrdLessThan %bool %q %bound; %v = OpSelect %int %c %one %zero"""
    types = (
        f"%n = OpConstant %float 41; %folded = OpConstant %float {folded}; %bound = OpConstant %float {bound}"
    )
    assert is_wrong(body, types=types) == expected


@pytest.mark.parametrize(("scale", "expected"), [(512, False), (0.5, True)])
def test_a_fraction_is_not_known_where_rounding_may_cross_an_integer(scale, expected):
    body = """-%s = OpExtInst %float %glsl Sin %unit; -%m = OpFMul %float %s %scale; -%g = OpExtInst %float %glsl Fract %m
    +%g = OpCopyObject %float %folded; %t = OpFOrdLessThan %bool %g %bound; %v = OpSelect %int %t %one %zero"""
    types = f"""%unit = OpConstant %float 1; %scale = OpConstant %float {scale}; %bound = OpConstant %float 0.9
    %folded = OpConstant %float 0.987"""
    assert is_wrong(body, types=types) == expected


@pytest.mark.parametrize(("bits", "result", "expected"), [(2**31, "%nought", False), (0, "%unit", True)])
def test_a_shader_need_not_keep_the_sign_of_zero(bits, result, expected):
    body = f"""%f = OpBitcast %float %bits; %c = OpFOrdEqual %bool %f %nought; -%g = OpSelect %float %c {result} %f
    +%g = OpCopyObject %float %f; %v = OpBitcast %int %g"""
    types = f"%nought = OpConstant %float 0; %unit = OpConstant %float 1; %bits = OpConstant %int {bits}"
    assert is_wrong(body, types=types) == expected


# ---- Aliasing ----

TWO_PRIVATES = "%a = OpVariable %private Private %one; %b = OpVariable %private Private %one"


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("OpStore %p %two; %y = OpLoad %int %q", False),
        ("OpStore %a %two; %y = OpLoad %int %q", False),
        ("OpStore %p %two; %y = OpLoad %int %a", False),
        ("OpStore %p %two; %y = OpLoad %int %p", True),
    ],
    ids=["two parameters", "an earlier variable", "a later variable", "one parameter"],
)
def test_a_shader_does_not_write_what_a_parameter_also_leads_to(body, expected):
    """The later version has the callee inlined, with its load ahead of its store."""
    callee = f"""%g = OpFunction %int None %takes; %p = OpFunctionParameter %private; %q = OpFunctionParameter %private
    %first = OpLabel; {body}; OpReturnValue %y; OpFunctionEnd"""
    types = f"{TWO_PRIVATES}; %takes = OpTypeFunction %int %private %private"
    call = "-%v = OpFunctionCall %int %g %a %a; +%v = OpLoad %int %a; +OpStore %a %two"
    assert is_wrong(call, types=types, listed="%a", functions=callee) == expected


@pytest.mark.parametrize(
    ("decoration", "verdict"),
    [("Alignment 4", "wrong"), ("Restrict", "undecided"), ("FuncParamAttr NoAlias", "undecided")],
)
def test_the_parameters_of_a_kernel_alias_unless_they_say_otherwise(decoration, verdict):
    body = "-%x = OpLoad %int %q; OpStore %p %one; +%x = OpLoad %int %q"
    model = f"OpCapability GenericPointer; {KERNEL}"
    assert on_pointers(model, "Generic", body, f"OpDecorate %p {decoration}") == {verdict}


@pytest.mark.parametrize(
    ("decorations", "verdict"),
    [("OpDecorate %a AliasedPointer; OpDecorate %b AliasedPointer", "wrong"), ("", "undecided")],
)
def test_one_physical_pointer_is_not_held_by_two_variables(decorations, verdict):
    body = """%a = OpVariable %holder Function; %b = OpVariable %holder Function; OpStore %a %p; OpStore %b %p
    %r = OpLoad %pointer %a; %s = OpLoad %pointer %b
    -%x = OpLoad %int %s Aligned 4; OpStore %r %one Aligned 4; +%x = OpLoad %int %s Aligned 4"""
    decorations += "; OpDecorate %p Aliased; OpDecorate %q Aliased"
    holder = "%holder = OpTypePointer Function %pointer"
    assert on_pointers(PHYSICAL, "PhysicalStorageBuffer", body, decorations, holder) == {verdict}


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("-%v = OpLoad %int %a; OpStore %b %two; +%v = OpLoad %int %a", False),
        ("-%v = OpLoad %int %a; +%v = OpCopyObject %int %one", False),
        ("-%v = OpLoad %int %a; +%v = OpCopyObject %int %two", True),
    ],
)
def test_two_private_variables_are_apart_though_they_are_aliased(body, expected):
    aliased = "OpDecorate %a Aliased; OpDecorate %b Aliased"
    reader = """%g = OpFunction %void None %procedure; %first = OpLabel; %s = OpLoad %int %a; %t = OpLoad %int %b
    OpReturn; OpFunctionEnd"""
    assert (
        is_wrong(body, types=TWO_PRIVATES, listed="%a %b", decorations=aliased, functions=reader) == expected
    )


def test_an_aliased_buffer_is_as_large_as_its_own_type():
    types = """%Small = OpTypeStruct %int; %Large = OpTypeStruct %int %int; %to_small = OpTypePointer Uniform %Small
    %to_large = OpTypePointer Uniform %Large; %a = OpVariable %to_small Uniform; %b = OpVariable %to_large Uniform
    %to_member = OpTypePointer Uniform %int"""
    decorations = """OpDecorate %a Aliased; OpDecorate %b Aliased; OpDecorate %Small Block; OpDecorate %Large Block
    OpMemberDecorate %Small 0 Offset 0; OpMemberDecorate %Large 0 Offset 0; OpMemberDecorate %Large 1 Offset 4"""
    body = """%p = OpAccessChain %to_member %a %zero; %q = OpAccessChain %to_member %b %one
    %v = OpLoad %int %p; +%unused = OpLoad %int %q"""
    assert not is_wrong(body, types=types, listed="%a %b", decorations=decorations)


# ---- Variables ----


@pytest.mark.parametrize("storage", ["UniformConstant", "CrossWorkgroup"])
@pytest.mark.parametrize(("initializer", "verdict"), [("", "wrong"), ("%one", "undecided")])
def test_a_constant_of_a_kernel_holds_its_initializer(storage, initializer, verdict):
    body, types = "-%x = OpLoad %int %g; +%x = OpCopyObject %int %one", f"%g = OpVariable %pointer {storage}"
    assert on_pointers(KERNEL, storage, body, "OpDecorate %g Constant", f"{types} {initializer}") == {verdict}


@pytest.mark.parametrize(
    ("storage", "linkage", "expected"),
    [
        ("StorageBuffer", "", True),
        ("RayPayloadKHR", "", False),
        ("Private", 'OpDecorate %g LinkageAttributes "g" Export', False),
    ],
)
def test_nothing_sees_what_an_entry_point_leaves_in_its_own_memory(storage, linkage, expected):
    text = f"""OpCapability RayTracingKHR; OpCapability Linkage; OpExtension "SPV_KHR_ray_tracing"
    OpMemoryModel Logical GLSL450; OpEntryPoint RayGenerationKHR %main "main" %g; {linkage}
    %void = OpTypeVoid; %procedure = OpTypeFunction %void; %int = OpTypeInt 32 0; %one = OpConstant %int 1
    %pointer = OpTypePointer {storage} %int; %g = OpVariable %pointer {storage}
    %main = OpFunction %void None %procedure; %entry = OpLabel; -OpStore %g %one; OpReturn; OpFunctionEnd"""
    assert ("wrong" in verdicts(text)) == expected


@pytest.mark.parametrize(("pointer", "verdict"), [("%g", "wrong"), ("%p", "undecided")])
def test_what_may_be_volatile_need_not_be(pointer, verdict):
    body = f"%x = OpLoad %int {pointer}; -%y = OpLoad %int {pointer}"
    types = "%g = OpVariable %pointer StorageBuffer"
    model = f"OpCapability VariablePointers; {SHADER}"
    assert on_pointers(model, "StorageBuffer", body, "OpDecorate %g Volatile", types) == {verdict}


@pytest.mark.parametrize(("decoration", "verdict"), [("Volatile", "wrong"), ("RegisterALTERA", "undecided")])
def test_a_decoration_that_is_not_known_need_not_be_volatile(decoration, verdict):
    model = """OpCapability FPGAMemoryAttributesALTERA; OpCapability Kernel; OpCapability Addresses
    OpExtension "SPV_ALTERA_fpga_memory_attributes"; OpMemoryModel Physical64 OpenCL"""
    body, types = "%x = OpLoad %int %g; -%y = OpLoad %int %g", "%g = OpVariable %pointer CrossWorkgroup"
    assert on_pointers(model, "CrossWorkgroup", body, f"OpDecorate %g {decoration}", types) == {verdict}


# ---- Barriers and execution modes ----


@pytest.mark.parametrize(
    ("scope", "order", "expected"), [(2, 0x108, True), (3, 0x108, False), (2, 0x104, False)]
)
def test_a_barrier_orders_memory_only_in_its_scope_and_with_an_acquire(scope, order, expected):
    types = f"""%scope = OpConstant %int {scope}; %order = OpConstant %int {order}; %size = OpConstant %int 64
    %half = OpConstant %int 32; %Pool = OpTypeArray %int %size; %to_pool = OpTypePointer Workgroup %Pool
    %shared = OpTypePointer Workgroup %int; %pool = OpVariable %to_pool Workgroup"""
    body = """%p = OpAccessChain %shared %pool %id; OpStore %p %id; OpControlBarrier %two %scope %order
    %other = OpBitwiseXor %int %id %half; %q = OpAccessChain %shared %pool %other
    -%v = OpLoad %int %q; +%v = OpLoad %int %p"""
    assert is_wrong(body, size=64, types=types, listed="%pool") == expected


@pytest.mark.parametrize(("steps", "expected"), [("{store}; {fence}", True), ("{fence}; {store}", False)])
def test_a_fence_orders_only_the_accesses_before_it(steps, expected):
    start = steps.format(store="OpStore %in %id", fence="OpMemoryBarrier %two %order")
    body = f"""%other = OpBitwiseXor %int %id %one; %p = OpAccessChain %to_int %given %zero %other; {start}
    +%v = OpLoad %int %p; OpControlBarrier %two %two %zero; -%v = OpLoad %int %p"""
    assert is_wrong(body, size=8, types="%order = OpConstant %int 72") == expected


def emits(body, shape, most=8):
    body = body.replace("-vertex", "-OpStore %out %one; -OpEmitVertex").replace(
        "vertex", "OpStore %out %one; OpEmitVertex"
    )
    return verdicts(f"""OpCapability Geometry; OpMemoryModel Logical GLSL450; OpEntryPoint Geometry %main "main" %out
    OpExecutionMode %main InputPoints; OpExecutionMode %main Output{shape}; OpExecutionMode %main OutputVertices {most}
    OpDecorate %out Location 0; %void = OpTypeVoid; %procedure = OpTypeFunction %void; %int = OpTypeInt 32 0
    %one = OpConstant %int 1; %pointer = OpTypePointer Output %int; %out = OpVariable %pointer Output
    %main = OpFunction %void None %procedure; %entry = OpLabel; {body}; OpReturn; OpFunctionEnd""")


def test_nothing_sees_the_outputs_of_a_shader_that_emits_no_vertex():
    assert emits("-OpStore %out %one", "Points", 1) == {"undecided"}


@pytest.mark.parametrize(("most", "verdict"), [(2, "wrong"), (1, "undecided")])
def test_a_shader_emits_no_more_vertices_than_it_says(most, verdict):
    assert emits("vertex; -vertex", "Points", most) == {verdict}


@pytest.mark.parametrize(
    ("body", "shape", "verdict"),
    [
        ("vertex; vertex; -OpEndPrimitive; vertex; vertex", "LineStrip", "wrong"),
        ("vertex; vertex; -OpEndPrimitive; vertex; vertex", "Points", "undecided"),
        ("vertex; vertex; -OpEndPrimitive; OpEndPrimitive; vertex; vertex", "LineStrip", "undecided"),
        ("vertex; vertex; -OpEndPrimitive", "LineStrip", "undecided"),
        (
            "vertex; OpStore %out %one; %two = OpIAdd %int %one %one; -OpStore %out %two",
            "Points",
            "undecided",
        ),
        ("vertex; -vertex", "LineStrip", "wrong"),
        ("vertex; -vertex", "TriangleStrip", "undecided"),
    ],
)
def test_only_what_is_drawn_is_seen(body, shape, verdict):
    assert emits(body, shape) == {verdict}


# ---- What a device may do in more than one way ----


@pytest.mark.parametrize(("second", "expected"), [("OpAtomicXor", False), ("OpAtomicISub", True)])
def test_atomics_of_several_invocations_come_in_any_order(second, expected):
    """The broadcast makes a run interleave them otherwise. Only a subtraction is also given another operand."""
    body = f"""%p = OpAccessChain %to_int %given %zero %far; %a = OpAtomicIAdd %int %p %one %zero %one
    +%s = OpGroupNonUniformQuadBroadcast %int %three %x %zero; -%b = {second} %int %p %one %zero %id
    +%b = {second} %int %p %one %zero {"%two" if expected else "%id"}; %v = OpCopyObject %int %id"""
    assert is_wrong(body, size=8, types="%far = OpConstant %int 100") == expected


@pytest.mark.parametrize(
    ("start", "expected"),
    [
        ("-OpSwitch %k %e 0 %a 1 %a; +OpSwitch %k %e 0 %b 1 %a", False),
        ("OpSwitch %k %e 0 %b 1 %a; -%b = OpLabel; -OpBranch %a", False),
        ("-OpSwitch %low %e 0 %a; +OpSwitch %k %e 0 %b 1 %a", True),
    ],
    ids=["two labels", "a case that falls through", "one selector"],
)
def test_a_switch_may_part_invocations_whose_selectors_differ(start, expected):
    """The later version has a copy of the case for each selector."""
    swap = "OpGroupNonUniformQuadSwap %int %three %id %zero"
    body = f"""%k = OpBitwiseAnd %int %id %three; %low = OpShiftRightLogical %int %k %one
    OpSelectionMerge %e None; {start}; +%b = OpLabel; +%t = {swap}; +OpBranch %e
    %a = OpLabel; %s = {swap}; OpBranch %e; %e = OpLabel
    -%v = OpPhi %int %zero %entry %s %a; +%v = OpPhi %int %zero %entry %s %a %t %b"""
    assert is_wrong(body, size=8) == expected


@pytest.mark.parametrize(("face", "expected"), [(5, True), (6, False)])
def test_a_cube_has_six_faces(face, expected):
    types = f"""%Cube = OpTypeImage %int Cube 0 0 0 2 R32ui; %to_cube = OpTypePointer UniformConstant %Cube
    %cube = OpVariable %to_cube UniformConstant; %int3 = OpTypeVector %int 3; %face = OpConstant %int {face}
    %at = OpConstantComposite %int3 %zero %zero %face"""
    body = "%image = OpLoad %Cube %cube; -OpImageWrite %image %at %one; %v = OpCopyObject %int %x"
    assert is_wrong(body, types=types, listed="%cube") == expected
