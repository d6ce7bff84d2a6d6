"""TurboFan traces: the reader, V8's rules, and the outside checker's verdict on what we write."""

import json
import re

import pytest
from hypothesis import given

from declsched import formats
from declsched.checking.verify import verify as verify_functions
from declsched.support import resources
from tests.kit.command import declsched, rewrite, solve, verify
from tests.kit.outside import ROOT, call, shared
from tests.kit.problems import rngs
from tests.kit.v8_trials import outside_complaint, trace_trial

PURE = "Idempotent, NoRead, NoWrite, NoThrow, NoDeopt"
# id: title, then value, effect and control inputs. A loop, an allocation, and a diamond that floats.
GRAPH = {
    0: ("Start", [], [], []),
    1: ("Parameter[0]", [0], [], []),
    2: ("HeapConstant[<String: ](1, 2) -> B7>]", [], [], []),
    3: ("Loop", [], [], [0, 7]),
    4: ("Phi[kRepWord32]", [1, 5], [], [3]),
    5: ("Int32Add", [4, 13], [], []),
    6: ("Branch[None]", [5], [], [3]),
    7: ("IfTrue", [], [], [6]),
    8: ("IfFalse", [], [], [6]),
    9: ("Branch[False]", [1], [], [0]),
    10: ("IfTrue", [], [], [9]),
    11: ("IfFalse", [], [], [9]),
    12: ("Merge", [], [], [10, 11]),
    13: ("Phi[kRepWord32]", [14, 2], [], [12]),
    14: ("Int32Div", [1, 1], [], [10]),
    15: ("BeginRegion", [], [0], []),
    16: ("Store", [2], [15], [0]),
    17: ("FinishRegion", [2], [16], []),
    18: ("Return", [4, 17], [17], [8]),
    19: ("End", [], [], [18]),
    20: ("Int32Sub", [14, 14], [], []),
}
SCHEDULE = """--- BLOCK B0 ---
  0: Start
  1: Parameter[0](0)
  2: HeapConstant[<String: ](1, 2) -> B7>] : Constant(1, 2)
  15: BeginRegion(0)
  16: Store(2, 15, 0)
  17: FinishRegion(2, 16)
  Goto -> B1
--- BLOCK B1 <- B0, B5 ---
  3: Loop(0, 7)
  4: Phi[kRepWord32](1, 5, 3)
  9: Branch[False](1, 0) -> B2, B3
--- BLOCK B2 (deferred) <- B1 ---
  10: IfTrue(9)
  14: Int32Div(1, 1, 10)
  Goto -> B4
--- BLOCK B3 <- B1 ---
  11: IfFalse(9)
  Goto -> B4
--- BLOCK B4 <- B2, B3 ---
  12: Merge(10, 11)
  13: Phi[kRepWord32](14, 2, 12)
  5: Int32Add(4, 13)
  6: Branch[None](5, 3) -> B5, B6
--- BLOCK B5 <- B4 ---
  7: IfTrue(6)
  Goto -> B1
--- BLOCK B6 <- B4 ---
  8: IfFalse(6)
  18: Return(4, 17, 17, 8) -> B7
--- BLOCK B7 <- B6 ---
  19: End(18)
"""


def trace(*schedules, graph=GRAPH):
    nodes, edges = [], []
    for id, (title, *inputs) in graph.items():
        op = title.partition("[")[0]
        nodes.append(
            {
                "id": id,
                "opcode": op,
                "label": title,
                "title": title,
                "live": id != 20,
                "properties": "NoRead" if op == "Store" else PURE,
            }
        )
        kinds = [
            (source, kind)
            for kind, sources in zip(("value", "effect", "control"), inputs, strict=True)
            for source in sources
        ]
        edges += [
            {"source": source, "target": id, "index": index, "type": kind}
            for index, (source, kind) in enumerate(kinds)
        ]
    phases = [{"name": "V8.TFLate", "type": "graph", "data": {"nodes": nodes, "edges": edges}}]
    phases += [
        {"name": f"schedule{index or ''}", "type": "schedule", "data": text}
        for index, text in enumerate(schedules)
    ]
    return json.dumps({"function": {"functionName": "f"}, "phases": phases, "sources": {}}).encode()


def edited(*replacements):
    text = SCHEDULE
    for old, new in replacements:
        assert old in text
        text = text.replace(old, new)
    return text


def moved(id, after):
    """The line of one node, put after the line of another."""
    (line,), (anchor,) = (re.findall(rf"  {each}: .*\n", SCHEDULE) for each in (id, after))
    return edited((line, ""), (anchor, anchor + line))


def relaid(*numbers):
    blocks = ["--- BLOCK" + block for block in SCHEDULE.split("--- BLOCK")[1:]]
    return re.sub(
        r"B(\d)\b(?!>)",
        lambda found: f"B{numbers.index(int(found[1]))}",
        "".join(blocks[number] for number in numbers),
    )


CLONED = edited(
    ("  11: IfFalse(9)\n", "  11: IfFalse(9)\n  99: HeapConstant[<String: ](1, 2) -> B7>]\n"),
    ("(14, 2, 12)", "(14, 99, 12)"),
)
ALLOCATION = "  15: BeginRegion(0)\n  16: Store(2, 15, 0)\n  17: FinishRegion(2, 16)\n"
FAULTS = {
    "def-before-use": moved(5, 4),
    "phi-input-dominates": moved(14, 11),
    "control-input-dominates": moved(14, 1),
    "effect-input-dominates": moved(15, 16),
    "phi-in-merge-block": moved(13, 7),
    "phis-first": moved(13, 5),
    "parameter-in-start": moved(1, 4),
    "region-contiguous": moved(2, 15),
    "write-not-sunk-into-loop": edited(
        (ALLOCATION, "  15: BeginRegion(0)\n"), ("  5: Int", ALLOCATION.partition("\n")[2] + "  5: Int")
    ),
    "live-node-placed": edited(("  14: Int32Div(1, 1, 10)\n", "")),
    "matches-graph": edited(
        ("Int32Add(4, 13)", "Int32Add(4, 4)"), ("  7: IfTrue(6)\n", "  7: IfTrue(6)\n  20: Int32Sub(1, 1)\n")
    ),
    "clone-pure": edited(("  17: FinishRegion(2, 16)", "  98: Store(2, 15, 0)\n  17: FinishRegion(2, 98)")),
    "phi-arity": edited(("(14, 2, 12)", "(14, 12)")),
    "merge-predecessors": edited(("B4 <- B2, B3", "B4 <- B3, B2")),
    "cfg-closed": edited(("B5 <- B4", "B5 <- B3")),
    "successor-order": edited(("-> B2, B3", "-> B3, B2")),
    "block-head": moved(10, 14),
    "block-terminator": edited(("(4, 17, 17, 8) -> B7", "(4, 17, 17, 8)")),
    "projection-follows-split": edited(("10: IfTrue(9)", "10: IfTrue(4)")),
    "control-flow-kept": edited(
        ("  Goto -> B1\n--- BLOCK B6", "  Goto -> B4\n--- BLOCK B6"),
        ("18: Return(4, 17, 17, 8)", "18: Return(4, 17, 17, 7)"),
    ),
    "start-first": edited(("  0: Start\n  1: Parameter[0](0)\n", "  1: Parameter[0](0)\n  0: Start\n")),
    "rpo-reachable": SCHEDULE + "--- BLOCK B8 ---\n",
    "rpo-numbering": re.sub(r"B7(?!>)", "B9", SCHEDULE),
    "rpo-forward-edges": relaid(0, 1, 2, 4, 3, 5, 6, 7),
    "dominator-precedes": relaid(0, 2, 1, 3, 4, 5, 6, 7),
    "loop-contiguous": relaid(0, 1, 2, 3, 4, 6, 5, 7),
}


@pytest.mark.parametrize("schedule", [SCHEDULE, CLONED], ids=["plain", "with a clone"])
def test_a_valid_schedule_passes_here_and_outside(schedule, tmp_path):
    assert verify(trace(schedule)).status == 0
    assert outside_complaint(trace(schedule), tmp_path) == ""


@pytest.mark.parametrize("rule", FAULTS)
def test_each_fault_is_named_and_repaired(rule):
    assert rule in verify(trace(FAULTS[rule])).rules
    assert verify(rewrite("repair", trace(FAULTS[rule]))[1]).status == 0


def test_a_line_with_the_wrong_operator_is_written_as_the_graph_has_it():
    faulty = trace(edited(("5: Int32Add", "5: Int32Mul")))
    assert verify(faulty).rules == {"matches-graph"}
    assert all(b"5: Int32Add(4, 13)" in rewrite(command, faulty)[1] for command in ("solve", "repair"))


def test_what_cannot_be_read_back_is_not_written():
    ran, written = solve(trace(graph={**GRAPH, 5: ("Int32 Add", [4, 13], [], [])}))
    assert (ran.status, written) == (2, None)
    headless = trace(edited(("  19: End(18)\n", "")), graph={**GRAPH, 18: ("Return", [4, 17], [17], [])})
    ran = declsched("export", "-", "--to", "json", stdin=headless)
    assert (ran.status, ran.output) == (2, b"") and "cannot hold" in ran.errors


def test_no_clause_is_without_a_case():
    functions = [formats.read(trace(schedule)).functions[0] for schedule in FAULTS.values()]
    tripped = {violation.kind for outcome in verify_functions(functions) for violation in outcome.violations}
    assert set(re.findall(r"^message\((\w+)", resources.read("rules/turbofan.lp"), re.MULTILINE)) <= tripped


def test_solve_hoists_the_diamond_and_writes_v8s_text(tmp_path):
    ran, result = solve(trace())
    document = json.loads(result)
    text = document["phases"][-1]["data"]
    assert (
        ran.functions[0]["status"] == "optimal" and document["phases"][0] == json.loads(trace())["phases"][0]
    )
    assert text.index("12: Merge") < text.index("3: Loop") and "20: " not in text
    assert re.search(r"\(deferred\) <- B0 ---\n  10: IfTrue\(9\)\n  14: Int32Div", text)
    assert outside_complaint(result, tmp_path) == ""


def test_the_gap_uses_one_set_of_frequencies_and_owns_up_to_clones():
    (plain,), (cloned,) = (verify(trace(schedule), "--gap").functions for schedule in (SCHEDULE, CLONED))
    assert plain["cost"]["work"]["before"] > plain["cost"]["work"]["after"] and "#14:Int32Div" in str(
        plain["edits"]
    )
    assert plain["advice"] is None and "cloned" in cloned["advice"]
    work = verify(solve(trace())[1], "--gap").functions[0]["cost"]["work"]
    assert work["before"] == work["after"] == plain["cost"]["work"]["after"]


def test_a_repair_keeps_the_clones_and_moves_one_line():
    broken = CLONED.replace("  14: Int32Div(1, 1, 10)\n", "").replace(
        "  7: IfTrue(6)\n", "  7: IfTrue(6)\n  14: Int32Div(1, 1, 10)\n"
    )
    assert json.loads(rewrite("repair", trace(broken))[1])["phases"][-1]["data"] == CLONED


def test_a_repair_that_rebuilds_the_blocks_keeps_the_clones_too(tmp_path):
    result = rewrite("repair", trace(CLONED.replace("-> B2, B3", "-> B3, B2")))[1]
    assert b"99: HeapConstant" in result and b"(14, 99, 12)" in result
    assert outside_complaint(result, tmp_path) == ""


def three_ways(operator):
    """Two ways out of three return one value."""
    graph = {0: ("Start", [], [], []), 1: ("Parameter[0]", [0], [], []), 2: (operator, [1], [], [])}
    graph |= {3: ("Switch", [1], [], [0]), 10: ("End", [], [], [7, 8, 9])}
    for way, head in enumerate(["IfValue[0]", "IfValue[1]", "IfDefault"]):
        graph |= {4 + way: (head, [], [], [3]), 7 + way: ("Return", [2 if way else 1], [0], [4 + way])}
    return trace(graph=graph)


@pytest.mark.parametrize("options", ["", "--registers 4", "--solver z3"])
@pytest.mark.parametrize(("operator", "count"), [("Word32Clz", 2), ("Projection", 1), ("Store", 1)])
def test_only_a_pure_node_is_cloned_into_the_ways_that_need_it(operator, count, options, tmp_path):
    result = solve(three_ways(operator), "--clone", *options.split())[1]
    assert json.loads(result)["phases"][-1]["data"].count(operator) == count
    assert outside_complaint(result, tmp_path) == ""


def test_with_clones_no_real_schedule_costs_less_than_ours(tmp_path):
    for path in cases("real"):
        ran, result = solve(path.read_bytes(), "--clone")
        assert all(each["cost"]["work"]["after"] <= each["cost"]["work"]["before"] for each in ran.functions)
        assert outside_complaint(result, tmp_path) == "" and not any(each["advice"] for each in ran.functions)


def test_phase_picks_one_pair():
    both = trace(SCHEDULE, FAULTS["phis-first"])
    assert [each["status"] for each in verify(both).functions] == ["valid", "invalid"]
    assert verify(both, "--phase", "schedule").status == 0
    assert "there are V8.TFLate, schedule, schedule1" in verify(both, "--phase", "early").errors


@pytest.mark.parametrize(
    ("damage", "status"),
    [(lambda data: data.replace(b'"sources": {}', b'"sources": "a"b"'), 0), (lambda data: data[:-200], 3)],
)
def test_a_damaged_trace_gives_its_complete_phases_and_a_warning(damage, status):
    damaged = damage(trace(SCHEDULE, SCHEDULE))
    ran, result = solve(damaged)
    assert (ran.status, ran.functions[0]["warnings"][0]["rule"]) == (0, "damaged-trace")
    assert [verify(damaged).status, verify(result, "--allow-unjudged").status] == [status, 0]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (
            b'{"function": "w", "phases": [{"name": "x", "type": "turboshaft_graph", "data": {}}]}',
            "no sea-of-nodes graph",
        ),
        (trace()[:300], "cut short"),
        (trace(graph={**GRAPH, 5: ("Int32Add", [4, 77], [], [])}), "#77"),
        (trace(graph={**GRAPH, 12: ("Merge", [], [], [10, 0])}), "not to IfTrue, IfFalse"),
        (trace(graph={**GRAPH, 18: ("Return", [4, 17], [17], [])}), "back to its Start"),
        (trace().replace(b'"id": 20', b'"id": 1e999'), "not as V8 writes one"),
        (trace(graph={**GRAPH, 19: ("End", [18], [], [18])}), "not control inputs"),
        (trace(graph={**GRAPH, 6: ("Branch[None]", [5], [], [3, 0])}), "too many control inputs"),
        (trace(graph={**GRAPH, 15: ("Store", [], [0], [])}), "not to a BeginRegion"),
        (trace(graph={**GRAPH, 18: ("Terminate", [], [17], [8])}), "without reaching End"),
        (trace("nonsense"), "not understood"),
        (trace(edited(("Goto -> B4", "Goto -> B44"))), "no such block"),
    ],
)
def test_bad_input_is_refused(content, cause):
    ran = declsched("solve", "-", stdin=content)
    assert ran.status == 2 and cause in ran.errors


@given(rng=rngs)
def test_a_rewired_graph_is_never_our_fault(rng):
    graph = {id: (title, *map(list, inputs)) for id, (title, *inputs) in GRAPH.items()}
    for _ in range(rng.randint(1, 2)):
        inputs = rng.choice([inputs for vertex in graph.values() for inputs in vertex[1:]])
        at = rng.randint(0, len(inputs))
        inputs[at : at + rng.randint(0, 1)] = rng.sample(list(graph), rng.randint(0, 1))
    assert solve(trace(graph=graph))[0].status in (0, 1, 2)


# ---- The shared cases, and real traces ----


def cases(folder):
    return sorted(shared(f"v8/{folder}").glob("*.json"))


def test_each_graph_is_solved_and_passes_the_outside_checker(tmp_path):
    assert len(cases("cases")) == 16
    for path in cases("cases"):
        ran, result = solve(path.read_bytes())
        assert (ran.functions[0]["status"], outside_complaint(result, tmp_path)) == ("optimal", ""), path.name


def test_each_valid_case_passes_and_each_impossible_one_is_infeasible():
    assert declsched("verify", *cases("cases/valid")).status == 0
    assert [solve(path.read_bytes())[0].functions[0]["status"] for path in cases("cases/impossible")] == [
        "infeasible"
    ] * 2


def test_each_invalid_case_fails_for_its_reason_and_is_repaired(tmp_path):
    for path in cases("cases/invalid"):
        assert json.loads(path.read_bytes())["expect"] in verify(path.read_bytes()).rules, path.name
        assert outside_complaint(rewrite("repair", path.read_bytes())[1], tmp_path) == "", path.name


def assert_all_well(paths, folder):
    assert paths
    for path in paths:
        tally = +trace_trial(path, folder)
        assert set(tally) == {"graphs", "optimal"}, (path.name, tally)


def test_real_traces_from_node_12_to_24(tmp_path):
    assert_all_well(cases("real"), tmp_path)


def test_fresh_traces_from_this_machines_node(tmp_path):
    call("node", "--version")
    (tmp_path / "js").mkdir()
    for program in [*sorted(shared("v8/js").glob("*.js"))[::3], ROOT / "examples/divide.js"]:
        (tmp_path / "js" / program.name).write_bytes(program.read_bytes())
    call("sh", shared("tools/make-traces.sh"), tmp_path / "js", tmp_path / "traces")
    paths = sorted(tmp_path.glob("traces/*/*.json"))
    assert_all_well(paths, tmp_path)
    for path in paths:
        path.unlink()
