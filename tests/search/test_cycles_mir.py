"""The objective cycles on Machine IR, against llc's verifier, llvm-mca, qemu-user and `compare`."""

import json
import re

import pytest

import declsched
from declsched.api import machine_code
from declsched.formats.mir import dependences, renaming
from tests.kit import cores
from tests.kit.command import declsched as command
from tests.kit.outside import ROOT, require

SOURCE, EXAMPLE = ROOT / "examples" / "complex.c", ROOT / "examples" / "complex.mir"
A55 = ROOT / "examples" / "cortex-a55.machine.json"
SLOW_LOADS = {
    "declsched": 1,
    "machine": "m",
    "width": 1,
    "ops": {"LDRXui": {"latency": 5}, "*": {"latency": 1}},
}
OVER = """
typedef unsigned char u8;
void kernel(u8 *restrict out, const u8 *restrict top, const u8 *restrict back, long count) {
#pragma clang loop unroll(disable) vectorize(disable)
  do {
    unsigned rest = 255 - top[3];
    for (int i = 0; i < 4; i++) {
      unsigned scaled = back[i] * rest + 128;
      out[i] = top[i] + ((scaled + (scaled >> 8)) >> 8);
    }
    out += 4, top += 4, back += 4;
  } while (--count);
}
"""
TWO_SUMS = """
    $x8 = LDRXui $x0, 0 :: (load (s64))
    $x2 = ADDXrs killed $x2, killed $x8, 0
    $x8 = LDRXui killed $x0, 1 :: (load (s64))
    $x3 = ADDXrs killed $x3, killed $x8, 0
"""


def function(body, returned="implicit $x2, implicit $x3"):
    return f"""--- |
  target triple = "aarch64-unknown-linux-gnu"
  define void @f() {{
    ret void
  }}
  declare void @g()
...
---
name: f
tracksRegLiveness: true
frameInfo:
  isCalleeSavedInfoValid: true
body: |
  bb.0:
    liveins: $x0, $x1, $x2, $x3
{body.rstrip()}
    RET undef $lr, {returned}
...
""".encode()


@pytest.fixture
def solve(tmp_path):
    machine = tmp_path / "machine.json"
    machine.write_text(json.dumps(SLOW_LOADS))

    def solved(data, **options):
        program = declsched.load(data, format="mir", target=22)
        result = declsched.solve(program, objectives=["cycles"], machine=machine, **options)
        _, _, body = result.to_bytes().decode().partition("liveins: $x0, $x1, $x2, $x3\n")
        return result.functions[0], [line.strip() for line in body.splitlines() if line.startswith("    ")]

    return solved


def test_renaming_lets_the_loads_overlap(solve):
    kept, _ = solve(function(TWO_SUMS))
    freed, lines = solve(function(TWO_SUMS), rename=True)
    assert (kept.status, kept.cycles["%bb.0"].after, kept.edits) == ("optimal", 13, [])
    assert (freed.status, freed.cycles["%bb.0"].after) == ("optimal", 8)
    assert ["LDRXui" in line for line in lines] == [True, True, False, False, False]


def test_renaming_takes_no_register_that_is_live_or_unsaved(solve):
    scratch = [f"$x{number}" for number in range(4, 18) if number != 8]
    data = function(
        TWO_SUMS, ", ".join(f"implicit {name}" for name in ("$x0", "$x1", "$x2", "$x3", *scratch))
    )
    data = data.replace(b"killed $x0", b"$x0").replace(
        b"$x3\n\n", f"$x3\n    liveins: {', '.join(scratch)}\n".encode()
    )
    report, _ = solve(data, rename=True)
    assert (report.status, report.cycles["%bb.0"].after, report.advice) == ("optimal", 13, None)


def test_an_order_that_cannot_be_coloured_leaves_no_proof(solve, monkeypatch):
    monkeypatch.setattr(renaming.Colouring, "choices", lambda self, order: None)
    report, _ = solve(function(TWO_SUMS), rename=True, time_limit=0.5)
    timing = report.cycles["%bb.0"]
    assert (report.status, timing.after) == ("feasible", 13) and timing.bound <= 8


def test_a_stale_kill_goes_and_the_others_stay(solve):
    _, lines = solve(
        function("""
    $x2 = ADDXrs killed $x2, $x0, 0
    $x3 = LDRXui killed $x0, 0 :: (load (s64))""")
    )
    assert lines[:2] == ["$x3 = LDRXui $x0, 0 :: (load (s64))", "$x2 = ADDXrs killed $x2, $x0, 0"]


@pytest.mark.parametrize(
    ("between", "is_passed"),
    [
        ("$x2 = ADDXri $x2, 1, 0", True),
        ("STRXui $x2, $x1, 0 :: (store (s64))", False),
        ("STRXui $x2, $x0, 1 :: (store (s64))", True),
        ("STURXi $x2, $x0, 7 :: (store (s64))", False),
        ("$w2 = LDRWui $x1, 0, implicit-def $x2 :: (volatile load (s32))", False),
        ("$w2 = LDRWui $x1, 0, implicit-def $x2 :: (load (s32))", True),
        ("$w0 = MOVZWi 0, 0, implicit-def $x0", False),
        ("$w2 = ADDWri $w3, 1, 0, implicit-def $x2", False),
        ("$x2 = ADDXri $x2, 1, 0\n    CFI_INSTRUCTION def_cfa_offset 0", False),
    ],
)
def test_what_a_load_may_pass(solve, between, is_passed):
    report, lines = solve(function(f"    {between}\n    $x3 = LDRXui $x0, 0 :: (load (s64))"))
    assert (report.status, report.advice, "LDRXui" in lines[0]) == ("optimal", None, is_passed)


def test_dead_flags_need_no_order(solve):
    _, lines = solve(
        function("""
    $x8 = LDRXui $x0, 0 :: (load (s64))
    $x2 = ADDSXri $x8, 1, 0, implicit-def dead $nzcv
    $x3 = ADDSXri $x3, 1, 0, implicit-def dead $nzcv""")
    )
    assert lines[1].startswith("$x3 =")


def test_a_missing_edge_is_caught_before_anything_is_written(solve, monkeypatch):
    monkeypatch.setattr(dependences, "_memory_edges", lambda block: iter(()))
    report, lines = solve(
        function("""
    STRXui $x2, $x1, 0 :: (store (s64))
    $x3 = LDRXui $x0, 0 :: (load (s64))""")
    )
    assert report.status == "feasible" and "compare did not prove" in report.advice
    assert lines[0].startswith("STRXui")


def test_a_block_that_is_not_proved_does_not_cost_the_others_their_order(solve, monkeypatch):
    monkeypatch.setattr(dependences, "_memory_edges", lambda block: iter(()))
    report, lines = solve(
        function("""
    $x3 = ADDXri $x3, 1, 0
    $x2 = LDRXui $x0, 0 :: (load (s64))
  bb.1:
    liveins: $x0, $x1, $x2, $x3
    STRXui $x2, $x1, 0 :: (store (s64))
    $x3 = LDRXui $x0, 0 :: (load (s64))""")
    )
    assert "compare did not prove the new order of %bb.1," in report.advice
    assert [name for line in lines for name in re.findall(r"\w+Xui", line)] == ["LDRXui", "STRXui", "LDRXui"]
    assert "LDRXui" in lines[0]


def test_many_stores_are_reordered_with_a_proof(solve):
    stores = "".join(f"\n    STRXui $x3, $x1, {at} :: (store (s64))" for at in range(1, 60))
    body = "    $x2 = LDRXui $x0, 0 :: (invariant dereferenceable load (s64))"
    report, lines = solve(function(f"{body}\n    STRXui $x2, $x1, 0 :: (store (s64)){stores}"))
    assert (report.status, report.cycles["%bb.0"].after, report.advice) == ("optimal", 62, None)
    assert "$x2" not in lines[1]


def test_debug_values_follow_their_values(solve):
    body = re.sub(r"(?m)^(.*LDRXui.*)$", r"\1\n    DBG_VALUE $x8, $noreg", TWO_SUMS)
    _, lines = solve(function(body), rename=True)
    first, second = (line.split()[0] for line in lines if "LDRXui" in line)
    assert first != second and lines[1:4:2] == [f"DBG_VALUE {first}, $noreg", f"DBG_VALUE {second}, $noreg"]


def test_a_debug_value_whose_register_is_overwritten_becomes_unknown(solve):
    _, lines = solve(
        function("""
    $x2 = ADDXri $x2, 1, 0
    DBG_VALUE $x3, $noreg
    $x3 = LDRXui $x0, 0 :: (load (s64))""")
    )
    assert lines[2] == "DBG_VALUE $noreg, $noreg"


def test_a_debug_value_in_a_later_block_does_not_outlive_its_register(solve):
    later = "  bb.1:\n    liveins: $x2, $x3\n" + "".join(
        f"    DBG_VALUE $x{at}, $noreg\n" for at in range(18)
    )
    _, lines = solve(function(TWO_SUMS + later), rename=True)
    first, second = (line.split()[0] for line in lines if "LDRXui" in line)
    given = [f"$x{at}" for at in range(18)]
    left = [line.split()[1].rstrip(",") for line in lines if line.startswith("DBG_VALUE")]
    # Before, $x8 ended with the second value, and no other register was written.
    is_second_in_place = "$x8" in next(line for line in lines if "LDRXui" in line and ", 1 ::" in line)
    spoilt = {first, second} - ({"$x8"} if is_second_in_place else set())
    assert spoilt and left == ["$noreg" if name in spoilt else name for name in given]


def test_the_stored_machine_is_llvms_and_gives_the_same_without_it(tmp_path, monkeypatch):
    require("llc-22"), require("llvm-mca-22")
    assert command("export", EXAMPLE, "--to", "machine", "--cpu", "cortex-a55").text == A55.read_text()
    with_llvm = command("solve", EXAMPLE, "--objective", "cycles", "--cpu", "cortex-a55", "--rename")
    monkeypatch.setenv("PATH", str(tmp_path))
    without = command("solve", EXAMPLE, "--objective", "cycles", "--machine", A55, "--rename")
    assert (without.status, without.output) == (0, with_llvm.output) and "26 -> 20" in without.errors
    assert (
        "--cpu needs LLVM's"
        in command("solve", EXAMPLE, "--objective", "cycles", "--cpu", "cortex-a55").errors
    )


@pytest.mark.parametrize("cpu", cores.CORES)
def test_a_loop_is_counted_as_by_llvm_mca_and_computes_the_same(cpu, tmp_path):
    (tmp_path / "over.c").write_text(OVER)
    mir = cores.machine_ir(tmp_path / "over.c", cpu, "-g")
    program = declsched.load(mir, format="mir")
    result = declsched.solve(program, objectives=["cycles"], cpu=cpu, rename=True, time_limit=1)
    given, solved = cores.finished(mir, cpu), cores.finished(result.to_bytes(), cpu)
    before, after = cores.periods([*cores.loops(given).values(), *cores.loops(solved).values()], cpu)
    timing = max(result.functions[0].cycles.values(), key=lambda timing: len(timing.issue))
    assert after <= before and abs(timing.before - before) <= 2
    assert "compare did not" not in (result.functions[0].advice or "")
    assert result.to_bytes() != mir or cpu == "sifive-u74"
    assert result.to_bytes().count(b"DBG_VALUE") == mir.count(b"DBG_VALUE") > 0
    assert cores.output_of(solved, cpu, tmp_path) == cores.output_of(given, cpu, tmp_path)


@pytest.mark.parametrize(
    ("cpu", "source", "unknown"),
    [
        ("cortex-m7", "int f(int x, int y) { return x > 9 ? x * y : y; }", b"t2IT"),
        ("sifive-u74", "_Thread_local int n; int f(int x) { return n += x; }", b"PseudoAddTPRel"),
    ],
)
def test_an_instruction_that_llvms_model_lacks_is_no_obstacle(cpu, source, unknown, tmp_path):
    (tmp_path / "f.c").write_text(source)
    mir = cores.machine_ir(tmp_path / "f.c", cpu)
    result = declsched.solve(declsched.load(mir, format="mir"), objectives=["cycles"], cpu=cpu)
    assert unknown in mir and result.functions[0].status == "optimal"


def test_a_line_that_llc_cannot_read_is_named():
    require("llc-22"), require("llvm-mca-22")
    data = function("    $x2 = ADDXri $x2, 1, 0\n    CFI_INSTRUCTION def_cfa_offset <mcsymbol >32")
    with pytest.raises(declsched.InputError, match="llc-22 says 'expected a cfi offset'") as raised:
        declsched.solve(
            declsched.load(data, format="mir", target=22), objectives=["cycles"], cpu="cortex-a55"
        )
    assert b"CFI_INSTRUCTION" in data.splitlines()[raised.value.line - 1]


def test_the_input_stays_where_llvm_mca_sees_no_gain(monkeypatch):
    require("llc-22"), require("llvm-mca-22")
    monkeypatch.setattr(
        machine_code.Schedulable, "measured", lambda _, changes: dict.fromkeys(changes, (9, 9))
    )
    result = declsched.solve(EXAMPLE, objectives=["cycles"], cpu="cortex-a55", rename=True)
    assert result.to_bytes() == EXAMPLE.read_bytes() and result.functions[0].status == "feasible"


def test_the_edges_are_those_that_compare_needs():
    tried, false, unproved = cores.check_edges(EXAMPLE.read_bytes(), edges=15, shuffles=5)
    assert (len(tried), false, unproved) == (15, [], 0)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--cpu", "cortex-a76"], "order matters little there"),
        (["--cpu", "sifive-u74"], "LLVM has no CPU 'sifive-u74' for this target"),
        ([], "either --machine or --cpu"),
        (["--machine", A55, "--cpu", "cortex-a55"], "either --machine or --cpu"),
        (["--machine", A55, "--unpin"], "--unpin does not work on Machine IR"),
        (["--machine", A55, "--objective", "peak"], "cannot be done on Machine IR"),
    ],
)
def test_what_cannot_be_done_is_refused(options, cause):
    require("llc-22"), require("llvm-mca-22")
    ran = command("solve", EXAMPLE, "--objective", "cycles", *options)
    assert (ran.status, ran.output) == (2, b"") and cause in ran.errors


@pytest.mark.parametrize(
    ("stage", "cause"),
    [("machine-scheduler", "has a virtual register"), ("virtregrewriter", "has yet to lower")],
)
def test_an_early_stage_is_refused(stage, cause):
    program = declsched.load(cores.machine_ir(SOURCE, "cortex-a55", stage=stage), format="mir")
    with pytest.raises(declsched.InputError, match=f"{cause}.*-stop-after=livedebugvalues"):
        declsched.solve(program, objectives=["cycles"], cpu="cortex-a55")


@pytest.mark.parametrize("machine", [("--machine", A55), ("--cpu", "cortex-a55")])
def test_the_gap_of_llcs_order(machine):
    if "--cpu" in machine:
        require("llc-22"), require("llvm-mca-22")
    ran = command("verify", EXAMPLE, "--gap", "--objective", "cycles", *machine, "--json")
    loop = ran.functions[0]["cycles"]["%bb.1"]
    assert ran.status == 0 and loop["before"] == 26 > loop["after"] == loop["bound"] > 20


def test_z3_reaches_the_optimum_of_clingo():
    found = set()
    for solver in ("clingo", "z3"):
        result = declsched.solve(EXAMPLE, objectives=["cycles"], machine=A55, solver=solver, time_limit=120)
        found.add((result.functions[0].status, result.functions[0].cycles["%bb.1"].after))
    ((status, cycles),) = found
    assert status == "optimal" and cycles < 26


def test_bench_refuses_machine_ir(tmp_path):
    ran = command("bench", EXAMPLE, "--objective", "cycles", "--machine", A55, "-o", tmp_path)
    assert ran.status == 2 and "bench does not take Machine IR" in ran.errors


@pytest.mark.parametrize("words", [("solve",), ("verify", "--gap")])
def test_cpu_and_rename_are_for_machine_ir(words):
    ran = command(*words, ROOT / "examples" / "blend.sched", "--objective", "cycles", "--cpu", "cortex-a55")
    assert ran.status == 2 and "are for Machine IR" in ran.errors + ran.text
