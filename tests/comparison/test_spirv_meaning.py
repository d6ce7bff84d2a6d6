"""`compare` on SPIR-V: storage classes, decorations, calls and convergence, and what spirv-opt really does."""

from collections import Counter

import pytest

import declsched
from tests.kit.outside import assemble, call, compile_glsl, disassemble, shared, spirv_opt
from tests.kit.spirv_pairs import PASSES, aliasing_shader, mutant_trial

MODULE = """; Version: 1.3
OpCapability Shader
OpCapability GroupNonUniformArithmetic
%glsl = OpExtInstImport "GLSL.std.450"
OpMemoryModel Logical GLSL450
OpEntryPoint Fragment %main "main" %in %out
OpExecutionMode %main OriginUpperLeft
OpDecorate %in Location 0
OpDecorate %out Location 0
OpDecorate %Cells Block
OpMemberDecorate %Cells 0 Offset 0
OpMemberDecorate %Cells 1 Offset 4
OpDecorate %one DescriptorSet 0
OpDecorate %one Binding 0
OpDecorate %two DescriptorSet 0
OpDecorate %two Binding 1
OpDecorate %fixed DescriptorSet 0
OpDecorate %fixed Binding 2
{decorations}
%void = OpTypeVoid
%bool = OpTypeBool
%uint = OpTypeInt 32 0
%float = OpTypeFloat 32
%action = OpTypeFunction %void
%Cells = OpTypeStruct %uint %uint
%toCells = OpTypePointer StorageBuffer %Cells
%toCell = OpTypePointer StorageBuffer %uint
%toFixedCells = OpTypePointer Uniform %Cells
%toFixedCell = OpTypePointer Uniform %uint
%toIn = OpTypePointer Input %float
%toOut = OpTypePointer Output %float
%toOwn = OpTypePointer Private %uint
%u0 = OpConstant %uint 0
%u1 = OpConstant %uint 1
%u3 = OpConstant %uint 3
%ordering = OpConstant %uint 72
%half = OpConstant %float 0.5
%one = OpVariable %toCells StorageBuffer
%two = OpVariable %toCells StorageBuffer
%fixed = OpVariable %toFixedCells Uniform
%in = OpVariable %toIn Input
%out = OpVariable %toOut Output
%own = OpVariable %toOwn Private
%main = OpFunction %void None %action
%entry = OpLabel
%a = OpAccessChain %toCell %one %u0
%a1 = OpAccessChain %toCell %one %u1
%b = OpAccessChain %toCell %two %u0
%k = OpAccessChain %toFixedCell %fixed %u0
%f = OpLoad %float %in
%test = OpFOrdLessThan %bool %f %half
{top}
OpSelectionMerge %join None
OpBranchConditional %test %then %join
%then = OpLabel
{then}
OpBranch %join
%join = OpLabel
{join}
OpReturn
OpFunctionEnd
%helper = OpFunction %void None %action
%begin = OpLabel
{helper}
OpReturn
OpFunctionEnd
"""
KEEP, CALL = "OpStore %a1 %x", "%r = OpFunctionCall %void %helper"
WRITE_B = "%p = OpAccessChain %toCell %two %u0; OpStore %p %u1"
DERIVE, PUT = "%d = OpDPdx %float %f", "OpStore %out %d"
PROVED, NEVER_PROVED = {"proved"}, {"wrong", "undecided"}


def module(**parts):
    places = ("decorations", "top", "then", "join", "helper")
    return MODULE.format(**{place: parts.get(place, "").replace("; ", "\n") for place in places}).encode()


def verdicts(before, after):
    return [function.verdict for function in declsched.compare(before, after).functions]


@pytest.mark.parametrize(
    ("pointer", "obstacle", "rest", "expected"),
    [
        ("%a", "OpStore %a %u3", {}, {"wrong"}),
        ("%a", "OpStore %a1 %u3", {}, PROVED),
        ("%a", "OpStore %b %u3", {}, PROVED),
        ("%a", "OpStore %b %u3", {"decorations": "OpDecorate %one Aliased; OpDecorate %two Aliased"}, NEVER_PROVED),
        ("%b", "OpStore %own %u3", {"decorations": "OpDecorate %two Aliased"}, PROVED),
        ("%b", "OpMemoryBarrier %u1 %ordering", {}, NEVER_PROVED),
        ("%b", "OpMemoryBarrier %u1 %ordering", {"decorations": "OpDecorate %two NonWritable"}, PROVED),
        ("%b", "OpMemoryBarrier %u1 %ordering", {"decorations": "OpDecorate %two NonWritable; OpDecorate %two Coherent"}, NEVER_PROVED),
        ("%k", "OpMemoryBarrier %u1 %ordering", {}, PROVED),
        ("%b", "%old = OpAtomicIAdd %uint %a %u1 %u0 %u1", {}, PROVED),
        ("%b", "%old = OpAtomicIAdd %uint %a %u1 %ordering %u1", {}, NEVER_PROVED),
        ("%b", "%old = OpAtomicIAdd %uint %b %u1 %u0 %u1", {}, NEVER_PROVED),
        ("%b", CALL, {}, PROVED),
        ("%b", CALL, {"helper": "OpStore %own %u1"}, PROVED),
        ("%b", CALL, {"helper": WRITE_B}, NEVER_PROVED),
        ("%own", CALL, {"helper": "OpStore %own %u1"}, NEVER_PROVED),
    ],
)  # fmt: skip
def test_a_load_passes_only_what_cannot_change_it(pointer, obstacle, rest, expected):
    load = f"%x = OpLoad %uint {pointer}"
    before, after = (
        module(top="; ".join(order), join=KEEP, **rest) for order in ((load, obstacle), (obstacle, load))
    )
    assert verdicts(before, after)[0] in expected


def test_two_variables_with_one_binding_are_one_buffer():
    orders = ("%x = OpLoad %uint %a; OpStore %b %u3", "OpStore %b %u3; %x = OpLoad %uint %a")
    before, after = (module(top=order, join=KEEP).replace(b"Binding 1", b"Binding 0") for order in orders)
    assert verdicts(before, after)[0] in NEVER_PROVED


@pytest.mark.parametrize(
    ("decoration", "operand", "expected"),
    [
        ("", "", PROVED),
        ("OpMemberDecorate %Cells 1 Volatile", "", PROVED),
        ("OpMemberDecorate %Cells 0 Volatile", "", NEVER_PROVED),
        ("OpDecorate %two Volatile", "", NEVER_PROVED),
        (
            "OpDecorate %group Volatile; %group = OpDecorationGroup; OpGroupDecorate %group %two",
            "",
            NEVER_PROVED,
        ),
        ("", "Volatile", NEVER_PROVED),
    ],
)
def test_volatile_loads_are_not_merged(decoration, operand, expected):
    first, second = (f"{name} = OpLoad %uint %b {operand}" for name in ("%y", "%z"))
    before = module(decorations=decoration, top=f"{first}; {second}; %x = OpIAdd %uint %y %z; {KEEP}")
    after = module(decorations=decoration, top=f"{first}; %x = OpIAdd %uint %y %y; {KEEP}")
    assert verdicts(before, after)[0] in expected


SUM = "%x = OpGroupNonUniformIAdd %uint %u3 Reduce %u1"
DIVIDE = "%n = OpLoad %uint %k; %x = OpUDiv %uint %u3 %n"


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        ({"top": DERIVE, "then": PUT}, {"then": f"{DERIVE}; {PUT}"}, NEVER_PROVED),
        ({"top": SUM, "then": KEEP}, {"then": f"{SUM}; {KEEP}"}, NEVER_PROVED),
        ({"then": f"{SUM}; {KEEP}"}, {"top": SUM, "then": KEEP}, NEVER_PROVED),
        ({"top": f"{SUM}; {KEEP}"}, {"top": f"{SUM.replace('Reduce', 'InclusiveScan')}; {KEEP}"}, NEVER_PROVED),
        ({"top": DERIVE}, {}, PROVED),
        ({"top": f"{DERIVE}; %e = OpDPdx %float %f; OpStore %out %e"}, {"top": f"{DERIVE}; {PUT}"}, PROVED),
        ({"then": f"{DIVIDE}; {KEEP}"}, {"top": DIVIDE, "then": KEEP}, {"wrong"}),
        ({"then": f"%x = OpLoad %uint %k; {KEEP}"}, {"top": "%x = OpLoad %uint %k", "then": KEEP}, PROVED),
        ({"top": "OpStore %own %u1"}, {}, PROVED),
        ({"top": f"OpStore %own %u1; {CALL}", "helper": "%v = OpLoad %uint %own; %p = OpAccessChain %toCell %two %u0; OpStore %p %v"},
         {"top": CALL, "helper": "%v = OpLoad %uint %own; %p = OpAccessChain %toCell %two %u0; OpStore %p %v"}, NEVER_PROVED),
        ({"top": f"{CALL}; OpStore %own %u1", "helper": "%v = OpLoad %uint %own"}, {"top": CALL, "helper": "%v = OpLoad %uint %own"}, {"proved", "undecided"}),
        ({"top": "OpStore %out %half"}, {}, {"wrong"}),
        ({"top": f"%d = OpExtInst %float %glsl Sin %f; {PUT}"}, {"top": f"%d = OpExtInst %float %glsl Cos %f; {PUT}"}, {"wrong"}),
    ],
)  # fmt: skip
def test_moves_and_deletions(before, after, expected):
    assert verdicts(module(**before), module(**after))[0] in expected


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (b"%two Binding 1", b"%two Binding 7"),
        (b"%out Location 0", b"%out Location 1"),
        (b"1 Offset 4", b"1 Offset 8"),
        (b"OriginUpperLeft", b"OriginUpperLeft\nOpExecutionMode %main EarlyFragmentTests"),
        (b'"main"', b'"other"'),
        (b"%float 0.5", b"%float 0.25"),
        (b"OpDecorate %d NoContraction", b""),
        (b"OpDecorate %d NoContraction", b"OpDecorate %d NoContraction\nOpDecorate %d RelaxedPrecision"),
        (b"OpDecorate %d NoContraction", b"OpDecorate %d NoContraction\nOpDecorate %x NoUnsignedWrap"),
        (b"OpDecorate %d NoContraction", b"OpDecorate %d NoContraction\nOpDecorate %two !9999"),
        (b"%y = OpLoad %uint %b", b"%y = OpLoad %uint %b %u1"),
        (b"%void = ", b"OpSamplerImageAddressingModeNV 64\n%void = "),
    ],
)
def test_a_change_outside_the_body_is_never_proved(old, new):
    body = f"%y = OpLoad %uint %b; %x = OpIAdd %uint %y %u1; {KEEP}; %d = OpFMul %float %f %half; {PUT}"
    before = module(decorations="OpDecorate %d NoContraction", top=body)
    assert old in before and verdicts(before, before.replace(old, new))[0] in NEVER_PROVED


def test_text_and_binaries_are_compared_by_their_literals_too():
    text = module(top=f"{SUM}; {KEEP}; OpStore %out %half", helper=WRITE_B)
    binary = call("spirv-as", "-", "-o", "-", data=text).stdout
    assert set(verdicts(text, binary) + verdicts(binary, disassemble(binary).encode())) == {"unchanged"}
    for old, new in ((b"Reduce", b"ExclusiveScan"), (b"0.5", b"0.75")):
        assert verdicts(binary, text.replace(old, new))[0] in NEVER_PROVED


def test_a_nameless_function_that_is_gone_does_not_shift_the_others():
    unused = b"%unused = OpFunction %void None %action\n%l = OpLabel\nOpStore %own %u3\nOpReturn\nOpFunctionEnd\n%helper ="
    before = assemble(module(top=CALL, helper=WRITE_B).replace(b"%helper =", unused))
    assert verdicts(before, spirv_opt(before, "--eliminate-dead-functions")) == ["unchanged"] * 2
    assert "wrong" not in verdicts(before, spirv_opt(before, "--eliminate-dead-functions", "--compact-ids"))


def test_an_inlined_trap_is_not_blamed_on_the_inliner():
    callee = b"%giving = OpTypeFunction %uint\n%main ="
    body = b"%ratio = OpFunction %uint None %giving\n%l = OpLabel\n%q = OpUDiv %uint %u3 %u0\nOpReturnValue %q\nOpFunctionEnd\n"
    before = assemble(
        module(top=f"%x = OpFunctionCall %uint %ratio; {KEEP}").replace(b"%main =", callee) + body
    )
    assert verdicts(before, spirv_opt(before, "--inline-entry-points-exhaustive"))[0] == "undecided"


SSA = ("--ssa-rewrite", "--eliminate-dead-code-aggressive")
LICM = "--loop-invariant-code-motion"


def compiled(name, folder, *flags):
    call("glslang", "-V", *flags, shared(f"faults/compare/{name}"), "-o", folder / "shader.spv")
    return (folder / "shader.spv").read_bytes()


@pytest.mark.parametrize(
    ("name", "first", "then", "expected"),
    [
        ("load-sunk-past-store.comp", SSA, "--code-sink", {"wrong"}),
        ("unrolled-condition.comp", (), "-O", {"wrong"}),
        ("cse.comp", SSA, "--local-redundancy-elimination", PROVED),
        ("dead-store.comp", SSA[:1], SSA[1], PROVED),
        ("barrier-chain.comp", SSA, LICM, PROVED),
        ("old-warning.frag", (*SSA, LICM), "--compact-ids", {"unchanged", "proved"}),
        ("load-past-pure-call.spvasm", (), "--code-sink", PROVED),
        ("load-sunk-into-dead-block.spvasm", (), "--code-sink", PROVED),
    ],
)
def test_what_spirv_opt_does(name, first, then, expected, tmp_path):
    source = (
        assemble(shared(f"faults/compare/{name}").read_bytes())
        if name.endswith("asm")
        else compiled(name, tmp_path)
    )
    before = spirv_opt(source, *first)
    function = declsched.compare(before, spirv_opt(before, then)).functions[0]
    assert function.verdict in expected and not function.warnings


@pytest.mark.parametrize("flag", ["-g", "-gVS"])
def test_a_speculated_division_is_shown_in_the_shader(flag, tmp_path):
    before = spirv_opt(compiled("guarded-division.frag", tmp_path, flag), *SSA)
    (violation,) = declsched.compare(before, spirv_opt(before, LICM)).functions[0].violations
    assert (violation.name, violation.source.line) == ("speculated", 10)


def test_a_volatile_member_stays_in_its_loop():
    pair = (shared(f"faults/compare/volatile-member.{side}.spvasm") for side in ("before", "bad"))
    assert verdicts(*pair) == ["wrong"]


@pytest.mark.parametrize("flags", [(), ("-gVS",)])
def test_real_passes_are_proved_whatever_the_debug_information(flags, tmp_path):
    before = compile_glsl(aliasing_shader(4, size=4), tmp_path, *flags)
    after = spirv_opt(
        before, *(f"--{name}" for name in PASSES), "--strip-debug", "--strip-nonsemantic", "--compact-ids"
    )
    found = verdicts(before, after)
    assert "proved" in found and set(found) <= {"proved", "unchanged"}


def test_no_mutant_that_behaves_differently_is_proved(tmp_path):
    tally = mutant_trial(2, 24, tmp_path)
    different = Counter()
    for (_, differs, verdict), count in tally.items():
        different[verdict] += count * differs
    assert (
        different["proved"] + different["unchanged"] == 0
        and different["wrong"] >= 0.7 * different.total() > 5
    )


@pytest.mark.parametrize(
    "parts",
    [
        {"join": "%x = OpISub %uint %u %u"},
        {"join": "%e = OpSelect %uint %c %u0 %u1; %g = OpSelect %uint %c %u0 %u1; %x = OpISub %uint %e %g"},
        {
            "join": "%e = OpPhi %uint %u %entry %u1 %then; %g = OpPhi %uint %u %entry %u1 %then; %x = OpISub %uint %e %g"
        },
    ],
)
def test_two_uses_of_an_undefined_value_are_not_taken_to_agree(parts):
    top = "%u = OpUndef %uint; %c = OpUndef %bool"
    zero, difference = (
        module(top=top, join="OpStore %a1 %u0"),
        module(top=top, join=f"{parts['join']}; {KEEP}"),
    )
    assert verdicts(zero, difference)[0] in NEVER_PROVED
    assert verdicts(difference, zero)[0] != "wrong"


def test_a_marker_does_not_hide_that_a_shuffle_has_other_operands():
    declared = b"%pair = OpTypeVector %float 2\n%action ="
    vectors = "%v = OpCompositeConstruct %pair %half %half; %w = OpCompositeConstruct %pair %half %half"
    use = f"%s = OpVectorShuffle %pair {{0}} {{0}} 0 1; %d = OpCompositeExtract %float %s 0; {PUT}"
    vectors = vectors.replace("%half %half", "%f %f", 1)
    before = module(top=f"{vectors}; {use.format('%w')}").replace(b"%action =", declared)
    after = module(top=f"OpNoLine; {vectors}; {use.format('%v')}").replace(b"%action =", declared)
    assert verdicts(before, after)[0] in NEVER_PROVED


def test_two_untyped_variables_that_are_declared_alike_are_not_one():
    declared = "%any = OpTypeUntypedPointerKHR Workgroup\n" + "".join(
        f"{name} = OpUntypedVariableKHR %any Workgroup %uint\n" for name in ("%left", "%right")
    )
    before, after = (
        module(top=f"OpStore %left %u1; %x = OpLoad %uint {name}; {KEEP}").replace(
            b"%main =", f"{declared}%main =".encode()
        )
        for name in ("%left", "%right")
    )
    assert verdicts(before, after)[0] in NEVER_PROVED
