"""`compare --known`: what an earlier report lists is shown, and only what is new fails the run."""

import json
import shutil

import pytest

import declsched as library
from tests.cli.test_compare_llc import module, wrapper
from tests.cli.test_gates import GOOD, INVALID, SKIPPED, WRONG, status_in_every_form, write
from tests.cli.test_many_logs import CLEAN, END
from tests.comparison.test_log import FIRST, HOISTED, LOG, SUNK, judge
from tests.kit.command import declsched


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def accept(*arguments):
    with open("known.json", "wb") as report:
        report.write(declsched("compare", *arguments, "--json", "--jobs", 1).output)


def gate(*arguments):
    return declsched("compare", *arguments, "--known", "known.json", "--jobs", 1)


def test_a_known_finding_is_shown_in_every_form_and_fails_nothing(tmp_path):
    log = write(tmp_path / "a.log", LOG)
    accept("--log", log)
    write(log, "a warning moves every line\n" + LOG)
    assert status_in_every_form("compare", "--log", log, "--known", "known.json") == 0
    ran = gate("--log", log, "--keep", "kept")
    assert ": known: " in ran.text and "f: wrong (known)" in ran.text and "error" not in ran.text
    assert ran.errors == "1 finding: 1 known, 0 new\n" and not (tmp_path / "kept").exists()
    (function,) = [function for function in gate("--log", log, "--json").functions if function["violations"]]
    assert (function["verdict"], function["known"], function["violations"][0]["known"]) == (
        "wrong",
        True,
        True,
    )
    (result,) = json.loads(gate("--log", log, "--sarif").output)["runs"][0]["results"]
    assert result["baselineState"] == "unchanged" and result["suppressions"][0]["kind"] == "external"


@pytest.mark.parametrize(
    ("name", "log"),
    [
        ("b.log", LOG),
        ("a.log", LOG.replace("GVNHoistPass", "LICMPass")),
        ("a.log", LOG.replace("@f(", "@h(").replace(" on f", " on h")),
        ("a.log", LOG.replace(HOISTED, SUNK.replace("ret i32 0", "ret i32 1"))),
    ],
    ids=["file", "pass", "function", "rule"],
)
def test_each_part_of_the_key_makes_a_finding_new(tmp_path, name, log):
    accept("--log", write(tmp_path / "a.log", LOG))
    ran = gate("--log", write(tmp_path / name, log), "--sarif")
    (result,) = json.loads(ran.output)["runs"][0]["results"]
    assert ran.status == 1 and (result["baselineState"], result["suppressions"]) == ("new", [])


def test_the_pass_that_is_accused_and_kept_is_the_first_new_one(tmp_path):
    accept("--log", write(tmp_path / "a.log", LOG))
    worse = LOG.replace(END, f"*** IR Dump After DSEPass on f ***\n{HOISTED.replace('i32 0', 'i32 1')}{END}")
    worse = worse.replace("global i32 1", "global i32 0")
    ran = gate("--log", write(tmp_path / "a.log", worse), "--keep", "kept")
    assert ran.status == 1 and "the first newly wrong pass is DSEPass" in ran.text
    assert (tmp_path / "kept/DSEPass.after.ll").exists()


def test_a_report_that_was_made_with_known_serves_as_the_next(tmp_path):
    log = write(tmp_path / "a.log", LOG)
    accept("--log", log)
    (tmp_path / "known.json").write_bytes(gate("--log", log, "--json").output)
    assert gate("--log", log).status == 0
    assert "lists 1 that this run did not find" in gate("--log", write(log, CLEAN)).errors


@pytest.mark.parametrize(
    ("then", "now", "new"),
    [
        (["/ci/build/a.log"], ["logs/a.log"], []),
        (
            ["C:\\build\\x\\a.log", "C:\\build\\y\\a.log"],
            ["logs/x/a.log", "logs/z/a.log.gz", "logs/w/a.log"],
            ["z", "w"],
        ),
        (["old/x/a.log"], ["logs/x/a.log", "logs/y/a.log"], ["y"]),
        (["old/a.log"], ["logs/a.log", "logs/y/a.log"], ["y"]),
        (["old/x/a.log", "old/y/a.log"], ["logs/z/a.log"], ["z"]),
        (["logs/a.log"], ["logs/a.log.gz"], []),
    ],
)
def test_a_report_from_another_folder_or_machine(tmp_path, then, now, new):
    report = json.loads(judge(LOG, "--json").output)
    report["files"] = [file | {"path": path} for path in then for file in report["files"]]
    write(tmp_path / "known.json", json.dumps(report))
    for path in now:
        write(tmp_path / path, LOG)
    files = json.loads(gate("--log", *now, "--pass", "gvn-hoist", "--json").output)["files"]
    assert [file["path"].split("/")[1] for file in files if not file["functions"][-1].get("known")] == new


def test_a_pipe_stands_for_the_one_file_of_the_report(tmp_path):
    accept("--log", write(tmp_path / "a.log", LOG))
    assert judge(LOG, "--known", "known.json").status == 0


def test_a_known_cut_excuses_only_a_cut_at_that_pass(tmp_path):
    log = write(tmp_path / "a.log", CLEAN.removesuffix(END))
    accept("--log", log)
    ran = gate("--log", log)
    assert ran.status == 0 and ": known: the log is cut off" in ran.errors
    assert (
        gate(
            "--log",
            write(log, f"*** IR Dump At Start ***\n{FIRST}*** IR Dump After DSEPass on f ***\n{SUNK}"),
        ).status
        == 3
    )


def test_folders_with_wrong_undecided_skipped_and_unpaired_files(tmp_path):
    pairs = {"a.ll": (GOOD, WRONG), "b.ll": (GOOD, GOOD + SUNK), "c.ll": (SKIPPED, SKIPPED.replace("1", "2"))}
    for name, (before, after) in pairs.items():
        write(tmp_path / "one/before" / name, before)
        write(tmp_path / "one/after" / name, after)
    write(tmp_path / "one/before/alone.ll", GOOD)
    accept("one/before", "one/after")
    shutil.move("one", "two")
    assert gate("two/before", "two/after").status == 0
    assert library.compare("two/before/a.ll", "two/after/a.ll", known="known.json").ok
    write(tmp_path / "two/after/b.ll", GOOD + SUNK + GOOD.replace("@g", "@new"))
    assert gate("two/before", "two/after").status == 3
    write(tmp_path / "two/after/b.ll", WRONG + SUNK)
    assert gate("two/before", "two/after").status == 1


def test_a_new_undecided_function_of_a_log_is_named(tmp_path):
    accept("--log", write(tmp_path / "a.log", CLEAN))
    ran = gate(
        "--log",
        write(tmp_path / "a.log", CLEAN.replace(SUNK, SUNK.replace("\nattributes", f"{GOOD}\nattributes"))),
    )
    assert ran.status == 3 and "LICMPass: g: undecided" in ran.text


def test_a_back_end_with_a_known_fault_and_a_skipped_pass(tmp_path):
    faulty = 'case "$*" in *-stop-after=machine-sink*) llc-22 "$@" | sed "s/, 9 ::/, 8 ::/"; exit;; esac'
    command = "--llc", wrapper(tmp_path, faulty), "--pass", "machine-sink", "--pass", "postmisched"
    accept(*command, module(tmp_path))
    assert json.loads((tmp_path / "known.json").read_text())["exit_status"] in (1, 3)
    (tmp_path / "elsewhere").mkdir()
    moved = module(tmp_path / "elsewhere")
    ran = gate(*command, moved, "--time-limit", 60)
    assert ran.status == 0 and "1 known, 0 new" in ran.errors
    ran = declsched("compare", *command, moved, "--skip-pass", "machine-sink", "--jobs", 1)
    assert ran.status == 0 and "postmisched" in ran.text and "machine-sink" not in ran.text


def test_an_unreadable_file_is_never_known(tmp_path):
    pair = write(tmp_path / "a.ll", GOOD), write(tmp_path / "b.ll", "junk")
    accept(*pair)
    assert gate(*pair).status == 2


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "it is empty"),
        ('{"declsched": 1,\n"files": [{"path"', "known.json:2: this is not a report"),
        ("[]", "not a report"),
        ("null", "not a report"),
        ("[" * 100_000, "not a report"),
        (b"\xff\xfe\xfd", "not a report"),
        ('{"declsched": 1, "functions": []}', "not a report"),
        ('{"declsched": 1, "files": [{"path": 1, "functions": []}]}', "not a report"),
        ('{"declsched": 1, "files": [{"path": "a", "functions": [7]}]}', "not a report"),
        ('{"declsched": 1, "files": ["a"]}', "not a report"),
        ('{"declsched": 2, "files": []}', "version 1"),
        ('{"version": "2.1.0", "runs": []}', "this is SARIF"),
    ],
    ids=range(12),
)
def test_a_bad_report_is_refused(tmp_path, content, cause):
    write(tmp_path / "known.json", content)
    ran = judge(CLEAN, "--known", "known.json")
    assert ran.status == 2 and cause in ran.errors and "known.json" in ran.errors and not ran.output


def test_the_report_of_another_command_or_of_other_files(tmp_path):
    write(tmp_path / "known.json", declsched("verify", "-", "--json", stdin=INVALID).output)
    assert "compared nothing" in judge(CLEAN, "--known", "known.json").errors
    accept("--log", write(tmp_path / "a.log", LOG))
    assert "so nothing is known" in gate("--log", write(tmp_path / "b.log", CLEAN)).errors
