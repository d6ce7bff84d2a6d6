"""`compare` on Machine IR, against runs of the code and on llc's work on unseen C. The benchmarks do both at length."""

import json
from collections import Counter

import pytest

from tests.kit import back_ends, mir_moves
from tests.kit.command import declsched


@pytest.mark.parametrize("setting", [("x86-64", "machine-scheduler"), ("aarch64", "block-placement")])
def test_no_move_that_changes_a_function_is_proved(setting, tmp_path):
    judged = list(mir_moves.trial([setting], 12, tmp_path))
    assert {mutant.kind for _, mutant, _, _ in judged} == set(mir_moves.SHARES)
    verdicts = Counter(str(report.verdict) for _, _, report, _ in judged)
    assert verdicts["wrong"] > verdicts["undecided"] and set(verdicts) <= {"wrong", "undecided"}


def test_the_schedules_of_a_library_with_debug_information_are_proved(tmp_path):
    path = tmp_path / "sample.ll"
    path.write_bytes(back_ends.sample(back_ends.module("stb_small", "riscv64", tmp_path, "-O2 -g"), 200))
    ran = declsched("compare", "--llc", "llc-22", path, "--pass", "machine-scheduler", "--jobs", 1, "--json")
    assert {function["verdict"] for function in ran.functions} - {"unchanged"} == {"proved"}
    assert json.loads(ran.output)["exit_status"] == 0
