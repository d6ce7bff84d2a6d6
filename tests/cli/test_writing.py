"""No command replaces a file that it was not told to write, or a read-only one. A full disk is the user's to mend."""

import os
import resource
import shutil
import subprocess
import sys

import pytest

from tests.cli.test_streams import TWO_PLACEMENTS
from tests.comparison.test_log import LOG, judge
from tests.kit import outside
from tests.kit.command import declsched

EXAMPLES = outside.ROOT / "examples"
CHECKSUM = EXAMPLES / "checksum.ll"
CRASH = "sh -c 'kill -ABRT $$'"


@pytest.mark.parametrize(
    "arguments",
    [
        ["solve", CHECKSUM],
        ["solve", CHECKSUM, "--all", 2],
        ["repair", EXAMPLES / "split-header.spvasm"],
        ["export", CHECKSUM, "--to", "json"],
        ["show", CHECKSUM],
        ["where", EXAMPLES / "dot-product.json", "--expr", "mul(gain, gain)", "--insert"],
        ["reduce", CHECKSUM, "--run", CRASH],
    ],
)
def test_a_read_only_file_is_left_alone(tmp_path, arguments):
    (out := tmp_path / "out.dot").write_text("mine")
    out.chmod(0o444)
    ran = declsched(*arguments, "-o", out)
    assert ran.status == 2 and "out.dot: cannot write it: it is read-only" in ran.errors
    assert out.read_text() == "mine" and list(tmp_path.iterdir()) == [out]


@pytest.mark.parametrize("output", [".", "new/", "absent/out.ll"])
def test_reduce_checks_its_output_before_it_runs_the_tool(tmp_path, output):
    ran = declsched("reduce", CHECKSUM, "--run", f"touch {tmp_path}/ran", "-o", f"{tmp_path}/{output}")
    assert ran.status == 2 and "cannot write it" in ran.errors and not list(tmp_path.iterdir())


def test_all_replaces_only_the_neighbours_that_it_wrote(tmp_path):
    def solve(source):
        return declsched("solve", source, "--all", 2, "-o", tmp_path / "out.sched", stdin=TWO_PLACEMENTS)

    (neighbour := tmp_path / "out.2.sched").write_text("mine")
    assert (
        solve("-").status == 2 and list(tmp_path.iterdir()) == [neighbour] and neighbour.read_text() == "mine"
    )
    neighbour.unlink()
    assert [solve(source).status for source in ("-", "-", neighbour)] == [0, 0, 2]


def test_all_tells_an_edited_neighbour_from_one_of_an_earlier_run(tmp_path, monkeypatch):
    def solve(comment):
        given = f"{TWO_PLACEMENTS}# {comment}\n"
        return declsched("solve", "-", "--all", 2, "-o", tmp_path / "out.sched", stdin=given).status

    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    neighbour = tmp_path / "out.2.sched"
    assert solve("first") == solve("second") == 0 and "second" in neighbour.read_text()
    shutil.rmtree(tmp_path / "cache")
    assert (solve("third"), solve("second")) == (2, 0)
    neighbour.write_text(edited := neighbour.read_text() + "# my note\n")
    assert solve("second") == 2 and neighbour.read_text() == edited


def test_keep_never_touches_the_users_files_and_leaves_none_of_an_earlier_run(tmp_path):
    (tmp_path / "GVNHoistPass.before.ll").write_text("mine")
    for _ in range(2):
        ran = judge(LOG, "--keep", tmp_path)
        assert (
            ran.status == 1 and "GVNHoistPass.2.before.ll" in ran.text and len(list(tmp_path.iterdir())) == 3
        )
    shutil.copy(tmp_path / "GVNHoistPass.2.after.ll", tmp_path / "copied.after.ll")
    edited = tmp_path / "GVNHoistPass.2.before.ll"
    edited.write_text("; my note\n" + edited.read_text())
    assert judge(LOG, "--keep", tmp_path, "--pass", "sinking").status == 0
    assert sorted(os.listdir(tmp_path)) == [edited.name, "GVNHoistPass.before.ll", "copied.after.ll"]
    assert (tmp_path / "GVNHoistPass.before.ll").read_text() == "mine"


def test_bench_does_not_generate_over_another_problem(tmp_path):
    (tmp_path / "instances").mkdir()
    (mine := tmp_path / "instances/irreducible-10-0.json").write_text("mine")
    ran = declsched("bench", "--family", "irreducible", "--sizes", 10, "-o", tmp_path)
    assert ran.status == 2 and "would replace it" in ran.errors and mine.read_text() == "mine"


@pytest.mark.parametrize(
    ("arguments", "limit"),
    [
        (["reduce", EXAMPLES / "blur.spvasm", "--run", CRASH], 2**10),
        (["reduce", CHECKSUM, "--run", "head -c 99999 /dev/zero"], 2**16),
        (
            ["bench", CHECKSUM, "--solver=none", "--baseline=none", "--scheduler=head -c 99999 /dev/zero"],
            2**16,
        ),
    ],
)
def test_a_limit_on_the_size_of_files_is_no_fault_of_ours_or_of_the_tool(tmp_path, arguments, limit):
    ran = subprocess.run(
        [sys.executable, "-B", "-m", "declsched", *arguments, "-o", tmp_path / "out"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit)),
        capture_output=True,
        text=True,
        cwd=outside.ROOT,
    )
    assert ran.returncode == 2 and "cannot write temporary files: File too large" in ran.stderr
    assert not any(path.read_text() for path in tmp_path.glob("out/results.jsonl"))


def test_a_tool_that_met_a_full_disk_has_not_crashed(tmp_path):
    tool = "sh -c 'cat \"$0\" > /dev/full || kill -ABRT $$' {in}"
    ran = declsched("hunt", "--format", "llvm", "--programs", 1, "--run", tool, "-o", tmp_path)
    assert ran.status == 2 and "cannot write temporary files: No space left" in ran.errors


@pytest.mark.parametrize(
    "arguments",
    [
        ["solve", "queue.spvasm"],
        ["solve", "queue.spvasm", "--all", 1],
        ["repair", "split-header.spvasm"],
    ],
)
def test_spirv_is_written_in_the_form_that_the_extension_names(arguments, tmp_path):
    command, name, *options = arguments
    binary, text, other = (tmp_path / name for name in ("out.SPV", "out.spvasm", "out.bin"))
    assert declsched(command, EXAMPLES / name, *options, "-o", binary).status == 0
    assert binary.read_bytes().startswith(b"\x03\x02\x23\x07")
    assert outside.spirv_val(binary.read_bytes()) == ""
    for path in (text, other):
        assert declsched(command, binary, *options, "-o", path).status == 0
    assert outside.spirv_val(text.read_text()) == ""
    assert other.read_bytes() == binary.read_bytes()
