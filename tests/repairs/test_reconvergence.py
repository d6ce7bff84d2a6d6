"""`repair` keeps who runs a convergent operation together, or writes nothing."""

import re

import pytest

from tests.kit import meetings
from tests.kit.spirv_mutants import module, shorthand
from tests.repairs.test_structurizer import BARRIER, merges, repair

# The blocks of each are laid out in this order, and all invocations that come to the last one run it together.
FOLLOWS_A_LOOP = {
    "the only exit of two loops": [[1], [2], [4, 3], [2, 5], [1], []],
    "one of two blocks that return": [[1], [3, 2], [1, 4], [], []],
    "the only exit of three loops": [[1], [2], [3], [5, 4], [3, 8], [2, 6], [7], [1], []],
    "a case that every other falls into": [[1, 2, 1, 1], [2], [3, 4], [4], []],
}
SHARED_RETURN = [[1], [4, 2], [1, 3], [4], []]


def graph_of(succs, voting, layout=None):
    backward = {block for block, targets in enumerate(succs) if len(targets) == 2 and targets[0] <= block}
    return meetings.Graph(succs, backward, layout or list(range(len(succs))), set(voting), {}, set())


def faults_after(graph, *options):
    report, result = repair(meetings.as_module([graph]), "--function", "f0", *options)
    if result is None:
        assert "--restructure" in report["advice"]
        return None
    _, (run,) = meetings.simulated(result)
    return meetings.faults_of(graph, run.votes, is_warned=False)


@pytest.mark.parametrize("name", FOLLOWS_A_LOOP)
def test_what_follows_a_loop_stays_outside_it(name):
    graph = graph_of(FOLLOWS_A_LOOP[name], range(len(FOLLOWS_A_LOOP[name])))
    assert faults_after(graph) in (None, set())
    assert faults_after(graph, "--restructure") == set()


def test_a_loop_whose_return_is_shared_with_the_code_after_it_takes_the_flag():
    graph = graph_of(SHARED_RETURN, [3])
    assert (faults_after(graph), faults_after(graph, "--restructure")) == (None, set())
    assert faults_after(graph_of(SHARED_RETURN, [])) == set()


def test_an_exit_that_is_laid_out_early_is_no_break_block_if_no_merge_block_follows_the_loop():
    graph = graph_of([[1], [2], [5, 3], [2, 4], [1], []], [5], layout=[0, 1, 2, 5, 3, 4])
    assert (faults_after(graph), faults_after(graph, "--restructure")) == (None, set())


@pytest.mark.parametrize("options", [[], ["--restructure"]])
def test_a_given_merge_keeps_an_operation_inside_its_loop_wherever_that_is_laid_out(options):
    blocks = f"a: br h | h: loop m c; if x c | c: br h | x: {BARRIER}; br m | m: if t j | t: br j | j: ret"
    assert merges(repair(module(shorthand(blocks)), *options)[1]) == ["%m %c", "%j"]


def test_an_operation_in_a_cycle_with_two_entries_gets_a_warning():
    text = module(shorthand(f"a: if b c | b: {BARRIER}; br c | c: if b e | e: ret"))
    (warning,) = repair(text, "--restructure")[0]["warnings"]
    assert warning["rule"] == "ambiguous-merge" and "several entries" in warning["message"]


@pytest.mark.parametrize(("body", "status"), [("OpNop", "optimal"), (BARRIER, "infeasible")])
def test_a_call_is_convergent_only_if_its_callee_is(body, status):
    text = module(
        shorthand("a: br h | h: if e l | l: if h x | x: %r = OpFunctionCall %void %g; br e | e: ret")
    )
    signature = re.search(r"OpFunction %void None (%\w+)", text)[1]
    text += f"\n%g = OpFunction %void None {signature}\n%g0 = OpLabel\n{body}\nOpReturn\nOpFunctionEnd\n"
    assert repair(text)[0]["status"] == status


def test_the_trial_sees_an_operation_that_a_loop_took_in():
    graph = graph_of(SHARED_RETURN, [3])
    taken_in = graph._replace(
        merges={1: (4, 5)}, succs=[[1], [4, 2], [5, 3], [4], [], [1]], layout=[0, 1, 2, 3, 5, 4]
    )
    _, (run,) = meetings.simulated(meetings.as_module([taken_in], with_all_merges=True))
    assert meetings.faults_of(graph, run.votes, is_warned=False) == {"same trip, but apart"}


@pytest.mark.parametrize("restructure", [False, True])
def test_invocations_meet_in_random_graphs_where_they_did(restructure):
    tally, faulty = meetings.trial([*range(32), 134] if restructure else range(12), restructure)
    assert faulty == {} and tally["written"] >= 8 and tally["places where all meet"] >= 4


def test_the_simulator_agrees_with_lavapipe(tmp_path):
    assert all(meetings.simulator_agrees_with_lavapipe(seed, tmp_path) for seed in range(4))
