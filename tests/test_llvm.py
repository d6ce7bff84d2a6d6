"""LLVM IR, judged by LLVM's verifier and by running it."""

import random
import re

import pytest

import declsched
from tests.support.command import rewrite, solve, verify
from tests.support.outside import ROOT, call

CHECKSUM = (ROOT / "examples/checksum.ll").read_text()
C_PROGRAM = r"""
#include <stdio.h>
#define STB_SPRINTF_IMPLEMENTATION
#include <stb/stb_sprintf.h>
static int run(int at, int *table, int parts) {
    static void *ways[] = {&&even, &&odd};
    int sum = 0;
    for (int i = 0; i < 9; i++) { if (parts) sum += at / parts; if (table) sum += table[at]; sum += at * 7; }
    goto *ways[sum & 1];
    even: return sum;
    odd: return -sum;
}
int main(int count, char **words) {
    char line[200];
    stbsp_sprintf(line, "%d %5.3f %e %s %#x %'d", run(count + 4, 0, count - 1), 3.14159 * count, 1e-7, "x", 255, 1234567);
    return puts(line) < 0;
}"""
CPP_PROGRAM = r"""
#include <cstdio>
#include <stdexcept>
#include <vector>
__attribute__((noinline)) int risky(int x) { if (x % 3 == 0) throw std::runtime_error("three"); return x * 2; }
int main(int count, char **) {
    std::vector<int> all; int sum = 0;
    for (int i = 0; i < 20; i++) {
        try { switch (i % 5) { case 1: case 2: sum += risky(i + count * count); break; default: all.push_back(i / count); } }
        catch (std::exception &) { sum -= count * 11; }
    }
    std::printf("%d %zu\n", sum, all.size());
}"""
UNSCHEDULED = ["-O1", "-Xclang", "-disable-llvm-passes"]
BUILDS = [
    ("c", ["-O2"]),
    ("c", ["-O2", "-g"]),
    ("c", UNSCHEDULED),
    ("c++", ["-O2", "-g"]),
    ("c++", UNSCHEDULED),
]


def compiled(language, flags):
    source = (C_PROGRAM if language == "c" else CPP_PROGRAM).encode()
    module = call(
        "clang-19", "-x", language, "-w", *flags, "-S", "-emit-llvm", "-", "-o", "-", data=source
    ).stdout
    passes = "-passes=sroa,early-cse,simplifycfg,loop-simplify"
    return call("opt-19", "-S", passes, data=module).stdout if flags == UNSCHEDULED else module


def complaint(module):
    return call("opt-19", "-passes=verify", "-disable-output", data=module, check=False).stderr.decode()


def printed(module, folder):
    call("clang++-19", "-w", "-x", "ir", "-", "-o", folder / "program", data=module)
    return call(str(folder / "program")).stdout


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
        ("load i32, ptr @g", 0),
        ("freeze i32 %key", 0),
        ("frobnicate i32 %key", 0),
    ],
)
def test_only_what_is_safe_moves(instruction, moves):
    assert len(solve(CHECKSUM.replace("mul i32 %key, 31", instruction))[0].functions[0]["edits"]) == moves


def test_an_unknown_instructions_operands_are_uses():
    assert verify(CHECKSUM.replace("ret i32 %sum", "frobnicate i32 %mix\n  ret i32 %sum")).rules == {
        "use-before-def"
    }


@pytest.mark.parametrize(("language", "flags"), BUILDS)
def test_real_programs_are_solved_and_print_the_same(language, flags, tmp_path):
    module = compiled(language, flags)
    (tmp_path / "before.ll").write_bytes(module)
    for objective in ("work,late", "work,fallthrough"):
        ran, result = solve(module, "--objective", objective)
        assert {function["status"] for function in ran.functions} == {"optimal"} and result != module
        assert complaint(result) == "" and printed(result, tmp_path) == printed(module, tmp_path)
        assert verify(result, "--against", tmp_path / "before.ll").status == 0


def mutants(module, count):
    """One named instruction goes a few lines up or down, perhaps into another block."""
    lines, rng = (
        call("opt-19", "-S", "-passes=instnamer", data=module).stdout.decode().splitlines(),
        random.Random(1),
    )
    simple = [at for at, line in enumerate(lines) if re.match(r"  %\S+ = (?!invoke|landingpad)", line)]
    for _ in range(count):
        at = rng.randrange(len(simple))
        source, target = simple[at], simple[min(max(at + rng.randint(-8, 8), 0), len(simple) - 1)]
        if "}" not in lines[min(source, target) : max(source, target)]:
            mutant = lines.copy()
            mutant.insert(target - (target > source), mutant.pop(source))
            yield "\n".join(mutant).encode()


def test_mutants_get_the_verifiers_verdict():
    verdicts = [
        (complaint(mutant) == "", verify(mutant).status == 0)
        for mutant in mutants(compiled("c++", ["-O2"]), 80)
    ]
    assert set(verdicts) == {(True, True), (False, False)}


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
    ],
)
def test_llvms_own_rules(old, new, rules):
    assert verify(INVOKE.replace(old, new)).rules == rules
    assert bool(complaint(INVOKE.replace(old, new).encode())) == bool(rules)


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
        (b"BC\xc0\xde\x35\x14\x00\x00", "llvm-dis"),
    ],
)
def test_bad_input_is_refused(content, cause):
    ran = verify(content)
    assert ran.status == 2 and cause in ran.errors
