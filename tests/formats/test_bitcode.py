"""LLVM bitcode, which the user's llvm-dis turns into text."""

import os

import pytest

import declsched as library
from tests.cli.test_gates import GOOD, INVALID, WRONG, write
from tests.kit.command import declsched
from tests.kit.outside import LLVM_RELEASES, call, require


def bitcode(text, release=22):
    return call(f"llvm-as-{release}", "-disable-verify", data=text.encode()).stdout


@pytest.fixture
def only_on_the_path(tmp_path, monkeypatch):
    def install(**programs):
        (folder := tmp_path / "bin").mkdir()
        for name, program in programs.items():
            (folder / name.replace("_", "-")).symlink_to(require(program))
        monkeypatch.setenv("PATH", str(folder))

    return install


@pytest.mark.parametrize("release", LLVM_RELEASES)
def test_it_compares_with_text_and_with_bitcode(release):
    good = bitcode(GOOD, release)
    assert library.compare(good, GOOD.encode()).functions[0].verdict == "unchanged"
    assert library.compare(good, bitcode(WRONG, release)).functions[0].verdict == "wrong"


def test_folders_read_it(tmp_path):
    write(tmp_path / "before/a.ll", GOOD)
    write(tmp_path / "after/a.bc", bitcode(WRONG))
    assert declsched("compare", tmp_path / "before", tmp_path / "after").status == 1
    write(tmp_path / "after/b.bc", bitcode(INVALID))
    assert declsched("verify", tmp_path / "after", "--json").rules == {"use-before-def"}


def test_an_older_llvm_dis_is_refused_since_it_would_drop_a_flag(only_on_the_path):
    plain = "define float @f(double %a) {\n  %b = fptrunc double %a to float\n  ret float %b\n}\n"
    flagged = bitcode(plain.replace("fptrunc", "fptrunc nnan"))
    assert b"nnan" not in call("llvm-dis-19", data=flagged).stdout
    assert not library.compare(plain.encode(), flagged).ok
    only_on_the_path(llvm_dis="llvm-dis-19")
    with pytest.raises(library.InputError, match=r"LLVM 22 or later; .* is of LLVM 19, which is too old"):
        library.compare(plain.encode(), flagged)


def test_the_version_is_read_behind_a_wrapper_and_from_rustc(tmp_path, only_on_the_path):
    wrapped = bitcode(f'target triple = "arm64-apple-macos"\n{GOOD}')
    call("rustc", "--crate-type=lib", "--emit=llvm-bc", "-o", tmp_path / "r.bc", "-", data=b"pub fn f() {}")
    assert wrapped.startswith(b"\xde\xc0\x17\x0b") and library.verify(wrapped).ok
    only_on_the_path()
    for data in (wrapped, (tmp_path / "r.bc").read_bytes()):
        with pytest.raises(library.InputError, match=r"of LLVM \d\d or later; none is on the PATH"):
            library.load(data)


def test_a_variable_names_the_program(only_on_the_path, monkeypatch):
    data, program = bitcode(GOOD), require("llvm-dis-22")
    only_on_the_path()
    monkeypatch.setenv("DECLSCHED_LLVM_DIS", program)
    assert library.verify(data).ok


def test_damaged_bitcode_and_several_modules_are_errors(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    data = bitcode(GOOD)
    ran = declsched("verify", "-", stdin=data[:200])
    assert ran.status == 2 and "this LLVM bitcode is damaged" in ran.errors
    call("llvm-cat-22", "-b", write(tmp_path / "a.bc", data), "a.bc", "-o", "two.bc")
    ran = declsched("verify", "two.bc")
    assert ran.status == 2 and "llvm-modextract" in ran.errors and sorted(os.listdir()) == ["a.bc", "two.bc"]


@pytest.mark.parametrize(
    "command", [["solve"], ["solve", "--all", 1], ["repair"], ["reduce", "--run", "false"]]
)
def test_text_never_takes_the_place_of_bitcode(tmp_path, command):
    path = write(tmp_path / "a.bc", data := bitcode(GOOD))
    ran = declsched(*command, path, "-o", path)
    assert ran.status == 2 and "llvm-as" in ran.errors and path.read_bytes() == data


def test_a_result_is_written_as_text():
    ran = declsched("solve", "-", stdin=bitcode(GOOD))
    assert ran.status == 0 and GOOD in ran.text
