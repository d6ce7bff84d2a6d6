"""Instructions that SPIR-V ties to one place, judged by spirv-val."""

import pytest

import declsched
from tests.kit.command import solve, verify
from tests.kit.outside import assemble, compile_glsl, disassemble, spirv_val
from tests.kit.spirv_mutants import module, shorthand

POINTERS = "%private = OpTypePointer Private %uint\n%local = OpTypePointer Function %uint\n"
SHADER = (
    "#version 450\nlayout(binding=0) buffer B { uint d[]; };\nvoid main() { if (d[0] > 1u) d[1] = 2u; }\n"
)


@pytest.mark.parametrize(
    ("instruction", "rules"),
    [
        ("%t = OpTypeInt 32 1", {"module-level-only"}),
        ("%k = OpConstantNull %uint", {"module-level-only"}),
        ("OpDecorate %one RelaxedPrecision", {"module-level-only"}),
        ("%v = OpVariable %private Private", {"module-level-only"}),
        ("%v = OpVariable %local Function", set()),
        ("%u = OpUndef %uint", set()),
    ],
)
def test_what_belongs_ahead_of_the_functions(instruction, rules):
    text = module(shorthand(f"a: {instruction}; ret"), POINTERS)
    assert verify(text).rules == rules
    assert verify(assemble(text)).rules == rules and bool(spirv_val(text)) == bool(rules)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (module(shorthand("a: ret"), "%x = OpIAdd %uint %one %one\n"), "OpIAdd stands outside any function"),
        (module(shorthand("a: ret")) + "OpReturn\n", "OpReturn stands outside any function"),
        (module(shorthand("a: %p = OpFunctionParameter %uint; ret")), "after the function's first OpLabel"),
    ],
)
def test_what_has_no_block_to_stand_in_is_refused(text, cause):
    ran = verify(text)
    assert ran.status == 2 and cause in ran.errors and spirv_val(text)


@pytest.mark.parametrize(
    ("name", "rule"),
    [("DebugFunctionDefinition", "entry-block-only"), ("DebugLexicalBlock", "module-level-only")],
)
def test_debug_information_in_the_last_block(name, rule, tmp_path):
    lines = disassemble(
        compile_glsl(SHADER.replace("d[1] = 2u;", "{ d[1] = 2u; }"), tmp_path, "-gV")
    ).splitlines()
    assert verify("\n".join(lines)).status == 0
    moved = next(line for line in lines if f" {name} " in line)
    if name == "DebugLexicalBlock":  # a second one, since the first has users
        moved = f"%new = {moved.partition('= ')[2]}"
    else:
        lines.remove(moved)
    lines.insert(lines.index("OpReturn"), moved)
    for form in ("\n".join(lines), assemble("\n".join(lines))):
        assert verify(form).rules == {rule} and spirv_val(form)


def test_a_loop_control_keeps_its_place_before_the_branch():
    blocks = (
        "a: %x = OpUndef %uint; OpLoopControlINTEL None; br h | "
        "h: %i = OpPhi %uint %one %a %j %h; %k = OpIAdd %uint %x %one; %j = OpIAdd %uint %i %k; if h z | z: ret"
    )
    text = module(shorthand(blocks)).replace("Capability Shader", "Capability Kernel")
    inserted = declsched.insert(text.encode(), "%k2 = OpIMul %uint %x %x", block="a").to_bytes()
    for written, last in ((solve(text)[1], "OpIAdd %uint %x %one"), (inserted, "OpIMul %uint %x %x")):
        assert f"{last}\nOpLoopControlINTEL None\nOpBranch %h" in written.decode()
