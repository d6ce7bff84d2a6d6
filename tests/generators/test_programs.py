"""Generated programs, held to the validators of their IRs."""

import hashlib
import json
from collections import Counter
from random import Random

import pytest

import declsched
from declsched.analysis.flow import Flow
from declsched.checking.verify import as_given, verify
from declsched.formats import Format
from declsched.generators import families, programs, solver
from declsched.generators.programs import Series
from tests.kit import outside
from tests.kit.oracle import Oracle

RELEASED_FAMILIES = {
    "nested-diamonds": "5ec1d4fea0c80649",
    "loop-nests": "5220d44d6972442a",
    "call-chains": "6a426b53c0a45fa4",
    "irreducible": "48ff4b8c147a7f61",
    "high-pressure": "c89ee51fcb071c50",
}
BREAK_IN_SWITCH_IN_CONTINUE = "goal :- breaks(Block, Switch), switch(Switch), within(Switch, continue(_))."


def is_reducible(flow):
    rank = {block: at for at, block in enumerate(flow.rpo)}
    retreating = [(block, succ) for block in rank for succ in flow.succs[block] if rank[succ] <= rank[block]]
    return all(flow.dominators.is_ancestor(succ, block) for block, succ in retreating)


@pytest.mark.parametrize("family", RELEASED_FAMILIES)
def test_a_family_gives_the_programs_that_it_always_gave(family):
    data = b"".join(families.generate(family, size, seed) for size in (30, 300) for seed in (0, 1))
    assert hashlib.sha256(data).hexdigest()[:16] == RELEASED_FAMILIES[family]


def test_spirv_val_accepts_the_shaders_and_they_have_odd_shapes():
    shapes = Counter()
    for program in declsched.generate("spirv", 30):
        assert not outside.call("spirv-val", "--target-env", "vulkan1.1", "-", data=program.to_bytes()).stderr
        main = program._functions[-1]
        loops = {merge.header: merge for merge in main.merges if merge.continue_target is not None}
        shapes.update({
            "dead block": len(Flow(main).rpo) < len(main.blocks),
            "merge that heads a loop": any(merge.block in loops for merge in main.merges),
            "loop of one block": any(merge.continue_target == header for header, merge in loops.items()),
            "switch": any(block.switch for block in main.blocks),
            **dict.fromkeys((node.op for node in main.nodes), 1),
        })  # fmt: skip
    wanted = ["dead block", "merge that heads a loop", "loop of one block", "switch", "OpPhi", "OpUDiv"]
    assert all(shapes[each] for each in [*wanted, "OpFunctionCall", "OpGroupNonUniformIAdd"]), shapes


@pytest.mark.parametrize("opt", ["opt-14", "opt-22"])
def test_llvm_accepts_the_modules(opt):
    for program in declsched.generate("llvm", 8, seed=int(opt[-2:])):
        assert not outside.call(opt, "-passes=verify", "-disable-output", data=program.to_bytes()).stderr


def test_json_comes_with_a_schedule_that_the_oracle_accepts():
    records = [json.loads(each.to_bytes())["functions"][0] for each in declsched.generate("json", 30)]
    assert all(Oracle(record).is_valid() for record in records)
    assert {bool(record.get("structured")) for record in records} == {True, False}


def test_unscheduled_programs_have_regions_and_can_be_solved():
    generated = declsched.generate("json", 6, unscheduled=True)
    assert all(each._functions[0].schedule is None and declsched.solve(each).ok for each in generated)
    assert max(len(each._functions[0].regions) for each in generated) > 1


def test_a_program_depends_on_its_seed_and_its_number_alone():
    forwards = programs.programs(Series(Format.JSON, 5), range(12))
    solver.all_graphs.cache_clear()
    assert programs.programs(Series(Format.JSON, 5), range(11, -1, -1)) == forwards[::-1]
    assert len({*forwards, *programs.programs(Series(Format.JSON, 6), range(12))}) == 24


def test_the_rules_accept_every_graph_of_the_solver():
    """Its encoding has its own structural dominators, and this holds them to the real ones."""
    graphs = [solver.all_graphs(9).draw(Random(seed)) for seed in range(30)]
    laid_out = [programs._laid_out(graph, Random(0), keeps_dead_blocks=True) for graph in graphs]
    assert not any(each.violations for each in verify(list(map(as_given, laid_out))))
    assert len({str(graph.blocks) for graph in graphs}) == 30


def generated(tmp_path, goal, format="json", count=6):
    (tmp_path / "goal.lp").write_text(goal)
    return [each._functions[-1] for each in declsched.generate(format, count, goal=tmp_path / "goal.lp")]


def test_every_program_meets_the_goal(tmp_path):
    for function in generated(tmp_path, BREAK_IN_SWITCH_IN_CONTINUE, "spirv"):
        flow, tree = Flow(function), Flow(function).structural_dominators
        assert any(
            function.blocks[switch.header].switch
            and set(flow.preds[switch.block]) - {switch.header}
            and loop.continue_target not in (None, loop.header)
            and tree.is_ancestor(loop.continue_target, switch.header)
            for switch in function.merges
            for loop in function.merges
        )


def test_a_goal_may_need_a_graph_without_structure(tmp_path):
    goal = "edge :- branch(A, B), reaches(B, A), branch(0, A), branch(0, B), A != B, not dominates(B, A), not dominates(A, B).\n:- not edge."
    assert not any(is_reducible(Flow(function)) for function in generated(tmp_path, goal, "llvm", 3))


@pytest.mark.parametrize(
    ("goal", "complaint"),
    [
        ("goal :- merge(Header, Header).", "goal.lp: this goal is impossible"),
        ("\ngoal :- loop_heder(_).", "goal.lp:2: a graph has no loop_heder/1.*did you mean 'loop_header/1'"),
        ("switch(1).", "cannot derive it"),
        ("wanted :- switch(_).", "asks for nothing"),
        ("#minimize { B : block(B) }.", "no objective"),
        ("goal :- switch(", r"goal.lp:\d:\d+: syntax error"),
        ("#script (python)\n#end.", "not allowed"),
    ],
)
def test_a_bad_goal_is_explained(tmp_path, goal, complaint):
    with pytest.raises(declsched.InputError, match=complaint):
        generated(tmp_path, goal, "spirv")


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ({"format": "mim"}, "but not as 'mim'"),
        ({"unscheduled": True}, "only json"),
        ({"count": -1}, "negative"),
    ],
)
def test_bad_arguments_are_refused(arguments, complaint):
    with pytest.raises(declsched.InputError, match=complaint):
        declsched.generate(**{"format": "llvm", "count": 1} | arguments)
