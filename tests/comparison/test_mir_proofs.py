"""`compare` on Machine IR: each thing that a proof may know, beside a change that is like it and must not be proved."""

import pickle

import pytest

import declsched
from declsched.formats.mir import functions
from declsched.formats.mir.embedded import EmbeddedModule
from declsched.formats.mir.pointers import IrAccess
from declsched.formats.mir.reader import MirFile
from declsched.support.text import Source
from tests.comparison.test_mir_moves import AMDGPU, RETURN, X86, exchanged, file, judged
from tests.kit.outside import call

RIGHT = ("proved", "unchanged")
GLOBALS = """@small = global i32 0
  @big = global [64 x i32] zeroinitializer
  @own = thread_local global i32 0
  declare ptr @llvm.threadlocal.address.p0(ptr)
  declare noalias ptr @malloc(i64)
  declare ptr @make()
  define ptr @f(ptr %p, i32 %n, i64 %i) {
    %wide = zext i32 %n to i64
    %signed = sext i32 %n to i64
"""
FIELD = "%a = getelementptr {} i8, ptr %p, i64 8"
MASKED = "call void @llvm.masked.store.v1i32.p0(<1 x i32> poison, ptr %{}, <1 x i1> poison)"
# The IR that makes %a and %b, which are apart with the first word at its {}, and may overlap with the second.
POINTERS = {
    "returned": ("%b = call ptr @make(); %a = call noalias ptr @malloc(i64 8); {}", "", "store ptr %a, ptr %p"),
    "small object": (f"{FIELD.format('inbounds')}; %b = getelementptr i8, ptr @{{}}, i64 %i", "small", "big"),
    "start of an object": (f"{FIELD}; %b = getelementptr i8, ptr @big, i64 4", "inbounds", ""),
    "past the start": (f"{FIELD.format('inbounds')}; %b = getelementptr i8, ptr @big, i64 {{}}", "4", "5"),
    "thread-local": (f"{FIELD}; %b = call ptr @llvm.threadlocal.address.p0(ptr @own)", "inbounds", ""),
    "rising index": (
        f"%b = getelementptr i8, ptr %p, i64 4; {FIELD.format('').replace('%a', '%c')};"
        " %a = getelementptr inbounds {} i32, ptr %c, i64 %i", "nuw", "",
    ),
    "masked access": (
        f"{FIELD.format('inbounds')}; %b = getelementptr i8, ptr @small, i64 %i; {MASKED}", "p", "a",
    ),
    "range of an index": (
        "%c = getelementptr [8 x i8], ptr %p, i64 %{0}; %a = getelementptr i8, ptr %c, i64 4;"
        " %b = getelementptr [7 x i8], ptr %p, i64 %{0}", "wide", "signed",
    ),
}  # fmt: skip


def with_pointers(instructions, body):
    head = f'--- |\n  target triple = "aarch64-linux-gnu"\n  {GLOBALS}'
    lines = "".join(f"    {line.strip()}\n" for line in instructions.split(";") if line.strip())
    machine = file(body).decode().partition("\n...\n")[2]
    return f"{head}{lines}    ret ptr %a\n  }}\n...\n{machine}".encode()


@pytest.mark.parametrize("name", POINTERS)
def test_accesses_are_exchanged_only_where_their_pointers_cannot_meet(name):
    instructions, apart, close = POINTERS[name]
    store, load = (
        "STRWui $w3, $x1, 0 :: (store (s32) into %ir.a)",
        "$w0 = LDRWui $x2, 0 :: (load (s32) from %ir.b)",
    )
    for word, verdict in ((apart, "proved"), (close, "undecided")):
        bodies = f"{store}; {load}; {RETURN}", f"{load}; {store}; {RETURN}"
        pair = [with_pointers(instructions.format(word), body) for body in bodies]
        assert declsched.compare(*pair).functions[0].verdict == verdict, word


LANE = "call void @llvm.aarch64.neon.st2lane.v8i8.p0(<8 x i8> poison, <8 x i8> poison, i64 1, ptr %{})"


@pytest.mark.parametrize(("pointer", "verdict"), [("p", "wrong"), ("a", "undecided")])
def test_an_intrinsic_need_not_touch_all_the_bytes_of_its_operand(pointer, verdict):
    instructions = f"%a = getelementptr i8, ptr %p, i64 8; {LANE.format(pointer)}"
    store = "ST2i8 $q0_q1, 1, $x1 :: (store (s128) into %ir.a)"
    load = "$w0 = LDRWui $x2, 0 :: (load (s32) from %ir.a + 4)"
    bodies = f"{store}; {load}; {RETURN}", f"{load}; {store}; {RETURN}"
    pair = [with_pointers(instructions, body) for body in bodies]
    assert declsched.compare(*pair).functions[0].verdict == verdict


def test_the_least_offset_counts_from_the_base_of_a_long_chain():
    chain = [f"%c{link + 1} = getelementptr i8, ptr %c{link}, i64 8" for link in range(40)]
    ends = "%a = getelementptr i8, ptr %c40, i64 4; %b = getelementptr inbounds nuw i32, ptr %c40, i64 %i"
    data = with_pointers("; ".join(["%c0 = call ptr @make()", *chain, ends]), RETURN)
    pointers = EmbeddedModule(MirFile(Source(data)).module).pointers("f")
    *_, one, other = (pointers.start(f"%ir.{name}") for name in ("c20", "a", "b"))
    assert pointers.may_overlap(*(IrAccess(start.location._replace(size=4)) for start in (one, other)))


@pytest.mark.parametrize(("is_exchanged", "is_proved"), [(False, True), (True, False)])
def test_a_rotated_loop_does_not_make_one_trip_of_two(is_exchanged, is_proved):
    first = "STRXui $x1, $x4, 0 :: (store (s64) into %ir.a)"
    last = "STRXui $x2, $x5, 0 :: (store (s64) into %ir.a + 8)"
    body = f"bb.1:; {first}; CBZX $x4, %bb.3; bb.2:; $x5 = ADDXri $x4, 8, 0; $x4 = ADDXri $x4, 8, 0; {{}}; bb.3:; {RETURN}"
    stores = f"{first}; {last}" if is_exchanged else f"{last}; {first}"
    ends = f"{last}; B %bb.1", f"{stores}; CBNZX $x4, %bb.2"
    pair = [with_pointers("%a = call ptr @make()", body.format(end)) for end in ends]
    assert (declsched.compare(*pair).functions[0].verdict in RIGHT) == is_proved


@pytest.mark.parametrize(("second", "is_proved"), [(1, True), (0, False)])
def test_exchanged_stores_may_store_what_was_loaded_from_memory_in_another_order(second, is_proved):
    def block(order):
        early = [f"STRXui $x1, $x2, {place} :: (store (s64))" for place in (0, 1)]
        late = [f"STRXui $x4, $x5, {place} :: (store (s64))" for place in (0, second)]
        late[1] = late[1].replace("$x4", "$x1")
        return "; ".join([*early[::order], "$x4 = LDRXui $x3, 0 :: (load (s64))", *late[::order], RETURN])

    assert (judged(block(1), block(-1)).verdict in RIGHT) == is_proved


def test_the_stores_of_many_loops_are_matched_though_an_instruction_is_gone():
    loop = "bb.{0}:; $x2 = ADDXri $x2, 8, 0; STRXui $x1, $x3, {0} :: (store (s64)); CBZX $x2, %bb.{0}"
    loops = "; ".join(map(loop.format, range(1, 7)))
    rest = f"$x3 = ADDXri $x3, 8, 0; {loops}; bb.7:; {RETURN}"
    assert judged(f"$x9 = MOVZXi 1, 0; {rest}", rest).verdict == "proved"


@pytest.mark.parametrize(("read", "is_proved"), [("$x5", True), ("$x4", False)])
def test_a_block_may_leave_another_value_only_in_a_register_that_no_later_block_reads(read, is_proved):
    later = f"bb.1:; CBZX $x2, %bb.3; bb.2:; $x0 = COPY {read}; B %bb.1; bb.3:; {RETURN}"
    function = exchanged(f"| $x4 = MOVZXi 1, 0 | $x4 = MOVZXi 2, 0 | {later}")
    assert (function.verdict in RIGHT) == is_proved


def test_a_block_may_not_branch_on_another_value():
    later = f"CBZX $x4, %bb.2; bb.1:; $x0 = MOVZXi 1, 0; bb.2:; {RETURN}"
    assert exchanged(f"| $x4 = MOVZXi 1, 0 | $x4 = MOVZXi 0, 0 | {later}").verdict not in RIGHT


FLOAT = "%0:vr128 = COPY $xmm0; %1:fr32 = COPY %0; {}; $xmm0 = COPY %3; $xmm1 = COPY %1; RET64 $xmm0, $xmm1"
SCALAR, VECTOR = "%3:fr32 = VSUBSSrr %{0}, %{0}, implicit $mxcsr", "%3:vr128 = VPSUBDrr %{0}, %{0}"


@pytest.mark.parametrize(
    ("before", "after", "is_proved"),
    [
        (SCALAR.format(1), SCALAR.format(0), True),
        (f"%2:fr32 = COPY %0; %4:vr128 = COPY %2; {VECTOR.format(4)}", VECTOR.format(0), True),
        (VECTOR.format(0), f"%2:fr32 = COPY %0; %4:vr128 = COPY %2; {VECTOR.format(4)}", False),
        (f"%4:vr128 = COPY %1; {VECTOR.format(0)}", f"%4:vr128 = COPY %1; {VECTOR.format(4)}", False),
    ],
)
def test_a_copy_to_a_float_may_be_dropped_and_not_added(before, after, is_proved):
    assert (judged(FLOAT.format(before), FLOAT.format(after), triple=X86).verdict in RIGHT) == is_proved


@pytest.mark.parametrize(("narrower", "is_proved"), [("vr128x", True), ("fr32", False)])
def test_a_phi_of_floats_loses_the_rest_of_a_vector(narrower, is_proved):
    body = "%0:vr128 = COPY $xmm0; bb.1:; %1:{} = PHI %0, %bb.0; bb.2:; %2:vr128 = PHI %1, %bb.1; $xmm0 = COPY %2; RET64 $xmm0"
    assert (judged(body.format("vr128"), body.format(narrower), triple=X86).verdict in RIGHT) == is_proved


@pytest.mark.parametrize(
    ("opcode", "is_proved"), [("VPADDDrr", True), ("VPANDrr", True), ("VPANDNrr", False)]
)
def test_operands_are_exchanged_only_where_that_gives_the_same(opcode, is_proved):
    body = f"%0:vr128 = COPY $xmm0; %1:vr128 = COPY $xmm1; %2:vr128 = {opcode} {{}}; $xmm0 = COPY %2; RET64 $xmm0"
    assert (judged(body.format("%0, %1"), body.format("%1, %0"), triple=X86).verdict in RIGHT) == is_proved


@pytest.mark.parametrize(("offset", "is_proved"), [(2, True), (1, False)])
def test_a_sum_may_be_folded_into_the_address_of_an_invariant_load(offset, is_proved):
    load = "%2:gpr64 = LDRXui {} :: (dereferenceable invariant load (s64) from %ir.p)"
    body = f"%0:gpr64sp = COPY $x0; %1:gpr64sp = ADDXri %0, 16, 0; {load}; $x0 = COPY %2; {RETURN}"
    assert (judged(body.format("%1, 0"), body.format(f"%0, {offset}")).verdict in RIGHT) == is_proved


def test_a_bundle_that_has_lost_its_members_does_nothing():
    load = "$vgpr0 = FLAT_LOAD_DWORD $vgpr0_vgpr1, 0, 0, implicit $exec, implicit $flat_scr :: (load (s32))"
    function = exchanged(f"| {load} | BUNDLE implicit $exec | SI_RETURN implicit $vgpr0", triple=AMDGPU)
    assert function.verdict == "proved"


def test_only_the_later_version_of_a_changed_function_is_modelled(monkeypatch):
    built, builder = [], functions._NodeBuilder
    monkeypatch.setenv("DECLSCHED_CROSS_CHECK", "0")
    monkeypatch.setattr(functions, "_NodeBuilder", lambda *args: built.append(args[0].name) or builder(*args))
    other = b"---\nname: other\nbody: |\n  bb.0:\n  RET_ReallyLR\n...\n"
    moves = "$x0 = MOVZXi 1, 0", "$x1 = MOVZXi 2, 0"
    pair = [declsched.load(file("; ".join((*moves[::order], RETURN))) + other) for order in (1, -1)]
    assert [function.verdict for function in declsched.compare(*pair).functions] == ["proved", "unchanged"]
    assert built == ["f"]
    assert len(pickle.loads(pickle.dumps(pair[0]._document.functions[0])).nodes) == 3


SME = b"""#include <arm_sme.h>
__arm_new("za") void f(const float *a, float *c, int n) __arm_streaming {
  svbool_t all = svptrue_b32();
  for (int k = 0; k < n; k++) svmopa_za32_f32_m(0, all, all, svld1(all, a + k * svcntw()), svld1(all, a + k));
  for (unsigned row = 0; row < svcntw(); row++) svst1_hor_za32(0, row, all, c + row * svcntw());
}"""


def test_what_the_scheduler_does_around_the_tiles_of_sme_is_proved():
    options = "--target=aarch64-linux-gnu -march=armv9.2-a+sme -ffreestanding -O2 -S -emit-llvm -x c -o - -"
    module = call("clang-22", *options.split(), data=SME).stdout
    pair = [
        call("llc-22", "-O2", f"-stop-{side}=machine-scheduler", "-o", "-", data=module).stdout
        for side in ("before", "after")
    ]
    assert declsched.compare(*pair).functions[0].verdict == "proved"
