"""`compare --llc`, on the real llc and on wrappers that make it misbehave."""

import json
import os
import signal
import subprocess
import sys

import pytest

from declsched.api import back_end
from declsched.formats.mir.pipeline import LlcPipeline, StopPoint
from tests.kit.command import declsched
from tests.kit.outside import ROOT, call, require, shared
from tests.kit.waiting import wait_for_the_end_of, wait_until

SUM = """
target triple = "TRIPLE"
define void @sum(ptr noalias %a, ptr noalias %b, i32 %n) {
  %x = load volatile i32, ptr %a
  %y = mul i32 %x, %n
  store volatile i32 %y, ptr %b
  %p = getelementptr i32, ptr %a, i32 5
  %u = load i32, ptr %p
  %v = mul i32 %u, %u
  %q = getelementptr i32, ptr %b, i32 9
  store i32 %v, ptr %q
  ret void
}
"""


def module(folder, triple="aarch64-linux-gnu"):
    path = folder / f"{triple or 'host'}.ll"
    path.write_text(SUM.replace("TRIPLE", triple) if triple else SUM.replace('target triple = "TRIPLE"', ""))
    return path


def wrapper(folder, body):
    """A shell script around llc 22, which notes each call."""
    require("llc-22")
    path = folder / "llc"
    path.write_text(f'#!/bin/sh\necho "$*" >> {folder}/calls\n{body}\nexec llc-22 "$@"\n')
    path.chmod(0o755)
    return path


def compare(llc, *arguments, **more):
    return declsched("compare", "--llc", llc, "--jobs", 1, *arguments, **more)


def stops(folder):
    return [word for word in (folder / "calls").read_text().split() if word.startswith("-stop-")]


def test_a_whole_back_end_is_judged_and_the_end_of_a_pass_serves_as_the_start_of_the_next(tmp_path):
    llc, path = wrapper(tmp_path, ""), module(tmp_path)
    ran = declsched("compare", "--llc", f"{llc} -O2 -verify-machineinstrs", path, "--json")
    files = json.loads(ran.output)["files"]
    expected = "early-machinelicm machine-cse machine-sink machine-scheduler machinelicm postra-machine-sink"
    assert [file["pass"] for file in files] == [*expected.split(), "postmisched", "block-placement"]
    assert ran.status == 0 and {file["path"] for file in files} == {str(path)}
    assert {function["verdict"] for function in ran.functions} == {"proved", "unchanged"}
    assert len(stops(tmp_path)) == 2 * len(files) - 3


def test_amdgpu_runs_a_pass_twice_and_inserts_others_behind_its_scheduler(tmp_path):
    llc, path = wrapper(tmp_path, ""), module(tmp_path, "amdgcn-amd-amdhsa")
    ran = compare(f"{llc} -mcpu=gfx90a", path, "--pass", "machine-cse", "--pass", "machine-scheduler")
    assert ["machine-cse", "2"] in [line.split()[:2] for line in ran.text.splitlines()]
    assert {"-stop-after=machine-cse,1", "-stop-before=amdgpu-pre-ra-optimizations"} <= set(stops(tmp_path))
    assert not ran.errors


def test_the_table_is_that_of_the_llc_and_bitcode_and_a_module_without_a_triple_serve(tmp_path):
    bitcode = call("opt-19", module(tmp_path), "-o", "-").stdout
    ran = compare("llc-19", "-", module(tmp_path, ""), "--pass", "machine-scheduler", stdin=bitcode)
    assert ran.status == 0 and "2 runs of a pass" in ran.text
    require("llc-14")
    refused = compare("llc-14", module(tmp_path))
    assert refused.status == 2 and "none for 14" in refused.errors


def test_a_wrong_pass_is_named_and_its_pair_is_kept_until_the_next_run(tmp_path):
    good, bad = (ROOT / "examples" / name for name in ("clamp.mir", "clamp.broken.mir"))
    llc = wrapper(
        tmp_path,
        f'case "$*" in *-stop-before*) out={good};; *-stop-after*) out={bad};; esac\n'
        '[ -n "$out" ] && { llc-22 "$@" > /dev/null; exec cat "$out"; }',
    )
    path, keep = module(tmp_path), tmp_path / "keep"
    before, after = keep / "postmisched.before.mir", keep / "postmisched.after.mir"
    ran = compare(llc, path, "--pass", "postmisched", "--keep", keep)
    assert ran.status == 1 and f"the first wrong pass is postmisched, on clamp of {path}" in ran.text
    assert f"{after}:141: error" in ran.text
    assert declsched("compare", before, after).status == 1
    (run,) = json.loads(compare(llc, path, "--pass", "postmisched", "--sarif").output)["runs"]
    assert run["invocations"][0]["exitCode"] == 1
    assert run["results"][0]["properties"] == {"verdict": "wrong", "pass": "postmisched"}
    assert compare("llc-22", path, "--pass", "postmisched", "--keep", keep).status == 0
    assert not list(keep.iterdir())


@pytest.mark.parametrize(
    ("case", "name"), [("read-sunk-past-barrier", "machine-sink"), ("hoisted-undef-operand", "branch-folder")]
)
def test_faults_of_llc_22_are_called_wrong(case, name):
    require("llc-22")
    ran = compare(
        f"llc-22 -start-before={name}", shared(f"mir/cases/{case}.before.mir"), "--pass", name, "--json"
    )
    assert ran.status == 1 and [function["verdict"] for function in ran.functions] == ["wrong"]


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (
            "echo 'LLVM ERROR: out of luck' >&2; kill -ABRT $$",
            "llc crashed (Aborted): LLVM ERROR: out of luck",
        ),
        ("exec llc-22 -debug-pass=Arguments -o -", "llc does not stop in the right place"),
        ('exec llc-22 "$@" > /dev/null', "llc printed no Machine IR"),
    ],
)
def test_a_pair_that_cannot_be_made_is_a_gap(tmp_path, body, cause):
    llc = wrapper(tmp_path, f'case "$*" in *-stop-*=postmisched*|*-stop-before=block*) {body};; esac')
    arguments = module(tmp_path), "--pass", "machine-sink", "--pass", "postmisched"
    ran = compare(llc, *arguments)
    assert ran.status == 3 and f"postmisched was not judged: {cause}" in ran.errors


@pytest.mark.parametrize(
    ("options", "arguments", "cause"),
    [
        ("", ["--pass", "post-RA-sched"], "runs no pass 'post-RA-sched' on machine code"),
        ("", ["--pass", "codegenprepare"], "runs no pass 'codegenprepare'"),
        ("", ["--pass", "machine-sink", "--function", "other"], "no file has a function 'other'"),
        ("", ["--log", "x"], "--llc does not go with --log"),
        ("-O0", [], "no pass that moves code"),
        ("-run-pass=machine-sink", [], "leave -run-pass out"),
        ("-o x.s", [], "leave -o out"),
        ("-no-such-option", [], "Unknown command line argument '-no-such-option'"),
    ],
)
def test_what_cannot_be_judged_is_refused_with_its_cause(tmp_path, options, arguments, cause):
    require("llc-22")
    ran = compare(f"llc-22 {options}", module(tmp_path), *arguments)
    assert ran.status == 2 and cause in ran.errors


def test_a_file_that_llc_cannot_read_is_named_and_the_others_are_judged(tmp_path):
    require("llc-22")
    bad = tmp_path / "bad.ll"
    bad.write_text("define void @f() {\n  ret i32 0\n}\n")
    ran = compare("llc-22", bad, tmp_path / "absent.ll", module(tmp_path), "--pass", "machine-sink")
    assert ran.status == 2 and "1 run of a pass" in ran.text
    assert (
        f"{bad}:2:7: error: value doesn't match" in ran.errors and "absent.ll: cannot read it" in ran.errors
    )


def test_an_llc_that_hangs_is_stopped(monkeypatch):
    monkeypatch.setattr(back_end, "_SECONDS", 0.2)
    hanging = back_end.BackEnd(back_end.LlcInput("x.ll", b""), ("sh", "-c", "sleep 60"), LlcPipeline(()), [])
    snapshot = back_end._stopped((hanging, StopPoint(LlcPipeline(()), ["-stop-after=machine-sink"])))
    assert snapshot.failure == "llc was stopped at the time limit"


def test_a_signal_leaves_no_llc_and_no_folder(tmp_path):
    llc = wrapper(tmp_path, f'case "$*" in *-stop-*) echo $$ > {tmp_path}/pid; exec sleep 60;; esac')
    scratch, pid = tmp_path / "scratch", tmp_path / "pid"
    scratch.mkdir()
    words = [sys.executable, "-m", "declsched", "compare", "--llc", llc, module(tmp_path), "--jobs", "1"]
    with subprocess.Popen(words, env=os.environ | {"TMPDIR": str(scratch)}) as process:
        wait_until(lambda: pid.exists() and pid.read_text().strip())
        process.terminate()
        assert process.wait() == -signal.SIGTERM
    wait_for_the_end_of(int(pid.read_text()))
    wait_until(lambda: not list(scratch.iterdir()))
