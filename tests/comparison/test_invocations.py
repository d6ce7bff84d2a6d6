"""Witnesses in shaders: several invocations that differ only in what may vary, built-ins, images and known functions."""

import pytest

import declsched
from tests.kit.outside import call

COMPUTE = """#version 450
#extension GL_KHR_shader_subgroup_arithmetic : require
layout(local_size_x = 16) in;
layout(binding = 0) buffer Data { uint data[]; };
layout(binding = 1, r32ui) uniform uimage2D picture;
layout(push_constant) uniform Push { uint flag; };
shared uint ring[16];
uint total(uint x) { return subgroupAdd(x); }
void main() { uint i = gl_LocalInvocationIndex, s = 0u; BODY }
"""
FRAGMENT = """#version 450
layout(location = 0) in vec2 at;
layout(location = 1) flat in int mode;
layout(location = 0) out vec4 colour;
layout(binding = 0) uniform sampler2D picture;
void main() { BODY }
"""
WRITE, READ, SYNC = "ring[i] = i;", "s = ring[15u - i];", "barrier();"
SUM, STEP = "s = subgroupAdd(1u);", "if (k++ >= (i & 1u)) break;"

# The earlier body, a right later one, and a wrong one with the rule that it breaks.
CASES = {
    "a sum sunk into a branch": (
        f"{SUM} if (flag > 1u) if (i < 3u) data[i] = s;",
        f"if (flag > 1u) {{ {SUM} if (i < 3u) data[i] = s; }}",
        f"if (flag > 1u) if (i < 3u) {{ {SUM} data[i] = s; }}",
        "effect-conditions",
    ),
    "a sum sunk out of its loop": (
        f"uint k = 0u; for (;;) {{ {SUM} {STEP} }} data[i] = s;",
        f"uint k = 0u; for (;;) {{ s = total(1u); {STEP} }} data[i] = s;",
        f"uint k = 0u; for (;;) {{ {STEP} }} {SUM} data[i] = s;",
        "effect-conditions",
    ),
    "a load above a barrier": (
        f"{WRITE} {SYNC} {READ} data[i] = s;",
        f"{WRITE} {SYNC} data[i] = 15u - i;",
        f"{WRITE} {READ} {SYNC} data[i] = s;",
        "effects-reordered",
    ),
    "a store below a barrier": (
        f"{WRITE} {SYNC} {READ} data[i] = s;",
        f"{WRITE} {SYNC} {SYNC} {READ} data[i] = s;",
        f"{SYNC} {WRITE} {READ} data[i] = s;",
        "effects-reordered",
    ),
    "a barrier that is gone": (f"{WRITE} {SYNC} {READ} data[i] = s;", "data[i] = 15u - i;", f"{WRITE} {READ} data[i] = s;", "effect-dropped"),
    "a barrier in a branch": (
        f"{SYNC} if (i < 3u) data[i] = 1u;",
        f"if (i < 3u) data[i] = 1u; {SYNC}",
        f"if (i < 3u) {{ {SYNC} data[i] = 1u; }}",
        "effect-conditions",
    ),
    "the range of a built-in": ("data[i] = min(i, 15u);", "data[i] = i;", "data[i] = min(i, 1u);", "different-result"),
    "a clamped divisor": (
        "if (flag > 0u) s = i / clamp(flag, 1u, 7u); data[i] = s;",
        "uint q = i / clamp(flag, 1u, 7u); if (flag > 0u) s = q; data[i] = s;",
        "uint q = i / clamp(flag, 0u, 7u); if (flag > 0u) s = q; data[i] = s;",
        "speculated",
    ),
    "the length of an array": (*(f"if ({test}) data[i] = 9u;" for test in ("i < uint(data.length())", "!(i + 1u > uint(data.length()))", "i <= uint(data.length())")), "effect-conditions"),
    "texels": (
        "s = imageLoad(picture, ivec2(i, 0)).x; imageStore(picture, ivec2(i, 1), uvec4(9)); imageAtomicAdd(picture, ivec2(i, 0), 1u); data[i] = s;",
        "imageStore(picture, ivec2(i, 1), uvec4(9)); s = imageLoad(picture, ivec2(i, 0)).x; imageAtomicAdd(picture, ivec2(i, 0), 1u); data[i] = s;",
        "imageStore(picture, ivec2(i, 1), uvec4(9)); imageAtomicAdd(picture, ivec2(i, 0), 1u); s = imageLoad(picture, ivec2(i, 0)).x; data[i] = s;",
        "effects-reordered",
    ),
    "a sample sunk into a branch": (
        "vec4 t = texture(picture, at); colour = vec4(0); if (mode > 1) if (at.x > 1.0) colour = t;",
        "colour = vec4(0); if (mode > 1) { vec4 t = texture(picture, at); if (at.x > 1.0) colour = t; }",
        "colour = vec4(0); if (mode > 1) if (at.x > 1.0) colour = texture(picture, at);",
        "effect-conditions",
    ),
    "floats": (*(f"colour = vec4({value});" for value in ("sin(at.x) * 0.3 * length(at)", "sqrt(dot(at, at)) * (sin(at.x) * 3.0) / 10.0", "sin(at.y) * 0.3 * length(at)")), "different-result"),
}  # fmt: skip


def compiled(body, folder):
    template, stage = (FRAGMENT, "frag") if "colour" in body else (COMPUTE, "comp")
    (folder / f"shader.{stage}").write_text(template.replace("BODY", body))
    call("glslang", "--target-env", "vulkan1.1", folder / f"shader.{stage}", "-o", folder / "shader.spv")
    return call("spirv-opt", "--ssa-rewrite", folder / "shader.spv", "-o", "-").stdout


@pytest.mark.parametrize("name", CASES)
def test_only_the_wrong_change_has_a_witness(name, tmp_path):
    *bodies, rule = CASES[name]
    before, right, wrong = (compiled(body, tmp_path) for body in bodies)
    assert declsched.compare(before, right).functions[0].verdict in ("proved", "undecided")
    assert rule in {found.name for found in declsched.compare(before, wrong).functions[0].violations}


def test_a_race_in_the_earlier_version_shows_nothing(tmp_path):
    before = compiled(f"ring[i] = 1u; {SYNC} {READ} {WRITE} data[i] = s;", tmp_path)
    after = compiled(f"ring[i] = 1u; {SYNC} {WRITE} {READ} data[i] = s;", tmp_path)
    assert declsched.compare(before, after).functions[0].verdict == "undecided"
