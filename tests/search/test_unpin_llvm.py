"""What moves in LLVM IR by default, with `--unpin` and with `--clone`, judged by LLVM and by `compare`."""

import re

import pytest

from declsched.analysis.points_to import Memory
from tests.kit.command import solve
from tests.kit.llvm_trials import PROGRAMS, UNSCHEDULED, compiled, complaint, printed
from tests.kit.motion import verdicts
from tests.kit.outside import call, shared

BOTH = ("--unpin", "--clone")
MODULE = """@g = global i32 0
declare i32 @free_to_move(i32) #0
declare i32 @demanding(i32 noundef) #0
declare i32 @peeking(i32) speculatable nounwind willreturn memory(read)
declare i32 @reader(ptr readonly) nounwind willreturn memory(argmem: read)
declare i32 @endless(ptr) nounwind memory(none)
declare i32 @wave(i32) convergent #0
declare i32 @only_a_parameter(ptr readonly) nounwind willreturn
declare void @stop() memory(none)
define void @f(i32 %a, ptr %p, ptr noalias %out, <2 x i32> %v, float %s, i1 %c) {{
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %j, %next ]
  {always}
  br i1 %c, label %sometimes, label %next
sometimes:
  {sometimes}
  br label %next
next:
  %j = add i32 %i, 1
  %more = icmp slt i32 %j, %a
  br i1 %more, label %loop, label %done
done:
  ret void
}}
attributes #0 = {{ nounwind speculatable willreturn memory(none) }}
!0 = !{{i32 0, i32 9}}
!1 = !{{}}
!2 = !{{i64 4}}
!3 = !{{i32 1}}
"""


def module(code, guarded=False):
    kind = next(each for each in ("<2 x i32>", "float", "i32") if each in code.rpartition("%x = ")[2])
    code = f"{code}; store {kind} %x, ptr %out".replace("; ", "\n  ")
    return MODULE.format(always="" if guarded else code, sometimes=code if guarded else "")


def entry_block(text):
    return text.decode().partition("entry:")[2].partition("loop:")[0]


@pytest.mark.parametrize(
    ("code", "guarded", "leaves"),
    [
        ("%x = call float @llvm.sqrt.f32(float %s)", True, "always"),
        ("%x = call i32 @free_to_move(i32 %a)", True, "always"),
        ("%x = udiv <2 x i32> %v, splat (i32 3)", True, "always"),
        ("%x = sdiv <2 x i32> %v, <i32 3, i32 -2>", True, "always"),
        ("%x = sdiv <2 x i32> %v, <i32 3, i32 -1>", True, "never"),
        ("%x = udiv <2 x i32> %v, <i32 3, i32 poison>", True, "never"),
        ("%x = udiv <2 x i32> <i32 3, i32 4>, %v", True, "never"),
        ("%x = udiv i32 7, %a", False, "unpinned"),
        ("call void @stop(); %x = udiv i32 7, %a", False, "never"),
        ("%x = call i32 @demanding(i32 %a)", True, "never"),
        ("%x = call i32 @peeking(i32 %a)", False, "unpinned"),
        ("%x = call i32 @peeking(i32 %a) memory(none)", True, "never"),
        ("%x = call i32 @free_to_move(i32 %a) noreturn", True, "never"),
        ("%x = call float @llvm.sqrt.f32(float %s) noreturn", True, "never"),
        ("%x = call i32 @wave(i32 %a)", False, "never"),
        ("%x = call i32 @reader(ptr %p)", False, "unpinned"),
        ("%x = call i32 @reader(ptr %p)", True, "never"),
        ("%x = call i32 @reader(ptr %out)", False, "never"),
        ("%x = call i32 @endless(ptr %p)", False, "never"),
        ("%x = call i32 @only_a_parameter(ptr %p)", False, "never"),
        ("%x = load i32, ptr %p", False, "unpinned"),
        ("%x = load i32, ptr %p", True, "never"),
        ("%x = load i32, ptr @g", True, "unpinned"),
        ("%x = load i32, ptr @g; store i32 %i, ptr %p", False, "never"),
        ("%q = load ptr, ptr %p; %x = load i32, ptr %q", False, "unpinned"),
        ("%x = load volatile i32, ptr %p", False, "never"),
        ("%x = load atomic i32, ptr %p monotonic, align 4", False, "never"),
        ("%x = load i32, ptr @g; fence acquire", False, "never"),
    ],
)
def test_what_leaves_a_loop(code, guarded, leaves, tmp_path):
    text = module(code, guarded)
    plain, freed = solve(text)[1], solve(text, "--unpin")[1]
    expected = {"always": [True, True], "unpinned": [False, True], "never": [False, False]}[leaves]
    assert ["%x =" in entry_block(each) for each in (plain, freed)] == expected
    assert verdicts(text, freed, tmp_path) <= {"proved", "unchanged"}


@pytest.mark.parametrize(
    ("code", "guarded", "written"),
    [
        ("%x = load i32, ptr @g, !range !0, !noundef !1", False, "load i32, ptr @g, !range !0, !noundef !1"),
        (
            "%x = load i32, ptr @g, !range !0, !noundef !1, !nontemporal !3",
            True,
            "ptr @g, !nontemporal",
        ),
        ("%x = load i32, ptr %p, !llvm.access.group !1", False, "load i32, ptr %p\n"),
        ("%x = call noundef i32 @free_to_move(i32 noundef %a)", True, "call i32 @free_to_move(i32 %a)"),
        ("%q = inttoptr i32 %a to ptr, !dereferenceable !2; %x = ptrtoint ptr %q to i32", True, "to ptr\n"),
        ("%x = add nsw i32 %a, 1, !own !{i32 1, !{}}", True, "add nsw i32 %a, 1\n"),
        ("%x = select i1 %c, i32 %a, i32 1, !own !1, !unpredictable !1", True, "i32 1, !unpredictable !1"),
        ("%x = call i32 @free_to_move(i32 returned range(i32 0, 9) %a)", True, "(i32 range(i32 0, 9) %a)"),
        ("%x = call i32 @reader(ptr writable dereferenceable(4) noundef %p)", False, "(ptr noundef %p)"),
    ],
)
def test_a_moved_instruction_keeps_only_the_claims_that_still_hold(code, guarded, written):
    assert written in entry_block(solve(module(code, guarded), "--unpin")[1])


@pytest.mark.parametrize(
    ("attribute", "store", "rises"),
    [("mustprogress", "store", True), ("", "store", False), ("mustprogress", "store volatile", False)],
)
def test_a_division_rises_past_an_inner_loop_only_if_that_has_to_end(attribute, store, rises, tmp_path):
    text = f"""define void @f(i32 %a, ptr %p) {attribute} {{
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %j, %next ]
  br label %inner
inner:
  %k = phi i32 [ %i, %loop ], [ %l, %inner ]
  %l = add i32 %k, %a
  {store} i32 %l, ptr %p
  %again = icmp ne i32 %l, 9
  br i1 %again, label %inner, label %next
next:
  %x = udiv i32 99, %a
  %j = add i32 %i, %x
  %more = icmp slt i32 %j, %a
  br i1 %more, label %loop, label %done
done:
  ret void
}}
"""
    result = solve(text, "--unpin")[1]
    assert ("%x =" in entry_block(result)) == rises
    assert verdicts(text, result, tmp_path) == {"proved" if rises else "unchanged"}


GUARDED_READ = """declare void @other(ptr) {callee}
declare noalias ptr @malloc(i64) nounwind willreturn {callee}
define i32 @f(ptr align 4 dereferenceable(4) %p, ptr noalias %q, i32 noundef %n) {own} {{
entry:
  {ahead}
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %j, %body ]
  %more = icmp ult i32 %i, %n
  br i1 %more, label %body, label %done
body:
  {within}
  %x = load i32, ptr %p, align 4
  %j = add i32 %i, %x
  br label %loop
done:
  {behind}
  ret i32 %i
}}
"""
OTHER, MALLOC = "call void @other(ptr %q)", "%m = call ptr @malloc(i64 4)"


@pytest.mark.parametrize(
    ("parts", "rises"),
    [
        ({}, True),
        ({"behind": OTHER}, True),
        ({"ahead": OTHER}, False),
        ({"ahead": OTHER, "callee": "nofree"}, False),  # another thread may have freed it
        ({"ahead": OTHER, "callee": "nofree nosync"}, True),
        ({"within": OTHER, "callee": "nofree memory(argmem: readwrite)"}, False),  # it may take a lock
        ({"within": OTHER, "callee": "nofree nosync memory(argmem: readwrite)"}, True),
        ({"within": OTHER, "callee": "nofree convergent memory(none)"}, False),
        ({"within": OTHER, "callee": "nofree nosync memory(errnomem: write)"}, False),
        ({"within": MALLOC, "callee": "nofree"}, False),
        ({"within": MALLOC, "callee": "nofree memory(inaccessiblemem: readwrite)"}, False),
        ({"own": "sanitize_thread"}, False),
    ],
)
def test_a_read_rises_over_nothing_that_may_free_or_write_its_memory(parts, rises, tmp_path):
    text = GUARDED_READ.format_map(dict.fromkeys(["callee", "own", "ahead", "within", "behind"], "") | parts)
    result = solve(text, "--unpin")[1]
    assert ("%x =" in entry_block(result)) == rises
    assert verdicts(text, result, tmp_path) <= {"proved", "unchanged"}


def test_the_shared_programs_are_written_as_they_behave(tmp_path):
    def solved(name, *options):
        text = shared(f"faults/written/solve-{name}.ll").read_text()
        return text, solve(text, *options)[1]

    _, result = solved("keeps-dereferenceable")
    assert "inttoptr" in entry_block(result) and b"!dereferenceable" not in result
    assert "load" not in entry_block(solved("after-free", "--unpin")[1])
    text, result = solved("errno", "--unpin")
    assert "load" not in entry_block(result)
    load = "  %e = load i32, ptr %errno, align 4\n"
    assert "proved" not in verdicts(
        text, text.replace(load, "").replace("entry:\n", f"entry:\n{load}"), tmp_path
    )


def test_reads_are_not_held_against_each_write_of_other_objects(monkeypatch):
    asked = []
    may_clobber = Memory.may_clobber
    monkeypatch.setattr(Memory, "may_clobber", lambda *args: asked.append(args) or may_clobber(*args))
    lines = (f"%v{at} = load i32, ptr %p; store i32 %v{at}, ptr %out" for at in range(50))
    result = solve(module("; ".join([*lines, "%x = load i32, ptr %p"])), "--unpin", "-j1")[1]
    assert entry_block(result).count("load") == 51 and len(asked) < 51


def test_a_function_whose_meaning_is_not_understood_keeps_its_pins_and_says_so():
    ran, result = solve(
        module("%x = load i32, ptr %p; %y = load i32, ptr %p, !range !{i32 0, i32 9}"), "--unpin"
    )
    assert "%x" not in entry_block(result) and "--unpin" in ran.functions[0]["advice"]


def test_a_pointer_that_only_its_load_vouches_for_is_not_read_on_a_new_path():
    code = "%q = load ptr, ptr @g, align 1, !dereferenceable !2; %x = load i32, ptr %q, align 1"
    hoisted = entry_block(solve(module(code, True).replace("global i32 0", "global ptr null"), "--unpin")[1])
    assert "%q = load ptr, ptr @g, align 1\n" in hoisted and "%x" not in hoisted


def test_each_intrinsic_that_needs_no_declaration_is_speculatable_in_llvm():
    calls = [
        f"float @llvm.{name}.f32(float %s)" for name in "sqrt exp2 log10 acos tanh roundeven fabs".split()
    ]
    calls += ["i32 @llvm.lround.i32.f32(float %s)", "i32 @llvm.scmp.i32.i32(i32 %a, i32 %a)"]
    calls += ["i32 @llvm.vector.reduce.xor.v2i32(<2 x i32> %v)", "i32 @llvm.fptoui.sat.i32.f32(float %s)"]
    lines = [
        f"%x{at} = call {each}\n  store volatile {each.split()[0]} %x{at}, ptr %p"
        for at, each in enumerate(calls)
    ]
    text = MODULE.format(always="", sometimes="\n  ".join(lines))
    theirs = call("opt-22", "-S", "-passes=licm", data=text.encode()).stdout
    assert entry_block(solve(text)[1]).count("call") == entry_block(theirs).count("call") == len(calls)


def test_nothing_carries_a_managed_pointer_past_a_statepoint():
    text = """declare void @collect()
define i8 @f(ptr addrspace(1) %object, i1 %c) gc "statepoint-example" {
  %field = getelementptr i8, ptr addrspace(1) %object, i64 4
  %byte = load i8, ptr addrspace(1) %field, !invariant.load !{}
  %twice = add i8 %byte, %byte
  %point = call token (i64, i32, ptr, i32, i32, ...) @llvm.experimental.gc.statepoint.p0(i64 0, i32 0, ptr elementtype(void ()) @collect, i32 0, i32 0, i32 0, i32 0)
  br i1 %c, label %used, label %unused
used:
  ret i8 %twice
unused:
  ret i8 0
}
"""
    ran, result = solve(text, *BOTH)
    assert [edit["message"].split()[1] for edit in ran.functions[0]["edits"]] == ["%twice"]
    call("opt-19", "-passes=verify<safepoint-ir>", "-disable-output", data=result)


SEVERAL_WAYS_IN = """define i32 @f(i32 %0, ptr %1) {
  switch i32 %0, label %3 [
    i32 1, label %5
    i32 2, label %5
    i32 3, label %11
  ]
3:
  %4 = mul i32 %0, %0
  br label %5
5:                                                ; preds = %5, %3, %2, %2
  %6 = phi i32 [ 7, %2 ], [ %9, %5 ], [ 7, %2 ], [ %4, %3 ]
  %7 = phi [1 x i8] [ [i8 1], %2 ], [ [i8 1], %2 ], [ [i8 2], %3 ], [ %7, %5 ]
  %8 = load i32, ptr %1
  %9 = add i32 %6, %8
  %10 = icmp ult i32 %9, 100
  br i1 %10, label %5, label %11
11:
  %12 = phi i32 [ 0, %2 ], [ %9, %5 ]
  ret i32 %12
}
"""


def test_a_preheader_joins_several_ways_in_and_unnamed_values_keep_rising(tmp_path):
    ran, result = solve(SEVERAL_WAYS_IN, "--unpin")
    assert ran.functions[0]["edits"][0]["kind"] == "add-preheader"
    assert re.search(rb"phi i32 \[ 7, %2 \], \[ 7, %2 \], \[ %4, %3 \]\n.*\n.* load ", result)
    assert complaint(result) == "" and verdicts(SEVERAL_WAYS_IN, result, tmp_path) == {"proved"}
    pointers = SEVERAL_WAYS_IN.replace("ptr", "i32*")
    assert complaint(solve(pointers, "--unpin")[1], "opt-14") == ""


@pytest.mark.parametrize(("use", "sinks"), [("%i", True), ("%x", False)])
def test_a_value_sinks_past_the_phi_at_its_loops_exit(use, sinks, tmp_path):
    text = f"""define i32 @f(i32 %a, ptr %p) {{
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %j, %loop ]
  %k = mul i32 %a, %a
  %x = udiv i32 %i, %k
  %j = add i32 {use}, 1
  %more = icmp slt i32 %j, %a
  br i1 %more, label %loop, label %exit
exit:
  %x.out = phi i32 [ %x, %loop ]
  %j.out = phi i32 [ %j, %loop ]
  br label %done
done:
  %0 = phi i32 [ %x.out, %exit ]
  %1 = add i32 %0, %j.out
  ret i32 %1
}}
"""
    result = solve(text, "--unpin")[1]
    assert (b"udiv" in result.partition(b"exit:")[2], result.count(b"phi")) == (sinks, 2 if sinks else 4)
    assert complaint(result) == "" and verdicts(text, result, tmp_path) == {"proved"}


def test_a_value_is_copied_to_the_rare_ways_that_need_it(tmp_path):
    text = """define i32 @f(i32 %a, ptr %p) {
entry:
  %"a b" = load i32, ptr %p
  %"c" = sdiv i32 %"a b", %a
  switch i32 %a, label %join [
    i32 1, label %one
    i32 2, label %two
  ]
one:
  br label %join
two:
  br label %join
join:
  %r = phi i32 [ 0, %entry ], [ %"c", %one ], [ %c, %two ]
  ret i32 %r
}
"""
    assert solve(text, "--unpin")[1].decode() == solve(text, "--clone")[1].decode() == text
    result = solve(text, *BOTH)[1]
    assert result.count(b"load") == result.count(b"sdiv") == 2 and b"entry:\n  switch" in result
    assert complaint(result) == "" and verdicts(text, result, tmp_path) == {"proved"}


@pytest.mark.parametrize(("name", "flags"), [("guards.c", "-O1 -g"), ("throws.cpp", UNSCHEDULED)])
def test_real_programs_print_the_same_and_are_proved(name, flags, tmp_path):
    before = compiled(PROGRAMS / name, flags)
    _, after = solve(before, *BOTH)
    assert complaint(after) == "" and printed(after, tmp_path) == printed(before, tmp_path)
    assert verdicts(before, after, tmp_path) - {"unchanged"} == {"proved"}
