"""`declsched reduce`, and the cuts that it makes, held to spirv-val and LLVM's verifier."""

import json
import re
import shlex
from random import Random

import pytest

from declsched import load
from declsched.formats.problem import sched_form
from declsched.formats.workbench import workbench_for
from declsched.generators import families
from declsched.hunting import edits
from declsched.hunting.reducer import are_valid, size_of
from tests.hunting.test_hunt import SCHEDULER, failing_on_runs
from tests.kit import outside
from tests.kit.command import declsched, sched
from tests.kit.shapes import floating_diamonds

EXAMPLES = outside.ROOT / "examples"


def tool(script):
    return shlex.join(["sh", "-c", f'{script}; cat "$0"', "{in}"])


def reduce(path, command, out, *options):
    return declsched("reduce", path, "--run", command, "-o", out, *options)


def test_160_nodes_come_down_to_the_value_and_its_phi(tmp_path):
    problem = json.loads(families.generate("loop-nests", 160, 0))
    for node in problem["functions"][0]["nodes"]:
        node["register_class"] = "gpr"
    (tmp_path / "in.json").write_text(json.dumps(problem))
    assert (
        reduce(tmp_path / "in.json", f"{SCHEDULER} late phi-uses-in-its-block", tmp_path / "out.json").status
        == 0
    )
    (small,) = json.loads((tmp_path / "out.json").read_text())["functions"]
    assert len(small["blocks"]) == 2 and [each["register_class"] for each in small["nodes"]] == ["gpr"] * 2


def test_the_failure_stays_the_same(tmp_path):
    """Without the multiplication it fails in another way, on anything that has the square root."""
    (tmp_path / "in.sched").write_text(
        sched("block a -> b\n p = param() pinned\n q = sqrt(p)\nblock b\n r = mul(p, q)")
    )
    command = tool('grep -q mul "$0" && kill -ABRT $$; grep -q sqrt "$0" && kill -SEGV $$')
    ran = reduce(tmp_path / "in.sched", command, "-")
    assert ran.status == 0 and "SIGABRT" in ran.errors and "mul" in ran.text and "sqrt" not in ran.text


def test_a_problem_with_regions_can_still_be_solved(tmp_path):
    problem = load(json.dumps(floating_diamonds(3, nested=True)).encode())
    (tmp_path / "in.sched").write_text(sched_form.dump(problem._functions))
    ran = reduce(tmp_path / "in.sched", tool('grep -q region "$0" && kill -ABRT $$'), "-")
    assert ran.text.count("region") == 1 and declsched("solve", "-", stdin=ran.output).status == 0


def test_a_hang_is_reduced(tmp_path):
    (tmp_path / "in.sched").write_text(sched("block a\n p = param() pinned\n q = sqrt(p)"))
    ran = reduce(tmp_path / "in.sched", tool('grep -q sqrt "$0" && exec sleep 60'), "-", "--time-limit", 0.5)
    assert ran.status == 0 and "hang" in ran.errors and "sqrt" in ran.text and "param" not in ran.text


def test_a_step_that_failed_by_chance_is_taken_back(tmp_path):
    (tmp_path / "in.sched").write_text(sched("block a\n p = param() pinned\n q = sqrt(p)"))
    command = failing_on_runs(tmp_path, 3, 3, "kill -ABRT $$", 'grep -q sqrt "$0" && kill -ABRT $$')
    assert reduce(tmp_path / "in.sched", command, tmp_path / "out.sched").status == 0
    small = (tmp_path / "out.sched").read_text()
    assert "sqrt" in small and "param" not in small


def test_a_failure_that_goes_away_leaves_the_input(tmp_path):
    (given := tmp_path / "in.sched").write_text(sched("block a\n p = param() pinned\n q = sqrt(p)"))
    ran = reduce(given, failing_on_runs(tmp_path, 1, 3, "kill -ABRT $$"), tmp_path / "out.sched")
    assert ran.status == 1 and "holds the input" in ran.errors
    assert (tmp_path / "out.sched").read_text() == given.read_text()


def test_a_shader_is_sent_as_a_binary_and_valid_at_each_step(tmp_path):
    outside.call("spirv-dis", "--version")
    command = tool(
        f'spirv-val "$0" 2>> {tmp_path}/log; spirv-dis "$0" | grep -q OpLoopMerge && kill -SEGV $$'
    )
    assert reduce(EXAMPLES / "blur.spvasm", command, tmp_path / "out.spv").status == 0
    small = (tmp_path / "out.spv").read_bytes()
    assert not (tmp_path / "log").read_text() and not outside.call("spirv-val", "-", data=small).stderr
    assert size_of(load(small)).blocks == 3 and b"OpVariable" not in outside.disassemble(small).encode()


def compiled(name):
    if name.endswith(".frag"):
        return outside.call(
            "glslang", "-V", "-gVS", outside.shared(f"faults/compare/{name}"), "-o", "/dev/stdout", "--quiet"
        ).stdout
    return outside.call(
        "clang-22", "-S", "-emit-llvm", "-O1", "-g", "-o", "-", outside.ROOT / "tests/programs" / name
    ).stdout


@pytest.mark.parametrize("name", ["throws.cpp", "guarded-division.frag"])
def test_what_the_rules_accept_of_any_cut_the_validator_accepts(name):
    given, rng, offers = load(compiled(name)), Random(name), []
    writer = workbench_for(given.format).reduction_writer(given._document)
    each = [edits.Edits(function, index, writer) for index, function in enumerate(given._functions)]
    for kind in (edits.Edits.bodies, *edits.OF_BLOCKS, *edits.OF_NODES, *edits.FINE):
        reductions = [function.reduction() for function in each]
        for function, reduction in zip(each, reductions, strict=True):
            for edit in rng.sample(listed := list(kind(function)), min(len(listed), 2)):
                edit(reduction)
        offers.append(
            writer.write({index: reduction.finished() for index, reduction in enumerate(reductions)})
        )
    offers.append(writer.without([spare for spare in writer.spares() if spare != "@main"]))
    programs = [load(data) for data in set(offers) if data and data.strip()]
    valid = [program for program, is_valid in zip(programs, are_valid(programs), strict=True) if is_valid]
    assert len(valid) > 5
    validator = (
        ["spirv-val", "-"] if given.format == "spirv" else ["opt-22", "-passes=verify", "-disable-output"]
    )
    for program in valid:
        assert not outside.call(*validator, data=program.to_bytes()).stderr


@pytest.mark.parametrize(
    ("example", "command", "status", "complaint"),
    [
        ("checksum.ll", "cat", 1, "does not fail"),
        ("checksum.ll", tool('grep -q phi "$0" && echo no phis >&2 && exit 1'), 1, "refuses it.*no phis"),
        ("checksum.ll", "sh -c 'echo bad flag >&2; exit 1'", 2, "every program.*bad flag"),
        ("checksum.ll", "no-such-tool", 2, "names no program"),
        ("split-header.spvasm", "cat", 2, "it is not valid"),
        ("power.mim", "cat", 2, "cannot be reduced"),
    ],
)
def test_nothing_is_written_without_a_failure_to_keep(tmp_path, example, command, status, complaint):
    ran = reduce(EXAMPLES / example, command, tmp_path / "out")
    assert ran.status == status and re.search(complaint, ran.errors) and not (tmp_path / "out").exists()
