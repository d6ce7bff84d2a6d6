"""Every clause of every rule is tripped here, and spirv-val agrees wherever it has an opinion."""

import re
import sys
from dataclasses import replace
from unittest import mock

import pytest

from declsched import formats
from declsched.analysis.flow import Flow
from declsched.checking import checker, rulebook
from declsched.checking.verify import verify as verify_functions
from declsched.ir.model import Dialect
from declsched.support import processes, resources
from tests.checking import llvm_cases, mir_cases
from tests.formats import test_v8
from tests.kit.command import as_bytes, declsched, sched, solve, verify
from tests.kit.outside import ROOT, spirv_val
from tests.kit.spirv_mutants import module, shorthand

DIAMOND = "block a -> b, c\n{a}\nblock b -> d\n{b}\nblock c -> d\n{c}\nblock d\n{d}"


def diamond(**blocks):
    return sched(DIAMOND.format(**{name: blocks.get(name, "").replace(";", "\n") for name in "abcd"}))


PROBLEMS = {
    "left_out": sched("x = f()\nblock a\ny = f()"),
    "repeated": {"blocks": [{"id": "a", "nodes": ["x", "x"]}], "nodes": [{"id": "x"}]},
    "left_pin": diamond(a="x = f() pin=b"),
    "above_guard": diamond(a="x = div() below=b"),
    "repeated_write": sched("block a -> l\nblock l -> l, z\nw = store() below=a effects=writes\nblock z"),
    "undominated_use": diamond(b="x = f()", d="y = g(x)"),
    "undominated_effect": diamond(b="x = f()", d="y = g() after=x"),
    "early_use": diamond(a="y = g(x); x = f()"),
    "own_use": diamond(a="x = f(x)"),
    "early_effect": diamond(a="y = g() after=x; x = f()"),
    "missing_parent": diamond(a="x = f()", d="p = phi(b: x)"),
    "false_parent": diamond(a="x = f()", d="p = phi(a: x, b: x, c: x)"),
    "undominated_input": diamond(b="x = f()", d="p = phi(b: x, c: x)"),
    "late_phi": diamond(a="x = f()", d="y = f(); p = phi(b: x, c: x)"),
    "past_terminator": diamond(d="t = return() terminator; x = f()"),
    "before_dominator": sched("block a -> b\nx = f()\nblock c\nblock b -> c"),
}
LOOP = "a: br h | h: loop m c; if b m | "
SWITCH = "a: sel m; switch m x y z | "
SHADERS = {
    "repeated_parent": "a: br b | b: %p = OpPhi %uint %one %a %one %a; ret",
    "inside_function": "a: %two = OpConstant %uint 2; ret",
    "entry_phi": "a: %p = OpPhi %uint; ret",
    "late_variable": "a: %x = OpIAdd %uint %one %one; %v = OpVariable %ptr Function; ret",
    "inner_variable": "a: br b | b: %v = OpVariable %ptr Function; ret",
    "early_merge": "a: sel m; OpNop; if b m | b: br m | m: ret",
    "early_dead_use": "a: ret | d: %y = OpIAdd %uint %x %x; ret | e: %x = OpIAdd %uint %one %one; ret",
    "targeted_entry": "a: br b | b: br a",
    "misfit_selection": "a: sel m; br m | m: ret",
    "misfit_loop": "a: br h | h: loop m h; switch h | m: ret",
    "shared_merge": "a: sel m; if b m | b: sel m; if c m | c: br m | m: ret",
    "own_loop_merge": "a: br h | h: loop h c; br c | c: br h",
    "merge_is_continue": "a: br h | h: loop c c; br c | c: br h",
    "undominated_merge": "a: sel m; if b n | b: sel n; if c n | c: br n | n: br m | m: ret",
    "merge_at_continue": LOOP + "b: sel c; if d c | d: br c | c: br h | m: ret",
    "back_edge_misses_merge": "a: br h | h: br t | t: loop m c; if c m | c: br h | m: ret",
    "back_edge_without_merge": "a: br h | h: br h",
    "no_back_edge": LOOP + "b: br c | c: br m | m: ret",
    "two_back_edges": LOOP + "b: if h c | c: br h | m: ret",
    "latch_outside_continue": LOOP + "b: br h | c: br m | m: ret",
    "undominated_continue": "a: sel m; if h c | h: loop n c; if c n | c: br h | n: br m | m: ret",
    "header_continues": "a: br h | h: loop m h; if b m | b: br h | m: ret",
    "continue_returns": LOOP + "b: br c | c: sel l; if r l | r: ret | l: br h | m: ret",
    "continue_breaks": LOOP + "b: br c | c: if m l | l: br h | m: ret",
    "stray_exit": "a: sel m; if b m | b: sel n; if c n | c: br m | n: br m | m: ret",
    "latch_goes_on": LOOP + "b: br c | c: if h x | x: br m | m: ret",
    "side_entry": "a: sel m; if b m | b: br m | m: br h | h: loop z c; if c z | c: br h | z: br c",
    "unmerged_branch": "a: if b c | b: br c | c: ret",
    "unmerged_switch": "a: switch m | m: ret",
    "undominated_case": LOOP + "b: sel n; switch n c | n: br c | c: br h | m: ret",
    "shared_case_block": SWITCH + "x: br s | y: br s | s: br m | z: br m | m: ret",
    "falls_two_ways": SWITCH + "x: if y z | y: br m | z: br m | m: ret",
    "two_fall_in": SWITCH + "x: br z | y: br z | z: br m | m: ret",
    "misordered_case": SWITCH + "x: br z | y: br m | z: br m | m: ret",
}
POINTER = "%ptr = OpTypePointer Function %uint\n"
HANDLES = """%float = OpTypeFloat 32
%vec2 = OpTypeVector %float 2
%vec4 = OpTypeVector %float 4
%zero = OpConstantNull %float
%uv = OpConstantNull %vec2
%image = OpTypeImage %float 2D 0 0 0 1 Unknown
%sampler = OpTypeSampler
%pair = OpTypeSampledImage %image
%image_ptr = OpTypePointer UniformConstant %image
%sampler_ptr = OpTypePointer UniformConstant %sampler
%texture = OpVariable %image_ptr UniformConstant
%filter = OpVariable %sampler_ptr UniformConstant
"""
LOADS, COMBINE = (
    "%i = OpLoad %image %texture; %s = OpLoad %sampler %filter",
    "%p = OpSampledImage %pair %i %s",
)
SAMPLE = "%t = OpImageSampleExplicitLod %vec4 %p %uv Lod %zero"
MAXIMAL = 'OpExtension "SPV_KHR_maximal_reconvergence"\nOpMemoryModel'
MODULES = {kind: module(shorthand(text), POINTER) for kind, text in SHADERS.items()} | {
    "same_targets": module(shorthand("a: sel m; if m m | m: ret")).replace("1.3", "1.6"),
    "parted_handle": module(shorthand(f"a: {LOADS}; {COMBINE}; br b | b: {SAMPLE}; ret"), HANDLES),
    "merged_handle": module(
        shorthand(f"a: {LOADS}; {COMBINE}; br b | b: %q = OpPhi %pair %p %a; ret"), HANDLES
    ),
    "joins_undeclared": module(shorthand("a: sel m; if b c | b: br j | c: br j | j: br m | m: ret"))
    .replace("OpMemoryModel", MAXIMAL)
    .replace("%void = ", "OpExecutionMode %main MaximallyReconvergesKHR\n%void = "),
}
PARTED_LOAD = module(shorthand(f"a: {LOADS}; br b | b: {COMBINE}; {SAMPLE}; ret"), HANDLES)
LOOP_CONTROL = module(shorthand("a: OpLoopControlINTEL None; OpNop; br b | b: ret"))
SCOPES = {
    "bound_nowhere": "return z",
    "out_of_sight": "con a () = return v;\nlet v = x;\na ()",
    "binders_out_of_sight": "con a (v: Nat) = return v;\ncon b (v: Nat) = return v;\nreturn v",
    "declared_twice": "con a () = return x;\ncon a () = return x;\na ()",
    "open_extern": "con extern g () = return x;\nreturn x",
}
CASES = {
    **PROBLEMS,
    **MODULES,
    **llvm_cases.BAD,
    **{kind: f"plugin core;\nfun extern f (x: Nat): Nat =\n{body};\n" for kind, body in SCOPES.items()},
    "parted_load": PARTED_LOAD,
    "early_loop_control": LOOP_CONTROL,
    "record_before_phi": llvm_cases.RECORD_BEFORE_PHI,
    **mir_cases.VIOLATIONS,
    **mir_cases.WARNINGS,
}
IN_V8 = {"backward_edge", "broken_loop", "interrupted"}
CHECKED_ALONE = {*rulebook.files_for(set(Dialect)), "cycles"} - {"motion"}


def kinds(content):
    (outcome,) = verify_functions(formats.read(as_bytes(content)).functions)
    return {found.kind for found in outcome.violations + outcome.warnings}


@pytest.mark.parametrize("kind", CASES)
def test_each_clause_is_tripped(kind):
    assert kind in kinds(CASES[kind])


@pytest.mark.parametrize("kind", MODULES)
def test_spirv_val_rejects_them_too(kind):
    assert spirv_val(MODULES[kind])


CONFINED = {
    "outside_allowed": ({"only_in": frozenset({1})}, {"only_in": frozenset({0, 1})}),
    "too_late": ({"ahead_of": (0,)}, {"ahead_of": (2, 3)}),
    "too_early": ({"behind": (2,)}, {"behind": (0, 3)}),
}


@pytest.mark.parametrize("kind", CONFINED)
def test_a_freed_node_keeps_to_its_blocks_and_its_neighbours(kind):
    (function,) = formats.read(diamond(a="w = f(); x = f(); y = f()", b="z = f()").encode()).functions
    for fields, expected in zip(CONFINED[kind], ([kind], []), strict=True):
        nodes = [replace(node, **fields) if node.name == "x" else node for node in function.nodes]
        (outcome,) = verify_functions([replace(function, nodes=nodes)])
        assert [found.kind for found in outcome.violations] == expected


def test_v8s_faults_trip_its_own_clauses():
    tripped = set().union(*(kinds(test_v8.trace(schedule)) for schedule in test_v8.FAULTS.values()))
    assert witnesses("turbofan") | IN_V8 <= tripped


def witnesses(stem):
    return set(re.findall(r"^message\((\w+)", resources.read(f"rules/{stem}.lp"), re.MULTILINE))


def test_no_clause_is_without_a_case():
    stated = set().union(*map(witnesses, CHECKED_ALONE - {"turbofan"}))
    assert stated == {*CASES, *CONFINED, *IN_V8, "cycle"}


def test_every_other_rule_file_has_such_a_guard_of_its_own():
    """They judge two versions of a function, so `verify` alone cannot trip them."""
    others = {
        path.stem for path in (resources.ROOT / "rules").glob("*.lp") if witnesses(path.stem)
    } - CHECKED_ALONE
    tests = "".join(path.read_text(encoding="utf-8") for path in (ROOT / "tests").rglob("test_*.py"))
    assert others and [stem for stem in others if f'"rules/{stem}.lp"' not in tests] == []


def test_each_witness_has_one_message():
    paths = list((resources.ROOT / "rules").glob("*.lp"))
    text = "".join(path.read_text() for path in paths)
    worded = re.findall(r"^message\((\w+)", text, re.MULTILINE)
    derived = re.findall(r'^(?:violation|warning)\("[^"]+", (\w+)', text, re.MULTILINE)
    assert sorted(worded) == sorted(set(derived))


@pytest.mark.parametrize("flag", [flag for flag in Dialect if flag is not Dialect.TURBOFAN])
def test_no_half_of_the_rules_reads_what_only_the_other_derives(flag):
    def heads(text):
        return set(re.findall(r"^(\w+)\(", text, re.MULTILINE))

    one, other = (
        re.sub(r'"[^"]*"|%.*|#defined.*', "", rulebook.rule_text(stems)) for stems in checker.halves({flag})
    )
    base = rulebook.rule_text(["facts", "dominator_tree"])
    for ours, theirs in ((one, other), (other, one)):
        derived = heads(theirs) - heads(base) - {"violation", "warning", "message", "note", "detour", "asked"}
        assert derived and not derived & set(re.findall(r"(\w+)\(", ours))


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux checks on two cores")
def test_two_cores_find_what_one_finds(monkeypatch):
    functions = [formats.read(as_bytes(each)).functions[0] for each in (PROBLEMS | MODULES).values()]
    alone = verify_functions(functions)
    monkeypatch.setattr(checker, "_WORTH_TWO_CORES", 0)
    monkeypatch.setattr(processes, "_can_fork", lambda: True)  # an earlier test may have left an idle thread
    with mock.patch.object(processes, "both", wraps=processes.both) as both, processes.with_cores(2):
        assert verify_functions(functions) == alone
    assert both.called


def test_a_parted_load_is_only_a_warning():
    assert kinds(PARTED_LOAD) == {"parted_load"}
    assert (verify(PARTED_LOAD).status, verify(PARTED_LOAD, "--strict").status) == (0, 1)


def test_a_kernel_need_not_be_structured_but_its_merges_count():
    def kernel(kind):
        return MODULES[kind].replace("Capability Shader", "Capability Kernel")

    assert kinds(kernel("back_edge_without_merge")) == set()
    assert kinds(kernel("shared_merge")) == {"shared_merge"}


def test_a_cycle_is_infeasible_and_named():
    ring = sched("x = f(y)\ny = f(x)\nu = use(x) pin=a\nblock a")
    (function,) = formats.read(ring.encode()).functions
    assert [found.kind for found in checker.find_cycles(function, Flow(function), [0])] == ["cycle"]
    ran, written = solve(ring)
    assert (ran.status, ran.functions[0]["status"], ran.rules, written) == (
        1,
        "infeasible",
        {"dependency-cycle"},
        None,
    )


def test_every_rule_is_listed_and_explained():
    listing = declsched("rules").text
    text = "".join(path.read_text() for path in (resources.ROOT / "rules").glob("*.lp"))
    for name in set(re.findall(r'^(?:violation|warning|reported_as)\("([^"]+)"', text, re.MULTILINE)):
        assert f"\n{name} " in f"\n{listing}"
        assert f'("{name}", ' in declsched("rules", name).text


def test_a_misspelt_rule_gets_a_suggestion():
    ran = declsched("rules", "use-before-definition")
    assert ran.status == 2 and "did you mean 'use-before-def'" in ran.errors


def test_a_diagnostic_shows_the_use_the_definition_and_a_path_round_it(tmp_path):
    path = tmp_path / "f.sched"
    path.write_text(PROBLEMS["undominated_use"])
    assert declsched("verify", path).text.replace(str(path), "f").splitlines() == [
        "f:10: error: 'y' uses 'x' in 'd', but 'x' is defined in 'b', which does not dominate 'd' [use-before-def]",
        "    10 | y = g(x)",
        "f:6: note: 'x' is defined here",
        "     6 | x = f()",
        "       = this path never passes 'b': 'a' -> 'c' -> 'd'",
        "f: 1 function (1 invalid), 1 violation",
    ]
