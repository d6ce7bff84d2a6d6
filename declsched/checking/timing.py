"""Has rules/timing.lp check the timing of a function's blocks."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import pairwise

from declsched.analysis.flow import Flow
from declsched.analysis.pipeline import Pipeline, Timing
from declsched.checking.checker import judge
from declsched.checking.vocabulary import Numbering
from declsched.engines.facts import Facts, quoted
from declsched.ir.model import Function, Violation


def timing_violations(
    function: Function, flow: Flow, blocks: Mapping[int, tuple[Pipeline, Timing]]
) -> list[Violation]:
    """All the blocks are on one machine. Their order is that of the function's schedule."""
    facts, numbering = Facts(), Numbering(function, flow)
    for block, (pipeline, timing) in blocks.items():
        machine = pipeline.kernel.machine
        facts.tables["issue_width"] = [(machine.width,)]
        facts.tables["unit_count"] = [(quoted(unit), count) for unit, count in machine.units.items()]
        _state_block(facts, numbering, block, pipeline, timing)
    return judge("timing", facts, numbering).violations


def _state_block(facts: Facts, numbering: Numbering, block: int, pipeline: Pipeline, timing: Timing) -> None:
    kernel, costs = pipeline.kernel, pipeline.costs
    number = [numbering.first_node + node for node in kernel.nodes]
    order = pipeline.issuing(kernel.ops_of(numbering.order[block]))
    facts.add("block_cycles", block, timing.cycles)
    if kernel.is_loop:
        facts.add("self_loop", block)
    writers = [op for op in order if costs[op].write_back is not None]
    for name, ops in (("next_issued", order), ("next_writer", writers)):
        facts.extend(name, [(number[op], number[following], 0) for op, following in pairwise(ops)])
        if kernel.is_loop and ops:
            facts.add(name, number[ops[-1]], number[ops[0]], 1)
    for op in order:
        node, cost = number[op], costs[op]
        facts.add("issue_slot", node, block, timing.slots[op])
        facts.add("latency", node, cost.latency)
        facts.add("micro_ops", node, cost.slots)
        facts.extend("holds_unit", [(node, quoted(unit), busy) for unit, busy in cost.units])
        if cost.opens:
            facts.add("opens_cycle", node)
        if cost.closes:
            facts.add("closes_cycle", node)
        if cost.write_back is not None:
            facts.add("writes_back", node, *cost.write_back)
        facts.extend(
            "depends", [(node, number[source], latency, 0) for source, latency in pipeline.inputs[op]]
        )
    for source, target, latency, distance in pipeline.all_carried:
        facts.add("depends", number[target], number[source], latency or 0, distance)
