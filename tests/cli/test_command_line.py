"""Streams, exit statuses, reports and packaging."""

import json
import os
import pty
import re
import signal
import subprocess
import sys
import zipfile
from functools import partial

import pytest

from declsched.search import order
from declsched.support import limits
from tests.kit.command import declsched, sched, solve
from tests.kit.outside import ROOT
from tests.kit.shapes import loops_in_a_row

VALID, INVALID = sched("block a\nx = f()"), sched("block a\nx = f(x)")
DECLSCHED = [sys.executable, "-m", "declsched"]


def test_the_result_goes_to_standard_output_and_the_summary_to_standard_error():
    ran = declsched("solve", "-", stdin=VALID)
    assert (ran.status, ran.text) == (0, VALID) and ran.errors.startswith("f: optimal (unchanged)")


def test_with_json_standard_output_holds_the_report_alone():
    ran = declsched("solve", "-", "--json", "--objective", "work", stdin=VALID)
    cost = {"work": {"before": 1, "after": 1, "bound": 1}}
    function = {
        "name": "f",
        "status": "optimal",
        "violations": [],
        "warnings": [],
        "cost": cost,
        "edits": [],
        "advice": None,
    }
    file = {"path": "<stdin>", "format": "sched", "error": None, "functions": [function]}
    assert json.loads(ran.output) == {"declsched": 1, "files": [file]}


def test_one_bad_file_does_not_stop_a_folder_and_the_worst_status_wins(tmp_path):
    for name, text in {
        "a.sched": INVALID,
        "b.SCHED": "declsched",
        "c.Sched": VALID,
        "notes.txt": "?",
    }.items():
        (tmp_path / name).write_text(text)
    ran = declsched("verify", tmp_path, tmp_path / "absent.spv", "--json")
    files = json.loads(ran.output)["files"]
    assert (ran.status, [file["error"] is None for file in files]) == (2, [True, False, True, False])
    assert [function["status"] for function in ran.functions] == ["invalid", "valid"]


@pytest.mark.parametrize(
    "options",
    [
        ["--objective", "speed"],
        ["--objective", "work,work"],
        ["--time-limit", "0"],
        ["--jobs", "0"],
        ["--function", "g"],
        ["--output"],
    ],
)
def test_bad_usage_is_status_2(options):
    ran = declsched("solve", "-", *options, stdin=VALID)
    assert (ran.status, ran.output) == (2, b"") and ran.errors


def test_a_missing_argument_is_status_2():
    ran = declsched("solve")
    assert ran.status == 2 and "Missing argument" in ran.errors


def test_the_output_keeps_its_mode_and_its_link(tmp_path):
    real, link = tmp_path / "real", tmp_path / "link"
    real.touch(0o640)
    link.symlink_to(real)
    assert declsched("solve", "-", "-o", link, stdin=VALID).status == 0
    assert (link.is_symlink(), real.read_text(), real.stat().st_mode & 0o777) == (True, VALID, 0o640)


def test_an_output_that_cannot_be_written_is_status_2(tmp_path):
    ran = declsched("solve", "-", "-o", tmp_path / "no" / "out", stdin=VALID)
    assert ran.status == 2 and "cannot write" in ran.errors


def test_a_huge_file_is_refused_unread(tmp_path):
    with (tmp_path / "huge.spv").open("wb") as file:
        file.truncate(limits.MAX_FILE_BYTES + 1)
    ran = declsched("verify", tmp_path / "huge.spv")
    assert ran.status == 2 and "limit" in ran.errors


def test_a_schedule_that_the_rules_reject_is_never_written(monkeypatch):
    sort = order.in_dependency_order
    monkeypatch.setattr(order, "in_dependency_order", lambda *arguments: sort(*arguments)[::-1])
    monkeypatch.delenv("DECLSCHED_TRACEBACK")
    ran, written = solve(loops_in_a_row(1, scheduled=True))
    assert (ran.status, written) == (70, None) and "Traceback" not in ran.errors


def test_sarif_has_a_rule_a_place_and_the_related_places():
    ran = declsched("verify", ROOT / "examples/split-header.spvasm", "--sarif")
    (run,) = json.loads(ran.output)["runs"]
    (result,) = run["results"]
    assert (ran.status, result["ruleId"], result["level"]) == (
        1,
        run["tool"]["driver"]["rules"][0]["id"],
        "error",
    )
    places = [each["physicalLocation"] for each in result["locations"] + result["relatedLocations"]]
    assert sorted(place["region"]["startLine"] for place in places) == [28, 34, 40]
    assert places[0]["artifactLocation"]["uri"].endswith("/examples/split-header.spvasm")


@pytest.mark.parametrize("options", [[], ["--time-limit", "100"]], ids=["in process", "in a worker"])
def test_a_terminal_shows_progress_and_ctrl_c_stops_the_run(options, tmp_path):
    (tmp_path / "in.json").write_text(json.dumps(loops_in_a_row(1000, scheduled=False)))
    ours, theirs = pty.openpty()
    command = [*DECLSCHED, "solve", tmp_path / "in.json", "-o", tmp_path / "out", *options]
    listen = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)  # a job in the background ignores it
    with subprocess.Popen(
        command, preexec_fn=listen, stderr=theirs, cwd=ROOT, env={**os.environ, "TERM": "xterm"}
    ) as process:
        os.close(theirs)
        shown = b""
        while shown.count(b"solving") < 3:
            shown += os.read(ours, 4096)
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 130
    os.close(ours)
    assert not (tmp_path / "out").exists()


def test_a_wheel_finds_its_rules_outside_the_checkout(tmp_path):
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=ROOT, check=True
    )
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path)
    script = "from declsched import cli; from declsched.support import resources; print(resources.ROOT, flush=True); cli.main()"
    command = [sys.executable, "-c", script, "solve", ROOT / "examples/blur.spvasm", "--json"]
    folder, report = subprocess.run(
        command, cwd=tmp_path, capture_output=True, check=True, text=True
    ).stdout.splitlines()
    assert folder.startswith(str(tmp_path)) and '"optimal"' in report


def test_the_encodings_folder_cannot_shadow_the_standard_library():
    assert not list((ROOT / "encodings").rglob("*.py"))


def test_each_possessive_group_has_the_ending_that_debian_12s_python_needs():
    sources = "".join(path.read_text() for path in (ROOT / "declsched").rglob("*.py"))
    endings = re.findall(r"(.{4}[^\\])\)[*+?]\+", sources)
    assert set(endings) == {"|(?!)"}


@pytest.mark.parametrize("form", ["json", "sched"])
def test_the_manuals_problems_are_solved(form):
    text, *_ = re.findall(rf"```{form}\n(.*?)```", (ROOT / "docs/formats.md").read_text(), re.DOTALL)
    assert solve(text)[0].functions[0]["cost"]["work"]["after"] == 34
