"""`compare --cross-check`, against a prover that is made to accept everything."""

import re
import tempfile
from pathlib import Path

import pytest

import declsched as api
from declsched.comparison import compare
from tests.kit.command import declsched

BEFORE = (
    "; ModuleID = 'f'\nsource_filename = \"f\"\ndefine i8 @f(i8 %x) {\n  %y = add i8 %x, 1\n  ret i8 %y\n}\n"
)
WRONG = BEFORE.replace("add", "sub")
RIGHT = BEFORE.replace("%x, 1", "1, %x")


@pytest.fixture(autouse=True)
def as_users_run_it(monkeypatch, tmp_path):
    monkeypatch.delenv("DECLSCHED_TRACEBACK")
    monkeypatch.delenv("DECLSCHED_CROSS_CHECK")
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    for folder, text in (("old", BEFORE), ("new", WRONG)):
        Path(folder).mkdir()
        Path(folder, "f.ll").write_text(text)
    Path("log").write_text(f"*** IR Dump At Start ***\n{BEFORE}*** IR Dump After GVNPass on f ***\n{WRONG}")


@pytest.fixture
def false_proofs(monkeypatch):
    monkeypatch.setattr(compare, "prove", lambda *graphs: None)


@pytest.mark.parametrize("inputs", [["old/f.ll", "new/f.ll"], ["old", "new"], ["--log", "log"]])
def test_a_false_proof_is_our_fault_and_the_pair_is_saved(inputs, false_proofs):
    assert declsched("compare", *inputs, "--allow-unjudged").status == 0  # the log has no end
    ran = declsched("compare", *inputs, "--cross-check")
    assert ran.status == 70
    assert "'f' is proved, and yet has a witness" in ran.errors
    before, after = re.search(r"to reproduce it, use (\S+) and (\S+)", ran.errors).groups()
    assert BEFORE.strip() in Path(before).read_text()
    assert WRONG.strip() in Path(after).read_text()
    assert declsched("compare", before, after, "--cross-check").status == 70


def test_the_api_raises(false_proofs):
    with pytest.raises(api.InternalError, match="has a witness"):
        api.compare(BEFORE.encode(), WRONG.encode(), cross_check=True)


def test_the_environment_turns_it_on_for_other_commands(false_proofs, monkeypatch):
    monkeypatch.setenv("DECLSCHED_CROSS_CHECK", "1")
    assert declsched("verify", "new/f.ll", "--against", "old/f.ll").status == 70


@pytest.mark.parametrize(("after", "verdict"), [(RIGHT, "proved"), (WRONG, "wrong")])
def test_true_verdicts_stay(after, verdict):
    assert api.compare(BEFORE.encode(), after.encode(), cross_check=True).functions[0].verdict == verdict
