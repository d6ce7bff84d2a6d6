"""Reading and writing SPIR-V, and what may move."""

import array
import re

import pytest
from hypothesis import given

from tests.checking.test_rules import COMBINE, HANDLES, LOADS, SAMPLE
from tests.kit.command import declsched, solve, verify
from tests.kit.outside import ROOT, assemble, disassemble, random_shader, spirv_val
from tests.kit.problems import rngs
from tests.kit.spirv_mutants import module, shorthand

BLUR = (ROOT / "examples/blur.spvasm").read_text()
DECLARATIONS = f"""{HANDLES}%int = OpTypeInt 32 1
%nought = OpConstant %uint 0
%four = OpConstant %uint 4
%minus = OpConstant %int -1
%all_ones = OpConstant %uint 0xffffffff
%tunable = OpSpecConstant %uint 3
%any = OpUndef %uint
%array = OpTypeArray %uint %four
%array_ptr = OpTypePointer Private %array
%uint_ptr = OpTypePointer Private %uint
%table = OpVariable %array_ptr Private
%cell = OpVariable %uint_ptr Private
"""
MOVES = [
    "OpIMul %uint %any %any",
    "OpShiftLeftLogical %uint %any %any",
    "OpFDiv %float %zero %zero",
    "OpUDiv %uint %any %four",
    "OpUMod %uint %any %all_ones",
    "OpBitcast %int %any",
    "OpAccessChain %uint_ptr %table %one",
    "OpExtInst %float %glsl Sqrt %zero",
]
STAYS = [
    "OpUDiv %uint %any %any",
    "OpUDiv %uint %any %nought",
    "OpUDiv %uint %any %tunable",
    "OpSDiv %int %any %minus",
    "OpSRem %uint %any %all_ones",
    "OpLoad %uint %cell",
    "OpAccessChain %uint_ptr %table %any",
    "OpAccessChain %uint_ptr %table %four",
    "OpConvertFToU %uint %zero",
    "OpVectorExtractDynamic %float %uv %any",
    "OpDPdx %float %zero",
    "OpGroupNonUniformIAdd %uint %one Reduce %one",
    "OpExtInst %float %glsl Frexp %zero %cell",
    "OpFunctionCall %void %main",
]


def in_a_loop(instructions, decorations=""):
    """The phi stands for any use of %x."""
    blocks = (
        f"a: br h | h: %phi = OpPhi %uint %one %a %x %c; loop m c; if c m | c: {instructions}; br h | m: ret"
    )
    text = module(shorthand(blocks), DECLARATIONS).replace("%void = ", f"{decorations}%void = ")
    return text.replace("OpMemoryModel", '%glsl = OpExtInstImport "GLSL.std.450"\nOpMemoryModel')


def moved(content):
    ran, _ = solve(content)
    assert [function["status"] for function in ran.functions] == ["optimal"]
    return len(ran.functions[0]["edits"])


@pytest.mark.parametrize("as_binary", [False, True], ids=["text", "binary"])
@pytest.mark.parametrize("instruction", MOVES + STAYS)
def test_only_what_is_safe_leaves_a_loop(instruction, as_binary):
    text = in_a_loop(f"%x = {instruction}")
    assert moved(assemble(text) if as_binary else text) == (instruction in MOVES)


@pytest.mark.parametrize(
    ("decoration", "moves"), [("RelaxedPrecision", 1), ("NoSignedWrap", 0), ("Uniform", 0)]
)
def test_a_decoration_can_pin(decoration, moves):
    assert moved(in_a_loop("%x = OpIAdd %uint %any %any", f"OpDecorate %x {decoration}\n")) == moves


def test_handles_stay_with_their_users():
    assert moved(in_a_loop(f"{LOADS}; {COMBINE}; {SAMPLE}; %x = OpCopyObject %image %i")) == 0


def test_a_literal_is_not_taken_for_an_id():
    blocks = "a: sel m; if b m | b: %1 = OpCompositeExtract %float %uv 1; br m | m: %y = OpCompositeExtract %float %uv 1; ret"
    assert verify(assemble(module(shorthand(blocks), HANDLES))).status == 0


def words(binary):
    return array.array("I", binary)


def swapped(binary):
    other = words(binary)
    other.byteswap()
    return other.tobytes()


def test_text_and_both_byte_orders_get_the_same_result():
    binary = assemble(BLUR)
    result = solve(binary)[1]
    assert result != binary and spirv_val(result) == ""
    assert solve(swapped(binary))[1] == swapped(result)
    assert assemble(solve(disassemble(binary))[1])[20:] == result[20:]


def test_a_module_on_one_line_is_solved_too():
    tokens = re.sub(r";.*", "", BLUR).split()
    assert solve(" ".join(tokens))[1].decode().split() == re.sub(r";.*", "", solve(BLUR)[1].decode()).split()


def test_comments_move_with_their_instruction():
    text = in_a_loop("%x = OpIMul %uint %any %any").replace(
        "%x = OpIMul %uint %any %any", "; why\n%x = OpIMul %uint %any %any ; what"
    )
    assert "%a = OpLabel\n; why\n%x = OpIMul %uint %any %any ; what\nOpBranch" in solve(text)[1].decode()


def covering_markers(binary):
    """For each arithmetic result, the markers in force, by the specification's rule."""
    covered, marks = {}, {}
    for line in disassemble(binary).splitlines():
        if found := re.search(r"(Op|Debug)(No)?(Line|Scope)\b(.*)", line):
            marks[found[1], found[3]] = None if found[2] else found[4]
        elif re.match(r"Op(Branch|Switch|Return|Unreachable)", line):
            marks = {}
        elif " = Op" in line and not re.search("OpLabel|OpPhi", line):
            covered[line.split()[0]] = {kind: operands for kind, operands in marks.items() if operands}
    return covered


@pytest.mark.parametrize("flag", ["-g", "-gV"])
@pytest.mark.parametrize("objective", ["work", "work,fallthrough"])
def test_each_instruction_keeps_its_line_and_scope(flag, objective, tmp_path):
    binary = random_shader(2, tmp_path, flags=[flag])
    before = covering_markers(binary)
    assert any(before.values())
    for given_form in (binary, disassemble(binary)):
        ran, result = solve(given_form, "--objective", objective)
        assert len(ran.functions[0]["edits"]) > 5 and spirv_val(result) == ""
        assert covering_markers(assemble(result)) == before


def with_unknown_opcode(binary):
    changed = words(binary)
    changed[changed.index(5 << 16 | 132)] = 5 << 16 | 60000  # the first OpIMul
    return changed.tobytes()


@pytest.mark.parametrize(
    "spoil",
    [lambda: BLUR.replace("OpIMul", "OpFutureEXT", 1).encode(), lambda: with_unknown_opcode(assemble(BLUR))],
)
def test_a_function_with_an_unknown_opcode_is_left_alone(spoil):
    content = spoil()
    ran, result = solve(content)
    assert (ran.status, ran.functions[0]["status"], result) == (0, "skipped", content)
    assert ran.functions[0]["warnings"][0]["line"] > 30
    assert (verify(content).functions[0]["status"], verify(content, "--strict").status) == ("skipped", 2)


def with_word(index, value):
    def spoil(binary):
        changed = words(binary)
        changed[index] = value
        return changed.tobytes()

    return spoil


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda binary: binary[:12], "cut short"),
        (lambda binary: binary[:20], "cut short"),
        (lambda binary: binary[:-2], "cut short"),
        (lambda binary: binary[:-4], "no OpFunctionEnd"),
        (with_word(5, 17), "length of 0 words"),
        (with_word(5, 0xFFFF0011), "cut short"),
        (with_word(3, 2), "bound"),
        (with_word(1, 0x00020000), "SPIR-V 2.0"),
        (with_word(0, 0), "magic number"),
    ],
)
def test_a_bad_binary_is_refused(spoil, cause, tmp_path):
    (tmp_path / "a.spv").write_bytes(spoil(assemble(BLUR)))
    ran = declsched("verify", tmp_path / "a.spv")
    assert ran.status == 2 and re.search(rf"a\.spv:\d+: .*{cause}", ran.errors)


@pytest.mark.parametrize(
    ("blocks", "line", "cause"),
    [
        ("a: br nowhere", 14, "%nowhere is used, but defined nowhere"),
        ("a: br one", 14, "not an OpLabel"),
        ("a: br a | a: ret", 15, "%a is defined twice"),
        ("a: OpNop | b: ret", 13, "no terminator"),
        ("a: OpBranch", 14, "needs at least 1"),
        ("a: OpIAdd %uint %one %one; ret", 14, "needs a result"),
        ("a: OpBranchConditional %true %b %b -1 1 | b: ret", 14, "negative"),
        ('a: OpNop "open; ret', 14, "never closed"),
    ],
)
def test_bad_text_is_refused(blocks, line, cause):
    ran = verify(module(shorthand(blocks)))
    assert ran.status == 2 and f"<stdin>:{line}:" in ran.errors and cause in ran.errors


@given(rng=rngs)
def test_a_damaged_binary_is_never_our_fault(rng):
    damaged = words(assemble(BLUR))
    for _ in range(rng.randint(1, 3)):
        damaged[rng.randrange(5, len(damaged))] = rng.choice([rng.choice(damaged), rng.randrange(80)])
    assert solve(damaged.tobytes())[0].status in (0, 1, 2)


def test_messages_use_the_users_own_names():
    blocks = "a: sel m; if b m | b: %7 = OpIAdd %uint %one %one; br m | m: %8 = OpIAdd %uint %7 %7; ret"
    text = module(shorthand(blocks)).replace("%void = ", 'OpName %7 "総計"\n%void = ')
    assert "%8 uses %7 (総計) in %m" in verify(text).functions[0]["violations"][0]["message"]


@pytest.mark.parametrize("form", ["json", "sched"])
def test_the_exported_problem_has_the_same_gain(form):
    def gain(content):
        work = solve(content)[0].functions[0]["cost"]["work"]
        return work["before"] - work["after"]

    assert gain(declsched("export", "-", "--to", form, stdin=BLUR).output) == gain(BLUR) > 0
