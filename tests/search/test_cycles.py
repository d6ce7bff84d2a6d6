"""The objective `cycles`."""

import json
import math
import random
import re
from dataclasses import replace
from itertools import permutations

import pytest

import declsched as api
from declsched import formats
from declsched.analysis.flow import Flow
from declsched.analysis.kernels import kernel_of
from declsched.analysis.list_scheduling import hill_climb, list_schedule
from declsched.analysis.pipeline import Pipeline, Timing, timing
from declsched.analysis.slot_ranges import SlotRanges, least_cycles
from declsched.checking.timing import timing_violations
from declsched.engines.asp import Clingo
from declsched.engines.backend import Deadline
from declsched.engines.smt.driver import Z3
from declsched.formats import machine_file
from declsched.generators import families
from declsched.ir.machine import Dependence, Kernel, LiveRange, Machine, OpCost
from declsched.search.block_objectives.cycles import CyclesSearch
from declsched.search.goal import Goal
from declsched.search.reordering import search_blocks
from declsched.search.slots import solve_slots
from declsched.search.solve import solve as outcomes_of
from tests.kit.command import as_bytes, declsched, sched, solve, solved, verify
from tests.kit.outside import ROOT
from tests.kit.pipelines import SteppedMachine, random_block, random_machine

TWO_ISSUE = ROOT / "examples/two-issue.machine.json"
BLEND = ROOT / "examples/blend.sched"
CYCLES = ("--objective", "cycles", "--machine", TWO_ISSUE)
BODY = 1


def best_order(kernel, backend):
    search = CyclesSearch(kernel, list(range(len(kernel.costs))))
    search_blocks([search], backend)
    return search.ops(search.result()), search.cost, search.bound


def random_case(seed, largest=7):
    rng = random.Random(seed)
    machine = random_machine(rng, is_plain=seed % 3 == 0)
    return machine, random_block(rng, rng.randint(2, largest), is_loop=seed % 2)


def as_kernel(machine, function):
    (read,) = formats.read(as_bytes(function)).functions
    return kernel_of(read, BODY, machine_file.read(json.dumps(machine).encode()))


@pytest.mark.parametrize("solver", ["clingo", "z3"])
@pytest.mark.parametrize("seed", range(12))
def test_solve_reaches_the_optimum_of_brute_force(seed, solver, tmp_path):
    machine, function = random_case(seed, largest=9)
    (path := tmp_path / "machine.json").write_text(json.dumps(machine))
    report, result = solved(function, "--objective", "cycles", "--machine", path, "--solver", solver)
    before, after = SteppedMachine(machine, function), SteppedMachine(machine, result)
    block = report["cycles"]["body"]
    assert report["status"] == "optimal" and tuple(after.given) in before.orders()
    assert block["before"] == math.ceil(before.cycles(before.given))
    assert block["after"] == block["bound"] == math.ceil(after.cycles(after.given)) == before.optimum()
    assert after.cycles(after.given) <= before.cycles(before.given)
    if not after.is_loop:
        issued, _ = after.run(after.given)
        assert block["issue"] == {name: issued[name, 0] for name in block["issue"]}


@pytest.mark.parametrize("backend", [Clingo, Z3])
@pytest.mark.parametrize("is_shrunk", [False, True])
def test_the_encoding_has_a_timing_exactly_where_brute_force_has_one(backend, is_shrunk):
    """On blocks this small, heuristics and bounds would mostly leave the solver nothing to do."""
    for seed in range(100, 125):
        machine, function = random_case(seed, largest=6)
        pipeline, least = Pipeline(as_kernel(machine, function)), SteppedMachine(machine, function).optimum()
        if not pipeline.ops:
            continue
        assert least_cycles(pipeline, least + 5) <= least, seed
        for cycles in range(max(least - 1, 1), least + 1):
            ranges = SlotRanges(pipeline, cycles)
            is_open = ranges.shrink() if is_shrunk else min(ranges.last.values()) >= 0
            order = solve_slots(ranges, backend(Deadline())) if is_open else None
            assert (order and pipeline.timing(order).cycles) == (least if cycles == least else None), seed


def with_few_registers(seed):
    machine, function = random_case(seed, largest=6)
    kernel, rng = (
        as_kernel(machine | {"ops": machine["ops"] | {"add": {"latency": 1}}}, function),
        random.Random(seed),
    )
    pipeline = Pipeline(kernel)
    ranges = [LiveRange("r", None, (rng.choice(pipeline.ops),))]
    for op in pipeline.ops:
        ranges.append(LiveRange("r", op, tuple(pipeline.later[op]), rng.random() < 0.2, rng.randint(1, 2)))
    kernel = replace(kernel, live_ranges=ranges, registers={"r": 0})
    return replace(kernel, registers=dict(Pipeline(kernel).pressure(pipeline.ops)))


def in_use(kernel, done):
    """After the last of these operations."""
    return sum(
        live.size
        for live in kernel.live_ranges
        if live.definition in (None, *done)
        and (live.is_live_out or set(live.uses) - set(done) or live.definition in done[-1:])
    )


@pytest.mark.parametrize("backend", [Clingo, Z3])
def test_live_values_keep_to_their_registers(backend):
    for seed in range(200, 216):
        pipeline = Pipeline(kernel := with_few_registers(seed))
        fitting = [
            list(order)
            for order in permutations(pipeline.ops)
            if all(set(pipeline.earlier[op]) <= set(order[:at]) for at, op in enumerate(order))
            and all(in_use(kernel, order[:at]) <= kernel.registers["r"] for at in range(len(order) + 1))
        ]
        least = min(pipeline.timing(order).cycles for order in fitting)
        ranges = SlotRanges(pipeline, least)
        assert ranges.shrink()
        assert solve_slots(ranges, backend(Deadline())) in fitting, seed
        order, cycles, bound = best_order(kernel, backend(Deadline.after(60)))
        assert pipeline.issuing(order) in fitting and cycles == bound == least, seed
        assert pipeline.issuing(list_schedule(kernel)) in fitting


def test_a_window_saves_a_cycle_and_leaves_the_rest_alone():
    for seed in range(4):
        rng = random.Random(seed)
        kernel = as_kernel(random_machine(rng) | {"width": 2}, random_block(rng, 40, is_loop=seed % 2))
        search = CyclesSearch(kernel, list(range(len(kernel.costs))))
        windows = list(search.windows(7))
        orders = [(window, search.solve(window, Clingo(Deadline()))) for window in windows]
        assert any(order for _, order in orders) and search.bound == 0
        for window, order in orders:
            if order is not None:
                assert search.price(order)[0] < search.cost
                assert sorted(order[window.start : window.stop]) == sorted(
                    search.order[window.start : window.stop]
                )


def test_an_order_that_is_not_accepted_is_neither_taken_nor_called_the_best():
    kernel = kernel_of(
        formats.read(BLEND.read_bytes()).functions[0], BODY, machine_file.load_machine(TWO_ISSUE)
    )
    order, cycles, bound = best_order(
        replace(kernel, accepts=lambda order: False), Clingo(Deadline.after(0.3))
    )
    assert order == sorted(order) and bound < cycles == timing(kernel).cycles
    assert timing(kernel, hill_climb(kernel)).exact <= timing(kernel, list_schedule(kernel)).exact < cycles


def test_the_report_says_what_limits_each_block():
    loads = "\n".join(f"x{number} = load(p) pinned effects=reads" for number in range(6))
    sums = "\n".join(f"s{number} = add(p)" for number in range(7))
    text = sched(
        f"block a -> b\np = param()\nq = mul(p)\nr = mul(q)\nblock b -> c\n{loads}\nblock c -> c\n{sums}"
    )
    blocks = solve(text, *CYCLES)[0].functions[0]["cycles"]
    assert {name: block["limit"] for name, block in blocks.items()} == {
        "a": {"kind": "latency", "cycles": 4, "chain": ["q", "r"]},
        "b": {"kind": "unit", "cycles": 8, "unit": "mem"},
        "c": {"kind": "width", "cycles": 4},
    }
    assert (
        "the chain of latencies q -> r alone needs 4" in declsched("solve", "-", *CYCLES, stdin=text).errors
    )


def test_the_cost_is_weighed_by_frequency_and_verify_gives_the_gap():
    (gap,) = verify(BLEND.read_text(), "--gap", *CYCLES).functions
    loop = gap["cycles"]["loop"]
    assert gap["cost"]["cycles"] == {name: 100 * loop[name] for name in ("before", "after", "bound")}
    assert loop["after"] == loop["bound"] < loop["before"]
    written = api.solve(BLEND, objectives=["cycles"], machine=TWO_ISSUE).to_bytes()
    assert not verify(written, "--gap", *CYCLES).functions[0]["edits"]


@pytest.mark.parametrize("name", ["checksum.ll", "blend.sched"])
def test_compare_proves_what_is_written(name):
    given = ROOT / "examples" / name
    result = api.solve(given, objectives=["cycles"], machine=TWO_ISSUE)
    assert result.functions[0].edits
    assert [function.verdict for function in api.compare(given, result.to_bytes()).functions] == ["proved"]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (CYCLES[:2], "needs a machine"),
        (CYCLES[2:], "add --objective cycles"),
        (("--objective", "cycles,peak", *CYCLES[2:]), "cycles last"),
    ],
)
def test_options_that_do_not_go_together(options, cause):
    ran = declsched("solve", BLEND, *options)
    assert ran.status == 2 and cause in ran.errors


def test_the_lets_of_mim_are_written_in_the_order_that_is_reported(tmp_path):
    (machine := tmp_path / "m.json").write_text(TWO_ISSUE.read_text().replace('"load"', '"%core.nat.mul"'))
    products = "let a = %core.nat.mul (x, x); let b = %core.nat.mul (a, a); let c = %core.nat.mul (y, y);"
    text = f"plugin core;\nfun extern f (x y: Nat): Nat = {products} return (%core.nat.add (b, c));\n"
    options = ("--objective", "cycles", "--machine", machine)
    ran, written = solve(text, *options, "--format", "mim")
    cost, again = ran.functions[0]["cost"]["cycles"], verify(written, "--gap", *options, "--format", "mim")
    assert cost["before"] > cost["after"] == again.functions[0]["cost"]["cycles"]["before"]


def test_nodes_without_a_name_each_have_their_cycle():
    report = solve((ROOT / "examples/brighten.ll").read_text(), *CYCLES)[0].functions[0]
    assert {"store", "store.2"} <= report["cycles"]["%do.body"]["issue"].keys()


def test_a_users_rule_reads_cycles_and_shows_atoms(tmp_path):
    (rules := tmp_path / "early.lp").write_text(
        'late(Node) :- name(Node, "more"), cycle(Node, Cycle), Cycle > 1.\n'
        "violation(decides_late, Node) :- late(Node).\n"
        '#show cycle/2.\n#show home(Node, Block) : at(Node, Block), op(Node, "store").\n'
    )
    text, own = BLEND.read_text(), ("--rules", rules)
    assert verify(text, *own, *CYCLES[2:]).rules == {"decides_late"}
    ran, written = solve(text, *CYCLES, *own)
    (report,) = ran.functions
    issue = report["cycles"]["loop"]["issue"]
    assert issue["more"] <= 1 and verify(written, *own, *CYCLES[2:]).status == 0
    assert {*report["shown"]} == {
        "home(put, loop)",
        *(f"cycle({node}, {cycle})" for node, cycle in issue.items()),
    }
    refused = declsched("solve", BLEND, *own)
    assert refused.status == 2 and "early.lp:1: cycle/2 needs a machine" in refused.errors


def test_an_objective_on_cycles_is_followed_but_never_called_optimal(tmp_path):
    (rules := tmp_path / "soon.lp").write_text('#minimize { Cycle : name(Node, "y"), cycle(Node, Cycle) }.')
    (report,) = solve(BLEND.read_text(), *CYCLES, "--rules", rules)[0].functions
    assert report["cycles"]["loop"]["issue"]["y"] == report["cost"]["rules"]["after"] == 0
    assert report["status"] == "feasible"


def test_a_rule_on_cycles_that_no_order_obeys_writes_nothing(tmp_path):
    (rules := tmp_path / "never.lp").write_text(':- name(Node, "put"), cycle(Node, Cycle), Cycle < 100.')
    ran, written = solve(BLEND.read_text(), *CYCLES, "--rules", rules, "--time-limit", 0.5)
    assert (ran.status, written) == (3, None)


# Two nodes, the second of which uses the first after one cycle: their costs, their slots, and the block's cycles.
PLAIN = OpCost()
BAD_TIMINGS = {
    "overtakes": (OpCost(slots=3), PLAIN, (0, 2), 2),
    "before_the_start": (PLAIN, PLAIN, (-2, 2), 2),
    "split_issue": (PLAIN, OpCost(slots=2), (0, 3), 2),
    "late_opening": (PLAIN, OpCost(opens=True), (0, 3), 2),
    "not_ready": (PLAIN, PLAIN, (0, 1), 2),
    "no_free_unit": (OpCost(units=(("mul", 2),)), OpCost(units=(("mul", 1),)), (0, 2), 2),
    "early_write": (OpCost(write_back=(3, 3)), OpCost(write_back=(1, 1)), (0, 2), 2),
    "unfinished": (PLAIN, PLAIN, (0, 2), 1),
}


@pytest.mark.parametrize("kind", BAD_TIMINGS)
def test_each_rule_on_timing_is_tripped(kind):
    *costs, slots, cycles = BAD_TIMINGS[kind]
    (function,) = formats.read(sched("block a\nx = f()\ny = g(x)").encode()).functions
    pipeline = Pipeline(Kernel(Machine("m", 2, {"mul": 1}, {}), costs, [Dependence(0, 1, 1)], nodes=[0, 1]))
    for timed, kinds in (
        (Timing(cycles, cycles, dict(enumerate(slots))), [kind]),
        (pipeline.timing([0, 1]), []),
    ):
        assert [
            found.kind for found in timing_violations(function, Flow(function), {0: (pipeline, timed)})
        ] == kinds
    assert set(re.findall(r"^message\((\w+)", (ROOT / "rules/timing.lp").read_text(), re.MULTILINE)) == {
        *BAD_TIMINGS
    }


def test_a_search_that_is_killed_leaves_a_long_block_its_list_schedule():
    functions = formats.read(families.generate("self-loops", 80, 0)).functions
    goal = Goal(("cycles",), 60, machine=machine_file.load_machine(TWO_ISSUE))
    (first,) = next(outcomes_of(functions, goal))  # before any solver has run
    before, after, bound = first.cost["cycles"]
    assert 0 < bound <= after < before / 2 and first.result is not None
