"""A module with a triple and no data layout, against what opt makes of it."""

import pytest

import declsched
from tests.kit.outside import call

MODULE = """target triple = "TRIPLE"
%pair = type { i32, i64 }
declare void @use(ptr)
define i64 @f(ptr %p) {
  %slot = alloca i128
  call void @use(ptr %slot)
  %field = getelementptr %pair, ptr %p, i32 0, i32 1
  %old = atomicrmw add ptr %p, i32 1 seq_cst
  %both = cmpxchg ptr %p, ptr null, ptr %p seq_cst seq_cst
  %value = load i64, ptr %field
  %dead = add i64 %value, 1
  ret i64 %value
}
"""
FIELD = "getelementptr %pair, ptr %p, i32 0, i32 1"


def pair(triple="x86_64-unknown-linux-gnu", release=22):
    before = MODULE.replace("TRIPLE", triple)
    after = call(f"opt-{release}", "-S", "-passes=dce", data=before.encode()).stdout.decode()
    assert "target datalayout" in after
    return before, after


def verdicts(before, after):
    return [function.verdict for function in declsched.compare(before.encode(), after.encode()).functions]


@pytest.mark.parametrize("release", [19, 22])
@pytest.mark.parametrize(
    ("triple", "offset"), [("x86_64-unknown-linux-gnu", 8), ("i386-unknown-linux-gnu", 4)]
)
def test_it_has_the_offsets_of_its_target(triple, offset, release):
    before, after = pair(triple, release)
    assert verdicts(before, after) == ["proved"]
    for claimed in (4, 8):
        changed = after.replace(FIELD, f"getelementptr i8, ptr %p, i32 {claimed}")
        assert (verdicts(before, changed) == ["proved"]) == (claimed == offset)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("%field, align 8", "%field, align 16"),
        ("alloca i128, align 16", "alloca i128, align 8"),
        ("seq_cst, align 4", "seq_cst, align 8"),
        ('"e-m:e', '"E-m:e'),
        ("x86_64-unknown", "aarch64-unknown"),
    ],
)
def test_other_alignments_layouts_and_triples_are_not_proved(old, new):
    before, after = pair()
    assert old in after and verdicts(before, after.replace(old, new))[0] in ("wrong", "undecided")


def test_a_stated_layout_is_not_replaced():
    before, after = pair()
    assert set(verdicts('target datalayout = "e"\n' + before, after)) == {"undecided"}


def test_without_an_opt_to_confirm_it_the_message_says_what_to_do(monkeypatch):
    before, after = pair()
    monkeypatch.setenv("PATH", "")
    assert "DECLSCHED_OPT" in str(declsched.compare(before.encode(), after.encode()))
