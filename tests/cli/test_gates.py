"""The exit status of every gate: 0 only if all that was asked for was judged."""

import errno
import gzip
import json
import os

import pytest

import declsched as library
from tests.kit.command import declsched

GOOD = "define i32 @g(i32 %a) {\n  %y = mul i32 %a, 5\n  ret i32 %y\n}\n"
WRONG = GOOD.replace("5", "6")
SKIPPED = "%x = type { i32 }\ndefine i32 @f(i32 %a) {\n  %x = add i32 %a, 1\n  ret i32 %x\n}\n"
INVALID = "define i32 @h() {\n  %u = add i32 %v, 1\n  %v = add i32 1, 1\n  ret i32 %u\n}\n"


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def status_in_every_form(*arguments):
    status = declsched(*arguments).status
    (invocation,) = json.loads(declsched(*arguments, "--sarif").output)["runs"][0]["invocations"]
    assert json.loads(declsched(*arguments, "--json").output)["exit_status"] == status
    assert (invocation["exitCode"], invocation["executionSuccessful"]) == (status, status in (0, 1))
    return status


@pytest.mark.parametrize(
    ("module", "status", "if_allowed"),
    [
        (GOOD, 0, 0),
        (GOOD + SKIPPED, 3, 0),
        (INVALID + SKIPPED, 1, 1),
        (SKIPPED, 2, 2),
        ("@data = global i32 0\n", 2, 2),
    ],
)
def test_verify(tmp_path, module, status, if_allowed):
    path = write(tmp_path / "a.ll", module)
    assert status_in_every_form("verify", path, "--allow-undecided") == status
    allowed = declsched("verify", path, "--allow-unjudged")
    assert allowed.status == if_allowed and ("[skipped]" in allowed.text) == (SKIPPED in module)
    assert library.verify(path).ok == (status == 0)
    assert library.verify(path, allow_unjudged=True).ok == (if_allowed == 0)


def test_a_skipped_function_that_changed_is_not_excused_as_undecided(tmp_path):
    before = write(tmp_path / "a.ll", GOOD + SKIPPED)
    after = write(tmp_path / "b.ll", GOOD + SKIPPED.replace("%a, 1", "%a, 2"))
    assert status_in_every_form("compare", before, after, "--allow-undecided") == 3
    assert declsched("compare", before, after, "--allow-unjudged").status == 0
    assert declsched("verify", after, "--against", before, "--allow-undecided").status == 3
    assert not library.compare(before, after, allow_undecided=True).ok
    assert library.compare(before, before).ok


@pytest.mark.parametrize(
    ("rules", "status"),
    [("", 2), ("% to do\n", 2), ("violaton(a, N) :- node(N).", 2), ("violation(a, N) :- nodes(N).", 3)],
)
def test_rules_that_cannot_fire(tmp_path, rules, status):
    ran = declsched("verify", write(tmp_path / "a.ll", GOOD), "--rules", write(tmp_path / "own.lp", rules))
    assert ran.status == status and "own.lp" in ran.errors + ran.text


@pytest.fixture
def folders(tmp_path):
    for side in ("before", "after"):
        write(tmp_path / side / "a.ll", GOOD)
        write(tmp_path / side / "build.py", "import os\n")
        write(tmp_path / side / ".editor/settings.json", "{}")
    return tmp_path / "before", tmp_path / "after"


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("k.o", b"BC\xc0\xde"),
        ("k.ll.txt", GOOD),
        ("k.ll.gz", gzip.compress(GOOD.encode())),
        (".hidden/k.ll", GOOD),
    ],
    ids=["bitcode", "extension", "gzip", "hidden"],
)
def test_a_program_that_is_passed_over(folders, name, content):
    assert declsched("compare", *folders).status == 0
    path = write(folders[1] / name, content)
    for command in (("compare", *folders), ("verify", folders[1])):
        assert status_in_every_form(*command) == 3
        allowed = declsched(*command, "--allow-unjudged")
        assert allowed.status == 0 and f"{path}: warning" in allowed.errors


def test_a_folder_that_cannot_be_read_is_a_gap(folders, monkeypatch):
    (folders[1] / "locked").mkdir()
    scan = os.scandir

    def refusing(path):  # root reads a folder whatever its mode
        if path.endswith("locked"):
            raise PermissionError(errno.EACCES, "Permission denied", path)
        return scan(path)

    with monkeypatch.context() as patched:
        patched.setattr(os, "scandir", refusing)
        ran = declsched("verify", folders[1])
    assert ran.status == 3 and "locked: warning" in ran.errors


def test_links_to_folders_are_followed_but_not_in_circles(folders, tmp_path):
    for side, module in zip(folders, (GOOD, WRONG), strict=True):
        (side / "linked").symlink_to(write(tmp_path / f"{side.name}-elsewhere/k.ll", module).parent)
        (side / "linked/back").symlink_to(side)
        (side / "up").symlink_to("..")
    assert declsched("compare", *folders).status == 1


def test_a_file_with_no_partner_was_not_judged(folders):
    write(folders[0] / "lost.ll", GOOD)
    functions = declsched("compare", *folders, "--json").functions
    assert [warning["rule"] for function in functions for warning in function["warnings"]] == ["passed-over"]
    assert [
        declsched("compare", *folders, option).status for option in ("--allow-undecided", "--allow-unjudged")
    ] == [3, 0]


def hunt(folder, script, *options):
    tool = write(folder / "tool.sh", script)
    arguments = "--format", "llvm", "--programs", 3, "-j1", "-o", folder / "found"
    return declsched("hunt", "--run", f"sh {tool} {{in}}", *arguments, *options).status


def test_a_hunt_does_not_vouch_for_a_tool_that_it_has_not_run(tmp_path):
    assert hunt(tmp_path, 'cat "$1"') == 0
    assert hunt(tmp_path, "echo '@data = global i32 0'", "--allow-undecided") == 3
    refusing = '[ $(grep -c : "$1") -le 1 ] && exec cat "$1"; exit 1'
    assert [hunt(tmp_path, refusing), hunt(tmp_path, refusing, "--allow-unjudged")] == [2, 2]


def bench(folder, module, script, *options):
    tool, path = write(folder / "tool.sh", script), write(folder / "a.ll", module)
    arguments = "--solver", "none", "--baseline", "none", "-j1", "-o", folder / "results"
    return declsched("bench", path, "--scheduler", f"mine=sh {tool}", *arguments, *options).status


def test_bench_fails_on_todays_scheduler_and_not_on_a_stored_row(tmp_path):
    assert [bench(tmp_path, GOOD, script, "--fail-on", "all") for script in ("cat", "exit 1", "cat")] == [
        0,
        1,
        0,
    ]
    assert bench(tmp_path, GOOD, "exit 1", "--fail-on", "invalid") == 2


def test_bench_counts_a_run_that_never_happened(tmp_path):
    options = [(), ("--fail-on", "all"), ("--fail-on", "all", "--allow-unjudged")]
    assert [bench(tmp_path, GOOD + SKIPPED, "cat", *more) for more in options] == [0, 3, 0]


@pytest.mark.parametrize("form", [(), ("--json",), ("--sarif",)])
def test_bytes_that_are_not_utf_8_are_printed_as_valid_text(tmp_path, form):
    path = write(tmp_path / "a.ll", INVALID.encode().replace(b"@h", b'@"\xe4"').replace(b"%v", b'%"\xf6"'))
    ran = declsched(
        "verify", path, "--rules", write(tmp_path / "own.lp", b'% \xe4\n:- op(_, "\xe4").'), *form
    )
    assert ran.status == 1 and "xf6" in ran.text and "udc" not in ran.text
