"""The text for a bug report. Its commands are run from the text alone."""

import json
import os
import re
import shlex
import shutil
import subprocess

import pytest

from declsched.hunting.artifacts import artifacts_of
from declsched.hunting.issue import issue_text
from declsched.hunting.reducer import Case
from declsched.hunting.signatures import HANG
from declsched.hunting.trials import Command, trial, try_one
from tests.hunting.test_hunt import STORED, hunt, report_of
from tests.kit import outside

CASES = outside.ROOT / "docs/findings"
TIMES_EIGHT = b"define i32 @f(i32 %a) {\nentry:\n  %r = mul i32 %a, 8\n  ret i32 %r\n}\n"


def issue(command, format, data, seconds=60):
    case = Case(Command(command, tuple(shlex.split(command)), seconds, 2048), format, data, HANG)
    found = issue_text((case, None))
    return found.markdown.decode(), found.guilty_pass


def follow(text, folder):
    """As a maintainer would: in an empty folder. The first command that fails ends it."""
    (_, script), *others = re.findall(r"^(`{3,})sh\n(.*?)\n\1$", text, re.MULTILINE | re.DOTALL)
    assert not others and "declsched" not in script
    (folder / "empty").mkdir()
    return subprocess.run(["sh", "-exc", script], cwd=folder / "empty", capture_output=True, text=True)


def last_command(ran):
    return [line for line in ran.stderr.splitlines() if line.startswith("+ ")][-1].removeprefix("+ ")


@pytest.mark.parametrize(
    ("case", "options", "guilty", "failing"),
    [
        ("optimise-4", "-O", "merge-return", "spirv-val output.spv"),
        ("optimise-1", "-O", "loop-unroll", "spirv-opt -O input.spv -o output.spv"),
        ("code-sink-1", "--ccp --code-sink --merge-blocks", "code-sink", "timeout 1 spirv-opt"),
    ],
)
def test_the_commands_fail_as_the_hunt_saw_it_and_the_pass_is_named(case, options, guilty, failing, tmp_path):
    outside.call("spirv-opt", "--version")
    command = f"{shutil.which('spirv-opt')} {options} {{in}} -o {{out}}"
    seconds = 1 if "timeout" in failing else 60
    text, found = issue(command, "spirv", (CASES / f"{case}.spvasm").read_bytes(), seconds)
    assert found == guilty and f"`{guilty}`" in text.partition("\n")[0]
    assert "SPIRV-Tools" in text and "/spirv-opt" not in text
    ran = follow(text, tmp_path)
    assert ran.returncode and last_command(ran).startswith(failing)


def test_a_wrong_result_names_its_pass_and_what_differs(tmp_path):
    outside.call("spirv-opt", "--version")
    command = "spirv-opt --ccp --loop-unroll --merge-blocks {in} -o {out}"
    text, guilty = issue(command, "spirv", (CASES / "unroll-5.spvasm").read_bytes())
    assert guilty == "loop-unroll" and "in the earlier file, and" in text
    ran = follow(text, tmp_path)
    assert ran.returncode == 0 and "OpStore" in ran.stdout and "OpLoopMerge" not in ran.stdout


@pytest.mark.parametrize(("release", "guilty"), [(14, "InstCombinePass"), (22, "instcombine")])
def test_bisection_finds_the_pass_of_an_llvm_pipeline(release, guilty, tmp_path):
    """This opt gets wrong the shift that instcombine makes."""
    outside.call(f"opt-{release}", "--version")
    (tmp_path / "opt.sh").write_text(f'opt-{release} "$@" | sed s/shl/lshr/\n')
    text, found = issue(f"sh {tmp_path}/opt.sh -O2 -S", "llvm", TIMES_EIGHT)
    assert found == guilty and f"LLVM version {release}." in text
    assert "lshr i32 %a, 3" in follow(text, tmp_path).stdout


def test_a_crash_of_llvm_goes_by_its_stack_dump(tmp_path):
    outside.call("llc-22", "--version")
    command = "llc-22 -O2 -mtriple=spirv-unknown-vulkan1.3-compute -filetype=obj {in} -o {out}"
    text, guilty = issue(command, "llvm", (CASES / "llc-2.ll").read_bytes())
    assert guilty == "SPIRV legalize bitcast pass" and "/usr/" not in text and "/lib/" not in text
    assert last_command(follow(text, tmp_path)).startswith("llc-22")


def test_names_stay_text_and_no_path_is_told(tmp_path, monkeypatch):
    outside.call("opt-22", "--version")
    (tmp_path / "opt").symlink_to(shutil.which("opt-22"))
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    home = tmp_path / "home of ada"
    home.mkdir()
    monkeypatch.setenv("HOME", str(home))
    tool = home / "tool"
    tool.write_text(
        '#!/bin/sh\n[ "$1" = --version ] && exit 1\n'
        'printf "%s\\n" "$0" "/opt/secret/src/gcm.cpp:7" "\\`\\`\\`" "$1" >&2; kill -SEGV $$\n'
    )
    tool.chmod(0o755)
    option = "-x $(touch ran) `touch ran` '````"
    data = TIMES_EIGHT.replace(b"%r", b'%"$(touch ran) `touch ran` \\0A"') + b"; `````\n"
    text, guilty = issue(shlex.join([str(tool), option, "{in}"]), "llvm", data)
    assert guilty is None and "does not tell" in text and "gcm.cpp:7" in text
    assert not re.search("ada|secret", text) and str(tmp_path) not in text
    ran = follow(text, tmp_path)
    assert ran.returncode and option in ran.stderr
    assert (tmp_path / "empty/input.ll").read_bytes() == data
    assert sorted(os.listdir(tmp_path / "empty")) == ["input.ll", "output.ll"]


def test_a_hunt_writes_the_text_and_keeps_the_pass(tmp_path):
    outside.call("spirv-opt", "--version")
    command = "spirv-opt --ccp --loop-unroll {in} -o {out}"
    report = report_of(hunt(tmp_path / "found", command, format="spirv", programs=1, options=["--seed", 28]))
    assert {finding["guilty_pass"] for finding in report["findings"]} == {"loop-unroll"}
    assert (
        report_of(hunt(tmp_path / "found", command, format="spirv", programs=1, options=["--seed", 28]))
        == report
    )
    text = min((tmp_path / "found").glob("findings/*/issue.md")).read_text()
    assert last_command(follow(text, tmp_path)) == "spirv-val output.spv"
    assert "issue.md" in (tmp_path / "found/index.html").read_text()


def test_a_stored_hunt_gains_the_texts_and_its_signatures_read_plainly(tmp_path):
    shutil.copytree(STORED.with_name("hunt-1-verdicts"), tmp_path, dirs_exist_ok=True)
    before = json.loads((tmp_path / "hunt.json").read_text())
    commands = [tally["command"] for tally in before["commands"]]
    report_of(hunt(tmp_path, *commands, format="llvm", programs=before["programs"]))
    assert len(list(tmp_path.glob("findings/*/issue.md"))) == len(before["findings"])
    for finding in before["findings"]:
        command = Command(finding["command"], tuple(shlex.split(finding["command"])), 60, 2048)
        verdict = try_one(trial(command, "llvm", (tmp_path / finding["input"]).read_bytes()))
        assert verdict.signature == (finding["kind"], finding["rule"], finding["detail"])
    page = (tmp_path / "index.html").read_text()
    assert "X uses its own result" in page and "the two files differ at X" in page and "astray" not in page


def test_a_hunt_goes_on_though_the_user_has_removed_or_spoilt_a_case(tmp_path):
    shutil.copytree(STORED.with_name("hunt-1-verdicts"), tmp_path, dirs_exist_ok=True)
    before = json.loads((tmp_path / "hunt.json").read_text())
    removed, spoilt = (tmp_path / finding["input"] for finding in before["findings"])
    shutil.rmtree(removed.parent)
    spoilt.write_text("define")
    commands = [tally["command"] for tally in before["commands"]]
    report_of(hunt(tmp_path, *commands, format="llvm", programs=before["programs"]))
    assert not list(tmp_path.glob("findings/*/issue.md"))


def test_the_picture_points_into_the_input_at_an_effect_that_was_dropped():
    command = Command("grep -v store", ("grep", "-v", "store"), 60, 2048)
    data = b"define void @f(ptr %p) {\nentry:\n  store i32 7, ptr %p\n  ret void\n}\n"
    verdict = try_one(trial(command, "llvm", data))
    files = artifacts_of(Case(command, "llvm", data, verdict.signature), verdict).files
    picture = (files.get("picture.svg") or files["picture.dot"]).decode().replace("\xa0", " ")
    assert "! store i32 7, ptr %p" in picture and "^ effect-dropped" in picture
