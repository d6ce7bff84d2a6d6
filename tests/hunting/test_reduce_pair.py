"""`reduce` on a pair of files, and on a command whose output is undecided."""

import pytest

from tests.comparison import test_mir_moves as mir
from tests.kit.command import declsched
from tests.kit.outside import ROOT, call, require

MODULE = """declare void @use(i32)
declare i32 @llvm.abs.i32(i32, i1)

define i32 @bystander(i32 %x) {
  %v = add i32 %x, 1
  ret i32 %v
}

define i32 @f(i32 %x, i32 %y, i1 %c, ptr %p) {
entry:
  %sum = add i32 %x, %y
  call void @use(i32 %sum)
  br i1 %c, label %then, label %join
then:
  store i32 %sum, ptr %p
  br label %join
join:
  %seen = phi i32 [ %sum, %then ], [ %y, %entry ]
  %once = call i32 @llvm.abs.i32(i32 %seen, i1 false)
  %twice = call i32 @llvm.abs.i32(i32 %once, i1 false)
  %v = xor i32 %twice, %x
  ret i32 %v
}
"""
SIMPLIFIED = MODULE.replace("  %twice = call i32 @llvm.abs.i32(i32 %once, i1 false)\n", "").replace(
    "%twice", "%once"
)


def reduced(folder, before, after, suffix, *options):
    (folder / f"a{suffix}").write_text(before)
    (folder / f"b{suffix}").write_text(after)
    ran = declsched(
        "reduce", folder / f"a{suffix}", folder / f"b{suffix}", "-o", folder / f"small{suffix}", *options
    )
    return ran, folder / f"small.before{suffix}", folder / f"small.after{suffix}"


def findings(before, after):
    functions = declsched("compare", before, after, "--json").functions
    return [finding for function in functions for finding in function["violations"] + function["warnings"]]


def test_an_undecided_pair_keeps_its_cause_and_loses_the_rest(tmp_path):
    ran, before, after = reduced(tmp_path, MODULE, SIMPLIFIED, ".ll")
    (finding,) = findings(before, after)
    assert ran.status == 0 and finding["rule"] == "unjudged-rewrite" and "@llvm.abs" in finding["message"]
    for path, calls in ((before, 2), (after, 1)):
        text = path.read_text()
        assert text.count("call ") == calls and not any(
            word in text for word in ("store", "phi", "bystander")
        )
        call("opt-22", "-passes=verify", "-disable-output", path)


def test_a_wrong_pair_of_shaders_keeps_its_rule(tmp_path):
    old, new = ((ROOT / f"examples/queue{name}.spvasm").read_text() for name in ("", ".code-sink"))
    ran, before, after = reduced(tmp_path, old, new, ".spvasm")
    assert ran.status == 0 and {finding["rule"] for finding in findings(before, after)} == {
        "effects-reordered"
    }
    assert len(after.read_text()) < len(new) * 0.8


def test_a_pair_of_machine_ir_loses_instructions(tmp_path):
    def file(line):
        return mir.file(f"{mir.GIVEN}; {mir.STORE}; $x5 = ADDXrr $x2, $x3; {line}; {mir.USE}").decode()

    ran, before, after = reduced(
        tmp_path, file("$x4 = ADDXrr $x1, $x1"), file("$x4 = UBFMXri $x1, 63, 62"), ".mir"
    )
    assert ran.status == 0 and "UBFMXri" in findings(before, after)[0]["message"]
    assert not any(word in path.read_text() for word in ("STRXui", "$x5") for path in (before, after))


@pytest.mark.parametrize(("after", "options"), [(MODULE, ()), (SIMPLIFIED, ("--function", "bystander"))])
def test_a_pair_with_nothing_to_keep_writes_nothing(tmp_path, after, options):
    ran, before, _ = reduced(tmp_path, MODULE, after, ".ll", *options)
    assert ran.status == 1 and "wrong or undecided" in ran.errors and not before.exists()


def test_the_inputs_are_never_replaced(tmp_path):
    before, after = tmp_path / "x.before.ll", tmp_path / "x.after.ll"
    before.write_text(MODULE)
    after.write_text(SIMPLIFIED)
    for output in (tmp_path / "x.ll", "-", tmp_path):
        assert declsched("reduce", before, after, "-o", output).status == 2
    assert (before.read_text(), after.read_text(), len(list(tmp_path.iterdir()))) == (MODULE, SIMPLIFIED, 2)


def test_an_input_shrinks_while_the_output_of_a_command_stays_undecided(tmp_path):
    require("opt-22")
    (tmp_path / "in.ll").write_text(MODULE)
    arguments = (
        "reduce",
        tmp_path / "in.ll",
        "--run",
        "opt-22 -S -passes=instsimplify {in}",
        "-o",
        tmp_path / "small.ll",
    )
    ran = declsched(*arguments)
    assert ran.status == 1 and "--undecided shrinks that" in ran.errors
    ran = declsched(*arguments, "--undecided")
    small = (tmp_path / "small.ll").read_text()
    assert ran.status == 0 and "undecided [unjudged-rewrite]" in ran.errors
    assert small.count("call ") == 2 and "store" not in small
