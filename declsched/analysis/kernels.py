"""States a block of SSA nodes as a kernel for a machine."""

from __future__ import annotations

from collections.abc import Iterator

from declsched.analysis.flow import Flow
from declsched.analysis.peak import BlockPressure
from declsched.analysis.pipeline import timing
from declsched.ir.machine import FREE, Dependence, Kernel, Machine
from declsched.ir.model import Function, Role


def kernel_of(function: Function, block: int, machine: Machine) -> Kernel:
    """The kernel that the function's reader has stated, or else one in the order of the function's schedule."""
    if block in function.kernels:
        return function.kernels[block]
    assert function.schedule is not None
    order, nodes = function.schedule.order[block], function.nodes
    op_of = {node: op for op, node in enumerate(order)}
    is_loop = block in function.blocks[block].succs
    costs, dependences = [], []
    for node, sources in BlockPressure(function, order, set()).precedences().items():
        dependences += [Dependence(op_of[source], op_of[node], None) for source in sources]
    for op, node in enumerate(order):
        if nodes[node].role in (Role.PHI, Role.MARKER):
            costs.append(FREE)
            continue
        costs.append(machine.cost(nodes[node].op))
        for operand, value in enumerate(nodes[node].inputs):
            source, distance = _through_phis(function, block, op_of, value)
            # A use above its definition is for the rules to report.
            if source is not None and (distance or op_of[source] < op):
                latency = machine.latency(nodes[source].op, nodes[node].op, operand)
                dependences.append(Dependence(op_of[source], op, latency, distance))
    return Kernel(machine, costs, dependences, is_loop, nodes=order)


def issue_cycles(function: Function, flow: Flow, machine: Machine) -> Iterator[tuple[int, int]]:
    """Each node that issues, with its cycle in its block."""
    assert function.schedule is not None
    for block in flow.rpo:
        kernel = kernel_of(function, block, machine)
        for op, slot in timing(kernel, kernel.ops_of(function.schedule.order[block])).slots.items():
            yield kernel.nodes[op], slot // kernel.machine.width


def _through_phis(
    function: Function, block: int, members: dict[int, int], value: int
) -> tuple[int | None, int]:
    """The node of the block that computes a value, if any does, and how many trips ago."""
    passed: set[int] = set()
    while value in members and value not in passed:
        if function.nodes[value].role is not Role.PHI:
            return value, len(passed)
        passed.add(value)
        incoming = dict(function.nodes[value].incoming).get(block)
        if not isinstance(incoming, int):
            break
        value = incoming
    return None, 0
