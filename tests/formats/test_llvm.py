"""LLVM IR, judged by LLVM's verifier and by running it."""

import re

import pytest

import declsched
from tests.kit.command import declsched as run
from tests.kit.command import rewrite, solve, verify
from tests.kit.llvm_trials import PROGRAMS, UNSCHEDULED, compiled, complaint, mutants, printed, verdict_trial
from tests.kit.outside import ROOT

CHECKSUM = (ROOT / "examples/checksum.ll").read_text()
BUILDS = [
    ("guards.c", "-O2"),
    ("guards.c", "-O2 -g"),
    ("guards.c", UNSCHEDULED),
    ("hash.c", "-O2"),
    ("throws.cpp", "-O2 -g"),
    ("throws.cpp", UNSCHEDULED),
    ("tally.rs", "-O"),
]
# Those that are small enough to solve to the end, so that no time limit decides what is tested.
UNDER_PRESSURE = {
    "hash.c": ["--objective work --registers 8"],
    "throws.cpp": ["--objective work,peak --registers 8"],
}


def test_an_invariant_leaves_its_loop_and_a_guarded_division_stays():
    assert solve(CHECKSUM)[1].decode() == CHECKSUM.replace("  %mix = mul i32 %key, 31\n", "").replace(
        "entry:\n", "entry:\n  %mix = mul i32 %key, 31\n"
    )


@pytest.mark.parametrize(
    ("instruction", "moves"),
    [
        ("sdiv i32 %key, 7", 1),
        ("udiv i32 %key, -1", 1),
        ("sdiv i32 %key, -1", 0),
        ("urem i32 %key, 0", 0),
        ("udiv <2 x i32> <i32 1, i32 1>, splat (i32 3)", 1),
        ("sdiv <2 x i32> <i32 1, i32 1>, <i32 3, i32 -1>", 0),
        ("udiv <2 x i32> <i32 1, i32 1>, <i32 3, i32 poison>", 0),
        ("udiv i8 1, 256", 0),
        ("call i32 @llvm.ctpop.i32(i32 %key) convergent", 0),
        ("call i32 @llvm.ctpop.i32(token none)", 0),
        ("load i32, ptr @g", 0),
        ("add i32 %key, udiv (i32 1, i32 ptrtoint (i32* @g to i32))", 0),
        ("call i32 @llvm.ctpop.i32(i32 %key)", 1),
        ('call i32 @llvm.ctpop.i32(i32 %key) [ "tag"() ]', 0),
        ("freeze i32 %key", 0),
        ("frobnicate i32 %key", 0),
    ],
)
def test_only_what_is_safe_moves(instruction, moves):
    assert (
        len(
            solve(CHECKSUM.replace("mul i32 %key, 31", instruction) + "@g = global i32 0")[0].functions[0][
                "edits"
            ]
        )
        == moves
    )


@pytest.mark.parametrize("options", [(), ("--unpin",)])
def test_arithmetic_moves_under_a_data_layout_that_is_not_understood(options):
    ran, _ = solve('target datalayout = "e-zz9"\n' + CHECKSUM, *options)
    assert (ran.status, len(ran.functions[0]["edits"])) == (0, 1)


def test_verify_and_compare_work_out_effects_only_for_a_rule_that_may_read_them(tmp_path):
    before, after = (declsched.load(text.encode()) for text in (CHECKSUM, CHECKSUM.replace("31", "33")))
    assert declsched.verify(before).ok and not declsched.compare(before, after).ok
    assert not any(node.effects for side in (before, after) for node in side._document.outlines[0].nodes)
    (tmp_path / "rule.lp").write_text('violation("no-traps", N) :- effect(N, traps).')
    assert not declsched.verify(before, rules=[tmp_path / "rule.lp"]).ok


def test_an_unknown_instructions_operands_are_uses():
    assert verify(CHECKSUM.replace("ret i32 %sum", "frobnicate i32 %mix\n  ret i32 %sum")).rules == {
        "use-before-def"
    }


@pytest.mark.parametrize(("name", "flags"), BUILDS)
def test_real_programs_are_solved_and_print_the_same(name, flags, tmp_path):
    module, is_rust = compiled(PROGRAMS / name, flags), name.endswith(".rs")
    (tmp_path / "before.ll").write_bytes(module)
    expected = printed(module, tmp_path, is_rust)
    for options in ("--objective work,fallthrough,late", *UNDER_PRESSURE.get(name, ())):
        ran, result = solve(module, *options.split())
        assert {function["status"] for function in ran.functions} == {"optimal"}
        assert result != module and complaint(result) == "" and printed(result, tmp_path, is_rust) == expected
        # The prover does not follow every move in the loops of Rust's sort.
        excused = ["--allow-undecided"] if is_rust else []
        assert verify(result, "--against", tmp_path / "before.ll", *excused).status == 0


def test_llvm_14_reads_the_result_which_needs_numbers_without_gaps():
    module = compiled(PROGRAMS / "throws.cpp", "-O2 -g", "clang-14")
    _, result = solve(module, "--objective", "late,fallthrough")
    assert result != module and complaint(result, "opt-14") == ""


@pytest.mark.parametrize("options", ["--objective late", "--objective work,peak --registers 1"])
def test_nothing_joins_a_catchswitch(options):
    module = compiled(PROGRAMS / "funclets.cpp", f"{UNSCHEDULED} --target=x86_64-windows-msvc")
    ran, result = solve(module, *options.split())
    assert b"catchswitch" in module and ran.functions[0]["status"] == "optimal" and complaint(result) == ""
    crowded = re.sub(rb"(  %\d+ = catchswitch)", rb"  %one = add i32 1, 1\n\1", module)
    assert complaint(crowded) and verify(crowded).rules == {"pad-first"}


@pytest.mark.parametrize(("name", "flags"), [("throws.cpp", "-O2 -g"), ("hash.c", "-O2")])
def test_mutants_get_the_verifiers_verdict(name, flags):
    tally = verdict_trial(mutants(compiled(PROGRAMS / name, flags), range(50)))
    assert set(tally) == {"valid", "invalid"}


INVOKE = """define i32 @f(i1 %c) personality ptr null {
  br i1 %c, label %call, label %join
call:
  %r = invoke i32 @f(i1 %c) to label %join unwind label %pad
pad:
  %p = landingpad i32 cleanup
  ret i32 0
join:
  %v = phi i32 [ %r, %call ], [ 0, %0 ]
  ret i32 %v
}
"""


@pytest.mark.parametrize(
    ("old", "new", "rules"),
    [
        ("", "", set()),
        ("ret i32 %v", "ret i32 %r", {"use-before-def"}),
        ("ret i32 0", "ret i32 %r", {"use-before-def"}),
        ("  %p = ", "  %q = add i32 1, 1\n  %p = ", {"pad-first"}),
        ("[ 0, %0 ]", "[ 0, %0 ], [ 0, %0 ]", {"phi-parents"}),
        (" unwind label", "\n    unwind label", set()),
        (", [ 0, %0 ]", "\n    , [ 0, %0 ]", set()),
        ("pad\npad:", "cleanup.i\ncleanup.i:", set()),
        ("[ %r, %call ], ", '[ %"r", %"call" ],\n    ', set()),
        ("ret i32 %v", "%t = musttail call i32 @f(i1 %c)\n  ret i32 %t", set()),
        (
            "ret i32 %v",
            "%t = musttail call i32 @f(i1 %c)\n  %u = add i32 1, 1\n  ret i32 %t",
            {"musttail-last"},
        ),
    ],
)
def test_llvms_own_rules(old, new, rules):
    assert verify(INVOKE.replace(old, new)).rules == rules
    assert bool(complaint(INVOKE.replace(old, new).encode())) == bool(rules)


def test_a_value_that_shows_no_name_still_takes_a_number():
    module = """define i32 @f(i32) {
  br label %2
2:
  call i32 @f(i32 %0)
  %4 = mul i32 %0, %0
  %5 = icmp eq i32 %3, %4
  br i1 %5, label %2, label %6
6:
  ret i32 %3
}
"""
    result = solve(module)[1]
    assert b"%2 = mul" in result and b"icmp eq i32 %4, %2" in result and complaint(result) == ""


LOOSE = """/* a comment before
   all else */
define i32 @f(i32 %0) { /* "a
  lone quote, %lost, @lost */
  br label %2
2: /* 7 */
  %3 = phi i32 [ 0, %1 ], [ %5, %2 ], [ 1, %7 ]
  /* it moves */ mul i32 %0, /* ; */ %0
  add i32 %3, %4 ; /* no comment begins here
  icmp eq i32 %5, 99
  br i1 %6, label %8, label %2
  br label %2
8:
  ret i32 %5
}
"""


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_comments_unnamed_values_and_unlabelled_blocks_read_as_llvm_reads_them(newline):
    module = LOOSE.replace("\n", newline)
    ran, result = solve(module, "--objective", "work")
    assert [edit["line"] for edit in ran.functions[0]["edits"]] == [8]
    assert result.index(b"/* it moves */ mul") < result.index(b"phi")
    assert complaint(module.encode(), "opt-22") == complaint(result, "opt-22") == ""


def test_a_header_may_hold_braces_and_at_signs():
    module = """%"{closure@a.rs}" = type { i8 }
define %"{closure@a.rs}" @"f(){x"(ptr sret({ i8 }) %p, { i8, i8 } %q) {
  ret %"{closure@a.rs}" zeroinitializer
}
"""
    assert [(each["name"], each["status"]) for each in verify(module).functions] == [("f(){x", "valid")]


def test_instructions_without_a_result_count_towards_the_limit(monkeypatch):
    monkeypatch.setattr("declsched.formats.sizes.MAX_NODES", 9)
    monkeypatch.setattr("declsched.formats.sizes.MAX_BLOCKS", 9)
    monkeypatch.setattr("declsched.formats.llvm.ModuleIndex", None)  # it is refused before it is read
    ran = verify("define void @f(ptr %p) {\n" + "  store i8 0, ptr %p\n" * 9 + "  ret void\n}\n")
    assert ran.status == 2 and "beyond the limit" in ran.errors


def test_what_clang_22_prints_is_read_and_written():
    module = compiled(PROGRAMS / "throws.cpp", "-O2 -g", "clang-22")
    ran, result = solve(module, "--objective", "late,fallthrough")
    assert b"captures(" in module and {function["status"] for function in ran.functions} == {"optimal"}
    assert result != module and complaint(result, "opt-22") == ""


def test_profile_weights_decide_where_a_value_is_cheapest():
    seldom = (
        CHECKSUM.replace("label %done", "label %done, !prof !0")
        + '!0 = !{!"branch_weights", i32 1, i32 99}\n'
    )
    assert solve(seldom)[1].decode() == seldom != solve(CHECKSUM)[1].decode()


def test_the_export_and_the_gap_have_the_same_optimum():
    exported = run("export", "-", "--to", "json", stdin=CHECKSUM).output
    gap = verify(CHECKSUM, "--gap", "--registers", 3).functions[0]
    assert gap["status"] == "valid" and gap["cost"]["pressure"] == {"before": 5, "after": 5, "bound": 5}
    assert gap["cost"]["work"] == solve(exported)[0].functions[0]["cost"]["work"]


def test_repair_and_where():
    broken = CHECKSUM.replace("  %more = icmp slt i32 %i, %n\n", "").replace(
        "done:\n", "done:\n  %more = icmp slt i32 %i, %n\n"
    )
    assert rewrite("repair", broken)[1].decode() == CHECKSUM
    assert declsched.where(CHECKSUM.encode(), expr="add i32 %i, %key").legal == ["%head", "%body", "%done"]
    assert complaint(declsched.insert(CHECKSUM.encode(), "add i32 %mix, %n", block="head").to_bytes()) == ""


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (CHECKSUM[:-20], "cut short"),
        (CHECKSUM.replace("%key, 31", "%lost, 31"), ":13:1: %lost is used, but defined nowhere"),
        (CHECKSUM.replace("%total =", "%mix ="), "defined twice"),
        (CHECKSUM.replace("  ret i32 %sum\n", ""), "no terminator"),
        (CHECKSUM.replace("label %done", "label %gone"), "not a block"),
        (CHECKSUM.replace("i32 %key, 31", "i32 %key, (31"), ":13:1: this instruction is unfinished"),
        (
            CHECKSUM.replace("%key, 31", "%key, 31, !dbg !7") + "!6 = !{}",
            ":13:33: !7 is used, but defined nowhere",
        ),
        (CHECKSUM.replace("mul i32 %key, 31", "call i32 @lost()"), "@lost is used, but defined nowhere"),
        (CHECKSUM + "/* open", ":22:1: this comment is never closed"),
        (CHECKSUM + "attributes #0 = { nounw", "cut short"),
        (CHECKSUM + '!0 = !{!"cla', "no closing quote"),
        (CHECKSUM + "ret i32 0\n}", ":22:1: 'ret i32 0' stands outside any function"),
        ("define i32 @one() { ret i32 1 }\n" + CHECKSUM, ":1:1: declsched needs each label"),
        (CHECKSUM.replace("done:\n", "done:"), "on a line of its own"),
        (CHECKSUM + "@a = global i8 0 @b = global i8 0", ":22:1: declsched needs each label"),
        (CHECKSUM + "!0 = !{} declare void @g()", ":22:1: declsched needs each label"),
        (CHECKSUM + "@a = global i8 0\ndeclare void @a()", ":23:1: @a is defined twice"),
        ("@a = global [1 x i8] [\n" + CHECKSUM, ":1:1: this definition is unfinished"),
        (b"BC\xc0\xde\x35\x14\x00\x00", "llvm-dis"),
    ],
)
def test_bad_input_is_refused(content, cause):
    ran = verify(content)
    assert ran.status == 2 and cause in ran.errors
