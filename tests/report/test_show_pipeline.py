"""The charts of `show`: what issues in each cycle, and why the other slots are empty."""

import json
import re
from dataclasses import replace
from xml.etree import ElementTree

import pytest

from declsched import formats
from declsched.analysis.pipeline import Pipeline
from declsched.analysis.stalls import StallCause, stalls
from declsched.formats import machine_file
from declsched.report.charts import charts_of
from tests.kit import cores
from tests.kit.command import as_bytes, declsched, sched, solve
from tests.report.test_show import EXAMPLES, SVG, drawn, graphviz  # noqa: F401
from tests.search.test_cycles import BLEND, CYCLES, TWO_ISSUE, as_kernel, random_case


def machine_of(ops, width=2):
    record = {"declsched": 1, "machine": "m", "width": width, "units": {"div": 1}, "ops": ops}
    return machine_file.read(json.dumps(record).encode())


def rows_of(text, ops):
    (function,) = formats.read(sched(text).encode()).functions
    (chart,) = charts_of(function, machine_of(ops | {"*": {"latency": 1}})).values()
    return [(row.cycles, *(cell.text for cell in row.cells)) for row in chart.rows]


def texts_of_charts(svg):
    groups = [
        group for group in ElementTree.fromstring(svg).iter(f"{SVG}g") if group.get("class") == "pipeline"
    ]
    return [[text.text for text in group.iter(f"{SVG}text")] for group in groups]


@pytest.mark.parametrize(
    ("cost", "second", "reason"),
    [
        ({"latency": 2}, "b = g(a)", "waits for a of cycle 0"),
        ({"latency": 1, "unit": "div", "busy": 2}, "b = f()", "waits for the unit div"),
        ({"latency": 3, "write_back": [3, 3]}, "b = quick()", "write-back behind a of cycle 0"),
    ],
)
def test_an_empty_slot_names_its_cause(cost, second, reason):
    rows = rows_of(
        f"block top\na = f()\n{second}", {"f": cost, "quick": {"latency": 1, "write_back": [1, 1]}}
    )
    assert rows[:2] == [("0", "a = f", reason), ("1", reason)] and rows[2][1].startswith("b = ")


def test_a_long_wait_shares_a_row_and_a_block_ends_with_its_last_result():
    rows = rows_of("block top\na = f()\nb = g()", {"f": {"latency": 900, "closes": True}})
    end = "ends with a of cycle 0"
    assert rows == [("0", "a = f", "may not share the cycle"), ("1", "b = g", end), ("2-899", end)]


def test_a_loop_waits_for_its_last_trip():
    text = "block top -> loop\np = param() pinned\nblock loop -> loop, end\n"
    text += "i = phi(top: p, loop: b)\na = g(p)\nb = f(i)\nblock end"
    rows = rows_of(text, {"f": {"latency": 3}, "param": {"latency": 0, "slots": 0}})
    wait = "waits for b of the last trip"
    assert rows == [
        ("0", "(the trip before)", "a = g(p)"),
        ("1", wait),
        ("2", wait),
        ("3", "b = f(i)", "(the next trip)"),
    ]


def test_each_slot_is_accounted_for_and_each_cause_is_real():
    seen = set()
    for seed in range(400):
        machine, function = random_case(seed, largest=10)
        kernel = as_kernel(machine, function)
        pipeline = Pipeline(kernel)
        timing, width = pipeline.timing(pipeline.ops), pipeline.width
        found = list(stalls(pipeline, timing))
        slots = [slot for stall in found for slot in stall.slots]
        for op, first in timing.slots.items():
            slots += range(first, first + kernel.costs[op].slots)
        start = min(slots, default=0)
        assert sorted(slots) == list(range(start, start + len(slots))), seed
        assert len(slots) >= timing.cycles * width
        assert len(slots) == timing.cycles * width or not kernel.is_loop
        causes = {stall.cause for stall in found}
        seen |= causes
        assert StallCause.ROUNDING not in causes or timing.cycles != timing.exact
        assert_vanishes_with_its_cause(kernel, causes)
        (read,) = formats.read(as_bytes(function)).functions
        for chart in charts_of(read, kernel.machine).values():
            assert {sum(cell.slots for cell in row.cells) for row in chart.rows} == {width}
    assert seen == set(StallCause)


def assert_vanishes_with_its_cause(kernel, causes):
    """Where only values are waited for, a machine without units and write-back is no faster."""
    if causes <= {StallCause.VALUE, StallCause.DRAIN} and not kernel.is_loop:
        ideal = replace(kernel, costs=[cost._replace(units=(), write_back=None) for cost in kernel.costs])
        real, freed = Pipeline(kernel), Pipeline(ideal)
        assert real.timing(real.ops) == freed.timing(freed.ops)


def test_the_pipeline_is_drawn_before_and_after(graphviz, tmp_path):  # noqa: F811
    before, after = texts_of_charts(drawn(BLEND.read_bytes(), tmp_path, *CYCLES))
    assert before[0] == "before: block loop, 11 cycles a trip"
    assert after[:2] == [
        "after: block loop, 8 cycles a trip, proved best",
        "limit: the chain of latencies y -> yv -> sum -> put alone needs 6",
    ]
    assert after[3:7] == ["0", "x = load(a, i)", "mem", "waits for the unit mem"]
    assert "waits for the unit mem" in drawn(
        BLEND.read_bytes(), tmp_path, "--solve", *CYCLES, name="out.html"
    )


def test_a_machine_alone_draws_the_given_order_and_against_draws_both():
    def titles(*arguments, stdin=b""):
        return re.findall(r'class=pipeline, label="(.*?)\\l', declsched("show", *arguments, stdin=stdin).text)

    assert titles(BLEND, "--machine", TWO_ISSUE) == ["block loop, 11 cycles a trip"]
    better = solve(BLEND.read_bytes(), *CYCLES)[1]
    assert titles("-", "--against", BLEND, *CYCLES, stdin=better) == [
        "before: block loop, 11 cycles a trip",
        "after: block loop, 8 cycles a trip",
    ]
    backwards = sched("block top\nb = g(a)\na = f()")
    assert titles("-", "--machine", TWO_ISSUE, stdin=backwards) == []
    assert titles("-", *CYCLES, stdin=backwards) == ["after: block top, 2 cycles, proved best"]
    assert declsched("show", BLEND, "--objective", "cycles").status == 2


def test_names_stay_text(graphviz, tmp_path):  # noqa: F811
    names = ["<script>", '"]; &bad;', "\x1b[0m\x00"]
    nodes = [{"id": name, "op": "load", "inputs": names[:at][-1:]} for at, name in enumerate(names)]
    function = {"name": "</svg>", "blocks": [{"id": "<b>", "nodes": names}], "nodes": nodes}
    (texts,) = texts_of_charts(drawn(function, tmp_path, "--machine", TWO_ISSUE))
    assert {"block <b>, 9 cycles", "waits for <script> of cycle 0"} <= set(texts)
    page = drawn(function, tmp_path, "--machine", TWO_ISSUE, name="out.html")
    assert "<script>" not in page and "<b>" not in page and "\x1b" not in page


def test_machine_ir_is_drawn_on_the_model_of_a_cpu(tmp_path):
    (source := tmp_path / "f.c").write_text(
        "void f(int *restrict o, int *a, int *b, long n) { for (long i = 0; i < n; i++) o[i] = a[i] * b[i] + i; }"
    )
    mir, options = cores.machine_ir(source, "cortex-a55"), ("--objective", "cycles", "--cpu", "cortex-a55")
    dot = declsched("show", "-", *options, stdin=mir).text
    (function,) = solve(mir, *options)[0].functions
    for when in ("before", "after"):
        shown = dict(re.findall(rf'"{when}: block (\S+), (\d+) cycle', dot))
        assert shown == {
            block: str(timing[when]) for block, timing in function["cycles"].items() if timing["issue"]
        }
