"""`declsched hunt`, against tools whose faults are known."""

import json
import os
import shlex
import shutil
import signal
import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest

from declsched.hunting import folder as folders
from tests.kit import outside
from tests.kit.command import declsched
from tests.kit.waiting import wait_for_the_end_of, wait_until

SCHEDULER = shlex.join([sys.executable, "-S", str(outside.ROOT / "tests/kit/schedulers.py")])
STORED = outside.ROOT / "tests/stored/hunt-1"
# It crashes on a select, refuses a switch, and passes anything else on.
PICKY = """sh -c 'grep -q select "$0" && kill -SEGV $$; grep -q switch "$0" && { echo no switches >&2; exit 1; }; cat "$0"' {in}"""


def hunt(folder, *commands, options=(), format="json", programs=4):
    runs = [word for command in commands for word in ("--run", command)]
    return declsched(
        "hunt", *runs, "--format", format, "--programs", programs, "-o", folder, "-j1", "--json", *options
    )


def report_of(ran, status=1):
    assert ran.status == status, ran.errors
    return json.loads(ran.output)


def again(finding):
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    return subprocess.run(
        [Path(finding["input"]).with_name("again.sh")], capture_output=True, text=True, env=environment
    )


def test_each_known_fault_is_found_and_shrunk_and_right_passes_give_nothing(tmp_path):
    faults = {
        f"{SCHEDULER} early forgets-arguments": "use-before-def",
        f"{SCHEDULER} late phi-uses-in-its-block": "phi-input-dominates",
        f"{SCHEDULER} inline loop-merge-stays-below": "back-edge-to-loop",
    }
    right = [command.rpartition(" ")[0] for command in faults]
    report = report_of(hunt(tmp_path, *faults, *right, options=["--seed", 12]))
    assert {each["command"]: each["rule"] for each in report["findings"]} == faults
    assert report["declsched"] == 1 and report["programs"] == 4
    page = (tmp_path / "index.html").read_text()
    for finding in report["findings"]:
        assert finding["kind"] == "invalid" and finding["blocks"] <= 4 and finding["nodes"] <= 3
        assert declsched("verify", finding["input"]).status == 0
        assert finding["rule"] in declsched("verify", finding["output"], "--json").rules
        assert f"[{finding['rule']}]" in Path(finding["input"]).with_name("diagnostic.txt").read_text()
        assert f"[{finding['rule']}]" in page and list(Path(finding["input"]).parent.glob("picture.*"))
    shown = again(report["findings"][0])
    assert shown.returncode == 1 and report["findings"][0]["rule"] in shown.stdout


def test_a_diamond_that_is_hung_outside_the_one_around_it(tmp_path):
    commands = f"{SCHEDULER} place", f"{SCHEDULER} place ignores-nesting"
    (finding,) = report_of(hunt(tmp_path, *commands, options=["--unscheduled", "--seed", 11], programs=1))[
        "findings"
    ]
    assert finding["command"] == commands[1] and finding["blocks"] <= 6
    assert len(json.loads(Path(finding["input"]).read_text())["functions"][0]["regions"]) == 2


def test_a_crash_is_a_finding_and_a_refusal_is_only_counted_and_a_longer_hunt_goes_on(tmp_path):
    report_of(hunt(tmp_path / "parts", PICKY, format="llvm", programs=3))
    parts, whole = (
        report_of(hunt(tmp_path / name, PICKY, format="llvm", programs=10)) for name in ("parts", "whole")
    )
    assert json.dumps(parts).replace("parts", "whole") == json.dumps(whole)
    (finding,), (tally,) = whole["findings"], whole["commands"]
    assert (finding["kind"], finding["rule"], finding["blocks"], finding["output"]) == (
        "crash",
        "SIGSEGV",
        1,
        None,
    )
    assert (
        tally["failed"] == finding["count"] and tally["refused"] and "no switches" in tally["first_refusal"]
    )
    assert tally["passed"] + tally["refused"] + tally["failed"] == 10
    other = hunt(tmp_path / "whole", PICKY, format="llvm", options=["--seed", 1])
    assert other.status == 2 and "another --seed" in other.errors


def test_a_tool_that_changes_nothing_gives_nothing(tmp_path):
    report = report_of(hunt(tmp_path, "cp {in} {out}", "cat", format="spirv"), status=0)
    assert not report["findings"] and [each["passed"] for each in report["commands"]] == [4, 4]


@pytest.mark.parametrize(
    ("command", "complaint"),
    [
        ("no-such-tool {in}", "names no program"),
        ("sh -c 'echo unknown flag >&2; echo see --help >&2; exit 2'", "unknown flag"),
        ("echo hello", "no schedule that can be read"),
    ],
)
def test_a_command_that_never_works_is_a_usage_error(tmp_path, command, complaint):
    ran = hunt(tmp_path, command)
    assert ran.status == 2 and complaint in ran.errors and not ran.output and not list(tmp_path.iterdir())


def test_ctrl_c_keeps_the_findings_and_leaves_nothing_running(tmp_path):
    """The tool stalls once the first finding is on disk, so the interrupt comes before that is shrunk."""
    stall = f"test -e {tmp_path}/go || test ! -d {tmp_path}/hunt/findings || {{ echo $$ > {tmp_path}/pid; exec sleep 600; }}; "
    command = PICKY.replace("'", f"'{stall}", 1)
    options = [
        "--run",
        command,
        "--format",
        "llvm",
        "--programs",
        "8",
        "--time-limit",
        "600",
        "-j1",
        "--json",
    ]
    arguments = [sys.executable, "-m", "declsched", "hunt", *options, "-o", tmp_path / "hunt"]
    listen = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)  # a job in the background ignores it
    with subprocess.Popen(
        arguments, stdout=subprocess.PIPE, stderr=subprocess.PIPE, cwd=outside.ROOT, preexec_fn=listen
    ) as process:
        wait_until(lambda: (tmp_path / "pid").exists() and (tmp_path / "pid").read_text())
        process.send_signal(signal.SIGINT)
        output, errors = process.communicate()
    wait_for_the_end_of((tmp_path / "pid").read_text())
    (kept,) = json.loads(output)["findings"]
    assert process.returncode == 130 and b"Traceback" not in errors
    assert not kept["shrunk"] and Path(kept["input"]).exists() and (tmp_path / "hunt/index.html").exists()
    (tmp_path / "go").touch()
    resumed = report_of(declsched("hunt", *options, "-o", tmp_path / "hunt"))
    assert resumed["programs"] == 8 and [each["blocks"] for each in resumed["findings"]] == [1]


def failing_on_runs(folder, first, last, failure, otherwise=":"):
    """A tool that counts its runs, from 1."""
    is_due = f"echo >> {folder}/runs; n=$(wc -l < {folder}/runs); [ $n -ge {first} -a $n -le {last} ]"
    return shlex.join(["sh", "-c", f'{is_due} && {failure}; {otherwise}; cat "$0"', "{in}"])


@pytest.mark.parametrize(("last", "failure"), [(3, "exec sleep 60"), (2, "kill -SEGV $$")])
def test_a_failure_that_does_not_repeat_is_no_fault(tmp_path, last, failure):
    """Run 1 is the probe, and a hang is tried twice at once."""
    tool = failing_on_runs(tmp_path, 2, last, failure)
    report = report_of(hunt(tmp_path / "out", tool, options=["--time-limit", 1], programs=1), status=0)
    assert [finding["repeats"] for finding in report["findings"]] == [False]
    assert [(tally["passed"], tally["failed"]) for tally in report["commands"]] == [(1, 0)]


@pytest.mark.parametrize("stages", [[10], [1, 10]])
def test_a_failure_by_chance_does_not_hide_a_real_one_of_the_same_signature(tmp_path, stages):
    is_later = f"! cmp -s {tmp_path}/first $0"
    real = f"{is_later} && grep -q select $0 && kill -SEGV $$"
    tool = failing_on_runs(tmp_path, 2, 2, f"cp $0 {tmp_path}/first && kill -SEGV $$", real)
    runs = [hunt(tmp_path / "out", tool, format="llvm", programs=count) for count in stages]
    assert [ran.status for ran in runs[:-1]] == [0] * (len(stages) - 1)
    report = report_of(runs[-1])
    (finding,), (tally,) = report["findings"], report["commands"]
    assert finding["program"] > 0 and finding["shrunk"] and "select" in Path(finding["input"]).read_text()
    assert tally["failed"] == finding["count"] == 10 - tally["passed"]


def test_a_cluster_finds_and_shrinks(tmp_path):
    try:
        from distributed import LocalCluster
    except ImportError:
        outside.missing("Dask is not installed")
    with LocalCluster(
        host="127.0.0.1", n_workers=1, threads_per_worker=2, dashboard_address=None, local_directory=tmp_path
    ) as cluster:
        far = hunt(tmp_path / "far", PICKY, format="llvm", options=["--cluster", cluster.scheduler_address])
    assert [(each["rule"], each["blocks"]) for each in report_of(far)["findings"]] == [("SIGSEGV", 1)]


def test_a_stored_hunt_opens_whole_and_goes_on(tmp_path):
    shutil.copytree(STORED, tmp_path, dirs_exist_ok=True)
    before = json.loads((STORED / "hunt.json").read_text())
    commands = [each["command"] for each in before["commands"]]
    report_of(hunt(tmp_path, *commands, format="llvm", programs=before["programs"]))
    assert json.loads((tmp_path / "hunt.json").read_text()) == before
    assert "select i1" in (tmp_path / "index.html").read_text()
    report = report_of(hunt(tmp_path, *commands, format="llvm", programs=before["programs"] + 2))
    assert report["programs"] == before["programs"] + 2 and len(report["findings"]) == len(before["findings"])


def test_a_stored_folder_keeps_its_invalid_and_wrong_outputs(tmp_path):
    stored = STORED.with_name("hunt-1-verdicts")
    shutil.copytree(stored, tmp_path, dirs_exist_ok=True)
    before = json.loads((stored / "hunt.json").read_text())
    commands = [each["command"] for each in before["commands"]]
    report = report_of(hunt(tmp_path, *commands, format="llvm", programs=before["programs"]))
    assert [finding["kind"] for finding in report["findings"]] == ["invalid", "wrong"]
    assert json.loads((tmp_path / "hunt.json").read_text()) == before
    for path in stored.glob("findings/*/*.ll"):
        assert (tmp_path / path.relative_to(stored)).read_bytes() == path.read_bytes()


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        ('"declsched": 1', '"declsched": 2', "needs a newer declsched"),
        ('"programs": ', '"programs" ', r"hunt.json:\d+: this is not JSON"),
        ('"input": "findings/', '"input": "findings/../../', '"input" is missing or damaged'),
        ('"count": ', '"counted": ', '"count" is missing or damaged'),
    ],
)
def test_a_damaged_folder_is_refused(tmp_path, old, new, complaint):
    (tmp_path / "hunt.json").write_text((STORED / "hunt.json").read_text().replace(old, new))
    with pytest.raises(folders.InputError, match=complaint):
        folders.stored(tmp_path)


def test_a_folder_of_something_else_is_left_alone(tmp_path):
    (tmp_path / "index.html").write_text("mine")
    assert "not a hunt's folder" in hunt(tmp_path, "cat").errors
    assert (tmp_path / "index.html").read_text() == "mine"
