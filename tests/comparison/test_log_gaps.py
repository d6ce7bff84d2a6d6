"""`compare --log` gives 0 only for a log of which all was judged."""

import gzip
import io
import os
import random

import pytest

from declsched import InputError
from declsched.formats.logs import PassLog
from declsched.formats.logs.records import DumpedRun, Gap
from tests.comparison.test_log import LOG, changes, judge
from tests.kit.logs import SOURCE, llvm_log, spirv_log
from tests.kit.outside import ROOT, assemble, call

TWO_FUNCTIONS = b"""
define i32 @f(i32 %a) {
  %u = add i32 %a, 7
  ret i32 %a
}
define i32 @g(i32 %a, i1 %c) {
  %x = mul i32 %a, 5
  br i1 %c, label %yes, label %no
yes:
  ret i32 %x
no:
  ret i32 0
}
"""
DEAD_LOOP = b"""
define void @f(i32 %n) mustprogress {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %j, %loop ]
  %j = add i32 %i, 1
  %c = icmp slt i32 %j, %n
  br i1 %c, label %loop, label %exit
exit:
  ret void
}
"""
WHOLE = ("-print-changed", "-print-module-scope")


def opt_log(*flags, passes="function(dce),globaldce,function(sink)", module=TWO_FUNCTIONS, release=22):
    return call(f"opt-{release}", "-disable-output", f"-passes={passes}", *flags, data=module).stderr


def spoilt(log):
    """The last pass that changes anything is made wrong."""
    head, _, tail = log.rpartition(b"mul i32 %a, 5")
    return head + b"mul i32 %a, 6" + tail


def queue_log():
    """code-sink is wrong on this shader."""
    return spirv_log(assemble((ROOT / "examples/queue.spvasm").read_bytes()), "--strip-debug", "--code-sink")


def events_of(log):
    return list(PassLog(io.BytesIO(log)).events())


def gaps_of(log):
    return [event.message for event in events_of(log) if isinstance(event, Gap)]


WRONG_LOGS = {
    "opt-22": lambda: spoilt(opt_log(*WHOLE)),
    "opt-14": lambda: spoilt(opt_log(*WHOLE, release=14)),
    "quiet": lambda: spoilt(opt_log("-print-changed=quiet", "-print-module-scope")),
    "before-and-after": lambda: spoilt(
        opt_log("-print-before=sink", "-print-after=sink", "-print-module-scope")
    ),
    "gzip": lambda: gzip.compress(spoilt(opt_log(*WHOLE))),
    "spirv-opt": queue_log,
}


@pytest.mark.parametrize("kind", WRONG_LOGS)
def test_a_wrong_log_that_is_cut_at_any_byte_never_gives_0(kind):
    log = WRONG_LOGS[kind]()
    assert judge(log).status == 1
    # Reading is quick, and a gap or a refusal never gives 0. The cuts that show neither are judged in full.
    ends = set(random.Random(kind).sample(range(len(log)), 4))
    for end in range(len(log)):
        try:
            if not gaps_of(log[:end]):
                ends.add(end)
        except InputError:
            pass
    assert len(ends) < 12
    assert [end for end in ends if judge(log[:end], "--allow-undecided").status == 0] == []


@pytest.mark.parametrize(
    "make",
    [
        lambda: llvm_log("clang-14", level="-O2"),
        lambda: llvm_log("clang-19", level="-O2"),
        lambda: llvm_log("clang-22", f"{SOURCE} void idle(void) {{ for (int i = 0; i < 9; i++); }}", "-O2"),
        lambda: llvm_log("clang-22", "int only_data;"),
        lambda: opt_log(*WHOLE, passes="default<O2>"),
        lambda: opt_log(*WHOLE, release=14) + opt_log(*WHOLE, module=DEAD_LOOP),
        lambda: queue_log() * 2,
        lambda: queue_log().rstrip(),
    ],
    ids="clang-14 clang-19 clang-22 data opt two-runs spirv-opt command-substitution".split(),
)
def test_a_whole_log_has_no_gap(make):
    events = events_of(make())
    assert events and not [event for event in events if isinstance(event, Gap)]


def test_a_whole_log_of_rustc_has_no_gap(tmp_path):
    source = b"#[inline(never)] pub fn third(a: u32) -> u32 { a / 3 + 1 }"
    flags = "-O", "--crate-type=lib", "-Ccodegen-units=1", f"-Cllvm-args={' '.join(WHOLE)}"
    assert gaps_of(call("rustc", *flags, "--out-dir", tmp_path, "-", data=source).stderr) == []


@pytest.mark.parametrize(
    ("flags", "options", "status", "cause"),
    [
        (WHOLE, (), 0, ""),
        (WHOLE, ("--pass", "globaldce"), 0, ""),
        (("-print-changed",), ("--pass", "globaldce"), 2, "add -print-module-scope"),
        (("-print-changed=diff", "-print-module-scope"), (), 2, "is a diff"),
        (("-print-before-all", "-print-module-scope"), (), 2, "use -print-changed"),
        (("-print-after-all", "-print-module-scope"), (), 3, "no dump from before DCEPass"),
        (("-print-after-all", "-print-module-scope"), ("--allow-unjudged",), 0, "missing at either end"),
        ((*WHOLE, "-filter-print-funcs=typo"), ("--allow-unjudged",), 2, "nothing in it can be judged"),
        ((*WHOLE, "-filter-print-funcs=f"), (), 3, "a filter"),
        ((*WHOLE, "-filter-print-funcs=f"), ("--function", "f"), 0, ""),
        ((*WHOLE, "-filter-passes=dce"), ("--pass", "dce"), 0, ""),
        ((*WHOLE, "-disable-verify"), (), 3, "cut off"),
    ],
)
def test_each_way_to_print_a_log(flags, options, status, cause):
    ran = judge(opt_log(*flags), *options)
    assert ran.status == status and cause in ran.errors and bool(cause) == bool(ran.errors)


def test_a_deleted_loop_is_judged_by_the_next_dump_or_is_a_gap():
    alone = opt_log(*WHOLE, passes="loop-deletion", module=DEAD_LOOP)
    assert [judge(alone).status, judge(alone, "--pass", "loop-deletion").status] == [3, 2]
    followed = opt_log(*WHOLE, passes="loop(loop-deletion),simplifycfg", module=DEAD_LOOP)
    ran = judge(followed, "--pass", "loop-deletion", "--allow-undecided", "--json")
    assert (ran.status, [name for name, _ in changes(ran)]) == (0, ["SimplifyCFGPass"])


def test_a_filter_on_functions_hides_what_a_loop_pass_did():
    log = opt_log(*WHOLE, "-filter-print-funcs=typo", passes="indvars", module=DEAD_LOOP)
    assert b"no change" in log and judge(log, "--pass", "IndVarSimplify").status == 2


def test_a_dump_without_its_banner_is_a_gap():
    for lost in ("", "*** IR Dump After GVNH\n"):
        ran = judge(LOG.replace("*** IR Dump After GVNHoistPass on f ***\n", lost))
        assert ran.status == 3 and "banner" in ran.errors
    assert "no banner" in gaps_of(queue_log().partition(b"\n")[2])[0]


def test_two_source_files_are_never_related(tmp_path):
    paths = [tmp_path / "one.c", tmp_path / "two.c"]
    for number, path in enumerate(paths, 1):
        path.write_text(f"int step(int x) {{ return x + {number}; }}")
    flags = "-O1", "-c", "-emit-llvm", "-mllvm", "-print-changed=quiet", "-mllvm", "-print-module-scope"
    log = b"".join(call("clang-22", *flags, path, "-o", os.devnull).stderr for path in paths)
    steps = [event for event in events_of(log) if isinstance(event, DumpedRun)]
    assert steps and all(("one.c" in step.before.text) == ("one.c" in step.after.text) for step in steps)


@pytest.mark.parametrize("last_words", [b"", b"error: line 0: the pass gave up\n"])
def test_a_run_of_spirv_opt_that_broke_off_is_not_related_to_the_next(last_words):
    broken = queue_log().partition(b"; IR before pass code-sink")[0] + last_words
    following = spirv_log(assemble((ROOT / "examples/blur.spvasm").read_bytes()), "--strip-debug")
    assert [type(event) for event in events_of(broken + following)] == [Gap, DumpedRun]


def test_two_compilers_in_one_pipe_are_named_as_the_cause():
    middle, other = LOG.index("*** IR Dump After Sinking"), LOG.replace("own.ll", "other.ll")
    ran = judge(LOG[:middle] + other[: other.index("*** IR Dump After Sinking")] + LOG[middle:])
    assert ran.status == 2 and "two modules are mixed" in ran.errors


def test_a_prefix_is_taken_off_a_log_of_spirv_opt():
    lines = queue_log().splitlines(keepends=True)
    stamped = b"".join(b"[%8.3f] %s" % (number / 7, line) for number, line in enumerate(lines))
    assert events_of(stamped) == events_of(b"".join(lines)) == events_of(b"spirv-opt : " + b"".join(lines))


def test_a_log_of_llc_says_what_it_holds():
    ran = judge(call("llc-22", *WHOLE, "-o", os.devnull, data=TWO_FUNCTIONS).stderr)
    assert ran.status == 2 and "machine code" in ran.errors and "compare --llc" in ran.errors


def test_a_dump_without_end_is_refused(monkeypatch):
    monkeypatch.setattr("declsched.formats.logs.sections.MAX_FILE_BYTES", 2**20)
    ran = judge(b"*** IR Dump At Start ***\n" + b"x\n" * 2**20)
    assert ran.status == 2 and "beyond the limit of 1 MiB" in ran.errors
