"""`--unpin` on problem files: against rules/motion.lp, and against an interpreter that shares no code with it."""

import json
import re
from dataclasses import replace

import pytest
from hypothesis import given

from declsched import formats
from declsched.analysis.flow import Flow
from declsched.checking.checker import check
from declsched.formats.problem.export import record_of
from declsched.ir.model import Objective, Outcome, Schedule, Status
from declsched.search import solve as solving
from declsched.search.goal import Goal
from declsched.search.unpin import repin, unpin
from declsched.search.unpin.moves import Motion
from declsched.support import resources
from declsched.support.errors import InternalError
from tests.kit.command import as_bytes, sched, solve, solved
from tests.kit.motion import differs, effectful_problem, verdicts
from tests.kit.problems import rngs


def unpinned(content):
    document = formats.read(as_bytes(content))
    (function,) = document.functions
    return unpin(function, Flow(function), document.semantics(0))


def put(function, node, block, index):
    order = [[each for each in nodes if each != node] for nodes in function.schedule.order]
    order[block].insert(index, node)
    return replace(function, schedule=Schedule(order, function.schedule.layout))


def motion_faults(offer, result):
    return {each.kind for each in Motion(offer.function, result, offer.edges, offer.hazards).violations()}


def homes(content, *options):
    ran, written = solve(content, *options)
    assert ran.functions[0]["status"] == "optimal"
    (function,) = formats.read(written).functions
    places = zip(function.nodes, function.schedule.homes(len(function.nodes)), strict=True)
    return {node.name: function.blocks[block].name for node, block in places}


def loop(body, entry="", exit="", edges="loop"):
    text = f"block entry -> {edges}\np = param() pinned\n{entry}\nblock loop -> loop, exit\n{body}\nblock exit\n{exit}"
    return sched(text.replace("; ", "\n"))


LOAD, DIVIDE = "x = load(p) pinned effects=reads", "x = div(p) pinned effects=traps"
STORE, CHECK = "s = store(p) pinned effects=writes", "c = check(p) pinned effects=checks"
USE = "u = use(x) pinned"


@pytest.mark.parametrize(
    ("content", "home"),
    [
        (loop(f"{LOAD}; {USE}"), "entry"),
        (loop(f"{LOAD}; {USE}", edges="loop, exit"), "loop_preheader"),
        (loop(f"{LOAD}; {STORE}; {USE}"), "loop"),
        (loop(f"{DIVIDE}; {STORE}; {USE}"), "entry"),
        (loop(f"{CHECK}; {DIVIDE}; {USE}"), "loop"),
        (loop(f"{STORE}; {LOAD}", exit=f"{STORE.replace('s =', 't =')}; {USE}"), "exit"),
        (loop(f"{LOAD}; {STORE}", exit=USE), "loop"),
        (loop(f"x = wave(p) pinned effects=reads,convergent; {USE}"), "loop"),
        (loop(f"x = volatile(p) pinned effects=reads,writes; {USE}"), "loop"),
        (loop(f"x = reasons(p) pinned; {USE}"), "loop"),
    ],
)
def test_what_leaves_a_loop(content, home, tmp_path):
    assert homes(content)["x"] == "loop" and homes(content, "--unpin")["x"] == home
    assert verdicts(content, solve(content, "--unpin")[1], tmp_path) <= {"proved", "unchanged"}


def test_a_preheader_is_reported_and_one_that_stays_empty_leaves_no_trace():
    ran, _ = solve(loop(f"{LOAD}; {USE}", edges="loop, exit"), "--unpin")
    assert [edit["kind"] for edit in ran.functions[0]["edits"]] == ["add-preheader", "move"]
    content = loop(f"{LOAD}; {STORE}; {USE}", edges="exit, loop")
    (plain, _), (ran, written) = solve(content), solve(content, "--unpin")
    assert written.decode() == content and ran.functions[0]["cost"] == plain.functions[0]["cost"]


def test_a_valid_input_is_on_offer_before_anything_is_freed():
    document = formats.read(as_bytes(loop(f"{LOAD}; {USE}")))
    function = replace(document.functions[0], semantics=document.semantics(0))
    (first,), *_, (last,) = solving.solve([function], Goal((Objective.WORK,), time_limit=600, unpin=True))
    assert (first.status, last.status) == (Status.FEASIBLE, Status.OPTIMAL)
    assert first.cost["work"].bound <= last.cost["work"].after < first.cost["work"].after


@pytest.mark.parametrize(("registers", "home"), [(9, "loop_preheader"), (0, "loop")])
def test_a_preheader_that_would_spill_more_than_it_saves_is_left_out(registers, home):
    content = loop(f"{LOAD} cost=0.01; u = use(x, p) pinned", edges="loop, exit")
    assert homes(content, "--unpin", "--registers", registers)["x"] == home


@pytest.mark.parametrize(
    ("body", "home"),
    [
        (f"x = load(p) below=entry effects=reads; {USE}", "entry"),
        (f"{STORE}; x = load(p) below=entry effects=reads; {USE}", "loop"),
        (f"x = load(p) below=entry effects=reads; s = store(x) below=loop effects=writes; {USE}", "loop"),
    ],
)
def test_a_node_that_is_tied_below_a_block_keeps_its_order_without_any_option(body, home):
    assert homes(loop(body))["x"] == home


DIAMOND = """block a -> b, c
p = param() pinned
block b -> d
{b}
block c -> d
block d
{d}"""


@pytest.mark.parametrize(
    ("between", "home"),
    [
        ("", "d"),
        ("l = load(p) pinned effects=reads", "a"),
        ("l = load(p) pinned effects=reads memory=other", "d"),
    ],
)
def test_a_tied_write_does_not_sink_below_a_read_of_its_memory(between, home):
    text = DIAMOND.format(b=between, d=USE).replace(
        "block b", "x = store(p) below=a effects=writes memory=own\nblock b"
    )
    assert homes(sched(text), "--objective", "late")["x"] == home


FAULTS = {
    "passed_write": (f"{STORE}\n{LOAD}", "", (1, 0)),
    "went_sideways": (LOAD, "", (2, 0)),
    "rose_above_guard": (DIVIDE, "", (0, 1)),
    "rose_above_stop": (CHECK, DIVIDE, (0, 1)),
}


@pytest.mark.parametrize("kind", FAULTS)
def test_a_result_that_breaks_a_rule_of_motion_is_never_returned(kind):
    b, d, place = FAULTS[kind]
    offer = unpinned(sched(DIAMOND.format(b=b, d=d)))
    result = put(offer.function, offer.function.node_named("x"), *place)
    assert kind in motion_faults(offer, result)
    with pytest.raises(InternalError, match="the rules reject"):
        repin(offer, Outcome(Status.OPTIMAL, result=result))


def test_a_read_does_not_sink_below_what_may_free_it():
    offer = unpinned(
        """@g = global i32 0
declare void @release(ptr) nosync memory(inaccessiblemem: readwrite)
define i64 @f(ptr align 8 dereferenceable(8) %p) {
  %x = load i64, ptr %p
  call void @release(ptr %p)
  ret i64 %x
}
"""
    )
    assert motion_faults(offer, put(offer.function, 0, 0, 2)) == {"passed_free"}


def test_no_clause_is_without_a_case():
    kinds = re.findall(r"^message\((\w+)", resources.read("rules/motion.lp"), re.MULTILINE)
    assert set(kinds) == {*FAULTS, "passed_free"}


@given(rng=rngs)
def test_a_freed_node_gets_exactly_the_places_that_the_rules_allow(rng):
    problem = effectful_problem(rng)
    problem["nodes"].append({"id": "x", "op": "x", "effects": [rng.choice(["reads", "traps"])]})
    home = rng.choice(problem["blocks"])
    problem["nodes"][-1]["pin"] = home["id"]
    home["nodes"].insert(rng.randint(min(len(home["nodes"]), 1), len(home["nodes"])), "x")
    offer = unpinned(problem)
    function, node = offer.function, offer.function.node_named("x")
    if function.block_named(home["id"]) not in offer.flow.dominators:
        return
    for block in offer.flow.rpo:
        others = [each for each in function.schedule.order[block] if each != node]
        index = rng.randint(sum(bool(function.nodes[each].incoming) for each in others), len(others))
        result = put(function, node, block, index)
        if function.nodes[node].pin != block:
            is_offered = not check([(result, offer.flow)])[0].violations
            assert is_offered == (not motion_faults(offer, result))


@pytest.mark.parametrize("kind", ["passed_write", "rose_above_guard"])
def test_the_interpreter_sees_a_wrong_move(kind):
    b, d, place = FAULTS[kind]
    (function,) = formats.read(sched(DIAMOND.format(b=f"{b}\n{USE}", d=d)).encode()).functions
    wrong = put(function, function.node_named("x"), *place)
    assert differs(record_of(function), record_of(wrong)) and not differs(*[record_of(function)] * 2)


def test_the_interpreter_accepts_a_read_that_rises_within_an_endless_loop():
    """Its runs are cut after so many blocks, which may be between the two places."""
    for ahead in ("", "block on -> a\n"):
        text = f"block entry -> {'on' if ahead else 'a'}\np = param() pinned\n{ahead}block a -> b\n"
        text += "i = phi(FIRST: p, b: x)\nblock b -> a\nx = load(i) pinned effects=reads,traps\n"
        (function,) = formats.read(
            sched(text.replace("FIRST", "on" if ahead else "entry")).encode()
        ).functions
        risen = put(function, function.node_named("x"), function.block_named("a"), 1)
        assert differs(record_of(function), record_of(risen)) is None


@given(rng=rngs)
def test_a_random_problem_does_the_same_on_every_path(rng, tmp_path_factory):
    tied = rng.choice([0, 0, 0.5])
    problem = effectful_problem(rng, tied)
    options = rng.choice(["", "--clone", "--objective late", "--clone --registers 2", "--solver z3 --clone"])
    report, result = solved(problem, "--unpin", *options.split())
    assert report["status"] == "optimal" and differs(problem, result, trusts_paths=bool(tied)) is None
    after = json.dumps({"declsched": 1, "functions": [result]})
    assert verdicts(problem, after, tmp_path_factory.mktemp("pair")) <= {"proved", "unchanged"}
    total = "work+spill" if "--registers" in options else "work"
    if "late" not in options:
        pinned, freed = solved(problem, *options.split())[0]["cost"][total], report["cost"][total]
        assert freed["before"] == pinned["before"] and freed["after"] <= pinned["after"]


@pytest.mark.parametrize(("loops", "status"), [(2, "optimal"), (4, "feasible")])
def test_optimal_is_said_only_if_each_set_of_preheaders_was_tried(loops, status):
    text = "block entry -> l0, l1\np = param() pinned\n"
    for at in range(loops):
        text += f"block l{at} -> l{at}, f{at}\nx{at} = load(p) pinned effects=reads,traps\nu{at} = use(x{at}) pinned\n"
        text += f"block f{at} -> l{at + 1}, end\n" if at + 1 < loops else f"block f{at} -> end\n"
    ran, _ = solve(sched(text + "block end"), "--unpin", "--objective", "work,fallthrough")
    (report,) = ran.functions
    assert (
        report["status"] == status
        and sum(each["kind"] == "add-preheader" for each in report["edits"]) == loops
    )
    assert all(cost["bound"] <= cost["after"] for cost in report["cost"].values())
