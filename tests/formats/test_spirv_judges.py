"""Real modules and mutants, judged by spirv-val and by running them."""

import json

import pytest

from tests.kit.command import declsched, rewrite, solve, verify
from tests.kit.outside import (
    assemble,
    disassemble,
    random_shader,
    run_alike,
    shared,
    spirv_opt,
    spirv_val,
    verdicts,
)
from tests.kit.spirv_mutants import random_control_flow
from tests.kit.spirv_trials import mutant_verdict_trial, repair_trial, verdict_trial

SHARDS = range(4)


def environment(row):
    return row["assembled_as"] if row["assembled_as"].startswith("spv") else None


def corpus(verdict, shard=None):
    rows = [row for row in verdicts("spirv/corpus") if row["verdict"] == verdict]
    return rows if shard is None else rows[shard :: len(SHARDS)]


@pytest.mark.parametrize("folder", ["corpus", "cases", "cases/corners", "bugs"])
def test_verdicts_equal_spirv_vals(folder):
    rows = [row for row in verdicts(f"spirv/{folder}") if row.get("error_class", "-") != "other"]
    files = json.loads(declsched("verify", *(row["path"] for row in rows), "--json").output)["files"]
    ours = [
        not file["error"] and all(each["status"] == "valid" for each in file["functions"]) for file in files
    ]
    assert [
        row["file"]
        for row, is_valid in zip(rows, ours, strict=True)
        if is_valid != (row["verdict"] == "valid")
    ] == []


@pytest.mark.parametrize("shard", SHARDS)
def test_each_valid_module_is_solved_stays_valid_and_is_a_fixed_point(shard):
    relaid = 0
    for number, row in enumerate(corpus("valid", shard)):
        given, results = row["path"].read_bytes(), []
        for options in ([], ["--objective", "work,fallthrough"]):
            ran, result = solve(given, *options)
            assert {function["status"] for function in ran.functions} <= {"optimal"}, row["file"]
            if not options and all(
                each["cost"]["work"]["before"] == each["cost"]["work"]["after"] for each in ran.functions
            ):
                assert result == given, row["file"]
            if result != given:
                assert spirv_val(result, environment(row)) == "", row["file"]
            if result != given and not (options and number % 3):  # a new layout changes nearly every module
                assert solve(result, *options)[1] == result, row["file"]
                assert verify(result, "--against", row["path"]).status == 0, row["file"]
            results.append(result)
        relaid += results[0] != results[1]
    assert relaid > 0


@pytest.mark.parametrize("seed", range(1, 5))
def test_a_random_shader_gets_cheaper_and_writes_the_same_buffer(seed, tmp_path):
    given = random_shader(seed, tmp_path)
    runs = [solve(given), solve(given, "--objective", "work,fallthrough")]
    for ran, result in runs:
        assert ran.functions[0]["cost"]["work"]["after"] < ran.functions[0]["cost"]["work"]["before"]
        assert spirv_val(result) == ""
    assert run_alike([given, *(result for _, result in runs)], tmp_path)


@pytest.mark.parametrize("seed", [1, 2])
def test_mutants_get_spirv_vals_verdict(seed, tmp_path):
    tally = mutant_verdict_trial(disassemble(random_shader(seed, tmp_path)), range(50))
    assert tally["disagreed"] == 0 and tally["valid"] > 0 and tally["invalid"] > 25


def test_random_control_flow_gets_spirv_vals_verdict():
    tally = verdict_trial(random_control_flow(seed, faults=3) for seed in range(150))
    assert tally["disagreed"] == 0 and min(tally["valid"], tally["invalid"]) > 30


@pytest.mark.parametrize("seed", [3, 4])
def test_mutants_are_repaired_and_write_the_same_buffer(seed, tmp_path):
    tally = repair_trial(disassemble(random_shader(seed, tmp_path, size=15)), range(24), tmp_path)
    assert tally["repaired"] == tally["broken"] > 12 and tally["with several faults"] > 2


def test_each_control_flow_fault_of_the_corpus_is_repaired():
    rows = [row for row in corpus("invalid") if row["error_class"] == "control-flow"]
    assert len(rows) == 13
    for row in rows:
        result = rewrite("repair", row["path"].read_bytes())[1]
        assert spirv_val(result, environment(row)) == "", row["file"]
        assert verify(result, "--against", row["path"]).status == 0, row["file"]


def test_strict_repair_mends_the_parted_handles_of_the_corpus():
    rows = corpus("valid")
    files = json.loads(declsched("verify", *(row["path"] for row in rows), "--json").output)["files"]
    warned = [
        row
        for row, file in zip(rows, files, strict=True)
        if any(each["warnings"] for each in file["functions"])
    ]
    assert len(warned) >= 9
    for row in warned:
        result = rewrite("repair", row["path"].read_bytes(), "--strict")[1]
        assert spirv_val(result, environment(row)) == "" and verify(result, "--strict").status == 0, row[
            "file"
        ]
        assert verify(result, "--against", row["path"]).status == 0, row["file"]


def test_the_seed_is_diagnosed_and_repaired_in_one_edit():
    seed = shared("spirv/cases/seed-800.spvasm").read_bytes()
    assert [each["message"] for each in verify(seed).functions[1]["violations"]] == [
        "the back edge from %23 ends at %18, but the OpLoopMerge is in %26"
    ]
    ran, result = rewrite("repair", seed)
    assert [edit["kind"] for edit in ran.functions[1]["edits"]] == ["move-merge"]
    assert result == shared("spirv/cases/seed-800.repaired.spvasm").read_bytes()


@pytest.mark.parametrize(("name", "reference"), [("loop-787", "reference"), ("loop-787-if", "repaired")])
def test_the_loops_of_one_block_are_repaired_and_run_right(name, reference, tmp_path):
    result = rewrite("repair", shared(f"spirv/cases/{name}.spvasm").read_bytes())[1]
    assert spirv_val(result) == ""
    assert run_alike([result, shared(f"spirv/cases/{name}.{reference}.spvasm").read_bytes()], tmp_path)


@pytest.mark.parametrize(
    ("name", "edits"),
    [
        ("dead-branch-order", {"reorder-blocks"}),
        ("kernel-block-order", {"reorder-blocks"}),
        ("line-after-merge", {"reorder"}),
        ("load-before-phi", {"reorder"}),
        ("missing-selection-merge", {"add-merge"}),
        ("early-exit-skips-def", {"move"}),
        ("sampled-image-other-block", {"move"}),
        ("image-load-other-block", {"move"}),
    ],
)
def test_each_reported_bug_gets_its_repair(name, edits):
    ran, result = rewrite("repair", shared(f"spirv/bugs/{name}.spvasm").read_bytes(), "--strict")
    assert {edit["kind"] for function in ran.functions for edit in function["edits"]} == edits
    assert spirv_val(result) == ""


def test_a_jump_out_of_two_selections_is_refused_with_its_reason():
    ran, result = rewrite("repair", shared("spirv/bugs/inlined-early-return.spvasm").read_bytes())
    assert (ran.status, result) == (1, None) and ran.rules and "other branches" in ran.functions[0]["advice"]


def test_a_load_lifted_past_a_store_is_caught_by_comparison():
    lifted, original = (shared(f"spirv/bugs/load-hoisted-past-store{end}.spvasm") for end in ("", ".fixed"))
    assert verify(lifted.read_bytes()).status == 0
    assert verify(lifted.read_bytes(), "--against", original).rules == {"effects-reordered"}


def test_spirv_opts_code_motion_raises_no_false_alarm(tmp_path):
    changed = 0
    for row in corpus("valid"):
        if row["loops"] != "0":
            before = assemble(row["path"].read_bytes(), environment(row))
            after = spirv_opt(before, "--loop-invariant-code-motion")
            changed += after[20:] != before[20:]
            assert verify(after, "--against", row["path"]).status == 0, row["file"]
    assert changed >= 30
