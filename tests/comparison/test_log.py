"""`compare --log`: logs as compilers write them, and as they are damaged on the way."""

import gzip
import json
import random

import pytest

from tests.kit.command import declsched
from tests.kit.logs import damaged, llvm_log, spirv_log
from tests.kit.outside import call, compile_glsl

MODULE = """; ModuleID = 'own.ll'
source_filename = "own.ll"

@count = global i32 0

define i32 @other(i32 %x) #0 {{
  ret i32 %x
}}

define i32 @f(i1 %c, i32 %a, i32 %b) #0 {{
entry:
{}
  br i1 %c, label %then, label %else

then:
{}
  ret i32 %q

else:
  ret i32 0
}}

attributes #0 = {{ nounwind }}
"""
SUM, DIVISION = "  %s = add i32 %a, 1", "  %q = udiv i32 %s, %b"
FIRST = MODULE.format(SUM, DIVISION)
SUNK = MODULE.format("", f"{SUM}\n{DIVISION}")
HOISTED = MODULE.format(f"{SUM}\n{DIVISION}", "")
LOG = (
    f"*** IR Dump At Start ***\n{FIRST}"
    "*** IR Dump After SROAPass on f omitted because no change ***\n"
    f"*** IR Dump After SinkingPass on f ***\n{SUNK}"
    f"*** IR Dump After GVNHoistPass on f ***\n{HOISTED}"
    "*** IR Pass PassManager<Function> on f ignored ***\n"
    "*** IR Pass ModuleToFunctionPassAdaptor on [module] ignored ***\n"
    "*** IR Pass VerifierPass on [module] ignored ***\n"
)
BOTH = [("SinkingPass", "proved"), ("GVNHoistPass", "wrong")]


def judge(log, *options):
    return declsched("compare", "--log", "-", *options, stdin=log)


def changes(ran):
    return [
        (file["pass"], function["verdict"])
        for file in json.loads(ran.output)["files"]
        for function in file["functions"]
        if function.get("verdict", "unchanged") != "unchanged"
    ]


def test_the_first_wrong_pass_is_named_and_its_pair_kept(tmp_path):
    ran = judge(LOG, "--keep", tmp_path / "kept")
    rows = {line.split()[0]: line.split()[1:] for line in ran.text.splitlines()}
    assert ran.status == 1 and not ran.errors and "the first wrong pass is GVNHoistPass, on f" in ran.text
    assert (rows["SinkingPass"], rows["GVNHoistPass"]) == (["1", "1", "0", "0"], ["1", "0", "0", "1"])
    after, before = sorted((tmp_path / "kept").iterdir())
    assert "ret i32 %x" in before.read_text()
    assert declsched("compare", before, after, "--json").rules == {"speculated"}


def test_lines_are_those_of_the_log():
    (violation,) = [each for function in judge(LOG, "--json").functions for each in function["violations"]]
    lines = LOG.splitlines()
    assert lines[violation["line"] - 1] == DIVISION and violation["line"] > LOG.count(
        "\n", 0, LOG.index("GVNHoist")
    )
    earlier = [note["line"] for note in violation["notes"] if "path" in note]
    assert earlier and all(line < LOG.count("\n", 0, LOG.index("GVNHoist")) for line in earlier)


@pytest.mark.parametrize(
    ("options", "status", "expected"),
    [
        ((), 1, BOTH),
        (("--pass", "SinkingPass"), 0, BOTH[:1]),
        (("--pass", "gvn-hoist"), 1, BOTH[1:]),
        (("--pass", "SROAPass"), 0, []),
        (("--function", "other"), 0, []),
        (("--ignore", "speculated"), 3, [BOTH[0], ("GVNHoistPass", "undecided")]),
    ],
)
def test_choosing_what_to_judge(options, status, expected):
    ran = judge(LOG, "--json", *options)
    assert (ran.status, changes(ran)) == (status, expected)


@pytest.mark.parametrize(
    "log",
    [
        LOG.replace("\n", "\r\n"),
        LOG.encode("utf-16"),
        LOG.encode("utf-8-sig"),
        LOG.rstrip(),
        f'own.c:1:1: warning: "unused\n{LOG}{HOISTED}',
        LOG.replace(
            "*** IR Dump After GVN", "remark: own.c:3:1: sunk\n    3 | int x;\n*** IR Dump After GVN"
        ),
        LOG.replace("\n  ", "\n").replace(" #0", "").replace("attributes = { nounwind }", ""),
        LOG.replace("on f ***", "on f *** (3 ms)"),
        gzip.compress(LOG.encode()),
        "".join(
            f"2026-03-01T09:{n // 60:02}:{n % 60:02}.{n**3}Z {line}\n"
            for n, line in enumerate(LOG.splitlines())
        ),
        "".join(f"7: {line}".rstrip() + "\n" for line in LOG.splitlines()),
        "".join(f"\x1b[1;31m{line}\x1b[0m\x1b[K\n" for line in LOG.splitlines()),
        LOG.replace("*** IR Dump After GVN", "[2/9] Building b.o*** IR Dump After GVN"),
        LOG.replace("Start ***\n", "Start ***\nAt line:1 char:1\n+ opt own.ll\n"),
        LOG.encode().replace(b"own.ll", b"gr\xf6\xdfe.ll"),
    ],
    ids="crlf utf-16 bom no-newline noise-around noise-within unindented words-after-banner gzip timestamps ctest colour progress powershell latin-1".split(),
)
def test_ordinary_variants_read_like_the_clean_log(log):
    ran = judge(log, "--json")
    assert (changes(ran), ran.errors) == (BOTH, "")


def test_a_log_that_is_cut_anywhere_is_judged_as_far_as_it_goes():
    start, whole = LOG.index("*** IR Dump After GVN"), LOG.index("*** IR Pass")
    for end in [*range(start, whole - 1, 29), *(at + 1 for at in range(start, whole - 1) if LOG[at] == "\n")]:
        ran = judge(LOG[:end], "--json")
        assert (ran.status, changes(ran)) == (3, BOTH[:1])
        assert "cut off" in ran.errors and "log-cut-off" in ran.text
    excused = judge(LOG[:start], "--allow-unjudged")
    assert excused.status == 0 and "cut off" in excused.errors


def test_a_change_that_the_log_leaves_out_is_not_blamed_on_one_pass_alone():
    log = LOG.replace(
        "*** IR Dump After GVN", "*** IR Pass LoopDeletionPass invalidated ***\n*** IR Dump After GVN"
    )
    assert "the log leaves out what LoopDeletionPass did" in judge(log).text


def test_a_function_whose_words_are_the_same_may_still_have_changed():
    log = f"*** IR Dump At Start ***\n{FIRST}*** IR Dump After A on f ***\n{FIRST.replace('nounwind', 'noreturn')}"
    assert {each.get("verdict") for each in judge(log, "--json").functions}.isdisjoint(
        {"unchanged", "proved"}
    )


@pytest.mark.parametrize(
    ("log", "options", "cause"),
    [
        ("", (), "not a pass log"),
        (FIRST, (), "not a pass log"),
        ("*** IR Dump After A on f ***\ndefine void @f() {\n  ret void\n}\n", (), "-print-module-scope"),
        (
            LOG.replace(SUNK, SUNK.replace("ret i32 0", "?")),
            (),
            f"<stdin>:{LOG.count(chr(10), 0, LOG.index(SUNK) + SUNK.index('ret i32 0')) + 1}",
        ),
        (LOG, ("--pass", "licm"), "has no pass 'licm'; it has SROAPass, SinkingPass, GVNHoistPass"),
        (LOG, ("--function", "g"), "function 'g'"),
    ],
)
def test_what_is_no_log_is_status_2(log, options, cause):
    ran = judge(log, *options)
    assert ran.status == 2 and cause in ran.errors


def test_clangs_own_log():
    ran = judge(llvm_log("clang-22"), "--json")
    assert ran.status in (0, 3) and ("LICMPass", "proved") in changes(ran) and not ran.errors


def test_spirv_opts_own_log_with_the_source_in_it(tmp_path):
    source = """#version 450
layout(binding = 0) buffer Cells { int cell[]; };
/*

; IR after last pass
*/
void main() { int old = cell[2]; cell[2] = 1; if (cell[0] < 0) cell[3] = old + cell[0]; }"""
    log = spirv_log(
        compile_glsl(source, tmp_path, "-g", "--target-env", "vulkan1.0"),
        "--local-redundancy-elimination",
        "--code-sink",
    )
    ran = judge(log, "--keep", tmp_path)
    assert ran.status == 1 and "the first wrong pass is code-sink" in ran.text and not ran.errors
    assert call("spirv-as", tmp_path / "code-sink.after.spvasm", "-o", "-").stdout
    assert "cut off" in judge(log[: log.rindex(b"OpFunctionEnd")]).errors


@pytest.mark.parametrize("seed", range(25))
def test_a_damaged_log_is_judged_or_refused(seed):
    assert judge(damaged(LOG.encode(), random.Random(seed)), "--json").status in (0, 1, 2, 3)
