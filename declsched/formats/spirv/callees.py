"""What a call does, going by the body of its callee.

The reader takes every call to do anything. A repair needs better: it may not change who runs a convergent
operation together, and it can make a handle again only if the call that returned it does nothing else.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from declsched.analysis.flow import Flow
from declsched.formats.spirv.functions import FunctionBody
from declsched.formats.spirv.instruction import Instruction
from declsched.formats.spirv.module import SpirvModule
from declsched.formats.spirv.purity import UNIFORM
from declsched.ir.model import Effect, Function, Role
from declsched.support.graphs import depth_first, ranks

_RETURNS = ("OpReturn", "OpReturnValue", "OpUnreachable")
_MAY_NOT_RETURN = frozenset({Effect.READS, Effect.WRITES})  # it keeps its place among the other effects


def with_call_effects(module: SpirvModule, bodies: Sequence[FunctionBody]) -> list[Function]:
    """Each function, with the effects of its calls narrowed to those of their callees."""
    names = [module.instructions[body.span.start].result for body in bodies]
    number = {name: index for index, name in enumerate(names)}
    calls = [_calls(module, body, number) for body in bodies]
    functions = [body.function for body in bodies]
    summaries: dict[int, frozenset[Effect]] = {}
    called = {callee for callees in calls for callee in callees.values()}
    # Callees come first. A call that closes a cycle finds no summary, and so may still do anything.
    for index in depth_first([list(callees.values()) for callees in calls], range(len(bodies))).postorder:
        nodes = functions[index].nodes.copy()
        for node, callee in calls[index].items():
            if callee in summaries:
                nodes[node] = replace(nodes[node], effects=nodes[node].effects & summaries[callee])
        functions[index] = replace(functions[index], nodes=nodes)
        if index in called and not functions[index].skipped:
            summaries[index] = _summary(functions[index])
    return functions


def _calls(module: SpirvModule, body: FunctionBody, number: dict[str | None, int]) -> dict[int, int]:
    """The callee of each node that calls a function of the module."""

    def is_known_call(instruction: Instruction) -> bool:
        if instruction.op != "OpFunctionCall" or instruction.ids[1] not in number:
            return False
        # These decorations speak of the invocations that are active at the call.
        values = [instruction, *module.parameters(module.definitions[instruction.ids[1]])]
        return all(UNIFORM.isdisjoint(module.decorations.get(value.result or "", ())) for value in values)

    return {
        node: number[instruction.ids[1]]
        for node, instruction in enumerate(body.instructions)
        if is_known_call(instruction)
    }


def _summary(function: Function) -> frozenset[Effect]:
    effects = {Effect.TRAPS}
    for node in function.nodes:
        effects |= node.effects
        ends_the_run = node.role is Role.TERMINATOR and not function.blocks[node.pin or 0].succs
        if ends_the_run and node.op not in _RETURNS:
            effects |= _MAY_NOT_RETURN
        if node.op == "OpEmitMeshTasksEXT":
            effects.add(Effect.CONVERGENT)
    flow = Flow(function)
    rank = ranks(flow.rpo, len(flow.succs))
    if any(rank[succ] <= rank[block] for block in flow.rpo for succ in flow.succs[block]):
        effects |= _MAY_NOT_RETURN
    return frozenset(effects)
