"""The engine against what we did not write: LLVM's passes, execution, and the shared faults."""

import re
from itertools import product

import pytest

import declsched
from declsched.comparison.prover.bdd import FALSE, TRUE, Bdd
from declsched.comparison.prover.budget import Budget
from declsched.support import resources
from tests.comparison.test_llvm_proofs import WRONG
from tests.kit import llvm_mutants, llvm_pairs
from tests.kit.llvm_trials import PROGRAMS, compiled
from tests.kit.outside import call, shared

FAULTS = """added-range alloca-out-of-loop dependent-load-speculated endless-call-sunk-into-branch global-alias
increment-hoisted-with-nsw load-of-global load-over-local-store masked-load-sunk-below-store merged-calls
second-function skipped-store-sunk-to-loop-exit speculatable swapped-conditions unlike-addresses-merged-when-sunk
freeze-into-loop""".split()


@pytest.mark.parametrize("name", FAULTS)
def test_a_good_rewrite_is_proved_and_a_bad_one_is_wrong(name):
    before = shared(f"faults/compare/{name}.before.ll")
    expected = {"good": "proved", "bad": "undecided" if name == "freeze-into-loop" else "wrong"}
    paths = {kind: before.with_name(f"{name}.{kind}.ll") for kind in expected}
    found = {
        kind: declsched.compare(before, path).functions[-1].verdict
        for kind, path in paths.items()
        if path.exists()
    }
    assert found and found.items() <= expected.items()


@pytest.mark.parametrize(("first", "release"), [(0, 19), (1, 22)])
def test_no_mutant_that_runs_differently_is_proved(tmp_path, first, release):
    cases = llvm_mutants.trial(
        range(3 * first, 3 * first + 3), llvm_mutants.PIPELINES[first], release, 9, tmp_path
    )
    counts = llvm_mutants.tally(cases)
    assert not counts["different", "proved"] + counts["different", "unchanged"] + counts["pass", "wrong"]
    assert counts["different", "wrong"] > 2 * counts["different", "undecided"]


@pytest.mark.parametrize("passes", ["gvn", "instcombine", "default<O2>"])
def test_nothing_that_llvm_does_to_exceptions_is_wrong(tmp_path, passes):
    raw = compiled(
        PROGRAMS / "throws.cpp", "-O2 -g -Xclang -disable-llvm-passes -fno-builtin-free", "clang++-19"
    )
    paths = tmp_path / "before.ll", tmp_path / "after.ll"
    paths[0].write_bytes(call("opt-19", "-S", "-passes=sroa,simplifycfg", data=raw).stdout)
    call(
        "opt-19",
        "-S",
        f"-passes={passes.replace('instcombine', 'instcombine<no-verify-fixpoint>')}",
        paths[0],
        "-o",
        paths[1],
    )
    verdicts = {each.verdict for each in declsched.compare(*paths).functions}
    assert "wrong" not in verdicts and ("proved" in verdicts or passes == "default<O2>")


PINNED = "declsched 1\nfunction f\nblock entry -> a, e\n  p = param() pinned\n{}  br = branch(p) terminator\nblock a -> e\n{}block e\n"
SHADER = """OpCapability Shader
OpCapability GroupNonUniformVote
OpMemoryModel Logical GLSL450
%bool = OpTypeBool
%int = OpTypeInt 32 0
%three = OpConstant %int 3
%nine = OpConstant %int 9
%array = OpTypeArray %int %three
%arrays = OpTypePointer Private %array
%ints = OpTypePointer Private %int
%table = OpVariable %arrays Private
%type = OpTypeFunction %int %bool %int
%f = OpFunction %int None %type
%c = OpFunctionParameter %bool
%i = OpFunctionParameter %int
%entry = OpLabel
{}
OpBranch %head
%head = OpLabel
%sum = OpPhi %int %three %entry %v %body
OpLoopMerge %out %body None
OpBranchConditional %c %body %out
%body = OpLabel
{}
OpBranchConditional %c %out %head
%out = OpLabel
%r = OpPhi %int %sum %head %v %body
OpReturnValue %r
OpFunctionEnd
"""


def test_each_kind_of_finding_is_tripped(tmp_path):
    kinds = {each.kind for _, body in WRONG.values() for each in llvm_pairs.outcome(body).violations}
    vote = "%all = OpGroupNonUniformAll %bool %three %c\n%v = OpSelect %int %all %three %nine"
    for suffix, text, moved in [
        ("sched", PINNED, "  m = mul(p, p) pinned\n"),
        ("spvasm", SHADER, "%at = OpAccessChain %ints %table %i\n%v = OpLoad %int %at"),
        ("spvasm", SHADER, vote),
    ]:
        paths = tmp_path / f"before.{suffix}", tmp_path / f"after.{suffix}"
        paths[0].write_text(text.format("", moved))
        paths[1].write_text(text.format(moved, ""))
        kinds |= {
            each.kind
            for found in declsched.compare(*paths)._outcomes
            for each in (*found.violations, *found.warnings)
        }
    for path in (
        "spirv/load-past-barrier.bad.spvasm",
        "spirv/neighbour-operand.bad.spvasm",
        "spirv/kill-in-callee.bad.spvasm",
        "problem/load-above-null-check.bad.sched",
    ):
        after = shared(f"faults/{path}")
        result = declsched.compare(str(after).replace(".bad.", ".before."), after)
        kinds |= {violation.kind for found in result._outcomes for violation in found.violations}
    assert set(re.findall(r"^message\((\w+)", resources.read("rules/against.lp"), re.MULTILINE)) <= kinds


def test_conditions_agree_with_truth_tables():
    conditions = Bdd(Budget(10_000))
    rows = list(product((0, 1), repeat=3))
    tables = {FALSE: frozenset(), TRUE: frozenset(rows)}
    tables |= {conditions.variable(0): frozenset(row for row in rows if row[at]) for at in range(3)}
    for _ in range(5):
        for (one, mine), (other, theirs) in product(list(tables.items()), list(tables.items())[:40]):
            for made, table in (
                (one - other, mine - theirs),
                (one | other, mine | theirs),
            ):
                assert tables.setdefault(made, table) == table
    assert len(set(tables.values())) == len(tables) == 256
    for one, known in product(list(tables)[::5], repeat=2):
        assert tables[one.given(known)] & tables[known] == tables[one] & tables[known]
