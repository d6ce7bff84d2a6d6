"""`compare` on what SPIR-V says outside an instruction's own operands: layouts, aliases, static uses and claims."""

import pytest

import declsched
from tests.kit.outside import assemble, call, spirv_opt, spirv_val

HEAD = """#version 460
#extension GL_EXT_buffer_reference : require
#extension GL_EXT_nonuniform_qualifier : require
#extension GL_EXT_control_flow_attributes : require
#extension GL_KHR_shader_subgroup_ballot : require
#extension GL_KHR_memory_scope_semantics : require
"""
OUT = "layout(binding = 9) buffer Out { uint result[]; };"
IMAGES = "layout(binding = 0, r32ui) uniform {0} uimage2D one; layout(binding = {1}, r32ui) uniform {0} uimage2D two;"
WRITE, READ = "imageStore(one, ivec2(0), uvec4(1));", "uint x = imageLoad(two, ivec2(0)).x;"
BUFFERS = "layout(binding = 0) buffer Cell {{ uint value; }} cells[4];"
SUM = "void main() {{ uint s = 1; {} for (uint i = 0; i < result[1]; i++) s *= 3; {} for (uint j = 0; j < s; j++) s -= j; result[0] = s; }}"


@pytest.fixture
def shader(tmp_path):
    def compiled(source, stage="comp", replace=("", "")):
        path = tmp_path / f"shader.{stage}"
        path.write_text(HEAD + OUT + source)
        call("glslang", "-V", "--target-env", "vulkan1.2", path, "-o", tmp_path / "shader.spv")
        text = call("spirv-dis", "--no-indent", tmp_path / "shader.spv").stdout.decode()
        assert replace[0] in text
        module = assemble(text.replace(*replace, 1))
        assert spirv_val(module) == ""
        return spirv_opt(module, "--ssa-rewrite")

    return compiled


def outcome(before, after):
    """The verdict on the entry point, and all that was said."""
    result = declsched.compare(before, after)
    return str(result.functions[0].verdict), str(result)


@pytest.mark.parametrize(
    ("qualifier", "binding", "replace", "is_proved"),
    [
        ("", 1, ("", ""), True),
        ("", 0, ("", ""), False),
        ("volatile", 1, ("", ""), False),
        (
            "",
            1,
            ("OpDecorate %one", "OpDecorate %one Aliased\nOpDecorate %two Aliased\nOpDecorate %one"),
            False,
        ),
    ],
)
def test_a_read_passes_a_write_to_another_image_only(qualifier, binding, replace, is_proved, shader):
    before, after = (
        shader(
            IMAGES.format(qualifier, binding) + f"void main() {{ {order} result[0] = x; }}", replace=replace
        )
        for order in (WRITE + READ, READ + WRITE)
    )
    assert (outcome(before, after)[0] == "proved") == is_proved


@pytest.mark.parametrize(
    "writer",
    [
        "imageStore(two, ivec2(0), uvec4(1));",
        "imageAtomicAdd(two, ivec2(0), 1u);",
        "memoryBarrierImage();",
        "paint();",
    ],
)
def test_a_read_of_an_image_passes_nothing_that_may_write_it(writer, shader):
    head = IMAGES.format("", 1) + "void paint() { imageStore(two, ivec2(0), uvec4(1)); }"
    before, after = (
        shader(head + f"void main() {{ {order} result[0] = x; }}") for order in (writer + READ, READ + writer)
    )
    assert outcome(before, after)[0] in ("wrong", "undecided")


def test_the_layout_behind_two_physical_pointers_counts(shader):
    source = """layout(buffer_reference) buffer Far; layout(buffer_reference) buffer Near {{ Far far; }};
    struct Pair {{ uint a; uint b; }};
    layout(buffer_reference) buffer Far {{ layout(offset = {}) Pair pair; }};
    layout(push_constant) uniform Root {{ Near near; }};
    void main() {{ Pair pair = near.far.pair; result[0] = pair.b; }}"""
    assert outcome(shader(source.format(0)), shader(source.format(0)))[0] == "unchanged"
    assert outcome(shader(source.format(0)), shader(source.format(16)))[0] == "undecided"


@pytest.mark.parametrize(
    ("stage", "declarations", "use", "said"),
    [
        ("frag", "", "vec2 p = gl_SamplePosition;", "sample shading"),
        ("frag", "layout(location = 0) sample in float v;", "float p = v;", "sample shading"),
        ("frag", "layout(location = 0) in V { sample float v; };", "float p = v;", "sample shading"),
        ("frag", "", "if (false) gl_SampleMask[0] = 1;", "SampleMask"),
        ("vert", "", "gl_Position = vec4(1); if (false) gl_PointSize = 2.0;", "PointSize"),
    ],
)
def test_a_static_use_with_an_effect_of_its_own_has_to_stay(stage, declarations, use, said, shader):
    before = shader(f"{declarations} void main() {{ {use} }}", stage)
    after = spirv_opt(before, "--eliminate-dead-branches", "--eliminate-dead-code-aggressive")
    verdict, text = outcome(before, after)
    assert verdict == "undecided" and said in text
    assert outcome(after, before)[0] == "undecided"


def test_an_input_may_be_dropped_but_not_added(shader):
    before = shader("layout(location = 0) in float v; void main() { float p = v; result[0] = 1; }", "frag")
    after = spirv_opt(before, "--eliminate-dead-code-aggressive")
    assert outcome(before, after)[0] == "proved"
    assert outcome(after, before)[0] == "undecided"


def test_a_capability_may_be_dropped_but_not_added(shader):
    source, first = "void main() { result[0] = 1; }", "OpCapability Shader"
    plain, demanding = shader(source), shader(source, replace=(first, f"{first}\nOpCapability Float64"))
    assert outcome(demanding, spirv_opt(demanding, "--trim-capabilities"))[0] == "proved"
    verdict, text = outcome(plain, demanding)
    assert verdict == "undecided" and "the capability Float64" in text


def test_a_loop_control_belongs_to_its_own_loop(shader):
    claim = "[[dependency_length(4)]]"
    first, second, neither = (shader(SUM.format(*pair)) for pair in ((claim, ""), ("", claim), ("", "")))
    assert outcome(first, neither)[0] == outcome(first, spirv_opt(first, "--merge-blocks"))[0] == "proved"
    assert outcome(neither, first)[0] == outcome(first, second)[0] == "undecided"


@pytest.mark.parametrize(("index", "is_proved"), [("first", False), ("nonuniformEXT(first)", True)])
def test_a_descriptor_stays_where_its_index_is_uniform(index, is_proved, shader):
    source = (
        BUFFERS
        + """void main() {{ uint own = gl_LocalInvocationIndex & 3, first, x;
        do {{ first = subgroupBroadcastFirst(own); {} }} while (first != own); {} result[own] = x; }}"""
    )
    load = f"x = cells[{index}].value;"
    before, after = shader(source.format(load, "")), shader(source.format("", load))
    assert (outcome(before, after)[0] == "proved") == is_proved


def test_a_read_of_shared_memory_is_not_speculated(shader):
    source = """shared uint flag; void main() {{ uint x; {} if (gl_LocalInvocationIndex == 0) {{ {} result[0] = x; }} }}"""
    guarded, hoisted = shader(source.format("", "x = flag;")), shader(source.format("x = flag;", ""))
    assert outcome(hoisted, guarded)[0] == "proved"
    assert outcome(guarded, hoisted)[0] in ("wrong", "undecided")


def test_a_descriptor_with_a_uniform_index_may_sink_into_a_branch(shader):
    source = (
        BUFFERS + "void main() {{ uint i = result[1], x; {} if (result[2] > 0) {{ {} result[0] = x; }} }}"
    )
    load = "x = cells[i].value;"
    assert outcome(shader(source.format(load, "")), shader(source.format("", load)))[0] == "proved"
