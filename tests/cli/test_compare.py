"""`compare` as a command: files and folders, exit statuses, and whatever lies outside a function."""

import json

import pytest

import declsched as api
from tests.kit.command import declsched
from tests.kit.outside import ROOT, shared

MODULE = """target datalayout = "e-p:64:64"
@limit = global i32 7, align 4
@hidden = internal global i32 1
@table = internal constant ptr @hidden

define i32 @f(i1 %c, i32 %a, i32 %b) {
entry:
  %s = add i32 %a, 1
  br i1 %c, label %then, label %else
then:
  %q = udiv i32 %s, %b
  ret i32 %q
else:
  ret i32 0
}

define i32 @g() {
  %p = load ptr, ptr @table
  %v = load i32, ptr %p
  ret i32 %v
}

define internal void @unused() {
  ret void
}
"""
SUM, DIVISION = "  %s = add i32 %a, 1\n", "  %q = udiv i32 %s, %b\n"
GOOD = MODULE.replace(SUM, "").replace(DIVISION, SUM + DIVISION)
BAD = MODULE.replace(DIVISION, "").replace(SUM, SUM + DIVISION)
BROKEN = MODULE.replace("ret i32 0", "ret i32 %q")
UNDECIDED = MODULE.replace("define i32 @g", "define i32 @h")


@pytest.fixture
def compare(tmp_path):
    def run(after, *options, before=MODULE):
        (tmp_path / "before").write_text(before)
        return declsched("compare", tmp_path / "before", "-", *options, stdin=after)

    return run


def changed(ran):
    return {each["name"]: each["verdict"] for each in ran.functions if each["verdict"] != "unchanged"}


@pytest.mark.parametrize(
    ("after", "options", "status", "expected"),
    [
        (MODULE.replace("%s", "%sum") + "; a comment\n", (), 0, {}),
        (GOOD, (), 0, {"f": "proved"}),
        (BAD, (), 1, {"f": "wrong"}),
        (BROKEN, (), 1, {"f": "wrong"}),
        (BAD, ("--function", "g"), 0, {}),
        (BAD, ("--ignore", "speculated"), 3, {"f": "undecided"}),
        (BAD, ("--ignore", "speculated", "--allow-undecided"), 0, {"f": "undecided"}),
        (UNDECIDED, (), 3, {"g": "undecided", "h": "undecided"}),
        (
            BAD.replace("@g", "@h"),
            ("--allow-undecided",),
            1,
            {"f": "wrong", "g": "undecided", "h": "undecided"},
        ),
        (MODULE.partition("define internal")[0], (), 0, {}),
        (MODULE.replace("global i32 7, align 4", "local_unnamed_addr global i32 7, align 16"), (), 0, {}),
        (MODULE.replace("global i32 7", "global i32 8"), (), 3, {"(the module)": "undecided"}),
        (MODULE.replace("@limit", "; "), (), 3, {"(the module)": "undecided"}),
        (MODULE.replace("global i32 1", "global i32 2"), (), 3, {"g": "undecided"}),
        (GOOD.replace('"e-', '"E-'), (), 3, dict.fromkeys(["f", "g", "(the module)"], "undecided")),
    ],
)
def test_verdicts_and_exit_statuses(compare, after, options, status, expected):
    ran = compare(after, "--json", *options)
    assert (ran.status, changed(ran)) == (status, expected)


def test_one_function_alone_is_not_proved_if_it_calls_a_wrong_one(compare):
    caller = "define i32 @top(i1 %c) {\n  %r = call i32 @f(i1 %c, i32 1, i32 0)\n  ret i32 %r\n}\n"
    for after, expected in ((BAD, {"top": "undecided"}), (GOOD, {})):
        assert (
            changed(compare(after + caller, "--function", "top", "--json", before=MODULE + caller))
            == expected
        )


def test_a_fault_that_the_earlier_file_had_is_not_reported(compare):
    ran = compare(BROKEN.replace("add i32 %a, 1", "add i32 1, %a"), "--json", before=BROKEN)
    assert ran.status != 1 and not ran.rules


def test_a_wrong_verdict_shows_both_places(compare, tmp_path):
    text = compare(BAD).text
    assert (
        "<stdin>:9: error:" in text and "[speculated]" in text and f"{tmp_path / 'before'}:11: note:" in text
    )
    (result,) = json.loads(compare(BAD, "--sarif").output)["runs"][0]["results"]
    assert (result["ruleId"], result["properties"]) == ("speculated", {"verdict": "wrong"})


def test_the_api_agrees_with_the_command():
    assert (
        api.compare(MODULE.encode(), GOOD.encode()).ok
        and not api.compare(MODULE.encode(), UNDECIDED.encode()).ok
    )
    result = api.compare(MODULE.encode(), BAD.encode())
    assert not result.ok and result.functions[0].verdict == "wrong" and "f: wrong" in str(result)


def test_folders_are_paired_by_name(tmp_path):
    files = {
        "old/a.ll": MODULE,
        "new/a.ll": GOOD,
        "old/in/b.ll": MODULE,
        "new/in/b.ll": BAD,
        "old/c.ll": MODULE,
        "new/d.ll": MODULE,
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    ran = declsched("compare", tmp_path / "old", tmp_path / "new", "--json")
    firsts = {file["path"][-4:]: file["functions"][0]["verdict"] for file in json.loads(ran.output)["files"]}
    assert (ran.status, firsts) == (
        1,
        {"a.ll": "proved", "b.ll": "wrong", "c.ll": "undecided", "d.ll": "undecided"},
    )


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["examples/checksum.ll"], "give BEFORE and AFTER"),
        (["--log", "examples/checksum.ll", "b"], "b: cannot read it"),
        (["a", "b", "--keep", "c"], "go with --log"),
        (["-", "-"], "only one"),
        (["a", "b", "--ignore", "speculate"], "did you mean 'speculated'"),
        (["missing.ll", "examples/checksum.ll"], "missing.ll: cannot read it"),
        (["--log", "missing.log"], "missing.log: cannot read it"),
        (["examples", "examples/checksum.ll"], "two files or two folders"),
        (["examples/checksum.ll", "examples/blur.spvasm"], "cannot be compared with llvm"),
    ],
)
def test_bad_usage_is_status_2(arguments, cause, monkeypatch):
    monkeypatch.chdir(ROOT)
    ran = declsched("compare", *arguments)
    assert ran.status == 2 and cause in ran.errors


@pytest.mark.parametrize(
    "command", [["compare", "unscheduled", "solved"], ["verify", "solved", "--against", "unscheduled"]]
)
def test_the_file_with_no_schedule_is_blamed(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "unscheduled").write_text("declsched 1\nfunction f\nx = one()\nblock only\n")
    api.solve("unscheduled").write("solved")
    ran = declsched(*command)
    assert ran.status == 2 and ran.errors.startswith("error: unscheduled:2: function 'f' has no schedule")


def test_show_draws_a_wrong_verdict(tmp_path):
    (tmp_path / "before.ll").write_text(MODULE)
    ran = declsched("show", "-", "--against", tmp_path / "before.ll", "--function", "f", stdin=BAD)
    assert ran.status == 0 and "after: f: wrong" in ran.text and "speculated" in ran.text


def test_show_takes_a_users_rules(tmp_path):
    (tmp_path / "own.lp").write_text('violation("no-sums", Node) :- op(Node, "add").')
    assert "no-sums" in declsched("show", "-", "--rules", tmp_path / "own.lp", stdin=MODULE).text


def test_a_v8_schedule_is_proved_against_its_graph():
    given = shared("v8/real/node20-div-in-loop.json")
    solved = api.solve(given).to_bytes()
    assert {each.verdict for each in api.compare(given, solved).functions} == {"proved"}
    other = solved.replace(b"Int32Add", b"Int32Sub")
    assert other != solved and "undecided" in {each.verdict for each in api.compare(given, other).functions}


def test_a_v8_schedule_that_breaks_a_rule_is_wrong():
    good, bad = (
        shared(f"v8/cases/{name}.json")
        for name in ("valid/store-before-loop", "invalid/store-before-loop--store-repeated")
    )
    assert [each.verdict for each in api.compare(good, bad).functions] == ["wrong"]


MIM = b"""plugin core;
con extern f(a: Nat, b: Nat, return: Cn Nat) =
    con yes() = let c = %core.nat.add (a, b); return (c, a, b);
    con no() = return (a, a, a);
    (no, yes)#(%core.ncmp.l (a, b)) ();
"""


@pytest.mark.parametrize(
    ("old", "new", "is_proved"),
    [
        (
            b"    con yes() = let c = %core.nat.add (a, b); return (c,",
            b"let d = %core.nat.add (a, b); con yes() = return (d,",
            True,
        ),
        (b"(c, a, b)", b"(c, b, a)", False),
        (b"(a, a, a)", b"(a, a, b)", False),
        (b"(no, yes)", b"(yes, no)", False),
        (b"nat.add", b"nat.mul", False),
        (b"b: Nat", b"b: Bool", False),
        (b"plugin core", b"plugin mem", False),
    ],
)
def test_mim_is_compared_by_its_words(old, new, is_proved):
    assert old in MIM and api.compare(MIM, MIM.replace(old, new)).ok == is_proved


def test_what_solve_makes_of_each_example_is_proved():
    for name in ("power.mim", "blur.spvasm", "checksum.ll"):
        given = ROOT / "examples" / name
        assert [each.verdict for each in api.compare(given, api.solve(given).to_bytes()).functions] == [
            "proved"
        ], name
