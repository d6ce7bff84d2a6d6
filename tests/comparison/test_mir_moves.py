"""`compare` on Machine IR: right moves are proved, faults are named, and what is in doubt is neither."""

import re

import pytest

import declsched
from declsched.formats.mir.aliasing import Aliasing
from declsched.formats.mir.embedded import EmbeddedModule
from declsched.formats.mir.reader import MirFile
from declsched.formats.mir.table_files import target_of
from declsched.support import resources
from declsched.support.text import Source
from tests.kit.mir import llvm_ir
from tests.kit.outside import call, shared

X86, AMDGPU, THUMB = "x86_64-linux-gnu", "amdgcn-amd-amdhsa", "thumbv7em-none-eabi"
MODULE = """--- |
  target triple = "{}"
  declare void @g(ptr)
  define void @f(ptr %p, ptr %q, ptr noalias %own) {{
    %next = getelementptr i8, ptr %p, i64 8
    %kept = alloca i64
    %handed = alloca i64
    call void @g(ptr %handed)
    ret void
  }}
...
---
name: f
"""


def file(body, triple="aarch64-linux-gnu", keys=""):
    """In `body`, a semicolon ends a line."""
    lines = "".join(f"  {line.strip()}\n" for line in f"bb.0:; {body}".split(";"))
    return f"{MODULE.format(triple)}{keys}body: |\n{lines}...\n".encode()


def judged(before, after, **setting):
    (function,) = declsched.compare(file(before, **setting), file(after, **setting)).functions
    return function


def exchanged(body, **setting):
    """The two parts of `body` that stand between bars change places."""
    head, first, second, tail = body.split("|")
    return judged(f"{head}; {first}; {second}; {tail}", f"{head}; {second}; {first}; {tail}", **setting)


GIVEN, RETURN = "liveins: $x0, $x1, $x2, $x3", "RET_ReallyLR implicit $x0"
CALL = "BL @g, csr_aarch64_aapcs, implicit-def $lr, implicit $sp"
LOAD = "$x4 = LDRXui $x0, 0 :: (load (s64) from %ir.p)"
USE = f"$x0 = COPY $x4; {RETURN}"
STORE = "STRXui $x3, $x0, 0 :: (store (s64) into %ir.p)"
VOLATILE = "STRXui $x3, ${0}, 0 :: (volatile store (s64))"
COMPARE = "$xzr = SUBSXri ${0}, 1, 0, implicit-def $nzcv"
FRAME = "frameInfo: { isCalleeSavedInfoValid: true }\n"

FAULTS = {
    "other_definition": f"{GIVEN} | $x4 = ADDXri $x1, 1, 0 | $x1 = MOVZXi 2, 0 | {USE}",
    "other_flags": f"{GIVEN} | {COMPARE.format('x1')} | {COMPARE.format('x2')} |"
    f" $x0 = CSELXr $x0, $x3, 0, implicit $nzcv; {RETURN}",
    "lost_definition": f"{GIVEN} | undef %0.qsub0:qq = MOVIv4i32 1, 0 | %0.qsub1:qq = MOVIv4i32 2, 0 |"
    f" STRQui %0.qsub1, $x0, 0 :: (store (s128)); {RETURN}",
    "unsaved": f"{GIVEN} | {CALL} | $x0 = MOVZXi 2, 0 | {RETURN}",
    "half_saved": f"{GIVEN} | {CALL} | $q8 = MOVIv4i32 7, 0 | RET_ReallyLR implicit $q8",
    "overlapping": f"{GIVEN} | {LOAD} | {STORE} | {USE}",
    "across_a_call": f"{GIVEN}; $x19 = COPY $x0 | STRXui $x19, $x19, 0 :: (store (s64) into %ir.p) | {CALL} | RET_ReallyLR",
    "observed_order": f"{GIVEN} | {VOLATILE.format('x0')} | {VOLATILE.format('x1')} | {RETURN}",
    "below_a_release": f"{GIVEN} | {STORE} | STLRX $x3, $x1 :: (store release (s64) into %ir.q) | {RETURN}",
    "above_an_acquire": f"{GIVEN} | $x5 = LDARX $x1 :: (load acquire (s64) from %ir.q) | {LOAD} | {USE}",
}
RULES = resources.read("rules/mir_moves.lp")


def wording(kind):
    """The message of a clause, as a pattern."""
    template = re.search(rf'^message\({kind}\(.*?\), "(.*)"\)\.$', RULES, re.MULTILINE)[1]
    return ".+".join(map(re.escape, re.split(r"\{\w+\}", template)))


@pytest.mark.parametrize("kind", FAULTS)
def test_a_fault_is_named(kind):
    function = exchanged(FAULTS[kind])
    assert function.verdict == "wrong"
    assert any(re.fullmatch(wording(kind), found.message) for found in function.violations)


def test_each_clause_has_a_case():
    assert set(re.findall(r"^message\((\w+)", RULES, re.MULTILINE)) == {
        *FAULTS,
        "undef_operand",
        "unexplained_crossing",
        "crossed_effect",
    }


def test_an_operand_may_lose_undef_and_not_gain_it():
    body = f"{GIVEN}; $x0 = ADDXrs $x0, {{}} $x1, 0; {RETURN}"
    assert judged(body.format("undef"), body.format("")).verdict == "proved"
    (fault,) = judged(body.format(""), body.format("undef")).violations
    assert re.fullmatch(wording("undef_operand"), fault.message)


def test_a_crossing_that_nothing_explains_names_both_accesses():
    function = exchanged(f"{GIVEN} | {LOAD} | STRXui $x3, $x1, 0 :: (store (s64) into %ir.q) | {USE}")
    assert function.verdict == "undecided"
    assert re.fullmatch(wording("unexplained_crossing"), function.warnings[0].message)
    assert "LDRXui" in function.warnings[0].message and "STRXui" in function.warnings[0].message


@pytest.mark.parametrize(
    ("store", "verdict"),
    [
        ("STRXui $x3, $x2, 0 :: (store (s64) into %ir.own)", "proved"),
        ("STRXui $x3, $x1, 0 :: (store (s64) into %ir.next)", "proved"),
        ("STRXui $x3, $x0, 1 :: (store (s64))", "proved"),
        ("STURXi $x3, $x0, 7 :: (store (s64))", "wrong"),
        ("STPXi $x3, $x3, $x0, -1 :: (store (s64)), (store (s64))", "wrong"),
        ("STRXui $x3, $x1, 0 :: (store (s64) into %ir.next - 1)", "wrong"),
        ("STRXui $x3, $x1, 1 :: (store (s64))", "undecided"),
        ("STRXui $x3, $x0, 1", "undecided"),
    ],
)
def test_a_load_passes_a_store_that_is_known_to_be_elsewhere(store, verdict):
    assert exchanged(f"{GIVEN} | {LOAD} | {store} | {USE}").verdict == verdict


@pytest.mark.parametrize(
    "claim", ["(load (s64) from %ir.own)", "(dereferenceable invariant load (s64) from %ir.p)"]
)
def test_a_claim_of_the_later_version_is_not_believed(claim):
    store, lie = "STRXui $x3, $x1, 0 :: (store (s64) into %ir.q)", f"$x4 = LDRXui $x0, 0 :: {claim}"
    assert (
        judged(f"{GIVEN}; {LOAD}; {store}; {USE}", f"{GIVEN}; {store}; {lie}; {USE}").verdict == "undecided"
    )
    assert judged(f"{GIVEN}; {RETURN}", f"{GIVEN}; {lie}; {RETURN}").verdict == "undecided"


def test_a_callee_sees_the_local_objects_that_it_is_handed():
    body = f"{GIVEN}; $x19 = COPY $x0 | STRXui $x19, $x19, 0 :: (store (s64) into %ir.{{}}) | {CALL} | RET_ReallyLR"
    assert exchanged(body.format("handed")).verdict == "wrong"
    (doubt,) = exchanged(body.format("kept")).warnings
    assert re.fullmatch(wording("crossed_effect"), doubt.message)


def test_what_holds_in_one_trip_does_not_let_a_load_leave_its_loop():
    store = (
        "STRXui $x3, $x1, 0 :: (store (s64) into %ir.q); $x3 = ADDXrs $x3, $x4, 0; CBNZX $x3, %bb.1; bb.2:"
    )
    loop = f"{GIVEN}; {{}}; bb.1:; {{}}; {store}; {RETURN}"
    assert judged(loop.format("", LOAD), loop.format(LOAD, "")).verdict == "undecided"
    loop = loop.replace("%ir.q", "%ir.own")
    assert judged(loop.format("", LOAD), loop.format(LOAD, "")).verdict == "proved"


@pytest.mark.parametrize(
    "body",
    [
        f"{GIVEN} | $x0 = ADDXri $x0, 1, 0 | $x0 = SUBXrs $x0, $x1, 0 | {RETURN}",
        f"{GIVEN} | {STORE} | STRXui $x2, $x0, 0 :: (store (s64) into %ir.p) | STRXui $x1, $x0, 0 :: (store (s64)); {RETURN}",
        f"{GIVEN}; $x4 = COPY $x0 | $x5 = ADDXri $x0, 1, 0 | $x0 = COPY $x4 | $x0 = COPY $x5; {RETURN}",
        f"{GIVEN} | STLRX $x3, $x1 :: (store release (s64) into %ir.q) | {LOAD} | {USE}",
    ],
)
def test_a_right_move_that_is_not_proved_is_not_wrong(body):
    assert exchanged(body).verdict in ("proved", "undecided")


def test_registers_may_be_renamed_but_the_callers_are_kept():
    body = f"{GIVEN}; ${{0}} = ADDXri $x0, 1, 0; $x0 = ADDXrs ${{0}}, $x1, 0; {RETURN}"
    assert judged(body.format("x4"), body.format("x5"), keys=FRAME).verdict in ("proved", "unchanged")
    for register in ("x19", "lr", "x18"):
        assert judged(body.format("x4"), body.format(register), keys=FRAME).verdict == "undecided"


def test_two_undef_operands_that_are_one_register_stay_one():
    body = "liveins: $ecx; $eax = XOR32rr undef $eax, undef ${}, implicit-def $eflags; RET64 $eax"
    assert judged(body.format("eax"), body.format("ecx"), triple=X86).verdict == "undecided"


def test_a_landing_pad_does_not_see_what_follows_the_call():
    invoke = f"EH_LABEL <mcsymbol a>; {CALL}; EH_LABEL <mcsymbol b>"
    rest = f"B %bb.2; bb.1 (landing-pad):; $x0 = COPY $x19; {RETURN}; bb.2:; RET_ReallyLR"
    assert (
        exchanged(
            f"successors: %bb.1, %bb.2; $x19 = MOVZXi 1, 0 | $x19 = MOVZXi 2, 0 | {invoke} | {rest}"
        ).verdict
        == "wrong"
    )


def test_blocks_may_be_laid_out_anew_and_their_tails_copied():
    tail, then = f"$x0 = ADDXri $x0, 1, 0; {RETURN}", "bb.1:; $x0 = MOVZXi 1, 0"
    before = f"{GIVEN}; {COMPARE.format('x1')}; Bcc 0, %bb.2, implicit $nzcv; {then}; bb.2:; {tail}"
    after = f"{GIVEN}; {COMPARE.format('x1')}; Bcc {{}}, %bb.1, implicit $nzcv; bb.2:; {tail}; {then}; {tail}"
    assert judged(before, after.format(1)).verdict == "proved"
    assert judged(before, after.format(0)).verdict == "undecided"


@pytest.mark.parametrize(("scaled", "verdict"), [(1, "proved"), (0, "undecided")])
def test_arithmetic_may_be_folded_into_an_address(scaled, verdict):
    body = f"{GIVEN}; %0:gpr64common = COPY $x0; %1:gpr64 = COPY $x1; {{}} :: (load (s64)); $x0 = COPY %3; {RETURN}"
    before = body.format("%2:gpr64common = ADDXrs %0, %1, 3; %3:gpr64 = LDRXui %2, 0")
    assert judged(before, body.format(f"%3:gpr64 = LDRXroX %0, %1, 0, {scaled}")).verdict == verdict


@pytest.mark.parametrize(("operands", "verdict"), [("%0, %1", "proved"), ("%1, %0", "undecided")])
def test_a_load_of_a_constant_may_be_split_off(operands, verdict):
    address, memory = "$rip, 1, $noreg, @g, $noreg", ":: (load (s64) from got)"
    body = "liveins: $rdi; %0:gr64 = COPY $rdi; {}; $rax = COPY %2; RET 0, $rax"
    before = body.format(f"%2:gr64 = SUB64rm %0, {address}, implicit-def $eflags {memory}")
    after = body.format(
        f"%1:gr64 = MOV64rm {address} {memory}; %2:gr64 = SUB64rr {operands}, implicit-def $eflags"
    )
    assert judged(before, after, triple=X86).verdict == verdict


@pytest.mark.parametrize(
    ("first", "second", "verdict"),
    [
        ("$sgpr4 = S_MOV_B32 1", "$exec = S_MOV_B64 $sgpr0_sgpr1", "proved"),
        ("$vgpr0 = V_MOV_B32_e32 1, implicit $exec", "$exec = S_MOV_B64 $sgpr0_sgpr1", "undecided"),
        ("$vgpr0 = COPY $vgpr1", "$exec = S_MOV_B64 $sgpr0_sgpr1", "undecided"),
        ("S_WAITCNT 0", "$vgpr0 = V_MOV_B32_e32 $vgpr1, implicit $exec", "undecided"),
    ],
)
def test_a_vector_instruction_keeps_its_lanes_and_its_waits(first, second, verdict):
    body = f"liveins: $vgpr1, $sgpr0_sgpr1 | {first} | {second} | SI_RETURN implicit $vgpr0, implicit $sgpr4"
    assert exchanged(body, triple=AMDGPU).verdict == verdict


@pytest.mark.parametrize(("opcode", "verdict"), [("ADDXrr", "proved"), ("SUBXrr", "undecided")])
def test_only_symmetric_operands_may_change_places(opcode, verdict):
    body = f"{GIVEN}; %0:gpr64 = COPY $x0; %1:gpr64 = COPY $x1; %2:gpr64 = {opcode} {{}}; $x0 = COPY %2; {RETURN}"
    assert judged(body.format("%0, %1"), body.format("%1, %0")).verdict == verdict


def test_nothing_enters_an_it_block():
    body = "| $r1 = tMOVr $r2, 14, $noreg | t2IT 0, 8, implicit-def $itstate |"
    rest = "$r0 = tMOVr $r3, 0, $cpsr, implicit $itstate; tBX_RET 14, $noreg, implicit $r0, implicit $r1"
    assert exchanged(body + rest, triple=THUMB).verdict == "undecided"


def test_may_overlap_answers_for_one_function():
    mir = MirFile(
        Source(
            file(f"{LOAD}; {STORE}; STRXui $x3, $x0, 1 :: (store (s64) into %ir.next); STRXui $x3, $x1, 0")
        )
    )
    load, *stores = mir.function(0).blocks[0].instructions
    aliasing = Aliasing(mir.function(0), target_of(mir), EmbeddedModule(mir.module))
    assert [aliasing.may_overlap(load, store) for store in stores] == [True, False, True]


REPORTED = "hoisted-undef-operand read-sunk-past-barrier sunk-onto-flags wide-load-two-slots half-saved-register".split()


@pytest.mark.parametrize("name", REPORTED)
def test_reported_faults_of_llvm(name):
    before, bad, good = (shared(f"mir/cases/{name}.{kind}.mir") for kind in ("before", "bad", "good"))
    assert [declsched.compare(before, after).functions[0].verdict for after in (bad, good)] == [
        "wrong",
        "proved",
    ]


@pytest.mark.parametrize(
    ("name", "stage"),
    [("hoisted-undef-operand", "branch-folder"), ("read-sunk-past-barrier", "machine-sink")],
)
def test_faults_that_llc_still_makes(name, stage):
    before = shared(f"mir/cases/{name}.before.mir")
    after = call("llc-22", f"-run-pass={stage}", "-o", "-", before).stdout
    assert declsched.compare(before, after).functions[0].verdict == "wrong"


@pytest.mark.parametrize(
    ("target", "stage"),
    [("x86-64", "early-machinelicm"), ("aarch64", "machine-sink"), ("riscv64", "machine-cse"), ("aarch64", "postmisched"),
     ("thumb", "block-placement"), ("amdgpu", "postmisched")],
)  # fmt: skip
def test_what_llc_does_is_proved(target, stage):
    pair = [
        call("llc-22", "-O2", f"-stop-{side}={stage}", "-o", "-", data=llvm_ir(target)).stdout
        for side in ("before", "after")
    ]
    assert {function.verdict for function in declsched.compare(*pair).functions} - {"unchanged"} == {"proved"}
