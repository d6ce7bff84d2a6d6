"""LLVM's own rules about where an instruction may stand, judged by LLVM 22's verifier."""

import pytest

import declsched
from tests.checking.llvm_cases import BAD, GOOD, RECORD_BEFORE_PHI, TAIL
from tests.kit.command import rewrite, solve, verify
from tests.kit.llvm_placements import function, is_rejected, random_funclets, random_tokens, trial
from tests.kit.outside import shared

RECORD = "#dbg_value(i1 %c, !{}, !DIExpression(), !{})"
CHAIN = (
    "call void (ptr, i32, i32, i32, i32, ...) @llvm.amdgcn.cs.chain.p0.i32.i32.i32"
    "(ptr @g, i32 -1, i32 inreg 0, i32 0, i32 0)"
)
DEOPTIMIZE = '%r = call ptr (...) @llvm.experimental.deoptimize.p0() [ "deopt"() ]'


@pytest.mark.parametrize("kind", GOOD)
def test_the_twin_of_each_fault_is_valid(kind):
    assert verify(GOOD[kind], "--strict").status == 0


@pytest.mark.parametrize("kind", BAD)
def test_the_verifier_agrees_on_both(kind):
    assert (is_rejected(BAD[kind]), is_rejected(GOOD[kind])) == (True, False)


@pytest.mark.parametrize(
    ("text", "rules"),
    [
        (f"a: {TAIL}; {RECORD}; %q = bitcast ptr %r to ptr; {RECORD}; ret ptr %q", set()),
        (f"a: {TAIL}; {RECORD}; call void @g(); ret ptr %r", {"musttail-last"}),
        (f"a: try b p | b: done | p: {RECORD}; land; done", set()),
        (f"a: {DEOPTIMIZE}; ret ptr %r", set()),
        (f"a: {DEOPTIMIZE}; %q = bitcast ptr %r to ptr; ret ptr %q", {"musttail-last"}),
        (f"a: {CHAIN}; call void @llvm.amdgcn.unreachable(); unreachable", set()),
        (f"a: {CHAIN}; done", {"musttail-last"}),
        ("a: try p p | p: land; done", {"pad-edges"}),
        ("a: go b | b: %e = make entry; done", {"entry-block-only"}),
    ],
)
def test_corners(text, rules):
    module = function(text)
    if "cs.chain" in text:
        module = module.replace("define ptr", "define amdgpu_cs_chain void").replace(
            "ret ptr null", "ret void"
        )
    assert verify(module).rules == rules
    assert is_rejected(module.replace(f"{RECORD}\n", "")) == bool(rules)


def test_a_record_among_the_phis_is_only_a_warning():
    assert (verify(RECORD_BEFORE_PHI).status, verify(RECORD_BEFORE_PHI, "--strict").status) == (0, 1)


@pytest.mark.parametrize("make", [random_tokens, random_funclets])
def test_random_functions_get_the_verifiers_verdict(make):
    tally, disputed = trial(make, range(40))
    assert not disputed and min(tally["valid"], tally["invalid"]) >= 5


def test_the_reference_files_get_their_validators_verdict():
    paths = sorted(shared("faults/verify").iterdir())
    assert {path.name: declsched.verify(path).ok for path in paths} == {
        path.name: ".good." in path.name for path in paths
    }


@pytest.mark.parametrize("between", ["", f"{RECORD}; ", "%q = bitcast ptr %r to ptr; "])
def test_a_new_instruction_goes_ahead_of_a_tail_call(between):
    module = function(f"a: {TAIL}; {between}ret ptr {'%q' if '%q' in between else '%r'}")
    written = declsched.insert(module.encode(), "%new = xor i1 %c, true", block="a").to_bytes().decode()
    assert written == module.replace(TAIL, f"  %new = xor i1 %c, true\n{TAIL}")
    assert solve(module, "--objective", "work,peak")[1].decode() == module


@pytest.mark.parametrize(
    ("text", "is_mended"),
    [
        (f"a: {TAIL}; %x = add i32 1, 1; {RECORD}; ret ptr %r", True),
        (f"a: {TAIL}; call void @g(); ret ptr %r", False),  # the two calls would change places
        ("a: try b p | b: done | p: %x = add i32 1, 1; call void @g(); land; done", True),
    ],
)
def test_repair_clears_the_way_for_a_tail_call_or_a_pad(text, is_mended):
    assert len(verify(function(text)).functions[0]["violations"]) == 1
    ran, written = rewrite("repair", function(text))
    assert (ran.status, written is not None) == (int(not is_mended), is_mended)
    assert written is None or not is_rejected(written.decode().replace(RECORD, ""))
