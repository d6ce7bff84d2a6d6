"""`repair`: each kind of edit, what it must never do, and minimality by brute force."""

import copy
import itertools
import json
import random
import re

import pytest
from hypothesis import assume, given

from tests.checking.test_rules import COMBINE, HANDLES, LOADS, MODULES, PROBLEMS, SAMPLE, diamond
from tests.kit.command import declsched, rewrite, sched, verify
from tests.kit.oracle import Oracle
from tests.kit.outside import ROOT, assemble, compile_glsl, disassemble, run_alike, spirv_val
from tests.kit.problems import random_problem, rngs, with_schedule
from tests.kit.spirv_mutants import module, random_control_flow, shorthand


def repair(content, *options):
    ran, result = rewrite("repair", content, *options)
    return ran.functions[0], result


def kinds(report):
    return sorted(edit["kind"] for edit in report["edits"])


REPAIRS = {
    "left_out": ["move"],
    "repeated": ["unlist"],
    "left_pin": ["move"],
    "above_guard": ["move"],
    "repeated_write": ["move"],
    "undominated_use": ["move"],
    "undominated_input": ["move"],
    "early_use": ["reorder"],
    "late_phi": ["reorder"],
    "past_terminator": ["reorder"],
    "before_dominator": ["reorder-blocks"],
    "late_variable": ["reorder"],
    "inner_variable": ["move"],
    "early_merge": ["reorder"],
    "early_dead_use": ["reorder-blocks"],
    "same_targets": ["split-edge"],
    "back_edge_misses_merge": ["move-merge"],
    "back_edge_without_merge": ["add-block", "add-merge"],
    "header_continues": ["change-merge"],
    "shared_merge": ["change-merge", "split-edge"],
    "unmerged_branch": ["add-merge"],
    "unmerged_switch": ["add-merge"],
    "undominated_case": ["split-edge"],
    "misordered_case": ["reorder-cases"],
    "parted_handle": ["move", "move", "move"],
}


@pytest.mark.parametrize("fault", REPAIRS)
def test_each_fault_takes_its_edits(fault):
    report, result = repair((PROBLEMS | MODULES)[fault])
    assert (report["status"], kinds(report), verify(result).status) == ("optimal", REPAIRS[fault], 0)


@pytest.mark.parametrize("fault", sorted(REPAIRS.keys() & MODULES.keys()))
def test_spirv_val_accepts_the_repair_of_text_and_of_a_binary(fault):
    assert spirv_val(repair(MODULES[fault])[1]) == spirv_val(repair(assemble(MODULES[fault]))[1]) == ""


def test_valid_input_comes_back_unchanged():
    given_bytes = (ROOT / "examples/blur.spvasm").read_bytes()
    report, result = repair(given_bytes)
    assert (report["status"], report["edits"], result) == ("valid", [], given_bytes)


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (diamond(b="x = div() pinned effects=traps", d="y = g(x) pinned"), "other paths"),
        (diamond(b="x = div() below=b effects=traps", d="y = g(x) pinned"), "other paths"),
        (diamond(a="s = store(x) pinned effects=writes; x = load() pinned effects=reads"), "order"),
        (
            module(
                shorthand("a: sel m; if b m | b: %x = OpUDiv %uint %one %u; br m | m: OpStore %v %x; ret"),
                "%u = OpUndef %uint\n%v = OpUndef %uint\n",
            ),
            "other paths",
        ),
        (module(shorthand("a: sel m; if b c | b: br c | c: if b m | m: ret")), "more than one entry"),
        (MODULES["no_back_edge"], "other branches"),
        (PROBLEMS["missing_parent"], "phi"),
    ],
)
def test_what_would_change_the_program_is_refused(content, reason):
    report, result = repair(content)
    assert (
        (report["status"], result) == ("infeasible", None)
        and report["violations"]
        and reason in report["advice"]
    )


def test_a_new_block_takes_its_share_of_each_phi():
    blocks = (
        "a: sel m; if b m | b: sel m; if c m | c: br m | m: %p = OpPhi %uint %one %a %two %b %one %c; ret"
    )
    result = repair(module(shorthand(blocks), "%two = OpConstant %uint 2\n"))[1].decode()
    assert spirv_val(result) == ""
    assert re.search(
        r"(%\d+) = OpLabel\n(%\d+) = OpPhi %uint %two %b %one %c\n.*\n.*\n%p = OpPhi %uint %one %a \2 \1",
        result,
    )


def test_a_split_in_the_problem_format_updates_phis_and_pins():
    text = "block a -> h\nx = f()\nblock h -> b, c merge=m continue=l\ni = phi(a: x, l: j)\nt = br(i) terminator\n"
    text += "block b -> j\nblock c -> j\nblock j -> l\nj = phi(b: i, c: x)\nblock l -> h, m\nblock m"
    report, result = repair(declsched("export", "-", "--to", "json", stdin=sched(text)).output)
    (function,) = json.loads(result)["functions"]
    assert kinds(report) == ["add-merge", "split-block"] and Oracle(function).is_valid()
    assert [(block["id"], block.get("merge"), block["nodes"]) for block in function["blocks"][1:3]] == [
        ("h", "m", ["i"]),
        ("h_lower", "j", ["t"]),
    ]


def test_a_duplicated_handle_gets_its_own_decorations():
    blocks = f"a: {LOADS}; {COMBINE}; {SAMPLE}; br b | b: {SAMPLE.replace('%t', '%u')}; ret"
    text = module(shorthand(blocks), HANDLES).replace("%void = ", "OpDecorate %p RelaxedPrecision\n%void = ")
    report, result = repair(text, "--strict")
    assert (
        kinds(report) == ["duplicate"] * 3
        and result.count(b"RelaxedPrecision") == 2
        and spirv_val(result) == ""
    )


def test_the_diff_shows_the_edit():
    lines = declsched("repair", ROOT / "examples/split-header.spvasm", "--diff").text.splitlines()
    assert [line for line in lines[2:] if line[0] in "+-"] == [
        f"{sign}  OpLoopMerge %done %next None" for sign in "+-"
    ]


SUBGROUP_LOOP = """#version 450
#extension GL_KHR_shader_subgroup_arithmetic : require
layout(local_size_x = 64) in;
layout(binding = 0) buffer B { uint w[]; };
void main() {
    uint me = gl_GlobalInvocationID.x, sum = 0u;
    for (uint i = 0u; ; i++) { if (i == me % 4u) { sum = SUM(1u); break; } }
    w[me] = sum;
}"""


@pytest.mark.parametrize("operation", ["subgroupAdd", "bitfieldReverse"])
def test_a_guessed_merge_is_named_if_a_subgroup_operation_could_tell(operation, tmp_path):
    text = disassemble(compile_glsl(SUBGROUP_LOOP.replace("SUM(1u)", f"{operation}(me)"), tmp_path))
    broken = re.sub(r"Op(Loop|Selection)Merge.*\n", "", text)
    report, result = repair(broken)
    assert run_alike([text, result], tmp_path)
    assert [each["rule"] for each in report["warnings"]] == ["ambiguous-merge"] * (operation == "subgroupAdd")


# ---- Minimality ----


def single_edits(function):
    """Every way to move one free node, or one block."""
    blocks, free = function["blocks"], [node["id"] for node in function["nodes"] if "pin" not in node]
    live = Oracle(function).live  # to move a node into dead code would be to delete it
    for name, target in itertools.product([node["id"] for node in function["nodes"]], range(len(blocks))):
        if (name in free and blocks[target]["id"] in live) or name in blocks[target]["nodes"]:
            rest = [{**block, "nodes": [node for node in block["nodes"] if node != name]} for block in blocks]
            for index in range(len(rest[target]["nodes"]) + 1):
                changed = copy.deepcopy(rest)
                changed[target]["nodes"].insert(index, name)
                yield {**function, "blocks": changed}
    for source, target in itertools.permutations(range(1, len(blocks)), 2):
        changed = blocks.copy()
        changed.insert(target, changed.pop(source))
        yield {**function, "blocks": changed}


@given(rng=rngs)
def test_no_fewer_moves_would_do(rng):
    function = random_problem(rng, most_free=3, most_blocks=4)
    assume(next(Oracle(function).placements(), None))
    if rng.random() < 0.5:
        function["nodes"] = [
            {key: node[key] for key in ("id", "inputs")} if node["id"][:3] == "use" else node
            for node in function["nodes"]
        ]
    function = with_schedule(function, rng, sloppiness=0.4)
    report, result = repair(function)
    assert Oracle(json.loads(result)["functions"][0]).is_valid()
    nearer = [function]
    for distance in range(min(len(report["edits"]), 2) if report["status"] == "optimal" else 0):
        nearer = [edited for each in nearer for edited in single_edits(each)] if distance else nearer
        assert not any(Oracle(each).is_valid() for each in nearer)


def single_merge_edits(text):
    """Every way to add a merge, move one, or change its operands."""
    lines, labels = text.splitlines(), re.findall(r"(%b\d+) = OpLabel", text)
    merges = [index for index, line in enumerate(lines) if "Merge" in line]
    branches = [
        index
        for index, line in enumerate(lines)
        if re.match("OpBranch|OpSwitch", line) and index - 1 not in merges
    ]
    spellings = [f"OpSelectionMerge {label} None" for label in labels]
    spellings += [f"OpLoopMerge {one} {other} None" for one, other in itertools.permutations(labels[1:], 2)]
    for index, spelling in itertools.product(branches, spellings):
        yield [*lines[:index], spelling, *lines[index:]]
    for index, spelling in itertools.product(merges, spellings):
        if spelling.split()[0] == lines[index].split()[0]:
            yield [*lines[:index], spelling, *lines[index + 1 :]]
    for index, branch in itertools.product(merges, branches):
        yield [
            line
            for at, old in enumerate(lines)
            for line in [lines[index]] * (at == branch) + [old] * (at != index)
        ]


def test_one_merge_edit_is_found_whenever_one_will_do():
    tried = {True: 0, False: 0}
    for seed in random.Random(1).sample(range(10_000), 150):
        text = random_control_flow(seed, size=2, faults=3)
        if min(tried.values()) >= 5:
            break
        if text.count("OpLabel") > 7 or not (rules := verify(text).rules) or "block-order" in rules:
            continue
        bodies = [
            re.sub(r"%(b\d+|main)", rf"%\1_{n}", "\n".join(lines[11:]))
            for n, lines in enumerate(single_merge_edits(text))
        ]
        one_will_do = any(each["status"] == "valid" for each in verify("\n".join([text, *bodies])).functions)
        report, _ = repair(text)
        is_one_merge_edit = kinds(report) in (["add-merge"], ["move-merge"], ["change-merge"])
        assert is_one_merge_edit == one_will_do or (one_will_do and len(report["edits"]) == 1), text
        tried[one_will_do] += 1
    assert min(tried.values()) >= 5
