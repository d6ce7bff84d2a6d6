"""What `compare` says of an undecided function, how it counts them, and how it keeps their pairs."""

import json

import pytest

from declsched.comparison.diagnosis import doubts
from declsched.comparison.witness.search import Witnesses
from tests.comparison import test_mir_moves as mir
from tests.comparison.prover_cases import LOOPS, MEMORY, REFUSED, SHADERS, swap
from tests.comparison.test_log import FIRST, SUNK, judge
from tests.kit.command import declsched, sched
from tests.kit.messages import flaw
from tests.kit.outside import ROOT, call, require
from tests.kit.prover_pairs import Edited, is_shader, texts

MOVE, REWRITE = "unjudged-move", "unjudged-rewrite"
LOAD, STORE, END = "%v = load i32, ptr %p", "store i32 1, ptr %q", "ret i32 0"
LOOP = "br label %l; l: %i = phi i32 [0, %entry], [%j, %l]; {}; %j = add i32 %i, 1; %t = icmp ult i32 %j, %n; br i1 %t, label %l, label %e; e: ret i32 %v"
ROTATED = """-br label %h; +%g = icmp ult i32 0, %x; +br i1 %g, label %h, label %e
h: %i = phi i32 [0, %entry], [%j, %b]; -%t = icmp ult i32 %i, %x; -br i1 %t, label %b, label %e; +br label %b
b: call void @use(i32 %i); %j = add i32 %i, 1; -br label %h; +%t = icmp ult i32 %j, %x; +br i1 %t, label %h, label %e; e: ret i32 0"""
CAUSES = {
    "a flag": (swap("%v = add i32 %x, 1", "%v = add nsw i32 %x, 1", "%w = mul i32 %v, %y; ret i32 %w"), REWRITE, "'%v = add nsw i32 %x, 1' has gained 'nsw',"),
    "an attribute of an argument": (swap("call void @take(ptr %p)", "call void @take(ptr nonnull %p)", END), REWRITE, "has gained 'nonnull' on argument 1,"),
    "an attribute of a parameter": (Edited(END, after=("i32 %x", "i32 range(i32 0, 9) %x")), REWRITE, "'f' has gained 'range(i32 0, 9)' on %x,"),
    "an attribute of the function": (Edited(f"call void @use(i32 0); {END}", after=(") personality", ") memory(argmem: read) personality")), REWRITE, "'f' has gained 'memory(argmem: read)',"),
    "a convention": (Edited(END, after=("i1 %c", "i1 zeroext %c")), REWRITE, "'f' has gained 'zeroext' on %c,"),
    "an attribute of a callee": (Edited(f"call void @take(ptr %p); {END}", after=("@take(ptr)", "@take(ptr readonly)")), REWRITE, "has gained 'readonly' on parameter 1,"),
    "an alignment": (swap(LOAD, f"{LOAD}, align 16"), REWRITE, "has gained 'align 16',"),
    "a type tag": (swap(LOAD, f"{LOAD}, !tbaa !5"), REWRITE, "has gained '!tbaa !5',"),
    "a range": (swap(LOAD, f"{LOAD}, !range !8"), REWRITE, "has gained '!range !8',"),
    "a flag that survives a merge": ("%a = add nsw i32 %x, 1; -%v = add i32 %x, 1; -ret i32 %v; +ret i32 %a", MOVE, "has gained 'nsw',"),
    "a load above a store": (f"+{LOAD}; {STORE}; -{LOAD}; ret i32 %v", MOVE, f"'{LOAD}' has moved past '{STORE}', and the two may overlap"),
    "a load below a call": (f"-{LOAD}; call void @take(ptr %q); +{LOAD}; ret i32 %v", MOVE, "'call void @take(ptr %q)'"),
    "a load that is gone": (f"%w = load i32, ptr %p; {STORE}; -{LOAD}; -ret i32 %v; +ret i32 %w", MOVE, f"'{LOAD}' of the earlier file is gone, though it may overlap '{STORE}'"),
    "a store that a call would read": (f"-{STORE}; %v = call i32 @look(ptr %q); store i32 2, ptr %q; ret i32 %v", REWRITE, f"'{STORE}' of the earlier file"),
    "a rotated loop": (ROTATED, REWRITE, "'%g = icmp ult i32 0, %x' uses the first value of '%i = phi"),
    "a store on more paths": ("%v = add i32 %x, 1; store i32 0, ptr %p; br i1 %c, label %a, label %e; a: -store i32 %v, ptr %p; br label %e; e: +store i32 %v, ptr %p; " + END, MOVE, "'store i32 %v, ptr %p' is the last to write there on paths on which 'store i32 0, ptr %p'"),
    "two stores": (f"+{STORE}; store i32 2, ptr %p; -{STORE}; {END}", MOVE, f"'{STORE}' has moved past 'store i32 2, ptr %p', and the two may overlap"),
    "a load out of a loop": (f"+{LOAD};" + LOOP.format(f"-{LOAD}; store i32 %i, ptr @g; {STORE}"), MOVE, f"'{LOAD}' has moved past 'store i32 %i, ptr @g'"),
    "a move beside a rewrite": (f"+{LOAD}; {STORE}; -{LOAD}; -%w = mul i32 %v, 2; +%w = shl i32 %v, 1; call void @use(i32 %v); ret i32 %w", MOVE, "may overlap"),
    "a load above a branch": (f"+{LOAD}; br i1 %c, label %a, label %e; a: -{LOAD}; ret i32 %v; e: {END}", MOVE, "may trap, and is no longer guarded by 'br i1 %c, label %a, label %e' of the earlier file"),
    "a division above a call": ("+%v = udiv i32 %x, %y; call void @use(i32 0); -%v = udiv i32 %x, %y; ret i32 %v", MOVE, "has moved above 'call void @use(i32 0)', which may not return"),
    "two values": (swap("%v = call i32 @pure(i32 %x)", "%v = add i32 %x, %y", "%w = xor i32 %v, %n; ret i32 %w"), REWRITE, "'%v = add i32 %x, %y' could not be related to '%v = call i32 @pure(i32 %x)' of the earlier file"),
    "a call that is gone": (f"-call void @use(i32 0); call void @take(ptr %p); {END}", REWRITE, "'call void @use(i32 0)' of the earlier file has effects, and no counterpart"),
    "an inlined call": (f"-call void @take(ptr %q); +{STORE}; {END}", REWRITE, f"'{STORE}' is new and 'call void @take(ptr %q)' of the earlier file is gone, as when"),
    "a personality": (Edited(END, before=(" personality ptr @personality", "")), REWRITE, "has gained 'personality ptr @personality'"),
    "a store that is gone": (f"-{STORE}; {END}", REWRITE, f"'{STORE}' of the earlier file writes memory"),
    "two calls": (f"+call void @use(i32 0); call void @take(ptr %p); -call void @use(i32 0); {END}", MOVE, "'call void @use(i32 0)' runs in the place of 'call void @take(ptr %p)'"),
    "a decoration": (Edited("%v = OpFAdd %float %z %z; OpStore %colour %v", after=("%void =", "OpDecorate %v RelaxedPrecision\n%void =")), REWRITE, "'%v = OpFAdd %float %z %z' has gained 'RelaxedPrecision',"),
    "a lost decoration": (Edited("%v = OpFAdd %float %z %z; OpStore %colour %v", before=("%void =", "OpDecorate %v NoContraction\n%void =")), REWRITE, "has lost 'NoContraction',"),
    "two values of a shader": (swap("%v = OpFAdd %float %z %z", "%v = OpFMul %float %z %z", "OpStore %colour %v"), REWRITE, "'%v = OpFMul %float %z %z' could not be related to '%v = OpFAdd %float %z %z'"),
}  # fmt: skip


@pytest.fixture
def undecided(tmp_path, monkeypatch):
    """Gives the warnings on two texts. No witness is looked for, so a wrong pair is undecided too."""
    monkeypatch.setattr(Witnesses, "__iter__", lambda self: iter(()))

    def warnings(before, after, suffix):
        paths = tmp_path / f"before{suffix}", tmp_path / f"after{suffix}"
        for path, text in zip(paths, (before, after), strict=True):
            path.write_text(text)
        functions = declsched("compare", *paths, "--json", "--jobs", 1).functions
        found = [function["warnings"][0] for function in functions if function["verdict"] == "undecided"]
        for warning in found:
            assert flaw(warning, before, after) is None, warning
        return found

    return warnings


def suffix_of(pair):
    return ".spvasm" if is_shader(pair.body if isinstance(pair, Edited) else pair) else ".ll"


@pytest.mark.parametrize("name", CAUSES)
def test_the_message_names_the_cause_and_the_rule_tells_a_move(name, undecided):
    pair, rule, words = CAUSES[name]
    (warning,) = undecided(*texts(pair), suffix_of(pair))
    assert words in warning["message"] and warning["rule"] == rule, warning


def test_whatever_the_prover_refuses_is_named_as_the_files_spell_it(undecided):
    pairs = [*REFUSED.values(), *[*MEMORY.values(), *LOOPS.values(), *SHADERS.values()][::6]]
    slow = REFUSED["nested more than"], REFUSED["ran past its budget"]
    found = [undecided(*texts(pair), suffix_of(pair)) for pair in pairs if pair not in slow]
    assert sum(map(len, found)) > len(pairs) // 2


def test_the_messages_on_real_passes_name_what_is_in_the_files(undecided):
    source = (ROOT / "examples/brighten.c").read_bytes()
    options = "-O2", "-Xclang", "-disable-llvm-passes", "-S", "-emit-llvm", "-x", "c", "-", "-o", "-"
    before, count = call("clang-22", *options, data=source).stdout, 0
    for name in ("sroa", "instcombine", "loop-rotate", "indvars", "function-attrs", "loop-vectorize"):
        after = call("opt-22", "-S", f"-passes={name}", data=before).stdout
        count += len(undecided(before.decode(), after.decode(), ".ll"))
        before = after
    assert count > 1


def test_an_attribute_in_a_group_has_the_line_of_that_group(undecided):
    before = "declare void @g()\ndefine void @f() {\n  call void @g()\n  ret void\n}\n"
    after = before.replace("@f()", "@f() #0") + "attributes #0 = { nounwind }\n"
    (warning,) = undecided(before, after, ".ll")
    assert [(note["line"], "path" in note) for note in warning["notes"]] == [(2, True), (6, False)]


def test_a_new_import_has_the_line_of_its_declaration(undecided):
    before = "define void @f() {\n  ret void\n}\n"
    after = before.replace("  ret", "  call void @g()\n  ret") + "declare void @g()\n"
    (warning,) = undecided(before, after, ".ll")
    assert "needs @g" in warning["message"] and [note["line"] for note in warning["notes"]] == [5]


def test_a_problem_file_names_its_flag_and_its_values(undecided):
    before = sched(
        "block b\nx = param() pinned\ny = param() pinned\nv = add(x, y) pinned\nr = return(v) pinned effects=writes"
    )
    (flag,) = undecided(before, before.replace("add(x, y)", "add(x, y) flags=nsw"), ".sched")
    (value,) = undecided(before, before.replace("add(x, y)", "sub(x, y)"), ".sched")
    assert "has gained 'nsw'" in flag["message"] and flag["rule"] == REWRITE
    assert "'v = sub(x, y) pinned' could not be related to 'v = add(x, y) pinned'" in value["message"]


def test_machine_ir_names_its_values_and_its_accesses(undecided):
    def file(*lines):
        return mir.file("; ".join([mir.GIVEN, *lines, mir.USE])).decode()

    (value,) = undecided(file("$x4 = ADDXrr $x1, $x1"), file("$x4 = UBFMXri $x1, 63, 62"), ".mir")
    assert value["rule"] == REWRITE and "'$x4 = UBFMXri $x1, 63, 62' could not be related" in value["message"]
    store = "STRXui $x3, $x1, 0 :: (store (s64) into %ir.q)"
    (move,) = undecided(file(store, mir.LOAD), file(mir.LOAD, store), ".mir")
    assert move["rule"] == MOVE and "STRXui" in move["message"] and "LDRXui" in move["message"]


def test_a_changed_frame_of_machine_ir_is_named_with_its_line(undecided):
    body = f"{mir.GIVEN}; {mir.RETURN}"
    before, after = (
        mir.file(body, keys=f"frameInfo:\n  hasCalls: false\n  stackSize: {size}\n").decode()
        for size in (0, 16)
    )
    (warning,) = undecided(before, after, ".mir")
    assert warning["rule"] == REWRITE and "stackSize: 16" in after.splitlines()[warning["line"] - 1]


def test_a_proof_is_never_worded(undecided, monkeypatch):
    monkeypatch.setattr(doubts, "doubt", lambda *_: pytest.fail("it was asked for a message"))
    assert undecided(FIRST, SUNK, ".ll") == []


def test_both_rules_are_explained():
    assert "may be wrong" in declsched("rules", MOVE).text
    assert "more than move code" in declsched("rules", REWRITE).text


# ---- Logs ----

MODULE = """; ModuleID = 'own.ll'
declare float @llvm.fabs.f32(float)
declare double @cbrt(double)
define float @f(float %x, ptr %p, ptr %q) {{
  {}
  ret float %v
}}
"""
PLAIN = ["%v = call float @llvm.fabs.f32(float %x)"]
TWICE = ["%w = call float @llvm.fabs.f32(float %x)", "%v = call float @llvm.fabs.f32(float %w)"]
# The store leaves what was there, which the prover cannot tell and no run can refute.
READ, WRITE = "%v = load float, ptr %p", "%o = load i8, ptr %q\n  %n = add i8 %o, 0\n  store i8 %n, ptr %q"


def log_of(*runs):
    """Each run is the name of a pass, and the body before and after it."""
    log = ""
    for name, before, after in runs:
        log += "*** IR Dump At Start ***\n" + MODULE.format("\n  ".join(before))
        log += f"*** IR Dump After {name} on f ***\n" + MODULE.format("\n  ".join(after))
        log += "*** IR Pass VerifierPass on [module] ignored ***\n"
    return log


REWRITTEN, MOVED = ("InstCombinePass", TWICE, PLAIN), ("SinkingPass", [READ, WRITE], [WRITE, READ])


def test_the_table_counts_moves_and_rewrites_apart():
    log = log_of(REWRITTEN, MOVED, REWRITTEN)
    rows = {line.split()[0]: line.split()[1:] for line in judge(log).text.splitlines()}
    assert rows["pass"][-2:] == [MOVE, REWRITE]
    assert (rows["InstCombinePass"], rows["SinkingPass"]) == (list("202002"), list("101010"))
    first, second = json.loads(judge(log, "--json").output)["passes"]
    assert (first["pass"], first["undecided"], first["undecided_by_rule"]) == (
        "InstCombinePass",
        2,
        {MOVE: 0, REWRITE: 2},
    )
    assert second["undecided_by_rule"] == {MOVE: 1, REWRITE: 0}
    (run,) = json.loads(judge(log, "--sarif").output)["runs"]
    assert {rule["id"] for rule in run["tool"]["driver"]["rules"] if "fullDescription" in rule} == {
        MOVE,
        REWRITE,
    }


def test_undecided_pairs_are_kept_on_request_and_up_to_a_limit(tmp_path):
    def kept(*options):
        ran = judge(log_of(REWRITTEN, REWRITTEN, REWRITTEN, MOVED), "--keep", tmp_path, *options)
        assert ran.status == 3
        return sorted(path.name.removesuffix(".after.ll") for path in tmp_path.glob("*.after.ll"))

    assert kept("--keep-undecided", 2) == [
        f"InstCombinePass.{REWRITE}",
        f"InstCombinePass.{REWRITE}.2",
        f"SinkingPass.{MOVE}",
    ]
    after, before = sorted(tmp_path.glob("SinkingPass.*"))
    assert declsched("compare", before, after, "--json").functions[0]["warnings"][0]["rule"] == MOVE
    after.write_text("; my notes\n")
    assert kept("--keep-undecided", 1) == [
        f"InstCombinePass.{REWRITE}",
        f"SinkingPass.{MOVE}",
        f"SinkingPass.{MOVE}.2",
    ]
    assert kept() == [f"SinkingPass.{MOVE}"] and after.read_text() == "; my notes\n"
    assert "goes with --keep" in judge("", "--keep-undecided", 1).errors


def test_undecided_pairs_of_llc_are_kept(tmp_path):
    source = tmp_path / "f.ll"
    source.write_text(
        "define i32 @f(i32 %a, i32 %b, i32 %c) {\n  %m = mul i32 %a, %b\n  %v = sub i32 %c, %m\n  ret i32 %v\n}\n"
    )
    require("llc-22")
    options = "--pass", "machine-combiner", "--keep", tmp_path, "--keep-undecided", 1, "--jobs", 1
    ran = declsched("compare", "--llc", "llc-22 -mtriple=aarch64", source, *options)
    after, before = sorted(tmp_path.glob(f"machine-combiner.{REWRITE}.*"))
    assert ran.status == 3 and str(after) in ran.text and "MSUB" in declsched("compare", before, after).text


def test_a_branch_that_the_prover_adds_to_an_irreducible_loop_is_not_named(undecided):
    """The prover gives such a loop one header, which branches to the two entries."""
    body = (
        "%t = icmp eq i32 %n, 0; -br i1 %c, label %h, label %b; +br label %h;"
        " h: -%w = phi i32 [%x, %entry], [undef, %l], [undef, %b]; br i1 %t, label %a, label %e;"
        " a: br i1 %c, label %l, label %b; l: %v = udiv i32 %x, %y; br label %h; b: br label %h;"
        " e: -ret i32 %w; +ret i32 0"
    )
    (warning,) = undecided(*texts(body), ".ll")
    assert "'%v = udiv i32 %x, %y' may trap, and runs on more paths" in warning["message"]
